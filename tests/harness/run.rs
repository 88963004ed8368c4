//! One kernel, with its flags.

use std::path::PathBuf;

use super::{Folder, Ran};

/// A command that is yet to run. It runs in a folder of its own.
pub struct Run {
    folder: Folder,
    file: PathBuf,
    flags: Vec<String>,
}

impl Run {
    pub fn file(file: impl Into<PathBuf>) -> Self {
        Self { folder: Folder::with(&[]), file: file.into(), flags: Vec::new() }
    }

    pub fn sasm(source: &str) -> Self {
        Self::file("kernel.sasm").beside("kernel.sasm", source)
    }

    pub fn ptx(source: &str) -> Self {
        let header = ".version 8.5\n.target sm_90\n.address_size 64\n";
        Self::file("kernel.ptx").beside("kernel.ptx", &format!("{header}{source}"))
    }

    pub fn beside(self, name: &str, text: &str) -> Self {
        self.folder.write(name, text);
        self
    }

    pub fn flag(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.flags.push(format!("--{name}={value}"));
        self
    }

    pub fn model(self, model: &str) -> Self {
        self.flag("reconvergence", model)
    }

    pub fn save(self, buffer: &str) -> Self {
        self.flag("save", format!("{buffer}={buffer}.npy"))
    }

    pub fn run(self) -> Ran {
        self.execute(&["run", "--json"])
    }

    pub fn execute(self, subcommand: &[&str]) -> Ran {
        let mut arguments = subcommand.to_vec();
        arguments.push(self.file.to_str().unwrap());
        arguments.extend(self.flags.iter().map(String::as_str));
        self.folder.run(&arguments)
    }
}
