//! The syntax tree.

use super::Span;

#[derive(Clone)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    pub depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Or,
    And,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    Unequal,
    Through,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

pub const BINARY_SYMBOLS: [(&str, Binary); 14] = [
    ("or", Binary::Or),
    ("and", Binary::And),
    ("<", Binary::Less),
    ("<=", Binary::LessOrEqual),
    (">", Binary::Greater),
    (">=", Binary::GreaterOrEqual),
    ("==", Binary::Equal),
    ("!=", Binary::Unequal),
    ("..", Binary::Through),
    ("+", Binary::Add),
    ("-", Binary::Subtract),
    ("*", Binary::Multiply),
    ("/", Binary::Divide),
    ("^", Binary::Power),
];

impl Binary {
    pub fn symbol(self) -> &'static str {
        BINARY_SYMBOLS[self as usize].0
    }

    pub fn compares(self) -> bool {
        (Self::Less as usize..=Self::Unequal as usize).contains(&(self as usize))
    }
}

#[derive(Clone)]
pub enum ExprKind {
    Number(f64),
    Text(String),
    Name(String),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    If(Box<[Expr; 3]>),
    List(Vec<Expr>),
    Call(Box<Expr>, Vec<Argument>),
    Index(Box<[Expr; 2]>),
    Member(Box<Expr>, Name),
    Graph(Vec<GraphItem<Expr>>),
    Block(Vec<(Name, Expr)>, Box<Expr>),
}

#[derive(Clone)]
pub struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
}

/// Before and after checking, by the type of its expressions.
#[derive(Clone)]
pub enum GraphItem<E> {
    Vertex { name: Name, position: Vec<E> },
    Edge { span: Span, name: Option<Name>, ends: [Name; 2], via: Vec<Vec<E>>, length: Option<E> },
}

#[derive(Clone)]
pub struct Equation<E> {
    pub span: Span,
    pub sides: [E; 2],
    pub at: Option<E>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binder {
    Let,
    Param,
    Operator,
}

#[derive(Clone)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum StatementKind {
    UseModule(Name),
    UseFile(Name),
    Bind(Binder, Name, Expr),
    Function { name: Name, parameters: Vec<(Name, Option<Expr>)>, body: Expr },
    Prior { name: Name, mesh: Option<Expr>, law: Expr },
    Solve { name: Name, mesh: Expr, equations: Vec<Equation<Expr>> },
    Observe { name: Name, law: Expr },
    Infer { name: Name, given: Vec<(Name, Expr)>, using: Vec<Expr> },
    Study { name: Name, ranges: Vec<(Name, Expr)>, body: Vec<Statement> },
    Record(Name, Expr),
    Print(Vec<Expr>),
    Assert(Expr),
    Save(Expr, Expr),
    Show(Expr),
}

impl StatementKind {
    /// The name that it declares.
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Bind(_, name, _)
            | Self::Function { name, .. }
            | Self::Prior { name, .. }
            | Self::Solve { name, .. } => Some(name),
            Self::Observe { name, .. } | Self::Infer { name, .. } | Self::Study { name, .. } => Some(name),
            _ => None,
        }
    }
}
