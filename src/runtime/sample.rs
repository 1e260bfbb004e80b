//! Sources of draws. A formula of draws stays a term until a summary runs it, draw by draw.

use super::model::{Compiled, offsets};
use crate::base::hash::{Key, substream};
use crate::base::{Result, fault};
use crate::infer::Gaussian;
use crate::ir::walk::sorted;
use crate::ir::{Input, Op, Plan, Term};
use crate::lower::Quantity;
use crate::simd::{fill_normal, seeded};
use crate::stats::convergence::Convergence;
use crate::stats::{Draws, RowSource};
use std::any::Any;
use std::sync::{Arc, Mutex};

pub enum Rows {
    Stored(Draws),
    Gaussian(Box<Gaussian>, Arc<Compiled>),
    Prior,
}

/// Joint draws of some latents. Any other latent is drawn from its prior alongside.
pub struct Sample {
    identity: Key,
    seed: u64,
    pub count: usize,
    pub chains: usize,
    /// The draws depend on one another, so their convergence matters.
    pub is_chain: bool,
    latents: Vec<Term>,
    pub rows: Rows,
    /// Summaries by the key of what they summarise, the latest last.
    cache: Mutex<Vec<(Key, Arc<dyn Any + Send + Sync>)>>,
}

const CACHED: usize = 64;

/// A latent's draw depends on its name alone, so adding another unknown leaves it as it was.
pub fn prior_draw(latent: &Term, seed: u64, index: usize, values: &mut [f64]) {
    let name = if let Op::Input(Input::Latent(name)) = &latent.op { name } else { "" };
    fill_normal(&mut seeded(substream(seed, (name, index))), values);
}

impl Sample {
    /// `count` applies unless the rows are stored.
    pub fn new(identity: Key, seed: u64, count: usize, latents: Vec<Term>, rows: Rows) -> Self {
        let (count, chains) = if let Rows::Stored(draws) = &rows { (draws.count(), draws.chains) } else { (count, 1) };
        Self {
            identity: crate::base::hash::key((identity, count)),
            seed,
            count,
            chains,
            is_chain: false,
            latents,
            rows,
            cache: Mutex::default(),
        }
    }

    pub fn draws_of(self: &Arc<Self>, random: &Term) -> Term {
        let drawn = |latent: &Term| Term::input(Input::Drawn(latent.clone(), self.clone()), self.identity, latent.len);
        random.rewritten(|part| matches!(part.op, Op::Input(Input::Latent(_))).then(|| drawn(part)))
    }

    /// Only one result of the type of `Draws` is kept, since it is large.
    pub fn cached<T: Any + Send + Sync>(&self, key: Key, compute: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let cache = || self.cache.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(known) =
            cache().iter().filter(|(known, _)| *known == key).find_map(|(_, value)| value.clone().downcast().ok())
        {
            return Ok(known);
        }
        if std::any::TypeId::of::<T>() == std::any::TypeId::of::<Draws>() {
            cache().retain(|(_, value)| !value.is::<Draws>());
        }
        let (value, mut cache) = (Arc::new(compute()?), cache());
        let excess = cache.len().saturating_sub(CACHED);
        cache.drain(..excess);
        cache.push((key, value.clone()));
        Ok(value)
    }

    pub fn remember_convergence(&self, draws: &Term, convergence: &[Convergence]) {
        self.cached(draws.key, || Ok(convergence.to_vec())).ok();
    }
}

/// A quantity's draws, not yet computed.
pub struct Drawn<'a> {
    pub quantity: &'a Quantity,
    /// Each leaf, its latent, and its source.
    pub leaves: Vec<(Term, Term, Arc<Sample>)>,
    pub count: usize,
    pub chains: usize,
}

impl<'a> Drawn<'a> {
    /// `None` if every draw is the same.
    pub fn of(quantity: &'a Quantity) -> Result<Option<Self>> {
        if quantity.term.needs.domain {
            quantity.space()?;
        }
        let leaf = |term: Term| {
            if let Op::Input(Input::Drawn(latent, source)) = &term.op {
                Some((term.clone(), latent.clone(), source.clone().downcast().ok()?))
            } else {
                None
            }
        };
        let leaves: Vec<(_, _, Arc<Sample>)> = sorted(std::slice::from_ref(&quantity.term), |term| term.needs.drawn)
            .into_iter()
            .filter_map(leaf)
            .collect();
        let fewest = leaves.iter().map(|(.., sample)| (sample.count, sample.chains)).min();
        Ok(fewest.map(|(count, chains)| Self { quantity, leaves, count, chains }))
    }

    pub fn sample(&self) -> &Arc<Sample> {
        &self.leaves[0].2
    }

    pub fn rows(&self) -> Result<Evaluator<'_>> {
        let inputs: Vec<Term> = self.leaves.iter().map(|(leaf, ..)| leaf.clone()).collect();
        let input = vec![0.0; inputs.iter().map(|leaf| leaf.len).sum()];
        Ok(Evaluator {
            drawn: self,
            plan: Plan::new(std::slice::from_ref(&self.quantity.term), &inputs)?,
            input,
            z: Vec::new(),
        })
    }

    pub fn stored(&self) -> Result<Arc<Draws>> {
        self.sample().cached(self.quantity.term.key, || {
            Draws::collect(self.count, self.quantity.term.len, self.chains, || self.rows())
        })
    }
}

pub struct Evaluator<'a> {
    drawn: &'a Drawn<'a>,
    plan: Plan,
    input: Vec<f64>,
    z: Vec<f64>,
}

impl RowSource for Evaluator<'_> {
    fn row(&mut self, index: usize) -> Result<&[f64]> {
        let (mut rest, mut held) = (&mut self.input[..], None);
        for (leaf, latent, sample) in &self.drawn.leaves {
            // Sources of different sizes are thinned evenly to the smallest.
            let (values, row) =
                (rest.split_off_mut(..leaf.len).unwrap_or_default(), index * sample.count / self.drawn.count);
            // Posteriors with one seed share their noise, so each further one is read from another place.
            let alike = self.drawn.leaves.iter().filter(|(.., other)| other.seed == sample.seed);
            let first = alike.take_while(|(.., other)| other.identity != sample.identity).count();
            let row = if sample.latents.is_empty() {
                row
            } else {
                (row + first * (sample.count * 38 / 100 + 1)) % sample.count
            };
            match (offsets(&sample.latents).find(|(own, _)| own.key == latent.key), &sample.rows) {
                (Some((_, start)), Rows::Stored(draws)) => draws.read(row, start, values)?,
                (Some((_, start)), Rows::Gaussian(gaussian, _)) => {
                    if held.replace(sample.identity) != Some(sample.identity) {
                        self.z.resize(gaussian.centre.len(), 0.0);
                        gaussian.draw(substream(sample.seed, row), &mut self.z);
                    }
                    values.copy_from_slice(&self.z[start..start + leaf.len]);
                }
                _ => prior_draw(latent, sample.seed, row, values),
            }
        }
        self.plan
            .run(&self.input)
            .map_err(|breakdown| crate::base::Fault::from(breakdown).within(format_args!("in draw {}", index + 1)))?;
        let row = self.plan.output(0);
        match (!crate::simd::dot(row, row).is_finite())
            .then(|| row.iter().position(|value| !value.is_finite()))
            .flatten()
        {
            Some(at) => Err(fault!("draw {} is {}{}", index + 1, row[at], self.drawn.quantity.locate_entry(at))
                .hint("look for a prior that lets an sd, a rate, or what a root or logarithm takes be negative")),
            None => Ok(row),
        }
    }
}
