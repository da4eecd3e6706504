//! From the pairs' results to the fewest faults that explain them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::state::{Cell, Mesh};
use crate::model::units::BitRate;

/// A port is blamed when it is bad with this share of its partners.
const MOST_PARTNERS: f32 = 0.8;

/// In the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It could not be reached, or fell silent.
    Dead,
    /// Bad with the others on every rail.
    Node,
    /// Bad with the others on some rails.
    Port,
    /// Bad between all hosts.
    Rail,
    /// A group that is well within itself, and bad with the rest.
    Group,
    /// Bad only between two hosts.
    Link,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: Kind,
    pub hosts: Vec<usize>,
    pub rails: Vec<usize>,
    /// From the first of its rails.
    pub evidence: String,
}

/// What a rail's pairs are held to, and how they did.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Standard {
    /// The 90th percentile, which stands even when most pairs are slow.
    pub healthy_gbps: Option<f32>,
    pub lowest_gbps: Option<f32>,
    /// The median of the hosts'.
    pub ceiling_gbps: Option<f32>,
    /// None where speed is not judged.
    pub slow_below_gbps: Option<f32>,
    pub tested: usize,
    pub bad: usize,
    /// Pairs that could be tested and have not been.
    pub due: usize,
    #[serde(skip)]
    share: f32,
}

fn percentile(mut values: Vec<f32>, share: f32) -> Option<f32> {
    let index = (values.len().checked_sub(1)? as f32 * share).ceil() as usize;
    Some(*values.select_nth_unstable_by(index, f32::total_cmp).1)
}

pub fn rate(gbps: f32) -> BitRate {
    BitRate::from_gbps(gbps.into())
}

impl Standard {
    pub fn of(mesh: &Mesh, rail: usize) -> Self {
        let cells = || mesh.pairs().map(|(a, b)| mesh.cell(a, b, rail));
        let rates: Vec<_> =
            cells().filter_map(|cell| if let Cell::Gbps(gbps) = cell { Some(gbps) } else { None }).collect();
        let ceilings =
            (0..mesh.members.len()).filter_map(|host| mesh.port(host, rail)?.ceiling_gbps).collect();
        let (lowest_gbps, share) =
            (rates.iter().copied().min_by(f32::total_cmp), f32::from(mesh.request.slow_below) / 100.0);
        let healthy_gbps = percentile(rates, 0.9);
        let standard = Self {
            healthy_gbps,
            lowest_gbps,
            ceiling_gbps: percentile(ceilings, 0.5),
            slow_below_gbps: healthy_gbps.filter(|_| !mesh.rails[rail].software).map(|gbps| gbps * share),
            tested: cells().filter(|cell| *cell != Cell::Untested).count(),
            bad: 0,
            due: mesh.pairs().filter(|&(a, b)| mesh.is_due(a, b, rail)).count(),
            share,
        };
        Self { bad: cells().filter(|cell| standard.is_bad(*cell)).count(), ..standard }
    }

    pub fn is_bad(&self, cell: Cell) -> bool {
        match cell {
            Cell::Untested => false,
            Cell::Gbps(gbps) => self.slow_below_gbps.is_some_and(|bar| gbps < bar),
            Cell::Failed(_) => true,
        }
    }

    /// Even its healthy pairs are far from the ceiling.
    pub fn is_low(&self) -> bool {
        self.healthy_gbps
            .zip(self.ceiling_gbps)
            .is_some_and(|(healthy, ceiling)| healthy < ceiling * self.share)
    }
}

pub fn faults(mesh: &Mesh, standards: &[Standard]) -> Vec<Fault> {
    let mut merged = BTreeMap::<(Kind, Vec<usize>), (Vec<usize>, String)>::new();
    for (host, member) in mesh.members.iter().enumerate() {
        match (&member.lost, &member.survey) {
            (Some(why), _) => merged.insert((Kind::Dead, vec![host]), (Vec::new(), why.clone())),
            (_, Some(survey)) if survey.rails.is_empty() => {
                merged.insert((Kind::Node, vec![host]), (Vec::new(), "it has no compute rail".into()))
            }
            _ => None,
        };
    }
    for (rail, standard) in standards.iter().enumerate() {
        let mut inquiry = Inquiry { mesh, rail, standard, found: Vec::new() };
        inquiry.run();
        for (kind, hosts, evidence) in inquiry.found {
            merged.entry((kind, hosts)).or_insert((Vec::new(), evidence)).0.push(rail);
        }
    }
    let fault = |((kind, hosts), (rails, evidence)): ((Kind, _), (Vec<usize>, _))| {
        let kind = if kind == Kind::Port && rails.len() == mesh.rails.len() { Kind::Node } else { kind };
        Fault { kind, hosts, rails, evidence }
    };
    let mut faults: Vec<_> = merged.into_iter().map(fault).collect();
    faults.sort_by_key(|fault| fault.kind);
    faults
}

/// One rail.
struct Inquiry<'a> {
    mesh: &'a Mesh,
    rail: usize,
    standard: &'a Standard,
    found: Vec<(Kind, Vec<usize>, String)>,
}

impl Inquiry<'_> {
    /// `None` if the two have not met.
    fn is_bad(&self, a: usize, b: usize) -> Option<bool> {
        let cell = (a != b).then(|| self.mesh.cell(a, b, self.rail))?;
        (cell != Cell::Untested).then(|| self.standard.is_bad(cell))
    }

    fn describe(&self, a: usize, b: usize) -> String {
        match self.mesh.cell(a, b, self.rail) {
            Cell::Gbps(gbps) => {
                format!(
                    "{}, where healthy pairs reach {}",
                    rate(gbps),
                    rate(self.standard.healthy_gbps.unwrap_or(0.0))
                )
            }
            Cell::Failed(cause) => self.mesh.causes[usize::from(cause)].clone(),
            Cell::Untested => "untested".into(),
        }
    }

    fn run(&mut self) {
        let (mesh, standard) = (self.mesh, self.standard);
        let mut hosts: Vec<_> = (0..mesh.members.len()).collect();
        hosts.retain(|&host| {
            let member = &mesh.members[host];
            let has_rails = member.survey.as_ref().is_some_and(|survey| !survey.rails.is_empty());
            let why = mesh
                .port(host, self.rail)
                .map_or(Some("it has no such port".into()), |port| port.unusable.clone());
            let why = why.filter(|_| has_rails && member.lost.is_none());
            self.found.extend(why.clone().map(|why| (Kind::Port, vec![host], why)));
            why.is_none()
        });
        if let (true, Some(healthy), Some(ceiling)) =
            (standard.is_low(), standard.healthy_gbps, standard.ceiling_gbps)
        {
            let evidence = format!("even the best pairs reach only {} of {}", rate(healthy), rate(ceiling));
            self.found.push((Kind::Rail, Vec::new(), evidence));
        }
        match mesh.pairs().find(|&(a, b)| self.is_bad(a, b) == Some(true)) {
            None => {}
            Some((a, b)) if standard.bad == standard.tested && standard.tested >= 3 => self.found.push((
                Kind::Rail,
                Vec::new(),
                format!("every pair failed: {}", self.describe(a, b)),
            )),
            Some(_) => {
                self.blame_ports(&mut hosts);
                self.blame_groups(&mut hosts);
                for (index, &a) in hosts.iter().enumerate() {
                    let partners = hosts[index + 1..].iter().filter(|&&b| self.is_bad(a, b) == Some(true));
                    let links: Vec<_> =
                        partners.map(|&b| (Kind::Link, vec![a, b], self.describe(a, b))).collect();
                    self.found.extend(links);
                }
            }
        }
    }

    /// The worst goes first, and what it spoiled no longer counts against its partners.
    fn blame_ports(&mut self, hosts: &mut Vec<usize>) {
        let mut tallies = vec![(0usize, 0usize); self.mesh.members.len()];
        for &a in hosts.iter() {
            let results = hosts.iter().filter_map(|&b| self.is_bad(a, b));
            tallies[a] = results.fold((0, 0), |(bad, met), is_bad| (bad + usize::from(is_bad), met + 1));
        }
        loop {
            let share = |host: &usize| tallies[*host].0 as f32 / tallies[*host].1 as f32;
            let suspects =
                hosts.iter().copied().filter(|host| tallies[*host].0 >= 2 && share(host) >= MOST_PARTNERS);
            let Some(worst) = suspects.max_by(|a, b| share(a).total_cmp(&share(b))) else { return };
            hosts.retain(|host| *host != worst);
            let example = hosts.iter().find(|&&other| self.is_bad(worst, other) == Some(true));
            let example = example.map(|&other| self.describe(worst, other)).unwrap_or_default();
            let (bad, met) = tallies[worst];
            self.found.push((
                Kind::Port,
                vec![worst],
                format!("bad with {bad} of {met} partners: {example}"),
            ));
            for &other in hosts.iter() {
                if let Some(is_bad) = self.is_bad(worst, other) {
                    tallies[other] = (tallies[other].0 - usize::from(is_bad), tallies[other].1 - 1);
                }
            }
        }
    }

    /// Hosts that no good pair joins to the largest group, as behind a leaf with bad uplinks.
    fn blame_groups(&mut self, hosts: &mut Vec<usize>) {
        if self.standard.due > 0 {
            return;
        }
        let (mut left, mut groups) = (hosts.clone(), Vec::new());
        while let Some(first) = left.pop() {
            let (mut group, mut next) = (vec![first], 0);
            while let Some(&member) = group.get(next) {
                group.extend(left.extract_if(.., |other| self.is_bad(member, *other) == Some(false)));
                next += 1;
            }
            group.sort_unstable();
            groups.extend((group.len() > 1).then_some(group));
        }
        groups.sort_by_key(Vec::len);
        let Some(largest) = groups.pop() else { return };
        for group in groups {
            let mut across = group.iter().flat_map(|&a| largest.iter().map(move |&b| (a, b)));
            let Some((a, b)) = across.find(|&(a, b)| self.is_bad(a, b) == Some(true)) else { continue };
            hosts.retain(|host| !group.contains(host));
            let evidence = format!("well among themselves, and bad with the others: {}", self.describe(a, b));
            self.found.push((Kind::Group, group, evidence));
        }
    }
}
