//! A pass over the characters before parsing: strings, comments and brackets.

use super::{Diagnostic, Span};
use crate::base::{Fault, fault, limits};

pub const KEYWORDS: [&str; 32] = [
    "use", "let", "param", "operator", "fn", "graph", "prior", "solve", "observe", "infer", "study", "record", "print",
    "assert", "save", "if", "then", "else", "and", "or", "not", "on", "at", "to", "for", "in", "given", "using",
    "vertex", "edge", "via", "length",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Comment,
    Text,
    Word,
    Number,
    Other(char),
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Every byte of `text` belongs to one token. A string ends at its line's end at the latest.
pub fn tokens(text: &str) -> impl Iterator<Item = (Token, std::ops::Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = &text[at..];
        let (first, mut escaped) = (rest.chars().next()?, true);
        let until = |stop: &mut dyn FnMut(char) -> bool| rest.find(stop).unwrap_or(rest.len());
        let (token, length) = match first {
            '#' => (Token::Comment, until(&mut |next| next == '\n')),
            '"' => {
                let end = until(&mut |next| {
                    let after_backslash = std::mem::replace(&mut escaped, false);
                    escaped = next == '\\' && !after_backslash;
                    next == '\n' || (next == '"' && !after_backslash)
                });
                (Token::Text, end + usize::from(rest[end..].starts_with('"')))
            }
            '0'..='9' => (Token::Number, until(&mut |next| !is_word_character(next))),
            _ if is_word_character(first) => (Token::Word, until(&mut |next| !is_word_character(next))),
            _ => (Token::Other(first), first.len_utf8()),
        };
        at += length;
        Some((token, at - length..at))
    })
}

pub struct Scanned {
    /// The text, byte for byte, with comments and the newlines inside round and square brackets blanked.
    pub blanked: String,
    /// The innermost bracket that is still open.
    pub unclosed: Option<Diagnostic>,
}

pub fn scan(text: &str, source: usize) -> Result<Scanned, Diagnostic> {
    let (mut blanked, mut open) = (String::with_capacity(text.len()), Vec::new());
    // The parser recurses at each `if` as it does at a bracket. These are the chains so far, at each depth.
    let mut choices = [0; limits::BRACKET_DEPTH + 1];
    let at = |start: usize, fault: Fault| Diagnostic { span: Span { source, start, end: start + 1 }, fault };
    for (token, range) in tokens(text) {
        let (piece, innermost) = (&text[range.clone()], open.last().map(|&(bracket, _)| bracket));
        match token {
            Token::Text if piece.len() < 2 || !piece.ends_with('"') => {
                return Err(at(range.start, fault!("this text has no closing `\"`")));
            }
            Token::Other(bracket @ ('(' | '[' | '{')) if open.len() < limits::BRACKET_DEPTH => {
                open.push((bracket, range.start))
            }
            Token::Other('(' | '[' | '{') => {
                return Err(at(
                    range.start,
                    fault!("brackets nest deeper than the limit of {}", limits::BRACKET_DEPTH),
                ));
            }
            Token::Other(bracket @ (')' | ']' | '}')) => match open.pop() {
                Some((opener, _)) if matches!((opener, bracket), ('(', ')') | ('[', ']') | ('{', '}')) => {}
                Some((opener, start)) => return Err(at(start, fault!("this `{opener}` is closed by `{bracket}`"))),
                None => return Err(at(range.start, fault!("this `{bracket}` closes nothing"))),
            },
            _ => {}
        }
        choices[open.len()] = match piece {
            "if" => choices[open.len()] + 1,
            _ if matches!(piece, "," | ";" | "(" | "[" | "{")
                || (piece != "graph" && KEYWORDS[..15].contains(&piece)) =>
            {
                0
            }
            _ => choices[open.len()],
        };
        if piece == "if" && choices[..=open.len()].iter().sum::<usize>() > limits::EXPRESSION_DEPTH {
            return Err(at(
                range.start,
                fault!("this expression chains more than {} conditions", limits::EXPRESSION_DEPTH),
            ));
        }
        match token == Token::Comment || (token == Token::Other('\n') && matches!(innermost, Some('(' | '['))) {
            true => blanked.extend(std::iter::repeat_n(' ', piece.len())),
            false => blanked.push_str(piece),
        }
    }
    Ok(Scanned {
        blanked,
        unclosed: open.pop().map(|(bracket, start)| at(start, fault!("this `{bracket}` is never closed"))),
    })
}

/// Whether a person typing this must have more to say.
pub fn is_incomplete(text: &str) -> bool {
    let Ok(Scanned { blanked, unclosed }) = scan(text, 0) else { return false };
    let last = tokens(blanked.trim_end()).last().map(|(_, range)| &blanked[range]);
    unclosed.is_some()
        || last.is_some_and(|last| {
            ["+", "-", "*", "/", "^", "<", ">", "=", "~", ",", "and", "or", "then", "else"].contains(&last)
        })
}
