//! The lanes and the stack of the current warp, and the state of all the block's warps.

use warpstep_isa::lanes::mask_of;

use super::{Contents, Debugger, Line, Tone, cut, line};
use crate::base::show::picture;
use crate::engine::{Path, Reconvergence, Wait};

impl Debugger {
    /// Those of a path that its instruction's guard will let through are lit.
    pub(super) fn lanes_of(&self, path: &Path) -> String {
        let launch = self.launch();
        let passing = launch.instruction(path.pc).guard.zip(self.state.block.as_ref()).map(
            |(guard, block)| {
                let values =
                    block.register(launch, self.warp, launch.site(path.pc).0, guard.register);
                mask_of(|lane| (values[lane] != 0) != guard.negated)
            },
        );
        picture(path.lanes, passing.unwrap_or(path.lanes), launch.warp_size)
    }

    /// The running lanes, then what is under them on the stack.
    pub(super) fn stack_pane(&self, height: usize) -> Contents {
        let launch = self.launch();
        let name = if self.launch().model == Reconvergence::Stack { "stack" } else { "paths" };
        let paths =
            self.state.block.as_ref().map_or(&[][..], |block| block.warps[self.warp].paths());
        let ruler = "0       8       16      24      ";
        let mut lines = vec![vec![
            (format!("{:6}{}", "line", &ruler[..self.lane]), Tone::Faint),
            ("▾".into(), Tone::Current),
            (ruler[self.lane + 1..launch.warp_size.lanes()].into(), Tone::Faint),
        ]];
        for (depth, path) in paths.iter().rev().enumerate() {
            let is_join = paths.iter().any(|other| other.join == Some(path.pc));
            let (mark, tone, lanes) = match depth {
                0 => ('▶', Tone::Current, self.lanes_of(path)),
                _ => (
                    if is_join { '◆' } else { '▷' },
                    Tone::Pending,
                    picture(path.lanes, path.lanes, launch.warp_size),
                ),
            };
            let function = path
                .calls
                .iter()
                .nth_back(self.first_frame(path))
                .map(|frame| launch.module.function(frame.callee).display_name());
            let inside = function.map_or(String::new(), |name| format!(" in {name}"));
            lines.push(vec![
                (format!("{:>4}{mark} {lanes}", self.line_of(self.shown_pc(path))), tone),
                (inside, Tone::Faint),
            ]);
        }
        lines.extend(
            paths
                .is_empty()
                .then(|| line(format!("      {}", picture(0, 0, launch.warp_size)), Tone::Faint)),
        );
        Contents { title: format!("lanes and {name}"), lines: cut(lines, height) }
    }

    pub(super) fn warps_pane(&self, height: usize) -> Contents {
        let Some(block) = &self.state.block else {
            return Contents { title: "warps".into(), lines: Vec::new() };
        };
        let row = |(index, warp): (usize, &crate::engine::Warp)| -> Line {
            let state = warp.paths().last().map_or("exited".into(), |path| {
                let doing = match path.wait {
                    Wait::Barrier(barrier) => format!("at barrier {barrier}"),
                    Wait::Sync => "at a .sync".into(),
                    Wait::Yielded => "spinning".into(),
                    Wait::Ready if index == self.state.warp => "running".into(),
                    Wait::Ready => "ready".into(),
                };
                format!(
                    "line {:<4} {:>2} lanes  {doing}",
                    self.line_of(self.shown_pc(path)),
                    path.lanes.count_ones()
                )
            });
            match () {
                _ if index == self.warp => line(format!("▶w{index:<2} {state}"), Tone::Current),
                _ => line(
                    format!(" w{index:<2} {state}"),
                    if warp.live == 0 { Tone::Faint } else { Tone::Plain },
                ),
            }
        };
        let count = block.warps.len();
        let first = self.warp.saturating_sub(height / 2).min(count.saturating_sub(height));
        let waiting =
            block.warps.iter().filter(|warp| warp.live != 0 && warp.running().is_none()).count();
        let exited = block.warps.iter().filter(|warp| warp.live == 0).count();
        let title = match count > height {
            true => format!("{count} warps: {waiting} waiting, {exited} exited"),
            false => "warps".into(),
        };
        Contents { title, lines: block.warps.iter().enumerate().skip(first).map(row).collect() }
    }
}
