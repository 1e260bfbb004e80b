//! The user's options for `sbatch`, sorted by what they mean for the shards and for the job that assembles them.

use crate::base::{Result, fault};
use std::path::{Path, PathBuf};

/// sbatch's letters that take no value, and so may share a dash.
const FLAG_LETTERS: &str = "HOQsvW";

#[derive(Default)]
pub struct Options {
    /// For both jobs.
    pub shared: Vec<String>,
    /// How many shards may run at once.
    pub throttle: Option<u32>,
    /// Where the jobs print, as a pattern of sbatch's.
    pub output: Option<PathBuf>,
}

struct Spelling {
    long: &'static str,
    /// sbatch takes any unambiguous beginning of a long option.
    shortest: usize,
    letter: &'static str,
}

const ARRAY: Spelling = Spelling { long: "--array", shortest: 4, letter: "-a" };
const OUTPUT: Spelling = Spelling { long: "--output", shortest: 4, letter: "-o" };
const FOLDER: Spelling = Spelling { long: "--chdir", shortest: 4, letter: "-D" };
const QUIET: Spelling = Spelling { long: "--quiet", shortest: 4, letter: "-Q" };

impl Spelling {
    fn is_long(&self, word: &str) -> bool {
        word.len() >= self.shortest && self.long.starts_with(word)
    }

    /// The value, if `words` begin with this option, and how many words it takes up.
    fn value<'a>(&self, words: &'a [String]) -> Option<(&'a str, usize)> {
        let word = words.first()?;
        if word == self.letter || self.is_long(word) {
            return Some((words.get(1)?, 2));
        }
        match word.split_once('=') {
            Some((name, value)) if self.is_long(name) => Some((value, 1)),
            _ => Some((word.strip_prefix(self.letter)?, 1)),
        }
    }
}

fn throttle(array: &str, tasks: u32) -> Result<Option<u32>> {
    let (range, limit) = array.split_once('%').map_or((array, None), |(range, limit)| (range, Some(limit)));
    let is_all_shards = range.is_empty() || range == format!("1-{tasks}") || (tasks == 1 && range == "1");
    match limit.map(str::parse).transpose() {
        Ok(limit) if is_all_shards => Ok(limit),
        _ => fault!("`--array={array}` does not fit the shards, which are 1-{tasks}")
            .hint(format!("`--tasks` sets their number; `--array=1-{tasks}%2` lets two run at a time"))
            .into(),
    }
}

/// Without `-Q`, which would hide the shards' job id that the assembling job waits on.
fn not_quiet(word: &str) -> Option<String> {
    let is_flags = word.strip_prefix('-').is_some_and(|letters| letters.chars().all(|one| FLAG_LETTERS.contains(one)));
    if QUIET.is_long(word) {
        None
    } else if is_flags && word.contains('Q') {
        Some(word.replace('Q', "")).filter(|rest| rest != "-")
    } else {
        Some(word.into())
    }
}

impl Options {
    pub fn new(mut words: &[String], tasks: u32) -> Result<Self> {
        let mut options = Self::default();
        let mut folder = Path::new("");
        while let Some(word) = words.first() {
            if let Some((array, taken)) = ARRAY.value(words) {
                options.throttle = throttle(array, tasks)?;
                words = &words[taken..];
                continue;
            }
            if let Some((output, _)) = OUTPUT.value(words) {
                options.output = Some(output.into());
            }
            if let Some((path, _)) = FOLDER.value(words) {
                folder = Path::new(path);
            }
            options.shared.extend(not_quiet(word));
            words = &words[1..];
        }
        options.output = options.output.map(|output| folder.join(output));
        // Slurm accepts such a job, and then fails it without a word.
        if let Some(folder) = options.output.as_deref().map(crate::io::files::folder_of)
            && !folder.to_string_lossy().contains('%')
            && !folder.is_dir()
        {
            return Err(fault!("`--output` is in the folder {}, which does not exist", folder.display()));
        }
        Ok(options)
    }
}

/// The file that a pattern names for a job that is no array, as far as that is known before it runs.
pub fn expanded(pattern: &Path, job: &str) -> String {
    let pattern = pattern.to_string_lossy();
    let pieces: Vec<String> = pattern.split("%%").map(|piece| piece.replace("%j", job).replace("%A", job)).collect();
    if pieces.iter().any(|piece| piece.contains('%')) {
        format!("the file that Slurm makes of the pattern {pattern}")
    } else {
        pieces.join("%")
    }
}
