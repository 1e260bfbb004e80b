//! Random statements over every builtin. What the checker accepts may fail on its values, but never on its types,
//! and never by a panic. `STATEMENTS=1000000` makes it a long run.

use super::session;
use rand::RngExt;
use rand::seq::IndexedRandom;

const START: &str = r#"
use std.graphs
let n0 = 0; let n1 = 1; let n2 = 2; let n3 = 3; let half = 0.5; let minus = -1; let tiny = 1e-300; let huge = 1e300
let one = [1]; let three = [1, 2, 3]; let signs = [-1, 0, 1]; let mask = three > 1; let square = identity(3)
let word = "a"; let words = ["a", "b", "a"]; let rule = "xy"
let G = star(3); let ring = circle(1); let M = mesh(G, h = 0.4); let P = mesh(rectangle(1, 1), h = 0.5); let D = disc(1)
let hub = G.hub; let tips = leaves(G); let arm = edges(G)[1]; let inside = point(arm, 0.5); let rim = boundary(P)
let formula = x; let known = field(x, M); let flat = field(1 + y, P); let along = distance(G, hub)
let T = table(a = three, b = words)
operator L = 1 - laplace
prior a ~ normal(0, sd = 1); prior b ~ lognormal(0, sd = 1, size = 3)
let law = normal(a, sd = b); let fields = matern(range = 1, sd = 1); let method = laplace()
prior u on M ~ fields
solve p on M { p - div(exp(u) * grad(p)) = x }
observe o ~ normal(u(tips) + a, sd = 1)
let state = simulate()
infer post { given o = three; using exact(draws = 20) }
let da = post.a; let du = post.u; let dp = post.p; let dv = post.o; let figure = plot(known); let figures = [figure, figure]
"#;

struct Writer {
    random: kirch::simd::Random,
    /// Each name with the description of its type.
    names: Vec<(String, String)>,
}

impl Writer {
    fn one_of<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.choose(&mut self.random).unwrap()
    }

    /// Mostly a value of a kind that the declaration `kinds` names.
    fn value(&mut self, kinds: &str) -> String {
        let kinds = kinds.replace("values", "number|vector|field|matrix").replace("field_", "");
        let kind = self.one_of(&kinds.rsplit(' ').next().unwrap().split('|').collect::<Vec<_>>());
        let fitting: Vec<_> = self.names.iter().filter(|(_, ty)| ty.contains(kind)).collect();
        match fitting.choose(&mut self.random) {
            _ if kind.starts_with('"') => kind.into(),
            Some((name, _)) if self.random.random_bool(0.93) => name.clone(),
            _ => self.names.choose(&mut self.random).unwrap().0.clone(),
        }
    }

    fn call(&mut self) -> String {
        let builtins: Vec<_> = kirch::runtime::builtins::all().collect();
        let head = builtins.choose(&mut self.random).unwrap().signature.split(" -> ").next().unwrap();
        let Some((name, parameters)) = head.split_once('(') else { return head.into() };
        let mut arguments = Vec::new();
        for (parameter, kinds) in parameters.trim_end_matches(')').split(", ").filter_map(|part| part.split_once(": "))
        {
            let (kinds, is_optional) = kinds.split_once(" = ").map_or((kinds, false), |(kinds, _)| (kinds, true));
            let parameter =
                if parameter.starts_with('.') { self.one_of(&["a", "b", "u", "p", "o"]) } else { parameter };
            if !is_optional || self.random.random_bool(0.25) {
                arguments.push(format!("{parameter} = {}", self.value(kinds)));
            }
        }
        format!("{name}({})", arguments.join(", "))
    }

    fn expression(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| self.value("values|operator"));
        match self.random.random_range(0..14) {
            0..3 => format!("{a} {} {b}", self.one_of(&["+", "-", "*", "/", "^", "<", "==", "..", "and"])),
            3 => format!("if {} > 0 then {a} else {b}", self.value("values")),
            4 => format!("{}({})", self.value("field"), self.value("point")),
            5 => format!("{}[{a}]", self.value("vector|matrix|points|edges|list")),
            6 => format!("[{}, {}]", self.value("any"), self.value("any")),
            7 => format!(
                "{}.{}",
                self.value("state|posterior|table|graph"),
                self.one_of(&["a", "b", "u", "p", "o", "hub"])
            ),
            _ => self.call(),
        }
    }

    fn statement(&mut self, name: &str) -> String {
        let [a, b, c] = [(); 3].map(|()| self.value("number|field"));
        let (mesh, law) = (self.value("mesh"), self.value("distribution"));
        match self.random.random_range(0..24) {
            0 => format!("prior {name} ~ {law}"),
            1 => format!("prior {name} on {mesh} ~ {law}"),
            2 | 3 => {
                let term = self.one_of(&["U", "U^3", "exp(U)", "1"]).replace('U', name);
                let subject = self.one_of(&["U", "flux(U)", "flux(U) - U"]).replace('U', name);
                let (operator, at) = (self.value("operator"), self.value("point"));
                format!("solve {name} on {mesh} {{ {operator}({name}) + {a} * {term} = {b}; {subject} = {c} at {at} }}")
            }
            4 => {
                let method = self.one_of(&[
                    "laplace(draws = 9)",
                    "pcn(steps = 40)",
                    "auto(chains = 1, draws = 9)",
                    "enkbf(members = 20)",
                ]);
                format!(
                    "observe seen{name} ~ {law}\ninfer {name} {{ given seen{name} = simulate().seen{name}; using {method} }}"
                )
            }
            5 => {
                let ending = self.one_of(&["csv", "json", "geojson", "vtk", "svg", "md", "zarr", "html"]);
                format!("save {} to out + \"/file.{ending}\"", self.value("values|table|figure|posterior|points|graph"))
            }
            6 | 7 => format!("{}{}", self.one_of(&["print ", ""]), self.value("any")),
            _ => format!("let {name} = {}", self.expression()),
        }
    }
}

/// How many statements ran, and the faults that were found.
fn explore(seed: u64) -> (usize, Vec<String>) {
    let (mut session, out) = (session(), tempfile::tempdir().unwrap());
    session.run("start", &format!("{START}let out = {:?}", out.path())).unwrap();
    let own = session
        .checker()
        .visible()
        .filter(|binding| binding.origin == kirch::check::Origin::Script && binding.name != "out");
    let names = own.map(|binding| (binding.name.clone(), session.type_of(&binding.name).unwrap())).collect();
    let (mut writer, mut ran, mut faults) = (Writer { random: kirch::simd::seeded(seed), names }, 0, Vec::new());
    let is_type_error = regex::Regex::new(
        "expected .*, found.*|does not work on|no value of its own|has not been computed|has no index",
    )
    .unwrap();
    let mut history = String::new();
    for name in (0..250).map(|count| format!("v{count}")) {
        let (statement, mut trial) = (writer.statement(&name), session.clone());
        if session.clone().check("generated", &statement).is_err() {
            continue;
        }
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| trial.run("generated", &statement))) {
            Ok(Ok(())) => {
                writer.names.extend(trial.type_of(&name).ok().map(|ty| (name, ty)));
                (session, ran) = (trial, ran + 1);
                history += &format!("{statement}\n");
            }
            Ok(Err(error)) => faults.extend(
                is_type_error
                    .find(&error.to_string())
                    .map(|cause| format!("{}: {statement} (seed {seed})", cause.as_str())),
            ),
            Err(_) => faults.push(format!("panic: {statement} (seed {seed})")),
        }
    }
    if !faults.is_empty() {
        println!("seed {seed} ran:\n{history}");
    }
    (ran, faults)
}

#[test]
fn checked_statements_neither_panic_nor_meet_a_wrong_type() {
    use rayon::prelude::*;
    let count: u64 = std::env::var("STATEMENTS").map_or(5000, |count| count.parse().unwrap());
    let (ran, faults): (Vec<usize>, Vec<_>) = (0..count / 250).into_par_iter().map(explore).unzip();
    let (ran, faults) = (ran.iter().sum::<usize>(), faults.concat());
    println!("{ran} of {count} statements ran to their end");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(ran as u64 > count / 5);
}
