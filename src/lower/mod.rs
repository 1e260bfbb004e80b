//! From the language's fields, operators, equations and distributions to terms of the IR.

mod bind;
mod density;
pub mod equation;
mod field_prior;
pub mod induced;
mod law;
mod likelihood;
mod link;
mod operator;
mod points;
mod quantity;
pub mod solution;

pub use bind::per_edge;
pub use law::{FieldLaw, Law, LawKind};
pub use likelihood::Likelihood;
pub use operator::Operator;
pub use points::{Domain, Points};
pub use quantity::{Origin, Quantity, Shape};
