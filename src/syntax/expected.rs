//! Words for what the parser wanted and what it found.

use super::parse::Rule;
use super::scan::{KEYWORDS, Token, tokens};
use super::{Diagnostic, Span};
use crate::base::fault;
use pest::error::{Error, ErrorVariant, InputLocation};

fn wording(rule: Rule) -> Option<&'static str> {
    use Rule::*;
    Some(match rule {
        expression | argument | equation | number | negate | choice | list | block | show => "a value",
        name | word | parameter | range | edge_name => "a name",
        module => "a module such as `std.graphs`",
        end | EOI => "the end of the line",
        equals => "`=`",
        tilde => "`~`",
        comma => "`,`",
        dashes => "`--`",
        open | position => "`(`",
        close => "`)`",
        close_list => "`]`",
        begin | graph_body => "`{`",
        finish => "`}`",
        on => "`on`",
        at => "`at`",
        to => "`to`",
        then => "`then`",
        otherwise => "`else`",
        word_given | given => "`given`",
        word_using | using => "`using`",
        word_for => "`for`",
        word_in => "`in`",
        word_vertex | vertex => "`vertex`",
        word_edge | edge => "`edge`",
        word_via | via => "`via`",
        word_length | stated_length => "`length`",
        add => "an operator",
        _ => return None,
    })
}

pub fn explain(error: &Error<Rule>, text: &str, source: usize) -> Diagnostic {
    let (InputLocation::Pos(start) | InputLocation::Span((start, _))) = error.location;
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return Diagnostic { span: Span { source, start, end: start }, fault: fault!("the script nests too deeply") };
    };
    let mut wanted: Vec<&str> = Vec::new();
    positives
        .iter()
        .filter_map(|&rule| wording(rule))
        .for_each(|words| wanted.extend((!wanted.contains(&words)).then_some(words)));
    if wanted.contains(&"a value") {
        wanted.retain(|&words| words != "a name");
    }
    let next = tokens(&text[start..]).next().filter(|(token, _)| *token != Token::Other('\n'));
    let piece = next.as_ref().map_or("", |(_, range)| &text[start..][range.clone()]);
    let found = if piece.is_empty() { "the end of the line".into() } else { format!("`{piece}`") };
    let wanted = match wanted.split_last() {
        Some((last, [])) => last.to_string(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
        None => "a statement".into(),
    };
    let mut fault = fault!("expected {wanted}, found {found}");

    let line = text[..start].rsplit('\n').next().unwrap_or_default().trim();
    let one_word = !line.is_empty() && line.chars().all(super::scan::is_word_character);
    fault = match piece {
        "=" if one_word && !KEYWORDS.contains(&line) => {
            fault.hint(format!("to name a value, write `let {line} = ...`"))
        }
        "=" if wanted.contains("operator") => fault.hint("to compare, write `==`"),
        "*" if line.ends_with('*') => fault.hint("a power is written `^`"),
        _ if line == "for" || line == "while" => {
            fault.hint("there are no loops: use vectors, or `study NAME for i in 1..n { ... }`")
        }
        "on" if line.contains('=') => fault.hint("a condition ends with `at` and its points"),
        "," if line.starts_with("print(") => fault.hint("`print` takes no brackets"),
        "'" => fault.hint("text goes in double quotes"),
        "+" | "*" | "/" if line.is_empty() => fault.hint("to continue a line, end the line before with the operator"),
        _ if KEYWORDS[..21].contains(&piece) && wanted.contains("a name") => {
            fault.hint(format!("`{piece}` is a keyword: choose another name"))
        }
        _ if one_word && !KEYWORDS.contains(&line) => fault.suggest(line, KEYWORDS),
        _ if wanted.contains("operator")
            && next.is_some_and(|(token, _)| token == Token::Word)
            && line.ends_with(|last: char| last.is_ascii_digit()) =>
        {
            fault.hint("a product needs `*`")
        }
        _ => fault,
    };
    Diagnostic { span: Span { source, start, end: start + piece.len() }, fault }
}
