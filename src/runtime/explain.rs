//! What `kirch explain` says of an `infer`.

use super::dispatch::{Algorithm, names};
use super::model::Compiled;
use crate::base::Result;
use crate::base::text::{counted, number};
use crate::infer::Model;
use crate::ir::ops::{Factorise, FractionalSolve};
use crate::ir::{Plan, Term, print, walk};

pub fn describe(name: &str, model: &Compiled, algorithm: &Algorithm, reason: &str) -> Result<String> {
    let roots = std::slice::from_ref(&model.potential);
    let readings: usize = model.likelihoods.iter().map(|(_, likelihood)| likelihood.data.len()).sum();
    let kernels = Plan::new(roots, &model.latents)?.kernel_count();
    let mut lines = vec![
        format!(
            "infer {name}: {} ({}), {}",
            counted(model.dimension(), "unknown"),
            names(&model.latents),
            counted(readings, "reading")
        ),
        format!("method: {}, because {reason}", algorithm.name()),
    ];
    for term in walk::sorted(roots, |term| !term.is_known()) {
        let when = |parts: &[Term]| {
            if parts.iter().all(Term::is_known) { "once" } else { "at each evaluation, as it has unknowns in it" }
        };
        if let Some(Factorise { space, .. }) = term.operation() {
            lines.push(format!("solver: {}; factorised {}", space.describe_solver(), when(&term.args)));
        }
        if let Some(FractionalSolve { on, ladder, .. }) = term.operation() {
            let (power, tolerance) = (number(ladder.power), number(ladder.tolerance));
            lines.push(format!(
                "solver: power {power} as a sum of shifted solves, to {tolerance}, each with {}; factorised {}",
                on.space.describe_solver(),
                when(&term.args[..3])
            ));
        }
    }
    lines.push(format!(
        "IR, fused into {}:\n{}",
        counted(kernels, "kernel"),
        print::listing(&[("potential", model.potential.clone())])
    ));
    Ok(lines.join("\n"))
}
