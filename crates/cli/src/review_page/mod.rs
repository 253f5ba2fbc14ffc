//! Writes the folder in which detections are reviewed: a self-contained web page, its clips, and a
//! CSV file for the verdicts.

mod clips;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use birdsong::io::Error;
use birdsong::survey::{Verdict, write_verdicts};
use rayon::prelude::*;
use serde_json::{Value, json};

use clips::{Clip, Cutter};

use crate::outputs::{Content, Outputs};
use crate::{Console, Outcome};

pub const PAGE: &str = "index.html";
pub const SHEET: &str = "verdicts.csv";

/// A clip's highest frequency and its views, or why its sound could not be read.
type Cut = Result<(f64, Vec<Value>), String>;

pub struct Review<'a> {
    pub folder: &'a Path,
    /// One yes settles all the rows of a group.
    pub groups: &'a [Vec<Verdict>],
    /// The classes to suggest when a reviewer says that a row is another class.
    pub labels: &'a [String],
}

impl Review<'_> {
    /// If a row's sound cannot be read, that is reported, and the page shows the cause. If no row's
    /// sound can be read, or a file cannot be written, nothing is left that would block a second
    /// try.
    pub fn write(&self, outputs: &mut Outputs<'_>, console: &Console) -> Outcome {
        let rows = self.groups.concat();
        let clips = Vec::from_iter(rows.iter().enumerate().map(|(index, row)| Clip {
            row: &row.detection,
            index,
        }));
        outputs.claim(&self.folder.join(PAGE), Content::Text)?;
        for [sound, picture] in clips.iter().flat_map(Clip::names) {
            outputs.claim(&self.folder.join(sound), Content::Sound)?;
            outputs.claim(&self.folder.join(picture), Content::Picture)?;
        }

        // Files are written to a hidden folder first, and moved into place once all are complete.
        let named = |name: &str| {
            let path = self.folder.join(name);
            move |cause| Error::new(path, cause)
        };
        fs::create_dir_all(self.folder).map_err(named(""))?;
        let draft = tempfile::Builder::new()
            .prefix(".birdsong-")
            .tempdir_in(self.folder)
            .map_err(named(""))?;
        fs::create_dir(draft.path().join("clips")).map_err(named("clips"))?;
        let write = |name: &str, bytes: &[u8]| {
            Ok(fs::write(draft.path().join(name), bytes).map_err(named(name))?)
        };

        let cuts = cut_all(&clips, &write, console)?;
        console.fail_each(
            cuts.iter()
                .filter_map(|cut| cut.clone().err())
                .collect::<BTreeSet<_>>(),
        );
        if cuts.iter().all(Result::is_err) {
            return Err("none of the recordings could be read; run this from the folder in which the table was made".into());
        }
        let mut sheet = Vec::new();
        write_verdicts(&mut sheet, &rows)?;
        write(SHEET, &sheet)?;
        write(PAGE, self.html(&rows, &clips, &cuts).as_bytes())?;

        fs::create_dir_all(self.folder.join("clips")).map_err(named("clips"))?;
        let written = clips
            .iter()
            .filter(|clip| cuts[clip.index].is_ok())
            .flat_map(Clip::names)
            .flatten();
        for name in written.chain([PAGE, SHEET].map(String::from)) {
            fs::rename(draft.path().join(&name), self.folder.join(&name)).map_err(named(&name))?;
        }
        Ok(())
    }

    fn html(&self, rows: &[Verdict], clips: &[Clip<'_>], cuts: &[Cut]) -> String {
        let groups = self
            .groups
            .iter()
            .enumerate()
            .flat_map(|(number, group)| vec![number; group.len()]);
        let rows = clips.iter().zip(groups).map(|(clip, group)| {
            let (row, cut) = (clip.row, &cuts[clip.index]);
            let time = row.time.map_or_else(String::new, |time| time.local.strftime("%F %T").to_string());
            let place = [&*row.site, &time, &format!("{} at {:.2} s", row.file, row.start)];
            let (top, views) = cut.clone().unwrap_or_default();
            json!({
                "label": *row.label, "start": row.start, "end": row.end, "group": group,
                "place": Vec::from_iter(place.into_iter().filter(|part| !part.is_empty())).join(" · "),
                "band": row.band.map(|band| [band.low_hz, band.high_hz]), "top": top, "views": views,
                "slowing": clip.slowing(), "fault": cut.as_ref().err(), "cells": rows[clip.index].cells(),
            })
        });
        let folder = fs::canonicalize(self.folder).unwrap_or_default();
        // Local pages share the browser's storage, and two reviewers may be given the same rows. So
        // each page gets a key of its own.
        let made = crc32fast::hash(format!("{folder:?} {:?}", SystemTime::now()).as_bytes());
        let review = json!({
            "key": format!("birdsong review {made:08x}"),
            "round": folder.file_name().unwrap_or_default().to_string_lossy(),
            "header": Vec::from_iter(Verdict::header().split(',')),
            "labels": self.labels,
            "rows": Vec::from_iter(rows),
        });
        // A page that is opened from a disk cannot import a module, so the two are joined.
        let (_import, page) = include_str!("page.js").split_once('\n').unwrap_or_default();
        let (before, after) = include_str!("page.html")
            .split_once("\"REVIEW\"")
            .unwrap_or_default();
        let after = after.replacen("/*SCRIPT*/", &[include_str!("sheet.js"), page].concat(), 1);
        [before, &review.to_string().replace('<', "\\u003c"), &after].concat()
    }
}

/// Writes the files of every clip on all cores, and returns their outcomes in order.
fn cut_all(
    clips: &[Clip<'_>],
    write: &(impl Fn(&str, &[u8]) -> Outcome + Sync),
    console: &Console,
) -> Outcome<Vec<Cut>> {
    let mut by_source = BTreeMap::<_, Vec<Clip<'_>>>::new();
    for &clip in clips {
        by_source
            .entry((&*clip.row.file, clip.row.channel))
            .or_default()
            .push(clip);
    }
    let stage = console.progress().stage("cutting clips", clips.len());
    let cuts = by_source
        .into_par_iter()
        .flat_map(|((file, channel), mut own)| {
            own.sort_by(|one, other| one.row.start.total_cmp(&other.row.start));
            let mut cutter =
                Cutter::open(Path::new(file), channel).map_err(|error| error.to_string());
            let excerpts = own.into_iter().map(move |clip| {
                let cutter = cutter.as_mut().map_err(|fault| fault.clone());
                (
                    clip,
                    cutter.and_then(|cutter| cutter.cut(clip).map_err(|error| error.to_string())),
                )
            });
            excerpts.par_bridge().map(|(clip, excerpt)| -> Outcome<_> {
                let cut = match excerpt {
                    Ok(excerpt) => Ok(clip.write(&excerpt, write)?),
                    Err(fault) => Err(fault),
                };
                stage.advance()?;
                Ok((clip.index, cut))
            })
        });
    Ok(cuts
        .collect::<Outcome<BTreeMap<_, _>>>()?
        .into_values()
        .collect())
}
