//! Gmsh's ASCII meshes, versions 2.2, 4.1 and 4.2: triangles, and lines in physical groups.

use crate::base::{Fault, Result, fault, limits};
use crate::mesh::Plane;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The words of one section, with the line of the last one read.
struct Words<'a> {
    words: Box<dyn Iterator<Item = (usize, &'a str)> + 'a>,
    line: usize,
}

impl Words<'_> {
    fn next<T: std::str::FromStr>(&mut self) -> Result<T> {
        let (line, word) =
            self.words.next().ok_or_else(|| fault!("the section ends too early, after line {}", self.line))?;
        self.line = line;
        word.parse().map_err(|_| fault!("line {line}: \"{word}\" is not the number that belongs there"))
    }

    fn take<T: std::str::FromStr>(&mut self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|_| self.next()).collect()
    }

    fn list(&mut self) -> Result<Vec<i64>> {
        let count = self.next()?;
        self.take(count)
    }
}

fn section<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
    let lines = (1..).zip(text.lines().map(str::trim));
    lines
        .skip_while(move |(_, line)| line.strip_prefix('$') != Some(name))
        .skip(1)
        .take_while(|(_, line)| !line.starts_with('$'))
}

fn words<'a>(text: &'a str, name: &'a str) -> Words<'a> {
    Words {
        words: Box::new(
            section(text, name).flat_map(|(line, content)| content.split_whitespace().map(move |word| (line, word))),
        ),
        line: 0,
    }
}

#[derive(Default)]
struct Contents {
    nodes: HashMap<i64, Vec<f64>>,
    triangles: Vec<Vec<i64>>,
    /// By physical group.
    lines: BTreeMap<i64, Vec<Vec<i64>>>,
}

impl Contents {
    fn element(&mut self, words: &mut Words, kind: i64, groups: &[i64]) -> Result<()> {
        match kind {
            15 => drop(words.take::<i64>(1)?),
            1 => {
                let line = words.take(2)?;
                groups
                    .iter()
                    .filter(|&&group| group != 0)
                    .for_each(|group| self.lines.entry(group.abs()).or_default().push(line.clone()));
            }
            2 => self.triangles.push(words.take(3)?),
            _ => {
                let (name, hint) = match kind {
                    3 | 10 | 16 => ("quadrangles", "mesh without recombination"),
                    8 | 9 | 20..=28 => ("elements of higher order", "mesh with element order 1"),
                    _ => ("volume elements or others that are not triangles", "mesh in two dimensions: `gmsh -2`"),
                };
                return fault!("line {}: the mesh has {name} (type {kind})", words.line).hint(hint).into();
            }
        }
        Ok(())
    }

    fn version_2(&mut self, text: &str) -> Result<()> {
        let mut nodes = words(text, "Nodes");
        for _ in 0..nodes.next::<usize>()? {
            self.nodes.insert(nodes.next()?, nodes.take(3)?);
        }
        let mut elements = words(text, "Elements");
        for _ in 0..elements.next::<usize>()? {
            let (head, tags) = (elements.take::<i64>(2)?, elements.list()?);
            self.element(&mut elements, head[1], &tags[..tags.len().min(1)])?;
        }
        Ok(())
    }

    /// From 4.2 on, an entity ends with those that are embedded in it, each as a dimension and a tag.
    fn version_4(&mut self, text: &str, lists_embedded: bool) -> Result<()> {
        let (mut entities, mut groups_of_curve) = (words(text, "Entities"), HashMap::new());
        let counts = if section(text, "Entities").next().is_some() { entities.take::<usize>(4)? } else { vec![0; 4] };
        for _ in 0..counts[0] {
            entities.take::<f64>(4).and_then(|_| entities.list())?;
        }
        for _ in 0..counts[1] {
            let curve = entities.take::<f64>(7)?[0] as i64;
            groups_of_curve.insert(curve, entities.list()?);
            entities.list()?;
            if lists_embedded {
                let count: usize = entities.next()?;
                entities.take::<i64>(count.saturating_mul(2))?;
            }
        }
        let mut nodes = words(text, "Nodes");
        for _ in 0..nodes.take::<usize>(4)?[0] {
            let head = nodes.take::<usize>(3)?;
            for tag in nodes.list()? {
                self.nodes.insert(tag, nodes.take(3 + if head[2] == 1 { head[0].min(3) } else { 0 })?);
            }
        }
        let mut elements = words(text, "Elements");
        for _ in 0..elements.take::<usize>(4)?[0] {
            let head = elements.take::<i64>(4)?;
            for _ in 0..head[3] {
                elements.next::<i64>()?;
                self.element(&mut elements, head[2], groups_of_curve.get(&head[1]).map_or(&[], Vec::as_slice))?;
            }
        }
        Ok(())
    }

    /// Nodes that no triangle uses are left out.
    fn plane(mut self, names: &HashMap<i64, String>) -> Result<Plane> {
        // Version 2.2 repeats an element for each group that it is in.
        let mut seen = HashSet::new();
        self.triangles.retain(|triangle| seen.insert(triangle.clone()));
        let mut tags: Vec<i64> = self.triangles.iter().flatten().copied().collect();
        tags.sort_unstable();
        tags.dedup();
        if tags.is_empty() {
            return fault!("the mesh has no triangles")
                .hint("mesh with `gmsh -2`, and put the surface in a physical group")
                .into();
        }
        limits::within(tags.len() as f64, limits::PLANE_NODES, "mesh nodes")?;
        let nodes = tags
            .iter()
            .map(|tag| self.nodes.get(tag).ok_or_else(|| fault!("a triangle uses node {tag}, which is not listed")))
            .collect::<Result<Vec<_>>>()?;
        let size = nodes.iter().map(|node| (node[0] - nodes[0][0]).hypot(node[1] - nodes[0][1])).fold(0.0, f64::max);
        if let Some(at) = nodes
            .iter()
            .position(|node| !((node[2] - nodes[0][2]).abs() <= 1e-9 * size && (node[0] + node[1]).is_finite()))
        {
            return Err(fault!("node {} is not in the plane of the others", tags[at]));
        }
        let index = |tag: i64| {
            tags.binary_search(&tag)
                .map(|at| at as u32)
                .map_err(|_| fault!("a line uses node {tag}, which no triangle has"))
        };
        let triangles = self
            .triangles
            .iter()
            .map(|nodes| Ok([index(nodes[0])?, index(nodes[1])?, index(nodes[2])?]))
            .collect::<Result<_>>()?;
        let named = |(group, lines): (&i64, &Vec<Vec<i64>>)| {
            let sides = lines.iter().map(|line| Ok([index(line[0])?, index(line[1])?])).collect::<Result<_>>()?;
            Ok((names.get(group).cloned().unwrap_or_else(|| group.to_string()), sides))
        };
        Plane::new(
            nodes.iter().map(|node| [node[0], node[1]]).collect(),
            triangles,
            self.lines.iter().map(named).collect::<Result<_>>()?,
        )
    }
}

pub const ASCII_ONLY: &str = "export it as ASCII: `gmsh FILE -save -format msh4 -o out.msh` without `-bin`";

pub fn read(text: &str, file: &str) -> Result<Plane> {
    let (text, mut contents) = (text.trim_start_matches('\u{feff}'), Contents::default());
    let name = |(_, line): (usize, &str)| {
        let (head, name) = line.split_once('"')?;
        let ["1", group] = head.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        Some((group.parse().ok()?, name.trim_end_matches('"').to_string()))
    };
    let outcome: Result<(), Fault> = match words(text, "MeshFormat").take::<String>(2).as_deref() {
        Ok([_, encoding]) if encoding != "0" => fault!("the mesh is binary").hint(ASCII_ONLY).into(),
        Ok([version, _]) if version.starts_with('2') => contents.version_2(text),
        Ok([version, _]) if version == "4.1" || version == "4.2" => contents.version_4(text, version == "4.2"),
        Ok([version, _]) => {
            fault!("Kirch reads Gmsh formats 2.2, 4.1 and 4.2, and this is {version}").hint(ASCII_ONLY).into()
        }
        _ => Err(fault!("this is not a Gmsh mesh: it has no $MeshFormat")),
    };
    outcome
        .and_then(|()| contents.plane(&section(text, "PhysicalNames").filter_map(name).collect()))
        .map_err(|fault| fault.within(file))
}
