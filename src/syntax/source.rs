//! Source texts, places in them, and errors that have a place.

use crate::base::{Fault, Result};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub source: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, other: Self) -> Self {
        Self { end: other.end, ..self }
    }
}

pub struct Source {
    pub name: String,
    pub text: String,
    /// What paths in it are relative to.
    pub folder: PathBuf,
    /// Errors in the standard library are reported where it was called.
    pub standard: bool,
}

#[derive(Clone, Default)]
pub struct Sources(Vec<Arc<Source>>);

impl Sources {
    pub fn add(&mut self, source: Source) -> usize {
        self.0.push(Arc::new(source));
        self.0.len() - 1
    }

    pub fn get(&self, id: usize) -> &Arc<Source> {
        &self.0[id]
    }

    pub fn text(&self, span: Span) -> &str {
        &self.0[span.source].text[span.start..span.end]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.0.iter()
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub span: Span,
    pub fault: Fault,
}

impl Diagnostic {
    /// Moves an error in the standard library's function `name` to the call.
    pub fn called_at(self, call: Span, name: &str, sources: &Sources) -> Self {
        match (sources.get(self.span.source).standard, sources.get(call.source).standard) {
            (true, false) => Self { span: call, fault: self.fault.within(format_args!("in `{name}`")) },
            _ => self,
        }
    }
}

pub trait At<T> {
    fn at(self, span: Span) -> Result<T, Diagnostic>;
}

impl<T> At<T> for Result<T> {
    fn at(self, span: Span) -> Result<T, Diagnostic> {
        self.map_err(|fault| Diagnostic { span, fault })
    }
}

impl Source {
    /// Text that is in no file. Its paths are relative to the working folder.
    pub fn typed(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.into(), folder: Default::default(), standard: false }
    }
}
