//! Expressions.

use super::arithmetic::{self, pointwise, settle};
use super::value::{Edges, FromValue};
use super::{Env, Ran, Value, builtins, groups};
use crate::base::hash::{Key, key_of_numbers};
use crate::base::labels::{Axis, Labels};
use crate::base::text::{counted, number};
use crate::base::{Fault, Result, fault, interrupt, limits};
use crate::check::core::{Core, Expr};
use crate::graph::ids::Wanted;
use crate::graph::{Graph, Parts, Place, Vertex};
use crate::io::table::Column;
use crate::ir::{Func, Term};
use crate::lower::equation::Side;
use crate::lower::{Domain, Points, Quantity, Shape};
use crate::syntax::ast::{Binary, GraphItem, Unary};
use crate::syntax::{At, Span};
use std::collections::HashMap;
use std::sync::Arc;

/// What using a name gives when its statement was passed over, as `explain` and a shard do.
pub fn pending() -> Fault {
    fault!("this has not been computed")
}

impl Env {
    pub(super) fn get<T: FromValue>(&mut self, expr: &Expr) -> Ran<T> {
        self.evaluate(expr)?.to().at(expr.span)
    }

    pub(super) fn evaluate(&mut self, expr: &Expr) -> Ran<Value> {
        match &expr.core {
            Core::Number(number) => Ok((*number).into()),
            Core::Text(text) => Ok(Value::Text(text.as_str().into())),
            Core::Var(var) => self.values.get(var).cloned().ok_or_else(pending),
            Core::Unary(Unary::Not, operand) => arithmetic::not(&self.get(operand)?).map(Value::from),
            Core::Unary(Unary::Negate, operand) => arithmetic::scaled(&self.evaluate(operand)?, &(-1.0).into()),
            Core::Binary(binary, sides) => return self.binary(*binary, sides, expr.span),
            Core::If(parts) => return self.choice(parts, expr.span),
            Core::List(items) => list(items.iter().map(|item| self.evaluate(item)).collect::<Ran<_>>()?),
            Core::Builtin(call) => return builtins::call(self, call, expr.span),
            Core::Apply(parts) => match (self.evaluate(&parts[0])?, self.evaluate(&parts[1])?) {
                (Value::Operator(operator), _) => Side::applied(&operator).map(Value::from),
                (Value::Gradient(coefficient, _), _) => Ok(Value::Gradient(coefficient, true)),
                (field, points) => self.field_at(&field, &points),
            },
            Core::Index(parts) => return self.indexed(parts, expr.span),
            Core::Member(owner, name) => return member(&self.evaluate(owner)?, &name.text).at(name.span),
            Core::Realised(owner, var) => {
                let (owner, random) =
                    (self.evaluate(owner)?, self.get(&Expr { core: Core::Var(*var), span: expr.span })?);
                match owner {
                    Value::State(state) => state.realise(&random),
                    _ => {
                        owner.to::<Arc<super::posterior::Posterior>>().and_then(|posterior| posterior.realise(&random))
                    }
                }
                .map(Value::from)
            }
            Core::Graph(items) => Graph::new(self.graph(items)?).map(|graph| Arc::new(graph).into()),
            Core::Block(bindings, result, function) => {
                interrupt::check().at(expr.span)?;
                let bound = bindings.iter().try_for_each(|(var, value)| {
                    self.evaluate(value).map(|value| drop(self.values.insert(*var, value)))
                });
                let outcome = bound.and_then(|()| self.evaluate(result));
                bindings.iter().for_each(|(var, _)| drop(self.values.remove(var)));
                return outcome.map_err(|error| {
                    function.iter().fold(error, |error, name| error.called_at(expr.span, name, &self.sources))
                });
            }
        }
        .at(expr.span)
    }

    fn field_at(&self, field: &Value, points: &Value) -> Result<Value> {
        let field: Quantity = field.to()?;
        let points: Points = points.to()?;
        let values = settle(super::summaries::field_at(&field, &points)?, &[], self.lenient)?;
        let labels = Quantity::labels_from(&[&field], places_key(&points));
        Ok(Quantity { labels, ..values }.into())
    }

    fn indexed(&mut self, [list, position]: &[Expr; 2], span: Span) -> Ran<Value> {
        let value = self.evaluate(list)?;
        let mut position: Quantity = self.get(position)?;
        if let Value::Quantity(vector @ Quantity { shape: Shape::Vector(_), .. }) = &value {
            // The place tells equal numbers apart, and is the same in each call of a function.
            let unnamed = Axis::new((list.span, vector.term.key), !vector.term.is_known());
            position = self.by_label(vector, &position, unnamed).at(span)?;
        }
        index(&value, &position).at(span)
    }

    fn binary(&mut self, binary: Binary, [left, right]: &[Expr; 2], span: Span) -> Ran<Value> {
        let left = self.evaluate(left)?;
        match (binary, decided(&left)) {
            (Binary::Or, Some(true)) | (Binary::And, Some(false)) => {
                // The other side may fail, as in `n > 0 and 1 / n < 2`; if it does not, it lends its shape.
                let right = self.evaluate(right).ok().and_then(|right| right.to::<Quantity>().ok());
                Ok(right.map_or(left.clone(), |right| right.with(Term::number(f64::from(binary == Binary::Or))).into()))
            }
            _ => arithmetic::binary(binary, &left, &self.evaluate(right)?, self.lenient).at(span),
        }
    }

    fn choice(&mut self, [condition, yes, no]: &[Expr; 3], span: Span) -> Ran<Value> {
        let condition = self.evaluate(condition)?;
        if let Some(holds) = decided(&condition) {
            return self.evaluate(if holds { yes } else { no });
        }
        // Each branch may be NaN where the other is chosen.
        let outer = std::mem::replace(&mut self.lenient, true);
        let branches = self.get::<Quantity>(yes).and_then(|yes| Ok((yes, self.get::<Quantity>(no)?)));
        self.lenient = outer;
        let (condition, (yes, no)) = (condition.to().at(span)?, branches?);
        let chosen = Quantity {
            logical: yes.logical && no.logical,
            ..pointwise(Func::Select, &[&condition, &yes, &no], true).at(span)?
        };
        let from_data: Vec<&Quantity> = [&condition, &yes, &no]
            .into_iter()
            .filter(|part| part.origin.is_some() && part.require_present().is_err())
            .collect();
        settle(chosen, &from_data, outer).map(Value::from).at(span)
    }

    fn graph(&mut self, items: &[GraphItem<Expr>]) -> Ran<Parts> {
        let (mut parts, mut vertex_of) = (Parts::default(), HashMap::new());
        for item in items {
            match item {
                GraphItem::Vertex { name, position } => {
                    vertex_of.insert(&name.text, parts.vertices.len() as u32);
                    parts
                        .vertices
                        .push(Vertex { id: Some(name.text.clone()), position: self.positions(position)?.pop() });
                }
                GraphItem::Edge { span, name, ends, via, length } => {
                    let via = via.iter().map(|position| self.positions(position)).collect::<Ran<Vec<_>>>()?.concat();
                    let length = length.as_ref().map(|length| self.get::<f64>(length)).transpose()?;
                    let edge =
                        parts.connect(ends.each_ref().map(|end| vertex_of[&end.text]), &via, length).at(*span)?;
                    if edge.length == 0.0 {
                        return Err(
                            fault!("this edge has length zero").hint("state a `length`, or draw it with `via (x, y)`")
                        )
                        .at(*span);
                    }
                    edge.id = name.as_ref().map(|name| name.text.clone());
                }
            }
        }
        Ok(parts)
    }

    fn positions(&mut self, coordinates: &[Expr]) -> Ran<Vec<[f64; 3]>> {
        let Some(first) = coordinates.first() else { return Ok(Vec::new()) };
        positions(&coordinates.iter().map(|coordinate| self.get(coordinate)).collect::<Ran<Vec<_>>>()?).at(first.span)
    }
}

/// Two or three coordinates, each a number or a vector.
pub fn positions(coordinates: &[Quantity]) -> Result<Vec<[f64; 3]>> {
    let shape = coordinates.iter().try_fold(Shape::Number, |shape, coordinate| shape.join(&coordinate.shape))?;
    let axes = coordinates
        .iter()
        .map(|coordinate| Value::from(Quantity { shape: shape.clone(), ..coordinate.clone() }).to())
        .collect::<Result<Vec<Vec<f64>>>>()?;
    Ok((0..axes[0].len())
        .map(|at| std::array::from_fn(|axis| axes.get(axis).map_or(0.0, |values| values[at])))
        .collect())
}

fn places_key(points: &Points) -> Key {
    let mut numbers = Vec::new();
    for place in points.places.iter() {
        match *place {
            Place::Vertex(vertex) => numbers.extend([-1.0, f64::from(vertex)]),
            Place::Edge(edge, along) => numbers.extend([f64::from(edge), along]),
            Place::Plane(_) => numbers.extend(points.domain.position(*place).unwrap_or_default()),
        }
    }
    key_of_numbers(&numbers)
}

fn decided(condition: &Value) -> Option<bool> {
    let Value::Quantity(Quantity { term, shape: Shape::Number, .. }) = condition else { return None };
    term.literal().filter(|truth| !truth.is_nan()).map(|truth| truth != 0.0)
}

pub fn concatenated(parts: &[Quantity]) -> Result<Quantity> {
    let len = limits::within(
        parts.iter().map(|part| Ok(part.count()? as f64)).sum::<Result<f64>>()?,
        limits::VECTOR_LENGTH,
        "numbers",
    )?;
    if let Some(numbers) = groups::concatenated(parts)? {
        return Ok(numbers);
    }
    let term = Term::concat(parts.iter().map(Quantity::entries).collect::<Result<_>>()?);
    let logical = parts.iter().all(|part| part.logical);
    let labels = Quantity::labels_from(&parts.iter().collect::<Vec<_>>(), "concat");
    settle(Quantity { logical, labels, ..Quantity::new(term, Shape::Vector(len)) }, &[], true)
}

fn list(items: Vec<Value>) -> Result<Value> {
    fn all<T: FromValue>(items: &[Value]) -> Result<Vec<T>> {
        items.iter().map(Value::to).collect()
    }
    let elsewhere = || fault!("these are on different graphs or meshes");
    Ok(match &items[0] {
        Value::Text(_) => Value::Texts(Column::of_texts(
            "",
            all::<Arc<str>>(&items)?.iter().map(|text| text.to_string()).collect::<Vec<_>>(),
        )),
        Value::Figure(_) => Value::List(items.into()),
        Value::Points(first) => {
            let lists: Vec<Points> = all(&items)?;
            let lengths = lists
                .iter()
                .map(|points| points.lengths.as_deref())
                .collect::<Option<Vec<_>>>()
                .map(|lengths| lengths.concat().into());
            let joined = Points {
                lengths,
                ..Points::list(first.domain.clone(), lists.iter().flat_map(|points| points.places.iter().copied()))
            };
            lists.iter().all(|points| points.domain.is(&first.domain)).then_some(joined).ok_or_else(elsewhere)?.into()
        }
        Value::Edges(first) => {
            let lists: Vec<Edges> = all(&items)?;
            let joined = Edges {
                graph: first.graph.clone(),
                edges: lists.iter().flat_map(|list| list.edges.iter().copied()).collect(),
                single: false,
            };
            lists.iter().all(|list| list.graph.key == first.graph.key).then_some(joined).ok_or_else(elsewhere)?.into()
        }
        _ => {
            let rows: Vec<Quantity> = all(&items)?;
            let joined = concatenated(&rows)?;
            match rows.iter().try_fold(Shape::Number, |shape, row| shape.join(&row.shape))? {
                Shape::Vector(columns) if joined.count()? == rows.len() * columns => {
                    Quantity { shape: Shape::Matrix(rows.len(), columns), ..joined }.into()
                }
                _ => joined.into(),
            }
        }
    })
}

/// The entries, from 0, that positions or a mask choose among `count`.
pub fn chosen(position: &Quantity, count: usize) -> Result<Vec<usize>> {
    let values: Vec<f64> = Value::from(position.clone()).to()?;
    if position.logical {
        let picked: Vec<usize> = (0..values.len()).filter(|&at| values[at] != 0.0).collect();
        return match values.len() {
            len if len != count => {
                Err(fault!("the condition has {}, but there are {count} to choose from", counted(len, "value")))
            }
            _ if picked.is_empty() => Err(fault!("the condition holds nowhere, so nothing is left")),
            _ => Ok(picked),
        };
    }
    let entry = |&at: &f64| match at.fract() == 0.0 && (1.0..=count as f64).contains(&at) {
        true => Ok(at as usize - 1),
        false => Err(fault!("there is no entry {}: they run from 1 to {count}", number(at))),
    };
    values.iter().map(entry).collect()
}

pub fn index(list: &Value, position: &Quantity) -> Result<Value> {
    let single = matches!(position.shape, Shape::Number);
    Ok(match list {
        Value::Points(points) => Points {
            single,
            ..Points::list(
                points.domain.clone(),
                chosen(position, points.places.len())?.iter().map(|&at| points.places[at]),
            )
        }
        .into(),
        Value::Edges(Edges { graph, edges, .. }) => Edges {
            graph: graph.clone(),
            edges: chosen(position, edges.len())?.iter().map(|&at| edges[at]).collect(),
            single,
        }
        .into(),
        Value::Texts(column) if single => Value::Text(column.label(chosen(position, column.count())?[0]).into()),
        Value::Texts(column) => Value::Texts(column.select(&chosen(position, column.count())?)),
        Value::List(items) => items[chosen(position, items.len())?[0]].clone(),
        _ => {
            let quantity: Quantity = list.to()?;
            let (term, shape) = match quantity.shape {
                Shape::Matrix(rows, columns) => {
                    (quantity.entries()?.slice(chosen(position, rows)?[0] * columns, columns), Shape::Vector(columns))
                }
                Shape::Field(_) | Shape::Formula => return Err(fault!("a field has no index")),
                _ => {
                    let picks = chosen(position, quantity.count()?)?;
                    (
                        quantity.entries()?.pick(picks.iter().map(|&at| at as u32)),
                        if single { Shape::Number } else { Shape::Vector(picks.len()) },
                    )
                }
            };
            let labels = Labels {
                groups: quantity.labels.groups.clone(),
                ..Quantity::labels_from(&[&quantity], position.term.key)
            };
            settle(Quantity { logical: quantity.logical, labels, ..Quantity::new(term, shape) }, &[], true)?.into()
        }
    })
}

fn member(owner: &Value, name: &str) -> Result<Value> {
    match owner {
        Value::Graph(graph) => match graph.vertex_named(Wanted::text(name)) {
            Err(_) if graph.has_edge(Wanted::text(name)) => {
                Ok(Edges { graph: graph.clone(), edges: [graph.edge_named(Wanted::text(name))?].into(), single: true }
                    .into())
            }
            vertex => Ok(Points::one(Domain::Graph(graph.clone()), Place::Vertex(vertex?)).into()),
        },
        Value::Table(sheet) => sheet.column(name),
        Value::Record(record) => record
            .iter()
            .find(|entry| entry.0 == name)
            .map(|entry| entry.1.into())
            .ok_or_else(|| fault!("the record has no `{name}`")),
        Value::Posterior(posterior) => {
            posterior.realise(super::posterior::named(&posterior.names, name)?).map(Value::from)
        }
        Value::State(state) => state.realise(super::posterior::named(&state.names, name)?).map(Value::from),
        _ => Err(owner.mismatch("something with members")),
    }
}
