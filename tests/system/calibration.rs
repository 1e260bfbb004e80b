//! Simulation-based calibration: over truths drawn from the prior, the truth's rank among the draws is uniform.
//! `cargo test --release --test system -- --ignored` runs the long version.

use super::session;
use kirch::stats::special::{gamma_of_normal, normal_quantile};

/// Each is a formula of a state or of draws, `S`. The misfit is among them, because a sampler that ignored the data
/// would pass on the others.
const STATISTICS: [&str; 4] = ["log(S.scale)", "integral(S.u)", "norm(S.u)", "norm(S.level - truth.o)"];

/// Kolmogorov's bound and a normal score, both at level 1e-4, which makes 0.5% over all the tests here.
const MOST_DISTANCE: f64 = 2.23;
const MOST_SCORE: f64 = 3.89;

struct Sampler {
    equation: &'static str,
    /// Empty for the default, which picks the method and stops by its own rule.
    using: String,
}

fn by_default(equation: &'static str) -> Sampler {
    Sampler { equation, using: String::new() }
}

const LINEAR: &str = "((1 - laplace)^beta)(p) = 10 * u";
const NONLINEAR: &str = "((1 - div(exp(u) grad))^beta)(p) = 10 * cos(3 * x)";

/// More trials notice smaller flaws, such as the ranks of a short chain, whose draws are not independent.
fn by_pcn(trials: usize) -> Sampler {
    let using = format!("using pcn(steps = {}, burn = 600, chains = 1, draws = 200)", 3000 + 3 * trials);
    Sampler { equation: NONLINEAR, using }
}

/// For one statistic: the truths' ranks, and their ranks once the draws are shrunk by a quarter.
#[derive(Default)]
struct Ranks {
    honest: Vec<f64>,
    narrowed: Vec<f64>,
}

fn ranks(sampler: &Sampler, beta: f64, is_scale_unknown: bool, first: usize, trials: usize) -> Vec<Ranks> {
    let Sampler { equation, using } = sampler;
    let sd = if is_scale_unknown { "scale" } else { "0.6" };
    let mut records = String::new();
    let mut columns = Vec::new();
    for (at, statistic) in STATISTICS.iter().enumerate() {
        let [draws, truth] = ["post", "truth"].map(|source| statistic.replace('S', source));
        records += &format!("record honest_{at} = mean({draws} < {truth})\n");
        records += &format!("record narrowed_{at} = mean(0.25 * mean({draws}) + 0.75 * {draws} < {truth})\n");
        columns.push(format!("ranks.honest_{at}, ranks.narrowed_{at}"));
    }
    let script = format!(
        "use std.graphs
         let beta = {beta}
         let M = mesh(star(3), h = 0.2)
         prior scale ~ lognormal(log(0.6), sd = 0.4)
         prior u on M ~ matern(range = 1.5, sd = {sd})
         solve p on M {{ {equation} }}
         let level = p(leaves(star(3)))
         observe o ~ normal(level, sd = 0.3 / beta^4)
         study ranks for trial in {first}..{} {{
           let truth = simulate(seed = trial)
           infer post {{ given o = truth.o; {using} }}
           {records}
         }}
         let all = concat({})",
        first + trials - 1,
        columns.join(", ")
    );
    let mut session = session();
    session.run("calibration", &script).unwrap();
    let all = session.value("all").unwrap().numbers().unwrap();
    all.chunks(2 * trials)
        .map(|both| Ranks { honest: both[..trials].into(), narrowed: both[trials..].into() })
        .collect()
}

/// Why ranks are not those of a right posterior, if they are not. Kolmogorov's test sees a shift. It is nearly blind to
/// a wrong width, which the squares of their normal scores show.
fn flaw(ranks: &[f64]) -> Option<String> {
    let count = ranks.len() as f64;
    let mut sorted = ranks.to_vec();
    sorted.sort_by(f64::total_cmp);
    let gap = |(at, rank): (usize, &f64)| (rank - (at as f64 + 0.5) / count).abs();
    let distance = sorted.iter().enumerate().map(gap).fold(0.0, f64::max) * count.sqrt();
    if distance > MOST_DISTANCE {
        return Some(format!("the ranks are {distance} from uniform"));
    }
    let squares: f64 = ranks.iter().map(|rank| normal_quantile(rank.clamp(1e-3, 1.0 - 1e-3)).powi(2)).sum();
    let [least, most] = [-MOST_SCORE, MOST_SCORE].map(|score| 2.0 * gamma_of_normal(score, count / 2.0));
    (squares < least || squares > most)
        .then(|| format!("the truths are {} sds from the draws", (squares / count).sqrt()))
}

/// `trials` in each of four models.
fn calibrate(sampler: &Sampler, trials: usize) {
    let mut pooled: Vec<Ranks> = STATISTICS.iter().map(|_| Ranks::default()).collect();
    for (case, (beta, is_scale_unknown)) in
        [(1.0, false), (1.5, false), (1.0, true), (1.5, true)].into_iter().enumerate()
    {
        let found = ranks(sampler, beta, is_scale_unknown, 1 + case * trials, trials);
        for ((ranks, pooled), statistic) in found.into_iter().zip(&mut pooled).zip(STATISTICS) {
            assert_eq!(flaw(&ranks.honest), None, "{statistic}, beta {beta}, scale unknown: {is_scale_unknown}");
            pooled.honest.extend(ranks.honest);
            pooled.narrowed.extend(ranks.narrowed);
        }
    }
    for (ranks, statistic) in pooled.iter().zip(STATISTICS) {
        assert_eq!(flaw(&ranks.honest), None, "{statistic}");
    }
    let rejections = pooled.iter().filter(|ranks| flaw(&ranks.narrowed).is_some()).count();
    assert!(rejections >= 2, "a posterior that is 25% too narrow failed on only {rejections} statistics");
}

const QUICK: usize = 60;

#[test]
fn the_default_is_calibrated_on_a_nonlinear_model() {
    calibrate(&by_default(NONLINEAR), QUICK);
}

#[test]
fn the_default_is_calibrated_on_a_linear_model() {
    calibrate(&by_default(LINEAR), QUICK);
}

#[test]
fn pcn_is_calibrated() {
    calibrate(&by_pcn(80), 80);
}

#[test]
#[ignore = "takes minutes"]
fn all_are_calibrated_over_many_trials() {
    const LONG: usize = 1000;
    for sampler in [by_default(NONLINEAR), by_default(LINEAR), by_pcn(LONG)] {
        calibrate(&sampler, LONG);
    }
}
