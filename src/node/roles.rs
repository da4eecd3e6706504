//! What a port is for. Only ports that matter to jobs raise alarms.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum PortRole {
    Compute,
    Storage,
    Management,
    HandsOff,
}

impl PortRole {
    pub fn carries_rdma(self) -> bool {
        matches!(self, Self::Compute | Self::Storage)
    }
}
