//! The files that a study is going to read, found before it runs. Without them, one combination could save over the
//! input of another that has not begun.

use crate::base::interrupt;
use crate::check::core::{Core, Expr, Statement, StatementKind, Var};
use crate::io::identity::{FileSet, resolve};
use crate::runtime::builtins::LIBRARY;
use crate::runtime::ledger::DataPath;
use crate::runtime::{Env, Silent};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// The expression for a file's name, at a place where the file is read or saved.
enum Access<'a> {
    Read { name: &'a Expr, source: usize },
    Save { name: &'a Expr },
}

#[derive(Default)]
pub struct Foresight<'a> {
    /// In the order of the statements.
    accesses: Vec<Access<'a>>,
    definitions: HashMap<Var, &'a Expr>,
}

impl<'a> Foresight<'a> {
    pub fn of(body: &[&'a Statement]) -> Self {
        let mut foresight = Self::default();
        for statement in body {
            for expr in statement.expressions() {
                foresight.visit(expr);
            }
            match &statement.kind {
                StatementKind::Let(target, value) => {
                    foresight.definitions.insert(target.var, value);
                }
                StatementKind::Save(_, name) => foresight.accesses.push(Access::Save { name }),
                _ => {}
            }
        }
        foresight
    }

    fn visit(&mut self, expr: &'a Expr) {
        for part in expr.parts() {
            self.visit(part);
        }
        match &expr.core {
            Core::Block(bindings, ..) => self.definitions.extend(bindings.iter().map(|(var, value)| (*var, value))),
            Core::Builtin(call) => {
                let parameters = LIBRARY.signatures[call.index].parameters.iter().flatten();
                for (parameter, argument) in parameters.zip(&call.arguments) {
                    if let ("path", Some(name)) = (parameter.name, argument) {
                        self.accesses.push(Access::Read { name, source: expr.span.source });
                    }
                }
            }
            _ => {}
        }
    }

    pub fn reads(&self) -> bool {
        self.accesses.iter().any(|access| matches!(access, Access::Read { .. }))
    }

    pub fn saves(&self) -> bool {
        self.accesses.iter().any(|access| matches!(access, Access::Save { .. }))
    }

    pub fn reads_after_saving(&self) -> bool {
        let mut from_first_save = self.accesses.iter().skip_while(|access| matches!(access, Access::Read { .. }));
        from_first_save.any(|access| matches!(access, Access::Read { .. }))
    }

    /// Adds what the combination in `env` reads without having saved it. A name that takes more than `let`s to compute
    /// is passed over; the ledger learns of that file when it is read.
    pub fn add_inputs(&self, mut env: Env, inputs: &mut FileSet) {
        env.console = Arc::new(Silent);
        env.ledger = Arc::default();
        let mut tried = HashSet::new();
        let mut saved = HashSet::new();
        for access in &self.accesses {
            let (Access::Read { name, .. } | Access::Save { name }) = access;
            self.define_names_in(name, &mut env, &mut tried);
            let Ok(name) = env.get::<Arc<str>>(name) else { continue };
            match access {
                Access::Save { .. } => saved.extend(resolve(&env.options.out.join(&*name))),
                Access::Read { source, .. } => {
                    if let Ok(path) = resolve(&DataPath::new(&env.sources, *source, &name))
                        && !saved.contains(&path)
                    {
                        inputs.insert(path);
                    }
                }
            }
        }
    }

    fn define_names_in(&self, expr: &Expr, env: &mut Env, tried: &mut HashSet<Var>) {
        for part in expr.parts() {
            self.define_names_in(part, env, tried);
        }
        if let Core::Var(var) | Core::Realised(_, var) = &expr.core
            && let Some(definition) = self.definitions.get(var)
            && tried.insert(*var)
            && !interrupt::requested()
        {
            self.define_names_in(definition, env, tried);
            if let Ok(value) = env.evaluate(definition) {
                env.values.insert(*var, value);
            }
        }
    }
}
