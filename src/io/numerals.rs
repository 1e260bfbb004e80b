//! Numbers as people and spreadsheets spell them.

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Point,
    Comma,
    /// Whichever of the two comes last in a number.
    Both,
}

pub fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "null", "nan", "-nan", "-"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// With `mark` as the decimal mark. The other mark, spaces and apostrophes may group thousands.
pub fn parse(cell: &str, mark: Mark) -> Option<f64> {
    let is_point = mark == Mark::Point || (mark == Mark::Both && cell.rfind(',') <= cell.rfind('.'));
    let (decimal, other) = if is_point { ('.', ',') } else { (',', '.') };
    if !cell.contains(other)
        && let Ok(value) = cell.parse::<f64>()
    {
        return value.is_finite().then_some(value);
    }
    if let Some(truth) = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)) {
        return Some(truth as f64);
    }
    let (sign, unsigned) =
        cell.strip_prefix(['-', '\u{2212}']).map_or(("", cell.strip_prefix('+').unwrap_or(cell)), |rest| ("-", rest));
    let (whole, rest) = unsigned.split_at(unsigned.find([decimal, 'e', 'E']).unwrap_or(unsigned.len()));
    let groups: Vec<&str> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}']).collect();
    let well_grouped = groups.len() == 1
        || ((1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3));
    if !well_grouped
        || rest.contains(other)
        || !groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
    {
        return None;
    }
    format!("{sign}{}{}", groups.concat(), rest.replace(decimal, ".").replace('\u{2212}', "-"))
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, Mark::Point).or_else(|| parse(cell, Mark::Comma)).is_some()
}

/// As in `1,234`, which is a number by either mark.
pub fn is_plainly_unclear(cell: &str) -> bool {
    let Some((whole, fraction)) = cell.trim_start_matches('-').split_once(['.', ',']) else { return false };
    let are_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    are_digits && (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3
}

/// The mark that most of the cells that allow only one ask for.
pub fn evident_mark<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Mark> {
    const ENOUGH_VOTES: usize = 200;
    let mut points = 0;
    let mut commas = 0;
    for cell in cells.filter(|cell| cell.contains(['.', ',']) && !is_plainly_unclear(cell)) {
        match (parse(cell, Mark::Point), parse(cell, Mark::Comma)) {
            (Some(_), None) => points += 1,
            (None, Some(_)) => commas += 1,
            _ => {}
        }
        if points + commas == ENOUGH_VOTES {
            break;
        }
    }
    if points + commas == 0 {
        return None;
    }
    Some(if points >= commas { Mark::Point } else { Mark::Comma })
}
