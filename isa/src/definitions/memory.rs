//! Loads and stores.
use super::Group;
pub const GROUP: Group = Group { title: "Memory", definitions: &[] };
