//! Reading a text file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::rows::count_line_ends;
use super::{ParseError, foreign};
use crate::ErrorKind;

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark.
pub(super) fn read_text(path: &Path, limit_mib: u64) -> Result<String, ParseError> {
    text_of(&read_bytes(path, limit_mib)?)
}

pub(super) fn text_of(bytes: &[u8]) -> Result<String, ParseError> {
    if let Some(format) = foreign::format_of(bytes) {
        return Err(ErrorKind::UnsupportedLabelFormat(format.into()).into());
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    match text.find(['\0', char::REPLACEMENT_CHARACTER]) {
        None => Ok(text.into_owned()),
        Some(at) => Err(ParseError::malformed(
            count_line_ends(&text[..at]) + 1,
            "not readable as text; save it as UTF-8 (in Excel, \"CSV UTF-8\")",
        )),
    }
}

fn read_bytes(path: &Path, limit_mib: u64) -> Result<Vec<u8>, ErrorKind> {
    let limit = limit_mib << 20;
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > limit
        || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit
    {
        return Err(ErrorKind::LabelFileTooLarge { limit_mib });
    }
    Ok(bytes)
}
