//! The opcodes that integers and floats share. Their semantics are in `integer` and `floats`.

use super::{Definition, Group, floats, integer};
use crate::Opcode;

pub const GROUP: Group = Group {
    title: "Arithmetic",
    definitions: &[
        Definition {
            opcode: Opcode::Add,
            syntax: "add.int d, a, b\nadd.{u16x2,s16x2} d, a, b\nadd.sat.s32 d, a, b\nadd.cc.{u32,s32,u64,s64} d, a, b\nadd{.rnd}{.ftz}{.sat}.{f32,f64} d, a, b\nadd{.rn}{.ftz}{.sat}.half d, a, b\nadd{.rnd}{.ftz}.f32x2 d, a, b\nadd{.rnd}{.sat}.f32.{f16,bf16} d, a, b",
            summary: "`d = a + b`. Integers wrap around, and `.cc` writes the carry flag.",
            example: "add.u32 %d, %a, %b;",
            mini: true,
            decode: |s| if s.is_float() { floats::add(s) } else { integer::add(s) },
        },
        Definition {
            opcode: Opcode::Sub,
            syntax: "sub.int d, a, b\nsub.sat.s32 d, a, b\nsub.cc.{u32,s32,u64,s64} d, a, b\nsub{.rnd}{.ftz}{.sat}.{f32,f64} d, a, b\nsub{.rn}{.ftz}{.sat}.half d, a, b\nsub{.rnd}{.ftz}.f32x2 d, a, b\nsub{.rnd}{.sat}.f32.{f16,bf16} d, a, b",
            summary: "`d = a - b`. With `.cc`, the carry flag is set when nothing was borrowed.",
            example: "sub.f32 %d, %a, %b;",
            mini: true,
            decode: |s| if s.is_float() { floats::sub(s) } else { integer::sub(s) },
        },
        Definition {
            opcode: Opcode::Mul,
            syntax: "mul.{lo,hi,wide}.int d, a, b\nmul{.rnd}{.ftz}{.sat}.{f32,f64} d, a, b\nmul{.rn}{.ftz}{.sat}.half d, a, b\nmul{.rnd}{.ftz}.f32x2 d, a, b",
            summary: "`d = a * b`. Of an integer product, `.lo` keeps the low half, `.hi` the high half and `.wide` both. A float `mul` is never fused with an `add`.",
            example: "mul.u32 %d, %a, %b;",
            mini: true,
            decode: |s| if s.is_float() { floats::mul(s) } else { integer::mul(s) },
        },
        Definition {
            opcode: Opcode::Mad,
            syntax: "mad.{lo,hi,wide}.int d, a, b, c\nmad.hi.sat.s32 d, a, b, c\nmad.{lo,hi}.cc.{u32,s32,u64,s64} d, a, b, c\nmad.rnd{.ftz}{.sat}.{f32,f64} d, a, b, c",
            summary: "`d = a * b + c`. The product is that of `mul`; for floats it is `fma`.",
            example: "mad.u32 %i, %ctaid.x, %ntid.x, %tid.x;",
            mini: true,
            decode: |s| if s.is_float() { floats::fma(s) } else { integer::mad(s) },
        },
        Definition {
            opcode: Opcode::Fma,
            syntax: "fma.rnd{.ftz}{.sat}.{f32,f64} d, a, b, c\nfma.rn{.ftz}{.sat,.relu}.half d, a, b, c\nfma.rnd{.ftz}.f32x2 d, a, b, c\nfma.rnd{.sat}.f32.{f16,bf16} d, a, b, c",
            summary: "`d = a * b + c` on floats, rounded once. An `.f32x2` is two floats in a `.b64`. With two types, here and in `add` and `sub`, the last operand and the result are `.f32`.",
            example: "fma.f32 %d, %a, %b, %c;",
            mini: true,
            decode: floats::fma,
        },
        Definition {
            opcode: Opcode::Div,
            syntax: "div.int d, a, b\ndiv.rnd{.ftz}.{f32,f64} d, a, b\ndiv.{approx,full}{.ftz}.f32 d, a, b",
            summary: "`d = a / b`. Integers round towards zero, and dividing one by zero sets every bit.",
            example: "div.f32 %d, %a, %b;",
            mini: true,
            decode: |s| if s.is_float() { floats::div(s) } else { integer::div(s) },
        },
        Definition {
            opcode: Opcode::Rem,
            syntax: "rem.int d, a, b",
            summary: "The remainder of `a / b`, with the sign of `a`. A zero `b` sets every bit.",
            example: "rem.u32 %d, %a, 3;",
            mini: true,
            decode: integer::rem,
        },
        Definition {
            opcode: Opcode::Abs,
            syntax: "abs.{s16,s32,s64} d, a\nabs{.ftz}.{f32,f64,half} d, a",
            summary: "The absolute value.",
            example: "abs.s32 %d, %a;",
            mini: false,
            decode: |s| if s.is_float() { floats::abs(s) } else { integer::abs(s) },
        },
        Definition {
            opcode: Opcode::Neg,
            syntax: "neg.{s16,s32,s64} d, a\nneg{.ftz}.{f32,f64,half} d, a",
            summary: "`d = -a`.",
            example: "neg.f32 %d, %a;",
            mini: false,
            decode: |s| if s.is_float() { floats::neg(s) } else { integer::neg(s) },
        },
        Definition {
            opcode: Opcode::Min,
            syntax: "min.{int,u16x2,s16x2} d, a, b\nmin.relu.{s32,s16x2} d, a, b\nmin{.ftz}{.NaN}{.xorsign.abs}.{f32,half} d, a, b\nmin.f64 d, a, b\nmin{.ftz}{.NaN}{.abs}.f32 d, a, b, c",
            summary: "The smaller of `a` and `b`. A NaN loses, unless `.NaN` is given. `.xorsign.abs` compares magnitudes and gives the sign of `a * b`.",
            example: "min.s32 %d, %a, %b;",
            mini: true,
            decode: |s| {
                if s.is_float() { floats::extreme(s, false) } else { integer::extreme(s, false) }
            },
        },
        Definition {
            opcode: Opcode::Max,
            syntax: "max.{int,u16x2,s16x2} d, a, b\nmax.relu.{s32,s16x2} d, a, b\nmax{.ftz}{.NaN}{.xorsign.abs}.{f32,half} d, a, b\nmax.f64 d, a, b\nmax{.ftz}{.NaN}{.abs}.f32 d, a, b, c",
            summary: "The larger of `a` and `b`. The modifiers are those of `min`.",
            example: "max.f32 %d, %a, 0.0;",
            mini: true,
            decode: |s| {
                if s.is_float() { floats::extreme(s, true) } else { integer::extreme(s, true) }
            },
        },
    ],
};
