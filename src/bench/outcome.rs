//! What a benchmark reports, while it runs and at its end.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::spec::Spec;
use crate::model::{gid::GidEntry, units::BitRate};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::struct_field_names, reason = "the names carry the unit into JSON")]
pub struct Latency {
    pub min_us: f64,
    pub p50_us: f64,
    pub p99_us: f64,
    pub max_us: f64,
}

/// The interval since the previous report.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub seconds: f64,
    pub payload: BitRate,
    pub latency: Option<Latency>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    pub size: u64,
    /// Completed writes, or round trips.
    pub messages: u64,
    /// From the first post to the last completion.
    pub seconds: f64,
    pub latency: Option<Latency>,
}

impl Measured {
    pub fn messages_per_second(&self) -> f64 {
        if self.seconds > 0.0 { self.messages as f64 / self.seconds } else { 0.0 }
    }

    pub fn payload(&self) -> BitRate {
        BitRate(self.messages_per_second() * self.size as f64 * 8.0)
    }
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rate, prefix) = crate::model::units::scaled(self.messages_per_second());
        match self.latency {
            Some(latency) => write!(f, "p50 {:.2} µs, p99 {:.2} µs", latency.p50_us, latency.p99_us),
            None => write!(f, "{}, {rate}{prefix} messages/s", self.payload()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub spec: Spec,
    pub gid: Option<GidEntry>,
    pub path_mtu: u32,
    pub simulated: bool,
    pub cancelled: bool,
    pub measured: Measured,
}
