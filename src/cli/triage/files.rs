//! `snapshot`, `diff` and `inspect`: nodes that are files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::bail;
use serde_json::json;

use crate::{
    cli::{firmware, output::Report, table, topo},
    host::{Origin, snapshot::is_snapshot, user_file::UserFile},
    node::nccl_xml,
    worker::{
        check::{self, Options},
        workspace::{Setup, Workspace},
    },
};

pub fn snapshot(
    workspace: &Workspace,
    file: &Path,
    options: Options,
    redact: bool,
) -> anyhow::Result<Report> {
    if !workspace.setup.exclude.is_empty() {
        workspace.check_exclusions(&workspace.node())?;
    }
    let size = check::snapshot::save(workspace, file, options, redact)?;
    let name = file.display().to_string();
    let privacy = if redact {
        "Serial numbers, addresses and names are replaced; look it through before you send it."
    } else {
        "It holds serial numbers, addresses and names, which --redact replaces."
    };
    let text =
        format!("Saved the node in {name} ({size}). {privacy}\n`rdmatune --snapshot {name}` opens it.");
    Ok(Report::new(text, json!({ "file": name, "bytes": size.0, "redacted": redact })))
}

pub fn diff(paths: &[PathBuf]) -> anyhow::Result<Report> {
    if !paths.iter().any(|path| is_snapshot(path)) {
        let files: Vec<_> = paths.iter().map(|path| UserFile::read(path)).collect::<Result<_, _>>()?;
        return firmware::diff(&files).unwrap_or_else(|| {
            bail!("these files are of no kind that can be compared. Give snapshots, or the output of `mlxconfig query`.")
        });
    }
    let comparison = check::snapshot::compare(paths)?;
    let mut parts = Vec::from_iter(comparison.simulated.then(|| "(simulated nodes)".to_owned()));
    if !comparison.differences.is_empty() {
        parts.push(table::render(&["target", "fact", "values"], comparison.rows()) + "\n");
    }
    parts.push(comparison.verdict());
    let mut json = json!(comparison);
    json["kind"] = json!("snapshot");
    Ok(Report::new(parts.join("\n"), json).verbatim().bad_if(!comparison.differences.is_empty()))
}

pub fn inspect(path: &Path) -> anyhow::Result<Report> {
    let (kind, mut report) = if is_snapshot(path) {
        let saved = Workspace::open(Setup::of(Origin::Snapshot(path.into())))?;
        let mut report =
            super::check::run(&saved, Options { profile: None, tools: true, wait: check::USUAL_WAIT })?;
        let simulated = saved.host.is_simulated();
        let what = if simulated { "simulated node" } else { "node" };
        report.text = format!("A snapshot of a {what}, taken {:.0}.\n\n{}", saved.host.now(), report.text);
        report.json["simulated"] = json!(simulated);
        ("snapshot", report)
    } else {
        let file = UserFile::read(path)?;
        if let Some(report) = firmware::inspect(&file.text) {
            return report;
        }
        if !nccl_xml::is_topology(&file.text) {
            bail!(
                "{} is of no kind that is known here. Give an NCCL topology XML, the output of `mlxconfig query`, \
                 or a snapshot.",
                file.name
            );
        }
        let mut node = nccl_xml::parse(&file)?;
        node.notes
            .push("NCCL records what links can do, so this file cannot show a degraded one, nor ACS.".into());
        let mut report = topo::report(&node, Ok(BTreeSet::new()), BTreeSet::new(), &[]);
        report.json["acs_redirects"] = json!(null);
        ("nccl-topology", report)
    };
    report.json["kind"] = json!(kind);
    Ok(report.verbatim())
}
