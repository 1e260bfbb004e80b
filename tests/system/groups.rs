//! Groups find their effects by label.

use super::Job;

const TABLES: &str = r#"
let soils = table(soil = ["clay", "sand", "loam", "sand"], value = [10, 20, 30, 20])
let plots = table(soil = ["loam", "clay", "loam"])
let seen = groups(soils, "soil")
let asked = groups(plots, "soil")
fn right(values) = max(abs(values - [30, 10, 30])) < 0.1
"#;
const MODEL: &str = r#"
prior effect ~ normal(0, sd = 100, size = 3)
let doubled = 2 * effect
observe reading ~ normal(effect[seen], sd = 0.01)
infer post { given reading = soils.value }
"#;

fn passes(script: &str) -> Job {
    let job = Job::new(&format!("{TABLES}{script}"));
    job.run("");
    job
}

#[test]
fn draws_summaries_formulas_and_states_match_by_label() {
    passes(&format!(
        r#"{MODEL}
        assert asked == [1, 2, 1] and abs(mean(post.effect) - [10, 20, 30]) < 0.1
        assert right(mean(post.effect[asked])) and right(mean(post.effect)[asked])
        assert right(mean(post.doubled[asked]) / 2) and right(log(exp(quantile(post.effect, 0.5)))[asked])
        assert right(draw(post.effect, 1)[asked]) and right(table(e = post.effect).e_mean[asked])
        let predicted = effect[asked]
        assert right(mean(post.predicted)) and right(evaluate(doubled, effect = [5, 10, 15])[asked])
        let truth = simulate(effect = [10, 20, 30])
        assert right(truth.effect[asked]) and truth.effect[asked[1]] == 30
        assert truth.effect[groups(filter(soils, soils.value > 15), "soil")] == [20, 30, 20]
        assert truth.effect[concat(asked, seen)] == [30, 10, 30, 10, 20, 30, 20]
        assert right(truth.effect[table(plots, g = asked).g])
        study s for k in [2, 3] {{ record v = truth.effect[groups(filter(soils, [k]), "soil")][1] }}
        assert s.v == [20, 30]"#
    ));
}

#[test]
fn effects_that_are_built_from_parts_match_by_label() {
    passes(
        r#"prior base ~ normal(0, sd = 100)
        prior rest ~ normal(0, sd = 100, size = 2)
        observe coded ~ normal(base + concat(0, rest)[seen], sd = 0.01)
        prior z ~ normal(0, sd = 1, size = 3)
        observe scaled ~ normal((15 + 100 * z)[seen], sd = 0.01)
        infer post { given coded = soils.value, scaled = soils.value }
        assert right(mean(post.base) + concat(0, mean(post.rest))[asked])
        assert right(15 + 100 * mean(post.z[asked]))"#,
    );
}

#[test]
fn known_vectors_match_by_label() {
    passes(
        r#"let known = [10, 20, 30]
        assert known[seen] == soils.value and right(known[asked]) and right((2 * known)[asked] / 2)
        assert known[groups(table(crop = ["rye", "oat"]), "crop")] == [10, 20]
        assert right(summarise(soils, by = "soil").value_mean[asked])"#,
    );
}

#[test]
fn a_stored_posterior_keeps_its_levels() {
    let job = passes(&format!("{MODEL}save post to \"p.zarr\""));
    job.write("job.kh", r#"save read_posterior("p.zarr") to "q.zarr""#);
    job.run("");
    let back = format!("{TABLES}let back = read_posterior(\"q.zarr\")\n");
    job.write(
        "job.kh",
        &format!("{back}assert right(mean(back.effect[asked])) and right(mean(back.doubled)[asked] / 2)"),
    );
    job.run("");
    job.refuses(&format!("{back}print back.effect[groups(table(soil = [\"peat\"]), \"soil\")]"), "\"peat\"");
}

#[test]
fn a_level_that_was_never_seen_is_named() {
    let job = Job::new("");
    let peat = r#"groups(table(soil = ["clay", "peat"]), "soil")"#;
    for model in [MODEL.to_string(), MODEL.replace("size = 3", "size = 4")] {
        for vector in ["post.effect", "mean(post.effect)", "simulate().effect"] {
            job.refuses(&format!("{TABLES}{model}print {vector}[{peat}]"), "\"peat\" of `soil` was never seen");
        }
    }
    job.refuses(&format!("{TABLES}{MODEL}let more = effect[{peat}]"), "\"peat\" of `soil` was never seen");
    job.refuses(&format!("{TABLES}{}", MODEL.replace("size = 3", "size = 2")), "\"loam\"");
}

#[test]
fn a_second_table_may_fill_spare_entries_and_other_effects_are_apart() {
    passes(
        r#"let zeros = [0, 0, 0]
        prior effect ~ normal(zeros, sd = 100)
        prior other ~ normal(zeros, sd = 100)
        let sands = table(soil = ["sand", "loam"])
        observe first ~ normal(effect[asked], sd = 0.01)
        observe second ~ normal(effect[groups(sands, "soil")], sd = 0.01)
        observe third ~ normal(other[groups(table(soil = ["peat", "silt"]), "soil")], sd = 0.01)
        infer post { given first = [30, 10, 30], second = [20, 30], third = [1, 2] }
        assert abs(mean(post.effect[seen]) - soils.value) < 0.1
        assert abs(mean(post.other[[1, 2]]) - [1, 2]) < 0.1"#,
    );
}

#[test]
fn numbers_and_several_columns_match_however_they_are_written() {
    let job = Job::new(
        r#"let known = [10, 20]
        assert known[groups(read_table("a.csv"), ["site", "depth"])] == [10, 20]
        assert known[groups(read_table("b.csv"), ["depth", "site"])] == [20, 10]"#,
    );
    job.write("a.csv", "site,depth\n1,2\n2,1\n");
    job.write("b.csv", "Site,Depth\n2,1.0\n1,2.0\n");
    job.run("");
}
