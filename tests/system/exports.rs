use super::{FULL_DISK, Job};
use serde_json::{Value, json};

const STREETS: &str = include_str!("../scripts/data/streets.geojson");

#[test]
fn text_stays_text() {
    let job = Job::new(
        r#"# </pre><script>alert(1)</script>
        let labels = table(name = ["=1+1", "<b>&", "@a|b_c"], value = [1, -2, 3])
        save labels to "t.csv"; save labels to "t.md"; save labels to "t.tex"
        save boxplot(labels, "value", by = "name", title = "<b>&</svg>") to "f.svg"
        prior a ~ normal(0, sd = 1); observe o ~ normal(a, sd = 1)
        infer post { given o = 1 }
        save post to "r.html""#,
    );
    job.run("");
    assert_eq!(job.read("t.csv"), "name,value\n'=1+1,1\n<b>&,-2\n'@a|b_c,3\n");
    assert!(job.read("t.md").contains(r"| \<b\>\& |") && job.read("t.md").contains(r"@a\|b\_c"));
    assert!(job.read("t.tex").contains(r"$<$b$>$\& & -2"));
    let svg = job.read("f.svg");
    let picture = roxmltree::Document::parse(&svg).unwrap();
    for label in ["<b>&</svg>", "=1+1"] {
        assert!(picture.descendants().any(|node| node.text() == Some(label)), "{label}");
    }
    assert!(job.read("r.html").contains("alert(1)") && !job.read("r.html").contains("<script"));
}

#[test]
fn fields_keep_the_inputs_ids_and_attributes() {
    let job = Job::new(
        r#"let depth = field(2 * x, mesh(read_graph("streets.geojson"), h = 500))
        save depth to "d.geojson"; save depth to "d.vtk"; save depth to "d.json"; save depth to "d.csv""#,
    );
    job.write("streets.geojson", STREETS);
    job.run("");
    let map: Value = serde_json::from_str(&job.read("d.geojson")).unwrap();
    let expected = json!({ "lanes": 2, "name": "<b>Main</b>", "length": 1000.0, "depth": 1000, "depth_along": [0.0, 1000.0, 2000.0] });
    assert_eq!((&map["features"][0]["id"], &map["features"][0]["properties"]), (&json!("main"), &expected));
    assert_eq!(map["crs"]["properties"]["name"], "EPSG:32632");

    let (vtk, columns): (_, Value) = (job.read("d.vtk"), serde_json::from_str(&job.read("d.json")).unwrap());
    let count = columns["depth"].as_array().unwrap().len();
    let firsts = |after: &str| -> Vec<f64> {
        let lines = vtk.lines().skip_while(|line| !line.starts_with(after)).skip(1).take(count);
        lines.map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect()
    };
    assert_eq!(firsts("POINTS").iter().map(|x| 2.0 * x).collect::<Vec<_>>(), firsts("LOOKUP_TABLE"));
    assert_eq!(job.read("d.csv").lines().nth(2), Some("500,0,,main,500,1000"));
}

#[test]
fn a_failed_write_leaves_the_old_file() {
    let model = "prior a ~ normal(0, sd = 1); observe o ~ normal(a, sd = 1); infer post { given o = 1 }";
    for (value, name, inner) in [("1..9999", "v.csv", "v.csv"), ("post", "p.zarr", "p.zarr/posterior/a/c/0/0")] {
        let job = Job::new(&format!("{model}\nsave {value} to \"out/{name}\""));
        job.run("");
        let content = || std::fs::read(job.path("out").join(inner)).unwrap();
        let (before, (status, _, notes)) = (content(), job.output(FULL_DISK, "--seed 1"));
        assert!(status == Some(1) && notes.contains("cannot be written"), "{notes}");
        assert!(content() == before && job.files("out").len() == 1);
    }
}
