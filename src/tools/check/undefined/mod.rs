//! Follows undefined values through copies and arithmetic, and reports them where they matter: at a
//! branch, in an address, in a global store or in `printf`. Compilers move them harmlessly elsewhere.

mod calls;
mod memory;
mod padding;
mod rules;

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{Mask, each, mask_of};
use warpstep_isa::{Action, Unit};

use super::findings::{Element, Findings};
use super::shadow::{BlockShadow, Origin, Taint, UNWRITTEN, WarpShadow, Written};
use crate::engine::{Change, FindingKind, Launch, Pc, Step, Target, Thread};
use crate::ir::{FunctionId, RegisterId, Value};
use rules::Rule;

/// Past this many, a new origin goes by the first of its instruction, which bounds the memory.
const MOST_ORIGINS: usize = 1 << 20;

/// Where an undefined value first entered a computation.
#[derive(Clone, Copy)]
struct Source {
    pc: Pc,
    thread: Thread,
    cause: Cause,
}

#[derive(Clone, Copy)]
enum Cause {
    Register(RegisterId),
    Memory { target: Target, offset: u32, bytes: u32, may_be_padding: bool },
    AbsentLane(u8),
}

pub struct Undefined {
    pub written: Written,
    sources: Vec<Source>,
    first_sources: FxHashMap<Pc, Origin>,
    /// By program counter.
    sites: Vec<Site>,
    first_registers: FxHashMap<FunctionId, usize>,
    register_count: usize,
}

/// An instruction, with its registers as indices into a warp's shadow.
struct Site {
    rule: Rule,
    /// Where its function's registers start.
    first: usize,
    reads: Vec<usize>,
    writes: Vec<usize>,
    /// Whether all that it does is to compute its writes.
    computes: bool,
    /// Whether it is a store that may be part of a struct's copy.
    copies_fields: bool,
}

impl Site {
    fn is_clean(&self, warp: &WarpShadow, lanes: Mask) -> bool {
        self.reads.iter().all(|&index| warp.registers[index].any() & lanes == 0)
    }
}

/// The checks of one step.
struct Visit<'a> {
    state: &'a mut Undefined,
    warp: &'a mut WarpShadow,
    shared: &'a mut [Origin],
    step: &'a Step<'a>,
    findings: &'a mut Findings,
}

impl Undefined {
    pub fn new(launch: &Launch, written: Written) -> Self {
        let mut sites = Vec::new();
        let mut first_registers = FxHashMap::default();
        let mut register_count = 0;
        for id in launch.functions() {
            let function = launch.module.function(id);
            let copies = padding::copies_of_fields(function);
            sites.extend(function.code.iter().zip(copies).map(|(instruction, copies_fields)| {
                Site {
                    copies_fields,
                    rule: Rule::of(instruction),
                    first: register_count,
                    reads: instruction
                        .read_registers()
                        .map(|id| register_count + id.index())
                        .collect(),
                    writes: instruction
                        .written_registers()
                        .map(|id| register_count + id.index())
                        .collect(),
                    computes: matches!(
                        instruction.action(),
                        Action::Lanes(_) | Action::Copy | Action::ActiveMask
                    ),
                }
            }));
            first_registers.insert(id, register_count);
            register_count += function.registers.len();
        }
        Self {
            written,
            sources: Vec::new(),
            first_sources: FxHashMap::default(),
            sites,
            first_registers,
            register_count,
        }
    }

    pub fn start_block(&self, launch: &Launch) -> BlockShadow {
        let warp = WarpShadow {
            registers: vec![Taint::UNWRITTEN; self.register_count],
            stacks: Vec::new(),
            frames: Vec::new(),
        };
        BlockShadow {
            warps: vec![warp; launch.warps_per_block()],
            shared: vec![UNWRITTEN; launch.shared_bytes() as usize],
        }
    }

    /// Follows instructions that only compute, up to the first that reads an undefined value.
    pub fn absorb(&self, warp: &mut WarpShadow, pcs: std::ops::Range<Pc>, active: Mask) -> u32 {
        let follow = |site: &&Site| {
            let is_clean = site.is_clean(warp, active);
            site.writes
                .iter()
                .filter(|_| is_clean)
                .for_each(|&at| warp.registers[at].clear(active));
            is_clean
        };
        self.sites[pcs.start as usize..pcs.end as usize].iter().take_while(follow).count() as u32
    }

    pub fn step(&mut self, block: &mut BlockShadow, step: &Step<'_>, findings: &mut Findings) {
        Visit {
            state: self,
            warp: &mut block.warps[step.warp],
            shared: &mut block.shared,
            step,
            findings,
        }
        .run();
    }
}

impl Visit<'_> {
    fn register(&mut self, pc: Pc, id: RegisterId) -> &mut Taint {
        &mut self.warp.registers[self.state.sites[pc as usize].first + id.index()]
    }

    fn new_origin(&mut self, pc: Pc, lane: usize, cause: Cause) -> Origin {
        let sources = &mut self.state.sources;
        let next = sources.len() as Origin;
        let first = *self.state.first_sources.entry(pc).or_insert(next);
        if first != next && sources.len() >= MOST_ORIGINS {
            return first;
        }
        sources.push(Source {
            pc,
            thread: self.step.block.thread(self.step.warp, 1 << lane),
            cause,
        });
        next
    }

    fn read(&mut self, pc: Pc, value: Value, lanes: Mask) -> Taint {
        let mut taint = Taint::default();
        let Some(id) = value.register() else { return taint };
        taint.assign(self.register(pc, id), lanes);
        for lane in each(taint.lanes) {
            if taint.origin(lane) == UNWRITTEN {
                taint.set(lane, self.new_origin(pc, lane, Cause::Register(id)), false);
            }
        }
        taint
    }

    fn reads(&mut self, pc: Pc, lanes: Mask) -> Vec<Taint> {
        self.step
            .launch
            .instruction(pc)
            .reads
            .iter()
            .map(|read| self.read(pc, read.value, lanes))
            .collect()
    }

    fn write_all(&mut self, pc: Pc, taint: &Taint, lanes: Mask) {
        for id in self.step.launch.instruction(pc).written_registers() {
            self.register(pc, id).assign(taint, lanes);
        }
    }

    fn run(&mut self) {
        let step = self.step;
        let instruction = self.step.instruction();
        let pc = step.pc;
        let lanes = step.executed;
        let site = &self.state.sites[pc as usize];
        let is_clean = site.is_clean(self.warp, step.active);
        let computes = site.computes;
        if is_clean && matches!(instruction.action(), Action::Branch) {
            return;
        }
        if computes && is_clean {
            return site.writes.iter().for_each(|&index| self.warp.registers[index].clear(lanes));
        }
        let guard = instruction.guard.map_or_else(Taint::default, |guard| {
            self.read(pc, Value::Register(guard.register), step.active)
        });
        if computes {
            let result = self.compute(lanes);
            self.write_all(pc, &result, lanes);
            return self.write_all(pc, &guard, guard.lanes);
        }
        let reads = if is_clean { Vec::new() } else { self.reads(pc, lanes) };
        if !is_clean {
            self.report(&guard, "a branch or guard depends on");
            for (term, _) in instruction.addresses.iter().flat_map(|address| &address.terms) {
                let taint = self.read(pc, term.value, lanes);
                self.report(&taint, "an address depends on");
            }
        }
        match instruction.action() {
            Action::Switch | Action::Assert => {
                reads.iter().for_each(|read| self.report(read, "a branch depends on"))
            }
            Action::Printf => reads.iter().for_each(|read| self.report(read, "printf prints")),
            Action::Barrier(_) => {
                reads.iter().for_each(|read| self.report(read, "a barrier depends on"));
                self.write_all(pc, &Taint::default(), lanes);
            }
            Action::Call => self.call(&reads),
            Action::Load(_) | Action::Store(_) | Action::Atomic(_) | Action::AsyncCopy => {
                self.transfer(&reads)
            }
            _ => {}
        }
        self.matrices();
        for change in step.changes {
            match change {
                Change::Exchanged { parties, members, sources } => {
                    self.exchange(parties, members, sources.as_ref())
                }
                &Change::Returned { function, lanes, call, frame } => {
                    self.ret(function, lanes, call, frame)
                }
                _ => {}
            }
        }
    }

    fn compute(&mut self, lanes: Mask) -> Taint {
        let step = self.step;
        let reads = self.reads(self.step.pc, lanes);
        // Read afterwards: a predicate that the result overwrote can only excuse more.
        let holds = |index: usize, value: u64| {
            let register =
                |id| step.block.register(step.launch, step.warp, step.launch.site(step.pc).0, id);
            let values = match step.instruction().reads[index].value {
                Value::Register(id) => register(id),
                Value::Not(id) => register(id).map(|truth| truth ^ 1),
                Value::Immediate(truth) => [truth; 32],
                _ => return 0,
            };
            mask_of(|lane| values[lane] == value)
        };
        let mut result = Taint::default();
        let counted = match self.state.sites[step.pc as usize].rule {
            Rule::Any => lanes,
            Rule::Copy => return reads[0].clone(),
            Rule::Extract => reads.iter().fold(0, |all, read| all | read.lanes),
            Rule::Bits => {
                let registers = reads
                    .iter()
                    .zip(&step.instruction().reads)
                    .filter(|(_, read)| read.value.register().is_some());
                registers.fold(lanes, |all, (read, _)| all & read.lanes)
            }
            Rule::Settled(value) => {
                (0..2).fold(lanes, |all, index| all & !(holds(index, value) & !reads[index].lanes))
            }
            Rule::Select => {
                result.assign(&reads[0], holds(2, 1));
                result.assign(&reads[1], holds(2, 0));
                result.spread(&reads[2], lanes);
                0
            }
        };
        reads.iter().for_each(|read| result.spread(read, counted));
        result
    }

    fn exchange(
        &mut self,
        parties: &[(Pc, Mask)],
        members: &[Mask; 32],
        sources: Option<&[u8; 32]>,
    ) {
        // A shuffle passes on its first read; anything else mixes all of its reads.
        let mut given = Taint::default();
        let mut everywhere = false;
        for &(pc, lanes) in parties {
            for read in
                self.reads(pc, lanes).iter().take(if sources.is_some() { 1 } else { usize::MAX })
            {
                given.spread(read, read.lanes);
                everywhere |= read.lanes == lanes;
            }
        }
        for &(pc, lanes) in parties {
            let instruction = self.step.launch.instruction(pc);
            let mut result = Taint::default();
            for lane in each(lanes) {
                let origin = match sources.map(|sources| sources[lane]) {
                    Some(source) if members[lane] >> source & 1 == 0 => {
                        self.new_origin(pc, lane, Cause::AbsentLane(source))
                    }
                    Some(source) => given.origin(source.into()),
                    // Undefined rows of a matrix leave the other rows of a product alone.
                    None if instruction.form.unit == Unit::Tensor && !everywhere => continue,
                    None => given
                        .origin((given.lanes & members[lane] | 1 << 31).trailing_zeros() as usize),
                };
                if sources.is_some() || given.lanes & members[lane] != 0 {
                    result.set(lane, origin, false);
                }
            }
            self.write_all(pc, &result, lanes);
            if let Some(in_range) = instruction
                .writes
                .get(1)
                .and_then(|write| write.register)
                .filter(|_| sources.is_some())
            {
                self.register(pc, in_range).clear(lanes);
            }
        }
    }

    /// `what` is a phrase that "an uninitialised value" completes.
    fn report(&mut self, taint: &Taint, what: &str) {
        let step = self.step;
        let launch = self.step.launch;
        for lane in each(taint.lanes) {
            let Source { pc, thread, cause } = self.state.sources[taint.origin(lane) as usize];
            let kind = if matches!(cause, Cause::AbsentLane(_)) {
                FindingKind::InactiveLane
            } else {
                FindingKind::Uninitialized
            };
            self.findings.add(launch, kind, [step.pc, pc], 1, || {
                let found = |message| launch.finding(kind, step.pc, step.block.thread(step.warp, 1 << lane), message);
                match cause {
                    Cause::Register(id) => {
                        let name = &launch.module.function(launch.site(pc).0).register(id).name;
                        found(format!("{what} `{name}`, which is uninitialised"))
                            .with_other(launch, pc, thread, &format!("reads `{name}` without having written it"))
                            .with_help("give it a value on every path, for example before the branch")
                    }
                    Cause::Memory { target, offset, bytes, .. } => {
                        let element = Element::new(launch, step.memory, target, offset, bytes);
                        found(format!("{what} a value from {}, which is uninitialised", element.shown))
                            .with_other(launch, pc, thread, &format!("reads {} before anything writes it", element.shown))
                            .about(&element)
                            .with_help(match target {
                                Target::Buffer(_) => "clear or fill the buffer before the launch",
                                _ => "write every element that is read; this memory does not start as zeros on a GPU",
                            })
                    }
                    Cause::AbsentLane(source) => found(format!("{what} a value shuffled from an inactive lane"))
                        .with_other(launch, pc, thread, &format!("reads lane {source}, which takes no part"))
                        .with_help("let every lane take part, with a neutral value where it has no data"),
                }
            });
        }
    }
}
