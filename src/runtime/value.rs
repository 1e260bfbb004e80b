//! Values, and how builtins take them apart.

use super::dispatch::Method;
use super::posterior::{Posterior, State};
use super::sheet::Sheet;
use crate::base::{Fault, Result, fault};
use crate::check::Kind;
use crate::fem::Space;
use crate::graph::Graph;
use crate::io::table::Column;
use crate::lower::equation::Side;
use crate::lower::{FieldLaw, Law, Operator, Points, Quantity, Shape};
use crate::mesh::Region;
use crate::plot::Figure;
use std::sync::Arc;

#[derive(Clone)]
pub struct Edges {
    pub graph: Arc<Graph>,
    pub edges: Arc<[u32]>,
    pub single: bool,
}

pub type Record = Arc<[(&'static str, f64)]>;

/// A value of the language. Libraries read one with [`Value::numbers`] or [`Value::to_json`].
#[derive(Clone)]
pub enum Value {
    Quantity(Quantity),
    Text(Arc<str>),
    Texts(Column),
    Graph(Arc<Graph>),
    Region(Region),
    Mesh(Arc<Space>),
    Points(Points),
    Edges(Edges),
    Operator(Arc<Operator>),
    /// The coefficient of `grad`, and whether that has been applied to the unknown.
    Gradient(Quantity, bool),
    Side(Arc<Side>),
    Law(Arc<Law>),
    FieldLaw(Arc<FieldLaw>),
    Method(Arc<Method>),
    State(Arc<State>),
    Posterior(Arc<Posterior>),
    Table(Arc<Sheet>),
    Record(Record),
    Figure(Arc<Figure>),
    /// Fields or figures.
    List(Arc<[Value]>),
}

impl Value {
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Quantity(quantity) => match quantity.shape {
                Shape::Number => Kind::Number,
                Shape::Vector(_) => Kind::Vector,
                Shape::Matrix(..) => Kind::Matrix,
                Shape::Formula | Shape::Field(_) => Kind::Field,
            },
            Self::Text(_) => Kind::Text,
            Self::Texts(_) => Kind::Texts,
            Self::Graph(_) => Kind::Graph,
            Self::Region(_) => Kind::Region,
            Self::Mesh(_) => Kind::Mesh,
            Self::Points(points) => {
                if points.single {
                    Kind::Point
                } else {
                    Kind::Points
                }
            }
            Self::Edges(edges) => {
                if edges.single {
                    Kind::Edge
                } else {
                    Kind::Edges
                }
            }
            Self::Operator(_) => Kind::Operator,
            Self::Gradient(_, applied) => {
                if *applied {
                    Kind::Flow
                } else {
                    Kind::Gradient
                }
            }
            Self::Side(_) => Kind::Form,
            Self::Law(_) => Kind::Distribution,
            Self::FieldLaw(_) => Kind::FieldDistribution,
            Self::Method(_) => Kind::Method,
            Self::State(_) => Kind::State,
            Self::Posterior(_) => Kind::Posterior,
            Self::Table(_) => Kind::Table,
            Self::Record(_) => Kind::Record,
            Self::Figure(_) => Kind::Figure,
            Self::List(items) => {
                if matches!(items[0], Self::Figure(_)) {
                    Kind::Figures
                } else {
                    Kind::Fields
                }
            }
        }
    }

    /// A number, a vector, a matrix row by row, or a field in the order of `nodes(M)`.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        self.to::<Quantity>()?.listed()
    }

    pub(super) fn to<T: FromValue>(&self) -> Result<T> {
        T::from_value(self)
    }

    pub(super) fn truth(holds: bool) -> Self {
        Quantity { logical: true, ..f64::from(holds).into() }.into()
    }

    /// A column of text that was meant as numbers says which cell is not one.
    pub(super) fn mismatch(&self, wanted: &str) -> Fault {
        match self {
            Self::Texts(Column { numbers: Err(fault), .. }) => fault.clone(),
            _ => fault!("expected {wanted}, found {}", self.kind().phrase()),
        }
    }
}

pub trait FromValue: Sized {
    fn from_value(value: &Value) -> Result<Self>;
}

macro_rules! variants {
    ($($variant:ident $type:ty, $phrase:literal;)*) => {$(
        impl FromValue for $type {
            fn from_value(value: &Value) -> Result<Self> {
                if let Value::$variant(inner) = value { Ok(inner.clone()) } else { Err(value.mismatch($phrase)) }
            }
        }

        impl From<$type> for Value {
            fn from(inner: $type) -> Self {
                Self::$variant(inner)
            }
        }
    )*};
}

variants! {
    Quantity Quantity, "numbers";
    Text Arc<str>, "text";
    Graph Arc<Graph>, "a graph";
    Mesh Arc<Space>, "a mesh";
    Points Points, "points";
    Edges Edges, "edges";
    Operator Arc<Operator>, "an operator";
    Law Arc<Law>, "a distribution";
    FieldLaw Arc<FieldLaw>, "a distribution of fields";
    Method Arc<Method>, "a method";
    State Arc<State>, "a state";
    Posterior Arc<Posterior>, "a posterior";
    Table Arc<Sheet>, "a table";
    Figure Arc<Figure>, "a figure";
    List Arc<[Value]>, "a list";
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Result<Self> {
        Ok(value.clone())
    }
}

/// Numbers with none missing.
impl FromValue for Vec<f64> {
    fn from_value(value: &Value) -> Result<Self> {
        value.to::<Quantity>()?.require_present()?;
        value.numbers()
    }
}

impl FromValue for f64 {
    fn from_value(value: &Value) -> Result<Self> {
        if let &[number] = &value.to::<Vec<f64>>()?[..] { Ok(number) } else { Err(value.mismatch("a number")) }
    }
}

/// Texts, or numbers as they would be written.
impl FromValue for Column {
    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Texts(column) => Ok(column.clone()),
            Value::Text(text) => Ok(Column::of_texts("", [text.to_string()])),
            Value::Quantity(quantity) => {
                let texts = quantity
                    .origin
                    .as_ref()
                    .filter(|origin| origin.term == quantity.term.key)
                    .and_then(|origin| origin.texts.clone());
                Ok(Column { texts, ..Column::of_numbers("", quantity.listed()?) })
            }
            _ => Err(value.mismatch("numbers or text")),
        }
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Quantity(number.into())
    }
}

impl From<Operator> for Value {
    fn from(operator: Operator) -> Self {
        Self::Operator(Arc::new(operator))
    }
}

impl From<Side> for Value {
    fn from(side: Side) -> Self {
        Self::Side(Arc::new(side))
    }
}
