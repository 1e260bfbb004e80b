//! `save` loses nothing but its own earlier output.

use super::Job;
use std::os::unix::fs::MetadataExt;

const DATA: &str = "size\n3\n";
const POSTERIOR: &str = "prior a ~ normal(0, sd = 1); infer post {}";

#[test]
fn an_input_is_never_replaced_under_any_name() {
    let job = Job::new("");
    job.write("data.csv", DATA);
    job.write("library.txt", "let three = 3");
    job.shell("mkdir sub; ln -s data.csv soft.csv; ln data.csv hard.csv; ln -s . here; ln -s job.kh script.txt");
    for name in ["data.csv", "./sub/../data.csv", "absent/../data.csv", "soft.csv", "hard.csv", "here/data.csv"] {
        job.refuses(&format!("let T = read_table(\"data.csv\"); save T to \"{name}\""), "is an input");
    }
    for script in [
        r#"save read_table("soft.csv") to "data.csv""#,
        r#"save "" to "script.txt""#,
        r#"use "library.txt"; save "" to "library.txt""#,
        r#"study s for n in ["data"] { record v = count(read_table(n + ".csv")) }; save s to "data.csv""#,
        r#"study s for k in [1] { save read_table("data.csv") to "data.csv" }"#,
    ] {
        job.refuses(script, "is an input");
    }
    assert_eq!([job.read("data.csv"), job.read("library.txt")], [DATA, "let three = 3"]);

    job.write("job.kh", &format!("{POSTERIOR}; save post to \"p.zarr\""));
    job.run("");
    job.refuses(r#"save read_posterior("p.zarr") to "p.zarr""#, "is an input");
    job.refuses(r#"save read_posterior("p.zarr") to "p.zarr/zarr.json""#, "is an input");
}

#[test]
fn an_input_of_a_row_from_the_checkpoints_is_kept_too() {
    let job =
        Job::new(r#"study s for n in ["data"] { record v = count(read_table(n + ".csv")) }; save s to "data.csv""#);
    job.write("data.csv", DATA);
    for _ in 0..2 {
        assert!(job.output("", "--checkpoint kept").2.contains("is an input"));
    }
    assert_eq!(job.read("data.csv"), DATA);
}

#[test]
fn a_script_may_read_back_and_replace_what_it_saved() {
    let job = Job::new(
        r#"save table(v = [1, 2]) to "t.csv"
        save table(v = 2 * read_table("t.csv").v) to "t.csv"
        print read_table("t.csv").v"#,
    );
    assert_eq!([job.run(""), job.run("")], ["[2, 4]\n"; 2]);
}

#[test]
fn what_is_protected_or_no_plain_file_is_left() {
    let job = Job::new(&format!("{POSTERIOR}; save post to \"p.zarr\"; save post to \"q.zarr\""));
    job.run("");
    job.write("kept.csv", DATA);
    job.shell("chmod a-w kept.csv p.zarr q.zarr/posterior/a/c/0/0; ln -s kept.csv link.csv; mkfifo pipe.csv");
    for name in ["kept.csv", "link.csv", "p.zarr", "q.zarr"] {
        job.refuses(&format!("{POSTERIOR}; save post to \"{name}\""), "write-protected");
    }
    job.refuses(r#"save 1 to "pipe.csv""#, "not a plain file");
    assert_eq!(job.read("kept.csv"), DATA);
    job.shell("chmod u+w p.zarr");
}

#[test]
fn saving_writes_through_links() {
    let links = ["old.json", "chain.json", "new.json", "p.zarr", "folder"];
    let job = Job::new(&format!(
        r#"{POSTERIOR}; save 1 to "chain.json"; save 2 to "new.json"; save post to "p.zarr/"; save 3 to "folder/f.json""#
    ));
    job.shell(
        "mkdir real; echo 0 > real/old.json; ln -s real/old.json old.json; ln -s old.json chain.json
         ln -s real/new.json new.json; ln -s real/p.zarr p.zarr; ln -s real/folder folder; ln -s loop.json loop.json",
    );
    // The links dangle in the first run, and not in the second.
    for _ in 0..2 {
        job.run("");
        assert!(links.iter().all(|link| job.path(link).is_symlink()));
        let saved = ["real/old.json", "real/new.json", "real/folder/f.json"].map(|name| job.read(name));
        assert_eq!(saved, ["1\n", "2\n", "3\n"]);
        assert!(job.path("real/p.zarr/zarr.json").is_file());
    }
    job.refuses(r#"save 1 to "loop.json""#, "form a loop");
}

#[test]
fn the_draft_of_a_killed_run_is_cleared_and_a_live_one_is_not() {
    // A combination keeps a draft of what it may read back, here while it waits for the pipe.
    let job = Job::new(r#"study s for k in [1] { save k to "out/k.json"; record v = count(read_table("pipe.csv")) }"#);
    job.shell("mkfifo pipe.csv");
    let mut child = job.command("", "").spawn().unwrap();
    let _pipe = std::fs::File::options().write(true).open(job.path("pipe.csv")).unwrap();
    job.write("job.kh", r#"save 2 to "out/k.json""#);
    job.run("");
    let while_alive = job.files("out").len();
    child.kill().and_then(|()| child.wait()).unwrap();
    job.write("out/.kirch-draft-AbC123", "half a file");
    job.run("");
    assert_eq!([while_alive, job.files("out").len()], [2, 1]);
}

#[test]
fn a_store_that_a_kill_left_aside_returns() {
    let job = Job::new(r#"save 1 to "out/k.json""#);
    job.shell("d=out/.kirch-draft-AbC123; mkdir -p $d/replaced/p.zarr; touch $d/lock $d/replaced/p.zarr/zarr.json");
    job.run("");
    assert!(job.path("out/p.zarr/zarr.json").exists() && job.files("out").len() == 2);
}

#[test]
fn the_repl_replaces_only_a_session_that_it_saved_and_does_not_import() {
    let job = Job::new("");
    job.repl("let a = 1\n:save s.kh");
    assert_eq!(job.repl(":load s.kh\nlet b = 2\n:save s.kh").1, "");
    let saved = job.read("s.kh");
    assert!(job.repl("use \"s.kh\"\n:save s.kh").1.contains("is an input"));
    assert_eq!(job.read("s.kh"), saved);
    job.write("s.kh", &(saved + "# my note\n"));
    assert!(job.repl(":save s.kh").1.contains("has changed"));
    assert!(job.read("s.kh").contains("my note"));
}

#[test]
fn an_example_that_is_there_already_is_not_written_again() {
    let job = Job::new("");
    let write = format!("'{}' examples river > /dev/null", super::KIRCH);
    job.shell(&write);
    let inode = || job.path("river.kh").metadata().unwrap().ino();
    let before = inode();
    job.shell(&format!("chmod a-w river.kh; {write}"));
    assert_eq!(inode(), before);
}
