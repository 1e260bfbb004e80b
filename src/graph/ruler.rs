//! Distances between a graph's coordinates, in the unit of its lengths.

use super::frame::{EARTH_RADIUS, Frame, Position};
use super::{Edge, Parts, System};

pub enum Ruler {
    /// The coordinates are lengths.
    Map,
    Degrees,
    /// Projected coordinates, measured on the ground.
    Ground(Box<System>),
}

impl Ruler {
    pub fn of(parts: &Parts) -> Self {
        if parts.frame == Frame::Geographic {
            return Self::Degrees;
        }
        if parts.is_measured_on_ground
            && let Some(system) = parts.system()
        {
            return Self::Ground(Box::new(system));
        }
        Self::Map
    }

    fn metres_per_unit(&self) -> f64 {
        match self {
            Self::Ground(system) => system.frame.metres_per_unit(),
            Self::Map | Self::Degrees => 1.0,
        }
    }

    /// With the height in metres. Not a number for what is no place on Earth.
    fn degrees(&self, position: Position) -> Position {
        let Self::Ground(system) = self else { return position };
        let [x, y, z] = position;
        system.degrees([x, y, z * self.metres_per_unit()]).unwrap_or([f64::NAN; 3])
    }

    pub fn distance(&self, from: Position, to: Position) -> f64 {
        if let Self::Map = self {
            return Frame::Flat.distance(from, to);
        }
        Frame::Geographic.distance(self.degrees(from), self.degrees(to)) / self.metres_per_unit()
    }

    /// Coordinates in which nearby distances are straight lines.
    pub fn cartesian(&self, position: Position) -> Position {
        if let Self::Map = self {
            return position;
        }
        let degrees = self.degrees(position);
        let scale = (1.0 + degrees[2] / EARTH_RADIUS) / self.metres_per_unit();
        Frame::Geographic.cartesian(degrees).map(|coordinate| scale * coordinate)
    }

    /// Marks an edge's drawing anew, and gives the drawn length.
    pub fn measure(&self, edge: &mut Edge) -> f64 {
        if let Self::Map = self {
            return super::mark(Frame::Flat, &edge.path, &mut edge.marks);
        }
        let path: Vec<Position> = edge.path.iter().map(|&position| self.degrees(position)).collect();
        super::mark(Frame::Geographic, &path, &mut edge.marks) / self.metres_per_unit()
    }
}
