//! Recognising streams and tags by their first bytes.

use std::io;
use std::path::Path;

use super::file_part::read_at;

/// Enough bytes to tell any signature.
pub(super) const SIGNATURE_LEN: usize = 64;
const SEARCH_BLOCK_LEN: usize = 1 << 18;

/// Formats that have no reader here. They are refused first, because Symphonia's probe would search
/// them for something like an MP3 frame.
const UNSUPPORTED: [(&[u8], &str); 9] = [
    (b"\x30\x26\xb2\x75", "WMA"),
    (b"#!AMR", "AMR"),
    (b"wvpk", "WavPack"),
    (b"MAC ", "Monkey's Audio"),
    (b"WAac", "WAC"),
    (b"caff", "CAF"),
    (b".snd", "AU"),
    (b"riff", "Wave64"),
    (b"RIFX", "big-endian WAV"),
];

pub(super) fn unsupported_format(bytes: &[u8]) -> Option<&'static str> {
    let known = UNSUPPORTED
        .iter()
        .find(|(magic, _)| bytes.starts_with(magic));
    known.map(|&(_, name)| name)
}

pub(super) fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// Whether bytes begin a WAV file, or one of its 64-bit forms.
pub(super) fn is_wav(bytes: &[u8]) -> bool {
    matches!(bytes.get(..4), Some(b"RIFF" | b"RF64" | b"BW64")) && bytes.get(8..12) == Some(b"WAVE")
}

pub(super) fn is_mp4(bytes: &[u8]) -> bool {
    // Only audio and video brands count, because HEIF pictures use the same boxes and may be
    // embedded as cover art.
    bytes.starts_with(&[0; 3])
        && bytes.get(4..8) == Some(b"ftyp")
        && matches!(
            bytes.get(8..11),
            Some(b"M4A" | b"M4B" | b"mp4" | b"iso" | b"3gp" | b"qt " | b"das")
        )
}

/// Whether bytes begin a container. Each signature is long enough that audio data does not match it
/// by chance.
pub(super) fn is_container(bytes: &[u8]) -> bool {
    match bytes {
        [b'f', b'L', b'a', b'C', 0 | 0x80, 0, 0, 34, ..] => true,
        // The first page of a stream, at position zero.
        [b'O', b'g', b'g', b'S', 0, 2, 0, 0, 0, 0, ..] => true,
        [b'F', b'O', b'R', b'M', _, _, _, _, b'A', b'I', b'F', ..] => true,
        [0x1a, 0x45, 0xdf, 0xa3, ..] => {
            let header = &bytes[..bytes.len().min(SIGNATURE_LEN)];
            contains(header, b"webm") || contains(header, b"matroska")
        }
        [b'R' | b'B', ..] => is_wav(bytes),
        [0, ..] => is_mp4(bytes),
        _ => false,
    }
}

/// The length of the ID3v2 tag that the bytes begin.
pub(super) fn id3v2_len(bytes: &[u8]) -> Option<u64> {
    let [b'I', b'D', b'3', 2..=4, 0, flags, size @ ..] = bytes.first_chunk::<10>()? else {
        return None;
    };
    let len = size.iter().try_fold(0, |len, &seven_bits| {
        (seven_bits < 0x80).then_some(len << 7 | u64::from(seven_bits))
    })?;
    let has_footer = flags & 0x10 != 0;
    Some(len + if has_footer { 20 } else { 10 })
}

/// The length of the ID3 or APE tag that the bytes begin.
pub(super) fn tag_len(bytes: &[u8]) -> Option<u64> {
    if bytes.starts_with(b"TAG") {
        return Some(if bytes.starts_with(b"TAG+") { 227 } else { 128 });
    }
    if bytes.starts_with(b"APETAGEX") {
        let field = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        // The same 32 bytes stand before and after the tag's items.
        let is_header = field(20)? & 1 << 29 != 0;
        return Some(32 + if is_header { field(12)?.into() } else { 0 });
    }
    id3v2_len(bytes)
}

/// The first place from `start` on where `is_match` holds. It is shown at least
/// [`SIGNATURE_LEN`] bytes, except at the end of the file.
pub(super) fn find(
    path: &Path,
    mut start: u64,
    is_match: impl Fn(&[u8]) -> bool,
) -> io::Result<Option<u64>> {
    loop {
        let bytes = read_at(path, start, SEARCH_BLOCK_LEN + SIGNATURE_LEN)?;
        let len = bytes.len().min(SEARCH_BLOCK_LEN);
        match (0..len).find(|&at| is_match(&bytes[at..])) {
            Some(at) => return Ok(Some(start + at as u64)),
            None if len == 0 => return Ok(None),
            None => start += len as u64,
        }
    }
}
