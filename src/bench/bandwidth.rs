//! Keeps every queue pair full of writes, and counts what completes.

use std::time::Instant;

use super::{
    failure::{Fault, STALL_LIMIT},
    outcome::Measured,
    pace::Pace,
    spec::Spec,
};
use crate::host::verbs::{CompletionQueue, Device, Path, QueuePair, Region, WriteBatch};

struct Lane<'a> {
    sender: QueuePair<'a>,
    _receiver: QueuePair<'a>,
    batch: WriteBatch<'a>,
    in_flight: u32,
    unsignalled: u32,
}

pub fn run(device: &Device, path: &Path, spec: &Spec, pace: &mut Pace) -> Result<Measured, Fault> {
    let (size, signal_every) = (spec.size.0, spec.signal_interval());
    let stride = (size as usize).next_multiple_of(rustix::param::page_size());
    let region = Region::register(device, 2 * stride * spec.queue_pairs as usize)?;
    let completions = CompletionQueue::new(device, Spec::DEPTH / signal_every * spec.queue_pairs + 1)?;
    let lane = |index: usize| {
        let (sender, receiver) =
            (QueuePair::new(&completions, Spec::DEPTH, 0)?, QueuePair::new(&completions, 1, 0)?);
        sender.join(&receiver, path)?;
        let offsets = (2 * index * stride, (2 * index + 1) * stride);
        let batch = WriteBatch::new(&region, offsets, size as u32, spec.post_list, false);
        Ok(Lane { sender, _receiver: receiver, batch, in_flight: 0, unsignalled: 0 })
    };
    let mut lanes = (0..spec.queue_pairs as usize).map(lane).collect::<Result<Vec<_>, Fault>>()?;

    let mut last_completion = pace.begin();
    let (mut messages, mut ending) = (0, false);
    while !(pace.was_stopped() || ending && lanes.iter().all(|lane| lane.in_flight == 0)) {
        for (index, lane) in (0..).zip(&mut lanes) {
            // The last request is always signalled, so that every one is counted.
            while lane.in_flight + spec.post_list <= Spec::DEPTH && !(ending && lane.unsignalled == 0) {
                lane.in_flight += spec.post_list;
                lane.unsignalled += spec.post_list;
                let signal = lane.unsignalled == signal_every;
                lane.sender.post(&mut lane.batch, signal.then_some(index))?;
                if signal {
                    lane.unsignalled = 0;
                    break;
                }
            }
        }
        let before = messages;
        completions.poll(|index| {
            lanes[index as usize].in_flight -= signal_every;
            messages += u64::from(signal_every);
        })?;
        let now = Instant::now();
        if messages > before {
            last_completion = now;
        } else if now - last_completion > STALL_LIMIT {
            return Err(Fault::Stalled);
        }
        pace.tick(now, messages * size, || None);
        ending = pace.is_over(now);
    }
    Ok(Measured { size, messages, seconds: pace.seconds(last_completion), ..Measured::default() })
}
