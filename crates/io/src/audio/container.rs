//! Opening a stream by its content, and reading its packets to where the next stream starts.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::errors::Error as SymphoniaError;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatId, FormatReader, Track, TrackType, well_known as formats};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadBytes, ReadOnlySource};
use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;

use super::bare_frames::{BareFrames, starts_with_frames};
use super::codec::Codec;
use super::file_part::{FilePart, read_at};
use super::signatures::{self, SIGNATURE_LEN, id3v2_len, is_container};
use super::wav_format::{ChannelSplitter, Input, RepairedWav};
use super::{audiomoth, flac_tail, mp4, wav_repair, wav_stream};
use crate::ErrorKind;

/// An intact MP4 or Vorbis file may state a length up to this many frames more than it decodes to.
const MAX_SHORTFALL: u64 = 4096;
/// Enough for a codec's header and a recorder's comment.
const HEADER_LEN: usize = 1024;
/// Enough bytes for two frames of MP3 or AAC.
const FRAME_PAIR_LEN: usize = 1 << 14;

/// One stream's packets, with what is needed to put them at their right times.
pub(super) struct Container {
    path: PathBuf,
    format: FormatId,
    packets: Packets,
    /// A lower bound on the position of the last packet in the file. For WAV, it is where the
    /// samples end.
    min_position: u64,
    last_packet: Option<Packet>,
    /// Whether the reader ran on into another stream.
    has_restarted: bool,
    /// Whether it comes from a pipe or the like, and has no file behind it.
    pub is_live: bool,
    /// For a seekable WAV file, its first byte and the frame that it was opened at.
    seekable_from: Option<(u64, u64)>,
    pub is_triggered: bool,
    /// Whether it was made from a triggered WAV file, whose silence may then be missing.
    pub is_converted_trigger: bool,
    pub track: Track,
    pub codec: Codec,
    /// Frames that the codec gives before time zero.
    pub lead_in: u64,
    /// The frames after the lead-in, as stated or estimated.
    pub frames: Option<u64>,
    /// The stream counts as cut off if it gives fewer frames than this after the lead-in.
    pub min_frames: u64,
    pub is_cut_off: bool,
    pub sizes_were_wrong: bool,
    pub splitter: Option<ChannelSplitter>,
}

enum Packets {
    Demuxed(Box<dyn FormatReader>),
    /// MP3 or raw AAC frames, and their position in the file.
    Bare(BareFrames, u64),
    Ended,
}

impl Container {
    /// Opens the stream at byte `start` of a file.
    pub fn open(path: &Path, start: u64) -> Result<Self, ErrorKind> {
        let is_first = start == 0;
        let (start, signature) = skip_tags(path, start)?;
        if let Some(name) = signatures::unsupported_format(&signature) {
            return Err(ErrorKind::UnsupportedCodec(name.into()));
        }
        if signatures::is_wav(&signature) {
            return Self::of_wav_file(path, start, 0);
        }
        if !cfg!(feature = "codecs") {
            return Err(ErrorKind::CodecsOff);
        }
        let mut bytes = start..path.metadata()?.len();
        if signatures::is_mp4(&signature) {
            bytes.end = mp4::end(&File::open(path)?, bytes.clone());
        }
        let header = read_at(path, start, HEADER_LEN)?;
        let part = || FilePart::open(path, bytes.clone());
        // A reader that can seek looks at the end of the file first, and fails if that is missing.
        // So try again without seeking.
        let reader = probe(Box::new(part()?))
            .or_else(|fault| probe(Box::new(ReadOnlySource::new(part()?))).map_err(|_| fault))
            .map_err(|fault| match fault {
                SymphoniaError::Unsupported(_) if !is_container(&signature) => ErrorKind::NotAudio,
                _ if has_unmapped_opus_channels(&header) => {
                    ErrorKind::UnsupportedCodec("this layout of Opus channels".into())
                }
                fault => explain(fault),
            })?;
        let mut container = Self::new(path, start, reader)?;
        container.is_converted_trigger = audiomoth::is_triggered(path, &header);
        match container.format {
            formats::FORMAT_ID_MP3 | formats::FORMAT_ID_ADTS => {
                container.read_as_bare_frames(bytes, is_first)?;
            }
            formats::FORMAT_ID_ISOMP4 => container.apply_mp4_edits(bytes)?,
            _ => {}
        }
        Ok(container)
    }

    /// Opens a WAV stream that is not a file. `name` is never opened.
    pub fn of_live_wav(name: &Path, input: Input) -> Result<Self, ErrorKind> {
        Ok(Self {
            is_live: true,
            ..Self::of_wav(name, wav_stream::open(input)?)?
        })
    }

    fn of_wav_file(path: &Path, start: u64, first_frame: u64) -> Result<Self, ErrorKind> {
        let wav = wav_repair::repair(path, start, first_frame)?;
        Ok(Self {
            seekable_from: wav.is_seekable.then_some((start, first_frame)),
            ..Self::of_wav(path, wav)?
        })
    }

    fn of_wav(path: &Path, wav: RepairedWav) -> Result<Self, ErrorKind> {
        Ok(Self {
            frames: wav.frames,
            min_frames: wav.frames.unwrap_or(0),
            is_triggered: wav.is_triggered,
            sizes_were_wrong: wav.sizes_were_wrong,
            splitter: wav.splitter,
            ..Self::new(path, wav.end, probe(wav.source).map_err(explain)?)?
        })
    }

    /// The rest of this stream from `frame` on, if that can be reached without reading up to it.
    pub fn rest_from(&self, frame: u64) -> Result<Option<Self>, ErrorKind> {
        let place = self.seekable_from.filter(|_| frame < self.min_frames);
        let open = |(start, first)| Self::of_wav_file(&self.path, start, first + frame);
        place.map(open).transpose()
    }

    /// Whether each packet states its length and can be decoded without the packets before it, so
    /// that packets can be skipped.
    pub fn has_independent_packets(&self) -> bool {
        let is_plain = matches!(
            self.format,
            formats::FORMAT_ID_WAVE | formats::FORMAT_ID_FLAC
        );
        is_plain && self.splitter.is_none()
    }

    fn new(path: &Path, position: u64, reader: Box<dyn FormatReader>) -> Result<Self, ErrorKind> {
        let (track, params) = audio_track(&*reader).ok_or_else(|| {
            ErrorKind::Undecodable("the file has no audio track in a known codec".into())
        })?;
        let codec = Codec::new(params)?;
        let lead_in = codec.lead_in();
        let format = reader.format_info().format;
        // An Ogg stream states where it ends, and need not start at zero.
        let origin = match format {
            formats::FORMAT_ID_OGG => track.start_ts.get().max(0) as u64,
            _ => 0,
        };
        let frames = track.num_frames.filter(|&frames| frames > 0);
        let frames = frames.map(|frames| frames.saturating_sub(origin + lead_in));
        let shortfall = if codec.is_vorbis() { MAX_SHORTFALL } else { 0 };
        Ok(Self {
            path: path.to_owned(),
            format,
            track: track.clone(),
            packets: Packets::Demuxed(reader),
            min_position: position,
            last_packet: None,
            has_restarted: false,
            is_live: false,
            seekable_from: None,
            is_triggered: false,
            is_converted_trigger: false,
            codec,
            lead_in,
            frames,
            min_frames: frames.unwrap_or(0).saturating_sub(shortfall),
            is_cut_off: false,
            sizes_were_wrong: false,
            splitter: None,
        })
    }

    /// Replaces Symphonia's reader with [`BareFrames`], once it has read the Xing or LAME header in
    /// the first frame.
    fn read_as_bare_frames(&mut self, bytes: Range<u64>, is_first: bool) -> io::Result<()> {
        let Packets::Demuxed(reader) = std::mem::replace(&mut self.packets, Packets::Ended) else {
            return Ok(());
        };
        let start = bytes.start + reader.into_inner().pos();
        // The length is exact only if the encoder also stated its delay. Otherwise it is
        // Symphonia's estimate.
        let stated = self.track.delay.zip(self.frames);
        self.min_frames = stated.map_or(0, |(_, frames)| frames);
        if is_first {
            self.lead_in = self.track.delay.unwrap_or(0).into();
        }
        let padding = stated.filter(|_| is_first).map(|(delay, frames)| {
            let end = u64::from(delay) + frames;
            end..end + u64::from(self.track.padding.unwrap_or(0))
        });
        let part = FilePart::open(&self.path, start..bytes.end)?;
        self.packets = Packets::Bare(BareFrames::new(part, padding), start);
        Ok(())
    }

    fn apply_mp4_edits(&mut self, bytes: Range<u64>) -> io::Result<()> {
        if let Packets::Demuxed(reader) = &mut self.packets
            && let Some(lead_in) = mp4::lead_in(&mut **reader, &File::open(&self.path)?, bytes)
        {
            self.frames = self
                .frames
                .map(|frames| (frames + self.lead_in).saturating_sub(lead_in));
            self.lead_in = lead_in;
        }
        self.min_frames = self.frames.unwrap_or(0).saturating_sub(MAX_SHORTFALL);
        Ok(())
    }

    /// Whether timestamps may be rounded or taken from a clock, and not counted in samples. FFmpeg
    /// stamps Vorbis pages up to half a block wrong.
    pub fn has_loose_timestamps(&self) -> bool {
        self.codec.is_vorbis()
            || matches!(
                self.format,
                formats::FORMAT_ID_MKV | formats::FORMAT_ID_ISOMP4
            )
    }

    pub fn next_packet(&mut self) -> Result<Option<Packet>, ErrorKind> {
        if let Packets::Bare(frames, _) = &mut self.packets {
            let packet = frames.next_packet();
            self.is_cut_off = frames.has_lost_end;
            return packet;
        }
        let packet = match self.next_demuxed()? {
            None if self.format == formats::FORMAT_ID_FLAC => self.last_flac_frame()?,
            packet => packet,
        };
        if let Some(packet) = packet
            .as_ref()
            .filter(|_| self.format != formats::FORMAT_ID_WAVE)
            && let Some(previous) = self.last_packet.replace(packet.clone())
        {
            self.min_position += previous.data.len() as u64;
        }
        Ok(packet)
    }

    fn next_demuxed(&mut self) -> Result<Option<Packet>, ErrorKind> {
        while let Packets::Demuxed(reader) = &mut self.packets {
            let last_start = self
                .last_packet
                .as_ref()
                .map_or(Timestamp::ZERO, |last| last.pts);
            match reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track.id => continue,
                Ok(Some(packet)) if packet.pts.get() <= 0 && last_start.get() > 0 => {
                    self.has_restarted = true;
                }
                Ok(Some(packet)) if !packet.data.is_empty() => return Ok(Some(packet)),
                Ok(Some(_)) if self.format != formats::FORMAT_ID_WAVE => continue,
                Ok(_) => {}
                Err(SymphoniaError::ResetRequired) => self.has_restarted = true,
                Err(SymphoniaError::IoError(cause))
                    if cause.kind() == io::ErrorKind::UnexpectedEof =>
                {
                    // A browser or a phone writes WebM with no length and no mark at its end.
                    let is_live = self.format == formats::FORMAT_ID_MKV
                        && reader.media_info().duration.is_none();
                    self.is_cut_off = self.frames.is_none() && !is_live && !self.is_live;
                }
                Err(fault) => return Err(explain(fault)),
            }
            self.packets = Packets::Ended;
        }
        Ok(None)
    }

    fn last_flac_frame(&mut self) -> io::Result<Option<Packet>> {
        let Some(last) = self.last_packet.as_ref().filter(|last| !last.dur.is_zero()) else {
            return Ok(None);
        };
        let position = self.last_packet_position()? + last.data.len() as u64;
        let bytes = read_at(&self.path, position, flac_tail::MAX_FRAME_LEN)?;
        let start = last.pts.saturating_add(last.dur);
        Ok(flac_tail::first_frame(&bytes, start, &mut self.codec))
    }

    /// Symphonia's readers do not report their position, so the file is searched for the last
    /// packet's first bytes.
    fn last_packet_position(&self) -> io::Result<u64> {
        let Some(last) = &self.last_packet else {
            return Ok(self.min_position);
        };
        // Ogg may split a packet between two pages, but not within its first bytes.
        let first_bytes = &last.data[..last.data.len().min(SIGNATURE_LEN)];
        let found = signatures::find(&self.path, self.min_position, |bytes| {
            bytes.starts_with(first_bytes)
        })?;
        Ok(found.unwrap_or(self.min_position))
    }

    /// Where the next stream starts, once this one has ended.
    pub fn next_stream(&self) -> Result<Option<u64>, ErrorKind> {
        if self.is_live {
            return Ok(None);
        }
        if let Packets::Bare(frames, start) = &self.packets {
            return Ok(frames.next_stream.map(|position| start + position));
        }
        let is_wav = self.format == formats::FORMAT_ID_WAVE;
        let mut position = self.last_packet_position()? + u64::from(!is_wav);
        let may_be_stream = |bytes: &[u8]| is_container(bytes) || id3v2_len(bytes).is_some();
        while let Some(found) = signatures::find(&self.path, position, may_be_stream)? {
            let (start, signature) = skip_tags(&self.path, found)?;
            if is_container(&signature)
                || starts_with_frames(&read_at(&self.path, start, FRAME_PAIR_LEN)?)
            {
                return Ok(Some(start));
            }
            position = found + 1;
        }
        if self.has_restarted {
            return Err(ErrorKind::Undecodable(
                "the sound starts again, with no header".into(),
            ));
        }
        Ok(None)
    }
}

/// The place after any ID3v2 tags at `start`, and the first bytes there.
fn skip_tags(path: &Path, mut start: u64) -> io::Result<(u64, Vec<u8>)> {
    loop {
        let bytes = read_at(path, start, SIGNATURE_LEN)?;
        match id3v2_len(&bytes) {
            Some(len) => start += len,
            None => return Ok((start, bytes)),
        }
    }
}

fn audio_track(reader: &dyn FormatReader) -> Option<(&Track, &AudioCodecParameters)> {
    let track = reader.default_track(TrackType::Audio)?;
    Some((track, track.codec_params.as_ref()?.audio()?))
}

fn probe(source: Box<dyn MediaSource>) -> Result<Box<dyn FormatReader>, SymphoniaError> {
    let stream = MediaSourceStream::new(source, Default::default());
    symphonia::default::get_probe().probe(
        &Hint::new(),
        stream,
        Default::default(),
        Default::default(),
    )
}

fn explain(fault: SymphoniaError) -> ErrorKind {
    match fault {
        SymphoniaError::IoError(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            ErrorKind::Undecodable("the file ends before any sound is found".into())
        }
        SymphoniaError::IoError(cause) => cause.into(),
        fault => ErrorKind::Undecodable(fault.to_string()),
    }
}

/// Whether this is an Opus header with a channel mapping family above 1, whose channels have no
/// loudspeaker positions. Symphonia's Ogg reader skips such streams.
fn has_unmapped_opus_channels(header: &[u8]) -> bool {
    header
        .windows(19)
        .any(|head| head.starts_with(b"OpusHead") && head[18] > 1)
}
