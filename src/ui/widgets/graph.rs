//! The PCIe graph, one box per NUMA node.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::Line,
    widgets::{Paragraph, Widget},
};

use super::{panel::Panel, prose, scroll_to, traffic};
use crate::{
    node::{Node, pci::Kind, topology::Part},
    report::graph::{self, Detail, Island, Row},
    ui::{look::Role, panes::Scene},
};

/// A panel's border and padding, and a NIC's load.
const MARGIN: usize = 4 + 7;
const GAP: u16 = 2;

pub struct Graph {
    islands: Vec<Island>,
    side_by_side: bool,
}

impl Graph {
    /// The layout that says most in `width`.
    pub fn fit(node: &Node, width: u16) -> Self {
        let layouts = [(Detail::Full, true), (Detail::Compact, true), (Detail::Full, false)];
        let graph = |(detail, side_by_side)| Self { islands: graph::islands(node, detail), side_by_side };
        layouts
            .into_iter()
            .map(graph)
            .find(|graph| graph.width() <= width.into())
            .unwrap_or_else(|| graph((Detail::Compact, false)))
    }

    fn width(&self) -> usize {
        let rows = self.islands.iter().flat_map(|island| &island.rows);
        let widest = rows.map(|row| row.text().chars().count()).max().unwrap_or(0) + MARGIN;
        if self.side_by_side { widest * self.islands.len() } else { widest }
    }

    pub fn height(&self) -> u16 {
        let heights = self.islands.iter().map(|island| island.rows.len().min(1000) as u16);
        if self.side_by_side {
            heights.max().unwrap_or(1) + 2
        } else {
            heights.map(|rows| rows + 1).sum::<u16>() + 2
        }
    }

    pub fn draw(&self, scene: Scene, area: Rect, buffer: &mut Buffer) {
        let look = scene.look;
        if self.islands.is_empty() {
            let inside = Panel::new(look, "PCIe").draw(area, buffer);
            return prose::draw(
                look,
                &[(Role::Dim, "The PCI tree holds no GPU, RDMA NIC or NVMe drive.".into())],
                inside,
                buffer,
            );
        }
        if !self.side_by_side {
            let heading = |island: &Island| (Line::from(look.span(Role::Title, island.title.clone())), false);
            let lines = self.islands.iter().flat_map(|island| {
                std::iter::once(heading(island)).chain(island.rows.iter().map(|row| line(scene, row)))
            });
            return draw_lines(scene, "PCIe", lines.collect(), area, buffer);
        }
        let boxes =
            Layout::horizontal(vec![Constraint::Fill(1); self.islands.len()]).spacing(GAP).split(area);
        for (island, &area) in self.islands.iter().zip(boxes.iter()) {
            draw_lines(
                scene,
                &island.title,
                island.rows.iter().map(|row| line(scene, row)).collect(),
                area,
                buffer,
            );
        }
        for left in boxes.iter().rev().skip(1).filter(|area| area.height > 2) {
            buffer.set_string(left.right() - 1, left.y + 1, "├──┤", look.style(Role::Border));
        }
    }
}

fn draw_lines(scene: Scene, title: &str, lines: Vec<(Line, bool)>, area: Rect, buffer: &mut Buffer) {
    let room = usize::from(Panel::inside(area).height);
    let first = scroll_to(lines.iter().position(|(_, selected)| *selected).unwrap_or(0), lines.len(), room);
    let hidden = lines.len().saturating_sub(room);
    let note = if hidden > 0 { format!("{hidden} more") } else { String::new() };
    let inside = Panel::new(scene.look, title).footnote(scene.look.span(Role::Dim, note)).draw(area, buffer);
    Paragraph::new(lines.into_iter().skip(first).map(|(line, _)| line).collect::<Vec<_>>())
        .render(inside, buffer);
}

/// A row, and whether it ends in the selected port.
fn line(scene: Scene, row: &Row) -> (Line<'static>, bool) {
    let port = scene.state.ports().iter().find(|port| port.id.pci.is_some() && port.id.pci == row.device);
    let selected = port.is_some() && scene.state.port().is_some_and(|port| port.id.pci == row.device);
    let mut line = Line::default();
    for (index, piece) in row.pieces.iter().enumerate() {
        let role = match piece.part {
            Some(Part::Device(_)) if selected => Role::CurrentTab,
            Some(Part::Device(Kind::Gpu)) => Role::Gpu,
            Some(Part::Device(_)) if port.is_some() => Role::Nic,
            Some(_) => Role::Text,
            None => Role::Dim,
        };
        let points = selected && index + 2 == row.pieces.len();
        let text = if points { format!("{}▶", piece.text.trim_end()) } else { piece.text.clone() };
        line.push_span(scene.look.span(role, text));
    }
    if let Some(port) = port {
        line.push_span(" ");
        line.extend(traffic::cell(scene, port).spans);
    }
    (line, selected)
}
