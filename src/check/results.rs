//! The type of a builtin's result, by the word after the arrow in its signature.

use super::expressions::not_pointwise;
use super::types::{Member, Subject};
use super::{Checker, Kind, Signature, Stage, Type};
use crate::base::{Result, fault};

impl Checker {
    pub(super) fn result(&mut self, signature: &Signature, types: &[Option<&Type>]) -> Result<Type> {
        let (given, unknown): (Vec<&Type>, _) = (types.iter().flatten().copied().collect(), Type::default());
        let (first, second) = (*given.first().unwrap_or(&&unknown), types.get(1).copied().flatten());
        let is_pointwise =
            matches!(signature.result, "pointwise" | "truth") || (signature.result == "extreme" && second.is_some());
        let may_hold_subject =
            is_pointwise || signature.result == "divergence" || (signature.result == "flux" && second.is_none());
        if !may_hold_subject && given.iter().any(|ty| ty.subject != Subject::Absent) {
            return Err(not_pointwise());
        }
        let numeric: Vec<&Type> = given.iter().copied().filter(|ty| ty.kind != Kind::Text).collect();
        let like_first = |stage: Stage| Type { stage, mesh: first.mesh.clone(), ..first.kind.into() };
        Ok(match signature.result {
            _ if is_pointwise => Type { logical: signature.result == "truth", ..Type::pointwise(&numeric)? },
            "extreme" => Type::from_parts(Kind::Number, &given)?,
            "elapsed" => match first.kind {
                Kind::Text => Kind::Number.into(),
                Kind::Unknown => Kind::Unknown.into(),
                _ => Kind::Vector.into(),
            },
            "count" => Kind::Number.into(),
            "verdict" => Type { logical: true, ..Type::from_parts(Kind::Number, &given)? },
            "quantiles" if second.is_some_and(|levels| levels.kind == Kind::Vector) => match first.kind {
                Kind::Vector | Kind::Field | Kind::Matrix if first.stage == Stage::Draws => {
                    return Err(fault!("{} takes one `level` at a time", first.describe()));
                }
                _ => Kind::Vector.into(),
            },
            "summary" | "quantiles" if first.stage == Stage::Draws || first.kind == Kind::Unknown => {
                like_first(Stage::Known)
            }
            "summary" | "quantiles" => Kind::Number.into(),
            "divergence" => Type::from_parts(
                [(Kind::Gradient, Kind::Operator), (Kind::Flow, Kind::Form)]
                    .iter()
                    .find(|pair| pair.0 == first.kind)
                    .map_or(Kind::Unknown, |pair| pair.1),
                &given,
            )?,
            "flux"
                if second.is_none()
                    && (first.kind == Kind::Unknown || (self.in_condition && first.subject == Subject::Itself)) =>
            {
                Type::from_parts(Kind::Number, &given)?
            }
            "flux" if !first.is(&[Kind::Field]) => {
                return Err(fault!("a flux is that of a solution, but this is {}", first.kind.phrase()));
            }
            "plotted" => plotted(first, second, types[2])?,
            "flux" => Type::from_parts(
                at_points(
                    second
                        .ok_or_else(|| {
                            fault!("outside a condition, `flux` needs points").hint("write `flux(p, points)`")
                        })?
                        .kind,
                ),
                &given,
            )?,
            "placed" if given.iter().take(3).any(|ty| matches!(ty.kind, Kind::Vector | Kind::Texts | Kind::Edges)) => {
                Kind::Points.into()
            }
            "placed" => {
                (if given.iter().any(|ty| ty.kind == Kind::Unknown) { Kind::Unknown } else { Kind::Point }).into()
            }
            "picked" => (if second.is_some_and(|id| matches!(id.kind, Kind::Vector | Kind::Texts)) {
                Kind::Edges
            } else {
                Kind::Edge
            })
            .into(),
            "mesh" => Type { mesh: Some((self.fresh(), "".into())), ..Kind::Mesh.into() },
            "moved" => {
                Type { mesh: second.and_then(|mesh| mesh.mesh.clone()), ..Type::from_parts(Kind::Field, &[first])? }
            }
            "distribution" => {
                let is_vector = given.iter().any(|ty| ty.kind != Kind::Number)
                    || signature
                        .parameters
                        .iter()
                        .flatten()
                        .zip(types)
                        .any(|(parameter, ty)| parameter.name == "size" && ty.is_some());
                let draws = if given.iter().any(|ty| ty.kind == Kind::Unknown) {
                    Kind::Unknown
                } else if is_vector {
                    Kind::Vector
                } else {
                    Kind::Number
                };
                Type { draws, ..Type::from_parts(Kind::Distribution, &given)? }
            }
            "induced" => Type { draws: Kind::Form, ..Type::from_parts(Kind::FieldDistribution, &given)? },
            "state" => Type {
                members: if first.kind == Kind::Posterior { first.members.clone() } else { Some(self.model()) },
                ..Kind::State.into()
            },
            "evaluated" => {
                like_first(if given.iter().any(|ty| ty.stage == Stage::Draws) { Stage::Draws } else { Stage::Known })
            }
            "draws" if first.kind == Kind::Distribution => Type { stage: Stage::Draws, ..first.draws.into() },
            "draws" => like_first(Stage::Draws),
            "same" => Type { literal: None, ..first.clone() },
            word => match word.strip_prefix("record(") {
                Some(names) => {
                    let member = |name: &str| Member { name: name.into(), ty: Kind::Number.into(), var: None };
                    Type {
                        members: Some(names.trim_end_matches(')').split(", ").map(member).collect()),
                        ..Kind::Record.into()
                    }
                }
                None => match Type::from_parts(Kind::from_word(word).expect("a kind's word"), &given)? {
                    ty if matches!(ty.kind, Kind::Figure | Kind::Table | Kind::Text) => ty.kind.into(),
                    ty => ty,
                },
            },
        })
    }
}

pub(super) fn at_points(points: Kind) -> Kind {
    match points {
        Kind::Point => Kind::Number,
        Kind::Points => Kind::Vector,
        _ => Kind::Unknown,
    }
}

/// The kinds that go together in `plot(x, y, truth)`.
fn plotted(x: &Type, y: Option<&Type>, truth: Option<&Type>) -> Result<Type> {
    let is_scattered = |ty: &Type| ty.is(&[Kind::Number]) && (ty.stage == Stage::Draws || ty.kind == Kind::Unknown);
    if let Some(y) = y
        && !(x.is(&[Kind::Vector]) && x.stage == Stage::Known && y.is(&[Kind::Vector]))
        && !(is_scattered(x) && is_scattered(y))
    {
        return fault!("{} cannot be plotted against {}", y.describe(), x.describe())
            .hint("plot a vector against a known vector, or one number's draws against another's")
            .into();
    }
    match truth.filter(|truth| x.kind != Kind::Unknown && !(x.kind.is_numeric() && truth.is(&[Kind::Number, x.kind]))) {
        Some(truth) => Err(fault!("the truth is {}, but what is plotted is {}", truth.kind.phrase(), x.kind.phrase())),
        None => Ok(Kind::Figure.into()),
    }
}
