//! Sixteen numbers that move together: two to four registers, enough to hide the latency of a recurrence.

use pulp::Simd;
use std::ops::{Add, Div, Mul, Sub};

pub const LANES: usize = 16;

/// A number or a row of them, so that an element's formula is written once for both.
pub trait Lane: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    fn scaled(self, factor: f64) -> Self;
}

impl Lane for f64 {
    #[inline(always)]
    fn scaled(self, factor: f64) -> Self {
        self * factor
    }
}

#[derive(Clone, Copy)]
pub struct Row<S> {
    simd: S,
    pub values: [f64; LANES],
}

/// Applies `$body` register by register, with each named row bound to one register.
macro_rules! registers {
    ($first:ident $(, $other:ident)* => $body:expr) => {{
        let mut result = $first;
        for at in 0..LANES / S::F64_LANES {
            let $first = Self::register(&$first.values, at);
            $(let $other = Self::register(&$other.values, at);)*
            let register: S::f64s = $body;
            let lanes = &mut result.values[at * S::F64_LANES..][..S::F64_LANES];
            bytemuck::cast_slice_mut(lanes).copy_from_slice(bytemuck::bytes_of(&register));
        }
        result
    }};
}

impl<S: Simd> Row<S> {
    #[inline(always)]
    fn register(values: &[f64; LANES], at: usize) -> S::f64s {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at * S::F64_LANES..][..S::F64_LANES]))
    }

    #[inline(always)]
    pub fn new(simd: S, values: [f64; LANES]) -> Self {
        Self { simd, values }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        let blank = Self::new(simd, [0.0; LANES]);
        registers!(blank => { let _ = blank; simd.splat_f64s(value) })
    }

    #[inline(always)]
    pub fn load(simd: S, source: &[f64], at: usize) -> Self {
        let mut values = [0.0; LANES];
        values.copy_from_slice(&source[at..at + LANES]);
        Self { simd, values }
    }

    #[inline(always)]
    pub fn gather(simd: S, source: &[f64], at: &[u32; LANES]) -> Self {
        let mut values = [0.0; LANES];
        for lane in 0..LANES {
            values[lane] = source[at[lane] as usize];
        }
        Self { simd, values }
    }

    #[inline(always)]
    pub fn store(self, target: &mut [f64], at: usize) {
        target[at..at + LANES].copy_from_slice(&self.values);
    }

    #[inline(always)]
    pub fn scatter_add(self, target: &mut [f64], at: &[u32; LANES]) {
        for lane in 0..LANES {
            target[at[lane] as usize] += self.values[lane];
        }
    }

    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        let (simd, row) = (self.simd, self);
        if S::IS_SCALAR {
            return row * factor + addend;
        }
        registers!(row, factor, addend => simd.mul_add_e_f64s(row, factor, addend))
    }

    /// The smaller in each lane; a NaN in `other` is passed over.
    #[inline(always)]
    pub fn lesser(self, other: Self) -> Self {
        let (simd, row) = (self.simd, self);
        registers!(row, other => simd.select_f64s(simd.less_than_f64s(other, row), other, row))
    }

    #[inline(always)]
    pub fn greater(self, other: Self) -> Self {
        let (simd, row) = (self.simd, self);
        registers!(row, other => simd.select_f64s(simd.less_than_f64s(row, other), other, row))
    }

    /// 1 in each lane where this is the greater, and -1 where it is the less.
    #[inline(always)]
    pub fn compared(self, other: Self) -> Self {
        let (simd, row, one, zero) = (self.simd, self, self.simd.splat_f64s(1.0), self.simd.splat_f64s(0.0));
        registers!(row, other => simd.sub_f64s(
            simd.select_f64s(simd.less_than_f64s(other, row), one, zero),
            simd.select_f64s(simd.less_than_f64s(row, other), one, zero)
        ))
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        let mut total = Self::register(&self.values, 0);
        for at in 1..LANES / S::F64_LANES {
            total = self.simd.add_f64s(total, Self::register(&self.values, at));
        }
        self.simd.reduce_sum_f64s(total)
    }
}

impl<S: Simd> Lane for Row<S> {
    #[inline(always)]
    fn scaled(self, factor: f64) -> Self {
        self * Self::splat(self.simd, factor)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $name for Row<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let (simd, row) = (self.simd, self);
                registers!(row, other => simd.$instruction(row, other))
            }
        }
    )*};
}
operators!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);
