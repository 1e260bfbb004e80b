//! What the checker knows of a value.

use super::core::Var;
use crate::base::{Fault, Result, fault};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    /// After an error, or in a stored posterior: anything goes until the script runs.
    #[default]
    Unknown,
    Number,
    Vector,
    Matrix,
    Field,
    Fields,
    Text,
    Texts,
    Graph,
    Region,
    Mesh,
    Point,
    Points,
    Edge,
    Edges,
    Operator,
    /// `a grad`
    Gradient,
    /// `a * grad(p)`
    Flow,
    /// Part of an equation, with a derivative or a point source in it.
    Form,
    Distribution,
    FieldDistribution,
    Method,
    State,
    Posterior,
    Table,
    Record,
    Figure,
    Figures,
}

/// Each kind's word in signatures, and in sentences.
const WORDS: [(Kind, &str, &str); 28] = [
    (Kind::Unknown, "any", "a value"),
    (Kind::Number, "number", "a number"),
    (Kind::Vector, "vector", "a vector"),
    (Kind::Matrix, "matrix", "a matrix"),
    (Kind::Field, "field", "a field"),
    (Kind::Fields, "fields", "a list of fields"),
    (Kind::Text, "text", "text"),
    (Kind::Texts, "texts", "a list of texts"),
    (Kind::Graph, "graph", "a graph"),
    (Kind::Region, "region", "a plane region"),
    (Kind::Mesh, "mesh", "a mesh"),
    (Kind::Point, "point", "a point"),
    (Kind::Points, "points", "points"),
    (Kind::Edge, "edge", "an edge"),
    (Kind::Edges, "edges", "edges"),
    (Kind::Operator, "operator", "an operator"),
    (Kind::Gradient, "gradient", "`grad`"),
    (Kind::Flow, "flow", "a gradient"),
    (Kind::Form, "term", "a term of an equation"),
    (Kind::Distribution, "distribution", "a distribution"),
    (Kind::FieldDistribution, "field_distribution", "a distribution of fields"),
    (Kind::Method, "method", "a method"),
    (Kind::State, "state", "a state"),
    (Kind::Posterior, "posterior", "a posterior"),
    (Kind::Table, "table", "a table"),
    (Kind::Record, "record", "a record"),
    (Kind::Figure, "figure", "a figure"),
    (Kind::Figures, "figures", "a list of figures"),
];

impl Kind {
    pub const NUMERIC: &[Kind] = &[Kind::Number, Kind::Vector, Kind::Matrix, Kind::Field];

    pub(super) fn from_word(word: &str) -> Option<Self> {
        WORDS.iter().find(|entry| entry.1 == word).map(|entry| entry.0)
    }

    pub fn phrase(self) -> &'static str {
        WORDS[self as usize].2
    }

    pub fn is_numeric(self) -> bool {
        Self::NUMERIC.contains(&self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stage {
    #[default]
    Known,
    /// It depends on a `prior` or an `observe`.
    Random,
    /// It has a value in each draw of a posterior or a sample.
    Draws,
}

/// How a value relates to the field that its equation solves for.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Subject {
    #[default]
    Absent,
    Inside,
    Itself,
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub ty: Type,
    /// For a state or a posterior, the random name that it gives a value to.
    pub var: Option<Var>,
}

#[derive(Clone, Default)]
pub struct Type {
    pub kind: Kind,
    pub stage: Stage,
    pub(super) logical: bool,
    /// Which mesh, and its name if it has one.
    pub(super) mesh: Option<(Var, Arc<str>)>,
    /// `None` when they are known only once the script runs.
    pub members: Option<Arc<[Member]>>,
    /// What a distribution draws.
    pub(super) draws: Kind,
    pub(super) subject: Subject,
    /// An induced prior that it depends on, and whether that multiplies a derivative.
    pub(super) induced: Option<(Var, bool)>,
    /// The text, if it is written out.
    pub(super) literal: Option<Arc<str>>,
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }
}

impl Type {
    pub(super) fn is(&self, kinds: &[Kind]) -> bool {
        self.kind == Kind::Unknown || kinds.contains(&self.kind) || kinds == [Kind::Unknown]
    }

    pub fn describe(&self) -> String {
        let noun = if self.logical && self.kind == Kind::Number { "a truth value" } else { self.kind.phrase() };
        let noun = match &self.mesh {
            Some((_, name)) if self.kind != Kind::Mesh && !name.is_empty() => format!("{noun} on `{name}`"),
            _ => noun.into(),
        };
        match self.stage {
            Stage::Known => noun,
            Stage::Random => format!("{noun} that is random"),
            Stage::Draws => format!("draws of {noun}"),
        }
    }

    /// A value of `kind` that is computed from `parts`.
    pub(super) fn from_parts(kind: Kind, parts: &[&Type]) -> Result<Self> {
        let mut ty = Self::from(kind);
        let keeps_mesh = !matches!(
            kind,
            Kind::Number | Kind::Vector | Kind::Matrix | Kind::Point | Kind::Points | Kind::Table | Kind::Figure
        );
        for part in parts {
            ty.stage = match (ty.stage, part.stage) {
                (Stage::Known, stage) | (stage, Stage::Known) => stage,
                (a, b) if a == b => a,
                _ => {
                    return fault!("a random name cannot be combined with draws")
                        .hint("take both from the posterior, as in `post.u`")
                        .into();
                }
            };
            ty.mesh = match (ty.mesh, part.mesh.clone().filter(|_| keeps_mesh)) {
                (Some(a), Some(b)) if a.0 != b.0 => return Err(two_meshes(&a.1, &b.1)),
                (a, b) => a.or(b),
            };
            ty.subject = if part.subject == Subject::Absent { ty.subject } else { Subject::Inside };
            ty.induced = ty.induced.filter(|(_, multiplies)| *multiplies).or(part.induced).or(ty.induced);
        }
        Ok(ty)
    }

    /// The result of applying a function entry by entry.
    pub(super) fn pointwise(parts: &[&Type]) -> Result<Self> {
        let kind = parts.iter().try_fold(Kind::Number, |kind, part| match (kind, part.kind) {
            (Kind::Unknown, _) | (_, Kind::Unknown) => Ok(Kind::Unknown),
            (Kind::Number, kind) | (kind, Kind::Number) => Ok(kind),
            (a, b) if a == b => Ok(a),
            (a, b) if a == Kind::Field || b == Kind::Field => {
                fault!("{} cannot be combined with {}", a.phrase(), b.phrase())
                    .hint("take the field at points first, as in `p(sites)`")
                    .into()
            }
            (a, b) => Err(fault!("{} cannot be combined with {}", a.phrase(), b.phrase())),
        })?;
        Self::from_parts(kind, parts)
    }
}

fn two_meshes(first: &str, second: &str) -> Fault {
    let names =
        if first.is_empty() || second.is_empty() { String::new() } else { format!(", `{first}` and `{second}`") };
    fault!("these fields are on two different meshes{names}")
        .hint("move one with `field(f, M)`, or compare them at points")
}

/// "a, b or c"
pub(super) fn either(kinds: &[Kind]) -> String {
    let phrases: Vec<_> = kinds.iter().map(|kind| kind.phrase()).collect();
    match phrases.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => phrases.concat(),
    }
}
