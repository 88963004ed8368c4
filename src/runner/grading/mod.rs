//! Runs a grader's script on a submission, and works out the marks.

mod confine;
mod marks;
mod taint;
mod trial;

pub use confine::{is_buffer, is_under};
pub use marks::{Mark, Marking, Outcome, sum};
pub use trial::Trial;
