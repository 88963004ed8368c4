//! Drives the execution core ahead of a warp's issues, and records what its accesses ask for.

use std::ops::{ControlFlow, Range};

use smallvec::SmallVec;
use warpstep_isa::lanes::Mask;

use super::GpuDescription;
use super::code::{Code, Stretch};
use super::operation::Operation;
use super::request::{Request, Transactions};
use crate::engine::{
    Access, Block, Change, Context, Finding, Launch, Memory, Observer, Pacer, PacingLog, Pause, Pc,
    RawCounters, Slice, Step, StoreBuffer, StoreForwarding,
};

/// What a warp's latest instructions did.
#[derive(Default)]
pub struct Record {
    /// The lanes that the warp starts with.
    pub threads: Mask,
    /// The lanes that they were issued for.
    pub active: Mask,
    /// The engine's own note, on the branch that follows them.
    jumping: Mask,
    /// What to take from a [`Site::recorded_before`](super::code::Site), for an index into `requests`.
    first_request: u32,
    requests: SmallVec<[Request; 3]>,
    pub transactions: Transactions,
    /// The lanes of the branch after their stretch, if they end with that. Else 0.
    pub branched: Mask,
    pub opened_barrier: bool,
    pub is_spinning: bool,
}

impl Record {
    #[inline(always)]
    fn start(&mut self, pc: Pc, active: Mask, code: &Code<'_>) {
        self.active = active;
        self.first_request = code.sites[pc as usize].recorded_before;
        self.requests.clear();
        self.transactions.clear();
    }

    #[inline(always)]
    fn add(&mut self, recorded_before: u32, request: Request) {
        let at = recorded_before.wrapping_sub(self.first_request) as usize;
        while self.requests.len() <= at {
            self.requests.push(Request::default());
        }
        self.requests[at] = request;
    }

    #[inline(always)]
    pub fn request(&self, operation: &Operation) -> Request {
        let mut request = match operation.request {
            Some(at) => self.requests.get(usize::from(at)).cloned().unwrap_or_default(),
            None => Request { wavefronts: 1, ..Request::default() },
        };
        request.wavefronts = request.wavefronts.max(operation.traffic.least_wavefronts.into());
        request
    }
}

struct Recorder<'a> {
    record: &'a mut Record,
    code: &'a Code<'a>,
    memory: &'a Memory,
    machine: &'a GpuDescription,
    has_branched: bool,
}

impl Pacer for Recorder<'_> {
    #[inline(always)]
    fn accessed(&mut self, pc: Pc, accesses: &[Access]) {
        let site = &self.code.sites[pc as usize];
        if site.is_recorded {
            let transactions = &mut self.record.transactions;
            let request =
                Request::new((accesses, site.traffic), transactions, self.memory, self.machine);
            self.record.add(site.recorded_before, request);
        }
    }

    #[inline(always)]
    fn used_banks(&mut self, pc: Pc, wavefronts: u32) {
        let site = &self.code.sites[pc as usize];
        if site.is_recorded {
            let request = Request { wavefronts: wavefronts as u16, ..Request::default() };
            self.record.add(site.recorded_before, request);
        }
    }

    #[inline(always)]
    fn needs_lanes(&self, pc: Pc) -> bool {
        let traffic = self.code.sites[pc as usize].traffic;
        traffic.counts_lanes || traffic.is_swap_loop
    }

    #[inline(always)]
    fn branched(&mut self) {
        self.has_branched = true;
    }

    fn opened_barrier(&mut self) {
        self.record.opened_barrier = true;
    }
}

/// For a launch that is not paced.
impl Observer for Recorder<'_> {
    fn absorb(&mut self, _: &Block, _: usize, pcs: Range<Pc>, _: Mask) -> u32 {
        pcs.end - pcs.start
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.accessed(step.pc, step.accesses);
        self.record.opened_barrier |=
            step.changes.iter().any(|change| matches!(change, Change::Released { .. }));
        ControlFlow::Continue(())
    }
}

pub struct Feed<'a> {
    launch: &'a Launch,
    machine: &'a GpuDescription,
    memory: &'a mut Memory,
    writes: StoreBuffer,
    forwarding: StoreForwarding,
    counters: RawCounters,
    log: PacingLog,
    /// The instructions that it has executed, as they are written.
    pub executed: u64,
    /// Their idle lane slots, of threads that are elsewhere or have exited.
    pub diverged_slots: u64,
}

impl<'a> Feed<'a> {
    pub fn new(launch: &'a Launch, machine: &'a GpuDescription, memory: &'a mut Memory) -> Self {
        let (writes, forwarding, log) = Default::default();
        let counters = RawCounters::new(launch);
        let (executed, diverged_slots) = (0, 0);
        Self {
            launch,
            machine,
            memory,
            writes,
            forwarding,
            counters,
            log,
            executed,
            diverged_slots,
        }
    }

    /// Executes the stretch that a warp is at, with its running path's place and lanes. Returns the
    /// stretch for as many turns as all of those lanes took.
    #[inline(always)]
    pub fn stretch(
        &mut self,
        (block, warp): (&mut Block, usize),
        (start, lanes, stretch): (Pc, Mask, Stretch),
        code: &Code<'_>,
        record: &mut Record,
    ) -> Result<Stretch, Box<Finding>> {
        record.start(start, lanes, code);
        let mut turns = 1;
        let mut next = (start, lanes);
        loop {
            let has_branched = self.execute((block, warp), next, code, record)?;
            let is_closed = next.0 == stretch.end
                || has_branched && code.sites[next.0 as usize].stop == stretch.end;
            record.branched = if is_closed { next.1 } else { 0 };
            let Some(path) = block.warps[warp].running() else { break };
            next = (path.pc, path.lanes);
            let goes_on = match is_closed {
                true => turns < stretch.turns && next == (start, lanes),
                // A loop that is unrolled takes its branch at once.
                false if stretch.turns > 1 => next == (stretch.end, lanes),
                false => start < next.0 && next.0 < stretch.end && next.1 & !lanes == 0,
            };
            if !goes_on {
                break;
            } else if is_closed {
                turns += 1;
                let requests = code.recorded(start, stretch.end);
                record.first_request = record.first_request.wrapping_sub(requests);
            }
        }
        Ok(code.unrolled(stretch, turns))
    }

    /// Executes the terminator that a warp is at.
    pub fn terminator(
        &mut self,
        (block, warp): (&mut Block, usize),
        code: &Code<'_>,
        record: &mut Record,
    ) -> Result<(), Box<Finding>> {
        let path = block.warps[warp].running().expect("the warp has something to run");
        let next = (path.pc, path.lanes);
        record.start(path.pc, path.lanes, code);
        self.execute((block, warp), next, code, record).map(drop)
    }

    /// Executes the straight instructions of a basic block, or one terminator. Their writes take
    /// effect at once. Returns whether the branch after straight instructions went with them.
    fn execute(
        &mut self,
        (block, warp): (&mut Block, usize),
        (pc, lanes): (Pc, Mask),
        code: &Code<'_>,
        record: &mut Record,
    ) -> Result<bool, Box<Finding>> {
        let Self { launch, machine, memory, writes, forwarding, counters, log, .. } = self;
        let stop = code.sites[pc as usize].stop.max(pc + 1);
        let mut jumping = record.jumping;
        let mut recorder = Recorder { record, code, memory, machine, has_branched: false };
        let slice = if code.is_paced {
            let mut context = Context::new(launch, memory, writes, forwarding, counters, None);
            block.pace((warp, &mut jumping), log, &mut recorder, &mut context)?
        } else {
            let mut context =
                Context::new(launch, memory, writes, forwarding, counters, Some(&mut recorder));
            match block.advance(warp, stop - pc, &mut context) {
                Err(Pause::Fault(fault)) => return Err(fault),
                slice => slice.unwrap_or(Slice::Ran),
            }
        };
        let has_branched = recorder.has_branched;
        record.jumping = jumping;
        record.is_spinning |= slice == Slice::Spinning;
        if writes.weight() > 0 {
            writes.commit(memory);
            writes.clear();
            forwarding.clear();
        }
        let [before, after] = [pc, stop].map(|pc| code.sites[pc as usize].written_before);
        let count = after - before + u64::from(has_branched);
        self.executed += count;
        self.diverged_slots += count * u64::from((record.threads & !lanes).count_ones());
        Ok(has_branched)
    }
}
