//! All that is known of a run. It changes only by entries, so replaying the record restores it.

use std::sync::Arc;

use anyhow::ensure;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Request, blame,
    survey::{MOST_RAILS, Rail, Survey},
};

/// One pair on one rail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cell {
    #[default]
    Untested,
    /// In each direction, with both running.
    Gbps(f32),
    /// The number of its cause.
    Failed(u16),
}

/// Hosts and rails go by their numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entry {
    Surveyed(usize, Arc<Survey>),
    Lost(usize, String),
    /// The cluster's rails, as the most usual host has them.
    Rails(Vec<Rail>),
    Cause(String),
    /// For each rail; `Untested` leaves a cell as it is.
    Pair(usize, usize, Vec<Cell>),
    /// Forget the bad results.
    Retest,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    pub survey: Option<Arc<Survey>>,
    pub lost: Option<String>,
    /// For each of the cluster's rails, an index into the survey's.
    ports: Vec<Option<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mesh {
    pub request: Request,
    pub started: Timestamp,
    pub simulated: bool,
    pub members: Vec<Member>,
    pub rails: Vec<Rail>,
    pub causes: Vec<String>,
    cells: Vec<Cell>,
}

impl Mesh {
    pub fn new(request: Request, started: Timestamp, simulated: bool) -> Self {
        let members = vec![Member::default(); request.hosts.len()];
        Self {
            request,
            started,
            simulated,
            members,
            rails: Vec::new(),
            causes: Vec::new(),
            cells: Vec::new(),
        }
    }

    pub fn name(&self, host: usize) -> &str {
        &self.request.hosts[host]
    }

    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let hosts = self.members.len();
        (0..hosts).flat_map(move |a| (a + 1..hosts).map(move |b| (a, b)))
    }

    fn place(&self, a: usize, b: usize) -> usize {
        (a.max(b) * (a.max(b) - 1) / 2 + a.min(b)) * self.rails.len()
    }

    /// Of two different hosts.
    pub fn cell(&self, a: usize, b: usize, rail: usize) -> Cell {
        self.cells[self.place(a, b) + rail]
    }

    pub fn port(&self, host: usize, rail: usize) -> Option<&Rail> {
        let member = &self.members[host];
        member.survey.as_ref()?.rails.get((*member.ports.get(rail)?)?)
    }

    /// The port, if it can be tested now.
    pub fn usable(&self, host: usize, rail: usize) -> Option<&Rail> {
        self.port(host, rail).filter(|port| port.unusable.is_none() && self.members[host].lost.is_none())
    }

    pub fn is_due(&self, a: usize, b: usize, rail: usize) -> bool {
        self.cell(a, b, rail) == Cell::Untested
            && self.usable(a, rail).is_some()
            && self.usable(b, rail).is_some()
    }

    pub fn apply(&mut self, entry: Entry) -> anyhow::Result<()> {
        let hosts = self.members.len();
        match entry {
            Entry::Surveyed(host, survey) => {
                ensure!(host < hosts, "there is no host {host}");
                self.simulated |= survey.simulated;
                self.members[host] =
                    Member { ports: survey.match_rails(&self.rails), survey: Some(survey), lost: None };
            }
            Entry::Lost(host, why) => {
                ensure!(host < hosts, "there is no host {host}");
                self.members[host].lost = Some(why);
            }
            Entry::Rails(rails) => {
                ensure!(
                    self.rails.is_empty() && rails.len() <= MOST_RAILS,
                    "the rails are given twice, or are too many"
                );
                self.cells = vec![Cell::Untested; hosts * hosts.saturating_sub(1) / 2 * rails.len()];
                for member in &mut self.members {
                    member.ports =
                        member.survey.iter().flat_map(|survey| survey.match_rails(&rails)).collect();
                }
                self.rails = rails;
            }
            Entry::Cause(text) => self.causes.push(text),
            Entry::Pair(a, b, cells) => {
                let is_sound = |cell: &Cell| !matches!(cell, Cell::Failed(cause) if usize::from(*cause) >= self.causes.len());
                ensure!(
                    a < b && b < hosts && cells.len() == self.rails.len() && cells.iter().all(is_sound),
                    "no such pair"
                );
                let place = self.place(a, b);
                let changed =
                    self.cells[place..].iter_mut().zip(cells).filter(|(_, new)| *new != Cell::Untested);
                changed.for_each(|(old, new)| *old = new);
            }
            Entry::Retest => {
                let standards: Vec<_> =
                    (0..self.rails.len()).map(|rail| blame::Standard::of(self, rail)).collect();
                let cells = self.cells.iter_mut().zip(standards.iter().cycle());
                for (cell, _) in cells.filter(|(cell, standard)| standard.is_bad(**cell) || standard.is_low())
                {
                    *cell = Cell::Untested;
                }
            }
        }
        Ok(())
    }
}
