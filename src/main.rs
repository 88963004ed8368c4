//! The `warpstep` command.

fn main() -> std::process::ExitCode {
    warpstep::cli::main()
}
