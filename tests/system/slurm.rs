//! What `kirch submit` asks of `sbatch`, which here is a script that notes its arguments.

use super::{Job, KIRCH};
use std::process::{Command, Output};

/// Like the real one, it prints no job id when it is told to be quiet.
const SBATCH: &str = r#"#!/bin/sh
cat > /dev/null
echo "$* $SBATCH_ARRAY_INX" >> calls
case " $* " in *" --quiet "* | *" -Q"*) ;; *) echo $((100 + $(wc -l < calls))) ;; esac
"#;

fn submit(options: &str) -> (Job, Output) {
    let job = Job::new("print 1");
    job.write("sbatch", SBATCH);
    job.shell("chmod +x sbatch");
    let line = format!("PATH=\"$PWD:$PATH\" exec \"$0\" submit job.kh --tasks 4 -- {options}");
    let mut command = Command::new("sh");
    command.args(["-c", &line, KIRCH]).env("SBATCH_ARRAY_INX", "7-9").current_dir(job.path(""));
    let output = command.output().unwrap();
    (job, output)
}

#[test]
fn a_throttle_goes_to_the_shards_alone() {
    for options in ["--array=1-4%2", "--array 1-4%2", "-a 1-4%2", "-a1-4%2 -Qv", "--quiet --arr=%2"] {
        let (job, output) = submit(&format!("--time=5 {options}"));
        assert!(output.status.success(), "{options}");
        let calls = job.read("calls");
        let (shards, assembler) = calls.split_once('\n').unwrap();
        assert!(shards.contains("--time=5") && shards.contains(" --array=1-4%2 "), "{shards}");
        assert!(assembler.contains("--time=5") && assembler.contains("afterany:101"), "{assembler}");
        assert!(!assembler.contains("%2") && !assembler.contains("7-9"), "{assembler}");
    }
}

#[test]
fn options_that_would_lose_work_submit_nothing() {
    for (options, cause) in [("--array=0-9", "does not fit"), ("--output=none/x.log", "does not exist")] {
        let (job, output) = submit(options);
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause));
        assert!(!job.path("calls").exists());
    }
}

#[test]
fn the_named_file_is_the_one_that_slurm_writes() {
    for options in ["--output=run-%j.txt", "-o run-%j.txt"] {
        let (_, output) = submit(options);
        assert!(String::from_utf8_lossy(&output.stdout).ends_with("prints to run-102.txt\n"));
    }
}
