//! Values of terms that need no input. Each is computed once and stays with its node.

use super::ops::{Args, Kernel, Slot, Source};
use super::program::Program;
use super::{Op, Term};
use crate::base::{Result, fault};
use std::sync::Arc;

impl Term {
    pub(super) fn kernel(&self, inline: impl Fn(&Term) -> bool) -> Result<(Box<dyn Kernel>, Vec<Term>)> {
        match &self.op {
            Op::Other(operation) => Ok((operation.kernel(self)?, self.args.clone())),
            Op::Map(_) | Op::Sum => {
                let (program, args) = Program::new(self, inline);
                Ok((Box::new(program), args))
            }
            Op::Formula(_) => {
                Err(fault!("a formula has no values until it meets a mesh")
                    .hint("put it on one with `field(formula, M)`"))
            }
            _ => Err(fault!("this has no value of its own: it depends on an unknown")),
        }
    }

    pub fn known(&self) -> Result<&Arc<Slot>> {
        let term = self.bare();
        if let Some(slot) = term.value.get() {
            return Ok(slot);
        }
        let (mut kernel, args) = term.kernel(|formula| formula.value.get().is_none())?;
        let sources = args.iter().map(|arg| Ok(Source::Shared(arg.known()?.clone()))).collect::<Result<Vec<_>>>()?;
        let mut slot = Slot::zeros(term.len);
        kernel.run(&Args { sources: &sources, picks: &(0..args.len()).collect::<Vec<_>>(), input: &[] }, &mut slot)?;
        Ok(term.value.get_or_init(|| Arc::new(slot)))
    }

    pub fn values(&self) -> Result<&[f64]> {
        Ok(&self.known()?.values)
    }

    /// Its value as a constant, which lets go of all that it was computed from.
    pub fn settled(&self) -> Result<Term> {
        Ok(if matches!(self.op, Op::Constant) { self.clone() } else { Term::of_slot(self.known()?.clone()) })
    }
}
