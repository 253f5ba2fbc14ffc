//! The page on which detections are reviewed. It needs only its own folder.

mod clips;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use birdsong::events::survey::Verdict;
use birdsong::io::{Overwrite, write_atomically};
use rayon::prelude::*;
use serde_json::{Value, json};

use clips::Clip;

use crate::outputs::{Content, Outputs};
use crate::{Console, Outcome};

pub struct ReviewPage<'a> {
    path: PathBuf,
    rows: &'a [Verdict],
    clips: Vec<Clip<'a>>,
}

impl<'a> ReviewPage<'a> {
    /// Names and claims its files.
    pub fn plan(folder: &Path, rows: &'a [Verdict], outputs: &mut Outputs<'_>) -> Outcome<Self> {
        let path = folder.join("index.html");
        outputs.claim(&path, Content::Text)?;
        let mut clips = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            let [sound, picture] = clip_names(index).map(|name| folder.join(name));
            outputs.claim(&sound, Content::Sound)?;
            outputs.claim(&picture, Content::Picture)?;
            clips.push(Clip {
                row: &row.detection,
                sound,
                picture,
            });
        }
        Ok(Self { path, rows, clips })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A recording that cannot be read is named, and its rows stand on the page with the cause.
    pub fn write(&self, console: &Console) -> Outcome {
        let mut sources = BTreeMap::<_, Vec<&Clip<'_>>>::new();
        for clip in &self.clips {
            sources.entry(source(clip)).or_default().push(clip);
        }
        let stage = console.progress().stage("cutting clips", sources.len());
        let cut = sources.par_iter().filter_map(|(&(file, channel), clips)| {
            let outcome = clips::write_all(Path::new(file), channel, clips);
            _ = stage.advance();
            Some(((file, channel), outcome.err()?.to_string()))
        });
        let faults: BTreeMap<_, String> = cut.collect();
        console.fail_each(faults.values().cloned());
        console.warn((faults.len() == sources.len()).then_some(
            "no recording could be read; files are opened from the folder that the table was made in",
        ));

        let rows = self.rows.iter().zip(&self.clips).enumerate();
        let rows = rows.map(|(index, (verdict, clip))| {
            let (row, [sound, picture]) = (clip.row, clip_names(index));
            json!({
                "label": *row.label, "file": *row.file, "site": *row.site, "start": row.start,
                "time": row.time.map(|time| time.local.strftime("%F %T").to_string()),
                "sound": sound, "picture": picture, "slowing": clip.slowing(),
                "fault": faults.get(&source(clip)), "line": verdict.line(),
            })
        });
        let page = html(&Vec::from_iter(rows));
        Ok(write_atomically(&self.path, Overwrite::Allow, |out| {
            out.write_all(page.as_bytes())
        })?)
    }
}

fn source<'a>(clip: &Clip<'a>) -> (&'a str, Option<usize>) {
    (&clip.row.file, clip.row.channel)
}

fn clip_names(index: usize) -> [String; 2] {
    ["wav", "png"].map(|extension| format!("clips/{:04}.{extension}", index + 1))
}

fn html(rows: &[Value]) -> String {
    // Pages on a disk share the browser's storage, so each needs a key of its own.
    let lines = String::from_iter(rows.iter().filter_map(|row| row["line"].as_str()));
    let key = format!("birdsong review {:08x}", crc32fast::hash(lines.as_bytes()));
    let review = json!({ "key": key, "header": Verdict::header(), "rows": rows });
    include_str!("page.html")
        .replacen("/*SCRIPT*/", include_str!("page.js"), 1)
        .replacen("\"REVIEW\"", &review.to_string().replace('<', "\\u003c"), 1)
}
