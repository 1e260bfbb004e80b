//! The root of a nonlinear equation, by damped Newton steps.
//!
//! The iteration has no derivative rules. One more step, written as ordinary terms with the root and the
//! Jacobian frozen, leaves the value as it is and carries exactly the implicit function's derivatives.

use super::{Kernel, Operation, kernel};
use crate::base::Result;
use crate::base::hash::{Key, key};
use crate::fem::Breakdown;
use crate::ir::walk::contains;
use crate::ir::{Plan, Term};
use crate::simd::{dot, extent};

const MOST_STEPS: usize = 200;
const MOST_WHOLE_STEPS: usize = 50;
/// The closing step squares this.
const TOLERANCE: f64 = 1e-8;

/// Terms in the local inputs `state` and `damping`.
pub struct Iteration {
    pub state: Term,
    /// A number that `step` adds to the Jacobian, times the mass, when that is not definite.
    pub damping: Term,
    pub residual: Term,
    /// The Jacobian's inverse, frozen, times the residual.
    pub step: Term,
    /// First guesses, tried in turn.
    pub starts: [Term; 2],
    /// Each entry is an equation of its own.
    pub pointwise: bool,
}

struct Newton {
    /// The state, the damping, and one for each argument.
    inputs: Vec<Term>,
    residual: Term,
    step: Term,
    pointwise: bool,
}

pub fn newton(Iteration { state, damping, residual, step, starts, pointwise }: Iteration) -> Term {
    let mut args = starts.map(|start| start.spread(state.len)).to_vec();
    let mut inputs = vec![state.clone(), damping.clone(), Term::local("starts", 0, 2 * state.len)];
    let mut close = |term: &Term| {
        term.rewritten(|part| {
            if part.is_known() || part.len == 0 || contains(part, &state) || contains(part, &damping) {
                return None;
            }
            let at = args[2..].iter().position(|arg| arg.key == part.key).unwrap_or_else(|| {
                inputs.push(Term::local("argument", args.len() as Key, part.len));
                args.push(part.clone());
                args.len() - 3
            });
            Some(inputs[at + 3].clone())
        })
    };
    let (closed_residual, closed_step) = (close(&residual).spread(state.len), close(&step).spread(state.len));
    let root = Term::apply(Newton { inputs, residual: closed_residual, step: closed_step, pointwise }, args, state.len)
        .frozen();
    &root - step.with(&damping, &Term::number(0.0)).with(&state, &root)
}

struct Solver {
    residual: Plan,
    step: Plan,
    input: Vec<f64>,
    before: Vec<f64>,
    misfits: Vec<f64>,
    pointwise: bool,
}

fn largest(values: &[f64]) -> f64 {
    let (low, high) = extent(values);
    if dot(values, values).is_nan() { f64::INFINITY } else { high.max(-low) }
}

impl Solver {
    fn misfit(&mut self) -> f64 {
        let size =
            self.residual.run(&self.input).map_or(f64::NAN, |()| dot(self.residual.output(0), self.residual.output(0)));
        if size.is_nan() { f64::INFINITY } else { size }
    }

    /// Under a high contrast or a weak reaction, the residual is mostly rounding and cannot tell a good step from a bad
    /// one. The steps themselves stay accurate, so `whole_steps` takes them as they come.
    fn iterate(&mut self, whole_steps: bool) -> Option<()> {
        let (len, mut misfit) = (self.before.len(), self.misfit());
        self.input[len] = 0.0;
        for _ in 0..if whole_steps { MOST_WHOLE_STEPS } else { MOST_STEPS } {
            if !misfit.is_finite() {
                return None;
            }
            let (size, damping) = (largest(&self.input[..len]), self.input[len]);
            if self.step.run(&self.input).is_err() {
                self.input[len] = if damping == 0.0 { 1e-6 } else { 10.0 * damping };
                continue;
            }
            let reach = largest(self.step.output(0));
            if reach <= TOLERANCE * size && damping == 0.0 {
                return Some(());
            }
            self.before.copy_from_slice(&self.input[..len]);
            self.misfits.copy_from_slice(self.residual.output(0));
            self.input.iter_mut().zip(self.step.output(0)).for_each(|(state, step)| *state -= step);
            // Near the root the residual is rounding noise, and a damped step may have to climb.
            let is_trusted = whole_steps || reach <= 1e-3 * size;
            let allowed = if is_trusted { f64::MAX } else { misfit * if damping > 0.0 { 4.0 } else { 1.0 } };
            misfit = (0..50).find_map(|_| self.shorten(allowed))?;
            self.input[len] = if damping > 1e-6 { damping / 10.0 } else { 0.0 };
        }
        None
    }

    /// The new misfit if the step is good; otherwise halves the step.
    fn shorten(&mut self, allowed: f64) -> Option<f64> {
        let misfit = self.misfit();
        if !self.pointwise && misfit <= allowed {
            return Some(misfit);
        }
        let mut good = self.pointwise;
        for ((state, before), (now, was)) in
            self.input.iter_mut().zip(&self.before).zip(self.residual.output(0).iter().zip(&self.misfits))
        {
            if !(self.pointwise && (now.abs() <= was.abs() || (*state - before).abs() <= TOLERANCE * before.abs())) {
                (*state, good) = ((*state + before) / 2.0, false);
            }
        }
        good.then_some(misfit)
    }
}

impl Operation for Newton {
    fn label(&self) -> String {
        if self.pointwise { "pointwise_newton" } else { "newton" }.into()
    }

    fn key(&self) -> Key {
        key((self.residual.key, self.step.key, self.pointwise))
    }

    fn kernel(&self, term: &Term) -> Result<Box<dyn Kernel>> {
        let (len, plan) = (term.len, |output: &Term| Plan::new(std::slice::from_ref(output), &self.inputs));
        let input = vec![0.0; self.inputs.iter().map(|input| input.len).sum()];
        let (before, misfits) = (vec![0.0; len], vec![0.0; len]);
        let mut solver = Solver {
            residual: plan(&self.residual)?,
            step: plan(&self.step)?,
            input,
            before,
            misfits,
            pointwise: self.pointwise,
        };
        kernel(move |args, out| {
            args.concatenate(&mut solver.input[len + 1..]);
            let found = [(0, false), (1, false), (0, true), (1, true)].into_iter().find_map(|(start, whole_steps)| {
                solver.input[..len].copy_from_slice(args.values(start));
                solver.iterate(whole_steps)
            });
            out.values.copy_from_slice(&solver.input[..len]);
            found.ok_or(Breakdown::NewtonStalled)
        })
    }
}
