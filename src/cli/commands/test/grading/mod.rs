//! `warpstep test --submissions`: grades a class, several submissions at a time.

mod gradebook;
mod grader;
mod gradescope;
mod spreadsheet;
mod submissions;
mod worker;

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use indicatif::ProgressBar;

use super::Arguments;
use super::results::{Tested, Verdict};
use super::search::{self, Found};
use crate::base::files;
use crate::cli::flags::cuda;
use crate::cli::io::console::{Console, Refusal, within_memory};
use crate::cli::io::output::{Draft, Purpose};
use crate::cli::io::{signals, terminal};
use crate::runner::grading::Marking;
use gradebook::Gradebook;
use grader::Grader;
use submissions::{Entry, Kind};

pub use worker::work;

/// Returns a result for each grader and entry, and the files that flags ask for.
pub fn grade_all(
    arguments: &Arguments,
    console: &mut Console,
) -> Result<(Vec<Tested>, Vec<Draft>), Refusal> {
    let flags = &arguments.grading;
    let mut claim = |path: &Option<PathBuf>| {
        path.as_ref().map(|it| console.outputs.claim(it, Purpose::Result)).transpose()
    };
    let spreadsheet = claim(&flags.marks)?;
    let gradescope = claim(&flags.gradescope)?;
    let entries: Vec<_> = flags
        .submissions
        .iter()
        .flat_map(|root| submissions::find(root, &arguments.paths))
        .collect();
    let submitted = entries.iter().filter(|entry| matches!(entry.kind, Kind::Submission));
    submitted.for_each(|entry| files::note_input(&entry.path));

    let mut results = Vec::new();
    let mut graders = Vec::new();
    for found in arguments.paths.iter().flat_map(|root| search::programs(root)) {
        let (path, grader) = match &found {
            Found::Program(path) => (path, prepare(path, arguments, console)),
            Found::Unusable(path, why) => {
                (path, Err(Box::new(Tested::refused(&why.clone().into(), Verdict::Error))))
            }
            Found::Orphan(_) => continue,
        };
        match grader {
            Ok(grader) => {
                let marks = Marking::new(&grader.script, &grader.module.sources).marks();
                graders.push((path.clone(), marks));
                results.extend(grade_batch(&grader, path, &entries, arguments, console));
            }
            Err(error) => {
                results.push(Tested { file: path.display().to_string(), ..*error });
                results[results.len() - 1].show(console);
            }
        }
    }

    let is_whole = results.len() == graders.len() * entries.len()
        && results.iter().all(|it| it.grader.is_some());
    let book = is_whole.then(|| Gradebook::new(&graders, &entries, &results));
    let mut drafts = Vec::new();
    match (spreadsheet, &book) {
        (Some(file), Some(book)) => drafts.push(file.draft(|out| spreadsheet::write(book, out))?),
        (Some(file), None) => console
            .note(format!("{} is not written, since a grader cannot run", file.path().display())),
        (None, _) => {}
    }
    if let Some(file) = gradescope {
        let made =
            book.as_ref().ok_or("The grader cannot run.".to_owned()).and_then(gradescope::results);
        let json = made.clone().unwrap_or_else(|why| gradescope::ungraded(&why));
        drafts.push(file.draft(|out| writeln!(out, "{json:#}"))?);
        if let Err(why) = made
            && results.iter().all(|tested| tested.verdict != Verdict::Error)
        {
            results.push(Tested {
                file: file.path().display().to_string(),
                ..Tested::refused(&why.into(), Verdict::Error)
            });
            results[results.len() - 1].show(console);
        }
    }
    Ok((results, drafts))
}

fn prepare<'a>(
    path: &'a Path,
    arguments: &'a Arguments,
    console: &mut Console,
) -> Result<Grader<'a>, Box<Tested>> {
    let grader = within_memory(|| {
        let grader = Grader::new(path, arguments)?;
        // This tells of its data files, and keeps outputs off them.
        arguments.flags.start(&grader.module, &grader.script, console)?;
        Ok(grader)
    });
    let grader = grader.map_err(|why| Box::new(Tested::refused(&why, Verdict::Error)))?;
    match worker::start(&grader, path, None) {
        tried if tried.verdict == Verdict::Error => Err(Box::new(tried)),
        _ => Ok(grader),
    }
}

/// Results are shown in the order of the entries, whichever is done first.
fn grade_batch(
    grader: &Grader<'_>,
    path: &Path,
    entries: &[Entry],
    arguments: &Arguments,
    console: &mut Console,
) -> Vec<Tested> {
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    let jobs = arguments
        .flags
        .jobs()
        .unwrap_or_else(cores)
        .min(crate::base::limits::SMS)
        .min(entries.len());
    let bar = match std::io::stderr().is_terminal() {
        true => terminal::progress_bar("grading", entries.len() as u64, "files"),
        false => ProgressBar::hidden(),
    };
    let next = AtomicUsize::new(0);
    let (sender, receiver) = mpsc::channel();
    let mut results = Vec::new();
    thread::scope(|scope| {
        for sender in vec![sender; jobs] {
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let own = taken.map_while(|at| Some((at, entries.get(at)?)));
            scope.spawn(move || {
                own.into_iter()
                    .try_for_each(|(at, entry)| sender.send((at, grade(grader, path, entry))).ok())
            });
        }
        let mut early = BTreeMap::new();
        for (at, tested) in receiver {
            // A worker that Ctrl-C has ended has no result to show.
            signals::obey();
            bar.inc(1);
            early.insert(at, tested);
            while let Some(tested) = early.remove(&results.len()) {
                bar.suspend(|| tested.show(console));
                results.push(tested);
            }
        }
    });
    bar.finish_and_clear();
    results
}

fn grade(grader: &Grader<'_>, path: &Path, entry: &Entry) -> Tested {
    let start = Instant::now();
    let mut tested = match &entry.kind {
        Kind::Submission => worker::start(grader, path, Some(&entry.path)),
        Kind::Refused(why) => grader.refuse(&why.clone().into()),
        Kind::Unusable(why) => Tested::refused(&why.clone().into(), Verdict::Error),
        Kind::PassedOver { why, .. } => {
            let mut tested = Tested::nothing();
            tested.shown.skipped.push(why.clone());
            tested
        }
    };
    tested.file = entry.path.display().to_string();
    tested.grader = Some(path.display().to_string());
    tested.shown.time = start.elapsed();
    tested.shown.is_timed = grader.script.expects_timing();
    tested.shown.is_seeded = grader.script.seeds.is_some();
    tested.shown.constants_set = grader.script.constants_set.clone();
    tested.shown.is_compiled =
        cuda::is_source(&entry.path) || cuda::has_compiled(&grader.module.sources);
    tested
}
