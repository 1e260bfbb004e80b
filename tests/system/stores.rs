//! Posterior stores: their checksums, their older format, and when they may be replaced.

use super::Job;

const SAVE: &str = r#"prior a ~ normal(0, sd = 1); observe o ~ normal(a, sd = 1); infer post { given o = 1 }
    save post to "p.zarr""#;
const READ: &str = r#"print mean(read_posterior("p.zarr").a)"#;
const CHUNK: &str = "p.zarr/posterior/a/c/0/0";

fn saved() -> Job {
    let job = Job::new(SAVE);
    job.run("");
    job
}

fn of_first_format() -> Job {
    let job = Job::new(SAVE);
    job.shell(&format!("cp -R '{}/tests/system/data/format_1.zarr' p.zarr", env!("CARGO_MANIFEST_DIR")));
    job.shell("chmod -R u+w p.zarr");
    job
}

fn replace_in(job: &Job, name: &str, old: &str, new: &str) {
    let text = job.read(name);
    assert!(text.contains(old), "{text}");
    job.write(name, &text.replacen(old, new, 1));
}

#[test]
fn damage_to_any_file_is_found() {
    let job = saved();
    let files = walkdir::WalkDir::new(job.path("p.zarr")).into_iter().map(|entry| entry.unwrap().into_path());
    for path in files.filter(|path| path.is_file()) {
        let whole = std::fs::read(&path).unwrap();
        let mut changed = whole.clone();
        changed[whole.len() / 2] ^= 1;
        for damaged in [changed, vec![0; whole.len()], whole[..whole.len() / 2].to_vec()] {
            std::fs::write(&path, damaged).unwrap();
            job.refuses(READ, "is damaged");
        }
        std::fs::write(&path, whole).unwrap();
    }
    job.run("");
}

#[test]
fn a_sound_chunk_of_another_store_is_found_and_kept() {
    let job = saved();
    let other = std::fs::read(job.path(CHUNK)).unwrap();
    job.run("--seed 1");
    std::fs::write(job.path(CHUNK), other).unwrap();
    job.refuses(READ, "is damaged");
    job.refuses(SAVE, "that Kirch did not make");
}

#[test]
fn a_damaged_store_can_be_saved_again() {
    let job = saved();
    job.write(CHUNK, "short");
    job.refuses(READ, "cut short");
    job.shell("rm p.zarr/posterior/chain/zarr.json");
    job.write("job.kh", &format!("{SAVE}\n{READ}"));
    job.run("");
}

#[test]
fn a_newer_store_is_neither_read_nor_replaced() {
    let job = saved();
    replace_in(&job, "p.zarr/zarr.json", "\"kirch_format\":2", "\"kirch_format\":3");
    job.refuses(READ, "format version 3");
    job.refuses(SAVE, "newer Kirch");
}

#[test]
fn a_store_of_the_first_format_opens_and_can_be_replaced() {
    let job = of_first_format();
    job.write("job.kh", r#"let old = read_posterior("p.zarr"); print mean(old.level), mean(integral(old.steps))"#);
    assert_eq!(job.run(""), "[0.241597, 1.60588] 1.84748\n");
    job.write("job.kh", SAVE);
    job.run("");
    assert!(job.path(CHUNK).exists());
}

#[test]
fn a_foreign_store_is_left() {
    let job = Job::new("");
    job.shell(r#"mkdir p.zarr; echo '{"zarr_format": 3, "node_type": "group"}' > p.zarr/zarr.json"#);
    job.refuses(SAVE, "not a store that Kirch wrote");
    assert_eq!(job.files("p.zarr").len(), 1);
}

#[test]
fn what_a_user_added_is_left() {
    for store in [saved, of_first_format] {
        for addition in ["touch notes.txt", "mkdir posterior/mine", "cp -R posterior log_likelihood", "ln -s .. up"] {
            let job = store();
            job.shell(&format!("cd p.zarr; {addition}"));
            job.refuses(SAVE, "which Kirch did not write");
        }
        for metadata in ["p.zarr/zarr.json", "p.zarr/posterior/zarr.json", "p.zarr/posterior/draw/zarr.json"] {
            let job = store();
            let mut node: serde_json::Value = serde_json::from_str(&job.read(metadata)).unwrap();
            node["attributes"]["note"] = "mine".into();
            job.write(metadata, &format!("{node:#}"));
            job.refuses(SAVE, "that Kirch did not make");
            job.write("job.kh", r#"let post = read_posterior("p.zarr")"#);
            job.run("");
        }
    }
}

#[test]
fn a_large_store_is_thinned_and_rounded_only_where_that_is_harmless() {
    let job = Job::new(
        r#"prior a ~ normal(0, sd = 1, size = 4000); observe o ~ normal(sum(a), sd = 1)
        let offset = 1e9 + a[1..200]
        infer post { given o = 1; using exact(draws = 4000) }
        save post to "p.zarr"; save all_draws(post) to "whole.zarr"
        let back = read_posterior("p.zarr")
        assert max(abs(mean(back.offset) - 1e9 - mean(back.a)[1..200])) < 1e-4
        assert abs(mean(sd(back.a)) - 1) < 0.01"#,
    );
    job.run("");
    let bytes = |array: &str| std::fs::metadata(job.path(&format!("{array}/c/0/0/0"))).unwrap().len() - 4;
    assert_eq!(bytes("whole.zarr/posterior/a"), 4000 * 4000 * 8);
    assert_eq!(bytes("p.zarr/posterior/a"), 2000 * 4000 * 4);
}
