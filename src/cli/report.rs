//! `warpstep report`.

use std::path::{Path, PathBuf};

use super::Status;
use super::console::{Console, Refusal};
use super::execute::{Ran, Target, origin_texts};
use super::save::Draft;
use super::terminal::Terminal;
use crate::tools::Selection;
use crate::tools::check::Checker;
use crate::tools::report::Reporter;

#[derive(clap::Args)]
pub struct Arguments {
    /// The page to write
    #[arg(long, short, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    /// Keep the steps of these blocks' warps, by linear index [default: a few that stand out]
    #[arg(long, value_name = "LIST")]
    block: Vec<Selection>,
    /// Keep the steps of these warps of a block
    #[arg(long, value_name = "LIST")]
    warp: Vec<Selection>,
    /// Also write the lane picture of the first launch's first kept warp, as SVG
    #[arg(long, value_name = "FILE")]
    lanes: Option<PathBuf>,
    /// Also write the first launch's control-flow graph, as SVG
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Do not look for races, uninitialised values and broken barriers
    #[arg(long)]
    no_check: bool,
    #[command(flatten)]
    target: Target,
}

/// A kernel that is at fault gets its page too, since that is when one is needed.
pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let Arguments { output, lanes, graph, target, .. } = arguments;
    for path in lanes.iter().chain(graph).chain([output]) {
        if path
            .canonicalize()
            .is_ok_and(|path| target.file.canonicalize().is_ok_and(|source| source == path))
        {
            return Err(format!("cannot write {}: it is the program itself", path.display()).into());
        }
        Draft::new(path, |_| Ok(()))?;
    }
    let [blocks, warps] =
        [&arguments.block, &arguments.warp].map(|parts| parts.iter().cloned().collect());
    let checker = (!arguments.no_check).then(Checker::default);
    let mut reporter = Reporter { checker, blocks, warps, details: Vec::new() };
    let Ran { report, status, module, cuda_sources, .. } =
        target.execute(&mut reporter, Terminal::new(console, None))?;

    let title = target.file.file_name().unwrap_or_default().to_string_lossy();
    let page = reporter.page(
        &title,
        &report,
        cuda_sources.as_ref().unwrap_or(&module.sources),
        &origin_texts(&module),
    );
    let write = |path: &Path, text: &str| {
        Draft::new(path, |out| out.write_all(text.as_bytes()))?
            .commit()
            .map(|()| console.tell(&format!("wrote {}\n", path.display())))
    };
    write(output, &page)?;
    let first = reporter.details.first().and_then(Option::as_ref);
    let pictures = [
        (lanes, first.and_then(|first| Some(&first.warps.first()?.picture))),
        (graph, first.map(|first| &first.graph)),
    ];
    for (path, picture) in
        pictures.into_iter().filter_map(|(path, picture)| Some((path.as_ref()?, picture)))
    {
        write(
            path,
            picture.ok_or(format!("cannot write {}: no chosen warp ran", path.display()))?,
        )?;
    }
    Ok(status)
}
