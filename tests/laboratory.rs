//! The laboratory for divergence: other rules, the cost of each branch, and the language's conveniences.

mod branches;
mod language;
mod rules;
mod slips;

use crate::harness::{Run, repository};

fn program(name: &str) -> Run {
    Run::file(repository(&format!("programs/{name}.sasm")))
}
