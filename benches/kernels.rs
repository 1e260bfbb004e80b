//! Timings from inside the library, on one thread. `benches/run.py` calls this, and sets them beside the peers'.
//!
//! `kernels term FILE` times the script's random name `timed` and its gradient; `kernels script FILE` times running
//! the script; `kernels update` times an ensemble update. Each prints seconds.

use faer::{Col, Mat};
use kirch::ir::{Plan, Term, derive, walk};
use kirch::simd::{fill_normal, seeded};
use kirch::{Options, STACK_BYTES, Session, Silent, Value};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

/// The median over a second's runs.
fn seconds(mut work: impl FnMut()) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed().as_secs_f64() < 1.0 {
        let before = Instant::now();
        work();
        times.push(before.elapsed().as_secs_f64());
    }
    kirch::stats::summary::quantile(&mut times, 0.5)
}

fn run(path: &str) -> Session {
    let mut session =
        Session::new(Options { out: Path::new(path).with_file_name("out"), ..Options::default() }, Arc::new(Silent));
    session.run_file(Path::new(path)).unwrap();
    session
}

fn term(path: &str) -> Vec<f64> {
    let session = run(path);
    let Some(Value::Quantity(timed)) = session.value("timed") else { panic!("the script has no `timed`") };
    let latents = walk::latents(std::slice::from_ref(&timed.term));
    let gradient = Term::concat(derive::adjoint(&timed.term, &Term::number(1.0), &latents));
    let mut z = vec![0.0; gradient.len];
    fill_normal(&mut seeded(1), &mut z);
    let outputs = [timed.term.clone(), gradient];
    let time = |count: usize| {
        let mut plan = Plan::new(&outputs[..count], &latents).unwrap();
        plan.run(&z).unwrap();
        seconds(|| plan.run(&z).unwrap())
    };
    vec![time(1), time(2)]
}

fn update() -> f64 {
    let random = |seed: u64| {
        let mut values = vec![0.0; 200_000];
        fill_normal(&mut seeded(seed), &mut values);
        Mat::from_fn(1000, 200, |row, column| values[1000 * column + row])
    };
    let (members, residuals) = (random(1), random(2));
    seconds(|| {
        let update = kirch::infer::enkbf::Update::new(residuals.clone(), &members).unwrap();
        update.apply(1.0, &mut Col::zeros(1000), &mut members.clone());
    })
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_BYTES).build().unwrap();
    pool.install(|| match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["term", path] => println!("{:?}", term(path)),
        ["script", path] => println!("{:?}", [seconds(|| drop(run(path)))]),
        ["update"] => println!("{:?}", [update()]),
        _ => println!("run benches/run.py"),
    });
}
