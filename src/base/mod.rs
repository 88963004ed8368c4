//! What every other layer uses. It knows nothing of instructions or of launches.

#[cfg(feature = "cli")]
pub mod cleanup;
pub mod counters;
pub mod diagnostic;
pub mod files;
pub mod format;
pub mod host_memory;
pub mod limits;
pub mod number;
pub mod show;
pub mod text;
pub mod warp_size;
