//! `warpstep asm --emit`: the listings, and the way back to PTX.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Run, assert_mentions, entries, repository};

fn emit(form: &str, file: &Path) -> String {
    Run::file(file).execute(&["asm", "--emit", form]).passes().stdout
}

fn programs() -> Vec<PathBuf> {
    let mut programs = entries("programs");
    programs.retain(|path| path.extension().is_some_and(|kind| kind == "sasm"));
    programs.retain(|path| !std::fs::read_to_string(path).unwrap().contains("\n.warp_size"));
    programs.extend(
        ["operands", "calls", "vectors"].map(|name| repository(&format!("tests/emit/{name}.sasm"))),
    );
    let with_mbarriers = ["mbarrier-phases", "copies-on-an-mbarrier"];
    programs
        .extend(with_mbarriers.map(|name| repository(&format!("tests/check/correct/{name}.sasm"))));
    programs
}

#[test]
fn listings_match_their_snapshots() {
    for form in ["ir", "graph", "dot", "ptx"] {
        insta::assert_snapshot!(form, emit(form, &repository("tests/emit/listing.sasm")));
    }
}

/// A file's buffers, and its host side less the expectations of counts, which PTX changes.
fn host_side(source: &str) -> (Vec<String>, String) {
    let code: Vec<_> = source.lines().filter_map(|line| line.split("//").next()).collect();
    let mut buffers = Vec::new();
    let mut host = String::new();
    for statement in code.join("\n").split(';') {
        let statement =
            statement.rfind("\n.").map_or(statement, |start| &statement[start + 1..]).trim();
        let (directive, rest) = statement.split_once(' ').unwrap_or_default();
        let name = rest.split([' ', '[']).next().unwrap().to_owned();
        let is_kept = match directive {
            ".buffer" | ".launch" | ".repeat" | "}" => true,
            ".const" => !name.starts_with('.'),
            ".expect" => buffers.contains(&name),
            _ => false,
        };
        buffers.extend((directive == ".buffer").then_some(name));
        host.extend(is_kept.then(|| format!("{statement};\n")));
    }
    (buffers, host)
}

#[test]
fn emitted_ptx_gives_the_same_results() {
    for program in programs() {
        let (buffers, host) = host_side(&std::fs::read_to_string(&program).unwrap());
        let results = |run: Run| {
            let report = buffers.iter().fold(run, |run, buffer| run.save(buffer)).run().passes();
            let saved: Vec<_> = buffers.iter().map(|buffer| report.bytes(buffer)).collect();
            (report.output().to_owned(), saved)
        };
        let driver = Run::sasm(&format!(".include \"emitted.ptx\";\n{host}"));
        let emitted = results(driver.beside("emitted.ptx", &emit("ptx", &program)));
        assert!(emitted == results(Run::file(&program)), "{} differs", program.display());
    }
}

#[test]
fn an_assertion_still_fails_in_ptx() {
    let source = ".kernel k() {\nsetp.lt.u32 %small, %tid.x, 3;\nassert %small;\n}";
    let ptx = Run::sasm(source).execute(&["asm", "--emit", "ptx"]).passes().stdout;
    let run = |launch| Run::file("k.ptx").beside("k.ptx", &ptx).flag("launch", launch).run();
    run("k<<<1, 3>>>()").passes();
    let failed = run("k<<<1, 4>>>()");
    assert_eq!(failed.status, Some(1));
    assert_mentions(&failed.json()["findings"].to_string(), &["assert %small"]);
}

#[test]
fn ptxas_accepts_emitted_ptx() {
    if !crate::harness::has_tool("ptxas") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for program in programs() {
        std::fs::write(folder.path().join("emitted.ptx"), emit("ptx", &program)).unwrap();
        let mut ptxas = Command::new("ptxas");
        let output =
            ptxas.current_dir(&folder).args(["-arch=sm_90", "emitted.ptx"]).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{}: {said}", program.display());
    }
}
