//! `kirch submit`: a job array of shards, and a job that assembles them, through `sbatch`.

mod options;

use super::Job;
use crate::base::{Result, fault};
use options::Options;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// One word for a POSIX shell, whatever is in it.
fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', "'\\''"))
}

fn absolute(path: &Path) -> Result<String> {
    let whole = std::path::absolute(path).map_err(|error| fault!("{} cannot be resolved: {error}", path.display()))?;
    whole.to_str().map(String::from).ok_or_else(|| fault!("{} is not a UTF-8 path", whole.display()))
}

/// Later options win in `sbatch`: the user's override the defaults, but not what makes the two jobs fit together.
fn sbatch(defaults: &[String], users: &[String], fixed: &str, command: &str) -> Result<String> {
    let failed = |error: std::io::Error| {
        fault!("`sbatch` could not be run: {error}").hint("`kirch submit` works on the login node of a Slurm cluster")
    };
    let mut child = Command::new("sbatch")
        .args(defaults)
        .args(users)
        .args([fixed, "--parsable"])
        // It would make an array of the assembling job.
        .env_remove("SBATCH_ARRAY_INX")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(failed)?;
    // If it has refused its options and gone, its status says so.
    child.stdin.take().map(|mut script| writeln!(script, "#!/bin/sh\nexec {command}"));
    let output = child.wait_with_output().map_err(failed)?;
    let id = String::from_utf8_lossy(&output.stdout).trim().split(';').next().unwrap_or_default().to_string();
    if output.status.success() && id.parse::<u64>().is_ok() {
        Ok(id)
    } else {
        Err(fault!("`sbatch` did not accept the job"))
    }
}

pub fn submit(job: &Job, tasks: u32, users: &[String]) -> Result<String> {
    let options = Options::new(users, tasks)?;
    let stem = job.script.file.file_stem().unwrap_or_default().to_string_lossy();
    let checkpoint = absolute(&job.checkpoint.clone().unwrap_or_else(|| job.out.join(format!("{stem}.checkpoint"))))?;
    let (out, program) = (absolute(&job.out)?, std::env::current_exe().unwrap_or(PathBuf::from("kirch")));
    for folder in [&checkpoint, &out] {
        std::fs::create_dir_all(folder).map_err(crate::io::files::unwritable(Path::new(folder)))?;
    }
    crate::io::checkpoint::Folder(PathBuf::from(&checkpoint)).prepare()?;
    let mut words = vec![
        absolute(&program)?,
        "run".into(),
        absolute(&job.script.file)?,
        format!("--seed={}", job.seed),
        format!("--out={out}"),
    ];
    words.extend([format!("--checkpoint={checkpoint}"), format!("--checkpoint-every={}", job.checkpoint_every)]);
    words.extend(
        job.script
            .settings
            .iter()
            .map(|(name, value)| format!("--set={name}={value}"))
            .chain(job.json.then(|| "--json".into())),
    );
    let threads = job.threads.map_or("\"${SLURM_CPUS_PER_TASK:-1}\"".into(), |threads| threads.to_string());
    let command =
        format!("{} --threads={threads}", words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "));

    // In sbatch's file names, % starts a pattern.
    let (logs, result) = (checkpoint.replace('%', "%%"), format!("{out}/{stem}").replace('%', "%%"));
    let common = |files: [String; 2]| {
        [format!("--job-name=kirch-{stem}"), format!("--output={}", files[0]), format!("--error={}", files[1])]
            .into_iter()
            .chain(job.threads.map(|threads| format!("--cpus-per-task={threads}")))
            .collect::<Vec<_>>()
    };
    let shard = format!("{command} --shard=\"$SLURM_ARRAY_TASK_ID\"/{tasks}");
    let throttle = options.throttle.map_or(String::new(), |limit| format!("%{limit}"));
    let mut for_shards = options.shared.clone();
    // In one file, the shards would overwrite one another.
    if options.output.as_ref().is_some_and(|pattern| !pattern.to_string_lossy().contains('%')) {
        for_shards.push(format!("--output={logs}/shard-%a.log"));
    }
    let array = sbatch(
        &common([format!("{logs}/shard-%a.log"), format!("{logs}/shard-%a.log")]),
        &for_shards,
        &format!("--array=1-{tasks}{throttle}"),
        &shard,
    )?;
    // After any ending: the assembling run does whatever a lost shard left undone.
    let assembly = sbatch(
        &common([format!("{result}.out"), format!("{result}.log")]),
        &options.shared,
        &format!("--dependency=afterany:{array}"),
        &command,
    );
    let assembly = assembly.map_err(|fault| {
        fault.hint(format!(
            "the shards are job {array}; when they end, run the script with `--checkpoint {}`",
            quoted(&checkpoint)
        ))
    })?;
    let printed = match &options.output {
        Some(pattern) => options::expanded(pattern, &assembly),
        None => format!("{out}/{stem}.out"),
    };
    Ok(format!(
        "job {array}: {tasks} shards into {checkpoint}\njob {assembly}: assembles them, and prints to {printed}"
    ))
}
