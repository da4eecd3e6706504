//! What a run of the DCQCN model says, in words.

use super::{Cell, Mark};
use crate::model::dcqcn::{
    fluid::{HORIZON_MS, Run},
    network::Network,
};

/// Decimal, as in the papers.
pub fn kilobytes(kb: f64) -> String {
    let (number, prefix) = crate::model::units::scaled((kb * 1e3).round());
    format!("{number} {}B", prefix.to_uppercase())
}

/// `whose` names the parameters.
pub fn outcome(whose: &str, run: &Run) -> Cell {
    let used = format!("link {:.0}% used", run.utilisation * 100.0);
    let [low, high] = run.swing_kb.map(kilobytes);
    match run.settles_ms {
        // An empty queue is steady too, while the senders crawl back from their first cuts.
        Some(_) if run.utilisation < 0.99 => {
            Cell::plain(format!("{whose}: the queue stays empty; {used}.")).marked(Mark::Broken)
        }
        Some(ms) => Cell::plain(format!(
            "✓ {whose}: settles at {} after {ms:.0} ms; {used}.",
            kilobytes(run.queue_kb)
        ))
        .marked(Mark::Good),
        None => Cell::plain(format!("{whose}: not settled in {HORIZON_MS} ms; {low} to {high}; {used}."))
            .marked(Mark::Broken),
    }
}

pub fn order(network: Network) -> Cell {
    let (kmin, bound) = (kilobytes(network.kmin_kb), network.thresholds().ecn_below);
    let limit = kilobytes(bound / 1e3);
    if network.ecn_acts_first() {
        Cell::plain(format!("✓ ECN acts before PFC: Kmin, {kmin}, is below {limit}.")).marked(Mark::Good)
    } else if bound > 0.0 {
        Cell::plain(format!("PFC can act before ECN: Kmin, {kmin}, is not below {limit}."))
            .marked(Mark::Broken)
    } else {
        Cell::plain("Headroom for 8 priorities on every port takes the whole buffer.").marked(Mark::Broken)
    }
}

pub fn headroom(network: Network) -> Cell {
    let (headroom, metres) = (kilobytes(network.headroom().total / 1e3), network.cable_m);
    Cell::plain(format!("Headroom for {metres} m: at least {headroom} for each port and priority."))
}
