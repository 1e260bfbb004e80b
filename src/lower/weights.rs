//! Reactions, sources and nonlinear terms whose known formulas are integrated inside elements.
//!
//! For a product `k u` of a formula and the rest, the weak form uses the nodal values of `k`, and each node adds what
//! those miss of `integral(k phi)`, times its own `u`. Here `phi` is the node's basis function, which follows a taper.
//! A known load is then exact, and so is each row sum of a known reaction: `c p = c` still has the solution one.

use super::Domain;
use super::bind::{breaking, broken, map_on, to_mesh};
use super::products::{Product, Products, varies};
use super::quadrature::Quadrature;
use crate::base::hash::key;
use crate::base::{Result, fault};
use crate::fem::{Form, Space, TaperedMass};
use crate::ir::{Func, Term};
use crate::simd::extent;
use std::sync::Arc;

/// Of a formula's largest nodal value, the share that needs no accuracy.
const NEGLIGIBLE: f64 = 1e-8;
/// Nodal values may overstate a node's integral by this factor. Much more, and taking the excess off the diagonal would
/// leave the matrix indefinite.
const MOST_OVERSTATED: f64 = 1.25;
/// A relative correction this small is rounding.
const ROUNDING: f64 = 1e-13;

/// A field for the weak form, and what each node adds to its integral against the node's basis function.
pub struct Weighted {
    pub nodal: Term,
    pub correction: Term,
}

pub struct Weights<'a> {
    pub space: &'a Arc<Space>,
    /// What the basis functions follow. `None` keeps to nodal values, as an equation without diffusion must.
    pub taper: Option<Term>,
}

/// The integrals of one formula.
struct Integrals {
    /// Against each basis function, in the broken layout.
    exact: Vec<f64>,
    /// What the formula's values are scaled by at each node, so as not to overstate those.
    restraint: Vec<f64>,
}

impl Weights<'_> {
    /// The products of a field, unless its nodal values tell all.
    fn products(&self, field: &Term) -> Result<Option<(&Term, Vec<Product>)>> {
        let Some(taper) = self.taper.as_ref().filter(|_| !field.is_zero()) else { return Ok(None) };
        let products = Products::of(field, self.space)?.products;
        let matters = varies(taper) || products.iter().any(|product| varies(&product.known));
        Ok(matters.then_some((taper, products)))
    }

    pub fn weighted(&self, field: &Term, name: &str) -> Result<Weighted> {
        let space = self.space;
        let zero = Term::number(0.0);
        let Some((taper, products)) = self.products(field)? else {
            return Ok(Weighted { nodal: field.clone(), correction: zero });
        };
        let mut nodal = zero.clone();
        let mut correction = zero;
        for Product { known, rest } in products {
            let mut values = to_mesh(&known, space)?;
            let Integrals { exact, restraint } = &*self.integrals(taper, &known, &values, name)?;
            if restraint.iter().any(|&share| share < 1.0) {
                values = map_on(space, Func::Mul, vec![values, Term::constant(restraint)]);
            }
            let mut missed = vec![0.0; exact.len()];
            space.apply(Form::Mass, values.values()?, &[1.0], &mut missed);
            let mut is_rounding = true;
            for (missed, exact) in missed.iter_mut().zip(exact) {
                *missed = exact - *missed;
                is_rounding &= missed.abs() <= ROUNDING * exact.abs();
            }
            // A zero wins over a NaN, as in the branch of an `if` that is not taken.
            let product = map_on(space, Func::Chain, vec![values, rest.clone()]);
            nodal = map_on(space, Func::Add, vec![nodal, product]);
            if !is_rounding {
                let added = Term::map(Func::Chain, &[&self.laid_out_as(&rest, &missed)?, &rest]);
                correction = correction + self.on_nodes(&added);
            }
        }
        Ok(Weighted { nodal, correction })
    }

    pub fn load(&self, source: &Term) -> Result<Term> {
        let Weighted { nodal, correction } = self.weighted(source, "the source")?;
        Ok(nodal.load(self.space) + correction)
    }

    /// The mass matrix, unless it is that of the linear basis.
    pub fn tapered_mass(&self) -> Result<Option<Arc<TaperedMass>>> {
        let space = self.space;
        let Weighted { nodal, correction } = self.weighted(&Term::number(1.0), "the mass")?;
        if correction.is_zero() {
            return Ok(None);
        }
        let density = broken(&nodal.spread(space.mesh.nodes), space).values()?.to_vec();
        Ok(Some(Arc::new(TaperedMass::new(space, density, correction.values()?.to_vec()))))
    }

    /// A nonlinear term as products, whose `known` is the weight of each entry of the `rest`.
    pub fn lumped(&self, formula: &Term) -> Result<Vec<Product>> {
        let space = self.space;
        let Some((taper, products)) = self.products(formula)? else {
            let weights = space.weights(formula.len.max(space.mesh.nodes));
            return Ok(vec![Product { known: Term::constant(&weights), rest: formula.clone() }]);
        };
        let mut lumped = Vec::new();
        for Product { known, rest } in products {
            let integrals = self.integrals(taper, &known, &to_mesh(&known, space)?, "the nonlinear term")?;
            lumped.push(Product { known: self.laid_out_as(&rest, &integrals.exact)?, rest });
        }
        Ok(lumped)
    }

    /// Adds the entries at the ends of edges to those of their vertices.
    fn on_nodes(&self, integrals: &Term) -> Term {
        if integrals.len > self.space.mesh.nodes {
            breaking(self.space).transposed().times(integrals)
        } else {
            integrals.clone()
        }
    }

    fn laid_out_as(&self, field: &Term, integrals: &[f64]) -> Result<Term> {
        let integrals = Term::constant(integrals);
        if field.len > self.space.mesh.nodes { Ok(integrals) } else { self.on_nodes(&integrals).settled() }
    }

    fn integrals(&self, taper: &Term, known: &Term, values: &Term, name: &str) -> Result<Arc<Integrals>> {
        self.space.remember(key(("integrals", taper.key, known.key)), || self.integrate(taper, known, values, name))
    }

    fn integrate(&self, taper: &Term, known: &Term, values: &Term, name: &str) -> Result<Integrals> {
        let mesh = &self.space.mesh;
        let domain = Domain::of(self.space);
        let values = values.values()?;
        let (least, most) = extent(values);
        let mut exact = vec![0.0; mesh.broken_len()];
        let mut restraint = vec![1.0f64; mesh.nodes];
        let mut quadrature =
            Quadrature::new(self.space, &domain, taper, known)?.neglecting(NEGLIGIBLE * most.max(-least));
        quadrature.for_each_cell(|cell, points| {
            let mut integrals = [0.0; 3];
            for point in points {
                if !point.factor.is_finite() {
                    return Err(fault!("{name} is {} at {}", point.factor, mesh.describe(point.place)));
                }
                for (integral, basis) in integrals.iter_mut().zip(point.basis) {
                    *integral += point.weight * point.factor * basis;
                }
            }
            let mut corners = [0.0; 3];
            for (corner, &entry) in corners.iter_mut().zip(cell.entries(values.len() > mesh.nodes)) {
                *corner = values[(entry as usize).min(values.len() - 1)];
            }
            let from_corners = Form::Mass.on_cell(cell, corners, [1.0; 3]);
            let mut share: f64 = 1.0;
            for (corner, &slot) in cell.slots.iter().enumerate() {
                exact[slot as usize] += integrals[corner];
                share = share.min(MOST_OVERSTATED * (integrals[corner] / from_corners[corner]).abs());
            }
            for &node in cell.nodes {
                restraint[node as usize] = restraint[node as usize].min(share);
            }
            Ok(())
        })?;
        Ok(Integrals { exact, restraint })
    }
}
