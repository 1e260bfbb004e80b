//! Kirch is a small language for Bayesian inverse problems on networks. A [`Session`] checks and runs scripts,
//! and hands back their values.
//!
//! ```
//! use kirch::{Options, Session, Silent};
//! use std::sync::Arc;
//!
//! let mut session = Session::new(Options::default(), Arc::new(Silent));
//! session.set("reading", "3");
//! session.run(
//!     "example",
//!     "param reading = 0
//!      prior level ~ normal(0, sd = 1)
//!      observe gauge ~ normal(level, sd = 1)
//!      infer post { given gauge = reading }
//!      let estimate = mean(post.level)",
//! )?;
//! let estimate = session.value("estimate").expect("it was declared").numbers()?;
//! assert!((estimate[0] - 1.5).abs() < 1e-12);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Work runs on the current rayon pool. Only the items on this page are a stable interface.

#![forbid(unsafe_code)]

pub use base::Fault;
pub use runtime::{Console, Mode, Options, Silent, Value};
pub use session::{Error, STACK_BYTES, Session};

// Public for tests and benchmarks. docs/architecture.md gives their order, which a test enforces.
#[doc(hidden)]
pub mod base;
#[doc(hidden)]
pub mod check;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod fem;
#[doc(hidden)]
pub mod graph;
#[doc(hidden)]
pub mod infer;
#[doc(hidden)]
pub mod io;
#[doc(hidden)]
pub mod ir;
#[doc(hidden)]
pub mod lower;
#[doc(hidden)]
pub mod mesh;
#[doc(hidden)]
pub mod plot;
#[doc(hidden)]
pub mod rational;
#[doc(hidden)]
pub mod repl;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod session;
#[doc(hidden)]
pub mod simd;
#[doc(hidden)]
pub mod sparse;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod syntax;
