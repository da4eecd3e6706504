//! The class of every path between a NIC and a GPU. NICs are rows, since there are more of them.

use ratatui::{buffer::Buffer, layout::Rect, text::Line};

use crate::{
    node::{Node, pci::Function, topology::PathClass},
    ui::{
        look::{Look, Role},
        widgets::{panel::Panel, scroll_to, table::Table},
    },
};

/// `NODE`, a mark and the gap.
const CELL: usize = 7;

pub fn height(node: &Node) -> u16 {
    node.nics().len().min(1000) as u16 + 3
}

/// `cell` is the row and column of the cursor, if it has one.
pub fn draw(look: &Look, node: &Node, cell: Option<(usize, usize)>, area: Rect, buffer: &mut Buffer) {
    let (gpus, nics, pairs): (Vec<_>, _, _) = (node.gpus().collect(), node.nics(), node.rail_pairs());
    let names = nics.iter().map(|nic| node.label(nic.address).len()).max().unwrap_or(0);
    let room = (usize::from(Panel::inside(area).width).saturating_sub(names) / CELL).max(1);
    let first = scroll_to(cell.map_or(0, |(_, column)| column), gpus.len(), room);
    let shown = || gpus.iter().enumerate().skip(first).take(room);
    let class_cell = |place, gpu: &Function, nic: &Function| {
        let class = node.distance(gpu, nic);
        let is_rail = pairs.iter().any(|(a, b)| (a.address, b.address) == (gpu.address, nic.address));
        let role = match class {
            _ if cell == Some(place) => Role::CurrentTab,
            PathClass::Pix | PathClass::Pxb => Role::Good,
            PathClass::Phb | PathClass::Node => Role::Text,
            PathClass::Sys => Role::Dim,
        };
        let sign = if cell == Some(place) {
            '▶'
        } else if is_rail {
            '●'
        } else {
            ' '
        };
        Line::from(look.span(role, format!("{sign}{class:4}")))
    };
    let row = |(row, nic): (usize, &&Function)| {
        let cells = shown().map(|(column, gpu)| class_cell((row, column), gpu, nic));
        std::iter::once(look.span(Role::Nic, node.label(nic.address)).into()).chain(cells).collect()
    };
    let headings: Vec<_> = shown().map(|(_, gpu)| format!(" {}", node.label(gpu.address))).collect();
    let headings: Vec<_> = std::iter::once("").chain(headings.iter().map(String::as_str)).collect();
    let more = if gpus.len() > room { format!("{room} of {} GPUs · ", gpus.len()) } else { String::new() };
    let panel =
        Panel::new(look, "Paths").aside(look.span(Role::Dim, format!("{more}● best one-to-one pairing")));
    let table = Table {
        headings: &headings,
        rows: nics.iter().enumerate().map(row).collect(),
        cursor: cell.map(|(row, _)| row),
    };
    table.draw(look, panel, area, buffer);
}
