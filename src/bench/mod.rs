//! Verbs benchmarks, with perftest's defaults and definitions.

mod bandwidth;
mod failure;
mod latency;
pub mod outcome;
mod pace;
mod simulated;
pub mod spec;
mod test;

use std::sync::atomic::AtomicBool;

use anyhow::{Context, bail};
use outcome::{Outcome, Progress};
use pace::Pace;
use spec::{Spec, Test};

use crate::{
    change::target::{Place, Target},
    host::{Host, verbs::Device},
    model::{gid::GidEntry, reading::cell, text::join},
    node::{
        Node,
        port::{LinkLayer, Port, PortState},
        users,
    },
};

pub use failure::Failed;

/// Runs a test looped back on one port, until its time is up or `stop` is set.
pub fn run(
    host: &Host,
    spec: &Spec,
    stop: &AtomicBool,
    report: &mut dyn FnMut(Progress),
) -> anyhow::Result<Outcome> {
    spec.validate()?;
    host.ensure_loadable()?;
    let node = Node::discover(host);
    let target = Target::Port(spec.port.clone());
    let port = Place { host, node: &node, target: &target }.port()?;
    let gid = address(port)?;
    let mut pace = Pace::new(spec.duration, stop, report);
    let (measured, path_mtu) = if host.is_simulated() {
        simulated::run(host, &node, port, spec, &mut pace)?
    } else {
        let explain = |error| failure::explain(&error, spec);
        let device = Device::open(host.verbs()?, &port.id.device).map_err(explain)?;
        let path = device.path(port.id.port, gid.clone()).map_err(explain)?;
        let measured = match spec.test {
            Test::WriteBw => bandwidth::run(&device, &path, spec, &mut pace),
            Test::WriteLat => latency::run(&device, &path, spec, &mut pace),
            other => bail!("{other} is not supported."),
        };
        (measured.map_err(|fault| fault.explain(spec))?, path.mtu_bytes())
    };
    let simulated = host.is_simulated();
    let local = outcome::End { gid, ..Default::default() };
    Ok(Outcome {
        spec: spec.clone(),
        remote: local.clone(),
        local,
        path_mtu,
        wire: outcome::Wire::NotCrossed,
        simulated,
        cancelled: pace.was_stopped(),
        results: vec![measured],
        verified: None,
        counters: Default::default(),
        notes: vec![],
    })
}

/// Whom the load would disturb, if anyone.
pub fn bystanders(host: &Host, spec: &Spec) -> Option<String> {
    host.ensure_loadable().ok()?;
    let users = users::read(host, &spec.port).ok().filter(|users| !users.is_empty())?;
    Some(format!(
        "{} is in use by {}. The benchmark competes with that traffic.",
        spec.port,
        join(users, ", ")
    ))
}

/// The GID to send from, once the port is known to be usable.
fn address(port: &Port) -> anyhow::Result<Option<GidEntry>> {
    let (name, netdev) = (&port.id, port.netdev.as_deref().unwrap_or("NETDEV"));
    match (&port.state, &port.layer) {
        (Ok(PortState::Active), Ok(LinkLayer::InfiniBand)) => Ok(None),
        (Ok(PortState::Active), _) => port.gid.clone().map(Some).ok().with_context(|| {
            format!(
                "{name} has no RoCE v2 GID. Give it an address: `ip address add ADDRESS/PREFIX dev {netdev}`."
            )
        }),
        (Ok(PortState::Init), _) => {
            bail!("{name} has a link, but no subnet manager. Check that one runs on the fabric.")
        }
        (state, _) => bail!("{name} is {}. Check its cable, and run `ip link set {netdev} up`.", cell(state)),
    }
}
