//! A builtin's declaration, such as `quantile(x: drawn values, level: number) -> summary`.
//!
//! A parameter takes known values only, unless it is `random` (anything), `drawn` (known values or draws) or
//! `draws` (draws only). `= auto` makes it optional; `...` collects further named arguments. A declaration
//! without brackets is a constant.

use super::core::Core;
use super::{Kind, Stage};

pub struct Signature {
    pub text: &'static str,
    pub name: &'static str,
    /// `None` for a constant.
    pub parameters: Option<Vec<Parameter>>,
    pub(super) rest: Option<Parameter>,
    pub(super) result: &'static str,
}

pub struct Parameter {
    pub name: &'static str,
    pub(super) kinds: Vec<Kind>,
    pub(super) stages: &'static [Stage],
    /// The texts that are allowed, if not all are.
    pub(super) choices: Vec<&'static str>,
    pub(super) optional: bool,
    pub(super) default: Option<Core>,
}

impl Parameter {
    fn parse(text: &'static str) -> Self {
        let (declaration, default) =
            text.split_once(" = ").map_or((text, None), |(declaration, default)| (declaration, Some(default)));
        let (name, ty) = declaration.split_once(": ").expect("a parameter has a type");
        let (stages, kinds): (&[Stage], _) = match ty.split_once(' ') {
            Some(("random", kinds)) => (&[Stage::Known, Stage::Random, Stage::Draws], kinds),
            Some(("drawn", kinds)) => (&[Stage::Known, Stage::Draws], kinds),
            _ if ty == "draws" => (&[Stage::Draws], "values"),
            _ => (&[Stage::Known], ty),
        };
        let (choices, words): (Vec<_>, Vec<_>) = kinds.split('|').partition(|word| word.starts_with('"'));
        let kinds_of = |word: &str| {
            if word == "values" { Kind::NUMERIC.to_vec() } else { vec![Kind::from_word(word).expect("a kind's word")] }
        };
        let kinds = (!choices.is_empty())
            .then_some(Kind::Text)
            .into_iter()
            .chain(words.into_iter().flat_map(kinds_of))
            .collect();
        let literal = |default: &str| match default {
            "auto" => None,
            "false" => Some(Core::Number(0.0)),
            _ => Some(
                default
                    .replace('_', "")
                    .parse()
                    .map_or_else(|_| Core::Text(default.trim_matches('"').into()), Core::Number),
            ),
        };
        let choices = choices.iter().map(|choice| choice.trim_matches('"')).collect();
        Self { name, kinds, stages, choices, optional: default.is_some(), default: default.and_then(literal) }
    }
}

impl Signature {
    pub fn parse(text: &'static str) -> Self {
        let (head, result) = text.rsplit_once(" -> ").expect("a declaration has a result");
        let Some((name, list)) = head.split_once('(') else {
            return Self { text, name: head, parameters: None, rest: None, result };
        };
        let (rest, plain): (Vec<_>, Vec<_>) = list
            .trim_end_matches(')')
            .split(", ")
            .filter(|part| !part.is_empty())
            .partition(|part| part.starts_with("..."));
        Self {
            text,
            name,
            parameters: Some(plain.into_iter().map(Parameter::parse).collect()),
            rest: rest.first().map(|rest| Parameter::parse(&rest[3..])),
            result,
        }
    }
}
