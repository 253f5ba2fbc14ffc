//! What Symphonia does not read from an MP4 file's boxes: its lead-in, and where it ends.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use symphonia::core::formats::FormatReader;

/// An encoder's lead-in is a few packets long. A longer edit is a real cut, and is ignored.
const MAX_LEAD_IN: u64 = 16_384;
const BOX_HEADER_LEN: u64 = 8;
const MAX_BOXES: usize = 256;

/// The end of the MP4 file at the start of `bytes`, which is where any appended MP4 file begins.
pub(super) fn end(file: &File, bytes: Range<u64>) -> u64 {
    let next_file = boxes(file, bytes.clone(), b"ftyp").nth(1);
    next_file.map_or(bytes.end, |contents| contents.start - BOX_HEADER_LEN)
}

/// The encoder's lead-in in frames, which Apple states in a tag and others in an edit list.
///
/// Editors drop it, so labels made in them would be up to 48 ms early if it were kept.
pub(super) fn lead_in(
    format: &mut dyn FormatReader,
    file: &File,
    bytes: Range<u64>,
) -> Option<u64> {
    let stated = from_edit_list(file, bytes)
        .filter(|&frames| frames > 0)
        .or_else(|| from_apple_tag(format));
    stated.filter(|&frames| frames <= MAX_LEAD_IN)
}

fn from_apple_tag(format: &mut dyn FormatReader) -> Option<u64> {
    let metadata = format.metadata();
    let tag = metadata
        .current()?
        .media
        .tags
        .iter()
        .find(|tag| tag.raw.key.ends_with("iTunSMPB"))?;
    u64::from_str_radix(tag.raw.value.to_string().split_whitespace().nth(1)?, 16).ok()
}

fn from_edit_list(file: &File, bytes: Range<u64>) -> Option<u64> {
    let descend = |within, path: [&[u8; 4]; 2]| {
        path.iter()
            .try_fold(within, |within, name| boxes(file, within, name).next())
    };
    let movie = boxes(file, bytes, b"moov").next()?;
    let track = boxes(file, movie, b"trak").find(|track| {
        descend(track.clone(), [b"mdia", b"hdlr"])
            .and_then(|handler| bytes_at(file, handler.start + 8))
            == Some(*b"soun")
    })?;
    let list = descend(track, [b"edts", b"elst"])?.start;
    // After the version and the count come the first edit's length and start, wider in version 1.
    match bytes_at(file, list)? {
        [0] => bytes_at(file, list + 12)
            .map(u32::from_be_bytes)
            .map(u64::from),
        _ => bytes_at(file, list + 16).map(u64::from_be_bytes),
    }
}

/// The contents of each box called `name` in a range of the file.
fn boxes(file: &File, mut within: Range<u64>, name: &[u8; 4]) -> impl Iterator<Item = Range<u64>> {
    let next_box = move || {
        let start = within.start;
        let (header_len, len) = match u32::from_be_bytes(bytes_at(file, start)?) {
            1 => (16, u64::from_be_bytes(bytes_at(file, start + 8)?)),
            len => (BOX_HEADER_LEN, len.into()),
        };
        within.start = start
            .checked_add(len)
            .filter(|&end| len >= header_len && end <= within.end)?;
        Some((bytes_at(file, start + 4)?, start + header_len..within.start))
    };
    std::iter::from_fn(next_box)
        .take(MAX_BOXES)
        .filter_map(move |(found, contents)| (found == *name).then_some(contents))
}

fn bytes_at<const N: usize>(mut file: &File, position: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(SeekFrom::Start(position))
        .and_then(|_| file.read_exact(&mut bytes))
        .ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    fn boxed(name: &[u8; 4], contents: &[u8]) -> Vec<u8> {
        [&(contents.len() as u32 + 8).to_be_bytes(), name, contents].concat()
    }

    fn track(kind: &[u8; 4], start: u32) -> Vec<u8> {
        let edits = boxed(
            b"elst",
            [0, 1, 500, start, 1 << 16]
                .map(u32::to_be_bytes)
                .as_flattened(),
        );
        let handler = boxed(b"hdlr", &[&[0; 8][..], kind].concat());
        boxed(
            b"trak",
            &[boxed(b"edts", &edits), boxed(b"mdia", &handler)].concat(),
        )
    }

    #[test]
    fn the_sound_track_of_a_video_has_its_own_lead_in() {
        let movie = boxed(b"moov", &[track(b"vide", 7), track(b"soun", 1024)].concat());
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[boxed(b"mdat", &[0; 99]), movie].concat())
            .unwrap();
        assert_eq!(super::from_edit_list(&file, 0..u64::MAX), Some(1024));
    }
}
