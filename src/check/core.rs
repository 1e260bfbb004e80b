//! The checked program.

use crate::syntax::Span;
use crate::syntax::ast::{Binary, Equation, GraphItem, Name, Unary};

/// One declaration of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub(super) u32);

#[derive(Clone)]
pub struct Expr {
    pub core: Core,
    pub span: Span,
}

#[derive(Clone)]
pub enum Core {
    Number(f64),
    Text(String),
    Var(Var),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    If(Box<[Expr; 3]>),
    List(Vec<Expr>),
    Builtin(Box<BuiltinCall>),
    /// A field at points, or an operator on the unknown.
    Apply(Box<[Expr; 2]>),
    Index(Box<[Expr; 2]>),
    /// A vertex, an edge, a column or a record's entry.
    Member(Box<Expr>, Name),
    /// A random name in a state or a posterior.
    Realised(Box<Expr>, Var),
    Graph(Vec<GraphItem<Expr>>),
    /// Local names and a result. An inlined function has its name.
    Block(Vec<(Var, Expr)>, Box<Expr>, Option<String>),
}

#[derive(Clone)]
pub struct BuiltinCall {
    pub index: usize,
    /// One for each parameter.
    pub arguments: Vec<Option<Expr>>,
    /// The arguments that `...` took, with their names if they had any.
    pub rest: Vec<(String, Expr)>,
    /// For each of `rest`, the model's name that it fixes.
    pub fixes: Vec<Var>,
    /// Whether the first argument is draws.
    pub drawn: bool,
}

#[derive(Clone)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone)]
pub struct Target {
    pub var: Var,
    pub name: String,
}

#[derive(Clone)]
pub enum StatementKind {
    Let(Target, Expr),
    Prior {
        target: Target,
        mesh: Option<Expr>,
        law: Expr,
    },
    /// `unknown` is the name's meaning inside the braces.
    Solve {
        target: Target,
        unknown: Var,
        mesh: Expr,
        equations: Vec<Equation<Expr>>,
    },
    Observe(Target, Expr),
    Infer {
        target: Target,
        given: Vec<(Target, Expr)>,
        using: Option<Expr>,
    },
    Study {
        target: Target,
        ranges: Vec<(Target, Expr)>,
        body: Vec<Statement>,
    },
    Record(String, Expr),
    Print(Vec<Expr>),
    Assert(Expr),
    Save(Expr, Expr),
    Show(Expr),
}
