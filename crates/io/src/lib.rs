//! Audio and label files as recorders and annotation tools save them.
//!
//! Use this crate to get mono samples at the rate you want from whatever is on a memory card,
//! and segments from the label files of Audacity, Raven, BirdNET, Kaleidoscope, Praat and more.
//! Formats are told from content. Errors name the file and the cause, and faults that can be worked
//! around, such as a recording that a flat battery cut off, come back as [`Warning`]s.
//!
//! ```
//! use birdsong_io::{AudioOptions, LabelFinder, find_recordings, read_audio};
//!
//! # let survey = tempfile::tempdir()?;
//! # let survey = survey.path();
//! birdsong_io::write_wav(survey.join("pond/dawn.wav"), &[0.0; 96_000], 48_000)?;
//! std::fs::write(survey.join("pond/dawn.txt"), "0,5\t1,25\twren\n")?;
//!
//! let finder = LabelFinder::default();
//! let mut calls = Vec::new();
//! for recording in find_recordings([survey]).recordings {
//!     let audio = read_audio(&recording.path, AudioOptions::at_rate(24_000))?;
//!     let Some(labels) = finder.labels_for(&recording.path, audio.duration())? else { continue };
//!     for segment in labels.segments {
//!         let [start, end] = [segment.start, segment.end].map(|time| (time * 24_000.0) as usize);
//!         calls.push((segment.label, audio.samples[start..end].to_vec()));
//!     }
//! }
//! assert_eq!((calls[0].0.as_str(), calls[0].1.len()), ("wren", 18_000));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Read audio | [`read_audio`], or [`AudioReader`] for any length, a part or a pipe |
//! | Change a sample rate | [`resample`], or [`Resampler`] for a live source |
//! | Read labels | [`LabelFinder`] for a recording's, [`read_labels`] for a file's |
//! | Read any other table | [`Sheet`] |
//! | Know when a recording was made | [`Clock`], [`ClockTime`] |
//! | Write | [`write_wav`], [`write_labels`], [`LabelWriter`], [`csv_cell`], [`write_atomically`] |
//! | Work through folders | [`find_recordings`], [`output_paths`], [`FileTable`] |
//!
//! The feature `codecs`, which is on by default, reads FLAC, MP3, Ogg, WebM, AIFF and M4A. Without
//! it the build is shorter, WAV is still read and written, and any other recording is refused with
//! [`ErrorKind::CodecsOff`].

mod atomic;
mod audio;
mod clock;
mod csv_text;
mod error;
mod labels;
mod recordings;
mod warning;

pub use atomic::{Overwrite, write_atomically};
pub use audio::{
    Audio, AudioInfo, AudioOptions, AudioReader, RateError, Resampler, SAMPLE_RATES, read_audio,
    resample, wav_bytes, write_wav,
};
pub use clock::{Clock, ClockError, ClockTime, TimeFormat, parse_zone};
pub use csv_text::csv_cell;
pub use error::{Error, ErrorKind, Result};
pub use jiff;
pub use labels::{
    Band, FileTable, LabelFinder, LabelFormat, LabelOptions, LabelWriter, Labels, Presence,
    RecordingIndex, Segment, Sheet, SheetRow, UnknownFormat, normalised, read_labels, read_pairs,
    write_labels,
};
pub use recordings::{
    FoundRecordings, RecordingPath, find_recordings, is_audio_file, is_hidden, output_paths,
};
pub use warning::{Warning, WarningKind};
