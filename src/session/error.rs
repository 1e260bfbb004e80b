//! Errors, and the one place where they are rendered.

use crate::base::Fault;
use crate::syntax::{Diagnostic, Sources};
use ariadne::{Color, Config, IndexType, Label, Report, ReportKind};

const MOST_REPORTS: usize = 50;
/// Of a longer line, only this much around the error is shown.
const WIDEST_LINE: usize = 400;

/// Why a script did not run to its end. `Display` gives the full report.
pub enum Error {
    Script(Vec<Diagnostic>, Sources),
    /// The settings do not fit the script.
    Usage(Fault),
    Other(Fault),
}

impl Error {
    pub fn render(&self, in_colour: bool) -> String {
        match self {
            Self::Script(diagnostics, sources) => {
                let more = diagnostics
                    .len()
                    .checked_sub(MOST_REPORTS)
                    .filter(|&more| more > 0)
                    .map(|more| format!("... and {more} more errors"));
                diagnostics
                    .iter()
                    .take(MOST_REPORTS)
                    .map(|diagnostic| render(diagnostic, sources, in_colour))
                    .chain(more)
                    .collect::<Vec<_>>()
                    .join("\n")
            }
            Self::Usage(fault) | Self::Other(fault) => {
                format!("Error: {fault}{}", fault.hint.as_ref().map_or(String::new(), |hint| format!("\nHelp: {hint}")))
            }
        }
    }
}

pub fn render(Diagnostic { span, fault }: &Diagnostic, sources: &Sources, in_colour: bool) -> String {
    let source = sources.get(span.source);
    let (line_start, mut text) =
        (source.text[..span.start].rfind('\n').map_or(0, |at| at + 1), format!("{} ", source.text));
    let mut range = span.start..span.end.max(text.ceil_char_boundary(span.start + 1));
    if text[line_start..].lines().next().is_some_and(|line| line.len() > WIDEST_LINE) {
        let (from, to) = (
            text.floor_char_boundary(span.start.saturating_sub(WIDEST_LINE / 4).max(line_start)),
            text.ceil_char_boundary(span.start + WIDEST_LINE / 4),
        );
        text = [&text[..line_start], &text[from..to]].concat();
        range = range.start - from + line_start..range.end.min(to) - from + line_start;
    }
    let visible = |text: &str| text.replace(|character: char| character.is_control(), " ");
    let label = Label::new((&source.name, range.clone())).with_message("here");
    let mut report = Report::build(ReportKind::Error, (&source.name, range))
        .with_config(Config::default().with_index_type(IndexType::Byte).with_color(in_colour))
        .with_message(visible(&fault.message))
        .with_label(if in_colour { label.with_color(Color::Red) } else { label });
    report.with_helps(fault.hint.as_deref().map(visible));
    let mut rendered = Vec::new();
    match report.finish().write((&source.name, ariadne::Source::from(text)), &mut rendered) {
        Ok(()) => String::from_utf8_lossy(&rendered).lines().map(str::trim_end).collect::<Vec<_>>().join("\n"),
        Err(_) => format!("Error: {fault}"),
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.render(false))
    }
}

impl std::fmt::Debug for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}
