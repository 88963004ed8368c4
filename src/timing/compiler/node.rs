//! What one instruction of the PTX has become.

use smallvec::SmallVec;
use warpstep_isa::{Action, Role, Scope, Space, Unit};

use crate::engine::{Launch, Pc};
use crate::ir::Instruction;
use crate::timing::GpuDescription;

/// A node starts as its instruction is written: one operation, on the unit that the ISA names.
#[derive(Clone)]
pub struct Node {
    pub pc: Pc,
    pub unit: Unit,
    /// Until its results are usable, helpers included.
    pub latency: u64,
    pub interval: u64,
    /// Values: its operands, the parts of its addresses, and last its guard.
    pub reads: SmallVec<[u32; 4]>,
    pub writes: SmallVec<[u32; 2]>,
    /// Whether it can be in the middle of a basic block.
    pub is_straight: bool,
    /// Whether it is not issued at all.
    pub is_dropped: bool,
    /// The operations that are issued after it, where the GPU needs several for it.
    pub helpers: u8,
    pub helper_unit: Unit,
    /// Whether the warp can do nothing else until its result is there.
    pub blocks: bool,
    /// Whether a multiply-add could do its work, which spares the integer unit.
    pub is_flexible: bool,
    /// Whether it may read what a load from global memory gave.
    pub may_await_load: bool,
    pub traffic: Traffic,
    pub control: Control,
}

/// How a memory access differs from what its addresses alone would tell.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub least_wavefronts: u8,
    /// Whether it is a loop of a load and a compare-and-swap.
    pub is_swap_loop: bool,
    /// Whether an atomic's lanes on one word take turns in L2.
    pub lanes_take_turns: bool,
    /// Whether an atomic's lanes on one shared word are counted up, and served as one.
    pub counts_lanes: bool,
    pub is_float: bool,
    pub skips_l1: bool,
}

/// A node's part in the flow of control.
#[derive(Clone, Copy, Default)]
pub struct Control {
    /// The cycles from a terminator to the warp's next instruction, if that is the one after it.
    pub falls: u64,
    /// The same if it is any other.
    pub jumps: u64,
    /// Whether those are spent waiting for global memory.
    pub is_fence: bool,
    /// Whether it is a branch that guards on its sides have replaced.
    pub is_predicated: bool,
    /// How many of the other branches lead to it, or name it as their join.
    pub entries: u32,
    /// If it heads a loop that is unrolled: how many turns make one stretch. Else 0.
    pub turns: u8,
    /// Whether an unrolled loop needs it only once for all those turns.
    pub is_loop_overhead: bool,
}

impl Node {
    pub(super) fn new(pc: Pc, launch: &Launch, machine: &GpuDescription) -> Self {
        let instruction = launch.instruction(pc);
        // Parameters are in registers or the constant bank, whatever PTX says.
        let is_parameter = instruction.form.roles.contains(&Role::Address(Space::Param));
        let unit = if is_parameter { Unit::Move } else { instruction.form.unit };
        let (latency, interval) = machine.cost(unit);
        let jumps = matches!(
            instruction.action(),
            Action::Branch | Action::Switch | Action::Call | Action::Return
        );
        Self {
            pc,
            unit,
            latency,
            interval: if jumps { machine.interval.branch } else { interval },
            reads: instruction.read_registers().map(|id| id.0).collect(),
            writes: instruction.written_registers().map(|id| id.0).collect(),
            is_straight: launch.straight_until(pc) > pc,
            is_dropped: false,
            helpers: 0,
            helper_unit: Unit::Move,
            blocks: false,
            is_flexible: false,
            may_await_load: false,
            traffic: Traffic::default(),
            control: Control::new(instruction, machine),
        }
    }

    /// How many issue slots it takes.
    pub fn slots(&self) -> u64 {
        if self.is_dropped { 0 } else { 1 + u64::from(self.helpers) }
    }

    pub(super) fn move_to(&mut self, unit: Unit, machine: &GpuDescription) {
        self.unit = unit;
        (self.latency, self.interval) = machine.cost(unit);
    }

    pub(super) fn add_helpers(&mut self, count: u8, unit: Unit) {
        self.helpers += count;
        self.helper_unit = unit;
    }
}

impl Control {
    fn new(instruction: &Instruction, GpuDescription { latency, .. }: &GpuDescription) -> Self {
        let is_fence =
            matches!(instruction.action(), Action::Fence(order) if order.scope == Scope::Device);
        let (falls, jumps) = match instruction.action() {
            _ if is_fence => (latency.fence, latency.branch),
            Action::Call | Action::Return => (latency.fall_through, latency.branch + latency.call),
            Action::Branch | Action::Switch | Action::Exit => {
                (latency.fall_through, latency.branch)
            }
            _ if instruction.form.unit == Unit::Control => (0, latency.branch),
            _ => (0, 0),
        };
        Self { falls, jumps, is_fence, ..Self::default() }
    }
}
