//! `warpstep examples`: the programs that are built into the binary.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, File, include_dir};

use crate::base::diagnostic::{Diagnostic, plural};
use crate::cli::io::console::{BOLD, Console, Refusal};
use crate::cli::io::output::{Output, Purpose, cannot_write};
use crate::cli::io::snapshots;
use crate::cli::io::status::Status;

static PROGRAMS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/programs");

#[derive(clap::Args)]
pub struct Arguments {
    /// One example, such as `05` or `if-else`
    name: Option<String>,
    /// Write them into a folder; files that are there already stay as they are
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, default_missing_value = "programs")]
    write: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let all = files(&PROGRAMS);
    match (&arguments.name, &arguments.write) {
        (None, None) => console.print(&list(&all)),
        (Some(name), None) => console.plain(text(find(&all, name)?)),
        (None, Some(folder)) => write(&all, folder, console)?,
        (Some(name), Some(folder)) => {
            write(&with_includes(&all, find(&all, name)?), folder, console)?
        }
    }
    Ok(Status::Success)
}

/// A folder's own files come before its subfolders'.
fn files<'a>(folder: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    folder.files().chain(folder.dirs().flat_map(files)).collect()
}

fn text<'a>(file: &'a File<'a>) -> &'a str {
    file.contents_utf8().unwrap_or_default()
}

fn programs<'a>(all: &[&'a File<'a>]) -> impl Iterator<Item = (String, &'a File<'a>)> {
    let is_program = |file: &&&File<'_>| {
        file.path().extension().is_some_and(|ending| ending == "sasm" || ending == "cu")
    };
    all.iter()
        .filter(is_program)
        .map(|&file| (file.path().with_extension("").to_string_lossy().into_owned(), file))
}

fn list(all: &[&File<'_>]) -> String {
    let width = programs(all).map(|(name, _)| name.len()).max().unwrap_or(0);
    let row = |(name, file): (String, &File<'_>)| {
        let about =
            text(file).lines().next().and_then(|line| line.strip_prefix("//")).unwrap_or_default();
        format!("{BOLD}{name:width$}{BOLD:#} {about}\n")
    };
    programs(all).map(row).collect::<String>()
        + "\n`warpstep examples NAME` prints one, and `warpstep examples --write FOLDER` writes them out.\n"
}

fn find<'a>(all: &[&'a File<'a>], wanted: &str) -> Result<&'a File<'a>, Refusal> {
    let spellings = |name: &str, file: &File<'_>| {
        let (number, words) = name
            .split_once('-')
            .filter(|(number, _)| number.parse::<u32>().is_ok())
            .unwrap_or((name, name));
        [name, number, words, &file.path().to_string_lossy()].map(str::to_owned)
    };
    let found = programs(all)
        .find(|(name, file)| spellings(name, file).iter().any(|spelling| spelling == wanted));
    found.map(|(_, file)| file).ok_or_else(|| {
        let unknown = Diagnostic::new(format!("there is no example `{wanted}`"))
            .help("`warpstep examples` lists them");
        unknown
            .suggest(wanted, programs(all).flat_map(|(name, file)| spellings(&name, file)))
            .into()
    })
}

/// An example, its snapshots, and the files beside it that it names in quotes.
fn with_includes<'a>(all: &[&'a File<'a>], example: &'a File<'a>) -> Vec<&'a File<'a>> {
    let quoted = || text(example).split('"').skip(1).step_by(2);
    let is_named =
        |file: &File<'_>| quoted().any(|name| example.path().with_file_name(name) == file.path());
    let is_needed = |file: &&File<'_>| {
        file.path() == example.path() || is_named(file) || is_snapshot_of(file, example)
    };
    all.iter().copied().filter(is_needed).collect()
}

fn is_snapshot_of(file: &File<'_>, program: &File<'_>) -> bool {
    snapshots::possible_programs(file.path()).iter().any(|path| path == program.path())
}

fn write(files: &[&File<'_>], folder: &Path, console: &mut Console) -> Result<(), String> {
    let mut written = 0;
    let mut kept = 0;
    for file in files {
        let path = folder.join(file.path());
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .map_err(|error| cannot_write(folder, &error))?;
        // A program that the user has changed, or that an older warpstep wrote, has its own snapshots.
        let has_changed = |program: &&File<'_>| {
            fs::read(folder.join(program.path())).is_ok_and(|own| own != program.contents())
        };
        match path.symlink_metadata() {
            Err(_) if files.iter().any(|it| is_snapshot_of(file, it) && has_changed(it)) => {}
            Ok(_) => kept += 1,
            Err(_) => {
                Output::new(&path, Purpose::NewFile)?.write(file.contents())?;
                written += 1;
            }
        }
    }
    let kept_note =
        if kept > 0 { format!(", and kept {kept} that it had already") } else { String::new() };
    console.print(&format!(
        "Wrote {} to {}{kept_note}.\n",
        plural(written, "file"),
        folder.display()
    ));
    Ok(())
}
