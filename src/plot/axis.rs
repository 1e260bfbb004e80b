//! From data to page coordinates, with round tick values.

use super::Xy;
use crate::base::text::digits;

#[derive(Clone, Copy)]
pub struct Axis {
    /// Base-ten logarithms on a log axis.
    range: Xy,
    log: bool,
    pub page: Xy,
}

/// A range that is never empty.
pub fn widened([low, high]: Xy) -> Xy {
    let size = low.abs().max(high.abs());
    match high - low {
        width if width > 1e-11 * size && width.is_finite() => [low, high],
        _ if size > 0.0 && size < 1e300 => [low - size / 20.0, high + size / 20.0],
        _ => [-1.0, 1.0],
    }
}

impl Axis {
    /// `margin` is the share of the range to leave free at each end.
    pub fn new(range: Xy, log: bool, margin: f64, page: Xy) -> Self {
        let [low, high] = widened(if log { range.map(f64::log10) } else { range });
        Self { range: [low - margin * (high - low), high + margin * (high - low)], log, page }
    }

    pub fn place(&self, value: f64) -> f64 {
        let share = (if self.log { value.log10() } else { value } - self.range[0]) / (self.range[1] - self.range[0]);
        self.page[0] + share * (self.page[1] - self.page[0])
    }

    /// Page positions with their labels, at least `gap` apart.
    pub fn ticks(&self, gap: f64) -> Vec<(f64, String)> {
        let most = ((self.page[1] - self.page[0]).abs() / gap).max(2.0);
        let multiples = |[low, high]: Xy, step: f64| {
            (0..100)
                .map(move |k| ((low / step - 1e-9).ceil() + f64::from(k)) * step)
                .take_while(move |&value| value <= high + 1e-9 * step)
        };
        let (decades, plain) =
            (self.range[1] - self.range[0], if self.log { self.range.map(|end| 10f64.powf(end)) } else { self.range });
        let values: Vec<f64> = if self.log && decades > 2.2 {
            multiples(self.range, (decades / most).ceil()).map(|power| 10f64.powf(power)).collect()
        } else if self.log && decades > 0.8 {
            let starts = multiples([self.range[0] - 1.0, self.range[1]], 1.0).map(|power| 10f64.powf(power));
            starts
                .flat_map(|start| [start, 2.0 * start, 5.0 * start])
                .filter(|value| (plain[0]..=plain[1]).contains(value))
                .collect()
        } else {
            let least = (plain[1] - plain[0]) / most;
            let step = [1.0, 2.0, 5.0, 10.0]
                .map(|unit| unit * 10f64.powf(least.log10().floor()))
                .into_iter()
                .find(|&step| step >= least);
            multiples(plain, step.unwrap_or(least)).collect()
        };
        let label = |value: f64| {
            if self.log && decades > 2.2 && plain[1].max(1.0 / plain[0]) > 9e3 {
                power_of_ten(value)
            } else {
                digits(value, 12)
            }
        };
        values.into_iter().map(|value| (self.place(value), label(value).replace('-', "\u{2212}"))).collect()
    }
}

fn power_of_ten(value: f64) -> String {
    let raised = |digit: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10).unwrap_or(10) as usize).unwrap_or('⁻');
    format!("10{}", (value.log10().round() as i32).to_string().chars().map(raised).collect::<String>())
}
