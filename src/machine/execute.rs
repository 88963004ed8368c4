//! The inner loop: a warp's straight runs, and what closes them.

use warpstep_isa::lanes::{Mask, Rows, mask_of};

use super::block::{Block, Pause, rows};
use super::event::{Log, Observer, Scene, Step};
use super::image::{Edge, Kind, Pc};
use super::plan::{Closer, Guard, Plan, UNGUARDED, Work};
use super::transfer::Storage;
use super::{Kernel, Memory, Overlay, Tally, Writes};
use crate::finding::Finding;

/// The steps after which a warp lets the next one run.
const SLICE: i64 = 2048;
/// A polling loop counts as spinning this often even if what it reads keeps changing.
const PATIENCE: u32 = 1024;

/// The steps that an observer adds for an instruction that it absorbs.
const ABSORBING: u64 = 4;

/// What a block runs in.
pub struct Context<'a, 'o> {
    pub kernel: &'a Kernel,
    pub memory: &'a Memory,
    pub writes: &'a mut Writes,
    pub overlay: &'a mut Overlay,
    pub tally: &'a mut Tally,
    pub observer: Option<&'a mut (dyn Observer + 'o)>,
    /// The steps left in this turn.
    pub fuel: i64,
    /// Whether `writes` holds every uncommitted write, so that nothing needs to park.
    pub serial: bool,
    pub output: String,
    /// The steps that the observer has added.
    pub watching: u64,
    pub(super) log: Log,
}

impl<'a, 'o> Context<'a, 'o> {
    pub fn new(
        kernel: &'a Kernel,
        memory: &'a Memory,
        writes: &'a mut Writes,
        overlay: &'a mut Overlay,
        tally: &'a mut Tally,
        observer: Option<&'a mut (dyn Observer + 'o)>,
    ) -> Self {
        let (output, log) = Default::default();
        Self {
            kernel,
            memory,
            writes,
            overlay,
            tally,
            observer,
            fuel: 0,
            serial: true,
            output,
            watching: 0,
            log,
        }
    }

    pub fn watches(&self, block: u64) -> bool {
        self.observer.as_ref().is_some_and(|observer| observer.watches(block))
    }
}

/// How a warp's turn, or a part of it, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slice {
    /// It may go on, if it has lanes that can.
    Ran,
    /// It needs the serial phase.
    Parked,
    /// It is waiting for another warp's write.
    Spinning,
}

pub type Faulting<T> = Result<T, Box<Finding>>;

impl Guard {
    #[inline(always)]
    pub(super) fn filter(self, rows: &Rows<'_>, lanes: Mask) -> Mask {
        if self.slot == UNGUARDED {
            return lanes;
        }
        let row = rows.narrow(self.slot);
        (mask_of(|lane| (row[lane] as i32) < 0) ^ self.flip) & lanes
    }
}

impl Block {
    #[inline(always)]
    pub(super) fn slice(
        &mut self,
        plan: &Plan,
        warp: usize,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        let end = context.fuel - SLICE;
        while let Some(path) = self.warps[warp].running().filter(|_| context.fuel > end) {
            let (pc, lanes) = (path.pc, path.lanes);
            let run = &plan.runs[pc as usize];
            if let Err((at, fault)) = self.operate(plan, run.ops.clone(), warp, lanes, context) {
                context.tally.issued(pc, at + 1, lanes);
                return Err(fault);
            }
            self.charge(warp, run.cost, context);
            let slice = self.close(run.closer, pc, run.stop, warp, lanes, context)?;
            if slice != Slice::Ran {
                return Ok(slice);
            }
        }
        Ok(Slice::Ran)
    }

    /// The same an instruction at a time, ending just where [`Self::slice`] would.
    #[inline(never)]
    pub(super) fn observed_slice(
        &mut self,
        warp: usize,
        context: &mut Context<'_, '_>,
    ) -> Result<Slice, Pause> {
        let (end, plan) = (context.fuel - SLICE, context.kernel.plan(true));
        while let Some(path) = self.warps[warp].running().filter(|_| context.fuel > end) {
            let run = &plan.runs[path.pc as usize];
            let count = run.stop - path.pc + u32::from(!matches!(run.closer, Closer::Fall(_)));
            let slice = self.advance(warp, count, context)?;
            if slice != Slice::Ran {
                return Ok(slice);
            }
        }
        Ok(Slice::Ran)
    }

    /// Runs `count` instructions of an observed block's warp, all within one straight run.
    pub fn advance(
        &mut self,
        warp: usize,
        mut count: u32,
        context: &mut Context<'_, '_>,
    ) -> Result<Slice, Pause> {
        let (plan, mut slice) = (context.kernel.plan(true), Slice::Ran);
        while let Some(path) = self.warps[warp].running().filter(|_| count > 0) {
            let (pc, active) = (path.pc, path.lanes);
            let offered = pc..plan.runs[pc as usize].computes_until.min(pc + count);
            let absorbed = match &mut context.observer {
                Some(observer) if !offered.is_empty() => {
                    observer.absorb(self, warp, offered, active)
                }
                _ => 0,
            };
            if absorbed == 0 {
                (slice, count) = (self.step(warp, context)?, count - 1);
                continue;
            }
            let (first, rest) = (&plan.runs[pc as usize], &plan.runs[(pc + absorbed) as usize]);
            let mut rows = rows(&mut self.file, plan, warp);
            for op in &plan.ops[first.ops.start as usize..rest.ops.start as usize] {
                if let Work::Lanes(work, slots) = &op.work {
                    work(&mut rows, slots, active);
                }
            }
            context.tally.issued(pc, pc + absorbed, active);
            context.watching += ABSORBING * u64::from(absorbed);
            self.charge(warp, first.cost - rest.cost, context);
            self.warps[warp].paths.set_pc(pc + absorbed);
            count -= absorbed;
        }
        Ok(slice)
    }

    /// Runs one instruction of an observed block's warp, if it has one to run.
    fn step(&mut self, warp: usize, context: &mut Context<'_, '_>) -> Result<Slice, Pause> {
        let Some(&super::Path { pc, lanes: active, .. }) = self.warps[warp].running() else {
            return Ok(Slice::Ran);
        };
        let kernel = context.kernel;
        let (plan, site) = (kernel.plan(true), &kernel.image.sites[pc as usize]);
        if site.kind == (Kind::Poll { parks: true }) && !context.serial {
            return Ok(Slice::Parked);
        }
        if let Context { observer: Some(observer), memory, writes, output, .. } = context
            && observer
                .before(&Scene { kernel, memory, writes, output, block: self, warp })
                .is_break()
        {
            return Err(Pause::Abandoned);
        }
        let observer = context.observer.as_deref();
        let (decoded, printed) = (&plan.decoded[pc as usize], context.output.len());
        let (view, instruction) = (rows(&mut self.file, plan, warp), kernel.instruction(pc));
        let executed = decoded.guard.filter(&view, active);
        let mut reads = Vec::new();
        if let warpstep_isa::Action::Collective(_) = instruction.action() {
            reads.extend(decoded.reads.iter().map(|operand| operand.read(&view)));
        }
        context.log.is_on = observer.is_some();
        context.log.tolerates = observer.is_some_and(Observer::tolerates_bad_accesses);

        let result =
            warpstep_isa::simd::vectorized(Single { block: self, warp, pc, active, context });

        let Context { observer, log, memory, writes, output, .. } = context;
        (log.is_on, log.tolerates) = (false, false);
        if let Some(observer) = observer {
            let (accesses, changes, tolerated) = (&log.accesses, &log.changes, &log.tolerated);
            let (fault, printed) = (result.as_ref().err().map(Box::as_ref), &output[printed..]);
            let (memory, block, reads) = (*memory, &*self, reads.as_slice());
            let step = Step {
                kernel,
                memory,
                block,
                warp,
                pc,
                instruction,
                active,
                executed,
                reads,
                accesses,
                changes,
                fault,
                tolerated,
                printed,
                writes,
                output,
            };
            let verdict = observer.step(&step);
            context.watching += observer.cost();
            log.accesses.clear();
            log.changes.clear();
            log.tolerated.clear();
            if verdict.is_break() {
                return Err(Pause::Abandoned);
            }
        }
        Ok(result?)
    }

    /// On a fault, says which instruction it was.
    #[inline(always)]
    pub(super) fn operate(
        &mut self,
        plan: &Plan,
        ops: std::ops::Range<u32>,
        warp: usize,
        active: Mask,
        context: &mut Context<'_, '_>,
    ) -> Result<(), (Pc, Box<Finding>)> {
        let block = self.index();
        let mut rows = rows(&mut self.file, plan, warp);
        let (shared, wrote_shared) = (&mut self.shared[..], &mut self.wrote_shared);
        let mut storage =
            Storage { block, index: warp, warp: &mut self.warps[warp], shared, wrote_shared };
        for op in &plan.ops[ops.start as usize..ops.end as usize] {
            let lanes = op.guard.filter(&rows, active);
            match &op.work {
                Work::Lanes(work, slots) => work(&mut rows, slots, lanes),
                Work::Transfer(_) if lanes == 0 => {}
                Work::Transfer(transfer) => {
                    transfer
                        .run(op.pc, &mut rows, lanes, &mut storage, context)
                        .map_err(|fault| (op.pc, fault))?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn charge(&mut self, warp: usize, cost: u32, context: &mut Context<'_, '_>) {
        context.fuel -= i64::from(cost);
        self.warps[warp].clock += u64::from(cost);
    }

    /// Counts the run that began at `start`, and executes what closes it at `pc`.
    #[inline(always)]
    fn close(
        &mut self,
        closer: Closer,
        start: Pc,
        pc: Pc,
        warp: usize,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        match closer {
            Closer::Fall(next) => {
                context.tally.issued(start, pc, lanes);
                Ok(self.follow(warp, next, context))
            }
            Closer::Branch { guard, taken, next } => {
                context.tally.issued(start, pc + 1, lanes);
                self.charge(warp, 3, context);
                let jumping = guard.filter(&rows(&mut self.file, &self.plan, warp), lanes);
                Ok(match jumping {
                    0 => self.follow(warp, next, context),
                    _ if jumping == lanes => self.follow(warp, taken, context),
                    _ => self.branch(
                        warp,
                        pc,
                        &mut [(next, lanes & !jumping), (taken, jumping)],
                        context,
                    ),
                })
            }
            Closer::Barrier { barrier, next } => {
                context.tally.issued(start, pc + 1, lanes);
                self.charge(warp, 4, context);
                self.warps[warp].paths.set_pc(pc);
                self.wait_at_barrier(warp, pc, barrier, lanes, next, context);
                Ok(Slice::Ran)
            }
            Closer::Exit { issued } => {
                context.tally.issued(start, pc + u32::from(issued), lanes);
                self.charge(warp, 1, context);
                self.exit(warp, lanes, Edge::default(), context).map(|()| Slice::Ran)
            }
            Closer::Other => {
                context.tally.issued(start, pc, lanes);
                self.warps[warp].paths.set_pc(pc);
                self.execute_other(warp, pc, lanes, context)
            }
        }
    }

    /// All of the running path's lanes go the same way.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        warp: usize,
        edge: Edge,
        context: &mut Context<'_, '_>,
    ) -> Slice {
        let state = &mut self.warps[warp];
        state.paths.go(edge, &mut context.log);
        if edge.is_backward && state.spin.seen.is_some() {
            self.go_round(warp, context)
        } else {
            Slice::Ran
        }
    }

    /// The running path's lanes go these ways, of which there are at least two.
    pub(super) fn branch(
        &mut self,
        warp: usize,
        pc: Pc,
        groups: &mut [(Edge, Mask)],
        context: &mut Context<'_, '_>,
    ) -> Slice {
        if let [(first, _), (second, _)] = *groups
            && first.pc == second.pc
        {
            return self.follow(warp, first, context);
        }
        let paths = &mut self.warps[warp].paths;
        paths.diverge(groups, &context.kernel.image.sites[pc as usize], &mut context.log);
        context.tally.split(pc, true, paths.list().len());
        paths.settle(&mut context.log);
        context.fuel -= 8;
        Slice::Ran
    }

    /// A loop that polls is going round again. If it saw what it saw last time, it is spinning.
    #[cold]
    fn go_round(&mut self, warp: usize, context: &mut Context<'_, '_>) -> Slice {
        let state = &mut self.warps[warp];
        let seen = state.spin.seen.take().unwrap_or_default();
        state.spin.polling_loops = state.spin.polling_loops.wrapping_add(1);
        let repeats = std::mem::replace(&mut state.spin.seen_before, seen) == seen;
        let spins = repeats || state.spin.polling_loops.is_multiple_of(PATIENCE);
        if spins && !state.paths.yield_to_others(&mut context.log) {
            Slice::Spinning
        } else {
            Slice::Ran
        }
    }
}

/// One instruction of the plain plan.
struct Single<'a, 'b, 'c> {
    block: &'a mut Block,
    warp: usize,
    pc: Pc,
    active: Mask,
    context: &'a mut Context<'b, 'c>,
}

impl warpstep_isa::simd::Work for Single<'_, '_, '_> {
    type Output = Faulting<Slice>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self { block, warp, pc, active, context } = self;
        let plan = context.kernel.plan(true);
        let run = &plan.runs[pc as usize];
        if run.stop == pc {
            return block.close(run.closer, pc, pc, warp, active, context);
        }
        context.tally.issued(pc, pc + 1, active);
        block
            .operate(plan, plan.decoded[pc as usize].ops.clone(), warp, active, context)
            .map_err(|(_, fault)| fault)?;
        block.charge(warp, context.kernel.image.sites[pc as usize].cost, context);
        match run.closer {
            Closer::Fall(next) if run.stop == pc + 1 => {
                return Ok(block.follow(warp, next, context));
            }
            _ => block.warps[warp].paths.set_pc(pc + 1),
        }
        Ok(Slice::Ran)
    }
}
