//! The search for modes. Chains that all start in one would agree, and miss the others.
//!
//! Scouts start from the prior and from around the known modes. One that has a way straight down to a known spot is
//! dropped; any other descends to a minimum, which is new unless a level path joins it to a known one. A mode's mass
//! is about `exp(-height) / sqrt(det H)`, and that ranks it. The search is over when it has long found nothing new.

use crate::base::hash::substream;
use crate::base::{Fault, Result, fault, interrupt};
use crate::simd::{Random, blend, extent, fill_normal, seeded};
use rand::RngExt;

/// Samplers move between this many modes.
const MOST_MODES: usize = 64;

/// A mode whose log mass is this far below the heaviest is dropped. The margin is for masses that are misjudged.
const NEGLIGIBLE: f64 = 10.0;

/// Modes within this of the heaviest log mass must all be found.
const SUBSTANTIAL: f64 = 7.0;

/// The share of the mass that modes past `MOST_MODES` may hold.
const MOST_LEFT_OUT: f64 = 0.005;

/// The search goes on to this many times the scouts that its last find took.
const PATIENCE: usize = 4;

/// The scouts before this one come in mirrored pairs from the prior, so that both signs of each unknown are tried.
const FIRST_VARIED: usize = 8;

/// A path that rises by less than this above both of its ends is level.
const BARRIER: f64 = 0.5;

/// Where a straight path is looked at. They are uneven, so that regularly spaced modes cannot lie on all of them.
const LEVEL_STOPS: [f64; 7] = [0.47, 0.21, 0.79, 0.62, 0.34, 0.93, 0.07];
const DOWNHILL_STOPS: [f64; 5] = [0.13, 0.34, 0.55, 0.76, 0.9];

/// A rise that counts as flat on the way down.
const RIPPLE: f64 = 0.1;

/// A point, and minus the log density there.
#[derive(Clone)]
pub struct Spot {
    pub at: Vec<f64>,
    pub height: f64,
}

pub struct Mode<Shape> {
    pub spot: Spot,
    pub log_mass: f64,
    /// Whether the descent ended for want of a way down, and not of steps.
    pub is_settled: bool,
    pub shape: Shape,
}

/// Minus a log density, over unknowns whose prior is standard normal.
pub trait Terrain {
    /// The Gaussian that fits a mode.
    type Shape;

    /// Infinite where it cannot be computed.
    fn height(&mut self, at: &[f64]) -> f64;

    /// The height without the prior's part.
    fn misfit(&mut self, at: &[f64]) -> f64;

    /// Goes downhill as far as is cheap.
    fn approach(&mut self, from: Spot, guide: &Self::Shape) -> Result<Spot>;

    fn settle(&mut self, from: &[f64]) -> Result<Mode<Self::Shape>>;

    /// Goes downhill at right angles to `across`, and may stop once it is below `enough`.
    fn relax(&mut self, from: &[f64], across: &[f64], enough: f64) -> Result<Spot>;

    /// Whether the search has cost several times what sampling will. Then it goes on only for modes that matter.
    fn is_tired(&self) -> bool;

    /// A draw of a mode's Gaussian, less its centre.
    fn scatter(&self, shape: &Self::Shape, random: &mut Random, offset: &mut [f64]);
}

#[derive(Clone, Copy)]
pub struct Effort {
    pub fewest_scouts: usize,
    pub most_scouts: usize,
    /// Points that may be relaxed in looking for one level path.
    pub relaxations: usize,
    /// Some scouts start from the likeliest of this many draws of the prior.
    pub screened: usize,
}

impl Effort {
    /// Small models can afford many scouts, and are the ones that have narrow modes far apart.
    pub fn for_unknowns(count: usize) -> Self {
        match count {
            0..=8 => Self { fewest_scouts: 96, most_scouts: 4096, relaxations: 40, screened: 128 },
            9..=32 => Self { fewest_scouts: 96, most_scouts: 4096, relaxations: 40, screened: 16 },
            33..=1000 => Self { fewest_scouts: 24, most_scouts: 512, relaxations: 12, screened: 16 },
            _ => Self { fewest_scouts: 6, most_scouts: 64, relaxations: 4, screened: 1 },
        }
    }
}

pub struct Survey<Shape> {
    /// The heaviest comes first.
    pub modes: Vec<Mode<Shape>>,
    /// Why these are not all.
    pub gap: Option<Fault>,
}

impl<Shape> Survey<Shape> {
    /// Each mode's share of the mass.
    pub fn shares(&self) -> Vec<f64> {
        let masses = || self.modes.iter().map(|mode| (mode.log_mass - self.modes[0].log_mass).exp());
        let total: f64 = masses().sum();
        masses().map(|mass| mass / total).collect()
    }
}

/// Where a descent has ended. Several lie in one basin if its floor is long and flat.
struct Anchor {
    spot: Spot,
    basin: usize,
}

struct Search<'a, T: Terrain> {
    terrain: &'a mut T,
    effort: Effort,
    anchors: Vec<Anchor>,
    /// Those that are not negligible, each with its basin, the heaviest first.
    modes: Vec<(usize, Mode<T::Shape>)>,
}

fn between(from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}

/// `Ok(None)` for a fault that only this attempt suffers from.
fn attempt<T>(outcome: Result<T>) -> Result<Option<T>> {
    interrupt::check()?;
    Ok(outcome.ok())
}

impl<T: Terrain> Search<'_, T> {
    fn heaviest(&self) -> &Mode<T::Shape> {
        &self.modes[0].1
    }

    /// The likeliest of some draws of the prior. Where most are equally likely, the data see nothing of them, as with a
    /// pulse that misses every sensor. No slope leads anywhere from there, so many more are tried.
    fn screen(&mut self, random: &mut Random) -> Vec<f64> {
        const ON_A_PLATEAU: usize = 32;
        const EQUAL: f64 = 1e-3;
        let mut at = vec![0.0; self.heaviest().spot.at.len()];
        let mut best = Spot { at: at.clone(), height: f64::INFINITY };
        let mut last = f64::INFINITY;
        let mut ties = 0;
        for tried in 0..ON_A_PLATEAU * self.effort.screened {
            if tried == self.effort.screened && (2 * ties < tried || self.terrain.is_tired()) {
                break;
            }
            fill_normal(random, &mut at);
            let misfit = self.terrain.misfit(&at);
            ties += usize::from((misfit - last).abs() < EQUAL);
            last = misfit;
            if misfit < best.height {
                best = Spot { at: at.clone(), height: misfit };
            }
        }
        best.at
    }

    fn origin(&mut self, scout: usize, seed: u64) -> Vec<f64> {
        /// For modes in the prior's tails.
        const WIDE: f64 = 2.5;
        /// In sds of a mode, for others that are close to it on the prior's scale.
        const FURTHEST: f64 = 3000.0;

        let mut random = seeded(substream(seed, ("scout", scout / 2)));
        let mut at = vec![0.0; self.heaviest().spot.at.len()];
        let sign = if scout.is_multiple_of(2) { 1.0 } else { -1.0 };
        let kind = if scout < FIRST_VARIED { 0 } else { scout / 2 % 4 };
        if kind == 2 {
            return self.screen(&mut seeded(substream(seed, ("screen", scout))));
        }
        let mut any_mode = || &self.modes[random.random_range(0..self.modes.len())].1;
        let [near, plus, minus] = [any_mode(), any_mode(), any_mode()];
        match kind {
            _ if scout == 0 => blend(&mut at, 0.0, &near.spot.at, -1.0),
            1 => {
                self.terrain.scatter(&near.shape, &mut random, &mut at);
                let (low, high) = extent(&at);
                let scale = FURTHEST.powf(random.random_range(0.1..1.0)).min(2.0 * WIDE / high.max(-low));
                blend(&mut at, sign * scale, &near.spot.at, 1.0);
            }
            // Independent ambiguities make a lattice of modes, in which three point to a fourth.
            3 if self.modes.len() >= 3 => {
                at.copy_from_slice(&near.spot.at);
                blend(&mut at, 1.0, &plus.spot.at, sign);
                blend(&mut at, 1.0, &minus.spot.at, -sign);
            }
            _ => {
                fill_normal(&mut random, &mut at);
                let scale = if kind == 3 { sign * WIDE } else { sign };
                for value in &mut at {
                    *value *= scale;
                }
            }
        }
        at
    }

    /// Draws a point in towards the heaviest mode until the model can be computed there.
    fn foothold(&mut self, mut at: Vec<f64>) -> Option<Spot> {
        const TRIES: usize = 24;
        for _ in 0..TRIES {
            let height = self.terrain.height(&at);
            if height.is_finite() {
                return Some(Spot { at, height });
            }
            at = between(&self.heaviest().spot.at, &at, 0.25);
        }
        None
    }

    /// The anchors' numbers, the nearest first.
    fn by_distance(&self, at: &[f64]) -> Vec<usize> {
        let distances: Vec<f64> = self.anchors.iter().map(|anchor| squared_distance(&anchor.spot.at, at)).collect();
        let mut order: Vec<usize> = (0..distances.len()).collect();
        order.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
        order
    }

    fn runs_down(&mut self, from: &Spot, to: &Spot) -> bool {
        let mut last = from.height;
        for share in DOWNHILL_STOPS {
            let height = self.terrain.height(&between(&from.at, &to.at, share));
            if height > last + RIPPLE || height < to.height - BARRIER {
                return false;
            }
            last = height;
        }
        true
    }

    fn drains(&mut self, spot: &Spot) -> bool {
        let nearest = self.anchors[self.by_distance(&spot.at)[0]].spot.clone();
        let heaviest = self.heaviest().spot.clone();
        self.runs_down(spot, &nearest) || (nearest.at != heaviest.at && self.runs_down(spot, &heaviest))
    }

    /// Whether a path between two points stays below `ceiling`. Where the straight one does not, its middle is
    /// relaxed and both halves are tried, while `relaxations` last. One that outlasts them follows a curved valley.
    fn is_level(&mut self, from: &[f64], to: &[f64], ceiling: f64, relaxations: &mut Option<usize>) -> Result<bool> {
        if LEVEL_STOPS.iter().all(|&share| self.terrain.height(&between(from, to, share)) <= ceiling) {
            return Ok(true);
        }
        match relaxations {
            None => return Ok(false),
            Some(0) => return Ok(true),
            Some(left) => *left -= 1,
        }
        let across: Vec<f64> = to.iter().zip(from).map(|(to, from)| to - from).collect();
        match attempt(self.terrain.relax(&between(from, to, LEVEL_STOPS[0]), &across, ceiling - BARRIER / 2.0))? {
            Some(pass) if pass.height <= ceiling => {
                // Halves that are no shorter than the whole lead through another mode, not along a valley.
                let whole = squared_distance(from, to);
                let is_closer = squared_distance(from, &pass.at).max(squared_distance(&pass.at, to)) < 0.9 * whole;
                Ok(is_closer
                    && self.is_level(from, &pass.at, ceiling, relaxations)?
                    && self.is_level(&pass.at, to, ceiling, relaxations)?)
            }
            _ => Ok(false),
        }
    }

    /// The height that a path from `spot` to a basin must stay below. A descent may have stalled on the pass between two
    /// basins, so it is the basin's floor that counts, and not the anchor's own height.
    fn ceiling(&self, spot: &Spot, basin: usize) -> f64 {
        let heights = self.anchors.iter().filter(|anchor| anchor.basin == basin).map(|anchor| anchor.spot.height);
        spot.height.max(heights.fold(f64::INFINITY, f64::min)) + BARRIER
    }

    fn basin_of(&mut self, spot: &Spot, matters: bool) -> Result<Option<usize>> {
        /// Beside these, only anchors of the same height are tried.
        const NEAREST: usize = 3;
        let mut candidates = Vec::new();
        for at in self.by_distance(&spot.at) {
            let Anchor { spot: other, basin } = &self.anchors[at];
            let is_likely = candidates.len() < NEAREST || (other.height - spot.height).abs() < BARRIER;
            if is_likely && other.height <= self.ceiling(spot, *basin) {
                candidates.push(at);
            }
        }
        let mut paths: Vec<_> = candidates.iter().map(|&at| (at, None)).collect();
        if matters {
            paths.extend(candidates.iter().take(NEAREST - 1).map(|&at| (at, Some(self.effort.relaxations))));
        }
        for (at, mut relaxations) in paths {
            let basin = self.anchors[at].basin;
            let end = self.anchors[at].spot.at.clone();
            if self.is_level(&spot.at, &end, self.ceiling(spot, basin), &mut relaxations)? {
                return Ok(Some(basin));
            }
        }
        Ok(None)
    }

    /// Follows one scout. If it finds a new mode, tells how far that one's log mass is below the heaviest.
    fn follow(&mut self, origin: Vec<f64>) -> Result<Option<f64>> {
        let Some(start) = self.foothold(origin) else { return Ok(None) };
        let spot = self.terrain.approach(start, &self.modes[0].1.shape)?;
        if self.drains(&spot) {
            return Ok(None);
        }
        let Some(found) = attempt(self.terrain.settle(&spot.at))? else { return Ok(None) };
        let deficit = self.heaviest().log_mass - found.log_mass;
        let matters = deficit < NEGLIGIBLE;
        if !matters && !found.is_settled {
            return Ok(None);
        }
        let known = self.basin_of(&found.spot, matters)?;
        let basin = known.unwrap_or(self.anchors.len());
        self.anchors.push(Anchor { spot: found.spot.clone(), basin });
        match self.modes.iter_mut().find(|(own, _)| *own == basin) {
            Some((_, mode)) if found.spot.height < mode.spot.height - RIPPLE => *mode = found,
            Some(_) => {}
            None => self.modes.push((basin, found)),
        }
        self.modes.sort_by(|a, b| b.1.log_mass.total_cmp(&a.1.log_mass));
        let least = self.heaviest().log_mass - NEGLIGIBLE;
        self.modes.retain(|(_, mode)| mode.log_mass >= least);
        Ok(if known.is_none() { Some(deficit) } else { None })
    }

    fn substantial_modes(&self) -> usize {
        self.modes.partition_point(|(_, mode)| mode.log_mass > self.heaviest().log_mass - SUBSTANTIAL)
    }
}

fn too_many(count: usize) -> Fault {
    fault!("the posterior's modes cannot all be found: there are {count} so far, and the search still finds more")
        .hint("take out what the data cannot tell apart, such as a sign or an order, with a positive or tighter prior")
}

pub fn search<T: Terrain>(terrain: &mut T, start: &[f64], effort: Effort, seed: u64) -> Result<Survey<T::Shape>> {
    let first = terrain.settle(start)?;
    let anchors = vec![Anchor { spot: first.spot.clone(), basin: 0 }];
    let mut search = Search { terrain, effort, anchors, modes: vec![(0, first)] };
    // Light modes show that the terrain is rough, so they prolong the search too, but they need not all be found.
    let mut wanted = effort.fewest_scouts;
    let mut needed = 0;
    let mut scouts = 0;
    while scouts < wanted.max(needed).min(effort.most_scouts) && search.substantial_modes() <= 2 * MOST_MODES {
        interrupt::check()?;
        if scouts >= needed.max(2 * FIRST_VARIED) && search.terrain.is_tired() {
            break;
        }
        let origin = search.origin(scouts, seed);
        scouts += 1;
        match search.follow(origin)? {
            Some(deficit) if deficit < SUBSTANTIAL => needed = PATIENCE * scouts,
            Some(_) => wanted = wanted.max((PATIENCE * scouts).min(effort.most_scouts / PATIENCE)),
            None => {}
        }
    }
    // One mode that a late scout improved on is no sign of more.
    let is_cut_short = 2 * scouts < needed && search.substantial_modes() > 1;
    let mut survey = Survey { modes: search.modes.into_iter().map(|(_, mode)| mode).collect(), gap: None };
    if is_cut_short || survey.shares().iter().skip(MOST_MODES).sum::<f64>() > MOST_LEFT_OUT {
        survey.gap = Some(too_many(survey.modes.len()));
    }
    survey.modes.truncate(MOST_MODES);
    Ok(survey)
}
