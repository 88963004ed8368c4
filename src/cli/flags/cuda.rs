//! The flags that build CUDA source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::directives::{self, Directive};
use crate::base::diagnostic::Sources;
use crate::base::files;
use crate::cli::io::console::Console;
use crate::cli::io::unused;
#[cfg(feature = "cuda")]
use crate::cuda::toolchain::compiler::{Compiler, asks_for_optimised_lines, is_for_host_compiler};
#[cfg(feature = "cuda")]
use crate::cuda::toolchain::ptxas;
use crate::ir::Module;
use crate::ir::script::Script;

#[cfg(not(feature = "cuda"))]
pub const LEFT_OUT: &str = "this warpstep was built without the feature `cuda`, and runs no CUDA";

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Compiling CUDA")]
pub struct CudaFlags {
    /// The CUDA compiler [default: nvcc on the PATH]
    #[arg(long, value_name = "PATH")]
    nvcc: Option<PathBuf>,
    /// A folder to search for headers
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include: Vec<OsString>,
    /// The value of a .const, or of a macro for nvcc
    #[arg(short = 'D', long, value_name = "NAME=VALUE", help_heading = "Running")]
    pub define: Vec<OsString>,
    /// Any other flag for nvcc, such as -std=c++20, -G or -lm
    #[arg(short = 'X', long, value_name = "FLAG", allow_hyphen_values = true)]
    nvcc_flag: Vec<OsString>,
    /// Whether to build with `-G`, unless a flag asks for optimised code.
    #[arg(skip)]
    pub prefers_debug_build: bool,
}

impl CudaFlags {
    /// The names of those that were given.
    pub fn given(&self) -> Vec<&'static str> {
        unused::given([
            ("--nvcc", self.nvcc.is_some()),
            ("-I", !self.include.is_empty()),
            ("-D", !self.define.is_empty()),
            ("-X", !self.nvcc_flag.is_empty()),
        ])
    }

    /// Tells of those that do nothing for objects, or for a program that `is_linked` too.
    #[cfg(all(feature = "cuda", target_os = "linux"))]
    pub fn warn_of_built(&self, is_linked: bool, console: &Console) {
        let has_own_flag = self.nvcc_flag.iter().any(|flag| !is_for_host_compiler(flag));
        let is_unused = |flag: &&str| {
            matches!(*flag, "-I" | "-D") || (*flag == "-X" && is_linked && has_own_flag)
        };
        let given = self.given().into_iter().filter(is_unused);
        unused::flags(console, given, "the program is compiled already");
    }

    /// Tells of those that do nothing for a file that is assembled.
    pub fn warn_unless_compiled(&self, sources: &Sources, script: &Script, console: &Console) {
        if !has_compiled(sources) {
            let why = format!("{} is not CUDA source", sources.files[0].name);
            self.warn_without_compiler(
                &why,
                |name| script.constants_set.iter().any(|set| set == name),
                console,
            );
        }
    }

    /// `is_set` says whether a `-D` has found a `.const` of its name.
    pub fn warn_without_compiler(
        &self,
        why: &str,
        is_set: impl Fn(&str) -> bool,
        console: &Console,
    ) {
        let for_nvcc = self.given().into_iter().filter(|flag| *flag != "-D");
        unused::flags(console, for_nvcc, &format!("it is for nvcc, and {why}"));
        for name in self.defined_names() {
            let unset = (!is_set(&name)).then(|| format!("-D {name}"));
            unused::flags(console, unset, &format!("there is no such `.const`, and {why}"));
        }
    }

    /// The names of the `-D`s that nothing has read.
    pub fn unset_constants(
        &self,
        sources: &Sources,
        script: &Script,
    ) -> impl Iterator<Item = String> {
        let is_compiled = has_compiled(sources);
        self.defined_names()
            .filter(move |name| !is_compiled && !script.constants_set.contains(name))
    }

    fn defined_names(&self) -> impl Iterator<Item = String> {
        let all = self.define.iter().map(|define| define.to_string_lossy());
        all.map(|define| define.split('=').next().unwrap_or_default().trim().to_owned())
    }

    pub fn defines(&self) -> impl Iterator<Item = Directive> {
        self.define.iter().map(|define| directives::define(&define.to_string_lossy()))
    }

    /// A file's name and text. For CUDA source, they are those of its PTX.
    pub fn source(&self, file: &Path) -> Result<(String, String), String> {
        match is_source(file) {
            true => Ok((ptx_name(file), self.ptx(file)?)),
            false => Ok((file.display().to_string(), files::source(file)?)),
        }
    }

    /// The same for a file that `referrer` includes.
    pub fn include(&self, referrer: &str, path: &str) -> Result<(String, String), String> {
        self.source(&files::beside(referrer, path))
    }

    /// What nvcc makes of a file's kernels.
    fn ptx(&self, source: &Path) -> Result<String, String> {
        #[cfg(feature = "cuda")]
        return self.compiler().and_then(|compiler| {
            let name = source.display().to_string();
            ptxas::annotate(&compiler, &name, &compiler.ptx(source)?, &compiler.ptxas_options())
        });
        #[cfg(not(feature = "cuda"))]
        Err(format!("cannot compile {}: {LEFT_OUT}", source.display()))
    }

    #[cfg(feature = "cuda")]
    pub fn compiler(&self) -> Result<Compiler, String> {
        let includes = self.include.iter().flat_map(|folder| ["-I".into(), folder.clone()]);
        let defines = self.define.iter().flat_map(|name| ["-D".into(), name.clone()]);
        let mut flags: Vec<_> = includes.chain(defines).chain(self.nvcc_flag.clone()).collect();
        let has_chosen = flags.iter().any(|it| asks_for_optimised_lines(it) || it == "-G");
        flags.extend((self.prefers_debug_build && !has_chosen).then(|| "-G".into()));
        Compiler::find(self.nvcc.as_deref(), flags)
    }

    /// Has messages about a module speak of the source that it was compiled from.
    pub fn show_source(&self, module: &mut Module) {
        #[cfg(feature = "cuda")]
        if has_compiled(&module.sources)
            && let Ok(compiler) = self.compiler()
        {
            let names = module.sources.files.iter().filter_map(|it| it.name.strip_suffix(".ptx"));
            let sources: Vec<_> = names.map(PathBuf::from).filter(|it| is_source(it)).collect();
            compiler.offer_debug_build(module, &sources);
        }
        module.read_origins();
    }
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cu"))
}

/// What messages call the PTX of a source.
pub fn ptx_name(source: &Path) -> String {
    format!("{}.ptx", source.display())
}

/// Whether any of a program's files came from nvcc just now.
pub fn has_compiled(sources: &Sources) -> bool {
    let is_compiled =
        |name: &str| name.strip_suffix(".ptx").is_some_and(|it| is_source(it.as_ref()));
    sources.files.iter().any(|file| is_compiled(&file.name))
}

/// An object, or a program that is built already.
pub fn is_binary(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = |mut file| std::io::Read::read_exact(&mut file, &mut magic);
    path.is_file() && std::fs::File::open(path).and_then(read).is_ok() && magic == *b"\x7fELF"
}
