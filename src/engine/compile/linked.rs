//! A launch's code and variables, linked and checked, and the names of its threads.

use std::sync::Arc;

use warpstep_isa::lanes::WARP;

use super::config::LaunchConfig;
use super::image::{Image, Kind};
use super::layout::Layout;
use super::rules::{Reconvergence, Rules};
use super::shuffle::{Permutation, mix};
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::base::limits;
use crate::base::warp_size::WarpSize;
use crate::engine::costs;
use crate::engine::memory::global::{ModuleAddresses, short_slot};
use crate::engine::results::event::BufferId;
use crate::engine::results::finding::{Finding, FindingKind, Occasion, Place};
use crate::engine::results::place::{Pc, Thread};
use crate::ir::debug::DebugInfo;
use crate::ir::{Function, FunctionId, Instruction, Module};

#[derive(Clone)]
pub struct Linked {
    pub module: Arc<Module>,
    pub config: LaunchConfig,
    pub model: Reconvergence,
    pub warp_size: WarpSize,
    pub(in crate::engine) image: Arc<Image>,
    pub(in crate::engine) addresses: Arc<ModuleAddresses>,
    /// What the schedule takes a resident block to need, in bytes.
    pub(in crate::engine) block_size: u64,
    pub(in crate::engine) layout: Layout,
}

impl Linked {
    pub(super) fn new(
        module: &Arc<Module>,
        addresses: &Arc<ModuleAddresses>,
        image: &Arc<Image>,
        config: LaunchConfig,
    ) -> Fallible<Self> {
        let layout = Layout::new(module, addresses, image, &config)?;
        let functions = || image.functions.keys().map(|&id| module.function(id));
        let warps = module.warp_size.warps(config.block.iter().product::<u32>().into()) as usize;
        let registers: u64 = functions().map(|function| function.registers.len() as u64).sum();
        if registers * 8 * (warps * WARP) as u64 > limits::REGISTER_BYTES as u64 {
            let limit = limits::REGISTER_BYTES >> 20;
            return Err(Diagnostic::new(format!(
                "a block's registers would take more than {limit} MiB"
            )));
        }
        let target = module.function(config.kernel).target;
        let default = match target {
            Some(70..) => Reconvergence::Independent,
            _ => Reconvergence::Stack,
        };
        Ok(Self {
            module: module.clone(),
            model: config.reconvergence.unwrap_or(default),
            warp_size: module.warp_size,
            config,
            image: image.clone(),
            addresses: addresses.clone(),
            block_size: costs::block_size(functions(), warps, layout.shared_bytes),
            layout,
        })
    }

    pub fn function(&self) -> &Function {
        self.module.function(self.config.kernel)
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

    /// All its instructions, by program counter.
    pub fn code(&self) -> impl Iterator<Item = &Instruction> {
        (0..self.code_len() as Pc).map(|pc| self.instruction(pc))
    }

    /// Whether the instruction may be waiting for another thread's write.
    pub fn polls(&self, pc: Pc) -> bool {
        matches!(self.image.sites[pc as usize].kind, Kind::Poll { .. })
    }

    /// Whether it can call `malloc` or `free`.
    pub fn uses_heap(&self) -> bool {
        self.image.uses_heap
    }

    pub fn line(&self, pc: Pc) -> u32 {
        self.module.sources.line(self.instruction(pc).span)
    }

    /// Where a reader finds an instruction: at the line that it was compiled from, if that was read.
    pub fn shown_span(&self, pc: Pc) -> Span {
        let span = self.instruction(pc).span;
        self.module.sources.origin(span).unwrap_or(span)
    }

    pub fn shown_line(&self, pc: Pc) -> u32 {
        self.module.sources.line(self.shown_span(pc))
    }

    /// Whether an instruction is in a function of the toolkit's headers.
    pub fn is_library(&self, pc: Pc) -> bool {
        self.module.function(self.site(pc).0).is_library
    }

    /// An instruction, or the innermost of the user's `calls` that led to it if it is in a library.
    pub fn user_pc(&self, pc: Pc, mut calls: impl DoubleEndedIterator<Item = Pc>) -> Pc {
        if !self.is_library(pc) {
            return pc;
        }
        calls.rfind(|&call| !self.is_library(call)).unwrap_or(pc)
    }

    /// `None` for a library's kernel, whose names would tell the user too little to compile it for.
    pub fn source_info(&self) -> Option<&DebugInfo> {
        (!self.function().is_library).then(|| self.module.source_info())
    }

    /// The buffers that hold its module's global and const variables.
    pub fn variable_buffers(&self) -> impl Iterator<Item = BufferId> {
        let variables = (0..self.module.variables.len() as u32).map(crate::ir::VariableId);
        variables.filter_map(|id| self.addresses.buffer(id))
    }

    pub fn blocks(&self) -> u64 {
        self.config.grid.iter().map(|&size| u64::from(size)).product()
    }

    pub fn threads_per_block(&self) -> u32 {
        self.config.block.iter().product()
    }

    pub fn warps_per_block(&self) -> usize {
        self.warp_size.warps(self.threads_per_block().into()) as usize
    }

    /// How many threads a warp starts with: fewer than its lanes, if it is a block's last.
    pub fn threads_of(&self, warp: usize) -> usize {
        let lanes = self.warp_size.lanes();
        lanes.min(self.threads_per_block() as usize - warp * lanes)
    }

    pub fn rules(&self) -> Rules {
        Rules { warp_size: self.warp_size, first: self.config.first, shuffle: self.config.shuffle }
    }

    /// The block that starts after so many others.
    #[inline]
    pub fn block_at(&self, position: u64) -> u64 {
        self.block_order().map_or(position, |order| order.at(position))
    }

    /// The inverse of [`Self::block_at`].
    pub fn position_of(&self, block: u64) -> u64 {
        self.block_order().map_or(block, |order| order.position_of(block))
    }

    #[inline]
    fn block_order(&self) -> Option<Permutation> {
        self.config.shuffle.map(|seed| Permutation { key: mix(&[seed]), count: self.blocks() })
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
        self.layout.addresses.get(&array).map_or(0, |&address| short_slot(address as u32).1 as u32)
    }

    pub fn block_index(&self, linear: u64) -> [u32; 3] {
        unflatten(linear, self.config.grid)
    }

    pub fn thread_index(&self, warp: usize, lane: usize) -> [u32; 3] {
        unflatten((warp * self.warp_size.lanes() + lane) as u64, self.config.block)
    }
}

fn unflatten(linear: u64, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let width = u64::from(width);
    let height = u64::from(height);
    if linear < width {
        return [linear as u32, 0, 0];
    }
    [linear % width, linear / width % height, linear / width / height].map(|axis| axis as u32)
}

impl Linked {
    pub fn block_name(&self, block: u64) -> String {
        format!("block {}", show_axes(self.block_index(block), self.config.grid))
    }

    /// `block 3, thread 232`.
    pub fn thread_name(&self, Thread { block, warp, lane }: Thread) -> String {
        format!(
            "{}, thread {}",
            self.block_name(block),
            show_axes(self.thread_index(warp, lane), self.config.block)
        )
    }

    /// ` (kernel.cu:12)`, if that is a line that cannot be shown.
    pub fn origin_suffix(&self, pc: Pc) -> String {
        self.module
            .origin(self.instruction(pc))
            .filter(|_| self.shown_span(pc) == self.instruction(pc).span)
            .map_or(String::new(), |origin| format!(" ({origin})"))
    }

    pub fn place(&self, pc: Pc, thread: Thread) -> Place {
        let instruction = self.instruction(pc);
        Place {
            file: self.module.sources.file(instruction.span).name.clone(),
            line: self.line(pc),
            origin: self.module.origin(instruction),
            block: Some(self.block_index(thread.block)),
            thread: Some(self.thread_index(thread.warp, thread.lane)),
        }
    }

    /// Moves a finding about an instruction to a call that it is under.
    pub fn move_to_call(&self, finding: &mut Finding, pc: Pc, call: Pc) {
        let (from, to) = (self.instruction(pc).span, self.instruction(call).span);
        if let Some(thread) =
            finding.occasion.thread.filter(|_| finding.diagnostic.span() == Some(from))
        {
            finding.place = self.place(call, thread);
        }
        let labels = finding.diagnostic.labels.iter_mut();
        labels.filter(|(span, _)| *span == from).for_each(|(span, _)| *span = to);
    }

    /// A finding about what one thread did at one instruction.
    #[cold]
    pub fn finding(
        &self,
        kind: FindingKind,
        pc: Pc,
        thread: Thread,
        message: String,
    ) -> Box<Finding> {
        let label = self.thread_name(thread) + &self.origin_suffix(pc);
        let diagnostic = Diagnostic::new(message).label(self.instruction(pc).span, label);
        Box::new(Finding {
            place: self.place(pc, thread),
            occasion: Occasion { thread: Some(thread), ..Occasion::default() },
            ..Finding::new(kind, diagnostic, &self.module.sources)
        })
    }
}

/// An index with as many axes as its shape uses.
fn show_axes([x, y, z]: [u32; 3], shape: [u32; 3]) -> String {
    match shape {
        [_, 1, 1] => x.to_string(),
        [_, _, 1] => format!("({x},{y})"),
        _ => format!("({x},{y},{z})"),
    }
}
