//! Training from reviewed detections: a yes is a mark, and a no is a rejected row.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use birdsong_io::{Presence, Segment};

use super::aim::{Aim, Forecast, Reviewed};
use super::{Spotter, SpotterSettings};
use crate::batch::table::sites::Sites;
use crate::corpus::annotated::Annotated;
use crate::corpus::audibility::with_margin;
use crate::corpus::locator::{Known, Locator, name_of};
use crate::corpus::marks;
use crate::corpus::verdicts::Verdict;
use crate::error::{Error, Result, check_range};
use crate::parallel;
use crate::progress::Progress;
use crate::sample::even_indices;
use crate::sort::distinct;
use crate::sound::front_end::FrontEnd;
use crate::sound::identity::checksum;
use crate::sound::source::Source;

/// The most noes that are trained on, since the sound around each is held in memory.
const MAX_NOES: usize = 1000;

impl Spotter {
    /// Learns from the marked calls of `recordings` and from the answers among `verdicts`, and
    /// sets the threshold of each class that has both yeses and noes for the `aim`. If no call is
    /// marked, each label with a yes is a class.
    ///
    /// The verdicts' files are opened as they are named, or if they have moved, found among
    /// `recordings`. The rest of their sound is unreviewed. Give the rounds in order: of two answers
    /// on one sound, the later holds.
    ///
    /// ```no_run
    /// use birdsong::events::survey::read_verdicts;
    /// use birdsong::events::{Aim, Spotter};
    ///
    /// # let (marked, settings, progress) = (Vec::new(), Default::default(), birdsong::Progress::SILENT);
    /// let verdicts = read_verdicts("round1/verdicts.csv")?;
    /// let (spotter, forecasts) =
    ///     Spotter::train_with_verdicts(&marked, &verdicts, Aim::Precision(0.9), &settings, progress)?;
    /// # Ok::<(), birdsong::Error>(())
    /// ```
    pub fn train_with_verdicts(
        recordings: &[Annotated],
        verdicts: &[Verdict],
        aim: Aim,
        settings: &SpotterSettings,
        progress: Progress<'_>,
    ) -> Result<(Self, Vec<Forecast>)> {
        if let Aim::Precision(precision) = aim {
            check_range("the precision", precision, 0.01..=0.999)?;
        }
        let mut recordings = recordings.to_vec();
        let reviewed = add_verdicts(&mut recordings, verdicts, settings.front_end)?;
        super::learn::train(&recordings, &reviewed, aim, settings, progress)
    }
}

/// The latest answer on each sound, by recording.
#[derive(Default)]
struct Answers<'a>(BTreeMap<PathBuf, Vec<&'a Verdict>>);

impl<'a> Answers<'a> {
    /// Replaces any earlier answer on the same sound.
    fn add(&mut self, recording: PathBuf, verdict: &'a Verdict) {
        let (own, sound) = (self.0.entry(recording).or_default(), segment(verdict));
        own.retain(|earlier| !is_same_sound(&segment(earlier), &sound));
        own.push(verdict);
    }

    /// Keeps at most [`MAX_NOES`] noes, and returns how many each of those stands for.
    fn thin_noes(&mut self) -> f64 {
        let is_no = |verdict: &Verdict| verdict.is_call() == Some(false);
        let noes = self.0.values().flatten().filter(|one| is_no(one)).count();
        let kept = Vec::from_iter(even_indices(noes, MAX_NOES));
        let mut is_kept = (0..noes).map(|number| kept.binary_search(&number).is_ok());
        self.0.retain(|_, own| {
            own.retain(|one| !is_no(one) || is_kept.next() == Some(true));
            !own.is_empty()
        });
        (noes as f64 / MAX_NOES as f64).max(1.0)
    }
}

fn add_verdicts(
    recordings: &mut Vec<Annotated>,
    verdicts: &[Verdict],
    front_end: FrontEnd,
) -> Result<Vec<Reviewed>> {
    let marks = recordings.iter().flat_map(Annotated::marks);
    let mut labels = distinct(marks.map(|mark| mark.label.as_str()).collect());
    let has_marks = !labels.is_empty();
    if !has_marks {
        let yeses = verdicts
            .iter()
            .filter(|one| one.is_call() == Some(true) && !one.is_correction);
        labels = distinct(yeses.map(|one| &*one.detection.label).collect());
    }
    let candidates = where_moved(recordings, verdicts)?;
    let known = candidates.iter().map(|(file, site, checksum)| Known {
        file,
        site,
        checksum: Some(checksum),
    });
    let (locator, mut answers) = (Locator::new(known.collect()), Answers::default());
    for verdict in verdicts.iter().filter(|verdict| verdict.answer.is_some()) {
        let (file, label) = (&*verdict.detection.file, &*verdict.detection.label);
        if !labels.contains(&label) {
            // A reviewer may name any bird, and another detector's classes need not all be there.
            if verdict.is_correction || !has_marks {
                continue;
            }
            return Err(Error::NotEnoughData(format!(
                "a verdict on {file} has the label {label:?}, and the marked calls have only {labels:?}"
            )));
        }
        let moved = || {
            locator
                .find(&verdict.detection)
                .map(|index| candidates[index].0)
        };
        let path = Path::new(file)
            .canonicalize()
            .or_else(|error| Path::new(moved().ok_or(error)?).canonicalize());
        answers.add(path.map_err(Error::file(file))?, verdict);
    }
    let no_factor = answers.thin_noes();
    let by_file = Vec::from_iter(answers.0);

    let known = recordings.iter().enumerate();
    let known: HashMap<PathBuf, usize> = known
        .filter_map(|(index, one)| Some((Path::new(one.name()).canonicalize().ok()?, index)))
        .collect();
    let opened = parallel::map(&by_file, |(path, verdicts)| {
        let row = &verdicts[0].detection;
        let sound = match known.get(path) {
            Some(&index) => recordings[index].clone(),
            None => {
                let sound = Annotated::new(
                    Source::file(&*row.file).with_channel(row.channel),
                    Vec::new(),
                )?;
                front_end.check_audible(sound.name(), sound.sample_rate())?;
                sound
            }
        };
        with_verdicts(sound, verdicts)
    })?;

    let mut reviewed = Vec::new();
    for ((path, verdicts), sound) in by_file.iter().zip(opened) {
        let recording = known.get(path).copied().unwrap_or(recordings.len());
        match recordings.get_mut(recording) {
            Some(old) => *old = sound,
            None => recordings.push(sound),
        }
        // Rows drawn to confirm a night are its best. They are trained on, but are not a random
        // sample, so they cannot set a threshold.
        let sampled = verdicts.iter().filter(|verdict| !verdict.is_to_confirm());
        reviewed.extend(sampled.filter_map(|verdict| {
            let factor = if verdict.is_call()? { 1.0 } else { no_factor };
            Some(Reviewed {
                recording,
                segment: segment(verdict),
                weight: factor * verdict.weight.unwrap_or(1.0),
            })
        }));
    }
    Ok(reviewed)
}

/// The recordings that have the name of a verdict's missing file, with their sites and checksums.
fn where_moved<'a>(
    recordings: &'a [Annotated],
    verdicts: &[Verdict],
) -> Result<Vec<(&'a str, String, String)>> {
    let files = verdicts.iter().map(|verdict| &*verdict.detection.file);
    let missing: HashSet<_> = files
        .filter(|file| !Path::new(file).exists())
        .map(name_of)
        .collect();
    let is_named =
        |one: &&Annotated| one.source().path().is_some() && missing.contains(&name_of(one.name()));
    let named = Vec::from_iter(recordings.iter().filter(is_named));
    parallel::map(&named, |&one| {
        Ok((
            one.name(),
            Sites::Folder.of(one.name())?,
            checksum(one.name())?,
        ))
    })
}

/// Adds a row for each verdict on a sound that is not marked already. A no on a marked call is an
/// error, since only the user knows which of the two is wrong.
fn with_verdicts(sound: Annotated, verdicts: &[&Verdict]) -> Result<Annotated> {
    let is_marked = |row: &Segment| sound.marks().iter().any(|mark| is_same_sound(mark, row));
    let rows = verdicts.iter().map(|verdict| segment(verdict));
    let (marked, rows): (Vec<_>, Vec<_>) = rows.partition(is_marked);
    if let Some(no) = marked.iter().find(|row| row.presence == Presence::Absent) {
        return Err(sound.fault(format!(
            "the {} at {:.2} s is marked in its label file, but has a verdict of no; correct one of them",
            no.label, no.start
        )));
    }
    sound.with_more_rows(rows)
}

/// A verdict as a row of a label file. It keeps its band, or louder birds at other pitches would be
/// learned in place of a faint call. That band is only the old model's estimate, so it is widened.
fn segment(verdict: &Verdict) -> Segment {
    let row = &verdict.detection;
    Segment {
        band: row.band.map(with_margin),
        presence: verdict.answer.unwrap_or(Presence::Unreviewed),
        ..Segment::new(row.start, row.end, &*row.label)
    }
}

fn is_same_sound(a: &Segment, b: &Segment) -> bool {
    a.label == b.label && marks::is_same_sound(a.start..a.end, b.start..b.end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::read_verdicts;

    #[test]
    fn a_later_no_holds_although_most_noes_are_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let (sound, sheet) = (folder.path().join("a.wav"), folder.path().join("v.csv"));
        birdsong_io::write_wav(&sound, &vec![0.1; 8000 * 16], 8000).unwrap();
        let row = |index: usize, answer: &str| {
            let (start, end) = (5 * index, 5 * index + 4);
            format!("{},{start}e-3,{end}e-3,owl,0,{answer}\n", sound.display())
        };
        let yeses = (0..30).map(|index| row(index, "yes"));
        let noes = (0..3 * MAX_NOES).map(|index| row(index, "no"));
        let rows = String::from_iter(yeses.chain(noes));
        std::fs::write(
            &sheet,
            format!("file,start,end,label,score,verdict\n{rows}"),
        )
        .unwrap();

        let mark = vec![Segment::new(0.1, 0.2, "owl")];
        let marked = Annotated::from_samples("marked", vec![0.1; 8000], 8000, mark).unwrap();
        let verdicts = read_verdicts(sheet).unwrap();
        let reviewed = add_verdicts(&mut vec![marked], &verdicts, FrontEnd::default()).unwrap();
        assert_eq!(reviewed.len(), MAX_NOES);
        let is_no = |one: &Reviewed| one.segment.presence == Presence::Absent && one.weight == 3.0;
        assert!(reviewed.iter().all(is_no));
    }
}
