//! Pointwise functions: each one's value and its partial derivatives.

use super::Term;
use crate::simd::math;
use crate::stats::special;
use pulp::Simd;
use std::f64::consts::{FRAC_2_SQRT_PI, TAU};

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Func {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Mod,
    Min,
    Max,
    Atan2,
    Less,
    LessOrEqual,
    Equal,
    Select,
    /// A product in which a zero first factor wins over a NaN: a branch not taken has no say in a derivative.
    Chain,
    Neg,
    Abs,
    Sign,
    Square,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Floor,
    Ceil,
    Round,
    Erf,
    Gamma,
    LogGamma,
    Digamma,
    NormalCdf,
    LogNormalCdf,
    Logistic,
    /// `log(1 + exp(x))`
    Softplus,
    /// `log(1 - exp(x))`
    LogOneMinusExp,
    /// Quantiles at the probability of a normal score, which is the first argument.
    GammaOfNormal,
    PoissonOfNormal,
    /// Its argument if that is positive, or else NaN, which rejects a proposal.
    Positive,
}

impl Func {
    #[inline(always)]
    pub fn apply<S: Simd>(self, [a, b, c]: [f64; 3]) -> f64 {
        // A comparison with NaN is NaN, so that an overflow is never mistaken for `false`.
        let truth = |holds: bool| if a.is_nan() || b.is_nan() { f64::NAN } else { f64::from(holds) };
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => a.powf(b),
            Self::Mod => a.rem_euclid(b),
            Self::Min => {
                if a < b || a.is_nan() {
                    a
                } else {
                    b
                }
            }
            Self::Max => {
                if a > b || a.is_nan() {
                    a
                } else {
                    b
                }
            }
            Self::Atan2 => a.atan2(b),
            Self::Less => truth(a < b),
            Self::LessOrEqual => truth(a <= b),
            Self::Equal => truth(a == b),
            Self::Select if a.is_nan() => a,
            Self::Select => {
                if a != 0.0 {
                    b
                } else {
                    c
                }
            }
            Self::Chain => {
                if a == 0.0 {
                    0.0
                } else {
                    a * b
                }
            }
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Sign => {
                if a == 0.0 {
                    0.0
                } else {
                    a.signum()
                }
            }
            Self::Square => a * a,
            Self::Sqrt => a.sqrt(),
            Self::Exp => math::exp::<S>(a),
            Self::Log => math::ln::<S>(a),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Tan => a.tan(),
            Self::Asin => a.asin(),
            Self::Acos => a.acos(),
            Self::Atan => a.atan(),
            Self::Sinh => a.sinh(),
            Self::Cosh => a.cosh(),
            Self::Tanh => a.tanh(),
            Self::Floor => a.floor(),
            Self::Ceil => a.ceil(),
            Self::Round => a.round(),
            Self::Erf => libm::erf(a),
            Self::Gamma => libm::tgamma(a),
            Self::LogGamma => libm::lgamma(a),
            Self::Digamma => special::digamma(a),
            Self::NormalCdf => special::normal_cdf(a),
            Self::LogNormalCdf => special::log_normal_cdf(a),
            Self::Logistic => 1.0 / (1.0 + math::exp::<S>(-a)),
            Self::Softplus => (a + a.abs()) / 2.0 + math::ln_1p::<S>(math::exp::<S>(-a.abs())),
            Self::LogOneMinusExp => special::log_one_minus_exp(a),
            Self::GammaOfNormal => special::gamma_of_normal(a, b),
            Self::PoissonOfNormal => special::poisson_of_normal(a, b),
            Self::Positive => {
                if a > 0.0 {
                    a
                } else {
                    f64::NAN
                }
            }
        }
    }

    /// The derivative of `value`, an application of this function, in argument `index`.
    pub fn partial(self, value: &Term, index: usize) -> Term {
        let (a, b, number) = (&value.args[0], &value.args[value.args.len().min(2) - 1], Term::number);
        let bell = |width: f64| (-width * a.then(Self::Square)).then(Self::Exp);
        match (self, index) {
            (Self::Add | Self::Positive, _) | (Self::Sub | Self::Mod, 0) => number(1.0),
            (Self::Sub | Self::Neg, _) => number(-1.0),
            (Self::Mul | Self::Chain, _) => value.args[1 - index].clone(),
            (Self::Div, 0) => 1.0 / b,
            (Self::Div, _) => -(value / b),
            (Self::Pow, 0) => b * Term::map(Self::Pow, &[a, &(-1.0 + b)]),
            (Self::Pow, _) => Term::map(Self::Chain, &[value, &a.then(Self::Log)]),
            (Self::Mod, _) => (value - a) / b,
            (Self::Min | Self::Max, 0) => Term::map(Self::Equal, &[value, a]),
            (Self::Min | Self::Max, _) => 1.0 - Term::map(Self::Equal, &[value, a]),
            (Self::Atan2, _) => {
                (if index == 0 { b.clone() } else { -a }) / (a.then(Self::Square) + b.then(Self::Square))
            }
            (Self::Select, 1) => a.then(Self::Sign).then(Self::Abs),
            (Self::Select, 2) => 1.0 - a.then(Self::Sign).then(Self::Abs),
            (Self::Abs, _) => a.then(Self::Sign),
            (Self::Square, _) => 2.0 * a,
            (Self::Sqrt, _) => 0.5 / value,
            (Self::Exp, _) => value.clone(),
            (Self::Log, _) => 1.0 / a,
            (Self::Sin, _) => a.then(Self::Cos),
            (Self::Cos, _) => -a.then(Self::Sin),
            (Self::Tan, _) => 1.0 + value.then(Self::Square),
            (Self::Asin, _) => 1.0 / (1.0 - a.then(Self::Square)).then(Self::Sqrt),
            (Self::Acos, _) => -1.0 / (1.0 - a.then(Self::Square)).then(Self::Sqrt),
            (Self::Atan, _) => 1.0 / (1.0 + a.then(Self::Square)),
            (Self::Sinh, _) => a.then(Self::Cosh),
            (Self::Cosh, _) => a.then(Self::Sinh),
            (Self::Tanh, _) => 1.0 - value.then(Self::Square),
            (Self::Erf, _) => FRAC_2_SQRT_PI * bell(1.0),
            (Self::Gamma, _) => value * a.then(Self::Digamma),
            (Self::LogGamma, _) => a.then(Self::Digamma),
            (Self::NormalCdf, _) => TAU.sqrt().recip() * bell(0.5),
            (Self::LogNormalCdf, _) => TAU.sqrt().recip() * (-0.5 * a.then(Self::Square) - value).then(Self::Exp),
            (Self::Logistic, _) => value * (-a).then(Self::Logistic),
            (Self::Softplus, _) => a.then(Self::Logistic),
            (Self::LogOneMinusExp, _) => -(a - value).then(Self::Exp),
            (Self::GammaOfNormal, 0) => {
                let log_density = (-1.0 + b) * value.then(Self::Log) - value - b.then(Self::LogGamma);
                TAU.sqrt().recip() * (-0.5 * a.then(Self::Square) - log_density).then(Self::Exp)
            }
            // These have no closed form; central differences are good to 1e-9.
            (Self::GammaOfNormal, _) => {
                (Term::map(self, &[a, &(1.00001 * b)]) - Term::map(self, &[a, &(0.99999 * b)])) / (2e-5 * b)
            }
            (Self::Digamma, _) => ((1.00001 * a).then(self) - (0.99999 * a).then(self)) / (2e-5 * a),
            (Self::Less | Self::LessOrEqual | Self::Equal | Self::Select, _) => number(0.0),
            (Self::Sign | Self::Floor | Self::Ceil | Self::Round | Self::PoissonOfNormal, _) => number(0.0),
        }
    }
}
