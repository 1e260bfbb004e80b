//! Statements, and the environment that they change.

use super::arithmetic::{self, settle};
use super::evaluate::pending;
use super::ledger::{Ledger, Reading};
use super::posterior::{ModelName, Role};
use super::study::Turn;
use super::{Console, Mode, Options, Ran, Value, show};
use crate::base::hash::{Key, key, substream};
use crate::base::labels::{Assignments, Axis, Labels};
use crate::base::{Result, fault, interrupt};
use crate::check::core::{Core, Expr, Statement, StatementKind, Target, Var};
use crate::fem::Space;
use crate::infer::Archive;
use crate::ir::{Input, Op, Term, walk};
use crate::lower::equation::{self, Conditions};
use crate::lower::induced::Rewrite;
use crate::lower::{FieldLaw, Law, Quantity, Shape};
use crate::syntax::ast::{Binary, Equation};
use crate::syntax::{At, Sources};
use std::collections::HashMap;
use std::sync::Arc;

/// Cloning is cheap, so a failed statement can be undone and a study can fork.
#[derive(Clone)]
pub struct Env {
    pub options: Arc<Options>,
    pub console: Arc<dyn Console>,
    pub sources: Sources,
    /// The script so far, for reports.
    pub script: Arc<str>,
    /// A later study may need this statement's result, so a shard cannot leave it out.
    pub study_follows: bool,
    /// Combinations of studies that failed.
    pub failures: usize,
    pub(super) values: HashMap<Var, Value>,
    pub(super) model: Vec<ModelName>,
    pub(super) laws: HashMap<Var, Arc<Law>>,
    pub(super) rewrites: Vec<Arc<Rewrite>>,
    /// Induced priors that wait for their equation.
    pub(super) awaiting: Vec<(String, Term, Arc<FieldLaw>)>,
    pub(super) seed: u64,
    /// How often each name has been declared, and each stream drawn from.
    pub(super) counts: HashMap<String, u64>,
    /// New NaNs are allowed, because an `if` may yet discard them.
    pub(super) lenient: bool,
    pub(super) recorded: Vec<(String, Value)>,
    pub(super) archive: Option<Arc<dyn Archive + Send>>,
    pub ledger: Arc<Ledger>,
    /// The data files so far, if there are checkpoints to name.
    pub(super) readings: Vec<Reading>,
    /// Within a combination of a study.
    pub(super) turn: Option<Turn>,
    pub(super) levels: Arc<Assignments>,
    /// Pieces of long work so far, which shards take in turn.
    pub(super) jobs: usize,
}

fn latents_named(term: &Term, name: &str) -> usize {
    let latents = walk::latents(std::slice::from_ref(term));
    latents.iter().filter(|latent| matches!(&latent.op, Op::Input(Input::Latent(own)) if **own == *name)).count()
}

impl Env {
    pub fn new(options: Options, console: Arc<dyn Console>) -> Self {
        let (sources, script, values, model, laws, rewrites, awaiting, counts, recorded) = Default::default();
        let (seed, archive, options) = (options.seed, super::archive::open(&options), Arc::new(options));
        Self {
            options,
            console,
            sources,
            script,
            study_follows: false,
            failures: 0,
            values,
            model,
            laws,
            rewrites,
            awaiting,
            seed,
            counts,
            lenient: false,
            recorded,
            archive,
            ledger: Arc::default(),
            readings: Vec::new(),
            turn: None,
            levels: Arc::default(),
            jobs: 0,
        }
    }

    pub fn value(&self, var: Var) -> Option<&Value> {
        self.values.get(&var)
    }

    /// Frees a value that no name reaches any more. Random ones stay, for the posteriors that know them.
    pub fn forget(&mut self, var: Var) {
        if !matches!(self.values.get(&var), Some(Value::Quantity(quantity)) if quantity.term.needs.latent) {
            self.values.remove(&var);
        }
    }

    fn count(&mut self, label: &str) -> u64 {
        let count = self.counts.entry(label.into()).or_default();
        std::mem::replace(count, *count + 1)
    }

    /// The stated seed, or else the next of this run's streams for `purpose`.
    pub(super) fn seed_for(&mut self, purpose: &str, stated: Option<u64>) -> u64 {
        match stated {
            Some(seed) => substream(seed, purpose),
            None => substream(self.seed, (purpose, self.count(&format!("{purpose}()")))),
        }
    }

    /// Makes a random quantity from white noise of its own.
    fn realised(&mut self, target: &Target, realise: impl Fn(&str, Key) -> Result<Quantity>) -> Result<Quantity> {
        let mut stream = target.stream.clone();
        loop {
            let earlier = self.count(&stream);
            let quantity = realise(&stream, key(earlier))?;
            // In the REPL a name can be made from its own earlier value, whose noise it must not share.
            if earlier == 0 || latents_named(&quantity.term, &stream) <= 1 {
                return Ok(quantity);
            }
            stream.push('\'');
        }
    }

    /// A number or a vector from its law. Its entries are about the same things as those of the law's parameters.
    fn drawn_from(&mut self, target: &Target, law: &Law) -> Result<Quantity> {
        let quantity = self.realised(target, |name, identity| law.realise(name, identity))?;
        let mut labels = Labels::along(vec![Axis::new(quantity.term.key, true)]);
        labels.axes.add(&Quantity::shared_labels(&law.parameters).axes);
        Ok(Quantity { labels, ..quantity })
    }

    pub(super) fn bind(&mut self, target: &Target, mut value: Value, role: Role) {
        self.model.retain(|known| known.name != target.name);
        if let Value::Quantity(quantity) = &mut value
            && quantity.labels.axes.is_empty()
        {
            if quantity.term.needs.latent || quantity.term.needs.drawn {
                quantity.labels.axes.add(&[Axis::new(quantity.term.key, true)]);
            } else if matches!(quantity.shape, Shape::Vector(_)) {
                quantity.labels.axes.add(&[Axis::new((target.var, quantity.term.key), false)]);
            }
        }
        if let Value::Quantity(quantity) = &value
            && quantity.term.needs.latent
        {
            self.model.push(ModelName { name: target.name.clone(), role, quantity: quantity.clone() });
        }
        self.values.insert(target.var, value);
    }

    pub fn run(&mut self, statement: &Statement) -> Ran<()> {
        interrupt::check().at(statement.span)?;
        match self.perform(statement) {
            Err(error) if self.options.mode != Mode::Run && error.fault.message.ends_with(&pending().message) => Ok(()),
            outcome => outcome,
        }
    }

    pub(super) fn perform(&mut self, statement: &Statement) -> Ran<()> {
        let span = statement.span;
        match &statement.kind {
            StatementKind::Let(target, value) => {
                self.evaluate(value).map(|value| self.bind(target, value, Role::Derived))?
            }
            StatementKind::Prior { target, mesh, law } => self.prior(target, mesh.as_ref(), law)?,
            StatementKind::Solve { target, unknown, mesh, equations } => {
                self.solve(target, *unknown, mesh, equations)?
            }
            StatementKind::Observe(target, law) => {
                let law = self.get::<Arc<Law>>(law)?;
                let quantity = self.drawn_from(target, &law).at(span)?;
                self.bind(target, quantity.into(), Role::Observation);
                self.laws.insert(target.var, law);
            }
            StatementKind::Infer { target, given, using } => self.infer(target, given, using.as_ref(), span)?,
            StatementKind::Study { target, ranges, body } => self.study(target, ranges, body, span)?,
            _ if self.options.mode != Mode::Run => {}
            StatementKind::Record(name, value) => {
                self.evaluate(value).map(|value| self.recorded.push((name.clone(), value)))?
            }
            StatementKind::Print(values) => self.print(values, false)?,
            StatementKind::Show(value) => self.print(std::slice::from_ref(value), true)?,
            StatementKind::Assert(condition) => self.assert(condition)?,
            StatementKind::Save(value, path) => {
                let (label, value, name) =
                    (self.sources.text(value.span).to_string(), self.evaluate(value)?, self.get::<Arc<str>>(path)?);
                self.save(&value, &label, &name).at(span)?;
            }
        }
        Ok(())
    }

    fn print(&mut self, values: &[Expr], briefly: bool) -> Ran<()> {
        let (json, in_colour) = (self.options.json, self.console.in_colour());
        let text = |expr: &Expr| {
            let value = self.evaluate(expr)?;
            if json { value.to_json().map(|json| json.to_string()) } else { show::text(&value, briefly, in_colour) }
                .at(expr.span)
        };
        let texts = values.iter().map(text).collect::<Ran<Vec<_>>>()?;
        let separator = if texts.iter().any(|text| text.contains('\n')) { "\n" } else { " " };
        self.console.print(&if json { format!("[{}]", texts.join(",")) } else { texts.join(separator) });
        Ok(())
    }

    fn prior(&mut self, target: &Target, mesh: Option<&Expr>, law: &Expr) -> Ran<()> {
        let name = &target.name;
        let quantity = match mesh {
            Some(mesh) => {
                let (space, field_law) = (self.get::<Arc<Space>>(mesh)?, self.get::<Arc<FieldLaw>>(law)?);
                let realise = |stream: &str, identity: Key| {
                    let term = Term::named(stream, vec![field_law.realise(stream, identity, &space, None)?]);
                    Ok(Quantity::new(term, Shape::Field(space.clone())))
                };
                let field = self.realised(target, realise).at(law.span)?;
                self.awaiting.retain(|(other, ..)| other != name);
                if let FieldLaw::Induced(inner) = &*field_law {
                    self.awaiting.push((name.clone(), field.term.clone(), inner.clone()));
                }
                field
            }
            None => match self.get::<Arc<Law>>(law)? {
                counts if counts.is_discrete() => {
                    return Err(
                        fault!("an unknown cannot be discrete").hint("`poisson` and `bernoulli` are for `observe`")
                    )
                    .at(law.span);
                }
                continuous => continuous
                    .parameters
                    .iter()
                    .try_for_each(Quantity::require_present)
                    .and_then(|()| self.drawn_from(target, &continuous))
                    .at(law.span)?,
            },
        };
        self.bind(target, quantity.into(), Role::Prior);
        Ok(())
    }

    fn solve(&mut self, target: &Target, unknown: Var, mesh: &Expr, equations: &[Equation<Expr>]) -> Ran<()> {
        let space = self.get::<Arc<Space>>(mesh)?;
        let (mut conditions, mut main) = (Conditions::new(&space), None);
        self.values.insert(unknown, Quantity::new(equation::unknown(), Shape::Number).into());
        for Equation { span, sides, at } in equations {
            let difference =
                arithmetic::binary(Binary::Subtract, &self.evaluate(&sides[0])?, &self.evaluate(&sides[1])?, false)
                    .at(*span)?;
            match at {
                Some(at) => conditions.add(&difference.to().at(*span)?, &self.get(at)?).at(*span)?,
                None => main = Some((arithmetic::side(&difference).at(*span)?, *span)),
            }
        }
        let Some((side, span)) = main else { return Ok(()) };
        let equation = equation::Equation::new(&side, &conditions).at(span)?;
        let solution = equation.solve(&target.name).and_then(|solution| settle(solution, &[], false)).at(span)?;
        match self.awaiting.iter().filter(|(_, unknown, _)| equation.mentions(unknown)).collect::<Vec<_>>()[..] {
            [] => {}
            [(name, unknown, law)] => {
                self.rewrites.retain(|earlier| earlier.unknown.key != unknown.key);
                self.rewrites.push(Arc::new(equation.induce(&solution, (name, unknown), law, unknown.key).at(span)?));
            }
            _ => return Err(fault!("an equation can take up only one `induced` prior")).at(span),
        }
        self.awaiting.retain(|(_, unknown, _)| !equation.mentions(unknown));
        self.bind(target, solution.into(), Role::Solution);
        Ok(())
    }

    fn assert(&mut self, condition: &Expr) -> Ran<()> {
        let truths: Vec<f64> = self.get(condition)?;
        let Some(failed) = truths.iter().position(|&truth| truth == 0.0) else { return Ok(()) };
        let mut compared = Vec::new();
        self.comparisons(condition, failed, &mut compared);
        let place =
            if truths.len() > 1 { format!(" at entry {} of {}", failed + 1, truths.len()) } else { String::new() };
        Err(fault!("assertion failed{place}{}{}", if compared.is_empty() { "" } else { ": " }, compared.join("; ")))
            .at(condition.span)
    }

    /// The values on both sides of each comparison in a condition.
    fn comparisons(&mut self, condition: &Expr, entry: usize, found: &mut Vec<String>) {
        match &condition.core {
            Core::Unary(_, inner) => self.comparisons(inner, entry, found),
            Core::Binary(Binary::And | Binary::Or, sides) => {
                sides.iter().for_each(|side| self.comparisons(side, entry, found))
            }
            Core::Binary(binary, sides) if binary.compares() => {
                let cell = |side: &Expr| {
                    self.get::<crate::io::table::Column>(side)
                        .ok()
                        .map(|column| column.cell(entry % column.count(), |value| crate::base::text::digits(value, 10)))
                };
                if let [Some(left), Some(right)] = sides.each_ref().map(cell) {
                    found.push(format!("it compared {left} {} {right}", binary.symbol()));
                }
            }
            _ => {}
        }
    }
}
