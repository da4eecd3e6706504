//! The clock of a run: when to report, and when to end.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use super::outcome::{Latency, Progress};
use crate::model::units::BitRate;

pub const REPORT_EVERY: Duration = Duration::from_millis(250);

pub struct Pace<'a> {
    duration: Duration,
    stop: &'a AtomicBool,
    report: &'a mut dyn FnMut(Progress),
    start: Instant,
    /// When the last report was made, and the bytes done by then.
    reported: (Instant, u64),
}

impl<'a> Pace<'a> {
    pub fn new(duration: Duration, stop: &'a AtomicBool, report: &'a mut dyn FnMut(Progress)) -> Self {
        let start = Instant::now();
        Self { duration, stop, report, start, reported: (start, 0) }
    }

    /// Called just before the first post, so that set-up is not timed.
    pub fn begin(&mut self) -> Instant {
        self.start = Instant::now();
        self.reported = (self.start, 0);
        self.start
    }

    pub fn was_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn is_over(&self, now: Instant) -> bool {
        now - self.start >= self.duration || self.was_stopped()
    }

    pub fn seconds(&self, now: Instant) -> f64 {
        (now - self.start).as_secs_f64()
    }

    /// Reports if it is time to; only then is `latency` asked.
    pub fn tick(&mut self, now: Instant, bytes: u64, latency: impl FnOnce() -> Option<Latency>) {
        let (then, before) = self.reported;
        if now - then >= REPORT_EVERY {
            let payload = BitRate((bytes - before) as f64 * 8.0 / (now - then).as_secs_f64());
            let progress = Progress { seconds: self.seconds(now), size: 0, payload, latency: latency() };
            (self.report)(progress);
            self.reported = (now, bytes);
        }
    }
}
