//! The launches so far, each of which can be opened again.

use std::collections::VecDeque;

use crate::engine::{Launch, Memory};
use crate::tools::check::Checker;

/// Earlier launches are forgotten once their memory takes more than this, but for the last of them.
const KEPT_BYTES: u64 = 256 << 20;
/// What a launch is taken to need beside its memory.
const OVERHEAD: u64 = 64 << 10;

/// All that a launch depends on.
pub struct Start {
    pub launch: Launch,
    pub memory: Memory,
    pub checker: Option<Checker>,
}

#[derive(Default)]
pub struct Launches {
    kept: VecDeque<Start>,
    /// Into `kept`.
    open: usize,
    pub has_forgotten: bool,
}

impl Launches {
    /// It becomes the open one.
    pub fn add(&mut self, start: Start) {
        self.kept.push_back(start);
        // The checker's flags may take as much again.
        let bytes = |start: &Start| 2 * start.memory.allocated() + OVERHEAD;
        while self.kept.len() > 2 && self.kept.iter().map(bytes).sum::<u64>() > KEPT_BYTES {
            self.kept.pop_front();
            self.has_forgotten = true;
        }
        self.open = self.kept.len() - 1;
    }

    pub fn current(&self) -> &Start {
        &self.kept[self.open]
    }

    pub fn is_at_latest(&self) -> bool {
        self.open + 1 == self.kept.len()
    }

    /// Opens the one so many further on, and says whether there is one.
    pub fn turn(&mut self, by: isize) -> bool {
        let next = self.open.checked_add_signed(by).filter(|&next| next < self.kept.len());
        self.open = next.unwrap_or(self.open);
        next.is_some()
    }

    pub fn turn_to_latest(&mut self) {
        self.open = self.kept.len() - 1;
    }
}
