//! The whole pipeline: text is parsed, checked and run. This is the library's entry point.

mod definitions;
mod error;
pub mod help;
mod imports;
mod supervisor;

pub use error::{Error, render};

use crate::base::{fault, limits};
use crate::check::core::{self, Var};
use crate::check::{Checked, Checker, Meaning, Origin};
use crate::io::files::{folder_of, read_text};
use crate::runtime::builtins::LIBRARY;
use crate::runtime::{Console, Env, Options, Value};
use crate::syntax::ast::{Binder, Expr, ExprKind, Statement, StatementKind};
use crate::syntax::{self, Diagnostic, Source};
use definitions::Definitions;
use std::path::Path;
use std::sync::Arc;
use supervisor::Supervisor;

/// Deep scripts recurse deeply. Threads that run them should have a stack this large; it is only reserved.
pub const STACK_BYTES: usize = 256 << 20;

/// The names declared so far, with their values.
#[derive(Clone)]
pub struct Session {
    checker: Checker,
    env: Env,
    definitions: Definitions,
    imported: Vec<String>,
    settings: Vec<(String, String)>,
    supervisor: Option<Arc<Supervisor>>,
}

/// A statement, and whether it is the script's or a library's.
type Unit = (Arc<Statement>, Origin);

impl Session {
    pub fn new(options: Options, console: Arc<dyn Console>) -> Self {
        let mut session = Self {
            checker: Checker::new(&LIBRARY),
            env: Env::new(options, console),
            definitions: Definitions::default(),
            imported: Vec::new(),
            settings: Vec::new(),
            supervisor: None,
        };
        let prelude = session
            .standard_module("prelude")
            .and_then(|units| session.check_units(&units))
            .expect("the prelude is tested");
        session.execute(prelude).expect("the prelude only declares functions");
        session
    }

    /// Overrides a `param` of the next script, as `--set name=value` does.
    pub fn set(&mut self, name: &str, value: &str) {
        self.settings.push((name.into(), value.into()));
    }

    /// Checks a whole script and then runs it. Its paths are relative to the working folder.
    pub fn run(&mut self, name: &str, text: &str) -> Result<(), Error> {
        self.run_source(Source::typed(name, text))
    }

    pub fn run_file(&mut self, path: &Path) -> Result<(), Error> {
        self.env.ledger.note_script(path);
        self.run_source(Self::source(path)?)
    }

    /// Syntax and types only. The script's names are declared, but have no values.
    pub fn check(&mut self, name: &str, text: &str) -> Result<(), Error> {
        self.check_source(Source::typed(name, text))
    }

    pub fn check_file(&mut self, path: &Path) -> Result<(), Error> {
        self.check_source(Self::source(path)?)
    }

    fn check_source(&mut self, source: Source) -> Result<(), Error> {
        let units = self.load(source)?;
        self.check_units(&units).map(drop).map_err(|errors| self.error(errors))
    }

    /// The value of a name, if it has been computed.
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.env.value(self.checker.lookup(name)?.var)
    }

    fn source(path: &Path) -> Result<Source, Error> {
        let text = read_text(path, limits::SCRIPT_BYTES).map_err(Error::Other)?;
        let folder =
            Some(folder_of(path)).filter(|folder| *folder != Path::new(".")).map(Path::to_path_buf).unwrap_or_default();
        Ok(Source { name: path.display().to_string(), text, folder, standard: false })
    }

    fn error(&self, diagnostics: Vec<Diagnostic>) -> Error {
        Error::Script(diagnostics, self.checker.sources.clone())
    }

    fn run_source(&mut self, source: Source) -> Result<(), Error> {
        if self.checker.allow_redefinition {
            return self.run_interactively(source);
        }
        self.env.prepare_checkpoints().map_err(Error::Other)?;
        let (before, failures) = (self.clone(), self.env.failures);
        let set: String = self.settings.iter().map(|(name, value)| format!("# with --set {name}={value}\n")).collect();
        self.env.script = format!("{}{set}{}", self.env.script, source.text).into();
        let checked = self.load(source).and_then(|units| self.check_units(&units).map_err(|errors| self.error(errors)));
        let checked = checked.inspect_err(|_| *self = before)?;
        self.execute(checked)?;
        match self.env.failures - failures {
            0 => Ok(()),
            count => {
                Err(Error::Other(fault!("{} of a study failed", crate::base::text::counted(count, "combination"))))
            }
        }
    }

    /// Parses, follows imports, and applies the settings.
    fn load(&mut self, source: Source) -> Result<Vec<Unit>, Error> {
        let mut units = self.expand(source, Origin::Script).map_err(|errors| self.error(errors))?;
        let parameter = |unit: &Unit| {
            if let StatementKind::Bind(Binder::Param, name, _) = &unit.0.kind { Some(name.text.clone()) } else { None }
        };
        for (name, text) in std::mem::take(&mut self.settings) {
            let unknown = || {
                Error::Usage(
                    fault!("--set {name}: the script has no `param {name}`")
                        .suggest(&name, units.iter().filter_map(parameter)),
                )
            };
            let at = units.iter().rposition(|unit| parameter(unit).as_ref() == Some(&name)).ok_or_else(unknown)?;
            let source = self.checker.sources.add(Source::typed(&format!("--set {name}"), &text));
            if let StatementKind::Bind(_, _, value) = &mut Arc::make_mut(&mut units[at].0).kind {
                *value = match value.kind {
                    // The shell has taken the quotes.
                    ExprKind::Text(_) if !text.starts_with('"') => Expr {
                        kind: ExprKind::Text(text.clone()),
                        span: syntax::Span { source, start: 0, end: text.len() },
                        depth: 1,
                    },
                    _ => syntax::parse_expression(&text, source).map_err(|error| self.error(vec![error]))?,
                };
            }
        }
        Ok(units)
    }

    fn check_units(&mut self, units: &[Unit]) -> Result<Vec<(Unit, Checked)>, Vec<Diagnostic>> {
        let mut checked: Vec<_> =
            units.iter().map(|unit| (unit.clone(), self.checker.check(&unit.0, unit.1))).collect();
        let errors: Vec<_> = checked.iter_mut().flat_map(|(_, checked)| std::mem::take(&mut checked.errors)).collect();
        if errors.is_empty() { Ok(checked) } else { Err(errors) }
    }

    /// On failure, the names from the failed statement on are withdrawn.
    fn execute(&mut self, checked: Vec<(Unit, Checked)>) -> Result<(), Error> {
        self.env.sources = self.checker.sources.clone();
        let last_study = checked.iter().rposition(|(unit, _)| matches!(unit.0.kind, StatementKind::Study { .. }));
        for (at, (unit, one)) in checked.iter().enumerate() {
            self.env.study_follows = last_study.is_some_and(|last| at < last);
            if let Some(Err(error)) = one.statement.as_ref().map(|statement| self.run_statement(statement)) {
                self.checker.withdraw(checked[at..].iter().find_map(|(_, later)| later.declared));
                return Err(self.error(vec![error]));
            }
            self.definitions.record(unit, one);
        }
        Ok(())
    }

    fn run_statement(&mut self, statement: &core::Statement) -> Result<(), Diagnostic> {
        match &self.supervisor {
            Some(supervisor) => supervisor.run(&mut self.env, statement),
            None => self.env.run(statement),
        }
    }

    /// From now on an interrupted statement ends promptly, even if that leaves a thread to run out by itself.
    pub(crate) fn supervise(&mut self) {
        self.supervisor.get_or_insert_default();
    }

    /// Whether a file was imported or read as data.
    pub(crate) fn is_input(&self, resolved: &Path) -> bool {
        self.env.ledger.is_input(resolved)
    }

    /// From now on names may be declared again, and each statement is checked and run by itself.
    pub fn make_interactive(&mut self) {
        self.checker.allow_redefinition = true;
    }

    pub fn checker(&self) -> &Checker {
        &self.checker
    }

    pub fn type_of(&self, text: &str) -> Result<String, Error> {
        if let Some(Meaning::Function(_)) = self.checker.lookup(text.trim()).map(|binding| &binding.meaning) {
            return Ok("a function".into());
        }
        let mut checker = self.checker.clone();
        let source = checker.sources.add(Source::typed("input", text));
        let ty =
            syntax::parse_expression(text, source).map_err(|error| vec![error]).and_then(|expr| checker.type_of(&expr));
        ty.map(|ty| ty.describe()).map_err(|errors| Error::Script(errors, checker.sources))
    }

    fn is_kept(&self, var: Var) -> bool {
        matches!(self.env.value(var), Some(Value::Posterior(_) | Value::State(_)))
    }
}
