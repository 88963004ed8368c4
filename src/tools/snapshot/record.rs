//! Takes a snapshot of a run, a launch at a time.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::choice::{self, Unmatched};
use super::flow::{Flow, Types};
use super::fold::{Folded, Row};
use super::results;
use super::text::{self, HEADER, line, without_file_names};
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::limits;
use crate::device::{Execution, Executor, Observed, Plain};
use crate::engine::{BufferId, Jobs, Launch, Memory, OnProgress, Pc};
use crate::ir::script::{Part, Script, SnapshotSpec};
use crate::runner::kernel::title;
use crate::tools::mirror::Mirror;

pub struct Snapshot {
    /// With a comment on each instruction that says where it stands in the source.
    pub commented: String,
    pub(super) launches: Folded<Rc<Section>>,
}

impl Snapshot {
    pub fn text(&self) -> String {
        text::plain(&self.commented)
    }
}

/// What is kept of one launch.
#[derive(PartialEq, Eq, Hash)]
pub struct Section {
    text: String,
    /// The instructions that it lists.
    pub code: Vec<Pc>,
}

pub struct Recorder<'a> {
    spec: &'a SnapshotSpec,
    script: &'a Script,
    launched: u64,
    launches: Folded<Rc<Section>>,
    distinct: HashSet<Rc<Section>>,
    bytes: usize,
    /// As the last kept launch left them.
    buffers: Mirror,
    /// How many buffers there had been by then.
    buffers_seen: u32,
    types: Types,
    unmatched: Unmatched,
    is_too_long: bool,
}

impl Executor for Recorder<'_> {
    fn host_wrote(&mut self, _: &Memory, buffer: BufferId, bytes: Range<usize>) {
        self.buffers.note_write(buffer, bytes);
    }

    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let spec = self.spec;
        self.launched += 1;
        let number = self.launched;
        if !choice::keeps_launch(spec, number, launch) {
            let run = |memory: &mut _| Plain.execute(launch, memory, jobs, progress);
            return self.buffers.follow(memory, run);
        }
        self.unmatched.note(spec, number, launch);

        let mut flow = Flow::new(spec, launch, &mut self.types);
        let execution = self.buffers.follow(memory, |memory| match spec.keeps(Part::Flow) {
            true => Observed(&mut flow).execute(launch, memory, jobs, progress),
            false => Plain.execute(launch, memory, jobs, progress),
        });
        let outcome = &execution.outcome;
        let (listing, code) = flow.write(memory);
        let name =
            title(&launch.function().display_name(), launch.config.grid, launch.config.block);
        let mut text = line(
            "launch",
            format!("{name}  reconvergence: {}{}", launch.model.name(), launch.rules()),
        );
        text = without_file_names(&(text + &listing));
        text.extend(outcome.fault.as_ref().map(|fault| line("fault", fault.kind)));
        if spec.keeps(Part::Counters) {
            text += &results::counters(&outcome.profile.total());
        }
        if spec.keeps(Part::Output) {
            text += &results::output(&outcome.output, spec.is_full);
        }
        self.is_too_long |= outcome.abandoned;
        self.add(Section { text, code });
        if spec.keeps(Part::Buffers) {
            self.keep_buffers(launch, memory, &outcome.written);
        }
        execution
    }
}

impl<'a> Recorder<'a> {
    pub fn new(spec: &'a SnapshotSpec, script: &'a Script) -> Self {
        Self {
            spec,
            script,
            launched: 0,
            launches: Folded::default(),
            distinct: HashSet::new(),
            bytes: 0,
            buffers: Mirror::default(),
            buffers_seen: 0,
            types: Types::new(),
            unmatched: Unmatched::new(spec),
            is_too_long: false,
        }
    }

    fn add(&mut self, section: Section) {
        let section = self.distinct.get(&section).cloned().unwrap_or_else(|| {
            self.bytes += section.text.len();
            Rc::new(section)
        });
        self.is_too_long |= self.bytes > limits::SNAPSHOT_BYTES;
        if !self.is_too_long {
            self.distinct.insert(section.clone());
            self.launches.push(section);
        }
    }

    /// A variable that nothing has set is left out: a compiler's strings hold names of files.
    fn keep_buffers(&mut self, launch: &Launch, memory: &Memory, written: &BTreeSet<BufferId>) {
        let variables: BTreeSet<_> = launch.variable_buffers().collect();
        let count = memory.buffers.len() as u32;
        let new = std::mem::replace(&mut self.buffers_seen, count)..count;
        for id in new.map(BufferId).chain(written.iter().copied()) {
            let buffer = memory.buffer(id);
            let name = without_file_names(&buffer.name);
            let is_kept = match &self.spec.buffers[..] {
                [] if variables.contains(&id) => {
                    written.contains(&id) || self.script.buffers.contains_key(&buffer.name)
                }
                [] => true,
                names => names.iter().any(|(chosen, _)| *chosen == name),
            };
            if is_kept {
                self.buffers.update(memory, id);
            }
        }
        self.buffers.refresh(memory);
    }

    pub fn finish(mut self) -> Fallible<Snapshot> {
        let spec = self.spec;
        self.unmatched.check()?;
        if self.launched == 0 {
            return Err(Diagnostic::at(
                spec.span,
                "nothing was launched, so there is nothing to keep",
            ));
        }
        let mut buffers = self.buffers.into_copies();
        buffers.values_mut().for_each(|buffer| buffer.name = without_file_names(&buffer.name));
        for (name, span) in &spec.buffers {
            if buffers.values().all(|buffer| buffer.name != *name) {
                return Err(Diagnostic::at(*span, format!("there is no buffer `{name}`")));
            }
        }
        self.launches.close();
        let mut text = format!("{HEADER}\n");
        for row in self.launches.rows() {
            let (launches, count) = match row {
                Row::Item(section, count) => {
                    text += &format!("\n{}", section.text);
                    ("launch".into(), count)
                }
                Row::Repeat { items, count } => (format!("{items} launches"), count),
            };
            if count > 1 {
                text += &line("repeat", format!("the last {launches} ×{count}"));
            }
            self.is_too_long |= text.len() > limits::SNAPSHOT_BYTES;
            if self.is_too_long {
                break;
            }
        }
        let sizes = buffers.values().map(|buffer| buffer.bytes.len());
        self.is_too_long |=
            spec.is_full && text.len() + sizes.sum::<usize>() > limits::SNAPSHOT_BYTES;
        if self.is_too_long {
            return Err(too_long(spec));
        }
        text += "\n";
        // By name, since the order of declarations is no behaviour.
        let mut buffers: Vec<_> = buffers.iter().collect();
        buffers.sort_by_key(|(_, buffer)| &buffer.name);
        for (id, buffer) in buffers {
            text += &results::buffer(buffer, self.types.get(id).map(|it| it.1), spec.is_full);
        }
        if text.len() > limits::SNAPSHOT_BYTES {
            return Err(too_long(spec));
        }
        Ok(Snapshot { commented: text, launches: self.launches })
    }
}

fn too_long(spec: &SnapshotSpec) -> Box<Diagnostic> {
    let limit = limits::SNAPSHOT_BYTES >> 20;
    Diagnostic::at(spec.span, format!("this is more than a snapshot's limit of {limit} MiB"))
        .help("keep less, with `launch`, `block`, `warp`, `buffer` or `part`")
}
