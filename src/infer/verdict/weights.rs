//! Whether chains have weighed the modes against one another.
//!
//! A mode that they enter often has the share of draws that it should. For any other, a chain is started inside. A
//! mode's mass is how often it is entered times how long a visit lasts, so one that is soon left, and seldom entered,
//! is light. One that is neither entered nor left could hold any share.

use crate::base::{Fault, Result, fault, interrupt};
use crate::infer::chain::Walker;
use crate::infer::modes::{Atlas, Navigator};
use crate::stats::Draws;
use std::sync::Arc;

/// Entries after which a mode's share is left to R-hat and the effective sample size.
const OFTEN: usize = 20;

/// The share of the mass that a mode which is entered seldom may hold, at most.
const LIGHT: f64 = 0.02;

/// `chain_in` starts a chain in a region. Each of the draws took `thinning` steps.
pub fn unweighed<W: Walker>(
    atlas: &Arc<Atlas>,
    draws: &Draws,
    thinning: usize,
    chain_in: impl Fn(usize) -> Result<W>,
) -> Result<Option<Fault>> {
    if !atlas.has_several_modes() {
        return Ok(None);
    }
    let count = atlas.regions.len();
    let mut navigator = Navigator::new(atlas);
    let mut visits = vec![0; count];
    let mut entries = vec![0; count];
    let mut z = vec![0.0; draws.width()];
    for chain in &draws.parts {
        let mut last = None;
        for row in 0..chain.rows() {
            interrupt::check()?;
            chain.read(row, 0, &mut z)?;
            let region = navigator.locate(&z)?.region;
            visits[region] += 1;
            entries[region] += usize::from(last.is_some_and(|last| last != region));
            last = Some(region);
        }
    }
    let busiest = (0..count).max_by_key(|&region| visits[region]);
    let is_weighed = |region: usize| entries[region] >= OFTEN || Some(region) == busiest;

    let steps = (draws.count() * thinning) as f64;
    for region in (0..count).filter(|&region| !is_weighed(region)) {
        let longest_visit = (LIGHT * steps / (entries[region] + 1) as f64).ceil() as usize;
        let mut chain = chain_in(region)?;
        let mut has_left = false;
        for _ in 0..longest_visit {
            chain.step()?;
            has_left = is_weighed(navigator.locate(chain.position()?)?.region);
            if has_left {
                break;
            }
        }
        if !has_left {
            let fault =
                fault!("the posterior has {count} modes, which cannot be weighed: chains seldom pass between them");
            return Ok(Some(fault.hint("choose among them with a positive or tighter prior")));
        }
    }
    Ok(None)
}
