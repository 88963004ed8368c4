//! What one launch did. These types are also the shape of `--json`.

use crate::base::counters::Counters;
use crate::base::diagnostic::Span;
use crate::engine::{Finding, Launch, Profile, Reconvergence, Rules};
use crate::timing::Timing;
use serde::Serialize;
use serde::ser::SerializeMap;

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
    #[serde(flatten)]
    pub(crate) rules: Rules,
    /// Whether it is one of the later passes of a `.repeat`, which are not worth a summary each.
    #[serde(skip)]
    pub(crate) is_repetition: bool,
    /// The `.launch` that asked for it.
    #[serde(skip)]
    pub(crate) statement: Option<Span>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) divergence: Option<super::Divergence>,
}

impl LaunchReport {
    /// The lanes of a warp: 32, unless the program has a `.warp_size`.
    pub fn warp_size(&self) -> u32 {
        self.rules.warp_size.lanes() as u32
    }

    pub(crate) fn blocks(&self) -> u64 {
        self.grid.iter().map(|&size| u64::from(size)).product()
    }

    /// Of one block.
    pub(crate) fn warps(&self) -> u64 {
        self.rules.warp_size.warps(self.block.iter().map(|&size| u64::from(size)).product())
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
            rules: launch.rules(),
            is_repetition: false,
            statement: None,
            seconds: 0.0,
            counters: profile.total(),
            lines: profile.lines(launch).into_iter().map(line).collect(),
            expected_findings: Vec::new(),
            timing: None,
            divergence: None,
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
        used!(global_load, global_store);
        if self.counters.global_atomic != unused.global_atomic {
            map.serialize_entry("global_atomic", &self.counters.global_atomics())?;
        }
        used!(shared_load, shared_store, shared_atomic);
        map.end()
    }
}
