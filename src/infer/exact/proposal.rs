//! Independent proposals for a few parameters: a multivariate Student law around each mode.

use crate::infer::modes::Survey;
use crate::simd::{Random, dot, fill_normal};
use faer::{Col, ColRef, Mat, Scale, Side};
use rand::RngExt;

const FREEDOM: usize = 7;

#[derive(Clone)]
struct Component {
    share: f64,
    centre: Col<f64>,
    /// A lower triangular root of the scale matrix.
    root: Mat<f64>,
}

pub struct Proposal(Vec<Component>);

impl Component {
    /// The scale matrix is `axes` times its transpose. That product would lose the narrow axes to rounding.
    fn new(share: f64, centre: Col<f64>, axes: &Mat<f64>) -> Self {
        Self { share, centre, root: axes.transpose().qr().thin_R().transpose().to_owned() }
    }

    fn whitened(&self, values: ColRef<f64>) -> Col<f64> {
        let mut white = values - &self.centre;
        self.root.solve_lower_triangular_in_place(white.as_mut());
        white
    }

    /// Moved to points that it explains with these weights. Its old self is worth a few of them.
    fn moved(&self, points: &[(Col<f64>, f64)], weights: &[f64]) -> Option<Self> {
        let size = self.centre.nrows();
        let share: f64 = weights.iter().sum();
        let inertia = 8.0 * size as f64;
        let kept = inertia / (inertia + share * share / dot(weights, weights));
        let whites: Vec<Col<f64>> = points.iter().map(|(at, _)| self.whitened(at.as_ref())).collect();
        let mut centre = Col::zeros(size);
        for (white, weight) in whites.iter().zip(weights) {
            centre += (1.0 - kept) * weight / share * white;
        }
        let mut covariance = Scale(kept) * Mat::<f64>::identity(size, size);
        for (white, weight) in whites.iter().zip(weights) {
            covariance += Scale((1.0 - kept) * weight / share) * ((white - &centre) * (white - &centre).transpose());
        }
        if !covariance.is_all_finite() {
            return None;
        }
        let root = &self.root * covariance.llt(Side::Lower).ok()?.L();
        Some(Self { share, centre: &self.centre + &self.root * centre, root })
    }

    fn volume(&self) -> f64 {
        self.root.diagonal().column_vector().iter().product::<f64>().abs()
    }

    /// Like the prior's density here, this leaves out the powers of 2 pi.
    fn density(&self, values: ColRef<f64>) -> f64 {
        let size = values.nrows() as f64;
        let freedom = FREEDOM as f64;
        let white = self.whitened(values);
        let constant =
            libm::lgamma((freedom + size) / 2.0) - libm::lgamma(freedom / 2.0) - size / 2.0 * (freedom / 2.0).ln();
        self.share / self.volume()
            * (constant - (freedom + size) / 2.0 * (white.squared_norm_l2() / freedom).ln_1p()).exp()
    }
}

impl Proposal {
    /// Each mode has the share that its Gaussian approximation gives it. The best comes first.
    pub fn around(survey: &Survey<Mat<f64>>) -> Self {
        let mut components = Vec::new();
        for (mode, share) in survey.modes.iter().zip(survey.shares()) {
            components.push(Component::new(share, ColRef::from_slice(&mode.spot.at).to_owned(), &mode.shape));
        }
        Self::normalised(components)
    }

    /// A small share is raised, since a mode that is proposed too seldom holds a chain for long.
    fn normalised(mut components: Vec<Component>) -> Self {
        for least in [0.02, 0.0] {
            let total: f64 = components.iter().map(|component| component.share).sum();
            components.iter_mut().for_each(|component| component.share = (component.share / total).max(least));
        }
        Self(components)
    }

    fn density(&self, values: ColRef<f64>) -> f64 {
        self.0.iter().map(|component| component.density(values)).sum()
    }

    pub fn log_density(&self, values: &[f64]) -> f64 {
        self.density(ColRef::from_slice(values)).ln()
    }

    /// An independent proposal, or a symmetric step `from` somewhere.
    pub fn draw(&self, random: &mut Random, from: Option<&[f64]>) -> Vec<f64> {
        let mut left = random.random::<f64>();
        let spent = |component: &&Component| {
            left -= component.share;
            left < 0.0
        };
        let Component { centre, root, .. } = self.0.iter().find(spent).unwrap_or(&self.0[0]);
        let mut white = vec![0.0; centre.nrows() + FREEDOM];
        fill_normal(random, &mut white);
        let (white, spare) = white.split_at(centre.nrows());
        let (origin, scale) = match from {
            Some(from) => (ColRef::from_slice(from), 2.0 / (white.len() as f64).sqrt() * random.random_range(0.2..1.2)),
            None => (centre.as_ref(), (FREEDOM as f64 / dot(spare, spare)).sqrt()),
        };
        (origin + scale * (root * ColRef::from_slice(white))).iter().copied().collect()
    }

    /// Fitted to points with their shares of the importance weight. It gains a component at the heaviest point, where
    /// it falls furthest short, so that it can follow a skewed or curved posterior.
    pub fn refitted(&self, points: &[(Col<f64>, f64)]) -> Self {
        let mut components = self.0.clone();
        if let Some((at, _)) =
            points.iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, share)| share * points.len() as f64 > 3.0)
        {
            let nearest = self.0.iter().max_by(|a, b| a.density(at.as_ref()).total_cmp(&b.density(at.as_ref())));
            components.extend(nearest.map(|nearest| Component {
                share: 0.15,
                centre: at.clone(),
                root: nearest.root.clone(),
            }));
        }
        (0..4).fold(Self::normalised(components), |proposal, _| proposal.improved(points))
    }

    /// Moves each component to the points that it explains.
    fn improved(&self, points: &[(Col<f64>, f64)]) -> Self {
        let densities: Vec<f64> = points.iter().map(|(at, _)| self.density(at.as_ref())).collect();
        let mut components = Vec::new();
        for old in &self.0 {
            let explained = |((at, weight), all): (&(Col<f64>, f64), &f64)| weight * old.density(at.as_ref()) / all;
            let weights: Vec<f64> = points.iter().zip(&densities).map(explained).collect();
            components.push(old.moved(points, &weights).unwrap_or_else(|| old.clone()));
        }
        Self::normalised(components)
    }
}
