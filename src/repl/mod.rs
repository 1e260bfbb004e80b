//! The read-eval-print loop.

mod commands;
mod editor;
mod saving;

use crate::base::{Result, fault, interrupt};
use crate::runtime::Console;
use crate::session::{Error, Session};
use crate::syntax::scan::is_incomplete;
use editor::{Assistant, Indentation};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor, EventHandler, KeyEvent};
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static EDITING: AtomicBool = AtomicBool::new(false);

/// Whether the line editor has the terminal.
pub fn is_editing() -> bool {
    EDITING.load(Relaxed)
}

struct Repl<'a> {
    session: Session,
    fresh: &'a dyn Fn() -> Session,
    console: &'a dyn Console,
    fail: &'a dyn Fn(&Error),
    failures: usize,
    done: bool,
}

impl Repl<'_> {
    fn take(&mut self, input: &str) {
        interrupt::clear();
        // A pasted block may mix statements and commands.
        let lines: Vec<&str> = input.lines().collect();
        for group in lines
            .chunk_by(|a, b| !b.trim_start().starts_with(':') && (!a.trim_start().starts_with(':') || is_incomplete(a)))
        {
            let text = group.join("\n");
            let outcome = match text.trim_start().strip_prefix(':') {
                _ if self.done || text.trim().is_empty() => Ok(()),
                Some(command) => self.command(command),
                None if ["exit", "quit", "help"].contains(&text.trim())
                    && self.session.value(text.trim()).is_none() =>
                {
                    self.command(&text.trim().replace("exit", "quit"))
                }
                None => self.session.run("input", &text),
            };
            if let Err(error) = outcome {
                if interrupt::requested() {
                    self.console.note("interrupted")
                } else {
                    (self.fail)(&error)
                }
                self.failures += 1;
                break;
            }
        }
        interrupt::clear();
        self.done |= interrupt::is_ending();
    }

    /// An error does not stop piped input, but the exit status tells of it.
    fn read_pipe(&mut self) -> Result<()> {
        let mut input = String::new();
        for line in std::io::stdin().lines() {
            input = input + &line.map_err(|error| fault!("the input could not be read: {error}"))? + "\n";
            if !is_incomplete(&input) {
                self.take(&std::mem::take(&mut input));
            }
            if self.done {
                break;
            }
        }
        self.take(&input);
        if self.failures == 0 {
            Ok(())
        } else {
            Err(fault!("{} failed", crate::base::text::counted(self.failures, "input")))
        }
    }

    fn read_terminal(&mut self) -> rustyline::Result<()> {
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .max_history_size(5000)?
            .auto_add_history(true)
            .build();
        let (mut editor, history) = (Editor::<Assistant, FileHistory>::with_config(config)?, history_file());
        editor.bind_sequence(KeyEvent::from('\t'), EventHandler::Conditional(Box::new(Indentation)));
        history.iter().for_each(|path| drop(editor.load_history(path)));
        self.console
            .note(&format!("Kirch {}. Type :help for help, and :quit or Ctrl-D to leave.", env!("CARGO_PKG_VERSION")));
        while !self.done {
            editor.set_helper(Some(Assistant::new(self.session.clone(), self.console.in_colour())));
            EDITING.store(true, Relaxed);
            let line = editor.readline("kirch> ");
            EDITING.store(false, Relaxed);
            match line {
                Ok(input) => {
                    history.iter().for_each(|path| drop(editor.append_history(path)));
                    editor.set_helper(None);
                    self.take(&input);
                }
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("kirch");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

/// `fresh` makes the session that `:reset` starts over with, and `fail` shows an error.
pub fn run(
    mut session: Session,
    fresh: &dyn Fn() -> Session,
    console: &dyn Console,
    fail: &dyn Fn(&Error),
) -> Result<()> {
    session.make_interactive();
    session.supervise();
    let mut repl = Repl { session, fresh, console, fail, failures: 0, done: false };
    if std::io::stdin().is_terminal() {
        repl.read_terminal().map_err(|error| fault!("the terminal failed: {error}"))
    } else {
        repl.read_pipe()
    }
}
