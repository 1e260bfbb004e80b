//! Dense matrices from functions, a column at a time.

use super::{Function, Linear};
use crate::base::{Result, fault, interrupt};
use crate::simd::dot;
use faer::Mat;
use rayon::prelude::*;

/// Applies a linear function to each column that `input` writes.
pub fn map_columns(
    function: impl Fn() -> Result<Box<dyn Function>> + Sync,
    (inputs, outputs, columns): (usize, usize, usize),
    input: impl Fn(usize, &mut [f64]) + Sync,
) -> Result<Mat<f64>> {
    let mut images = Mat::zeros(outputs, columns);
    let mut targets: Vec<_> = images.col_iter_mut().enumerate().collect();
    let share = if inputs * columns < 200_000 { columns } else { columns.div_ceil(rayon::current_num_threads()) };
    targets.par_chunks_mut(share.max(1)).try_for_each(|targets| {
        let (mut function, mut column) = (function()?, vec![0.0; inputs]);
        targets.iter_mut().try_for_each(|(index, image)| {
            input(*index, &mut column);
            if !function.call(&column) || !dot(function.output(0), function.output(0)).is_finite() {
                return Err(fault!("the model's output overflowed"));
            }
            image.copy_from(faer::ColRef::from_slice(function.output(0)));
            interrupt::check()
        })
    })?;
    Ok(images)
}

/// `J'`, from whichever side takes fewer solves.
pub fn dense_transposed(linear: &dyn Linear, dimension: usize) -> Result<Mat<f64>> {
    let unit = |index: usize, column: &mut [f64]| {
        column.fill(0.0);
        column[index] = 1.0;
    };
    let observations = linear.observations();
    if observations < dimension {
        return map_columns(|| linear.adjoint(), (observations, dimension, observations), unit);
    }
    Ok(map_columns(|| linear.tangent(), (dimension, observations, dimension), unit)?.transpose().to_owned())
}
