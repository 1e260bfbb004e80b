//! Random small models with wild scales, against references that share no code with Kirch. Each is right, or refused.
//! `SWEEP=1000 cargo test --release --test system sweep` tries more of them.

mod gaussian;
mod quadrature;

use kirch::simd::{Random, fill_normal, seeded};
use kirch::{Console, Options, Session};
use rand::RngExt;
use std::sync::{Arc, Mutex};

/// Keeps the warnings, which are the verdicts that do not vouch for a result.
#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Console for Warnings {
    fn print(&self, _: &str) {}

    fn warn(&self, text: &str) {
        self.0.lock().unwrap().push(text.into());
    }
}

/// A figure that a script computes, and what it should be.
struct Expectation {
    expression: String,
    value: f64,
    tolerance: f64,
}

struct Case {
    /// Ends with `infer post`.
    script: String,
    expectations: Vec<Expectation>,
}

impl Case {
    fn expect(&mut self, expression: &str, value: f64, tolerance: f64) {
        self.expectations.push(Expectation { expression: expression.into(), value, tolerance });
    }

    /// The figures, or why Kirch does not vouch for them.
    fn figures(&self) -> Result<Vec<f64>, String> {
        let expressions: Vec<&str> = self.expectations.iter().map(|one| one.expression.as_str()).collect();
        let script = format!("{}\nlet figures = concat({})", self.script, expressions.join(", "));
        let warnings = Arc::new(Warnings::default());
        let mut session = Session::new(Options::default(), warnings.clone());
        session.run("sweep", &script).map_err(|error| error.to_string())?;
        match warnings.0.lock().unwrap().iter().find(|warning| warning.contains("NOT C")) {
            Some(warning) => Err(warning.clone()),
            None => Ok(session.value("figures").unwrap().numbers().unwrap()),
        }
    }
}

/// Runs `count` cases, of which no more than `refusable` may be refused.
fn sweep(count: u64, refusable: f64, case: impl Fn(u64, &mut Random) -> Case) {
    let count = std::env::var("SWEEP").map_or(count, |count| count.parse().unwrap());
    let mut refusals = Vec::new();
    let mut mistakes = Vec::new();
    for seed in 0..count {
        let case = case(seed, &mut seeded(seed));
        match case.figures() {
            Err(reason) => refusals.push(format!("seed {seed}: {reason}\n{}", case.script)),
            Ok(figures) => {
                for (found, Expectation { expression, value, tolerance }) in figures.iter().zip(&case.expectations) {
                    if found.is_nan() || (found - value).abs() > *tolerance {
                        mistakes.push(format!("seed {seed}: {expression} is {found}, not {value}\n{}", case.script));
                    }
                }
            }
        }
    }
    println!("{} of {count} refused\n{}", refusals.len(), refusals.join("\n\n"));
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n\n"));
    assert!(refusals.len() as f64 <= refusable * count as f64, "too many were refused");
}

fn log_uniform(random: &mut Random, low: f64, high: f64) -> f64 {
    random.random_range(low.ln()..high.ln()).exp()
}

fn normal(random: &mut Random) -> f64 {
    let mut value = [0.0];
    fill_normal(random, &mut value);
    value[0]
}

/// A covariate as data have them: centred, years, northings or Unix time.
fn covariate(random: &mut Random, count: usize) -> Vec<f64> {
    let (offset, spread) = [(0.0, 1.0), (2020.0, 5.0), (5.2e6, 1e4), (1.7e9, 8e4)][random.random_range(0..4)];
    (0..count).map(|_| offset + spread * random.random_range(-1.0..1.0)).collect()
}
