//! Runs a kernel through the `warpstep` binary, and reads back its report and buffers.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const MODELS: [&str; 3] = ["stack", "independent", "none"];

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The entries of a folder, in order of name.
pub fn entries(folder: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        repository(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The bytes of a `.npy` file's elements, and their type, such as `<f4`.
pub fn read_npy(path: &Path) -> (Vec<u8>, String) {
    let file = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let mut rest = file.as_slice();
    let header = npyz::NpyHeader::from_reader(&mut rest).unwrap();
    (rest.to_vec(), header.dtype().descr().replace('\'', ""))
}

/// A command that is yet to run. It runs in a folder of its own.
pub struct Run {
    folder: TempDir,
    file: PathBuf,
    flags: Vec<String>,
}

impl Run {
    pub fn file(file: impl Into<PathBuf>) -> Self {
        Self { folder: TempDir::new().unwrap(), file: file.into(), flags: Vec::new() }
    }

    pub fn sasm(source: &str) -> Self {
        Self::file("kernel.sasm").beside("kernel.sasm", source)
    }

    pub fn ptx(source: &str) -> Self {
        let header = ".version 8.5\n.target sm_90\n.address_size 64\n";
        Self::file("kernel.ptx").beside("kernel.ptx", &format!("{header}{source}"))
    }

    pub fn beside(self, name: &str, text: &str) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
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

    pub fn run(self) -> Report {
        self.execute(&["run", "--json"])
    }

    pub fn execute(self, subcommand: &[&str]) -> Report {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpstep"));
        command.current_dir(self.folder.path()).env("NO_COLOR", "1");
        let output = command.args(subcommand).arg(&self.file).args(&self.flags).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let json = serde_json::from_str(&stdout).unwrap_or_default();
        Report { status: output.status.code(), json, stdout, stderr, run: self }
    }
}

pub struct Report {
    pub status: Option<i32>,
    pub json: Value,
    pub stdout: String,
    pub stderr: String,
    run: Run,
}

impl Report {
    /// All that was said, for the message of a failed test.
    pub fn said(&self) -> String {
        format!(
            "{:?} {:?} gave {:?}: {}\n{}",
            self.run.file, self.run.flags, self.status, self.json["findings"], self.stderr
        )
    }

    /// Asserts that nothing faulted and every `.expect` held.
    #[track_caller]
    pub fn passes(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.said());
        self
    }

    /// Asserts the kind of the first finding, and returns its message.
    #[track_caller]
    pub fn faults(&self, kind: &str) -> &str {
        let finding = self.finding();
        assert_eq!(
            (self.status, finding["kind"].as_str()),
            (Some(1), Some(kind)),
            "{}",
            self.said()
        );
        finding["message"].as_str().unwrap()
    }

    /// The first finding.
    pub fn finding(&self) -> &Value {
        &self.json["findings"][0]
    }

    /// The counters of the first launch.
    pub fn counters(&self) -> &Value {
        &self.json["launches"][0]["counters"]
    }

    /// A counter of the first launch, by a path such as `global_load.sectors`.
    #[track_caller]
    pub fn count(&self, path: &str) -> u64 {
        let counter = path.split('.').fold(self.counters(), |value, name| &value[name]);
        counter
            .as_u64()
            .unwrap_or_else(|| panic!("no {path} in {}\n{}", self.counters(), self.said()))
    }

    pub fn output(&self) -> &str {
        self.json["output"].as_str().unwrap()
    }

    /// The JSON without the one thing that may differ between runs.
    pub fn timeless(&self) -> Value {
        let mut json = self.json.clone();
        for launch in json["launches"].as_array_mut().unwrap() {
            launch["seconds"].take();
        }
        json
    }

    pub fn bytes(&self, saved: &str) -> Vec<u8> {
        read_npy(&self.run.folder.path().join(format!("{saved}.npy"))).0
    }

    pub fn words(&self, saved: &str) -> Vec<u32> {
        self.bytes(saved).as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in: {text}");
    }
}
