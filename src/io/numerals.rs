//! Numbers as people and spreadsheets spell them.

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

pub fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "null", "-"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// With `mark` as the decimal mark. The other mark, spaces and apostrophes may group thousands.
pub fn parse(cell: &str, mark: Mark) -> Option<f64> {
    let (decimal, other) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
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

/// The mark that most of the cells that allow only one ask for.
pub fn evident_mark<'a>(cells: impl Iterator<Item = &'a String>) -> Option<Mark> {
    let vote =
        |cell: &String| i64::from(parse(cell, Mark::Point).is_some()) - i64::from(parse(cell, Mark::Comma).is_some());
    match cells
        .filter(|cell| cell.contains(['.', ',']))
        .map(vote)
        .filter(|&vote| vote != 0)
        .take(200)
        .collect::<Vec<_>>()
    {
        votes if votes.is_empty() => None,
        votes => Some(if votes.iter().sum::<i64>() >= 0 { Mark::Point } else { Mark::Comma }),
    }
}
