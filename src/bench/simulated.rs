//! Results on a simulated node: modelled from its ceilings, and always marked as such.

use std::time::Instant;

use anyhow::Context;

use super::{
    outcome::{Latency, Measured},
    pace::{Pace, REPORT_EVERY},
    spec::{Spec, Test},
};
use crate::{
    host::Host,
    model::units::BitRate,
    node::{Node, port::Port},
};

/// Round figures of the order that perftest shows on a ConnectX-7.
const MESSAGES_PER_QUEUE_PAIR: f64 = 3e6;
const BASE_LATENCY_US: f64 = 1.5;

/// Returns the measurement and the path MTU.
pub fn run(
    host: &Host,
    node: &Node,
    port: &Port,
    spec: &Spec,
    pace: &mut Pace,
) -> anyhow::Result<(Measured, u32)> {
    let path_mtu = port.mtu.clone()?.roce_path_mtu().context("the MTU is too small for RoCE. Raise it.")?;
    let link =
        port.id.pci.and_then(|address| node.pci.get(address)).context("the port has no PCI function")?;
    let wire = port.rate.clone()?.0 * crate::model::ceiling::roce_efficiency(path_mtu);
    let ceiling = wire.min(link.link.clone()?.capacity(256).0);
    let bits = spec.size.0 as f64 * 8.0;
    let one_way_us = BASE_LATENCY_US + bits / ceiling * 1e6;
    let (per_second, latency) = match spec.test {
        Test::WriteBw => ((ceiling / bits).min(MESSAGES_PER_QUEUE_PAIR * f64::from(spec.queue_pairs)), None),
        _ => {
            let latency = Latency {
                min_us: one_way_us,
                mean_us: one_way_us,
                p90_us: one_way_us,
                p999_us: one_way_us,
                p50_us: one_way_us,
                p99_us: one_way_us,
                max_us: one_way_us,
            };
            (0.5e6 / one_way_us, Some(latency))
        }
    };
    let mut now = pace.begin();
    let messages = |pace: &Pace, now| (per_second * pace.seconds(now)) as u64;
    while !pace.is_over(now) {
        host.simulate_traffic(&port.id.device, BitRate(per_second * bits), REPORT_EVERY * 2)?;
        std::thread::sleep(REPORT_EVERY.min(spec.duration));
        now = Instant::now();
        pace.tick(now, messages(pace, now) * spec.size.0, || latency);
    }
    Ok((
        Measured {
            size: spec.size.0,
            messages: messages(pace, now),
            seconds: pace.seconds(now),
            latency,
            ..Measured::default()
        },
        path_mtu,
    ))
}
