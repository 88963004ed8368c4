//! What a trace says of one step. The text and the JSON are two spellings of it.

use serde::Serialize;
use warpstep_isa::lanes::{Mask, WARP};
use warpstep_isa::{Action, Type};

use super::Settings;
use crate::base::number::{from_bytes, show};
use crate::engine::{Access, AccessKind, Change, Launch, Pc, Step, Target};

/// An instruction, as a trace shows it. Paths lose their folders, so that snapshots can move.
#[derive(Serialize)]
pub struct Site {
    /// For an included file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    pub instruction: String,
    /// What the text has after the instruction.
    #[serde(skip)]
    pub comment: Option<String>,
}

impl Site {
    pub fn new(launch: &Launch, pc: Pc) -> Self {
        let instruction = launch.instruction(pc);
        let sources = &launch.module.sources;
        let last_part = |path: &str| crate::base::show::last_part(path).to_owned();
        let origin = launch.module.origin(instruction).as_deref().map(last_part);
        Self {
            file: (instruction.span.file != 0)
                .then(|| last_part(&sources.file(instruction.span).name)),
            line: launch.line(pc),
            comment: origin.clone(),
            origin,
            instruction: sources.compact(instruction.span),
        }
    }

    pub fn make_visible(&mut self) {
        let texts = self.file.iter_mut().chain(&mut self.comment).chain([&mut self.instruction]);
        texts.for_each(|text| *text = crate::base::show::visible(text).into_owned());
    }
}

/// Gives sites the compiler's source lines for their own, and quotes each where it starts.
pub fn restate(sites: &mut [Site], launch: &Launch) {
    let origins = (0..sites.len() as Pc).map(|pc| launch.instruction(pc).origin);
    let main = origins.clone().flatten().next().map(|origin| origin.file);
    let mut last = None;
    let module = &launch.module;
    for (site, origin) in sites.iter_mut().zip(origins) {
        // What has no line, such as a closing brace, goes with what came before.
        let Some(origin) = origin.or(last) else { continue };
        let name = crate::base::show::last_part(&module.origin_files[origin.file as usize].path);
        let text = module.origin_span(origin).map(|line| module.sources.text(line));
        site.file = (Some(origin.file) != main).then(|| name.into());
        site.line = origin.line;
        site.comment = text.filter(|_| last != Some(origin)).map(|text| text.into());
        last = Some(origin);
    }
}

#[derive(Serialize)]
pub struct Record<'a> {
    /// `end` for a closing brace, which is not issued.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub block: u64,
    pub warp: usize,
    #[serde(flatten)]
    pub site: &'a Site,
    pub active: Mask,
    pub executed: Mask,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Written>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accesses: Vec<Accessed>,
    #[serde(skip_serializing_if = "<[u8]>::is_empty", serialize_with = "as_text")]
    pub printed: &'a [u8],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
}

fn as_text<S: serde::Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&String::from_utf8_lossy(bytes))
}

/// Text, since JSON has neither NaN nor 64-bit integers.
#[derive(Serialize)]
pub struct Written {
    pub name: String,
    /// For each executed lane.
    pub values: Vec<String>,
}

#[derive(Serialize)]
pub struct Accessed {
    pub kind: &'static str,
    pub space: &'static str,
    /// The buffer that the offsets count from; without one, they count from the start of the space.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    pub bytes: u32,
    pub lanes: Mask,
    pub offsets: Vec<u32>,
}

#[derive(Serialize)]
pub struct Path {
    pub line: u32,
    pub lanes: Mask,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event {
    Diverge { paths: Vec<Path>, join: Option<u32> },
    Push(Path),
    Pop { lanes: Mask },
    Miss(Path),
    Reconverge(Path),
    Yield { lanes: Mask },
    Call { function: String, lanes: Mask },
    Return { function: String, lanes: Mask },
    Exit { lanes: Mask },
    Arrive { barrier: usize, lanes: Mask },
    Release { barrier: usize },
    Wait { lanes: Mask, missing: Mask },
}

impl<'a> Record<'a> {
    /// `None` for a closing brace where lanes only exit.
    pub fn new(step: &Step<'a>, sites: &'a [Site], settings: &Settings) -> Option<Self> {
        let events: Vec<_> =
            step.changes.iter().filter_map(|change| event(change, step.launch, sites)).collect();
        if !step.is_issued() && events.iter().all(|event| matches!(event, Event::Exit { .. })) {
            return None;
        }
        let has_values = settings.values && step.executed != 0 && step.fault.is_none();
        let accesses = step.accesses.iter().filter(|_| settings.addresses);
        Some(Self {
            kind: if step.is_issued() { "step" } else { "end" },
            block: step.block.index(),
            warp: step.warp,
            site: &sites[step.pc as usize],
            active: step.active,
            executed: step.executed,
            values: if has_values { values(step) } else { Vec::new() },
            accesses: accesses.map(|access| accessed(access, step)).collect(),
            printed: step.printed,
            events,
        })
    }
}

fn lanes_of(mask: Mask) -> impl Iterator<Item = usize> {
    (0..WARP).filter(move |lane| mask >> lane & 1 == 1)
}

pub fn values(step: &Step<'_>) -> Vec<Written> {
    // These write their registers only when the lanes go on.
    if step.changes.iter().any(|change| {
        matches!(change, Change::Called { .. } | Change::Waiting { .. } | Change::Arrived { .. })
    }) {
        return Vec::new();
    }
    let instruction = step.instruction();
    let function = step.launch.module.function(step.launch.site(step.pc).0);
    let registers = instruction.writes.iter().enumerate().filter_map(|(index, write)| {
        let name = function.register(write.register?).name.clone();
        let held = step.written(index)?;
        Some(Written {
            name,
            values: lanes_of(step.executed).map(|lane| show(held[lane], write.ty)).collect(),
        })
    });
    let stored =
        instruction.reads.first().filter(|_| matches!(instruction.action(), Action::Store(_)));
    let stores = stored
        .into_iter()
        .flat_map(|read| step.accesses.iter().map(|access| stored_values(access, read.ty)));
    registers.chain(stores).collect()
}

fn stored_values(access: &Access, ty: Type) -> Written {
    let size = access.bytes as usize;
    let value = |lane: usize| {
        let parts = access.data[lane * size..][..size].chunks(ty.bytes() as usize);
        parts.map(|part| show(from_bytes(part), ty)).collect::<Vec<_>>().join(",")
    };
    Written { name: "stored".into(), values: lanes_of(access.lanes).map(value).collect() }
}

pub fn accessed(access: &Access, step: &Step<'_>) -> Accessed {
    Accessed {
        kind: match access.kind {
            AccessKind::Load => "load",
            AccessKind::Store => "store",
            AccessKind::Atomic => "atomic",
        },
        space: access.space.name(),
        buffer: match access.target {
            Target::Buffer(id) => Some(step.memory.buffer(id).name.clone()),
            Target::Shared(_) | Target::Local | Target::Parameters => None,
        },
        bytes: access.bytes,
        lanes: access.lanes,
        offsets: lanes_of(access.lanes).map(|lane| access.offsets[lane]).collect(),
    }
}

fn event(change: &Change, launch: &Launch, sites: &[Site]) -> Option<Event> {
    let line = |pc: Pc| sites[pc as usize].line;
    let path = |pc, lanes| Path { line: line(pc), lanes };
    let name = |function| launch.module.function(function).display_name();
    Some(match *change {
        Change::Diverged { ref groups, join } => Event::Diverge {
            paths: groups.iter().map(|&(pc, lanes)| path(pc, lanes)).collect(),
            join: join.map(line),
        },
        Change::Pushed { pc, lanes } => Event::Push(path(pc, lanes)),
        Change::Popped { lanes } => Event::Pop { lanes },
        Change::Missed { join, lanes } => Event::Miss(path(join, lanes)),
        Change::Reconverged { pc, lanes } => Event::Reconverge(path(pc, lanes)),
        Change::Yielded { lanes } => Event::Yield { lanes },
        Change::Called { function, lanes, .. } => Event::Call { function: name(function), lanes },
        Change::Returned { function, lanes, .. } => {
            Event::Return { function: name(function), lanes }
        }
        Change::Exited { lanes } => Event::Exit { lanes },
        Change::Arrived { barrier, lanes } => Event::Arrive { barrier, lanes },
        Change::Released { barrier, .. } => Event::Release { barrier },
        Change::Waiting { lanes, missing } => Event::Wait { lanes, missing },
        Change::Exchanged { .. }
        | Change::Signalled { .. }
        | Change::Passed { .. }
        | Change::Allocated { .. } => return None,
    })
}
