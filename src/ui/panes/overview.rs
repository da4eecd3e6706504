//! Every port at a glance, with the selected one's traffic and, given room, the graph.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::Line,
};

use super::{Pane, Scene};
use crate::{
    change::target::Target,
    model::{reading::cell, text::count},
    node::{Node, port::Port},
    report::ports,
    ui::{
        look::Role,
        widgets::{WIDE, graph::Graph, panel::Panel, prose, table::Table, traffic},
    },
};

#[derive(Default)]
pub struct Overview;

impl Pane for Overview {
    fn view(&self, scene: Scene, area: Rect, buffer: &mut Buffer) {
        let Scene { state, look, .. } = scene;
        let (Some(node), Some(port)) = (&state.node, state.port()) else { return };
        let wide = area.width >= WIDE;
        let extra: &[&str] =
            if wide { &["load", "transport", "card", "firmware", "nearest GPU"] } else { &["load"] };
        let headings = [&ports::HEADINGS[..], extra].concat();
        let rows = node.ports.iter().map(|port| row(scene, node, port, wide)).collect();
        let table = Table { headings: &headings, rows, cursor: Some(state.port_index()) };
        let unseen: Vec<_> =
            node.blind_spots().into_iter().map(|text| (Role::Warning, format!("! {text}"))).collect();
        let unseen_height = if unseen.is_empty() { 0 } else { unseen.len().min(3) as u16 + 2 };
        let table_height = table.height().min(area.height * 3 / 5);
        let [notes, top, rest] =
            Layout::vertical([unseen_height.into(), table_height.into(), Constraint::Fill(1)]).areas(area);

        if !unseen.is_empty() {
            prose::draw(look, &unseen, Panel::new(look, "Not seen").draw(notes, buffer), buffer);
        }
        table.draw(
            look,
            Panel::new(look, &count(node.ports.len(), "RDMA port")).aside(host_load(scene)),
            top,
            buffer,
        );
        let graph = Graph::fit(node, rest.width);
        let graph_height = if rest.height >= graph.height() + 9 { graph.height() } else { 0 };
        let [middle, charts] = Layout::vertical([graph_height.into(), Constraint::Fill(1)]).areas(rest);
        if graph_height > 0 {
            graph.draw(scene, middle, buffer);
        }
        let [left, right] =
            Layout::horizontal([Constraint::Fill(1), Constraint::Fill(wide.into())]).areas(charts);
        traffic::bandwidth(state, port, left.width).draw(look, left, buffer);
        if wide {
            traffic::packets(state, port, right.width).draw(look, right, buffer);
        }
    }
}

fn row<'a>(scene: Scene<'a>, node: &Node, port: &Port, wide: bool) -> Vec<Line<'a>> {
    let look = scene.look;
    let mut cells: Vec<Line> = ports::row(port).map(Line::from).into();
    cells[0].style = look.style(Role::Nic);
    cells[ports::STATE_COLUMN].style = look.style(if port.is_active() { Role::Good } else { Role::Warning });
    if let Some(staged) = scene.state.staged_value(&Target::Port(port.id.clone()), "net.mtu") {
        cells[ports::MTU_COLUMN] = look.span(Role::Staged, format!("→{staged}")).into();
    }
    cells.push(traffic::cell(scene, port));
    if wide {
        let function = port.id.pci.and_then(|address| node.pci.get(address));
        let gpu = function
            .and_then(|nic| node.nearest_gpu(nic))
            .map(|(gpu, class)| format!("{} ({class})", node.label(gpu.address)));
        let model = function.map(crate::node::pci::Function::model);
        cells.extend(
            [port.transport(), model.unwrap_or_default(), cell(&port.firmware), gpu.unwrap_or("none".into())]
                .map(Line::from),
        );
    }
    cells
}

fn host_load(scene: Scene) -> Line {
    let Some(load) = scene.state.load else { return Line::default() };
    let cpu = load.cpu_percent.map_or("…".into(), |percent| format!("{percent:.0}%"));
    scene
        .look
        .span(Role::Dim, format!("CPU {cpu} · memory {} of {}", load.memory_used, load.memory_total))
        .into()
}
