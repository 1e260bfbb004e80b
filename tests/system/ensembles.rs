//! `enkbf` on covariates of any scale, and with many members.

use super::{Job, session};

/// A line in `t`, whose posterior under flat priors is that of least squares.
fn line(start: f64, step: f64, prior_sds: [f64; 2], prediction: &str, method: &str) -> String {
    let [intercept_sd, slope_sd] = prior_sds;
    format!(
        "let i = 1..21
         let t = {start:e} + {step:e} * i
         let readings = 3 + 0.2 * i + 0.1 * cos(77 * i)
         prior a ~ normal(0, sd = {intercept_sd:e})
         prior b ~ normal(0, sd = {slope_sd:e})
         let m = a + b * t
         observe o ~ normal({prediction}, sd = 0.1)
         infer post {{ given o = readings; using {method} }}
         let spread = sum((i - 11)^2)
         let slope_sd = 0.1 / sqrt(spread) / {step:e}
         let slope = sum((i - 11) * readings) / spread / {step:e}
         assert abs(mean(post.b) - slope) < 1e-3 * slope_sd and abs(sd(post.b) / slope_sd - 1) < 1e-3
         let middle_sd = 0.1 / sqrt(21)
         assert abs(mean(post.m[11]) - mean(readings)) < 1e-3 * middle_sd and abs(sd(post.m[11]) / middle_sd - 1) < 1e-3"
    )
}

#[test]
fn years_northings_and_unix_time_give_the_least_squares_line() {
    for (start, step, prior_sds) in
        [(2e3, 1.0, [1e10, 3e7]), (5.4e6, 10.0, [1e10, 1e6]), (1.7e9, 60.0, [1e11, 1e5]), (1.7e9, 86400.0, [1e7, 1e2])]
    {
        for prediction in ["m", "m + 1e-9 * sin(m)"] {
            session().run("line", &line(start, step, prior_sds, prediction, "enkbf(stop = 1)")).unwrap();
        }
    }
}

#[test]
fn a_trend_in_unix_time_beside_a_field_is_that_of_the_centred_model() {
    for (readings, h) in [(50, 0.01), (600, 0.002)] {
        let script = format!(
            "let rod = interval(0, 1)
             let i = 1..{readings}
             prior u on mesh(rod, h = {h}) ~ matern(range = 0.3, sd = 1)
             let local = u(point(edges(rod)[1], i / ({readings} + 1)))
             let readings = 3 + sin(i) + sin(6 * i / {readings})
             prior a ~ normal(0, sd = 1e7); prior b ~ normal(0, sd = 1e3)
             let raw = a + b * (1.7e9 + 1e5 * sin(i)) + local
             prior c ~ normal(0, sd = 1e3); prior d ~ normal(0, sd = 1e3)
             let centred = c + d * sin(i) + local
             observe o ~ normal(raw, sd = 0.1); observe p ~ normal(centred, sd = 0.1)
             infer post {{ given o = readings; using enkbf(stop = 1) }}
             infer closed {{ given p = readings }}
             assert abs(mean(post.raw) - mean(closed.centred)) < 0.02 * sd(closed.centred)
             assert abs(sd(post.raw) / sd(closed.centred) - 1) < 0.03"
        );
        session().run("trend", &script).unwrap();
    }
}

#[test]
fn what_doubles_cannot_hold_is_refused() {
    let job = Job::new("");
    for prediction in ["m + c * t", "m + c * t + 1e-9 * sin(m)"] {
        let script = line(1.7e9, 60.0, [1e11, 1e8], prediction, "enkbf(stop = 1)");
        job.refuses(&format!("prior c ~ normal(0, sd = 1e8)\n{script}"), "double precision");
    }
}

#[test]
fn an_ensemble_that_strands_on_a_plateau_is_refused() {
    let script = line(2e3, 1.0, [1e3, 1.0], "10 * tanh(m / 10)", "enkbf()");
    Job::new("").refuses(&script, "missed the posterior");
}

/// A matrix with a row and a column for each member would be 200 MB.
#[test]
fn many_members_need_no_square_matrix() {
    for (unknowns, data) in [(1, 300), (300, 2)] {
        let script = format!(
            "prior a ~ normal(0, sd = 1, size = {unknowns})
             observe o ~ normal(sinh(a[1] / 10), sd = 0.1, size = {data})
             infer post {{ given o = repeat(0, {data}); using enkbf(members = 5000) }}
             assert abs(sd(post.a[1]) * sqrt(1 + {data}) - 1) < 0.02"
        );
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(kirch::STACK_BYTES).build().unwrap();
        let used = pool.install(|| allocation_counter::measure(|| session().run("many", &script).unwrap()));
        assert!(used.bytes_max < 150 << 20, "{}", used.bytes_max);
    }
}
