//! The node as its user sees it: discovered, with their exclude list applied.

use anyhow::Context;

use super::workspace::Workspace;
use crate::{
    change::target,
    model::reading::{Reason, ReasonKind},
    node::Node,
};

impl Workspace {
    pub fn node(&self) -> Node {
        let mut node = Node::discover(&self.host);
        let excluded = target::words(&self.setup.exclude);
        for port in node.ports.iter_mut().filter(|port| excluded.iter().any(|word| target::names(word, port)))
        {
            port.off_limits =
                Some(Reason::new(ReasonKind::Skipped, "counters are not read: it is on the exclude list"));
        }
        node
    }

    /// A slip in the exclude list would leave a port being read.
    pub fn check_exclusions(&self, node: &Node) -> anyhow::Result<()> {
        if node.ports.is_empty() || target::words(&self.setup.exclude).is_empty() {
            return Ok(());
        }
        target::ports(node, &self.setup.exclude).context("in the exclude list").map(drop)
    }
}
