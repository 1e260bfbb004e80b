//! Distributions of numbers, vectors and fields.

use super::{Builtin, Call, Value, builtin};
use crate::base::{Result, fault, limits};
use crate::ir::Func;
use crate::lower::{FieldLaw, Law, LawKind, Operator, Quantity};
use std::sync::Arc;

pub const BUILTINS: &[Builtin] = &[
    builtin(
        "normal(mean: random number|vector = 0, sd: random number|vector = auto, cov: random matrix = auto, size: number = auto) -> distribution",
        "Independent entries with `sd`, or correlated ones with `cov`, which may be an unknown number times a known matrix. `size` makes a vector of alike entries.",
        |call| match (call.optional::<Value>("sd")?, call.optional::<Quantity>("cov")?) {
            (Some(_), None) => law(call, LawKind::Normal, &["mean"], &["sd"]),
            (None, Some(covariance)) => Ok(Arc::new(Law::correlated(call.get("mean")?, &covariance)?).into()),
            _ => Err(fault!("`normal` takes either `sd` or `cov`")),
        },
    ),
    builtin(
        "lognormal(mu: random number|vector, sd: random number|vector, size: number = auto) -> distribution",
        "Its logarithm is `normal(mu, sd)`.",
        |call| law(call, LawKind::Lognormal, &["mu"], &["sd"]),
    ),
    builtin(
        "uniform(low: random number|vector, high: random number|vector, size: number = auto) -> distribution",
        "For priors only.",
        |call| {
            Quantity::map(Func::Sub, &[&call.get("high")?, &call.get("low")?])?.positive("`high - low`")?;
            law(call, LawKind::Uniform, &["low", "high"], &[])
        },
    ),
    builtin(
        "gamma(shape: random number|vector, rate: random number|vector, size: number = auto) -> distribution",
        "Its mean is `shape / rate`.",
        |call| law(call, LawKind::Gamma, &[], &["shape", "rate"]),
    ),
    builtin(
        "student(mean: random number|vector, scale: random number|vector, df: random number|vector = 4, size: number = auto) -> distribution",
        "Student's t, for noise with outliers. Its sd is `scale * sqrt(df / (df - 2))`.",
        |call| law(call, LawKind::Student, &["mean"], &["scale", "df"]),
    ),
    builtin(
        "poisson(rate: random number|vector, size: number = auto) -> distribution",
        "Counts, for observations.",
        |call| {
            call.with("rate", |rate| rate.to::<Quantity>()?.require("`rate`", "zero or more", |rate| rate >= 0.0))?;
            law(call, LawKind::Poisson, &["rate"], &[])
        },
    ),
    builtin(
        "bernoulli(chance: random number|vector, size: number = auto) -> distribution",
        "1 with this chance and otherwise 0, for observations.",
        |call| {
            call.with("chance", |chance| {
                chance.to::<Quantity>()?.require("`chance`", "from 0 to 1", |chance| (0.0..=1.0).contains(&chance))
            })?;
            law(call, LawKind::Bernoulli, &["chance"], &[])
        },
    ),
    builtin(
        "spde(operator: random operator, mean: random number|field = 0) -> field_distribution",
        "The law of `u` with `operator(u - mean)` equal to white noise.",
        |call| {
            Ok(Arc::new(FieldLaw::Spde {
                operator: (*call.get::<Arc<Operator>>("operator")?).clone(),
                mean: call.get("mean")?,
            })
            .into())
        },
    ),
    builtin(
        "spectral(alpha: random number, modes: number, mean: random number|field = 0) -> field_distribution",
        "Variances `i^(-1 - 2 alpha)` along the lowest eigenfunctions: of the Laplacian, or under `induced` of the equation's linear operator with its conditions.",
        |call| {
            let (alpha, modes) =
                (call.get::<Quantity>("alpha")?.positive("`alpha`")?, call.count("modes", 1, limits::MATRIX_SIDE)?);
            Ok(Arc::new(FieldLaw::Spectral { alpha, modes, mean: call.get("mean")? }).into())
        },
    ),
    builtin(
        "induced(law: random field_distribution) -> induced",
        "For `f` in `L(u) + c(u, f) = h`: puts `law` on `L(u)`, which makes `u` linear in the unknowns, and recovers `f` from the equation.",
        |call| match call.get::<Arc<FieldLaw>>("law")? {
            law if matches!(*law, FieldLaw::Induced(_)) => Err(fault!("a prior cannot be induced twice")),
            law => Ok(Arc::new(FieldLaw::Induced(law)).into()),
        },
    ),
];

fn law(call: &Call, kind: LawKind, free: &[&str], positive: &[&str]) -> Result<Value> {
    let positive = positive.iter().map(|name| {
        call.required(name, call.with(name, |value| value.to::<Quantity>()?.positive(&format!("`{name}`"))))
    });
    let parameters = free.iter().map(|name| call.get(name)).chain(positive).collect::<Result<_>>()?;
    Ok(Arc::new(Law::new(kind, parameters, call.count_if("size", 1, limits::VECTOR_LENGTH)?)?).into())
}
