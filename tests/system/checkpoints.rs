//! One result, however the work is split, stopped and resumed.

use super::{FULL_DISK, Job};
use std::time::{Duration, Instant};

const SCRIPT: &str = r#"
use std.graphs
param noise = 0.5
let M = mesh(letters, h = 1)
prior scale ~ lognormal(0, sd = 0.2)
prior u on M ~ matern(range = 3, sd = 0.5)
solve p on M { p - div(exp(u) * grad(p)) = read_table("source.csv").size[1] * x }
observe o ~ normal(p(vertices(letters)), sd = noise)
observe direct ~ normal(scale * u(vertices(letters)), sd = noise)
study runs for trial in 1..4 {
  infer post { given o = simulate().o; using pcn(steps = 3000, chains = 2) }
  record centre = mean(integral(post.u))
}
let truth = simulate()
infer by_pcn { given o = truth.o; using pcn(steps = 8000, chains = 3) }
infer by_hmc { given o = truth.o; using hmc(ess = 200, rhat = 1.03) }
infer by_exact { given direct = truth.direct; using exact(ess = 100, rhat = 1.05) }
infer by_enkbf { given o = truth.o; using enkbf() }
print runs, mean(by_pcn.u), sd(by_hmc.p), quantile(by_exact.u, 0.1), mean(by_enkbf.u), log_evidence(by_exact)
"#;
const KEEP: &str = "--json --checkpoint kept --checkpoint-every 0";

fn job() -> Job {
    let job = Job::new(SCRIPT);
    job.write("source.csv", "size\n3\n");
    job
}

fn written(job: &Job) -> Vec<std::path::PathBuf> {
    job.files("kept").into_iter().filter(|path| path.extension().is_some_and(|ending| ending == "kirch")).collect()
}

#[test]
fn the_seed_decides_the_result_and_threads_do_not() {
    let job = job();
    let expected = job.run("--json --threads 1");
    assert_eq!(job.run("--json --threads 3"), expected);
    assert_ne!(job.run("--json --seed 1"), expected);
}

#[test]
fn killed_runs_resume_to_the_same_result() {
    let (job, start) = (job(), Instant::now());
    let (expected, duration) = (job.run("--json"), start.elapsed());
    for share in 1..=12 {
        let mut child = job.command("", KEEP).spawn().unwrap();
        std::thread::sleep(duration * share / 24);
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    assert_eq!(job.run(KEEP), expected);

    // A finished run does no work again.
    let stamps = || written(&job).iter().map(|path| path.metadata().unwrap().modified().unwrap()).max();
    let before = stamps();
    assert_eq!((job.run(KEEP), stamps()), (expected.clone(), before));

    for (at, path) in written(&job).iter().enumerate().step_by(2) {
        let bytes = std::fs::read(path).unwrap();
        std::fs::write(path, &bytes[..bytes.len() * (at % 5) / 5]).unwrap();
    }
    assert_eq!(job.run(KEEP), expected);
}

#[test]
fn changes_never_meet_a_stale_result() {
    let job = job();
    let mut earlier = job.run(KEEP);
    let changes: [(&str, &dyn Fn()); 4] = [
        ("--set noise=0.6", &|| {}),
        ("--seed 5", &|| {}),
        ("", &|| job.write("source.csv", "size\n4\n")),
        ("", &|| job.write("job.kh", &SCRIPT.replace("range = 3", "range = 2"))),
    ];
    for (arguments, change) in changes {
        change();
        let resumed = job.run(&format!("{KEEP} {arguments}"));
        assert!(resumed == job.run(&format!("--json {arguments}")) && resumed != earlier, "{arguments}");
        earlier = resumed;
    }
}

#[test]
fn a_full_disk_is_an_error_and_spoils_nothing() {
    let job = job();
    let (status, _, notes) = job.output(FULL_DISK, KEEP);
    assert!(status == Some(1) && notes.contains("cannot be written"), "{notes}");
    assert_eq!(job.run(KEEP), job.run("--json"));
}

#[test]
fn shards_leave_nothing_to_do() {
    let job = job();
    for shard in [2, 3, 1] {
        assert_eq!(job.run(&format!("--json --checkpoint kept --shard {shard}/3")), "");
    }
    let count = written(&job).len();
    assert_eq!(job.run("--json --checkpoint kept"), job.run("--json"));
    assert_eq!(written(&job).len(), count);
}

#[test]
fn an_interrupted_chain_is_saved() {
    let job = Job::new(
        "prior a ~ normal(0, sd = 1); observe o ~ normal(a, sd = 1); save \"\" to \"started.txt\"
         infer post { given o = 1; using pcn(steps = 1e12, chains = 1) }",
    );
    let child = job.command("", "--checkpoint kept").spawn().unwrap();
    while !job.path("started.txt").exists() {
        std::thread::sleep(Duration::from_millis(10));
    }
    std::thread::sleep(Duration::from_millis(500));
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
    assert_eq!(written(&job).len(), 1);
}

#[test]
fn a_study_writes_its_files_again_unless_they_are_as_it_left_them() {
    let job = Job::new("param k = 1\nstudy s for a in [1, 2] { save k * a to text(a) + \".json\"; record v = a }");
    for (arguments, file, expected) in
        [("", "2.json", "2"), ("--set k=10", "2.json", "20"), ("", "2.json", "2"), ("--out b", "b/1.json", "1")]
    {
        job.run(&format!("{KEEP} {arguments}"));
        assert_eq!(job.read(file).trim(), expected);
    }
}

#[test]
fn folders_with_one_script_share_checkpoints_but_not_rows() {
    let job = Job::new(
        r#"study s for k in [1, 2] { record v = read_table(text(k) + ".csv").size[1] }
        print s.v"#,
    );
    job.shell(
        "mkdir a b; cp job.kh a; cp job.kh b
         for k in 1 2; do printf 'size\\n1%s\\n' $k > a/$k.csv; printf 'size\\n2%s\\n' $k > b/$k.csv; done",
    );
    let run = |folder: &str| {
        let mut command = std::process::Command::new(super::KIRCH);
        command.arg("run").arg(job.path(folder).join("job.kh")).arg("--checkpoint").arg(job.path("kept"));
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    assert_eq!([run("a"), run("b")], ["[11, 12]\n", "[21, 22]\n"]);

    // Neither has displaced the other's rows.
    let latest = || written(&job).iter().map(|path| path.metadata().unwrap().modified().unwrap()).max();
    let before = latest();
    assert_eq!([run("a"), run("b")], ["[11, 12]\n", "[21, 22]\n"]);
    assert_eq!(latest(), before);
}

#[test]
fn an_unwritable_checkpoint_folder_is_found_before_any_work() {
    let job = Job::new("print 1");
    job.write("file", "");
    for folder in ["file", "file/inside"] {
        let (status, printed, notes) = job.output("", &format!("--checkpoint {folder}"));
        assert!(status == Some(1) && printed.is_empty(), "{printed}");
        assert!(notes.contains(&format!("{folder} cannot be written")), "{notes}");
    }
}
