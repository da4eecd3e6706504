//! The traffic that a simulated port's counters show: a training job, which gives way to benchmarks.

use std::{f64::consts::TAU, io, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Demo, Lifetime, Nic};
use crate::model::units::BitRate;

/// Counting from a recent date keeps a second's bytes well within a float's precision.
pub const EPOCH: f64 = 1_700_000_000.0;
/// The job's share of line rate: a mean, and waves of (amplitude, period in seconds).
const MEAN: f64 = 0.58;
const WAVES: [(f64, f64); 3] = [(0.2, 29.0), (0.09, 11.0), (0.04, 4.3)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Sent,
    Received,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Burst {
    /// What earlier bursts added to each direction, in bytes.
    earlier: [f64; 2],
    start: f64,
    end: f64,
    rate: BitRate,
}

impl Burst {
    fn added(&self, nic: &Nic, direction: Direction, now: f64) -> f64 {
        let until = now.clamp(self.start, self.end);
        let displaced = job_bytes(nic, direction, until) - job_bytes(nic, direction, self.start);
        self.earlier[direction as usize] + self.rate.0 / 8.0 * (until - self.start) - displaced
    }
}

/// The integral of the job's rate, so that any two readings agree.
fn job_bytes(nic: &Nic, direction: Direction, seconds: f64) -> f64 {
    let phase = nic.index as f64 * 0.45 + if direction == Direction::Sent { 0.0 } else { 0.9 };
    let seconds = seconds - EPOCH;
    let waves = WAVES
        .iter()
        .map(|(amplitude, period)| amplitude * period / TAU * (seconds * TAU / period + phase).sin());
    (MEAN * seconds + waves.sum::<f64>()) * nic.pcie_share * nic.rate.0 / 8.0
}

fn burst(demo: &Demo, nic: &Nic) -> io::Result<Burst> {
    Ok(demo.memory.get(Lifetime::Boot, &format!("traffic/{}", nic.address))?.unwrap_or_default())
}

pub fn bytes(demo: &Demo, nic: &Nic, direction: Direction) -> io::Result<u64> {
    if demo.description.faults.get(&nic.device).is_some_and(|faults| faults.down) {
        return Ok(0);
    }
    let now = demo.seconds();
    Ok((job_bytes(nic, direction, now) + burst(demo, nic)?.added(nic, direction, now)) as u64)
}

pub fn add_burst(demo: &Demo, nic: &Nic, rate: BitRate, lasting: Duration) -> io::Result<()> {
    let (last, now) = (burst(demo, nic)?, demo.seconds());
    let earlier = [Direction::Sent, Direction::Received].map(|direction| last.added(nic, direction, now));
    let next = Burst { earlier, start: now, end: now + lasting.as_secs_f64(), rate };
    demo.memory.set(Lifetime::Boot, &format!("traffic/{}", nic.address), &next)
}
