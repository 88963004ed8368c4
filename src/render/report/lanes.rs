//! The picture of a warp's lanes over time, as SVG. The page's styles override its colours.

use std::collections::BTreeSet;

use warpstep_isa::lanes::{Mask, WARP};

use super::recording::{Frame, Recording};

const LANE_HEIGHT: usize = 5;
const TALLEST_LANE: usize = 24;
const LEFT: usize = 46;
const TOP: usize = 20;
const WANTED_WIDTH: usize = 760;
/// A step this wide has room for its line number.
const LABELLED_STEP: usize = 18;

/// A rectangle for each run of steps in which a lane is in the mask. A unit is a step and a lane.
fn runs(frames: &[Frame], lanes: usize, mask: impl Fn(&Frame) -> Mask) -> String {
    let mut path = String::new();
    for lane in 0..lanes {
        let is_lit = |frame: &Frame| mask(frame) >> lane & 1 == 1;
        let mut start = 0;
        for run in frames.chunk_by(|a, b| is_lit(a) == is_lit(b)) {
            path.extend(
                is_lit(&run[0]).then(|| format!("M{start} {lane}h{0}v.84h-{0}z", run.len())),
            );
            start += run.len();
        }
    }
    path
}

pub fn draw(Recording { block, warp, first, frames, .. }: &Recording, lanes: usize) -> String {
    let count = frames.len();
    let step = (WANTED_WIDTH / frames.len()).clamp(2, 40);
    let width = (LEFT + count * step + 24).max(350);
    let lane_height = (LANE_HEIGHT * WARP / lanes).min(TALLEST_LANE);
    let bottom = TOP + lanes * lane_height;
    let height = bottom + 28;
    let text = |x: usize, y: usize, anchor: &str, words: &dyn std::fmt::Display| {
        format!(r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>"#)
    };
    let labelled = (0..lanes).step_by(lanes / 4).chain([lanes - 1]).collect::<BTreeSet<_>>();
    let label =
        |lane: usize| text(LEFT - 6, TOP + lane * lane_height + lane_height / 2 + 4, "end", &lane);
    let mut axis: String = labelled.into_iter().map(label).collect();
    let mut labels = String::new();
    let digits = frames.iter().map(|frame| frame.line.to_string().len()).max().unwrap_or(0);
    let mut gaps = String::new();
    if step >= LABELLED_STEP.max(7 * digits + 2) {
        axis += &text(LEFT - 6, TOP - 7, "end", &"line");
        labels.extend(
            frames.iter().enumerate().map(|(at, frame)| {
                text(LEFT + at * step + step / 2, TOP - 7, "middle", &frame.line)
            }),
        );
    } else {
        let every = [5, 10, 20, 50].into_iter().find(|every| every * step >= 60).unwrap_or(50);
        axis += &text(LEFT - 6, TOP - 7, "end", &"step");
        labels.extend(
            (every..=count).step_by(every).map(|at| {
                text(LEFT + at * step - step / 2, TOP - 7, "middle", &(first + at as u64))
            }),
        );
    }
    if step >= 6 {
        gaps.extend((1..count).map(|at| format!("M{} {TOP}V{bottom}", LEFT + at * step)));
    }
    let key = |at: usize, class: &str, color: &str, words: &str| {
        let x = LEFT + [0, 70, 180][at];
        format!(
            r#"<rect class="{class}" x="{x}" y="{}" width="14" height="10" fill="{color}"/>{}"#,
            bottom + 10,
            text(x + 20, bottom + 19, "start", &words)
        )
    };
    let layers = [
        ("lit", "#0b5394", "runs"),
        ("guarded", "#f0b040", "guarded off"),
        ("dark", "#eceff3", "masked"),
    ];
    let legend: String = layers
        .iter()
        .enumerate()
        .map(|(at, (class, color, words))| key(at, class, color, words))
        .collect();
    let paths = [
        runs(frames, lanes, |frame| frame.executed),
        runs(frames, lanes, |frame| frame.active & !frame.executed),
        runs(frames, lanes, |frame| !frame.active),
    ];
    let paths: String = layers
        .iter()
        .zip(paths)
        .map(|((class, color, _), path)| {
            format!(r#"<path class="{class}" fill="{color}" d="{path}"/>"#)
        })
        .collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="#3c4450" role="img" data-left="{LEFT}" data-top="{TOP}" data-step="{step}" data-bottom="{bottom}">
<title>The lanes of block {block}, warp {warp} at each of its instructions</title>
<rect class="paper" width="{width}" height="{height}" fill="#fff"/>
<g transform="translate({LEFT} {TOP}) scale({step} {lane_height})">{paths}</g>
<path class="gap" stroke="#fff" d="{gaps}"/>{labels}
<g class="axis"><rect class="paper" width="{}" height="{height}" fill="#fff"/>{axis}{legend}</g>
</svg>
"##,
        LEFT - 2
    )
}
