//! Types of expressions other than calls and operators.

use super::core::{Core, Expr as CoreExpr};
use super::scope::Meaning;
use super::types::{Member, Subject, either};
use super::{Checker, Kind, Stage, Type, Typed};
use crate::base::{Fault, Result, fault, limits};
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, GraphItem, Name};

impl Checker {
    pub(super) fn expression(&mut self, expr: &Expr) -> Typed {
        self.expanded += 1;
        if self.expanded > limits::EXPANDED_EXPRESSIONS || self.depth > limits::MODEL_DEPTH {
            let fault = fault!("the script is too large once its functions are expanded")
                .hint("name repeated results with `let`");
            // One report stands for all that follow.
            let earlier = self.errors.iter().find(|known| known.fault == fault).map(|known| known.span);
            return self.fail(earlier.unwrap_or(expr.span), fault);
        }
        self.depth += 1;
        let span = expr.span;
        let typed = match &expr.kind {
            ExprKind::Number(number) => Ok(Typed::new(Core::Number(*number), span, Kind::Number)),
            ExprKind::Text(text) => Ok(Typed::new(
                Core::Text(text.clone()),
                span,
                Type { literal: Some(text.as_str().into()), ..Kind::Text.into() },
            )),
            ExprKind::Name(name) => self.name(name, span),
            ExprKind::Unary(unary, operand) => self.unary(*unary, operand, span),
            ExprKind::Binary(binary, sides) => self.binary(*binary, sides, span),
            ExprKind::If(parts) => self.choice(parts, span),
            ExprKind::List(items) => self.list(items, span),
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, span),
            ExprKind::Index(parts) => self.index(parts, span),
            ExprKind::Member(owner, name) => Ok(self.member(owner, name, span)),
            ExprKind::Graph(items) => Ok(self.graph(items, span)),
            ExprKind::Block(bindings, result) => Ok(self.block(bindings, result, span)),
        };
        self.depth -= 1;
        typed.unwrap_or_else(|fault| self.fail(span, fault))
    }

    /// `what` names the place that the value is for.
    pub(super) fn require(&mut self, typed: Typed, kinds: &[Kind], stages: &[Stage], what: &str) -> Typed {
        let Typed { expr: CoreExpr { span, .. }, ty } = &typed;
        let text = self.sources.text(*span);
        let (subject, name) = if text.len() <= 30 && !text.contains('\n') {
            (format!("`{text}`"), text)
        } else {
            ("this".into(), "NAME")
        };
        let name = if name.chars().all(crate::syntax::scan::is_word_character) { name } else { "NAME" };
        let fault = match ty.stage {
            _ if !ty.is(kinds) => {
                let fault = fault!("{what} must be {}, but {subject} is {}", either(kinds), ty.kind.phrase());
                match ty.kind {
                    Kind::Field if kinds.contains(&Kind::Vector) => fault.hint("take the field at points, as in `p(sites)` or `p(nodes(M))`"),
                    Kind::Number | Kind::Vector if kinds.contains(&Kind::Point) => fault.hint("make points from coordinates with `locate(G, xs, ys)`"),
Kind::Graph if kinds.contains(&Kind::Mesh) => fault.hint("make a mesh of it with `mesh(G, h = )`"),
                    Kind::Posterior | Kind::State if kinds.contains(&Kind::Field) => fault.hint(format!("pick a name in it, as in `{name}.u`")),
                    _ => fault,
                }
            }
            stage if stages.contains(&stage) || (ty.kind == Kind::Unknown && stage == Stage::Known) => return typed,
            Stage::Random if what.ends_with("of `mean`") => fault!("{subject} is random, so it has no draws here").hint(format!("take `mean(post.{name})`; in a model, `average` is the mean of the entries")),
Stage::Random if what.ends_with("of `point`") || what.ends_with("of `locate`") => fault!("{subject} is random, but a place must be known").hint("a source at an unknown place can be a bump, such as `exp(-(x - s)^2 / w^2)`"),
Stage::Random => fault!("{subject} is random, so it has no value here")
                .hint(format!("it depends on a `prior` or an `observe`; a state or a posterior gives it one: `simulate().{name}`, `post.{name}`")),
            Stage::Draws => fault!("{what} must have one value, but {subject} is draws").hint("summarise them with `mean`, `sd` or `quantile`"),
            Stage::Known => fault!("{what} must be draws, but {subject} has one value").hint("draws come from `post.NAME` and `sample`"),
        };
        self.fail(*span, fault)
    }

    pub(super) fn known(&mut self, expr: &Expr, kinds: &[Kind], what: &str) -> Typed {
        let typed = self.expression(expr);
        if typed.ty.subject != Subject::Absent {
            return self.fail(expr.span, not_pointwise());
        }
        self.require(typed, kinds, &[Stage::Known], what)
    }

    pub(super) fn unknown_name(&self, name: &str) -> Fault {
        fault!("unknown name `{name}`").suggest(name, self.names())
    }

    fn name(&mut self, name: &str, span: Span) -> Result<Typed> {
        if let Some((_, var, ty)) = self.scope.frame.locals.iter().rev().find(|local| local.0 == name).cloned() {
            self.refer(span, var, false);
            return Ok(Typed::new(Core::Var(var), span, ty));
        }
        let is_function = || fault!("`{name}` is a function").hint(format!("call it: `{name}(...)`"));
        match self.lookup(name).map(|binding| (binding.var, binding.meaning.clone())) {
            Some((var, Meaning::Value(ty, _))) => {
                self.refer(span, var, true);
                Ok(Typed::new(Core::Var(var), span, ty))
            }
            Some(_) => Err(is_function()),
            None => match (self.builtin(name, false), self.builtin(name, true)) {
                (Some(constant), _) => self.call_builtin(constant, &[], span),
                (None, Some(_)) => Err(is_function()),
                (None, None) => Err(self.unknown_name(name)),
            },
        }
    }

    fn choice(&mut self, parts: &[Expr; 3], span: Span) -> Result<Typed> {
        let [condition, yes, no] = parts.each_ref().map(|part| self.expression(part));
        if !condition.ty.logical && condition.ty.kind != Kind::Unknown {
            return Ok(self.fail(
                parts[0].span,
                fault!("a condition must be a comparison, but this is {}", condition.ty.describe()),
            ));
        }
        let (test, a, b) = (&condition.ty, &yes.ty, &no.ty);
        let decided = test.is(&[Kind::Number]) && test.stage == Stage::Known && test.subject == Subject::Absent;
        let ty = match (a.kind, b.kind) {
            _ if a.is(Kind::NUMERIC) && b.is(Kind::NUMERIC) => {
                Type { logical: a.logical && b.logical, ..Type::pointwise(&[test, a, b])? }
            }
            _ if !decided => return Err(fault!("only numbers, vectors and fields can be chosen entry by entry")),
            (Kind::Unknown, _) | (_, Kind::Unknown) => Kind::Unknown.into(),
            (Kind::Mesh, Kind::Mesh) => Type { mesh: Some((self.fresh(), "".into())), ..Kind::Mesh.into() },
            (first, second) if first == second && a.draws == b.draws => {
                let shared = |member: &&Member| {
                    b.members.iter().flat_map(|all| all.iter()).any(|other| {
                        (&other.name, other.var, other.ty.kind) == (&member.name, member.var, member.ty.kind)
                    })
                };
                let members = a
                    .members
                    .as_ref()
                    .filter(|_| b.members.is_some())
                    .map(|all| all.iter().filter(shared).cloned().collect());
                Type { draws: a.draws, members, ..Type::from_parts(first, &[a, b])? }
            }
            _ => return Err(fault!("the two branches differ: one is {}, the other {}", a.describe(), b.describe())),
        };
        Ok(Typed::new(Core::If(Box::new([condition.expr, yes.expr, no.expr])), span, ty))
    }

    fn list(&mut self, items: &[Expr], span: Span) -> Result<Typed> {
        let items: Vec<Typed> = items.iter().map(|item| self.expression(item)).collect();
        let types: Vec<&Type> = items.iter().map(|item| &item.ty).collect();
        let lists: [(Kind, &[Kind]); 6] = [
            (Kind::Vector, &[Kind::Number]),
            (Kind::Matrix, &[Kind::Vector]),
            (Kind::Points, &[Kind::Point, Kind::Points]),
            (Kind::Edges, &[Kind::Edge, Kind::Edges]),
            (Kind::Texts, &[Kind::Text]),
            (Kind::Figures, &[Kind::Figure]),
        ];
        let kind = match lists.iter().find(|(_, kinds)| types.iter().all(|ty| ty.is(kinds))) {
            _ if items.is_empty() => return Err(fault!("a list needs at least one item")),
            _ if types.iter().any(|ty| ty.subject != Subject::Absent) => return Err(not_pointwise()),
            _ if types.iter().any(|ty| ty.kind == Kind::Unknown) => Kind::Unknown,
            Some((kind, _)) => *kind,
            None => {
                return fault!("a list holds numbers, rows, points, edges, texts or figures, all of one kind")
                    .hint("join vectors with `concat(a, b)`")
                    .into();
            }
        };
        let ty = Type { logical: types.iter().all(|ty| ty.logical), ..Type::from_parts(kind, &types)? };
        Ok(Typed::new(Core::List(items.into_iter().map(|item| item.expr).collect()), span, ty))
    }

    fn index(&mut self, [list, position]: &[Expr; 2], span: Span) -> Result<Typed> {
        let (list, position) = (self.expression(list), self.known(position, &[Kind::Number, Kind::Vector], "an index"));
        let kind = match (list.ty.kind, position.ty.kind) {
            (Kind::Unknown, _) | (_, Kind::Unknown) => Kind::Unknown,
            _ if list.ty.subject != Subject::Absent => return Err(not_pointwise()),
            (kind @ (Kind::Vector | Kind::Points | Kind::Edges | Kind::Texts), Kind::Vector) => kind,
            (Kind::Vector, _) => Kind::Number,
            (Kind::Matrix, Kind::Number) => Kind::Vector,
            (Kind::Fields, Kind::Number) => Kind::Field,
            (Kind::Points, _) => Kind::Point,
            (Kind::Edges, _) => Kind::Edge,
            (Kind::Texts, _) => Kind::Text,
            (Kind::Field, _) => return fault!("a field has no index").hint("take it at points: `p(points)`").into(),
            (Kind::Table, _) => {
                return fault!("a table has no index")
                    .hint("pick a column with `T.name`, or rows with `filter(T, condition)`")
                    .into();
            }
            (kind, _) => return Err(fault!("{} cannot be indexed by {}", kind.phrase(), position.ty.kind.phrase())),
        };
        let ty = Type { logical: list.ty.logical, ..Type::from_parts(kind, &[&list.ty])? };
        Ok(Typed::new(Core::Index(Box::new([list.expr, position.expr])), span, ty))
    }

    fn member(&mut self, owner: &Expr, name: &Name, span: Span) -> Typed {
        let owner = self.known(
            owner,
            &[Kind::Graph, Kind::Table, Kind::Record, Kind::State, Kind::Posterior],
            "what stands before `.`",
        );
        let (kind, text) = (owner.ty.kind, &name.text);
        let stage = if kind == Kind::Posterior { Stage::Draws } else { Stage::Known };
        let Some(members) = owner.ty.members.clone() else {
            let found = [(Kind::Graph, Kind::Point), (Kind::Table, Kind::Vector)]
                .into_iter()
                .find(|pair| pair.0 == kind)
                .map_or(Kind::Unknown, |pair| pair.1);
            return Typed::new(Core::Member(Box::new(owner.expr), name.clone()), span, Type { stage, ..found.into() });
        };
        // A name declared later has a value too, as long as the model that it builds on is the one that was used.
        let is_current = |member: &Member| {
            self.lookup(&member.name).is_some_and(|binding| Some(binding.var) == member.var && !binding.stale)
        };
        let is_model = matches!(kind, Kind::State | Kind::Posterior);
        let later = (is_model && !members.iter().any(|member| member.name == *text))
            .then(|| self.model().iter().find(|member| member.name == *text).cloned())
            .flatten();
        let fault = match members.iter().find(|member| member.name == *text).or(later.as_ref()) {
            Some(_) if later.is_some() && !members.iter().all(is_current) => {
                fault!("`{text}` belongs to a newer model than this {}", &kind.phrase()[2..])
                    .hint("make it again to use the new model")
            }
            Some(Member { ty, var: Some(var), .. }) => {
                self.refer(name.span, *var, later.is_some());
                return Typed::new(
                    Core::Realised(Box::new(owner.expr), *var),
                    span,
                    Type { stage, induced: None, ..ty.clone() },
                );
            }
            Some(Member { ty, .. }) => {
                return Typed::new(Core::Member(Box::new(owner.expr), name.clone()), span, ty.clone());
            }
            None if is_model && self.lookup(text).is_some() => {
                fault!("`{text}` is not a random name of the model").hint(format!("use `{text}` as it is"))
            }
            None => fault!("this {} has no `{text}`", &kind.phrase()[2..])
                .suggest(text, members.iter().map(|member| &member.name)),
        };
        self.fail(name.span, fault)
    }

    fn graph(&mut self, items: &[GraphItem<Expr>], span: Span) -> Typed {
        let (mut members, mut kinds, mut checked) = (Vec::new(), std::collections::HashMap::new(), Vec::new());
        for item in items {
            let mut all = |parts: &[Expr], kinds: &[Kind], what: &str| {
                parts.iter().map(|part| self.known(part, kinds, what).expr).collect::<Vec<_>>()
            };
            let (name, kind, item) = match item {
                GraphItem::Vertex { name, position } => (
                    Some(name),
                    Kind::Point,
                    GraphItem::Vertex { name: name.clone(), position: all(position, &[Kind::Number], "a coordinate") },
                ),
                GraphItem::Edge { span, name, ends, via, length } => {
                    let via = via
                        .iter()
                        .map(|position| all(position, &[Kind::Number, Kind::Vector], "a coordinate"))
                        .collect();
                    let length = all(length.as_slice(), &[Kind::Number], "a length").pop();
                    for end in ends.iter().filter(|end| kinds.get(&end.text) != Some(&Kind::Point)) {
                        let vertices = kinds.iter().filter(|(_, kind)| **kind == Kind::Point).map(|(name, _)| name);
                        self.fail(
                            end.span,
                            fault!("no vertex `{}` has been declared", end.text).suggest(&end.text, vertices),
                        );
                    }
                    (
                        name.as_ref(),
                        Kind::Edge,
                        GraphItem::Edge { span: *span, name: name.clone(), ends: ends.clone(), via, length },
                    )
                }
            };
            if let Some(name) = name {
                if kinds.insert(name.text.clone(), kind).is_some() {
                    self.fail(name.span, fault!("the graph already has `{}`", name.text));
                }
                members.push(Member { name: name.text.clone(), ty: kind.into(), var: None });
            }
            checked.push(item);
        }
        Typed::new(Core::Graph(checked), span, Type { members: Some(members.into()), ..Kind::Graph.into() })
    }

    fn block(&mut self, bindings: &[(Name, Expr)], result: &Expr, span: Span) -> Typed {
        let outer = self.scope.frame.locals.len();
        let bind = |(name, value): &(Name, Expr)| {
            let (value, var) = (self.expression(value), self.fresh());
            self.scope.frame.locals.push((name.text.clone(), var, value.ty));
            (var, value.expr)
        };
        let bindings = bindings.iter().map(bind).collect();
        let result = self.expression(result);
        self.scope.frame.locals.truncate(outer);
        Typed::new(Core::Block(bindings, Box::new(result.expr), None), span, result.ty)
    }
}

pub(super) fn not_pointwise() -> Fault {
    fault!("in its own equation, the unknown may appear only pointwise or under an operator")
}
