//! Statements.

use super::core::{self, Core, StatementKind as Checks, Var};
use super::scope::{Function, Meaning, Origin, Reference, Role};
use super::types::{Member, Subject};
use super::{Checker, Kind, Stage, Type, Typed};
use crate::base::fault;
use crate::syntax::Diagnostic;
use crate::syntax::ast::{Binder, Equation, Expr, ExprKind, Name, Statement, StatementKind};
use std::sync::Arc;

const ANY: &[Kind] = &[Kind::Unknown];
const ANY_STAGE: &[Stage] = &[Stage::Known, Stage::Random, Stage::Draws];
const MODEL: &[Stage] = &[Stage::Known, Stage::Random];
const VALUED: &[Stage] = &[Stage::Known, Stage::Draws];

pub struct Checked {
    /// `None` when there is nothing to run.
    pub statement: Option<core::Statement>,
    pub declared: Option<Var>,
    pub references: Vec<Reference>,
    /// It takes in the whole model, as `infer` and `simulate` do.
    pub reads_model: bool,
    pub errors: Vec<Diagnostic>,
}

impl Checker {
    pub fn check(&mut self, statement: &Statement, origin: Origin) -> Checked {
        self.scope.frame.origin = origin;
        self.expanded = if self.allow_redefinition { 0 } else { self.expanded };
        let before = self.scope.bindings.len();
        let statement = self.statement(statement, None);
        self.scope.frame.origin = Origin::Script;
        let declared = self.scope.bindings.get(before).map(|binding| binding.var);
        Checked {
            statement,
            declared,
            reads_model: self.reads_model.take(),
            references: std::mem::take(&mut self.references),
            errors: std::mem::take(&mut self.errors),
        }
    }

    pub fn type_of(&mut self, expr: &Expr) -> Result<Type, Vec<Diagnostic>> {
        let ty = self.expression(expr).ty;
        self.references.clear();
        if self.errors.is_empty() { Ok(ty) } else { Err(std::mem::take(&mut self.errors)) }
    }

    fn valued(&mut self, expr: &Expr, kinds: &[Kind], stages: &[Stage], what: &str) -> Typed {
        let typed = self.expression(expr);
        self.require(typed, kinds, stages, what)
    }

    fn value(&mut self, name: &Name, ty: Type) -> core::Target {
        self.declare(name, Meaning::Value(ty, Role::Plain))
    }

    /// `columns` are those of the study that the statement is in.
    fn statement(&mut self, statement: &Statement, columns: Option<&mut Vec<Member>>) -> Option<core::Statement> {
        let kind = match (&statement.kind, columns) {
            (
                StatementKind::UseModule(_)
                | StatementKind::UseFile(_)
                | StatementKind::Bind(Binder::Param, ..)
                | StatementKind::Study { .. },
                Some(_),
            ) => {
                self.fail(statement.span, fault!("this statement cannot stand inside a `study`"));
                return None;
            }
            (StatementKind::UseModule(_) | StatementKind::UseFile(_), None) => return None,
            (StatementKind::Bind(binder, name, value), _) => {
                let value = match binder {
                    Binder::Let => self.expression(value),
                    Binder::Param => self.known(value, ANY, "a `param`"),
                    Binder::Operator => self.valued(value, &[Kind::Operator], ANY_STAGE, "an `operator`"),
                };
                Checks::Let(self.value(name, value.ty), value.expr)
            }
            (StatementKind::Function { name, parameters, body }, _) => {
                self.function(name, parameters, body);
                return None;
            }
            (StatementKind::Prior { name, mesh, law }, _) => self.prior(name, mesh.as_ref(), law),
            (StatementKind::Solve { name, mesh, equations }, _) => self.solve(name, mesh, equations),
            (StatementKind::Observe { name, law }, _) => {
                let law = self.valued(law, &[Kind::Distribution], MODEL, "what follows `~`");
                let ty = Type { stage: Stage::Random, ..law.ty.draws.into() };
                Checks::Observe(self.declare(name, Meaning::Value(ty, Role::Observation)), law.expr)
            }
            (StatementKind::Infer { name, given, using }, _) => self.infer(name, given, using),
            (StatementKind::Study { name, ranges, body }, None) => self.study(name, ranges, body),
            (StatementKind::Record(name, value), columns) => {
                let value = self.known(value, &[Kind::Number, Kind::Text], "what is recorded");
                match columns {
                    None => drop(self.fail(statement.span, fault!("`record` belongs inside a `study`"))),
                    Some(columns) => self.add_column(columns, name, value.ty.kind),
                }
                Checks::Record(name.text.clone(), value.expr)
            }
            (StatementKind::Print(values), _) => Checks::Print(
                values.iter().map(|value| self.valued(value, ANY, VALUED, "what is printed").expr).collect(),
            ),
            (StatementKind::Assert(condition), _) => {
                let Typed { expr, ty } = self.known(condition, Kind::NUMERIC, "an assertion");
                if !ty.logical && ty.kind != Kind::Unknown {
                    self.fail(
                        condition.span,
                        fault!("an assertion must be a comparison, but this is {}", ty.describe()),
                    );
                }
                Checks::Assert(expr)
            }
            (StatementKind::Save(value, path), _) => self.save(value, path),
            (StatementKind::Show(value), _) => Checks::Show(self.valued(value, ANY, VALUED, "what is shown").expr),
        };
        Some(core::Statement { kind, span: statement.span })
    }

    /// The body is checked once with parameters of any type, and again at each call.
    fn function(&mut self, name: &Name, parameters: &[(Name, Option<Expr>)], body: &Expr) {
        let before = self.errors.len();
        if !self.sources.get(name.span.source).standard {
            for (parameter, default) in parameters {
                default.iter().for_each(|default| drop(self.expression(default)));
                if self.scope.frame.locals.iter().any(|local| local.0 == parameter.text) {
                    self.fail(parameter.span, fault!("there are two parameters `{}`", parameter.text));
                }
                let var = self.fresh();
                self.scope.frame.locals.push((parameter.text.clone(), var, Type::default()));
            }
            self.expression(body);
            self.scope.frame.locals.clear();
            for error in self.errors[before..]
                .iter_mut()
                .filter(|error| error.fault.message == format!("unknown name `{}`", name.text))
            {
                error.fault.hint = Some("a function cannot call itself".into());
            }
        }
        let function =
            Function { parameters: parameters.to_vec(), body: body.clone(), broken: self.errors.len() > before };
        self.declare(name, Meaning::Function(Arc::new(function)));
    }

    fn prior(&mut self, name: &Name, mesh: Option<&Expr>, law: &Expr) -> Checks {
        let mesh = mesh.map(|mesh| self.known(mesh, &[Kind::Mesh], "what follows `on`"));
        let typed = self.valued(law, &[Kind::Distribution, Kind::FieldDistribution], MODEL, "what follows `~`");
        let ty = match (&mesh, typed.ty.kind) {
            (None, Kind::FieldDistribution) => {
                fault!("a field's prior needs a mesh").hint(format!("write `prior {} on M ~ ...`", name.text)).into()
            }
            (Some(_), Kind::Distribution) => fault!("a prior on a mesh must be a distribution of fields")
                .hint("use `matern`, `spde` or `spectral`; for a positive field, take `exp` of one")
                .into(),
            (Some(mesh), _) => Type::from_parts(Kind::Field, &[&mesh.ty, &typed.ty]),
            (None, _) => Ok(typed.ty.draws.into()),
        };
        let mut ty = Type { stage: Stage::Random, ..ty.unwrap_or_else(|fault| self.fail(law.span, fault).ty) };
        if typed.ty.draws == Kind::Form {
            // The declaration below takes the next number.
            let var = Var(self.counter + 1);
            ty.induced = Some((var, false));
            self.awaiting_equation.push(var);
        }
        Checks::Prior { target: self.value(name, ty), mesh: mesh.map(|mesh| mesh.expr), law: typed.expr }
    }

    fn solve(&mut self, name: &Name, mesh: &Expr, equations: &[Equation<Expr>]) -> Checks {
        let (mesh, unknown, mut checked) =
            (self.known(mesh, &[Kind::Mesh], "what follows `on`"), self.fresh(), Vec::new());
        let mut whole = Type { mesh: mesh.ty.mesh.clone(), ..Kind::Field.into() };
        for Equation { span, sides, at } in equations {
            self.in_condition = at.is_some();
            let (own, kinds): (Type, &[Kind]) = match at {
                Some(_) => (Kind::Number.into(), &[Kind::Number, Kind::Vector, Kind::Field]),
                None => {
                    (Type { mesh: whole.mesh.clone(), ..Kind::Field.into() }, &[Kind::Number, Kind::Field, Kind::Form])
                }
            };
            self.scope.frame.locals.push((name.text.clone(), unknown, Type { subject: Subject::Itself, ..own }));
            let [left, right] =
                sides.each_ref().map(|side| self.valued(side, kinds, ANY_STAGE, "a side of an equation"));
            self.scope.frame.locals.clear();
            let at = at.as_ref().map(|at| self.known(at, &[Kind::Point, Kind::Points], "what follows `at`").expr);
            let mentioned =
                [&left.ty, &right.ty].iter().any(|ty| ty.subject != Subject::Absent || ty.kind == Kind::Unknown);
            let awaiting = [&left.ty, &right.ty]
                .into_iter()
                .filter_map(|ty| ty.induced)
                .find(|(var, multiplies)| self.awaiting_equation.contains(var) && (*multiplies || at.is_some()));
            let joined =
                match awaiting.and_then(|(var, _)| self.scope.bindings.iter().find(|binding| binding.var == var)) {
                    Some(binding) => Err(does_not_split(&binding.name)),
                    None if !mentioned => Err(fault!("`{}` does not appear here", name.text)),
                    None if at.is_none() && checked.iter().any(|earlier: &Equation<_>| earlier.at.is_none()) => {
                        fault!("a `solve` has one equation").hint("a condition ends with `at` and its vertices").into()
                    }
                    None => Type::from_parts(Kind::Field, &[&whole, &left.ty, &right.ty]),
                };
            whole = joined.map_err(|fault| self.fail(*span, fault)).unwrap_or(whole);
            checked.push(Equation { span: *span, sides: [left.expr, right.expr], at });
        }
        self.in_condition = false;
        if checked.iter().all(|equation| equation.at.is_some()) {
            self.fail(name.span, fault!("this `solve` has conditions but no equation"));
        }
        self.awaiting_equation.retain(|&var| whole.induced.is_none_or(|(used, _)| used != var));
        let target = self.value(name, Type { subject: Subject::Absent, induced: None, ..whole });
        self.references
            .iter_mut()
            .filter(|reference| reference.var == unknown)
            .for_each(|reference| reference.var = target.var);
        Checks::Solve { target, unknown, mesh: mesh.expr, equations: checked }
    }

    fn infer(&mut self, name: &Name, given: &[(Name, Expr)], using: &[Expr]) -> Checks {
        let mut data: Vec<(core::Target, core::Expr)> = Vec::new();
        for (observation, value) in given {
            let (text, value) = (&observation.text, self.known(value, &[Kind::Number, Kind::Vector], "data"));
            let is_observation =
                |binding: &&super::Binding| matches!(binding.meaning, Meaning::Value(_, Role::Observation));
            let fault = match self.lookup(text).filter(is_observation).map(|binding| binding.var) {
                Some(var) if data.iter().any(|(earlier, _)| earlier.var == var) => fault!("`{text}` is given twice"),
                Some(var) => {
                    self.refer(observation.span, var, true);
                    data.push((core::Target { var, name: text.clone(), stream: text.clone() }, value.expr));
                    continue;
                }
                None => fault!("`{text}` is not an observation")
                    .hint("declare one with `observe`")
                    .suggest(text, self.visible().filter(is_observation).map(|binding| &binding.name)),
            };
            self.fail(observation.span, fault);
        }
        if let Some(second) = using.get(1) {
            self.fail(second.span, fault!("an `infer` takes one method"));
        }
        let using = using.first().map(|method| match &method.kind {
            // `using pcn` is `using pcn()`.
            ExprKind::Name(name) if self.lookup(name).is_none() => {
                Expr { kind: ExprKind::Call(Box::new(method.clone()), Vec::new()), ..*method }
            }
            _ => method.clone(),
        });
        let using = using.map(|method| self.known(&method, &[Kind::Method], "what follows `using`").expr);
        Checks::Infer {
            target: self.value(name, Type { members: Some(self.model()), ..Kind::Posterior.into() }),
            given: data,
            using,
        }
    }

    fn add_column(&mut self, columns: &mut Vec<Member>, name: &Name, kind: Kind) {
        if columns.iter().any(|column| column.name == name.text) {
            self.fail(name.span, fault!("the study already has a column `{}`", name.text));
        }
        columns.push(Member {
            name: name.text.clone(),
            ty: (if kind == Kind::Text { Kind::Texts } else { Kind::Vector }).into(),
            var: None,
        });
    }

    fn study(&mut self, name: &Name, ranges: &[(Name, Expr)], body: &[Statement]) -> Checks {
        let values: Vec<Typed> = ranges
            .iter()
            .map(|(_, values)| self.known(values, &[Kind::Vector, Kind::Texts], "what follows `in`"))
            .collect();
        let (outer, mut columns, mut checked) = (self.scope.bindings.len(), Vec::new(), Vec::new());
        for ((name, _), Typed { expr, ty }) in ranges.iter().zip(values) {
            let kind = [(Kind::Vector, Kind::Number), (Kind::Texts, Kind::Text)]
                .iter()
                .find(|pair| pair.0 == ty.kind)
                .map_or(Kind::Unknown, |pair| pair.1);
            self.add_column(&mut columns, name, kind);
            checked.push((self.value(name, Type { logical: ty.logical, ..kind.into() }), expr));
        }
        let body = body.iter().filter_map(|statement| self.statement(statement, Some(&mut columns))).collect();
        self.scope.truncate(outer);
        Checks::Study {
            target: self.value(name, Type { members: Some(columns.into()), ..Kind::Table.into() }),
            ranges: checked,
            body,
        }
    }

    fn save(&mut self, value: &Expr, path: &Expr) -> Checks {
        let (value, path) =
            (self.valued(value, ANY, VALUED, "what is saved"), self.known(path, &[Kind::Text], "a file name"));
        let ending = match &path.expr.core {
            Core::Binary(_, parts) => {
                if let Core::Text(text) = &parts[1].core {
                    Some(text.as_str()).filter(|text| text.contains('.'))
                } else {
                    None
                }
            }
            _ => path.ty.literal.as_deref(),
        };
        if let Some(Err(fault)) = ending.map(|ending| self.library.format(ending, value.ty.kind)) {
            self.fail(path.expr.span, fault);
        }
        Checks::Save(value.expr, path.expr)
    }
}

impl super::Library {
    /// Which of the formats a file name asks for.
    pub fn format(&self, path: &str, kind: Kind) -> crate::base::Result<usize> {
        let extension = path
            .trim_end_matches('/')
            .rsplit_once('.')
            .map_or(String::new(), |(_, extension)| extension.to_lowercase());
        let takes = |kinds: &[Kind]| kind == Kind::Unknown || kinds.contains(&kind);
        self.formats.iter().position(|(known, kinds)| *known == extension && takes(kinds)).ok_or_else(|| {
            let choices: Vec<_> = self
                .formats
                .iter()
                .filter(|(_, kinds)| takes(kinds))
                .map(|(extension, _)| format!(".{extension}"))
                .collect();
            let hint = if kind.is_numeric() { "; for a picture, save `plot(...)`" } else { "" };
            match choices.is_empty() {
                true => fault!("{} cannot be saved", kind.phrase()),
                false => fault!("{} cannot be saved as \".{extension}\"", kind.phrase())
                    .hint(format!("the extension picks the format: {}{hint}", choices.join(", "))),
            }
        })
    }
}

fn does_not_split(name: &str) -> crate::base::Fault {
    fault!("this equation does not split into a known linear operator and a pointwise term in `{name}`").hint(format!(
        "`induced` needs the form `L(u) + c(u, {name}) = h`. For `{name}` in the diffusion term, as in Darcy's equation, or in a condition, \
         put a prior such as `matern` on it directly; `hmc`, `pcn`, `laplace` and `enkbf` all work then"
    ))
}
