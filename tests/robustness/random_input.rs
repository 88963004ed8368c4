//! Whatever it is given, a command ends with one of its own statuses, and never panics.

use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::harness::process::Running;
use crate::harness::{Folder, Ran, seeded};

/// The text of each example.
static PROGRAMS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs");
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let sources = paths.filter(|path| path.extension().is_some_and(|ending| ending == "sasm"));
    let texts = sources.map(|path| std::fs::read_to_string(path).unwrap());
    texts.filter(|text| text.contains(".launch") && !text.contains(".include")).collect()
});

/// None makes a grid or a buffer that is both allowed and slow.
const NUMBERS: &[&str] = &[
    "0",
    "1",
    "2",
    "3",
    "31",
    "32",
    "33",
    "-1",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
    "1e39",
    "nan",
];

fn survives(folder: &Folder, line: &str) -> Result<Ran, TestCaseError> {
    let arguments: Vec<_> = line.split(' ').collect();
    let ran = Running::start(&mut folder.command(&arguments)).finish();
    // Rust's own last words come before the status 2 too.
    let has_crashed = ["panicked", "overflowed its stack", "memory allocation of"]
        .iter()
        .any(|words| ran.stderr.contains(words));
    prop_assert!(matches!(ran.status, Some(0..=2)) && !has_crashed, "{}: {}", line, ran.stderr);
    Ok(ran)
}

#[derive(Clone, Debug)]
enum Mutation {
    /// A word becomes another of its kind from the same program, so that it often still assembles.
    Word(Index, Index),
    Number(Index, &'static str),
    DeleteLine(Index),
    CopyLine(Index, Index),
    Insert(Index, char),
    Truncate(Index),
}

fn mutation() -> impl Strategy<Value = Mutation> {
    let index = any::<Index>;
    prop_oneof![
        6 => (index(), index()).prop_map(|(word, other)| Mutation::Word(word, other)),
        6 => (index(), select(NUMBERS)).prop_map(|(word, new)| Mutation::Number(word, new)),
        3 => index().prop_map(Mutation::DeleteLine),
        3 => (index(), index()).prop_map(|(line, to)| Mutation::CopyLine(line, to)),
        1 => (index(), any::<char>()).prop_map(|(at, letter)| Mutation::Insert(at, letter)),
        1 => index().prop_map(Mutation::Truncate),
    ]
}

/// The words of a text, and what stands between them.
fn pieces(text: &str) -> Vec<String> {
    let is_word = |letter: &char| letter.is_alphanumeric() || "%._".contains(*letter);
    let letters: Vec<_> = text.chars().collect();
    letters.chunk_by(|a, b| is_word(a) && is_word(b)).map(String::from_iter).collect()
}

#[derive(PartialEq)]
enum Kind {
    Number,
    Register,
    Opcode,
    Name,
}

fn kind(piece: &str) -> Option<Kind> {
    match piece.chars().next()? {
        '0'..='9' => Some(Kind::Number),
        '%' => Some(Kind::Register),
        'a'..='z' | 'A'..='Z' if piece.contains('.') => Some(Kind::Opcode),
        'a'..='z' | 'A'..='Z' => Some(Kind::Name),
        _ => None,
    }
}

impl Mutation {
    fn apply(&self, text: &str) -> Option<String> {
        let pick = |index: &Index, count: usize| (count > 0).then(|| index.index(count));
        let mut parts = match self {
            Self::DeleteLine(_) | Self::CopyLine(..) => {
                text.split_inclusive('\n').map(str::to_owned).collect()
            }
            _ => pieces(text),
        };
        let find = |index: &Index, fits: &dyn Fn(Kind) -> bool| {
            let places: Vec<_> =
                (0..parts.len()).filter(|&at| kind(&parts[at]).is_some_and(fits)).collect();
            Some(places[pick(index, places.len())?])
        };
        match self {
            Self::Word(word, other) => {
                let at = find(word, &|kind| kind != Kind::Number)?;
                let other = find(other, &|other| Some(other) == kind(&parts[at]))?;
                parts[at] = parts[other].clone();
            }
            Self::Number(word, new) => {
                let at = find(word, &|kind| kind == Kind::Number)?;
                parts[at] = (*new).into();
            }
            Self::DeleteLine(line) => drop(parts.remove(pick(line, parts.len())?)),
            Self::CopyLine(line, to) => {
                parts.insert(pick(to, parts.len())?, parts[pick(line, parts.len())?].clone());
            }
            Self::Insert(at, letter) => parts.insert(pick(at, parts.len())?, letter.to_string()),
            Self::Truncate(at) => parts.truncate(pick(at, parts.len())?),
        }
        Some(parts.concat())
    }
}

fn mutant() -> impl Strategy<Value = String> {
    let mutate = |(program, mutations): (String, Vec<Mutation>)| {
        let code = program.lines().map(|line| line.split("//").next().unwrap().trim());
        let code: String = code.filter(|it| !it.is_empty()).flat_map(|it| [it, "\n"]).collect();
        mutations.iter().fold(code, |text, mutation| mutation.apply(&text).unwrap_or(text))
    };
    (select(&PROGRAMS[..]), prop::collection::vec(mutation(), 1..3)).prop_map(mutate)
}

const VERBS: &str = "step next stepi nexti finish join diverge barrier continue rs rn rsi rni rf rj \
    rd ry rc restart break watch delete who print print/x print/u8 print/f64 x type block warp lane \
    thread info layout screen help where list";
const OPERANDS: &str = "auto hex u8 s16 f16 bf16 f32 f64 pred source stack registers memory access \
    warps output breaks cuda asm 60x18 1x1 0x0 300x19 (1,0) (0,0,9) k.sasm:9 é [ ] .. %tid.x %clock";
const TESTS: &str = "thread lane warp block %tid.x %clock";

/// A command, often a right one, with names from the program.
fn debugger_command(program: &str) -> impl Strategy<Value = String> + use<> {
    let words = |list: &str| select(list.split_whitespace().map(str::to_owned).collect::<Vec<_>>());
    let after = |keywords: &[&str]| {
        let lines =
            program.lines().filter(|line| keywords.iter().any(|it| line.trim().starts_with(it)));
        let names = lines.flat_map(pieces).filter(|piece| kind(piece) == Some(Kind::Name));
        select(names.chain(["none".into()]).collect::<Vec<_>>())
    };
    let registers = pieces(program).into_iter().filter(|it| kind(it) == Some(Kind::Register));
    let register = select(registers.chain(["%none".into()]).collect::<Vec<_>>());
    let array = after(&[".buffer", ".shared"]);
    let number = prop_oneof![
        3 => (0..40_u8).prop_map(|small| small.to_string()),
        1 => select(NUMBERS).prop_map(str::to_owned),
    ];
    let subject = prop_oneof![words(TESTS), register.clone()];
    let test = (number.clone(), subject, words("== != < >="), number.clone());
    let operand = prop_oneof![
        4 => Just(String::new()),
        4 => number.clone(),
        2 => words(OPERANDS),
        2 => register,
        1 => array.clone(),
        2 => (array.clone(), number.clone()).prop_map(|(array, at)| format!("{array}[{at}]")),
        1 => (array, number.clone(), number).prop_map(|(array, a, b)| format!("{array}[{a}..{b}]")),
        1 => test.prop_map(|(line, a, relation, b)| format!("{line} if {a} {relation} {b}")),
    ];
    (words(VERBS), operand).prop_map(|(verb, operand)| format!("{verb} {operand}"))
}

fn debugger_session() -> impl Strategy<Value = (String, Vec<String>)> {
    select(&PROGRAMS[..]).prop_flat_map(|program| {
        let commands = prop::collection::vec(debugger_command(&program), 1..300);
        (Just(program), commands)
    })
}

proptest! {
    #![proptest_config(seeded::config(3, 120))]

    #[test]
    fn the_debugger_survives_random_commands((program, commands) in debugger_session()) {
        let folder = Folder::with(&[("k.sasm", &program), ("commands", &commands.join("\n"))]);
        let ran = survives(&folder, "debug k.sasm --script commands --max-steps 1e5")?;
        prop_assert!(ran.stdout.contains("(warpstep) "), "{}", ran.stderr);
    }

    #[test]
    fn every_command_survives_a_mutated_program(program in mutant()) {
        let folder = Folder::with(&[("k.sasm", &program)]);
        for form in ["ir", "graph", "dot", "ptx"] {
            survives(&folder, &format!("asm k.sasm --emit {form}"))?;
        }
        survives(&folder, "occupancy k.sasm")?;
        for command in [
            "run --profile",
            "trace --values --addresses --block 0",
            "check",
            "compare",
            "time --timeline --cycle 0-99",
            "sweep --vary warps=16,32",
            "report",
            "test --update",
            "debug -e next -e screen -e continue -e screen -e reverse-step -e continue",
        ] {
            survives(&folder, &format!("{command} k.sasm --max-steps 1e5"))?;
        }
    }
}
