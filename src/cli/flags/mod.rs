//! The flags that several commands share.

pub mod cuda;
pub mod directives;
pub mod machine;
pub mod rules;
pub mod save;
