//! The command line.

mod examples;
mod signals;
mod slurm;
mod terminal;

use crate::base::{fault, interrupt};
use crate::runtime::{Console, Mode, Options};
use crate::session::{Error, STACK_BYTES, Session, help};
use clap::{Args, CommandFactory, Parser, Subcommand};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use terminal::Terminal;

/// Bayesian inverse problems on networks. Without a command, starts the REPL.
#[derive(Parser)]
#[command(name = "kirch", version)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script
    Run {
        #[command(flatten)]
        job: Job,
        /// Stay in the REPL afterwards
        #[arg(short, long)]
        interactive: bool,
        /// Do only share I of N of the combinations and chains, into the checkpoint folder
        #[arg(long, value_name = "I/N", requires = "checkpoint", conflicts_with = "interactive", value_parser = shard)]
        shard: Option<(usize, usize)>,
    },
    /// Check a script's syntax and types
    Check(Script),
    /// Show each posterior's IR, solver and method, without sampling
    Explain(Script),
    /// Run a script on a Slurm cluster: a job array of shards, and a job that assembles them
    Submit {
        #[command(flatten)]
        job: Job,
        /// The number of shards
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        tasks: u32,
        /// Options for sbatch, after `--`
        #[arg(last = true, value_name = "SBATCH OPTIONS")]
        sbatch: Vec<String>,
    },
    /// List the examples, or write one out
    Examples {
        name: Option<String>,
        /// The folder to write in
        #[arg(long, value_name = "DIR", default_value = ".")]
        out: PathBuf,
    },
    /// Print the reference of builtins, as Markdown
    Reference,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
struct Script {
    file: PathBuf,
    /// Override a `param`
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
}

#[derive(Args)]
struct Job {
    #[command(flatten)]
    script: Script,
    /// Seed for everything that states none of its own
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Threads to use; results do not depend on it [default: all for `run`; for `submit`, Slurm's CPUs per task, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The folder that `save` writes in
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Make each `print` one JSON array at full precision
    #[arg(long)]
    json: bool,
    /// Keep finished and running work here, and resume from it
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// Seconds between checkpoints of a running chain
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    checkpoint_every: u64,
}

fn setting(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("write NAME=VALUE".into())
}

fn shard(text: &str) -> Result<(usize, usize), String> {
    let parsed = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    parsed.filter(|&(index, count)| (1..=count).contains(&index)).ok_or("write I/N, with I from 1 to N".into())
}

impl Script {
    fn session(&self, options: Options, terminal: &Arc<Terminal>) -> Session {
        let mut session = Session::new(options, terminal.clone());
        self.settings.iter().for_each(|(name, value)| session.set(name, value));
        session
    }
}

fn run(job: &Job, interactive: bool, mode: Mode, terminal: &Arc<Terminal>) -> Result<(), Error> {
    let checkpoint_interval = std::time::Duration::from_secs(job.checkpoint_every);
    let out = if job.out.as_os_str() == "." { PathBuf::new() } else { job.out.clone() };
    let options =
        Options { seed: job.seed, out, json: job.json, mode, checkpoint: job.checkpoint.clone(), checkpoint_interval };
    let mut session = job.script.session(options.clone(), terminal);
    if interactive {
        session.supervise();
    }
    let outcome = session.run_file(&job.script.file);
    if !interactive || interrupt::is_ending() || matches!(outcome, Err(Error::Usage(_))) {
        return outcome;
    }
    outcome.unwrap_or_else(|error| terminal.fail(&error));
    repl(session, options, terminal)
}

fn repl(session: Session, options: Options, terminal: &Arc<Terminal>) -> Result<(), Error> {
    crate::repl::run(session, &|| Session::new(options.clone(), terminal.clone()), &**terminal, &|error| {
        terminal.fail(error)
    })
    .map_err(Error::Other)?;
    if interrupt::is_ending() { Err(Error::Other(interrupt::interrupted())) } else { Ok(()) }
}

fn perform(command: Option<Command>, terminal: &Arc<Terminal>) -> Result<(), Error> {
    match command {
        None => return repl(Session::new(Options::default(), terminal.clone()), Options::default(), terminal),
        Some(Command::Run { job, interactive, shard }) => {
            return run(
                &job,
                interactive,
                shard.map_or(Mode::Run, |(index, count)| Mode::Shard { index: index - 1, count }),
                terminal,
            );
        }
        Some(Command::Check(script)) => script
            .session(Options::default(), terminal)
            .check_file(&script.file)
            .map(|()| terminal.note(&format!("{}: no errors", script.file.display())))?,
        Some(Command::Explain(script)) => {
            script.session(Options { mode: Mode::Explain, ..Options::default() }, terminal).run_file(&script.file)?
        }
        Some(Command::Submit { job, tasks, sbatch }) => {
            job.script.session(Options::default(), terminal).check_file(&job.script.file)?;
            terminal.print(&slurm::submit(&job, tasks, &sbatch).map_err(Error::Other)?);
        }
        Some(Command::Examples { name: None, .. }) => terminal.print(&examples::list()),
        Some(Command::Examples { name: Some(name), out }) => {
            terminal.print(&examples::write(&name, &out).map_err(Error::Other)?)
        }
        Some(Command::Reference) => terminal.print(help::reference().trim_end()),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "kirch", &mut script);
            terminal.print(&String::from_utf8_lossy(&script));
        }
    }
    Ok(())
}

pub fn main() -> ExitCode {
    let (command, terminal) = (Arguments::parse().command, Arc::new(Terminal::new()));
    let threads = if let Some(Command::Run { job, .. }) = &command { job.threads.unwrap_or(0) } else { 0 };
    signals::watch(matches!(command, None | Some(Command::Run { interactive: true, .. })));
    let outcome = match rayon::ThreadPoolBuilder::new().num_threads(threads.into()).stack_size(STACK_BYTES).build() {
        Ok(pool) => pool.install(|| perform(command, &terminal)),
        Err(error) => {
            Err(Error::Other(fault!("threads could not be started: {error}").hint("ask for fewer with `--threads`")))
        }
    };
    match outcome.inspect_err(|error| terminal.fail(error)) {
        Ok(()) => ExitCode::from(u8::from(terminal.lost_output())),
        Err(_) if interrupt::requested() => ExitCode::from(signals::INTERRUPTED),
        Err(Error::Usage(_)) => ExitCode::from(2),
        Err(_) => ExitCode::FAILURE,
    }
}
