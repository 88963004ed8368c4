//! A line for each issued warp instruction, written as the launch runs.

mod record;
mod text;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::{ControlFlow, Range};

use serde::Serialize;
use serde_json::{Value, json};
use warpstep_isa::lanes::Mask;

use super::Selection;
use crate::base::limits;
use crate::base::show::{last_part, visible};
use crate::device::{Execution, Executor, Observed};
use crate::engine::{Block, Finding, Jobs, Launch, Memory, Observer, OnProgress, Pc, Step};
use record::{Record, Site};

pub(super) use record::{accessed, values};
pub(super) use text::escaped;

/// People store traces as snapshots, so any change to the text must raise it.
const VERSION: u32 = 1;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Text,
    JsonLines,
    /// JSON Lines with commas between them: the inside of an array.
    JsonItems,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub format: Format,
    pub values: bool,
    pub addresses: bool,
    /// Whether the source's control characters are spelled out, as a terminal needs. Stored traces
    /// have them as they are.
    pub is_for_terminal: bool,
    /// By linear index.
    pub blocks: Selection,
    pub warps: Selection,
    pub lines: Selection,
    /// Whether to go by the compiler's source lines.
    pub by_origin: bool,
}

pub struct Tracer<W> {
    settings: Settings,
    out: W,
    /// By `Pc`, for the current launch.
    sites: Vec<Site>,
    columns: text::Columns,
    is_started: bool,
    /// Other blocks finish their round after a fault, but what they do has no bearing on it.
    has_faulted: bool,
    steps_written: u64,
    failure: Option<io::Error>,
    /// Whether the launches go on, unwatched, once the trace cannot be written.
    must_finish: bool,
    /// The lines that have an instruction, in any launch so far.
    code_lines: BTreeSet<u64>,
}

impl<W: Write> Tracer<W> {
    pub fn new(settings: Settings, out: W) -> Self {
        let (sites, columns) = Default::default();
        Self {
            settings,
            out,
            sites,
            columns,
            is_started: false,
            has_faulted: false,
            steps_written: 0,
            failure: None,
            must_finish: false,
            code_lines: BTreeSet::new(),
        }
    }

    /// The parts of the line filter that name no instruction.
    pub fn lines_without_code(&self) -> impl Iterator<Item = String> {
        self.settings
            .lines
            .parts_without(|lines| self.code_lines.range(lines.clone()).next().is_some())
    }

    /// Returns how many steps passed the filters, or the error that ended the trace.
    pub fn finish(self) -> io::Result<u64> {
        self.failure.map_or(Ok(self.steps_written), Err)
    }

    fn attempt(&mut self, write: impl FnOnce(&mut Self) -> io::Result<()>) {
        if self.failure.is_none() {
            self.failure = write(self).err();
        }
    }

    fn begin(&mut self, launch: &Launch) -> io::Result<()> {
        self.sites = (0..launch.code_len() as u32).map(|pc| Site::new(launch, pc)).collect();
        if self.settings.by_origin {
            record::restate(&mut self.sites, launch);
        }
        if self.settings.is_for_terminal && self.settings.format == Format::Text {
            self.sites.iter_mut().for_each(Site::make_visible);
        }
        self.code_lines.extend(self.sites.iter().map(|site| u64::from(site.line)));
        self.columns = text::Columns::new(launch, &self.sites);
        self.has_faulted = false;
        let is_first = !std::mem::replace(&mut self.is_started, true);
        let name = launch.function().display_name();
        let config = &launch.config;
        if self.settings.format == Format::Text {
            if is_first {
                writeln!(self.out, "warpstep trace {VERSION}: {}", text::legend(launch.warp_size))?;
            }
            let title = crate::runner::kernel::title(&name, config.grid, config.block);
            return writeln!(
                self.out,
                "\n{title}  reconvergence: {}{}",
                launch.model.name(),
                launch.rules()
            );
        }
        let mut header = json!({
            "type": "launch", "version": VERSION, "kernel": name,
            "grid": config.grid, "block": config.block, "reconvergence": launch.model,
        });
        if let (Some(header), Value::Object(rules)) =
            (header.as_object_mut(), json!(launch.rules()))
        {
            header.extend(rules);
        }
        write_json(&mut self.out, self.settings.format, is_first, &header)
    }

    fn end(&mut self, fault: Option<&Finding>) -> io::Result<()> {
        match (fault, self.settings.format) {
            (None, _) => {}
            (Some(fault), Format::Text) => {
                let origin = fault.place.origin.as_deref().filter(|_| self.settings.by_origin);
                let place =
                    origin.map_or(format!("line {}", fault.place.line), |it| last_part(it).into());
                writeln!(self.out, "fault: {} at {}", fault.kind, visible(&place))?
            }
            (Some(fault), format) => write_json(
                &mut self.out,
                format,
                false,
                &json!({ "type": "fault", "finding": fault }),
            )?,
        }
        self.out.flush()
    }

    fn shows(&self, warp: usize, pc: Pc) -> bool {
        let Settings { warps, lines, .. } = &self.settings;
        warps.contains(warp as u64) && lines.contains(self.sites[pc as usize].line.into())
    }

    fn write(&mut self, step: &Step<'_>) -> io::Result<()> {
        let format = &self.settings.format;
        if !self.shows(step.warp, step.pc) {
            return Ok(());
        }
        let Some(record) = Record::new(step, &self.sites, &self.settings) else { return Ok(()) };
        self.steps_written += 1;
        match format {
            Format::Text => text::write(&record, &self.columns, &mut self.out),
            _ => write_json(&mut self.out, *format, false, &record),
        }
    }
}

fn write_json(
    out: &mut impl Write,
    format: Format,
    is_first: bool,
    value: &impl Serialize,
) -> io::Result<()> {
    if format == Format::JsonItems && !is_first {
        out.write_all(b",")?;
    }
    writeln!(out, "{}", visible(&serde_json::to_string(value)?))
}

impl<W: Write> Observer for Tracer<W> {
    fn watches(&self, block: u64) -> bool {
        let is_over = self.has_faulted || (self.must_finish && self.failure.is_some());
        !is_over && self.settings.blocks.contains(block)
    }

    fn cost(&self) -> u64 {
        if self.settings.values || self.settings.addresses { 600 } else { 150 }
    }

    fn absorb(&mut self, _: &Block, warp: usize, pcs: Range<Pc>, _: Mask) -> u32 {
        pcs.take_while(|&pc| !self.shows(warp, pc)).count() as u32
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if !self.has_faulted {
            self.attempt(|tracer| tracer.write(step));
            self.has_faulted = step.fault.is_some();
        }
        if self.failure.is_some() && !self.must_finish {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

impl<W: Write> Executor for Tracer<W> {
    fn insist_on_finishing(&mut self) {
        self.must_finish = true;
    }

    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        self.attempt(|tracer| tracer.begin(launch));
        let execution = Observed(self).execute(launch, memory, jobs, progress);
        self.attempt(|tracer| tracer.end(execution.outcome.fault.as_ref()));
        execution
    }
}

/// A trace in memory, which a kernel that never ends must not be able to fill.
#[derive(Default)]
pub struct InMemory(Vec<u8>);

impl InMemory {
    pub fn into_text(self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl Write for InMemory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > limits::SNAPSHOT_BYTES {
            let limit = limits::SNAPSHOT_BYTES >> 20;
            return Err(io::Error::other(format!(
                "the trace is longer than a snapshot's limit of {limit} MiB"
            )));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
