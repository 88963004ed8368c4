//! The Rust types that buffers hold.

use warpstep_isa::Type;

use crate::base::number::{element_type, from_bytes};

pub(super) mod sealed {
    pub trait Sealed: Copy {
        const NAME: &str;
        fn to_raw(self) -> u64;
        fn from_raw(bits: u64) -> Self;
    }
}

/// A number that a buffer can hold: `u8` to `u64`, `i8` to `i64`, `f32` or `f64`.
pub trait Element: sealed::Sealed {}

macro_rules! elements {
    ($($element:ident as $bits:ident),*) => {$(
        impl Element for $element {}

        impl sealed::Sealed for $element {
            const NAME: &str = stringify!($element);

            fn to_raw(self) -> u64 {
                from_bytes(&self.to_le_bytes())
            }

            fn from_raw(bits: u64) -> Self {
                Self::from_le_bytes((bits as $bits).to_le_bytes())
            }
        }
    )*};
}

elements!(
    u8 as u8, u16 as u16, u32 as u32, u64 as u64, i8 as u8, i16 as u16, i32 as u32, i64 as u64,
    f32 as u32, f64 as u64
);

pub(super) fn type_of<T: Element>() -> Type {
    element_type(T::NAME).expect("every element is named as a buffer's type is")
}
