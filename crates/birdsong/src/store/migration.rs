//! Brings the parts of a manifest to their present versions, before any of it is read.

use serde_json::Value;

/// A part, one of its old versions, and the fields that the next version added. Where these are
/// `null`, the part behaves as it did without them.
const ADDED_FIELDS: [(&str, u32, &[&str]); 6] = [
    ("presence", 1, &["vetoes", "typical_spread"]),
    ("spotter", 1, &["rescoring"]),
    ("spotter", 2, &["local"]),
    ("transcriber", 1, &["novelty"]),
    ("transcriber", 2, &["max_shift"]),
    // The next version only removed fields, and loading ignores extra ones.
    ("novelty", 1, &[]),
];

pub(super) fn migrate(value: &mut Value) {
    for (part, version, fields) in ADDED_FIELDS {
        if value["part"] == part && value["version"] == version {
            value["version"] = (version + 1).into();
            fields.iter().for_each(|field| value[field] = Value::Null);
        }
    }
    if value["part"] == "embeddings" && value["version"] == 1 {
        (value["version"], value["knows_other_sound"]) = (2.into(), true.into());
    }
    if value["part"] == "call fusion" && value["version"] == 1 {
        (value["version"], value["rival_share"]) = (2.into(), 0.5.into());
    }
    if value["part"] == "identifier" && value["version"] == 1 {
        steadiness_joins_the_fusion(value);
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(migrate),
        Value::Array(items) => items.iter_mut().for_each(migrate),
        _ => {}
    }
}

/// Migrates an identifier from version 1 to 2, which moves the test for steady noise into the part
/// `fusion`.
fn steadiness_joins_the_fusion(identifier: &mut Value) {
    let mut fusion = identifier["combiner"].take();
    if fusion["part"] == "fusion" && fusion["version"] == 1 {
        fusion["version"] = 2.into();
        for field in ["steadiness", "steady_seconds"] {
            fusion[field] = identifier[field].take();
        }
    }
    (identifier["version"], identifier["decision"]) = (2.into(), fusion);
}
