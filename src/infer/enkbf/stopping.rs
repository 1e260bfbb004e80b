//! When to stop, in the singular directions of the whitened forward map.

use crate::base::text::digits;
use crate::base::{Fault, Result, fault};

pub struct Spectrum {
    /// Singular values, falling.
    pub gains: Vec<f64>,
    /// The residual along each left singular vector.
    pub signals: Vec<f64>,
    /// The squared residual that no direction reaches.
    pub floor: f64,
}

pub fn no_signal() -> Fault {
    fault!("no signal detected: the prior mean already explains the data to within the noise")
        .hint("the tuned prior would have no spread; check the noise sd, or keep the prior as stated with `stop = 1`")
}

/// Where a rising function of time changes sign between two times.
fn root(rising: impl Fn(f64) -> f64, low: f64, high: f64) -> f64 {
    let halve = |(low, high): (f64, f64), _| {
        if rising((low * high).sqrt()) < 0.0 { ((low * high).sqrt(), high) } else { (low, (low * high).sqrt()) }
    };
    (0..64).fold((low, high), halve).1
}

impl Spectrum {
    fn sum(&self, time: f64, term: impl Fn(f64, f64) -> f64) -> f64 {
        self.gains.iter().zip(&self.signals).map(|(gain, signal)| term(time * gain * gain, signal * signal)).sum()
    }

    pub fn residual(&self, time: f64) -> f64 {
        self.floor + self.sum(time, |strength, signal| signal / (1.0 + strength).powi(2))
    }

    /// Times before and after which nothing happens.
    pub fn span(&self) -> (f64, f64) {
        let square = |gain: Option<&f64>| gain.map_or(1.0, |gain| gain * gain);
        (1e-8 / square(self.gains.first()), 1e2 * (1.0 + self.residual(0.0)) / square(self.gains.last()))
    }

    /// `None` if the residual never falls so far.
    pub fn time_of_residual(&self, threshold: f64) -> Option<f64> {
        let (low, high) = self.span();
        (self.residual(high) < threshold).then(|| root(|time| threshold - self.residual(time), 1e-8 * low, high))
    }

    pub fn most_likely_time(&self) -> Result<f64> {
        let deviance = |time: f64| self.sum(time, |strength, signal| strength.ln_1p() + signal / (1.0 + strength));
        let slope = |time: f64| {
            self.sum(time, |strength, signal| strength * (1.0 + strength - signal) / (1.0 + strength).powi(2))
        };
        let (low, high) = self.span();
        let grid: Vec<_> = (0..)
            .map(|k| low * 1.5f64.powi(k))
            .take_while(|&time| time < 2.0 * high)
            .take(4000)
            .map(|time| (time, slope(time)))
            .collect();
        let minima = grid
            .windows(2)
            .filter(|pair| pair[0].1 < 0.0 && pair[1].1 >= 0.0)
            .map(|pair| root(slope, pair[0].0, pair[1].0));
        minima
            .min_by(|&a, &b| deviance(a).total_cmp(&deviance(b)))
            .filter(|&time| deviance(time) < deviance(0.0))
            .ok_or_else(no_signal)
    }
}

pub fn never_met(residual: f64, threshold: f64) -> Fault {
    let (residual, threshold) = (digits(residual, 4), digits(threshold, 4));
    fault!("the discrepancy threshold is never met: the squared residual falls only to {residual}, and the threshold is {threshold}")
        .hint("the data hold more than the model can explain: raise `C` or the noise sd, or use `stop = \"likelihood\"`")
}
