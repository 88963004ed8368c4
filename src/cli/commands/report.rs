//! `warpstep report`.

use std::path::{Path, PathBuf};

use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::output::{Output, Purpose};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::io::unused;
use crate::cli::running::execute::{Ran, Target};
use crate::render::report::{Reporter, WARPS_ASKED_FOR, html};
use crate::tools::Selection;
use crate::tools::check::Checker;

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
    let mut claim = |path: &Path| console.outputs.claim(path, Purpose::Result);
    let output = claim(output)?;
    let lanes = lanes.as_deref().map(&mut claim).transpose()?;
    let graph = graph.as_deref().map(&mut claim).transpose()?;
    let [blocks, warps] =
        [&arguments.block, &arguments.warp].map(|parts| parts.iter().cloned().collect());
    let checker = (!arguments.no_check).then(Checker::default);
    let mut reporter = Reporter::new(checker);
    (reporter.blocks, reporter.warps) = (blocks, warps);
    let Ran { report, status, module, cuda_sources, .. } =
        target.execute(&mut reporter, Terminal::new(console, None))?;

    unused::blocks_and_warps(console, &report, &reporter.blocks, &reporter.warps);
    if reporter.is_asked_too_much(&report) {
        console.warn(format!("only the first {WARPS_ASKED_FOR} of the chosen warps are kept"));
    }
    let title = target.file.file_name().unwrap_or_default().to_string_lossy();
    let sources = cuda_sources.as_ref().unwrap_or(&module.sources);
    let page = html(&title, &reporter.page_data(&report, sources));
    let write = |output: &Output, text: &str| {
        output
            .write(text.as_bytes())
            .map(|()| console.tell(&format!("wrote {}\n", output.path().display())))
    };
    write(&output, &page)?;
    let first = reporter.detail(0);
    let pictures = [
        (lanes, first.and_then(|first| Some(&first.warps.first()?.picture))),
        (graph, first.map(|first| &first.graph)),
    ];
    for (output, picture) in pictures {
        let Some(output) = output else { continue };
        let missing = format!("cannot write {}: no chosen warp ran", output.path().display());
        write(&output, picture.ok_or(missing)?)?;
    }
    Ok(status)
}
