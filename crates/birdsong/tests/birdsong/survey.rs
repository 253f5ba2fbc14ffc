//! A survey's table, sample, precision and counts, on invented rows.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use birdsong::events::Event;
use birdsong::events::survey::{
    Activity, ActivityOptions, Findings, Run, Survey, TableOptions, Verdict, read_verdicts,
    record_path, tabulate, write_verdicts,
};
use birdsong::io::{Presence, find_recordings, parse_zone};
use birdsong::{Error, Progress};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

const AWKWARD: &str = "=owl, \"young\"\nor not";

/// Files whose text is their length in seconds. Each has an owl every 1000 s, from then on.
struct Archive(TempDir);

impl Archive {
    fn new(files: &[(&str, u32)]) -> Self {
        let archive = Self(TempDir::new().unwrap());
        for (name, seconds) in files {
            let path = archive.path("survey").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, seconds.to_string()).unwrap();
        }
        archive
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Returns how many recordings were searched.
    fn run(&self, folder: &str, table: &str, model: &str) -> birdsong::Result<usize> {
        let mut options = TableOptions::new(Run {
            model_checksum: model.into(),
            labels: vec![AWKWARD.into(), "wren".into()],
            ..Run::default()
        });
        options.zone = parse_zone("UTC").ok();
        let search = |path: &Path| {
            let seconds: u32 = fs::read_to_string(path).unwrap().parse().unwrap();
            let starts = (1000..seconds).step_by(1000).map(f64::from);
            Ok(Findings {
                events: Vec::from_iter(starts.map(|at| Event::new(at, at + 0.5, AWKWARD, 1.0))),
                seconds: seconds.into(),
                ..Findings::default()
            })
        };
        let (found, mut searched) = (find_recordings([self.path(folder)]), 0);
        let (table, recordings) = (self.path(table), &found.recordings);
        tabulate(
            table,
            recordings,
            &options,
            Progress::SILENT,
            search,
            |outcome| {
                outcome.unwrap();
                searched += 1;
            },
        )?;
        Ok(searched)
    }
}

const FILES: [(&str, u32); 4] = [
    ("marsh/20240501_013000.wav", 9000),
    ("marsh/20240503_120000.wav", 900),
    ("pond/Data/S4_20240501_235959.wav", 2500),
    ("pond/undated.wav", 1800),
];

#[test]
fn a_run_that_stops_anywhere_ends_in_the_same_files() {
    let archive = Archive::new(&FILES[1..]);
    assert_eq!(archive.run("survey", "t.csv", "a").unwrap(), 3);
    let paths = [archive.path("t.csv"), record_path(archive.path("t.csv"))];
    let read = || paths.each_ref().map(|path| fs::read(path).unwrap());
    let whole = read();
    let line_ends = |bytes: &[u8], step| {
        let ends = (1..=bytes.len()).filter(|&end| bytes[end - 1] == b'\n');
        Vec::from_iter(ends.step_by(step))
    };
    // The label takes two lines, and the recordings have 0, 2 and 1 rows.
    let (rows, records) = (line_ends(&whole[0], 2), line_ends(&whole[1], 1));
    let rows = [rows[0], rows[0], rows[2], rows[3]];
    for done in 0..3 {
        let in_table = (rows[done]..=rows[done + 1]).map(|end| [end, records[done]]);
        let in_record = (records[done]..records[done + 1]).map(|end| [rows[done + 1], end]);
        for ends in in_table.step_by(13).chain(in_record.step_by(29)) {
            (0..2).for_each(|file| fs::write(&paths[file], &whole[file][..ends[file]]).unwrap());
            assert_eq!(archive.run("survey", "t.csv", "a").unwrap(), 3 - done);
            assert_eq!(read(), whole, "{ends:?}");
        }
    }

    let is_refused = |model| {
        matches!(
            archive.run("survey", "t.csv", model),
            Err(Error::OtherRun { .. })
        )
    };
    assert!(is_refused("b") && read() == whole);
    let annotated = [&whole[0][..], b"checked in June\n"].concat();
    fs::write(&paths[0], &annotated).unwrap();
    assert!(is_refused("a") && read()[0] == annotated);
    fs::write(&paths[0], &whole[0]).unwrap();
    fs::write(archive.path("survey/pond/undated.wav"), "18000").unwrap();
    assert_eq!(archive.run("survey", "t.csv", "a").unwrap(), 1);
    assert_eq!(Survey::read([&paths[0]]).unwrap().detections.len(), 2 + 17);
}

#[test]
fn parts_join_into_the_whole_but_not_twice_or_across_models() {
    let archive = Archive::new(&FILES);
    for (folder, table, model) in [
        ("survey", "all.csv", "a"),
        ("survey/marsh", "1.csv", "a"),
        ("survey/pond", "2.csv", "a"),
        ("survey/pond", "other.csv", "b"),
    ] {
        archive.run(folder, table, model).unwrap();
    }
    let read = |names: &[&str]| Survey::read(names.iter().map(|name| archive.path(name)));
    let whole = read(&["all.csv"]).unwrap();
    let joined = read(&["1.csv", "1.recordings.csv", "2.csv"]).unwrap();
    assert_eq!((whole.detections.len(), whole.warnings.len()), (11, 0));
    assert_eq!(whole.labels, [AWKWARD, "wren"]);
    assert_eq!(
        (joined.detections, joined.recordings),
        (whole.detections, whole.recordings)
    );
    for (second, cause) in [("all.csv", "twice"), ("other.csv", "different model")] {
        let error = read(&["1.csv", second]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn sound_and_calls_are_shared_out_at_local_noon() {
    let archive = Archive::new(&FILES);
    archive.run("survey", "t.csv", "a").unwrap();
    let survey = Survey::read([archive.path("t.csv")]).unwrap();
    let nights = |label, first_hour, zone| {
        let options = ActivityOptions {
            first_hour,
            zone: parse_zone(zone).ok(),
            ..Default::default()
        };
        let activity = Activity::new(&survey, &options).unwrap();
        let counts = activity.tally(label, |slot| (slot.site, slot.date.map(|date| date.day())));
        Vec::from_iter(counts.into_iter().map(|((site, day), count)| {
            (
                site,
                day,
                count.calls,
                (3600.0 * count.hours.unwrap()).round(),
            )
        }))
    };
    let at_noon = [
        ("marsh", Some(1), 5, 5400.0),
        ("marsh", Some(3), 0, 900.0),
        ("marsh", Some(30), 3, 3600.0),
        ("pond", None, 1, 1800.0),
        ("pond", Some(1), 2, 2500.0),
    ];
    assert_eq!(nights(AWKWARD, 12, "+09:30"), at_noon);
    let at_midnight = [("pond", Some(1), 0, 1.0), ("pond", Some(2), 0, 2499.0)];
    assert_eq!(nights("wren", 0, "UTC")[3..], at_midnight);
}

/// Rows of the label `owl` in 30 files, each starting at its index, with scores of zero.
fn blank_survey(rows: usize) -> Survey {
    let folder = TempDir::new().unwrap();
    let row = |index| format!("{}.wav,pond,,{index},{index}.5,owl,0\n", index % 30);
    let text = String::from_iter((0..rows).map(row));
    let path = folder.path().join("t.csv");
    fs::write(
        &path,
        format!("file,site,time,start,end,label,score\n{text}"),
    )
    .unwrap();
    Survey::read([path]).unwrap()
}

fn index_of(verdict: &Verdict) -> usize {
    verdict.detection.start as usize
}

fn answer(verdicts: &mut [Verdict], is_call: &[bool]) {
    for verdict in verdicts {
        let answers = [Presence::Absent, Presence::Present];
        verdict.answer = Some(answers[usize::from(is_call[index_of(verdict)])]);
    }
}

#[test]
fn a_draw_has_distinct_rows_whose_weights_cover_each_side() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let all = blank_survey(400);
    for _ in 0..300 {
        let mut survey = all.clone();
        let (rows, count) = (random.random_range(0..400), random.random_range(2..80));
        survey.detections.truncate(rows);
        let shift = random.random_range(-1.2..1.2);
        (survey.detections.iter_mut())
            .for_each(|row| row.score = shift + random.random_range(-1.0..1.0));
        let mut first = survey.draw(&["owl"], count, 0.0, &[]);
        assert_eq!(first, survey.draw(&["owl"], count, 0.0, &[]));
        for side in [false, true] {
            let drawn = first
                .iter()
                .filter(|one| (one.detection.score >= 0.0) == side);
            let all = survey
                .detections
                .iter()
                .filter(|row| (row.score >= 0.0) == side);
            assert_eq!(
                drawn.flat_map(|one| one.weight).sum::<f64>(),
                all.count() as f64
            );
        }
        answer(&mut first, &[true; 400]);
        let second = survey.draw(&["owl"], count, 0.0, &first);
        let distinct: HashSet<_> = first.iter().chain(&second).map(index_of).collect();
        assert_eq!(distinct.len(), rows.min(2 * count));
        assert_eq!(distinct.len(), first.len() + second.len());
    }
}

/// `cargo test -p birdsong --test birdsong the_interval -- --nocapture` prints the figures.
#[test]
fn the_interval_holds_the_true_precision_about_95_times_in_100() {
    const TRIALS: usize = 400;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let mut coverages = BTreeMap::new();
    // The log odds of a call at a score of 0, their rise to the best score, and their spread among files.
    for (case, rows, [bias, slope, spread], answered, rounds, threshold) in [
        ("scores say nothing", 1500, [0.0, 0.0, 0.0], 50, 1, 0.0),
        ("scores say much", 1500, [-2.0, 8.0, 0.0], 50, 1, 0.0),
        ("nearly all right", 1500, [1.5, 4.0, 0.0], 50, 1, 0.0),
        ("files differ", 1500, [-1.0, 4.0, 3.0], 50, 1, 0.0),
        ("a small table", 150, [-1.0, 4.0, 0.0], 50, 1, 0.0),
        ("half kept", 1500, [-1.0, 4.0, 0.0], 25, 1, 0.0),
        ("three rounds", 1500, [-1.0, 4.0, 0.0], 50, 3, 0.0),
        ("a lower threshold", 1500, [0.0, 3.0, 0.0], 50, 1, -1.0),
    ] {
        let (mut survey, mut held, mut error) = (blank_survey(rows), 0, 0.0);
        for _ in 0..TRIALS {
            let of_file = Vec::from_iter((0..30).map(|_| spread * random.random_range(-1.0..1.0)));
            let (mut is_call, mut calls, mut detections) = (Vec::new(), 0.0, 0.0);
            for (index, row) in survey.detections.iter_mut().enumerate() {
                row.score = random.random_range(-2.0..1.0);
                let odds = f64::exp(bias + slope * row.score + of_file[index % 30]);
                is_call.push(random.random_bool(odds / (1.0 + odds)));
                calls += f64::from(is_call[index] && row.score >= threshold);
                detections += f64::from(row.score >= threshold);
            }
            let mut given: Vec<Vec<Verdict>> = Vec::new();
            for _ in 0..rounds {
                let mut round = survey.draw(&["owl"], 50, 0.0, &given.concat());
                round.truncate(answered);
                answer(&mut round, &is_call);
                given.push(round);
            }
            let found = survey.precision("owl", threshold, &given).estimate.unwrap();
            held += usize::from((found.low..=found.high).contains(&(calls / detections)));
            error += (found.value - calls / detections) / TRIALS as f64;
        }
        assert!(error.abs() < 0.02, "{case}: biased by {error}");
        coverages.insert(case, held as f64 / TRIALS as f64);
    }
    let mean = coverages.values().sum::<f64>() / coverages.len() as f64;
    println!("{coverages:#?}\nmean {mean}");
    assert!(
        coverages
            .values()
            .all(|share| (0.91..0.995).contains(share))
    );
    assert!((0.94..0.97).contains(&mean));
}

#[test]
fn verdicts_on_another_models_table_are_no_sample() {
    let mut survey = blank_survey(100);
    let mut verdicts = survey.draw(&["owl"], 20, 0.0, &[]);
    answer(&mut verdicts, &[true; 100]);
    verdicts[0].answer = Some(Presence::Unreviewed);
    verdicts.remove(1);
    let (folder, mut text) = (TempDir::new().unwrap(), Vec::new());
    write_verdicts(&mut text, &verdicts).unwrap();
    fs::write(folder.path().join("v.csv"), text).unwrap();
    let rounds = [read_verdicts(folder.path().join("v.csv")).unwrap()];
    assert_eq!(rounds[0], verdicts);

    let own = survey.precision("owl", 0.0, &rounds);
    assert_eq!(
        (own.yes, own.no, own.unsure, own.is_partial),
        (18, 0, 1, false)
    );
    // Wilson's interval for 18 of 18, where the sample is worth 1 / (1/18 - 1/100) rows.
    let low = 1.0 / (1.0 + 1.96f64.powi(2) * (1.0 / 18.0 - 0.01));
    assert!((own.estimate.unwrap().low - low).abs() < 1e-4);
    assert!(blank_survey(200).precision("owl", 0.0, &rounds).is_partial);
    survey.detections.iter_mut().for_each(|row| row.score = 2.0);
    let other = survey.precision("owl", 0.0, &rounds);
    assert_eq!((other.yes, other.estimate), (18, None));
}

#[test]
fn a_review_of_a_part_does_not_outweigh_a_review_of_the_whole() {
    // The first half of the table is all calls, and the second has none.
    let is_call = Vec::from_iter((0..2000).map(|row| row < 1000));
    let (part, whole) = (blank_survey(1000), blank_survey(2000));
    let review = |survey: &Survey, earlier: &[Verdict]| {
        let mut round = survey.draw(&["owl"], 200, 0.0, earlier);
        answer(&mut round, &is_call);
        round
    };
    let of_part = review(&part, &[]);
    let [of_whole, of_part_again] = [&whole, &part].map(|survey| review(survey, &of_part));
    for rounds in [
        [of_part.clone(), of_whole.clone()],
        [of_whole, of_part.clone()],
    ] {
        let found = whole.precision("owl", 0.0, &rounds);
        assert!(!found.is_partial && (found.estimate.unwrap().value - 0.5).abs() < 0.06);
    }
    assert!(
        whole
            .precision("owl", 0.0, &[of_part, of_part_again])
            .is_partial
    );
}
