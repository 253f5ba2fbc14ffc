//! `duration_cost`, on Gaussians and on lengths of one's own.

use std::collections::HashMap;

use crate::scratch::Scratch;

fn rows(csv: &str) -> Vec<HashMap<String, String>> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

#[test]
fn a_row_describes_the_whole_model() {
    let line = "duration_cost --csv --pairs 10:1,4:9 --segments 3 --frames 50";
    let rows = rows(&Scratch::new().run(line, 0).out);
    let cells = |row: usize| {
        ["model", "mean", "sigma", "states", "frames"].map(|name| rows[row][name].as_str())
    };
    assert_eq!(cells(2), ["csdm", "10", "1", "27", "50"]);
    assert_eq!(cells(6), ["csdm", "4", "9", "3", "50"]);
}

#[test]
fn lengths_come_from_a_column_or_from_labels() {
    let scratch = Scratch::new();
    scratch.write("bare.csv", "4\n4\n6\n10\n");
    scratch.write(
        "saved.csv",
        "Wrens;\r\nBird;Frames\r\na;4\r\n;\r\nb;4\r\nc;6,0\r\nd;10\r\n",
    );
    scratch.write(
        "a.txt",
        "0\t0.04\ta\n1\t1.04\ta\n2\t2.5\tb\n3\t3.06\ta\n4\t4.1\ta\n",
    );
    for source in ["bare.csv", "saved.csv --plot fits.png", "a.txt --label a"] {
        let printed = scratch.run(
            &format!("duration_cost --csv --segments 1 --durations {source}"),
            0,
        );
        let rows = rows(&printed.out);
        let found = [0, 1].map(|row| rows[row]["log_likelihood"].parse::<f64>().unwrap());
        // A geometric distribution of mean 6, and the histogram.
        let expected = [20.0 * (5.0f64 / 6.0).ln() - 4.0 * 6f64.ln(), -(64f64.ln())];
        assert!(
            (found[0] - expected[0]).abs() + (found[1] - expected[1]).abs() < 1e-12,
            "{source}"
        );
        assert!(printed.errors.contains("suits these lengths"));
    }
    assert!(scratch.has_picture("fits.png"));
}

#[test]
fn a_row_with_no_length_is_named_and_the_others_are_counted() {
    let scratch = Scratch::new();
    scratch.write("gaps.csv", "bird,frames\na,4\nb,\nc,6\nd,NA\n\ne,9\n");
    let words = ["gaps.csv:3", "1 more", "3 lengths"];
    scratch.says("duration_cost --segments 1 --durations gaps.csv", 0, &words);
}

#[test]
fn a_bad_length_is_named_with_its_line() {
    let scratch = Scratch::new();
    for (text, words) in [
        ("frames\n4\n0.25\n", ["bad.csv:3", "--frame-rate"]),
        ("frames\n4\n0\n", ["bad.csv:3", "from 1 to"]),
        ("frames\n400\n1.000\n", ["bad.csv:3", "thousands"]),
        ("frames\nabout 4\n5\n", ["bad.csv:2", "not a number"]),
        (
            "bird,frames\na,1\nb,2\nc,3\nd,4\nTotal,10\n",
            ["bad.csv:6", "sum"],
        ),
        ("bird,size\nwren,4\n", ["bad.csv", "--column"]),
    ] {
        scratch.write("bad.csv", text);
        scratch.says("duration_cost --durations bad.csv", 1, &words);
    }
}
