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
    /// The name that its random numbers go by.
    pub stream: String,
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

impl Expr {
    /// The expressions directly inside it.
    pub fn parts(&self) -> Vec<&Expr> {
        match &self.core {
            Core::Number(_) | Core::Text(_) | Core::Var(_) => Vec::new(),
            Core::Unary(_, inner) | Core::Member(inner, _) | Core::Realised(inner, _) => vec![inner],
            Core::Binary(_, parts) | Core::Apply(parts) | Core::Index(parts) => parts.iter().collect(),
            Core::If(parts) => parts.iter().collect(),
            Core::List(items) => items.iter().collect(),
            Core::Builtin(call) => {
                call.arguments.iter().flatten().chain(call.rest.iter().map(|(_, value)| value)).collect()
            }
            Core::Block(bindings, result, _) => bindings.iter().map(|(_, value)| value).chain([&**result]).collect(),
            Core::Graph(items) => {
                let mut parts = Vec::new();
                for item in items {
                    match item {
                        GraphItem::Vertex { position, .. } => parts.extend(position),
                        GraphItem::Edge { via, length, .. } => parts.extend(via.iter().flatten().chain(length)),
                    }
                }
                parts
            }
        }
    }
}

impl Statement {
    /// Its own expressions; not those in a study's body.
    pub fn expressions(&self) -> Vec<&Expr> {
        match &self.kind {
            StatementKind::Let(_, value)
            | StatementKind::Observe(_, value)
            | StatementKind::Record(_, value)
            | StatementKind::Assert(value)
            | StatementKind::Show(value) => vec![value],
            StatementKind::Prior { mesh, law, .. } => mesh.iter().chain([law]).collect(),
            StatementKind::Solve { mesh, equations, .. } => {
                let mut parts = vec![mesh];
                for equation in equations {
                    parts.extend(equation.sides.iter().chain(&equation.at));
                }
                parts
            }
            StatementKind::Infer { given, using, .. } => given.iter().map(|(_, data)| data).chain(using).collect(),
            StatementKind::Study { ranges, .. } => ranges.iter().map(|(_, values)| values).collect(),
            StatementKind::Print(values) => values.iter().collect(),
            StatementKind::Save(value, name) => vec![value, name],
        }
    }
}
