//! The results of all the graders, by submission.

use std::path::PathBuf;

use super::submissions::Entry;
use crate::cli::commands::test::results::Tested;
use crate::runner::grading::Mark;

pub struct Gradebook<'a> {
    graders: &'a [(PathBuf, Vec<Mark>)],
    /// For each submission, its result from each grader.
    pub rows: Vec<Vec<&'a Tested>>,
}

impl<'a> Gradebook<'a> {
    /// `results` has those of the first grader for all the entries, then those of the next.
    pub fn new(
        graders: &'a [(PathBuf, Vec<Mark>)],
        entries: &[Entry],
        results: &'a [Tested],
    ) -> Self {
        let row = |at: usize| results.iter().skip(at).step_by(entries.len()).collect();
        let rows = (0..entries.len()).filter(|&at| entries[at].has_row()).map(row).collect();
        Self { graders, rows }
    }

    /// With several graders, each mark's name starts with its grader's.
    pub fn mark_names(&self) -> impl Iterator<Item = String> {
        self.graders.iter().flat_map(|(path, marks)| {
            marks.iter().map(|mark| match self.graders.len() {
                1 => mark.name.clone(),
                _ => format!("{}: {}", path.with_extension("").display(), mark.name),
            })
        })
    }
}
