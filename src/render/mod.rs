//! Reports and timings as text, HTML and SVG.

pub mod profile;
pub mod report;
pub mod time;
