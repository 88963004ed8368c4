//! Which instruction a form is, and with which modifiers.

use std::fmt;

macro_rules! opcodes {
    ($($variant:ident $name:literal,)*) => {
        /// The word before the first dot. Each has one [`Definition`](crate::Definition).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Opcode {
            /// Every opcode.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// As it is written.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

opcodes! {
    Add "add", Sub "sub", Mul "mul", Mad "mad", Fma "fma", Div "div", Rem "rem", Abs "abs",
    Neg "neg", Min "min", Max "max",

    Addc "addc", Subc "subc", Madc "madc", Mul24 "mul24", Mad24 "mad24", Sad "sad", Dp4a "dp4a",
    Dp2a "dp2a",

    Sqrt "sqrt", Rcp "rcp", Rsqrt "rsqrt", Sin "sin", Cos "cos", Lg2 "lg2", Ex2 "ex2",
    Tanh "tanh", Copysign "copysign", Testp "testp",

    And "and", Or "or", Xor "xor", Not "not", Cnot "cnot", Lop3 "lop3", Shl "shl", Shr "shr",
    Shf "shf", Popc "popc", Clz "clz", Brev "brev", Bfind "bfind", Fns "fns", Bfe "bfe",
    Bfi "bfi", Bmsk "bmsk", Szext "szext", Prmt "prmt",

    Setp "setp", Set "set", Selp "selp", Slct "slct",

    Mov "mov", Cvt "cvt",

    Ld "ld", St "st", Ldu "ldu", Cvta "cvta", IsSpaceP "isspacep", Cp "cp", Prefetch "prefetch",
    Prefetchu "prefetchu", ApplyPriority "applypriority", Discard "discard",
    CreatePolicy "createpolicy", Alloca "alloca", StackSave "stacksave",
    StackRestore "stackrestore",

    Atom "atom", Red "red", Fence "fence", Membar "membar", Mbarrier "mbarrier",

    Bra "bra", Brx "brx", Call "call", Ret "ret", Exit "exit", Bar "bar", Barrier "barrier",
    Printf "printf", Assert "assert", Work "work", Trap "trap", Brkpt "brkpt", Nanosleep "nanosleep",
    GridDepControl "griddepcontrol", PmEvent "pmevent",

    Shfl "shfl", Vote "vote", ActiveMask "activemask", Match "match", Redux "redux",
    Elect "elect",

    LdMatrix "ldmatrix", StMatrix "stmatrix", MovMatrix "movmatrix", Mma "mma", Wmma "wmma",

    Vadd "vadd", Vsub "vsub", Vabsdiff "vabsdiff", Vmin "vmin", Vmax "vmax", Vshl "vshl",
    Vshr "vshr", Vmad "vmad", Vset "vset", Vadd2 "vadd2", Vsub2 "vsub2", Vavrg2 "vavrg2",
    Vabsdiff2 "vabsdiff2", Vmin2 "vmin2", Vmax2 "vmax2", Vset2 "vset2", Vadd4 "vadd4",
    Vsub4 "vsub4", Vavrg4 "vavrg4", Vabsdiff4 "vabsdiff4", Vmin4 "vmin4", Vmax4 "vmax4",
    Vset4 "vset4",
}

impl fmt::Display for Opcode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

/// The words after the opcode, types included. They are kept in the order that the definition
/// reads them, so `shfl.sync.idx.b32` and `shfl.idx.sync.b32` have equal modifiers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Modifiers(String);

impl Modifiers {
    pub(crate) fn push(&mut self, word: &str) {
        self.0.extend([word, "."]);
    }

    /// Whether this word, without its dot, is among them.
    pub fn has(&self, word: &str) -> bool {
        self.0.split('.').any(|own| own == word)
    }
}
