//! Redefinition. A name that was made from a replaced one is stale, and is rebuilt when it is next used.
//! Posteriors and states are kept as they are.

use super::{Error, Session, Unit};
use crate::base::fault;
use crate::check::core::Var;
use crate::check::streams::{original_name, renaming_line};
use crate::check::{Checked, Meaning, Origin, Reference, Stage};
use crate::runtime::Mode;
use crate::syntax::ast::StatementKind;
use crate::syntax::scan::{Token, tokens};
use crate::syntax::{Diagnostic, Source};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone)]
struct Definition {
    var: Var,
    name: String,
    /// More than one when it was made from its own earlier value.
    units: Vec<Unit>,
    uses: Vec<Var>,
    /// The origin of the latest unit.
    origin: Origin,
}

#[derive(Clone, Default)]
pub struct Definitions {
    /// In the order they were made.
    all: Vec<Arc<Definition>>,
    /// The script's own statements that ran.
    log: Vec<(Unit, Arc<[Reference]>)>,
}

impl Definitions {
    fn get(&self, var: Var) -> Option<&Arc<Definition>> {
        self.all.binary_search_by_key(&var, |definition| definition.var).ok().map(|at| &self.all[at])
    }

    pub fn record(&mut self, unit: &Unit, checked: &Checked) {
        self.log.extend((unit.1 == Origin::Script).then(|| (unit.clone(), checked.references[..].into())));
        let Some((var, name)) = checked.declared.zip(unit.0.kind.name()) else { return };
        let mut definition =
            Definition { var, name: name.text.clone(), units: Vec::new(), uses: Vec::new(), origin: unit.1 };
        for used in checked
            .references
            .iter()
            .filter(|reference| reference.depends)
            .filter_map(|reference| self.get(reference.var))
        {
            if used.name != definition.name {
                definition.uses.push(used.var);
            } else if definition.units.is_empty() {
                definition.units.clone_from(&used.units);
                definition.uses.extend(&used.uses);
            }
        }
        definition.units.push(unit.clone());
        self.all.push(Arc::new(definition));
    }
}

impl Session {
    fn is_current(&self, definition: &Definition) -> bool {
        self.checker
            .lookup(&definition.name)
            .is_some_and(|binding| binding.var == definition.var || binding.origin != definition.origin)
    }

    /// The definitions that rest on a replaced one. Kept values are among them, but do not pass it on.
    fn outdated(&self) -> HashSet<Var> {
        let (mut outdated, mut tainting) = (HashSet::new(), HashSet::new());
        for definition in &self.definitions.all {
            let is_outdated = definition.uses.iter().any(|used| tainting.contains(used));
            outdated.extend(is_outdated.then_some(definition.var));
            tainting.extend(
                (!self.is_current(definition) || (is_outdated && !self.is_kept(definition.var)))
                    .then_some(definition.var),
            );
        }
        outdated
    }

    /// Whether a name would be rebuilt, or for a posterior or a state, whether its model has changed.
    pub fn is_out_of_date(&self, var: Var) -> bool {
        let outdated = self.outdated();
        let members =
            self.checker.visible().find(|binding| binding.var == var).and_then(|binding| {
                if let Meaning::Value(ty, _) = &binding.meaning { ty.members.clone() } else { None }
            });
        let has_changed = |var: Var| {
            outdated.contains(&var) || self.definitions.get(var).is_some_and(|definition| !self.is_current(definition))
        };
        outdated.contains(&var)
            || members.iter().flat_map(|members| members.iter()).filter_map(|member| member.var).any(has_changed)
    }

    fn rebuild(&mut self, name: &str, underway: &mut Vec<String>) -> Result<(), Error> {
        let stale = self
            .checker
            .lookup(name)
            .filter(|binding| binding.stale)
            .and_then(|binding| self.definitions.get(binding.var))
            .cloned();
        let Some(definition) = stale.filter(|_| !underway.iter().any(|earlier| earlier == name)) else { return Ok(()) };
        underway.push(name.into());
        definition.units.iter().try_for_each(|unit| self.enter(unit, underway))?;
        underway.pop();
        self.env.console.note(&format!("rebuilt `{name}`"));
        Ok(())
    }

    /// Rebuilds what a statement needs, and then runs it.
    fn enter(&mut self, unit: &Unit, underway: &mut Vec<String>) -> Result<(), Error> {
        let trial = self.checker.clone().check(&unit.0, unit.1);
        let mut needed: Vec<(String, bool)> = trial
            .references
            .iter()
            .filter(|reference| reference.depends)
            .filter_map(|reference| Some((self.definitions.get(reference.var)?.name.clone(), true)))
            .collect();
        if trial.reads_model {
            let is_random = |binding: &&crate::check::Binding| matches!(&binding.meaning, Meaning::Value(ty, _) if ty.stage == Stage::Random);
            needed.extend(self.checker.visible().filter(is_random).map(|binding| (binding.name.clone(), false)));
        }
        for (name, is_named) in &needed {
            // A part of the model that no longer builds is left out, unless the statement names it.
            let before = (self.clone(), underway.len());
            match self.rebuild(name, underway) {
                Err(error) if *is_named || crate::base::interrupt::requested() => return Err(error),
                Err(_) => {
                    *self = before.0;
                    underway.truncate(before.1);
                }
                Ok(()) => {}
            }
        }
        let replaced = unit
            .0
            .kind
            .name()
            .and_then(|name| self.checker.lookup(&name.text))
            .filter(|binding| binding.origin == unit.1)
            .map(|binding| binding.var);
        let checked = self.check_units(std::slice::from_ref(unit)).map_err(|errors| self.error(errors))?;
        let mut kept: Vec<Var> = checked[0]
            .1
            .references
            .iter()
            .map(|reference| reference.var)
            .filter(|&var| Some(var) != replaced && self.is_kept(var))
            .collect();
        kept.sort();
        kept.dedup();
        for definition in
            kept.into_iter().filter(|&var| self.is_out_of_date(var)).filter_map(|var| self.definitions.get(var))
        {
            self.env.console.warn(&format!(
                "`{}` is out of date: it keeps the model and data that it was made from",
                definition.name
            ));
        }
        let declared = checked[0].1.declared;
        self.execute(checked)?;
        let outdated = self.outdated();
        if let Some(name) = unit.0.kind.name().filter(|_| {
            underway.is_empty() && declared.is_some_and(|var| outdated.contains(&var) && !self.is_kept(var))
        }) {
            let fault = fault!("`{}` would depend on itself, through a name that was made from it", name.text)
                .hint("give the new value another name");
            return Err(self.error(vec![Diagnostic { span: name.span, fault }]));
        }
        let kept: HashSet<Var> = outdated.iter().copied().filter(|&var| self.is_kept(var)).collect();
        self.checker.set_stale(|var| outdated.contains(&var) && !kept.contains(&var));
        replaced.into_iter().for_each(|var| self.env.forget(var));
        Ok(())
    }

    /// A statement that fails leaves no trace; those before it stand.
    pub(super) fn run_interactively(&mut self, source: Source) -> Result<(), Error> {
        let mut before = self.clone();
        let outcome = self.load(source).and_then(|units| {
            units.iter().try_for_each(|unit| {
                self.env.script =
                    format!("{}{}\n", self.transcript_in(Path::new(".")), self.checker.sources.text(unit.0.span))
                        .into();
                self.enter(unit, &mut Vec::new())?;
                // An import counts once its last statement has run.
                if unit.1 == Origin::Script {
                    before = self.clone();
                }
                Ok(())
            })
        });
        outcome.inspect_err(|_| *self = before)
    }

    /// What `kirch explain` would say of the statement that made a posterior, on the model as it is now.
    pub fn explain(&self, name: Option<&str>) -> Result<(), Error> {
        let is_wanted = |definition: &&Arc<Definition>| {
            definition
                .units
                .iter()
                .any(|unit| matches!(unit.0.kind, StatementKind::Infer { .. } | StatementKind::Study { .. }))
                && name.is_none_or(|name| name == definition.name)
        };
        let found = self.definitions.all.iter().rfind(is_wanted).and_then(|definition| definition.units.last());
        let mut copy = self.clone();
        copy.env.options = Arc::new(crate::runtime::Options { mode: Mode::Explain, ..(*self.env.options).clone() });
        match (found, name) {
            (Some(unit), _) => copy.enter(unit, &mut Vec::new()),
            (None, Some(text)) if text.starts_with("infer ") => copy.run("input", text),
            _ => Err(Error::Other(
                fault!("there is no such posterior")
                    .hint("name one, or give an `infer` statement to explain without running it"),
            )),
        }
    }

    /// The statements that ran, as a script for `folder`. Replaced names get a number, since a script declares
    /// each name once, and paths that would lead elsewhere from there become absolute.
    pub fn transcript_in(&self, folder: &Path) -> String {
        let mut taken: HashSet<String> =
            self.definitions.all.iter().map(|definition| definition.name.clone()).collect();
        let replaced = self
            .definitions
            .all
            .iter()
            .filter(|definition| definition.origin == Origin::Script && !self.is_current(definition));
        let renamed: HashMap<Var, String> = replaced
            .filter_map(|old| {
                Some((
                    old.var,
                    (1..).map(|number| format!("{}__{number}", old.name)).find(|name| taken.insert(name.clone()))?,
                ))
            })
            .collect();
        let line = |((statement, _), references): &(Unit, Arc<[Reference]>)| {
            let (span, sources) = (statement.span, &self.checker.sources);
            let mut edits: Vec<_> = references
                .iter()
                .filter_map(|reference| Some((reference.span, renamed.get(&reference.var)?.clone())))
                .collect();
            // A value from `--set` takes the place of the default.
            if let StatementKind::Bind(_, name, value) = &statement.kind
                && value.span.source != span.source
            {
                let text = if let crate::syntax::ast::ExprKind::Text(text) = &value.kind {
                    format!("{text:?}")
                } else {
                    sources.text(value.span).into()
                };
                edits.push((crate::syntax::Span { start: name.span.end, ..span }, format!(" = {text}")));
            }
            for (_, range) in tokens(sources.text(span))
                .filter(|(token, _)| *token == Token::Text && !matches!(statement.kind, StatementKind::Save(..)))
            {
                let place =
                    crate::syntax::Span { start: span.start + range.start, end: span.start + range.end, ..span };
                let (name, resolved) = (sources.text(place).trim_matches('"'), |folder: &Path, name: &str| {
                    folder.join(name).canonicalize().ok()
                });
                let moved = resolved(&sources.get(span.source).folder, name)
                    .filter(|file| file.extension().is_some() && name.contains('.') && name.len() > 2);
                edits.extend(
                    moved
                        .filter(|file| Some(file) != resolved(folder, name).as_ref())
                        .map(|file| (place, format!("{file:?}"))),
                );
            }
            edits.retain(|(place, _)| place.source == span.source);
            edits.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
            edits.dedup_by_key(|(place, _)| place.start);
            let mut text = sources.text(span).to_string();
            edits
                .iter()
                .for_each(|(place, new)| text.replace_range(place.start - span.start..place.end - span.start, new));
            text + "\n"
        };
        self.renamings(&renamed) + &self.definitions.log.iter().map(line).collect::<String>()
    }

    /// The lines that let renamed declarations keep their random numbers.
    fn renamings(&self, renamed: &HashMap<Var, String>) -> String {
        let mut lines = String::new();
        for definition in self.definitions.all.iter().filter(|definition| definition.origin == Origin::Script) {
            let Some((statement, _)) = definition.units.last() else { continue };
            let (StatementKind::Prior { name, .. }
            | StatementKind::Observe { name, .. }
            | StatementKind::Infer { name, .. }) = &statement.kind
            else {
                continue;
            };
            let original = original_name(&self.checker.sources, name);
            let saved = renamed.get(&definition.var).unwrap_or(&definition.name);
            if saved != original {
                lines += &renaming_line(saved, original);
            }
        }
        lines
    }
}
