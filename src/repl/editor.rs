//! What the line editor asks: colours, completions, hints, and whether the input is complete.

use super::commands::COMMANDS;
use crate::check::{Meaning, Type};
use crate::io::table::identifier;
use crate::runtime::Value;
use crate::session::Session;
use crate::syntax::scan::{KEYWORDS, Token, is_incomplete, is_word_character, tokens};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Cmd, ConditionalEventHandler, Context, Event, EventContext, Helper, RepeatCount};
use std::borrow::Cow;

pub struct Assistant {
    session: Session,
    in_colour: bool,
    files: FilenameCompleter,
}

/// The function whose bracket is open at the end of `text`.
fn open_call(text: &str) -> Option<&str> {
    let (mut open, mut previous) = (Vec::new(), None);
    for (token, range) in tokens(text) {
        match token {
            Token::Other('(' | '[' | '{') => open.push(previous.filter(|_| token == Token::Other('('))),
            Token::Other(')' | ']' | '}') => drop(open.pop()),
            _ => {}
        }
        previous = (token == Token::Word).then(|| &text[range]);
    }
    open.pop().flatten()
}

fn last_word(text: &str) -> &str {
    &text[text.trim_end_matches(is_word_character).len()..]
}

impl Assistant {
    pub fn new(session: Session, in_colour: bool) -> Self {
        Self { session, in_colour, files: FilenameCompleter::new() }
    }

    fn members(&self, owner: &str) -> Vec<String> {
        match (self.session.checker().lookup(owner).map(|binding| &binding.meaning), self.session.value(owner)) {
            (Some(Meaning::Value(Type { members: Some(members), .. }, _)), _) => {
                members.iter().map(|member| member.name.clone()).collect()
            }
            (_, Some(Value::Table(sheet))) => {
                sheet.table.columns.iter().map(|column| identifier(&column.name)).collect()
            }
            (_, Some(Value::Posterior(posterior))) => posterior.names.iter().map(|name| name.name.clone()).collect(),
            _ => Vec::new(),
        }
    }
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (typed, word) = (&line[..cursor], last_word(&line[..cursor]));
        let before = &typed[..cursor - word.len()];
        let in_text = tokens(typed)
            .last()
            .is_some_and(|(token, range)| token == Token::Text && (range.len() == 1 || !typed.ends_with('"')));
        let mut choices: Vec<String> = match before.strip_suffix('.') {
            _ if in_text || [":load ", ":save "].iter().any(|command| typed.starts_with(command)) => {
                return self.files.complete_path(line, cursor);
            }
            _ if before == ":" => COMMANDS.iter().map(|command| command.0.into()).collect(),
            Some("use std") => vec!["graphs".into()],
            Some(owner) if !owner.ends_with('.') => self.members(last_word(owner)),
            _ => {
                let parameters = open_call(before)
                    .into_iter()
                    .flat_map(|name| self.session.entries(name))
                    .flat_map(|entry| entry.parameters);
                let others = self
                    .session
                    .names()
                    .into_iter()
                    .chain(KEYWORDS.map(String::from))
                    .filter(|_| !word.is_empty() || open_call(before).is_none());
                parameters.map(|name| format!("{name} = ")).chain(others).collect()
            }
        };
        choices.retain(|choice| choice.starts_with(word));
        choices.sort();
        choices.dedup();
        Ok((
            before.len(),
            choices.into_iter().map(|choice| Pair { display: choice.clone(), replacement: choice }).collect(),
        ))
    }
}

/// At the start of a line Tab indents, so that indented lines sent from an editor start no completion.
pub struct Indentation;

impl ConditionalEventHandler for Indentation {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let own_line = context.line()[..context.pos()].rsplit('\n').next()?;
        own_line.trim().is_empty().then(|| Cmd::Insert(1, "  ".into()))
    }
}

pub struct Usage(String);

impl Hint for Usage {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant {
    type Hint = Usage;

    fn hint(&self, line: &str, cursor: usize, _: &Context) -> Option<Usage> {
        let entry = self
            .session
            .entries(open_call(line).filter(|_| cursor == line.len())?)
            .into_iter()
            .find(|entry| entry.usage.contains('('))?;
        Some(Usage(if entry.usage.len() <= 70 {
            format!("   # {}", entry.usage)
        } else {
            format!("   # {}({})", entry.name, entry.parameters.join(", "))
        }))
    }
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let paint = |(token, range): (Token, std::ops::Range<usize>)| match (token, &line[range]) {
            (Token::Comment, text) => format!("\x1b[2m{text}\x1b[0m"),
            (Token::Text, text) => format!("\x1b[32m{text}\x1b[0m"),
            (Token::Number, text) => format!("\x1b[36m{text}\x1b[0m"),
            (Token::Word, text) if KEYWORDS.contains(&text) => format!("\x1b[1;35m{text}\x1b[0m"),
            (_, text) => text.into(),
        };
        if self.in_colour { tokens(line).map(paint).collect() } else { line.into() }
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        if self.in_colour { format!("\x1b[2m{hint}\x1b[0m").into() } else { hint.into() }
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        self.in_colour && kind != CmdKind::MoveCursor
    }
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if is_incomplete(context.input()) { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Helper for Assistant {}
