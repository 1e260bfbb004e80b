//! The ways in which numbers are taken from a field.

use super::notes::Note;
use super::{Points, Quantity, flow, inside, solution};
use crate::base::Result;
use crate::graph::Place;
use crate::ir::Term;
use std::sync::Arc;

#[derive(Clone)]
pub enum Measure {
    Values(Arc<[Place]>),
    Flux(Points),
    TotalFlux(Points),
    Flow(Points),
    Integral,
    SquaredNorm,
}

impl Measure {
    pub fn of(self, field: &Quantity) -> Result<Term> {
        let space = field.space()?;
        let value = match &self {
            Self::Values(places) => inside::values(&field.term, space, places)?,
            Self::Flux(points) => solution::flux(field, points)?,
            Self::TotalFlux(points) => solution::total_flux(field, points)?,
            Self::Flow(points) => flow::flow(field, points)?,
            Self::Integral => match inside::peaks(&field.term, space)? {
                Some(peaks) => field.integral()? + peaks.integral,
                None => field.integral()?,
            },
            Self::SquaredNorm => field.squared_norm()?,
        };
        Ok(Note::Measured(self, space.clone()).on(value, vec![field.term.clone()]))
    }
}
