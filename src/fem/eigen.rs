//! The lowest eigenpairs of an operator, by subspace iteration. A whole block moves at once, so the repeated
//! eigenvalues of symmetric graphs are all found.

use super::{Coefficients, Factor, Form, Scratch, Space};
use crate::base::{Result, fault, interrupt, limits};
use crate::simd::{extent, fill_normal, seeded};
use faer::{Mat, Side};

/// Eigenvalues in rising order, and eigenfunctions as columns, orthonormal in L2.
pub fn lowest(space: &Space, operator: Coefficients, count: usize) -> Result<(Vec<f64>, Mat<f64>)> {
    let nodes = space.mesh.nodes;
    let free = nodes - operator.fixed.len();
    if count > free {
        return fault!("{count} modes were asked for, but the mesh has only {free}")
            .hint("use fewer modes or a finer mesh")
            .into();
    }
    let width = limits::within((2 * count + 8).min(free) as f64, limits::MATRIX_SIDE, "working vectors")?;
    limits::within(nodes as f64 * width as f64, 4 * limits::VECTOR_LENGTH, "numbers in the eigenfunctions")?;
    let failed = || fault!("the eigenvalues could not be computed").hint("the diffusion coefficient must be positive");

    // The shift makes the operator definite, and is of the size of the first eigenvalues.
    let size = space.lumped().iter().sum::<f64>().powf(2.0 / space.mesh.dimension() as f64);
    let mut shift = extent(operator.diffusion).1 / size - extent(operator.reaction).0;
    let (mut factor, mut scratch) = (Factor::new(space), Scratch::new(space));
    let definite = (0..64).any(|_| {
        let found = factor.factorise(space, operator, (1.0, shift), &mut scratch).is_ok();
        shift += if found { 0.0 } else { 3.0 * shift.abs() };
        found
    });
    if !definite {
        return Err(failed());
    }
    let times_mass = |block: &Mat<f64>| {
        let mut product = Mat::zeros(nodes, width);
        (0..width).for_each(|k| space.apply(Form::Mass, &[1.0], block.col_as_slice(k), product.col_as_slice_mut(k)));
        product
    };
    let mut inverse_of = |loads: &Mat<f64>| {
        let mut images = Mat::zeros(nodes, width);
        (0..width).for_each(|k| factor.solve(space, loads.col_as_slice(k), images.col_as_slice_mut(k), &mut scratch));
        images
    };
    let (mut images, mut random) = (Mat::zeros(nodes, width), seeded(0));
    for k in 0..width {
        fill_normal(&mut random, images.col_as_slice_mut(k));
        operator.fixed.iter().for_each(|&node| images[(node as usize, k)] = 0.0);
    }
    for round in 0..500 {
        interrupt::check()?;
        // At first the columns are nearly parallel; afterwards they are close to distinct eigenfunctions.
        let mut basis = if round < 2 { images.qr().compute_thin_Q() } else { images };
        interrupt::check()?;
        let gram = (basis.transpose() * times_mass(&basis)).llt(Side::Lower).map_err(|_| failed())?;
        gram.L().solve_lower_triangular_in_place(basis.transpose_mut());
        let loads = times_mass(&basis);
        images = inverse_of(&loads);
        interrupt::check()?;
        let ritz = (loads.transpose() * &images).self_adjoint_eigen(Side::Lower).map_err(|_| failed())?;
        interrupt::check()?;
        let (inverses, rotation) = (ritz.S().column_vector().reverse_rows(), ritz.U().reverse_cols());
        let mut functions = basis * rotation.subcols(0, count);
        images = images * rotation;
        let misfit = |k: usize| (images.col(k) - inverses[k] * functions.col(k)).norm_l2() / functions.col(k).norm_l2();
        if (0..count).all(|k| misfit(k) <= 1e-9 * inverses[k] + 1e-13 * inverses[0]) {
            fix_signs(space, &mut functions);
            return Ok(((0..count).map(|k| 1.0 / inverses[k] - shift).collect(), functions));
        }
    }
    Err(fault!("the eigenvalues did not reach their precision in 500 rounds")
        .hint("many lie close to the last one, or the contrast is vast: change the number of modes"))
}

/// Each function starts upwards, as a sine does.
fn fix_signs(space: &Space, functions: &mut Mat<f64>) {
    let listing = space.mesh.listing();
    for k in 0..functions.ncols() {
        let (noticeable, values) = (1e-4 * functions.col(k).norm_max(), functions.col_as_slice_mut(k));
        if listing
            .iter()
            .map(|&(node, _)| values[node as usize])
            .find(|value| value.abs() > noticeable)
            .is_some_and(|first| first < 0.0)
        {
            values.iter_mut().for_each(|value| *value = -*value);
        }
    }
}
