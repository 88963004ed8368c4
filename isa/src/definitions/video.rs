//! The video instructions, which CUDA's SIMD intrinsics compile to.

use super::bits::LIMITS;
use super::compare::{ORDERED, holds};
use super::{Definition, Group, lanewise};
use crate::Type::{self, S32, U32};
use crate::spelling::{Decoded, Spelling};
use crate::types::{field, saturate};
use crate::{Opcode, Refusal, Unit};

pub const GROUP: Group = Group {
    title: "Video",
    definitions: &[
        Definition {
            opcode: Opcode::Vadd,
            syntax: "vadd.dtype.atype.btype{.sat}{.add,.min,.max} d, a, b {, c}",
            summary: "`a + b`, without overflow before `.sat`. Each of the three types is `.u32` or `.s32`. A second operation combines the result with `c`. Where a result leaves 32 bits or types are mixed, the forms on whole words follow the PTX ISA; the code that NVIDIA's assembler makes for Hopper does not always. Selectors on operands, such as `%r.b0`, are not supported in any video instruction.",
            example: "vadd.s32.u32.s32.sat %d, %a, %b;",
            mini: false,
            decode: |s| whole(s, ADD),
        },
        Definition {
            opcode: Opcode::Vsub,
            syntax: "vsub.dtype.atype.btype{.sat}{.add,.min,.max} d, a, b {, c}",
            summary: "`a - b`, without overflow before `.sat`.",
            example: "vsub.s32.u32.s32.sat %d, %a, %b;",
            mini: false,
            decode: |s| whole(s, SUB),
        },
        Definition {
            opcode: Opcode::Vabsdiff,
            syntax: "vabsdiff.dtype.atype.btype{.sat}{.add,.min,.max} d, a, b {, c}",
            summary: "`abs(a - b)`, without overflow before `.sat`.",
            example: "vabsdiff.s32.u32.s32.sat %d, %a, %b;",
            mini: false,
            decode: |s| whole(s, DISTANCE),
        },
        Definition {
            opcode: Opcode::Vmin,
            syntax: "vmin.dtype.atype.btype{.sat}{.add,.min,.max} d, a, b {, c}",
            summary: "The smaller of `a` and `b`, without overflow before `.sat`.",
            example: "vmin.s32.u32.s32.sat %d, %a, %b;",
            mini: false,
            decode: |s| whole(s, i128::min),
        },
        Definition {
            opcode: Opcode::Vmax,
            syntax: "vmax.dtype.atype.btype{.sat}{.add,.min,.max} d, a, b {, c}",
            summary: "The larger of `a` and `b`, without overflow before `.sat`.",
            example: "vmax.s32.u32.s32.sat %d, %a, %b;",
            mini: false,
            decode: |s| whole(s, i128::max),
        },
        Definition {
            opcode: Opcode::Vshl,
            syntax: "vshl.dtype.atype.u32{.sat}.{wrap,clamp}{.add,.min,.max} d, a, b {, c}",
            summary: "Shifts left, in the manner of `vadd`.",
            example: "vshl.u32.u32.u32.clamp %d, %a, %b;",
            mini: false,
            decode: |s| shift(s, true),
        },
        Definition {
            opcode: Opcode::Vshr,
            syntax: "vshr.dtype.atype.u32{.sat}.{wrap,clamp}{.add,.min,.max} d, a, b {, c}",
            summary: "Shifts right, in the manner of `vadd`.",
            example: "vshr.u32.u32.u32.clamp %d, %a, %b;",
            mini: false,
            decode: |s| shift(s, false),
        },
        Definition {
            opcode: Opcode::Vmad,
            syntax: "vmad.dtype.atype.btype{.po}{.sat}{.shr7,.shr15} d, a, b, c",
            summary: "`a * b + c`, plus one with `.po`, then shifted and saturated.",
            example: "vmad.s32.s32.s32.sat %d, %a, %b, %c;",
            mini: false,
            decode: vmad,
        },
        Definition {
            opcode: Opcode::Vset,
            syntax: "vset.atype.btype.cmp{.add,.min,.max} d, a, b {, c}",
            summary: "1 if the comparison holds, and otherwise 0.",
            example: "vset.s32.u32.lt %d, %a, %b;",
            mini: false,
            decode: vset,
        },
        Definition {
            opcode: Opcode::Vadd2,
            syntax: "vadd2.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The sum in each half. With `.add`, `d` is the sum of those results and `c`.",
            example: "vadd2.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 16, ADD),
        },
        Definition {
            opcode: Opcode::Vsub2,
            syntax: "vsub2.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The difference in each half.",
            example: "vsub2.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 16, SUB),
        },
        Definition {
            opcode: Opcode::Vavrg2,
            syntax: "vavrg2.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The mean, rounded away from zero, in each half.",
            example: "vavrg2.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 16, MEAN),
        },
        Definition {
            opcode: Opcode::Vabsdiff2,
            syntax: "vabsdiff2.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The absolute difference in each half.",
            example: "vabsdiff2.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 16, DISTANCE),
        },
        Definition {
            opcode: Opcode::Vmin2,
            syntax: "vmin2.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The minimum in each half.",
            example: "vmin2.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 16, i128::min),
        },
        Definition {
            opcode: Opcode::Vmax2,
            syntax: "vmax2.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The maximum in each half.",
            example: "vmax2.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 16, i128::max),
        },
        Definition {
            opcode: Opcode::Vset2,
            syntax: "vset2.atype.btype.cmp{.add} d, a, b, c",
            summary: "1 or 0 in each half, by a comparison.",
            example: "vset2.u32.u32.lt %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed_set(s, 16),
        },
        Definition {
            opcode: Opcode::Vadd4,
            syntax: "vadd4.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The sum in each byte. With `.add`, `d` is the sum of those results and `c`.",
            example: "vadd4.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 8, ADD),
        },
        Definition {
            opcode: Opcode::Vsub4,
            syntax: "vsub4.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The difference in each byte.",
            example: "vsub4.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 8, SUB),
        },
        Definition {
            opcode: Opcode::Vavrg4,
            syntax: "vavrg4.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The mean, rounded away from zero, in each byte.",
            example: "vavrg4.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 8, MEAN),
        },
        Definition {
            opcode: Opcode::Vabsdiff4,
            syntax: "vabsdiff4.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The absolute difference in each byte.",
            example: "vabsdiff4.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 8, DISTANCE),
        },
        Definition {
            opcode: Opcode::Vmin4,
            syntax: "vmin4.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The minimum in each byte.",
            example: "vmin4.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 8, i128::min),
        },
        Definition {
            opcode: Opcode::Vmax4,
            syntax: "vmax4.dtype.atype.btype{.sat,.add} d, a, b, c",
            summary: "The maximum in each byte.",
            example: "vmax4.u32.u32.u32 %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed(s, 8, i128::max),
        },
        Definition {
            opcode: Opcode::Vset4,
            syntax: "vset4.atype.btype.cmp{.add} d, a, b, c",
            summary: "1 or 0 in each byte, by a comparison.",
            example: "vset4.u32.u32.lt %d, %a, %b, 0;",
            mini: false,
            decode: |s| packed_set(s, 8),
        },
    ],
};

type Operation = fn(i128, i128) -> i128;

const ADD: Operation = |a, b| a + b;
const SUB: Operation = |a, b| a - b;
const DISTANCE: Operation = |a, b| (a - b).abs();
const MEAN: Operation = |a, b| (a + b + i128::from(a + b >= 0)) >> 1;

fn word(s: &mut Spelling<'_>) -> Result<Type, Refusal> {
    s.ty(&[U32, S32])
}

fn whole(s: &mut Spelling<'_>, operation: Operation) -> Decoded {
    let types = [word(s)?, word(s)?, word(s)?];
    let sat = s.flag("sat");
    on_words(s, types, sat, operation)
}

fn shift(s: &mut Spelling<'_>, left: bool) -> Decoded {
    let types = [word(s)?, word(s)?, s.ty(&[U32])?];
    let sat = s.flag("sat");
    let limit = s.one_from(LIMITS)?;
    on_words(
        s,
        types,
        sat,
        move |a, b| if left { a << limit(b as u64) } else { a >> limit(b as u64) },
    )
}

fn vset(s: &mut Spelling<'_>) -> Decoded {
    let types = [U32, word(s)?, word(s)?];
    let outcomes = s.one_from(ORDERED)?;
    on_words(s, types, false, move |a, b| holds(outcomes, a, b).into())
}

fn on_words(
    s: &mut Spelling<'_>,
    [result, left, right]: [Type; 3],
    sat: bool,
    operation: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
) -> Decoded {
    let first = move |a, b| match operation(left.integer(a), right.integer(b)) {
        value if sat => result.saturate(value),
        value => value,
    };
    match s.any_from(&[("add", ADD), ("min", i128::min), ("max", i128::max)]) {
        None => lanewise(Unit::Integer, result, [left, right], move |[a, b]| first(a, b) as u64),
        Some(second) => lanewise(Unit::Integer, result, [left, right, result], move |[a, b, c]| {
            second(first(a, b), result.integer(c)) as u64
        }),
    }
}

fn vmad(s: &mut Spelling<'_>) -> Decoded {
    let result = word(s)?;
    let left = word(s)?;
    let right = word(s)?;
    let plus_one = s.flag("po");
    let sat = s.flag("sat");
    let shift = s.any_from(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
    let sum = if left == right { left } else { S32 };
    lanewise(Unit::Float, result, [left, right, result], move |[a, b, c]| {
        let value =
            (left.integer(a) * right.integer(b) + sum.integer(c) + i128::from(plus_one)) >> shift;
        (if sat { sum.saturate(value) } else { value }) as u64
    })
}

fn packed(s: &mut Spelling<'_>, width: u32, operation: Operation) -> Decoded {
    let types = [word(s)?, word(s)?, word(s)?];
    let sat = s.flag("sat");
    let accumulates = !sat && s.flag("add");
    on_fields(types, width, accumulates, move |a, b| match operation(a, b) {
        value if sat => saturate(value, width, types[0] == S32),
        value => value,
    })
}

fn packed_set(s: &mut Spelling<'_>, width: u32) -> Decoded {
    let types = [U32, word(s)?, word(s)?];
    let outcomes = s.one_from(ORDERED)?;
    on_fields(types, width, s.flag("add"), move |a, b| holds(outcomes, a, b).into())
}

fn on_fields(
    [result, left, right]: [Type; 3],
    width: u32,
    accumulates: bool,
    operation: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
) -> Decoded {
    lanewise(Unit::Integer, result, [left, right, result], move |[a, b, c]| {
        let at = |start: u32| {
            let read = |bits: u64, ty| field(bits >> start, width, ty == S32).into();
            operation(read(a, left), read(b, right)) as u64
        };
        let starts = (0..32).step_by(width as usize);
        if accumulates {
            starts.map(at).fold(c, u64::wrapping_add)
        } else {
            starts.map(|start| (at(start) & ((1 << width) - 1)) << start).sum()
        }
    })
}
