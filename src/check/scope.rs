//! Which declaration a name means.

use super::core::{Target, Var};
use super::types::Member;
use super::{Checker, Kind, Stage, Type};
use crate::base::fault;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, Name};
use std::collections::HashMap;
use std::sync::Arc;

/// A script's names shadow a library's, and a library never sees them.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin {
    #[default]
    Script,
    Library,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    Observation,
}

pub struct Function {
    pub parameters: Vec<(Name, Option<Expr>)>,
    pub body: Expr,
    /// Its own errors have been reported, so calls are not checked.
    pub(super) broken: bool,
}

#[derive(Clone)]
pub enum Meaning {
    Value(Type, Role),
    Function(Arc<Function>),
}

#[derive(Clone)]
pub struct Binding {
    pub name: String,
    pub var: Var,
    pub meaning: Meaning,
    pub origin: Origin,
    pub span: Span,
    /// Something that it was made from has been redefined.
    pub stale: bool,
}

/// A place where a statement names a declaration.
#[derive(Clone, Copy)]
pub struct Reference {
    pub span: Span,
    pub var: Var,
    /// `post.u` names `u` without depending on it.
    pub depends: bool,
}

/// Where an expression stands.
#[derive(Clone, Default)]
pub(super) struct Frame {
    pub origin: Origin,
    /// In an inlined function, how many bindings came before it.
    pub horizon: Option<usize>,
    pub locals: Vec<(String, Var, Type)>,
}

#[derive(Clone, Default)]
pub(super) struct Scope {
    pub bindings: Vec<Binding>,
    by_name: HashMap<String, Vec<usize>>,
    pub frame: Frame,
}

impl Scope {
    pub fn find(&self, name: &str, accept: impl Fn(&Binding) -> bool) -> Option<usize> {
        let visible = self
            .by_name
            .get(name)?
            .iter()
            .rev()
            .copied()
            .filter(|&at| at < self.frame.horizon.unwrap_or(usize::MAX) && accept(&self.bindings[at]));
        let from = |origin| visible.clone().find(|&at| self.bindings[at].origin == origin);
        from(self.frame.origin).or_else(|| from(Origin::Library))
    }

    pub fn truncate(&mut self, count: usize) {
        for binding in self.bindings.drain(count..) {
            self.by_name.entry(binding.name).or_default().pop();
        }
    }
}

impl Checker {
    pub fn lookup(&self, name: &str) -> Option<&Binding> {
        self.scope.find(name, |_| true).map(|at| &self.scope.bindings[at])
    }

    /// The bindings that a name can reach now, oldest first.
    pub fn visible(&self) -> impl Iterator<Item = &Binding> {
        self.scope
            .bindings
            .iter()
            .filter(|binding| self.lookup(&binding.name).is_some_and(|found| found.var == binding.var))
    }

    /// Takes back a declaration and all that came after it.
    pub fn withdraw(&mut self, first: Option<Var>) {
        let count = self.scope.bindings.iter().take_while(|binding| Some(binding.var) != first).count();
        self.scope.truncate(count);
    }

    pub fn set_stale(&mut self, is_stale: impl Fn(Var) -> bool) {
        self.scope.bindings.iter_mut().for_each(|binding| binding.stale = is_stale(binding.var));
    }

    pub(super) fn names(&self) -> Vec<String> {
        let locals = self.scope.frame.locals.iter().map(|local| local.0.clone());
        let builtins = self.library.signatures.iter().map(|signature| signature.name.to_string());
        locals.chain(self.visible().map(|binding| binding.name.clone())).chain(builtins).collect()
    }

    pub(super) fn declare(&mut self, name: &Name, mut meaning: Meaning) -> Target {
        let origin = self.scope.frame.origin;
        let is_own = |earlier: &&Binding| {
            earlier.origin == origin && (origin == Origin::Script || earlier.span.source == name.span.source)
        };
        if let Some(earlier) = self.lookup(&name.text).filter(is_own).filter(|_| !self.allow_redefinition) {
            let line = 1 + self.sources.text(Span { start: 0, ..earlier.span }).matches('\n').count();
            self.fail(
                name.span,
                fault!("`{}` is already declared, on line {line}", name.text)
                    .hint("names are immutable: choose another"),
            );
        }
        if let Meaning::Value(Type { kind: Kind::Mesh, mesh: Some((_, label)), .. }, _) = &mut meaning {
            *label = name.text.as_str().into();
        }
        let is_random = matches!(&meaning, Meaning::Value(ty, _) if ty.stage == Stage::Random);
        let stream = self.stream(name, is_random);
        let var = self.fresh();
        self.refer(name.span, var, false);
        self.scope.by_name.entry(name.text.clone()).or_default().push(self.scope.bindings.len());
        self.scope.bindings.push(Binding {
            name: name.text.clone(),
            var,
            meaning,
            origin,
            span: name.span,
            stale: false,
        });
        Target { var, name: name.text.clone(), stream }
    }

    pub(super) fn refer(&mut self, span: Span, var: Var, depends: bool) {
        if self.scope.frame.horizon.is_none() {
            self.references.push(Reference { span, var, depends });
        }
    }

    /// The random names so far.
    pub(super) fn model(&self) -> Arc<[Member]> {
        self.reads_model.set(true);
        let member = |binding: &Binding| match &binding.meaning {
            Meaning::Value(ty, _) if ty.stage == Stage::Random && ty.is(Kind::NUMERIC) && !binding.stale => {
                Some(Member { name: binding.name.clone(), ty: ty.clone(), var: Some(binding.var) })
            }
            _ => None,
        };
        self.visible().filter_map(member).collect()
    }
}
