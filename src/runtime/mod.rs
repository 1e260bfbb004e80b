//! Runs a checked program: the one place where the language meets the numerics.

mod archive;
mod arithmetic;
pub mod builtins;
mod discretisation;
mod dispatch;
mod evaluate;
mod execute;
mod explain;
mod figures;
mod groups;
mod host;
mod inference;
mod jumps;
mod ledger;
mod model;
mod posterior;
mod report;
mod sample;
mod save;
mod sheet;
pub mod show;
mod store;
mod study;
mod summaries;
mod value;
mod verdict;

pub use execute::Env;
pub use host::{Console, Mode, Options, Silent};
pub use value::Value;

type Ran<T> = Result<T, crate::syntax::Diagnostic>;
