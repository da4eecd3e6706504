//! The PCIe graph, and where the selected port sits in it.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
};

use super::{Pane, Scene};
use crate::{
    model::{reading::cell, text::join},
    node::{Node, port::Port},
    ui::{
        dialog::Paragraphs,
        look::Role,
        widgets::{graph::Graph, panel::Panel, prose, traffic},
    },
};

#[derive(Default)]
pub struct Topology;

impl Pane for Topology {
    fn view(&self, scene: Scene, area: Rect, buffer: &mut Buffer) {
        let Scene { state, look, .. } = scene;
        let Some(node) = &state.node else { return };
        let graph = Graph::fit(node, area.width);
        let Some(port) = state.port() else { return graph.draw(scene, area, buffer) };
        let facts = facts(node, port);
        let facts_height = prose::wrap(look, &facts, area.width - 4).len() as u16 + 2;
        let spare = area.height.saturating_sub(graph.height() + facts_height);
        let chart_height = if spare >= 7 { spare } else { 0 };
        let [top, middle, bottom] =
            Layout::vertical([Constraint::Fill(1), facts_height.into(), chart_height.into()]).areas(area);
        graph.draw(scene, top, buffer);
        let title =
            format!("{} · {} · {} · {}", port.id, cell(&port.netdev), port.transport(), cell(&port.state));
        prose::draw(look, &facts, Panel::new(look, &title).draw(middle, buffer), buffer);
        if chart_height > 0 {
            traffic::bandwidth(state, port, bottom.width).draw(look, bottom, buffer);
        }
    }

    fn needs_ports(&self) -> bool {
        false
    }
}

fn facts(node: &Node, port: &Port) -> Paragraphs {
    let Some(nic) = port.id.pci.and_then(|address| node.pci.get(address)) else {
        return vec![(Role::Dim, "This port is not on a PCI device.".into())];
    };
    let gpu = node
        .nearest_gpu(nic)
        .map_or("none".into(), |(gpu, class)| format!("{} ({class})", node.label(gpu.address)));
    let path = nic.bridges.iter().chain([&nic.address]).map(|address| address.short());
    [
        format!("Card         {} at {}, NUMA node {}", nic.model(), nic.address, cell(&nic.numa)),
        format!("PCIe link    {}, of at most {}", cell(&nic.link), cell(&nic.max_link)),
        format!("Path         {}", join(path, " → ")),
        format!("Nearest GPU  {gpu}"),
    ]
    .map(|text| (Role::Text, text))
    .into()
}
