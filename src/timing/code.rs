//! A launch's operations, in the order that they issue in.
//!
//! The code is cut into *stretches*: the straight instructions of a basic block, of several that
//! predication has joined, or of several turns of a loop. Each is put in order on first use, and is
//! followed by the operations of the terminator that ends it.

use warpstep_isa::Unit;

use super::GpuDescription;
use super::compiler::{self, Node, Traffic};
use super::operation::{FIRST_VALUE, Operation};
use crate::engine::{Launch, Pc};

/// Reordering takes time quadratic in a stretch's length.
const LONGEST_STRETCH: u32 = 256;

/// An operation in its place, with what warps have spent on it.
pub struct Slot {
    pub operation: Operation,
    pub issued: u64,
    /// By [`Reason`](super::Reason). With a power of two, an index needs no check.
    pub stalls: [u64; 16],
}

#[derive(Clone, Copy)]
pub struct Stretch {
    /// Where its straight instructions end in the code.
    pub end: Pc,
    /// Into [`Code::slots`]: its first, its terminator's first, and the one after that one's last.
    pub first: u32,
    pub terminator: u32,
    pub after: u32,
    /// Into [`Code::stretches`]: where it is with two turns, and then with more.
    unrolled: u32,
    /// The most turns that it takes at once.
    pub turns: u32,
}

/// What is looked up about an instruction as warps execute it.
#[derive(Clone, Copy)]
pub struct Site {
    /// How many of the instructions before it in the code are recorded.
    pub recorded_before: u32,
    /// If an access is not, it has been proven to be one wavefront.
    pub is_recorded: bool,
    pub traffic: Traffic,
    /// Where the engine stops if it starts here. At a terminator, that is here.
    pub stop: Pc,
    /// How many instructions those before it count as.
    pub written_before: u64,
    /// Into [`Code::stretches`]: the one that starts here.
    stretch: Option<u32>,
}

pub struct Code<'a> {
    launch: &'a Launch,
    machine: &'a GpuDescription,
    /// Of a thread.
    registers: u64,
    /// By `Pc`.
    pub nodes: Vec<Node>,
    /// The same, and one more for the end.
    pub sites: Vec<Site>,
    stretches: Vec<Stretch>,
    pub slots: Vec<Slot>,
    /// The values from this one on are for unrolled loops.
    spare: u32,
    /// The length of a warp's scoreboard.
    pub values: usize,
    /// Whether the engine runs its optimised plan, which has to take each basic block whole.
    pub is_paced: bool,
}

impl<'a> Code<'a> {
    pub fn new(launch: &'a Launch, machine: &'a GpuDescription, registers: u64) -> Self {
        let (nodes, spare) = compiler::compile(launch, machine, FIRST_VALUE);
        let is_short = |pc| launch.straight_until(pc) - pc <= LONGEST_STRETCH;
        let is_paced = launch.can_be_paced() && (0..nodes.len() as Pc).all(is_short);
        let unrolled = nodes.iter().filter(|head| head.control.turns > 0).map(|head| {
            let turn = &nodes[head.pc as usize..launch.straight_until(head.pc) as usize];
            turn.iter().map(|node| node.writes.len()).sum::<usize>()
                * usize::from(head.control.turns - 1)
        });
        Self {
            launch,
            machine,
            registers,
            values: spare as usize + unrolled.max().unwrap_or(0),
            sites: sites(launch, &nodes, is_paced),
            nodes,
            stretches: Vec::new(),
            slots: Vec::new(),
            spare,
            is_paced,
        }
    }

    /// The one that starts at `start`. At a terminator it is empty.
    #[inline(always)]
    pub fn stretch(&mut self, start: Pc) -> Stretch {
        let index = self.sites[start as usize].stretch.unwrap_or_else(|| self.add_stretch(start));
        self.stretches[index as usize]
    }

    /// A loop's stretch with so many turns.
    #[inline(always)]
    pub fn unrolled(&self, stretch: Stretch, turns: u32) -> Stretch {
        if turns == 1 { stretch } else { self.stretches[(stretch.unrolled + turns - 2) as usize] }
    }

    #[cold]
    fn add_stretch(&mut self, start: Pc) -> u32 {
        let index = self.stretches.len() as u32;
        let end = self.end_of_stretch(start);
        let most = u32::from(self.nodes[start as usize].control.turns).max(1);
        for turns in 1..=most {
            let first = self.slots.len() as u32;
            self.add_straight(start, end, turns);
            let terminator = self.slots.len() as u32;
            self.add_operations(&self.nodes[end as usize].clone(), 0);
            let after = self.slots.len() as u32;
            let unrolled = index + 1;
            self.stretches.push(Stretch { end, first, terminator, after, unrolled, turns: most });
        }
        *self.sites[start as usize].stretch.insert(index)
    }

    fn end_of_stretch(&self, start: Pc) -> Pc {
        let mut end = start;
        loop {
            let control = self.nodes[end as usize].control;
            let next = self.sites[end as usize].stop.max(end + u32::from(control.is_predicated));
            let is_entered = end > start && control.entries > 0;
            let is_too_long = next - start > LONGEST_STRETCH && !control.is_predicated;
            if next == end || is_entered || is_too_long {
                return end;
            }
            end = next;
        }
    }

    fn add_straight(&mut self, start: Pc, end: Pc, turns: u32) {
        let written = &self.nodes[start as usize..end as usize];
        let mut nodes = compiler::unroll(written, turns as usize, self.spare);
        compiler::balance(&mut nodes, self.machine);
        let order = match self.machine.scheduler.reorder {
            true => compiler::reorder(&nodes, (self.launch, self.registers), self.machine),
            false => (0..nodes.len()).collect(),
        };
        for (node, turn) in order.into_iter().map(|at| &nodes[at]) {
            let request = *turn as u32 * self.recorded(start, end) + self.recorded(start, node.pc);
            self.add_operations(node, request);
        }
    }

    /// How many of the instructions from `start` up to `end` are recorded.
    #[inline(always)]
    pub fn recorded(&self, start: Pc, end: Pc) -> u32 {
        self.sites[end as usize].recorded_before - self.sites[start as usize].recorded_before
    }

    fn add_operations(&mut self, node: &Node, request: u32) {
        let request = self.sites[node.pc as usize].is_recorded.then_some(request as u16);
        let all = Operation::all_of(node, self.launch.instruction(node.pc), request, self.machine);
        crate::base::host_memory::reserve(&mut self.slots, 1 + usize::from(node.helpers));
        self.slots.extend(all.map(|operation| Slot { operation, issued: 0, stalls: [0; _] }));
    }
}

fn sites(launch: &Launch, nodes: &[Node], is_paced: bool) -> Vec<Site> {
    let mut recorded: Vec<_> =
        nodes.iter().map(|it| it.unit == Unit::Memory && !it.is_dropped).collect();
    if is_paced {
        launch.proven_accesses().for_each(|pc| recorded[pc as usize] = false);
    }
    let mut site = Site {
        recorded_before: 0,
        is_recorded: false,
        traffic: Traffic::default(),
        stop: 0,
        written_before: 0,
        stretch: None,
    };
    let mut sites = Vec::with_capacity(nodes.len() + 1);
    for (&Node { pc, traffic, .. }, is_recorded) in nodes.iter().zip(recorded) {
        let stop = launch.straight_until(pc).min(pc + LONGEST_STRETCH);
        sites.push(Site { is_recorded, traffic, stop, ..site });
        site.recorded_before += u32::from(is_recorded);
        site.written_before += u64::from(launch.instruction(pc).issues());
    }
    sites.push(site);
    sites
}
