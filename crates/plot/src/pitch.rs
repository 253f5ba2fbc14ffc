//! A spectrogram with its pitch, volume and cost.

use birdsong_dsp::{PitchSettings, Tracks, VOICED_COST};

use crate::{Axis, Chart, Figure, Series};

/// The most points that are kept: several for each pixel of a figure's width.
const MAX_POINTS: usize = 8000;
/// The top of the cost axis, which is twice the cost of noise.
const SHOWN_COST: f32 = 0.4;

#[derive(Debug, Clone, Copy)]
struct Point {
    frame: usize,
    pitch_hz: f32,
    volume: f32,
    cost: f32,
}

/// Gathers tracks of any length, in constant memory, and draws them with their spectrogram.
///
/// ```
/// use birdsong_dsp::{PitchSettings, synthesise};
/// use birdsong_plot::{Chart, PitchPlot};
///
/// let song = synthesise(&[2000.0, 5000.0], &[0.5, 0.1], 4.0, 24_000)?;
/// let settings = PitchSettings::birds(24_000);
/// let mut plot = PitchPlot::new(settings);
/// plot.push(&settings.analyse(&song)?);
/// let figure = plot.figure(Chart::spectrogram(&song, 24_000, 0.0)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct PitchPlot {
    settings: PitchSettings,
    /// The loudest frame of every `frames_per_cell`.
    points: Vec<Point>,
    frames_per_cell: usize,
    frames: usize,
}

impl PitchPlot {
    /// For tracks made with these settings.
    pub fn new(settings: PitchSettings) -> Self {
        Self {
            settings,
            points: Vec::new(),
            frames_per_cell: 1,
            frames: 0,
        }
    }

    /// Takes the next frames.
    pub fn push(&mut self, tracks: &Tracks) {
        let louder = |a: Point, b: Point| if b.volume > a.volume { b } else { a };
        for ((&pitch_hz, &volume), &cost) in
            tracks.pitch_hz.iter().zip(&tracks.volume).zip(&tracks.cost)
        {
            if self.frames == MAX_POINTS * self.frames_per_cell {
                self.points = self
                    .points
                    .chunks(2)
                    .map(|pair| louder(pair[0], pair[1]))
                    .collect();
                self.frames_per_cell *= 2;
            }
            let point = Point {
                frame: self.frames,
                pitch_hz,
                volume,
                cost,
            };
            match self.points.get_mut(self.frames / self.frames_per_cell) {
                Some(kept) => *kept = louder(*kept, point),
                None => self.points.push(point),
            }
            self.frames += 1;
        }
    }

    /// The spectrogram with the pitch of the voiced frames on it, above the volume and the cost.
    pub fn figure(&self, spectrogram: Chart) -> Figure {
        // What is 30 dB under the loudest sound is mostly echo and distant birds.
        let audible = self
            .points
            .iter()
            .map(|point| point.volume)
            .fold(0.0, f32::max)
            / 30.0;
        let at = |point: &Point, value: f32| (self.settings.time_of(point.frame), f64::from(value));
        let voiced = self
            .points
            .iter()
            .filter(|point| point.cost < VOICED_COST && point.volume > audible);
        let pitch = Series::dots(voiced.map(|point| at(point, point.pitch_hz)));
        let volume = Series::line(self.points.iter().map(|point| at(point, point.volume)));
        let cost = Series::line(
            self.points
                .iter()
                .map(|point| at(point, point.cost.min(SHOWN_COST))),
        );
        let ends = [0, self.frames].map(|frame| (self.settings.time_of(frame), VOICED_COST.into()));
        let top_hz = (1.1 * f64::from(self.settings.band.high_hz()))
            .min(f64::from(self.settings.sample_rate) / 2.0);
        Figure::stack([
            spectrogram
                .y_range(0.0..=top_hz)
                .series(pitch.named("pitch")),
            Chart::track(Axis::linear("Volume")).series(volume),
            Chart::track(Axis::linear("Cost").range(0.0..=SHOWN_COST.into()))
                .series(cost)
                .series(Series::line(ends).dashed().named("voiced below")),
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_track_is_thinned_but_keeps_a_brief_call() {
        let mut tracks = Tracks::default();
        (tracks.pitch_hz, tracks.volume, tracks.cost) =
            (vec![1.0; 50_001], vec![0.0; 50_001], vec![1.0; 50_001]);
        tracks.volume[1234] = 1.0;
        let mut plot = PitchPlot::new(PitchSettings::birds(24_000));
        plot.push(&tracks);
        assert!(plot.points.len() <= MAX_POINTS);
        assert!(plot.points.iter().any(|point| point.frame == 1234));
        assert_eq!(plot.points.last().unwrap().frame, 50_000);
    }
}
