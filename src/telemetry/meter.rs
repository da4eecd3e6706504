//! Turns a port's counters into rates.

use std::time::Duration;

use super::source::{self, Counter, Counters};
use crate::{
    host::Host,
    model::{
        reading::{Reading, Reason, ReasonKind},
        units::{BitRate, PacketRate},
    },
    node::port::Port,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Traffic {
    pub sent: Reading<BitRate>,
    pub received: Reading<BitRate>,
    pub packets_sent: Reading<PacketRate>,
    pub packets_received: Reading<PacketRate>,
}

/// A counter whose read fails is left alone this long: drivers log every firmware refusal.
const REST_AFTER_FAILURE: Duration = Duration::from_mins(10);

#[derive(Clone, Default)]
enum Last {
    #[default]
    Nothing,
    Value(Duration, u64),
    Failure(Duration, Reason),
}

pub struct Meter {
    counters: Reading<Counters>,
    last: [Last; 4],
}

impl Meter {
    pub fn new(host: &Host, port: &Port) -> Self {
        Self { counters: source::find(host, port), last: Default::default() }
    }

    /// The rates since the previous sample.
    pub fn sample(&mut self, host: &Host) -> Traffic {
        let mut rate = |index: usize| {
            advance(&mut self.last[index], &self.counters.as_ref().map_err(Clone::clone)?[index], host)
        };
        Traffic {
            sent: rate(0).map(|bytes| BitRate(bytes * 8.0)),
            received: rate(1).map(|bytes| BitRate(bytes * 8.0)),
            packets_sent: rate(2).map(PacketRate),
            packets_received: rate(3).map(PacketRate),
        }
    }
}

fn advance(last: &mut Last, counter: &Counter, host: &Host) -> Reading<f64> {
    if let Last::Failure(when, reason) = last
        && reason.kind == ReasonKind::Failed
        && host.monotonic() < *when + REST_AFTER_FAILURE
    {
        return Err(reason.clone());
    }
    let (value, now) = (counter.read(host), host.monotonic());
    let next =
        value.clone().map_or_else(|reason| Last::Failure(now, reason), |value| Last::Value(now, value));
    growth(&std::mem::replace(last, next), now, value?)
}

fn growth(last: &Last, now: Duration, value: u64) -> Reading<f64> {
    match *last {
        Last::Value(_, before) if value < before => {
            Err(Reason::new(ReasonKind::Stale, "the counter was reset"))
        }
        Last::Value(then, before) if now > then => {
            Ok((value - before) as f64 / now.saturating_sub(then).as_secs_f64())
        }
        _ => Err(Reason::new(ReasonKind::Stale, "a rate needs two samples")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_or_a_first_sample_is_a_gap_and_never_a_spike() {
        let at = Duration::from_secs;
        assert_eq!(growth(&Last::Value(at(1), 100), at(3), 500), Ok(200.0));
        assert!(growth(&Last::Value(at(1), 100), at(3), 99).is_err());
        assert!(growth(&Last::Value(at(3), 100), at(3), 500).is_err());
        assert!(growth(&Last::Nothing, at(3), 500).is_err());
    }
}
