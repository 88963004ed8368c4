//! How the command was started. An interpreter that runs it has a program and arguments of its own.

use std::ffi::OsString;
use std::sync::OnceLock;

static CURRENT: OnceLock<Invocation> = OnceLock::new();

pub struct Invocation {
    /// The program and the first arguments that would start it again.
    pub start: Vec<OsString>,
    pub arguments: Vec<OsString>,
}

impl Invocation {
    pub fn of_process() -> Self {
        let start = std::env::current_exe().into_iter().map(OsString::from).collect();
        Self { start, arguments: std::env::args_os().skip(1).collect() }
    }

    /// A process runs one command, so only the first call counts.
    pub fn make_current(self) -> &'static Self {
        CURRENT.get_or_init(|| self)
    }

    pub fn current() -> &'static Self {
        CURRENT.get_or_init(Self::of_process)
    }
}
