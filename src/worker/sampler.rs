//! Watches the node: its ports, their traffic, the host's load and the journal.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{message, workspace::Workspace};
use crate::{
    change::{journal::Journal, ledger::Ledger, target},
    host::load::Load,
    model::reading::{Reading, Reason, ReasonKind},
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

/// The node, with the user's exclude list applied.
pub fn discover(workspace: &Workspace) -> Node {
    let mut node = Node::discover(&workspace.host);
    let excluded = target::words(&workspace.setup.exclude);
    for port in node.ports.iter_mut().filter(|port| excluded.iter().any(|word| target::names(word, port))) {
        port.off_limits =
            Some(Reason::new(ReasonKind::Skipped, "counters are not read: it is on the exclude list"));
    }
    node
}

/// A slip in the exclude list would leave a port being read.
pub fn check_exclusions(workspace: &Workspace, node: &Node) -> anyhow::Result<()> {
    if node.ports.is_empty() || target::words(&workspace.setup.exclude).is_empty() {
        return Ok(());
    }
    anyhow::Context::context(target::ports(node, &workspace.setup.exclude), "in the exclude list").map(drop)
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
        let node = Arc::new(discover(workspace));
        if self.known.as_ref().is_none_or(|known| known.node != node) {
            emit(Event::Node(node.clone()));
            if let Err(error) = check_exclusions(workspace, &node) {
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
