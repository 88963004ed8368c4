//! Drives the execution core, and turns what it does into work for the memory system.

use std::ops::{ControlFlow, Range};

use warpstep_isa::Space;
use warpstep_isa::lanes::{Mask, each};

use crate::base::counters::{LINE_BYTES, SECTOR_BYTES};
use crate::engine::{
    Access, AccessKind, Block, Change, Context, Finding, Launch, Memory, Observer, Pause, Pc,
    RawCounters, Slice, Step, StoreBuffer, StoreForwarding, Target, coalesce,
};

/// The sectors of one 128-byte line that an instruction touches.
#[derive(Clone, Copy)]
pub struct Transaction {
    /// Counted through all buffers.
    pub line: u32,
    pub sectors: u8,
    pub kind: AccessKind,
}

/// An instruction that has been executed, and is yet to be given its cycle.
#[derive(Clone, Default)]
pub struct Executed {
    pub pc: Pc,
    pub active: Mask,
    /// Into [`Record::transactions`].
    pub transactions: Range<u32>,
    pub wavefronts: u32,
    /// Passes through L1 for local and const memory.
    pub private_passes: u32,
}

/// What a warp's latest instructions did.
#[derive(Default)]
pub struct Record {
    pub executed: Vec<Executed>,
    pub transactions: Vec<Transaction>,
    pub opened_barrier: bool,
    pub is_spinning: bool,
}

struct Recorder<'a> {
    record: &'a mut Record,
}

impl Observer for Recorder<'_> {
    fn absorb(&mut self, _: &Block, _: usize, pcs: Range<Pc>, active: Mask) -> u32 {
        self.record.executed.extend(pcs.clone().map(|pc| Executed {
            pc,
            active,
            ..Executed::default()
        }));
        pcs.end - pcs.start
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let Self { record } = self;
        let first = record.transactions.len() as u32;
        let mut executed = Executed { pc: step.pc, active: step.active, ..Executed::default() };
        for access in step.accesses {
            let Access { offsets, lanes, bytes, kind, .. } = access;
            match (access.space, access.target) {
                (Space::Global, Target::Buffer(id)) => {
                    record.coalesce(access, step.memory.first_line(id), first as usize)
                }
                (Space::Shared, _) => {
                    executed.wavefronts +=
                        coalesce::shared(offsets, *lanes, *bytes, *kind).wavefronts as u32;
                }
                _ => executed.private_passes += bytes.div_ceil(4),
            }
        }
        executed.transactions = first..record.transactions.len() as u32;
        record.executed.push(executed);
        record.opened_barrier |=
            step.changes.iter().any(|change| matches!(change, Change::Released { .. }));
        ControlFlow::Continue(())
    }
}

impl Record {
    fn coalesce(&mut self, access: &Access, first_line: u32, first: usize) {
        for offset in each(access.lanes).map(|lane| access.offsets[lane]) {
            let line = first_line + offset / LINE_BYTES;
            let sectors = 1 << (offset % LINE_BYTES / SECTOR_BYTES);
            match self.transactions[first..].iter_mut().rfind(|known| known.line == line) {
                Some(known) => known.sectors |= sectors,
                None => self.transactions.push(Transaction { line, sectors, kind: access.kind }),
            }
        }
    }
}

pub struct Feed<'a> {
    launch: &'a Launch,
    memory: &'a mut Memory,
    writes: StoreBuffer,
    forwarding: StoreForwarding,
    counters: RawCounters,
}

impl<'a> Feed<'a> {
    pub fn new(launch: &'a Launch, memory: &'a mut Memory) -> Self {
        let (writes, forwarding) = Default::default();
        Self { launch, memory, writes, forwarding, counters: RawCounters::new(launch) }
    }

    /// Executes a warp's next `count` instructions. Their writes take effect at once.
    pub fn execute(
        &mut self,
        block: &mut Block,
        warp: usize,
        count: usize,
        record: &mut Record,
    ) -> Result<(), Box<Finding>> {
        record.executed.clear();
        record.transactions.clear();
        let Self { launch, memory, writes, forwarding, counters } = self;
        let mut recorder = Recorder { record };
        let mut context =
            Context::new(launch, memory, writes, forwarding, counters, Some(&mut recorder));
        match block.advance(warp, count as u32, &mut context) {
            Err(Pause::Fault(fault)) => return Err(fault),
            slice => record.is_spinning |= matches!(slice, Ok(Slice::Spinning)),
        }
        if writes.weight() > 0 {
            writes.commit(memory);
            writes.clear();
            forwarding.clear();
        }
        Ok(())
    }
}
