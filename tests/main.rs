//! All the tests of the binary and of the public library.
//!
//! They are one program, since each program takes a while to compile and to link.
//! `cargo test timing::` runs one module's.

mod assembler;
mod check;
mod cli;
mod cli_trace;
mod compare;
mod cuda;
mod cuda_on_a_gpu;
mod cuda_source;
mod data;
mod debugger;
mod determinism;
mod editor;
mod embed;
mod emit;
mod faults;
mod grading;
mod hardware;
mod harness;
mod laboratory;
mod layers;
mod library;
mod newer_instructions;
mod programs;
mod random_accesses;
mod random_programs;
mod reconvergence;
mod released;
mod report;
mod robustness;
mod snapshotting;
mod timing;
mod vector_widths;
mod worked_examples;
