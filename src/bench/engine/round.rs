//! One size's run. Threads move the data and only count; whoever watches keeps the clock.

use std::{
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{Role, Side, bandwidth, latency, payload};
use crate::bench::{failure::Fault, samples::Samples};

/// Only ever moves forward.
#[derive(Clone, Copy)]
pub enum Phase {
    /// The time is up: what is in flight completes, and no more is posted.
    Ending = 1,
    /// The peer has nothing left in flight.
    PeerDone,
    Aborted,
}

/// What one end's requests came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub messages: u64,
    pub seconds: f64,
}

/// A cache line or two to itself, so that threads do not slow each other.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub fn set(&self, messages: u64) {
        self.0.store(messages, Ordering::Relaxed);
    }
}

pub struct Round {
    phase: AtomicU8,
    counts: Vec<Count>,
    /// Threads whose own requests have not all completed.
    driving: AtomicUsize,
    span: Mutex<Option<(Instant, Instant)>>,
    fault: Mutex<Option<Fault>>,
    samples: Mutex<Samples>,
    pub(super) checked: AtomicU64,
    /// The count when it last grew, and the time of that.
    moved: Mutex<(u64, Instant)>,
    stall_limit: Duration,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Round {
    #[inline]
    pub(super) fn has_reached(&self, phase: Phase) -> bool {
        self.phase.load(Ordering::Relaxed) >= phase as u8
    }

    fn reach(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, Ordering::Relaxed);
    }

    pub fn end(&self) {
        self.reach(Phase::Ending);
    }

    pub fn peer_is_done(&self) {
        self.reach(Phase::PeerDone);
    }

    pub fn abort(&self) {
        self.reach(Phase::Aborted);
    }

    pub fn is_done(&self) -> bool {
        self.driving.load(Ordering::Acquire) == 0
    }

    pub fn messages(&self) -> u64 {
        self.counts.iter().map(|count| count.0.load(Ordering::Relaxed)).sum()
    }

    /// Final once the round is done.
    pub fn tally(&self) -> Tally {
        let seconds = lock(&self.span).map_or(0.0, |(first, last)| (last - first).as_secs_f64());
        Tally { messages: self.messages(), seconds }
    }

    /// How many extra messages were read back and compared.
    pub fn checked(&self) -> u64 {
        self.checked.load(Ordering::Relaxed)
    }

    /// The samples since the last call, in exchange for an empty set.
    pub fn swap_samples(&self, empty: &mut Samples) {
        std::mem::swap(&mut *lock(&self.samples), empty);
    }

    /// The first thing that went wrong, if anything has.
    pub fn check(&self) -> Result<(), Fault> {
        lock(&self.fault).take().map_or(Ok(()), Err)?;
        let (messages, mut moved) = (self.messages(), lock(&self.moved));
        if messages > moved.0 || self.is_done() {
            *moved = (messages, Instant::now());
        }
        if moved.1.elapsed() > self.stall_limit { Err(Fault::Stalled) } else { Ok(()) }
    }

    pub(super) fn record(&self, time: Duration) {
        lock(&self.samples).record(time);
    }

    /// A thread's last request has completed.
    pub(super) fn finished(&self, first_post: Instant) {
        let (now, mut span) = (Instant::now(), lock(&self.span));
        *span = Some(span.map_or((first_post, now), |(first, last)| (first.min(first_post), last.max(now))));
        self.driving.fetch_sub(1, Ordering::Release);
    }

    fn note(&self, result: Result<(), Fault>) {
        if let Err(fault) = result {
            lock(&self.fault).get_or_insert(fault);
        }
    }
}

impl Side {
    /// Makes the memory ready for messages of this size. Both ends do so before either sends.
    pub fn prepare(&self, size: u64) -> Result<(), Fault> {
        payload::prepare(&self.layout, size)
    }

    /// Compares what arrived with what the peer sent, and says how many messages that was.
    pub fn verify(&self, size: u64, peer_messages: u64) -> Result<u64, Fault> {
        payload::verify(&self.layout, size, peer_messages)
    }

    /// Runs the threads for as long as `watch` does.
    pub fn round<T>(
        &mut self,
        size: u64,
        watch: impl FnOnce(&Round) -> Result<T, Fault>,
    ) -> Result<(T, Round), Fault> {
        let layout = &self.layout;
        let round = Round {
            phase: 0.into(),
            counts: self.crews.iter().map(|_| Count::default()).collect(),
            driving: if layout.drives() { self.crews.len() } else { 0 }.into(),
            span: None.into(),
            fault: None.into(),
            samples: self.no_samples.clone().into(),
            checked: 0.into(),
            moved: (0, Instant::now()).into(),
            stall_limit: layout.stall_limit(size),
        };
        let is_bandwidth = layout.spec.test.is_bandwidth();
        let watched = thread::scope(|scope| {
            let round = &round;
            for (crew, count) in self.crews.iter_mut().zip(&round.counts) {
                let work = if is_bandwidth { bandwidth::work } else { latency::work };
                scope.spawn(move || round.note(work(crew, layout, size, round, count)));
            }
            let is_sampled = layout.spec.verify && is_bandwidth && layout.role == Role::Client;
            if let Some(checker) = self.checker.as_mut().filter(|_| is_sampled) {
                scope.spawn(move || round.note(checker.sample(layout, size, round)));
            }
            let watched = watch(round);
            round.reach(if watched.is_ok() { Phase::PeerDone } else { Phase::Aborted });
            watched
        })?;
        let fault = lock(&round.fault).take();
        fault.map_or(Ok((watched, round)), Err)
    }
}
