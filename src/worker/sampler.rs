//! Watches the node: its ports, their traffic, the host's load and the journal.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{message, workspace::Workspace};
use crate::{
    change::{journal::Journal, ledger::Ledger},
    host::load::Load,
    model::reading::Reading,
    node::{
        Node,
        port::{self, PortId},
    },
    telemetry::{Meter, Traffic},
};

/// Addresses and link speeds change without a sign that is cheap to watch.
const REDISCOVER_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Node(Arc<Node>),
    Sample(Sample),
    Warning(String),
    Ledger(Result<Ledger, String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// On the host's monotonic clock.
    pub at: Duration,
    pub time: Timestamp,
    pub load: Reading<Load>,
    pub traffic: Vec<(PortId, Traffic)>,
}

/// What the console can ask of the sampler.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Something about the node has just been changed.
    Rediscover,
}

pub type Emit = Arc<dyn Fn(Event) + Send + Sync>;

/// Samples until `commands` is closed.
pub fn run(workspace: &Workspace, interval: Duration, commands: &Receiver<Command>, emit: Emit) {
    let mut sampler = Sampler::default();
    loop {
        let started = Instant::now();
        sampler.sample(workspace, &mut |event| emit(event));
        match commands.recv_timeout(interval.saturating_sub(started.elapsed()).max(interval / 4)) {
            Ok(command) => sampler.obey(command),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

#[derive(Default)]
pub struct Sampler {
    known: Option<Known>,
    meters: BTreeMap<PortId, Meter>,
    ledger: Option<Result<Ledger, String>>,
}

struct Known {
    node: Arc<Node>,
    devices: Reading<Vec<String>>,
    since: Duration,
}

impl Sampler {
    pub fn obey(&mut self, command: Command) {
        match command {
            Command::Rediscover => self.known = None,
        }
    }

    pub fn sample(&mut self, workspace: &Workspace, emit: &mut dyn FnMut(Event)) {
        let host = &workspace.host;
        self.watch_node(workspace, emit);
        let traffic = self.meters.iter_mut().map(|(id, meter)| (id.clone(), meter.sample(host))).collect();
        emit(Event::Sample(Sample { at: host.monotonic(), time: host.now(), load: host.load(), traffic }));
        self.watch_journal(workspace, emit);
    }

    fn watch_node(&mut self, workspace: &Workspace, emit: &mut dyn FnMut(Event)) {
        let host = &workspace.host;
        let devices = host.list(port::DEVICES);
        let is_current = |known: &Known| {
            known.devices == devices
                && host.monotonic() < known.since + REDISCOVER_EVERY
                && !known.node.ports.iter().any(|port| port.off_limits.is_none() && port.has_changed(host))
        };
        if self.known.as_ref().is_some_and(is_current) {
            return;
        }
        let node = Arc::new(workspace.node());
        if self.known.as_ref().is_none_or(|known| known.node != node) {
            emit(Event::Node(node.clone()));
            if let Err(error) = workspace.check_exclusions(&node) {
                emit(Event::Warning(message(error)));
            }
        }
        let mut old = std::mem::take(&mut self.meters);
        for port in &node.ports {
            let kept = old.remove(&port.id).filter(|_| port.off_limits.is_none());
            self.meters.insert(port.id.clone(), kept.unwrap_or_else(|| Meter::new(host, port)));
        }
        self.known = Some(Known { node, devices, since: host.monotonic() });
    }

    /// Only a new entry or an open one can have changed.
    fn watch_journal(&mut self, workspace: &Workspace, emit: &mut dyn FnMut(Event)) {
        if let Some(Ok(ledger)) = &self.ledger
            && ledger.open_entry().is_none()
            && Journal::in_store(&workspace.store)
                .ids()
                .is_ok_and(|ids| ids.len() == ledger.entries.len() + ledger.damaged.len())
        {
            return;
        }
        let ledger = workspace.desk().ledger().map_err(message);
        if self.ledger.as_ref() != Some(&ledger) {
            emit(Event::Ledger(ledger.clone()));
            self.ledger = Some(ledger);
        }
    }
}
