//! Lays the PCIe tree out as rows of text, root ports on the left and devices on the right.

use unicode_width::UnicodeWidthStr;

use crate::{
    model::{pci::PciAddress, text::fold_names},
    node::{
        Node,
        numa::NumaId,
        pci::Kind,
        topology::{Branch, Part},
    },
};

/// How much the edges say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Only a root port's link, on the line below it.
    Compact,
    Full,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub text: String,
    /// `None` for an edge.
    pub part: Option<Part>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub pieces: Vec<Piece>,
    /// The device that ends the row.
    pub device: Option<PciAddress>,
}

impl Row {
    pub fn text(&self) -> String {
        self.pieces.iter().map(|piece| piece.text.as_str()).collect()
    }

    fn after(mut self, text: String, part: Option<Part>) -> Self {
        self.pieces.insert(0, Piece { text, part });
        self
    }
}

/// What hangs on one NUMA node.
pub struct Island {
    pub title: String,
    pub rows: Vec<Row>,
}

pub fn islands(node: &Node, detail: Detail) -> Vec<Island> {
    let island = |(numa, branches): (Option<NumaId>, Vec<Branch>)| {
        let cpus =
            node.numa.iter().find(|found| Some(found.id) == numa).and_then(|found| found.cpus.as_ref().ok());
        let title = match (numa, cpus) {
            (Some(id), Some(cpus)) => format!("NUMA {id} · CPUs {cpus}"),
            (Some(id), None) => format!("NUMA {id}"),
            (None, _) => "NUMA node not stated".to_owned(),
        };
        Island { title, rows: branches.iter().flat_map(|branch| rows(node, branch, detail)).collect() }
    };
    node.branches().into_iter().map(island).collect()
}

fn rows(node: &Node, branch: &Branch, detail: Detail) -> Vec<Row> {
    let label = label(node, branch, detail);
    let Some(last) = branch.children.len().checked_sub(1) else {
        return vec![
            Row { pieces: Vec::new(), device: Some(branch.address) }.after(label, Some(branch.part)),
        ];
    };
    let mut below = Vec::new();
    for (index, child) in branch.children.iter().enumerate() {
        let fork = match index {
            0 if last == 0 => '━',
            0 => '┳',
            _ if index == last => '┗',
            _ => '┣',
        };
        let edge = match (detail, child.link) {
            (Detail::Full, Some(link)) => format!(" {fork}━{:━<9}━ ", link.to_string()),
            (Detail::Full, None) => format!(" {fork}{:━<11} ", ""),
            (Detail::Compact, _) => format!(" {fork}━ "),
        };
        let trunk = format!("{:width$}", if index == last { "" } else { " ┃" }, width = edge.width());
        for (line, row) in rows(node, child, detail).into_iter().enumerate() {
            below.push(row.after(if line == 0 { edge.clone() } else { trunk.clone() }, None));
        }
    }
    let indent = |(line, row): (usize, Row)| match line {
        0 => row.after(label.clone(), Some(branch.part)),
        _ => row.after(" ".repeat(label.width()), None),
    };
    let mut rows: Vec<Row> = below.into_iter().enumerate().map(indent).collect();
    if let (Detail::Compact, Part::RootPort, [Branch { link: Some(link), .. }]) =
        (detail, branch.part, &branch.children[..])
    {
        rows.resize(rows.len().max(2), Row::default());
        caption(&mut rows[1], &link.to_string());
    }
    rows
}

/// Writes over the blanks that start a row.
fn caption(row: &mut Row, text: &str) {
    let blanks = row.pieces.iter().take_while(|piece| piece.text.trim().is_empty()).count();
    let width: usize = row.pieces.drain(..blanks).map(|piece| piece.text.len()).sum();
    row.pieces.insert(0, Piece { text: format!("{text:width$}"), part: None });
}

fn label(node: &Node, branch: &Branch, detail: Detail) -> String {
    let address = branch.address.short();
    let model = node.pci.get(branch.address).map(crate::node::pci::Function::model).unwrap_or_default();
    let ports: Vec<_> = node.ports.iter().filter(|port| port.id.pci == Some(branch.address)).collect();
    let name = match branch.part {
        Part::RootPort if detail == Detail::Full => return format!("root {address}"),
        Part::RootPort => return address.trim_end_matches(".0").to_owned(),
        Part::Switch => return "switch".to_owned(),
        Part::Device(Kind::Gpu) => format!("{} {model}", node.label(branch.address)),
        Part::Device(Kind::Nvme) => "NVMe".to_owned(),
        Part::Device(_) => fold_names(&ports.iter().map(|port| port.id.to_string()).collect::<Vec<_>>()),
    };
    if detail == Detail::Full { format!("{name:9} {address}") } else { name }
}
