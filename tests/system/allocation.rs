use super::session;

/// How often a whole run allocates, and its peak in bytes.
fn cost(model: &str, steps: usize) -> (u64, u64) {
    let script = format!(
        "use std.graphs
         let M = mesh(letters, h = 0.2)
         prior u on M ~ matern(range = 3, sd = 0.5)
         solve p on M {{ {model} }}
         observe o ~ normal(p(nodes(M)), sd = 1 + 0.03 * abs(p(nodes(M))))
         infer post {{ given o = simulate().o; using pcn(steps = {steps}, burn = 100, chains = 1, draws = 20) }}"
    );
    let measure = || allocation_counter::measure(|| session().run("script", &script).unwrap());
    // The first run fills the tables that a process makes once.
    let counted = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| (measure(), measure()).1);
    (counted.count_total, counted.bytes_max)
}

#[test]
fn a_pcn_step_allocates_nothing() {
    for model in
        ["p - div(exp(u) * grad(p)) = x", "((1 + u^2 - laplace)^1.5)(p) = x", "exp(u) * p + p^3 - laplace(p) = x"]
    {
        let (short, long) = (cost(model, 1000), cost(model, 3000));
        // The slack is for the verdict's text and the queues of the thread pool.
        assert!(long.0.abs_diff(short.0) < 20 && long.1.abs_diff(short.1) < 4096, "{model}: {short:?} {long:?}");
    }
}
