//! Calls: of builtins, of functions, which are inlined, and of fields and operators.

use super::core::{BuiltinCall, Core, Expr as CoreExpr};
use super::expressions::not_pointwise;
use super::scope::{Frame, Function, Meaning};
use super::types::{Member, Subject};
use super::{Checker, Kind, Parameter, Signature, Stage, Type, Typed};
use crate::base::text::counted;
use crate::base::{Result, fault};
use crate::syntax::Span;
use crate::syntax::ast::{Argument, Expr, ExprKind};

impl Checker {
    pub(super) fn builtin(&self, name: &str, callable: bool) -> Option<usize> {
        self.library
            .signatures
            .iter()
            .position(|signature| signature.name == name && signature.parameters.is_some() == callable)
    }

    pub(super) fn call(&mut self, callee: &Expr, arguments: &[Argument], span: Span) -> Result<Typed> {
        if let ExprKind::Name(name) = &callee.kind {
            // A value that cannot be called does not hide the function of its name.
            let is_callable = |ty: &Type| ty.is(&[Kind::Field, Kind::Operator, Kind::Gradient]);
            let is_local = self.scope.frame.locals.iter().any(|(local, _, ty)| local == name && is_callable(ty));
            let found =
                self.scope.find(name, |binding| !matches!(&binding.meaning, Meaning::Value(ty, _) if !is_callable(ty)));
            let applies_constant =
                self.builtin(name, false).is_some() && arguments.first().is_some_and(|first| first.name.is_none());
            match (found.map(|at| (at, self.scope.bindings[at].meaning.clone())), self.builtin(name, true)) {
                _ if is_local => {}
                (Some((at, Meaning::Function(function))), _) => {
                    self.refer(callee.span, self.scope.bindings[at].var, true);
                    return Ok(self.inline(at, &function, arguments, span));
                }
                (None, Some(index)) if !applies_constant => return self.call_builtin(index, arguments, span),
                _ => {}
            }
        }
        let callee = self.expression(callee);
        let mut values: Vec<Typed> = arguments.iter().map(|argument| self.expression(&argument.value)).collect();
        let argument = match (callee.ty.kind, values.pop()) {
            (_, Some(argument)) if values.is_empty() && arguments[0].name.is_none() => argument,
            (Kind::Unknown, _) => return Ok(callee),
            (Kind::Field, _) => {
                return fault!("a field takes one argument, the points")
                    .hint("make points from coordinates with `locate(G, xs, ys)`")
                    .into();
            }
            _ => return Err(fault!("{} cannot be called like this", callee.ty.kind.phrase())),
        };
        let (argument, kind) = match callee.ty.kind {
            Kind::Unknown => (argument, Kind::Unknown),
            Kind::Field | Kind::Number if callee.ty.subject != Subject::Absent => {
                return Err(not_pointwise().hint("a condition is written `p = 1 at G.a`"));
            }
            Kind::Field => {
                let points =
                    self.require(argument, &[Kind::Point, Kind::Points], &[Stage::Known], "where a field is taken");
                let kind = at_points(points.ty.kind);
                (points, kind)
            }
            Kind::Operator | Kind::Gradient
                if argument.ty.kind != Kind::Unknown
                    && (argument.ty.subject != Subject::Itself || self.in_condition) =>
            {
                return fault!("a derivative applies only to the unknown, in the equation of its `solve`")
                    .hint("for a condition or a reading, use `flux` or `flow`; for `L(L(p))`, write `(L^2)(p)`")
                    .into();
            }
            Kind::Operator => (argument, Kind::Form),
            Kind::Gradient => (argument, Kind::Flow),
            Kind::Vector => return fault!("a vector cannot be called").hint("index it with `v[i]`").into(),
            kind => return Err(fault!("{} cannot be called", kind.phrase())),
        };
        let ty = Type { logical: callee.ty.logical, ..Type::from_parts(kind, &[&callee.ty, &argument.ty])? };
        Ok(Typed::new(Core::Apply(Box::new([callee.expr, argument.expr])), span, ty))
    }

    /// An argument for each parameter, and those that match none if there is a `...` to take them.
    fn arrange<'a>(
        &mut self,
        function: &str,
        names: &[&str],
        has_rest: bool,
        arguments: &'a [Argument],
    ) -> (Vec<Option<&'a Expr>>, Vec<&'a Argument>) {
        let (mut arranged, mut rest, mut next) = (vec![None; names.len()], Vec::new(), 0);
        for argument in arguments {
            let at = argument.name.as_ref().map_or(Some(next).filter(|&next| next < names.len()), |name| {
                names.iter().position(|known| *known == name.text)
            });
            next += usize::from(argument.name.is_none());
            let fault = match (at, &argument.name) {
                (Some(at), _) if arranged[at].is_none() => {
                    arranged[at] = Some(&argument.value);
                    continue;
                }
                (Some(at), _) => fault!("`{}` is given twice", names[at]),
                _ if has_rest => {
                    rest.push(argument);
                    continue;
                }
                (_, Some(name)) => fault!("`{function}` has no argument `{}`", name.text).suggest(&name.text, names),
                (_, None) => fault!("`{function}` takes at most {}", counted(names.len(), "argument")),
            };
            self.fail(argument.name.as_ref().map_or(argument.value.span, |name| name.span), fault);
            self.expression(&argument.value);
        }
        (arranged, rest)
    }

    fn inline(&mut self, at: usize, function: &Function, arguments: &[Argument], span: Span) -> Typed {
        let (name, origin, before) =
            (self.scope.bindings[at].name.clone(), self.scope.bindings[at].origin, self.errors.len());
        let names: Vec<&str> = function.parameters.iter().map(|(name, _)| name.text.as_str()).collect();
        let (arranged, _) = self.arrange(&name, &names, false, arguments);
        let is_arranged = self.errors.len() == before;
        let given: Vec<Option<Typed>> =
            arranged.iter().map(|argument| argument.map(|argument| self.expression(argument))).collect();
        let missing =
            function.parameters.iter().zip(&given).find(|((_, default), given)| given.is_none() && default.is_none());
        if let Some(((parameter, _), _)) = missing.filter(|_| is_arranged) {
            return self.fail(span, fault!("`{name}` needs `{}`", parameter.text));
        }
        if function.broken || self.errors.len() > before {
            return Typed::new(Core::Number(0.0), span, Kind::Unknown);
        }
        let caller = std::mem::replace(&mut self.scope.frame, Frame { origin, horizon: Some(at), locals: Vec::new() });
        let mut bindings = Vec::new();
        for ((parameter, default), given) in function.parameters.iter().zip(given) {
            if let Some(Typed { expr, ty }) = given.or_else(|| default.as_ref().map(|default| self.expression(default)))
            {
                let var = self.fresh();
                self.scope.frame.locals.push((parameter.text.clone(), var, ty));
                bindings.push((var, expr));
            }
        }
        let body = self.expression(&function.body);
        self.scope.frame = caller;
        if self.sources.get(function.body.span.source).standard {
            self.errors.truncate(before + 1);
        }
        for error in &mut self.errors[before..] {
            *error = error.clone().called_at(span, &name, &self.sources);
        }
        Typed::new(Core::Block(bindings, Box::new(body.expr), Some(name)), span, body.ty)
    }

    fn argument(&mut self, signature: &Signature, parameter: &Parameter, value: &Expr) -> Typed {
        let (typed, what) = (self.expression(value), format!("`{}` of `{}`", parameter.name, signature.name));
        let typed = self.require(typed, &parameter.kinds, parameter.stages, &what);
        match typed.ty.literal.as_deref() {
            Some(text) if !parameter.choices.is_empty() && !parameter.choices.contains(&text) => {
                self.fail(value.span, fault!("{what} cannot be \"{text}\"").suggest(text, &parameter.choices))
            }
            _ => typed,
        }
    }

    pub(super) fn call_builtin(&mut self, index: usize, arguments: &[Argument], span: Span) -> Result<Typed> {
        let (signature, before) = (&self.library.signatures[index], self.errors.len());
        let parameters = signature.parameters.as_deref().unwrap_or_default();
        let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name).collect();
        let (arranged, rest) = self.arrange(signature.name, &names, signature.rest.is_some(), arguments);
        let is_arranged = self.errors.len() == before;
        let values: Vec<Option<Typed>> = parameters
            .iter()
            .zip(&arranged)
            .map(|(parameter, value)| value.map(|value| self.argument(signature, parameter, value)))
            .collect();
        let mut call = BuiltinCall { index, arguments: Vec::new(), rest: Vec::new(), fixes: Vec::new(), drawn: false };
        let mut others = Vec::new();
        for (argument, parameter) in rest.into_iter().zip(signature.rest.iter().cycle()) {
            let value = self.argument(signature, parameter, &argument.value);
            if parameter.name == "unknowns" {
                call.fixes.extend(self.fixed_name(argument, &value.ty));
            }
            let name = argument.name.as_ref().map_or(self.sources.text(argument.value.span), |name| &name.text);
            call.rest.push((name.into(), value.expr));
            others.push(value.ty);
        }
        if let Some((parameter, _)) = parameters
            .iter()
            .zip(&values)
            .find(|(parameter, value)| is_arranged && value.is_none() && !parameter.optional)
        {
            return fault!("`{}` needs `{}`", signature.name, parameter.name).hint(signature.text).into();
        }
        let types: Vec<Option<&Type>> =
            values.iter().map(|value| value.as_ref().map(|value| &value.ty)).chain(others.iter().map(Some)).collect();
        let ty = match self.errors.len() > before
            && !matches!(Kind::from_word(signature.result), Some(kind) if kind != Kind::Number)
        {
            true => Kind::Unknown.into(),
            false => self.result(signature, &types)?,
        };
        call.drawn = types.first().copied().flatten().is_some_and(|first| first.stage == Stage::Draws);
        let default = |parameter: &Parameter| parameter.default.clone().map(|core| CoreExpr { core, span });
        call.arguments = parameters
            .iter()
            .zip(values)
            .map(|(parameter, value)| value.map(|value| value.expr).or_else(|| default(parameter)))
            .collect();
        Ok(Typed::new(Core::Builtin(Box::new(call)), span, ty))
    }

    /// The random name that `name = value` fixes.
    fn fixed_name(&mut self, argument: &Argument, value: &Type) -> Option<super::Var> {
        let model = self.model();
        let fault =
            match argument.name.as_ref().map(|name| (name, model.iter().find(|member| member.name == name.text))) {
                None => fault!("say which unknown this is for, as in `u = ...`"),
                Some((name, None)) => fault!("`{}` is not a random name of the model", name.text)
                    .suggest(&name.text, model.iter().map(|member| member.name.as_str()).chain(["seed"])),
                Some((name, Some(Member { ty, var, .. }))) => {
                    match Type::pointwise(&[&Type { stage: Stage::Known, ..ty.clone() }, value]) {
                        Ok(joined) if joined.is(&[ty.kind]) => {
                            return var.inspect(|&var| self.refer(name.span, var, true));
                        }
                        Ok(_) => fault!("`{}` is {}, but this is {}", name.text, ty.kind.phrase(), value.kind.phrase()),
                        Err(fault) => fault,
                    }
                }
            };
        self.fail(argument.name.as_ref().map_or(argument.value.span, |name| name.span), fault);
        None
    }

    fn result(&mut self, signature: &Signature, types: &[Option<&Type>]) -> Result<Type> {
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

fn at_points(points: Kind) -> Kind {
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
