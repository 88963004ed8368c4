//! `warpstep isa`.

use warpstep_isa::{Definition, Dialect, Special, definitions, groups};

use crate::base::diagnostic::Diagnostic;
use crate::cli::io::console::{BOLD, Console, Refusal};
use crate::cli::io::status::Status;

const WIDTH: usize = 80;

#[derive(clap::Args)]
pub struct Arguments {
    /// An instruction such as `shfl` or `ld.global.f32`, or a special register such as `%tid.x`
    opcode: Option<String>,
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    match arguments.opcode.as_deref().map(str::to_lowercase) {
        Some(name) if name.starts_with('%') => console.print(&special(&name)?),
        Some(name) => console.print(&entry(&name)?),
        None => console.print(&overview()),
    }
    Ok(Status::Success)
}

fn wrap<S: AsRef<str>>(words: impl IntoIterator<Item = S>, indent: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        let word = word.as_ref();
        match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() < WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("{indent}{word}")),
        }
    }
    lines.join("\n") + "\n"
}

fn overview() -> String {
    let word = |definition: &Definition| {
        format!("{}{}", definition.opcode, if definition.mini { "*" } else { "" })
    };
    let section =
        |title: &str, words: Vec<String>| format!("{BOLD}{title}{BOLD:#}\n{}", wrap(words, "  "));
    let families: String = groups()
        .iter()
        .map(|group| section(group.title, group.definitions.iter().map(word).collect()))
        .collect();
    let registers = section(
        "Special registers",
        Special::ALL.iter().map(|special| special.name().into()).collect(),
    );
    format!("{families}{registers}\n* is in the mini-ISA. `warpstep isa OPCODE` explains one.\n")
}

fn entry(mnemonic: &str) -> Result<String, Refusal> {
    if let Err(warpstep_isa::Refusal::Unsupported(feature)) =
        warpstep_isa::decode(mnemonic, &[], Dialect::Ptx)
    {
        return Err(format!("`{mnemonic}` is out of scope: warpstep has no {feature}").into());
    }
    let opcode = mnemonic.split('.').next().unwrap_or(mnemonic);
    let Some(Definition { syntax, summary, example, .. }) = warpstep_isa::find(opcode) else {
        let unknown = Diagnostic::new(format!("there is no instruction `{opcode}`"))
            .help("`warpstep isa` lists them");
        return Err(unknown
            .suggest(opcode, definitions().map(|definition| definition.opcode.name()))
            .into());
    };
    Ok(format!(
        "{BOLD}{syntax}{BOLD:#}\n\n{}\nExample: {example}\n",
        wrap(summary.split_whitespace(), "")
    ))
}

fn special(name: &str) -> Result<String, Refusal> {
    let named = Special::ALL
        .iter()
        .filter(|special| special.name() == name || special.name().split('.').next() == Some(name));
    match named
        .map(|special| {
            format!("{BOLD}{}{BOLD:#} {}  {}\n", special.name(), special.ty(), special.summary())
        })
        .collect::<String>()
    {
        text if text.is_empty() => {
            let names = Special::ALL.iter().map(|special| special.name());
            Err(Diagnostic::new(format!("there is no special register `{name}`"))
                .suggest(name, names)
                .into())
        }
        text => Ok(text),
    }
}
