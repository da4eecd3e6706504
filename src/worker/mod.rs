//! Runs jobs off the console's thread, and sends back what they find.
//!
//! Each area has plain blocking functions, which the command line calls too, and a `Job`
//! and an `Event` that carry them to and from the console as data.

pub mod bench;
pub mod change;
pub mod isolated;
pub mod sampler;
pub mod workspace;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use workspace::Workspace;

#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    Change(change::Job),
    Bench(bench::Job),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Sampler(sampler::Event),
    Change(change::Event),
    Bench(bench::Event),
}

/// Jobs of one area are cancelled together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    Change,
    Bench,
}

impl Job {
    fn area(&self) -> Area {
        match self {
            Self::Change(_) => Area::Change,
            Self::Bench(_) => Area::Bench,
        }
    }

    pub fn run(self, workspace: &Workspace, stop: &AtomicBool, emit: &mut dyn FnMut(Event)) {
        match self {
            Self::Change(job) => job.run(workspace, &mut |event| emit(Event::Change(event))),
            Self::Bench(job) => job.run(workspace, stop, &mut |event| emit(Event::Bench(event))),
        }
    }
}

pub struct Worker {
    workspace: Arc<Workspace>,
    events: UnboundedSender<Event>,
    stops: HashMap<Area, Arc<AtomicBool>>,
}

impl Worker {
    /// Starts sampling at once. It ends when the receiver is dropped.
    pub fn start(workspace: Workspace, interval: Duration) -> (Self, UnboundedReceiver<Event>) {
        let (events, receiver) = unbounded_channel();
        let worker = Self { workspace: Arc::new(workspace), events, stops: HashMap::new() };
        let (workspace, events) = (worker.workspace.clone(), worker.events.clone());
        tokio::task::spawn_blocking(move || {
            let mut sampler = sampler::Sampler::default();
            while !events.is_closed() {
                let started = std::time::Instant::now();
                sampler.sample(&workspace, &mut |event| drop(events.send(Event::Sampler(event))));
                std::thread::sleep(interval.saturating_sub(started.elapsed()).max(interval / 4));
            }
        });
        (worker, receiver)
    }

    pub fn submit(&mut self, job: Job) {
        let (workspace, events) = (self.workspace.clone(), self.events.clone());
        let stop = self.stops.entry(job.area()).or_default().clone();
        tokio::task::spawn_blocking(move || {
            job.run(&workspace, &stop, &mut |event| drop(events.send(event)))
        });
    }

    pub fn cancel(&mut self, area: Area) {
        if let Some(stop) = self.stops.remove(&area) {
            stop.store(true, Ordering::Relaxed);
        }
    }
}

/// An error and its causes as one message, which events can carry.
pub fn message(error: impl Into<anyhow::Error>) -> String {
    format!("{:#}", error.into())
}
