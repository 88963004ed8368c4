//! A set of warps as text, such as `block x 0,3 y 1-30 warp 0-6`, and back.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::base::diagnostic::plural;
use crate::engine::Launch;

/// Its block's z, y and x, and its number in the block. Warps sort in the order of the grid.
pub type WarpAt = [u32; 4];

/// For each axis, the indices that it has. It stands for all their combinations.
type Product = Vec<Vec<u32>>;

pub fn locate(launch: &Launch, block: u64, warp: usize) -> WarpAt {
    let [x, y, z] = launch.block_index(block);
    [z, y, x, warp as u32]
}

/// `warps` is sorted. An axis is left out where they cover all of it.
pub fn describe(warps: &[WarpAt], launch: &Launch) -> String {
    let [x, y, z] = launch.config.grid;
    let sizes = [z, y, x, launch.warps_per_block() as u32];
    let describe = |product: Product| {
        let axis = |at: usize, name: &str| {
            (product[at].len() < sizes[at] as usize)
                .then(|| format!("{name}{}", list(&product[at])))
        };
        let first = if [y, z] == [1, 1] { "" } else { "x " };
        let axes: Vec<_> =
            [axis(2, first), axis(1, "y "), axis(0, "z ")].into_iter().flatten().collect();
        let block = (!axes.is_empty()).then(|| format!("block {}", axes.join(" ")));
        block.into_iter().chain(axis(3, "warp ")).collect::<Vec<_>>().join(" ")
    };
    let parts: Vec<_> = factor(warps, 0).into_iter().map(describe).collect();
    match (warps.len(), parts.join("; ")) {
        (1, only) => only,
        (count, all) if all.is_empty() => format!("all {}", plural(count, "warp")),
        (count, some) => format!("{}: {some}", plural(count, "warp")),
    }
}

/// Indices of one axis go together if the same combinations of the later axes follow them.
fn factor(warps: &[WarpAt], axis: usize) -> Vec<Product> {
    if axis == 4 {
        return vec![Vec::new()];
    }
    let mut indices: IndexMap<Product, Vec<u32>> = IndexMap::new();
    for same in warps.chunk_by(|a, b| a[axis] == b[axis]) {
        for rest in factor(same, axis + 1) {
            indices.entry(rest).or_default().push(same[0][axis]);
        }
    }
    indices.into_iter().map(|(rest, own)| [vec![own], rest].concat()).collect()
}

/// `0,2,5-9`, or `0-30:2` for every second one.
fn list(mut numbers: &[u32]) -> String {
    let mut parts = Vec::new();
    while let [first, rest @ ..] = numbers {
        let stride = rest.first().map_or(1, |second| second - first);
        let more = numbers.windows(2).take_while(|pair| pair[1] - pair[0] == stride).count();
        let (part, length) = match (stride, more) {
            (1, 1..) => (format!("{first}-{}", numbers[more]), more + 1),
            (_, 3..) => (format!("{first}-{}:{stride}", numbers[more]), more + 1),
            _ => (first.to_string(), 1),
        };
        parts.push(part);
        numbers = &numbers[length..];
    }
    parts.join(",")
}

/// What [`describe`] wrote, read back.
pub struct WarpSet(Vec<BTreeMap<usize, Vec<[u32; 3]>>>);

impl WarpSet {
    pub fn parse(text: &str) -> Option<Self> {
        let text = if text.starts_with("all ") { "" } else { text.rsplit(": ").next()? };
        let product = |text: &str| {
            let mut axes = BTreeMap::new();
            let mut axis = 3;
            for word in text.split_whitespace() {
                match word {
                    "z" => axis = 0,
                    "y" => axis = 1,
                    "x" | "block" => axis = 2,
                    "warp" => axis = 3,
                    _ => {
                        drop(axes.insert(axis, word.split(',').map(range).collect::<Option<_>>()?))
                    }
                }
            }
            Some(axes)
        };
        text.split(';').map(product).collect::<Option<_>>().map(Self)
    }

    pub fn contains(&self, warp: WarpAt) -> bool {
        let has = |index: u32, &[first, last, stride]: &[u32; 3]| {
            (first..=last).contains(&index) && (index - first).is_multiple_of(stride)
        };
        self.0.iter().any(|axes| {
            axes.iter().all(|(&axis, ranges)| ranges.iter().any(|range| has(warp[axis], range)))
        })
    }
}

/// Its first and last numbers, and its stride.
fn range(text: &str) -> Option<[u32; 3]> {
    let (ends, stride) = text.split_once(':').unwrap_or((text, "1"));
    let (first, last) = ends.split_once('-').unwrap_or((ends, ends));
    Some([first.parse().ok()?, last.parse().ok()?, stride.parse().ok()?])
}
