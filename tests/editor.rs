//! `warpstep fmt`, and `warpstep lsp` through Neovim.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Folder, SAXPY, assert_mentions, course, has_tool, repository};

#[test]
fn the_examples_are_laid_out() {
    let programs = repository("programs");
    Folder::with(&[])
        .run(&["fmt", "--check", programs.to_str().unwrap()])
        .exits(0)
        .says("0 files would change");
}

#[test]
fn an_untidy_example_passes_its_own_snapshot_once_it_is_laid_out() {
    let folder = Folder::with(&[]);
    folder.run(&["examples", "--write", "."]).exits(0);
    let names = Vec::from_iter(
        course().iter().map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()),
    );
    for name in &names {
        let squeeze = |line: &str| match line.contains('"') {
            true => format!("\t{line}\r\n"),
            false => format!(
                "\t{} \r\n",
                line.split_whitespace().collect::<Vec<_>>().join(" ").replace(", %", ",%")
            ),
        };
        folder.write(name, folder.read(name).lines().map(squeeze).collect::<String>());
    }
    let untidy = folder.read(&names[4]);
    folder.run(&["fmt", "--check", "."]).exits(1).says("+    and.b32       %bit, %tid.x, 1;");
    assert_eq!(folder.read(&names[4]), untidy);

    folder.run(&["fmt", "."]).exits(0).says(&format!("{} files changed", names.len()));
    assert_eq!(
        folder.read(&names[4]),
        std::fs::read_to_string(&course()[4]).unwrap().replace('\n', "\r\n")
    );
    folder.run(&["fmt", "--check", "."]).exits(0);
    folder.run(&[vec!["test"], names.iter().map(String::as_str).collect()].concat()).exits(0);
}

#[test]
fn a_file_that_cannot_be_laid_out_stays_and_does_not_stop_the_others() {
    let folder = Folder::with(&[
        ("a.sasm", ".kernel k() {\nexit\n}\n"),
        ("c.sasm", &SAXPY.replace("    ", " ")),
    ]);
    let latin = b" .snapshot; // caf\xe9\n";
    folder.write("b.sasm", latin);
    folder
        .run(&["fmt", "."])
        .exits(2)
        .says("missing semicolon")
        .says("b.sasm: it is not plain UTF-8");
    assert_eq!(folder.read("a.sasm"), ".kernel k() {\nexit\n}\n");
    assert_eq!(std::fs::read(folder.path("b.sasm")).unwrap(), latin);
    assert_eq!(folder.read("c.sasm"), SAXPY);
}

const LIBRARY: &str = ".func (.u32 %r) twice(.u32 %n) {\n    add.u32 %r, %n, %n;\n}\n";

/// Each `é` is two bytes and one UTF-16 unit, and each `𝛼` four and two.
const BROKEN: &str = r#".include "bibliothèque é.sasm";
.kernel k(.ptr out) {
  call (%value), twice, (%tid.x);
    /* é𝛼 */ add.u32 %value, %valeu, 1;
printf "é𝛼 %u\n",%value
    st.global.u32 [out+%tid.x*4], %value;
}
.buffer out = u32[4];
.launch k<<<1, 4>>>(out);
"#;

const MENDED: &str = r#".include "bibliothèque é.sasm";
.kernel k(.ptr out) {
    call          (%sum), twice, (%tid.x);
    /* é𝛼 */ add.u32 %sum, %sum, 1;
    printf        "é𝛼 %u\n", %sum;
    st.global.u32 [out + %tid.x*4], %sum;
}
.buffer out = u32[4];
.launch k<<<1, 4>>>(out);
"#;

#[test]
fn neovim_mends_explores_renames_and_lays_out_a_file() {
    if !has_tool("nvim") {
        return;
    }
    let folder = Folder::with(&[
        ("bibliothèque é.sasm", LIBRARY),
        ("k é.sasm", &BROKEN.replace('\n', "\r\n")),
    ]);
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_warpstep"));
    let others = std::env::var_os("PATH").unwrap();
    let path = binary.parent().map(Into::into).into_iter().chain(std::env::split_paths(&others));
    let mut nvim = Command::new("nvim");
    nvim.args(["--headless", "-i", "NONE", "-n", "-u"]).arg(repository("editors/nvim.lua"));
    nvim.arg("-l").arg(repository("tests/editor/session.lua")).arg("k é.sasm");
    nvim.current_dir(folder.path("")).env("PATH", std::env::join_paths(path).unwrap());
    let ran = nvim.env("XDG_STATE_HOME", folder.path("state")).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let seen: Value = serde_json::from_slice(&ran.stdout).unwrap();

    assert_eq!(seen["underlined"], json!(["%valeu", ""]));
    assert_eq!(seen["fixes"], json!(["Change to `%value`", "Add `;`"]));
    assert_mentions(seen["hover"].as_str().unwrap(), &["add.int d, a, b", "Example:"]);
    assert_eq!(seen["definition"], json!({ "file": "bibliothèque é.sasm", "text": "twice" }));
    assert_eq!(seen["references"], json!(vec!["%value"; 5]));
    assert_eq!(seen["colour"], "keyword");
    assert_mentions(seen["refusal"].as_str().unwrap(), &["only this file would change"]);
    assert_eq!(seen["completed"], "    /* 𝛼 */ mul.u32 %a, %sum");
    assert_mentions(
        seen["in_include"].as_str().unwrap(),
        &["in bibliothèque é.sasm, line 2: unknown opcode"],
    );
    assert_eq!(seen["exit_status"], 0);
    assert_eq!(folder.read("k é.sasm"), MENDED.replace('\n', "\r\n"));
    folder.run(&["run", "k é.sasm"]).exits(0).says("é𝛼 7");
}
