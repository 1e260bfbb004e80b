//! Imports run one way. The table in docs/architecture.md is the rule.

use regex::Regex;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(path)
        .map_or(vec![path.into()], |entries| entries.flat_map(|entry| sources(&entry.unwrap().path())).collect())
}

#[test]
fn each_layer_imports_only_what_the_architecture_allows() {
    let (page, import) =
        (std::fs::read_to_string("docs/architecture.md").unwrap(), Regex::new(r"crate::(\w+|\{)").unwrap());
    let mut below = Vec::new();
    for row in page.lines().rev().filter(|line| line.starts_with("| `src/")) {
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        let layer = cells[1].trim_matches('`').trim_start_matches("src/");
        let allowed: Vec<&str> = cells[3].split(", ").filter(|name| !name.is_empty()).collect();
        assert!(allowed.iter().all(|name| below.contains(name)), "{layer} may import only from the rows below it");
        for path in sources(&Path::new("src").join(layer)) {
            let text = std::fs::read_to_string(&path).unwrap();
            for used in import.captures_iter(&text).map(|found| found.get(1).unwrap().as_str()) {
                assert!(
                    [layer, "base", "simd"].contains(&used) || allowed.contains(&used),
                    "{} imports {used}",
                    path.display()
                );
            }
        }
        below.push(layer);
    }
    assert_eq!(below.len(), std::fs::read_dir("src").unwrap().flatten().filter(|entry| entry.path().is_dir()).count());
}
