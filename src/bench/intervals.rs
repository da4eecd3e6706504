//! Turns a growing count into progress reports, and remembers the slowest of them.

use std::time::Duration;

use super::{
    outcome::{Latency, Progress},
    spec::Test,
};
use crate::model::units::BitRate;

pub const REPORT_EVERY: Duration = Duration::from_millis(250);

/// For one size. Times count from the start of the whole run.
pub struct Intervals {
    size: u64,
    bits_per_message: f64,
    reported: (Duration, u64),
    pub slowest: Option<Progress>,
}

impl Intervals {
    pub fn new(test: Test, size: u64, now: Duration) -> Self {
        let bits_per_message = size as f64 * if test.is_ping_pong() { 16.0 } else { 8.0 };
        Self { size, bits_per_message, reported: (now, 0), slowest: None }
    }

    pub fn is_due(&self, now: Duration) -> bool {
        now >= self.reported.0 + REPORT_EVERY
    }

    /// `returning` is the peer's own rate, in messages a second.
    pub fn close(
        &mut self,
        now: Duration,
        messages: u64,
        returning: f64,
        latency: Option<Latency>,
    ) -> Progress {
        let (then, before) = std::mem::replace(&mut self.reported, (now, messages));
        let rate = (messages - before) as f64 / now.saturating_sub(then).as_secs_f64() + returning;
        let payload = BitRate(rate * self.bits_per_message);
        let progress = Progress { seconds: now.as_secs_f64(), size: self.size, payload, latency };
        let is_slower = |slowest: Progress| match slowest.latency.zip(latency) {
            Some((slowest, now)) => now.p50_us > slowest.p50_us,
            None => payload < slowest.payload,
        };
        if self.slowest.is_none_or(is_slower) {
            self.slowest = Some(progress);
        }
        progress
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slowest_interval_is_kept() {
        let mut intervals = Intervals::new(Test::WriteBw, 125, Duration::ZERO);
        for (second, messages) in [(1, 100), (2, 110), (3, 300)] {
            intervals.close(Duration::from_secs(second), messages, 0.0, None);
        }
        let slowest = intervals.slowest.unwrap();
        assert_eq!((slowest.seconds, slowest.payload), (2.0, BitRate(10_000.0)));
    }
}
