//! Matrix loads, stores and products.

use std::sync::Arc;

use super::{Definition, Group};
use crate::Space::{Generic, Global, Shared};
use crate::Type::{B16, B32, U32};
use crate::float::{Format, Rounding};
use crate::lanes::per_lane;
use crate::spelling::{Decoded, Spelling, invalid};
use crate::tensor::{Dimensions, Dot, Element, Layout, Matrix, Product};
use crate::{
    Action, Collective, Exchange, Fragment, MatrixRows, Members, Opcode, Refusal, Role, Semantics,
    Unit,
};

pub const GROUP: Group = Group {
    title: "Matrices",
    definitions: &[
        Definition {
            opcode: Opcode::LdMatrix,
            syntax: "ldmatrix.sync.aligned.m8n8.{x1,x2,x4}{.trans}{.shared}.b16 {d, ...}, [row]",
            summary: "Loads 8x8 matrices from shared memory, one to a register. Each group of eight lanes gives the addresses of one matrix's rows.",
            example: "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%d, %e}, [%address];",
            mini: false,
            decode: |s| rows(s, true),
        },
        Definition {
            opcode: Opcode::StMatrix,
            syntax: "stmatrix.sync.aligned.m8n8.{x1,x2,x4}{.trans}{.shared}.b16 [row], {a, ...}",
            summary: "The reverse of `ldmatrix`.",
            example: "stmatrix.sync.aligned.m8n8.x2.shared.b16 [%address], {%a, %b};",
            mini: false,
            decode: |s| rows(s, false),
        },
        Definition {
            opcode: Opcode::MovMatrix,
            syntax: "movmatrix.sync.aligned.m8n8.trans.b16 d, a",
            summary: "Transposes an 8x8 matrix that is spread over the warp.",
            example: "movmatrix.sync.aligned.m8n8.trans.b16 %d, %a;",
            mini: false,
            decode: movmatrix,
        },
        Definition {
            opcode: Opcode::Mma,
            syntax: "mma.sync.aligned.shape.row.col.dtype.atype.btype.ctype {d, ...}, {a, ...}, {b, ...}, {c, ...}\n  f16 into f16 or f32; bf16 into f32    m16n8k8 m16n8k16\n  f16, with any of .row and .col        m8n8k4\n  tf32 into f32                         m16n8k4 m16n8k8\n  e4m3, e5m2 into f16 or f32            m16n8k16 m16n8k32\n  f64 {.rnd}                            m8n8k4 m16n8k4 m16n8k8 m16n8k16\n  s8, u8 into s32 {.satfinite}          m8n8k16 m16n8k16 m16n8k32\n  s4, u4 into s32 {.satfinite}          m8n8k32 m16n8k32 m16n8k64\n  b1 into s32 .{and,xor}.popc           m8n8k128 m16n8k128 m16n8k256",
            summary: "`D = A * B + C` on matrices that are spread over the warp. Floats narrower than `.f64` are summed as on Hopper: the exact products and `C` are aligned to their largest exponent, cut off 25 bits below it and added, and the sum is rounded to zero (`.f32`) or to nearest (`.f16`).",
            example: "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%d, %e}, {%a}, {%b}, {%c, %f};",
            mini: false,
            decode: mma,
        },
        Definition {
            opcode: Opcode::Wmma,
            syntax: "wmma.load.{a,b,c}.sync.aligned.{row,col}.shape{.space}.type {d, ...}, [address] {, stride}\nwmma.store.d.sync.aligned.{row,col}.shape{.space}.type [address], {a, ...} {, stride}\nwmma.mma.sync.aligned.{row,col}.{row,col}.shape.dtype{.atype.btype}.ctype {d, ...}, {a, ...}, {b, ...}, {c, ...}\n  f16 (unnamed), bf16, s8, u8    m16n16k16 m32n8k16 m8n32k16\n  tf32                           m16n16k8\n  f64                            m8n8k4",
            summary: "Loads, multiplies and stores matrix fragments. PTX leaves their layout open; this is Hopper's. The arithmetic is that of `mma`.",
            example: "wmma.load.a.sync.aligned.row.m16n16k16.global.s8 {%d, %e}, [%address], 16;",
            mini: false,
            decode: wmma,
        },
    ],
};

/// Takes the words that say that the whole warp runs an instruction together.
fn converged(s: &mut Spelling<'_>) -> Result<(), Refusal> {
    s.one_of(&["sync"])?;
    s.flag("aligned");
    Ok(())
}

fn whole_warp(unit: Unit, roles: impl Into<Vec<Role>>, exchange: Exchange) -> Decoded {
    let collective =
        Collective { members: Members::Warp, exchange, source: None, orders_memory: false };
    Ok(Semantics::new(unit, roles, Action::Collective(collective)))
}

fn rows(s: &mut Spelling<'_>, loads: bool) -> Decoded {
    converged(s)?;
    s.one_of(&["m8n8"])?;
    s.ty(&[B16])?;
    let count = s.one_from(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
    let address = Role::Address(s.space(&[Generic, Shared])?);
    let rows = if s.flag("trans") {
        MatrixRows { position: |lane, half| (lane % 4 * 2 + half, lane / 4) }
    } else {
        MatrixRows { position: |lane, half| (lane / 4, lane % 4 * 2 + half) }
    };
    let roles = if loads {
        [Role::write(B32).times(count), address]
    } else {
        [address, Role::read(B32).times(count)]
    };
    Ok(Semantics::new(Unit::Memory, roles, Action::MatrixRows(rows)))
}

fn movmatrix(s: &mut Spelling<'_>) -> Decoded {
    converged(s)?;
    s.one_of(&["m8n8"])?;
    s.one_of(&["trans"])?;
    s.ty(&[B16])?;
    let exchange: Exchange = Arc::new(|reads, _, writes| {
        let at = |row: usize, column: usize| {
            reads[0][row * 4 + column / 2] >> (column % 2 * 16) & 0xffff
        };
        writes[0] =
            per_lane(|lane| at(lane % 4 * 2 + 1, lane / 4) << 16 | at(lane % 4 * 2, lane / 4));
    });
    whole_warp(Unit::Shuffle, [Role::write(B32), Role::read(B32)], exchange)
}

fn element(s: &mut Spelling<'_>) -> Result<Element, Refusal> {
    s.one_from(Element::NAMES)
}

fn by_rows(s: &mut Spelling<'_>) -> Result<bool, Refusal> {
    s.one_from(&[("row", true), ("col", false)])
}

fn dimensions(s: &mut Spelling<'_>, shapes: &[&'static str]) -> Result<Dimensions, Refusal> {
    if shapes.is_empty() {
        return invalid(format!("`{}` has no such matrix of this type", s.opcode));
    }
    Ok(Dimensions::parse(s.one_of(shapes)?).expect("the tables hold shapes"))
}

/// Takes the modifiers of the arithmetic, and checks that the types go together.
fn dot(s: &mut Spelling<'_>, [a, b, c, d]: [Element; 4]) -> Result<Dot, Refusal> {
    use Element::{Float, Integer};
    const EIGHT_BITS: [Format; 2] = [Format::E4M3, Format::E5M2];
    let accumulators = [c, d].iter().all(|element| [Element::F16, Element::F32].contains(element));
    Ok(match (a, b, c, d) {
        (Element::F64, Element::F64, Element::F64, Element::F64) => {
            Dot::Double(s.any_from(Rounding::TO_FLOAT).unwrap_or(Rounding::Nearest))
        }
        (Element::F16, Element::F16, Float(c), Float(d)) if accumulators => {
            Dot::Fused { block: 16, c, d }
        }
        (Float(Format::BF16 | Format::TF32), _, Element::F32, Element::F32) if a == b => {
            let block = if a.bits() == 16 {
                16
            } else if s.opcode == Opcode::Mma {
                8
            } else {
                4
            };
            Dot::Fused { block, c: Format::F32, d: Format::F32 }
        }
        (Float(a), Float(b), Float(c), Float(d))
            if accumulators && c == d && EIGHT_BITS.contains(&a) && EIGHT_BITS.contains(&b) =>
        {
            Dot::Widened(d)
        }
        (Integer { bits: 1, .. }, _, Element::S32, Element::S32) if a == b => {
            s.one_of(&["popc"])?;
            Dot::Integer { saturates: false, xor: s.one_of(&["and", "xor"])? == "xor" }
        }
        (Integer { .. }, Integer { .. }, Element::S32, Element::S32) if a.bits() == b.bits() => {
            Dot::Integer { saturates: s.flag("satfinite"), xor: false }
        }
        _ => {
            return invalid(format!("`{}` cannot multiply and add these types together", s.opcode));
        }
    })
}

fn product(product: Product) -> Decoded {
    let [a, b, c, d] = &product.layouts;
    let read = |layout: &Layout| Role::read(layout.element.register()).times(layout.registers);
    let roles = [Role::write(d.element.register()).times(d.registers), read(a), read(b), read(c)];
    whole_warp(Unit::Tensor, roles, Arc::new(move |reads, _, writes| product.run(reads, writes)))
}

fn mma(s: &mut Spelling<'_>) -> Decoded {
    use Matrix::{A, B, C};
    converged(s)?;
    let d = element(s)?;
    let a = element(s)?;
    let b = element(s)?;
    let c = element(s)?;
    let dot = dot(s, [a, b, c, d])?;
    let dimensions = dimensions(
        s,
        match (a, a.bits()) {
            (Element::F16, _) => &["m8n8k4", "m16n8k8", "m16n8k16"],
            (Element::Float(_), 8) => &["m16n8k16", "m16n8k32"],
            (Element::Float(_), 16) => &["m16n8k8", "m16n8k16"],
            (Element::Float(_), 32) => &["m16n8k4", "m16n8k8"],
            (_, 64) => &["m8n8k4", "m16n8k4", "m16n8k8", "m16n8k16"],
            (_, 8) => &["m8n8k16", "m16n8k16", "m16n8k32"],
            (_, 4) => &["m8n8k32", "m16n8k32", "m16n8k64"],
            (_, 1) => &["m8n8k128", "m16n8k128", "m16n8k256"],
            _ => &[],
        },
    )?;
    let a_by_line = by_rows(s)?;
    let b_by_line = !by_rows(s)?;
    if let (Dot::Fused { c: from, d: to, .. }, 8) = (dot, dimensions.m) {
        let layouts = [(A, a, a_by_line), (B, b, b_by_line), (C, c, true), (C, d, true)]
            .map(|(matrix, element, by_line)| Layout::quad_pairs(matrix, element, by_line));
        return product(Product { layouts, dimensions, dot: Dot::Single { c: from, d: to } });
    }
    if !(a_by_line && b_by_line && c == d) {
        return invalid("this shape of `mma` needs `.row.col`, and one type for C and D");
    }
    let layouts = [(A, a), (B, b), (C, c), (C, d)]
        .map(|(matrix, element)| Layout::tiled(matrix, dimensions, element));
    product(Product { layouts, dimensions, dot })
}

fn wmma(s: &mut Spelling<'_>) -> Decoded {
    converged(s)?;
    match s.one_of(&["load", "store", "mma"])? {
        "load" => s
            .one_from(&[("a", Matrix::A), ("b", Matrix::B), ("c", Matrix::C)])
            .and_then(|matrix| transfer(s, matrix, true)),
        "store" => s.one_of(&["d"]).and_then(|_| transfer(s, Matrix::C, false)),
        _ => fragment_product(s),
    }
}

fn fragment_shapes(matrix: Matrix, element: Element) -> &'static [&'static str] {
    const USUAL: &[&str] = &["m16n16k16", "m32n8k16", "m8n32k16"];
    match (matrix == Matrix::C, element) {
        (_, Element::F64) => &["m8n8k4"],
        (true, Element::F32) => &["m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8"],
        (false, Element::Float(Format::TF32)) => &["m16n16k8"],
        (_, Element::F16) | (true, Element::S32) => USUAL,
        (false, Element::Float(Format::BF16) | Element::Integer { bits: 8, .. }) => USUAL,
        _ => &[],
    }
}

fn fragment(matrix: Matrix, dimensions: Dimensions, element: Element) -> Layout {
    let mut layout = Layout::tiled(matrix, dimensions, element);
    // Volta needed eight registers for an `f16` factor, and PTX has kept that number.
    if element == Element::F16 && matrix != Matrix::C {
        layout.registers = 8;
    }
    layout
}

fn transfer(s: &mut Spelling<'_>, matrix: Matrix, loads: bool) -> Decoded {
    let element = element(s)?;
    let by_rows = by_rows(s)?;
    let dimensions @ Dimensions { m, n, k } = dimensions(s, fragment_shapes(matrix, element))?;
    let layout = fragment(matrix, dimensions, element);
    let address = Role::Address(s.space(&[Generic, Global, Shared])?);
    let mut roles = if loads {
        vec![Role::write(element.register()).times(layout.registers), address]
    } else {
        vec![address, Role::read(element.register()).times(layout.registers)]
    };
    let has_stride = s.shapes.len() > 2;
    roles.extend(has_stride.then_some(Role::read(U32)));
    let (rows, columns) = match matrix {
        Matrix::A => (m, k),
        Matrix::B => (k, n),
        Matrix::C => (m, n),
    };
    let by_line = by_rows != (matrix == Matrix::B);
    let position = |index| {
        let line = per_lane(|lane| layout.place(lane, index).0 as u8);
        let at = per_lane(|lane| layout.place(lane, index).1 as u8);
        if by_line { [line, at] } else { [at, line] }
    };
    let fragment = Fragment {
        element_bytes: element.bits() as u32 / 8,
        default_stride: (!has_stride).then_some(if by_rows { columns } else { rows } as u32),
        positions: (0..layout.registers * element.per_register()).map(position).collect(),
    };
    Ok(Semantics::new(Unit::Memory, roles, Action::Fragment(fragment)))
}

/// A fragment lies the same way in registers whether it was loaded by rows or by columns.
fn fragment_product(s: &mut Spelling<'_>) -> Decoded {
    use Matrix::{A, B, C};
    by_rows(s)?;
    by_rows(s)?;
    let d = element(s)?;
    let second = element(s)?;
    let (a, b, c) = match s.any_from(Element::NAMES) {
        Some(b) => (second, b, element(s)?),
        None => (Element::F16, Element::F16, second),
    };
    let dot = dot(s, [a, b, c, d])?;
    let dimensions = dimensions(s, fragment_shapes(A, a))?;
    let layouts = [(A, a), (B, b), (C, c), (C, d)]
        .map(|(matrix, element)| fragment(matrix, dimensions, element));
    product(Product { layouts, dimensions, dot })
}
