//! The user's own nvcc: finding it, and building PTX, programs and the stand-in for libcudart.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use super::{cache, libraries};
use crate::assemble::dwarf;
use crate::base::cleanup::Cleanup;
use crate::base::{cleanup, files};
use crate::ir::Module;

const SHIM: [(&str, &str); 4] = [
    ("guards.c", include_str!("../shim/guards.c")),
    ("wire.h", include_str!("../shim/wire.h")),
    ("wire.c", include_str!("../shim/wire.c")),
    ("typed.cpp", include_str!("../shim/typed.cpp")),
];
/// What nvcc's generated code calls, and no public header declares.
const REGISTRATIONS: [&str; 5] = [
    "RegisterFatBinaryEnd",
    "UnregisterFatBinary",
    "RegisterFunction",
    "RegisterVar",
    "RegisterManagedVar",
];
/// Every toolkit has it, and libraries choose no clusters or TMA for it.
pub const DEFAULT_TARGET: u32 = 80;
/// The variables that change what nvcc and the host compiler make.
const SETTINGS: [&str; 6] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
];

const HOW_TO_GET_IT: &str = "\
a .cu file needs nvcc 12 or 13 on the PATH, or `--nvcc PATH`, and g++. Neither of these needs a GPU or root:
  conda install -c conda-forge cuda-nvcc cuda-cudart-dev cuda-cccl
  pip install nvidia-cuda-nvcc nvidia-cuda-cccl    (nvcc is then in site-packages/nvidia/cu13/bin)";

#[derive(Clone)]
pub struct Compiler {
    nvcc: PathBuf,
    /// The user's own.
    flags: Vec<OsString>,
    identity: String,
    /// Whether its warnings and errors are kept from the user.
    is_quiet: bool,
}

impl Compiler {
    pub fn find(chosen: Option<&Path>, mut flags: Vec<OsString>) -> Result<Self, String> {
        let name = chosen.unwrap_or(Path::new("nvcc"));
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&path)
            .map(|folder| folder.join(name))
            .filter(|_| name.components().count() == 1);
        let found = on_path.chain(chosen.map(Path::to_owned)).find(|path| path.is_file());
        let nvcc = found.ok_or(format!("cannot find {}: {HOW_TO_GET_IT}", name.display()))?;
        // It is also run in other folders.
        let nvcc = std::path::absolute(&nvcc).unwrap_or(nvcc);
        flags.retain(|flag| !libraries::is_linked_by(&flag.to_string_lossy()));
        let identity = format!("{:?} {:?}", cache::stamp(&nvcc), SETTINGS.map(env::var_os));
        Ok(Self { nvcc, flags, identity, is_quiet: false })
    }

    /// All that a product depends on besides its sources and flags.
    pub(super) fn identity(&self) -> &str {
        &self.identity
    }

    fn finish(
        &self,
        arguments: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Output, String> {
        let mut command = Command::new(&self.nvcc);
        // Its messages are read, so they must not be translated.
        command.env("LANGUAGE", "en");
        arguments(&mut command).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let started =
            cleanup::uninterrupted(|| command.spawn().map(|it| (Cleanup::of_child(&it), it)));
        let output = started.and_then(|(_cleanup, child)| child.wait_with_output());
        output.map_err(|error| {
            format!("cannot run {}: {}", self.nvcc.display(), files::reason(&error))
        })
    }

    /// Its warnings and errors, which the user is not shown.
    pub(super) fn messages(
        &self,
        arguments: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.finish(arguments)?.stderr).into_owned())
    }

    /// Returns what it printed. Its warnings and errors go to the user.
    fn run(
        &self,
        what: &str,
        arguments: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<String, String> {
        let Output { status, stdout, stderr } = self.finish(arguments)?;
        let said = String::from_utf8_lossy(&stderr);
        if let Some(refusal) = libraries::explain(&said).filter(|_| !status.success()) {
            return Err(refusal);
        }
        if !self.is_quiet {
            // If standard error is closed, nobody wants to know.
            let _ = io::stderr().write_all(&stderr);
        }
        match status.success() {
            true => Ok(String::from_utf8_lossy(&stdout).into_owned()),
            false if said.contains("undefined reference to `main'") => {
                Err(format!("nvcc could not {what}; a file with no `main` needs `--launch`"))
            }
            false => Err(format!("nvcc could not {what}")),
        }
    }

    /// 12 or 13.
    pub fn major_version(&self) -> Result<u32, String> {
        let kept = cache::get(&self.identity, "version", |folder| {
            let text = self.run("tell its version", |nvcc| nvcc.arg("--version"))?;
            fs::write(folder.join("version"), text)
                .map(|()| Vec::new())
                .map_err(|error| files::reason(&error))
        })?;
        let text = files::source(&kept)?;
        let major =
            text.split_once("release ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        major
            .filter(|major| *major >= 12)
            .ok_or(format!("{} is too old, or no nvcc: {HOW_TO_GET_IT}", self.nvcc.display()))
    }

    fn has_flag(&self, names: &[&str]) -> bool {
        let is_named = |flag: &str| {
            names.iter().any(|name| flag == *name || flag.split('=').next() == Some(name))
        };
        self.flags.iter().any(|flag| is_named(&flag.to_string_lossy()))
    }

    fn target(&self) -> Option<String> {
        let is_chosen =
            self.has_flag(&["-arch", "--gpu-architecture", "-gencode", "--generate-code"]);
        (!is_chosen).then(|| format!("-arch=compute_{DEFAULT_TARGET}"))
    }

    /// nvcc with the user's flags, set to make PTX with lines.
    pub(super) fn ptx_command(&self) -> Result<Command, String> {
        self.major_version()?;
        let mut nvcc = Command::new(&self.nvcc);
        nvcc.arg("-ptx").args(self.target()).args(self.lines()).args(&self.flags);
        Ok(nvcc)
    }

    /// Those of the user's flags that `ptxas` would be given, in its own spelling.
    pub fn ptxas_options(&self) -> String {
        let flags = self.flags.iter().map(|flag| flag.to_string_lossy());
        let passed = flags.filter(|flag| flag.contains("maxrregcount") || flag.contains("ptxas"));
        passed.fold(String::new(), |all, flag| all + " " + &flag)
    }

    fn lines(&self) -> Option<&str> {
        (!self.has_flag(&["-G", "--device-debug"])).then_some("-lineinfo")
    }

    fn compile(&self, source: &Path, mode: &str, name: &str) -> Result<PathBuf, String> {
        files::read(source, crate::base::limits::SOURCE_BYTES as u64)?;
        self.major_version()?;
        // nvcc knows only the lower-case ending.
        let language = source.extension().is_some_and(|ending| ending == "CU").then_some("-x=cu");
        // A name that starts with a dash would be taken for a flag.
        let source = if source.to_string_lossy().starts_with('-') {
            &Path::new(".").join(source)
        } else {
            source
        };
        cache::get((&self.identity, env::current_dir().ok(), source, &self.flags), name, |folder| {
            let rule = folder.join("rule.d");
            self.run(&format!("compile {}", source.display()), |nvcc| {
                nvcc.arg(mode)
                    .args(self.target())
                    .args(self.lines())
                    .args(language)
                    // With DWARF 5, addr2line 2.40 names the wrong file for a template's code.
                    .args(["-Xcompiler=-gdwarf-4,-g1", "-MD", "-MT=unit", "-MF"])
                    .arg(&rule);
                nvcc.args(&self.flags).arg(source).arg("-o").arg(folder.join(name))
            })?;
            Ok(prerequisites(&files::source(&rule)?))
        })
    }

    pub fn ptx(&self, source: &Path) -> Result<String, String> {
        files::source(&self.compile(source, "-ptx", "kernels.ptx")?)
    }

    /// Lets a module of these sources have them compiled once more, when a message first needs their
    /// variables' names and types. If that fails, the message does without.
    pub fn offer_debug_build(&self, module: &mut Module, sources: &[PathBuf]) {
        let mut compiler = Self { is_quiet: true, ..self.clone() };
        compiler.flags.retain(|flag| !asks_for_optimised_lines(flag));
        compiler.flags.push("-G".into());
        let sources = sources.to_vec();
        let build = move |module: &Module| {
            let files: Vec<_> = sources.iter().filter_map(|it| compiler.ptx(it).ok()).collect();
            dwarf::read_debug_build(module, &files)
        };
        module.debug_build = Some((Box::new(build), Default::default()));
    }

    /// Builds a program that needs [`Self::runtime`]. Objects and libraries are linked as they are.
    pub fn executable(&self, sources: &[&Path]) -> Result<PathBuf, String> {
        let object = |source: &&Path| match source.extension().and_then(|ending| ending.to_str()) {
            Some("o" | "a" | "so") => Ok(source.to_path_buf()),
            _ => self.compile(source, "-c", "unit.o"),
        };
        let mut objects = sources.iter().map(object).collect::<Result<Vec<_>, _>>()?;
        if self.has_flag(&["-rdc", "--relocatable-device-code"]) {
            let flags = ["--device-link", "-cudadevrt=none"];
            objects.push(self.link(&objects, &flags, "device.o", "link the device code")?);
        }
        objects.push(self.runtime()?);
        self.link(&objects, &LINKING, "program", "link the program")
    }

    fn link(
        &self,
        objects: &[PathBuf],
        flags: &[&str],
        name: &str,
        what: &str,
    ) -> Result<PathBuf, String> {
        cache::get(
            (&self.identity, env::current_dir().ok(), objects, &self.flags),
            name,
            |folder| {
                self.run(what, |nvcc| {
                    nvcc.args(self.target()).args(flags).args(objects).args(&self.flags);
                    nvcc.arg("-o").arg(folder.join(name))
                })?;
                Ok(objects.to_vec())
            },
        )
    }

    /// The stand-in for libcudart. It has the real one's name and symbol version, so that it also
    /// serves a program that was linked with that.
    pub fn runtime(&self) -> Result<PathBuf, String> {
        let name = format!("libcudart.so.{}", self.major_version()?);
        let host: Vec<_> = self.flags.iter().filter(|flag| is_for_host_compiler(flag)).collect();
        cache::get((&self.identity, &host, SHIM), "libcudart.so", |folder| {
            let write = |name: &str, text: &str| {
                fs::write(folder.join(name), text).map_err(|error| files::reason(&error))
            };
            let what = "build warpstep's runtime; it needs g++, and CUDA's headers";
            SHIM.iter().try_for_each(|(name, text)| write(name, text))?;
            let header = self.run(what, |nvcc| {
                nvcc.args(&host)
                    .args(["-E", "-Wno-deprecated-gpu-targets"])
                    .arg(folder.join("typed.cpp"))
            })?;
            write("calls.inc", &forwarders(&header))?;
            // The wrappers of `guards.c` get no version, and so stand in for any of the C library's.
            write("versions", &format!("{name} {{ global: cuda*; __cuda*; }};\n"))?;
            let versions = format!("-Xlinker=-soname={name},-Bsymbolic,--version-script=versions");
            self.run(what, |nvcc| {
                nvcc.current_dir(folder).args(&host).args(LINKING).args([
                    "-shared",
                    "-O2",
                    "-Xcompiler=-fPIC",
                    &versions,
                ]);
                nvcc.args([
                    "wire.c",
                    "guards.c",
                    "typed.cpp",
                    "-ldl",
                    "-lpthread",
                    "-o",
                    "libcudart.so",
                ])
            })?;
            Ok(Vec::new())
        })
    }
}

/// Whether a flag bears on how [`Compiler::runtime`] is built too.
pub fn is_for_host_compiler(flag: &OsStr) -> bool {
    let starts = ["-ccbin=", "--compiler-bindir=", "-allow-unsupported"];
    starts.iter().any(|start| flag.to_string_lossy().starts_with(start))
}

/// Whether a flag asks for optimised code, where `-G` would be the default.
pub fn asks_for_optimised_lines(flag: &OsStr) -> bool {
    let starts = ["-lineinfo", "--generate-line-info", "-dopt=", "--dopt="];
    starts.iter().any(|start| flag.to_string_lossy().starts_with(start))
}

const LINKING: [&str; 4] =
    ["-cudart=none", "-cudadevrt=none", "--no-device-link", "-Wno-deprecated-gpu-targets"];

/// A line for each function of the runtime, under each name that it can be linked by.
fn forwarders(header: &str) -> String {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let called =
        header.split('(').filter_map(|before| before.rsplit(|letter| !is_word(letter)).next());
    let declared = called.filter(|name| name.starts_with("cuda") && !name.ends_with("_t"));
    let names = declared.chain(["cudaProfilerStart", "cudaProfilerStop"]);
    let spellings =
        names.flat_map(|name| ["", "_ptsz", "_ptds"].map(|stream| format!("{name}{stream}")));
    let all: BTreeSet<_> =
        spellings.chain(REGISTRATIONS.map(|name| format!("__cuda{name}"))).collect();
    all.iter().map(|name| format!("FORWARD({name})\n")).collect()
}

/// The files after the colon of a Makefile rule.
pub(super) fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule
        .split_once(": ")
        .map_or("", |(_, list)| list)
        .replace("\\\n", " ")
        .replace("\\ ", "\0");
    list.split_ascii_whitespace()
        .map(|path| path.replace('\0', " ").replace("\\#", "#").replace("$$", "$").into())
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rule_may_have_spaces_in_its_paths() {
        let files = super::prerequisites("/c/unit.o : my\\ file.cu \\\n    /usr/x.h\n");
        assert_eq!(files, ["my file.cu", "/usr/x.h"].map(std::path::PathBuf::from));
    }
}
