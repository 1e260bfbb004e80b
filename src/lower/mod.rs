//! From the language's fields, operators, equations and distributions to terms of the IR.

mod bind;
mod density;
mod diffusion;
pub mod equation;
mod field_prior;
mod flow;
pub mod induced;
mod inside;
mod law;
mod likelihood;
mod link;
mod measure;
pub mod notes;
mod operator;
mod points;
mod products;
mod quadrature;
mod quantity;
mod recipe;
pub mod resolution;
mod sampler;
mod solution;
pub mod transfer;
pub mod twin;
mod weights;

pub use bind::{by_nodes, moved, per_edge, pointwise_parts};
pub use inside::peaks;
pub use law::{FieldLaw, Law, LawKind};
pub use likelihood::Likelihood;
pub use measure::Measure;
pub use operator::Operator;
pub use points::{Domain, Points};
pub use quantity::{Origin, Quantity, Shape};
