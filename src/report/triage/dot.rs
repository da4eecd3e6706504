//! The PCIe graph in Graphviz's language.

use std::collections::BTreeSet;

use crate::{
    model::{
        pci::PciAddress,
        text::{join, printable},
    },
    node::{
        Node,
        branches::{Branch, Part},
        pci::Kind,
    },
    report::graph::{self, Trouble},
};

fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

fn id(branch: &Branch) -> String {
    quoted(&format!("{}{}", if branch.part == Part::Card { "card " } else { "" }, branch.address))
}

pub fn render(node: &Node, redirecting: &BTreeSet<PciAddress>, simulated: bool) -> String {
    let title = format!("{}{}", node.name, if simulated { " (simulated)" } else { "" });
    let mut lines = vec![
        "graph pcie {".to_owned(),
        format!("  label={}; rankdir=LR; node [shape=box, style=rounded];", quoted(&title)),
    ];
    let islands = node.branches();
    for (index, (numa, branches)) in islands.iter().enumerate() {
        lines.push(format!("  subgraph cluster_{index} {{"));
        lines.push(format!(
            "    label=\"\"; numa{index} [label={}, style=bold];",
            quoted(&graph::title(node, *numa))
        ));
        for top in branches {
            lines.push(format!("    numa{index} -- {};", id(top)));
            for branch in top.walk() {
                lines.push(format!("    {} [{}];", id(branch), look(node, branch)));
                for child in &branch.children {
                    let edge = if branch.part == Part::Card {
                        String::new()
                    } else {
                        edge(node, child, redirecting)
                    };
                    lines.push(format!("    {} -- {} [{edge}];", id(branch), id(child)));
                }
            }
        }
        lines.push("  }".into());
    }
    let across =
        |index| format!("  numa{} -- numa{index} [label=SYS, penwidth=2, constraint=false];", index - 1);
    lines.extend((1..islands.len()).map(across));
    for nic in node.nics() {
        let twin =
            node.twin(nic.address).filter(|twin| *twin > nic.address).map(|twin| (twin, "Socket Direct"));
        let engine = node.data_direct(nic.address).map(|engine| (engine.address, "Data Direct"));
        for (other, tie) in twin.into_iter().chain(engine) {
            lines.push(format!(
                "  \"{}\" -- \"{other}\" [label=\"{tie}\", style=dotted, constraint=false];",
                nic.address
            ));
        }
    }
    lines.join("\n") + "\n}\n"
}

fn look(node: &Node, branch: &Branch) -> String {
    let product = node.pci.get(branch.address).map(|function| node.product(function)).unwrap_or_default();
    let (name, colour) = match branch.part {
        Part::RootPort => ("root port".into(), "gray40"),
        Part::Switch => ("switch".into(), "gray40"),
        Part::Card | Part::Device(Kind::DataDirect) => (product, "steelblue"),
        Part::Device(Kind::Nvme) => ("NVMe".into(), "gray40"),
        Part::Device(kind) => (
            format!("{}\n{product}", node.label(branch.address)),
            if kind == Kind::Gpu { "forestgreen" } else { "steelblue" },
        ),
    };
    let guests =
        Some(node.virtual_functions_of(branch.address).len()).filter(|n| *n > 0 && branch.part != Part::Card);
    let guests = guests.map(|n| format!("\n+{n} VFs")).unwrap_or_default();
    format!("label={}, color={colour}", quoted(&format!("{name}\n{}{guests}", branch.address)))
}

fn edge(node: &Node, branch: &Branch, redirecting: &BTreeSet<PciAddress>) -> String {
    let Trouble { degraded, redirected } = Trouble::above(node, branch, redirecting);
    let words = [
        graph::link_above(node, branch).map(|link| link.to_string()),
        degraded.map(|hop| format!("degraded from {}", hop.possible)),
        redirected.then(|| "ACS redirect".into()),
    ];
    let alarm =
        if degraded.is_some() || redirected { ", color=red, fontcolor=red, style=dashed" } else { "" };
    format!("label={}{alarm}", quoted(&join(words.into_iter().flatten(), "\n")))
}
