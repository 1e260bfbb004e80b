//! Elimination along the insides of edges, sixteen runs at a time.

use super::forms::{Field, ends};
use crate::mesh::Network;
use crate::simd::{LANES, Lane, Row};
use pulp::Simd;

/// For each node: its inverse pivot, and its shares towards the run's start and towards the next node.
pub const STORED: usize = 3;

pub struct Operator<'a> {
    pub diffusion: Field<'a>,
    pub reaction: Field<'a>,
    pub diagonal: Field<'a>,
    pub scale: f64,
    pub shift: f64,
}

/// An element's conductance and its leak at each end. `stiff` is `scale / 2h`, and `sixth` is `h / 6`.
#[inline(always)]
fn element<T: Lane>(stiff: T, sixth: T, a: [T; 2], c: [T; 2]) -> (T, [T; 2]) {
    let (near, far) = (sixth * c[0], sixth * c[1]);
    let both = near + far;
    ((a[0] + a[1]) * stiff - both.scaled(0.5), [both + near, both + far])
}

/// Leaves the system on the joints in `conductance` and `leak`, and tells whether every pivot was positive.
#[inline(always)]
pub fn eliminate_chains<S: Simd>(
    simd: S,
    network: &Network,
    operator: &Operator,
    couplings: &[u32],
    [factor, conductance, leak]: [&mut [f64]; 3],
) -> bool {
    if operator.diffusion.is_cellwise() {
        eliminate::<S, true>(simd, network, operator, couplings, factor, conductance, leak)
    } else {
        eliminate::<S, false>(simd, network, operator, couplings, factor, conductance, leak)
    }
}

#[inline(always)]
fn eliminate<S: Simd, const CELLWISE: bool>(
    simd: S,
    network: &Network,
    operator: &Operator,
    couplings: &[u32],
    factor: &mut [f64],
    conductance: &mut [f64],
    leak: &mut [f64],
) -> bool {
    let &Operator { diffusion, reaction, diagonal, scale, shift } = operator;
    let (one, scales, shifts) = (Row::splat(simd, 1.0), Row::splat(simd, scale), Row::splat(simd, shift));
    let (of_panels, of_links) = couplings.split_at(network.panels.len() * LANES);
    let mut least_pivot = one;
    for (panel, couplings) in network.panels.iter().zip(of_panels.as_chunks::<LANES>().0) {
        let stiff = Row::new(simd, panel.inverse_h).scaled(scale / 2.0);
        let sixth = Row::new(simd, panel.h).scaled(1.0 / 6.0);
        let (mut a, mut c) =
            (diffusion.row(simd, panel.start), reaction.row(simd, panel.start).mul_add(scales, shifts));
        let c_before = reaction.beside(simd, panel, 0).mul_add(scales, shifts);
        let (mut to_start, [mut start_leak, mut carried_leak]) =
            element(stiff, sixth, ends(CELLWISE, diffusion.beside(simd, panel, 0), a), [c_before, c]);
        let (a_after, c_after) = (diffusion.beside(simd, panel, 1), reaction.beside(simd, panel, 1));
        let stored = &mut factor[STORED * panel.start..][..STORED * panel.rows * LANES];
        for (row, stored) in stored.as_chunks_mut::<{ STORED * LANES }>().0.iter_mut().enumerate() {
            let at = panel.start + row * LANES;
            let (a_next, c_next) = if row + 1 < panel.rows {
                (diffusion.row(simd, at + LANES), reaction.row(simd, at + LANES))
            } else {
                (a_after, c_after)
            };
            let c_next = c_next.mul_add(scales, shifts);
            let (to_next, [near_leak, far_leak]) = element(stiff, sixth, ends(CELLWISE, a, a_next), [c, c_next]);
            let own_leak = diagonal.row(simd, at).mul_add(scales, near_leak) + carried_leak;
            let pivot = (to_start + to_next) + own_leak;
            let inverse = one / pivot;
            let (start_share, next_share) = (to_start * inverse, to_next * inverse);
            inverse.store(stored, 0);
            start_share.store(stored, LANES);
            next_share.store(stored, 2 * LANES);
            least_pivot = least_pivot.lesser(pivot);
            start_leak = start_share.mul_add(own_leak, start_leak);
            carried_leak = (to_next * own_leak).mul_add(inverse, far_leak);
            (to_start, a, c) = (start_share * to_next, a_next, c_next);
        }
        to_start.scatter_add(conductance, couplings);
        for lane in 0..LANES {
            leak[panel.nodes[0][lane] as usize - network.first_joint] += start_leak.values[lane];
            leak[panel.nodes[1][lane] as usize - network.first_joint] += carried_leak.values[lane];
        }
    }
    for (link, &coupling) in network.links.iter().zip(of_links) {
        let [near, far] = reaction.on_link(link);
        let c = [scale * near + shift, scale * far + shift];
        let (between, leaks) =
            element(0.5 * scale / link.length, link.length * (1.0 / 6.0), diffusion.on_link(link), c);
        conductance[coupling as usize] += between;
        leak[link.nodes[0] as usize - network.first_joint] += leaks[0];
        leak[link.nodes[1] as usize - network.first_joint] += leaks[1];
    }
    // A NaN reaches the joints, whose pivots are checked next.
    least_pivot.values.iter().all(|&pivot| pivot > 0.0)
}

/// Passes each run's load on to its joints, whose own load `solution` already holds.
#[inline(always)]
pub fn reduce_load<S: Simd>(simd: S, network: &Network, factor: &[f64], load: &[f64], solution: &mut [f64]) {
    for panel in &network.panels {
        let (mut to_start, mut carried) = (Row::splat(simd, 0.0), Row::splat(simd, 0.0));
        let span = panel.start..panel.start + panel.rows * LANES;
        let stored = factor[STORED * span.start..STORED * span.end].as_chunks::<{ STORED * LANES }>().0;
        let rows = load[span.clone()].as_chunks::<LANES>().0.iter().zip(solution[span].as_chunks_mut::<LANES>().0);
        for (stored, (load, partial)) in stored.iter().zip(rows) {
            let here = Row::new(simd, *load) + carried;
            (here * Row::load(simd, stored, 0)).store(partial, 0);
            to_start = Row::load(simd, stored, LANES).mul_add(here, to_start);
            carried = Row::load(simd, stored, 2 * LANES) * here;
        }
        to_start.scatter_add(solution, &panel.nodes[0]);
        carried.scatter_add(solution, &panel.nodes[1]);
    }
}

#[inline(always)]
pub fn substitute_back<S: Simd>(simd: S, network: &Network, factor: &[f64], solution: &mut [f64]) {
    // The last panel is the one still in the cache.
    for panel in network.panels.iter().rev() {
        let (start, mut next) =
            (Row::gather(simd, solution, &panel.nodes[0]), Row::gather(simd, solution, &panel.nodes[1]));
        let span = panel.start..panel.start + panel.rows * LANES;
        let stored = factor[STORED * span.start..STORED * span.end].as_chunks::<{ STORED * LANES }>().0;
        for (stored, here) in stored.iter().zip(solution[span].as_chunks_mut::<LANES>().0).rev() {
            let from_start = Row::load(simd, stored, LANES).mul_add(start, Row::new(simd, *here));
            next = Row::load(simd, stored, 2 * LANES).mul_add(next, from_start);
            next.store(here, 0);
        }
    }
}

pub fn log_determinant(factor: &[f64]) -> f64 {
    -factor.chunks(STORED * LANES).flat_map(|stored| &stored[..LANES]).map(|inverse| inverse.ln()).sum::<f64>()
}
