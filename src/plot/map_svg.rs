//! Map shapes as one SVG path for each colour, so that a large map makes a small file.

use super::maps::Corner;
use super::{Shapes, Xy, shade};
use std::collections::{BTreeMap, HashSet};

const LINE_LEVELS: f64 = 96.0;
const FILL_LEVELS: f64 = 40.0;
/// Beyond this many, triangles are smaller than a few pixels, and are drawn as pixels.
const MOST_TRIANGLES: usize = 30_000;

pub fn path(points: impl IntoIterator<Item = Xy>) -> String {
    points
        .into_iter()
        .enumerate()
        .map(|(at, [x, y])| format!("{}{x:.1} {y:.1}", if at == 0 { 'M' } else { 'L' }))
        .collect()
}

/// The part of a polygon where `height` of the value is not negative.
fn clipped(polygon: &[Corner], height: impl Fn(f64) -> f64) -> Vec<Corner> {
    let mut kept = Vec::new();
    for (from, to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let (here, there) = (height(from[2]), height(to[2]));
        kept.extend((here >= 0.0).then_some(*from));
        kept.extend(
            (here * there < 0.0).then(|| std::array::from_fn(|k| from[k] + here / (here - there) * (to[k] - from[k]))),
        );
    }
    kept
}

pub fn draw(shapes: &Shapes, place: impl Fn(Xy) -> Xy, [low, high]: Xy) -> String {
    let levels = if matches!(shapes, Shapes::Lines(_)) { LINE_LEVELS } else { FILL_LEVELS };
    let level_of = |value: f64| ((value - low) / (high - low) * levels).clamp(0.0, levels - 1e-6);
    let on_page = |&[x, y, value]: &Corner| [place([x, y])[0], place([x, y])[1], level_of(value)];
    let mut paths: BTreeMap<Option<usize>, String> = BTreeMap::new();
    let mut add = |level: f64, piece: String| {
        paths.entry((!level.is_nan()).then_some(level as usize)).or_default().push_str(&piece)
    };
    let style = match shapes {
        Shapes::Lines(lines) => {
            let (mut drawn, mut ink) = (HashSet::new(), 0.0);
            for line in lines {
                let mut from = on_page(&line[0]);
                for (at, to) in line.iter().map(on_page).enumerate().skip(1) {
                    let length = (to[0] - from[0]).hypot(to[1] - from[1]);
                    if length < 1.0 && at + 1 < line.len() {
                        continue;
                    }
                    let is_new = length > 3.0
                        || drawn.insert([from[0], from[1], to[0], to[1]].map(|coordinate| coordinate as i32));
                    let pieces =
                        if is_new { (length / 2.0).min((to[2] - from[2]).abs().max(1.0)).ceil().max(1.0) } else { 0.0 };
                    let between = |piece: f64, k: usize| from[k] + piece / pieces * (to[k] - from[k]);
                    for piece in (0..pieces as u32).map(f64::from) {
                        add(
                            between(piece + 0.5, 2),
                            path([piece, piece + 1.0].map(|end| [between(end, 0), between(end, 1)])),
                        );
                    }
                    (ink, from) = (ink + length, to);
                }
            }
            // The more line there is, the thinner it is drawn.
            format!(
                "fill=\"none\" stroke-linecap=\"round\" stroke-width=\"{:.1}\"",
                (200.0 / ink.sqrt()).clamp(1.0, 3.6)
            )
        }
        Shapes::Triangles(triangles) if triangles.len() <= MOST_TRIANGLES => {
            for corners in triangles.iter().map(|triangle| triangle.each_ref().map(on_page)) {
                let (least, most) = crate::simd::extent(&corners.map(|corner| corner[2]));
                for level in (least as u32..=most as u32).map(f64::from) {
                    let band = clipped(&clipped(&corners, |value| value - level), |value| level + 1.0 - value);
                    add(
                        level,
                        if band.len() > 2 {
                            path(band.iter().map(|corner| [corner[0], corner[1]])) + "Z"
                        } else {
                            String::new()
                        },
                    );
                }
            }
            "stroke-linejoin=\"round\" stroke-width=\"0.6\"".into()
        }
        Shapes::Triangles(_) => {
            let mut pixels = BTreeMap::new();
            shapes.rasterise(
                |point| place(point).map(|coordinate| 2.0 * coordinate),
                |[column, row], value| pixels.extend([((row, column), level_of(value).floor())]),
            );
            for run in
                pixels.into_iter().collect::<Vec<_>>().chunk_by(|a, b| (a.0.0, a.0.1 + 1, a.1) == (b.0.0, b.0.1, b.1))
            {
                let ((row, column), level) = run[0];
                add(
                    level,
                    format!(
                        "M{} {}h{}",
                        column as f64 / 2.0 - 0.1,
                        row as f64 / 2.0 + 0.25,
                        run.len() as f64 / 2.0 + 0.4
                    ),
                );
            }
            "stroke-width=\"1\"".into()
        }
    };
    let element = |(level, data): (&Option<usize>, &String)| {
        let colour = shade(level.map_or(f64::NAN, |level| (level as f64 + 0.5) / levels));
        let fill = if matches!(shapes, Shapes::Lines(_)) { String::new() } else { format!(" fill=\"#{colour:06x}\"") };
        format!("<path stroke=\"#{colour:06x}\"{fill} d=\"{data}\"/>\n")
    };
    format!("<g {style}>\n{}</g>\n", paths.iter().map(element).collect::<String>())
}
