//! The dataflow graph of a model. A [`Term`] is a list of numbers computed from other terms; derivatives are
//! terms too, so one compiler ([`Plan`]) serves values, tangents and gradients.

pub mod derive;
mod formula;
mod func;
pub mod jacobian;
mod known;
pub mod linearity;
pub mod ops;
mod plan;
pub mod print;
mod program;
mod term;
pub mod walk;

pub use formula::Formula;
pub use func::Func;
pub use plan::{Failure, Plan};
pub use term::{Input, Needs, Op, Term};

#[cfg(test)]
mod tests;
