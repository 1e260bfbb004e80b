//! The error that meshes add to a posterior, estimated at a few of its draws.

mod predictions;
mod priors;

use super::model::Compiled;
use super::sample::{Drawn, Sample};
use crate::base::text::number;
use crate::base::{Result, fault};
use crate::ir::walk::sorted;
use crate::ir::{Plan, Term};
use crate::lower::notes::Note;
use crate::lower::{Quantity, Shape};
use crate::stats::RowSource;
use predictions::Predictions;
use std::sync::Arc;

/// One from each of the default chains.
const DRAWS: usize = 4;
/// A recommended `h` leaves this share of the error that is tolerated, since its posterior will be another.
const MARGIN: f64 = 0.5;

/// An error that is not small.
struct Finding {
    what: String,
    /// An `h` that makes it small, if there is one.
    remedy: Option<f64>,
}

/// What the verdict must add, unless the meshes are fine enough.
pub fn remark(model: &Compiled, sample: &Arc<Sample>) -> Option<String> {
    let findings = match findings(model, sample) {
        Ok(findings) if findings.is_empty() => return None,
        Ok(findings) => findings,
        Err(fault) => return Some(format!("MESH NOT CHECKED: with every element split, {}", fault.message)),
    };
    let remedies: Option<Vec<f64>> = findings.iter().map(|finding| finding.remedy).collect();
    let advice = match remedies {
        Some(remedies) => format!("`h = {}` would do", number(remedies.into_iter().fold(f64::INFINITY, f64::min))),
        None => "a smaller `h` hardly helps, so look for a reading at a singularity, or too rough a prior".into(),
    };
    let errors: Vec<&str> = findings.iter().map(|finding| finding.what.as_str()).collect();
    Some(format!("MESH TOO COARSE: {}; {advice}", errors.join(", and ")))
}

fn findings(model: &Compiled, sample: &Arc<Sample>) -> Result<Vec<Finding>> {
    let parts = sorted(std::slice::from_ref(&model.potential), |_| true);
    if model.latents.is_empty() || parts.iter().all(|part| Note::of(part).is_none()) {
        return Ok(Vec::new());
    }
    let priors = priors::of(&parts);
    let predictions = Predictions::new(model)?;

    // One plan serves both checks, which share the priors' solves.
    let mut terms = priors::terms(&priors);
    let of_priors = terms.len();
    if let Some(predictions) = &predictions {
        terms.extend([predictions.coarse.clone(), predictions.split.clone()]);
    }
    if terms.is_empty() {
        return Ok(Vec::new());
    }
    let points = Points::new(model, sample)?;
    let values = points.evaluate(&terms)?;
    let mut findings = priors::judge(&priors, &values[..of_priors], model);
    if let (Some(predictions), [coarse, split]) = (&predictions, &values[of_priors..]) {
        findings.extend(predictions.judge(coarse, split, &points));
    }
    Ok(findings)
}

/// A term's values at each of the draws.
type Values = Vec<Vec<f64>>;

/// A few draws of a model's white noise.
struct Points<'a> {
    latents: &'a [Term],
    draws: Values,
}

impl<'a> Points<'a> {
    fn new(model: &'a Compiled, sample: &Arc<Sample>) -> Result<Self> {
        let all = sample.draws_of(&Term::concat(model.latents.clone()));
        let all = Quantity::new(all.clone(), Shape::Vector(all.len));
        let drawn = Drawn::of(&all)?.ok_or_else(|| fault!("there are no draws"))?;
        let count = DRAWS.min(drawn.count);
        let mut rows = drawn.rows()?;
        let mut draws = Vec::new();
        for at in 1..=count {
            draws.push(rows.row(at * drawn.count / count - 1)?.to_vec());
        }
        Ok(Self { latents: &model.latents, draws })
    }

    /// A Gaussian approximation may have draws at which the model has no value. They are left out.
    fn evaluate(&self, terms: &[Term]) -> Result<Vec<Values>> {
        let mut plan = Plan::new(terms, self.latents)?;
        let mut values = vec![Values::new(); terms.len()];
        let mut failure = fault!("the model's value is NaN or overflows");
        for draw in &self.draws {
            crate::base::interrupt::check()?;
            if let Err(breakdown) = plan.run(draw) {
                failure = breakdown.into();
            } else if (0..terms.len()).all(|at| plan.output(at).iter().all(|value| value.is_finite())) {
                for (at, values) in values.iter_mut().enumerate() {
                    values.push(plan.output(at).to_vec());
                }
            }
        }
        if values[0].is_empty() { Err(failure) } else { Ok(values) }
    }
}

/// The largest of 1, 1.5, 2, 2.5, 3, 4, 5, 6 and 8 times a power of ten that is at most `h`.
fn rounded_down(h: f64) -> f64 {
    const STEPS: [f64; 9] = [8.0, 6.0, 5.0, 4.0, 3.0, 2.5, 2.0, 1.5, 1.0];
    let decade = 10f64.powf(h.log10().floor());
    STEPS.into_iter().map(|step| step * decade).find(|&step| step <= h * (1.0 + 1e-9)).unwrap_or(decade)
}
