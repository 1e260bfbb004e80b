//! The commands that start with a colon.

use super::{Repl, saving};
use crate::base::fault;
use crate::base::text::digits;
use crate::check::{Meaning, Origin};
use crate::session::Error;
use std::path::Path;

pub const COMMANDS: [(&str, &str, &str); 9] = [
    ("help", "[NAME]", "this list, or what a function does"),
    ("type", "EXPRESSION", "what kind of value it is, without computing it"),
    ("list", "", "the names declared so far"),
    ("explain", "[NAME]", "the IR, solver and method of a posterior, or of an `infer` statement"),
    ("time", "INPUT", "runs it, and tells how long it took"),
    ("load", "FILE", "runs a script here"),
    ("save", "FILE", "writes the accepted inputs as a script"),
    ("reset", "", "forgets everything"),
    ("quit", "", "leaves"),
];

impl Repl<'_> {
    pub(super) fn command(&mut self, text: &str) -> Result<(), Error> {
        let (word, argument) =
            text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()));
        let unknown =
            || Error::Other(fault!("there is no command `:{word}`").suggest(word, COMMANDS.map(|command| command.0)));
        let &(name, takes, _) = COMMANDS
            .iter()
            .find(|command| command.0 == word || (["q", "h"].contains(&word) && command.0.starts_with(word)))
            .ok_or_else(unknown)?;
        if argument.is_empty() && !takes.is_empty() && !takes.starts_with('[') {
            return Err(Error::Other(fault!("write `:{name} {takes}`")));
        }
        let path = Path::new(argument.trim_matches('"'));
        match name {
            "help" if argument.is_empty() => {
                let lines = COMMANDS.map(|(name, takes, does)| format!("  {:<20}{does}", format!(":{name} {takes}")));
                self.console.print(&format!("Type statements as in a script, or an expression to see it. Tab completes; Ctrl-C stops a computation.\n{}", lines.join("\n")));
            }
            "help" => self.console.print(&self.session.help(argument).map_err(Error::Other)?),
            "type" => self.console.print(&self.session.type_of(argument)?),
            "list" => self.list(),
            "explain" => self.session.explain(Some(argument).filter(|argument| !argument.is_empty()))?,
            "time" => {
                let start = std::time::Instant::now();
                self.session.run("input", argument)?;
                self.console.note(&format!("took {} s", digits(start.elapsed().as_secs_f64(), 3)));
            }
            "load" => self.session.run_file(path)?,
            "save" => saving::save(&self.session, path).map_err(Error::Other)?,
            "reset" => {
                self.session = (self.fresh)();
                self.session.make_interactive();
                self.session.supervise();
            }
            _ => self.done = true,
        }
        Ok(())
    }

    fn list(&self) {
        for binding in self.session.checker().visible().filter(|binding| binding.origin == Origin::Script) {
            let kind = if let Meaning::Value(ty, _) = &binding.meaning { ty.describe() } else { "a function".into() };
            let state = if binding.stale {
                ", to be rebuilt"
            } else if self.session.is_out_of_date(binding.var) {
                ", out of date"
            } else {
                ""
            };
            self.console.print(&format!("{}: {kind}{state}", binding.name));
        }
    }
}
