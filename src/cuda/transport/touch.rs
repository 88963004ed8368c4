//! What an instruction of the program was about to do to a protected page. A fault names only the
//! first byte, so the rest comes from decoding the instruction. Only x86-64 is known.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};

use super::link::Link;
use crate::base::number::from_bytes;

/// The most bytes that one instruction touches.
pub const WIDEST: u64 = 64;
const LONGEST_INSTRUCTION: usize = 15;

/// In the order in which Linux saves them for a signal's handler.
const SAVED: [Register; 17] = {
    use Register::*;
    [R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP]
};

pub struct Touch {
    pub addresses: Range<u64>,
    pub is_atomic: bool,
}

impl Touch {
    /// `registers` is where the program has those of the thread. This gives `None` for an instruction
    /// whose bytes depend on more than its address, as under a mask.
    pub fn decode(link: &mut Link, registers: u64) -> Option<Self> {
        let saved = link.read_vec(registers, 8 * SAVED.len())?;
        let value = |register: Register| match register.is_segment_register() {
            true => Some(0),
            false => Some(from_bytes(saved.chunks(8).zip(SAVED).find(|it| it.1 == register)?.0)),
        };
        let at = value(Register::RIP)?;
        let code = link.read_vec(at, LONGEST_INSTRUCTION)?;
        let instruction = Decoder::with_ip(64, &code, at, DecoderOptions::NONE).decode();
        let is_masked = instruction.op_mask() != Register::None
            || matches!(
                instruction.mnemonic(),
                Mnemonic::Vmaskmovps
                    | Mnemonic::Vmaskmovpd
                    | Mnemonic::Vpmaskmovd
                    | Mnemonic::Vpmaskmovq
            );
        let operand =
            instruction.op_kinds().position(|kind| kind == OpKind::Memory && !is_masked)?;
        let start =
            instruction.virtual_address(operand as u32, 0, |register, _, _| value(register))?;
        Some(Self {
            addresses: start..start.checked_add(instruction.memory_size().size() as u64)?,
            is_atomic: instruction.has_lock_prefix() || instruction.mnemonic() == Mnemonic::Xchg,
        })
    }
}
