//! `warpstep fmt`.

use std::path::{Path, PathBuf};

use super::test::search;
use crate::base::diagnostic::plural;
use crate::base::show::one_line;
use crate::base::{files, limits, text};
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::diff;
use crate::cli::io::output::{Output, Purpose};
use crate::cli::io::status::Status;
use crate::editor;

#[derive(clap::Args)]
pub struct Arguments {
    /// .sasm or .ptx files, or folders with .sasm files in them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Change nothing: show what would change, and exit with 1 if anything would
    #[arg(long)]
    check: bool,
}

/// A file that cannot be laid out stays as it is, and does not stop the others.
pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let mut paths = Vec::new();
    for root in &arguments.paths {
        paths.extend(sources_under(root)?);
    }
    let mut status = Status::Success;
    let mut changed = 0;
    let mut unchanged = 0;
    for path in &paths {
        match lay_out(path, arguments.check, console) {
            Ok(true) => changed += 1,
            Ok(false) => unchanged += 1,
            Err(refusal) => status = console.refuse(&refusal),
        }
    }
    let verb = if arguments.check { "would change" } else { "changed" };
    console
        .print(&format!("{} {verb}, and {unchanged} needed nothing.\n", plural(changed, "file")));
    Ok(if arguments.check && changed > 0 { status.max(Status::KernelAtFault) } else { status })
}

/// In a folder, PTX is left alone: it is a compiler's.
fn sources_under(root: &Path) -> Result<Vec<PathBuf>, String> {
    if !root.is_dir() {
        return Ok(vec![root.into()]);
    }
    let mut paths: Vec<_> =
        search::files(root).collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    paths.retain(|path| search::has_ending(path, "sasm"));
    match paths.is_empty() {
        true => Err(format!("there is no .sasm file under {}", root.display())),
        false => Ok(paths),
    }
}

/// Says whether its layout was another.
fn lay_out(path: &Path, only_checks: bool, console: &mut Console) -> Result<bool, Refusal> {
    let name = path.display().to_string();
    let bytes = files::read(path, limits::SOURCE_BYTES as u64)?;
    let old = text::decode(&bytes).map_err(|why| format!("cannot read {name}: {why}"))?;
    let edits = editor::format(&name, &old)?;
    if edits.is_empty() {
        return Ok(false);
    } else if only_checks {
        let difference =
            diff::of_texts(&old, &editor::reformatted(&old, &edits), [&name, "laid out"]);
        console.print(&diff::paint(&diff::shorten(&crate::base::show::visible(&difference))));
        return Ok(true);
    }
    // The assembler's guess at another encoding may garble a comment, which must not be saved.
    let as_saved = str::from_utf8(&bytes).ok().filter(|text| !text.contains(['\0', '\x1a']));
    let as_saved =
        as_saved.ok_or(format!("cannot change {name}: it is not plain UTF-8; save it as that"))?;
    Output::new(path, Purpose::Layout)?.write(editor::reformatted(as_saved, &edits).as_bytes())?;
    console.print(&format!("{}: {}\n", one_line(&name), plural(edits.len(), "line")));
    Ok(true)
}
