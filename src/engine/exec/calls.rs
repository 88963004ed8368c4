//! Calls and returns.
//!
//! Every function has its own rows in the register file. Only a function that can recurse has
//! them saved, lane by lane, so lanes may be at any depths under any reconvergence model.

use smallvec::{SmallVec, smallvec};
use warpstep_isa::Type;
use warpstep_isa::lanes::{Mask, Values, WARP, blend, per_lane};

use super::context::{At, Context, Faulting, Slice};
use super::group::group_by;
use super::heap::malloc;
use crate::base::limits;
use crate::engine::compile::launch::Launch;
use crate::engine::compile::plan::Operand;
use crate::engine::costs;
use crate::engine::results::event::Change;
use crate::engine::results::finding::FindingKind;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::{Block, rows};
use crate::engine::warp::reconvergence::Frame;
use crate::ir::{Call, Callee, Detail, FunctionId, Parameter, Passed};

/// Where one side of a call keeps an argument or a result.
#[derive(Clone, Copy)]
pub enum Place {
    /// `None` for a result that is discarded.
    Row(Option<Operand>),
    Stack {
        start: u32,
        bytes: u32,
    },
}

impl Place {
    fn bytes(self) -> Option<u32> {
        match self {
            Self::Row(operand) => operand.map(|operand| operand.ty.bytes()),
            Self::Stack { bytes, .. } => Some(bytes),
        }
    }

    fn in_frame(launch: &Launch, id: crate::ir::VariableId, frame: u32) -> Self {
        let variable = launch.module.variable(id);
        Self::Stack { start: frame + variable.offset, bytes: variable.bytes.unwrap_or(0) as u32 }
    }
}

/// An argument or a result of every lane, a word at a time.
pub struct Parcel(SmallVec<[[u32; WARP]; 2]>);

impl Parcel {
    #[inline(always)]
    pub fn of(values: &Values) -> Self {
        let half = |shift: u32| per_lane(|lane| (values[lane] >> shift) as u32);
        Self(SmallVec::from_buf([half(0), half(32)]))
    }

    #[inline(always)]
    fn numbers(&self) -> Values {
        let word = |index: usize| self.0.get(index).unwrap_or(&[0; WARP]);
        let (low, high) = (word(0), word(1));
        per_lane(|lane| u64::from(high[lane]) << 32 | u64::from(low[lane]))
    }

    pub fn number(&self, lane: usize) -> u64 {
        self.numbers()[lane]
    }
}

/// The pieces that a place on the stack is moved in: each one's distance from `start`, and its size.
#[inline(always)]
fn pieces(start: u32, bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    let size = if start.is_multiple_of(4) { 4 } else { 1 };
    (0..bytes).step_by(size as usize).map(move |past| (past, size.min(bytes - past)))
}

type Places = SmallVec<[Place; 4]>;
type Parcels = SmallVec<[Parcel; 4]>;

fn call_at(launch: &Launch, pc: Pc) -> &Call {
    match &launch.instruction(pc).detail {
        Detail::Call(call) => call,
        _ => unreachable!("the assembler gives every `call` its details"),
    }
}

impl Block {
    /// The arguments or the results of the call at `pc`, whose function's frame starts at `frame`.
    fn caller_places(&self, launch: &Launch, pc: Pc, frame: u32, results: bool) -> Places {
        let call = call_at(launch, pc);
        let decoded = &self.plan.decoded[pc as usize];
        let place = |passed: &Passed| match *passed {
            Passed::Operand(index) if results => Place::Row(decoded.writes[index]),
            Passed::Operand(index) => Place::Row(Some(decoded.reads[index])),
            Passed::Memory(id) => Place::in_frame(launch, id, frame),
        };
        if results { &call.results } else { &call.arguments }.iter().map(place).collect()
    }

    fn callee_places(&self, launch: &Launch, frame: &Frame, results: bool) -> Places {
        let function = launch.module.function(frame.callee);
        let placement = &self.plan.functions[launch.image.index_of(frame.callee)];
        let place = |parameter: &Parameter| match *parameter {
            Parameter::Register(id) => Place::Row(
                placement.slots[id.index()]
                    .map(|slot| Operand::new(slot, function.register(id).ty)),
            ),
            Parameter::Memory(id) => Place::in_frame(launch, id, frame.start),
        };
        if results { &function.results } else { &function.parameters }.iter().map(place).collect()
    }

    #[inline(always)]
    fn fetch(&mut self, warp: usize, place: Place) -> Parcel {
        match place {
            Place::Row(None) => Parcel::of(&[0; WARP]),
            Place::Row(Some(one)) => Parcel::of(&one.read(&rows(&mut self.file, &self.plan, warp))),
            Place::Stack { start, bytes } => {
                let mut words = smallvec![[0; WARP]; bytes.div_ceil(4) as usize];
                for (past, size) in pieces(start, bytes) {
                    let piece = self.warps[warp].stacks.read(start + past, size);
                    let word: &mut [u32; WARP] = &mut words[past as usize / 4];
                    *word = per_lane(|lane| word[lane] | piece[lane] << (past % 4 * 8));
                }
                Parcel(words)
            }
        }
    }

    fn fetch_all(&mut self, warp: usize, places: &[Place]) -> Vec<Parcel> {
        places.iter().map(|&place| self.fetch(warp, place)).collect()
    }

    /// Takes the values of those places that are rows, which a recursive call is about to reuse.
    #[inline(always)]
    fn fetch_rows(&mut self, warp: usize, places: &[Place], parcels: &mut Parcels) {
        for &place in places.iter().filter(|place| matches!(place, Place::Row(_))) {
            parcels.push(self.fetch(warp, place));
        }
    }

    /// Moves arguments or results to the other side of a call. `parcels` are from [`Self::fetch_rows`].
    #[inline(always)]
    fn pass(
        &mut self,
        warp: usize,
        lanes: Mask,
        (from, parcels): (&[Place], &[Parcel]),
        to: &[Place],
    ) {
        let mut parcels = parcels.iter();
        for (&from, &to) in from.iter().zip(to) {
            match (from, to) {
                (Place::Stack { start: source, .. }, Place::Stack { start, bytes })
                    if (source | start | bytes).is_multiple_of(4) =>
                {
                    self.warps[warp].stacks.copy(source, start, bytes, lanes)
                }
                (Place::Stack { .. }, _) => {
                    let parcel = self.fetch(warp, from);
                    self.deliver(warp, lanes, to, &parcel);
                }
                (Place::Row(_), _) => {
                    self.deliver(warp, lanes, to, parcels.next().expect("each row was fetched"))
                }
            }
        }
    }

    #[inline(always)]
    fn deliver(&mut self, warp: usize, lanes: Mask, place: Place, parcel: &Parcel) {
        match place {
            Place::Row(None) => {}
            Place::Row(Some(operand)) => {
                operand.write(
                    &mut rows(&mut self.file, &self.plan, warp),
                    &parcel.numbers(),
                    lanes,
                );
            }
            Place::Stack { start, bytes } => {
                for (past, size) in pieces(start, bytes) {
                    let word = &parcel.0[past as usize / 4];
                    let piece = per_lane(|lane| word[lane] >> (past % 4 * 8));
                    self.warps[warp].stacks.write(start + past, size, &piece, lanes);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn call(&mut self, at: At, context: &mut Context<'_, '_>) -> Faulting<Slice> {
        let launch = context.launch;
        let At { warp, pc, lanes, next } = at;
        let here = self.warps[warp].calls().last().map_or(0, |frame| frame.start);
        let places = self.caller_places(launch, pc, here, false);
        let callees: SmallVec<[_; 2]> = match call_at(launch, pc).callee {
            Callee::Direct(id) => smallvec![(Some(id), lanes)],
            Callee::Indirect => {
                let pointers = self.read(warp, pc, launch.instruction(pc).reads.len() - 1);
                group_by(lanes, |lane| launch.addresses.function_at(pointers[lane])).collect()
            }
            Callee::AssertFail => {
                let arguments = self.fetch_all(warp, &places);
                return Err(self.assertion_failed(at, &arguments, context));
            }
            built_in @ (Callee::Vprintf | Callee::Malloc | Callee::Free) => {
                let arguments = self.fetch_all(warp, &places);
                let result = match built_in {
                    Callee::Malloc => Parcel::of(&malloc(at, &arguments[0].numbers(), context)),
                    Callee::Free => {
                        self.free(at, &arguments[0].numbers(), context)?;
                        Parcel::of(&[0; WARP])
                    }
                    _ => self.vprintf(at, &arguments, context)?,
                };
                for place in self
                    .caller_places(launch, pc, here, true)
                    .into_iter()
                    .filter(|place| place.bytes() <= Some(8))
                {
                    self.deliver(warp, lanes, place, &result);
                }
                return Ok(self.follow(warp, next, context));
            }
        };
        let mut parcels = Parcels::new();
        self.fetch_rows(warp, &places, &mut parcels);
        let mut entered = SmallVec::<[_; 2]>::new();
        for (callee, lanes) in callees {
            let frame = self.new_frame(At { lanes, ..at }, callee, here, launch)?;
            self.enter(warp, lanes, &frame, (&places, &parcels), context);
            entered.extend(launch.image.entry(frame.callee).map(|entry| (entry, lanes, frame)));
        }
        let paths = &mut self.warps[warp].paths;
        paths.call(&entered, next, &mut context.log);
        context.counters.split(pc, false, paths.list().len());
        paths.settle(&mut context.log);
        Ok(Slice::Ran)
    }

    fn new_frame(
        &self,
        at: At,
        callee: Option<FunctionId>,
        here: u32,
        launch: &Launch,
    ) -> Faulting<Frame> {
        let fail = |kind, message: String| {
            launch.finding(kind, at.pc, self.thread(at.warp, at.lanes), message)
        };
        let callee = callee
            .filter(|id| launch.image.functions.contains_key(id) && *id != launch.config.kernel)
            .ok_or_else(|| {
                fail(FindingKind::InvalidOperand, "this pointer is not a function's address".into())
            })?;
        let site = &launch.image.sites[at.pc as usize];
        let function = launch.module.function(callee);
        let depth = self.depth(at.warp, at.lanes, launch);
        let frame = Frame {
            call: at.pc,
            callee,
            start: depth.end.next_multiple_of(launch.layout.local_align),
            gpu_stack: depth.on_gpu.saturating_add(function.gpu_frame_bytes()),
            rank: site.rank,
        };
        let fits = |results| {
            let given = self.caller_places(launch, at.pc, here, results);
            let wanted = self.callee_places(launch, &frame, results);
            given.len() == wanted.len()
                && given
                    .iter()
                    .zip(wanted)
                    .all(|(a, b)| a.bytes().is_none() || a.bytes() == b.bytes())
        };
        if call_at(launch, at.pc).callee == Callee::Indirect && !(fits(false) && fits(true)) {
            let message =
                format!("this call does not match the signature of `{}`", function.display_name());
            Err(fail(FindingKind::InvalidOperand, message))
        } else if self.warps[at.warp].calls().len() >= limits::CALL_DEPTH {
            Err(fail(
                FindingKind::StackOverflow,
                format!("calls are nested more than {} deep", limits::CALL_DEPTH),
            ))
        } else if frame.start + function.frame_bytes > limits::LOCAL_BYTES {
            Err(fail(
                FindingKind::StackOverflow,
                format!("a thread's stack is past {} bytes", limits::LOCAL_BYTES),
            ))
        } else if launch.config.stack_limit.is_some_and(|limit| frame.gpu_stack > limit)
            && self.warps[at.warp].calls().iter().any(|outer| outer.callee == callee)
        {
            // A GPU makes room for all that its compiler can foresee, which leaves only recursion.
            let depth = self.warps[at.warp].calls().len() + 1;
            let what = format!("calls nested {depth} deep");
            Err(self.overflow(at, &what, frame.gpu_stack, launch))
        } else {
            Ok(frame)
        }
    }

    #[inline(always)]
    fn enter(
        &mut self,
        warp: usize,
        lanes: Mask,
        frame: &Frame,
        arguments: (&[Place], &[Parcel]),
        context: &mut Context<'_, '_>,
    ) {
        let launch = context.launch;
        context.log.change(|| Change::Called { function: frame.callee, lanes, frame: frame.start });
        let placement = &self.plan.functions[launch.image.index_of(frame.callee)];
        let stacks = &mut self.warps[warp].stacks;
        let mut rows = rows(&mut self.file, &self.plan, warp);
        let function = launch.module.function(frame.callee);
        if launch.image.functions[&frame.callee].is_recursive {
            context.fuel -= costs::SAVED_REGISTER * function.registers.len() as i64;
            let room = stacks.push_saved(placement.saved.len(), lanes);
            for (register, saved) in placement.saved.iter().zip(room) {
                blend(saved, register.read(&rows), lanes);
            }
        }
        context.fuel -= i64::from(function.frame_bytes / costs::FRAME_BYTES_PER_STEP);
        stacks.enter(frame.start, function.frame_bytes, lanes);
        rows.set_values(placement.frame, Type::U32, &[frame.start.into(); WARP], lanes);
        self.pass(warp, lanes, arguments, &self.callee_places(launch, frame, false));
    }

    #[inline(always)]
    pub(super) fn ret(&mut self, at: At, context: &mut Context<'_, '_>) {
        let launch = context.launch;
        let At { warp, lanes, next, .. } = at;
        let (frame, below) =
            self.warps[warp].calls().split_last().expect("a function runs in a frame");
        let (frame, below) = (*frame, below.last().map_or(0, |frame| frame.start));
        let places = self.callee_places(launch, &frame, true);
        let mut results = Parcels::new();
        self.fetch_rows(warp, &places, &mut results);

        let placement = &self.plan.functions[launch.image.index_of(frame.callee)];
        let stacks = &mut self.warps[warp].stacks;
        let mut rows = rows(&mut self.file, &self.plan, warp);
        if launch.image.functions[&frame.callee].is_recursive {
            let saved = stacks.pop_saved(placement.saved.len(), lanes);
            for (register, values) in placement.saved.iter().zip(saved) {
                register.write(&mut rows, values, lanes);
            }
        }
        self.warps[warp].stacks.leave(frame.start, lanes);
        let wanted = self.caller_places(launch, frame.call, below, true);
        self.pass(warp, lanes, (&places, &results), &wanted);
        context.log.change(|| Change::Returned {
            function: frame.callee,
            lanes,
            call: frame.call,
            frame: frame.start,
        });
        self.warps[warp].paths.ret(
            lanes,
            launch.image.edge(frame.call, frame.call + 1),
            next,
            &mut context.log,
        );
    }
}
