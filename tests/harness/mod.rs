//! What the tests share. A [`Folder`] runs the binary among files of its own, a [`Run`] does that
//! for a single kernel, and both give a [`Ran`] to assert on.

mod folder;
pub mod process;
mod ran;
mod run;
pub mod seeded;
#[cfg(target_os = "linux")]
pub mod terminal;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use folder::Folder;
pub use ran::Ran;
pub use run::Run;

pub const MODELS: [&str; 3] = ["stack", "independent", "none"];

pub const SAXPY: &str = "\
.kernel saxpy(.f32 a, .ptr x, .ptr y, .u32 n) {
    mad.lo.u32    %i, %ctaid.x, %ntid.x, %tid.x;
    setp.ge.u32   %past, %i, n;
    @%past bra    done;
    ld.global.f32 %x, [x + %i*4];
    ld.global.f32 %y, [y + %i*4];
    fma.f32       %y, a, %x, %y;
    st.global.f32 [y + %i*4], %y;
done:
}
.buffer x = f32[1000] iota;
.buffer y = f32[1000] fill 1.0;
.launch saxpy<<<4, 256>>>(2.0, x, y, 1000);
.expect y[0..3] = {1.0, 3.0, 5.0};
";

/// For tests of the host side alone.
pub const IDLE: &str = ".kernel idle() { exit; }\n.launch idle<<<1, 1>>>();\n";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The entries of a folder, in order of name.
pub fn entries(folder: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        repository(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The numbered examples.
pub fn course() -> Vec<PathBuf> {
    let is_program = |path: &PathBuf| path.extension().is_some_and(|kind| kind == "sasm");
    entries("programs").into_iter().filter(is_program).collect()
}

/// The bytes of a `.npy` file's elements, and their type, such as `<f4`.
pub fn read_npy(path: &Path) -> (Vec<u8>, String) {
    let file = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let length = u16::from_le_bytes([file[8], file[9]]);
    let (header, elements) = file[10..].split_at(length.into());
    let after_key = str::from_utf8(header).unwrap().split_once("'descr': '").unwrap().1;
    (elements.to_vec(), after_key.split_once('\'').unwrap().0.to_owned())
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in: {text}");
    }
}

/// Whether a program is on the `PATH`. A test that needs a missing one says so and passes, except
/// under `WARPSTEP_REQUIRE_TOOLS`.
pub fn has_tool(name: &str) -> bool {
    let is_there = Command::new(name).arg("--version").output().is_ok();
    assert!(is_there || std::env::var_os("WARPSTEP_REQUIRE_TOOLS").is_none(), "there is no {name}");
    if !is_there {
        // Not with `eprintln!`, which the test harness would hide.
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped {test}: there is no {name}\n").as_bytes(),
        )
        .unwrap();
    }
    is_there
}
