//! Golden-file tests, the examples, and the code in the docs.
//!
//! `tests/scripts/NAME.kh` is run as a script and `NAME.repl` is piped to the REPL; `NAME.out` holds what they print.
//! `BLESS=1 cargo test --test scripts` rewrites the expected output. A first line `# kirch ARGUMENTS` replaces `run`.

use libtest_mimic::{Arguments, Failed, Trial};
use regex::Regex;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" *-?\d+(\.\d+)?(e-?\d+)?").unwrap());
/// Chains part ways on another CPU, so only a verdict's words are compared. The scripts assert the rest.
static VERDICT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(converged|CONVERGED|close|CLOSE) \((\w+), .*?(; MESH TOO COARSE|$)").unwrap());
static SAMPLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(biased by|there are) [\d,]+ (failed|so far)|in [\d,]+ moves").unwrap());

fn files(folder: &str, extensions: &[&str]) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut found: Vec<_> =
        entries.filter(|path| extensions.iter().any(|&wanted| path.extension() == Some(wanted.as_ref()))).collect();
    found.sort();
    found
}

fn kirch(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kirch"));
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// A scratch folder with the data files that scripts may read.
fn scratch(data: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    for entry in fs::read_dir(data).unwrap().flatten() {
        fs::copy(entry.path(), folder.path().join("data").join(entry.file_name())).unwrap();
    }
    folder
}

fn transcript(output: &Output) -> String {
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let err = SAMPLED.replace_all(&err, "$1 ... $2");
    let err =
        if err.is_empty() { String::new() } else { format!("--- stderr\n{}", VERDICT.replace_all(&err, "$1 ($2)$3")) };
    let status = if output.status.success() {
        String::new()
    } else {
        format!("--- exit {:?}\n", output.status.code().unwrap_or(-1))
    };
    format!("{out}{err}{status}")
}

fn agree(expected: &str, found: &str) -> bool {
    let numbers = |line| NUMBER.find_iter(line).map(|number| number.as_str().trim().parse::<f64>().unwrap());
    let words = |line| NUMBER.split(line).flat_map(str::split_whitespace);
    words(expected).eq(words(found))
        && numbers(expected).count() == numbers(found).count()
        && numbers(expected).zip(numbers(found)).all(|(a, b)| (a - b).abs() <= 2e-5 * a.abs() + 1e-11)
}

fn golden(path: &Path) -> Result<(), Failed> {
    let (folder, name, text) = (scratch("tests/scripts/data"), path.file_name().unwrap(), fs::read_to_string(path)?);
    fs::write(folder.path().join(name), &text)?;
    let mut command = kirch(folder.path());
    if path.extension() == Some("repl".as_ref()) {
        command.stdin(fs::File::open(path)?);
    } else {
        let arguments = text.lines().next().and_then(|line| line.strip_prefix("# kirch ")).unwrap_or("run");
        command.args(arguments.split(' ')).arg(name);
    }
    let (found, golden) = (transcript(&command.output()?), path.with_extension("out"));
    let expected = fs::read_to_string(&golden).unwrap_or_default();
    let padded = |text: &str| text.lines().map(String::from).chain(["(the end)".into()]).collect::<Vec<_>>();
    match padded(&expected).into_iter().zip(padded(&found)).find(|(expected, found)| !agree(expected, found)) {
        _ if std::env::var_os("BLESS").is_some() => Ok(fs::write(golden, found)?),
        Some((expected, line)) => Err(format!("expected: {expected}\n   found: {line}\n\nin:\n{found}").into()),
        None => Ok(()),
    }
}

fn succeeds(command: &mut Command) -> Result<(), Failed> {
    let output = command.output()?;
    if output.status.success() { Ok(()) } else { Err(transcript(&output).into()) }
}

/// Writes an example out of the binary, and runs it at a small size.
fn example(path: &Path) -> Result<(), Failed> {
    let (folder, name, text) = (tempfile::tempdir()?, path.strip_prefix("scripts")?, fs::read_to_string(path)?);
    let text =
        if text.contains("letters_model.kh") { fs::read_to_string("scripts/papers/letters_model.kh")? } else { text };
    let small = ["trials=1", "repetitions=2", "cells=12", "h=0.5"];
    let settings = small
        .into_iter()
        .filter(|setting| text.contains(&format!("param {}", setting.split('=').next().unwrap().to_string() + " ")));
    succeeds(kirch(folder.path()).arg("examples").arg(name))?;
    succeeds(kirch(folder.path()).arg("run").arg(name).args(settings.flat_map(|setting| ["--set", setting])))
}

/// A page's `kirch` blocks are one REPL session, in a folder that has the examples' data.
fn page(path: &Path) -> Result<(), Failed> {
    let (folder, text) = (scratch("scripts/data"), fs::read_to_string(path)?);
    let code: String = text.split("```kirch\n").skip(1).filter_map(|block| block.split("```").next()).collect();
    fs::write(folder.path().join("input"), code)?;
    succeeds(kirch(folder.path()).stdin(fs::File::open(folder.path().join("input"))?))
}

fn reference() -> Result<(), Failed> {
    let generated = String::from_utf8(kirch(Path::new(".")).arg("reference").output()?.stdout)?;
    match fs::read_to_string("docs/reference.md").unwrap_or_default() {
        _ if std::env::var_os("BLESS").is_some() => Ok(fs::write("docs/reference.md", generated)?),
        page if page == generated => Ok(()),
        _ => Err("docs/reference.md is out of date: run the tests with BLESS=1".into()),
    }
}

fn main() {
    let trials = |paths: Vec<PathBuf>, test: fn(&Path) -> Result<(), Failed>| {
        paths.into_iter().map(move |path| Trial::test(path.display().to_string(), move || test(&path)))
    };
    let has_code = |path: &PathBuf| fs::read_to_string(path).unwrap().contains("```kirch\n");
    let all = trials([files("scripts", &["kh"]), files("scripts/papers", &["kh"])].concat(), example)
        .chain(trials(files("tests/scripts", &["kh", "repl"]), golden))
        .chain(trials(
            [files(".", &["md"]), files("docs", &["md"])].concat().into_iter().filter(has_code).collect(),
            page,
        ))
        .chain([Trial::test("reference", reference)]);
    libtest_mimic::run(&Arguments::from_args(), all.collect()).exit()
}
