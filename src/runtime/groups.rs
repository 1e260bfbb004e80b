//! Indexing by `groups`. The first grouping that indexes a vector gives its entries their levels, and every later one
//! finds them by label.

use super::Env;
use crate::base::labels::{Assignments, Axis, Labels, Level, Levels, NamedRows, Source};
use crate::base::text::counted;
use crate::base::{Fault, Result, fault};
use crate::io::table::{Column, Table, folded};
use crate::ir::Term;
use crate::lower::Quantity;
use std::collections::HashMap;
use std::sync::Arc;

/// A message lists no more levels than this.
const MOST_LISTED: usize = 12;

fn levels_of(by: &[&Column], groups: &[Vec<usize>]) -> Levels {
    let mut list = Vec::new();
    for rows in groups {
        let row = rows[0];
        list.push(Level {
            written: by.iter().map(|column| column.cell(row, |_| column.label(row))).collect(),
            plain: by.iter().map(|column| column.cell(row, |number| number.to_string())).collect(),
        });
    }
    Levels { columns: by.iter().map(|column| column.name.clone()).collect(), list }
}

/// Each row's group, numbered from 1 in order of appearance.
pub fn numbers(table: &Table, by: &[&Column]) -> Quantity {
    let groups = table.groups(by);
    let mut numbers = vec![0.0; table.rows()];
    for (group, rows) in groups.iter().enumerate() {
        for &row in rows {
            numbers[row] = (group + 1) as f64;
        }
    }
    let labels = Labels::of_groups(levels_of(by, &groups));
    Quantity { labels, ..Quantity::vector(&numbers) }
}

impl NamedRows for Table {
    /// `None` unless it has those columns, and one row for each level.
    fn levels(&self, columns: &[String]) -> Option<Levels> {
        let by = columns.iter().map(|name| self.column(name).ok()).collect::<Option<Vec<_>>>()?;
        let groups = self.groups(&by);
        (groups.len() == self.rows()).then(|| levels_of(&by, &groups))
    }
}

/// Group numbers of several tables end to end, numbered as one. `None` unless every part is group numbers.
pub fn concatenated(parts: &[Quantity]) -> Result<Option<Quantity>> {
    let Some(groupings) = parts.iter().map(|part| part.labels.groups.as_ref()).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let Some(first) = groupings.first() else { return Ok(None) };
    let mut all = Levels::clone(first);
    let mut numbers = Vec::new();
    for (part, levels) in parts.iter().zip(groupings) {
        let mut entries = Vec::new();
        for (level, found) in levels.list.iter().zip(find(levels, &all)) {
            entries.push(found.unwrap_or(all.list.len()));
            if found.is_none() {
                all.list.push(in_order_of(&all, levels, level));
            }
        }
        for number in part.listed()? {
            numbers.push((entries[number as usize - 1] + 1) as f64);
        }
    }
    let labels = Labels::of_groups(all);
    Ok(Some(Quantity { labels, ..Quantity::vector(&numbers) }))
}

/// Where each column of `known` is among those of `wanted`, if they are the same columns.
fn column_order(known: &Levels, wanted: &Levels) -> Option<Vec<usize>> {
    if known.columns.len() != wanted.columns.len() {
        return None;
    }
    let place = |name: &String| {
        let exact = wanted.columns.iter().position(|other| other == name);
        exact.or_else(|| wanted.columns.iter().position(|other| folded(other) == folded(name)))
    };
    known.columns.iter().map(place).collect()
}

/// A level of `wanted`, with its cells as `known` has its columns.
fn in_order_of(known: &Levels, wanted: &Levels, level: &Level) -> Level {
    match column_order(known, wanted) {
        Some(order) if level.written.len() == order.len() && level.plain.len() == order.len() => Level {
            written: order.iter().map(|&at| level.written[at].clone()).collect(),
            plain: order.iter().map(|&at| level.plain[at].clone()).collect(),
        },
        _ => level.clone(),
    }
}

/// For each wanted level, its place among the known ones.
fn find(wanted: &Levels, known: &Levels) -> Vec<Option<usize>> {
    let mut by_written = HashMap::new();
    let mut by_plain = HashMap::new();
    for (at, level) in known.list.iter().enumerate() {
        by_written.entry(&level.written).or_insert(at);
        by_plain.entry(&level.plain).or_insert(at);
    }
    let mut places = Vec::new();
    for level in &wanted.list {
        let level = in_order_of(known, wanted, level);
        places.push(by_written.get(&level.written).or(by_plain.get(&level.plain)).copied());
    }
    places
}

/// Whether two groupings are of the same things.
fn are_related(a: &Levels, b: &Levels) -> bool {
    column_order(a, b).is_some() || find(a, b).iter().any(Option::is_some)
}

/// Whether they give every entry that both have the same level.
fn agree(a: &Levels, b: &Levels) -> bool {
    find(a, b).into_iter().take(b.list.len()).enumerate().all(|(at, found)| found == Some(at))
}

fn quoted(level: &Level) -> String {
    format!("\"{}\"", level.written.join("\", \""))
}

fn listed(levels: &Levels) -> String {
    let mut names: Vec<String> = levels.list.iter().take(MOST_LISTED).map(quoted).collect();
    if levels.list.len() > MOST_LISTED {
        names.push(format!("and {} more", levels.list.len() - MOST_LISTED));
    }
    names.join(if levels.columns.len() > 1 { "; " } else { ", " })
}

fn never_seen(level: &Level, wanted: &Levels, known: &Levels) -> Fault {
    fault!(
        "the level {} of `{}` was never seen: this vector has no entry for it",
        quoted(level),
        wanted.columns.join("`, `")
    )
    .hint(format!("its entries are for {}", listed(known)))
}

/// The levels that an axis has, as far as they bear on `wanted`.
fn assigned(assignments: &Assignments, axis: &Axis, wanted: &Levels) -> Option<Arc<Levels>> {
    if let Source::Table(table) = &axis.source
        && let Some(levels) = table.levels(&wanted.columns)
    {
        return Some(Arc::new(levels));
    }
    let stored = if let Source::Store(stored) = &axis.source { stored.get(&axis.key) } else { None };
    let all = stored.or(assignments.get(&axis.key))?;
    all.iter().find(|levels| axis.is_random || are_related(levels, wanted)).cloned()
}

/// The levels that a vector with these axes has already.
fn levels_along(assignments: &Assignments, axes: &[Axis], wanted: &Levels) -> Result<Option<Arc<Levels>>> {
    let is_random = axes.iter().any(|axis| axis.is_random);
    let mut settled: Option<Arc<Levels>> = None;
    let mut suggested = None;
    for axis in axes {
        let Some(levels) = assigned(assignments, axis, wanted) else { continue };
        // Known numbers, such as a vector of zeros, may go into the priors of unrelated effects.
        if is_random && !axis.is_random && !matches!(axis.source, Source::Table(_)) {
            if column_order(&levels, wanted).is_some() && find(wanted, &levels).iter().all(Option::is_some) {
                suggested = Some(levels);
            }
            continue;
        }
        match &settled {
            Some(other) if !agree(other, &levels) => {
                return fault!("this combines vectors whose entries are for different levels")
                    .hint(format!("one has {} and another {}: index each by itself", listed(other), listed(&levels)))
                    .into();
            }
            Some(other) if other.list.len() >= levels.list.len() => {}
            _ => settled = Some(levels),
        }
    }
    Ok(settled.or(suggested))
}

impl Env {
    /// The positions in `vector` of the groups in `position`. A vector without an axis goes by `unnamed`.
    pub(super) fn by_label(&mut self, vector: &Quantity, position: &Quantity, unnamed: Axis) -> Result<Quantity> {
        let Some(wanted) = &position.labels.groups else { return Ok(position.clone()) };
        let axes = if vector.labels.axes.is_empty() { &[unnamed][..] } else { &vector.labels.axes };
        let count = vector.count()?;
        let mut known = levels_along(&self.levels, axes, wanted)?.unwrap_or_else(|| {
            Arc::new(Levels {
                columns: wanted.columns.clone(),
                list: wanted.list.iter().take(count).cloned().collect(),
            })
        });
        // While the model is written, a new level may take a spare entry. Its draws and values are past that.
        let may_grow = vector.term.needs.latent || axes.iter().all(|axis| !axis.is_random);
        let mut entries = find(wanted, &known);
        let mut positions = Vec::new();
        for number in position.listed()? {
            let group = number as usize - 1;
            let level = &wanted.list[group];
            let entry = match entries[group] {
                Some(entry) => entry,
                None if may_grow && known.list.len() < count => {
                    let level = in_order_of(&known, wanted, level);
                    Arc::make_mut(&mut known).list.push(level);
                    known.list.len() - 1
                }
                None if wanted.list.starts_with(&known.list) && known.list.len() == count => {
                    let has = counted(count, "number");
                    return Err(never_seen(level, wanted, &known).within(format_args!("the vector has only {has}")));
                }
                None => return Err(never_seen(level, wanted, &known)),
            };
            entries[group] = Some(entry);
            positions.push((entry + 1) as f64);
        }
        for axis in axes {
            self.assign(axis, &known);
        }
        Ok(position.with(Term::constant(&positions)))
    }

    fn assign(&mut self, axis: &Axis, levels: &Arc<Levels>) {
        let earlier = self.levels.get(&axis.key).map_or(&[][..], Vec::as_slice);
        let place = earlier.iter().position(|earlier| axis.is_random || are_related(earlier, levels));
        let is_stored = matches!(&axis.source, Source::Store(stored) if stored.contains_key(&axis.key));
        let is_news = place.is_none_or(|at| earlier[at].list.len() < levels.list.len() && agree(&earlier[at], levels));
        if is_stored || !is_news {
            return;
        }
        let all = Arc::make_mut(&mut self.levels).entry(axis.key).or_default();
        match place {
            Some(at) => all[at] = levels.clone(),
            None => all.push(levels.clone()),
        }
    }
}
