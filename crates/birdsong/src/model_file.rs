//! The container that every model is saved in. `docs/model-files.md` gives its layout.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, ModelFault, Result};

const MAGIC: &[u8; 8] = b"BIRDSONG";
const FORMAT_VERSION: u32 = 1;
const LARGEST_BYTES: u64 = 4 << 30;
/// The magic, then the version, the task, the body's length and the body's checksum.
const HEADER_BYTES: u64 = 8 + 4 + 1 + 8 + 4;

/// What a model was trained to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Task {
    /// Say which class a recording is.
    #[default]
    Identify,
    /// Label every syllable of a song.
    Transcribe,
    /// Find the calls in a long recording.
    Spot,
}

impl Task {
    /// A task's place here is its number in a model file.
    const ALL: [Self; 3] = [Self::Identify, Self::Transcribe, Self::Spot];
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Identify => "identify",
            Self::Transcribe => "transcribe",
            Self::Spot => "spot",
        })
    }
}

impl FromStr for Task {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        (Self::ALL.into_iter().find(|task| task.to_string() == text))
            .ok_or_else(|| Error::setting("task", text, "identify, transcribe or spot"))
    }
}

/// Writes `model` atomically.
pub(crate) fn save(path: &Path, task: Task, model: &impl Serialize) -> Result<()> {
    let body = postcard::to_stdvec(model).map_err(Error::other)?;
    if body.len() as u64 > LARGEST_BYTES {
        return Err(Error::setting(
            "the model's size in bytes",
            body.len(),
            format!("at most {LARGEST_BYTES}"),
        ));
    }
    Ok(crate::output::write(path, &with_header(task, &body))?)
}

/// Reads a model. Its type must check itself as it is deserialised.
pub(crate) fn load<T: DeserializeOwned>(path: &Path, task: Task) -> Result<T> {
    let refuse = |fault| Error::Model {
        path: path.to_owned(),
        fault,
    };
    let damaged = |cause: &str| refuse(ModelFault::Damaged(cause.to_owned()));
    let file = File::open(path).map_err(Error::file(path))?;
    let read = |limit: u64| {
        let mut bytes = Vec::new();
        (&file)
            .take(limit)
            .read_to_end(&mut bytes)
            .map(|_| bytes)
            .map_err(Error::file(path))
    };
    let (length, checksum) = parse_header(&read(HEADER_BYTES)?, task).map_err(refuse)?;
    let body = read(length + 1)?;
    if body.len() as u64 != length {
        return Err(damaged(if (body.len() as u64) < length {
            "it is cut short"
        } else {
            "it is longer than it says"
        }));
    }
    if crc32fast::hash(&body) != checksum {
        return Err(damaged("its checksum is wrong"));
    }
    match postcard::take_from_bytes(&body) {
        Ok((model, [])) => Ok(model),
        _ => Err(damaged("it holds a size or a value that no model can have")),
    }
}

fn with_header(task: Task, body: &[u8]) -> Vec<u8> {
    let (length, checksum) = (
        (body.len() as u64).to_le_bytes(),
        crc32fast::hash(body).to_le_bytes(),
    );
    [
        &MAGIC[..],
        &FORMAT_VERSION.to_le_bytes(),
        &[task as u8],
        &length,
        &checksum,
        body,
    ]
    .concat()
}

fn parse_header(header: &[u8], wanted: Task) -> Result<(u64, u32), ModelFault> {
    fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], ModelFault> {
        let (field, rest) = bytes
            .split_first_chunk()
            .ok_or_else(|| ModelFault::Damaged("it is cut short".into()))?;
        *bytes = rest;
        Ok(*field)
    }
    let fields = &mut header.strip_prefix(MAGIC).ok_or(ModelFault::NotAModel)?;
    let version = u32::from_le_bytes(take(fields)?);
    if version != FORMAT_VERSION {
        return Err(ModelFault::Version {
            found: version,
            supported: FORMAT_VERSION,
        });
    }
    let [task] = take(fields)?;
    let found = *Task::ALL
        .get(usize::from(task))
        .ok_or_else(|| ModelFault::Damaged("it names no known task".into()))?;
    if found != wanted {
        return Err(ModelFault::WrongTask { found, wanted });
    }
    let length = u64::from_le_bytes(take(fields)?);
    if length > LARGEST_BYTES {
        return Err(ModelFault::Damaged(format!(
            "it claims {length} bytes, and the limit is {LARGEST_BYTES}"
        )));
    }
    Ok((length, u32::from_le_bytes(take(fields)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault_of(bytes: &[u8]) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let message = load::<Vec<f64>>(file.path(), Task::Spot)
            .unwrap_err()
            .to_string();
        message
            .strip_prefix(file.path().to_str().unwrap())
            .expect("the file is named")
            .to_owned()
    }

    #[test]
    fn numbers_load_bit_for_bit() {
        let folder = tempfile::tempdir().unwrap();
        let (path, model) = (
            folder.path().join("model"),
            vec![0.1 + 0.2, f64::NEG_INFINITY, 5e-324],
        );
        save(&path, Task::Spot, &model).unwrap();
        assert_eq!(load::<Vec<f64>>(&path, Task::Spot).unwrap(), model);
    }

    #[test]
    fn a_recording_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("dawn.wav");
        birdsong_io::write_wav(&path, &[0.5; 100], 8000).unwrap();
        assert!(
            save(&path, Task::Spot, &1)
                .unwrap_err()
                .to_string()
                .contains("is a recording")
        );
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        let good = with_header(Task::Spot, &postcard::to_stdvec(&vec![1.5f64]).unwrap());
        let changed =
            |at: usize, byte: u8| fault_of(&[&good[..at], &[byte], &good[at + 1..]].concat());
        assert!(fault_of(b"").contains("not a birdsong model"));
        assert!(changed(8, 2).contains("format version 2"));
        assert!(changed(12, 0).contains("is a model to identify"));
        assert!(changed(20, 1).contains("the limit is"));
        assert!(changed(30, 1).contains("checksum"));
        assert!((8..good.len()).all(|kept| fault_of(&good[..kept]).contains("cut short")));
        assert!(fault_of(&[&good[..], b"x"].concat()).contains("longer"));
        let absurd_length = postcard::to_stdvec(&(1u64 << 60)).unwrap();
        assert!(fault_of(&with_header(Task::Spot, &absurd_length)).contains("no model can have"));
    }
}
