//! Prints the transitions, repeats and bouts of labelled song.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use birdsong::events::Syntax;
use birdsong::io::{ErrorKind, LabelFinder, LabelOptions, Labels, Segment, is_hidden, read_labels};
use walkdir::WalkDir;

use crate::arguments::{GroupingArgs, TierArg};
use crate::outputs::{Content, Outputs, is_recording};
use crate::{Console, Outcome, pictures, print};

/// The extensions of files that may hold labels.
const EXTENSIONS: [&str; 5] = ["txt", "csv", "tsv", "lab", "textgrid"];

/// Prints the transitions between labelled sounds, their entropy rate, repeats, bouts and lengths.
#[derive(clap::Args)]
pub struct Args {
    /// Label files, recordings with label files beside them, or folders to search for label files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A silence longer than this ends a bout
    #[arg(long, value_name = "SECONDS", default_value_t = 0.5)]
    pause: f64,
    #[command(flatten)]
    tier: TierArg,
    #[command(flatten)]
    grouping: GroupingArgs,
    /// Draw the transitions as a diagram and as a table, and each type's lengths
    #[arg(long, value_name = "PNG", conflicts_with = "by")]
    plot: Option<PathBuf>,
    /// Replace a --plot file that birdsong did not draw
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let options = args.tier.options();
    let mut outputs = Outputs::new(args.force, console);
    // Group the labels by recording. One table may cover many recordings, be reached by several
    // paths, or sit beside the same labels in another format.
    let mut versions = BTreeMap::<_, (PathBuf, Vec<Labels>)>::new();
    for labels in args.paths.iter().flat_map(|path| read(path, &options)) {
        let mut labels = match labels {
            Ok(labels) => labels,
            Err(error) => {
                console.fail(error);
                continue;
            }
        };
        console.warn(std::mem::take(&mut labels.warnings));
        outputs = outputs.sparing(&labels.path);
        let given = labels.path.clone();
        labels.path = labels.path.canonicalize().unwrap_or(labels.path);
        for (name, part) in by_recording(labels) {
            let shown = name
                .as_ref()
                .map_or(given.clone(), |name| given.with_file_name(name));
            versions
                .entry((part.stem(), name))
                .or_insert((shown, Vec::new()))
                .1
                .push(part);
        }
    }
    let (mut groups, mut folders) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for ((stem, _), (shown, versions)) in versions {
        let labels: Outcome<_> = Labels::agreed(versions, &stem).map_err(Into::into);
        match labels.and_then(|labels| Ok((args.grouping.group_of(&shown)?, labels))) {
            Ok((group, labels)) => groups
                .entry(group)
                .or_default()
                .extend(labels.map(|labels| labels.segments)),
            Err(error) => console.fail(error),
        }
        folders.extend(shown.parent().map(Path::to_owned));
    }
    if args.grouping.is_given() && !groups.is_empty() {
        let describe =
            |(group, recordings): (_, Vec<_>)| Ok((group, Syntax::new(&recordings, args.pause)?));
        let groups: Vec<_> = groups.into_iter().map(describe).collect::<Outcome<_>>()?;
        return Ok(console.print(|out| print::syntax::write_groups(out, &groups))?);
    }
    if folders.len() > 1 {
        console.note(format_args!(
            "{} folders are pooled; use --by folder or --by day to keep them apart",
            folders.len()
        ));
    }
    let syntax = Syntax::new(&groups.into_values().next().unwrap_or_default(), args.pause)?;
    if let Some(path) = &args.plot {
        outputs.claim(path, Content::Picture)?;
        pictures::repertoire::syntax(&syntax).save(path)?;
    }
    Ok(console.print(|out| write!(out, "{}", print::syntax::report(&syntax)))?)
}

/// Splits a table by the recordings that it names. A file with only one recording's labels gets no
/// name, so that it matches its versions in formats that have none.
fn by_recording(mut labels: Labels) -> Vec<(Option<String>, Labels)> {
    labels.other_rows.clear();
    let mut rows = BTreeMap::<_, Vec<Segment>>::new();
    for sound in std::mem::take(&mut labels.segments) {
        rows.entry(sound.recording.clone()).or_default().push(sound);
    }
    let is_shared = rows.len() > 1;
    let part = |(name, segments): (Option<String>, _)| {
        let mut part = labels.clone();
        part.segments = segments;
        (name.filter(|_| is_shared), part)
    };
    rows.into_iter().map(part).collect()
}

/// The labels of a file, or of each label file below a folder.
pub(super) fn read(path: &Path, options: &LabelOptions) -> Vec<Outcome<Labels>> {
    if path.is_file() && is_recording(path) {
        let labels = LabelFinder::new(options.clone()).labels_for(path, f64::INFINITY);
        let missing = || format!("{}: has no label file beside it", path.display()).into();
        return vec![
            labels
                .map_err(Into::into)
                .and_then(|labels| labels.ok_or_else(missing)),
        ];
    }
    if !path.is_dir() {
        return vec![read_labels(path, options).map_err(Into::into)];
    }
    let walk = WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let entries = walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()));
    let may_be_labels = |file: &Path| {
        let extension = file.extension().unwrap_or_default();
        EXTENSIONS
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
            && file.is_file()
    };
    let files = entries.filter_map(|entry| match entry {
        Ok(entry) if !may_be_labels(entry.path()) => None,
        Ok(entry) => match read_labels(entry.path(), options) {
            Err(error) if matches!(error.kind(), ErrorKind::NotLabels) => None,
            labels => Some(labels.map_err(Into::into)),
        },
        Err(error) => Some(Err(error.into())),
    });
    let mut files = Vec::from_iter(files);
    if files.is_empty() {
        files.push(Err(
            format!("{}: holds no label file", path.display()).into()
        ));
    }
    files
}
