//! Network files as other programs write them, and the ids in them.

use super::Job;

fn with_file(name: &str, content: &str, arguments: &str, script: &str) -> Job {
    let job = Job::new(&format!("let G = read_graph(\"{name}\"{arguments})\n{script}"));
    job.write(name, content);
    job
}

fn line(properties: &str, coordinates: &str) -> String {
    let geometry = format!(r#"{{"type": "LineString", "coordinates": {coordinates}}}"#);
    format!(r#"{{"type": "Feature", "properties": {{{properties}}}, "geometry": {geometry}}}"#)
}

fn graphml(keys: &str, body: &str) -> String {
    let doctype = r#"<!DOCTYPE graphml SYSTEM "graphml.dtd">"#;
    format!(r#"<?xml version="1.0"?>{doctype}<graphml>{keys}<graph edgedefault="directed">{body}</graph></graphml>"#)
}

#[test]
fn well_known_text_in_its_dialects() {
    for (geometry, length) in [
        ("LINESTRING M (0 0 0,300 400 100)", 500),
        ("LINESTRINGM(0 0 0,300 400 100)", 500),
        ("linestring (0 0 0,300 400 1200)", 1300),
        ("LINESTRING ZM (0 0 0 7,300 400 1200 9)", 1300),
        ("LINESTRING(0 0 0 7,300 400 1200 9)", 1300),
        ("MULTILINESTRING ((0 0,300 400),(300 400,600 800))", 1000),
        ("SRID=32632;LINESTRING(500000 0,500300 400)", 500),
    ] {
        let script = format!("assert length(G) == {length} and count(components(G)) == 1");
        with_file("a.csv", &format!("id,geom\n1,\"{geometry}\"\n"), "", &script).run("");
    }
    let degrees = "id,geom\n1,\"SRID=4326;LINESTRING(0 0,1 0)\"\n";
    with_file("a.csv", degrees, "", "assert abs(length(G) - 111319.49) < 0.01").run("");
}

#[test]
fn ids_join_lines_that_are_drawn_backwards_or_do_not_snap() {
    let features = [
        line(r#""name": "3", "a": 2, "b": 7"#, "[[0, 0], [1000, 0]]"),
        line(r#""name": "1", "a": 7.0, "b": 720575940612345601"#, "[[4000, 0], [1001, 0]]"),
        line(r#""name": "2", "a": 720575940612345601, "b": 720575940612345602"#, "[[4000, 0], [4000, 500]]"),
    ];
    let file = format!(r#"{{"type": "FeatureCollection", "features": [{}]}}"#, features.join(","));
    let script = r#"assert count(vertices(G)) == 4 and count(components(G)) == 1
        assert x(vertex(G, "2")) == 0 and x(vertex(G, 7)) == 1000 and y(vertex(G, "720575940612345602")) == 500
        assert length(edge(G, "1")) == 2999 and abs(x(point(edge(G, "1"), 10)) - 1011) < 1e-9"#;
    let job = with_file("a.geojson", &file, r#", id = "name", from = "a", to = "b""#, script);
    job.run("");
    job.refuses(
        r#"print vertex(read_graph("a.geojson", from = "a", to = "b"), 720575940612345601)"#,
        "too many digits",
    );
    job.refuses(r#"print read_graph("a.geojson", from = "a", to = "name")"#, "at two positions");
    job.refuses(r#"print vertex(read_graph("a.geojson"), "2")"#, "no vertex has the id");
    job.refuses(r#"print edge(merge_ends(read_graph("a.geojson"), 2), "2")"#, "no edge has the id");
}

#[test]
fn numbers_stay_as_they_were_when_the_graph_is_mended() {
    let file = "x1,y1,x2,y2\n0,0,0,0\n0,0,1000,0\n1003,0,3000,0\n";
    let script = "print G
        let H = merge_ends(G, 5)
        assert length(edge(H, 3)) == 1997 and x(vertex(H, 4)) == 3000 and x(vertex(H, 3)) == 1000";
    let (code, printed, notes) = with_file("a.csv", file, "", script).output("", "");
    assert_eq!(code, Some(0), "{notes}");
    assert!(printed.contains("nearest gap 3"), "{printed}");
    assert!(notes.contains("1 vertex merged into others") && notes.contains("widest gap was 3"), "{notes}");
}

#[test]
fn whole_ids_with_a_decimal_point_are_one_id() {
    let script = "assert count(vertices(G)) == 5 and count(components(G)) == 1
        assert distance(G, vertex(G, 1))(vertex(G, \"3\")) == 3";
    let file = "up,down,length\n1,2.0,1\n2,3.0,2\n3,3.1,2\n3.1,3.10,1\n";
    with_file("a.csv", file, r#", from = "up", to = "down""#, script).run("");
}

#[test]
fn opposite_edges_are_one_only_if_they_are_alike() {
    let keys = r#"<key id="x" attr.name="Longitude" attr.type="double"/><key id="y" attr.name="latitude" attr.type="double"/>
        <key id="w" attr.name="osmid"/><key id="r" attr.name="reversed"/><key id="i" attr.name="id"/>"#;
    let nodes = r#"<node id="a"><data key="x">0</data><data key="y">0</data></node>
        <node id="b"><data key="x">1</data><data key="y">0</data></node>"#;
    let file = |there: &str, back: &str| {
        let edges = format!(
            r#"<edge source="a" target="b" id="0">{there}</edge><edge source="b" target="a" id="0">{back}</edge>"#
        );
        graphml(keys, &format!("{nodes}{edges}"))
    };
    let street = file(
        r#"<data key="w">[1, 2]</data><data key="r">False</data>"#,
        r#"<data key="w">[2, 1]</data><data key="r">True</data>"#,
    );
    let (code, _, notes) =
        with_file("a.graphml", &street, "", "assert abs(length(G) - 111319.49) < 0.01").output("", "");
    assert!(code == Some(0) && notes.contains("1 edge stored once for each direction"), "{notes}");
    let pipes = file(r#"<data key="i">P1</data>"#, r#"<data key="i">P2</data>"#);
    with_file("a.graphml", &pipes, "", "assert count(edges(G)) == 2 and length(edge(G, \"P2\")) > 0").run("");
}

#[test]
fn long_ids_of_a_morphology_stay_apart() {
    let file = "720575940612345601 1 0 0 0 1 -1\n720575940612345602 3 1 0 0 1 720575940612345601\n";
    with_file("a.swc", file, "", "assert x(vertex(G, \"720575940612345602\")) == 1").run("");
}

#[test]
fn gmsh_entities_may_list_embedded_ones() {
    let job = Job::new("let M = read_mesh(\"a.msh\")\nprint M\nassert integral(field(1, M)) == 0.5");
    job.write(
        "a.msh",
        "$MeshFormat\n4.2 0 8\n$EndMeshFormat\n$PhysicalNames\n1\n1 7 \"left\"\n$EndPhysicalNames\n\
         $Entities\n0 2 0 0\n1 0 0 0 1 0 0 0 2 1 -2 1 0 9\n2 0 0 0 0 1 0 1 7 2 3 -1 0\n$EndEntities\n\
         $Nodes\n1 3 1 3\n2 1 0 3\n1\n2\n3\n0 0 0\n1 0 0\n0 1 0\n$EndNodes\n\
         $Elements\n2 2 1 2\n1 2 1 1\n1 3 1\n2 1 2 1\n2 1 2 3\n$EndElements\n",
    );
    assert!(job.run("").contains("\"left\""));
}

#[test]
fn ids_that_are_one_number_stay_apart_and_come_back() {
    let file = "id,from,to,wkt\n1.1,a,b,\"LINESTRING (0 0,500 0)\"\n1.10,b,c,\"LINESTRING (500 0,1200 0)\"\n";
    let script = r#"let T = read_table("t.csv")
        assert lengths(edge(G, T.edge))[1] == 700
        print join(table(edges(G)), T, by = "edge")
        save G to "b.gpkg"
        assert x(vertex(read_graph("b.gpkg", from = "from", to = "to"), "c")) == 1200"#;
    let job = with_file("a.csv", file, "", script);
    job.write("t.csv", "edge,laid\n1.10,1999\n");
    assert_eq!(job.run("").matches("1999").count(), 1);
    job.refuses(r#"print edge(read_graph("a.csv"), read_table("t.csv").edge[1])"#, "whether the id `1.10`");
}
