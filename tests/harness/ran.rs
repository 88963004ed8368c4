//! What a command printed, returned and saved.

use std::process::Output;

use serde_json::Value;

use super::{Folder, read_npy};

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Standard output, if that is JSON.
    parsed: Value,
    arguments: String,
    folder: Option<Folder>,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self::new(status.code(), text(stdout), text(stderr))
    }
}

impl Ran {
    pub(super) fn new(status: Option<i32>, stdout: String, stderr: String) -> Self {
        let parsed = serde_json::from_str(&stdout).unwrap_or_default();
        Self { status, stdout, stderr, parsed, arguments: String::new(), folder: None }
    }

    /// The same, knowing what was run and where.
    pub(super) fn of(self, arguments: &[&str], folder: &Folder) -> Self {
        Self { arguments: arguments.join(" "), folder: Some(folder.clone()), ..self }
    }

    /// All that was said, for the message of a failed test. Of a JSON report, only what went wrong.
    pub fn said(&self) -> String {
        let Self { arguments, status, stdout, stderr, parsed, .. } = self;
        let stdout = match parsed.get("findings") {
            Some(findings) => &format!("{findings} {}\n", parsed["errors"]),
            None => stdout,
        };
        format!("warpstep {arguments} gave {status:?}:\n{stdout}{stderr}")
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.said());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(
            !self.stdout.contains(words) && !self.stderr.contains(words),
            "{words:?} is in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(!self.parsed.is_null(), "no JSON from {}", self.said());
        self.parsed.clone()
    }

    /// Asserts that nothing faulted and every `.expect` held.
    #[track_caller]
    pub fn passes(self) -> Self {
        self.exits(0)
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
        &self.parsed["findings"][0]
    }

    /// The counters of the first launch.
    pub fn counters(&self) -> &Value {
        &self.parsed["launches"][0]["counters"]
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
        self.parsed["output"].as_str().unwrap()
    }

    /// The JSON without the one thing that may differ between runs.
    pub fn timeless(&self) -> Value {
        let mut json = self.json();
        for launch in json["launches"].as_array_mut().unwrap() {
            launch["seconds"].take();
        }
        json
    }

    /// The elements of a buffer that was saved as `NAME.npy`.
    pub fn bytes(&self, saved: &str) -> Vec<u8> {
        let folder = self.folder.as_ref().expect("it ran in a folder");
        read_npy(&folder.path(&format!("{saved}.npy"))).0
    }

    pub fn words(&self, saved: &str) -> Vec<u32> {
        self.bytes(saved).as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }
}
