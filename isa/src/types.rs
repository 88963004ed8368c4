//! Operand types and state spaces.

use std::fmt;

/// How the bits of a value are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// True or false.
    Predicate,
    /// Untyped bits, compatible with every other kind of the same width.
    Bits,
    /// An unsigned integer.
    Unsigned,
    /// A two's-complement integer.
    Signed,
    /// A floating-point number, or a pair of them.
    Float,
}

macro_rules! types {
    ($($variant:ident $name:literal $kind:ident $bits:literal,)*) => {
        /// A PTX type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Type {
            $(#[doc = concat!("`.", $name, "`")] $variant,)*
        }

        impl Type {
            /// The type with this name, written without its dot.
            pub fn parse(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name, without its dot.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// How the bits are read.
            #[inline(always)]
            pub fn kind(self) -> Kind {
                // The compiler moves a look-up out of a loop over lanes, but not a `match`.
                const KINDS: &[Kind] = &[$(Kind::$kind),*];
                KINDS[self as usize]
            }

            /// The width; both halves of a pair count.
            #[inline(always)]
            pub fn bits(self) -> u32 {
                const BITS: &[u8] = &[$($bits),*];
                BITS[self as usize].into()
            }
        }
    };
}

types! {
    Pred "pred" Predicate 1,
    B8 "b8" Bits 8,
    B16 "b16" Bits 16,
    B32 "b32" Bits 32,
    B64 "b64" Bits 64,
    U8 "u8" Unsigned 8,
    U16 "u16" Unsigned 16,
    U32 "u32" Unsigned 32,
    U64 "u64" Unsigned 64,
    S8 "s8" Signed 8,
    S16 "s16" Signed 16,
    S32 "s32" Signed 32,
    S64 "s64" Signed 64,
    U16x2 "u16x2" Unsigned 32,
    S16x2 "s16x2" Signed 32,
    F16 "f16" Float 16,
    F16x2 "f16x2" Float 32,
    Bf16 "bf16" Float 16,
    Bf16x2 "bf16x2" Float 32,
    Tf32 "tf32" Float 32,
    F32 "f32" Float 32,
    F64 "f64" Float 64,
    E4m3x2 "e4m3x2" Float 16,
    E5m2x2 "e5m2x2" Float 16,
}

impl Type {
    /// The size in memory.
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether a value takes two register rows.
    #[inline(always)]
    pub fn is_wide(self) -> bool {
        self.bits() == 64
    }

    /// The low bits of `value` that this type holds.
    #[inline(always)]
    pub fn truncate(self, value: u64) -> u64 {
        value & (u64::MAX >> (64 - self.bits()))
    }

    /// The low bits of `value`, extended to 64 by this type's signedness.
    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        let unused = 64 - self.bits();
        let kept = if self.kind() == Kind::Signed { u64::MAX } else { u64::MAX >> unused };
        ((value << unused) as i64 >> unused) as u64 & kept
    }

    /// The integer that the low bits of `value` stand for.
    pub(crate) fn integer(self, value: u64) -> i128 {
        match self.kind() {
            Kind::Signed => (self.extend(value) as i64).into(),
            _ => self.truncate(value).into(),
        }
    }

    /// The nearest integer that this type holds.
    pub(crate) fn saturate(self, value: i128) -> i128 {
        saturate(value, self.bits(), self.kind() == Kind::Signed)
    }

    /// The type of either half of a pair; any other type is its own element.
    pub(crate) fn element(self) -> Self {
        match self {
            Self::U16x2 => Self::U16,
            Self::S16x2 => Self::S16,
            Self::F16x2 => Self::F16,
            Self::Bf16x2 => Self::Bf16,
            other => other,
        }
    }

    /// Applies `function` to whole values, or to each half of pairs.
    pub(crate) fn elementwise<const N: usize>(
        self,
        values: [u64; N],
        function: impl Fn([u64; N]) -> u64,
    ) -> u64 {
        if self.element() == self {
            return function(values);
        }
        let half = |shift: u32| function(values.map(|value| value >> shift & 0xffff)) & 0xffff;
        half(16) << 16 | half(0)
    }
}

/// The nearest integer that fits in `bits`.
pub(crate) fn saturate(value: i128, bits: u32, signed: bool) -> i128 {
    let end = 1 << (bits - u32::from(signed));
    value.clamp(if signed { -end } else { 0 }, end - 1)
}

/// The integer in the low `bits` of `value`, which are at least one.
pub(crate) fn field(value: u64, bits: u32, signed: bool) -> i64 {
    let top = value << (64 - bits);
    let unused = 64 - bits;
    if signed { top as i64 >> unused } else { (top >> unused) as i64 }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Where an address points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    /// Any of the others; the address itself says which.
    Generic,
    /// Device memory.
    Global,
    /// One block's memory.
    Shared,
    /// One thread's memory.
    Local,
    /// Read-only module variables.
    Const,
    /// Kernel and function parameters.
    Param,
}

impl Space {
    /// The space with this name, written without its dot.
    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "local" => Self::Local,
            "const" => Self::Const,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }

    /// The name, without its dot.
    pub fn name(self) -> &'static str {
        match self {
            Self::Generic => "generic",
            Self::Global => "global",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Const => "const",
            Self::Param => "param",
        }
    }

    /// The generic address of this space's address 0. Global addresses are generic as they are;
    /// the other spaces have 32-bit addresses and a window each, far above every buffer.
    pub const fn window(self) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            other => (0x70 + other as u64) << 56,
        }
    }

    /// The space that a generic address points into.
    #[inline(always)]
    pub fn of(address: u64) -> Self {
        [Self::Shared, Self::Local, Self::Const, Self::Param]
            .into_iter()
            .find(|space| space.window() >> 32 == address >> 32)
            .unwrap_or(Self::Global)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Extends the low bits of a word to all 32, in a way that suits a vector loop.
#[derive(Clone, Copy, Debug)]
pub struct Extension {
    kept: u32,
    sign: u32,
}

impl Extension {
    /// For 1 to 32 bits.
    #[inline(always)]
    pub fn new(bits: u32, signed: bool) -> Self {
        Self { kept: u32::MAX >> (32 - bits), sign: u32::from(signed) << (bits - 1) }
    }

    /// As the type does, which keeps the whole word if it is wider.
    #[inline(always)]
    pub fn of(ty: Type) -> Self {
        Self::new(ty.bits().min(32), ty.kind() == Kind::Signed)
    }

    /// The extended word.
    #[inline(always)]
    pub fn apply(self, word: u32) -> u32 {
        (word & self.kept ^ self.sign).wrapping_sub(self.sign)
    }
}
