//! A launch, checked and made ready to run.

use std::sync::{Arc, OnceLock};

use warpstep_isa::lanes::WARP;

use super::image::{Image, Kind, Pc};
use super::layout::Layout;
use super::memory::Memory;
use super::plan::Plan;
use crate::diagnostic::{Diagnostic, Fallible};
use crate::ir::{Function, FunctionId, Instruction, Module};
use crate::limits;

/// How the lanes of a warp come together again after a branch has split them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reconvergence {
    /// At the branch's post-dominator, by a stack, as before sm_70.
    Stack,
    /// Wherever they meet; lanes that spin or block let the others run, as from sm_70 on.
    Independent,
    /// Only at barriers and `.sync` instructions.
    None,
}

impl Reconvergence {
    pub(crate) const ALL: [Self; 3] = [Self::Stack, Self::Independent, Self::None];

    /// The name that `--reconvergence` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stack => "stack",
            Self::Independent => "independent",
            Self::None => "none",
        }
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|model| model.name() == name)
    }
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub kernel: FunctionId,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Of dynamic shared memory.
    pub shared_bytes: u32,
    /// Each argument at its parameter's offset.
    pub parameters: Vec<u8>,
    /// The address of the words that a cooperative grid synchronises on, or 0.
    pub workspace: u64,
    /// `None` for the default of the kernel's target.
    pub reconvergence: Option<Reconvergence>,
    /// The steps allowed without any block finishing. With `None`, the watchdog judges by progress.
    pub max_steps: Option<u64>,
}

#[derive(Clone)]
pub struct Kernel {
    pub module: Arc<Module>,
    pub launch: Launch,
    pub model: Reconvergence,
    pub(super) image: Image,
    pub(super) layout: Layout,
    pub(super) is_inspectable: bool,
    optimized: OnceLock<Arc<Plan>>,
    plain: OnceLock<Arc<Plan>>,
}

impl Kernel {
    /// Refuses a launch that is past a limit, or that could reach an unsupported instruction.
    /// An error about the launch itself has no span.
    pub fn new(module: &Arc<Module>, memory: &Memory, launch: Launch) -> Fallible<Self> {
        let function = module.function(launch.kernel);
        function.refusal.clone().map_or(Ok(()), Err)?;
        check_shape(function, &launch)?;
        let image = Image::new(module, launch.kernel)?;
        let layout = Layout::new(module, memory, &image, &launch)?;
        let independent = function.target.is_some_and(|target| target >= 70);
        let default = if independent { Reconvergence::Independent } else { Reconvergence::Stack };
        let model = launch.reconvergence.unwrap_or(default);
        let (optimized, plain) = Default::default();
        let kernel = Self {
            module: module.clone(),
            launch,
            model,
            image,
            layout,
            is_inspectable: false,
            optimized,
            plain,
        };
        let rows: usize =
            kernel.functions().map(|id| 2 * module.function(id).registers.len()).sum();
        if rows * 4 * WARP * kernel.warps_per_block() > limits::REGISTER_BYTES {
            let limit = limits::REGISTER_BYTES >> 20;
            return Err(Diagnostic::new(format!(
                "a block's registers would take more than {limit} MiB"
            )));
        }
        Ok(kernel)
    }

    /// The same launch, in which an observer can take up any block at any time.
    pub fn inspectable(&self) -> Self {
        Self { is_inspectable: true, ..self.clone() }
    }

    /// An observed block runs the plain plan, in which every register is where it is expected.
    pub(super) fn plan(&self, observed: bool) -> &Arc<Plan> {
        let plan = if observed { &self.plain } else { &self.optimized };
        plan.get_or_init(|| Arc::new(Plan::new(self, !observed)))
    }

    pub fn function(&self) -> &Function {
        self.module.function(self.launch.kernel)
    }

    /// The kernel, then the functions that it can call.
    pub fn functions(&self) -> impl Iterator<Item = FunctionId> {
        self.image.functions.keys().copied()
    }

    /// How many instructions those functions have; a [`Pc`] is an index into them.
    pub fn code_len(&self) -> usize {
        self.image.sites.len()
    }

    /// The function that holds an instruction, and the instruction's index in its code.
    pub fn site(&self, pc: Pc) -> (FunctionId, u32) {
        let site = &self.image.sites[pc as usize];
        (site.function, site.index)
    }

    /// The inverse of [`Self::site`].
    pub fn pc(&self, function: FunctionId, index: u32) -> Option<Pc> {
        Some(self.image.functions.get(&function)?.entry + index)
    }

    pub fn instruction(&self, pc: Pc) -> &Instruction {
        let (function, index) = self.site(pc);
        &self.module.function(function).code[index as usize]
    }

    /// The end of the instructions from `pc` on that no other warp could notice the timing of.
    pub fn straight_until(&self, pc: Pc) -> Pc {
        self.plan(true).runs[pc as usize].stop
    }

    /// Whether the instruction may be waiting for another thread's write.
    pub fn polls(&self, pc: Pc) -> bool {
        matches!(self.image.sites[pc as usize].kind, Kind::Poll { .. })
    }

    pub fn line(&self, pc: Pc) -> u32 {
        self.module.sources.line(self.instruction(pc).span)
    }

    pub fn blocks(&self) -> u64 {
        self.launch.grid.iter().map(|&size| u64::from(size)).product()
    }

    pub fn threads_per_block(&self) -> u32 {
        self.launch.block.iter().product()
    }

    pub fn warps_per_block(&self) -> usize {
        (self.threads_per_block() as usize).div_ceil(WARP)
    }

    /// Static and dynamic.
    pub fn shared_bytes(&self) -> u32 {
        self.layout.shared_bytes
    }

    /// Each with its bytes in a block's shared memory.
    pub fn shared_arrays(
        &self,
    ) -> impl Iterator<Item = (crate::ir::VariableId, std::ops::Range<u32>)> {
        self.layout.shared.iter().cloned()
    }

    /// Where a shared array starts in the block's shared memory.
    pub fn shared_start(&self, array: crate::ir::VariableId) -> u32 {
        self.layout
            .addresses
            .get(&array)
            .map_or(0, |&address| super::memory::short_slot(address as u32).1 as u32)
    }

    /// About how much host memory one resident block takes.
    pub fn block_footprint(&self, observed: bool) -> usize {
        let rows = self.plan(observed).rows * 4 + self.function().frame_bytes as usize;
        rows * WARP * self.warps_per_block() + self.shared_bytes() as usize + 1024
    }

    pub fn block_index(&self, linear: u64) -> [u32; 3] {
        unflatten(linear, self.launch.grid)
    }

    pub fn thread_index(&self, warp: usize, lane: usize) -> [u32; 3] {
        unflatten((warp * WARP + lane) as u64, self.launch.block)
    }
}

fn unflatten(linear: u64, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let (width, height) = (u64::from(width), u64::from(height));
    if linear < width {
        return [linear as u32, 0, 0];
    }
    [linear % width, linear / width % height, linear / width / height].map(|axis| axis as u32)
}

/// Whether a GPU would take a grid and a block of these sizes.
pub fn check_shape(function: &Function, launch: &Launch) -> Fallible<()> {
    let fail = |message: String| Err(Diagnostic::new(message));
    for (what, sizes, most) in
        [("grid", launch.grid, limits::GRID_SHAPE), ("block", launch.block, limits::BLOCK_SHAPE)]
    {
        for ((size, most), axis) in sizes.into_iter().zip(most).zip(["x", "y", "z"]) {
            if !(1..=most).contains(&size) {
                return fail(format!(
                    "the {what}'s {axis} size is {size}; it must be from 1 to {most}"
                ));
            }
        }
    }
    let threads: u32 = launch.block.iter().product();
    let all = launch.grid.iter().fold(u128::from(threads), |all, &size| all * u128::from(size));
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
        (_, Some([x, y, z])) if [x, y, z] != launch.block => {
            fail(format!("the kernel's `.reqntid` requires blocks of ({x},{y},{z})"))
        }
        _ => Ok(()),
    }
}
