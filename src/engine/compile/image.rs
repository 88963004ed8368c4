//! The code that a kernel can reach, numbered in one sequence and cut into basic blocks.

use indexmap::IndexMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxBuildHasher;
use warpstep_isa::{Action, Mbarrier, Space, Special};

use super::uniformity::{Uniformity, uniformity};
use crate::base::diagnostic::Fallible;
use crate::engine::costs;
use crate::engine::results::place::Pc;
use crate::ir::flow::OwnJoin;
use crate::ir::{Callee, Detail, Function, FunctionId, Instruction, Module, Parameter, Value};

#[derive(Clone)]
pub struct Image {
    /// The kernel comes first.
    pub functions: IndexMap<FunctionId, LinkedFunction, FxBuildHasher>,
    pub sites: Vec<Site>,
    /// The instructions that access memory.
    pub memory_sites: Vec<Pc>,
    /// Whether any branch names its own join.
    pub has_own_joins: bool,
    pub reads_grid_id: bool,
    pub uses_heap: bool,
}

#[derive(Clone)]
pub struct LinkedFunction {
    pub entry: Pc,
    /// Whether a thread can be in it twice, so that a call must save its registers.
    pub is_recursive: bool,
}

#[derive(Clone)]
pub struct Site {
    pub function: FunctionId,
    pub index: u32,
    pub kind: Kind,
    /// Whether the next instruction can also be reached from elsewhere.
    pub ends_block: bool,
    /// Its place in the order that independent threads run in.
    pub rank: u32,
    /// For a loop's first instruction: the rank of lanes that come round to it again.
    pub loop_rank: Option<u32>,
    pub join: Option<Pc>,
    pub join_is_final: bool,
    /// The rank that lanes have when they get to `join`.
    pub join_rank: u32,
    pub own_join: Option<OwnJoin>,
    /// In steps, each about as long as an addition takes.
    pub cost: u32,
    /// Into [`Image::memory_sites`].
    pub memory_site: u32,
    /// Whether anything reads a register that it writes.
    pub result_is_used: bool,
}

/// How an instruction bears on the order in which things run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Not at all: it can be in the middle of a basic block.
    Straight,
    /// It may be waiting for another thread's write. If that could be another block's, it parks.
    Poll { parks: bool },
    /// It may be the write that another thread waits for.
    Signal,
    /// It reads the clock.
    Timed,
    /// It is carried out by the core itself.
    Control,
}

/// The way from one instruction to another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    pub pc: Pc,
    pub rank: u32,
    pub is_backward: bool,
}

impl Edge {
    /// It ranks after every instruction.
    pub const NOWHERE: Self = Self { pc: 0, rank: u32::MAX, is_backward: false };
}

impl Image {
    pub fn new(module: &Module, kernel: FunctionId) -> Fallible<Self> {
        let mut image = Self {
            functions: IndexMap::default(),
            sites: Vec::new(),
            memory_sites: Vec::new(),
            has_own_joins: false,
            reads_grid_id: false,
            uses_heap: false,
        };
        for (id, is_recursive) in reachable_functions(module, kernel)? {
            image
                .functions
                .insert(id, LinkedFunction { entry: image.sites.len() as Pc, is_recursive });
            image.append(id, module.function(id));
        }
        Ok(image)
    }

    fn append(&mut self, id: FunctionId, function: &Function) {
        let entry = self.sites.len() as Pc;
        let flow = function.flow();
        let mut is_read = vec![false; function.registers.len()];
        function
            .code
            .iter()
            .flat_map(Instruction::read_registers)
            .for_each(|id| is_read[id.index()] = true);
        for result in &function.results {
            if let Parameter::Register(id) = result {
                is_read[id.index()] = true;
            }
        }
        // A function takes at most two ranks an instruction, so those of two never mix.
        let first_rank = 2 * entry;
        for (block, range) in flow.blocks.iter().enumerate() {
            for index in range.clone() {
                let instruction = &function.code[index as usize];
                let result_is_used = instruction.written_registers().any(|id| is_read[id.index()]);
                self.sites.push(Site {
                    function: id,
                    index,
                    kind: kind(instruction, result_is_used),
                    ends_block: index + 1 == range.end,
                    rank: first_rank + flow.ranks[index as usize],
                    loop_rank: flow.loop_ends[block]
                        .filter(|_| index == range.start)
                        .map(|rank| first_rank + rank),
                    join: flow.joins[block].at.map(|at| entry + at),
                    join_is_final: flow.joins[block].is_final,
                    join_rank: u32::MAX,
                    own_join: flow.joins[block]
                        .own
                        .map(|own| OwnJoin { at: entry + own.at, ..own }),
                    cost: costs::of_instruction(instruction),
                    memory_site: self.memory_sites.len() as u32,
                    result_is_used,
                });
                self.memory_sites
                    .extend((!instruction.addresses.is_empty()).then_some(entry + index));
            }
        }
        for pc in entry..self.sites.len() as Pc {
            if let Some(join) = self.sites[pc as usize].join {
                self.sites[pc as usize].join_rank = self.edge(pc, join).rank;
            }
        }
        self.has_own_joins |= !function.own_joins.is_empty();
        self.uses_heap |= function.code.iter().any(uses_heap);
        let mut values = function.code.iter().flat_map(Instruction::values);
        self.reads_grid_id |= values.any(|value| value == Value::Special(Special::GridId));
    }

    /// Lanes that go round a loop rank after its whole body, so they wait for those still in it.
    pub fn edge(&self, from: Pc, pc: Pc) -> Edge {
        let Some(to) = self.sites.get(pc as usize) else { return Edge::default() };
        let is_backward = to.rank <= self.sites[from as usize].rank;
        Edge { pc, rank: to.loop_rank.filter(|_| is_backward).unwrap_or(to.rank), is_backward }
    }

    pub fn index_of(&self, function: FunctionId) -> usize {
        self.functions.get_index_of(&function).expect("a function that runs is linked")
    }

    pub fn entry(&self, function: FunctionId) -> Option<Edge> {
        let pc = self.functions.get(&function)?.entry;
        Some(Edge { pc, rank: self.sites[pc as usize].rank, is_backward: false })
    }
}

fn uses_heap(instruction: &Instruction) -> bool {
    matches!(&instruction.detail, Detail::Call(call) if matches!(call.callee, Callee::Malloc | Callee::Free))
}

fn kind(instruction: &Instruction, result_is_used: bool) -> Kind {
    let parks =
        instruction.addresses.iter().any(|at| matches!(at.space, Space::Global | Space::Generic));
    let is_private = instruction.addresses.iter().all(|at| !parks && at.space != Space::Shared);
    let is_clock =
        |value| matches!(value, Value::Special(it) if uniformity(it) == Uniformity::Time);
    match instruction.action() {
        Action::Load(order) if order.strong && !is_private => Kind::Poll { parks },
        Action::Call if uses_heap(instruction) => Kind::Poll { parks: true },
        Action::Mbarrier(Mbarrier::Test { .. }, _) => Kind::Poll { parks: false },
        Action::Mbarrier(..) | Action::BulkCopy => Kind::Signal,
        // A `cas` of 128 bits cannot be left to the commit.
        Action::Atomic(atomic) if atomic.operation.swaps() && instruction.reads.len() == 4 => {
            Kind::Poll { parks }
        }
        Action::Atomic(_) if result_is_used => Kind::Poll { parks },
        Action::Atomic(atomic) if atomic.operation.swaps() => Kind::Signal,
        Action::Store(order) if order.strong && !is_private => Kind::Signal,
        Action::Lanes(_)
        | Action::Copy
        | Action::Load(_)
        | Action::Store(_)
        | Action::Atomic(_) => {
            if instruction.values().any(is_clock) {
                Kind::Timed
            } else {
                Kind::Straight
            }
        }
        Action::Nothing | Action::AsyncCommit | Action::AsyncWait => Kind::Straight,
        // A loop round a fence is waiting for something.
        Action::Fence(_) => Kind::Poll { parks: false },
        Action::AsyncCopy
        | Action::Stack(_)
        | Action::MatrixRows(_)
        | Action::Fragment(_)
        | Action::Collective(_)
        | Action::ActiveMask
        | Action::Barrier(_)
        | Action::Branch
        | Action::Switch
        | Action::Call
        | Action::Return
        | Action::Exit
        | Action::Trap
        | Action::Printf
        | Action::Assert => Kind::Control,
    }
}

/// The kernel and what it can call, each with whether it can recurse. It fails at the first
/// reachable instruction that cannot run.
fn reachable_functions(module: &Module, kernel: FunctionId) -> Fallible<Vec<(FunctionId, bool)>> {
    let mut found = indexmap::IndexSet::from([kernel]);
    // Node 0 stands for the target of every indirect call; function `n` is node `n + 1`.
    let mut calls = DiGraph::<(), (), usize>::default();
    let mut has_pointers = false;
    let mut next = 0;
    while let Some(&caller) = found.get_index(next) {
        next += 1;
        let function = module.function(caller);
        for index in function.flow().reachable() {
            match &function.code[index as usize].detail {
                Detail::Refused(why) => return Err(why.clone()),
                Detail::Call(call) if let Callee::Direct(id) = call.callee => {
                    calls.extend_with_edges([(next, found.insert_full(id).0 + 1)]);
                }
                Detail::Call(call) if call.callee == Callee::Indirect => {
                    calls.extend_with_edges([(next, 0)]);
                    if !std::mem::replace(&mut has_pointers, true) {
                        calls.extend_with_edges(
                            address_taken(module).map(|id| (0, found.insert_full(id).0 + 1)),
                        );
                    }
                }
                _ => {}
            }
        }
    }
    let mut functions: Vec<_> = found.into_iter().map(|id| (id, false)).collect();
    for cycle in kosaraju_scc(&calls) {
        if cycle.len() > 1 || calls.contains_edge(cycle[0], cycle[0]) {
            cycle
                .iter()
                .filter(|node| node.index() > 0)
                .for_each(|node| functions[node.index() - 1].1 = true);
        }
    }
    Ok(functions)
}

fn address_taken(module: &Module) -> impl Iterator<Item = FunctionId> {
    let in_code =
        module.functions.iter().flat_map(|function| &function.code).flat_map(Instruction::values);
    let in_data =
        module.variables.iter().flat_map(|variable| &variable.relocations).map(|at| at.target);
    in_code.chain(in_data).filter_map(|value| match value {
        Value::Function(id) if module.function(id).has_body && !module.function(id).is_kernel => {
            Some(id)
        }
        _ => None,
    })
}
