//! Sampled and approximate posteriors of one or two unknowns, against sums over a grid.

use super::{Case, covariate, log_uniform, normal, sweep};
use kirch::simd::Random;
use rand::RngExt;

/// In sds, about five Monte Carlo errors of a run that has converged.
const OF_MEAN: f64 = 0.17;
const OF_SD: f64 = 0.15;

/// Values of a quantity, each with the log of its weight.
#[derive(Default)]
struct Weighted(Vec<(f64, f64)>);

impl Weighted {
    fn average(&self, function: impl Fn(f64) -> f64) -> f64 {
        let top = self.0.iter().map(|point| point.1).fold(f64::NEG_INFINITY, f64::max);
        let sum = |function: &dyn Fn(f64) -> f64| -> f64 {
            self.0.iter().map(|&(value, log_weight)| function(value) * (log_weight - top).exp()).sum()
        };
        sum(&function) / sum(&|_| 1.0)
    }

    /// `slack` is the share of an sd that an approximation may add to the errors.
    fn expect(&self, case: &mut Case, draws: &str, slack: f64) {
        let mean = self.average(|value| value);
        let variance = self.average(|value| (value - mean).powi(2));
        let kurtosis = self.average(|value| (value - mean).powi(4)) / variance.powi(2);
        let sd = variance.sqrt();
        case.expect(&format!("mean({draws})"), mean, (OF_MEAN + slack) * sd);
        case.expect(&format!("sd({draws})"), sd, (OF_SD * (kurtosis / 3.0).sqrt().max(1.0) + slack) * sd);
    }
}

/// An observation of the linear predictor `eta`.
struct Family {
    law: &'static str,
    draw: fn(f64, &mut Random) -> f64,
    log_density: fn(f64, f64) -> f64,
}

const FAMILIES: [Family; 7] = [
    Family {
        law: "normal(eta, sd = 0.5)",
        draw: |eta, random| eta + 0.5 * normal(random),
        log_density: |eta, y| -2.0 * (y - eta).powi(2),
    },
    Family {
        law: "student(eta, scale = 0.5)",
        draw: |eta, random| eta + 0.5 * normal(random) / random.random_range(0.1..1.5),
        log_density: |eta, y| -2.5 * (y - eta).powi(2).ln_1p(),
    },
    Family {
        law: "lognormal(eta, sd = 0.5)",
        draw: |eta, random| (eta + 0.5 * normal(random)).exp(),
        log_density: |eta, y| -2.0 * (y.ln() - eta).powi(2),
    },
    Family {
        law: "gamma(3, rate = 3 / exp(eta))",
        draw: |eta, random| (eta + 0.6 * normal(random)).exp(),
        log_density: |eta, y| -3.0 * (eta + y * (-eta).exp()),
    },
    Family {
        law: "poisson(4 * exp(eta))",
        draw: |eta, random| (2.0 * (eta / 2.0).exp() + 0.5 * normal(random)).powi(2).round(),
        log_density: |eta, y| y * eta - 4.0 * eta.exp(),
    },
    Family { law: "bernoulli(logistic(eta))", draw: coin, log_density: logit_density },
    Family { law: "bernoulli(1 / (1 + exp(-eta)))", draw: coin, log_density: logit_density },
];

fn coin(eta: f64, random: &mut Random) -> f64 {
    f64::from(random.random::<f64>() < 1.0 / (1.0 + (-eta).exp()))
}

fn logit_density(eta: f64, y: f64) -> f64 {
    y * eta - eta.exp().ln_1p()
}

const METHODS: [&str; 4] = ["auto()", "hmc()", "laplace()", "pcn()"];

fn regression(seed: u64, random: &mut Random) -> Case {
    const GRID: i32 = 150;
    let family = &FAMILIES[seed as usize % FAMILIES.len()];
    let method = METHODS[seed as usize % METHODS.len()];
    let count = if family.law.starts_with("bernoulli") { 120 } else { random.random_range(12..40) };
    let x = covariate(random, count);
    let centre = x.iter().sum::<f64>() / count as f64;
    let spread = (x.iter().map(|x| (x - centre).powi(2)).sum::<f64>() / count as f64).sqrt();
    let data: Vec<f64> = x.iter().map(|x| (family.draw)(0.3 + 0.5 * (x - centre) / spread, random)).collect();
    let level_sd = log_uniform(random, 1.0, 1e6);
    let trend_sd = log_uniform(random, 1.0, 1e3);

    // The grid is over the predictor at the centre, and its change over one spread. The level's prior may hold that
    // change far closer to zero than the data do.
    let reach = (6.0 * (level_sd + 2.5) * spread / centre.abs()).min(2.5);
    let mut middles = Weighted::default();
    let mut trends = Weighted::default();
    for i in -GRID..=GRID {
        for j in -GRID..=GRID {
            let middle = 2.5 * f64::from(i) / f64::from(GRID);
            let trend = reach * f64::from(j) / f64::from(GRID) / spread;
            let prior = ((middle - trend * centre) / level_sd).powi(2) + (trend / trend_sd).powi(2);
            let fit: f64 =
                x.iter().zip(&data).map(|(x, &y)| (family.log_density)(middle + trend * (x - centre), y)).sum();
            middles.0.push((middle, fit - prior / 2.0));
            trends.0.push((trend, fit - prior / 2.0));
        }
    }

    let script = format!(
        "prior level ~ normal(0, sd = {level_sd:e})\nprior trend ~ normal(0, sd = {trend_sd:e})
         let eta = level + trend * {x:?}\nobserve y ~ {}\ninfer post {{ given y = {data:?}; using {method} }}",
        family.law
    );
    let mut case = Case { script, expectations: Vec::new() };
    let slack = [0.0, 0.0, 0.15, 0.1][seed as usize % METHODS.len()];
    middles.expect(&mut case, &format!("post.level + post.trend * {centre:e}"), slack);
    trends.expect(&mut case, "post.trend", slack);
    case
}

/// A formula that takes several values of `a` to one reading.
struct Fold {
    formula: &'static str,
    value: fn(f64) -> f64,
}

const FOLDS: [Fold; 5] = [
    Fold { formula: "a^2", value: |a| a * a },
    Fold { formula: "sin(3 * a)", value: |a| (3.0 * a).sin() },
    Fold { formula: "a^3 - 2 * a", value: |a| a.powi(3) - 2.0 * a },
    Fold { formula: "abs(a) * exp(a)", value: |a| a.abs() * a.exp() },
    Fold { formula: "a", value: |a| a },
];

fn modes(seed: u64, random: &mut Random) -> Case {
    const GRID: i32 = 200_000;
    let fold = &FOLDS[seed as usize % FOLDS.len()];
    let method = ["auto()", "hmc()", "pcn()"][seed as usize % 3];
    let unit = log_uniform(random, 1e-6, 1e6);
    let centre = random.random_range(-0.5..0.5);
    let noise = log_uniform(random, 3e-3, 0.3);
    // Heavy tails make a mode of each reading, and one more of the prior.
    let is_heavy = random.random();
    let data = [(); 2].map(|()| (fold.value)(centre + 1.2 * normal(random)));
    let data = if is_heavy { data } else { [data[0], data[0] + noise] };

    let mut values = Weighted::default();
    for step in -GRID..=GRID {
        let a = 8.0 * f64::from(step) / f64::from(GRID);
        let scores = data.map(|y| ((y - (fold.value)(a)) / noise).powi(2));
        let misfit: f64 =
            scores.map(|score| if is_heavy { 1.5 * (score / 2.0).ln_1p() } else { score / 2.0 }).iter().sum();
        values.0.push((a, -misfit - (a - centre).powi(2) / 2.0));
    }

    let law =
        if is_heavy { format!("student(f, scale = {noise:e}, df = 2)") } else { format!("normal(f, sd = {noise:e})") };
    let script = format!(
        "prior raw ~ normal({:e}, sd = {unit:e})\nlet a = raw / {unit:e}\nlet f = {}
         observe y ~ {law}\ninfer post {{ given y = {data:?}; using {method} }}",
        centre * unit,
        fold.formula
    );
    let mut case = Case { script, expectations: Vec::new() };
    values.expect(&mut case, "post.a", 0.0);
    case.expect("mean(post.a < 0)", values.average(|a| f64::from(a < 0.0)), OF_MEAN / 2.0);
    case
}

#[test]
fn regressions_work_with_every_likelihood_and_method() {
    sweep(56, 0.1, regression);
}

#[test]
fn modes_have_their_masses() {
    sweep(45, 0.1, modes);
}
