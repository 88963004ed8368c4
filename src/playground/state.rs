//! Registers and memory just after one step of one warp. The launch is run again up to there.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use warpstep_isa::lanes::{Mask, each};
use warpstep_isa::{Action, Space, Type};

use super::written::{Written, writers};
use crate::base::diagnostic::plural;
use crate::base::number::show;
use crate::base::show::shortened;
use crate::engine::{Block, Launch, Memory, Observer, Pc, Scene, Step, Target};
use crate::render::report::Rerun;
use crate::tools::debug::values::{Array, Register};

const REGISTERS_SHOWN: usize = 16;
const ARRAYS_SHOWN: usize = 12;
const ELEMENTS_SHOWN: usize = 64;
const NAME_LETTERS: usize = 40;

#[derive(Deserialize)]
pub struct Request {
    block: u64,
    warp: usize,
    step: u64,
    /// By an array's name: the element to start at. The others follow the warp's accesses.
    starts: BTreeMap<String, usize>,
}

#[derive(Serialize)]
pub struct State {
    /// Whose registers these are, unless the kernel's.
    call: Option<String>,
    registers: Vec<Row>,
    registers_left_out: usize,
    arrays: Vec<Row>,
}

/// A register across the lanes, or a stretch of an array.
#[derive(Serialize)]
struct Row {
    name: String,
    /// Such as `u32` or `shared f32[64]`.
    about: String,
    /// The index of the first value.
    start: usize,
    /// Empty for a lane that has not written its register.
    values: Vec<String>,
    /// Those that the step wrote or accessed, by index.
    touched: Vec<usize>,
}

struct Search<'a> {
    request: &'a Request,
    launch: &'a Launch,
    issued: u64,
    written: Written,
    /// As it was just before the step.
    before: Option<Block>,
    /// The offset that the warp last accessed in each array, and the instruction that did.
    accessed: FxHashMap<Target, (u32, Pc)>,
    found: Option<State>,
}

/// `None` if the warp has no such step.
pub fn after((rerun, mut memory): (&Rerun, Memory), request: &Request) -> Option<State> {
    let (written, accessed) = Default::default();
    let mut search = Search {
        request,
        launch: &rerun.launch,
        issued: 0,
        written,
        before: None,
        accessed,
        found: None,
    };
    rerun.show(&mut memory, &mut search, &mut |_| {});
    search.found
}

impl Observer for Search<'_> {
    fn watches(&self, block: u64) -> bool {
        block == self.request.block
    }

    fn absorb(&mut self, _: &Block, warp: usize, pcs: Range<Pc>, _: Mask) -> u32 {
        if warp == self.request.warp { 0 } else { pcs.end - pcs.start }
    }

    fn before(&mut self, scene: &Scene<'_>) -> ControlFlow<()> {
        if (scene.warp, self.issued) == (self.request.warp, self.request.step) {
            self.before = Some(scene.block.clone());
        }
        ControlFlow::Continue(())
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if step.warp != self.request.warp {
            return ControlFlow::Continue(());
        }
        self.written.note_writes(step);
        for access in step.accesses {
            let first = each(access.lanes).map(|lane| access.offsets[lane]).min();
            self.accessed.extend(first.map(|offset| (access.target, (offset, step.pc))));
        }
        self.issued += u64::from(step.is_issued());
        if self.issued <= self.request.step {
            self.written.note_calls(step);
            return ControlFlow::Continue(());
        }
        let (registers, registers_left_out) = self.registers(step);
        let function = self.launch.module.function(self.launch.site(step.pc).0).display_name();
        let depth = self.written.depth(step.active);
        let call = (depth > 0).then(|| {
            format!("in {}, {} deep", shortened(&function, NAME_LETTERS), plural(depth, "call"))
        });
        self.found = Some(State { call, registers, registers_left_out, arrays: self.arrays(step) });
        ControlFlow::Break(())
    }
}

impl Search<'_> {
    /// Those of the step's function. If there are too many: the step's own, and those written just above.
    fn registers(&self, step: &Step<'_>) -> (Vec<Row>, usize) {
        let launch = self.launch;
        let (function, index) = launch.site(step.pc);
        let (above, below) = launch.module.function(function).code.split_at(index as usize);
        let others = above
            .iter()
            .rev()
            .chain(below)
            .flat_map(|it| it.written_registers().chain(it.read_registers()));
        let own = below[0].written_registers().chain(below[0].read_registers());
        let all: IndexSet<_> = own.chain(others).collect();
        let mut ids: Vec<_> = all.iter().copied().take(REGISTERS_SHOWN).collect();
        ids.sort_unstable();
        let writers = writers(step);
        // These write nothing in their own call, and a recursive one puts another's values in its place.
        let changes_call = matches!(step.instruction().action(), Action::Call | Action::Return);
        let block = self.before.as_ref().filter(|_| changes_call).unwrap_or(step.block);
        let row = |id| {
            let register = Register { function, id };
            let ty = register.natural_type(launch);
            let values = register.values(launch, block, step.warp);
            let written = self.written.lanes(function, id, step.active);
            let value = |lane: usize| {
                if written >> lane & 1 == 1 { show(values[lane], ty) } else { String::new() }
            };
            let writes_it = |&&(pc, _): &&(Pc, Mask)| {
                launch.site(pc).0 == function
                    && launch.instruction(pc).written_registers().any(|it| it == id)
            };
            Row {
                name: register.name(launch).into(),
                about: ty.name().into(),
                start: 0,
                values: (0..launch.threads_of(step.warp)).map(value).collect(),
                touched: writers
                    .iter()
                    .filter(writes_it)
                    .flat_map(|&(_, lanes)| each(lanes))
                    .collect(),
            }
        };
        (ids.into_iter().map(row).collect(), all.len().saturating_sub(REGISTERS_SHOWN))
    }

    /// Memory is shown as the warp's block sees it.
    fn arrays(&self, step: &Step<'_>) -> Vec<Row> {
        let mut memory: Memory = step.memory.clone();
        step.scene().writes.commit(&mut memory);
        let mut arrays = Array::all(self.launch, &memory, None, Type::B8);
        if arrays.len() > ARRAYS_SHOWN {
            arrays.sort_by_key(|array| !self.accessed.contains_key(&array.target));
        }
        let row = |mut array: Array| {
            let accessed = self.accessed.get(&array.target);
            // Compilers declare arrays as bytes, so an access says more.
            if array.element == Type::B8 {
                let instruction = accessed.map(|&(_, pc)| self.launch.instruction(pc));
                let ty = instruction.and_then(|it| {
                    it.writes.first().map(|write| write.ty).or(it.reads.first().map(|read| read.ty))
                });
                array.element = ty.filter(|ty| (8..=64).contains(&ty.bits())).unwrap_or(Type::B8);
            }
            let size = array.element.bytes() as usize;
            let followed =
                accessed.map(|&(offset, _)| (offset as usize - array.bytes.start) / size / 32 * 32);
            let asked = self.request.starts.get(&array.name).copied();
            let start = asked.or(followed).unwrap_or(0).min(array.len().saturating_sub(1));
            let indices = start..array.len().min(start + ELEMENTS_SHOWN);
            let value =
                |index| Some(show(array.read(index, &memory, Some(step.block))?, array.element));
            let is_touched =
                |&index: &usize| step.accesses.iter().any(|access| array.is_touched(index, access));
            let space = if array.space() == Space::Shared { "shared " } else { "" };
            Row {
                about: format!("{space}{}[{}]", array.element.name(), array.len()),
                start,
                values: indices.clone().filter_map(value).collect(),
                touched: indices.filter(is_touched).collect(),
                name: array.name,
            }
        };
        arrays.into_iter().take(ARRAYS_SHOWN).map(row).collect()
    }
}
