//! What to measure.

use std::{fmt, time::Duration};

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use crate::{model::units::ByteSize, node::port::PortId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Test {
    /// Bandwidth of RDMA writes
    WriteBw,
    /// Latency of RDMA writes: half a round trip
    WriteLat,
}

impl Test {
    pub fn default_size(self) -> ByteSize {
        ByteSize(if self == Self::WriteBw { 65_536 } else { 2 })
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::WriteBw { "write-bw" } else { "write-lat" })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub test: Test,
    pub port: PortId,
    pub size: ByteSize,
    pub duration: Duration,
    pub queue_pairs: u32,
    /// Requests per post.
    pub post_list: u32,
    /// Requests per completion; by default, perftest's rule.
    pub signal_every: Option<u32>,
}

impl Spec {
    /// Requests in flight on each queue pair.
    pub const DEPTH: u32 = 128;
    const LARGEST_MESSAGE: ByteSize = ByteSize(1 << 30);
    const MOST_QUEUE_PAIRS: u32 = 1024;

    pub fn new(test: Test, port: PortId, duration: Duration) -> Self {
        Self {
            test,
            port,
            size: test.default_size(),
            duration,
            queue_pairs: 1,
            post_list: 1,
            signal_every: None,
        }
    }

    pub fn signal_interval(&self) -> u32 {
        self.signal_every.unwrap_or(if self.post_list > 1 || self.size.0 > 8192 {
            self.post_list
        } else {
            100
        })
    }

    pub fn validate(&self) -> anyhow::Result<()> {
        let (largest, most, depth) = (Self::LARGEST_MESSAGE, Self::MOST_QUEUE_PAIRS, Self::DEPTH);
        ensure!(
            (1..=largest.0).contains(&self.size.0),
            "a message cannot be {}. Give 1 B to {largest}.",
            self.size
        );
        ensure!(
            (1..=most).contains(&self.queue_pairs),
            "there cannot be {} queue pairs. Give 1 to {most}.",
            self.queue_pairs
        );
        ensure!(
            (1..=depth).contains(&self.post_list),
            "a post list cannot hold {}. Give 1 to {depth}.",
            self.post_list
        );
        let signal = self.signal_interval();
        ensure!(
            (1..=depth).contains(&signal) && signal.is_multiple_of(self.post_list),
            "a signal every {signal} requests cannot work. Give a multiple of the post list, up to {depth}."
        );
        let single = (self.queue_pairs, self.post_list) == (1, 1);
        ensure!(
            self.test == Test::WriteBw || single,
            "a latency test sends one message at a time. Use one queue pair and no post list."
        );
        Ok(())
    }
}
