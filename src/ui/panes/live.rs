//! The selected port's bandwidth and packet rate, beside the load of every port.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::Line,
};

use super::{Pane, Scene};
use crate::{
    model::reading::cell,
    node::port::Port,
    ui::{
        look::Role,
        widgets::{WIDE, panel::Panel, table::Table, traffic},
    },
};

#[derive(Default)]
pub struct Live;

impl Pane for Live {
    fn view(&self, scene: Scene, area: Rect, buffer: &mut Buffer) {
        let Scene { state, look, .. } = scene;
        let Some(port) = state.port() else { return };
        let wide = area.width >= WIDE;
        let headings: &[&str] = if wide {
            &["port", "load", "out", "in", "packets out", "packets in"]
        } else {
            &["port", "load"]
        };
        let rows = state
            .ports()
            .iter()
            .map(|port| row(scene, port).into_iter().take(headings.len()).collect())
            .collect();
        let table = Table { headings, rows, cursor: Some(state.port_index()) };
        let longest_name =
            state.ports().iter().map(|port| port.id.to_string().len()).max().unwrap_or(0) as u16;
        let [list, charts] = if wide {
            Layout::vertical([table.height().min(area.height / 3).into(), Constraint::Fill(1)]).areas(area)
        } else {
            Layout::horizontal([(longest_name.min(16) + 14).into(), Constraint::Fill(1)]).areas(area)
        };
        table.draw(look, Panel::new(look, "Ports"), list, buffer);
        let [upper, lower] = Layout::vertical([Constraint::Fill(4), Constraint::Fill(3)]).areas(charts);
        traffic::bandwidth(state, port, upper.width).draw(look, upper, buffer);
        let mut packets = traffic::packets(state, port, lower.width);
        if port.software {
            packets.title += " (loopback shows only here)";
        }
        packets.draw(look, lower, buffer);
    }
}

fn row<'a>(scene: Scene<'a>, port: &Port) -> Vec<Line<'a>> {
    let mut cells = vec![scene.look.span(Role::Nic, port.id.to_string()).into(), traffic::cell(scene, port)];
    if let Some(t) = scene.state.latest_traffic(port) {
        let rates = [cell(&t.sent), cell(&t.received), cell(&t.packets_sent), cell(&t.packets_received)];
        cells.extend(rates.map(|rate| Line::from(format!("{rate:9}"))));
    }
    cells
}
