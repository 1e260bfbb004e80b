//! The REPL in a pseudo-terminal.

use super::{Job, KIRCH};
use rexpect::session::{PtySession, spawn_command};
use std::path::Path;

fn start(home: &Path, no_colour: &str) -> PtySession {
    let mut command = std::process::Command::new(KIRCH);
    command.current_dir(home).env("XDG_STATE_HOME", home).env("TERM", "xterm").env("NO_COLOR", no_colour);
    let mut repl = spawn_command(command, Some(30_000)).unwrap();
    repl.exp_string("kirch> ").unwrap();
    repl
}

/// Types keys, waits for `answer`, and returns what came before it.
fn type_in(repl: &mut PtySession, keys: &str, answer: &str) -> String {
    repl.send(keys).and_then(|_| repl.flush()).unwrap();
    repl.exp_string(answer).unwrap()
}

/// The line editor turns bracketed paste on just before it prompts for a new input.
const READY: &str = "\x1b[?2004h";

fn enter(repl: &mut PtySession, keys: &str, answer: &str) {
    let shown = type_in(repl, &format!("{keys}\r"), READY);
    assert!(shown.contains(answer), "{keys:?} gave {shown:?}");
}

#[test]
fn a_session_with_completion_errors_redefinition_and_interruption() {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("readings.csv"), "depth\n321\n").unwrap();
    let repl = &mut start(home.path(), "");
    enter(repl, "let width = 2", "\x1b[1;35mlet");
    enter(repl, "prior height ~ normal(0, sd = wid\t)", "normal(mean = 0");
    enter(repl, "observe o ~ normal(height, sd = 2)", "");
    enter(repl, "infer post {\r  given o = 3000\r}", "closed form");
    enter(repl, "quantile(post.he\t, lev\t0.5)", "1500");
    enter(repl, "read_table(\"rea\t\").depth", "321");
    enter(repl, "widht", "did you mean `width`?");
    enter(repl, "let width = 6", "");
    enter(repl, "mean(post.height)", "out of date");

    type_in(repl, "infer post { given o = 1; using pcn(steps = 1e12) }\r", "0%");
    repl.send_control('c').unwrap();
    repl.exp_string("interrupted").and_then(|_| repl.exp_string(READY)).unwrap();
    enter(repl, "mean(post.height)", "1500");
    enter(repl, "\x1b[200~infer post {\n  given o = 3000\n}\nmean(post.height)\x1b[201~", "2700");
    enter(repl, "111 * 7", "777");
    repl.send_control('d').and_then(|()| repl.exp_eof()).unwrap();

    let repl = &mut start(home.path(), "1");
    let shown =
        type_in(repl, "\x1b[A\r", "777") + &repl.exp_string(READY).unwrap() + &type_in(repl, "nothing\r", READY);
    assert!(
        shown.contains("unknown name") && !regex::Regex::new(r"\x1b\[[\d;]*m").unwrap().is_match(&shown),
        "{shown:?}"
    );
}

#[test]
fn lines_that_arrive_at_once_all_run() {
    let home = tempfile::tempdir().unwrap();
    let repl = &mut start(home.path(), "1");
    let lines = "let first = 111\rfn scaled(t) = {\n\t\tlet s = 7\n\t\ts * t\n}\rprint scaled(first)\r";
    type_in(repl, lines, "777");
}

#[test]
fn ctrl_c_gives_the_prompt_back_from_a_call_that_never_looks_up() {
    let job = Job::new("");
    job.shell("mkfifo pipe.csv");
    let repl = &mut start(job.0.path(), "1");
    job.write("job.kh", "let first = 111\nlet T = read_table(\"pipe.csv\")\nsave 1 to \"late.json\"");
    repl.send_line(":load job.kh").unwrap();
    // Opening the pipe waits for its reader, which then waits for good.
    let _pipe = std::fs::File::options().write(true).open(job.path("pipe.csv")).unwrap();
    repl.send_control('c').unwrap();
    repl.exp_string("interrupted").and_then(|_| repl.exp_string(READY)).unwrap();
    enter(repl, "first * 7", "777");
    assert!(!job.path("late.json").exists());
}

#[test]
fn sigterm_ends_a_waiting_repl() {
    let home = tempfile::tempdir().unwrap();
    let repl = &mut start(home.path(), "1");
    repl.process_mut().signal(rexpect::process::Signal::SIGTERM).unwrap();
    assert!(repl.exp_eof().unwrap().contains("interrupted"));
}
