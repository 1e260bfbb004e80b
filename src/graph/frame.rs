//! What coordinates mean: lengths in a flat space or on a map, or longitude and latitude on the WGS 84 ellipsoid.

use geographiclib_rs::{Geodesic, InverseGeodesic};
use std::sync::LazyLock;

pub type Position = [f64; 3];

/// The mean, in metres.
pub const EARTH_RADIUS: f64 = 6_371_008.8;

static EARTH: LazyLock<Geodesic> = LazyLock::new(Geodesic::wgs84);

#[derive(Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Frame {
    #[default]
    Flat,
    /// Degrees, and a height in metres.
    Geographic,
    /// Lengths on the map of a known system.
    Projected(Unit),
}

/// A unit of length, in metres.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Unit(pub f64);

struct NamedUnit {
    metres: f64,
    /// With the space that parts it from a number.
    symbol: &'static str,
    plural: &'static str,
}

const UNITS: [NamedUnit; 4] = [
    NamedUnit { metres: 1.0, symbol: " m", plural: "metres" },
    NamedUnit { metres: 1000.0, symbol: " km", plural: "kilometres" },
    NamedUnit { metres: 0.3048, symbol: " ft", plural: "feet" },
    NamedUnit { metres: 1200.0 / 3937.0, symbol: " ft", plural: "US survey feet" },
];

impl Frame {
    pub fn distance(self, from: Position, to: Position) -> f64 {
        if self != Self::Geographic {
            return straight(from, to);
        }
        // Below a kilometre the chord is the geodesic to 1e-9, at a tenth of the cost.
        let chord = straight(self.cartesian(from), self.cartesian(to));
        let ground: f64 = if chord < 1e3 { chord } else { EARTH.inverse(from[1], from[0], to[1], to[0]) };
        ground.hypot(to[2] - from[2])
    }

    /// Coordinates in which nearby distances are straight lines. Geographic heights are left out.
    pub fn cartesian(self, position: Position) -> Position {
        if self != Self::Geographic {
            return position;
        }
        // The two sides of the antimeridian give the very same point.
        let longitude = if position[0] >= 180.0 { position[0] - 360.0 } else { position[0] };
        let (sin_lon, cos_lon) = longitude.to_radians().sin_cos();
        let (sin_lat, cos_lat) = position[1].to_radians().sin_cos();
        let eccentricity = EARTH.flattening() * (2.0 - EARTH.flattening());
        let normal = EARTH.equatorial_radius() / (1.0 - eccentricity * sin_lat * sin_lat).sqrt();
        [normal * cos_lat * cos_lon, normal * cos_lat * sin_lon, normal * (1.0 - eccentricity) * sin_lat]
    }

    pub fn could_be_degrees(position: Position) -> bool {
        (-180.0..=360.0).contains(&position[0]) && position[1].abs() <= 90.0
    }

    pub fn metres_per_unit(self) -> f64 {
        if let Self::Projected(Unit(metres)) = self { metres } else { 1.0 }
    }

    fn named_unit(self) -> Option<&'static NamedUnit> {
        UNITS.iter().find(|unit| self != Self::Flat && (unit.metres / self.metres_per_unit() - 1.0).abs() < 1e-9)
    }

    /// What follows a length in a message.
    pub fn unit(self) -> &'static str {
        self.named_unit().map_or("", |unit| unit.symbol)
    }

    pub fn unit_name(self) -> String {
        match (self, self.named_unit()) {
            (_, Some(unit)) => unit.plural.into(),
            (Self::Projected(Unit(metres)), None) => format!("units of {metres} m"),
            _ => "the coordinates' unit".into(),
        }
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
