//! The container: a safetensors file with the manifest among its arrays.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::{Deserialize, Serialize};

use super::document::{Array, Document, FORMAT_VERSION};
use super::version1;
use crate::error::{Error, ModelFault, Result, check_range};

const MAX_BYTES: u64 = 4 << 30;
/// The array that holds the manifest, since safetensors limits its header to 100 MB.
const MANIFEST: &str = "manifest";
/// The only key of the metadata. With several keys, their order in the file would be random, and
/// equal models would give different files.
const STAMP: &str = "birdsong";

#[derive(Serialize, Deserialize)]
struct Stamp {
    format_version: u32,
    #[serde(default)]
    crc32: u32,
}

pub(super) fn encode(
    Document {
        manifest,
        mut arrays,
    }: Document,
) -> Result<Vec<u8>> {
    let bytes = manifest.to_string().into_bytes();
    arrays.insert(
        MANIFEST.into(),
        Array {
            dtype: Dtype::U8,
            shape: vec![bytes.len()],
            bytes,
        },
    );
    let stamp = serde_json::json!(Stamp {
        format_version: FORMAT_VERSION,
        crc32: checksum(&arrays)
    });
    let metadata = HashMap::from([(STAMP.to_owned(), stamp.to_string())]);
    let views = arrays.iter().map(|(name, array)| {
        Ok((
            name,
            TensorView::new(array.dtype, array.shape.clone(), &array.bytes)?,
        ))
    });
    let bytes = (views.collect::<Result<Vec<_>, SafeTensorError>>())
        .and_then(|views| safetensors::serialize(views, Some(metadata)))
        .map_err(|_| Error::Inconsistent("the model has more arrays than a file can name"))?;
    check_range(
        "the model's size in bytes",
        bytes.len() as u64,
        0..=MAX_BYTES,
    )?;
    Ok(bytes)
}

/// Reads a file's bytes, after checking its first bytes and its size.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path).map_err(Error::file(path))?, Vec::new());
    let refuse = |fault| Error::Model {
        path: path.to_owned(),
        fault,
    };
    (&file)
        .take(9)
        .read_to_end(&mut bytes)
        .map_err(Error::file(path))?;
    if !begins_as_a_model(&bytes) {
        return Err(refuse(ModelFault::NotAModel));
    }
    if file.metadata().map_err(Error::file(path))?.len() > MAX_BYTES {
        return Err(refuse(ModelFault::Damaged(format!(
            "it is larger than {MAX_BYTES} bytes"
        ))));
    }
    file.take(MAX_BYTES)
        .read_to_end(&mut bytes)
        .map_err(Error::file(path))?;
    Ok(bytes)
}

fn begins_as_a_model(bytes: &[u8]) -> bool {
    // A safetensors file begins with the length of its JSON header.
    matches!(bytes, [_, _, _, _, 0, 0, 0, 0, b'{', ..]) || bytes.starts_with(version1::MAGIC)
}

/// The file's format version, and its model converted to the current format.
pub(super) fn decode(bytes: Vec<u8>) -> Result<(u32, Document), ModelFault> {
    if !begins_as_a_model(&bytes) {
        return Err(ModelFault::NotAModel);
    }
    if bytes.starts_with(version1::MAGIC) {
        return Ok((1, version1::migrate(&bytes)?));
    }
    let damaged = |error| match error {
        SafeTensorError::InvalidHeaderLength | SafeTensorError::MetadataIncompleteBuffer => {
            ModelFault::Damaged("it is cut short, or longer than it says".into())
        }
        other => ModelFault::Damaged(other.to_string()),
    };
    let (_, header) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
    let stamp = header
        .metadata()
        .as_ref()
        .and_then(|metadata| serde_json::from_str(metadata.get(STAMP)?).ok());
    let Stamp {
        format_version,
        crc32,
    } = stamp.ok_or(ModelFault::NotAModel)?;
    if format_version != FORMAT_VERSION {
        return Err(ModelFault::Version {
            found: format_version,
            supported: FORMAT_VERSION,
        });
    }
    let owned = |(name, view): (&str, TensorView<'_>)| {
        (
            name.to_owned(),
            Array {
                dtype: view.dtype(),
                shape: view.shape().to_vec(),
                bytes: view.data().to_vec(),
            },
        )
    };
    let mut arrays = SafeTensors::deserialize(&bytes)
        .map_err(damaged)?
        .iter()
        .map(owned)
        .collect();
    drop(bytes);
    if checksum(&arrays) != crc32 {
        return Err(ModelFault::Damaged("its checksum is wrong".into()));
    }
    let manifest = arrays
        .remove(MANIFEST)
        .map_or(Vec::new(), |array| array.bytes);
    let manifest = serde_json::from_slice(&manifest)
        .map_err(|error| ModelFault::Damaged(format!("its manifest is not JSON: {error}")))?;
    Ok((format_version, Document { manifest, arrays }))
}

/// The CRC-32 of each array's name and bytes, in the order of the names.
fn checksum(arrays: &BTreeMap<String, Array>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for (name, array) in arrays {
        hasher.update(name.as_bytes());
        hasher.update(&array.bytes);
    }
    hasher.finalize()
}
