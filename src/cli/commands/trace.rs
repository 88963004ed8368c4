//! `warpstep trace`.

use std::io::{self, BufWriter};

use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::io::unused;
use crate::cli::running::execute::{Ran, Target};
use crate::tools::Selection;
use crate::tools::trace::{Format, Settings, Tracer};

#[derive(clap::Args)]
pub struct Arguments {
    /// Show what each instruction writes, lane by lane
    #[arg(long)]
    values: bool,
    /// Show where each lane loads and stores
    #[arg(long)]
    addresses: bool,
    /// Only these blocks, by linear index, such as 0 or 0,4-7
    #[arg(long, value_name = "LIST")]
    block: Vec<Selection>,
    /// Only these warps of a block
    #[arg(long, value_name = "LIST")]
    warp: Vec<Selection>,
    /// Only these source lines
    #[arg(long, value_name = "LIST")]
    line: Vec<Selection>,
    /// Print a JSON object for each step
    #[arg(long, conflicts_with = "json")]
    jsonl: bool,
    #[command(flatten)]
    target: Target,
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let format = match (console.is_json, arguments.jsonl) {
        (true, _) => Format::JsonItems,
        (_, true) => Format::JsonLines,
        _ => Format::Text,
    };
    let [blocks, warps, lines] = [&arguments.block, &arguments.warp, &arguments.line]
        .map(|parts| parts.iter().cloned().collect::<Selection>());
    let settings = Settings {
        format,
        values: arguments.values,
        addresses: arguments.addresses,
        is_for_terminal: true,
        blocks: blocks.clone(),
        warps: warps.clone(),
        lines,
        by_origin: arguments.target.is_cuda(),
    };
    if console.is_json {
        console.open_json_list("trace");
    }
    let mut tracer = Tracer::new(settings, BufWriter::with_capacity(1 << 16, io::stdout()));
    let mut terminal = Terminal::new(console, None).streaming();
    terminal.owns_output = arguments.jsonl;
    let Ran { report, status, .. } = arguments.target.execute(&mut tracer, terminal)?;
    if !report.abandoned {
        unused::blocks_and_warps(console, &report, &blocks, &warps);
        let lines = tracer.lines_without_code().map(|lines| format!("--line {lines}"));
        unused::flags(console, lines, "no launched instruction is there");
    }
    match tracer.finish() {
        Ok(0) => console.note("no instruction that ran matches the filters"),
        Ok(_) => {}
        Err(error) => console.fail(error),
    }
    Ok(status)
}
