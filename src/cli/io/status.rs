//! The exit status.

/// A worse one is greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success,
    KernelAtFault,
    InputAtFault,
    /// What a CUDA program exited with, if that is not 0.
    OfProgram(u8),
}

impl From<Status> for u8 {
    fn from(status: Status) -> Self {
        match status {
            Status::Success => 0,
            Status::KernelAtFault => 1,
            Status::InputAtFault => 2,
            Status::OfProgram(code) => code,
        }
    }
}
