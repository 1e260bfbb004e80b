//! `L^-s` for `0 < s < 1`, as a sum of shifted solves.

use super::mass::Combination;
use super::{Breakdown, Coefficients, Factor, Form, Scratch, Space, TaperedMass};
use crate::rational::Ladder;
use crate::simd::{Buffer, blend, extent};
use std::sync::Arc;

/// `weight * (scale * A + shift * C)^-1`
#[derive(Clone, Copy)]
pub struct Shifted {
    pub weight: f64,
    pub scale: f64,
    pub shift: f64,
}

pub struct Fraction {
    space: Arc<Space>,
    ladder: Arc<Ladder>,
    /// In the place of `C`.
    mass: Option<Arc<TaperedMass>>,
    combination: Combination,
    terms: Vec<Shifted>,
    /// One factor for each term when the operator is constant, or else one that the terms take turns with.
    factors: Vec<Factor>,
    kept: bool,
    scratch: Scratch,
    state: Buffer,
    adjoint: Buffer,
    product: Buffer,
}

impl Fraction {
    pub fn new(space: Arc<Space>, ladder: Arc<Ladder>) -> Self {
        let (factors, scratch, state) =
            (vec![Factor::new(&space)], Scratch::new(&space), Buffer::zeros(space.mesh.nodes));
        let (terms, adjoint, product) =
            (Vec::with_capacity(128), state.clone(), Buffer::zeros(space.mesh.cellwise_len()));
        let combination = Combination::default();
        Self { space, ladder, mass: None, combination, terms, factors, kept: false, scratch, state, adjoint, product }
    }

    pub fn against(self, mass: Option<Arc<TaperedMass>>) -> Self {
        Self { mass, ..self }
    }

    /// Puts `scale * operator + shift * mass` into the factor at `place`.
    fn factorise(&mut self, place: usize, operator: Coefficients, weights: (f64, f64)) -> Result<(), Breakdown> {
        let (operator, weights) = match &self.mass {
            Some(mass) => (mass.combine(operator, weights, &mut self.combination), (1.0, 0.0)),
            None => (operator, weights),
        };
        self.factors[place].factorise(&self.space, operator, weights, &mut self.scratch)
    }

    /// The terms for this operator. They depend on its coefficients alone, never on earlier calls.
    pub fn terms(&mut self, operator: Coefficients) -> Result<&[Shifted], Breakdown> {
        if !self.kept {
            let (low, high) = self.spectrum(operator)?;
            let poles = self.ladder.poles(high / low).ok_or(Breakdown::SpectrumTooWide)?;
            let size = low.powf(-self.ladder.power);
            self.terms.clear();
            self.terms.extend(poles.iter().map(|pole| Shifted {
                weight: size * pole.weight,
                scale: pole.slope / low,
                shift: pole.offset,
            }));
        }
        Ok(&self.terms)
    }

    /// Factorises every term now, for an operator that will not change.
    pub fn keep(&mut self, operator: Coefficients) -> Result<(), Breakdown> {
        let count = self.terms(operator)?.len();
        self.factors.resize(count, self.factors[0].clone());
        for place in 0..count {
            let term = self.terms[place];
            self.factorise(place, operator, (term.scale, term.shift))?;
        }
        self.kept = true;
        Ok(())
    }

    /// Bounds on the eigenvalues of the operator against the mass matrix.
    fn spectrum(&mut self, operator: Coefficients) -> Result<(f64, f64), Breakdown> {
        let ((least_a, most_a), (least_c, most_c)) = (extent(operator.diffusion), extent(operator.reaction));
        let (least_diagonal, most_diagonal) = extent(operator.diagonal);
        let mut high = most_a * self.space.stiffness_bound() + most_c;
        if most_diagonal > 0.0 {
            let steepest =
                operator.diagonal.iter().zip(self.space.lumped()).map(|(entry, mass)| entry / mass).fold(0.0, f64::max);
            high += self.space.lumping_ratio() * steepest;
        }
        if let Some(mass) = &self.mass {
            high = mass.highest(&self.space, operator, &mut self.state);
        } else if least_a >= 0.0 && least_diagonal >= 0.0 && least_c > 1e-9 * high {
            return Ok((least_c, high));
        }
        // 1 / max(A^-1 C 1) bounds an M-matrix from below; a factorisation proves the bound for any other.
        self.factorise(0, operator, (1.0, 0.0))?;
        self.factors[0].solve(&self.space, self.space.lumped(), &mut self.state, &mut self.scratch);
        let mut low = (0.99 / extent(&self.state).1).min(high);
        for _ in 0..64 {
            if low > 0.0 && self.factorise(0, operator, (1.0, -low)).is_ok() {
                return Ok((low, high));
            }
            low /= 2.0;
        }
        Err(Breakdown::NotPositiveDefinite)
    }

    /// Solves term `at` for `load` into `self.state`, and returns the factor's place.
    fn solve_term(&mut self, at: usize, operator: Coefficients, load: &[f64]) -> Result<usize, Breakdown> {
        let (term, place) = (self.terms[at], if self.kept { at } else { 0 });
        if !self.kept {
            self.factorise(0, operator, (term.scale, term.shift))?;
        }
        self.factors[place].solve(&self.space, load, &mut self.state, &mut self.scratch);
        Ok(place)
    }

    pub fn solve(&mut self, operator: Coefficients, load: &[f64], solution: &mut [f64]) -> Result<(), Breakdown> {
        solution.fill(0.0);
        for at in 0..self.terms(operator)?.len() {
            self.solve_term(at, operator, load)?;
            blend(solution, 1.0, &self.state, self.terms[at].weight);
        }
        Ok(())
    }

    /// The gradient of `seed . solution` in the diffusion, reaction, diagonal and load. An empty slice is skipped.
    pub fn pull_back(
        &mut self,
        operator: Coefficients,
        load: &[f64],
        seed: &[f64],
        mut gradients: [&mut [f64]; 4],
    ) -> Result<(), Breakdown> {
        gradients.iter_mut().for_each(|gradient| gradient.fill(0.0));
        let [of_diffusion, of_reaction, of_diagonal, of_load] = gradients;
        for at in 0..self.terms(operator)?.len() {
            let (place, Shifted { weight, scale, .. }) = (self.solve_term(at, operator, load)?, self.terms[at]);
            self.factors[place].solve(&self.space, seed, &mut self.adjoint, &mut self.scratch);
            blend(of_load, 1.0, &self.adjoint, weight);
            for (form, gradient) in [(Form::Pairing, &mut *of_diffusion), (Form::Mass, &mut *of_reaction)] {
                if !gradient.is_empty() {
                    let product = &mut self.product[..gradient.len()];
                    self.space.apply(form, &self.adjoint, &self.state, product);
                    blend(gradient, 1.0, product, -weight * scale);
                }
            }
            for (gradient, (adjoint, state)) in of_diagonal.iter_mut().zip(self.adjoint.iter().zip(&*self.state)) {
                *gradient -= weight * scale * adjoint * state;
            }
        }
        Ok(())
    }
}
