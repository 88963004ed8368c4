//! The debugger's commands: their words, their keys and their help, in one table.

use super::replay::Direction;
use crate::base::diagnostic::closest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Step,
    Next,
    StepInstruction,
    NextInstruction,
    Finish,
    Join,
    Diverge,
    Barrier,
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Move(Motion, Direction),
    Restart,
    Break,
    Watch,
    Delete,
    Who,
    Print,
    Examine,
    Type,
    Block,
    Warp,
    Lane,
    Thread,
    Frame,
    /// To the caller, or back.
    Up(bool),
    Backtrace,
    Info,
    Layout,
    Screen,
    Help,
    Quit,
}

/// Its name, its short name, its key, and where it runs to.
const MOTIONS: [(Motion, &str, &str, char, &str); 9] = [
    (Motion::Step, "step", "s", 's', "one instruction of this warp, or one line of CUDA"),
    (Motion::Next, "next", "n", 'n', "the same, over a call"),
    (Motion::StepInstruction, "stepi", "si", 'i', "one instruction, in any layout"),
    (Motion::NextInstruction, "nexti", "ni", 'o', "the same, over a call"),
    (Motion::Finish, "finish", "f", 'f', "out of this function"),
    (Motion::Join, "join", "j", 'j', "to where these lanes reconverge"),
    (Motion::Diverge, "diverge", "d", 'd', "until this warp splits"),
    (Motion::Barrier, "barrier", "y", 'y', "to this warp's next barrier"),
    (Motion::Continue, "continue", "c", 'c', "to a breakpoint, watchpoint, finding or fault"),
];

const OTHERS: [(Verb, &str, &str, &str, &str); 21] = [
    (
        Verb::Break,
        "break",
        "b",
        "PLACE [if TEST]",
        "at 12, k.cu:7 or a label; if thread == 5 && i > 2",
    ),
    (Verb::Watch, "watch", "watch", "x[5] | v | %r", "stop after a write"),
    (Verb::Delete, "delete", "del", "[N]", "one breakpoint or watchpoint, or all"),
    (Verb::Who, "who", "who", "x[5] | v | %r", "who last wrote this value"),
    (
        Verb::Print,
        "print",
        "p",
        "EXPRESSION",
        "such as %r, p[i].x or x[0..8]; print/x picks a type",
    ),
    (Verb::Examine, "x", "x", "x[64]", "show an array from there in the memory pane"),
    (Verb::Type, "type", "type", "[TYPE]", "of registers and untyped memory: auto, hex, f32..."),
    (Verb::Block, "block", "block", "N", "go to a block, as in 3 or (1,2)"),
    (Verb::Warp, "warp", "w", "N", "look at a warp of this block"),
    (Verb::Lane, "lane", "lane", "N", "look at a lane of this warp"),
    (Verb::Thread, "thread", "t", "N", "look at a thread's warp and lane"),
    (Verb::Backtrace, "backtrace", "bt", "", "the calls that this warp is in"),
    (Verb::Frame, "frame", "frame", "N", "look at one of those calls"),
    (Verb::Up(true), "up", "up", "", "look at the caller"),
    (Verb::Up(false), "down", "down", "", "look at the callee"),
    (Verb::Info, "info", "i", "PANE", "variables registers memory access warps output breaks…"),
    (Verb::Layout, "layout", "layout", "cuda | asm", "which source is shown and stepped"),
    (Verb::Screen, "screen", "screen", "[WxH] [FILE.svg]", "print the whole screen, or draw it"),
    (Verb::Restart, "restart", "run", "", "go back to the start of the launch"),
    (Verb::Help, "help", "h", "", "this list"),
    (Verb::Quit, "quit", "q", "", "leave"),
];

pub struct Command<'a> {
    pub verb: Verb,
    /// What follows a slash, as in `print/x`.
    pub format: Option<&'a str>,
    pub rest: &'a str,
}

fn names() -> impl Iterator<Item = (Verb, String, String)> {
    let motions = MOTIONS.into_iter().flat_map(|(motion, name, short, ..)| {
        [
            (Verb::Move(motion, Direction::Forward), name.into(), short.into()),
            (
                Verb::Move(motion, Direction::Backward),
                format!("reverse-{name}"),
                format!("r{short}"),
            ),
        ]
    });
    motions.chain(OTHERS.map(|(verb, name, short, ..)| (verb, name.into(), short.into())))
}

impl<'a> Command<'a> {
    pub fn parse(line: &'a str) -> Result<Self, String> {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (word, format) =
            word.split_once('/').map_or((word, None), |(word, format)| (word, Some(format)));
        match word {
            "where" => return Ok(Self { verb: Verb::Backtrace, format, rest: "" }),
            "list" | "l" => return Ok(Self { verb: Verb::Info, format, rest: "source" }),
            _ => {}
        }
        let Some((verb, ..)) = names().find(|(_, name, short)| word == name || word == short)
        else {
            let near = closest(word, names().map(|(_, name, _)| name));
            let advice =
                near.map_or("`help` lists them".into(), |near| format!("did you mean `{near}`?"));
            return Err(format!("there is no command `{word}`; {advice}"));
        };
        Ok(Self { verb, format, rest: rest.trim() })
    }
}

/// The motion that a key stands for. Its capital runs backwards.
pub fn motion_for(key: char) -> Option<String> {
    let (_, name, ..) = MOTIONS.iter().find(|motion| motion.3 == key.to_ascii_lowercase())?;
    Some(if key.is_ascii_uppercase() { format!("reverse-{name}") } else { (*name).into() })
}

pub fn help() -> String {
    let motion = |(_, name, short, key, what)| {
        format!(
            "{:19}{key} {}  {what}",
            format!("{name}, {short} [N]"),
            char::to_ascii_uppercase(&key)
        )
    };
    let other = |(_, name, _, operands, what)| format!("{:24}{what}", format!("{name} {operands}"));
    let heading =
        "Each motion has a key, and runs backwards as reverse-step, rs or its capital key.";
    let keys = "Keys: ↑↓ line, b break there, ←→ lane, w W warp, [ ] block, t type, m array,\n      PgUp PgDn memory, l layout, Enter again, : command, Ctrl-C interrupt";
    let lines = [heading.into()].into_iter().chain(MOTIONS.map(motion)).chain(OTHERS.map(other));
    lines.chain([keys.into()]).collect::<Vec<_>>().join("\n")
}
