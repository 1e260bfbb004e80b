//! The `infer` statement.

use super::dispatch::{self, Algorithm, GOAL, Method};
use super::model::Compiled;
use super::posterior::{Posterior, Resolver, Role};
use super::sample::{Rows, Sample};
use super::verdict::Verdict;
use super::{Env, Mode, Ran, discretisation, explain};
use crate::base::hash::key;
use crate::base::text::counted;
use crate::base::{Result, fault};
use crate::check::core::{Expr, Target};
use crate::infer::{Context, Fit, enkbf, exact, hmc, laplace, pcn};
use crate::ir::Term;
use crate::ir::walk::{self, contains};
use crate::lower::{Likelihood, Quantity};
use crate::syntax::{At, Span};
use std::collections::HashMap;
use std::sync::Arc;

impl Env {
    pub(super) fn resolver(&self) -> Resolver {
        Resolver {
            rewrites: self.rewrites.clone(),
            awaiting: self.awaiting.iter().map(|(name, unknown, _)| (name.clone(), unknown.key)).collect(),
            fixed: HashMap::new(),
        }
    }

    /// The model conditioned on the data, and how its names are to be read.
    fn condition(&mut self, given: &[(Target, Expr)], span: Span) -> Ran<(Compiled, Resolver)> {
        let (mut likelihoods, mut resolver) = (Vec::new(), self.resolver());
        for (observation, expr) in given {
            let law = self.laws.get(&observation.var).cloned().ok_or_else(super::evaluate::pending).at(span)?;
            let (data, own) = (self.get::<Quantity>(expr)?, self.values[&observation.var].to::<Quantity>().at(span)?);
            let likelihood = Likelihood::new(&law, &data)
                .map_err(|fault| fault.within(format_args!("for `{}`", observation.name)))
                .at(expr.span)?;
            if likelihood.missing > 0 {
                self.console.note(&format!(
                    "`{}`: {} missing and left out, {} used",
                    observation.name,
                    counted(likelihood.missing, "reading"),
                    likelihood.data.len()
                ));
            }
            resolver
                .fixed
                .extend((data.count() == own.count()).then(|| (own.term.key, data.term.spread(own.term.len))));
            likelihoods.push((observation.name.clone(), likelihood));
        }
        for (_, likelihood) in &mut likelihoods {
            *likelihood = likelihood.rewritten(|term| resolver.resolve(term, &|_| None)).at(span)?;
        }
        Ok((Compiled::new(likelihoods), resolver))
    }

    /// The unknowns that the data bear on, and the solutions between them and the data.
    fn watched(&self, model: &Compiled, resolver: &Resolver) -> Vec<(String, Term)> {
        let is_sampled = |term: &Term| {
            walk::latents(std::slice::from_ref(term))
                .iter()
                .all(|latent| model.latents.iter().any(|own| own.key == latent.key))
        };
        let named =
            self.model.iter().filter_map(|name| Some((name, resolver.resolve(&name.quantity.term, &|_| None).ok()?)));
        let counts = |role: Role, term: &Term| {
            term.needs.latent
                && if role == Role::Prior {
                    is_sampled(term)
                } else {
                    role != Role::Derived && contains(&model.potential, term)
                }
        };
        named.filter(|(name, term)| counts(name.role, term)).map(|(name, term)| (name.name.clone(), term)).collect()
    }

    pub(super) fn infer(
        &mut self,
        target: &Target,
        given: &[(Target, Expr)],
        using: Option<&Expr>,
        span: Span,
    ) -> Ran<()> {
        let method = using.map_or(Ok(Arc::default()), |using| self.get::<Arc<Method>>(using))?;
        let ((mut model, resolver), head) = (
            self.condition(given, span)?,
            Span { end: span.start + self.sources.text(span).find(['{', '\n']).unwrap_or(0), ..span },
        );
        let seed = self.seed_for(
            &if method.seed.is_some() { "infer".into() } else { format!("infer {}", target.stream) },
            method.seed,
        );
        let watched = self.watched(&model, &resolver);
        model.watched = watched
            .iter()
            .map(|(_, term)| term.clone())
            .chain(model.latents.iter().filter(|_| watched.is_empty()).cloned())
            .collect();
        let (algorithm, reason) = match model.latents.is_empty() {
            true if !given.is_empty() => {
                return Err(fault!("the given observations depend on no unknown")
                    .hint("declare one with `prior`, and use it in `observe`"))
                .at(head);
            }
            true => (Algorithm::Auto(GOAL), "nothing is given, so the draws are the prior's".into()),
            false => dispatch::choose(&mut model, &method.algorithm).at(using.map_or(head, |using| using.span))?,
        };
        let progress = self.console.progress(&target.name);
        let (key, archive) = (
            key((env!("CARGO_PKG_VERSION"), model.potential.key, format!("{algorithm:?}"), seed)),
            self.archive.clone(),
        );
        let context =
            Context { key, seed, progress: &*progress, archive: archive.as_deref().map(|archive| archive as _) };
        match self.options.mode {
            Mode::Explain => {
                return explain::describe(&target.name, &model, &algorithm, &reason)
                    .map(|text| self.console.print(&text))
                    .at(head);
            }
            Mode::Shard { index, count } if !self.study_follows => {
                return self.share(&model, &algorithm, context, (index, count)).at(head);
            }
            _ => {}
        }
        let fit = fit(&model, &algorithm, context).at(head)?;
        drop(progress);
        let mut verdict = Verdict::of(&algorithm, &model, &fit);
        let Fit { draws, gaussian, convergence, figures, .. } = fit;
        let model = Arc::new(model);
        let rows = draws
            .map(Rows::Stored)
            .or(gaussian.map(|gaussian| Rows::Gaussian(Box::new(gaussian), model.clone())))
            .unwrap_or(Rows::Prior);
        let mut sample = Sample::new(key, seed, method.draws, model.latents.clone(), rows);
        sample.is_chain = figures.acceptance.is_some();
        let sample = Arc::new(sample);
        if let Some(remark) = discretisation::remark(&model, &sample) {
            verdict = Verdict { text: format!("{}; {remark}", verdict.text), is_trusted: false };
        }
        let mut rest = &convergence[..];
        for (_, term) in watched.iter().filter(|_| !convergence.is_empty()) {
            sample.remember_convergence(&sample.draws_of(term), rest.split_off(..term.len).unwrap_or_default());
        }
        let line = format!("{}: {}", target.name, verdict.text);
        if verdict.is_trusted {
            self.console.note(&line)
        } else {
            self.console.warn(&line)
        }
        let (names, script, seed) = (self.model.clone(), self.script.clone(), self.options.seed);
        let posterior = Posterior {
            names,
            fitted: Some((model, sample, resolver)),
            observed: Vec::new(),
            stored_log_likelihood: Vec::new(),
            is_stored_whole: false,
            method: algorithm.name().into(),
            verdict: verdict.text,
            figures,
            script,
            seed,
        };
        self.bind(target, Arc::new(posterior.with_observed()).into(), Role::Derived);
        Ok(())
    }

    /// A shard's part of an `infer`: some of pCN's independent chains, or all of a sampler whose chains tune together.
    fn share(
        &mut self,
        model: &Compiled,
        algorithm: &Algorithm,
        context: Context,
        (index, count): (usize, usize),
    ) -> Result<()> {
        use rayon::prelude::*;
        let jobs = if let Algorithm::Pcn(settings) = algorithm { settings.chains } else { 1 };
        let first = self.jobs;
        self.jobs += jobs;
        (0..jobs).into_par_iter().filter(|job| (first + job) % count == index).try_for_each(|job| match algorithm {
            Algorithm::Pcn(settings) => pcn::run_chain(model, settings, context, job),
            Algorithm::Hmc(_) | Algorithm::Exact(_) | Algorithm::PatientPcn(_) => {
                fit(model, algorithm, context).map(drop)
            }
            _ => Ok(()),
        })
    }
}

fn fit(model: &Compiled, algorithm: &Algorithm, context: Context) -> Result<Fit> {
    let parameters = model.parameter_entries();
    match algorithm {
        Algorithm::Auto(_) => Ok(Fit::default()),
        Algorithm::Exact(_) | Algorithm::Laplace if parameters.is_empty() => exact::closed_form(model),
        Algorithm::Exact(goal) => exact::sample(model, &parameters, goal, context),
        Algorithm::Hmc(goal) => hmc::run(model, goal, context),
        Algorithm::Pcn(settings) => pcn::run(model, settings, context),
        Algorithm::PatientPcn(goal) => pcn::converge(model, goal, context),
        Algorithm::Laplace => laplace::run(model, context.seed),
        Algorithm::Enkbf(settings) => enkbf::run(model, parameters.is_empty(), settings, context.seed),
    }
}
