//! Calls: of builtins, of functions, which are inlined, and of fields and operators.

use super::core::{BuiltinCall, Core, Expr as CoreExpr};
use super::expressions::not_pointwise;
use super::results::at_points;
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
}
