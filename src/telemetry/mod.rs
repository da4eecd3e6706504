//! Sampling, rates and bounded history.

pub mod counters;
mod history;
mod meter;
mod source;

pub use history::History;
pub use meter::{Meter, Traffic};
