//! The files of a study do not depend on how its work is split.

use super::Job;

/// The first combination ends long after the others, and the last one saves under a name of its own.
const ONE_NAME: &str = r#"
prior a ~ normal(0, sd = 1)
observe o ~ normal(a, sd = 1)
study s for k in 1..5 {
  infer post { given o = k; using pcn(steps = if k == 1 then 1e6 else 100, chains = 1) }
  save k to (if k == 5 then "other.json" else if k == 4 then "./k.json" else "k.json")
  save post to "p.zarr"
}
print mean(read_posterior("p.zarr").a)
"#;

#[test]
fn one_name_gets_the_last_combinations_file() {
    let job = Job::new(ONE_NAME);
    let expected = job.run("--threads 1");
    let is_last = |arguments: &str| {
        assert_eq!(job.run(arguments), expected, "{arguments}");
        assert_eq!(job.read("k.json"), "4\n", "{arguments}");
    };
    is_last("--threads 3");
    is_last("--threads 3 --checkpoint kept");
    is_last("--threads 1 --checkpoint kept");
    job.write("k.json", "7\n");
    job.shell("rm -r p.zarr");
    is_last("--threads 3 --checkpoint kept");

    job.shell("rm -r k.json p.zarr kept");
    for shard in [2, 1, 3, 3] {
        job.run(&format!("--checkpoint kept --shard {shard}/3"));
    }
    assert_eq!(job.read("k.json"), "4\n");
    is_last("--checkpoint kept");
}

#[test]
fn a_combination_reads_back_its_own_file() {
    let job = Job::new(
        r#"study s for k in 1..12 {
          save table(k = [k, k]) to "t.csv"
          let back = read_table("t.csv")
          record seen = back.k[1]
        }
        assert s.seen == s.k
        assert read_table("t.csv").k == 12"#,
    );
    for arguments in ["--threads 4", "--threads 4", "--checkpoint kept", "--checkpoint kept"] {
        job.run(arguments);
    }
}

#[test]
fn no_combination_saves_over_the_input_of_a_later_one() {
    let job = Job::new(
        r#"fn load(n) = read_table(text(n) + ".csv")
        study s for k in 1..2 { let next = k + 1; save load(k) to text(next) + ".csv" }"#,
    );
    job.write("1.csv", "size\n1\n");
    job.write("2.csv", "size\n2\n");
    for arguments in ["--threads 1", "--checkpoint kept --shard 1/2"] {
        assert!(job.output("", arguments).2.contains("2.csv is an input"));
        assert_eq!(job.read("2.csv"), "size\n2\n");
    }
}
