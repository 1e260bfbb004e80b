//! States, draws, and their summaries.

use super::super::dispatch::names;
use super::super::evaluate::{chosen, pending};
use super::super::posterior::{Resolver, State};
use super::super::sample::{Rows, Sample};
use super::super::summaries;
use super::{Builtin, Call, Value, builtin};
use crate::base::hash::key;
use crate::base::{Result, fault, limits};
use crate::ir::{Func, Term, walk};
use crate::lower::{Quantity, Shape};
use crate::stats::summary;
use std::sync::Arc;

pub const BUILTINS: &[Builtin] = &[
    builtin(
        "simulate(seed: number = auto, ...unknowns: values) -> state",
        "One joint draw of the model so far, with the named unknowns fixed.",
        |call| {
            let (resolver, stated) = (fixing(call)?, call.seed()?);
            Ok(Arc::new(State {
                names: call.env.model.clone(),
                resolver,
                seed: Some(call.env.seed_for("simulate", stated)),
                log_likelihood: None,
            })
            .into())
        },
    ),
    builtin(
        "evaluate(of: random values, ...unknowns: drawn values) -> evaluated",
        "A random value with its unknowns fixed.",
        |call| {
            let random: Quantity = call.get("of")?;
            let term = fixing(call)?.resolve(&random.term, &|_| None)?;
            match &walk::latents(std::slice::from_ref(&term))[..] {
                [] => call.settled(random.with(term), &[]),
                free => Err(fault!("this also depends on {}", names(free))
                    .hint("give each a value, or draw them with `simulate`")),
            }
        },
    ),
    builtin(
        "sample(of: random values|distribution, n: number = 1000, seed: number = auto) -> draws",
        "Draws from the prior. Samples with the same `seed` and `n` are joint.",
        sample,
    ),
    builtin("mean(x: drawn values) -> summary", "Of draws, entry by entry; otherwise of the entries.", |call| {
        summarise(call, summaries::mean, |values| summary::mean(values))
    }),
    builtin("sd(x: drawn values) -> summary", "The standard deviation, likewise.", |call| {
        summarise(call, summaries::sd, |values| summary::variance(values).sqrt())
    }),
    builtin(
        "quantile(x: drawn values, level: number|vector) -> quantiles",
        "The quantile, likewise. Several levels give a vector, for a number's draws or for entries.",
        |call| {
            let levels: Quantity = call.get("level")?;
            call.with("level", |_| levels.require("`level`", "from 0 to 1", |level| (0.0..=1.0).contains(&level)))?;
            let at = |level: f64| {
                summarise(
                    call,
                    move |draws| summaries::quantile(draws, level),
                    |values| summary::quantile(values, level),
                )
            };
            match levels.shape {
                Shape::Number => at(call.get("level")?),
                _ => Ok(Quantity::vector(
                    &levels.listed()?.into_iter().map(|level| at(level)?.to()).collect::<Result<Vec<_>>>()?,
                )
                .into()),
            }
        },
    ),
    builtin("mode(x: drawn values) -> summary", "The marginal mode, by a kernel density estimate.", |call| {
        summarise(call, summaries::mode, summary::mode)
    }),
    builtin("ess(x: draws) -> summary", "The rank-normalised bulk effective sample size.", |call| {
        Ok(summaries::convergence(&call.get("x")?, |one| one.bulk)?.into())
    }),
    builtin("ess_tail(x: draws) -> summary", "The effective sample size of the 5% and 95% quantiles.", |call| {
        Ok(summaries::convergence(&call.get("x")?, |one| one.tail)?.into())
    }),
    builtin("rhat(x: draws) -> summary", "The rank-normalised split R-hat.", |call| {
        Ok(summaries::convergence(&call.get("x")?, |one| one.rhat)?.into())
    }),
    builtin("mcse(x: draws) -> summary", "The Monte Carlo standard error of the mean.", |call| {
        Ok(summaries::error_of_mean(&call.get("x")?)?.into())
    }),
    builtin("draw(x: draws, index: number) -> summary", "One of the draws.", |call| {
        let index: Quantity = call.get("index")?;
        Ok(summaries::picked(&call.get("x")?, |count| chosen(&index, count))?.remove(0).into())
    }),
];

/// How random names are read when those among the call's arguments are fixed.
fn fixing(call: &Call) -> Result<Resolver> {
    let mut resolver = call.env.resolver();
    for (var, (name, value)) in call.fixes.iter().zip(&call.rest) {
        let (random, value): (Quantity, Quantity) = (call.env.value(*var).ok_or_else(pending)?.to()?, value.to()?);
        let zero = Quantity::new(Term::constant(&vec![0.0; random.term.len]), random.shape.clone());
        let fitted = Quantity::map(Func::Add, &[&value, &zero])
            .and_then(|fitted| fitted.require_finite("the value").map(|()| fitted));
        let term = fitted.map_err(|fault| fault.within(format_args!("for `{name}`")))?.term;
        resolver.fixed.insert(random.term.key, term.spread(random.term.len).slice(0, random.term.len));
    }
    Ok(resolver)
}

fn sample(call: &mut Call) -> Result<Value> {
    let random = match call.get("of")? {
        Value::Law(law) => law.realise("sample", 0)?,
        other => other.to()?,
    };
    let (count, stated) = (call.count("n", 2, limits::DRAWS)?, call.seed()?);
    let seed = call.env.seed_for("sample", stated);
    let sample = Arc::new(Sample::new(key(seed), seed, count, Vec::new(), Rows::Prior));
    Ok(random.with(call.env.resolver().resolve(&random.term, &|latent| Some(sample.draws_of(latent)))?).into())
}

fn summarise(
    call: &Call,
    of_draws: impl Fn(&Quantity) -> Result<Quantity> + Send + Sync + 'static,
    of_entries: impl Fn(&mut [f64]) -> f64,
) -> Result<Value> {
    let x: Quantity = call.get("x")?;
    if call.drawn || x.term.needs.drawn {
        return summaries::remembering(&x, of_draws).map(Value::from);
    }
    match of_entries(&mut call.get::<Vec<f64>>("x")?) {
        value if value.is_nan() => Err(fault!("`{}` needs at least two finite values", call.signature.name)),
        value => Ok(value.into()),
    }
}
