//! Draws examples of each cluster of clips.

use std::path::Path;

use birdsong::plot::{Chart, Figure, Result};
use birdsong::{Member, Recording};

use crate::print::counted;

const EXAMPLES: usize = 3;
/// The largest clusters are drawn, up to this many.
const MAX_CLUSTERS: usize = 64;
/// With up to this many clusters, each chart takes the whole width.
const WIDE_CLUSTERS: usize = 24;
/// Of a longer clip, this much is drawn around its loudest sample.
const MAX_SECONDS: f64 = 5.0;
const GAP_SECONDS: f64 = 0.05;

/// A spectrogram for each cluster, of its members with the highest, median and lowest silhouette.
pub fn examples(clips: &[Recording], members: &[Member], clusters: usize) -> Result<Figure> {
    let chart = |cluster: usize| {
        let own = clips.iter().zip(members);
        let mut own = Vec::from_iter(own.filter(|(_, member)| member.cluster == Some(cluster)));
        own.sort_by(|one, other| other.1.silhouette.total_cmp(&one.1.silhouette));
        let (band, shown) = (clips[0].front_end(), own.len().min(EXAMPLES));
        let (mut samples, mut names) = (Vec::new(), Vec::new());
        for place in 0..shown {
            let (clip, _) = own[place * (own.len() - 1) / (shown - 1).max(1)];
            samples.extend(loudest_part(clip));
            let name = Path::new(clip.name()).file_name().unwrap_or_default();
            names.push(name.to_string_lossy());
            samples.resize(samples.len() + band.samples_in(GAP_SECONDS), 0.0);
        }
        let size = counted(own.len(), "clip");
        let title = format!("{} ({size}): {}", cluster + 1, names.join(", "));
        let chart = Chart::spectrogram(&samples, band.sample_rate(), 0.0)?;
        Ok(chart.y_range(band.low_hz()..=band.high_hz()).title(title))
    };
    let charts: Vec<Chart> = (0..clusters.min(MAX_CLUSTERS))
        .map(chart)
        .collect::<Result<_>>()?;
    let figure = match clusters <= WIDE_CLUSTERS {
        true => Figure::stack(charts),
        false => Figure::grid(charts, 4),
    };
    Ok(match clusters > MAX_CLUSTERS {
        true => figure.title(format!("The largest {MAX_CLUSTERS} of {clusters} clusters")),
        false => figure,
    })
}

/// The loudest part of a clip, scaled to a peak of one so that a distant bird shows beside a near
/// one.
fn loudest_part(clip: &Recording) -> impl Iterator<Item = f32> {
    let samples = &clip.samples()[clip.around_loudest(MAX_SECONDS)];
    let levels = samples.iter().map(|sample| sample.abs());
    let peak = levels.fold(f32::MIN_POSITIVE, f32::max);
    samples.iter().map(move |sample| sample / peak)
}
