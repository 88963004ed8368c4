//! What can be made of a launch's events and counts. They are headless, and strangers to each other.

pub mod check;
pub mod compare;
pub mod profile;
pub mod trace;
