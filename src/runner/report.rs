//! What a run did. These types are also the shape of `--json`.

use serde::Serialize;
use serde::ser::SerializeMap;
use warpstep_isa::lanes::WARP;

use crate::base::counters::Counters;
use crate::base::diagnostic::Span;
use crate::engine::{Finding, Launch, Profile, Reconvergence};
use crate::timing::Timing;

/// What a run did.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use = "a kernel's faults are among the findings"]
#[non_exhaustive]
pub struct Report {
    /// The text from `printf`, with U+FFFD for any bytes that are not UTF-8.
    pub output: String,
    /// The bytes behind a last U+FFFD, which the next launch may make a character of.
    #[serde(skip)]
    unfinished_character: Vec<u8>,
    /// Faults that no `.expect fault` foresaw, and expectations that do not hold.
    pub findings: Vec<Finding>,
    /// What is untidy, and does not fail the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<Finding>,
    /// The launches that started, in order.
    pub launches: Vec<LaunchReport>,
    /// How many `.expect` lines held.
    pub expectations_met: usize,
    /// How many were skipped, because they are about faults that only the checker finds.
    #[serde(skip)]
    pub(crate) expectations_unchecked: usize,
    /// How many were skipped, because an observer cut it short.
    #[serde(skip)]
    pub(crate) expectations_abandoned: usize,
    /// Whether an observer cut it short.
    #[serde(skip)]
    pub(crate) abandoned: bool,
}

impl Report {
    /// Whether nothing was found.
    pub fn passed(&self) -> bool {
        self.findings.is_empty()
    }

    pub(crate) fn add_output(&mut self, bytes: &[u8]) {
        if !self.unfinished_character.is_empty() {
            self.output.pop();
        }
        crate::base::host_memory::require(4 * bytes.len());
        let bytes = [&self.unfinished_character, bytes].concat();
        self.output += &String::from_utf8_lossy(&bytes);
        let last = bytes.utf8_chunks().last();
        self.unfinished_character = last.map_or(Vec::new(), |chunk| chunk.invalid().into());
    }
}

/// What one launch did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LaunchReport {
    /// The kernel, as the launch named it.
    pub kernel: String,
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// The model that it ran under.
    pub reconvergence: Reconvergence,
    pub(crate) seconds: f64,
    /// The counts for the whole launch.
    pub counters: Counters,
    /// The counts for each source line that ran.
    pub lines: Vec<LineReport>,
    /// The faults that an `.expect fault` foresaw.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expected_findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) timing: Option<Timing>,
}

impl LaunchReport {
    pub(crate) fn blocks(&self) -> u64 {
        self.grid.iter().map(|&size| u64::from(size)).product()
    }

    /// Of one block.
    pub(crate) fn warps(&self) -> u64 {
        self.block.iter().map(|&size| u64::from(size)).product::<u64>().div_ceil(WARP as u64)
    }

    pub(super) fn new(name: &str, launch: &Launch, profile: &Profile) -> Self {
        let line = |(pc, counters)| {
            let instruction = launch.instruction(pc);
            let sources = &launch.module.sources;
            let span = instruction.span;
            let origin = launch.module.origin(instruction);
            LineReport {
                file: sources.file(span).name.clone(),
                line: sources.line(span),
                origin,
                counters,
                span,
            }
        };
        Self {
            kernel: name.to_owned(),
            grid: launch.config.grid,
            block: launch.config.block,
            reconvergence: launch.model,
            seconds: 0.0,
            counters: profile.total(),
            lines: profile.lines(launch).into_iter().map(line).collect(),
            expected_findings: Vec::new(),
            timing: None,
        }
    }
}

/// What one source line did in a launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LineReport {
    /// The `.sasm` or PTX file.
    pub file: String,
    /// The line in it, counted from 1.
    pub line: u32,
    /// The line that a compiler made it from, such as `kernel.cu:12`.
    pub origin: Option<String>,
    /// Its counts.
    pub counters: Counters,
    /// Its first instruction that ran.
    pub(crate) span: Span,
}

/// Most lines neither branch nor touch memory, so counters that a line never used are left out.
impl Serialize for LineReport {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("file", &self.file)?;
        map.serialize_entry("line", &self.line)?;
        if let Some(origin) = &self.origin {
            map.serialize_entry("origin", origin)?;
        }
        let unused = Counters::default();
        macro_rules! used {
            ($($field:ident),*) => {$(
                if self.counters.$field != unused.$field {
                    map.serialize_entry(stringify!($field), &self.counters.$field)?;
                }
            )*};
        }
        used!(warp_instructions, thread_instructions, branches, divergent_branches);
        used!(global_load, global_store, global_atomic, shared_load, shared_store, shared_atomic);
        map.end()
    }
}
