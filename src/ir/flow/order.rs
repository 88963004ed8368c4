//! An order of basic blocks in which a block follows those that lead to it, and a loop's body
//! comes before whatever follows the loop. Text order will not do: compilers put cold blocks last.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

/// Deeper loops keep text order, which bounds the work.
const DEEPEST_LOOP: usize = 32;

/// A place in the order.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    Block(usize),
    /// After the last block of the loop with this header.
    LoopEnd(usize),
}

pub fn order(successors: &[Vec<usize>]) -> Vec<Position> {
    let mut positions = Vec::with_capacity(successors.len());
    let all: Vec<_> = (0..successors.len()).collect();
    place(successors, &all, None, 0, &mut positions);
    positions
}

/// Places `blocks`, ignoring the edges back to their loop's `header`.
fn place(
    successors: &[Vec<usize>],
    blocks: &[usize],
    header: Option<usize>,
    depth: usize,
    positions: &mut Vec<Position>,
) {
    if depth > DEEPEST_LOOP {
        return positions.extend(blocks.iter().map(|&block| Position::Block(block)));
    }
    let mut graph = DiGraph::<usize, (), usize>::default();
    let nodes: FxHashMap<_, _> =
        blocks.iter().map(|&block| (block, graph.add_node(block))).collect();
    for block in blocks {
        let onward = successors[*block].iter().filter(|&&next| Some(next) != header);
        graph.extend_with_edges(onward.filter_map(|next| Some((nodes[block], *nodes.get(next)?))));
    }
    let mut components = kosaraju_scc(&graph);
    components.iter_mut().for_each(|component| component.sort_unstable());
    let mut component_of = vec![0; blocks.len()];
    for (index, component) in components.iter().enumerate() {
        component.iter().for_each(|node| component_of[node.index()] = index);
    }
    let mut unplaced_edges = vec![0; components.len()];
    let mut entered = vec![false; blocks.len()];
    for edge in graph.raw_edges() {
        let from = edge.source().index();
        let to = edge.target().index();
        if component_of[from] != component_of[to] {
            unplaced_edges[component_of[to]] += 1;
            entered[to] = true;
        }
    }

    let by_text = |index: usize| Reverse((components[index][0], index));
    let mut ready: BinaryHeap<_> =
        (0..components.len()).filter(|&index| unplaced_edges[index] == 0).map(by_text).collect();
    while let Some(Reverse((first, index))) = ready.pop() {
        let component = &components[index];
        if component.len() == 1 && !graph.contains_edge(first, first) {
            positions.push(Position::Block(graph[first]));
        } else {
            let entry =
                graph[*component.iter().find(|node| entered[node.index()]).unwrap_or(&first)];
            let body: Vec<_> = component.iter().map(|&node| graph[node]).collect();
            place(successors, &body, Some(entry), depth + 1, positions);
            positions.push(Position::LoopEnd(entry));
        }
        for next in component.iter().flat_map(|&node| graph.neighbors(node)) {
            let next = component_of[next.index()];
            if next != index {
                unplaced_edges[next] -= 1;
                ready.extend((unplaced_edges[next] == 0).then(|| by_text(next)));
            }
        }
    }
}
