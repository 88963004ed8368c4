//! What is made of the timing model's figures and cycles: tables, timelines and sweeps.

mod axis;
mod perfetto;
mod plot;
mod sweep;
mod text;
mod timeline;

pub use axis::{Axis, steps_for_any_value};
pub use perfetto::Perfetto;
pub use sweep::{Row, Sweep};
pub use text::{occupancy_table, summary};
pub use timeline::{Filter, Timeline};
