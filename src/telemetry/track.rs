//! One counter from read to read: wraps, resets, saturation and failures.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// So many bits, and it sticks at its maximum.
    Sticks(u32),
    /// 32 or 64 bits, which the kernel does not say.
    Wraps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Grew { by: u64, over: Duration },
    First,
    Reset,
    Saturated,
}

#[derive(Clone, Debug, Default)]
pub struct Track {
    last: Option<(Duration, u64)>,
    last_growth: u64,
    /// The value before a fall. One bad read of zero must not make the way back look like growth.
    fell_from: Option<u64>,
}

impl Track {
    const WRAP: u64 = 1 << 32;

    pub fn advance(&mut self, at: Duration, value: u64, width: Width) -> Step {
        let stuck = match width {
            Width::Sticks(bits) => value == (1 << bits) - 1,
            Width::Wraps => false,
        };
        let (last, fell_from) = (self.last.replace((at, value)), self.fell_from);
        // A narrow counter's last step counts. A wide one shows all ones when its device is gone.
        let last_step =
            matches!(width, Width::Sticks(..32)) && last.is_some_and(|(_, before)| before < value);
        if (stuck && !last_step) || value == u64::MAX {
            return Step::Saturated;
        }
        let Some((then, before)) = last.filter(|&(then, _)| at > then) else { return Step::First };
        let by = match value.checked_sub(before) {
            Some(0) => 0,
            Some(by) => {
                self.fell_from = None;
                if fell_from.is_some_and(|old| value >= old && old - before > self.likely()) {
                    return Step::Reset;
                }
                by
            }
            None if width == Width::Wraps
                && before < Self::WRAP
                && value + Self::WRAP - before <= self.likely() =>
            {
                value + Self::WRAP - before
            }
            None => {
                self.fell_from = Some(before);
                return Step::Reset;
            }
        };
        self.last_growth = by;
        Step::Grew { by, over: at.saturating_sub(then) }
    }

    /// A fall is a wrap only if the growth that it implies is in keeping with the last.
    fn likely(&self) -> u64 {
        self.last_growth.saturating_mul(2).saturating_add(1024)
    }
}

/// Leaves a failing read alone for longer each time: drivers log every firmware refusal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    failures: usize,
    until: Duration,
}

impl Backoff {
    const RESTS: [Duration; 3] = [Duration::from_secs(3), Duration::from_mins(1), Duration::from_mins(10)];

    pub fn is_resting(&self, now: Duration) -> bool {
        now < self.until
    }

    pub fn note(&mut self, now: Duration, failed: bool) {
        *self = if failed {
            Self { until: now + Self::RESTS[self.failures.min(2)], failures: self.failures + 1 }
        } else {
            Self::default()
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn growth(width: Width, values: &[u64]) -> Vec<Option<u64>> {
        let mut track = Track::default();
        let step = |(second, &value)| match track.advance(Duration::from_secs(second), value, width) {
            Step::Grew { by, .. } => Some(by),
            _ => None,
        };
        (1..).zip(values).map(step).skip(1).collect()
    }

    #[test]
    fn a_wrap_is_growth_and_a_reset_is_a_gap() {
        let top = Track::WRAP;
        assert_eq!(growth(Width::Wraps, &[top - 15_000, top - 5000, 5000]), [Some(10_000); 2]);
        assert_eq!(growth(Width::Wraps, &[4_000_000_000, 4_000_000_100, 0, 7]), [Some(100), None, Some(7)]);
    }

    #[test]
    fn a_counter_that_reads_zero_for_a_while_makes_no_spike() {
        let values = [9_000_000, 9_000_100, 0, 0, 9_000_400, 9_000_500];
        assert_eq!(growth(Width::Wraps, &values), [Some(100), None, Some(0), None, Some(100)]);
        assert_eq!(growth(Width::Wraps, &[5, u64::MAX, 6, 7]), [None, None, Some(1)]);
    }

    #[test]
    fn a_saturated_counter_is_unknown_and_not_zero() {
        assert_eq!(growth(Width::Sticks(8), &[250, 255, 255]), [Some(5), None]);
        assert_eq!(growth(Width::Sticks(32), &[250, u32::MAX.into(), u32::MAX.into()]), [None, None]);
    }

    #[test]
    fn a_read_that_keeps_failing_is_tried_eight_times_in_an_hour() {
        let mut backoff = Backoff::default();
        let tried = |now: &Duration| !backoff.is_resting(*now) && (backoff.note(*now, true), true).1;
        assert_eq!((0..3600).map(Duration::from_secs).filter(tried).count(), 8);
    }
}
