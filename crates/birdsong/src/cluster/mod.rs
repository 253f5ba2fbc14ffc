//! Clusters whole recordings by their sound, to find individuals or song types without labels.

use nalgebra::DMatrix;

use crate::error::{Error, Result, check_range};
use crate::features::dictionary::to_unit_columns;
use crate::features::local::{ENTRIES, LocalEncoder};
use crate::learn::clustering::{principal_components, ward};
use crate::parallel;
use crate::progress::Progress;
use crate::sound::recording::Recording;

/// The share of the echo that is subtracted. Without that, one bird's clips are split by their
/// distance from the microphone.
const ECHO_SHARE: f32 = 0.3;
/// The number of principal components. Further ones are mostly noise, which hides small clusters.
const COMPONENTS: usize = 30;

/// The settings for grouping clips, each of one song, with no labels.
///
/// A dictionary of local spectrogram patches is learned from the clips, and each clip's features
/// are its best match to each entry. Ward's method clusters the clips, and the number of clusters
/// is the one with the highest mean silhouette.
///
/// ```
/// use birdsong::{Clustering, Progress, synthetic};
///
/// let clips = (0..8).map(|clip| synthetic::recording(clip % 2, clip as u64));
/// let clips = clips.collect::<Result<Vec<_>, _>>()?;
/// let members = Clustering::default().run(&clips, Progress::SILENT)?;
/// assert!(members.iter().map(|member| member.cluster).eq([0, 1].repeat(4).into_iter().map(Some)));
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clustering {
    /// The number of clusters, if it is known. Otherwise up to 500 are found, and at most one for
    /// every two clips.
    pub count: Option<usize>,
}

/// One clip's place among the clusters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Member {
    /// Its cluster, numbered from 0 for the largest. A clip in which nothing stands out of the
    /// noise has none.
    pub cluster: Option<usize>,
    /// Its silhouette: from 1, at the centre of its cluster, to −1, within another cluster.
    pub silhouette: f64,
    /// The feature vector that was clustered, which is empty if it has no cluster. Only vectors
    /// from the same run can be compared.
    pub vector: Vec<f32>,
}

impl Clustering {
    /// The most clips in one run.
    pub const MAX_CLIPS: usize = 10_000;
    /// The longest clip, in seconds.
    pub const MAX_SECONDS: f64 = 120.0;

    /// A member for each clip, in their order. The clips must share a front end.
    pub fn run(&self, clips: &[Recording], progress: Progress<'_>) -> Result<Vec<Member>> {
        check_range("the number of clips", clips.len(), 2..=Self::MAX_CLIPS)?;
        for clip in clips {
            clip.expect_front_end(clips[0].front_end())?;
            let seconds = clip.seconds();
            check_range("the length in seconds", seconds, 0.0..=Self::MAX_SECONDS)
                .map_err(|error| clip.fault(error))?;
        }
        let encoder = LocalEncoder::learn(&Vec::from_iter(clips), ENTRIES, ECHO_SHARE, progress)?;
        let stage = progress.stage("computing features", clips.len());
        let descriptions = parallel::map(clips, |clip| {
            let matches = encoder.matches_of(clip)?;
            let whole = matches.describe(std::slice::from_ref(&(0..matches.steps())));
            // Squaring favours close matches, which noise does not produce.
            let squares = whole.column(0).map(|lead| lead * lead);
            stage.counted(squares.try_normalize(0.0))
        })?;
        let heard = Vec::from_iter(descriptions.iter().flatten().map(|one| one.column(0)));
        if heard.is_empty() {
            let why = "nothing stands out of the noise in any of the clips";
            return Err(Error::NotEnoughData(why.into()));
        }
        let count = self.count.unwrap_or(1);
        check_range("the number of clusters", count, 1..=heard.len())?;

        let mut points = principal_components(DMatrix::from_columns(&heard), COMPONENTS);
        // Identical clips differ only by rounding errors, which scaling to unit length would
        // magnify.
        points.apply(|value| *value *= f32::from(value.abs() > 1e-5));
        to_unit_columns(&mut points);
        let (partition, mut indices) = (ward(&points, self.count), 0..);
        let member = |description: &Option<_>| {
            let index = description.as_ref().and_then(|_| indices.next());
            Member {
                cluster: index.map(|index| partition.clusters[index]),
                silhouette: index.map_or(0.0, |index| partition.silhouettes[index]),
                vector: index.map_or(Vec::new(), |index| points.column(index).as_slice().to_vec()),
            }
        };
        Ok(descriptions.iter().map(member).collect())
    }
}
