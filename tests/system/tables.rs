//! Tables as users have them: what is read, what is said about it, and what is refused.

use super::{Job, session};

/// Runs `statements` on the file, read as `T` with `arguments`.
fn read(content: impl AsRef<[u8]>, arguments: &str, statements: &str) -> (Option<i32>, String) {
    let job = Job::new(&format!("let T = read_table(\"t.csv\", {arguments})\n{statements}").replace(", )", ")"));
    std::fs::write(job.path("t.csv"), content).unwrap();
    let (status, _, notes) = job.output("", "");
    (status, notes)
}

const TWO_READINGS: &str = "assert count(T) == 2 and T.temp[1] == 18.5 and T.temp[2] == 17.5";

#[test]
fn what_is_not_data_is_passed_over_and_named() {
    let cases = [
        ("site,temp\nA,18.5\nB,17.5\nTotal,36\n", "totals or means in row 4"),
        ("site;temp\nA;18,5\nB;17,5\n\nMittelwert;18\nMax;18,5\n", "totals or means in rows 5, 6"),
        ("x,temp\n1,18.5\n2,17.5\nMean:,18\nSource: the book, page 3\n", "footer in row 5"),
        ("x,temp\nm,°C\n1,18.5\n2,17.5\n", "units in row 2"),
        ("site,temp\n,-\nA,18.5\nB,17.5\n```\n", "units in row 2"),
        ("x,temp\n# new logger\nm,K\n1,18.5\n2,17.5\n", "units in row 3"),
        ("site,temp\nA,18.5\nB,17.5\nTotal,\n", "footer in row 4"),
        ("site,temp\n,[whatever]\nA,18.5\nB,17.5\n", "units in row 2"),
        ("# a\n# b\nsite\ttemp\n5s\t14n\nA\t18.5\nB\t17.5\n", "units in row 4"),
        (
            "\"TOA5\",\"mill\",1234\n\"TIMESTAMP\",\"RECORD\",\"temp\"\n\"TS\",\"RN\",\"Deg C\"\n\"\",\"\",\"Avg\"\n\
             \"2024-01-01 00:00:00\",1,18.5\n\"2024-01-01 01:00:00\",2,17.5\n",
            "units in rows 3, 4",
        ),
        ("x,temp\n1,18.5\n# moved, by 2\n#2,99\n3,17.5\n", "comment in rows 3, 4"),
        ("x,temp,note\n1,18.5\n2,17.5,new\n", "short row 2"),
        ("site,temp\nA,18.5\nB,17.5\n\nChecked\n", "footer in row 5"),
        ("site,temp\nA,18.5\nB,17.5\nSource: field book,\n", "footer in row 4"),
        ("site,temp\nA,18.5\nsite,temp\nB,17.5\n", "header again in row 3"),
        ("\"x\" \"temp\"\n\"1\" 4 18.5\n\"2\" 5 17.5\n", "row names"),
        ("\"temp\"\n\"a\",18.5\n\"b\",17.5\n", "row names"),
        ("Station:,Mill\nNumber:,12\n\nsite,temp\nA,18.5\nB,17.5\n", "2 rows above the header"),
        ("Readings\nof May\nby us\nsite,temp\nA,18.5\nB,17.5\n\nthe end\n", "3 rows above the header"),
        ("sep=;\nsite;temp\nA;18,5\nB;17,5\n", "1 row above the header"),
        ("Readings of May\n\ntemp\n18.5\n17.5\n", "1 row above the header"),
        ("x,x,temp\n1,2,18.5\n3,4,17.5\n", "numbered `_1`"),
    ];
    for (content, note) in cases {
        let (status, notes) = read(content, "", TWO_READINGS);
        assert!(status == Some(0) && notes.contains(note) && notes.lines().count() == 1, "{content}gave {notes}");
    }
}

#[test]
fn ordinary_files_are_read_without_a_word() {
    let cases = [
        "temp\n18,5\n17,5\n",
        "# x temp\n1 18.5\n2 17.5\n",
        "# x,temp\n1,18.5\n2,17.5\n",
        "#,temp\n1,18.5\n2,17.5\n",
        ",temp\n0,18.5\n1,17.5\n",
        "note,temp\na;b,18.5\nc;d,17.5\n",
        "note,temp\n\"a, b, c\nd, e, f\ng\",18.5\n5\" pipe,17.5\n",
        "what,temp\nNitrate,18.5\nTotal nitrogen,17.5\n",
        "who,temp\nAnn,18.5\nMax,17.5\n",
        "site,2019,2020,temp\nA,1,2,18.5\nB,3,4,17.5\n",
        "x,temp\r\r\n1,18.5\r\r\n2,17.5\r\r\n",
        "x,temp\r1,18.5\r2,17.5",
    ];
    for content in cases {
        assert_eq!(read(content, "", TWO_READINGS), (Some(0), String::new()), "{content}");
    }
}

#[test]
fn what_is_unclear_is_refused_and_the_named_argument_settles_it() {
    let cases = [
        ("A,18.5\nB,17.5\n", "header = 0", "assert count(T) == 2 and T.column_2[1] == 18.5"),
        ("A,n.d.,1\nB,17.5,2\n", "header = 0", "assert count(T) == 2"),
        ("Station,Mill\nNumber,12\n\nsite,temp\nA,18.5\nB,17.5\n", "header = 4", TWO_READINGS),
        ("site,10,20\nA,1,2\n", "header = 1", "assert count(T) == 1"),
        ("site,temp,depth at the site\nA,dry,dry bed\nB,1,2\n", "header = 1", "assert count(T) == 2"),
        ("site,temp\nA,18.5\nB,17.5\nTotal,99\n", "totals = \"drop\"", TWO_READINGS),
        ("site,temp\nA,18.5\nB,17.5\n,36\n", "totals = \"drop\"", TWO_READINGS),
        ("site,temp\nA,1\nB,2\nSubtotal,3\nC,4\n", "totals = \"keep\"", "assert count(T) == 4"),
        ("lon;temp\n7.51;1,125\n7.52;2\n", "decimal = \",\"", "assert T.temp[1] == 1.125 and T.lon[1] == 7.51"),
        ("x,temp\n1,1,18.5\n2,2,17.5\n", "row_names = true", TWO_READINGS),
        ("site,temp\nname,warmth\nA,18.5\nB,17.5\n", "units = 1", "assert sum(T.temp) == 36"),
    ];
    for (content, argument, check) in cases {
        let (status, notes) = read(content, argument, check);
        assert_eq!(status, Some(0), "{content}gave {notes}");
        let (name, _) = argument.split_once(" = ").unwrap();
        let (status, notes) = read(content, "", check);
        assert!(status == Some(1) && notes.contains(&format!("`{name} = ")), "{content}gave {notes}");
    }
}

#[test]
fn rows_that_would_be_lost_or_shifted_are_refused() {
    let cases = [
        ("x,note\n1,\"open\n2,b\n", "row 2: a quote"),
        ("x,note,y\n1,\"open,1\n2,\"b\",2\n", "row 2: a quote"),
        ("x,note,y\n1,a,1\n2,\",2\n3,\",3\n", "row 3: a quote"),
        ("x,temp\n1,18.5\n2,17,5\n", "row 3, has 3 cells"),
        ("x y temp\n1 2 18.5\n3 17.5\n", "which cell is empty"),
        ("x\0,\0y\0", "utf-16le"),
        ("\n \n", "is empty"),
    ];
    for (content, cause) in cases {
        let (status, notes) = read(content, "", "");
        assert!(status == Some(1) && notes.contains(cause), "{content}gave {notes}");
    }
}

#[test]
fn missing_values_keep_their_rows() {
    let check = "assert count(T) == 4 and sum(present(T.temp)) == 2 and T.temp[3] == 2";
    let cases = [
        ("temp\n1\n\n2\n\"\"\n", ""),
        ("x,temp\n1,NaN\n2,1\n3,2\n4,nan\n", ""),
        ("x,temp\n1,1\n-,-\n3,2\n4\n", ""),
        ("x,temp\n1,ice\n2,1\n3,2\n4,-9999.0\n", "missing = [\"ice\", \"-9999\"]"),
        ("site,temp,depth at the site\nA,n.d.,n.d.\nB,1,1\nC,2,2\nD,,\n", "missing = \"n.d.\""),
    ];
    for (content, arguments) in cases {
        let (status, notes) = read(content, arguments, check);
        assert_eq!(status, Some(0), "{content}gave {notes}");
    }
}

#[test]
fn bytes_are_decoded_as_stated() {
    let check = "assert all(T.site == \"Mühle\")";
    let utf16: Vec<u8> = "\u{feff}site\ttemp\r\nMühle\t1\r\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_eq!(read(utf16, "", check).0, Some(0));
    let latin = b"site,temp\nM\xfchle,1\n";
    assert_eq!(read(latin, "encoding = \"windows-1252\"", check).0, Some(0));
    let (status, notes) = read(latin, "", check);
    assert!(status == Some(1) && notes.contains("line 2") && notes.contains("`encoding = "), "{notes}");
}

#[test]
fn reading_takes_at_most_five_times_the_file() {
    let rows = ["7,1,0,3\n", "1\n", "12.5,A,2024-01-01,0.25\n", "1,\"a\nb\",2.5,3\n"];
    for row in rows {
        let header = ["a", "b", "c", "d"][..row.split(',').count()].join(",");
        let content = format!("{header}\n{}", row.repeat(2_000_000 / row.len()));
        let job = Job::new("");
        job.write("t.csv", &content);
        let script = format!("let T = read_table({:?})", job.path("t.csv"));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let peak = pool.install(|| {
            let mut session = session();
            allocation_counter::measure(|| session.run("script", &script).unwrap()).bytes_max
        });
        assert!((content.len()..=5 * content.len()).contains(&(peak as usize)), "{row}: {peak}");
    }
}
