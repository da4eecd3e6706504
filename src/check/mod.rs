//! Rules from facts and counter growth to findings. Checking changes nothing.
//!
//! A family reads the facts that its rules need; the rules themselves are pure.

mod drift;
pub mod finding;
pub mod firmware;
pub mod nccl;
mod nic;
mod qos;
mod tuning;

use std::{collections::BTreeMap, time::Duration};

use finding::{Findings, Rule};

use crate::{
    change::profile::Profile,
    host::Host,
    model::reading::Reading,
    node::{
        Node,
        port::{Port, PortId},
    },
    telemetry::counters::{Counters, Growth},
};

#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub host: &'a Host,
    pub node: &'a Node,
    /// What the user expects of the node, where that was said.
    pub profile: Option<&'a Profile>,
    /// Whether vendor tools may run, which can take half a minute.
    pub tools: bool,
}

impl<'a> Survey<'a> {
    /// The ports that jobs depend on.
    pub fn rails(&self) -> impl Iterator<Item = &'a Port> + use<'a> {
        self.node.ports.iter().filter(|port| port.role.carries_rdma())
    }
}

/// How the counters of each rail grew during the wait.
pub type Growths = BTreeMap<PortId, Reading<Growth>>;

/// Runs after the wait.
pub type Judge<'a> = Box<dyn FnOnce(&Growths, &mut Findings) + 'a>;

pub struct Family {
    pub rules: &'static [&'static Rule],
    /// Runs before the wait, and takes any first sample of its own.
    pub begin: for<'a> fn(Survey<'a>) -> Judge<'a>,
}

fn families() -> impl Iterator<Item = &'static Family> {
    [nic::FAMILIES, tuning::FAMILIES, qos::FAMILIES, firmware::FAMILIES, nccl::FAMILIES, drift::FAMILIES]
        .into_iter()
        .flatten()
}

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    families().flat_map(|family| family.rules).copied()
}

/// Samples twice, `wait` apart, and returns the findings with the gravest first.
pub fn run(survey: Survey, wait: Duration) -> Findings {
    let judges: Vec<_> = families().map(|family| (family.begin)(survey)).collect();
    let before: Vec<_> = survey.rails().map(|port| (port, Counters::read(survey.host, port))).collect();
    survey.host.pause(wait);
    let growth = |(port, before): (&Port, Reading<Counters>)| {
        (port.id.clone(), before.and_then(|before| Ok(Counters::read(survey.host, port)?.since(&before))))
    };
    let growths = before.into_iter().map(growth).collect();
    let mut findings = Findings::default();
    for judge in judges {
        judge(&growths, &mut findings);
    }
    findings.found.sort_by_key(|finding| finding.severity);
    findings
}
