//! Is a result as good as the hardware allows?

use std::fmt;

use serde::Serialize;

use super::{
    outcome::{End, Outcome, Wire},
    spec::{Peer, Verb},
};
use crate::model::{
    ceiling::{Framing, WRITE_HEADER},
    pci::Link,
    units::{BitRate, ByteSize},
};

/// Below this size the message rate is the limit, and no ceiling is known for that.
const SMALLEST_JUDGED: u64 = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Wire,
    Pcie(Link),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ceiling {
    pub rate: BitRate,
    pub limit: Limit,
    /// What the wire alone would carry, where it is crossed.
    pub wire: Option<BitRate>,
}

impl Ceiling {
    /// The share that a healthy path reaches. PCIe's figure leaves out read requests and
    /// acknowledgements, so that less of it can be had.
    fn passing_share(self) -> f64 {
        if self.limit == Limit::Wire { 0.9 } else { 0.8 }
    }
}

impl fmt::Display for Ceiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit {
            Limit::Wire => write!(f, "the wire's {}", self.rate),
            Limit::Pcie(link) => write!(f, "the {} of PCIe {link}", self.rate),
        }
    }
}

/// The lower of the wire's goodput and PCIe's, for messages of `size`.
pub fn ceiling(outcome: &Outcome, size: u64) -> Option<Ceiling> {
    let Outcome { spec, local, remote, .. } = outcome;
    let directions = if spec.bidirectional { 2.0 } else { 1.0 };
    // Two ends on one card load its link in both directions with every byte.
    let one_card = match &spec.peer {
        Peer::Port(other) => other.pci.zip(spec.port.pci).is_some_and(|(a, b)| a.same_device(b)),
        _ => outcome.wire == Wire::NotCrossed,
    };
    let lanes = if one_card { 1.0 } else { directions };
    let pcie = [local, remote].into_iter().filter_map(|end| end.pcie).map(|(link, payload)| {
        (BitRate(link.capacity(payload.min(size.min(4096) as u16)).0 * lanes), Limit::Pcie(link))
    });
    let wire = match outcome.wire {
        Wire::NotCrossed => None,
        Wire::Crossed | Wire::Unknown => Some(BitRate(goodput(outcome, size)? * directions)),
    };
    let (rate, limit) = wire
        .map(|rate| (rate, Limit::Wire))
        .into_iter()
        .chain(pcie)
        .min_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
    (rate.0 > 0.0).then_some(Ceiling { rate, limit, wire })
}

fn goodput(Outcome { spec, local, remote, path_mtu, .. }: &Outcome, size: u64) -> Option<f64> {
    let ipv6 = local.gid.as_ref().is_some_and(|entry| entry.gid.address().is_ipv6());
    let framing = if local.infiniband {
        Framing::infiniband(*path_mtu)
    } else {
        Framing::roce(*path_mtu, local.vlan, ipv6)
    };
    let header = if spec.test.verb() == Some(Verb::Write) { WRITE_HEADER } else { 0 };
    Some(local.line_rate?.0.min(remote.line_rate?.0) * framing.efficiency(size, header))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grade {
    Pass,
    Short,
    UnequalMtu,
    #[serde(rename = "not-judged")]
    Unjudged,
}

impl Grade {
    pub fn is_bad(self) -> bool {
        matches!(self, Self::Short | Self::UnequalMtu)
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Short => "short",
            Self::UnequalMtu => "unequal MTUs",
            Self::Unjudged => "not judged",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub grade: Grade,
    pub ceiling: Option<Ceiling>,
    /// Of the ceiling.
    pub share: Option<f64>,
    pub text: String,
}

pub fn judge(outcome: &Outcome) -> Verdict {
    let mut verdict = against_ceiling(outcome);
    let (local, remote) = (&outcome.local, &outcome.remote);
    if local.mtu != remote.mtu && outcome.path_mtu > 0 && outcome.spec.mtu.is_none() {
        let mtu =
            |end: &End| format!("{} on {} has {}", end.port, end.node, end.netdev_mtu.unwrap_or(end.mtu));
        verdict.grade = Grade::UnequalMtu;
        verdict.text = format!(
            "The MTUs differ: {}, and {}. The test ran with the smaller packets, of {} B. Give both the same MTU. {}",
            mtu(local),
            mtu(remote),
            outcome.path_mtu,
            verdict.text
        );
    }
    verdict
}

fn against_ceiling(outcome: &Outcome) -> Verdict {
    let unjudged =
        |text: &str| Verdict { grade: Grade::Unjudged, ceiling: None, share: None, text: text.into() };
    let spec = &outcome.spec;
    let Some(best) = outcome.headline() else { return unjudged("Nothing completed.") };
    if !spec.test.is_bandwidth() || spec.test.verb() == Some(Verb::Atomic) {
        return unjudged(&format!("{} has no ceiling; compare it between rails or runs.", spec.test));
    }
    let Some(ceiling) = ceiling(outcome, best.size) else {
        return unjudged("No ceiling is known for this path, as on Soft-RoCE or a bond.");
    };
    let share = best.payload().0 / ceiling.rate.0;
    let mut text = format!("{} is {:.0}% of {ceiling}.", best.payload(), share * 100.0);
    let grade = match () {
        () if outcome.cancelled => Grade::Unjudged,
        () if share >= ceiling.passing_share() => Grade::Pass,
        () if spec.size.0 < SMALLEST_JUDGED => {
            text = format!("{text} Below {} the message rate is the limit.", ByteSize(SMALLEST_JUDGED));
            Grade::Unjudged
        }
        () => Grade::Short,
    };
    if let Some(wire) = ceiling.wire.filter(|_| ceiling.limit != Limit::Wire) {
        text = format!("{text} PCIe holds it below the wire's {wire}.");
    }
    Verdict { grade, ceiling: Some(ceiling), share: Some(share), text }
}
