//! A spectrogram with no axes, for a page that draws its own. It takes a few milliseconds.

use birdsong_dsp::{Stft, StftSettings};
use nalgebra::DMatrix;

use crate::Result;
use crate::figure::write_png;
use crate::raster::Raster;
use crate::sound::window_at;

/// The FFT is zero-padded until it gives about this many rows, but to no more than about four
/// windows.
const MIN_ROWS: f64 = 96.0;

/// The bytes of a grey PNG file that spans all of `samples` and the frequencies up to `high_hz`,
/// shaded as by [`Chart::over_background`](crate::Chart::over_background).
///
/// It has about `columns` columns and a row for each frequency, and is meant to be stretched.
///
/// ```
/// let whistle = Vec::from_iter((0..24_000).map(|n| (0.5 * n as f32).sin()));
/// assert!(birdsong_plot::bare_spectrogram(&whistle, 24_000, 6000.0, 500)?.starts_with(b"\x89PNG"));
/// # Ok::<(), birdsong_plot::Error>(())
/// ```
pub fn bare_spectrogram(
    samples: &[f32],
    sample_rate: u32,
    high_hz: f64,
    columns: usize,
) -> Result<Vec<u8>> {
    let rate = f64::from(sample_rate);
    let drawn_rate = (2.0 * high_hz).max(rate / 100.0).min(rate);
    let window = ((window_at(drawn_rate) as f64 * rate / drawn_rate) as usize).max(1);
    let hop = (samples.len() / columns.max(1)).clamp(1, window);
    let mut settings = StftSettings::new(sample_rate, window, hop);
    let wanted = (2.0 * MIN_ROWS * rate / drawn_rate) as usize;
    settings.fft_size = wanted.clamp(window, 4 * window).next_power_of_two();
    let rows = (settings.bins() as f64 * drawn_rate / rate).round() as usize;

    let (mut stft, mut powers) = (Stft::new(settings)?, Vec::new());
    stft.push(samples, |spectrum| {
        powers.extend_from_slice(&spectrum[..rows])
    })?;
    stft.finish(|spectrum| powers.extend_from_slice(&spectrum[..rows]));
    powers.resize(powers.len().max(rows), 0.0);
    let columns = powers.len() / rows;
    let mut raster = Raster::spectrogram(
        DMatrix::from_vec(rows, columns, powers),
        (0.0, 1.0),
        (0.0, drawn_rate / 2.0),
    );
    raster.subtract_background();

    let mut bytes = Vec::new();
    let size = [columns, rows].map(|length| length as u32);
    write_png(
        &mut bytes,
        size,
        png::ColorType::Grayscale,
        png::Compression::Fastest,
        &raster.greys(),
    )
    .expect("the pixels fill the picture, and memory takes any bytes");
    Ok(bytes)
}
