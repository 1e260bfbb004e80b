//! Simulation-based calibration: over truths drawn from the prior, the truth's rank among the draws is uniform.
//! `cargo test --release --test system -- --ignored` runs the long version.

use super::session;

/// The misfit is among the statistics, because a sampler that ignored the data would pass on the others.
fn calibrate(method: &str, beta: f64, is_scale_unknown: bool, trials: usize) {
    let equation = match method {
        "exact" => "((1 - laplace)^beta)(p) = 10 * u",
        _ => "((1 - div(exp(u) grad))^beta)(p) = 10 * cos(3 * x)",
    };
    let using = match method {
        // More trials notice smaller flaws, such as the ranks of a short chain, whose draws are not independent.
        "pcn" => format!("pcn(steps = {}, burn = 600, chains = 1, draws = 200)", 3000 + 3 * trials),
        _ => format!("{method}(chains = 1, draws = 200)"),
    };
    let script = format!(
        "use std.graphs
         let beta = {beta}
         let M = mesh(star(3), h = 0.2)
         prior scale ~ lognormal(log(0.6), sd = 0.4)
         prior u on M ~ matern(range = 1.5, sd = {})
         solve p on M {{ {equation} }}
         let level = p(leaves(star(3)))
         observe o ~ normal(level, sd = 0.3 / beta^4)
         study ranks for trial in 1..{trials} {{
           let truth = simulate(seed = trial)
           infer post {{ given o = truth.o; using {using} }}
           record of_scale = mean(post.scale < truth.scale)
           record of_mean = mean(integral(post.u) < integral(truth.u))
           record of_size = mean(norm(post.u) < norm(truth.u))
           record of_misfit = mean(norm(post.level - truth.o) < norm(truth.level - truth.o))
         }}
         let all = concat(ranks.of_scale, ranks.of_mean, ranks.of_size, ranks.of_misfit)",
        if is_scale_unknown { "scale" } else { "0.6" }
    );
    let mut session = session();
    session.run("calibration", &script).unwrap();
    for (statistic, ranks) in session.value("all").unwrap().numbers().unwrap().chunks_mut(trials).enumerate() {
        ranks.sort_by(f64::total_cmp);
        let gap = |(at, rank): (usize, &f64)| (rank - (at as f64 + 0.5) / trials as f64).abs();
        // Kolmogorov's bound at level 1e-4, which makes 0.5% over all cases.
        let distance = ranks.iter().enumerate().map(gap).fold(0.0, f64::max) * (trials as f64).sqrt();
        assert!(distance < 2.23, "{method}, beta {beta}, {is_scale_unknown}, statistic {statistic}: {distance}");
    }
}

fn all_cases(method: &str, trials: usize) {
    for (beta, is_scale_unknown) in [(1.0, false), (1.5, false), (1.0, true), (1.5, true)] {
        calibrate(method, beta, is_scale_unknown, trials);
    }
}

#[test]
fn ranks_are_uniform() {
    ["pcn", "hmc", "exact"].into_iter().for_each(|method| all_cases(method, 80));
}

#[test]
#[ignore = "takes minutes"]
fn ranks_are_uniform_over_many_trials() {
    for method in ["hmc", "pcn", "exact"] {
        all_cases(method, 1000);
        println!("{method} is calibrated");
    }
}
