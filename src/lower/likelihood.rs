//! A law conditioned on data.

use super::density::{Density, Informed, Readings};
use super::{Law, LawKind, Quantity, Shape};
use crate::base::hash::key;
use crate::base::text::counted;
use crate::base::{Result, fault};
use crate::ir::Term;

#[derive(Clone)]
pub struct Likelihood {
    pub potential: Term,
    /// Parameters, each times the frozen root of its information.
    pub information: Vec<Term>,
    /// For normal noise: data minus mean in units of the noise, the mean, and the sd if readings are independent.
    pub normal: Option<(Term, Term, Option<Term>)>,
    /// The law's parameters that depend on unknowns, a rate or a chance on the scale of its link.
    pub predictions: Vec<Term>,
    kind: LawKind,
    first_parameter: Term,
    /// The law's parameters after the first.
    pub noise: Vec<Term>,
    /// The normal noise is in the readings' logarithms.
    pub is_logarithmic: bool,
    pub has_heavy_tails: bool,
    /// The readings that are not missing, and their positions among all.
    pub data: Vec<f64>,
    pub kept: Vec<u32>,
    pub missing: usize,
}

impl Likelihood {
    pub fn new(law: &Law, data: &Quantity) -> Result<Self> {
        let all = data.listed()?;
        // A law of one number may be read several times.
        if let Shape::Vector(expected) = law.shape
            && expected != all.len()
        {
            return Err(fault!("the data have {}, but the observation has {expected}", counted(all.len(), "value")));
        }
        match law.kind {
            LawKind::Poisson => {
                data.require("a count", "a whole number, zero or more", |y| y >= 0.0 && y.fract() == 0.0)?
            }
            LawKind::Bernoulli => data.require("an outcome", "0 or 1", |y| y == 0.0 || y == 1.0)?,
            LawKind::Lognormal | LawKind::Gamma => {
                data.require("a reading of this distribution", "positive", |y| y > 0.0)?
            }
            _ => data.require("a reading", "finite", f64::is_finite)?,
        }
        let kept: Vec<u32> = (0..all.len() as u32).filter(|&at| !all[at as usize].is_nan()).collect();
        if kept.is_empty() {
            return Err(fault!("every reading is missing"));
        }
        let present = |term: &Term| {
            if term.len > 1 && kept.len() < all.len() { term.pick(kept.iter().copied()) } else { term.clone() }
        };
        let p: Vec<Term> = law.parameters.iter().map(|parameter| present(&parameter.term)).collect();
        for (parameter, _) in law
            .parameters
            .iter()
            .zip(&p)
            .filter(|(_, term)| term.values().is_ok_and(|values| values.iter().any(|value| value.is_nan())))
        {
            parameter.require_present()?;
        }
        let readings: Vec<f64> = kept.iter().map(|&at| all[at as usize]).collect();
        let Density { potential, mut parameters, normal } =
            Density::new(&law.kind, &p, &Readings::summed(&readings), &kept)?;
        // A parameter that does not vary adds no information.
        parameters.retain(|parameter| !parameter.value.is_known());
        let weighted = |parameter: &Informed| (parameter.root.frozen() * &parameter.value).spread(readings.len());
        Ok(Self {
            potential,
            information: parameters.iter().map(weighted).collect(),
            normal,
            predictions: parameters.into_iter().map(|parameter| parameter.value).collect(),
            kind: law.kind.clone(),
            first_parameter: p[0].clone(),
            noise: p[1..].to_vec(),
            has_heavy_tails: matches!(law.kind, LawKind::Student),
            is_logarithmic: matches!(law.kind, LawKind::Lognormal),
            data: readings,
            missing: all.len() - kept.len(),
            kept,
        })
    }

    pub fn is_discrete(&self) -> bool {
        self.kind.is_discrete()
    }

    fn parameters(&self) -> Vec<Term> {
        [&self.first_parameter].into_iter().chain(&self.noise).cloned().collect()
    }

    /// The log density of each reading; of correlated ones, given all the others.
    pub fn pointwise(&self) -> Result<Term> {
        let density = Density::new(&self.kind, &self.parameters(), &Readings::apart(&self.data), &self.kept)?;
        Ok((-&density.potential).spread(self.data.len()))
    }

    /// New readings of a law of one number.
    pub fn replicates(&self, name: &str, count: usize) -> Result<Quantity> {
        let parameters = self.parameters().into_iter().map(|term| Quantity::new(term, Shape::Number)).collect();
        let law = Law { kind: self.kind.clone(), parameters, shape: Shape::Vector(count) };
        law.realise(&format!("{name} (replicates)"), key(self.potential.key))
    }

    pub fn rewritten(&self, change: impl Fn(&Term) -> Result<Term>) -> Result<Self> {
        let mut new = self.clone();
        let normal = new.normal.iter_mut().flat_map(|(residual, mean, sd)| [residual, mean].into_iter().chain(sd));
        let lists = [&mut new.information, &mut new.predictions, &mut new.noise];
        for term in
            [&mut new.potential, &mut new.first_parameter].into_iter().chain(lists.into_iter().flatten()).chain(normal)
        {
            *term = change(term)?;
        }
        Ok(new)
    }
}
