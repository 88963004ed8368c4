//! `warpstep machine`, and the flags that choose a machine.

use serde_json::json;

use crate::cli::flags::machine::MachineFlags;
use crate::cli::io::console::{BOLD, Console, Refusal};
use crate::cli::io::status::Status;
use crate::timing::{BUILT_IN, GpuDescription};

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
