//! Signals, sent while a script waits for a pipe. Like a dense factorisation, that call never looks at the flag.

use super::{Job, wait_until};
use std::fs::File;
use std::io::Write;
use std::process::Child;

fn waiting(before: &str, signal: &str) -> (Job, Child, File) {
    let job = Job::new(r#"let T = read_table("pipe.csv"); save T to "done.csv""#);
    job.shell("mkfifo pipe.csv");
    let child = job.command(before, "").spawn().unwrap();
    let pipe = File::options().write(true).open(job.path("pipe.csv")).unwrap();
    job.shell(&format!("kill -{signal} {}", child.id()));
    (job, child, pipe)
}

#[test]
fn one_signal_ends_a_call_that_never_looks_up() {
    for signal in ["TERM", "INT"] {
        let (_job, mut child, _pipe) = waiting("", signal);
        wait_until(|| child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(130), "{signal}");
    }
}

#[test]
fn a_hangup_that_is_ignored_stays_ignored() {
    let (job, mut child, mut pipe) = waiting("trap '' HUP", "HUP");
    // More than a pipe holds, so the script has run on well past the signal.
    pipe.write_all(format!("size\n{}", "3\n".repeat(200_000)).as_bytes()).unwrap();
    drop(pipe);
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert!(job.path("done.csv").exists());
}
