//! Coordinate systems and GIS files. `tests/external/gdal_both_ways.py` checks the same against GDAL.

use super::{FULL_DISK, Job, session};
use serde_json::{Value, json};

fn line(coordinates: Value, properties: Value) -> Value {
    json!({ "type": "Feature", "properties": properties, "geometry": { "type": "LineString", "coordinates": coordinates } })
}

fn collection(crs: Option<&str>, features: &[Value]) -> String {
    let crs = crs.map(|name| json!({ "type": "name", "properties": { "name": name } }));
    json!({ "type": "FeatureCollection", "crs": crs, "features": features }).to_string()
}

/// A job whose script finds the lines as the graph `G`.
fn job_on(crs: Option<&str>, lines: &[Value], script: &str) -> Job {
    let job = Job::new(&format!("let G = read_graph(\"g.geojson\")\n{script}"));
    let features: Vec<Value> = lines.iter().map(|path| line(path.clone(), json!({}))).collect();
    job.write("g.geojson", &collection(crs, &features));
    job
}

/// What a job that succeeds prints and notes.
fn said(job: &Job) -> String {
    let (status, printed, notes) = job.output("", "");
    assert_eq!(status, Some(0), "{notes}");
    printed + &notes
}

#[test]
fn a_true_map_keeps_its_lengths_and_its_unit() {
    let feet = job_on(Some("EPSG:2263"), &[json!([[1e6, 2e5], [1_001_000, 2e5]])], "assert length(G) == 1000; print G");
    let report = said(&feet);
    assert!(report.contains("1000 ft") && report.contains("(EPSG:2263), lines measured in US survey feet on the map"));
}

#[test]
fn a_distorted_map_is_measured_on_the_ground() {
    // The parallel of 60 degrees, whose radius on WGS 84 is 0.50126 of the equator's.
    let y = 8_399_737.89;
    let script = format!(
        r#"assert abs(length(G) / 1002.52 - 1) < 1e-5
        assert length(read_graph("g.geojson", coordinates = "flat")) == 2000
        assert abs(x(locate(G, 500, {y} + 100, tolerance = 51)) - 500) < 0.1
        assert count(components(merge_ends(G, 11))) == 1 and count(components(merge_ends(G, 9))) == 2"#
    );
    let job = job_on(Some("EPSG:3857"), &[json!([[0, y], [1000, y]]), json!([[1020, y], [2020, y]])], &script);
    assert!(said(&job).contains("measured on the ground"));

    job.write("job.kh", "let G = read_graph(\"g.geojson\")");
    job.write("g.geojson", &collection(Some("EPSG:3857"), &[line(json!([[0, y], [9, y]]), json!({ "length": 9 }))]));
    assert!(said(&job).contains("stated lengths are those on the map"));
}

#[test]
fn saving_keeps_the_system() {
    let script = r#"save G to "a.geojson"; save G to "a.gpkg"; save vertices(G) to "p.geojson"
        print read_graph("a.geojson"), read_graph("a.gpkg")"#;
    let job = job_on(Some("urn:ogc:def:crs:EPSG::4301"), &[json!([[139.7, 35.6], [139.71, 35.6]])], script);
    assert_eq!(job.run("").matches("Tokyo (EPSG:4301)").count(), 2);
    assert!(job.read("p.geojson").contains("EPSG::4301"));
}

#[test]
fn sensors_in_degrees_are_placed_on_a_projected_network() {
    // The central meridian of zone 32 is 9 degrees east, and 50 degrees north is 5,538,630.70 m along it.
    let script = r#"assert abs(y(locate(G, 9, 50, tolerance = 0.01)) - 5538630.70) < 0.01
        assert abs(y(locate(G, 32500000, 5538100, coordinates = "EPSG:4647")) - 5538100) < 0.01"#;
    let job = job_on(Some("EPSG:32632"), &[json!([[5e5, 5_538_000], [5e5, 5_539_000]])], script);
    assert!(said(&job).contains("taken as longitude and latitude"));
    job.refuses(r#"print locate(read_graph("g.geojson"), 50, 9)"#, "longitude and latitude look swapped");
    job.refuses(r#"print locate(read_graph("g.geojson"), 9, 50, coordinates = "EPSG:1")"#, "not one that Kirch knows");
}

#[test]
fn a_point_is_found_anywhere_on_a_long_line() {
    let script = "let shares = (1..19) / 20
        let found = locate(G, 10 + 30 * shares, 40 + 20 * shares, tolerance = 0.001)
        assert max(abs(x(found) - (10 + 30 * shares))) < 1e-8";
    job_on(Some("EPSG:4326"), &[json!([[10, 40], [40, 60]])], script).run("");
}

#[test]
fn the_antimeridian_is_no_seam() {
    let script = "assert abs(length(G) - 6378137 * pi / 180 * 0.04) < 1e-3
        assert abs(x(point(edges(G)[1], 0.75 * length(G))) + 179.98) < 1e-9
        assert abs(distance(G, vertex(G, 1))(locate(G, -179.98, 0, tolerance = 0.01)) / length(G) - 0.75) < 1e-6";
    job_on(None, &[json!([[179.99, 0], [-179.97, 0]])], script).run("");

    let whole = "assert count(components(G)) == 1 and length(G) < 3000";
    job_on(None, &[json!([[359.99, 5], [360, 5]]), json!([[0, 5], [0.01, 5]])], whole).run("");
    let border = 20_037_508.34;
    let halves = [json!([[border - 900.0, 0], [border, 0]]), json!([[-border, 0], [900.0 - border, 0]])];
    job_on(Some("EPSG:3857"), &halves, whole).run("");
}

#[test]
fn degrees_or_flat_is_never_settled_in_silence() {
    let job = job_on(None, &[json!([[8, 50], [8.01, 50]])], "");
    assert!(said(&job).contains("read as longitude and latitude"));
    job.write("near.csv", "x1,y1,x2,y2\n8,50,8.01,50\n");
    job.write("sketch.csv", "x1,y1,x2,y2\n0,0,3,4\n");
    job.write("job.kh", r#"assert length(read_graph("sketch.csv")) == 5"#);
    assert!(said(&job).contains("could be degrees or flat"));
    job.write("job.kh", r#"assert abs(length(read_graph("near.csv", coordinates = "EPSG:4258")) - 717) < 1"#);
    assert_eq!(said(&job), "");
    job.refuses(r#"print read_graph("near.csv")"#, "could be degrees or flat");
    job.write("g.geojson", &collection(Some("Mars 2000"), &[line(json!([[8, 50], [9, 50]]), json!({}))]));
    job.refuses(r#"print read_graph("g.geojson")"#, "`Mars 2000` is not one that Kirch knows");
}

#[test]
fn an_id_property_wins_over_a_row_number() {
    let job = Job::new(r#"assert length(edge(read_graph("g.geojson"), 5)) == 1000"#);
    let mut first = line(json!([[0, 0], [1000, 0]]), json!({ "id": 5.0 }));
    let mut second = line(json!([[1000, 0], [3000, 0]]), json!({ "id": 6.0 }));
    first["id"] = "2".into();
    second["id"] = "5".into();
    job.write("g.geojson", &collection(None, &[first, second]));
    assert!(said(&job).contains("row numbers are passed over"));
}

#[test]
fn sparse_properties_take_memory_in_proportion_to_the_file() {
    let mut features = Vec::new();
    for at in 0..20_000 {
        let x = 1000.125 + f64::from(at);
        features.push(line(json!([[x, 5000.125], [x + 1.0, 5000.125]]), json!({ format!("p{}", at % 1000): at })));
    }
    let text = collection(None, &features);
    let job = Job::new("");
    job.write("g.geojson", &text);
    let script = format!("let G = read_graph({:?})", job.path("g.geojson"));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let peak = pool.install(|| {
        let mut session = session();
        allocation_counter::measure(|| session.run("script", &script).unwrap()).bytes_max as usize
    });
    assert!(text.len() < peak && peak < 5 * text.len(), "{peak} bytes for a file of {}", text.len());
}

fn pipes(script: &str) -> Job {
    let job = Job::new(&format!("let G = read_graph(\"g.geojson\")\n{script}"));
    let narrow = line(json!([[0, 0], [1000, 0]]), json!({ "bore": 0.1, "a\"; --": "x" }));
    let wide = line(json!([[1000, 0], [2000, 0]]), json!({ "bore": 0.5 }));
    job.write("g.geojson", &collection(None, &[narrow, wide]));
    job
}

#[test]
fn an_edge_attribute_is_not_averaged_at_a_junction() {
    let job = pipes(
        r#"let d = field(attribute(G, "bore"), mesh(G, h = 1000))
        save d to "d.csv"; save table(d = d) to "d.json"; save d to "d.vtk"; save d to "d.gpkg"
        assert attribute(read_graph("d.gpkg"), "d")(locate(G, [500, 1500], 0)) == [0.1, 0.5]"#,
    );
    job.run("");
    let rows = "x,y,vertex,edge,along,d\n0,0,1,,,0.1\n1000,0,2,1,1000,0.1\n1000,0,2,2,0,0.5\n2000,0,3,,,0.5\n";
    assert_eq!(job.read("d.csv"), rows);
    assert!(job.read("d.json").contains("[0.1,0.1,0.5,0.5]"));
    assert!(job.read("d.vtk").contains("2 0 1\n2 2 3\n") && job.read("d.vtk").ends_with("0.1\n0.1\n0.5\n0.5\n"));
    job.refuses(
        r#"let G = read_graph("g.geojson"); save table(vertices(G), d = attribute(G, "bore")) to "v.csv""#,
        "`d` jumps at vertex `2`, from 0.1 to 0.5",
    );
}

#[test]
fn a_geopackage_is_written_whole_and_never_over_an_input() {
    let job = pipes(r##"save G to "out/a'?#\".gpkg"; save G to "g.gpkg"; print read_graph("out/a'?#\".gpkg")"##);
    assert!(job.run("").contains("a\"; --"));
    let before = std::fs::read(job.path("g.gpkg")).unwrap();
    job.refuses(r#"save read_graph("g.gpkg") to "g.gpkg""#, "is an input of this script");
    job.refuses(r#"print read_graph("g.gpkg", layer = "roads")"#, "there is no layer `roads`");
    job.write("job.kh", r#"save read_graph("g.geojson") to "g.gpkg""#);
    let (status, _, notes) = job.output(FULL_DISK, "");
    assert!(status == Some(1) && notes.contains("cannot be written"), "{notes}");
    assert!(std::fs::read(job.path("g.gpkg")).unwrap() == before);

    std::fs::write(job.path("cut.gpkg"), &before[..before.len() / 2]).unwrap();
    job.refuses(r#"print read_graph("cut.gpkg")"#, "cannot be read as a GeoPackage");
    job.write("text.shp", "no shapes");
    job.refuses(r#"print read_graph("text.shp")"#, "cannot be read as a shapefile");
}
