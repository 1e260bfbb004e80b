//! Text to a syntax tree.

pub mod ast;
mod expected;
mod parse;
pub mod scan;
mod source;

pub use parse::{parse, parse_expression};
pub use source::{At, Diagnostic, Source, Sources, Span};
