//! Vector arithmetic, with the instruction set chosen at run time.

mod buffer;
pub mod math;
mod normal;
mod row;

pub use buffer::Buffer;
pub use normal::{Random, fill_normal, seeded};
pub use row::{LANES, Lane, Row};

use pulp::{Arch, Simd};
use std::sync::LazyLock;

/// The best instruction set, or the lesser one that `KIRCH_SIMD` (`avx2` or `scalar`) asks for.
pub static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("KIRCH_SIMD").as_deref() {
    Ok("scalar") => Arch::Scalar,
    #[cfg(target_arch = "x86_64")]
    Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

/// Calls an `#[inline(always)]` function whose first parameter is a `Simd`, compiled for this CPU.
macro_rules! dispatch {
    ($kernel:ident($($argument:expr),*)) => {
        match *$crate::simd::ARCH {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(simd) => simd.vectorize($crate::simd::once(#[inline(always)] || $kernel(simd, $($argument),*))),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(simd) => simd.vectorize($crate::simd::once(#[inline(always)] || $kernel(simd, $($argument),*))),
            _ => $kernel(pulp::Scalar, $($argument),*),
        }
    };
}
pub(crate) use dispatch;

/// Makes a closure `FnOnce` only. Otherwise it is called through a shim, which is compiled without the CPU's features.
#[inline(always)]
pub fn once<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(dot_with(a, b))
}

#[inline(always)]
pub fn dot_with<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a_rows, a_rest), (b_rows, b_rest)) = (a.as_chunks(), b.as_chunks());
    let mut total = Row::splat(simd, 0.0);
    for (a, b) in a_rows.iter().zip(b_rows) {
        total = Row::new(simd, *a).mul_add(Row::new(simd, *b), total);
    }
    total.sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

#[inline(always)]
pub fn sum_with<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let (rows, rest) = values.as_chunks();
    let mut total = Row::splat(simd, 0.0);
    for row in rows {
        total = total + Row::new(simd, *row);
    }
    total.sum() + rest.iter().sum::<f64>()
}

/// `target = keep * target + weight * other`.
pub fn blend(target: &mut [f64], keep: f64, other: &[f64], weight: f64) {
    #[inline(always)]
    fn kernel<S: Simd>(_: S, target: &mut [f64], keep: f64, other: &[f64], weight: f64) {
        for (target, other) in target.iter_mut().zip(other) {
            *target = math::fma::<S>(keep, *target, weight * other);
        }
    }
    dispatch!(kernel(target, keep, other, weight))
}

/// The least and the greatest value. NaN is passed over.
pub fn extent(values: &[f64]) -> (f64, f64) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, values: &[f64]) -> (f64, f64) {
        let (rows, rest) = values.as_chunks();
        let (mut low, mut high) = (Row::splat(simd, f64::INFINITY), Row::splat(simd, f64::NEG_INFINITY));
        for row in rows {
            (low, high) = (low.lesser(Row::new(simd, *row)), high.greater(Row::new(simd, *row)));
        }
        let low = low.values.iter().chain(rest).fold(f64::INFINITY, |low, &value| low.min(value));
        (low, high.values.iter().chain(rest).fold(f64::NEG_INFINITY, |high, &value| high.max(value)))
    }
    dispatch!(kernel(values))
}
