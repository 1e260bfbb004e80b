//! The weak forms as products of two fields, tested against every basis function.

use super::Space;
use crate::mesh::{Cell, Cells, Link, Mesh, Network, Panel};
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
    pub fn on_cell(self, cell: &Cell, f: [f64; 3], g: [f64; 3]) -> [f64; 3] {
        if cell.nodes.len() == 2 {
            let [first, second] = self.on_segment(cell.measure, cell.stiffness[0][0], [f[0], f[1]], [g[0], g[1]]);
            return [first, second, 0.0];
        }
        let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let (f_sum, g_sum) = (dot(f, [1.0; 3]), dot(g, [1.0; 3]));
        let f_mean = f_sum * (1.0 / 3.0);
        // From differences, so that a constant gives exactly zero under any coefficient.
        let along = |from: usize, to: usize| cell.stiffness[from][to] * (g[to] - g[from]);
        let sides = [along(0, 1), along(1, 2), along(2, 0)];
        let flows = [sides[0] - sides[2], sides[1] - sides[0], sides[2] - sides[1]];
        match self {
            Self::Mass => {
                let shared = f_sum * g_sum + dot(f, g);
                let corner =
                    |k: usize| cell.measure * (1.0 / 60.0) * (shared + f[k] * g_sum + g[k] * f_sum + 2.0 * f[k] * g[k]);
                [corner(0), corner(1), corner(2)]
            }
            Self::Stiffness => [flows[0] * f_mean, flows[1] * f_mean, flows[2] * f_mean],
            Self::Pairing => [dot([f[0] - f[1], f[1] - f[2], f[2] - f[0]], sides) * (1.0 / 3.0); 3],
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Nodal,
    Broken,
    Cellwise,
}

impl Layout {
    fn of(len: usize, mesh: &Mesh) -> Self {
        match len {
            _ if len > mesh.broken_len() => Self::Cellwise,
            _ if len > mesh.nodes => Self::Broken,
            _ => Self::Nodal,
        }
    }

    /// The entry that holds the value at a corner.
    #[inline(always)]
    fn of_corner(self, cell: &Cell, corner: usize) -> u32 {
        match self {
            Self::Nodal => cell.nodes[corner],
            Self::Broken => cell.slots[corner],
            Self::Cellwise => cell.entry,
        }
    }

    #[inline(always)]
    fn of_link(self, link: &Link) -> [u32; 2] {
        match self {
            Self::Nodal => link.nodes,
            Self::Broken => link.slots,
            Self::Cellwise => [link.slots[0]; 2],
        }
    }
}

/// A field in any layout.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    values: &'a [f64],
    layout: Layout,
}

impl<'a> Field<'a> {
    pub fn new(values: &'a [f64], mesh: &Mesh) -> Self {
        Self { values, layout: Layout::of(values.len(), mesh) }
    }

    #[inline(always)]
    pub fn is_cellwise(self) -> bool {
        self.layout == Layout::Cellwise
    }

    #[inline(always)]
    pub fn on_cell(self, cell: &Cell) -> [f64; 3] {
        if self.is_cellwise() {
            return [self.values[cell.entry as usize]; 3];
        }
        let mut corners = [self.values[0]; 3];
        if self.values.len() > 1 {
            for (corner, &entry) in corners.iter_mut().zip(cell.entries(self.layout == Layout::Broken)) {
                *corner = self.values[entry as usize];
            }
        }
        corners
    }

    #[inline(always)]
    pub fn on_link(self, link: &Link) -> [f64; 2] {
        if let [value] = self.values {
            return [*value; 2];
        }
        let [near, far] = self.layout.of_link(link);
        [self.values[near as usize], self.values[far as usize]]
    }

    #[inline(always)]
    pub fn row<S: Simd>(self, simd: S, at: usize) -> Row<S> {
        if let [value] = self.values { Row::splat(simd, *value) } else { Row::load(simd, self.values, at) }
    }

    /// The values at the joints before (0) or after (1) a panel's runs.
    #[inline(always)]
    pub fn beside<S: Simd>(self, simd: S, panel: &Panel, side: usize) -> Row<S> {
        let entries = if self.layout == Layout::Nodal { &panel.nodes[side] } else { &panel.slots[side] };
        if let [value] = self.values { Row::splat(simd, *value) } else { Row::gather(simd, self.values, entries) }
    }
}

/// The values at an element's ends, given those stored at them. A cellwise field has the element's at its start.
#[inline(always)]
pub(super) fn ends<T: Copy>(is_cellwise: bool, start: T, end: T) -> [T; 2] {
    if is_cellwise { [start, start] } else { [start, end] }
}

impl Space {
    /// The length of `out` picks the layout of the test functions. Only `Stiffness` takes a cellwise `f`, and only
    /// `Pairing` gives a cellwise result.
    pub fn apply(&self, form: Form, f: &[f64], g: &[f64], out: &mut [f64]) {
        let f = Field::new(f, &self.mesh);
        let g = Field::new(g, &self.mesh);
        dispatch!(apply(form, &self.mesh, f, g, out))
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
        let fixed = Field::new(fixed, &self.mesh);
        let rows = Layout::of(out_len, &self.mesh);
        let columns = Layout::of(free_len, &self.mesh);
        self.mesh.for_each_cell(
            #[inline(always)]
            |cell| {
                let known = fixed.on_cell(cell);
                for corner in 0..cell.nodes.len() {
                    let column = if free_len == 1 { 0 } else { columns.of_corner(cell, corner) };
                    let mut unit = [0.0; 3];
                    unit[corner] = 1.0;
                    let local =
                        if free == 0 { form.on_cell(cell, unit, known) } else { form.on_cell(cell, known, unit) };
                    for (tested, &value) in local[..cell.nodes.len()].iter().enumerate() {
                        emit(rows.of_corner(cell, tested), column, value);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn apply<S: Simd>(simd: S, form: Form, mesh: &Mesh, f: Field, g: Field, out: &mut [f64]) {
    // Constants in each call let the compiler drop the choices from the loops.
    match (form, f.is_cellwise() || out.len() > mesh.broken_len()) {
        (Form::Mass, _) => apply_constant::<S, false>(simd, Form::Mass, mesh, f, g, out),
        (Form::Stiffness, false) => apply_constant::<S, false>(simd, Form::Stiffness, mesh, f, g, out),
        (Form::Stiffness, true) => apply_constant::<S, true>(simd, Form::Stiffness, mesh, f, g, out),
        (Form::Pairing, false) => apply_constant::<S, false>(simd, Form::Pairing, mesh, f, g, out),
        (Form::Pairing, true) => apply_constant::<S, true>(simd, Form::Pairing, mesh, f, g, out),
    }
}

#[inline(always)]
fn apply_constant<S: Simd, const CELLWISE: bool>(
    simd: S,
    form: Form,
    mesh: &Mesh,
    f: Field,
    g: Field,
    out: &mut [f64],
) {
    let tests = Layout::of(out.len(), mesh);
    match &mesh.cells {
        Cells::Network(network) => sweep::<S, CELLWISE>(simd, form, network, [f, g], tests, out),
        Cells::Plane(plane) => {
            out.fill(0.0);
            for cell in plane.cells() {
                let local = form.on_cell(&cell, f.on_cell(&cell), g.on_cell(&cell));
                for (&node, value) in cell.nodes.iter().zip(local) {
                    let entry = if CELLWISE && form == Form::Pairing { cell.entry } else { node };
                    out[entry as usize] += value;
                }
            }
        }
    }
}

/// What a segment adds to the entries at its ends, which for a cellwise result is all at its start.
#[inline(always)]
fn shares<S: Simd, const CELLWISE: bool>(
    simd: S,
    form: Form,
    [h, inverse_h]: [Row<S>; 2],
    [f_start, f_end]: [Row<S>; 2],
    g: [Row<S>; 2],
) -> [Row<S>; 2] {
    let [start, end] = form.on_segment(h, inverse_h, ends(CELLWISE && form == Form::Stiffness, f_start, f_end), g);
    if CELLWISE && form == Form::Pairing { [start + end, Row::splat(simd, 0.0)] } else { [start, end] }
}

#[inline(always)]
fn sweep<S: Simd, const CELLWISE: bool>(
    simd: S,
    form: Form,
    network: &Network,
    [f, g]: [Field; 2],
    tests: Layout,
    out: &mut [f64],
) {
    out[network.first_joint..].fill(0.0);
    for panel in &network.panels {
        let h = [Row::new(simd, panel.h), Row::new(simd, panel.inverse_h)];
        let joints = if tests == Layout::Nodal { &panel.nodes } else { &panel.slots };
        let (mut f_here, mut g_here) = (f.row(simd, panel.start), g.row(simd, panel.start));
        let [before, mut carried] = shares::<S, CELLWISE>(
            simd,
            form,
            h,
            [f.beside(simd, panel, 0), f_here],
            [g.beside(simd, panel, 0), g_here],
        );
        before.scatter_add(out, &joints[0]);
        let last = panel.start + (panel.rows - 1) * LANES;
        for at in (panel.start..last).step_by(LANES) {
            let (f_next, g_next) = (f.row(simd, at + LANES), g.row(simd, at + LANES));
            let [here, next] = shares::<S, CELLWISE>(simd, form, h, [f_here, f_next], [g_here, g_next]);
            (carried + here).store(out, at);
            (carried, f_here, g_here) = (next, f_next, g_next);
        }
        let [here, after] = shares::<S, CELLWISE>(
            simd,
            form,
            h,
            [f_here, f.beside(simd, panel, 1)],
            [g_here, g.beside(simd, panel, 1)],
        );
        (carried + here).store(out, last);
        after.scatter_add(out, &joints[1]);
    }
    for link in &network.links {
        let local = form.on_segment(link.length, 1.0 / link.length, f.on_link(link), g.on_link(link));
        let [near, far] = tests.of_link(link);
        out[near as usize] += local[0];
        out[far as usize] += local[1];
    }
}
