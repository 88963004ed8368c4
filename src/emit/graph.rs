//! Control-flow graphs, with each branch's reconvergence point.

use super::{commas, defined, keyword, labels};
use crate::ir::flow::targets;
use crate::ir::{Function, Module};

struct Block {
    title: String,
    lines: Vec<String>,
    /// Each successor, with the way that leads there if there are several.
    edges: Vec<(usize, Option<&'static str>)>,
    /// The block where the paths that split here meet, and its first line.
    join: Option<(usize, u32)>,
}

fn blocks(module: &Module, function: &Function) -> Vec<Block> {
    let flow = function.flow();
    let labels = labels(function);
    let line = |at: u32| module.sources.line(function.code[at as usize].span);
    let text = |at: u32| match &function.code[at as usize] {
        end if end.is_end() => format!("{:>4}  }}", line(at)),
        other => format!("{:>4}  {}", line(at), module.sources.compact(other.span)),
    };
    let block = |(index, range): (usize, &std::ops::Range<u32>)| {
        let label = labels[range.start as usize].map(|label| format!(" {label}"));
        let unreachable = if flow.is_reachable(index) { "" } else { " (unreachable)" };
        let successors = &flow.successors[index];
        let two_ways =
            successors.len() == 2 && targets(&function.code[range.end as usize - 1]).len() == 1;
        let way = |next| two_ways.then_some(if next == index + 1 { "not taken" } else { "taken" });
        let join = flow.joins[index].meant().filter(|_| successors.len() > 1);
        Block {
            title: format!("B{index}{}{unreachable}", label.unwrap_or_default()),
            lines: range.clone().map(text).collect(),
            edges: successors.iter().map(|&next| (next, way(next))).collect(),
            join: join.map(|at| (flow.block_of(at), line(at))),
        }
    };
    flow.blocks.iter().enumerate().map(block).collect()
}

/// Each function's blocks, with their source lines, their edges and where their paths meet again.
pub fn graph(module: &Module) -> String {
    let describe = |function: &Function| {
        let mut text = format!("{} {}\n", keyword(function), function.display_name());
        for block in blocks(module, function) {
            text += &format!("  {}\n", block.title);
            text.extend(block.lines.iter().map(|line| format!("    {line}\n")));
            let edges = commas(block.edges.iter().map(|edge| match edge {
                (next, Some(way)) => format!("B{next} ({way})"),
                (next, None) => format!("B{next}"),
            }));
            text += &match (block.edges.len(), block.join) {
                (0, _) => String::new(),
                (1, _) => format!("    -> {edges}\n"),
                (_, None) => format!("    -> {edges}; the paths never meet here\n"),
                (_, Some((join, line))) => {
                    format!("    -> {edges}; reconverges at B{join}, line {line}\n")
                }
            };
        }
        text
    };
    defined(module).map(describe).collect::<Vec<_>>().join("\n")
}

/// The same for Graphviz. A dashed edge leads from a branch to its reconvergence point.
pub fn dot(module: &Module) -> String {
    let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let mut text = String::from("digraph flow {\n  node [shape=box, fontname=\"monospace\"];\n");
    for (number, function) in defined(module).enumerate() {
        let name = escape(&function.display_name());
        text += &format!("  subgraph cluster_{number} {{\n    label=\"{name}\";\n");
        let node = |block: usize| format!("f{number}_b{block}");
        for (index, block) in blocks(module, function).iter().enumerate() {
            let lines = std::iter::once(&block.title).chain(&block.lines);
            let label: String = lines.map(|line| escape(line) + "\\l").collect();
            text += &format!("    {} [label=\"{label}\"];\n", node(index));
            for &(next, way) in &block.edges {
                let label = way.map(|way| format!(" [label=\"{way}\"]")).unwrap_or_default();
                text += &format!("    {} -> {}{label};\n", node(index), node(next));
            }
            if let Some((join, _)) = block.join {
                let style = "label=\"reconverges\", style=dashed, color=blue, constraint=false";
                text += &format!("    {} -> {} [{style}];\n", node(index), node(join));
            }
        }
        text += "  }\n";
    }
    text + "}\n"
}
