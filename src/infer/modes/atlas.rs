//! Leaps between modes, by the affine map between their Gaussians.
//!
//! Each point belongs to the region of the mode whose Gaussian, scaled to that mode's height, is highest there. A
//! draw of one is `m + H^-1 (g + J'w)` for white `g` and `w`. A leap draws `g` and `w` given the point, and puts them
//! into another mode's formula. So it stretches and turns the offset, where a shift between modes of unlike shape
//! would seldom be accepted.

use super::search::Survey;
use crate::base::Result;
use crate::infer::curvature::{Curvature, Gaussian, Work};
use crate::simd::{Random, blend, fill_normal};
use rand::RngExt;
use std::sync::Arc;

/// Of the leaps, this share goes to all modes alike, since their masses are only estimates.
const EVEN_SHARE: f64 = 0.3;

#[derive(Clone)]
pub struct Region {
    pub gaussian: Arc<Gaussian>,
    /// Minus the log posterior at the mode.
    pub height: f64,
    half_log_determinant: f64,
    /// The chance that a leap aims here.
    offer: f64,
}

/// The heaviest mode comes first.
pub struct Atlas {
    pub regions: Vec<Region>,
}

impl Atlas {
    pub fn new(survey: Survey<Curvature>) -> Arc<Self> {
        let shares = survey.shares();
        let mut regions = Vec::new();
        for (mode, share) in survey.modes.into_iter().zip(&shares) {
            regions.push(Region {
                height: mode.spot.height,
                half_log_determinant: mode.shape.log_determinant() / 2.0,
                offer: (1.0 - EVEN_SHARE) * share + EVEN_SHARE / shares.len() as f64,
                gaussian: Arc::new(Gaussian { centre: mode.spot.at, curvature: mode.shape }),
            });
        }
        Arc::new(Self { regions })
    }

    pub fn every_other(&self) -> Arc<Self> {
        let mut regions: Vec<Region> = self.regions.iter().step_by(2).cloned().collect();
        let total: f64 = regions.iter().map(|region| region.offer).sum();
        for region in &mut regions {
            region.offer /= total;
        }
        Arc::new(Self { regions })
    }

    pub fn has_several_modes(&self) -> bool {
        self.regions.len() > 1
    }

    pub fn offered(&self, random: &mut Random) -> usize {
        let mut left = random.random::<f64>();
        for (number, region) in self.regions.iter().enumerate() {
            left -= region.offer;
            if left < 0.0 {
                return number;
            }
        }
        0
    }
}

#[derive(Clone, Copy)]
pub struct Location {
    pub region: usize,
    /// Of that region's Gaussian, up to a constant that all share.
    pub log_density: f64,
}

/// One thread's way about an atlas.
pub struct Navigator {
    pub atlas: Arc<Atlas>,
    works: Vec<Work>,
    offset: Vec<f64>,
    data_noise: Vec<f64>,
}

impl Navigator {
    pub fn new(atlas: &Arc<Atlas>) -> Self {
        let first = &atlas.regions[0].gaussian;
        Self {
            atlas: atlas.clone(),
            works: atlas.regions.iter().map(|_| Work::default()).collect(),
            offset: vec![0.0; first.centre.len()],
            data_noise: vec![0.0; first.curvature.observations()],
        }
    }

    pub fn locate(&mut self, z: &[f64]) -> Result<Location> {
        let mut best = Location { region: 0, log_density: f64::NEG_INFINITY };
        let mut lowest = f64::INFINITY;
        for (number, (region, work)) in self.atlas.regions.iter().zip(&mut self.works).enumerate() {
            self.offset.copy_from_slice(z);
            blend(&mut self.offset, 1.0, &region.gaussian.centre, -1.0);
            let rise = region.gaussian.curvature.energy(&self.offset, work)? / 2.0;
            if region.height + rise < lowest {
                lowest = region.height + rise;
                best = Location { region: number, log_density: region.half_log_determinant - rise };
            }
        }
        Ok(best)
    }

    /// A draw of a region's Gaussian, less its centre.
    pub fn scatter(&mut self, region: usize, random: &mut Random, offset: &mut [f64]) {
        self.atlas.regions[region].gaussian.curvature.draw(random, offset, &mut self.works[region]);
    }

    /// A typical point of a region. The offset from its mode shrinks until `height` there is that of a draw.
    pub fn start(&mut self, region: usize, random: &mut Random, mut height: impl FnMut(&[f64]) -> f64) -> Vec<f64> {
        let mut offset = vec![0.0; self.offset.len()];
        self.scatter(region, random, &mut offset);
        let Region { gaussian, height: lowest, .. } = &self.atlas.regions[region];
        let typical = lowest + 0.5 * offset.len() as f64 + 10.0 * (offset.len() as f64).sqrt();
        for share in [1.0, -1.0, 0.7, 0.5, -0.5, 0.25, 0.1, -0.1] {
            let mut z = gaussian.centre.clone();
            blend(&mut z, 1.0, &offset, share);
            if height(&z) < typical {
                return z;
            }
        }
        gaussian.centre.clone()
    }

    /// Proposes to leap from `z` to `target`. Gives what is added to the log of the ratio of their posterior densities
    /// to accept it, or `None` if there is no proposal.
    pub fn leap(&mut self, z: &[f64], random: &mut Random, target: &mut [f64]) -> Result<Option<f64>> {
        let from = self.locate(z)?;
        let to = self.atlas.offered(random);
        if to == from.region {
            return Ok(None);
        }
        let atlas = self.atlas.clone();
        let origin = &atlas.regions[from.region];
        let destination = &atlas.regions[to];

        // Fresh noise, plus what it lacks to give this point.
        let work = &mut self.works[from.region];
        fill_normal(random, target);
        fill_normal(random, &mut self.data_noise);
        self.offset.copy_from_slice(target);
        origin.gaussian.curvature.solve_with(&mut self.offset, &self.data_noise, work);
        for ((lack, z), centre) in self.offset.iter_mut().zip(z).zip(&origin.gaussian.centre) {
            *lack = (z - centre) - *lack;
        }
        origin.gaussian.curvature.add_pushed(&self.offset, &mut self.data_noise, work)?;

        // Modes are often mirror images, so either part may change its sign.
        let [prior_sign, data_sign] = [(); 2].map(|()| if random.random() { 1.0 } else { -1.0 });
        blend(target, prior_sign, &self.offset, prior_sign);
        for value in &mut self.data_noise {
            *value *= data_sign;
        }
        destination.gaussian.curvature.solve_with(target, &self.data_noise, &mut self.works[to]);
        blend(target, 1.0, &destination.gaussian.centre, 1.0);

        let landed = self.locate(target)?;
        let correction = from.log_density - landed.log_density + (origin.offer / destination.offer).ln();
        Ok(if landed.region == to && correction.is_finite() { Some(correction) } else { None })
    }
}
