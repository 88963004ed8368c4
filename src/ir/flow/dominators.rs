//! Dominator trees, by Lengauer and Tarjan's simple algorithm. The iterative algorithm in petgraph
//! is quadratic on a long run of early exits, which unrolled kernels have.

const NONE: usize = usize::MAX;

pub struct Dominators {
    parents: Vec<Option<usize>>,
    /// Each node's subtree, as a range of preorder numbers.
    subtrees: Vec<std::ops::Range<usize>>,
}

impl Dominators {
    pub fn new(successors: &[Vec<usize>], root: usize) -> Self {
        let (nodes, number, parent) = depth_first(successors, root);
        let predecessors = reversed(successors);
        // From here on a node goes by its depth-first number.
        let count = nodes.len();
        let mut forest = Forest {
            ancestor: vec![NONE; count],
            best: (0..count).collect(),
            semi: (0..count).collect(),
            path: Vec::new(),
        };
        let mut dominator = vec![0; count];
        let mut buckets = vec![Vec::new(); count];
        for node in (1..count).rev() {
            for from in predecessors[nodes[node]].iter().map(|&from| number[from]) {
                if from != NONE {
                    let best = forest.evaluate(from);
                    forest.semi[node] = forest.semi[node].min(forest.semi[best]);
                }
            }
            buckets[forest.semi[node]].push(node);
            forest.ancestor[node] = parent[node];
            for waiting in std::mem::take(&mut buckets[parent[node]]) {
                let best = forest.evaluate(waiting);
                let lower = forest.semi[best] < forest.semi[waiting];
                dominator[waiting] = if lower { best } else { parent[node] };
            }
        }
        let mut parents = vec![None; successors.len()];
        for node in 1..count {
            if dominator[node] != forest.semi[node] {
                dominator[node] = dominator[dominator[node]];
            }
            parents[nodes[node]] = Some(nodes[dominator[node]]);
        }

        let mut sizes = vec![1; count];
        (1..count).rev().for_each(|node| sizes[dominator[node]] += sizes[node]);
        let mut subtrees = vec![0..0; successors.len()];
        let mut next_free = vec![1; count];
        subtrees[root] = 0..count;
        for node in 1..count {
            let start = next_free[dominator[node]];
            next_free[dominator[node]] += sizes[node];
            next_free[node] = start + 1;
            subtrees[nodes[node]] = start..start + sizes[node];
        }
        Self { parents, subtrees }
    }

    pub fn immediate(&self, node: usize) -> Option<usize> {
        self.parents[node]
    }

    pub fn is_reachable(&self, node: usize) -> bool {
        !self.subtrees[node].is_empty()
    }

    pub fn dominates(&self, above: usize, node: usize) -> bool {
        self.is_reachable(node) && self.subtrees[above].contains(&self.subtrees[node].start)
    }
}

pub fn reversed(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (from, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|&to| predecessors[to].push(from));
    }
    predecessors
}

/// The nodes in preorder, each node's number, and each number's parent.
fn depth_first(successors: &[Vec<usize>], root: usize) -> (Vec<usize>, Vec<usize>, Vec<usize>) {
    let mut nodes = Vec::new();
    let mut parents = Vec::new();
    let mut numbers = vec![NONE; successors.len()];
    let mut stack = vec![(root, 0)];
    while let Some((node, parent)) = stack.pop() {
        if numbers[node] == NONE {
            numbers[node] = nodes.len();
            stack.extend(successors[node].iter().map(|&next| (next, nodes.len())));
            nodes.push(node);
            parents.push(parent);
        }
    }
    (nodes, numbers, parents)
}

struct Forest {
    ancestor: Vec<usize>,
    best: Vec<usize>,
    semi: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The node with the lowest semidominator on the way from `node` to its root.
    fn evaluate(&mut self, node: usize) -> usize {
        let mut at = node;
        while self.ancestor[at] != NONE && self.ancestor[self.ancestor[at]] != NONE {
            self.path.push(at);
            at = self.ancestor[at];
        }
        while let Some(at) = self.path.pop() {
            let above = self.ancestor[at];
            if self.semi[self.best[above]] < self.semi[self.best[at]] {
                self.best[at] = self.best[above];
            }
            self.ancestor[at] = self.ancestor[above];
        }
        self.best[node]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]

        #[test]
        fn agrees_with_petgraph(
            successors in prop::collection::vec(prop::collection::vec(0..24_usize, 0..4), 24)
        ) {
            let mut graph = petgraph::graph::DiGraph::<(), (), usize>::default();
            let nodes: Vec<_> = successors.iter().map(|_| graph.add_node(())).collect();
            for (from, targets) in successors.iter().enumerate() {
                graph.extend_with_edges(targets.iter().map(|&to| (from, to)));
            }
            let theirs = petgraph::algo::dominators::simple_fast(&graph, nodes[0]);
            let ours = Dominators::new(&successors, 0);
            for &node in &nodes {
                let parent = theirs.immediate_dominator(node).map(|parent| parent.index());
                prop_assert_eq!(ours.immediate(node.index()), parent);
                for &above in &nodes {
                    let dominates = theirs.dominators(node).is_some_and(|mut all| all.any(|n| n == above));
                    prop_assert_eq!(ours.dominates(above.index(), node.index()), dominates);
                }
            }
        }
    }
}
