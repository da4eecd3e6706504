//! Profiles: the state that a node should be in.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fabric {
    RoceLossless,
    RoceLossy,
    Infiniband,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub fabric: Option<Fabric>,
    /// Whether both halves of every Socket Direct card should be there.
    pub socket_direct: Option<bool>,
}
