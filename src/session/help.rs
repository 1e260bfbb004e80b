//! Help and the reference, from the builtins' records and the comments in the standard library.

use super::Session;
use super::imports::MODULES;
use crate::base::{Result, fault};
use crate::check::{Meaning, Origin};
use crate::runtime::builtins::{self, LIBRARY, SECTIONS};
use crate::syntax::scan::KEYWORDS;

pub struct Entry {
    pub name: String,
    /// As a call would be written, with defaults.
    pub usage: String,
    pub parameters: Vec<String>,
    /// What each parameter takes.
    pub types: String,
    pub doc: String,
}

fn builtin_entries() -> impl Iterator<Item = Entry> {
    builtins::all().zip(&LIBRARY.signatures).map(|(builtin, signature)| {
        let head = builtin.signature.rsplit_once(" -> ").map_or("", |(head, _)| head);
        let declared = head.split_once('(').map_or(Vec::new(), |(_, list)| {
            list.trim_end_matches(')').split(", ").filter_map(|part| part.split_once(": ")).collect()
        });
        let with_default = |(name, rest): &(&str, &str)| {
            rest.split_once(" = ").map_or(name.to_string(), |(_, default)| format!("{name} = {default}"))
        };
        let takes = |(name, rest): &(&str, &str)| {
            format!(
                "{}: {}",
                name.trim_start_matches('.'),
                rest.split(" = ").next().unwrap_or_default().replace('|', " or ")
            )
        };
        let usage = if signature.parameters.is_some() {
            format!("{}({})", signature.name, declared.iter().map(with_default).collect::<Vec<_>>().join(", "))
        } else {
            head.into()
        };
        let parameters = signature.parameters.iter().flatten().map(|parameter| parameter.name.into()).collect();
        Entry {
            name: signature.name.into(),
            usage,
            parameters,
            types: declared.iter().map(takes).collect::<Vec<_>>().join("; "),
            doc: builtin.doc.into(),
        }
    })
}

/// `fn` and `let` at the start of a line, each with the comment lines just above it.
fn declared_entries(text: &str) -> Vec<Entry> {
    let (mut entries, mut comment) = (Vec::new(), Vec::new());
    for line in text.lines() {
        if let Some(declaration) = line.strip_prefix("fn ").or(line.strip_prefix("let ")) {
            let usage = declaration
                .find(") =")
                .filter(|_| line.starts_with("fn"))
                .map_or(declaration.split(' ').next().unwrap_or_default(), |end| &declaration[..=end]);
            let (name, list) = usage.split_once('(').unwrap_or((usage, ""));
            let parameters = list
                .split(',')
                .filter_map(|part| part.trim().split([' ', ')', '=']).next())
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect();
            entries.push(Entry {
                name: name.into(),
                usage: usage.into(),
                parameters,
                types: String::new(),
                doc: comment.join(" "),
            });
        }
        match line.strip_prefix("# ") {
            Some(words) => comment.push(words),
            None => comment.clear(),
        }
    }
    entries
}

impl Session {
    /// The script's own function of that name, or else the library's entries.
    pub fn entries(&self, name: &str) -> Vec<Entry> {
        let own = self.checker.lookup(name).filter(|binding| matches!(binding.meaning, Meaning::Function(_)));
        let declared = match own {
            Some(binding) => declared_entries(&self.checker.sources.get(binding.span.source).text),
            None => MODULES.iter().flat_map(|(_, text)| declared_entries(text)).collect(),
        };
        declared
            .into_iter()
            .chain(builtin_entries().filter(|_| own.is_none()))
            .filter(|entry| entry.name == name)
            .collect()
    }

    /// Every name that can be used now.
    pub fn names(&self) -> Vec<String> {
        self.checker
            .visible()
            .map(|binding| binding.name.clone())
            .chain(LIBRARY.signatures.iter().map(|signature| signature.name.into()))
            .collect()
    }

    pub fn help(&self, name: &str) -> Result<String> {
        // The manual's table of statements has a row for each keyword.
        let row = include_str!("../../docs/language.md")
            .lines()
            .find(|row| KEYWORDS.contains(&name) && row.starts_with(&format!("| `{name} ")));
        if let Some(row) = row {
            return Ok(row.trim_matches(['|', ' ']).split("; see [").next().unwrap_or(row).replace(" | ", "\n  "));
        }
        let entries = self.entries(name).into_iter().map(|entry| {
            [entry.usage, entry.types, entry.doc]
                .into_iter()
                .filter(|line| !line.is_empty())
                .collect::<Vec<_>>()
                .join("\n  ")
        });
        let own = self.checker.lookup(name).filter(|binding| binding.origin == Origin::Script);
        let value = own.and_then(|binding| {
            if let Meaning::Value(ty, _) = &binding.meaning { Some(format!("{name}: {}", ty.describe())) } else { None }
        });
        Some(value.into_iter().chain(entries).collect::<Vec<_>>().join("\n"))
            .filter(|text| !text.is_empty())
            .ok_or_else(|| fault!("there is no help on `{name}`").suggest(name, self.names()))
    }
}

/// The text of docs/reference.md.
pub fn reference() -> String {
    let item = |entry: Entry| {
        format!(
            "- **`{}`**  \n  {}{}\n",
            entry.usage,
            entry.doc,
            if entry.types.is_empty() { String::new() } else { format!("  \n  <sub>{}</sub>", entry.types) }
        )
    };
    let mut page = String::from(
        "# Reference\n\n`kirch reference` writes this page from the declarations in the source, and `:help NAME` shows one entry.\n\n\
         `= auto` marks an optional argument. *Values* are numbers, vectors, matrices or fields. An argument takes known values only, unless it is \
         *random* (it may depend on unknowns, or be draws), *drawn* (it may be draws) or *draws*.\n",
    );
    let mut entries = builtin_entries();
    for (title, builtins) in SECTIONS {
        page += &format!("\n## {title}\n\n{}", entries.by_ref().take(builtins.len()).map(item).collect::<String>());
    }
    for (name, text) in MODULES {
        let loading = if name == "graphs" { "Load it with `use std.graphs`." } else { "It is always loaded." };
        page += &format!(
            "\n## std.{name}\n\nWritten in Kirch. {loading}\n\n{}",
            declared_entries(text).into_iter().map(item).collect::<String>()
        );
    }
    page
}
