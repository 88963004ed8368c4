use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::emit;

fn assembled(name: &str, text: &str) -> Result<Module, String> {
    let load = &mut |_: &str, path: &str| Err(format!("there is no {path}"));
    match assemble(&Input { name, text, overrides: &[] }, load).accept() {
        Ok((module, _)) => Ok(module),
        Err(Rejection { sources, diagnostics }) => {
            assert!(!diagnostics.is_empty(), "rejected without a reason");
            Err(diagnostics.iter().map(|error| error.render(&sources, false)).collect())
        }
    }
}

#[test]
fn every_example_in_the_manual_assembles() {
    for definition in warpstep_isa::definitions() {
        let mut words = definition.example.split([' ', '.']);
        let ty = if words.any(|word| word == "u64") { "b64" } else { "b32" };
        let text = format!(
            ".func (.u32 %r) square(.u32 %a) {{}}
            .kernel k() {{
                .reg .{ty} %a; .reg .b32 %b, %c, %f, %i; .reg .b64 %address; .reg .pred %p, %q;
                {} {}
                done: zero: one: two:
            }}",
            if definition.example.starts_with("or.pred") { ".reg .pred %r;" } else { "" },
            definition.example.replace("isspacep.shared %p, %a", "isspacep.shared %p, %address"),
        );
        let module = assembled("example.sasm", &text).unwrap_or_else(|why| panic!("{why}"));
        let written = module.sources.text(module.functions[1].code[0].mnemonic);
        assert_eq!(written.split('.').next(), Some(definition.opcode.name()));
    }
}

#[test]
fn inlined_code_is_put_down_to_the_users_line() {
    let text = r#".entry k() {
        .loc 1 10 5
        membar.gl;
        .loc 1 3 1, function_name helper, inlined_at 1 10 5
        membar.gl;
        .loc 2 50 3, function_name outer, inlined_at 1 3 1
        .loc 3 70 3, function_name inner, inlined_at 2 50 3
        membar.gl;
        .loc 1 11 5
        .loc 1 0 5
        membar.gl;
        .loc 3 70 3
        membar.gl;
    join:
        .loc 1 0 5
        membar.gl;
        .loc 1 12 5
        membar.gl;
    }
    .file 1 "mine.cu"
    .file 2 "outer.h"
    .file 3 "inner.h""#;
    let module = assembled("inlined.ptx", text).unwrap();
    let origins: Vec<_> =
        module.functions[0].code[..7].iter().flat_map(|one| module.origin(one)).collect();
    assert_eq!(origins, [10, 3, 3, 11, 3, 12, 12].map(|line| format!("mine.cu:{line}")));
}

#[test]
fn trees_too_deep_to_walk_are_refused() {
    for (piece, limit) in
        [("(", "nested"), ("-", "operators"), ("(1,1)+", "operators"), ("1..", "operators")]
    {
        let text = format!(".const N = {}1;", piece.repeat(100_000));
        assert!(assembled("deep.sasm", &text).is_err_and(|why| why.contains(limit)), "{piece}");
    }
}

fn originals() -> Vec<(&'static str, String)> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["programs", "tests/emit", "tests/assembler", "tests/recordings/kernels"];
    let walk = |folder| walkdir::WalkDir::new(root.join(folder)).sort_by_file_name();
    let read = |entry: walkdir::DirEntry| {
        let path = entry.into_path();
        let name = ["mutated.sasm", "mutated.ptx"]
            .into_iter()
            .find(|name| path.extension() == std::path::Path::new(name).extension())?;
        Some((name, std::fs::read_to_string(path).unwrap()))
    };
    folders.into_iter().flat_map(walk).map(Result::unwrap).filter_map(read).collect()
}

const INSERTIONS: &[&str] = &[
    "",
    "",
    "",
    ";",
    ",",
    ":",
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    "\n",
    "\"",
    "/*",
    "//",
    "%",
    "@",
    "!",
    "|",
    "-",
    "*",
    "/0",
    "..",
    "<<",
    "_",
    "é",
    "漢",
    "\t",
    "\0",
    "\r",
    "0",
    "4294967295",
    "1e999",
    "18446744073709551615",
    ".v4",
    ".pred",
    ".b8",
    ".f64",
    ".param",
    ".reg",
    ".func",
    ".kernel",
    ".extern",
    "<9>",
    "[]",
    "[0]",
    "={}",
    "%tid.x",
    "generic(",
    ".alias",
    ".include \"x\";",
];

/// Replaces a piece of the text by one of [`INSERTIONS`], or by a copy of another piece.
fn mutate(
    text: &str,
    (at, length, from, insertion): (Index, usize, Index, Option<&str>),
) -> String {
    let is_word = |c: char| c.is_alphanumeric() || "%_$".contains(c);
    let pieces: Vec<_> = text
        .split_inclusive(|c| !is_word(c))
        .flat_map(|piece| {
            let (word, mark) = piece.split_at(piece.trim_end_matches(|c| !is_word(c)).len());
            [word, mark]
        })
        .filter(|piece| !piece.is_empty())
        .collect();
    let at = at.index(pieces.len());
    let before = &pieces[..at];
    let after = pieces.get(at + length..).unwrap_or_default();
    before.concat() + insertion.unwrap_or(pieces[from.index(pieces.len())]) + &after.concat()
}

proptest! {
    #![proptest_config(crate::seeded_cases(3000))]

    #[test]
    fn mutated_source_never_panics(
        (name, text) in select(originals()),
        mutations in prop::collection::vec(
            (any::<Index>(), 0..3_usize, any::<Index>(), prop::option::of(select(INSERTIONS))),
            1..4,
        ),
    ) {
        let text = mutations.into_iter().fold(text, |text, mutation| mutate(&text, mutation));
        if let Ok(module) = assembled(name, &text) {
            let _ = (emit::ir(&module), emit::graph(&module), emit::dot(&module));
            match emit::ptx(&module) {
                Ok(ptx) => prop_assert_eq!(assembled("emitted.ptx", &ptx).err(), None),
                Err(why) => prop_assert!(why.render(&module.sources, false).starts_with("error")),
            }
        }
    }
}
