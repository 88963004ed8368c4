//! What reads are for, and what writes are decided by. Each list is by program counter.

use warpstep_isa::{Action, AtomicOperation};

use super::dependence::{Arrays, Graph, Link, Marks, Node};
use crate::engine::{Launch, Pc};

pub struct Purposes<'a> {
    launch: &'a Launch,
    graph: Graph<'a>,
}

/// Whether it may see what another thread has written, with nothing to order the two.
pub fn listens(action: &Action) -> bool {
    matches!(action, Action::Atomic(_)) || matches!(action, Action::Load(order) if order.strong)
}

pub fn is_swap(action: &Action) -> bool {
    matches!(action, Action::Atomic(atomic) if atomic.operation == AtomicOperation::Cas)
}

fn mark(marks: &mut Marks, nodes: impl Iterator<Item = Node>, arrays: Arrays) {
    nodes.for_each(|node| *marks.entry(node).or_default() |= arrays);
}

fn marks_of(marks: &Marks, nodes: impl Iterator<Item = Node>) -> Arrays {
    nodes.filter_map(|node| marks.get(&node)).fold(0, |all, own| all | own)
}

impl<'a> Purposes<'a> {
    /// `None` for a launch with no atomic or polling read, where none of this matters.
    pub fn new(launch: &'a Launch) -> Option<Self> {
        let has_listener = launch.code().any(|it| listens(it.action()));
        has_listener.then(|| Self { launch, graph: Graph::new(launch) })
    }

    fn actions(&self) -> impl Iterator<Item = (Pc, &Action)> {
        (0..).zip(self.launch.code().map(|it| it.action()))
    }

    /// Whether its result reaches a branch, or chooses what an atomic does.
    pub fn steering(&self) -> Vec<bool> {
        let graph = &self.graph;
        let mut deciding = Marks::default();
        for (pc, action) in self.actions() {
            match action {
                Action::Branch | Action::Switch => mark(&mut deciding, graph.operands(pc), 1),
                _ if is_swap(action) => mark(&mut deciding, graph.operands(pc), 1),
                Action::Atomic(_) | Action::Call | Action::Return | Action::Exit => {
                    mark(&mut deciding, graph.conditions(pc), 1)
                }
                _ => {}
            }
        }
        let by_itself = graph.backward(deciding.clone(), |link| link <= Link::Stacked);
        // One thread often polls for its whole block.
        let for_block = graph.backward(deciding, |link| link <= Link::Shared);
        let steers = |(pc, _)| {
            let marks = if graph.shared_arrays(pc) == 0 { &for_block } else { &by_itself };
            marks_of(marks, graph.results(pc)) != 0
        };
        self.actions().map(steers).collect()
    }

    /// Whether it is the first read of a CAS loop, or a test that spares an atomic such as `atomicMax`
    /// on the same array. The atomic checks its value again, so a stale one does no harm.
    pub fn peeks(&self) -> Vec<bool> {
        let graph = &self.graph;
        let mut needed = Marks::default();
        for (pc, action) in self.actions() {
            if let Action::Atomic(atomic) = action
                && !atomic.operation.counts()
            {
                let swaps = is_swap(action);
                let checked = graph.operands(pc).filter(|_| swaps).chain(graph.conditions(pc));
                mark(&mut needed, checked, graph.accessed(pc));
            }
        }
        let needed = graph.backward(needed, |link| link != Link::Shared);
        let peeks = |(pc, _)| marks_of(&needed, graph.results(pc)) & graph.accessed(pc) != 0;
        self.actions().map(peeks).collect()
    }

    /// Whether it is a plain access that runs because of what an atomic or a poll found in the same
    /// array, or after a wait for that. `in_loop` says which instructions may be such a wait.
    pub fn prompted(&self, in_loop: impl Fn(Pc) -> bool) -> Vec<bool> {
        let graph = &self.graph;
        let mut found = Marks::default();
        for (pc, _) in self.actions().filter(|(_, action)| listens(action)) {
            mark(&mut found, graph.results(pc), graph.accessed(pc));
        }
        let found = graph.forward(found, |_| true);
        let causes = |pc| marks_of(&found, graph.conditions(pc)) & graph.accessed(pc);
        let may_wait = |&(pc, action): &(Pc, &Action)| {
            in_loop(pc) && (listens(action) || matches!(action, Action::Call))
        };
        let awaited = self.actions().filter(may_wait).fold(0, |all, (pc, _)| all | causes(pc));
        let is_prompted = |(pc, action): (Pc, &Action)| {
            matches!(action, Action::Load(_) | Action::Store(_))
                && causes(pc) | awaited & graph.accessed(pc) != 0
        };
        self.actions().map(is_prompted).collect()
    }
}
