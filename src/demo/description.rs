//! The data files that describe simulated nodes.

use anyhow::Context;
use serde::Deserialize;

use crate::model::text::{join, suggestion};

/// The first is the default.
pub const NODES: [(&str, &str); 1] = [("roce", include_str!("nodes/roce.toml"))];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub about: String,
    pub hostname: String,
    pub sockets: u16,
    pub cpus_per_socket: u16,
    pub memory_gib: u64,
    pub card: Card,
    pub gpu: Gpu,
    #[serde(rename = "root")]
    pub roots: Vec<Root>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Card {
    pub device: u16,
    pub product: String,
    pub firmware: String,
    pub gbps: u32,
    pub mtu: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    pub device: u16,
}

/// A root port with one switch below it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Root {
    pub bus: u8,
    pub numa: u16,
    pub devices: Vec<Device>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    Gpu,
    Nic,
    Nvme,
}

impl Description {
    pub fn named(name: &str) -> anyhow::Result<Self> {
        let names = NODES.map(|(name, _)| name);
        let (_, text) = NODES.iter().find(|(known, _)| *known == name).with_context(|| {
            format!(
                "there is no demo node `{name}`.{} The nodes are: {}.",
                suggestion(name, names),
                join(names, ", ")
            )
        })?;
        toml::from_str(text).with_context(|| format!("the demo node `{name}` is malformed"))
    }
}
