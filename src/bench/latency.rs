//! Ping-pong: each side writes when it sees the last byte of the other's write.

use std::time::Instant;

use hdrhistogram::Histogram;

use super::{
    failure::{Fault, STALL_LIMIT},
    outcome::{Latency, Measured},
    pace::Pace,
    spec::Spec,
};
use crate::host::verbs::{CompletionQueue, Device, Path, QueuePair, Region, WriteBatch};

/// As in perftest.
const LARGEST_INLINE: u32 = 220;

pub fn run(device: &Device, path: &Path, spec: &Spec, pace: &mut Pace) -> Result<Measured, Fault> {
    let size = spec.size.0 as u32;
    let stride = (size as usize).next_multiple_of(rustix::param::page_size());
    let region = Region::register(device, 4 * stride)?;
    let completions = CompletionQueue::new(device, 4)?;
    let pair = |inline| {
        Ok::<_, Fault>([QueuePair::new(&completions, 1, inline)?, QueuePair::new(&completions, 1, inline)?])
    };
    // Not every device can send inline.
    let (sides, inline) = match pair(LARGEST_INLINE) {
        Ok(sides) => (sides, size <= LARGEST_INLINE),
        Err(_) => (pair(0)?, false),
    };
    sides[0].join(&sides[1], path)?;
    let offsets = [(0, stride), (2 * stride, 3 * stride)];
    let mut batches = offsets.map(|offsets| WriteBatch::new(&region, offsets, size, 1, inline));
    let last_byte = size as usize - 1;

    let (mut whole, mut recent) = (round_trips()?, round_trips()?);
    let mut sent = pace.begin();
    let mut in_flight = [false; 2];
    loop {
        let mark = (whole.len() + 1) as u8;
        for side in 0..2 {
            region.store(offsets[side].0 + last_byte, mark);
            sides[side].post(&mut batches[side], Some(side as u64))?;
            in_flight[side] = true;
            let mut spins = 0_u32;
            // The other side's queue must be free again before it can answer.
            while region.load(offsets[side].1 + last_byte) != mark || in_flight[1 - side] {
                completions.poll(|side| in_flight[side as usize] = false)?;
                spins = spins.wrapping_add(1);
                if spins.is_multiple_of(1 << 14) && sent.elapsed() > STALL_LIMIT {
                    return Err(Fault::Stalled);
                }
            }
        }
        let now = Instant::now();
        let nanoseconds = (now - sent).as_nanos() as u64;
        whole.saturating_record(nanoseconds);
        recent.saturating_record(nanoseconds);
        sent = now;
        pace.tick(now, whole.len() * 2 * spec.size.0, || {
            let latency = one_way(&recent);
            recent.reset();
            Some(latency)
        });
        if pace.is_over(now) {
            let latency = Some(one_way(&whole));
            return Ok(Measured {
                size: spec.size.0,
                messages: whole.len(),
                seconds: pace.seconds(now),
                latency,
                ..Measured::default()
            });
        }
        if recent.is_empty() {
            // Reporting is not the network's time.
            sent = Instant::now();
        }
    }
}

/// Nanoseconds, to three digits.
fn round_trips() -> Result<Histogram<u64>, Fault> {
    Histogram::new_with_max(2 * STALL_LIMIT.as_nanos() as u64, 3).map_err(|_| Fault::Stalled)
}

fn one_way(round_trips: &Histogram<u64>) -> Latency {
    let at = |quantile| round_trips.value_at_quantile(quantile) as f64 / 2000.0;
    Latency {
        min_us: at(0.0),
        mean_us: round_trips.mean() / 2000.0,
        p90_us: at(0.9),
        p999_us: at(0.999),
        p50_us: at(0.5),
        p99_us: at(0.99),
        max_us: at(1.0),
    }
}
