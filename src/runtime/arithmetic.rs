//! Operators on values.

use super::Value;
use crate::base::text::number;
use crate::base::{Result, fault, limits};
use crate::io::table::Column;
use crate::ir::{Func, Op};
use crate::lower::equation::Side;
use crate::lower::{Operator, Quantity, Shape, notes};
use crate::syntax::ast::Binary;

/// Computes a quantity that is known, and refuses a NaN or an infinity that is new.
pub fn settle(mut result: Quantity, inputs: &[&Quantity], lenient: bool) -> Result<Quantity> {
    if result.term.depth > limits::MODEL_DEPTH {
        return Err(fault!("the model chains more than {} operations", limits::MODEL_DEPTH));
    }
    if !result.term.is_known() {
        inputs.iter().filter(|input| input.origin.is_some()).try_for_each(|input| input.require_present())?;
        return Ok(result);
    }
    let values = result.term.values()?;
    let was_irregular = |at: usize| {
        let in_input = |values: &[f64]| !values.get(at).unwrap_or(&values[0]).is_finite();
        inputs.iter().any(|input| input.term.values().is_ok_and(in_input))
    };
    if let Some(at) = (0..values.len()).find(|&at| !lenient && !values[at].is_finite() && !was_irregular(at)) {
        let hint = if values[at].is_nan() {
            "look for 0 / 0, or a root or logarithm of a negative number"
        } else {
            "look for a division by zero, or an overflow"
        };
        return fault!(
            "the result is {}{}",
            if values[at].is_nan() { "NaN" } else { "infinite" },
            result.locate_entry(at)
        )
        .hint(hint)
        .into();
    }
    // A solution keeps what rides along with it.
    if !matches!(result.term.op, Op::Named(_)) {
        result.term = notes::settled(&result.term)?;
    }
    Ok(result)
}

pub fn pointwise(func: Func, inputs: &[&Quantity], lenient: bool) -> Result<Quantity> {
    settle(Quantity::map(func, inputs)?, inputs, lenient)
}

pub fn not(truth: &Quantity) -> Result<Quantity> {
    Ok(Quantity { logical: true, ..pointwise(Func::Sub, &[&1.0.into(), truth], true)? })
}

fn on_quantities(binary: Binary, a: &Quantity, b: &Quantity, lenient: bool) -> Result<Quantity> {
    let (func, inputs) = match binary {
        Binary::Or => (Func::Max, [a, b]),
        Binary::And => (Func::Min, [a, b]),
        Binary::Less => (Func::Less, [a, b]),
        Binary::LessOrEqual => (Func::LessOrEqual, [a, b]),
        Binary::Greater => (Func::Less, [b, a]),
        Binary::GreaterOrEqual => (Func::LessOrEqual, [b, a]),
        Binary::Equal => (Func::Equal, [a, b]),
        Binary::Unequal => return not(&on_quantities(Binary::Equal, a, b, lenient)?),
        Binary::Add => (Func::Add, [a, b]),
        Binary::Subtract => (Func::Sub, [a, b]),
        Binary::Multiply => (Func::Mul, [a, b]),
        Binary::Divide => (Func::Div, [a, b]),
        Binary::Power => (Func::Pow, [a, b]),
        Binary::Through => return through(Value::from(a.clone()).to()?, Value::from(b.clone()).to()?),
    };
    let result = pointwise(func, &inputs, lenient)?;
    Ok(Quantity { logical: result.logical || matches!(binary, Binary::And | Binary::Or), ..result })
}

fn through(first: f64, last: f64) -> Result<Quantity> {
    if last < first {
        return Err(fault!("the range from {} to {} is empty", number(first), number(last)));
    }
    let count = limits::within((last - first + 1e-9).floor() + 1.0, limits::VECTOR_LENGTH, "numbers")?;
    Ok(Quantity::vector(&(0..count).map(|step| first + step as f64).collect::<Vec<_>>()))
}

fn same_text(a: &Value, b: &Value) -> Result<Quantity> {
    let shape = |value: &Value, column: &Column| {
        if matches!(value, Value::Text(_)) { Shape::Number } else { Shape::Vector(column.count()) }
    };
    let (left, right): (Column, Column) = (a.to()?, b.to()?);
    let (shape, count) = (shape(a, &left).join(&shape(b, &right))?, left.count().max(right.count()));
    let same: Vec<f64> =
        (0..count).map(|row| f64::from(left.label(row % left.count()) == right.label(row % right.count()))).collect();
    Ok(Quantity { logical: true, shape, ..Quantity::vector(&same) })
}

pub fn scaled(value: &Value, factor: &Quantity) -> Result<Value> {
    Ok(match value {
        Value::Operator(operator) => operator.times(factor)?.into(),
        Value::Side(side) => side.times(factor)?.into(),
        Value::Gradient(coefficient, applied) => {
            Value::Gradient(Quantity::map(Func::Mul, &[factor, coefficient])?, *applied)
        }
        _ => pointwise(Func::Mul, &[factor, &value.to()?], true)?.into(),
    })
}

pub fn side(value: &Value) -> Result<Side> {
    if let Value::Side(side) = value { Ok((**side).clone()) } else { Ok(value.to::<Quantity>()?.into()) }
}

pub fn binary(binary: Binary, a: &Value, b: &Value, lenient: bool) -> Result<Value> {
    let operator = |value: &Value| {
        if let Value::Operator(operator) = value {
            Ok((**operator).clone())
        } else {
            value.to().map(|reaction| Operator::new(0.0.into(), reaction))
        }
    };
    let is_text = |value: &Value| matches!(value, Value::Text(_) | Value::Texts(_));
    Ok(match (binary, a, b) {
        (_, Value::Quantity(a), Value::Quantity(b)) => on_quantities(binary, a, b, lenient)?.into(),
        (Binary::Add, Value::Text(a), Value::Text(b)) => Value::Text(format!("{a}{b}").into()).bounded()?,
        (Binary::Equal | Binary::Unequal, Value::Texts(_), Value::Quantity(_))
            if b.kind() == crate::check::Kind::Number =>
        {
            return Err(a.mismatch("numbers"));
        }
        (Binary::Equal, ..) if is_text(a) || is_text(b) => same_text(a, b)?.into(),
        (Binary::Unequal, ..) if is_text(a) || is_text(b) => not(&same_text(a, b)?)?.into(),
        _ if is_text(a) || is_text(b) => return Err(if is_text(a) { a } else { b }.mismatch("numbers")),
        (Binary::Subtract, ..) => self::binary(Binary::Add, a, &scaled(b, &(-1.0).into())?, lenient)?,
        (Binary::Add, Value::Gradient(a, applied), Value::Gradient(b, _)) => {
            Value::Gradient(Quantity::map(Func::Add, &[a, b])?, *applied)
        }
        (Binary::Add, Value::Side(_), _) | (Binary::Add, _, Value::Side(_)) => side(a)?.plus(&side(b)?)?.into(),
        (Binary::Add, ..) => operator(a)?.plus(&operator(b)?)?.into(),
        (Binary::Multiply, Value::Quantity(factor), other) | (Binary::Multiply, other, Value::Quantity(factor)) => {
            scaled(other, factor)?
        }
        (Binary::Divide, _, Value::Quantity(divisor)) => {
            scaled(a, &pointwise(Func::Div, &[&1.0.into(), divisor], false)?)?
        }
        (Binary::Power, Value::Operator(operator), Value::Quantity(power)) => operator.raised(power)?.into(),
        _ => {
            return Err(fault!(
                "`{}` does not work on {} and {}",
                binary.symbol(),
                a.kind().phrase(),
                b.kind().phrase()
            ));
        }
    })
}

impl Value {
    /// Joining texts doubles their length at each step, if one wants it to.
    fn bounded(self) -> Result<Self> {
        limits::within(self.to::<std::sync::Arc<str>>()?.len() as f64, limits::SCRIPT_BYTES as usize, "bytes of text")
            .map(|_| self)
    }
}
