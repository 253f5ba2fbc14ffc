//! Recognising label formats that are not supported, so that the error can name them.

use std::path::Path;

use crate::recordings::has_extension;

const SIGNATURES: [(&[u8], &str); 12] = [
    (b"MATLAB ", "a MATLAB file, such as evsonganaly's .not.mat"),
    (b"\x89HDF", "an HDF5 file"),
    (
        b"PK\x03\x04",
        "an Excel or OpenDocument workbook, or another ZIP archive",
    ),
    (b"\xd0\xcf\x11\xe0", "an old Excel workbook"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"\x1f\x8b", "an R data file, or another gzip file"),
    (b"BZh9", "a Sonic Visualiser session, or another bzip2 file"),
    (
        b"SQLite format",
        "an Audacity project, or another SQLite database",
    ),
    (b"ooBinaryFile", "a binary Praat file"),
    (
        b"<?xml",
        "XML, such as a Sonic Visualiser layer or an ELAN file",
    ),
    (
        b"FRAME,",
        "a Sonic Visualiser layer with its times in samples",
    ),
    (
        b"STARTFRAME,",
        "a Sonic Visualiser layer with its times in samples",
    ),
];
const EXTENSIONS: [&str; 7] = ["mat", "svl", "eaf", "xlsx", "xls", "ods", "npz"];

/// What a file is, if its first bytes tell.
pub(super) fn format_of(bytes: &[u8]) -> Option<&'static str> {
    let known = SIGNATURES
        .iter()
        .find(|(magic, _)| bytes.starts_with(magic));
    known.map(|&(_, name)| name)
}

pub(super) fn has_foreign_extension(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS)
}
