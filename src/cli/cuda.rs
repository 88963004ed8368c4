//! The flags that build CUDA source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::cuda::compiler::Compiler;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Compiling CUDA")]
pub struct CudaFlags {
    /// The CUDA compiler [default: nvcc on the PATH]
    #[arg(long, value_name = "PATH")]
    nvcc: Option<PathBuf>,
    /// A folder to search for headers
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include: Vec<OsString>,
    /// A macro, as NAME or NAME=VALUE
    #[arg(short = 'D', long, value_name = "MACRO")]
    define: Vec<OsString>,
    /// Any other flag for nvcc, such as -std=c++20, -G or -lm
    #[arg(short = 'X', long, value_name = "FLAG", allow_hyphen_values = true)]
    nvcc_flag: Vec<OsString>,
}

impl CudaFlags {
    pub fn compiler(&self) -> Result<Compiler, String> {
        let includes = self.include.iter().flat_map(|folder| ["-I".into(), folder.clone()]);
        let defines = self.define.iter().flat_map(|name| ["-D".into(), name.clone()]);
        Compiler::find(
            self.nvcc.as_deref(),
            includes.chain(defines).chain(self.nvcc_flag.clone()).collect(),
        )
    }
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cu"))
}

/// An object, or a program that is built already.
pub fn is_binary(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = |mut file| std::io::Read::read_exact(&mut file, &mut magic);
    path.is_file() && std::fs::File::open(path).and_then(read).is_ok() && magic == *b"\x7fELF"
}
