//! CUDA's error codes, and how they linger: the last of each thread, and the sticky ones.

use std::collections::HashMap;

use crate::engine::FindingKind;

/// A line for each code: its number, its name and its text.
const TABLE: &str = include_str!("errors.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub u32);

pub type Answer<T = ()> = Result<T, Error>;

impl Error {
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const INVALID_CONFIGURATION: Self = Self(9);
    pub const INVALID_PITCH: Self = Self(12);
    pub const INVALID_SYMBOL: Self = Self(13);
    pub const INVALID_DIRECTION: Self = Self(21);
    pub const DEVICE_UNAVAILABLE: Self = Self(46);
    pub const INVALID_FUNCTION: Self = Self(98);
    pub const INVALID_DEVICE: Self = Self(101);
    pub const INVALID_HANDLE: Self = Self(400);
    pub const UNSUPPORTED_LIMIT: Self = Self(215);
    pub const NOT_READY: Self = Self(600);
    pub const OUT_OF_RESOURCES: Self = Self(701);
    pub const ALREADY_REGISTERED: Self = Self(712);
    pub const NOT_REGISTERED: Self = Self(713);
    pub const GRID_TOO_LARGE: Self = Self(720);
    pub const NOT_PERMITTED: Self = Self(800);
    pub const NOT_SUPPORTED: Self = Self(801);
    /// No code of CUDA's: the call has to wait, and is to be made again.
    pub const REPEAT: Self = Self(u32::MAX);

    /// What a GPU answers when a kernel does this, if it notices at all.
    pub fn of_finding(kind: FindingKind, is_fatal: bool) -> Option<Self> {
        Some(Self(match kind {
            FindingKind::OutOfBounds | FindingKind::StackOverflow | FindingKind::UseAfterFree => {
                700
            }
            FindingKind::Deadlock | FindingKind::StepLimit => 702,
            FindingKind::Assertion => 710,
            FindingKind::Misaligned => 716,
            _ if is_fatal => 719,
            _ => return None,
        }))
    }

    /// Its name and its text.
    pub fn words(self) -> (&'static str, &'static str) {
        let entry = TABLE
            .lines()
            .find_map(|line| line.strip_prefix(&format!("{} ", self.0))?.split_once(' '));
        entry.unwrap_or(("unrecognized error code", "unrecognized error code"))
    }
}

#[derive(Default)]
pub struct Errors {
    /// By thread.
    pub last: HashMap<u64, Error>,
    /// A kernel's fault, until the host next waits for the device.
    pub pending: Option<Error>,
    /// From then on.
    pub sticky: Option<Error>,
}

impl Errors {
    /// A kernel's, whether or not the host knows of it.
    pub fn fault(&self) -> Option<Error> {
        self.sticky.or(self.pending)
    }
}
