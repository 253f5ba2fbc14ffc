//! Says what a model holds and how it was trained.

use std::path::PathBuf;

use birdsong::{ModelInfo, TrainingRecord};
use serde_json::Value;

use crate::print::{Table, fixed, single_precision};
use crate::{Console, Outcome};

/// Says what a model holds and how it was trained.
#[derive(clap::Args)]
pub struct Args {
    /// A model file of any task
    model: PathBuf,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let model = ModelInfo::read(&args.model)?;
    let mut tables = vec![summary(&args, &model), classes(&model), parts(&model)];
    if let Some(training) = &model.training {
        tables.extend([settings(training), recordings(training)]);
    }
    let text = Vec::from_iter(tables.iter().map(Table::to_string)).join("\n");
    Ok(console.print(|out| write!(out, "{text}"))?)
}

fn summary(args: &Args, model: &ModelInfo) -> Table {
    let trained_by = match &model.training {
        Some(training) => format!("birdsong {}", training.release),
        None => "not recorded, and nor are its settings and recordings".into(),
    };
    let mut table = Table::new(args.model.display().to_string(), ["Property", "Value"]);
    table.push("Task", [model.task.to_string()]);
    table.push("Format version", [model.format_version.to_string()]);
    table.push("Band", [format!("{} Hz", model.front_end)]);
    table.push(
        "Working rate",
        [format!("{} Hz", model.front_end.sample_rate())],
    );
    for (system, weight) in &model.weights {
        table.push(format!("Weight of {system}"), [fixed(*weight, 2)]);
    }
    if let Some(network) = &model.network {
        table.push("Network", [network.to_string()]);
    }
    table.push("Trained by", [trained_by]);
    table
}

fn classes(model: &ModelInfo) -> Table {
    let mut table = Table::new("Classes", ["Number", "Name"]);
    for (number, class) in (1..).zip(&model.classes) {
        table.push(number, [class.clone()]);
    }
    table
}

fn parts(model: &ModelInfo) -> Table {
    let mut table = Table::new("Parts", ["Part", "Version"]);
    for (part, version) in &model.parts {
        table.push(part, [version.to_string()]);
    }
    table
}

fn settings(training: &TrainingRecord) -> Table {
    let mut table = Table::new("Training settings", ["Setting", "Value"]);
    push_settings(&mut table, &[], &training.settings);
    table
}

/// Adds a row for each plain value within `value`, under a dotted name.
fn push_settings(table: &mut Table, place: &[&str], value: &Value) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                push_settings(table, &[place, &[name]].concat(), field);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                push_settings(table, &[place, &[&index.to_string()]].concat(), item);
            }
        }
        Value::Number(number) if number.is_f64() => {
            let short = Value::from(number.as_f64().map(single_precision));
            table.push(place.join("."), [short.to_string()]);
        }
        plain => table.push(place.join("."), [plain.to_string()]),
    }
}

fn recordings(training: &TrainingRecord) -> Table {
    let mut table = Table::new("Training recordings", ["Recording", "Seconds", "Marks"]);
    for recording in &training.recordings {
        table.push(
            &recording.name,
            [fixed(recording.seconds, 1), recording.marks.to_string()],
        );
    }
    table
}
