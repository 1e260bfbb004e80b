//! Closed forms against dense algebra with 32 digits.

use super::{Case, covariate, log_uniform, normal, sweep};
use faer::{Col, Mat, fx128 as Wide};
use kirch::simd::Random;
use rand::RngExt;

const SIX_DIGITS: f64 = 1e-6;

/// The posterior whose minus log density is half the sum of the squares of `row . x - target`.
#[derive(Default, Clone)]
struct LeastSquares {
    rows: Vec<Vec<Wide>>,
    targets: Vec<Wide>,
}

struct Solved {
    /// The precision is `R'R`.
    root: Mat<Wide>,
    /// `R` times the mean.
    projected: Col<Wide>,
}

fn wide(values: &[f64]) -> Vec<Wide> {
    values.iter().map(|&value| value.into()).collect()
}

impl LeastSquares {
    fn add(&mut self, row: &[Wide], target: f64, sd: Wide) {
        self.rows.push(row.iter().map(|&entry| entry / sd).collect());
        self.targets.push(Wide::from(target) / sd);
    }

    /// By Givens rotations.
    fn solve(&self) -> Solved {
        let size = self.rows[0].len();
        let mut upper = Mat::<Wide>::zeros(size, size + 1);
        for (row, &target) in self.rows.iter().zip(&self.targets) {
            let mut row = [&row[..], &[target]].concat();
            for k in 0..size {
                if row[k].0 == 0.0 {
                    continue;
                }
                let length = (upper[(k, k)] * upper[(k, k)] + row[k] * row[k]).sqrt();
                let (cos, sin) = (upper[(k, k)] / length, row[k] / length);
                for j in k..=size {
                    let above = upper[(k, j)];
                    upper[(k, j)] = cos * above + sin * row[j];
                    row[j] = cos * row[j] - sin * above;
                }
            }
        }
        Solved { root: upper.subcols(0, size).to_owned(), projected: upper.col(size).to_owned() }
    }
}

impl Solved {
    /// The mean and sd of `weights . x`.
    fn moments(&self, weights: &[Wide]) -> (f64, f64) {
        let mut white = weights.to_vec();
        let mut mean = Wide::from(0.0);
        let mut variance = Wide::from(0.0);
        for k in 0..white.len() {
            let own = white[k] / self.root[(k, k)];
            for (j, later) in white.iter_mut().enumerate().skip(k + 1) {
                *later -= self.root[(k, j)] * own;
            }
            mean += own * self.projected[k];
            variance += own * own;
        }
        (mean.0, variance.0.sqrt())
    }

    fn expect(&self, case: &mut Case, mean_of: &str, sd_of: &str, weights: &[Wide]) {
        let (mean, sd) = self.moments(weights);
        case.expect(mean_of, mean, SIX_DIGITS * (mean.abs() + sd));
        case.expect(sd_of, sd, SIX_DIGITS * sd);
    }
}

fn unit(size: usize, at: usize) -> Vec<Wide> {
    (0..size).map(|k| f64::from(k == at).into()).collect()
}

fn regression(seed: u64, random: &mut Random) -> Case {
    let size = random.random_range(1..=4);
    let count = [1, 3, 8, 100][random.random_range(0..4)];
    let noise = log_uniform(random, 1e-4, 1e2);
    let mut columns = vec![vec![1.0; count]];
    columns.extend((1..size).map(|_| covariate(random, count)));
    if size == 4 {
        // Nearly the same covariate twice.
        columns[3] = columns[2].iter().map(|value| value * (1.0 + 1e-7 * normal(random))).collect();
    }
    let largest = |column: &Vec<f64>| column.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    let sds: Vec<f64> = columns.iter().map(|column| noise * log_uniform(random, 1e-1, 1e9) / largest(column)).collect();
    let level = (sds[0] * normal(random)).clamp(-1e5 * noise, 1e5 * noise);
    let data: Vec<f64> = (0..count).map(|_| level + noise * normal(random)).collect();

    let mut prior = LeastSquares::default();
    for (k, &sd) in sds.iter().enumerate() {
        prior.add(&unit(size, k), 0.0, sd.into());
    }
    let row = |at: usize| wide(&columns.iter().map(|column| column[at]).collect::<Vec<_>>());
    let mut others = prior;
    for (at, &reading) in data.iter().enumerate().skip(1) {
        others.add(&row(at), reading, noise.into());
    }
    let mut all = others.clone();
    all.add(&row(0), data[0], noise.into());

    let terms: Vec<String> = columns.iter().zip(1..).map(|(column, k)| format!("b[{k}] * {column:?}")).collect();
    let script = format!(
        "prior b ~ normal(0, sd = {sds:?})\nlet fitted = {}\nobserve y ~ normal(fitted, sd = {noise:e})
         infer post {{ given y = {data:?}; using {}() }}",
        terms.join(" + "),
        ["exact", "laplace"][seed as usize % 2]
    );
    let mut case = Case { script, expectations: Vec::new() };
    let solved = all.solve();
    for k in 1..=size {
        solved.expect(&mut case, &format!("mean(post.b[{k}])"), &format!("sd(post.b)[{k}]"), &unit(size, k - 1));
    }
    solved.expect(&mut case, "mean(post.fitted)[1]", "sd(post.fitted)[1]", &row(0));
    let (predicted, sd) = others.solve().moments(&row(0));
    case.expect("loo_table(post).error[1]", data[0] - predicted, SIX_DIGITS * (sd.hypot(noise) + data[0].abs()));
    case.expect("loo_table(post).sd[1]", sd.hypot(noise), SIX_DIGITS * sd.hypot(noise));
    case
}

/// `I - laplace / k^2` by linear elements on the unit interval, and the lumped mass.
fn operator(elements: usize, k: f64) -> (Vec<Vec<Wide>>, Vec<Wide>) {
    let h = Wide::from(1.0) / Wide::from(elements as f64);
    let stiffness = Wide::from(1.0) / (h * Wide::from(k) * Wide::from(k));
    let mut matrix = vec![vec![Wide::from(0.0); elements + 1]; elements + 1];
    let mut lumped = vec![Wide::from(0.0); elements + 1];
    for left in 0..elements {
        for (own, other) in [(left, left + 1), (left + 1, left)] {
            matrix[own][own] += h / Wide::from(3.0) + stiffness;
            matrix[own][other] += h / Wide::from(6.0) - stiffness;
            lumped[own] += h / Wide::from(2.0);
        }
    }
    (matrix, lumped)
}

/// The prior of a Matérn field, whose smoothness is 1.5 or 0.5, as rows of a least-squares problem.
fn matern(elements: usize, range: f64, sd: f64, is_smooth: bool) -> LeastSquares {
    let k = if is_smooth { 12f64.sqrt() } else { 2.0 } / range;
    let (matrix, lumped) = operator(elements, k);
    let mut prior = LeastSquares::default();
    if is_smooth {
        for (row, mass) in matrix.iter().zip(lumped) {
            prior.add(row, 0.0, mass.sqrt() * Wide::from(2.0 * sd / k.sqrt()));
        }
        return prior;
    }
    // The precision is the matrix itself, which is a sum of squares over the elements.
    let scale = Wide::from(sd * (2.0 / k).sqrt());
    let h = 1.0 / elements as f64;
    for left in 0..elements {
        for (near, far, weight) in
            [(1.0, -1.0, 1.0 / (h * k * k)), (1.0, 1.0, h / 6.0), (1.0, 0.0, h / 6.0), (0.0, 1.0, h / 6.0)]
        {
            let mut row = vec![0.0; elements + 1];
            row[left..left + 2].copy_from_slice(&[near, far]);
            prior.add(&wide(&row), 0.0, scale / Wide::from(weight).sqrt());
        }
    }
    prior
}

fn kriging(seed: u64, random: &mut Random) -> Case {
    const ELEMENTS: usize = 64;
    let is_smooth = seed.is_multiple_of(2);
    let range = log_uniform(random, 0.3, 1e6);
    let sd = log_uniform(random, 1e-3, 1e6);
    // On a component shorter than the range, the variance grows as their ratio.
    let noise = sd * range.max(1.0).sqrt() * log_uniform(random, 1e-10, 1.0);
    let count = [1, 3, 30][random.random_range(0..3)];
    // Sixteenths of an element, whose weights are exact in doubles.
    let sites: Vec<f64> =
        (0..count).map(|_| random.random_range(0..16 * ELEMENTS) as f64 / (16 * ELEMENTS) as f64).collect();
    let level = sd * normal(random);
    let data: Vec<f64> = sites.iter().map(|_| level + noise * normal(random)).collect();
    let weights = |site: f64| {
        let hat = |node: usize| (1.0 - (site * ELEMENTS as f64 - node as f64).abs()).max(0.0);
        wide(&(0..=ELEMENTS).map(hat).collect::<Vec<_>>())
    };
    let mut problem = matern(ELEMENTS, range, sd, is_smooth);
    for (&site, &reading) in sites.iter().zip(&data) {
        problem.add(&weights(site), reading, noise.into());
    }

    let script = format!(
        "let G = interval(0, 1)\nprior u on mesh(G, h = 1 / {ELEMENTS}) ~ matern(range = {range:e}, sd = {sd:e}, nu = {})
         let sites = point(G.line, {sites:?})\nobserve y ~ normal(u(sites), sd = {noise:e})
         infer post {{ given y = {data:?} }}",
        if is_smooth { 1.5 } else { 0.5 }
    );
    let mut case = Case { script, expectations: Vec::new() };
    let solved = problem.solve();
    solved.expect(&mut case, "mean(post.u)(point(G.line, 0.5))", "sd(post.u)(point(G.line, 0.5))", &weights(0.5));
    solved.expect(&mut case, "mean(post.u(G.left))", "sd(post.u(G.left))", &weights(0.0));
    solved.expect(&mut case, "mean(post.u(sites))[1]", "sd(post.u(sites))[1]", &weights(sites[0]));
    solved.expect(&mut case, "mean(post.u)(sites[1])", "sd(post.u)(sites[1])", &weights(sites[0]));
    case
}

#[test]
fn regressions_hold_six_digits() {
    sweep(200, 0.0, regression);
}

#[test]
fn fields_hold_six_digits() {
    sweep(100, 0.0, kriging);
}
