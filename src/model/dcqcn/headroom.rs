//! The buffer that must stay free for what is still on its way after a pause is sent.

use serde::Serialize;

use crate::model::units::BitRate;

const METRES_PER_SECOND: f64 = 1.98e8;
/// How long a peer may go on sending, in quanta of 64 bytes, by Gb/s.
const RESPONSE_QUANTA: [(f64, f64); 6] =
    [(25.0, 80.0), (40.0, 118.0), (50.0, 147.0), (100.0, 394.0), (200.0, 453.0), (f64::INFINITY, 905.0)];

/// A switch port's headroom for one priority, by SONiC's formula. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Headroom {
    /// A frame at each end that has begun and must be finished.
    pub frames: f64,
    pub cable: f64,
    pub peer_response: f64,
    /// With the delay in MAC and PHY, and the waste in cells.
    pub total: f64,
}

/// What differs between switch chips.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Chip {
    pub phy_bytes: f64,
    /// At least 1: small packets leave part of each buffer cell unused.
    pub cell_factor: f64,
}

impl Chip {
    /// Adds nothing, so the headroom is a lower bound.
    pub const IDEAL: Self = Self { phy_bytes: 0.0, cell_factor: 1.0 };
}

impl Headroom {
    pub fn of(rate: BitRate, metres: f64, mtu: f64, chip: Chip) -> Self {
        let cable = 2.0 * metres * rate.0 / METRES_PER_SECOND / 8.0;
        let quanta = RESPONSE_QUANTA.iter().find(|(gbps, _)| rate.gbps() <= *gbps).map_or(0.0, |row| row.1);
        let peer_response = quanta * 64.0;
        let total = mtu + chip.cell_factor * (mtu + cable + chip.phy_bytes + peer_response);
        Self { frames: 2.0 * mtu, cable, peer_response, total }
    }
}

/// What mlx5 keeps free in a lossless receive buffer, in its own integer arithmetic.
pub fn nic_xoff(rate: BitRate, metres: u64, mtu: u64) -> u64 {
    let mbps = ((rate.0 / 1e6) as u64).max(40_000);
    (301 + 216 * metres / 100) * mbps / 1000 + 272 * mtu / 100
}

/// The smallest lossless buffer that mlx5 takes: the headroom, a ConnectX's largest frame and a cell.
pub fn least_nic_buffer(rate: BitRate, metres: u64, mtu: u64) -> u64 {
    nic_xoff(rate, metres, mtu) + 9978 + 128
}

/// When a switch with a shared buffer starts to pause (Zhu et al., SIGCOMM 2015, section 4).
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Thresholds {
    /// The largest sound fixed pause threshold. Zero if headroom takes the whole buffer.
    pub static_pfc: f64,
    /// With a dynamic pause threshold, ECN comes first if it marks below this.
    pub ecn_below: f64,
}

impl Thresholds {
    pub fn of(buffer: f64, ports: f64, headroom: f64, beta: f64) -> Self {
        let static_pfc = (buffer - 8.0 * ports * headroom).max(0.0) / (8.0 * ports);
        Self { static_pfc, ecn_below: static_pfc * beta / (beta + 1.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worked_examples_come_out() {
        let headroom = Headroom::of(BitRate::from_gbps(400.0), 100.0, 4200.0, Chip::IDEAL);
        assert_eq!([headroom.cable, headroom.peer_response].map(|bytes| bytes as u64), [50_505, 57_920]);
        assert_eq!(nic_xoff(BitRate::from_gbps(100.0), 7, 9000), 56_080);
        let paper = Thresholds::of(12e6, 32.0, 22.4e3, 8.0);
        assert_eq!([paper.static_pfc, paper.ecn_below].map(|bytes| (bytes / 10.0) as u64), [2447, 2175]);
    }
}
