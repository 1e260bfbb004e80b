//! The checks, on draws that are wrong in a known way.

use super::{Cause, Stops, imbalance, unweighed};
use crate::base::{Fault, Result, fault};
use crate::infer::chain::Walker;
use crate::infer::curvature::Curvature;
use crate::infer::modes::{Atlas, Descent};
use crate::infer::{Function, Linear, Model, Output, Purpose};
use crate::simd::{fill_normal, seeded};
use crate::sparse::System;
use crate::stats::{Draws, Store};

const SHARPNESS: f64 = 1e4;

/// Only the first unknown is read, as `SHARPNESS * reading(z) = 0`.
#[derive(Clone, Copy)]
struct Toy {
    dimension: usize,
    /// With its slope.
    reading: fn(f64) -> [f64; 2],
    /// The density is zero below this.
    edge: f64,
}

struct Formula<F>(F, [Vec<f64>; 2]);

impl<F: FnMut(&[f64], &mut [Vec<f64>; 2]) + Send> Function for Formula<F> {
    fn call(&mut self, input: &[f64]) -> bool {
        (self.0)(input, &mut self.1);
        true
    }

    fn output(&self, index: usize) -> &[f64] {
        &self.1[index]
    }

    fn cause(&self) -> Cause {
        Cause::Impossible
    }
}

fn formula(
    lens: [usize; 2],
    compute: impl FnMut(&[f64], &mut [Vec<f64>; 2]) + Send + 'static,
) -> Result<Box<dyn Function>> {
    Ok(Box::new(Formula(compute, lens.map(|len| vec![0.0; len]))))
}

struct Slope(f64, usize);

impl Linear for Slope {
    fn observations(&self) -> usize {
        1
    }

    fn tangent(&self) -> Result<Box<dyn Function>> {
        let slope = self.0;
        formula([1, 0], move |v, out| out[0][0] = slope * v[0])
    }

    fn adjoint(&self) -> Result<Box<dyn Function>> {
        let slope = self.0;
        formula([self.1, 0], move |w, out| out[0][0] = slope * w[0])
    }

    fn system(&self) -> Result<System> {
        Err(fault!("it is of low rank"))
    }

    fn affordable_rank(&self, _: Purpose) -> usize {
        1
    }
}

impl Model for Toy {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn has_jumps(&self) -> bool {
        false
    }

    fn has_heavy_tails(&self) -> bool {
        false
    }

    fn function(&self, _: Output) -> Result<Box<dyn Function>> {
        let toy = *self;
        formula([1, self.dimension], move |z, out| {
            let [value, slope] = (toy.reading)(z[0]).map(|part| SHARPNESS * part);
            out[0][0] = if z[0] < toy.edge { f64::NAN } else { value * value / 2.0 };
            out[1][0] = value * slope;
        })
    }

    fn linearise(&self, z: &[f64], _: Purpose) -> Result<Box<dyn Linear>> {
        Ok(Box::new(Slope(SHARPNESS * (self.reading)(z[0])[1], self.dimension)))
    }

    fn diagnose(&self, _: &[f64]) -> Fault {
        fault!("it is past the edge")
    }
}

/// Independent draws, whose first entry is a function of a standard normal number.
fn draws(dimension: usize, seed: u64, first: impl Fn(f64) -> f64) -> Draws {
    let mut store = Store::new(dimension, 1);
    let mut random = seeded(seed);
    let mut z = vec![0.0; dimension];
    store.reserve(1000).unwrap();
    for _ in 0..1000 {
        fill_normal(&mut random, &mut z);
        z[0] = first(z[0]);
        store.push(&z).unwrap();
    }
    Draws { parts: vec![store], chains: 1 }
}

fn is_accused(toy: Toy, seed: u64, in_sds: impl Fn(f64) -> f64) -> bool {
    let curvature = Curvature::at(&toy, &vec![0.0; toy.dimension], Purpose::Exact, None).unwrap();
    let draws = draws(toy.dimension, seed, |score| in_sds(score) / SHARPNESS);
    imbalance(&toy, &draws, 1000, &curvature, seed).unwrap().is_some()
}

#[test]
fn draws_that_agree_but_are_wrong_are_accused() {
    for seed in 0..10 {
        let small = Toy { dimension: 2, reading: |z| [z, 1.0], edge: f64::NEG_INFINITY };
        let large = Toy { dimension: 500, ..small };
        for toy in [small, large] {
            assert!(!is_accused(toy, seed, |score| score));
            assert!(is_accused(toy, seed, |score| score + 1.0), "shifted");
            assert!(is_accused(toy, seed, |score| 0.3 * score), "stuck");
        }
        assert!(is_accused(small, seed, |score| 0.75 * score), "a quarter too narrow");
        assert!(!is_accused(Toy { edge: 0.0, ..small }, seed, f64::abs), "true draws beside an edge");
    }
}

/// A chain that goes straight to one point.
struct Bound(Vec<f64>);

impl Walker for Bound {
    type State = Vec<f64>;

    fn state(&mut self) -> &mut Vec<f64> {
        &mut self.0
    }

    fn step(&mut self) -> Result<()> {
        Ok(())
    }

    fn position(&mut self) -> Result<&[f64]> {
        Ok(&self.0)
    }

    fn evaluations(&self) -> usize {
        0
    }

    fn stops(&self) -> Stops {
        Stops::default()
    }
}

#[test]
fn a_mode_that_is_neither_entered_nor_left_is_not_weighed() {
    let toy = Toy { dimension: 1, reading: |z| [z * z - 1.0, 2.0 * z], edge: f64::NEG_INFINITY };
    let atlas = Atlas::new(Descent::new(&toy).unwrap().survey(0).unwrap());
    assert_eq!(atlas.regions.len(), 2);
    let stays = |region: usize| Ok(Bound(atlas.regions[region].gaussian.centre.clone()));
    let in_one = draws(1, 0, |_| 1.0);
    assert!(unweighed(&atlas, &in_one, 1, stays).unwrap().is_some());
    assert!(unweighed(&atlas, &in_one, 1, |_| Ok(Bound(vec![1.0]))).unwrap().is_none());
    assert!(unweighed(&atlas, &draws(1, 0, f64::signum), 1, stays).unwrap().is_none());
}
