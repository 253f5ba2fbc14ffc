//! Each kind of damage is named, and no altered manifest causes a panic.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::document::{Document, Reader};
use super::model::encode;
use super::*;
use crate::events::{Annotated, Detector, Spotter, SpotterSettings, Transcriber};
use crate::identify::Identifier;
use crate::progress::Progress;
use crate::sound::recording::Recording;

fn version_1(name: &str) -> Vec<u8> {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/models");
    std::fs::read(folder.join(format!("{name}-1.model"))).unwrap()
}

fn document(name: &str) -> Document {
    file::decode(version_1(name)).unwrap().1
}

fn error_of(bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let message = Spotter::load(file.path()).unwrap_err().to_string();
    let cause = message.strip_prefix(file.path().to_str().unwrap());
    cause.expect("the file is named").to_owned()
}

fn error_with(pointer: &str, value: Value) -> String {
    let mut spotter = document("spot");
    *spotter.manifest.pointer_mut(pointer).unwrap() = value;
    error_of(&file::encode(spotter).unwrap())
}

#[test]
fn a_damaged_file_of_either_version_is_refused_with_the_cause() {
    for good in [version_1("spot"), file::encode(document("spot")).unwrap()] {
        let last = good.len() - 1;
        assert!(error_of(&[&good[..last], &[!good[last]]].concat()).contains("checksum"));
        assert!(error_of(&[&good[..], b"x"].concat()).contains("longer"));
        for kept in [9, 20, 100, last] {
            assert!(error_of(&good[..kept]).contains("cut short"), "{kept}");
        }
    }
    for other in [&b""[..], b"0.5\t1.0\twren\n", b"\x08\0\0\0\0\0\0\0{}      "] {
        assert!(error_of(other).contains("not a birdsong model"));
    }
    assert!(error_of(&version_1("transcribe")).contains("is a model to transcribe"));
}

#[test]
fn what_a_later_release_wrote_asks_for_an_update() {
    let mut later = file::encode(document("spot")).unwrap();
    let key = br#"format_version\":"#;
    let at = later.windows(key.len()).position(|text| text == key);
    later[at.unwrap() + key.len()] = b'3';
    assert!(error_of(&later).contains("has format version 3"));
    assert!(error_with("/model/version", json!(99)).contains("version 99 of the part \"spotter\""));
}

#[test]
fn a_refusal_says_where_which_check_failed() {
    assert_eq!(
        error_with("/model/bands/stft/hop", json!(0)),
        ": the model file is damaged: model.bands.stft: the hop in samples is 0, but must be from 1 to 262144"
    );
    assert!(
        error_with("/model/front_end", json!({})).ends_with("model.front_end.low_hz: is missing")
    );
}

#[test]
fn numbers_load_bit_for_bit() {
    let numbers = vec![0.1 + 0.2, f64::NEG_INFINITY, 5e-324];
    let bytes = encode(Task::Spot, &numbers).unwrap();
    let loaded = with_manifest("model".as_ref(), bytes, |_, manifest| {
        manifest.get::<Vec<f64>>("model")
    });
    assert_eq!(loaded.unwrap(), numbers);
}

/// Finds a JSON pointer to each distinct numeric field of the manifest. Only the first object of a
/// list is visited for each field.
fn places_of_numbers(
    value: &Value,
    place: String,
    kind: String,
    found: &mut BTreeMap<String, String>,
) {
    match value {
        Value::Number(_) => drop(found.entry(kind).or_insert(place)),
        Value::Object(fields) => {
            let part = value["part"].as_str().unwrap_or_default();
            for (name, field) in fields {
                places_of_numbers(
                    field,
                    format!("{place}/{name}"),
                    format!("{kind}{part}/{name}"),
                    found,
                );
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let kind = format!("{kind}/{}", if item.is_object() { 0 } else { index.min(3) });
                places_of_numbers(item, format!("{place}/{index}"), kind, found);
            }
        }
        _ => {}
    }
}

fn scores(manifest: Reader<'_>, clip: &[f32]) -> document::Read<Vec<f64>> {
    let of_events = |detector: &dyn Detector| {
        Ok(detector
            .detect(clip, 24_000)?
            .iter()
            .map(|event| event.score)
            .collect())
    };
    match manifest.get("task")? {
        Task::Identify => {
            let model: Identifier = manifest.get("model")?;
            let ranking =
                model.identify(&Recording::new("clip", clip, 24_000, model.front_end())?)?;
            Ok(ranking
                .iter()
                .flat_map(|class| [class.score, class.probability])
                .collect())
        }
        Task::Transcribe => of_events(&Transcriber(Arc::new(manifest.get("model")?))),
        Task::Spot => of_events(&manifest.get::<Spotter>("model")?),
    }
}

/// A spotter with every scorer, trained on the whistle in `clip`.
fn new_spotter(clip: &[f32]) -> Document {
    let marks = vec![birdsong_io::Segment::new(0.06, 0.19, "whistle")];
    let marked = Annotated::from_samples("clip", clip, 24_000, marks).unwrap();
    let settings = SpotterSettings {
        simulated_minutes: 2.0,
        ..SpotterSettings::default()
    };
    let spotter = Spotter::train(&[marked], &settings, Progress::SILENT).unwrap();
    file::decode(spotter.to_bytes().unwrap()).unwrap().1
}

fn new_identifier() -> Document {
    let path =
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/models/identify-local-2.model");
    file::decode(std::fs::read(path).unwrap()).unwrap().1
}

#[test]
fn an_altered_number_is_refused_or_gives_finite_scores() {
    let whistle = |n: f32| {
        (1500.0..4500.0)
            .contains(&n)
            .then(|| 0.2 * (n * (0.45 + 3e-5 * n)).sin())
    };
    let clip = Vec::from_iter(
        (0..6000).map(|n| whistle(n as f32).unwrap_or(1e-3 * ((n * n) as f32).sin())),
    );
    let kept =
        ["identify", "identify-papers", "transcribe", "spot"].map(|name| (name, document(name)));
    let kept = kept.into_iter().chain([("local", new_identifier())]);
    for (name, good) in kept.chain([("new spot", new_spotter(&clip))]) {
        let (mut places, mut outcomes) = (BTreeMap::new(), [0, 0]);
        places_of_numbers(&good.manifest, String::new(), String::new(), &mut places);
        for place in places.values() {
            for number in [json!(0), json!(u64::MAX), json!(-1e300)] {
                let Document {
                    mut manifest,
                    arrays,
                } = good.clone();
                *manifest.pointer_mut(place).unwrap() = number.clone();
                super::migration::migrate(&mut manifest);
                let scores = scores(
                    Reader {
                        value: &manifest,
                        arrays: &arrays.into(),
                    },
                    &clip,
                );
                outcomes[usize::from(scores.is_ok())] += 1;
                assert!(
                    scores.iter().flatten().all(|score| score.is_finite()),
                    "{name}: {place} = {number}"
                );
            }
        }
        assert!(
            outcomes.iter().all(|&count| count > 5),
            "{name}: {outcomes:?}"
        );
    }
}
