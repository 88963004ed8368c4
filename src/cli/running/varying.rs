//! `--vary WHAT=VALUES`: the flags that one of the values stands for.

use std::path::Path;

use super::execute::Flags;
use crate::base::diagnostic::Diagnostic;
use crate::cli::flags::{cuda, rules};
use crate::cli::io::console::Refusal;
use crate::engine::{First, Reconvergence};
use crate::ir::Module;
use crate::ir::script::Script;
use crate::timing::GpuDescription;

const SETTINGS: [&str; 7] =
    ["reconvergence", "first", "warp-size", "join", "shuffle", "machine", "registers"];

fn is_constant(key: &str) -> bool {
    !SETTINGS.contains(&key) && !GpuDescription::has_key(key)
}

impl Flags {
    /// `key` is the name of a flag, a key of the machine, or else the name of a constant.
    pub fn with(&self, key: &str, value: &str) -> Result<Self, String> {
        let mut flags = self.clone();
        let wrong = |rule: &str| format!("`{key}` cannot be {value}: {rule}");
        match key {
            "reconvergence" => {
                let models = Reconvergence::ALL.map(Reconvergence::name).join(", ");
                let model = Reconvergence::parse(value)
                    .ok_or_else(|| wrong(&format!("the models are {models}")));
                flags.rules.reconvergence = Some(model?);
            }
            "first" => {
                let sides = First::ALL.map(First::name).join(", ");
                flags.rules.first = Some(
                    First::parse(value).ok_or_else(|| wrong(&format!("the sides are {sides}")))?,
                );
            }
            "warp-size" => flags.rules.warp_size = Some(rules::warp_size(value).map_err(wrong)?),
            "shuffle" => {
                flags.rules.shuffle =
                    Some(value.parse().map_err(|_| wrong("a seed is a whole number"))?)
            }
            "join" => flags.rules.join.extend((value != "none").then(|| value.into())),
            "machine" => flags.machine.name = Some(value.into()),
            "registers" => {
                let count = value.parse().ok().filter(|count| (1..=65_536).contains(count));
                flags.registers = Some(count.ok_or_else(|| wrong("it is from 1 to 65536"))?);
            }
            _ if is_constant(key) => flags.cuda.define.push(format!("{key}={value}").into()),
            _ => flags.machine.set.push(format!("{key}={value}")),
        }
        Ok(flags)
    }
}

/// Refuses a key that changes nothing in a file. Only nvcc knows the macros of CUDA source.
pub fn check_key(
    key: &str,
    module: &Module,
    script: &Script,
    others: &[&str],
) -> Result<(), Refusal> {
    let is_macro = cuda::has_compiled(&module.sources) && is_name(key);
    if !is_constant(key) || is_macro || script.constants_set.iter().any(|name| name == key) {
        return Ok(());
    }
    Err(unknown(key, others))
}

/// The same for a whole CUDA program.
pub fn check_macro(key: &str, file: &Path) -> Result<(), Refusal> {
    match !is_constant(key) || (cuda::is_source(file) && is_name(key)) {
        true => Ok(()),
        false => Err(unknown(key, &[])),
    }
}

fn is_name(key: &str) -> bool {
    key.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn unknown(key: &str, others: &[&str]) -> Refusal {
    let names = [others, &SETTINGS].concat();
    let known = [names.clone(), GpuDescription::keys()].concat();
    let why = Diagnostic::new(format!("there is no `{key}` to vary")).note(format!(
        "it can be a `.const`, a key of the machine, or one of {}",
        names.join(", ")
    ));
    match known.iter().find(|known| known.ends_with(&format!(".{key}"))) {
        Some(known) => why.help(format!("did you mean `{known}`?")).into(),
        None => why.suggest(key, known).into(),
    }
}
