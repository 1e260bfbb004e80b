//! A column of dates and times as seconds since an origin.

use super::moments::{self, Moment, ORDERS, Order};
use super::numerals;
use crate::base::{Fault, Result, fault};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

/// Times as they are written.
pub struct Written<'a> {
    pub cells: &'a [String],
    /// Names the place of a cell, for messages.
    pub place: &'a dyn Fn(usize) -> String,
}

pub fn zone(name: &str) -> Result<TimeZone> {
    if let Some(offset) = moments::parse_offset(name) {
        return Ok(TimeZone::fixed(offset));
    }
    TimeZone::get(name).map_err(|_| {
        fault!("there is no time zone \"{name}\"").hint("write it as \"Europe/Berlin\", \"UTC\" or \"+01:00\"")
    })
}

/// NaN where a time is missing. Without `since`, the origin is the earliest time.
pub fn seconds(times: &Written, since: Option<&str>, order: Option<Order>, zone: Option<TimeZone>) -> Result<Vec<f64>> {
    let moments = times.moments(order)?;
    let present: Vec<Moment> = moments.iter().flatten().copied().collect();
    let Some(&first) = present.first() else { return Ok(vec![f64::NAN; moments.len()]) };
    let mut instants = Vec::new();
    let is_local = present.iter().all(|moment| moment.offset.is_none());
    let clock = zone.clone().or(is_local.then_some(TimeZone::UTC));
    for (at, moment) in moments.iter().enumerate() {
        let instant = moment.map(|moment| instant(moment, first, clock.as_ref())).transpose();
        instants.push(instant.map_err(|fault| times.blame(at, fault))?);
    }
    let origin = match since {
        Some(since) => Some(origin(since, &present, order, zone)?),
        None => instants.iter().flatten().min().copied(),
    };
    let elapsed = |instant: Option<Timestamp>| Some(instant?.duration_since(origin?).as_secs_f64());
    Ok(instants.into_iter().map(|instant| elapsed(instant).unwrap_or(f64::NAN)).collect())
}

fn origin(since: &str, times: &[Moment], order: Option<Order>, zone: Option<TimeZone>) -> Result<Timestamp> {
    let written = Written { cells: &[since.to_string()], place: &|_| "`since`".into() };
    let Some(moment) = written.moments(order)?[0] else { return Err(fault!("`since` is empty")) };
    let first = times[0];
    if zone.is_none() && moment.offset.is_some() && first.offset.is_none() {
        return fault!("`since` has an offset from UTC, but the times have none").hint(ZONE_HINT).into();
    }
    // Where all the times are on one clock, the origin is on it too.
    let is_one_clock = times.iter().all(|time| time.offset == first.offset);
    let clock = zone.or(is_one_clock.then(|| TimeZone::fixed(first.offset.unwrap_or(Offset::UTC))));
    instant(moment, first, clock.as_ref()).map_err(|fault| written.blame(0, fault))
}

const ZONE_HINT: &str =
    "say which clock times without an offset are on, as in `zone = \"UTC\"` or `zone = \"Europe/Berlin\"`";

/// A fault's message goes on from the time's text.
fn instant(moment: Moment, first: Moment, clock: Option<&TimeZone>) -> Result<Timestamp> {
    if moment.has_date != first.has_date {
        return Err(fault!("cannot be compared with the first time, since only one of them has a date"));
    }
    if let Some(offset) = moment.offset {
        return offset.to_timestamp(moment.civil).map_err(|_| fault!("is out of range"));
    }
    let Some(clock) = clock else {
        return fault!("has no offset from UTC, though other times have").hint(ZONE_HINT).into();
    };
    let local = clock.to_ambiguous_timestamp(moment.civil);
    if local.is_ambiguous() {
        return fault!("is skipped or repeated when the clocks change")
            .hint("write its offset; for a logger that keeps winter time, give that as the zone, as in `zone = \"+01:00\"`")
            .into();
    }
    local.unambiguous().map_err(|_| fault!("is out of range"))
}

impl Written<'_> {
    fn blame(&self, at: usize, fault: Fault) -> Fault {
        Fault { message: format!("{}: \"{}\" {}", (self.place)(at), self.cells[at], fault.message), ..fault }
    }

    /// Every moment, or the position of the first cell that is none.
    fn in_order(&self, order: Order) -> Result<Vec<Option<Moment>>, usize> {
        let mut moments = Vec::new();
        for (at, cell) in self.cells.iter().enumerate() {
            moments.push(if numerals::is_missing(cell) { None } else { Some(moments::parse(cell, order).ok_or(at)?) });
        }
        Ok(moments)
    }

    /// In the stated order of day and month, or else in the only one that fits every cell.
    fn moments(&self, stated: Option<Order>) -> Result<Vec<Option<Moment>>> {
        let mut found: Option<Vec<Option<Moment>>> = None;
        let mut furthest_failure = 0;
        for order in ORDERS.into_iter().filter(|&order| stated.is_none_or(|stated| stated == order)) {
            match (self.in_order(order), &found) {
                (Err(at), _) => furthest_failure = furthest_failure.max(at),
                (Ok(moments), None) => found = Some(moments),
                (Ok(moments), Some(earlier)) => {
                    if let Some(at) = moments.iter().zip(earlier).position(|(a, b)| a != b) {
                        let unclear = fault!("leaves the order of day, month and year unclear")
                            .hint("say which with `order = \"dmy\"`, `\"mdy\"` or `\"ymd\"`");
                        return Err(self.blame(at, unclear));
                    }
                }
            }
        }
        found.ok_or_else(|| {
            let fault = if moments::is_moment(&self.cells[furthest_failure]) {
                fault!("has its day and month in another order than `order` or the dates above it")
            } else {
                fault!("is not a date or a time")
                    .hint("write it as in 2024-03-31, 31/03/2024 14:30 or 2024-03-31T14:30+02:00")
            };
            self.blame(furthest_failure, fault)
        })
    }
}
