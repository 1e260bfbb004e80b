//! Names and types. A script is checked whole, and every error found is reported; the result is a [`core`]
//! program with names resolved and functions inlined.

mod calls;
pub mod core;
mod expressions;
mod operators;
mod results;
mod scope;
mod signature;
mod statements;
pub mod streams;
mod types;

pub use scope::{Binding, Meaning, Origin, Reference, Role};
pub use signature::{Parameter, Signature};
pub use statements::Checked;
pub use types::{Kind, Stage, Type};

use self::core::{Core, Expr, Var};
use crate::base::Fault;
use crate::syntax::{Diagnostic, Sources, Span};

/// What the runtime offers, as far as checking needs to know.
pub struct Library {
    pub signatures: Vec<Signature>,
    /// File extensions, with the kinds that can be saved in each.
    pub formats: Vec<(&'static str, &'static [Kind])>,
}

#[derive(Clone)]
pub struct Checker {
    library: &'static Library,
    pub sources: Sources,
    scope: scope::Scope,
    owners: streams::Owners,
    /// Whether a script's own names may be declared again.
    pub allow_redefinition: bool,
    errors: Vec<Diagnostic>,
    references: Vec<Reference>,
    /// Induced priors that no equation has taken up yet.
    awaiting_equation: Vec<Var>,
    in_condition: bool,
    reads_model: std::cell::Cell<bool>,
    counter: u32,
    depth: usize,
    expanded: usize,
}

/// A checked expression.
#[derive(Clone)]
struct Typed {
    expr: Expr,
    ty: Type,
}

impl Typed {
    fn new(core: Core, span: Span, ty: impl Into<Type>) -> Self {
        Self { expr: Expr { core, span }, ty: ty.into() }
    }
}

impl Checker {
    pub fn new(library: &'static Library) -> Self {
        let (sources, scope, errors, references, awaiting_equation) = Default::default();
        Self {
            library,
            sources,
            scope,
            owners: Default::default(),
            allow_redefinition: false,
            errors,
            references,
            awaiting_equation,
            in_condition: false,
            reads_model: false.into(),
            counter: 0,
            depth: 0,
            expanded: 0,
        }
    }

    fn fresh(&mut self) -> Var {
        self.counter += 1;
        Var(self.counter)
    }

    /// Records an error, and gives a value that fits everywhere, so that no others follow from it.
    fn fail(&mut self, span: Span, fault: Fault) -> Typed {
        if !self.errors.iter().rev().take(50).any(|known| known.span == span && known.fault == fault) {
            self.errors.push(Diagnostic { span, fault });
        }
        Typed::new(Core::Number(0.0), span, Kind::Unknown)
    }
}
