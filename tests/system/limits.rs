//! Input past each limit of docs/limits.md is refused within a cap on memory and on CPU time.

use super::Job;

const CAPS: &str = "ulimit -d 1500000; ulimit -t 20";

fn refuses(job: &Job, cause: &str) {
    let (status, _, notes) = job.output(CAPS, "--threads 1");
    assert!(status == Some(1) && notes.contains(cause), "{status:?}, {cause}: {notes}");
}

#[test]
fn scripts_past_a_limit_are_refused() {
    let chain = |count: usize, first: &str, next: &dyn Fn(usize) -> String| {
        first.to_string() + &(1..count).map(next).collect::<String>()
    };
    let model = "prior a ~ normal(0, sd = 1, size = 1e5); observe o ~ normal(sum(a), sd = 1)\n";
    let cases = [
        ("(".repeat(100_000), "limit of 100"),
        ("1 + ".repeat(100_000) + "1", "more than 1000"),
        ("-".repeat(100_000) + "1", "more than 1000"),
        ("if true then 1 else ".repeat(100_000) + "1", "more than 1000"),
        (chain(60, "fn f0(t) = t\n", &|k| format!("fn f{k}(t) = f{0}(f{0}(t))\n", k - 1)), "too large"),
        (
            chain(20_000, "prior a0 ~ normal(0, sd = 1)\n", &|k| format!("let a{k} = sin(a{})\n", k - 1)),
            "more than 5000",
        ),
        (chain(60, "let t0 = \"ab\"\n", &|k| format!("let t{k} = t{0} + t{0}\n", k - 1)), "bytes of text"),
        ("let v = 1..1e9".into(), "limit of 100,000,000"),
        ("let m = identity(1e5)".into(), "entries of a matrix"),
        ("prior a ~ normal(0, cov = identity(9000))".into(), "entries of a matrix"),
        ("use std.graphs\nlet G = grid(5000, 5000)".into(), "limit of 5,000,000"),
        ("let M = mesh(interval(0, 1), h = 1e-8)".into(), "limit of 20,000,000"),
        ("let M = mesh(rectangle(1, 1), h = 1e-4)".into(), "limit of 4,000,000"),
        ("solve p on mesh(interval(0, 1), h = 1) { ((1 - laplace)^1e6)(p) = 1 }".into(), "32"),
        ("study s for a in 1..1e4, b in 1..1e4 { record c = 1 }".into(), "limit of 1,000,000"),
        (format!("{model}let d = sample(a, n = 1e9)"), "10,000,000"),
        (format!("{model}infer post {{ given o = 1; using pcn(chains = 1e4) }}"), "256"),
        (format!("{model}infer post {{ given o = 1; using pcn(steps = 1e8, draws = 1e7) }}"), "keep fewer draws"),
    ];
    for (script, cause) in cases {
        refuses(&Job::new(&script), cause);
    }
}

#[test]
fn files_past_a_limit_are_refused() {
    let job = Job::new("let T = read_table(\"huge.csv\")");
    let grow = |name: &str| std::fs::File::create(job.path(name)).and_then(|file| file.set_len(3 << 30)).unwrap();
    grow("huge.csv");
    refuses(&job, "limit of 2,048 MB");
    grow("job.kh");
    refuses(&job, "limit of 16 MB");

    job.write("deep.geojson", &r#"{"type":"GeometryCollection","geometries":["#.repeat(100_000));
    job.write("deep.graphml", &"<graph>".repeat(3_000_000));
    for (name, cause) in [("deep.geojson", "recursion limit"), ("deep.graphml", "deep.graphml")] {
        job.write("job.kh", &format!("let G = read_graph(\"{name}\")"));
        refuses(&job, cause);
    }
}
