//! Dates and times as people and loggers write them.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const SHORTEST_ABBREVIATION: usize = 3;
/// As in POSIX, a year of two digits from this one on is in the 1900s.
const FIRST_SHORT_YEAR: i16 = 69;
const LONGEST_MOMENT: usize = 64;
/// The digits of `20240105`.
const COMPACT_DATE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
    YearFirst,
}

pub const ORDERS: [Order; 3] = [Order::DayFirst, Order::MonthFirst, Order::YearFirst];

#[derive(Clone, Copy, PartialEq)]
pub struct Moment {
    /// A time without a date is counted from the midnight that starts 1970.
    pub civil: DateTime,
    pub has_date: bool,
    pub offset: Option<Offset>,
}

pub fn is_moment(text: &str) -> bool {
    ORDERS.iter().any(|&order| parse(text, order).is_some())
}

/// `order` counts only where the text leaves it open: a year of four digits or a month's name speaks for itself.
pub fn parse(text: &str, order: Order) -> Option<Moment> {
    if text.len() > LONGEST_MOMENT || !text.contains(|character: char| character.is_ascii_digit()) {
        return None;
    }
    let text = expand_compact(text.trim()).to_lowercase();
    let (date_text, clock_text) = match text.find(':') {
        Some(colon) => text.split_at(text[..colon].trim_end_matches(|digit: char| digit.is_ascii_digit()).len()),
        None => (text.as_str(), ""),
    };
    let has_date = !date_text.is_empty();
    let date = if has_date { parse_date(date_text, order)? } else { Date::new(1970, 1, 1).ok()? };
    let clock = if clock_text.is_empty() { Clock::default() } else { parse_clock(clock_text)? };
    // 24:00 ends a day. Without a date, more hours are a duration.
    if has_date && clock.since_midnight > SignedDuration::from_hours(24) {
        return None;
    }
    let civil = date.to_datetime(Time::midnight()).checked_add(clock.since_midnight).ok()?;
    Some(Moment { civil, has_date, offset: clock.offset })
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|character: char| !character.is_ascii_digit()).unwrap_or(text.len()))
}

/// `20240105`, `202401051030` and `20240105T103000Z`, with their punctuation put in.
fn expand_compact(text: &str) -> String {
    if split_digits(text).0.len() < COMPACT_DATE {
        return text.into();
    }
    let date = format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..COMPACT_DATE]);
    let clock = text[COMPACT_DATE..].trim_start_matches(['T', ' ', '_']);
    let (digits, rest) = split_digits(clock);
    match digits.len() {
        2 if rest.is_empty() => format!("{date} {digits}:00"),
        4 => format!("{date} {}:{}{rest}", &digits[..2], &digits[2..]),
        6 => format!("{date} {}:{}:{}{rest}", &digits[..2], &digits[2..4], &digits[4..]),
        _ => format!("{date} {clock}"),
    }
}

/// The position, from 1, of the name that `word` spells or abbreviates.
fn position_in(names: &str, word: &str) -> Option<i8> {
    let at = names.split(' ').position(|name| word.len() >= SHORTEST_ABBREVIATION && name.starts_with(word))?;
    Some(at as i8 + 1)
}

fn parse_date(text: &str, order: Order) -> Option<Date> {
    let mut numbers = Vec::new();
    let mut named_month = None;
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches([' ', '-', '/', '.', ',', '_', '\u{a0}']);
        if rest.is_empty() {
            break;
        }
        let (digits, after_digits) = split_digits(rest);
        if !digits.is_empty() {
            numbers.push(digits);
            rest = after_digits;
            continue;
        }
        let (word, after_word) = rest.split_at(rest.find(|letter: char| !letter.is_alphabetic()).unwrap_or(rest.len()));
        let is_filler =
            ["t", "at", "of", "st", "nd", "rd", "th"].contains(&word) || position_in(WEEKDAYS, word).is_some();
        if !is_filler && named_month.replace(position_in(MONTHS, word)?).is_some() {
            return None;
        }
        rest = after_word;
    }
    let is_year_first = numbers.first()?.len() == 4;
    let (year, month, day) = match (named_month, &numbers[..]) {
        (Some(month), &[year, day]) if is_year_first => (year, month, day),
        (Some(month), &[day, year]) if year.len() == 4 || order != Order::YearFirst => (year, month, day),
        (Some(month), &[year, day]) => (year, month, day),
        (None, &[year, month, day]) if is_year_first || order == Order::YearFirst => (year, month.parse().ok()?, day),
        (None, &[day, month, year]) if order == Order::DayFirst => (year, month.parse().ok()?, day),
        (None, &[month, day, year]) => (year, month.parse().ok()?, day),
        _ => return None,
    };
    Date::new(parse_year(year)?, month, day.parse().ok()?).ok()
}

fn parse_year(digits: &str) -> Option<i16> {
    let year: i16 = digits.parse().ok()?;
    match digits.len() {
        4 => Some(year),
        2 if year >= FIRST_SHORT_YEAR => Some(1900 + year),
        2 => Some(2000 + year),
        _ => None,
    }
}

#[derive(Default)]
struct Clock {
    since_midnight: SignedDuration,
    offset: Option<Offset>,
}

fn parse_clock(text: &str) -> Option<Clock> {
    let end = text.find(|character: char| !character.is_ascii_digit() && !":.,".contains(character));
    let (digits, rest) = text.split_at(end.unwrap_or(text.len()));
    let mut parts = digits.splitn(3, ':');
    let mut hour: u16 = parts.next()?.parse().ok()?;
    let minute: u8 = parts.next().filter(|minute| minute.len() == 2)?.parse().ok()?;
    let second: f64 = parts.next().unwrap_or("0").replace(',', ".").parse().ok()?;
    let mut rest = rest.trim_start();
    for (suffix, added) in [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)] {
        if let Some(after) = rest.strip_prefix(suffix) {
            if !(1..=12).contains(&hour) {
                return None;
            }
            hour = hour % 12 + added;
            rest = after.trim_start();
        }
    }
    if minute >= 60 || second >= 61.0 {
        return None;
    }
    let whole = SignedDuration::from_mins(i64::from(hour) * 60 + i64::from(minute));
    let offset = if rest.is_empty() { None } else { Some(parse_offset(rest)?) };
    Some(Clock { since_midnight: whole + SignedDuration::from_secs_f64(second), offset })
}

/// `Z`, `UTC`, `+01:00`, `-0500` or `GMT+1`. Abbreviations such as `CST` mean several zones, and are not read.
pub fn parse_offset(text: &str) -> Option<Offset> {
    let text = text.to_lowercase().replace('\u{2212}', "-");
    // A zone's name in brackets adds nothing to the offset before it.
    let text = text.split('[').next()?.trim();
    if ["z", "utc", "gmt"].contains(&text) {
        return Some(Offset::UTC);
    }
    let signed = text.trim_start_matches("utc").trim_start_matches("gmt").trim_start();
    let unsigned = signed.strip_prefix(['+', '-']).filter(|unsigned| unsigned.is_ascii())?;
    let (hours, minutes) = match unsigned.split_once(':') {
        Some(parts) => parts,
        None if unsigned.len() == 4 => unsigned.split_at(2),
        None => (unsigned, "0"),
    };
    let minutes = minutes.parse::<u8>().ok().filter(|&minutes| minutes < 60)?;
    let seconds = 60 * (60 * i32::from(hours.parse::<u8>().ok()?) + i32::from(minutes));
    Offset::from_seconds(if signed.starts_with('-') { -seconds } else { seconds }).ok()
}
