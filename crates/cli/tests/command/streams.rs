//! `-` as the recording.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::scratch::{OWL, Scratch};

/// Two minutes of an owl as a recorder pipes them: of unknown length, and cut within a sample.
fn stream(scratch: &Scratch) -> Vec<u8> {
    scratch.record("owl.wav", OWL, 1);
    let clip = scratch.read("owl.wav");
    let mut bytes = [&clip[..44], &clip[44..].repeat(40), &[1]].concat();
    bytes[4..8].fill(0xff);
    bytes[40..44].fill(0xff);
    bytes
}

#[test]
fn rows_come_out_while_the_stream_runs_and_are_those_of_the_file() {
    for task in ["spot", "transcribe", "identify"] {
        let scratch = Scratch::new().with_model(task);
        let bytes = stream(&scratch);
        let mut command = scratch.command(&format!("{task} {task}.model -"));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap);
        let (early, late) = bytes.split_at(bytes.len() / 4);
        pipe.write_all(early).unwrap();
        assert_eq!(lines.next().unwrap(), "start,end,label,score");
        let first = lines.next().unwrap();
        pipe.write_all(late).unwrap();
        drop(pipe);
        let rows = Vec::from_iter([first].into_iter().chain(lines));
        assert!(child.wait().unwrap().success());

        scratch.write("owl.wav", bytes);
        let (output, name, column) = match task {
            "identify" => ("--table t.csv", "t.csv", 3),
            _ => ("--out . --format csv", "owl.csv", 0),
        };
        scratch.run(&format!("{task} {task}.model owl.wav {output}"), 0);
        let text = scratch.text(name);
        let start = |row: &str, column| row.split(',').nth(column).unwrap().parse::<f64>().unwrap();
        assert_eq!(rows.len(), text.lines().count() - 1, "{task}");
        for (live, stored) in rows.iter().zip(text.lines().skip(1)) {
            assert!(
                (start(live, 0) - start(stored, column)).abs() < 1e-4 && live.contains(",owl,"),
                "{live}"
            );
        }
    }
}

#[test]
fn a_stream_goes_into_other_outputs_but_is_never_taken_for_an_earlier_one() {
    let scratch = Scratch::new().with_model("spot");
    scratch.record("owl.wav", OWL, 1);
    for (output, name) in [
        ("--out found", "found/stdin.txt"),
        ("--table t.csv", "t.csv"),
    ] {
        let run = || {
            let mut command = scratch.command(&format!("spot spot.model - {output}"));
            command
                .stdin(std::fs::File::open(scratch.path("owl.wav")).unwrap())
                .output()
                .unwrap()
        };
        let first = run();
        assert!(first.status.success() && first.stdout.is_empty());
        assert_eq!(run().status.code(), Some(1));
        assert_eq!(scratch.text(name).matches("owl").count(), 3);
    }
    scratch.says("spot spot.model - owl.wav", 2, &["only recording"]);
    scratch.says("spot spot.model -", 1, &["stdin: "]);
}
