//! The mesh, and the files that its tab saves.

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

use super::{message, workspace::Workspace};
use crate::{
    flows::mesh::{
        self, Ending, Load, Request, Seat, Stage, Start, hosts, record, simulated, state::Mesh, via::Via,
    },
    host::{Origin, store::Store, user_file},
    report::cluster::{mesh::Summary, nccl, sizing},
};

const REPORT_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq)]
pub enum Document {
    Report(Arc<Summary>),
    Nccl,
    Sizing(sizing::Cluster),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// The last run, and the Slurm allocation.
    Look,
    /// Turns what was typed into hosts.
    Resolve(String),
    /// With `Some(rail)`, simulated hosts get one fault of each kind.
    Begin {
        hosts: Vec<String>,
        via: Via,
        faults_on: Option<String>,
    },
    Resume {
        retest: bool,
        load: Load,
    },
    Save(Document, PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Looked { last: Result<Option<Arc<Summary>>, String>, allocation: Option<String> },
    Resolved(Result<Vec<String>, String>),
    Progress(Arc<Summary>, Stage),
    Ended(Result<(Arc<Summary>, Ending), String>),
    Saved(Result<PathBuf, String>),
}

impl Job {
    pub fn run(self, workspace: &Workspace, stop: &AtomicBool, emit: &mut dyn FnMut(Event)) {
        let (start, load) = match self {
            Self::Look => {
                let last = last(workspace).map(|last| last.map(Arc::new)).map_err(message);
                return emit(Event::Looked { last, allocation: hosts::allocation() });
            }
            Self::Resolve(text) => return emit(Event::Resolved(hosts::resolve(&text).map_err(message))),
            Self::Save(document, path) => {
                let written = user_file::create(&path, document.text(workspace).as_bytes());
                return emit(Event::Saved(written.map(|()| path).map_err(message)));
            }
            Self::Begin { hosts, via, faults_on } => {
                let faults =
                    faults_on.map(|rail| simulated::sample_faults(&hosts, &rail)).unwrap_or_default();
                let load = if workspace.host.is_read_only() { Load::None } else { Load::OnIdleRails };
                (Start::New(Request { faults, ..Request::new(hosts, via) }), load)
            }
            Self::Resume { retest, load } => (Start::Resume { retest }, load),
        };
        let mut next_report = Instant::now();
        let ran = run(workspace, start, load, stop, &mut |mesh, stage| {
            let began = Instant::now();
            if began >= next_report {
                emit(Event::Progress(Summary::of(mesh.clone()).into(), stage));
                // Summing up a thousand hosts must not slow the rounds.
                next_report = began + REPORT_EVERY.max(began.elapsed() * 10);
            }
        });
        emit(Event::Ended(ran.map(|(summary, ending)| (summary.into(), ending)).map_err(message)));
    }
}

impl Document {
    fn text(self, workspace: &Workspace) -> String {
        match self {
            Self::Report(summary) => summary.text() + "\n",
            Self::Nccl => nccl::environment(&workspace.host, &workspace.node()),
            Self::Sizing(cluster) => {
                let heading = if workspace.host.is_simulated() { "For a simulated node.\n\n" } else { "" };
                format!("{heading}{}\n", sizing::sheet(&workspace.node(), cluster).text)
            }
        }
    }
}

/// A mesh is often run from a login node, by a user who cannot write the node's own state.
fn store(workspace: &Workspace) -> Store {
    let is_roots = workspace.setup.origin == Origin::Live && workspace.setup.state_dir.is_none();
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let own = variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
    match own.filter(|_| is_roots && !workspace.host.is_privileged()) {
        Some(own) => Store::at(own.join("rdmatune/mesh")),
        None => workspace.store.folder("mesh"),
    }
}

pub fn last(workspace: &Workspace) -> anyhow::Result<Option<Summary>> {
    Ok(record::last(&store(workspace))?.map(Summary::of))
}

pub fn run(
    workspace: &Workspace,
    start: Start,
    load: Load,
    stop: &AtomicBool,
    report: &mut dyn FnMut(&Mesh, Stage),
) -> anyhow::Result<(Summary, Ending)> {
    let seat = Seat { host: &workspace.host, node: &|| workspace.node(), store: &store(workspace) };
    mesh::run(seat, start, load, stop, report).map(|(mesh, ending)| (Summary::of(mesh), ending))
}
