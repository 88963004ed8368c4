//! One graph of what depends on what, in all of a launch's functions.
//!
//! Arrays go forward through it, from parameters and variables to addresses.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use warpstep_isa::{Action, Space};

use crate::base::number::from_bytes;
use crate::engine::{Launch, Pc};
use crate::ir::{
    Callee, Detail, FunctionId, Instruction, Parameter, Passed, RegisterId, Value, VariableId,
};

/// A bit for each array that an address may be in. Beyond 63 arrays, some share one.
pub type Arrays = u64;
/// An address that has been through the stack may be in any array.
const VIA_STACK: Arrays = 1 << 63;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Register(FunctionId, RegisterId),
    /// An argument or a result.
    Passed(VariableId),
    /// Whether a basic block runs.
    Block(FunctionId, usize),
    /// Whether a function is called.
    Function(FunctionId),
    /// What the stack or a shared array holds, by its bit.
    Memory(Arrays),
}

/// How one node depends on another. Each kind is looser than those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Link {
    Computed,
    Stacked,
    Shared,
    /// By a branch.
    Chosen,
}

pub type Marks = FxHashMap<Node, Arrays>;

pub struct Graph<'a> {
    launch: &'a Launch,
    /// Each node, with one that it depends on.
    links: Vec<(Node, Node, Link)>,
    arrays: Marks,
    /// Pointers among the parameters, and variables.
    known: IndexSet<Result<u64, VariableId>>,
    /// By program counter: the arrays that its address is known to come from.
    reached: Vec<Arrays>,
    shared: Arrays,
}

/// Gives each node the marks of all that lead to it.
fn spread(mut marks: Marks, edges: impl Iterator<Item = (Node, Node)>) -> Marks {
    let mut onward = FxHashMap::<Node, Vec<Node>>::default();
    edges.for_each(|(from, to)| onward.entry(from).or_default().push(to));
    let mut pending: Vec<_> = marks.keys().copied().collect();
    while let Some(node) = pending.pop() {
        let own = marks[&node];
        for &next in onward.get(&node).into_iter().flatten() {
            let theirs = marks.entry(next).or_default();
            pending.extend((own & !*theirs != 0).then_some(next));
            *theirs |= own;
        }
    }
    marks
}

impl<'a> Graph<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        let (links, arrays, known, reached) = Default::default();
        let mut graph = Self { launch, links, arrays, known, reached, shared: 0 };
        let pcs = 0..launch.code_len() as Pc;
        launch.functions().for_each(|id| graph.add_control(id));
        pcs.clone().for_each(|pc| graph.add_data(pc));
        let named = std::mem::take(&mut graph.arrays);
        graph.arrays = graph.forward(named, |link| link == Link::Computed);
        graph.reached = pcs.clone().map(|pc| graph.find_reached(pc)).collect();
        pcs.for_each(|pc| graph.add_memory(pc));
        graph
    }

    /// Passes marks on to all that depends on them, by the links that it `follows`.
    pub fn forward(&self, marks: Marks, follows: impl Fn(Link) -> bool) -> Marks {
        let links = self.links.iter().filter(|(.., link)| follows(*link));
        spread(marks, links.map(|&(node, on, _)| (on, node)))
    }

    /// The same, to all that they depend on.
    pub fn backward(&self, marks: Marks, follows: impl Fn(Link) -> bool) -> Marks {
        let links = self.links.iter().filter(|(.., link)| follows(*link));
        spread(marks, links.map(|&(node, on, _)| (node, on)))
    }

    /// The arrays that an instruction may access.
    pub fn accessed(&self, pc: Pc) -> Arrays {
        let arrays = self.reached[pc as usize];
        if arrays == 0 || arrays & VIA_STACK != 0 { Arrays::MAX } else { arrays }
    }

    /// The same, of the shared arrays that its address is known to come from.
    pub fn shared_arrays(&self, pc: Pc) -> Arrays {
        let may_be_shared =
            |it: &crate::ir::Address| matches!(it.space, Space::Shared | Space::Generic);
        let is_shared = self.launch.instruction(pc).addresses.iter().any(may_be_shared);
        if is_shared { self.reached[pc as usize] & self.shared } else { 0 }
    }

    pub fn results(&self, pc: Pc) -> impl Iterator<Item = Node> {
        let id = self.launch.site(pc).0;
        self.launch.instruction(pc).written_registers().map(move |it| Node::Register(id, it))
    }

    /// With its guard and its addresses.
    pub fn operands(&self, pc: Pc) -> impl Iterator<Item = Node> {
        let id = self.launch.site(pc).0;
        self.launch.instruction(pc).read_registers().map(move |it| Node::Register(id, it))
    }

    /// What decides whether an instruction runs.
    pub fn conditions(&self, pc: Pc) -> impl Iterator<Item = Node> {
        let guard = self.launch.instruction(pc).guard;
        let guard = guard.map(|it| Node::Register(self.launch.site(pc).0, it.register));
        guard.into_iter().chain([self.block(pc)])
    }

    fn add_memory(&mut self, pc: Pc) {
        let (id, instruction) = (self.launch.site(pc).0, self.launch.instruction(pc));
        let mut arrays = self.shared_arrays(pc) | self.reached[pc as usize] & VIA_STACK;
        while arrays != 0 {
            let bit = 1 << arrays.trailing_zeros();
            arrays &= !bit;
            let memory = Node::Memory(bit);
            let link = if bit == VIA_STACK { Link::Stacked } else { Link::Shared };
            let registers = instruction.reads.iter().filter_map(|read| read.value.register());
            let links: Vec<_> = match instruction.action() {
                Action::Load(_) => self.results(pc).map(|it| (it, memory, link)).collect(),
                Action::Store(_) => {
                    let stored = registers.map(|it| (memory, Node::Register(id, it), link));
                    let chosen = self.conditions(pc).map(|it| (memory, it, Link::Chosen));
                    stored.chain(chosen.filter(|_| link == Link::Shared)).collect()
                }
                _ => continue,
            };
            self.links.extend(links);
        }
    }

    fn depend(&mut self, node: Node, on: Node) {
        self.links.push((node, on, Link::Chosen));
    }

    fn feed(&mut self, node: Node, from: Node) {
        self.links.push((node, from, Link::Computed));
    }

    fn block(&self, pc: Pc) -> Node {
        let (id, index) = self.launch.site(pc);
        Node::Block(id, self.launch.module.function(id).flow().block_of(index))
    }

    /// A branch decides on the blocks before its join, and so on a register that has several writers.
    fn add_control(&mut self, id: FunctionId) {
        let function = self.launch.module.function(id);
        let flow = function.flow();
        let mut writers = vec![0; function.registers.len()];
        function
            .code
            .iter()
            .flat_map(Instruction::written_registers)
            .for_each(|it| writers[it.index()] += 1);
        let mut seen_from = vec![usize::MAX; flow.blocks.len()];
        for (block, range) in flow.blocks.iter().enumerate() {
            let code = &function.code[range.start as usize..range.end as usize];
            self.depend(Node::Block(id, block), Node::Function(id));
            for it in code
                .iter()
                .flat_map(Instruction::written_registers)
                .filter(|it| writers[it.index()] > 1)
            {
                self.depend(Node::Register(id, it), Node::Block(id, block));
            }
            let Some(last) = code.last().filter(|_| {
                flow.successors[block].len() > 1
                    || code[code.len() - 1].guard.is_some()
                        && matches!(code[code.len() - 1].action(), Action::Return | Action::Exit)
            }) else {
                continue;
            };
            let join = flow.joins[block].at.filter(|_| flow.successors[block].len() > 1);
            let mut pending = flow.successors[block].clone();
            while let Some(next) = pending.pop() {
                if Some(flow.blocks[next].start) != join
                    && std::mem::replace(&mut seen_from[next], block) != block
                {
                    last.read_registers()
                        .for_each(|it| self.depend(Node::Block(id, next), Node::Register(id, it)));
                    pending.extend(&flow.successors[next]);
                }
            }
        }
    }

    /// The argument or result that a load or a store names.
    fn passed(&self, instruction: &Instruction) -> Option<Node> {
        let [(read, _)] = &instruction.addresses.first()?.terms[..] else { return None };
        let Value::Variable { id, .. } = read.value else { return None };
        let variable = self.launch.module.variable(id);
        (variable.space == Space::Local && !variable.is_frame()).then_some(Node::Passed(id))
    }

    fn add_data(&mut self, pc: Pc) {
        let launch = self.launch;
        let (id, instruction) = (launch.site(pc).0, launch.instruction(pc));
        let register = |it| Node::Register(id, it);
        let passed = self.passed(instruction);
        let named =
            if passed.is_some() { 0 } else { self.named(instruction, instruction.values()) };
        let stored = passed.filter(|_| matches!(instruction.action(), Action::Store(_)));
        for result in instruction.written_registers().map(register).chain(stored) {
            *self.arrays.entry(result).or_default() |= named;
            let sources = instruction.read_registers().map(register);
            sources.chain(passed.filter(|_| stored.is_none())).for_each(|it| self.feed(result, it));
        }
        let Detail::Call(call) = &instruction.detail else { return };
        let may_call = |own: &FunctionId| match call.callee {
            Callee::Direct(callee) => callee == *own,
            other => other == Callee::Indirect && *own != launch.config.kernel,
        };
        for callee in launch.functions().filter(may_call) {
            let function = launch.module.function(callee);
            let inside = |parameter: &Parameter| match *parameter {
                Parameter::Register(it) => Node::Register(callee, it),
                Parameter::Memory(it) => Node::Passed(it),
            };
            self.depend(Node::Function(callee), self.block(pc));
            instruction
                .guard
                .iter()
                .for_each(|it| self.depend(Node::Function(callee), register(it.register)));
            for (passed, parameter) in
                call.arguments.iter().zip(function.parameters.iter().map(inside))
            {
                match *passed {
                    Passed::Memory(it) => self.feed(parameter, Node::Passed(it)),
                    Passed::Operand(at) => {
                        let value = instruction.reads[at].value;
                        let named = self.named(instruction, [value].into_iter());
                        *self.arrays.entry(parameter).or_default() |= named;
                        value
                            .register()
                            .into_iter()
                            .for_each(|it| self.feed(parameter, register(it)));
                    }
                }
            }
            for (passed, result) in call.results.iter().zip(function.results.iter().map(inside)) {
                match *passed {
                    Passed::Memory(it) => self.feed(Node::Passed(it), result),
                    Passed::Operand(at) => instruction.writes[at]
                        .register
                        .into_iter()
                        .for_each(|it| self.feed(register(it), result)),
                }
            }
        }
    }

    /// The arrays that some of an instruction's operands name themselves.
    fn named(&mut self, instruction: &Instruction, values: impl Iterator<Item = Value>) -> Arrays {
        let launch = self.launch;
        let pointer = |offset: i64| {
            let bytes = launch.config.parameters.get(usize::try_from(offset).ok()?..)?.get(..8)?;
            Some(from_bytes(bytes)).filter(|&address| address > u32::MAX.into())
        };
        let mut arrays = 0;
        for value in values {
            let (Value::Parameter(id) | Value::Variable { id, .. }) = value else { continue };
            let variable = launch.module.variable(id);
            let start = i64::from(variable.offset);
            let found: Vec<_> = match (value, variable.space, instruction.addresses.first()) {
                (Value::Parameter(_), ..) => pointer(start)
                    .filter(|_| variable.element.is_wide())
                    .map(Ok)
                    .into_iter()
                    .collect(),
                (Value::Variable { offset, .. }, Space::Param, Some(address)) => {
                    let wide =
                        (0..).zip(&instruction.writes).filter(|(_, write)| write.ty.is_wide());
                    wide.filter_map(|(at, _)| {
                        pointer((start + 8 * at).wrapping_add(offset).wrapping_add(address.offset))
                    })
                    .map(Ok)
                    .collect()
                }
                (_, Space::Local | Space::Param, _) => {
                    arrays |= VIA_STACK;
                    continue;
                }
                _ => vec![Err(id)],
            };
            for array in found {
                let bit = 1 << (self.known.insert_full(array).0 % 63);
                arrays |= bit;
                self.shared |= if variable.space == Space::Shared { bit } else { 0 };
            }
        }
        arrays
    }

    fn find_reached(&mut self, pc: Pc) -> Arrays {
        let (id, instruction) = (self.launch.site(pc).0, self.launch.instruction(pc));
        if self.passed(instruction).is_some() {
            return 0;
        }
        let terms =
            instruction.addresses.iter().flat_map(|it| &it.terms).map(|(read, _)| read.value);
        let held =
            terms.clone().filter_map(|it| self.arrays.get(&Node::Register(id, it.register()?)));
        held.fold(0, |all, own| all | own) | self.named(instruction, terms)
    }
}
