//! The names that random numbers go by. They depend on a declaration's name alone, so that neither a new unknown nor
//! a redefinition in the REPL changes them.

use super::{Checker, Origin};
use crate::syntax::Sources;
use crate::syntax::ast::Name;
use std::collections::HashMap;

const KEEPS: &str = " keeps the random numbers of ";

/// The line at the head of a saved session for a declaration that had to be renamed.
pub fn renaming_line(name: &str, original: &str) -> String {
    format!("# {name}{KEEPS}{original}\n")
}

/// The name that a declaration had in the REPL, if the head of its file gives one; otherwise its own.
pub fn original_name<'a>(sources: &'a Sources, name: &'a Name) -> &'a str {
    for line in sources.get(name.span.source).text.lines() {
        let line = line.trim();
        if line.is_empty() {
            continue;
        }
        let Some(comment) = line.strip_prefix('#') else { break };
        if let Some((renamed, original)) = comment.trim_start().split_once(KEEPS)
            && renamed == name.text
        {
            return original;
        }
    }
    &name.text
}

/// Declarations of one name by one owner replace each other. Those of different owners live side by side.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Script,
    Import { source: usize },
}

/// For each name, those who have declared something random by it.
#[derive(Clone, Default)]
pub(super) struct Owners(HashMap<String, Vec<Owner>>);

impl Checker {
    pub(super) fn stream(&mut self, name: &Name, is_random: bool) -> String {
        let original = original_name(&self.sources, name).to_string();
        if !is_random {
            return original;
        }
        let owner = match self.scope.frame.origin {
            Origin::Script => Owner::Script,
            Origin::Library => Owner::Import { source: name.span.source },
        };
        let owners = self.owners.0.entry(original.clone()).or_default();
        let earlier = owners.iter().position(|&known| known == owner).unwrap_or(owners.len());
        if earlier == owners.len() {
            owners.push(owner);
        }
        if earlier == 0 { original } else { format!("{original} ({})", earlier + 1) }
    }
}
