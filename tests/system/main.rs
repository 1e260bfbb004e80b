//! Tests that need more than a script and its output.

mod allocation;
mod calibration;
mod checkpoints;
mod ensembles;
mod exports;
mod generated;
mod groups;
mod layering;
mod limits;
mod maps;
mod names;
mod networks;
mod saving;
mod signals;
mod slurm;
mod stores;
mod studies;
mod sweep;
mod tables;
mod terminal;

use kirch::{Options, Session, Silent};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

const KIRCH: &str = env!("CARGO_BIN_EXE_kirch");

fn session() -> Session {
    Session::new(Options::default(), Arc::new(Silent))
}

/// A scratch folder with a script `job.kh` in it.
struct Job(tempfile::TempDir);

impl Job {
    fn new(script: &str) -> Self {
        let job = Self(tempfile::tempdir().unwrap());
        job.write("job.kh", script);
        job
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn files(&self, folder: &str) -> Vec<PathBuf> {
        std::fs::read_dir(self.path(folder)).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }

    /// `kirch run job.kh ARGUMENTS`, after some commands of the shell.
    fn command(&self, before: &str, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{before}\nexec \"$0\" run job.kh {arguments}"), KIRCH]);
        command.current_dir(self.0.path()).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn output(&self, before: &str, arguments: &str) -> (Option<i32>, String, String) {
        let Output { status, stdout, stderr } = self.command(before, arguments).output().unwrap();
        (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
    }

    fn run(&self, arguments: &str) -> String {
        let (status, printed, notes) = self.output("", arguments);
        assert_eq!(status, Some(0), "{notes}");
        printed
    }

    /// Replaces the script, runs it, and expects it to fail with `cause`.
    fn refuses(&self, script: &str, cause: &str) {
        self.write("job.kh", script);
        let (status, _, notes) = self.output("", "");
        assert!(status == Some(1) && notes.contains(cause), "{script}\ngave {notes}");
    }

    fn shell(&self, commands: &str) {
        let status = Command::new("sh").args(["-ec", commands]).current_dir(self.0.path()).status().unwrap();
        assert!(status.success(), "{commands}");
    }

    /// Pipes lines to the REPL, and gives what it prints and notes.
    fn repl(&self, lines: &str) -> (String, String) {
        self.write("typed", lines);
        let typed = std::fs::File::open(self.path("typed")).unwrap();
        let output = Command::new(KIRCH).current_dir(self.0.path()).stdin(typed).output().unwrap();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }
}

/// The limit only keeps a failure from hanging.
fn wait_until(mut is_done: impl FnMut() -> bool) {
    const MOST_LOOKS: usize = 6000;
    for _ in 0..MOST_LOOKS {
        if is_done() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("it never happened");
}

/// Makes writes fail past a few hundred bytes, as on a full disk.
const FULL_DISK: &str = "trap '' XFSZ; ulimit -f 1";

#[test]
fn wrong_usage_exits_with_2() {
    let job = Job::new("param a = 1\nassert a == 1");
    let statuses =
        ["", "--set a=2", "--set b=2", "--threads 0", "--shard 1/2"].map(|arguments| job.output("", arguments).0);
    assert_eq!(statuses, [0, 1, 2, 2, 2].map(Some));
}
