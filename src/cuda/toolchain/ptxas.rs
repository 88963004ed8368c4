//! Asks `ptxas` what a GPU would make of some PTX: whether it builds, and what its functions need.

use std::fmt::Write;
use std::fs;

use indexmap::IndexMap;

use super::cache;
use super::compiler::{Compiler, DEFAULT_TARGET};
use crate::base::files;
use crate::ir::{Resources, demangle};

/// The GPU that warpstep is compared with, for code that has the default target.
const HOPPER: &str = "sm_90";
/// `ptxas` says these of PTX that may well be right: it is newer than `ptxas`, or calls a function
/// that is elsewhere, which the assembler has better words for.
const NO_VERDICT: [&str; 3] = ["Unsupported .version", "Unsupported .target", "Unresolved extern"];

/// The `sm_80` of `.target sm_80`.
pub fn target(ptx: &str) -> Option<&str> {
    let rest = ptx.split_once("\n.target ")?.1;
    rest.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next()
}

/// Of `ptxas`' own options, those that bear on registers. No other text gets to nvcc's shell.
fn flags(options: &str) -> Vec<String> {
    let mut flags = Vec::new();
    let mut words = options.split([' ', '=', ',']).filter(|word| !word.is_empty());
    while let Some(word) = words.next() {
        match word.trim_start_matches('-') {
            "maxrregcount"
                if let Some(count) = words.next().and_then(|it| it.parse::<u32>().ok()) =>
            {
                flags.push(format!("-maxrregcount={count}"))
            }
            "O0" | "O1" | "O2" => flags.push(format!("-Xptxas={word}")),
            "compile-only" => flags.push("-rdc=true".into()),
            _ => {}
        }
    }
    flags
}

/// The PTX, with a line at its end for each function's [`Resources`]. It is an error if it does not
/// build for a GPU. `name` is that of its source.
pub fn annotate(
    compiler: &Compiler,
    name: &str,
    ptx: &str,
    options: &str,
) -> Result<String, String> {
    let mut flags = flags(options);
    let gpu = target(ptx).filter(|it| **it != *format!("sm_{DEFAULT_TARGET}")).unwrap_or(HOPPER);
    flags.push(format!("-arch={gpu}"));
    flags.extend(ptx.contains(", debug\n").then(|| "-G".into()));
    let kept = cache::get((compiler.identity(), ptx, &flags), "ptxas.txt", |folder| {
        let write =
            |name, text| fs::write(folder.join(name), text).map_err(|it| files::reason(&it));
        write("unit.ptx", ptx)?;
        let said = compiler.messages(|nvcc| {
            nvcc.current_dir(folder).args(["-cubin", "-Xptxas=-v", "unit.ptx"]).args(&flags)
        })?;
        // A run that was cut short, as by a full disk, is not to be kept.
        if !said.contains("ptxas") && !said.contains("Unsupported gpu architecture") {
            return Err(format!("nvcc could not run ptxas: {}", said.trim()));
        }
        write("ptxas.txt", &said).map(|()| Vec::new())
    })?;
    let said = files::source(&kept)?;
    let errors = errors(&said);
    if errors.is_empty() {
        Ok(resources(&said).into_iter().fold(ptx.to_owned(), |mut text, (name, it)| {
            let _ =
                writeln!(text, ".pragma \"resources {name} {} {}\";", it.registers, it.stack_bytes);
            text
        }))
    } else if NO_VERDICT.iter().any(|words| said.contains(words)) {
        Ok(ptx.into())
    } else {
        Err(format!("{name} does not build for a GPU. ptxas says:\n{}", errors.join("\n")))
    }
}

/// With the names of functions as their source has them.
fn errors(said: &str) -> Vec<String> {
    let error = |line: &str| {
        let (_, why) = line.split_once("error   : ").or(line.split_once("fatal   : "))?;
        let words: Vec<_> = why.split('\'').map(demangle).collect();
        Some(words.join("'")).filter(|_| line.starts_with("ptxas") && !why.contains("aborted"))
    };
    said.lines().filter_map(error).collect()
}

/// A function is compiled once for each kernel that calls it, and the most that it needs counts.
fn resources(said: &str) -> IndexMap<&str, Resources> {
    let number =
        |line: &str, unit| line.split_once(unit)?.0.rsplit(' ').next()?.parse::<u32>().ok();
    let mut all = IndexMap::new();
    let mut name = "";
    for line in said.lines() {
        name = line.split_once("Function properties for ").map_or(name, |(_, name)| name.trim());
        if let Some(bytes) = number(line, " bytes stack frame") {
            let own = all.entry(name).or_insert(Resources { registers: 0, stack_bytes: 0 });
            own.stack_bytes = own.stack_bytes.max(bytes);
        } else if let Some((count, own)) = number(line, " registers").zip(all.get_mut(name)) {
            own.registers = count;
        }
    }
    all
}
