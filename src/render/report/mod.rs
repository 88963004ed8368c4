//! A run as a page draws it, for `warpstep report` and for the playground. Totals are exact; detail
//! is kept for a few launches and warps.

mod access;
mod advice;
mod data;
mod detail;
mod graph;
mod headlines;
mod html;
mod lanes;
mod listing;
mod recording;
mod reporter;
mod rerun;
mod sampling;
mod schedule;
mod window;

pub use html::html;
pub use reporter::Reporter;
pub use rerun::Rerun;
pub use sampling::WARPS_ASKED_FOR;
pub use window::Window;
