//! Gives each recording its recordist, site or song type.

use std::path::Path;
use std::sync::Arc;

use birdsong_io::FileTable;

use super::Corpus;
use super::annotated::Annotated;
use super::example::Example;
use crate::error::{Error, Result};
use crate::sound::recording::SHORTEST_SECONDS;

impl Corpus {
    /// Gives each recording that has a class its recordist or song type. Cross-validation keeps a
    /// group in one fold.
    ///
    /// For a recording that is streamed from disk, `group_of` gets its first marked call as the
    /// example. If the file cannot be read, its group is left unchanged, and training reports the
    /// error.
    pub fn set_groups(&mut self, group_of: impl Fn(&Example) -> Option<String>) {
        for example in &mut self.examples {
            example.annotated.set_group(group_of(example));
        }
        for index in 0..self.others.len() {
            if let Some(example) = self.first_call(&self.others[index]) {
                self.others[index].set_group(group_of(&example));
            }
        }
    }

    fn first_call(&self, recording: &Annotated) -> Option<Example> {
        let mark = recording.marks().first()?;
        let margin = 2.0 * SHORTEST_SECONDS;
        let seconds = (mark.start - margin).max(0.0)..mark.end + margin;
        let sound = recording
            .excerpts(&[seconds], self.front_end())
            .ok()?
            .pop()?;
        Some(Example {
            class: self.classes.iter().position(|class| *class == mark.label)?,
            annotated: recording.clone(),
            ..Example::unmarked(&Arc::new(sound))
        })
    }

    /// Sets the groups from a table with a column `file` and one named `group`, `recordist` or
    /// `song type`, or else only one other. A file is named by the end of its path.
    pub fn read_groups(&mut self, table: impl AsRef<Path>) -> Result<()> {
        let path = table.as_ref();
        let groups = FileTable::read(path, &["group", "recordist", "song type"])?;
        let examples = self
            .examples
            .iter_mut()
            .map(|example| &mut example.annotated);
        let marked = self
            .others
            .iter_mut()
            .filter(|other| !other.marks().is_empty());
        for recording in examples.chain(marked) {
            let group = groups.get(recording.name()).ok_or_else(|| Error::Table {
                path: path.to_owned(),
                cause: format!("has no row for {}", recording.name()),
            })?;
            recording.set_group(Some(group.to_owned()));
        }
        Ok(())
    }
}
