//! `mesh`, and the exports that concern a whole cluster.

use anyhow::{Context, ensure};
use serde_json::{Map, Value, json};

use super::{options::Options, output::Report};
use crate::{
    check::nccl::advice::{self, Version},
    report::cluster::{nccl, sizing},
    worker::workspace::Workspace,
};

#[derive(clap::Subcommand)]
pub enum Command {}

/// `None` if the command printed all that it had to say.
pub fn run(_options: &Options, command: Command) -> anyhow::Result<Option<Report>> {
    match command {}
}

/// The kinds that this area adds to `export`.
#[derive(clap::Subcommand)]
pub enum Export {
    /// NCCL's environment for this node, for a shell to source
    Nccl {
        /// The release that jobs use [default: 2.21 or later]
        #[arg(long, value_name = "RELEASE")]
        nccl_version: Option<Version>,
    },
    /// A leaf switch's FRR configuration for unnumbered BGP
    Frr,
}

pub fn export(workspace: &Workspace, kind: Export) -> anyhow::Result<Report> {
    let (host, node) = (&workspace.host, workspace.node());
    match kind {
        Export::Nccl { nccl_version } => {
            ensure!(
                !advice::rails(&node).is_empty(),
                "this node has no compute rail to tell NCCL about. Run `rdmatune check` to see why."
            );
            let entries = nccl::entries(host, &node, nccl_version);
            let variables = entries.iter().filter_map(|entry| entry.variable.clone());
            let variables: Map<_, _> =
                variables.map(|(name, value)| (name.to_owned(), Value::from(value))).collect();
            let text = nccl::script(host, &node, &entries);
            let json = json!({ "text": text, "variables": variables });
            Ok(Report::new(text, json))
        }
        Export::Frr => {
            let text = sizing::sheet(&node, sizing::Cluster::default()).frr.context(
                "the rails are InfiniBand, which a subnet manager routes. There is no BGP to set up.",
            )?;
            let json = json!({ "text": text });
            Ok(Report::new(text, json))
        }
    }
}
