//! From a call's name and words to a typed value.

/// Declares an enum with a variant for each function, and its `decode`. The fields are the
/// function's first arguments, in order. One of 32 bits is cut to that, as its upper half is junk.
macro_rules! calls {
    (enum $family:ident { $($($name:literal)|+ => $variant:ident { $($field:ident: $ty:ty),* $(,)? }),* $(,)? }) => {
        enum $family {
            $($variant { $($field: $ty),* }),*
        }

        impl $family {
            /// `None` for a function of another family.
            fn decode(name: &str, words: &[u64]) -> Option<Self> {
                let mut words = words.iter().copied();
                match name {
                    $($($name)|+ => Some(Self::$variant { $($field: words.next()? as $ty),* }),)*
                    _ => None,
                }
            }
        }
    };
}

pub(super) use calls;
