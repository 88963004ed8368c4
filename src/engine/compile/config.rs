//! What a launch is asked to do: its kernel, its grid and its arguments.

use super::rules::{First, Reconvergence};
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::limits;
use crate::ir::{Function, FunctionId};

#[derive(Clone, Debug, PartialEq)]
pub struct LaunchConfig {
    pub kernel: FunctionId,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Of dynamic shared memory.
    pub shared_bytes: u32,
    /// Each argument at its parameter's offset.
    pub parameters: Vec<u8>,
    /// The address of the words that a cooperative grid synchronises on, or 0.
    pub workspace: u64,
    /// How many SMs `%smid` numbers. It has no bearing on the schedule.
    pub sms: u32,
    /// `%gridid`.
    pub grid_id: u64,
    /// The bytes of a thread's stack on a GPU, if recursion and `alloca` are held to that.
    pub stack_limit: Option<u32>,
    /// `None` for the default of the kernel's target.
    pub reconvergence: Option<Reconvergence>,
    pub first: First,
    /// The seed of the order of blocks, warps and lanes. With `None`, each come in ascending order.
    pub shuffle: Option<u64>,
    /// The steps allowed without any block finishing. With `None`, the watchdog judges by progress.
    pub max_steps: Option<u64>,
}

/// Whether a GPU would take a grid and a block of these sizes.
pub fn check_shape(function: &Function, config: &LaunchConfig) -> Fallible<()> {
    let fail = |message: String| Err(Diagnostic::new(message));
    for (what, sizes, most) in
        [("grid", config.grid, limits::GRID_SHAPE), ("block", config.block, limits::BLOCK_SHAPE)]
    {
        for ((size, most), axis) in sizes.into_iter().zip(most).zip(["x", "y", "z"]) {
            if !(1..=most).contains(&size) {
                return fail(format!(
                    "the {what}'s {axis} size is {size}; it must be from 1 to {most}"
                ));
            }
        }
    }
    let threads: u32 = config.block.iter().product();
    let all = config.grid.iter().fold(u128::from(threads), |all, &size| all * u128::from(size));
    match (function.max_threads, function.required_block) {
        _ if threads > limits::BLOCK_THREADS => {
            fail(format!("a block has {threads} threads; the limit is {}", limits::BLOCK_THREADS))
        }
        _ if all > limits::GRID_THREADS => {
            fail(format!("the launch has {all} threads; the limit is {}", limits::GRID_THREADS))
        }
        (Some(most), _) if threads > most => fail(format!(
            "a block has {threads} threads, but the kernel's launch bounds allow {most}"
        )),
        (_, Some([x, y, z])) if [x, y, z] != config.block => {
            fail(format!("the kernel's `.reqntid` requires blocks of ({x},{y},{z})"))
        }
        _ => Ok(()),
    }
}
