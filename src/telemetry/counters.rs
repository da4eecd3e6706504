//! Every counter of a port at one moment, and how they grew between two.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    host::{Host, ethtool},
    model::reading::{Reading, Reason},
    node::{netdev, port::Port},
};

/// By name: those of `counters/`, of `hw_counters/`, of `ethtool -S`, and `carrier_changes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counters {
    pub at: Duration,
    pub values: BTreeMap<String, u64>,
}

impl Counters {
    /// Dozens of firmware commands on mlx5: keep it near 1 Hz.
    pub fn read(host: &Host, port: &Port) -> Reading<Self> {
        if let Some(reason) = &port.off_limits {
            return Err(reason.clone());
        }
        let mut values = BTreeMap::new();
        if let Ok(name) = &port.netdev {
            values.extend(ethtool::statistics(host, name).unwrap_or_default());
            values.extend(
                host.parse(&format!("{}/carrier_changes", netdev::dir(name)))
                    .map(|n| ("carrier_changes".into(), n)),
            );
        }
        for dir in ["counters", "hw_counters"].map(|folder| format!("{}/{folder}", port.id.dir())) {
            for name in host.list(&dir).unwrap_or_default().into_iter().filter(|name| name != "lifespan") {
                values.extend(host.parse(&format!("{dir}/{name}")).map(|value| (name, value)));
            }
        }
        if values.is_empty() {
            return Err(Reason::unsupported(format!("{} shows no counters", port.id)));
        }
        Ok(Self { at: host.monotonic(), values })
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
