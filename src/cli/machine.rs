//! `warpstep machine`, and the flags that choose a machine.

use std::path::Path;

use serde_json::json;

use super::Status;
use super::console::{BOLD, Console, Refusal};
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::files;
use crate::timing::{BUILT_IN, GpuDescription};

#[derive(clap::Args)]
pub struct MachineFlags {
    /// The machine that cycles are counted on: teaching, hopper or a TOML file [default: teaching]
    #[arg(long = "machine", value_name = "NAME|FILE")]
    pub name: Option<String>,
    /// Change one of the machine's keys, as in latency.global_load=400
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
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

#[derive(clap::Args)]
pub struct Arguments {
    /// teaching, hopper or a TOML file
    #[arg(value_name = "NAME|FILE")]
    name: Option<String>,
    /// Change one of its keys, as in latency.global_load=400
    #[arg(long, value_name = "KEY=VALUE", requires = "name")]
    set: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(
    Arguments { name, set, .. }: &Arguments,
    console: &mut Console,
) -> Result<Status, Refusal> {
    if name.is_none() {
        let all: Vec<_> =
            BUILT_IN.iter().filter_map(|(name, _)| GpuDescription::built_in(name)).collect();
        for GpuDescription { name, about, .. } in &all {
            console.print(&format!("{BOLD}{name:10}{BOLD:#}{about}\n"));
        }
        console.print("\n`warpstep machine NAME` prints one as a file for `--machine`.\n");
        let all = all.iter().map(|machine| json!({ "name": machine.name, "about": machine.about }));
        console.json(&json!({ "machines": all.collect::<Vec<_>>() }));
        return Ok(Status::Success);
    }
    let mut machine = GpuDescription::teaching();
    MachineFlags { name: name.clone(), set: set.clone() }.apply(&mut machine)?;
    let text = machine.to_toml();
    console.plain(&text);
    console.json(&text.parse::<toml::Table>().map_err(|error| error.to_string())?);
    Ok(Status::Success)
}
