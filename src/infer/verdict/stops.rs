//! Proposals that could not be followed, by cause. Each is rejected, which is right only where the posterior has no
//! mass; elsewhere it cuts a piece off.

use crate::base::text::{counted, grouped};
use crate::base::{Fault, fault};
use crate::simd::blend;
use serde::{Deserialize, Serialize};

/// Chains reach an edge that cuts off a share of the mass in at least that share of their moves. Half a per cent in
/// a tail changes an sd by about the Monte Carlo error of a default run.
const TOLERATED_SHARE: f64 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// No step was small enough for a trajectory.
    Divergent,
    /// The model says that the likelihood is zero: an sd is negative, say, or a rate overflows.
    Impossible,
    Indefinite,
    Stalled,
    Imprecise,
}

const CAUSES: [Cause; 5] = [Cause::Divergent, Cause::Impossible, Cause::Indefinite, Cause::Stalled, Cause::Imprecise];

impl Cause {
    fn describe(self, count: usize) -> String {
        match self {
            Self::Divergent => counted(count, "divergence"),
            Self::Impossible => format!("{} of zero likelihood", counted(count, "proposal")),
            Self::Indefinite => format!("{} for an indefinite operator", counted(count, "failed solve")),
            Self::Stalled => format!("{} in Newton's method", counted(count, "failed solve")),
            Self::Imprecise => format!("{} for want of precision", counted(count, "failed solve")),
        }
    }

    /// `None` if it does no harm.
    fn remedy(self) -> Option<&'static str> {
        match self {
            Self::Impossible => None,
            Self::Divergent => Some("the posterior has a funnel or a cusp: give its scales tighter priors"),
            Self::Indefinite => Some(
                "give the coefficient a positive prior, such as `lognormal`, or rule the rest out with `positive(...)`",
            ),
            Self::Stalled => Some("the equation has no stable solution for some of the unknowns: narrow their priors"),
            Self::Imprecise => Some("narrow the priors of ranges and scales, or use a coarser mesh"),
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Stops {
    /// Trajectories, or accepted proposals.
    pub moves: usize,
    counts: [usize; CAUSES.len()],
}

impl Stops {
    pub fn record(&mut self, cause: Cause) {
        self.counts[cause as usize] += 1;
    }

    pub fn count(&self, cause: Cause) -> usize {
        self.counts[cause as usize]
    }

    pub fn total(all: impl Iterator<Item = Self>) -> Self {
        let mut total = Self::default();
        for stops in all {
            total.moves += stops.moves;
            for (sum, count) in total.counts.iter_mut().zip(stops.counts) {
                *sum += count;
            }
        }
        total
    }

    /// A phrase for each cause that occurred.
    pub fn describe(&self) -> Vec<String> {
        let occurred = CAUSES.into_iter().filter(|&cause| self.count(cause) > 0);
        occurred.map(|cause| cause.describe(self.count(cause))).collect()
    }

    pub fn bias(&self) -> Option<Fault> {
        let harmful = || CAUSES.into_iter().filter(|cause| cause.remedy().is_some());
        let total: usize = harmful().map(|cause| self.count(cause)).sum();
        if total as f64 <= TOLERATED_SHARE * self.moves as f64 {
            return None;
        }
        let worst = harmful().max_by_key(|&cause| self.count(cause))?;
        let stops = worst.describe(self.count(worst));
        let fault = fault!("the draws may be biased by {stops}, in {} moves", grouped(self.moves));
        Some(fault.hint(worst.remedy()?))
    }
}

/// Whether the density is still alive where the model first fails, on the way from `inside` to `outside`. If it has
/// died away by then, the proposal would have been rejected anyway.
pub fn cuts_off_mass(mut height: impl FnMut(&[f64]) -> f64, inside: &[f64], outside: &[f64]) -> bool {
    const HALVINGS: usize = 6;
    /// A rise in minus the log density that few proposals survive.
    const DEAD: f64 = 3.0;
    let start = height(inside);
    let mut near = inside.to_vec();
    let mut far = outside.to_vec();
    for _ in 0..HALVINGS {
        let mut middle = near.clone();
        blend(&mut middle, 0.5, &far, 0.5);
        match height(&middle) {
            f64::INFINITY => far = middle,
            finite if finite > start + DEAD => return false,
            _ => near = middle,
        }
    }
    true
}
