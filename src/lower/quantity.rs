//! A term with its meaning: a number, a vector, a matrix or a field.

use super::bind;
use crate::base::labels::{Axis, Labels};
use crate::base::text::{counted, number};
use crate::base::{Result, fault};
use crate::fem::{Form, Space};
use crate::ir::{Func, Term};
use std::sync::Arc;

#[derive(Clone)]
pub enum Shape {
    Number,
    Vector(usize),
    /// Rows and columns; stored row by row.
    Matrix(usize, usize),
    /// A field that has not met a mesh yet.
    Formula,
    Field(Arc<Space>),
}

/// Where a column of data was read, for messages.
pub struct Origin {
    pub file: String,
    pub column: String,
    /// Empty if the rows are no longer those of one file.
    pub lines: Vec<usize>,
    /// The cells as written, which serve as ids for the term with this key.
    pub texts: Option<Arc<crate::base::texts::Texts>>,
    pub term: crate::base::hash::Key,
}

#[derive(Clone)]
pub struct Quantity {
    /// Of length one wherever all entries are equal.
    pub term: Term,
    pub shape: Shape,
    /// Its entries are truth values, 0 and 1.
    pub logical: bool,
    pub origin: Option<Arc<Origin>>,
    pub labels: Labels,
}

impl Shape {
    pub fn describe(&self) -> String {
        match self {
            Self::Number => "a number".into(),
            Self::Vector(len) => format!("a vector of {}", counted(*len, "number")),
            Self::Matrix(rows, columns) => format!("a {rows} by {columns} matrix"),
            Self::Formula | Self::Field(_) => "a field".into(),
        }
    }

    pub fn join(&self, other: &Self) -> Result<Self> {
        match (self, other) {
            (Self::Number, shape) | (shape, Self::Number) => Ok(shape.clone()),
            (Self::Formula, shape @ (Self::Formula | Self::Field(_))) | (shape @ Self::Field(_), Self::Formula) => {
                Ok(shape.clone())
            }
            (Self::Field(a), Self::Field(b)) if a.mesh.key == b.mesh.key => Ok(self.clone()),
            (Self::Field(_), Self::Field(_)) => Err(fault!("these fields are on two different meshes")),
            (Self::Vector(a), Self::Vector(b)) if a == b => Ok(self.clone()),
            (Self::Matrix(a, b), Self::Matrix(c, d)) if (a, b) == (c, d) => Ok(self.clone()),
            _ => Err(fault!("{} cannot be combined with {}", self.describe(), other.describe())),
        }
    }
}

impl From<f64> for Quantity {
    fn from(value: f64) -> Self {
        Self::new(Term::number(value), Shape::Number)
    }
}

impl Quantity {
    pub fn new(term: Term, shape: Shape) -> Self {
        Self { term, shape, logical: false, origin: None, labels: Labels::default() }
    }

    pub fn vector(values: &[f64]) -> Self {
        Self::new(Term::constant(values), Shape::Vector(values.len()))
    }

    pub fn with(&self, term: Term) -> Self {
        let mut changed = Self { term, ..self.clone() };
        changed.labels.groups = None;
        changed
    }

    /// The labels of something that `recipe` makes of `parts`. The same recipe gives the same axis whether it is
    /// applied to random names, to their draws or to their values.
    pub fn labels_from(parts: &[&Self], recipe: impl std::hash::Hash) -> Labels {
        let Some(first) = parts.iter().flat_map(|part| part.labels.axes.iter()).find(|axis| axis.is_random) else {
            return Labels::default();
        };
        let mut ingredients = Vec::new();
        for part in parts {
            let random = part.labels.axes.iter().find(|axis| axis.is_random);
            ingredients.push(random.map_or(part.term.key as u64, |axis| axis.key));
        }
        Labels::along(vec![Axis { source: first.source.clone(), ..Axis::new((recipe, ingredients), true) }])
    }

    /// The axes of the vectors among `parts`, which are combined entry by entry.
    pub fn shared_labels<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Labels {
        let mut labels = Labels::default();
        for part in parts {
            if matches!(part.shape, Shape::Vector(_)) {
                labels.axes.add(&part.labels.axes);
            }
        }
        labels
    }

    pub fn map(func: Func, args: &[&Self]) -> Result<Self> {
        let shape = args.iter().try_fold(Shape::Number, |shape, arg| shape.join(&arg.shape))?;
        let term = match &shape {
            Shape::Field(space) => {
                bind::map_on(space, func, args.iter().map(|arg| arg.on(space)).collect::<Result<_>>()?)
            }
            _ => Term::map(func, &args.iter().map(|arg| &arg.term).collect::<Vec<_>>()),
        };
        let logical = matches!(func, Func::Less | Func::LessOrEqual | Func::Equal);
        let mut labels = Self::shared_labels(args.iter().copied());
        if labels.axes.is_empty() {
            labels = Self::labels_from(args, func);
        }
        Ok(Self { term, shape, logical, origin: args.iter().find_map(|arg| arg.origin.clone()), labels })
    }

    /// Its values on a mesh, in any layout.
    pub fn on(&self, space: &Arc<Space>) -> Result<Term> {
        Shape::Field(space.clone()).join(&self.shape)?;
        bind::to_mesh(&self.term, space)
    }

    pub fn space(&self) -> Result<&Arc<Space>> {
        match &self.shape {
            Shape::Field(space) => Ok(space),
            Shape::Formula => fault!("this formula is not on a mesh, so it has no values")
                .hint("put it on one with `field(formula, M)`")
                .into(),
            other => Err(fault!("expected a field, found {}", other.describe())),
        }
    }

    pub fn count(&self) -> Result<usize> {
        match self.shape {
            Shape::Number => Ok(1),
            Shape::Vector(len) => Ok(len),
            Shape::Matrix(rows, columns) => Ok(rows * columns),
            Shape::Formula | Shape::Field(_) => Ok(self.space()?.mesh.nodes),
        }
    }

    /// A term with one entry for each of `count`; a field's are its nodal values.
    pub fn entries(&self) -> Result<Term> {
        let count = self.count()?;
        Ok(self.term.spread(count).slice(0, count))
    }

    /// Known values, a field's in the order of `nodes(M)`.
    pub fn listed(&self) -> Result<Vec<f64>> {
        let entries = self.entries()?;
        let values = entries.values()?;
        Ok(match &self.shape {
            Shape::Field(space) => space.mesh.listing().iter().map(|&(node, _)| values[node as usize]).collect(),
            _ => values.to_vec(),
        })
    }

    pub fn integral(&self) -> Result<Term> {
        let space = self.space()?;
        let len = self.term.len.max(space.mesh.nodes);
        Ok((Term::constant(&space.weights(len)) * &self.term).sum())
    }

    pub fn squared_norm(&self) -> Result<Term> {
        if !matches!(self.shape, Shape::Field(_) | Shape::Formula) {
            return Ok(self.entries()?.then(Func::Square).sum());
        }
        let (space, field) = (self.space()?, &self.term);
        Ok((field * Term::form(space, Form::Mass, [&Term::number(1.0), field], field.len.max(space.mesh.nodes))).sum())
    }

    /// Where an entry is, as the end of a sentence.
    pub fn locate_entry(&self, entry: usize) -> String {
        match (&self.shape, &self.origin) {
            (Shape::Field(space), _) if self.term.len > 1 => format!(" at {}", space.mesh.describe_entry(entry)),
            (Shape::Vector(len), Some(origin)) if origin.lines.len() == *len => {
                format!(" in {}, row {}, column `{}`", origin.file, origin.lines[entry], origin.column)
            }
            (Shape::Vector(_), _) if self.term.len > 1 => format!(" at entry {}", entry + 1),
            (Shape::Matrix(_, columns), _) => {
                format!(" at row {}, column {}", entry / columns + 1, entry % columns + 1)
            }
            _ => String::new(),
        }
    }

    /// The first known entry that is `wrong`, and where it is.
    fn find(&self, wrong: impl Fn(f64) -> bool) -> Result<Option<(String, String)>> {
        let values = if self.term.is_known() { self.term.values()? } else { &[] };
        Ok(values.iter().position(|&value| wrong(value)).map(|at| (number(values[at]), self.locate_entry(at))))
    }

    /// Missing entries are left for `require_present`.
    pub fn require(&self, name: &str, rule: &str, allowed: impl Fn(f64) -> bool) -> Result<()> {
        let found = self.find(|value| !value.is_nan() && !allowed(value))?;
        found.map_or(Ok(()), |(value, place)| Err(fault!("{name} must be {rule}, but it is {value}{place}")))
    }

    pub fn require_finite(&self, name: &str) -> Result<()> {
        self.find(|value| !value.is_finite())?.map_or(Ok(()), |(value, place)| Err(fault!("{name} is {value}{place}")))
    }

    pub fn require_present(&self) -> Result<()> {
        let hint = "leave such rows out with `filter(T, present(T.column))`";
        self.find(f64::is_nan)?.map_or(Ok(()), |(_, place)| Err(fault!("a value is missing{place}").hint(hint)))
    }

    /// Checks known values now; unknown ones reject the proposals in which they are not positive.
    pub fn positive(&self, name: &str) -> Result<Self> {
        self.require(name, "positive", |value| value > 0.0 && value.is_finite())?;
        let evident =
            self.term.is_known() || matches!(self.term.bare().op, crate::ir::Op::Map(Func::Exp | Func::Positive));
        Ok(if evident { self.clone() } else { self.with(self.term.then(Func::Positive)) })
    }
}
