//! The flags that choose a machine, and change its figures.

use std::path::Path;

use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::files;
use crate::timing::GpuDescription;

#[derive(clap::Args, Clone)]
pub struct MachineFlags {
    /// The machine that cycles are counted on: teaching, hopper or a TOML file [default: teaching]
    #[arg(long = "machine", value_name = "NAME|FILE")]
    pub name: Option<String>,
    /// Change one of the machine's keys, as in latency.global_load=400
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl MachineFlags {
    pub fn is_given(&self) -> bool {
        self.name.is_some() || !self.set.is_empty()
    }

    /// The keys that `--set` changes.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.set.iter().filter_map(|setting| Some(setting.split_once('=')?.0.trim()))
    }

    /// Makes of `machine`, the default, what the flags ask for.
    pub fn apply(&self, machine: &mut GpuDescription) -> Fallible<()> {
        if let Some(name) = &self.name {
            *machine = GpuDescription::find(name, || files::source(Path::new(name)))?;
        }
        for setting in &self.set {
            let (key, value) = setting.split_once('=').ok_or_else(|| {
                Diagnostic::new(format!("`--set {setting}` has no value"))
                    .help("write a key and a value, as in `--set latency.global_load=400`")
            })?;
            machine.set(key, value)?;
        }
        Ok(())
    }
}
