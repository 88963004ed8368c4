//! `warpstep review`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use ratatui::crossterm::terminal;

use super::test::search;
use crate::base::cleanup::{self, Cleanup};
use crate::base::files;
use crate::base::show::{counted, one_line, visible};
use crate::cli::io::console::{BOLD, Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::io::{diff, snapshots};
use crate::tools::snapshot::text;

#[derive(clap::Args)]
#[command(after_help = "Without a terminal, each line of standard input is one answer.")]
pub struct Arguments {
    /// Programs, and folders to search for the snapshots that wait
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Accept,
    Reject,
    Skip,
    Quit,
}

/// Each is given by its word, or by that word's first letter.
const ANSWERS: [(&str, Answer); 4] = [
    ("accept", Answer::Accept),
    ("reject", Answer::Reject),
    ("skip", Answer::Skip),
    ("quit", Answer::Quit),
];

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let mut all = Vec::new();
    for path in &arguments.paths {
        all.extend(awaited(path)?);
    }
    let all: indexmap::IndexSet<_> = all.into_iter().collect();
    if all.is_empty() {
        console.print(
            "No snapshot is waiting. `warpstep test` sets aside those that are new or differ.\n",
        );
        return Ok(Status::Success);
    }
    let mut accepted = 0;
    let mut rejected = 0;
    for (number, stored) in (1..).zip(&all) {
        let name = one_line(&stored.display().to_string());
        let which = format!("{BOLD}{name}{BOLD:#} ({number} of {})", all.len());
        console.print(&format!("{which}\n"));
        let new = snapshots::read(&snapshots::waiting(stored))?.unwrap_or_default();
        console.print(&describe(stored, &new)?);
        let answer =
            ask(&which, console).map_err(|error| format!("cannot read an answer: {error}"))?;
        match answer {
            Answer::Accept => snapshots::accept(stored, &new)?,
            Answer::Reject => snapshots::discard(stored)?,
            Answer::Skip => {}
            Answer::Quit => break,
        }
        accepted += usize::from(answer == Answer::Accept);
        rejected += usize::from(answer == Answer::Reject);
    }
    let left = all.len() - accepted - rejected;
    console.print(&format!("{accepted} accepted, {rejected} rejected, {left} still waiting\n"));
    Ok(Status::Success)
}

/// The stored snapshots, there or not, for which a new one waits.
fn awaited(path: &Path) -> Result<Vec<PathBuf>, String> {
    let cannot_read = |error| format!("cannot read {}: {}", path.display(), files::reason(&error));
    let is_folder = path.metadata().map_err(cannot_read)?.is_dir();
    let files = match is_folder {
        true => search::files(path).filter_map(Result::ok).collect(),
        false => snapshots::beside(path),
    };
    let is_wanted = |stored: &PathBuf| {
        let names =
            [Some(stored.clone()), Some(snapshots::waiting(stored)), snapshots::program_of(stored)];
        is_folder || names.contains(&Some(path.into()))
    };
    Ok(files.iter().filter_map(|file| snapshots::awaited_by(file)).filter(is_wanted).collect())
}

fn describe(stored: &Path, new: &str) -> Result<String, String> {
    let remark = visible(&text::remark(new)).into_owned();
    let mut shown = match snapshots::read(stored)? {
        Some(old) => {
            let diff = diff::of_snapshots(&old, new, &stored.display().to_string());
            // After a long diff, the explanation would have left the screen.
            let is_long = diff != diff::shorten(&diff);
            format!("{remark}\n{}\n{}", diff::paint(&diff), if is_long { &remark } else { "" })
        }
        None => {
            let lines: String = text::lines(new).flat_map(|(_, line)| [line, "\n"]).collect();
            let count = counted(lines.lines().count() as u64, "line");
            format!("It is new, and has {count}.\n\n{}\n", visible(&lines))
        }
    };
    let changed = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    shown += match snapshots::program_of(stored) {
        None => "Its program is gone.\n",
        Some(program) if changed(&program) > changed(&snapshots::waiting(stored)) => {
            "Its program has been saved since this run.\n"
        }
        Some(_) => "",
    };
    Ok(shown)
}

/// It names the snapshot again, since a diff can push its heading off the screen.
fn ask(which: &str, console: &mut Console) -> io::Result<Answer> {
    let choice =
        |(word, _): (&str, Answer)| format!("[{BOLD}{}{BOLD:#}]{}", &word[..1], &word[1..]);
    let prompt = format!("{which}: {}? ", ANSWERS.map(choice).join(", "));
    let answer =
        if io::stdin().is_terminal() { key(&prompt, console)? } else { line(&prompt, console)? };
    let word = ANSWERS.iter().find(|(_, known)| *known == answer).map_or("", |(word, _)| word);
    console.print(&format!("{word}\n\n"));
    Ok(answer)
}

fn parse(text: &str) -> Option<Answer> {
    let is_it = |word: &str| [word, &word[..1]].iter().any(|it| it.eq_ignore_ascii_case(text));
    ANSWERS.into_iter().find(|(word, _)| is_it(word)).map(|(_, answer)| answer)
}

/// The end of the input leaves the rest waiting.
fn line(prompt: &str, console: &mut Console) -> io::Result<Answer> {
    console.print(prompt);
    let Some(line) = io::stdin().lines().next().transpose()? else { return Ok(Answer::Quit) };
    let unknown = || io::Error::other(format!("`{:.20}` is none of a, r, s and q", line.trim()));
    parse(line.trim()).ok_or_else(unknown)
}

fn key(prompt: &str, console: &mut Console) -> io::Result<Answer> {
    #[cfg(unix)]
    crate::cli::io::signals::watch_terminal();
    let _cleanup = cleanup::uninterrupted(|| {
        terminal::enable_raw_mode().map(|()| Cleanup::new(|_| _ = terminal::disable_raw_mode()))
    })?;
    console.print(prompt);
    let answer = next_answer();
    terminal::disable_raw_mode()?;
    answer
}

fn next_answer() -> io::Result<Answer> {
    loop {
        let Event::Key(key) = event::read()? else { continue };
        let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            _ if key.kind != KeyEventKind::Press => {}
            KeyCode::Char('c' | 'd') if has_control => return Ok(Answer::Quit),
            KeyCode::Esc => return Ok(Answer::Quit),
            KeyCode::Char(letter)
                if !has_control && let Some(answer) = parse(&letter.to_string()) =>
            {
                return Ok(answer);
            }
            _ => {}
        }
    }
}
