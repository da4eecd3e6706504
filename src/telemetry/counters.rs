//! Every counter of a port at one moment, and how they grew between two.

use std::{collections::BTreeMap, time::Duration};

use super::track::Backoff;
use crate::{
    host::{Host, ethtool},
    model::{
        reading::{Reading, Reason, ReasonKind},
        text::printable,
    },
    node::{netdev, port::Port},
};

/// By name: those of `counters/`, of `hw_counters/`, of `ethtool -S`, `carrier_changes` and `carrier_down_count`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counters {
    pub at: Duration,
    pub values: BTreeMap<String, u64>,
}

impl Counters {
    /// Dozens of firmware commands on mlx5: keep it near 1 Hz.
    pub fn read(host: &Host, port: &Port) -> Reading<Self> {
        Reader::default().read(host, port)
    }

    /// A counter that is missing from either sample, or that went backwards, is left out.
    pub fn since(&self, before: &Self) -> Growth {
        let grown = self
            .values
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), value.checked_sub(*before.values.get(name)?)?)));
        Growth { over: self.at.saturating_sub(before.at), by: grown.collect() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Growth {
    pub over: Duration,
    pub by: BTreeMap<String, u64>,
}

impl Growth {
    /// `None` is unknown, not zero.
    pub fn of(&self, name: &str) -> Option<u64> {
        self.by.get(name).copied()
    }
}

/// Reads a port's counters again and again, and leaves alone those that fail.
#[derive(Default)]
pub struct Reader {
    failing: BTreeMap<String, Backoff>,
    /// The names that were found in `counters/`, where narrow counters stick at their maximum.
    standard: Vec<String>,
}

impl Reader {
    pub fn read(&mut self, host: &Host, port: &Port) -> Reading<Counters> {
        if let Some(reason) = &port.off_limits {
            return Err(reason.clone());
        }
        let mut values = BTreeMap::new();
        if let Ok(name) = &port.netdev {
            values.extend(
                self.attempt(host, "ethtool", || ethtool::statistics(host, name)).unwrap_or_default(),
            );
            for file in ["carrier_changes", "carrier_down_count"] {
                values.extend(host.parse(&format!("{}/{file}", netdev::dir(name))).map(|n| (file.into(), n)));
            }
        }
        for folder in ["counters", "hw_counters"] {
            let dir = format!("{}/{folder}", port.id.dir());
            let names = host.list(&dir).unwrap_or_default();
            for name in names.iter().filter(|name| *name != "lifespan") {
                let path = format!("{dir}/{name}");
                let value = self.attempt(host, &path, || host.parse(&path));
                values.extend(value.map(|value| (printable(name), value)));
            }
            if folder == "counters" {
                self.standard = names;
            }
        }
        if values.is_empty() {
            return Err(Reason::unsupported(format!("{} shows no counters", port.id)));
        }
        Ok(Counters { at: host.monotonic(), values })
    }

    pub(super) fn is_standard(&self, name: &str) -> bool {
        self.standard.iter().any(|standard| standard == name)
    }

    fn attempt<T>(&mut self, host: &Host, key: &str, read: impl FnOnce() -> Reading<T>) -> Option<T> {
        if self.failing.get(key).is_some_and(|backoff| backoff.is_resting(host.monotonic())) {
            return None;
        }
        let reading = read();
        if reading.as_ref().is_err_and(|reason| reason.kind == ReasonKind::Failed) {
            self.failing.entry(key.to_owned()).or_default().note(host.monotonic(), true);
        } else {
            self.failing.remove(key);
        }
        reading.ok()
    }
}
