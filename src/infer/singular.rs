//! Singular values that keep their digits when the columns or the rows of a matrix differ in scale by many orders, as
//! those of an intercept and a slope in Unix time do.

use crate::base::{Result, fault, interrupt};
use crate::simd::dot;
use faer::{Mat, MatRef};

/// The usual decomposition errs by a rounding of the largest value. Up to this ratio, that leaves the least one its digits.
const HARMLESS_RATIO: f64 = 1e8;
/// Below this, a rounding of the largest gain is far less than the data can tell.
const HARMLESS_GAIN: f64 = 1e8;
/// So few directions cost nothing to sharpen.
const FEW: usize = 64;
const MOST_PROJECTIONS: usize = 8;
const MOST_SWEEPS: usize = 30;
/// A value within this many roundings of the products that make it up counts as zero.
const ROUNDINGS: f64 = 4.0;
const NEGLIGIBLE_GAIN: f64 = 1e-6;
const NEGLIGIBLE_SHARE: f64 = 1e-14;

/// `left * values * right'`, without the values that are only rounding.
pub struct Singular {
    pub left: Mat<f64>,
    /// Falling.
    pub values: Vec<f64>,
    pub right: Mat<f64>,
}

impl Singular {
    pub fn of(matrix: MatRef<f64>) -> Result<Self> {
        if matrix.nrows() < matrix.ncols() {
            let Self { left, values, right } = Self::of(matrix.transpose())?;
            return Ok(Self { left: right, values, right: left });
        }
        let svd = matrix.thin_svd().map_err(|_| fault!("a singular value decomposition failed"))?;
        let mut values: Vec<f64> = svd.S().column_vector().iter().copied().collect();
        let largest = values.first().copied().unwrap_or(0.0);
        let least = values.last().copied().unwrap_or(0.0);
        if largest > HARMLESS_RATIO * least && (largest > HARMLESS_GAIN || values.len() <= FEW) {
            return sharpened(matrix, svd.V().to_owned());
        }
        values.retain(|&value| value > NEGLIGIBLE_SHARE * largest);
        let left = svd.U().subcols(0, values.len()).to_owned();
        let right = svd.V().subcols(0, values.len()).to_owned();
        Ok(Self { left, values, right })
    }
}

/// An orthonormal basis of the columns, which are gains along some directions.
pub fn orthonormal(mut columns: Mat<f64>) -> Result<Mat<f64>> {
    if columns.norm_max() <= HARMLESS_GAIN {
        return Ok(columns.qr().compute_thin_Q());
    }
    // faer's QR takes a column for dependent when one huge entry is nearly all of it. Gram-Schmidt keeps the rest.
    for k in 0..columns.ncols() {
        interrupt::check()?;
        let (done, rest) = columns.split_at_col_mut(k);
        let mut column = rest.col_mut(0);
        for _ in 0..MOST_PROJECTIONS {
            let before = column.norm_l2();
            let overlaps = done.as_ref().transpose() * &column;
            column -= &done * overlaps;
            if column.norm_l2() >= 0.5 * before {
                break;
            }
        }
        let length = column.norm_l2();
        if length > 0.0 {
            column *= faer::Scale(length.recip());
        }
    }
    Ok(columns)
}

/// One-sided Jacobi, from nearly right singular vectors. A rotation errs only by a rounding of the entries that it
/// combines, so small columns are not swamped by large ones.
fn sharpened(matrix: MatRef<f64>, mut right: Mat<f64>) -> Result<Singular> {
    let count = right.ncols();
    let sizes = Mat::from_fn(matrix.nrows(), count, |row, column| matrix[(row, column)].abs());
    let mut images = matrix * &right;
    let tolerance = f64::EPSILON * (matrix.nrows() as f64).sqrt();
    for _ in 0..MOST_SWEEPS {
        if !sweep(&mut images, &mut right, tolerance)? {
            break;
        }
    }

    let bounds = sizes * Mat::from_fn(count, count, |row, column| right[(row, column)].abs());
    let lengths: Vec<f64> = images.col_iter().map(|image| image.norm_l2()).collect();
    let mut kept = Vec::new();
    for (k, &length) in lengths.iter().enumerate() {
        let rounding = faer::Scale(ROUNDINGS * f64::EPSILON) * bounds.col(k);
        // The rounding of a few large rows says nothing of what the small ones hold.
        let shows_in_a_row = images.col(k).iter().zip(rounding.iter()).any(|(entry, limit)| entry.abs() > *limit);
        if length > rounding.norm_l2() || (shows_in_a_row && length > NEGLIGIBLE_GAIN) {
            kept.push(k);
        }
    }
    kept.sort_by(|&a, &b| lengths[b].total_cmp(&lengths[a]));
    Ok(Singular {
        left: Mat::from_fn(matrix.nrows(), kept.len(), |row, k| images[(row, kept[k])] / lengths[kept[k]]),
        values: kept.iter().map(|&k| lengths[k]).collect(),
        right: Mat::from_fn(count, kept.len(), |row, k| right[(row, kept[k])]),
    })
}

/// Makes each pair of images orthogonal in turn, and tells whether any was not.
fn sweep(images: &mut Mat<f64>, right: &mut Mat<f64>, tolerance: f64) -> Result<bool> {
    let mut has_rotated = false;
    for first in 0..images.ncols() {
        interrupt::check()?;
        for second in first + 1..images.ncols() {
            let a = images.col_as_slice(first);
            let b = images.col_as_slice(second);
            let overlap = dot(a, b);
            // Judged by the products themselves, since a tiny entry against a large one still matters.
            let products: f64 = a.iter().zip(b).map(|(a, b)| (a * b).abs()).sum();
            if overlap.abs() <= tolerance * products {
                continue;
            }
            let cotangent_of_double = (dot(b, b) - dot(a, a)) / (2.0 * overlap);
            let tangent = cotangent_of_double.signum() / (cotangent_of_double.abs() + cotangent_of_double.hypot(1.0));
            rotate(images, first, second, tangent);
            rotate(right, first, second, tangent);
            has_rotated = true;
        }
    }
    Ok(has_rotated)
}

fn rotate(matrix: &mut Mat<f64>, first: usize, second: usize, tangent: f64) {
    let cosine = tangent.hypot(1.0).recip();
    let sine = cosine * tangent;
    let (a, b) = matrix.two_cols_mut(first, second);
    for (a, b) in a.iter_mut().zip(b.iter_mut()) {
        let old = *a;
        *a = cosine * old - sine * *b;
        *b = sine * old + cosine * *b;
    }
}
