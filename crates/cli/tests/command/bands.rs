//! Recordings, marks and models whose bands or channels differ.

use std::f32::consts::TAU;

use birdsong::io::{AudioOptions, read_audio, read_labels, write_wav};

use crate::scratch::{CALL_SECONDS, OWL, Printed, RATE, STARTS, Scratch, WREN, task_flags};

fn samples(scratch: &Scratch, name: &str, rate: u32) -> Vec<f32> {
    read_audio(scratch.path(name), AudioOptions::at_rate(rate))
        .unwrap()
        .samples
}

fn resave(scratch: &Scratch, name: &str, rate: u32) {
    write_wav(scratch.path(name), &samples(scratch, name, rate), rate).unwrap();
}

fn starts(scratch: &Scratch, name: &str) -> Vec<f64> {
    let labels = read_labels(scratch.path(name), &Default::default()).unwrap();
    labels
        .segments
        .iter()
        .map(|call| (call.start * 10.0).round() / 10.0)
        .collect()
}

#[test]
fn a_low_rate_is_scored_on_the_band_that_it_has() {
    for task in ["transcribe", "spot"] {
        let scratch = Scratch::new().with_model(task);
        scratch.record("phone.wav", OWL, 1);
        resave(&scratch, "phone.wav", 8000);
        scratch.run(&format!("{task} {task}.model phone.wav --out found"), 0);
        assert_eq!(starts(&scratch, "found/phone.txt"), STARTS, "{task}");
    }
}

#[test]
fn a_rate_too_low_for_a_class_is_refused_by_name() {
    let scratch = Scratch::new().with_model("identify");
    scratch.record_marked("marked/dawn", WREN, 1);
    scratch.record("phone.wav", WREN, 2);
    resave(&scratch, "phone.wav", 16_000);
    scratch.run("identify identify.model phone.wav", 0);
    resave(&scratch, "phone.wav", 8000);
    let words = ["phone.wav", "4000 Hz", "\"wren\""];
    scratch.says("identify identify.model phone.wav", 1, &words);
    for task in ["transcribe", "spot"] {
        scratch.run(
            &format!("train marked {} -o {task}.model", task_flags(task)),
            0,
        );
        scratch.says(
            &format!("{task} {task}.model phone.wav --out {task}"),
            1,
            &words,
        );
        assert!(!scratch.path(&format!("{task}/phone.txt")).exists());
    }
}

#[test]
fn marks_above_the_band_name_the_flag() {
    let scratch = Scratch::new();
    scratch.record_marked("marked/dusk", OWL, 1);
    // The noise of the first second, without its call, under pulses at 40 kHz.
    let noise = &samples(&scratch, "marked/dusk.wav", RATE)[..9000];
    let mut bat: Vec<f32> = noise.iter().copied().cycle().take(3 * 96_000).collect();
    for start in STARTS {
        let call = bat[(start * 96e3) as usize..]
            .iter_mut()
            .take((CALL_SECONDS * 96e3) as usize);
        for (n, sample) in call.enumerate() {
            *sample += 0.2 * (TAU * (n % 12) as f32 * 40.0 / 96.0).sin();
        }
    }
    write_wav(scratch.path("marked/dusk.wav"), &bat, 96_000).unwrap();
    scratch.write("boxed/a.txt", "0.4\t0.7\towl\n\\\t35000\t45000\n");
    scratch.write("boxed/a.wav", scratch.read("marked/dusk.wav"));
    for task in ["transcribe", "spot"] {
        let train = |folder| format!("train {folder} {} -o {task}.model", task_flags(task));
        scratch.says(&train("marked"), 1, &["\"owl\"", "--band"]);
        scratch.says(&train("boxed"), 1, &["35000-45000 Hz", "--band"]);
        scratch.run(&format!("{} --band 30000-44000", train("marked")), 0);
    }
}

#[test]
fn raven_gets_the_band_of_the_call_within_that_of_the_recording() {
    for task in ["transcribe", "spot"] {
        let scratch = Scratch::new().with_model(task);
        scratch.record("phone.wav", OWL, 1);
        resave(&scratch, "phone.wav", 8000);
        scratch.run(
            &format!("{task} {task}.model phone.wav --out found --format raven"),
            0,
        );
        let table = scratch.text("found/phone.Table.1.selections.txt");
        let first: Vec<&str> = table.lines().nth(1).unwrap().split('\t').collect();
        let [low_hz, high_hz] = [5, 6].map(|column| first[column].parse::<f64>().unwrap());
        assert!(
            (1800.0..2600.0).contains(&low_hz) && (3400.0..=4000.0).contains(&high_hz),
            "{table}"
        );
    }
}

/// Writes a 16-bit stereo WAV file.
fn write_stereo(scratch: &Scratch, name: &str, left: &[f32], right: &[f32]) {
    let frames: Vec<f32> = left
        .iter()
        .zip(right)
        .flat_map(|(&left, &right)| [left, right])
        .collect();
    write_wav(scratch.path(name), &frames, 2 * RATE).unwrap();
    let mut bytes = scratch.read(name);
    // The channels, the rate and the block size of a mono file at twice the rate.
    bytes[22] = 2;
    bytes[24..28].copy_from_slice(&RATE.to_le_bytes());
    bytes[32] = 4;
    scratch.write(name, bytes);
}

#[test]
fn labels_of_a_stereo_mix_teach_the_same_in_every_format() {
    let scratch = Scratch::new().with_model("transcribe");
    scratch.record("left.wav", OWL, 1);
    let left = samples(&scratch, "left.wav", RATE);
    let opposite: Vec<f32> = left
        .iter()
        .enumerate()
        .map(|(n, sample)| 0.01 * (n as f32).sin() - sample)
        .collect();
    let models = ["audacity", "raven"].map(|format| {
        write_stereo(&scratch, &format!("{format}/dusk.wav"), &left, &opposite);
        scratch.run(
            &format!("transcribe transcribe.model {format} --out {format} --format {format}"),
            0,
        );
        scratch.run(
            &format!("train {format} --task transcribe -o {format}.model"),
            0,
        );
        scratch.read(&format!("{format}.model"))
    });
    assert_eq!(starts(&scratch, "audacity/dusk.txt"), STARTS);
    assert!(models[0] == models[1]);
}

#[test]
fn a_mark_in_digital_silence_is_refused_with_the_remedy() {
    let scratch = Scratch::new();
    let samples = Vec::from_iter((0..48_000).map(|n| {
        if n < 12_000 {
            0.3 * (n as f32).sin()
        } else {
            0.0
        }
    }));
    birdsong::io::write_wav(scratch.path("marked/a.wav"), &samples, 24_000).unwrap();
    scratch.write("marked/a.txt", "0.1\t0.3\towl\n1\t1.2\towl\n");
    scratch.says(
        "train marked --task spot -o m",
        1,
        &["mark at 1 s", "expand"],
    );
}

#[test]
fn calls_below_the_band_are_refused_by_naming_it() {
    let scratch = Scratch::new();
    let boom = |n: i32| {
        0.3 * (n as f32 * 0.157).sin() * ((n % 4000).min(2000) as f32 * 1.571e-3).sin().powi(2)
    };
    let samples =
        Vec::from_iter((0..24_000).map(|n| boom(n) + 1e-4 * ((n * n % 997) as f32).sin()));
    birdsong::io::write_wav(scratch.path("marked/a.wav"), &samples, 2000).unwrap();
    scratch.write("marked/a.txt", "2\t3\tboom\n4\t5\tboom\n6\t7\tboom\n");
    scratch.says("train marked --task spot -o m", 1, &["boom", "--band"]);
}

#[test]
fn a_fault_in_a_file_is_named_once_however_many_channels_are_measured() {
    let scratch = Scratch::new();
    scratch.record("a.wav", OWL, 1);
    let sound = samples(&scratch, "a.wav", RATE);
    write_stereo(&scratch, "a.wav", &sound, &sound);
    scratch.write("a.wav", &scratch.read("a.wav")[..200_044]);
    scratch.write(
        "a.csv",
        "start,end,label,channel\n0.4,0.7,a,1\n1.3,1.6,a,2\n",
    );
    let Printed { out, errors } = scratch.run("measure a.wav", 0);
    assert_eq!(
        [out.lines().count(), errors.lines().count()],
        [3, 1],
        "{errors}"
    );
}
