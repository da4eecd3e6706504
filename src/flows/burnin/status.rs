//! The verdict, as it stands.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    judge::{Account, Incident},
    record::{Ending, Stage},
    recording::Recording,
};
use crate::{
    model::{
        text::{fold_names, join},
        units::BitRate,
    },
    telemetry::signal::{Signal, Unit},
};

/// Worst last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Incomplete,
    Fail,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub time: Timestamp,
    /// Since the start.
    pub seconds: f64,
    pub what: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PortStatus {
    pub name: String,
    pub verdict: Verdict,
    /// The first fault of each kind, oldest first.
    pub offences: Vec<Finding>,
    /// Why it cannot pass even without a fault.
    pub doubt: Option<Finding>,
    pub suspect: Option<&'static str>,
    pub alone: Option<BitRate>,
    pub checked_messages: u64,
    /// The total of each rate, and the highest of anything else. Unknown signals are left out.
    pub figures: Vec<(Signal, f64)>,
}

impl PortStatus {
    /// What decides its verdict.
    pub fn first_event(&self) -> Option<&Finding> {
        self.offences.first().or(self.doubt.as_ref())
    }

    pub fn figure(&self, signal: Signal) -> Option<f64> {
        self.figures.iter().find(|(known, _)| *known == signal).map(|(_, figure)| *figure)
    }

    /// A port that is still being tested has no verdict yet.
    pub fn word(&self) -> String {
        match (self.verdict, self.first_event()) {
            (Verdict::Incomplete, None) => "no fault yet".into(),
            (verdict, _) => verdict.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub verdict: Verdict,
    pub running: bool,
    pub elapsed: Duration,
    pub left: Duration,
    /// With the port that it is about.
    pub stage: Option<(Stage, Option<String>)>,
    /// Why the run did not reach its end.
    pub cut_short: Option<String>,
    pub ports: Vec<PortStatus>,
    pub not_measured: Vec<String>,
}

/// What a sign-off is expected to cover, and the signal that shows it.
const EXPECTED: [(Signal, &str); 12] = [
    (Signal::Sent, "bandwidth"),
    (Signal::Flaps, "flaps between samples"),
    (Signal::Retransmits, "retransmits"),
    (Signal::Discards, "discards"),
    (Signal::LosslessDiscards, "lossless drops"),
    (Signal::LinkErrors, "link errors"),
    (Signal::PausesIn, "pauses"),
    (Signal::EcnMarks, "ECN marks"),
    (Signal::PcieCorrected, "PCIe errors"),
    (Signal::PcieRetrains, "PCIe recoveries"),
    (Signal::ChipHeat, "chip temperature"),
    (Signal::ModuleHeat, "module temperature"),
];

impl Status {
    /// Whether it has failed, or can no longer pass.
    pub fn is_bad(&self) -> bool {
        self.ports.iter().any(|port| port.first_event().is_some())
    }

    pub fn of(recording: &Recording) -> Self {
        let (header, judge) = (&recording.header, &recording.judge);
        let running = recording.is_running();
        let cut_short = match &judge.ending {
            Some(Ending::Early(why)) => Some(why.clone()),
            None if !running => {
                Some("the recorder died: it was killed, the disk filled, or the node went down".into())
            }
            _ => None,
        };
        let ports: Vec<_> = header
            .ports
            .iter()
            .zip(&judge.ports)
            .map(|(facts, account)| port_status(recording, &facts.name, account, cut_short.as_deref()))
            .collect();
        let name = |port: Option<usize>| Some(header.ports.get(port?)?.name.clone());
        Self {
            verdict: ports.iter().map(|port| port.verdict).max().unwrap_or(Verdict::Incomplete),
            running,
            elapsed: judge.at,
            left: if running { header.plan.duration.saturating_sub(judge.at) } else { Duration::ZERO },
            stage: judge.stage.map(|(stage, port)| (stage, name(port))),
            cut_short,
            ports,
            not_measured: not_measured(recording),
        }
    }
}

fn port_status(recording: &Recording, name: &str, account: &Account, cut_short: Option<&str>) -> PortStatus {
    let (header, end) = (&recording.header, recording.judge.at);
    let finding = |at: Duration, what: &str| Finding {
        time: header.time(at),
        seconds: at.as_secs_f64(),
        what: what.into(),
    };
    let found = |incident: &Incident| finding(incident.at, &incident.text);
    let is_judged = |signal: &Signal| signal.unit() == Unit::Faults && account.figure(*signal).is_some();
    let lacking = match cut_short {
        _ if recording.damaged => Some("part of the recording is damaged"),
        _ if recording.is_running() => None,
        Some(why) => Some(why),
        None if !Signal::ALL.iter().any(is_judged) => Some("none of its error counters could be read"),
        None if !header.plan.observe && account.proven.is_none() => {
            Some("no checked payload crossed the wire")
        }
        None => None,
    };
    let doubt = account.doubt.as_ref().map(found).or_else(|| Some(finding(end, lacking?)));
    PortStatus {
        name: name.to_owned(),
        verdict: match (&account.offences[..], &doubt) {
            ([], None) if !recording.is_running() => Verdict::Pass,
            ([], _) => Verdict::Incomplete,
            _ => Verdict::Fail,
        },
        offences: account.offences.iter().map(found).collect(),
        doubt,
        suspect: suspect(account),
        alone: account.proven,
        checked_messages: account.checked_messages,
        figures: Signal::ALL.iter().filter_map(|&signal| Some((signal, account.figure(signal)?))).collect(),
    }
}

/// A cable is blamed only on physical counters.
fn suspect(account: &Account) -> Option<&'static str> {
    let damage = account.figure(Signal::LinkErrors);
    Some(match account.offences.first()?.signal {
        Some(Signal::ChipHeat | Signal::ModuleHeat | Signal::Headroom) => "Check the airflow.",
        Some(Signal::PcieCorrected | Signal::PcieUncorrected | Signal::PcieRetrains | Signal::PcieLink) => {
            "Reseat the card, and check its slot and riser."
        }
        Some(Signal::Up) => "Read `dmesg`: the driver or the firmware was reset, or the card left the bus.",
        Some(Signal::Paused | Signal::LosslessDiscards) => {
            "Compare the QoS settings of the NIC and the switch."
        }
        Some(Signal::Discards) => "The NIC dropped packets: check flow control and its PCIe link.",
        _ if damage.is_some_and(|errors| errors > 0.0) => {
            "Physical errors were counted: clean or swap the cable and its modules."
        }
        _ if damage.is_some() => "No physical error was counted here. Look at the switch and the peer first.",
        _ => "Its physical counters cannot be read, so the cause is open.",
    })
}

fn not_measured(recording: &Recording) -> Vec<String> {
    let (header, accounts) = (&recording.header, &recording.judge.ports);
    let names = |lacks: &dyn Fn(&Account) -> bool| {
        let ports = header.ports.iter().zip(accounts).filter(|(_, account)| lacks(account));
        ports.map(|(facts, _)| facts.name.as_str()).collect::<Vec<_>>()
    };
    let mut unread: Vec<(Vec<&str>, Vec<&str>)> = Vec::new();
    for (signal, what) in EXPECTED {
        let ports = names(&|account| account.figure(signal).is_none());
        match unread.iter_mut().find(|(same, _)| *same == ports) {
            Some((_, list)) => list.push(what),
            None => unread.extend((!ports.is_empty()).then_some((ports, vec![what]))),
        }
    }
    let mut lines: Vec<_> = unread
        .iter()
        .map(|(ports, list)| format!("{} on {}: no reading", join(list, ", "), fold_names(ports)))
        .collect();
    let (plan, calm) = (&header.plan, names(&|account| !account.was_congested));
    if plan.observe {
        lines.push("payload checks and the links under load: this run only observed".into());
    } else if plan.peers.is_empty() {
        lines.push("the cables: without a peer, the load is looped back".into());
    }
    if !plan.pulse {
        lines.push("behaviour under congestion: no pulse was asked for".into());
    } else if !calm.is_empty() && !recording.is_running() {
        lines.push(format!(
            "behaviour under congestion on {}: the pulse showed no pause or mark",
            fold_names(&calm)
        ));
    }
    if !header.left_out.is_empty() {
        lines.push(format!("other ports: {}", join(&header.left_out, ", ")));
    }
    lines
}
