//! A buffer's contents.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::base::host_memory;

/// Memory that a host process has too.
pub type Mapping = Box<dyn DerefMut<Target = [u8]> + Send + Sync + UnwindSafe + RefUnwindSafe>;

pub enum Bytes {
    /// Copies share them until one is written to, since the debugger keeps many.
    Owned(Arc<Vec<u8>>),
    /// A copy of these is an owned one, which the host process does not see.
    Mapped(Mapping),
}

impl Default for Bytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Owned(Arc::new(bytes))
    }
}

impl Clone for Bytes {
    fn clone(&self) -> Self {
        match self {
            Self::Owned(bytes) => Self::Owned(bytes.clone()),
            Self::Mapped(bytes) => {
                host_memory::require(bytes.len());
                bytes.to_vec().into()
            }
        }
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(out)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Owned(bytes) => {
                if Arc::strong_count(bytes) > 1 {
                    host_memory::require(bytes.len());
                }
                Arc::make_mut(bytes).as_mut_slice()
            }
            Self::Mapped(bytes) => bytes,
        }
    }
}
