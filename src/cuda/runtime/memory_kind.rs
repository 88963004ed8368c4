//! The kinds of memory that CUDA knows of. Any other is pageable.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Managed,
    Pinned,
    /// Host memory that was pinned where it lay.
    Registered,
}
