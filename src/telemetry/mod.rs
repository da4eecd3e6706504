//! Sampling, rates and bounded history.

mod history;
mod meter;
mod source;

pub use history::History;
pub use meter::{Meter, Traffic};
