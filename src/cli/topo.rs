//! `topo`: the PCIe tree, and the class of each path between GPUs and NICs.

use serde_json::json;

use super::{output::Report, table};
use crate::{
    model::text::join,
    node::{pci::Function, topology::classify},
    report::graph::{self, Detail},
    worker::workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(workspace: &Workspace, _args: &Args) -> anyhow::Result<Report> {
    let node = workspace.node();
    let (gpus, nics): (Vec<_>, _) = (node.gpus().collect(), node.nics());
    let mut parts: Vec<String> = graph::islands(&node, Detail::Full)
        .iter()
        .map(|island| {
            format!(
                "{}\n{}",
                island.title,
                join(island.rows.iter().map(|row| format!("  {}", row.text())), "\n")
            )
        })
        .collect();
    if parts.is_empty() {
        parts.push("The PCI tree holds no GPU, RDMA NIC or NVMe drive.".into());
    }
    if !gpus.is_empty() && !nics.is_empty() {
        let line = |first: String, cell: &dyn Fn(&Function) -> String| {
            std::iter::once(first).chain(nics.iter().map(|nic| cell(nic))).collect()
        };
        let heading = line(String::new(), &|nic| node.label(nic.address));
        let rows =
            gpus.iter().map(|gpu| line(node.label(gpu.address), &|nic| classify(gpu, nic).to_string()));
        parts.push(table::columns(std::iter::once(heading).chain(rows).collect()));
    }

    let describe = |function: &&Function| {
        json!({
            "pci": function.address,
            "name": node.label(function.address),
            "model": function.model(),
            "numa": function.numa.as_ref().ok(),
            "link": function.link.as_ref().ok(),
            "max_link": function.max_link.as_ref().ok(),
            "bridges": function.bridges,
        })
    };
    let all = [&gpus[..], &nics[..]].concat();
    let pairs = all.iter().enumerate().flat_map(|(index, a)| all[index + 1..].iter().map(move |b| (a, b)));
    let paths: Vec<_> =
        pairs.map(|(a, b)| json!({ "a": a.address, "b": b.address, "class": classify(a, b) })).collect();
    let [gpus, nics] = [gpus, nics].map(|functions| functions.iter().map(describe).collect::<Vec<_>>());
    Ok(Report::new(
        parts.join("\n\n"),
        json!({ "node": node.name, "gpus": gpus, "nics": nics, "paths": paths }),
    ))
}

/// The kinds that this area adds to `export`.
#[derive(clap::Subcommand)]
pub enum Export {}

pub fn export(_workspace: &crate::worker::workspace::Workspace, kind: Export) -> anyhow::Result<Report> {
    match kind {}
}
