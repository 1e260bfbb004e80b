//! Types of unary and binary operators.

use super::core::Core;
use super::types::Subject;
use super::{Checker, Kind, Stage, Type, Typed};
use crate::base::{Fault, Result, fault};
use crate::syntax::Span;
use crate::syntax::ast::{Binary, Expr, Unary};

const COEFFICIENTS: &[Kind] = &[Kind::Number, Kind::Field];
const DIFFERENTIAL: &[Kind] = &[Kind::Operator, Kind::Gradient, Kind::Flow, Kind::Form];

fn truth(parts: &[&Type], symbol: &str) -> Result<Type> {
    match parts.iter().find(|part| !part.logical && part.kind != Kind::Unknown) {
        Some(part) => Err(fault!("`{symbol}` works on comparisons, but here is {}", part.describe())),
        None => Ok(Type { logical: true, ..Type::pointwise(parts)? }),
    }
}

/// `differential` times or divided by `factor`.
fn scaled(differential: &Type, factor: &Type) -> Result<Type> {
    if factor.subject != Subject::Absent {
        return fault!("the unknown may not multiply a derivative or a point source")
            .hint("it may enter nonlinearly in pointwise terms, as in `p^3`")
            .into();
    }
    let ty = Type::from_parts(differential.kind, &[differential, factor])?;
    Ok(Type { induced: factor.induced.map(|(var, _)| (var, true)).or(ty.induced), ..ty })
}

fn result(binary: Binary, a: &Type, b: &Type) -> Result<Type> {
    use Binary::*;
    let (both, textual) = (&[a, b], |ty: &Type| matches!(ty.kind, Kind::Text | Kind::Texts));
    let same_or_coefficient = |kind: Kind| {
        both.iter().any(|ty| ty.kind == kind) && both.iter().all(|ty| ty.kind == kind || ty.is(COEFFICIENTS))
    };
    match binary {
        And | Or => truth(both, binary.symbol()),
        _ if a.kind == Kind::Unknown || b.kind == Kind::Unknown => {
            Ok(Type { logical: binary.compares(), ..Type::from_parts(Kind::Unknown, both)? })
        }
        Through
            if both
                .iter()
                .all(|ty| ty.kind == Kind::Number && ty.stage == Stage::Known && ty.subject == Subject::Absent) =>
        {
            Ok(Kind::Vector.into())
        }
        Through => Err(fault!("both ends of `..` must be known numbers")),
        _ if a.kind.is_numeric() && b.kind.is_numeric() => {
            Ok(Type { logical: binary.compares(), ..Type::pointwise(both)? })
        }
        // A table's column counts as a vector until it is read.
        Equal | Unequal
            if both.iter().all(|ty| textual(ty) || (ty.kind == Kind::Vector && ty.stage == Stage::Known)) =>
        {
            Ok(Type {
                logical: true,
                ..if a.kind == Kind::Text && b.kind == Kind::Text { Kind::Number } else { Kind::Vector }.into()
            })
        }
        Add if a.kind == Kind::Text && b.kind == Kind::Text => Ok(Kind::Text.into()),
        Add | Subtract
            if same_or_coefficient(Kind::Operator) && both.iter().all(|ty| ty.subject == Subject::Absent) =>
        {
            Type::from_parts(Kind::Operator, both)
        }
        Add | Subtract if same_or_coefficient(Kind::Form) => Type::from_parts(Kind::Form, both),
        Add | Subtract if a.kind == b.kind && DIFFERENTIAL.contains(&a.kind) => Type::from_parts(a.kind, both),
        Multiply | Divide if DIFFERENTIAL.contains(&a.kind) && b.is(COEFFICIENTS) => scaled(a, b),
        Multiply if DIFFERENTIAL.contains(&b.kind) && a.is(COEFFICIENTS) => scaled(b, a),
        Multiply if both.iter().any(|ty| ty.kind == Kind::Form) && both.iter().any(|ty| ty.kind == Kind::Vector) => {
            fault!("a term of an equation cannot be multiplied by a vector")
                .hint("give point sources their strengths as `delta(points, strengths)`")
                .into()
        }
        Power if a.kind == Kind::Operator && b.is(COEFFICIENTS) => match b.stage {
            Stage::Known if b.subject == Subject::Absent => Type::from_parts(Kind::Operator, both),
            _ => fault!("an operator's power must be known").hint("compare several values in a `study`").into(),
        },
        _ => {
            let hint = match both.map(|ty| ty.kind) {
                kinds if kinds.contains(&Kind::Flow) => {
                    Some("a gradient stands only inside `div`; there is no advection")
                }
                kinds if kinds.contains(&Kind::Text) && binary == Add => Some("`text(x)` makes a number into text"),
                _ => None,
            };
            let fault = fault!("`{}` does not work on {} and {}", binary.symbol(), a.kind.phrase(), b.kind.phrase());
            Err(Fault { hint: hint.map(String::from), ..fault })
        }
    }
}

impl Checker {
    pub(super) fn unary(&mut self, unary: Unary, operand: &Expr, span: Span) -> Result<Typed> {
        let Typed { expr, ty } = self.expression(operand);
        let ty = match unary {
            Unary::Not => truth(&[&ty], "not")?,
            Unary::Negate if ty.is(Kind::NUMERIC) || ty.is(DIFFERENTIAL) => Type::from_parts(ty.kind, &[&ty])?,
            Unary::Negate => return Err(fault!("`-` does not work on {}", ty.kind.phrase())),
        };
        Ok(Typed::new(Core::Unary(unary, Box::new(expr)), span, ty))
    }

    pub(super) fn binary(&mut self, binary: Binary, sides: &[Expr; 2], span: Span) -> Result<Typed> {
        let [left, right] = sides.each_ref().map(|side| self.expression(side));
        let is_bare_comparison = matches!(&left.expr.core, Core::Binary(inner, parts) if inner.compares() && parts[1].span.end == left.expr.span.end);
        if binary.compares() && is_bare_comparison {
            return fault!("comparisons do not chain").hint("write `a < b and b < c`").into();
        }
        let ty = result(binary, &left.ty, &right.ty)?;
        Ok(Typed::new(Core::Binary(binary, Box::new([left.expr, right.expr])), span, ty))
    }
}
