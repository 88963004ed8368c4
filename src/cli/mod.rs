//! The command line: every terminal, clock and environment variable. It promises no Rust interface.

pub(crate) mod commands;
pub(crate) mod flags;
pub(crate) mod io;
pub(crate) mod running;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::base::files;
use commands::{
    asm, check, compare, debug, examples, fmt, isa, lsp, machine, occupancy, report, review, run,
    sweep, test, time, trace,
};
use flags::cuda;
use io::console::{Console, Refusal, within_memory};
use io::invocation::Invocation;
use io::signals;
use io::status::Status;
use running::execute;

const AFTER_HELP: &str = "\
To start:
  warpstep examples --write programs
  warpstep trace programs/05-if-else.sasm
  warpstep run programs/cuda/vector-add.cu

Exit status: 0 for success, 1 if the kernel is at fault, 2 if the command or an input is.
A CUDA program's own passes through.";

/// A GPU you can single-step: an instruction-level SIMT emulator for .sasm, PTX and CUDA
#[derive(Parser)]
#[command(name = "warpstep", version, after_help = AFTER_HELP, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program, and print its output and its counters
    Run(run::Arguments),
    /// Print every instruction that a warp issues, with its lanes
    Trace(trace::Arguments),
    /// Step through a program, forwards and backwards
    Debug(debug::Arguments),
    /// Draw a run as one HTML page: lanes, heat map, memory accesses and scheduling
    Report(report::Arguments),
    /// Find races, uninitialised reads, bad accesses and broken barriers
    Check(execute::Target),
    /// Run several files, or one under several settings, and show where they differ
    Compare(compare::Arguments),
    /// Count a program's cycles on a machine, and say what it waits for
    Time(time::Arguments),
    /// Time a program for each value of a constant, a rule, the block size or a machine's key
    Sweep(sweep::Arguments),
    /// Show how many blocks fit on an SM, and which limits bind
    Occupancy(occupancy::Arguments),
    /// List the built-in machines, or print one as a file to edit
    Machine(machine::Arguments),
    /// Test programs against the checker, their .expect lines and snapshots, or grade submissions
    Test(test::Arguments),
    /// Show each snapshot that `test` found new or changed, to accept, reject or skip
    Review(review::Arguments),
    /// Check that a file assembles, or print what it assembles to
    Asm(asm::Arguments),
    /// Lay out .sasm files as the examples are
    Fmt(fmt::Arguments),
    /// Serve an editor: errors, fixes, completion, hover, names and formatting
    Lsp(lsp::Arguments),
    /// List the instructions, or explain one
    Isa(isa::Arguments),
    /// List the example programs, print one, or write them out
    Examples(examples::Arguments),
}

impl Command {
    fn run(self, console: &mut Console) -> Result<Status, Refusal> {
        match self {
            Self::Run(arguments) => run::run(&arguments, console),
            Self::Trace(arguments) => trace::run(&arguments, console),
            Self::Debug(arguments) => debug::run(&arguments, console),
            Self::Report(arguments) => report::run(&arguments, console),
            Self::Check(target) => check::run(&target, console),
            Self::Compare(arguments) => compare::run(&arguments, console),
            Self::Time(arguments) => time::run(&arguments, console),
            Self::Sweep(arguments) => sweep::run(&arguments, console),
            Self::Occupancy(arguments) => occupancy::run(&arguments, console),
            Self::Machine(arguments) => machine::run(&arguments, console),
            Self::Test(arguments) => test::run(&arguments, console),
            Self::Review(arguments) => review::run(&arguments, console),
            Self::Asm(arguments) => asm::run(&arguments, console),
            Self::Fmt(arguments) => fmt::run(&arguments, console),
            Self::Lsp(_) => lsp::run(),
            Self::Isa(arguments) => isa::run(&arguments, console),
            Self::Examples(arguments) => examples::run(&arguments, console),
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    run(Invocation::of_process()).into()
}

pub(crate) fn run(invocation: Invocation) -> u8 {
    let words = &invocation.make_current().arguments;
    signals::watch();
    files::keep_track_of_inputs();
    // Read by hand, so that even a mistyped command answers in JSON.
    let flags = words.iter().take_while(|&word| word != "--");
    let mut console = Console::new(flags.into_iter().any(|word| word == "--json"));
    let done =
        match Arguments::try_parse_from([&OsString::from("warpstep")].into_iter().chain(words)) {
            Ok(Arguments { command }) => within_memory(|| command.run(&mut console)),
            Err(error) if console.is_json && error.use_stderr() => Err(Refusal::of_flags(&error)),
            Err(error) => with_nvcc_tip(error, words).exit(),
        };
    signals::obey();
    let status = done.unwrap_or_else(|refusal| console.refuse(&refusal));
    console.close(status).into()
}

/// The usual tip for an unknown flag would hand nvcc's to the CUDA program.
fn with_nvcc_tip(mut error: clap::Error, words: &[OsString]) -> clap::Error {
    use clap::error::{ContextKind, ContextValue, ErrorKind};
    let is_cuda = words.iter().any(|word| cuda::is_source(word.as_ref()));
    if is_cuda && error.kind() == ErrorKind::UnknownArgument {
        let tip = "a flag for nvcc goes after `-X`, and the program's own after `--`";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}
