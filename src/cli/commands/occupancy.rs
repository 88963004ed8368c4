//! `warpstep occupancy`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::diagnostic::{Diagnostic, Span};
use crate::base::limits;
use crate::cli::io::console::{BOLD, Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::io::unused;
use crate::cli::running::execute::Flags;
use crate::engine::LaunchConfig;
use crate::render::time::occupancy_table;
use crate::runner::kernel;
use crate::timing::{Demand, GpuDescription, Occupancy};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .sasm, .ptx or .cu file, which gives the shared memory, the registers and the launches
    file: Option<PathBuf>,
    /// Only this kernel of the file
    #[arg(long, value_name = "NAME", requires = "file")]
    kernel: Option<String>,
    /// A block's threads, as in 256 or 16,16 [default: the launch's]
    #[arg(long, value_name = "SIZE", required_unless_present = "file", value_parser = size)]
    block: Option<[u32; 3]>,
    /// A block's shared memory; with a file, what the launch adds to the kernel's own
    #[arg(long, value_name = "BYTES")]
    shared: Option<u32>,
    /// The grid's blocks, to show its waves [default: the launch's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    grid: Option<[u32; 3]>,
    #[command(flatten)]
    flags: Flags,
}

fn size(text: &str) -> Result<[u32; 3], &'static str> {
    let mut size = [1; 3];
    let mut axes = size.iter_mut();
    for part in text.trim_matches(['(', ')']).split([',', 'x']) {
        let length = part.trim().parse().ok().filter(|&length| length > 0);
        let (axis, length) = axes.next().zip(length).ok_or("write a size such as 256 or 16,16")?;
        *axis = length;
    }
    let all = size.iter().map(|&length| u128::from(length)).product::<u128>();
    if all > limits::GRID_THREADS { Err("no launch is that large") } else { Ok(size) }
}

fn product(size: [u32; 3]) -> u64 {
    size.iter().map(|&length| u64::from(length)).product()
}

/// With several launches, the JSON's own keys are those of the first.
pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let flags = &arguments.flags;
    unused::flags(console, flags.given_for_running(), "`occupancy` runs no launch");
    if arguments.file.is_none() {
        let given = [flags.cuda.given(), unused::given([("--launch", flags.has_launch())])];
        unused::flags(console, given.concat(), "no file is given");
    }
    let (machine, found) = match &arguments.file {
        Some(file) => of_file(file, arguments, console)?,
        None => of_flags(arguments)?,
    };
    let tables = found.iter().map(|(title, occupancy)| {
        let name = &machine.name;
        format!("{BOLD}{title}{BOLD:#} on {name}\n{}", occupancy_table(occupancy, &machine))
    });
    console.print(&tables.collect::<Vec<_>>().join("\n"));
    if arguments.file.is_some() {
        let each = found
            .iter()
            .map(|(name, limits)| serde_json::json!({ "kernel": name, "limits": limits }));
        console.add_to_json("launches", &each.collect::<Vec<_>>());
        if arguments.flags.registers.is_none() {
            console.note("registers are estimated from liveness; `--registers N` takes the count of `ptxas -v`");
        }
    }
    console.json(&found[0].1);
    Ok(Status::Success)
}

/// A machine, and at least one named block on it.
type Found = (GpuDescription, Vec<(String, Occupancy)>);

fn of_flags(arguments: &Arguments) -> Result<Found, Refusal> {
    let mut machine = GpuDescription::teaching();
    arguments.flags.machine.apply(&mut machine)?;
    let threads = arguments.block.map_or(0, product);
    if threads > limits::BLOCK_THREADS.into() {
        let limit = limits::BLOCK_THREADS;
        return Err(format!("a block has {threads} threads; the limit is {limit}").into());
    }
    let registers = arguments.flags.registers;
    let shared_bytes = arguments.shared.unwrap_or(0).into();
    let demand = Demand {
        threads,
        registers: registers.unwrap_or(0),
        shared_bytes,
        warp_size: arguments.flags.rules.warp_size.unwrap_or_default(),
    };
    let occupancy = Occupancy::new(&machine, demand, arguments.grid.map(product));
    Ok((machine, vec![("A block".into(), occupancy)]))
}

fn of_file(file: &Path, arguments: &Arguments, console: &Console) -> Result<Found, Refusal> {
    let (module, script) = arguments.flags.assemble(file)?;
    arguments.flags.cuda.warn_unless_compiled(&module.sources, &script, console);
    let module = Arc::new(module);
    let refuse = Refusal::within(&module.sources);
    let session = arguments.flags.open(&module, &script)?;
    let resolve = |name: &str, span| kernel::resolve(&module, name, span);
    let chosen = arguments.kernel.as_ref().map(|name| resolve(name, Span::default()));
    let chosen = chosen
        .transpose()
        .map_err(|error| Box::new(Diagnostic { labels: Vec::new(), ..*error }))?;

    let mut shapes = Vec::new();
    for spec in script.launches() {
        let id = resolve(&spec.kernel.0, spec.kernel.1).map_err(&refuse)?;
        shapes.push((id, Some(spec.grid), spec.block, spec.shared_bytes));
    }
    shapes.retain(|(id, ..)| chosen.is_none_or(|chosen| chosen == *id));
    if let Some(block) = arguments.block.filter(|_| shapes.is_empty()) {
        let kernels = module.kernels().filter(|&id| chosen.is_none_or(|chosen| chosen == id));
        shapes.extend(kernels.map(|id| (id, None, block, 0)));
    } else if arguments.block.is_some() && arguments.grid.is_none() {
        console.note("the grid is the launch's; `--grid` gives another");
    }
    if shapes.is_empty() {
        let unlaunched = Diagnostic::new("there is no kernel with a block size");
        return Err(unlaunched.help("give one with `--block N`, or launch the kernel").into());
    }
    let mut found = Vec::new();
    for (id, grid, block, shared_bytes) in shapes {
        let grid = arguments.grid.or(grid);
        let block = arguments.block.unwrap_or(block);
        let config = LaunchConfig {
            shared_bytes: arguments.shared.unwrap_or(shared_bytes),
            ..session.device.config(id, grid.unwrap_or([1; 3]), block)
        };
        let launch = session.loaded.prepare(config).map_err(&refuse)?;
        let machine = &session.device.timer.machine;
        let registers = session.device.timer.registers;
        let demand = Demand::of(&launch, machine, registers);
        found.push((
            launch.function().display_name(),
            Occupancy::new(machine, demand, grid.map(product)),
        ));
    }
    found.dedup();
    Ok((session.device.timer.machine, found))
}
