//! Global pause, which stops every priority at once, through the ethtool ioctl.

use std::fmt;

use serde::Serialize;

use crate::{
    host::{Host, ethtool},
    model::reading::Reading,
};

const GPAUSEPARAM: u32 = 0x12;
const SPAUSEPARAM: u32 = 0x13;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GlobalPause {
    Off,
    On,
    Rx,
    Tx,
    /// Agreed with the peer when the link comes up.
    Auto,
}

impl GlobalPause {
    pub const KEY: &str = "qos.global-pause";
    pub const ALL: [Self; 5] = [Self::Off, Self::On, Self::Rx, Self::Tx, Self::Auto];

    /// Autonegotiation, receive and transmit.
    pub fn switches(self) -> [bool; 3] {
        [self == Self::Auto, !matches!(self, Self::Off | Self::Tx), !matches!(self, Self::Off | Self::Rx)]
    }

    pub fn read(host: &Host, netdev: &str) -> Reading<Self> {
        let reply = ask(host, netdev, vec![GPAUSEPARAM])?;
        let switches = [1, 2, 3].map(|index| ethtool::word(&reply, index) != Some(0));
        Ok(Self::ALL.into_iter().find(|pause| pause.switches() == switches).unwrap_or(Self::Auto))
    }

    pub fn write(self, host: &Host, netdev: &str) -> Reading<()> {
        ask(host, netdev, [&[SPAUSEPARAM][..], &self.switches().map(u32::from)].concat()).map(drop)
    }
}

impl fmt::Display for GlobalPause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

fn ask(host: &Host, netdev: &str, words: Vec<u32>) -> Reading<Vec<u8>> {
    host.ethtool(&ethtool::Request {
        netdev: netdev.into(),
        changes: words[0] == SPAUSEPARAM,
        words,
        size: 16,
    })
}
