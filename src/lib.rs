#![forbid(unsafe_code)]
pub mod base;
pub mod fem;
pub mod graph;
pub mod infer;
pub mod ir;
pub mod lower;
pub mod mesh;
pub mod rational;
pub mod simd;
pub mod sparse;
pub mod stats;
pub mod syntax;
