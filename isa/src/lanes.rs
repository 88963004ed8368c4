//! The loops that turn one lane's arithmetic into a warp's.

use std::marker::PhantomData;
use std::sync::Arc;

pub use crate::binding::*;
use crate::operands::Places;
pub use crate::rows::*;
use crate::{Type, simd};

/// What an integer result is of the operands, each extended by its type, where that may be linear.
/// The result wraps round at its own width. It lets address arithmetic be folded into the access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algebra {
    /// They are added up, if there is more than one.
    Sum,
    /// The first minus the second.
    Difference,
    /// The first times the second, plus any third.
    Product,
    /// The first, shifted left by the second.
    Shift,
}

/// What an instruction does to integers or predicates, where a loop may count with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// The sum, which wraps round.
    Add,
    /// The difference, which wraps round.
    Subtract,
    /// Whether the first operand lies in one of these places, seen from the second.
    Compare {
        /// It holds if the first is less.
        below: bool,
        /// It holds if they are equal.
        at: bool,
        /// It holds if the first is greater.
        above: bool,
    },
    /// Bit by bit.
    And,
    /// Bit by bit.
    Or,
    /// Bit by bit.
    Xor,
    /// Bit by bit.
    Not,
}

/// An instruction's work, before the rows of its operands are chosen.
#[derive(Clone)]
pub struct LaneFn {
    bind: Arc<dyn Fn(Binding) -> Bound + Send + Sync>,
    /// Whether it works on all lanes at once, so that a full mask is the cheapest.
    pub is_vector: bool,
    /// Its formula, if that is simple.
    pub algebra: Option<Algebra>,
    /// Its operator, if it has just one.
    pub operator: Option<Operator>,
}

impl LaneFn {
    /// Work that is compiled for each vector width.
    pub fn vector(work: impl LaneWork) -> Self {
        let work = Arc::new(work);
        let bind = Arc::new(move |binding| simd::bind(work.clone(), binding));
        Self { bind, is_vector: true, algebra: None, operator: None }
    }

    pub(crate) fn is(self, algebra: Algebra) -> Self {
        Self { algebra: Some(algebra), ..self }
    }

    pub(crate) fn applies(self, operator: Operator) -> Self {
        Self { operator: Some(operator), ..self }
    }

    /// The work, ready to be called.
    pub fn bind(&self, binding: Binding) -> Bound {
        (self.bind)(binding)
    }

    /// The work in these slots, with nothing to follow it.
    pub fn on(&self, slots: Slots) -> Bound {
        self.bind(Binding { places: Places::new(slots), also: 0, next: None })
    }
}

/// A Rust type that stands for the contents of a register.
pub trait Lane: Copy + Default + Send + Sync + 'static {
    /// What a row holds for one lane.
    type Bits: Copy + Default;
    /// The value that the bits stand for.
    fn from_row(bits: Self::Bits) -> Self;
    /// The inverse.
    fn to_row(self) -> Self::Bits;
    /// Every lane of an operand.
    fn row<'a>(operands: &'a Operands<'_>, operand: usize) -> &'a [Self::Bits; WARP];
    /// The same, to write.
    fn row_mut<'a>(operands: &'a mut Operands<'_>, operand: usize) -> &'a mut [Self::Bits; WARP];
}

macro_rules! lane {
    ($get:ident $set:ident $bits:ty: $($ty:ty, $from:expr, $to:expr;)*) => {$(
        impl Lane for $ty {
            type Bits = $bits;

            #[inline(always)]
            fn from_row(bits: $bits) -> Self {
                $from(bits)
            }

            #[inline(always)]
            fn to_row(self) -> $bits {
                $to(self)
            }

            #[inline(always)]
            fn row<'a>(operands: &'a Operands<'_>, operand: usize) -> &'a [$bits; WARP] {
                operands.$get(operand)
            }

            #[inline(always)]
            fn row_mut<'a>(operands: &'a mut Operands<'_>, operand: usize) -> &'a mut [$bits; WARP] {
                operands.$set(operand)
            }
        }
    )*};
}

lane! { narrow narrow_mut u32:
    bool, |bits| (bits as i32) < 0, |value| if value { u32::MAX } else { 0 };
    u8, |bits| bits as u8, u32::from;
    i8, |bits| bits as i8, |value| value as u32;
    u16, |bits| bits as u16, u32::from;
    i16, |bits| bits as i16, |value| value as u32;
    u32, u32::from, u32::from;
    i32, u32::cast_signed, i32::cast_unsigned;
    f32, f32::from_bits, f32::to_bits;
}

lane! { wide wide_mut u64:
    u64, u64::from, u64::from;
    i64, u64::cast_signed, i64::cast_unsigned;
    f64, f64::from_bits, f64::to_bits;
}

macro_rules! arity {
    ($(#[$doc:meta] $name:ident $work:ident($($input:ident $ty:ident $slot:literal),*);)*) => {$(
        struct $work<F, D, $($ty),*>(F, PhantomData<(D, $($ty),*)>);

        impl<F, D: Lane, $($ty: Lane),*> LaneWork for $work<F, D, $($ty),*>
        where
            F: Fn($($ty),*) -> D + Send + Sync + 'static,
        {
            #[inline(always)]
            fn run(&self, operands: &mut Operands<'_>, mask: Mask, _: &mut SharedMemory) {
                $(let $input = $ty::row(operands, $slot);)*
                let mut results = [D::Bits::default(); WARP];
                for (lane, result) in results.iter_mut().enumerate() {
                    *result = (self.0)($($ty::from_row($input[lane])),*).to_row();
                }
                blend(D::row_mut(operands, 0), results, mask);
            }
        }

        #[$doc]
        ///
        /// It is computed for idle lanes too, so it must not panic on any input.
        pub fn $name<D: Lane, $($ty: Lane),*>(
            lane: impl Fn($($ty),*) -> D + Send + Sync + 'static,
        ) -> LaneFn {
            LaneFn::vector($work(lane, PhantomData))
        }
    )*};
}

arity! {
    /// A vectorised function of one operand.
    unary Unary(a A 1);
    /// A vectorised function of two operands.
    binary Binary(a A 1, b B 2);
    /// A vectorised function of three operands.
    ternary Ternary(a A 1, b B 2, c C 3);
    /// A vectorised function of four operands.
    quaternary Quaternary(a A 1, b B 2, c C 3, e E 4);
}

impl<F: Fn(&mut Rows<'_>, &Slots, Mask) + Send + Sync + 'static> LaneWork for F {
    fn run(&self, operands: &mut Operands<'_>, mask: Mask, _: &mut SharedMemory) {
        let (mut rows, slots) = operands.slots();
        self(&mut rows, &slots, mask);
    }
}

/// A function of any operands, run one active lane at a time: slower than [`binary`] and its kin,
/// but far less code. Inputs come extended by their types' signedness, and predicates as 0 or 1.
pub fn scalar<const OUT: usize, const IN: usize>(
    writes: [Type; OUT],
    reads: [Type; IN],
    lane: impl Fn([u64; IN]) -> [u64; OUT] + Send + Sync + 'static,
) -> LaneFn {
    scalar_loop(writes, reads, Box::new(lane))
}

fn scalar_loop<const OUT: usize, const IN: usize>(
    writes: [Type; OUT],
    reads: [Type; IN],
    function: Box<dyn Fn([u64; IN]) -> [u64; OUT] + Send + Sync>,
) -> LaneFn {
    let work = Arc::new(move |rows: &mut Rows<'_>, slots: &Slots, mask| {
        let inputs: [Values; IN] = std::array::from_fn(|i| rows.values(slots[OUT + i], reads[i]));
        let mut outputs = [[0; WARP]; OUT];
        for lane in each(mask) {
            let results = function(std::array::from_fn(|i| inputs[i][lane]));
            for (output, result) in outputs.iter_mut().zip(results) {
                output[lane] = result;
            }
        }
        for (i, output) in outputs.iter().enumerate() {
            rows.set_values(slots[i], writes[i], output, mask);
        }
    });
    let bind = move |binding: Binding| -> Bound {
        let work = work.clone();
        Box::new(move |rows, mask, shared| binding.run(&*work, rows, mask, shared))
    };
    LaneFn { bind: Arc::new(bind), is_vector: false, algebra: None, operator: None }
}
