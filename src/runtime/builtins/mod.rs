//! The builtins. One record declares each, and feeds the checker, help, completion and the reference.

mod distributions;
mod fields;
mod graphs;
mod methods;
mod numbers;
mod placing;
mod plots;
mod reshaping;
mod statistics;
mod table_files;
mod tables;
mod times;

use super::ledger::DataPath;
use super::value::FromValue;
use super::{Env, Ran, Value, arithmetic, save};
use crate::base::labels::Labels;
use crate::base::text::number;
use crate::base::{Result, fault};
use crate::check::core::{BuiltinCall, Var};
use crate::check::{Library, Signature};
use crate::io::files;
use crate::lower::{Quantity, Shape};
use crate::syntax::{Diagnostic, Span};
use std::cell::Cell;
use std::sync::{Arc, LazyLock};

pub struct Builtin {
    pub signature: &'static str,
    pub doc: &'static str,
    run: fn(&mut Call) -> Result<Value>,
}

const fn builtin(signature: &'static str, doc: &'static str, run: fn(&mut Call) -> Result<Value>) -> Builtin {
    Builtin { signature, doc, run }
}

pub const SECTIONS: [(&str, &[Builtin]); 8] = [
    ("Numbers and vectors", numbers::BUILTINS),
    ("Graphs and points", graphs::BUILTINS),
    ("Meshes, fields and operators", fields::BUILTINS),
    ("Distributions", distributions::BUILTINS),
    ("Methods and posteriors", methods::BUILTINS),
    ("States, draws and summaries", statistics::BUILTINS),
    ("Tables", tables::BUILTINS),
    ("Figures", plots::BUILTINS),
];

/// In the order of `LIBRARY.signatures`.
pub fn all() -> impl Iterator<Item = &'static Builtin> {
    SECTIONS.into_iter().flat_map(|(_, builtins)| builtins)
}

pub static LIBRARY: LazyLock<Library> = LazyLock::new(|| Library {
    signatures: all().map(|builtin| Signature::parse(builtin.signature)).collect(),
    formats: save::FORMATS.iter().map(|&(extension, kinds, _)| (extension, kinds)).collect(),
});

struct Call<'a> {
    env: &'a mut Env,
    signature: &'static Signature,
    arguments: Vec<Option<(Value, Span)>>,
    rest: Vec<(String, Value)>,
    fixes: &'a [Var],
    /// The first argument is draws, even if they all happen to be the same.
    drawn: bool,
    /// Where an error is reported: the call, or the argument that was found wrong.
    blame: Cell<Span>,
}

pub(super) fn call(env: &mut Env, call: &BuiltinCall, span: Span) -> Ran<Value> {
    let arguments = call
        .arguments
        .iter()
        .map(|argument| argument.as_ref().map(|expr| Ok((env.evaluate(expr)?, expr.span))).transpose())
        .collect::<Ran<_>>()?;
    let rest = call.rest.iter().map(|(name, expr)| Ok((name.clone(), env.evaluate(expr)?))).collect::<Ran<_>>()?;
    let mut context = Call {
        env,
        signature: &LIBRARY.signatures[call.index],
        arguments,
        rest,
        fixes: &call.fixes,
        drawn: call.drawn,
        blame: Cell::new(span),
    };
    let run = all().nth(call.index).expect("the checker used the same list").run;
    let mut value = run(&mut context).map_err(|fault| Diagnostic { span: context.blame.get(), fault })?;
    if let Value::Quantity(result) = &mut value
        && result.labels.axes.is_empty()
    {
        result.labels.axes = context.labels_of(&result.shape).axes;
    }
    Ok(value)
}

impl Call<'_> {
    /// A result with the shape of the first argument, such as a summary of draws, is about the same things.
    fn labels_of(&self, result: &Shape) -> Labels {
        let mut parts = Vec::new();
        for (value, _) in self.arguments.iter().flatten() {
            if let Value::Quantity(part) = value {
                parts.push(part);
            }
        }
        let Some(first) = parts.first() else { return Labels::default() };
        if std::mem::discriminant(&first.shape) == std::mem::discriminant(result) && first.shape.join(result).is_ok() {
            return first.labels.clone();
        }
        Quantity::labels_from(&parts, self.signature.name)
    }

    fn argument(&self, name: &str) -> Option<&(Value, Span)> {
        self.arguments[self.signature.parameters.iter().flatten().position(|parameter| parameter.name == name)?]
            .as_ref()
    }

    /// An argument as it was written, if that is short enough for a label.
    fn source(&self, name: &str) -> String {
        self.argument(name)
            .map(|(_, span)| self.env.sources.text(*span))
            .filter(|text| text.len() <= 40)
            .unwrap_or_default()
            .into()
    }

    /// Runs `read` on an argument if it was given, and blames that argument for a failure.
    fn with<T>(&self, name: &str, read: impl FnOnce(&Value) -> Result<T>) -> Result<Option<T>> {
        self.argument(name).map(|(value, span)| read(value).inspect_err(|_| self.blame.set(*span))).transpose()
    }

    fn required<T>(&self, name: &str, found: Result<Option<T>>) -> Result<T> {
        found?.ok_or_else(|| fault!("`{}` needs `{name}`", self.signature.name))
    }

    fn optional<T: FromValue>(&self, name: &str) -> Result<Option<T>> {
        self.with(name, Value::to)
    }

    fn get<T: FromValue>(&self, name: &str) -> Result<T> {
        self.required(name, self.optional(name))
    }

    fn text(&self, name: &str) -> Result<Option<Arc<str>>> {
        self.optional(name)
    }

    fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.optional::<f64>(name)?.is_some_and(|value| value != 0.0))
    }

    fn number_if(&self, name: &str, rule: &str, allowed: impl Fn(f64) -> bool) -> Result<Option<f64>> {
        self.with(name, |value| {
            value.to().and_then(|value| {
                if allowed(value) {
                    Ok(value)
                } else {
                    Err(fault!("`{name}` must be {rule}, but it is {}", number(value)))
                }
            })
        })
    }

    fn positive_if(&self, name: &str) -> Result<Option<f64>> {
        self.number_if(name, "positive", |value| value > 0.0 && value.is_finite())
    }

    fn positive(&self, name: &str) -> Result<f64> {
        self.required(name, self.positive_if(name))
    }

    fn count_if(&self, name: &str, least: usize, most: usize) -> Result<Option<usize>> {
        let rule = format!("a whole number from {least} to {}", crate::base::text::grouped(most));
        Ok(self
            .number_if(name, &rule, |value| value.fract() == 0.0 && (least as f64..=most as f64).contains(&value))?
            .map(|value| value as usize))
    }

    fn count(&self, name: &str, least: usize, most: usize) -> Result<usize> {
        self.required(name, self.count_if(name, least, most))
    }

    fn share(&self, name: &str) -> Result<f64> {
        self.required(name, self.number_if(name, "from 0 to 1", |value| (0.0..=1.0).contains(&value)))
    }

    fn seed(&self) -> Result<Option<u64>> {
        Ok(self.optional::<f64>("seed")?.map(|seed| (seed + 0.0).to_bits()))
    }

    /// Relative to the folder of the script that names it.
    fn path(&self) -> Result<DataPath> {
        Ok(DataPath::new(&self.env.sources, self.blame.get().source, &self.get::<Arc<str>>("path")?))
    }

    /// A data file's text, in the call's `encoding`.
    fn read_text(&mut self, path: &DataPath) -> Result<String> {
        let encoding = self.with("encoding", |label| files::encoding(&label.to::<Arc<str>>()?))?;
        files::decode(&self.env.read_bytes(path)?, encoding, path)
    }

    fn settled(&self, result: Quantity, inputs: &[&Quantity]) -> Result<Value> {
        arithmetic::settle(result, inputs, self.env.lenient).map(Value::from)
    }
}
