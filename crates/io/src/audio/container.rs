//! Opening a file by its content, and saying what it is when it cannot be read.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use symphonia::core::codecs::audio::{AudioCodecId, AudioDecoder, well_known as codecs};
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, Track, TrackType, well_known as formats};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};

use super::frame_scan::FrameScan;
use super::{lead_in, wav_repair};
use crate::ErrorKind;

/// The first bytes of formats that have no reader here. Left to itself, the probe would search
/// them for something like an MP3 packet.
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

/// A file's packets, with what is needed to put them at their right times.
pub(super) struct Container {
    pub format: Box<dyn FormatReader>,
    /// The length of a WAV file, which `format` is not told.
    pub wav_frames: Option<u64>,
    pub sizes_were_wrong: bool,
    pub splitter: Option<wav_repair::ChannelSplitter>,
    /// Frames that the decoder gives before time zero.
    pub lead_in: u64,
    /// Present if the packets have no timestamps.
    pub scan: Option<FrameScan>,
}

impl Container {
    pub fn open(path: &Path) -> Result<Self, ErrorKind> {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "a folder, pipe or device, not a file",
            )
            .into());
        }
        let mut start = Vec::new();
        if File::open(path)?.take(12).read_to_end(&mut start)? == 0 {
            return Err(ErrorKind::EmptyRecording);
        }
        if let Some((_, name)) = UNSUPPORTED
            .iter()
            .find(|(magic, _)| start.starts_with(magic))
        {
            return Err(ErrorKind::UnsupportedCodec((*name).into()));
        }
        let plain = |format| Self {
            format,
            wav_frames: None,
            sizes_were_wrong: false,
            splitter: None,
            lead_in: 0,
            scan: None,
        };
        if wav_repair::is_wav(&start) {
            let wav = wav_repair::repair(File::open(path)?)?;
            let format = probe(wav.source)?;
            return Ok(Self {
                wav_frames: Some(wav.frames),
                sizes_were_wrong: wav.sizes_were_wrong,
                splitter: wav.splitter,
                ..plain(format)
            });
        }
        // Readers that can seek look at the end first, and give up if it is missing.
        let format = probe(Box::new(File::open(path)?)).or_else(|fault| {
            probe(Box::new(ReadOnlySource::new(File::open(path)?))).map_err(|_| fault)
        })?;
        let mut container = plain(format);
        match container.format.format_info().format {
            formats::FORMAT_ID_MP1
            | formats::FORMAT_ID_MP2
            | formats::FORMAT_ID_MP3
            | formats::FORMAT_ID_ADTS => {
                container.scan = Some(FrameScan::new(File::open(path)?));
            }
            formats::FORMAT_ID_ISOMP4 => {
                container.lead_in = lead_in::frames(&mut *container.format, &File::open(path)?)
            }
            _ => {}
        }
        Ok(container)
    }

    /// The audio track, and a decoder for it.
    pub fn track(&self) -> Result<(Track, Box<dyn AudioDecoder>), ErrorKind> {
        let no_audio =
            || ErrorKind::Undecodable("the file has no audio track in a known codec".into());
        let track = self
            .format
            .default_track(TrackType::Audio)
            .ok_or_else(no_audio)?;
        let params = track
            .codec_params
            .as_ref()
            .and_then(|params| params.audio())
            .ok_or_else(no_audio)?;
        let registry = symphonia::default::get_codecs();
        if registry.get_audio_decoder(params.codec).is_none() {
            return Err(unsupported(params.codec));
        }
        let codec = registry
            .make_audio_decoder(params, &Default::default())
            .map_err(explain)?;
        Ok((track.clone(), codec))
    }
}

fn probe(source: Box<dyn MediaSource>) -> Result<Box<dyn FormatReader>, ErrorKind> {
    let stream = MediaSourceStream::new(source, Default::default());
    let found = symphonia::default::get_probe().probe(
        &Hint::new(),
        stream,
        Default::default(),
        Default::default(),
    );
    found.map_err(|fault| match fault {
        Fault::Unsupported(why) if why.contains("probe") => ErrorKind::NotAudio,
        fault => explain(fault),
    })
}

fn unsupported(codec: AudioCodecId) -> ErrorKind {
    let name = match codec {
        codecs::CODEC_ID_OPUS => "Opus",
        codecs::CODEC_ID_SPEEX => "Speex",
        // Nothing records MP1, but quiet raw samples look like it.
        codecs::CODEC_ID_MP1 => return ErrorKind::NotAudio,
        codecs::CODEC_ID_MP2 => "MP2",
        codecs::CODEC_ID_AC3 | codecs::CODEC_ID_EAC3 => "AC-3",
        codecs::CODEC_ID_DCA => "DTS",
        codecs::CODEC_ID_WAVPACK => "WavPack",
        _ => return ErrorKind::UnsupportedCodec(format!("codec {codec}")),
    };
    ErrorKind::UnsupportedCodec(name.into())
}

pub(super) fn explain(fault: Fault) -> ErrorKind {
    match fault {
        Fault::IoError(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            ErrorKind::Undecodable("the file ends before any sound is found".into())
        }
        Fault::IoError(cause) => cause.into(),
        fault => ErrorKind::Undecodable(fault.to_string()),
    }
}
