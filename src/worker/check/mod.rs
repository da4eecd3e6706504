//! Checking a node, and the other jobs of the Overview and Topology tabs.

pub mod snapshot;

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use super::{message, workspace::Workspace};
use crate::{
    change::profile::Profile,
    check::{
        self, Survey,
        finding::{Findings, Severity},
    },
    host::{
        Host, Origin,
        user_file::{self, UserFile},
    },
    model::{pci::PciAddress, reading::Reading},
    node::{Node, kernel_log::KernelLog, nccl_xml, port::PortId, roles::PortRole},
    report::triage::{compare::Comparison, dot, findings},
};

/// Long enough for a bad cable to show, under load.
pub const USUAL_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub profile: Option<&'a Profile>,
    pub tools: bool,
    pub wait: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checked {
    pub node: Node,
    pub findings: Arc<Findings>,
    pub log: Reading<KernelLog>,
    pub redirecting: Reading<BTreeSet<PciAddress>>,
}

pub fn check(workspace: &Workspace, options: Options) -> anyhow::Result<Checked> {
    check_in_steps(workspace, options, &mut |_| ())
}

/// `early` is given what is known before the wait.
fn check_in_steps(
    workspace: &Workspace,
    options: Options,
    early: &mut dyn FnMut(&Checked),
) -> anyhow::Result<Checked> {
    // A snapshot plays its wait once, and whoever shares the door would see its counters jump.
    let host = &match workspace.host.origin() {
        Origin::Snapshot(file) => {
            Host::new(crate::host::snapshot::open(&file)?, workspace.host.is_read_only())
        }
        _ => workspace.host.clone(),
    };
    Ok(survey(host, workspace.identified_node(), options, early))
}

fn survey(
    host: &Host,
    mut node: Node,
    Options { profile, tools, wait }: Options,
    early: &mut dyn FnMut(&Checked),
) -> Checked {
    if let Some(profile) = profile {
        profile.assign_roles(&mut node);
    }
    let ranked = |mut findings| {
        findings::rank(&mut findings);
        Arc::new(findings)
    };
    let findings = ranked(check::at_once(Survey { host, node: &node, profile, tools }));
    let first =
        Checked { findings, log: KernelLog::read(host), redirecting: node.redirecting_bridges(host), node };
    early(&first);
    let survey = Survey { host, node: &first.node, profile, tools };
    let findings = ranked(check::watch(survey, wait, Findings::clone(&first.findings)));
    // The kernel may have explained what went wrong during the wait.
    let faults =
        |findings: &Findings| findings.found.iter().filter(|found| found.severity < Severity::Info).count();
    let log = if faults(&findings) > faults(&first.findings) { KernelLog::read(host) } else { first.log };
    Checked { findings, log, ..first }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    Check {
        tools: bool,
    },
    SetRole(PortId, Option<PortRole>),
    SaveSnapshot {
        file: PathBuf,
        redact: bool,
    },
    /// This node, as it is now, with a saved one.
    Compare(PathBuf),
    SaveDot(PathBuf),
    OpenNcclFile(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The findings that need no second sample.
    Early(Arc<Checked>),
    Checked(Result<Arc<Checked>, String>),
    RoleSet(String),
    Saved(String),
    Compared(Comparison),
    Opened(Arc<Node>),
    Failed(String),
}

impl Job {
    pub fn run(self, workspace: &Workspace, _stop: &AtomicBool, emit: &mut dyn FnMut(Event)) {
        let options = |tools| Options { profile: None, tools, wait: USUAL_WAIT };
        let result = match self {
            Self::Check { tools } => {
                let early = &mut |first: &Checked| emit(Event::Early(Arc::new(first.clone())));
                Ok(Event::Checked(
                    check_in_steps(workspace, options(tools), early).map(Arc::new).map_err(message),
                ))
            }
            Self::SetRole(port, role) => workspace.set_role(std::slice::from_ref(&port), role).map(|()| {
                Event::RoleSet(format!(
                    "The role of {port} is {}.",
                    role.map_or("guessed again".into(), |role| role.to_string())
                ))
            }),
            Self::SaveSnapshot { file, redact } => snapshot::save(workspace, &file, options(true), redact)
                .map(|size| Event::Saved(format!("Saved the node in {} ({size}).", file.display()))),
            Self::Compare(file) => snapshot::compare_with(workspace, &file).map(Event::Compared),
            Self::SaveDot(file) => user_file::create(&file, graph_in_dot(workspace).as_bytes()).map(|()| {
                Event::Saved(format!("Saved the graph in {}. `dot -Tsvg` draws it.", file.display()))
            }),
            Self::OpenNcclFile(file) => UserFile::read(&file)
                .and_then(|file| nccl_xml::parse(&file))
                .map(|node| Event::Opened(node.into())),
        };
        emit(result.unwrap_or_else(|error| Event::Failed(message(error))));
    }
}

pub fn graph_in_dot(workspace: &Workspace) -> String {
    let (host, node) = (&workspace.host, workspace.identified_node());
    dot::render(&node, &node.redirecting_bridges(host).unwrap_or_default(), host.is_simulated())
}
