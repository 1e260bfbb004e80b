//! What coordinates mean: lengths in a flat space, or longitude and latitude on the WGS 84 ellipsoid.

use geographiclib_rs::{Geodesic, InverseGeodesic};
use std::sync::LazyLock;

pub type Position = [f64; 3];

static EARTH: LazyLock<Geodesic> = LazyLock::new(Geodesic::wgs84);

#[derive(Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Frame {
    #[default]
    Flat,
    /// Degrees, and a height in metres.
    Geographic,
}

impl Frame {
    pub fn distance(self, from: Position, to: Position) -> f64 {
        if self == Self::Flat {
            return straight(from, to);
        }
        // Below a kilometre the chord is the geodesic to 1e-9, at a tenth of the cost.
        let chord = straight(self.cartesian(from), self.cartesian(to));
        let ground: f64 = if chord < 1e3 { chord } else { EARTH.inverse(from[1], from[0], to[1], to[0]) };
        ground.hypot(to[2] - from[2])
    }

    /// Coordinates in which nearby distances are straight lines. Geographic heights are left out.
    pub fn cartesian(self, position: Position) -> Position {
        if self == Self::Flat {
            return position;
        }
        let ((sin_lon, cos_lon), (sin_lat, cos_lat)) =
            (position[0].to_radians().sin_cos(), position[1].to_radians().sin_cos());
        let eccentricity = EARTH.flattening() * (2.0 - EARTH.flattening());
        let normal = EARTH.equatorial_radius() / (1.0 - eccentricity * sin_lat * sin_lat).sqrt();
        [normal * cos_lat * cos_lon, normal * cos_lat * sin_lon, normal * (1.0 - eccentricity) * sin_lat]
    }

    pub fn could_be_degrees(position: Position) -> bool {
        (-180.0..=360.0).contains(&position[0]) && position[1].abs() <= 90.0
    }

    pub fn unit(self) -> &'static str {
        if self == Self::Flat { "" } else { " m" }
    }
}

pub fn straight(from: Position, to: Position) -> f64 {
    (0..3).map(|axis| (to[axis] - from[axis]).powi(2)).sum::<f64>().sqrt()
}

#[inline]
pub fn between(from: Position, to: Position, share: f64) -> Position {
    let along = |axis: usize| from[axis] + share * (to[axis] - from[axis]);
    [along(0), along(1), along(2)]
}
