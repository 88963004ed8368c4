//! The control-flow graph as SVG: blocks in program order, jumps forward in the right gutter and
//! back in the left. The page's styles override its colours.

use std::collections::BTreeMap;

use crate::base::show::{escape, shortened};
use crate::engine::Launch;

const MOST_NODES: usize = 1200;
const NODE: (usize, usize) = (140, 24);
const PITCH: usize = 40;
const TRACK: usize = 8;
const MOST_TRACKS: usize = 8;

#[derive(Default)]
struct Node {
    caption: String,
    /// A function's name, above its first block.
    heading: Option<String>,
    /// The lines of the branches that reconverge here.
    joins: Vec<u32>,
    top: usize,
}

fn shorten(text: &str, letters: usize) -> String {
    escape(&shortened(text, letters))
}

/// Also returns the node of each `Pc`.
pub fn draw(launch: &Launch) -> (String, Vec<Option<usize>>) {
    let mut nodes = Vec::<Node>::new();
    let mut edges = Vec::new();
    let mut node_of = Vec::new();
    let mut top = 4;
    let mut left_out = 0;
    for function in launch.functions().map(|id| launch.module.function(id)) {
        let flow = function.flow();
        let mut numbers = BTreeMap::new();
        let sources = &launch.module.sources;
        let origin = |index: u32| sources.origin(function.code[index as usize].span);
        let line =
            |index: u32| sources.line(origin(index).unwrap_or(function.code[index as usize].span));
        let labels: BTreeMap<_, _> =
            function.labels.iter().map(|(name, index)| (*index, name)).collect();
        for (block, range) in flow.blocks.iter().enumerate() {
            let is_drawn = flow.is_reachable(block) && nodes.len() < MOST_NODES;
            node_of.extend(range.clone().map(|_| is_drawn.then_some(nodes.len())));
            left_out += usize::from(flow.is_reachable(block) && !is_drawn);
            if is_drawn {
                // A compiler's lines come in any order, and its labels mean nothing to the reader.
                let first = range.clone().map(line).min().unwrap_or(0);
                let last = range.clone().map(line).max().unwrap_or(0);
                let lines =
                    if first == last { first.to_string() } else { format!("{first}–{last}") };
                let label = labels
                    .get(&range.start)
                    .filter(|_| origin(range.start).is_none())
                    .map(|label| label.trim_start_matches("$L__"));
                let label = label.or(function.code[range.start as usize].is_end().then_some("end"));
                let caption = label.map_or(lines.clone(), |label| {
                    format!(
                        "{lines} {}",
                        shorten(label, 14_usize.saturating_sub(lines.chars().count()))
                    )
                });
                let heading = (block == 0).then(|| shorten(&function.display_name(), 20));
                top += if block == 0 { 18 } else { 0 };
                numbers.insert(block, nodes.len());
                nodes.push(Node { caption, heading, top, ..Node::default() });
                top += PITCH;
            }
        }
        for (&block, &from) in &numbers {
            edges.extend(
                flow.successors[block].iter().filter_map(|next| Some((from, *numbers.get(next)?))),
            );
            let join = flow.joins[block].meant().filter(|_| flow.successors[block].len() > 1);
            if let Some(&node) = join.and_then(|at| numbers.get(&flow.block_of(at))) {
                nodes[node].joins.push(line(flow.blocks[block].end - 1));
            }
        }
    }
    (svg(&nodes, edges, (top, left_out)), node_of)
}

/// Gives each jump a track in its gutter, the shortest nearest to the nodes. Those to one node share.
fn tracks(nodes: usize, jumps: &mut [(usize, usize)]) -> Vec<usize> {
    jumps.sort_by_key(|(from, to)| from.abs_diff(*to));
    let mut taken = vec![[None; MOST_TRACKS]; nodes];
    let place = |&(from, to): &(usize, usize)| {
        let span = &mut taken[from.min(to)..=from.max(to)];
        let is_free = |&track: &usize| {
            span.iter().all(|tracks| tracks[track].is_none_or(|target| target == to))
        };
        let track = (0..MOST_TRACKS).find(is_free).unwrap_or(MOST_TRACKS - 1);
        span.iter_mut().for_each(|tracks| tracks[track] = Some(to));
        track
    };
    jumps.iter().map(place).collect()
}

fn svg(nodes: &[Node], edges: Vec<(usize, usize)>, (bottom, left_out): (usize, usize)) -> String {
    let (falls, jumps): (Vec<_>, Vec<_>) =
        edges.into_iter().partition(|(from, to)| *to == from + 1);
    let (mut back, mut forward): (Vec<_>, Vec<_>) =
        jumps.into_iter().partition(|(from, to)| to <= from);
    let back_tracks = tracks(nodes.len(), &mut back);
    let forward_tracks = tracks(nodes.len(), &mut forward);
    let gutter = |tracks: &[usize]| tracks.iter().max().map_or(6, |last| 20 + last * TRACK);
    let left = gutter(&back_tracks);
    let (node_width, node_height) = NODE;
    let right = left + node_width;
    let middle = left + node_width / 2;
    let width = right + gutter(&forward_tracks);
    let height = bottom + 24;

    let mut arrows: Vec<_> = falls
        .iter()
        .map(|&(from, to)| {
            format!("M{middle} {}V{}", nodes[from].top + node_height, nodes[to].top - 1)
        })
        .collect();
    let mut jump = |(from, to): (usize, usize), side: usize, track: usize| {
        arrows.push(format!(
            "M{side} {}H{track}V{}H{side}",
            nodes[from].top + 18,
            nodes[to].top + 7
        ));
    };
    back.iter()
        .zip(back_tracks)
        .for_each(|(&edge, track)| jump(edge, left, left - 14 - track * TRACK));
    forward
        .iter()
        .zip(forward_tracks)
        .for_each(|(&edge, track)| jump(edge, right, right + 14 + track * TRACK));
    let arrows: String = arrows.iter().map(|path| format!(r#"<path d="{path}"/>"#)).collect();

    let node = |(number, Node { caption, heading, joins, top }): (usize, &Node)| {
        let heading = heading.iter().map(|name| {
            format!(r#"<text x="{middle}" y="{}" font-weight="bold">{name}</text>"#, top - 6)
        });
        let lines: Vec<_> = joins.iter().map(u32::to_string).collect();
        let (mark, title, stroke) = match joins.is_empty() {
            true => ("", String::new(), 1),
            false => (
                "◆ ",
                format!("<title>Branches reconverge here from line {}</title>", lines.join(", ")),
                2,
            ),
        };
        format!(
            r##"{}<g class="node" data-node="{number}">{title}<rect x="{left}" y="{top}" width="{node_width}" height="{node_height}" rx="5" fill="#f4f6f9" stroke="#5b6573" stroke-width="{stroke}"/><text x="{middle}" y="{}">{mark}{caption}</text></g>"##,
            heading.collect::<String>(),
            top + 16
        )
    };
    let nodes: String = nodes.iter().enumerate().map(node).collect();
    let more = if left_out > 0 { format!("and {left_out} more blocks") } else { String::new() };
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" text-anchor="middle" fill="#1c222b" role="img">
<title>The control-flow graph, by source line</title>
<rect class="paper" width="{width}" height="{height}" fill="#fff"/>
<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto"><path class="head" d="M0 0L8 4L0 8z" fill="#5b6573"/></marker>
<g class="edges" fill="none" stroke="#5b6573" marker-end="url(#arrow)">{arrows}</g>
{nodes}
<text x="{middle}" y="{bottom}" font-size="11">◆ reconvergence point</text><text x="{middle}" y="{}" font-size="11">{more}</text>
</svg>
"##,
        bottom + 16
    )
}
