//! From one packet to its samples.

use symphonia::core::codecs::audio::{
    AudioCodecId, AudioCodecParameters, AudioDecoder, well_known as codecs,
};
use symphonia::core::errors::Error as SymphoniaError;
use symphonia::core::packet::Packet;

use crate::ErrorKind;

pub(super) enum Codec {
    Symphonia(Box<dyn AudioDecoder>),
    #[cfg(feature = "codecs")]
    Opus(Box<super::opus::Opus>),
}

impl Codec {
    pub fn new(params: &AudioCodecParameters) -> Result<Self, ErrorKind> {
        #[cfg(feature = "codecs")]
        if params.codec == codecs::CODEC_ID_OPUS {
            let opus = super::opus::Opus::new(params.extra_data.as_deref().unwrap_or_default())?;
            return Ok(Self::Opus(Box::new(opus)));
        }
        let registry = symphonia::default::get_codecs();
        if registry.get_audio_decoder(params.codec).is_none() {
            return Err(unsupported(params.codec));
        }
        let decoder = registry.make_audio_decoder(params, &Default::default());
        decoder.map(Self::Symphonia).map_err(|fault| match fault {
            SymphoniaError::Unsupported(_) if params.codec == codecs::CODEC_ID_AAC => {
                ErrorKind::UnsupportedCodec("AAC with more than two channels, or not AAC-LC".into())
            }
            fault => ErrorKind::Undecodable(fault.to_string()),
        })
    }

    pub fn is_vorbis(&self) -> bool {
        matches!(self, Self::Symphonia(decoder)
            if decoder.codec_params().codec == codecs::CODEC_ID_VORBIS)
    }

    /// The frames at the start that the codec's own header says to drop.
    pub fn lead_in(&self) -> u64 {
        match self {
            Self::Symphonia(_) => 0,
            #[cfg(feature = "codecs")]
            Self::Opus(opus) => opus.pre_skip.into(),
        }
    }

    /// Puts the samples in `planes`, by channel, and returns their rate. A damaged packet has none.
    pub fn decode(&mut self, packet: &Packet, planes: &mut Vec<Vec<f32>>) -> Option<u32> {
        match self {
            Self::Symphonia(decoder) => {
                let sound = decoder.decode(packet).ok()?;
                sound.copy_to_vecs_planar(planes);
                Some(sound.spec().rate())
            }
            #[cfg(feature = "codecs")]
            Self::Opus(opus) => opus.decode(packet, planes),
        }
    }
}

fn unsupported(codec: AudioCodecId) -> ErrorKind {
    let name = match codec {
        codecs::CODEC_ID_SPEEX => "Speex",
        // No recorder writes MP1, but quiet raw samples can be mistaken for it.
        codecs::CODEC_ID_MP1 => return ErrorKind::NotAudio,
        codecs::CODEC_ID_MP2 => "MP2",
        codecs::CODEC_ID_AC3 | codecs::CODEC_ID_EAC3 => "AC-3",
        codecs::CODEC_ID_DCA => "DTS",
        codecs::CODEC_ID_WAVPACK => "WavPack",
        _ => return ErrorKind::UnsupportedCodec(format!("codec {codec}")),
    };
    ErrorKind::UnsupportedCodec(name.into())
}
