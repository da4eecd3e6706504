//! `export`: things to hand on, each from its own area.

use super::{bench, output::Report, qos, topo};
use crate::worker::workspace::Workspace;

#[derive(clap::Subcommand)]
pub enum Kind {
    #[command(flatten)]
    Topology(topo::Export),
    #[command(flatten)]
    Qos(qos::Export),
    #[command(flatten)]
    Bench(bench::Export),
}

pub fn run(workspace: &Workspace, kind: Kind) -> anyhow::Result<Report> {
    let report = match kind {
        Kind::Topology(kind) => topo::export(workspace, kind),
        Kind::Qos(kind) => qos::export(workspace, kind),
        Kind::Bench(kind) => bench::export(workspace, kind),
    };
    report.map(Report::verbatim)
}
