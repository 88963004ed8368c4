//! How far an undefined operand spreads into a result.

use warpstep_isa::{Action, Opcode, Type};

use crate::ir::Instruction;

/// How an instruction's result depends on its reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Any,
    Copy,
    /// It rearranges bits, and may well drop the undefined ones: only all-undefined inputs count.
    Bits,
    /// Its result is as defined as its first read, if that is undefined throughout.
    Extract,
    Select,
    /// Predicate logic, in which a defined operand with this value settles the result.
    Settled(u64),
}

impl Rule {
    /// Every opcode is listed, so that a new one must be given its rule.
    pub fn of(instruction: &Instruction) -> Self {
        use Opcode::*;
        let on_predicates = instruction.reads.first().is_some_and(|read| read.ty == Type::Pred);
        match instruction.form.opcode {
            _ if matches!(instruction.action(), Action::Copy) => Self::Copy,
            Selp => Self::Select,
            And if on_predicates => Self::Settled(0),
            Or if on_predicates => Self::Settled(1),
            Mov | And | Or | Prmt | Bfi | Lop3 | Shf => Self::Bits,
            Cvt if instruction.reads.len() > 1 => Self::Bits,
            Cvt | Shl | Shr | Bfe => Self::Extract,
            Add | Sub | Mul | Mad | Fma | Div | Rem | Abs | Neg | Min | Max | Addc | Subc
            | Madc | Mul24 | Mad24 | Sad | Dp4a | Dp2a | Sqrt | Rcp | Rsqrt | Sin | Cos | Lg2
            | Ex2 | Tanh | Copysign | Testp | Xor | Not | Cnot | Popc | Clz | Brev | Bfind
            | Fns | Bmsk | Szext | Setp | Set | Slct | Vadd | Vsub | Vabsdiff | Vmin | Vmax
            | Vshl | Vshr | Vmad | Vset | Vadd2 | Vsub2 | Vavrg2 | Vabsdiff2 | Vmin2 | Vmax2
            | Vset2 | Vadd4 | Vsub4 | Vavrg4 | Vabsdiff4 | Vmin4 | Vmax4 | Vset4 => Self::Any,
            // Most of these do more than compute, and are followed by their action.
            Ld | St | Ldu | Cvta | IsSpaceP | Cp | Prefetch | Prefetchu | ApplyPriority
            | Alloca | StackSave | StackRestore | Mbarrier | Discard | CreatePolicy | Atom
            | Red | Fence | Membar | Bra | Brx | Call | Ret | Exit | Bar | Barrier | Printf
            | Assert | Work | Trap | Brkpt | Nanosleep | GridDepControl | PmEvent | Shfl | Vote
            | ActiveMask | Match | Redux | Elect | LdMatrix | StMatrix | MovMatrix | Mma | Wmma => {
                Self::Any
            }
        }
    }
}
