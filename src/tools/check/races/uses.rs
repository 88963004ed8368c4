//! Loads whose values may go unused.
//!
//! A compiler lifts a load out of its `if` where that is safe, and then drops the value in the lanes
//! that did not want it. So such a load counts as a read only once its value is used.

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{Mask, mask_of};
use warpstep_isa::{Action, Opcode, Space, Type};

use crate::engine::{Launch, Pc, Step};
use crate::ir::{Function, Instruction, Parameter, RegisterId, Value};

/// A value that goes through more instructions than this, or past more branches, counts as used.
const MOST_FOLLOWED: usize = 32;

#[derive(Clone, Copy)]
pub struct Use {
    pub pc: Pc,
    /// Where it is one only in the lanes in which a predicate among its reads has this value.
    only_if: Option<(Value, bool)>,
    is_guard: bool,
}

impl Use {
    /// The lanes in which a step makes this use.
    pub fn lanes(&self, step: &Step<'_>) -> Mask {
        match self.only_if {
            _ if step.pc != self.pc => 0,
            Some((predicate, wanted)) if let Some(id) = predicate.register() => {
                let values =
                    step.block.register(step.launch, step.warp, step.launch.site(self.pc).0, id);
                let wanted = wanted != matches!(predicate, Value::Not(_));
                step.executed & mask_of(|lane| (values[lane] != 0) == wanted)
            }
            _ if self.is_guard => step.active,
            _ => step.executed,
        }
    }
}

/// For each register that such a load writes: its uses, or `None` if one is sure to come.
pub type Elements = Vec<Option<Vec<Use>>>;

pub fn doubtful_loads(launch: &Launch) -> FxHashMap<Pc, Elements> {
    let mut found = FxHashMap::default();
    for id in launch.functions() {
        let function = launch.module.function(id);
        let entry = launch.pc(id, 0).unwrap_or(0);
        let registers = Registers::new(function, entry);
        for (index, load) in (0..).zip(&function.code).filter(|(_, it)| is_plain_load(it)) {
            // In `.sasm`, a load that nothing could use is there to be looked at.
            let uses = |write: &crate::ir::Write| {
                let uses = write.register.map_or(Some(Vec::new()), |id| registers.uses(index, id));
                uses.filter(|uses| function.is_ptx || !uses.is_empty())
            };
            let elements: Elements = load.writes.iter().map(uses).collect();
            found.extend(elements.iter().any(Option::is_some).then(|| (entry + index, elements)));
        }
    }
    found
}

fn is_plain_load(instruction: &Instruction) -> bool {
    matches!(instruction.action(), Action::Load(order) if !order.strong)
        && matches!(instruction.addresses[0].space, Space::Global | Space::Shared | Space::Generic)
}

struct Registers<'a> {
    function: &'a Function,
    entry: Pc,
    /// These are by register.
    readers: Vec<Vec<u32>>,
    writers: Vec<u32>,
    is_from_memory: Vec<bool>,
}

impl<'a> Registers<'a> {
    fn new(function: &'a Function, entry: Pc) -> Self {
        let count = function.registers.len();
        let mut readers = vec![Vec::new(); count];
        let mut writers = vec![0; count];
        let mut loaded = Vec::new();
        for (index, instruction) in (0..).zip(&function.code) {
            instruction.read_registers().for_each(|id| readers[id.index()].push(index));
            instruction.written_registers().for_each(|id| writers[id.index()] += 1);
            loaded.extend(instruction.written_registers().filter(|_| is_plain_load(instruction)));
        }
        let mut is_from_memory = vec![false; count];
        while let Some(id) = loaded.pop() {
            if !std::mem::replace(&mut is_from_memory[id.index()], true) {
                loaded.extend(
                    readers[id.index()]
                        .iter()
                        .flat_map(|&at| function.code[at as usize].written_registers()),
                );
            }
        }
        Self { function, entry, readers, writers, is_from_memory }
    }

    /// Arithmetic only passes a value on. `None` if a use is sure to come.
    fn uses(&self, load: u32, loaded: RegisterId) -> Option<Vec<Use>> {
        let mut uses = Vec::new();
        let mut holders = vec![loaded];
        let mut followed = 0;
        while let Some(id) = holders.pop() {
            let is_result = |it: &Parameter| matches!(it, Parameter::Register(own) if *own == id);
            followed += self.readers[id.index()].len();
            (followed <= MOST_FOLLOWED && !self.function.results.iter().any(is_result))
                .then_some(())?;
            for &index in &self.readers[id.index()] {
                let reader = &self.function.code[index as usize];
                let only_if = self.condition(reader, id);
                let is_guard = reader.guard.is_some_and(|guard| guard.register == id);
                let passes_on = matches!(reader.action(), Action::Lanes(_) | Action::Copy)
                    && reader.guard.is_none()
                    && reader.written_registers().all(|it| self.writers[it.index()] == 1);
                if passes_on && only_if.is_none() {
                    holders.extend(reader.written_registers());
                } else if only_if.is_none()
                    && (is_guard || reader.guard.is_none())
                    && self.must_follow(load, index)
                {
                    return None;
                } else {
                    uses.push(Use { pc: self.entry + index, only_if, is_guard });
                }
            }
        }
        Some(uses)
    }

    /// What has to hold for an instruction's result to depend on a register.
    fn condition(&self, reader: &Instruction, id: RegisterId) -> Option<(Value, bool)> {
        let mut places =
            (0..reader.reads.len()).filter(|&at| reader.reads[at].value.register() == Some(id));
        let (Some(at @ 0..2), None, None) = (places.next(), places.next(), reader.guard) else {
            return None;
        };
        let (predicate, wanted) = match reader.form.opcode {
            Opcode::Selp => (reader.reads[2].value, at == 0),
            Opcode::And | Opcode::Or if reader.reads[0].ty == Type::Pred => {
                // Two racing reads must not excuse each other.
                let other = reader.reads[1 - at].value;
                (!self.is_from_memory[other.register()?.index()]).then_some(())?;
                (other, reader.form.opcode == Opcode::And)
            }
            _ => return None,
        };
        // It is looked at once the instruction has run.
        reader
            .written_registers()
            .all(|it| Some(it) != predicate.register())
            .then_some((predicate, wanted))
    }

    /// Whether all lanes that run one instruction plainly go on to another.
    fn must_follow(&self, first: u32, second: u32) -> bool {
        let flow = self.function.flow();
        let next = |&block: &usize| match flow.successors[block][..] {
            [only] => Some(only),
            _ => flow.joins[block].at.map(|join| flow.block_of(join)),
        };
        let onward = std::iter::successors(Some(flow.block_of(first)), next);
        onward.take(MOST_FOLLOWED).any(|block| flow.blocks[block].contains(&second))
    }
}
