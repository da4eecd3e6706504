//! `snapshot`, `diff` and `inspect`: nodes that are files.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{anyhow, bail, ensure};
use serde_json::json;

use crate::{
    cli::{firmware, options, output::Report, table, topo},
    host::{Origin, snapshot::is_snapshot, user_file::UserFile},
    model::{reading::describe, text::decode, units::ByteSize},
    node::{Node, kernel_log::KernelLog, nccl_xml},
    report::cluster::inspect::{self, Given},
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

pub fn inspect(options: &options::Options, path: &Path, given: Given) -> anyhow::Result<Report> {
    /// Only logs are longer, and they are streamed.
    const HEAD: u64 = 1 << 20;
    if is_snapshot(path) {
        return inspect_snapshot(path);
    }
    let name = path.display().to_string();
    let unreadable = |error: io::Error| anyhow!("cannot read {name}: {}. Check the path.", describe(&error));
    // Opened once, since it may be a pipe.
    let (mut input, mut head) = (File::open(path).map_err(unreadable)?, Vec::new());
    input.by_ref().take(HEAD + 1).read_to_end(&mut head).map_err(unreadable)?;
    let (file, is_whole) = (UserFile { name: name.clone(), text: decode(&head) }, head.len() as u64 <= HEAD);
    if is_whole && let Some(report) = firmware::inspect(&file.text) {
        return report;
    }
    if nccl_xml::is_topology(&file.text) {
        ensure!(is_whole, "{name} is larger than {}. Give the topology of one node.", ByteSize(HEAD));
        return inspect_topology(&file);
    }
    let node = options.open()?.node();
    let Some(log) = inspect::read(head.chain(input), given, &node).map_err(unreadable)? else {
        bail!(
            "{name} is of no kind that is known here. These are: snapshots, NCCL topology XML, {}, and the \
             query output of mlxconfig, flint and mlxfwreset.",
            inspect::KINDS.join(", ")
        );
    };
    // Its findings are about other machines.
    let (elsewhere, no_log) = (Node { name, ..Node::default() }, Ok(KernelLog::default()));
    Ok(super::check::with_findings(Report::new(log.text, log.json), &elsewhere, &no_log, &log.findings))
}

fn inspect_snapshot(path: &Path) -> anyhow::Result<Report> {
    let saved = Workspace::open(Setup::of(Origin::Snapshot(path.into())))?;
    let mut report =
        super::check::run(&saved, Options { profile: None, tools: true, wait: check::USUAL_WAIT }, None)?;
    let simulated = saved.host.is_simulated();
    let what = if simulated { "simulated node" } else { "node" };
    report.text = format!("A snapshot of a {what}, taken {:.0}.\n\n{}", saved.host.now(), report.text);
    (report.json["kind"], report.json["simulated"]) = (json!("snapshot"), json!(simulated));
    Ok(report.verbatim())
}

fn inspect_topology(file: &UserFile) -> anyhow::Result<Report> {
    let mut node = nccl_xml::parse(file)?;
    node.notes
        .push("NCCL records what links can do, so this file cannot show a degraded one, nor ACS.".into());
    let mut report = topo::report(&node, Ok(BTreeSet::new()), BTreeSet::new(), &[]);
    (report.json["kind"], report.json["acs_redirects"]) = (json!("nccl-topology"), json!(null));
    Ok(report.verbatim())
}
