//! Forward error correction, through the ethtool ioctl.

use std::fmt;

use serde::Serialize;

use crate::{
    host::{Host, ethtool},
    model::{
        reading::{Reading, Reason},
        units::BitRate,
    },
};

pub const KEY: &str = "link.fec";
const GFECPARAM: u32 = 0x50;
const SFECPARAM: u32 = 0x51;

/// Each with its bit in `struct ethtool_fecparam`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Auto = 2,
    Off = 4,
    Rs = 8,
    BaseR = 16,
    LlRs = 32,
}

impl Mode {
    pub const ALL: [Self; 5] = [Self::Auto, Self::Off, Self::Rs, Self::BaseR, Self::LlRs];

    /// From 200 Gb/s on every lane is PAM4, whose standards all prescribe RS-FEC.
    pub fn is_too_weak_for(self, rate: BitRate) -> bool {
        matches!(self, Self::Off | Self::BaseR) && rate.gbps() >= 200.0
    }

    fn first_in(bits: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|&mode| bits & mode as u32 != 0)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Fec {
    pub configured: Mode,
    /// `None` while the link is down.
    pub active: Option<Mode>,
}

pub fn read(host: &Host, netdev: &str) -> Reading<Fec> {
    let reply = ask(host, netdev, vec![GFECPARAM])?;
    let mode = |index| ethtool::word(&reply, index).and_then(Mode::first_in);
    let configured = mode(2).ok_or_else(|| Reason::unsupported(format!("{netdev} has no FEC setting")))?;
    Ok(Fec { configured, active: mode(1) })
}

/// mlx5 takes the port down and up, even for the same mode.
pub fn write(host: &Host, netdev: &str, mode: Mode) -> Reading<()> {
    ask(host, netdev, vec![SFECPARAM, 0, mode as u32]).map(drop)
}

fn ask(host: &Host, netdev: &str, words: Vec<u32>) -> Reading<Vec<u8>> {
    host.ethtool(&ethtool::Request { netdev: netdev.into(), changes: words[0] == SFECPARAM, words, size: 16 })
}
