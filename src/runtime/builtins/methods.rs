//! Methods for `using`, and what a posterior knows about itself.

use super::super::dispatch::{Algorithm, GAUSSIAN_DRAWS, GOAL, MOST_PARAMETERS, Method};
use super::super::model::{Compiled, values_of};
use super::super::posterior::{Posterior, State};
use super::super::sample::Rows;
use super::super::show;
use super::{Builtin, Call, Value, builtin};
use crate::base::text::digits;
use crate::base::{Result, fault, limits};
use crate::infer::enkbf::{self, Stop};
use crate::infer::exact::{self, LeftOut};
use crate::infer::{Figures, Goal, pcn};
use crate::io::table::{Column, Table};
use crate::ir::{Plan, Term, walk};
use crate::lower::Shape;
use crate::stats::summary::mean;
use std::sync::Arc;

macro_rules! converging {
    ($name:literal) => {
        concat!($name, "(chains: number = 4, draws: number = auto, ess: number = 1000, rhat: number = 1.01, budget: number = 4_000_000, keep: number = false, seed: number = auto) -> method")
    };
}

pub const BUILTINS: &[Builtin] = &[
    builtin(
        converging!("auto"),
        "The default: `exact` where the model allows it, `pcn` where an unknown acts only through jumps, or else `hmc`. It runs until R-hat is below `rhat` and the bulk and tail ESS are above `ess` everywhere. If that takes more than `budget` evaluations it is an error, unless `keep` is true. With `draws`, each chain makes just that many.",
        |call| converging(call, Algorithm::Auto),
    ),
    builtin(
        converging!("hmc"),
        "Hamiltonian Monte Carlo, preconditioned by the posterior's curvature. Its arguments are those of `auto`.",
        |call| converging(call, Algorithm::Hmc),
    ),
    builtin(
        converging!("exact"),
        "A linear-Gaussian model in closed form. Up to 12 other parameters are sampled, with the rest integrated out. Its arguments are those of `auto`.",
        |call| converging(call, Algorithm::Exact),
    ),
    builtin(
        "pcn(steps: number = 60_000, burn: number = auto, chains: number = 4, draws: number = auto, step: number = 0.3, min_step: number = 0.01, target: number = 0.4, temperature: number = auto, cooling: number = auto, adapt_every: number = auto, seed: number = auto) -> method",
        "Preconditioned Crank-Nicolson. Of each chain's `steps`, the first `burn` (half) anneal from `temperature` (20) by `cooling` (0.95) and steer `step` towards the acceptance rate `target`, every `adapt_every` (500) steps. Unstated, the last three are fitted to a short burn-in. It keeps 1000 draws over all chains, or `draws` from each.",
        pcn,
    ),
    builtin(
        "laplace(draws: number = 4000, seed: number = auto) -> method",
        "The joint mode, and a Gaussian with the Gauss-Newton curvature there. The verdict says how close it is to the posterior; several modes are an error.",
        |call| method(call, Algorithm::Laplace),
    ),
    builtin(
        "enkbf(members: number = auto, stop: \"likelihood\"|\"discrepancy\"|number = auto, C: number = 1, truncate: number = auto, dt: number = auto, seed: number = auto) -> method",
        "The ensemble Kalman-Bucy filter, whose stopping time scales the prior. It stops at the greatest marginal likelihood; or when the squared residual is `C` times the number of data; or at a stated time, which on a nonlinear model is 1 by default. `truncate` cuts the model to its leading modes, and `dt` takes fixed steps in place of the exact one.",
        enkbf,
    ),
    builtin("acceptance(of: posterior) -> number", "The share of proposals accepted after warm-up.", |call| {
        figure(call, |figures| figures.acceptance)
    }),
    builtin(
        "divergences(of: posterior) -> number",
        "How many of `hmc`'s trajectories blew up at every step size, after warm-up.",
        |call| figure(call, |figures| figures.divergences.map(|count| count as f64)),
    ),
    builtin(
        "evaluations(of: posterior) -> number",
        "The likelihoods or gradients that were computed, warm-up included.",
        |call| figure(call, |figures| figures.evaluations.map(|count| count as f64)),
    ),
    builtin(
        "log_evidence(of: posterior) -> number",
        "The log marginal likelihood: exact, by importance sampling over `exact`'s parameters, or `laplace`'s approximation.",
        |call| {
            let evidence = figure(call, |figures| figures.log_evidence)?;
            if let Some(error) = call.get::<Arc<Posterior>>("of")?.figures.evidence_error {
                call.env
                    .console
                    .note(&format!("log_evidence: an estimate, with an error of about {}", digits(error, 2)));
            }
            Ok(evidence)
        },
    ),
    builtin(
        "log_evidence_error(of: posterior) -> number",
        "The standard error of `log_evidence` by sampling, how far `laplace`'s is from a sampled one, or 0 where it is exact.",
        |call| figure(call, |figures| figures.log_evidence.map(|_| figures.evidence_error.unwrap_or(0.0))),
    ),
    builtin(
        "prior_scale(of: posterior) -> number",
        "When `enkbf` stopped: the factor on the prior's covariance.",
        |call| figure(call, |figures| figures.prior_scale),
    ),
    builtin("residual_path(of: posterior) -> table", "`enkbf`'s squared `residual` against `time`.", |call| {
        let path = figure(call, |figures| figures.prior_scale)
            .and_then(|_| Ok(call.get::<Arc<Posterior>>("of")?.figures.residual_path.clone()))?;
        Ok(Table::new(
            [(0, "time"), (1, "residual")]
                .map(|(at, name)| Column::of_numbers(name, path.iter().map(|point| point[at]).collect::<Vec<_>>()))
                .into(),
        )
        .into())
    }),
    builtin(
        "joint_mode(of: posterior) -> state",
        "The joint MAP, in white coordinates, of `laplace` or of `exact` in closed form.",
        centre,
    ),
    builtin("tikhonov(of: posterior) -> state", "`enkbf`'s point estimate: the model at the ensemble's mean.", centre),
    builtin(
        "maximum_likelihood(of: posterior) -> state",
        "For a model that `exact` takes: the numbers and short vectors of greatest likelihood, with the fields integrated out and at their mean.",
        maximum_likelihood,
    ),
    builtin("log_likelihood(of: state) -> number", "The log-likelihood that `maximum_likelihood` reached.", |call| {
        call.get::<Arc<State>>("of")?
            .log_likelihood
            .map(Value::from)
            .ok_or_else(|| fault!("only a state from `maximum_likelihood` has a log-likelihood"))
    }),
    builtin(
        "loo(of: posterior) -> record(rmse, mae, crps, log_score)",
        "Leave-one-out scores of a model that `exact` takes. They are of the readings as given, `lognormal` ones too. Lower is better for each; `log_score` is minus the mean log density.",
        |call| {
            let all = left_out(call)?;
            let average = |score: fn(&LeftOut) -> f64| mean(&all.iter().map(score).collect::<Vec<_>>());
            let scores = [
                ("rmse", average(|one| one.error * one.error).sqrt()),
                ("mae", average(|one| one.error.abs())),
                ("crps", average(|one| one.crps)),
                ("log_score", -average(|one| one.log_density)),
            ];
            Ok(Value::Record(scores.into()))
        },
    ),
    builtin(
        "loo_table(of: posterior) -> table",
        "Each reading's leave-one-out `error` (reading minus prediction) and predictive `sd`.",
        |call| {
            let all = left_out(call)?;
            let column = |name, figure: fn(&LeftOut) -> f64| {
                Column::of_numbers(name, all.iter().map(figure).collect::<Vec<_>>())
            };
            Ok(Table::new(vec![column("error", |one| one.error), column("sd", |one| one.sd)]).into())
        },
    ),
    builtin(
        "summary(of: posterior) -> table",
        "Mean, sd, quantiles and diagnostics for each entry of each unknown and solution.",
        |call| Ok(show::summary_table(&*call.get::<Arc<Posterior>>("of")?)?.into()),
    ),
    builtin(
        "all_draws(of: posterior) -> same",
        "The same posterior, of which `save` stores every draw in double precision, however large the store gets.",
        |call| {
            let posterior: Arc<Posterior> = call.get("of")?;
            Ok(Arc::new(Posterior { is_stored_whole: true, ..Posterior::clone(&posterior) }).into())
        },
    ),
    builtin(
        "read_posterior(path: text) -> posterior",
        "Reads a store that `save post to \"name.zarr\"` wrote: every name's draws, with their meshes.",
        |call| {
            let path = call.path()?;
            Ok(Arc::new(call.env.read_store(&path)?).into())
        },
    ),
];

fn method(call: &Call, algorithm: Algorithm) -> Result<Value> {
    Ok(Arc::new(Method {
        algorithm,
        seed: call.seed()?,
        draws: call.count_if("draws", 1, limits::DRAWS)?.unwrap_or(GAUSSIAN_DRAWS),
    })
    .into())
}

fn converging(call: &Call, algorithm: fn(Goal) -> Algorithm) -> Result<Value> {
    let goal = Goal {
        chains: call.count("chains", 1, limits::CHAINS)?,
        draws: call.count_if("draws", 1, limits::DRAWS)?,
        ess: call.count("ess", 10, limits::DRAWS / 10)? as f64,
        rhat: call.number_if("rhat", "above 1", |value| value > 1.0)?.unwrap_or(GOAL.rhat),
        budget: call.count("budget", 1, 1 << 50)?,
        keep_unconverged: call.flag("keep")?,
    };
    method(call, algorithm(goal))
}

fn pcn(call: &mut Call) -> Result<Value> {
    let (steps, chains) = (call.count("steps", 1, 1 << 40)?, call.count("chains", 1, limits::CHAINS)?);
    let burn = call
        .count_if("burn", 0, steps - 1)
        .map_err(|fault| fault.hint("`steps` counts the burn-in too"))?
        .unwrap_or(steps / 2);
    let draws = call
        .count_if("draws", 1, limits::DRAWS.min(steps - burn))?
        .unwrap_or((1000 / chains).max(50).min(steps - burn));
    let fraction = |name| call.number_if(name, "above 0 and at most 1", |value| value > 0.0 && value <= 1.0);
    let (temperature, cooling) = (
        call.number_if("temperature", "at least 1", |value| value >= 1.0)?,
        call.number_if("cooling", "between 0 and 1", |value| value > 0.0 && value < 1.0)?,
    );
    let schedule = pcn::Schedule::fit(burn, temperature, cooling, call.count_if("adapt_every", 1, 1 << 40)?)?;
    let [step, min_step, target] = ["step", "min_step", "target"].map(|name| call.required(name, fraction(name)));
    let step = step?;
    method(
        call,
        Algorithm::Pcn(pcn::Settings {
            steps,
            burn,
            chains,
            draws,
            step,
            min_step: min_step?.min(step),
            target: target?,
            schedule,
        }),
    )
}

fn enkbf(call: &mut Call) -> Result<Value> {
    let stop = match call.optional("stop")? {
        Some(Value::Text(rule)) if &*rule == "likelihood" => Some(Stop::Likelihood),
        Some(Value::Text(rule)) if &*rule == "discrepancy" => Some(Stop::Discrepancy(call.positive("C")?)),
        Some(Value::Text(rule)) => {
            return Err(fault!("`stop` cannot be \"{rule}\"").suggest(&rule, ["likelihood", "discrepancy"]));
        }
        _ => call.positive_if("stop")?.map(Stop::Time),
    };
    let (members, truncate) =
        (call.count_if("members", 2, enkbf::MOST_MEMBERS)?, call.count_if("truncate", 1, enkbf::MOST_MEMBERS / 2)?);
    method(call, Algorithm::Enkbf(enkbf::Settings { members, stop, truncate, time_step: call.positive_if("dt")? }))
}

fn figure(call: &Call, pick: fn(&Figures) -> Option<f64>) -> Result<Value> {
    let posterior: Arc<Posterior> = call.get("of")?;
    pick(&posterior.figures)
        .map(Value::from)
        .ok_or_else(|| fault!("this posterior, by `{}`, has no `{}`", posterior.method, call.signature.name))
}

fn state_at(posterior: &Posterior, z: &[f64], log_likelihood: Option<f64>) -> Result<Value> {
    let (model, _, resolver) = posterior.fitted()?;
    let mut resolver = resolver.clone();
    resolver.fixed.extend(values_of(&model.latents, z));
    Ok(Arc::new(State { names: posterior.names.clone(), resolver, seed: None, log_likelihood }).into())
}

fn centre(call: &mut Call) -> Result<Value> {
    let posterior: Arc<Posterior> = call.get("of")?;
    let missing = || {
        fault!("this posterior, by `{}`, has no point estimate of that kind", posterior.method)
            .hint("`laplace()` finds the joint mode")
    };
    state_at(&posterior, posterior.fitted().and(posterior.figures.centre.as_ref().ok_or_else(missing))?, None)
}

fn linear_gaussian<'a>(call: &Call, posterior: &'a Posterior) -> Result<&'a Arc<Compiled>> {
    let (model, ..) = posterior.fitted()?;
    let fits = model.residual().is_some()
        && model.parameters.len() < model.latents.len()
        && posterior.figures.prior_scale.is_none();
    if fits {
        Ok(model)
    } else {
        Err(fault!(
            "`{}` needs a linear-Gaussian model under its stated prior, such as `exact` takes",
            call.signature.name
        ))
    }
}

fn maximum_likelihood(call: &mut Call) -> Result<Value> {
    let posterior: Arc<Posterior> = call.get("of")?;
    let mut model = (**linear_gaussian(call, &posterior)?).clone();
    let is_parameter = |name: &&super::super::posterior::ModelName| {
        name.role == super::super::posterior::Role::Prior
            && matches!(name.quantity.shape, Shape::Number | Shape::Vector(..=MOST_PARAMETERS))
    };
    model.parameters.extend(
        walk::latents(
            &posterior.names.iter().filter(is_parameter).map(|name| name.quantity.term.clone()).collect::<Vec<_>>(),
        )
        .iter()
        .map(|latent| latent.key),
    );
    let (z, log_likelihood) = exact::maximum_likelihood(&model, &model.parameter_entries())?;
    state_at(&posterior, &z, Some(log_likelihood))
}

fn left_out(call: &Call) -> Result<Arc<Vec<LeftOut>>> {
    const MIXED: usize = 200;
    let posterior: Arc<Posterior> = call.get("of")?;
    let (model, sample) = (linear_gaussian(call, &posterior)?, &posterior.fitted()?.1);
    let noise =
        model.likelihoods.iter().map(|(_, likelihood)| likelihood.normal.as_ref()?.2.clone()).collect::<Option<_>>();
    let (noise, entries) = (
        Term::concat(noise.ok_or_else(|| fault!("leaving one reading out needs independent noise, not `cov`"))?),
        model.parameter_entries(),
    );
    sample.cached(0, || {
        let (mut z, count) = (
            vec![0.0; crate::infer::Model::dimension(&**model)],
            if entries.is_empty() { 1 } else { MIXED.min(sample.count) },
        );
        let point = |at: usize| {
            match &sample.rows {
                Rows::Stored(draws) => draws.read(at * sample.count / count, 0, &mut z)?,
                Rows::Gaussian(gaussian, _) => gaussian.draw(at as u64, &mut z),
                Rows::Prior => {}
            }
            Ok(entries.iter().map(|&entry| z[entry]).collect())
        };
        let points = (0..count).map(point).collect::<Result<Vec<_>>>()?;
        let mut all = exact::leave_one_out(&**model, &entries, &points, &mut Plan::new(&[noise], &model.latents)?)?;
        let mut rest = &mut all[..];
        for (_, likelihood) in &model.likelihoods {
            let own = rest.split_off_mut(..likelihood.data.len()).unwrap_or_default();
            if likelihood.is_logarithmic {
                for (one, &reading) in own.iter_mut().zip(&likelihood.data) {
                    *one = one.exponentiated(reading);
                }
            }
        }
        Ok(all)
    })
}
