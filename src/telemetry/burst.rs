//! One port's bandwidth at 100 Hz, on a thread of its own.

use std::{
    sync::mpsc::{self, Receiver, TrySendError},
    thread,
    time::{Duration, Instant},
};

use super::{
    Meter,
    signal::{Sample, Signal, Values},
};
use crate::{host::Host, node::port::Port};

pub const INTERVAL: Duration = Duration::from_millis(10);
/// More than the longest interval at which samples are taken away.
const BACKLOG: usize = 8192;

/// Samples until it is dropped.
pub struct Burst(Receiver<Sample>);

impl Burst {
    pub fn start(host: &Host, port: &Port) -> Self {
        let (sender, samples) = mpsc::sync_channel(BACKLOG);
        let (host, port) = (host.clone(), port.clone());
        thread::spawn(move || {
            let (mut meter, mut last) = (Meter::new(&host, &port), host.monotonic());
            loop {
                let started = Instant::now();
                let mut values = Values::default();
                for (signal, rate) in [Signal::Sent, Signal::Received].into_iter().zip(meter.bandwidth(&host))
                {
                    values.set(signal, rate.ok().map(|rate| rate.0));
                }
                let at = host.monotonic();
                let sample = Sample { at, over: at.saturating_sub(std::mem::replace(&mut last, at)), values };
                if let Err(TrySendError::Disconnected(_)) = sender.try_send(sample) {
                    return;
                }
                // Firmware that answers slowly is never kept busy for more than half of the time.
                let took = started.elapsed();
                thread::sleep(INTERVAL.saturating_sub(took).max(took));
            }
        });
        Self(samples)
    }

    pub fn take(&self) -> Vec<Sample> {
        self.0.try_iter().collect()
    }
}
