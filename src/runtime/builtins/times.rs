//! Dates and times as numbers.

use super::{Call, Value};
use crate::base::{Result, fault};
use crate::io::moments::Order;
use crate::io::table::Column;
use crate::io::timeline::{self, Written};
use crate::lower::Quantity;
use std::sync::Arc;

pub const HOUR: f64 = 3600.0;
pub const DAY: f64 = 24.0 * HOUR;

/// The times since the origin, in units of so many seconds.
pub fn elapsed(call: &mut Call, unit: f64) -> Result<Value> {
    let is_single = matches!(call.get("times")?, Value::Text(_));
    let times: Column = call.get("times")?;
    let cells = with_clock(&times, call.optional("clock")?)?;
    let order = call.with("order", |order| match &*order.to::<Arc<str>>()? {
        "dmy" => Ok(Order::DayFirst),
        "mdy" => Ok(Order::MonthFirst),
        "ymd" => Ok(Order::YearFirst),
        other => Err(fault!("`order` cannot be \"{other}\"")),
    })?;
    let zone = call.with("zone", |zone| timeline::zone(&zone.to::<Arc<str>>()?))?;
    let since = call.text("since")?;
    if is_single && since.is_none() {
        return Err(fault!("one time needs `since` to count from"));
    }
    let place = |at: usize| match times.name.as_str() {
        "" => format!("entry {}", at + 1),
        name => format!("entry {} of column `{name}`", at + 1),
    };
    let mut elapsed = timeline::seconds(&Written { cells: &cells, place: &place }, since.as_deref(), order, zone)?;
    for seconds in &mut elapsed {
        *seconds /= unit;
    }
    Ok(if is_single { elapsed[0].into() } else { Quantity::vector(&elapsed).into() })
}

/// Each date with its time of day. If either is missing, so is the whole.
fn with_clock(dates: &Column, clock: Option<Column>) -> Result<Vec<String>> {
    if let Some(clock) = clock.as_ref().filter(|clock| clock.count() != dates.count()) {
        return Err(fault!("there are {} dates, but `clock` has {} times", dates.count(), clock.count()));
    }
    let mut cells = Vec::new();
    for row in 0..dates.count() {
        cells.push(match &clock {
            _ if dates.is_missing(row) => String::new(),
            Some(clock) if clock.is_missing(row) => String::new(),
            Some(clock) => format!("{} {}", dates.label(row), clock.label(row)),
            None => dates.label(row),
        });
    }
    Ok(cells)
}
