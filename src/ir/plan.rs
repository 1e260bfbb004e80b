//! Terms compiled to a list of kernels. What needs no input is computed here, once; a run allocates nothing.

use super::ops::{Args, Kernel, Slot, Source};
use super::walk::sorted;
use super::{Op, Term};
use crate::base::Result;
use crate::base::hash::Key;
use crate::fem::Breakdown;
use std::collections::HashMap;

struct Step {
    kernel: Box<dyn Kernel>,
    picks: Vec<usize>,
    target: usize,
}

/// Why a run failed.
#[derive(Clone, Copy)]
pub struct Failure {
    pub breakdown: Breakdown,
    /// The kernel was given a NaN or an infinity, so the fault lies before it.
    pub is_inherited: bool,
}

pub struct Plan {
    /// Of the last run that failed.
    pub failure: Option<Failure>,
    sources: Vec<Source>,
    steps: Vec<Step>,
    outputs: Vec<usize>,
}

struct Compiler {
    plan: Plan,
    places: HashMap<Key, usize>,
    readers: HashMap<Key, usize>,
}

impl Compiler {
    fn place(&mut self, term: &Term) -> Result<usize> {
        let term = term.bare();
        if let Some(&place) = self.places.get(&term.key) {
            return Ok(place);
        }
        let source = if term.is_known() {
            Source::Shared(term.known()?.clone())
        } else {
            let (kernel, args) = term.kernel(|formula| !formula.is_known() && self.readers[&formula.key] == 1)?;
            let picks = args.iter().map(|arg| self.place(arg)).collect::<Result<_>>()?;
            self.plan.steps.push(Step { kernel, picks, target: self.plan.sources.len() });
            Source::Own(Slot::zeros(term.len))
        };
        self.places.insert(term.key, self.plan.sources.len());
        self.plan.sources.push(source);
        Ok(self.plan.sources.len() - 1)
    }
}

impl Plan {
    /// `run` takes the values of `inputs`, one after another.
    pub fn new(outputs: &[Term], inputs: &[Term]) -> Result<Self> {
        // The input is only lent to a run, so an output that is an input is copied.
        let copied =
            |output: &Term| if matches!(output.bare().op, Op::Input(_)) { output.copied() } else { output.clone() };
        let outputs: Vec<Term> = outputs.iter().map(copied).collect();
        let mut readers = HashMap::new();
        let all = sorted(&outputs, |term| !term.is_known());
        for read in all.iter().filter(|term| term.bare().key == term.key).flat_map(Term::operands).chain(&outputs) {
            *readers.entry(read.bare().key).or_insert(0) += 1;
        }
        let mut compiler = Compiler {
            plan: Self { failure: None, sources: Vec::new(), steps: Vec::new(), outputs: Vec::new() },
            places: HashMap::new(),
            readers,
        };
        let mut start = 0;
        for input in inputs {
            compiler.places.insert(input.key, compiler.plan.sources.len());
            compiler.plan.sources.push(Source::Input(start..start + input.len));
            start += input.len;
        }
        compiler.plan.outputs = outputs.iter().map(|output| compiler.place(output)).collect::<Result<_>>()?;
        Ok(compiler.plan)
    }

    pub fn run(&mut self, input: &[f64]) -> Result<(), Breakdown> {
        for Step { kernel, picks, target } in &mut self.steps {
            if let (sources, [Source::Own(out), ..]) = self.sources.split_at_mut(*target) {
                let args = Args { sources, picks, input };
                if let Err(breakdown) = kernel.run(&args, out) {
                    let is_irregular = |index: usize| args.values(index).iter().any(|value| !value.is_finite());
                    self.failure = Some(Failure { breakdown, is_inherited: (0..picks.len()).any(is_irregular) });
                    return Err(breakdown);
                }
            }
        }
        Ok(())
    }

    pub fn output(&self, index: usize) -> &[f64] {
        Args { sources: &self.sources, picks: &self.outputs, input: &[] }.values(index)
    }

    pub fn kernel_count(&self) -> usize {
        self.steps.len()
    }
}
