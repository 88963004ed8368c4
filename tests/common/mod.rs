//! Runs the binary in a folder of its own.
#![allow(dead_code, reason = "each test binary uses a part of it")]

pub mod process;
pub mod seeded;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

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

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpstep"));
        command.args(arguments).current_dir(self.0.path());
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command.env("WARPSTEP_CACHE", self.path(".cache"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// The same for arguments that have no spaces in them.
    pub fn run_line(&self, line: &str) -> Ran {
        self.run(&line.split(' ').collect::<Vec<_>>())
    }

    /// The names in it, hidden ones too, in order.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(
            !self.stdout.contains(words) && !self.stderr.contains(words),
            "{words:?} is in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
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
