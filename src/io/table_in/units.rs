//! Rows under the header that hold units or formats.

use super::profile::Profile;
use super::row::Row;

/// Their case counts, since `M` and `T` are flags for a missing reading and a trace.
const SYMBOLS: &str = "m s h d g l L t C F K V A W J N S";
/// The last few are how data loggers say what they did to a reading.
const UNITS: &str = "mm cm dm km um µm μm nm ft in inch mi meter meters metre metres feet masl \
    ms sec min hr hour hours day days yr year years seconds minutes utc yyyy hh \
    ug µg μg ng mg kg ml mol mmol umol µmol ppm ppb ppt psu ntu fnu ph cfu us µs μs \
    pa hpa kpa mpa bar mbar dbar psi mv volts ma kw kwh hz ohm cfs gpm lps mgd cumecs \
    deg degc degf degree degrees celsius kelvin rad percent pct unitless unit units \
    ts rn smp avg tot";

/// As in `15s` and `14n`, in the RDB files of gauge downloads.
fn is_format(cell: &str) -> bool {
    cell.strip_suffix(['s', 'n', 'd']).is_some_and(|width| width.bytes().all(|byte| byte.is_ascii_digit()))
}

fn is_unit(cell: &str) -> bool {
    if cell.starts_with(|character: char| character.is_ascii_digit()) && !cell.starts_with("1/") {
        return false;
    }
    if cell.starts_with(['(', '[']) || cell.contains(['°', 'º', '%', '‰', '℃']) {
        return true;
    }
    let first = cell.split(|character: char| !character.is_alphabetic()).find(|word| !word.is_empty());
    let Some(first) = first else { return false };
    SYMBOLS.split(' ').any(|symbol| symbol == first) || UNITS.split(' ').any(|unit| unit == first.to_lowercase())
}

pub fn is_units_row(row: &Row, profile: &Profile) -> bool {
    if row.cells.len() > 1 && row.cells.iter().all(|cell| is_format(cell)) {
        return true;
    }
    // Dashes say that no column has a unit.
    if row.cells.len() > 1 && row.cells.iter().all(|cell| cell == "-" || cell.is_empty()) {
        return true;
    }
    let mut units = 0;
    let mut others = 0;
    for (column, cell) in row.cells.iter().enumerate() {
        // A pure number has the unit 1.
        if !profile.is_measured(column) || matches!(cell.as_str(), "" | "-" | "1") {
            continue;
        }
        if !profile.is_word(cell) {
            return false;
        }
        if is_unit(cell) {
            units += 1;
        } else {
            others += 1;
        }
    }
    units > 0 && units >= others && profile.fit(row).readings < units
}
