//! Each unknown has random numbers of its own, and a saved session has those of the REPL.

use super::Job;

fn independent(a: &str, b: &str) -> String {
    format!("assert abs(sd(sample({a} - {b}, n = 4000)) - sqrt(2)) < 0.1")
}

#[test]
fn names_that_look_alike_are_independent() {
    let priors = "prior a ~ normal(0, sd = 1); prior a__1 ~ normal(0, sd = 1); let s = simulate()";
    Job::new(&format!("{priors}\n{}\nassert s.a != s.a__1", independent("a", "a__1"))).run("");
}

#[test]
fn a_name_is_independent_of_the_one_that_it_hides() {
    let job = Job::new(&format!("use \"lib.kh\"\nprior a ~ normal(0, sd = 1)\n{}", independent("a", "hidden")));
    job.write("lib.kh", "prior a ~ normal(0, sd = 1); let hidden = a");
    job.run("");
    let typed = format!("prior a ~ normal(0, sd = 1)\nprior a ~ normal(a, sd = 1)\n{}", independent("a", "0"));
    assert_eq!(job.repl(&typed).1, "");
}

#[test]
fn a_saved_session_prints_what_the_repl_did() {
    let job = Job::new("");
    let (printed, _) = job.repl(
        "let width = 1
         prior a ~ normal(0, sd = width)
         prior a__1 ~ student(0, scale = 1)
         observe o ~ student(a + a__1, scale = 1)
         print simulate(seed = 1).a
         infer post { given o = 1; using pcn(steps = 200) }
         print mean(post.a), simulate().o
         let width = 2
         print simulate(seed = 1).a / 2
         infer post { given o = 1; using pcn(steps = 200) }
         print mean(post.a), simulate().a__1
         prior b ~ normal(0, sd = 1)
         prior b ~ normal(b, sd = 1)
         print simulate().b
         :save first.kh",
    );
    let lines: Vec<&str> = printed.lines().collect();
    assert!(lines.len() == 5 && lines[0] == lines[2], "{printed}");
    job.shell("cp first.kh job.kh");
    assert_eq!(job.run(""), printed);

    let (again, _) = job.repl(":load first.kh\nprior a__2 ~ normal(0, sd = 1)\nprint simulate().a__2\n:save second.kh");
    job.shell("cp second.kh job.kh");
    assert!(again.starts_with(&printed));
    assert_eq!(job.run(""), again);
}
