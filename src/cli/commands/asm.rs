//! `warpstep asm`.

use std::path::PathBuf;

use serde_json::json;

use crate::base::diagnostic::plural;
use crate::base::limits;
use crate::cli::flags::cuda::CudaFlags;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::running::execute;
use crate::emit;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .sasm, .ptx or .cu file
    file: PathBuf,
    /// Print the assembled program
    #[arg(long, value_name = "FORM")]
    emit: Option<Form>,
    /// Print one JSON object, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cuda: CudaFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// Typed instructions
    Ir,
    /// The control-flow graph, with each branch's reconvergence point
    Graph,
    /// The same for Graphviz
    Dot,
    /// PTX for a real GPU
    Ptx,
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let defines: Vec<_> = arguments.cuda.defines().collect();
    let (module, script) =
        execute::assemble((&arguments.file, &arguments.cuda), &defines, &mut |from, path| {
            arguments.cuda.include(from, path)
        })?;
    arguments.cuda.warn_unless_compiled(&module.sources, &script, console);
    console.lints(&script.warnings, &module.sources);
    let refused: Vec<_> = module.refusals().take(limits::ERRORS_SHOWN).cloned().collect();
    if !refused.is_empty() {
        return Err(Refusal::new(refused, &module.sources));
    }
    let text = match arguments.emit {
        Some(Form::Ir) => emit::ir(&module),
        Some(Form::Graph) => emit::graph(&module),
        Some(Form::Dot) => emit::dot(&module),
        Some(Form::Ptx) => emit::ptx(&module).map_err(Refusal::within(&module.sources))?,
        None => {
            let code = module.functions.iter().flat_map(|function| &function.code);
            let instructions =
                plural(code.filter(|instruction| !instruction.is_end()).count(), "instruction");
            format!(
                "{}: {}, {instructions}\n",
                arguments.file.display(),
                plural(module.kernels().count(), "kernel")
            )
        }
    };
    console.plain(&text);
    let kernels: Vec<_> = module.kernels().map(|id| &module.function(id).name).collect();
    console.json(&json!({ "kernels": kernels, "text": text }));
    Ok(Status::Success)
}
