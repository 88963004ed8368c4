//! What each pane says, as lines of toned text. The screen and `info` both show these.

mod data;
mod source;
mod variables;
mod warps;

use super::Debugger;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Faint,
    /// What runs next.
    Current,
    /// What waits to.
    Pending,
    /// What the last instruction wrote or touched.
    Changed,
    Alert,
}

pub type Line = Vec<(String, Tone)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Source,
    Stack,
    Warps,
    Calls,
    Variables,
    Registers,
    Memory,
    Access,
    Output,
}

pub struct Contents {
    pub title: String,
    pub lines: Vec<Line>,
}

impl Pane {
    /// By any start of its name.
    pub fn named(text: &str) -> Option<Self> {
        let names = [
            ("stack", Self::Stack),
            ("lanes", Self::Stack),
            ("source", Self::Source),
            ("warps", Self::Warps),
            ("threads", Self::Warps),
            ("registers", Self::Registers),
            ("memory", Self::Memory),
            ("access", Self::Access),
            ("output", Self::Output),
            ("calls", Self::Calls),
            ("variables", Self::Variables),
            ("locals", Self::Variables),
        ];
        names
            .into_iter()
            .find(|(name, _)| !text.is_empty() && name.starts_with(text))
            .map(|(_, pane)| pane)
    }
}

fn line(text: impl Into<String>, tone: Tone) -> Line {
    vec![(text.into(), tone)]
}

/// Users' text must not be able to steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace('\t', "    ").replace(char::is_control, "\u{fffd}")
}

pub fn plain(contents: &Contents) -> String {
    let text = |line: &Line| {
        line.iter().map(|(text, _)| text.as_str()).collect::<String>().trim_end().to_owned()
    };
    [format!("{}:", contents.title)]
        .into_iter()
        .chain(contents.lines.iter().map(text))
        .collect::<Vec<_>>()
        .join("\n")
}

impl Debugger {
    /// As much of a pane as fits in so many columns and lines.
    pub(super) fn pane(&self, pane: Pane, (width, height): (usize, usize)) -> Contents {
        let mut contents = match pane {
            Pane::Source => self.source_pane(width, height),
            Pane::Stack => self.stack_pane(height),
            Pane::Warps => self.warps_pane(height),
            Pane::Registers => self.registers_pane(width, height),
            Pane::Calls => self.calls_pane(height),
            Pane::Variables => self.variables_pane(width, height),
            Pane::Memory => self.memory_pane(width, height),
            Pane::Access => self.access_pane(height),
            Pane::Output => {
                let mut lines: Vec<_> = String::from_utf8_lossy(&self.state.output)
                    .lines()
                    .rev()
                    .take(height)
                    .map(|text| line(printable(text), Tone::Plain))
                    .collect();
                lines.reverse();
                Contents { title: "output".into(), lines }
            }
        };
        contents.lines.truncate(height);
        contents
    }
}

/// The lines that fit, with a count of the others in place of the last.
fn cut(mut lines: Vec<Line>, height: usize) -> Vec<Line> {
    if lines.len() > height && height > 0 {
        let hidden = lines.split_off(height - 1).len();
        lines.push(line(format!(" and {hidden} more"), Tone::Faint));
    }
    lines
}
