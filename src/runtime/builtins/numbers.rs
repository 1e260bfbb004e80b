//! Elementary functions, reductions, vectors and matrices.

use super::super::arithmetic::pointwise;
use super::super::evaluate::concatenated;
use super::{Builtin, Call, Value, builtin};
use crate::base::{Fault, Result, fault, limits, text};
use crate::ir::ops::LinearMap;
use crate::ir::{Func, Term};
use crate::lower::{Quantity, Shape, peaks};
use std::sync::Arc;

macro_rules! unary {
    ($name:literal, $func:ident, $doc:literal) => {
        builtin(concat!($name, "(x: random values) -> pointwise"), $doc, |call| apply(call, Func::$func, &["x"]))
    };
}

pub const BUILTINS: &[Builtin] = &[
    builtin("pi -> number", "The number π.", |_| Ok(std::f64::consts::PI.into())),
    builtin("true -> truth", "Counts as 1 in arithmetic.", |_| Ok(Value::truth(true))),
    builtin("false -> truth", "Counts as 0 in arithmetic.", |_| Ok(Value::truth(false))),
    unary!("exp", Exp, "The exponential."),
    unary!("log", Log, "The natural logarithm."),
    unary!("sqrt", Sqrt, "The square root."),
    unary!("abs", Abs, "The absolute value."),
    unary!("sign", Sign, "-1, 0 or 1."),
    unary!("sin", Sin, "The sine, of radians."),
    unary!("cos", Cos, "The cosine."),
    unary!("tan", Tan, "The tangent."),
    unary!("asin", Asin, "The inverse sine."),
    unary!("acos", Acos, "The inverse cosine."),
    unary!("atan", Atan, "The inverse tangent."),
    unary!("sinh", Sinh, "The hyperbolic sine."),
    unary!("cosh", Cosh, "The hyperbolic cosine."),
    unary!("tanh", Tanh, "The hyperbolic tangent."),
    unary!("logistic", Logistic, "`1 / (1 + exp(-x))`, which takes any number to a chance."),
    unary!("floor", Floor, "Rounds down."),
    unary!("ceil", Ceil, "Rounds up."),
    unary!("round", Round, "Rounds to the nearest whole number, halves away from zero."),
    unary!("erf", Erf, "The error function."),
    unary!("tgamma", Gamma, "The gamma function."),
    unary!("lgamma", LogGamma, "The logarithm of the gamma function's absolute value."),
    builtin("atan2(y: random values, x: random values) -> pointwise", "The angle of the point (x, y).", |call| {
        apply(call, Func::Atan2, &["y", "x"])
    }),
    builtin("mod(x: random values, m: random values) -> pointwise", "The remainder, from 0 up to `m`.", |call| {
        apply(call, Func::Mod, &["x", "m"])
    }),
    builtin(
        "min(x: random values, y: random values = auto) -> extreme",
        "The least entry; with `y`, the lesser of the two, entry by entry.",
        |call| extreme(call, Func::Min, -1.0),
    ),
    builtin(
        "max(x: random values, y: random values = auto) -> extreme",
        "The greatest entry; with `y`, the greater of the two, entry by entry.",
        |call| extreme(call, Func::Max, 1.0),
    ),
    builtin("sum(x: random values) -> number", "The sum of the entries, or of a field's nodal values.", |call| {
        reduce(call, |x| Ok(x.entries()?.sum()))
    }),
    builtin("all(x: random values) -> verdict", "Whether a comparison holds everywhere.", |call| holds(call, -1.0)),
    builtin("any(x: random values) -> verdict", "Whether a comparison holds anywhere.", |call| holds(call, 1.0)),
    builtin(
        "count(x: random values|texts|points|point|edges|table|fields) -> count",
        "How many entries, nodes, points, edges or rows there are.",
        count,
    ),
    builtin("concat(...parts: random number|vector) -> vector", "Numbers and vectors, end to end.", |call| {
        let parts = call.rest.iter().map(|(_, part)| part.to()).collect::<Result<Vec<_>>>()?;
        if parts.is_empty() {
            Err(fault!("`concat` needs something to join"))
        } else {
            concatenated(&parts).map(Value::from)
        }
    }),
    builtin("present(x: number|vector) -> truth", "Whether each entry of a column has a value.", |call| {
        let x: Quantity = call.get("x")?;
        let term = Term::constant(&x.listed()?.iter().map(|value| f64::from(!value.is_nan())).collect::<Vec<_>>());
        Ok(Quantity { logical: true, ..Quantity::new(term, x.shape) }.into())
    }),
    builtin("diagonal(x: vector) -> matrix", "The square matrix with this diagonal.", |call| {
        let diagonal: Vec<f64> = call.get("x")?;
        matrix([diagonal.len(); 2], |row| {
            Ok((0..diagonal.len()).map(|column| if row == column { diagonal[row] } else { 0.0 }).collect())
        })
    }),
    builtin(
        "outer(a: vector, b: vector) -> matrix",
        "The matrix with `a[i] * b[j]` in row `i` and column `j`.",
        |call| {
            let (a, b): (Vec<f64>, Vec<f64>) = (call.get("a")?, call.get("b")?);
            matrix([a.len(), b.len()], |row| Ok(b.iter().map(|entry| a[row] * entry).collect()))
        },
    ),
    builtin("product(matrix: matrix, x: random vector) -> vector", "A matrix times a vector.", product),
    builtin(
        "positive(x: random values, name: text = \"this\") -> pointwise",
        "`x`, which must be positive: an error that calls it `name` if it is known, a rejected proposal if it is random.",
        |call| Ok(call.get::<Quantity>("x")?.positive(&call.get::<Arc<str>>("name")?)?.into()),
    ),
    builtin(
        "require(condition: values, message: text) -> verdict",
        "True, or else an error with this message.",
        |call| match call.get::<Vec<f64>>("condition")?.contains(&0.0) {
            true => Err(Fault::new(&*call.get::<Arc<str>>("message")?)),
            false => Ok(Value::truth(true)),
        },
    ),
    builtin("text(x: number, digits: number = 6) -> text", "A number as text. Texts join with `+`.", |call| {
        Ok(Value::Text(text::digits(call.get("x")?, call.count("digits", 1, 17)?).into()))
    }),
];

fn apply(call: &mut Call, func: Func, names: &[&str]) -> Result<Value> {
    let inputs = names.iter().map(|name| call.get(name)).collect::<Result<Vec<Quantity>>>()?;
    pointwise(func, &inputs.iter().collect::<Vec<_>>(), call.env.lenient).map(Value::from)
}

pub(super) fn reduce(call: &mut Call, reduction: impl Fn(&Quantity) -> Result<Term>) -> Result<Value> {
    let x = call.required("x", call.with("x", |x| x.to::<Quantity>().and_then(|x| x.require_present().map(|()| x))))?;
    call.settled(Quantity::new(reduction(&x)?, Shape::Number), &[&x])
}

/// The greatest entry, or with `sign` -1 the least. A field that jumps counts with both sides of each jump, and
/// a solution with its values at point sources.
fn furthest(x: &Quantity, sign: f64) -> Result<Term> {
    x.count()?;
    let mut values = vec![x.term.clone()];
    if let Shape::Field(space) = &x.shape {
        values.extend(peaks(&x.term, space)?.map(|peaks| peaks.values));
    }
    Ok(sign * (sign * Term::concat(values)).greatest())
}

fn extreme(call: &mut Call, func: Func, sign: f64) -> Result<Value> {
    if call.optional::<Value>("y")?.is_some() {
        apply(call, func, &["x", "y"])
    } else {
        reduce(call, |x| furthest(x, sign))
    }
}

fn holds(call: &mut Call, sign: f64) -> Result<Value> {
    let verdict = reduce(call, |x| furthest(&x.with(x.term.then(Func::Sign).then(Func::Abs)), sign))?;
    Ok(Quantity { logical: true, ..verdict.to()? }.into())
}

fn count(call: &mut Call) -> Result<Value> {
    Ok((count_of(&call.get("x")?)? as f64).into())
}

pub(super) fn count_of(value: &Value) -> Result<usize> {
    Ok(match value {
        Value::Texts(column) => column.count(),
        Value::Points(points) => points.places.len(),
        Value::Edges(edges) => edges.edges.len(),
        Value::Table(sheet) => sheet.table.rows(),
        Value::List(items) => items.len(),
        other => other.to::<Quantity>()?.count()?,
    })
}

pub(super) fn matrix([rows, columns]: [usize; 2], row: impl Fn(usize) -> Result<Vec<f64>>) -> Result<Value> {
    if limits::within(rows as f64 * columns as f64, limits::MATRIX_ENTRIES, "entries of a matrix")? == 0 {
        return Err(fault!("the matrix would be empty"));
    }
    let mut entries = Vec::with_capacity(rows * columns);
    for at in 0..rows {
        entries.extend(row(at)?);
    }
    Ok(Quantity::new(Term::constant(&entries), Shape::Matrix(rows, columns)).into())
}

fn product(call: &mut Call) -> Result<Value> {
    let (matrix, values, x): (Quantity, Vec<f64>, Quantity) =
        (call.get("matrix")?, call.get("matrix")?, call.get("x")?);
    match matrix.shape {
        Shape::Matrix(rows, columns) if columns == x.count()? => {
            let map = LinearMap::dense(faer::Mat::from_fn(rows, columns, |row, column| values[row * columns + column]));
            call.settled(Quantity::new(map.times(&x.term), Shape::Vector(rows)), &[])
        }
        shape => Err(fault!("{} cannot multiply {}", shape.describe(), x.shape.describe())),
    }
}
