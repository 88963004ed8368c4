//! Global memory, the SMs' store buffers, and what a warp's addresses cost.

pub mod address;
pub mod bytes;
pub mod cells;
pub mod coalesce;
pub mod forwarding;
pub mod global;
pub mod heap;
pub mod inline_cache;
pub mod journal;
pub mod prefetch;
mod prefix_sums;
pub mod shape;
pub mod store_buffer;
