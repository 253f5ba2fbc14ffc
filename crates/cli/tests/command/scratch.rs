//! A folder to run the command in, with recordings and models.

use std::f64::consts::TAU;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use assert_cmd::assert::OutputAssertExt;
use birdsong::io::write_wav;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

pub const RATE: u32 = 24_000;
/// Where the calls of every recording start, in seconds.
pub const STARTS: [f64; 3] = [0.4, 1.3, 2.3];
pub const CALL_SECONDS: f64 = 0.3;
/// A bird's name, and the pitches in hertz that its call glides between.
pub type Bird = (&'static str, f64, f64);
pub const OWL: Bird = ("owl", 2500.0, 3500.0);
pub const WREN: Bird = ("wren", 6500.0, 5000.0);

/// The flags that train for an event task. Clean whistles need little simulation.
pub fn task_flags(task: &str) -> String {
    let quickly = if task == "spot" { " --simulate 4" } else { "" };
    format!("--task {task}{quickly}")
}

pub struct Scratch(TempDir);

/// What a run printed.
pub struct Printed {
    pub out: String,
    pub errors: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn has_picture(&self, name: &str) -> bool {
        self.read(name).starts_with(b"\x89PNG")
    }

    /// Writes three seconds of a bird in faint noise. Each seed is another individual.
    pub fn record(&self, name: &str, (_, from_hz, to_hz): Bird, seed: u64) {
        let mut random = ChaCha12Rng::seed_from_u64(seed);
        let mut samples = Vec::from_iter((0..3 * RATE).map(|_| random.random_range(-0.005..0.005)));
        for start in STARTS {
            let shift = random.random_range(0.99..1.01);
            let call = samples[(start * f64::from(RATE)) as usize..].iter_mut();
            let times = (0..).map(|n| f64::from(n) / f64::from(RATE));
            for (sample, time) in call.zip(times.take_while(|&time| time < CALL_SECONDS)) {
                let mean_hz = from_hz + (to_hz - from_hz) * time / CALL_SECONDS / 2.0;
                *sample += 0.2 * (TAU * shift * mean_hz * time).sin() as f32;
            }
        }
        write_wav(self.path(name), &samples, RATE).unwrap();
    }

    /// Writes `stem.wav` and its label file.
    pub fn record_marked(&self, stem: &str, bird: Bird, seed: u64) {
        self.record(&format!("{stem}.wav"), bird, seed);
        let line = |start| format!("{start}\t{}\t{}\n", start + CALL_SECONDS, bird.0);
        self.write(&format!("{stem}.txt"), STARTS.map(line).concat());
    }

    /// Writes a sub-folder with two recordings for each of the owl and the wren.
    pub fn record_classes(&self, folder: &str, seed: u64) {
        for (index, bird) in (seed..).zip([OWL, OWL, WREN, WREN]) {
            self.record(&format!("{folder}/{}/{index}.wav", bird.0), bird, index);
        }
    }

    /// Writes `TASK.model`, which is trained once for all tests.
    pub fn with_model(self, task: &str) -> Self {
        static MODELS: [OnceLock<Vec<u8>>; 3] = [const { OnceLock::new() }; 3];
        let tasks = ["identify", "transcribe", "spot"];
        let index = tasks.iter().position(|&known| known == task).unwrap();
        let model = MODELS[index].get_or_init(|| {
            let scratch = Self::new();
            if task == "identify" {
                scratch.record_classes("birds", 100);
                scratch.run("train birds --system tune -o model", 0);
            } else {
                scratch.record_marked("marked/dusk", OWL, 100);
                scratch.record_marked("marked/dawn", OWL, 101);
                scratch.run(&format!("train marked {} -o model", task_flags(task)), 0);
            }
            scratch.read("model")
        });
        self.write(&format!("{task}.model"), model);
        self
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_birdsong"));
        command
            .current_dir(self.0.path())
            .args(line.split_whitespace());
        command
    }

    /// Runs a command line, which must end with `status`.
    #[track_caller]
    pub fn run(&self, line: &str, status: i32) -> Printed {
        let done = self.command(line).assert().code(status);
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        Printed {
            out: text(&done.get_output().stdout),
            errors: text(&done.get_output().stderr),
        }
    }

    /// Runs a command line, which must end with `status` and say all of `words` on standard error.
    #[track_caller]
    pub fn says(&self, line: &str, status: i32, words: &[&str]) -> Printed {
        let printed = self.run(line, status);
        for word in words {
            assert!(
                printed.errors.contains(word),
                "`{line}` lacks {word:?}: {}",
                printed.errors
            );
        }
        printed
    }

    /// Runs a command line into a pipe that nobody reads any more. It must succeed in silence.
    #[track_caller]
    pub fn run_into_closed_pipe(&self, line: &str) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        self.command(line)
            .stdout(Stdio::from(writer))
            .assert()
            .success()
            .stderr("");
    }
}
