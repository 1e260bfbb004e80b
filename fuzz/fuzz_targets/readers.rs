//! Every file reader, and the first things that are done with what it read. The first byte picks the reader.
#![no_main]

mod common;

use std::sync::LazyLock;

const NETWORK: &str = "let G = read_graph(file); print G, edges(G), vertices(G)
    solve p on mesh(G, h = length(G) / 20) { p - laplace(p) = 1 }
    print p, join_crossings(merge_ends(keep_components(G), length(G) / 50)), locate(G, 0, 0)";

const READERS: [(&str, &str); 7] = [
    ("a.geojson", NETWORK),
    ("a.graphml", NETWORK),
    ("a.swc", NETWORK),
    ("a.csv", NETWORK),
    ("a.csv", "let T = read_table(file); print T, summarise(T)"),
    ("a.msh", "let M = read_mesh(file); solve p on M { p - laplace(p) = x; p = 0 at boundary(M) }; print M, p"),
    ("a.zarr/zarr.json", "let post = read_posterior(folder + \"/a.zarr\"); print post, mean(post.u)"),
];

/// Holds a sound store, whose description the last reader's input replaces.
static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let script = include_str!("../store.kh").replace("a.zarr", &folder.path().join("a.zarr").to_string_lossy());
    common::in_session(|session| Ok(session.run("store", &script).unwrap()));
    folder
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, content)) = bytes.split_first() else { return };
    let ((name, script), folder) = (READERS[usize::from(choice) % READERS.len()], FOLDER.path());
    std::fs::write(folder.join(name), content).unwrap();
    let script = format!("let folder = {folder:?}; let file = {:?}\n{script}", folder.join(name));
    common::in_session(|session| session.run("reader", &script));
});
