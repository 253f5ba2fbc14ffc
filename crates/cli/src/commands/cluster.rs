//! Clusters whole recordings, without labels or a given number of clusters.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use birdsong::io::{
    AudioOptions, AudioReader, Overwrite, RecordingPath, csv_cell, write_atomically,
};
use birdsong::{Clustering, FrontEnd, Member, Recording};
use rayon::prelude::*;

use crate::outputs::{Content, Outputs};
use crate::print::counted;
use crate::{Console, Outcome, pictures};

/// All the clips are held in memory.
const MAX_HOURS: f64 = 12.0;

/// Groups unlabelled clips of one song each into individuals or song types.
///
/// It chooses the number of clusters itself, and prints file,cluster,silhouette. Cluster 1 is the
/// largest. A silhouette near 1 means a clear member, and one below 0 means that the clip is nearer
/// to another cluster. A silent clip has no cluster.
#[derive(clap::Args)]
pub struct Args {
    /// Recordings of up to 120 s, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Draw examples of each cluster, from its most typical member to its least
    #[arg(long, value_name = "PNG")]
    plot: Option<PathBuf>,
    /// Write the feature vector that each clip was clustered by
    #[arg(long, value_name = "CSV")]
    vectors: Option<PathBuf>,
    /// Copy the clips into this new or empty folder, with a sub-folder for each cluster, ready for
    /// `train`
    #[arg(long, value_name = "DIR")]
    folders: Option<PathBuf>,
    /// The number of clusters, if you know it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    count: Option<u16>,
    /// Listen only between these frequencies, in Hz
    #[arg(long, value_name = "LOW-HIGH", default_value_t)]
    band: FrontEnd,
    /// The channel to listen to, counted from 1 [default: a mix of all]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    /// Replace an existing --vectors file, or a --plot file that birdsong did not draw
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let mut outputs = Outputs::new(args.force, console);
    for (path, content) in [
        (&args.plot, Content::Picture),
        (&args.vectors, Content::Text),
    ] {
        path.iter()
            .try_for_each(|path| outputs.claim(path, content))?;
    }
    // Clips from an earlier run would be trained as members of the new clusters.
    let is_used = |folder: &&PathBuf| {
        folder.exists() && !folder.read_dir().is_ok_and(|mut all| all.next().is_none())
    };
    if let Some(folder) = args.folders.as_ref().filter(is_used) {
        return Err(format!(
            "{}: is not an empty folder, and was left as it is",
            folder.display()
        )
        .into());
    }

    let (files, clips) = read(&args, console)?;
    let count = args.count.map(usize::from);
    let members = Clustering { count }.run(&clips, console.progress())?;
    let name = |file: &RecordingPath| csv_cell(&file.path.to_string_lossy()).into_owned();
    console.print(|out| {
        writeln!(out, "file,cluster,silhouette")?;
        for (file, member) in files.iter().zip(&members) {
            let cells = |cluster: usize| format!("{},{:.3}", cluster + 1, member.silhouette);
            let cells = member.cluster.map_or(",".into(), cells);
            writeln!(out, "{},{cells}", name(file))?;
        }
        Ok(())
    })?;
    let clusters = members.iter().filter_map(|member| member.cluster).max();
    let clusters = clusters.map_or(0, |last| last + 1);
    console.note(format_args!(
        "{} in {}",
        counted(clusters, "cluster"),
        counted(clips.len(), "clip")
    ));

    if let Some(path) = &args.vectors {
        let clustered = files
            .iter()
            .zip(&members)
            .filter(|(_, member)| member.cluster.is_some());
        let length = members.iter().map(|member| member.vector.len()).max();
        write_atomically(path, Overwrite::Allow, |out| {
            write!(out, "file")?;
            (1..=length.unwrap_or(0)).try_for_each(|axis| write!(out, ",v{axis}"))?;
            for (file, member) in clustered {
                write!(out, "\n{}", name(file))?;
                (member.vector.iter()).try_for_each(|value| write!(out, ",{value}"))?;
            }
            writeln!(out)
        })?;
    }
    if let Some(path) = &args.plot {
        pictures::clusters::examples(&clips, &members, clusters)?.save(path)?;
    }
    match &args.folders {
        Some(folder) => copy_into(folder, &files, &members, clusters),
        None => Ok(()),
    }
}

/// Reads the clips, and reports those that cannot be used.
fn read(args: &Args, console: &Console) -> Outcome<(Vec<RecordingPath>, Vec<Recording>)> {
    let found = console.find_recordings(&args.paths);
    let stated = |file: &RecordingPath| {
        let reader = AudioReader::open(&file.path, AudioOptions::default()).ok();
        reader
            .and_then(|reader| reader.source().duration())
            .unwrap_or(0.0)
    };
    let lengths: Vec<f64> = found.par_iter().map(stated).collect();
    let is_short = |seconds: f64| seconds <= Clustering::MAX_SECONDS;
    let hours = lengths
        .iter()
        .filter(|&&seconds| is_short(seconds))
        .sum::<f64>()
        / 3600.0;
    if found.len() > Clustering::MAX_CLIPS || hours > MAX_HOURS {
        let (count, most) = (found.len(), Clustering::MAX_CLIPS);
        return Err(format!("{count} clips of {hours:.1} hours are too many: the limits are {most} clips and {MAX_HOURS} hours").into());
    }
    let read = |(file, &seconds): (&RecordingPath, &f64)| {
        is_short(seconds).then(|| Recording::read(&file.path, args.band, args.channel))
    };
    let outcomes: Vec<_> = found.par_iter().zip(&lengths).map(read).collect();
    let (mut files, mut clips) = (Vec::new(), Vec::new());
    for (file, outcome) in found.into_iter().zip(outcomes) {
        match outcome {
            Some(Ok((clip, warnings))) if is_short(clip.seconds()) => {
                console.warn(warnings);
                files.push(file);
                clips.push(clip);
            }
            Some(Err(error)) => console.fail(error),
            _ => console.fail(format!(
                "{}: is longer than {} s; cut out its songs first",
                file.path.display(),
                Clustering::MAX_SECONDS
            )),
        }
    }
    Ok((files, clips))
}

fn copy_into(
    folder: &Path,
    files: &[RecordingPath],
    members: &[Member],
    clusters: usize,
) -> Outcome {
    let digits = clusters.to_string().len();
    for (index, (file, member)) in files.iter().zip(members).enumerate() {
        let Some(cluster) = member.cluster else {
            continue;
        };
        let class = folder.join(format!("cluster_{:0digits$}", cluster + 1));
        let mut target = class.join(&file.relative);
        if target.exists() {
            // Two of the given folders hold this name.
            target = class
                .join(format!("clip_{}", index + 1))
                .join(&file.relative);
        }
        write_atomically(target, Overwrite::Never, |out| {
            std::io::copy(&mut File::open(&file.path)?, out).map(drop)
        })?;
    }
    Ok(())
}
