//! `use`: the embedded standard library, and other scripts.

use super::{Error, Session, Unit};
use crate::base::fault;
use crate::check::Origin;
use crate::syntax::ast::StatementKind;
use crate::syntax::{self, Diagnostic, Source};
use std::sync::Arc;

pub const MODULES: [(&str, &str); 4] = [
    ("prelude", include_str!("../../stdlib/prelude.kh")),
    ("priors", include_str!("../../stdlib/priors.kh")),
    ("errors", include_str!("../../stdlib/errors.kh")),
    ("graphs", include_str!("../../stdlib/graphs.kh")),
];

impl Session {
    /// Whether this is the first import of `identity`. Later ones do nothing, which also ends cycles.
    fn is_new(&mut self, identity: String) -> bool {
        let is_new = !self.imported.contains(&identity);
        self.imported.extend(is_new.then_some(identity));
        is_new
    }

    pub(super) fn standard_module(&mut self, name: &str) -> Result<Vec<Unit>, Vec<Diagnostic>> {
        match MODULES.iter().find(|module| module.0 == name).filter(|_| self.is_new(format!("std.{name}"))) {
            Some((name, text)) => {
                self.expand(Source { standard: true, ..Source::typed(&format!("std.{name}"), text) }, Origin::Library)
            }
            None => Ok(Vec::new()),
        }
    }

    /// A source's statements, each `use` preceded by those that it brings in.
    pub(super) fn expand(&mut self, source: Source, origin: Origin) -> Result<Vec<Unit>, Vec<Diagnostic>> {
        let id = self.checker.sources.add(source);
        let (source, mut units, mut errors) = (self.checker.sources.get(id).clone(), Vec::new(), Vec::new());
        for statement in syntax::parse(&source.text, id).map_err(|error| vec![error])? {
            let imported = match &statement.kind {
                StatementKind::UseModule(name) => {
                    match name.text.strip_prefix("std.").filter(|short| MODULES.iter().any(|module| module.0 == *short))
                    {
                        Some(short) => self.standard_module(short),
                        None => Err(vec![Diagnostic {
                            span: name.span,
                            fault: fault!("there is no module `{}`", name.text)
                                .suggest(&name.text, MODULES.map(|module| format!("std.{}", module.0))),
                        }]),
                    }
                }
                StatementKind::UseFile(name) => {
                    let path = source.folder.join(&name.text);
                    self.env.ledger.note_input(&path);
                    match Self::source(&path) {
                        Ok(file) if self.is_new(path.canonicalize().unwrap_or(path).display().to_string()) => {
                            self.expand(file, Origin::Library)
                        }
                        Err(Error::Other(fault)) => Err(vec![Diagnostic { span: name.span, fault }]),
                        _ => Ok(Vec::new()),
                    }
                }
                _ => Ok(Vec::new()),
            };
            imported.map_or_else(|found| errors.extend(found), |found| units.extend(found));
            units.push((Arc::new(statement), origin));
        }
        if errors.is_empty() { Ok(units) } else { Err(errors) }
    }
}
