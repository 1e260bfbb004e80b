//! Nodes of the graph, and the constructors that keep them canonical.

use super::ops::{Operation, Slot};
use super::{Formula, Func};
use crate::base::hash::{Key, key, key_of_numbers};
use crate::simd::Buffer;
use std::any::Any;
use std::sync::{Arc, OnceLock};

#[derive(Clone)]
pub struct Term(Arc<Node>);

pub struct Node {
    pub op: Op,
    pub args: Vec<Term>,
    /// In a pointwise formula, a term of length one stands for any length.
    pub len: usize,
    /// Equal for terms that are built alike.
    pub key: Key,
    pub needs: Needs,
    pub depth: usize,
    pub(super) value: OnceLock<Arc<Slot>>,
}

#[derive(Clone)]
pub enum Op {
    Constant,
    Input(Input),
    Formula(Formula),
    /// Its first argument under a name. Further arguments ride along without being computed.
    Named(Arc<str>),
    /// Likewise, with what lowering knows of it in place of a name, and the key of that.
    Noted(Arc<dyn Any + Send + Sync>, Key),
    /// Its argument, as a constant to differentiation.
    Frozen,
    Map(Func),
    Sum,
    Other(Arc<dyn Operation>),
}

#[derive(Clone)]
pub enum Input {
    /// Standard normal numbers behind a prior or an observation.
    Latent(Arc<str>),
    /// A latent term, as drawn by some posterior or sample.
    Drawn(Term, Arc<dyn Any + Send + Sync>),
    /// The unknown of an equation, a perturbation, or a parameter of an inner plan.
    Local(&'static str),
}

/// What must be supplied before a term has a value.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Needs {
    pub latent: bool,
    pub drawn: bool,
    pub local: bool,
    pub domain: bool,
}

impl std::ops::Deref for Term {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Term {
    fn new(op: Op, tag: Key, args: Vec<Term>, len: usize) -> Self {
        let mut needs = Needs {
            latent: matches!(op, Op::Input(Input::Latent(_))),
            drawn: matches!(op, Op::Input(Input::Drawn(..))),
            local: matches!(op, Op::Input(Input::Local(_))),
            domain: matches!(op, Op::Formula(_)),
        };
        for Needs { latent, drawn, local, domain } in args.iter().map(|arg| arg.needs) {
            needs = Needs {
                latent: needs.latent | latent,
                drawn: needs.drawn | drawn,
                local: needs.local | local,
                domain: needs.domain | domain,
            };
        }
        let key = args.iter().fold(key((tag, len)), |so_far, arg| key((so_far, arg.key)));
        let depth = 1 + args.iter().map(|arg| arg.depth).max().unwrap_or(0);
        Self(Arc::new(Node { op, args, len, key, needs, depth, value: OnceLock::new() }))
    }

    pub(super) fn of_slot(slot: Arc<Slot>) -> Self {
        let term = Self::new(Op::Constant, key_of_numbers(&slot.values), Vec::new(), slot.values.len());
        term.value.get_or_init(|| slot);
        term
    }

    pub fn constant(values: &[f64]) -> Self {
        Self::of_slot(Arc::new(Slot { values: Buffer::from(values), factor: None }))
    }

    pub fn number(value: f64) -> Self {
        Self::constant(&[value])
    }

    /// `identity` tells inputs of one name apart.
    pub fn input(input: Input, identity: Key, len: usize) -> Self {
        let tag = match &input {
            Input::Latent(name) => key(("latent", name, identity)),
            Input::Drawn(latent, _) => key(("drawn", latent.key, identity)),
            Input::Local(name) => key(("local", name, identity)),
        };
        Self::new(Op::Input(input), tag, Vec::new(), len)
    }

    pub fn local(name: &'static str, identity: Key, len: usize) -> Self {
        Self::input(Input::Local(name), identity, len)
    }

    pub fn formula(formula: Formula) -> Self {
        let tag = formula.key();
        Self::new(Op::Formula(formula), tag, Vec::new(), 1)
    }

    pub fn named(name: &str, args: Vec<Term>) -> Self {
        let len = args[0].len;
        Self::new(Op::Named(name.into()), key(("named", name)), args, len)
    }

    pub fn noted(note: Arc<dyn Any + Send + Sync>, identity: Key, args: Vec<Term>) -> Self {
        let len = args[0].len;
        Self::new(Op::Noted(note, identity), identity, args, len)
    }

    pub fn frozen(&self) -> Self {
        if matches!(self.op, Op::Constant) {
            self.clone()
        } else {
            Self::new(Op::Frozen, key("frozen"), vec![self.clone()], self.len)
        }
    }

    pub fn sum(&self) -> Self {
        if self.len == 1 { self.clone() } else { Self::new(Op::Sum, key("sum"), vec![self.clone()], 1) }
    }

    pub fn apply(operation: impl Operation, args: Vec<Term>, len: usize) -> Self {
        let tag = operation.key();
        Self::new(Op::Other(Arc::new(operation)), tag, args, len)
    }

    pub fn map(func: Func, args: &[&Term]) -> Self {
        // Folding a number would lose its note.
        let literals: Vec<_> = args.iter().map(|arg| arg.literal().filter(|_| arg.args.is_empty())).collect();
        if literals.iter().all(Option::is_some) {
            return Self::number(
                func.apply::<pulp::Scalar>(std::array::from_fn(|at| {
                    literals.get(at).copied().flatten().unwrap_or(0.0)
                })),
            );
        }
        let (first, last) = (args[0], args[args.len() - 1]);
        match (func, &literals[..]) {
            (Func::Add | Func::Sub, [_, Some(0.0)])
            | (Func::Mul | Func::Div | Func::Pow | Func::Chain, [_, Some(1.0)]) => first.clone(),
            (Func::Add, [Some(0.0), _]) | (Func::Mul | Func::Chain, [Some(1.0), _]) => last.clone(),
            (Func::Mul | Func::Chain, [Some(0.0), _] | [_, Some(0.0)]) if !first.is_known() || !last.is_known() => {
                Self::number(0.0)
            }
            (Func::Div, [Some(0.0), _]) if !last.is_known() => Self::number(0.0),
            (Func::Sub, [Some(0.0), _]) | (Func::Mul, [Some(-1.0), _]) => -last,
            (Func::Mul | Func::Chain, [_, Some(-1.0)]) => -first,
            (Func::Chain, [_, Some(_)]) => first * last,
            (Func::Neg, _) if matches!(first.op, Op::Map(Func::Neg)) => first.args[0].clone(),
            (Func::Pow, [_, Some(0.0)]) => Self::number(1.0),
            (Func::Pow, [_, Some(0.5)]) => first.then(Func::Sqrt),
            (Func::Pow, [_, Some(2.0)]) => first.then(Func::Square),
            (Func::Pow, &[_, Some(power @ (3.0 | 4.0))]) => first.then(Func::Square) * first.powf(power - 2.0),
            (Func::Pow, &[_, Some(power @ (-1.0 | -2.0))]) => Self::number(1.0) / first.powf(-power),
            // A division in every step becomes one division and a product in every step.
            (Func::Div, _) if last.is_known() && first.needs.latent && first.len > 1 => {
                first * (Self::number(1.0) / last)
            }
            (Func::Select, &[Some(condition), ..]) => args[if condition != 0.0 { 1 } else { 2 }].clone(),
            _ => {
                let len = args.iter().map(|arg| arg.len).find(|&len| len != 1).unwrap_or(1);
                Self::new(Op::Map(func), key(func), args.iter().map(|&arg| arg.clone()).collect(), len)
            }
        }
    }

    pub fn then(&self, func: Func) -> Self {
        Self::map(func, &[self])
    }

    pub fn powf(&self, power: f64) -> Self {
        Self::map(Func::Pow, &[self, &Self::number(power)])
    }

    pub fn total(terms: impl IntoIterator<Item = Term>) -> Self {
        terms.into_iter().fold(Self::number(0.0), |sum, term| sum + term)
    }

    /// The value of a number written out.
    pub fn literal(&self) -> Option<f64> {
        if matches!(self.op, Op::Noted(..)) && self.is_known() {
            return self.args[0].literal();
        }
        self.value.get().filter(|_| self.len == 1 && matches!(self.op, Op::Constant)).map(|slot| slot.values[0])
    }

    pub fn is_zero(&self) -> bool {
        self.literal() == Some(0.0)
    }

    pub fn is_known(&self) -> bool {
        self.needs == Needs::default()
    }

    /// The arguments that its value is computed from.
    pub fn operands(&self) -> &[Term] {
        if matches!(self.op, Op::Named(_) | Op::Noted(..)) { &self.args[..1] } else { &self.args }
    }

    /// Itself, without names and freezing.
    pub fn bare(&self) -> &Term {
        if matches!(self.op, Op::Named(_) | Op::Noted(..) | Op::Frozen) { self.args[0].bare() } else { self }
    }

    pub fn operation<T: Operation>(&self) -> Option<&T> {
        let Op::Other(operation) = &self.op else { return None };
        (&**operation as &dyn Any).downcast_ref()
    }

    /// The same operation on other arguments.
    pub fn with_args(&self, args: Vec<Term>) -> Self {
        if args.iter().zip(&self.args).all(|(new, old)| Arc::ptr_eq(&new.0, &old.0)) {
            return self.clone();
        }
        // Only formulas broadcast, so elsewhere an argument that shrank to one number is spread out again.
        let spread = || {
            args.iter()
                .zip(&self.args)
                .map(|(new, old)| if old.len > 1 { new.spread(old.len) } else { new.clone() })
                .collect::<Vec<_>>()
        };
        match &self.op {
            Op::Map(func) => Self::map(*func, &args.iter().collect::<Vec<_>>()),
            Op::Named(name) => Self::named(name, spread()),
            Op::Noted(note, identity) => Self::noted(note.clone(), *identity, spread()),
            Op::Frozen => args[0].frozen(),
            Op::Sum => spread()[0].sum(),
            Op::Other(operation) => Self::new(self.op.clone(), operation.key(), spread(), self.len),
            Op::Constant | Op::Input(_) | Op::Formula(_) => self.clone(),
        }
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident),*) => {$(
        impl<T: std::borrow::Borrow<Term>> std::ops::$name<T> for &Term {
            type Output = Term;

            fn $method(self, other: T) -> Term {
                Term::map(Func::$name, &[self, other.borrow()])
            }
        }

        impl<T: std::borrow::Borrow<Term>> std::ops::$name<T> for Term {
            type Output = Term;

            fn $method(self, other: T) -> Term {
                Term::map(Func::$name, &[&self, other.borrow()])
            }
        }

        impl std::ops::$name<&Term> for f64 {
            type Output = Term;

            fn $method(self, other: &Term) -> Term {
                Term::map(Func::$name, &[&Term::number(self), other])
            }
        }

        impl std::ops::$name<Term> for f64 {
            type Output = Term;

            fn $method(self, other: Term) -> Term {
                Term::map(Func::$name, &[&Term::number(self), &other])
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl std::ops::Neg for &Term {
    type Output = Term;

    fn neg(self) -> Term {
        self.then(Func::Neg)
    }
}

impl std::ops::Neg for Term {
    type Output = Term;

    fn neg(self) -> Term {
        -&self
    }
}
