//! The weak forms as products of two fields, tested against every basis function.

use super::Space;
use crate::mesh::{Cell, Cells, Network, Panel};
use crate::simd::{LANES, Lane, Row, dispatch};
use pulp::Simd;

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Form {
    /// `integral(f g v)`
    Mass,
    /// `integral(f grad(g) . grad(v))`, with `f` averaged over each cell.
    Stiffness,
    /// `integral(v grad(f) . grad(g))`: how `Stiffness` depends on its coefficient.
    Pairing,
}

impl Form {
    #[inline(always)]
    fn on_segment<T: Lane>(self, h: T, inverse_h: T, f: [T; 2], g: [T; 2]) -> [T; 2] {
        match self {
            Self::Mass => {
                let (twelfth, shared) = (h.scaled(1.0 / 12.0), (f[0] + f[1]) * (g[0] + g[1]));
                let (first, second) = (f[0] * g[0], f[1] * g[1]);
                [twelfth * (shared + first + first), twelfth * (shared + second + second)]
            }
            Self::Stiffness => {
                let conductance = (f[0] + f[1]) * inverse_h.scaled(0.5);
                [conductance * (g[0] - g[1]), conductance * (g[1] - g[0])]
            }
            Self::Pairing => [(f[1] - f[0]) * (g[1] - g[0]) * inverse_h.scaled(0.5); 2],
        }
    }

    #[inline(always)]
    pub(super) fn on_cell(self, cell: &Cell, f: [f64; 3], g: [f64; 3]) -> [f64; 3] {
        if cell.nodes.len() == 2 {
            let [first, second] = self.on_segment(cell.measure, cell.stiffness[0][0], [f[0], f[1]], [g[0], g[1]]);
            return [first, second, 0.0];
        }
        let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let (f_sum, g_sum) = (dot(f, [1.0; 3]), dot(g, [1.0; 3]));
        let f_mean = f_sum * (1.0 / 3.0);
        let flows = [dot(cell.stiffness[0], g), dot(cell.stiffness[1], g), dot(cell.stiffness[2], g)];
        match self {
            Self::Mass => {
                let shared = f_sum * g_sum + dot(f, g);
                let corner =
                    |k: usize| cell.measure * (1.0 / 60.0) * (shared + f[k] * g_sum + g[k] * f_sum + 2.0 * f[k] * g[k]);
                [corner(0), corner(1), corner(2)]
            }
            Self::Stiffness => [flows[0] * f_mean, flows[1] * f_mean, flows[2] * f_mean],
            Self::Pairing => [dot(f, flows) * (1.0 / 3.0); 3],
        }
    }
}

/// A field in any layout.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    values: &'a [f64],
    broken: bool,
}

impl<'a> Field<'a> {
    pub fn new(values: &'a [f64], nodes: usize) -> Self {
        Self { values, broken: values.len() > nodes }
    }

    #[inline(always)]
    pub fn at<const N: usize>(self, nodes: &[u32], slots: &[u32]) -> [f64; N] {
        let mut corners = [self.values[0]; N];
        if self.values.len() > 1 {
            for (corner, &entry) in corners.iter_mut().zip(if self.broken { slots } else { nodes }) {
                *corner = self.values[entry as usize];
            }
        }
        corners
    }

    #[inline(always)]
    pub fn row<S: Simd>(self, simd: S, at: usize) -> Row<S> {
        if let [value] = self.values { Row::splat(simd, *value) } else { Row::load(simd, self.values, at) }
    }

    /// The values at the joints before (0) or after (1) a panel's runs.
    #[inline(always)]
    pub fn beside<S: Simd>(self, simd: S, panel: &Panel, side: usize) -> Row<S> {
        let entries = if self.broken { &panel.slots[side] } else { &panel.nodes[side] };
        if let [value] = self.values { Row::splat(simd, *value) } else { Row::gather(simd, self.values, entries) }
    }
}

impl Space {
    /// The length of `out` picks the layout of the test functions: nodal or broken.
    pub fn apply(&self, form: Form, f: &[f64], g: &[f64], out: &mut [f64]) {
        let (f, g) = (Field::new(f, self.mesh.nodes), Field::new(g, self.mesh.nodes));
        dispatch!(apply(form, &self.mesh.cells, f, g, out))
    }

    /// The entries (row, column, value) of the form as a matrix that acts on its argument number `free`,
    /// whose layout has `free_len` entries. The other argument is `fixed`.
    pub fn entries(
        &self,
        form: Form,
        (free, free_len): (usize, usize),
        fixed: &[f64],
        out_len: usize,
        mut emit: impl FnMut(u32, u32, f64),
    ) {
        let (nodes, fixed) = (self.mesh.nodes, Field::new(fixed, self.mesh.nodes));
        self.mesh.for_each_cell(
            #[inline(always)]
            |cell| {
                let known = fixed.at(cell.nodes, cell.slots);
                let entries = |len: usize| if len > nodes { cell.slots } else { cell.nodes };
                for (corner, &column) in entries(free_len).iter().enumerate() {
                    let mut unit = [0.0; 3];
                    unit[corner] = 1.0;
                    let local =
                        if free == 0 { form.on_cell(cell, unit, known) } else { form.on_cell(cell, known, unit) };
                    entries(out_len)
                        .iter()
                        .zip(local)
                        .for_each(|(&row, value)| emit(row, if free_len == 1 { 0 } else { column }, value));
                }
            },
        );
    }
}

#[inline(always)]
fn apply<S: Simd>(simd: S, form: Form, cells: &Cells, f: Field, g: Field, out: &mut [f64]) {
    // A constant form in each call lets the compiler drop the choice from the loops.
    match form {
        Form::Mass => apply_constant(simd, Form::Mass, cells, f, g, out),
        Form::Stiffness => apply_constant(simd, Form::Stiffness, cells, f, g, out),
        Form::Pairing => apply_constant(simd, Form::Pairing, cells, f, g, out),
    }
}

#[inline(always)]
fn apply_constant<S: Simd>(simd: S, form: Form, cells: &Cells, f: Field, g: Field, out: &mut [f64]) {
    match cells {
        Cells::Network(network) => sweep(simd, form, network, f, g, out),
        Cells::Plane(plane) => {
            out.fill(0.0);
            for cell in plane.cells() {
                let local = form.on_cell(&cell, f.at(cell.nodes, cell.nodes), g.at(cell.nodes, cell.nodes));
                for (&node, value) in cell.nodes.iter().zip(local) {
                    out[node as usize] += value;
                }
            }
        }
    }
}

#[inline(always)]
fn sweep<S: Simd>(simd: S, form: Form, network: &Network, f: Field, g: Field, out: &mut [f64]) {
    let broken = out.len() > network.nodes;
    out[network.first_joint..].fill(0.0);
    for panel in &network.panels {
        let (h, inverse_h) = (Row::new(simd, panel.h), Row::new(simd, panel.inverse_h));
        let ends = if broken { &panel.slots } else { &panel.nodes };
        let (mut f_here, mut g_here) = (f.row(simd, panel.start), g.row(simd, panel.start));
        let [before, mut carried] =
            form.on_segment(h, inverse_h, [f.beside(simd, panel, 0), f_here], [g.beside(simd, panel, 0), g_here]);
        before.scatter_add(out, &ends[0]);
        let last = panel.start + (panel.rows - 1) * LANES;
        for at in (panel.start..last).step_by(LANES) {
            let (f_next, g_next) = (f.row(simd, at + LANES), g.row(simd, at + LANES));
            let [here, next] = form.on_segment(h, inverse_h, [f_here, f_next], [g_here, g_next]);
            (carried + here).store(out, at);
            (carried, f_here, g_here) = (next, f_next, g_next);
        }
        let [here, after] =
            form.on_segment(h, inverse_h, [f_here, f.beside(simd, panel, 1)], [g_here, g.beside(simd, panel, 1)]);
        (carried + here).store(out, last);
        after.scatter_add(out, &ends[1]);
    }
    for link in &network.links {
        let local = form.on_segment(
            link.length,
            1.0 / link.length,
            f.at(&link.nodes, &link.slots),
            g.at(&link.nodes, &link.slots),
        );
        let ends = if broken { link.slots } else { link.nodes };
        out[ends[0] as usize] += local[0];
        out[ends[1] as usize] += local[1];
    }
}
