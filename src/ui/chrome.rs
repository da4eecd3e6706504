//! `view`: the lines around the current tab, and the order in which a frame is drawn.

use ratatui::{
    Frame,
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
    widgets::{Clear, Paragraph, Widget},
};

use super::{
    action::Action,
    app::App,
    look::{Look, Role},
    panes::Scene,
    state::State,
    tab::Tab,
    widgets::{panel::Panel, prose},
};
use crate::{change::ledger, host::Origin};

const SMALLEST: (u16, u16) = (80, 24);

pub fn view(app: &App, look: &Look, frame: &mut Frame) {
    let (area, state) = (frame.area(), &app.state);
    let buffer = frame.buffer_mut();
    buffer.set_style(area, look.style(Role::Text));
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let text = format!(
            "rdmatune needs 80x24, and this terminal is {}x{}. Please enlarge it.",
            area.width, area.height
        );
        prose::draw(look, &[(Role::Text, text)], area, buffer);
        return;
    }
    let [top, tabs, body, keys] =
        Layout::vertical([1.into(), 1.into(), Constraint::Fill(1), 1.into()]).areas(area);
    top_line(state, look, top, buffer);
    tab_line(app, look, tabs, buffer);
    key_bar(app, look, keys, buffer);
    let scene = Scene { state, look, keymap: &app.keymap };
    let has_ports = !state.ports().is_empty();
    if has_ports || (state.node.is_some() && !app.pane().needs_ports()) {
        app.pane().view(scene, body, buffer);
    } else {
        no_ports(scene, body, buffer);
    }
    if let Some(notice) = &state.notice {
        let lines = prose::wrap(look, std::slice::from_ref(notice), body.width - 4);
        let [_, strip] = Layout::vertical([Constraint::Fill(1), (lines.len() as u16 + 2).into()]).areas(body);
        Clear.render(strip, buffer);
        Paragraph::new(lines).render(Panel::new(look, "").border(notice.0).draw(strip, buffer), buffer);
    }
    if let Some(dialog) = &state.dialog {
        dialog.view(look, body, frame);
    }
    look.finish(frame.buffer_mut());
}

fn top_line(state: &State, look: &Look, area: Rect, buffer: &mut Buffer) {
    let name = state.node.as_ref().map_or("", |node| &node.name);
    let mut left = vec![look.span(Role::Key, " rdmatune  "), look.span(Role::Title, format!("{name:.24}  "))];
    left.push(match &state.origin {
        _ if state.simulated => look.span(Role::Simulated, " SIMULATED "),
        Origin::Snapshot(_) | Origin::Demo(_) => look.span(Role::Warning, "snapshot"),
        Origin::Live if state.privileged => Span::raw("root"),
        Origin::Live => look.span(Role::Warning, "not root"),
        Origin::Sysroot(_) => look.span(Role::Warning, "sysroot"),
    });
    left.extend(state.read_only.then(|| look.span(Role::Good, "  read-only")));
    let clock = state.time.to_zoned(state.zone.clone()).strftime("  %R ").to_string();
    buffer.set_style(area, look.style(Role::Bar));
    Line::from(left).render(area, buffer);
    status(state, look)
        .into_iter()
        .chain([Span::raw(clock)])
        .collect::<Line>()
        .right_aligned()
        .render(area, buffer);
}

/// The most pressing of what is staged or pending.
fn status(state: &State, look: &Look) -> Option<Span<'static>> {
    if let Some(entry) = state.open_entry() {
        return Some(match entry.deadline.filter(|_| entry.state == ledger::State::Unconfirmed) {
            Some(deadline) => {
                let left = deadline.duration_since(state.time).as_secs().max(0);
                look.span(Role::Warning, format!(" undo in {left} s unless confirmed"))
            }
            None if entry.state == ledger::State::Applying => look.span(Role::Warning, " applying…"),
            None => look.span(Role::Fault, format!(" entry {} is {}", entry.id, entry.state)),
        });
    }
    if state.planning > 0 {
        return Some(look.span(Role::Staged, " previewing…"));
    }
    let effect =
        state.preview.as_ref().map_or("refused".into(), |preview| preview.plan.activation().to_string());
    (!state.staged.is_empty())
        .then(|| look.span(Role::Staged, format!(" {} staged · {effect}", state.staged.len())))
}

fn tab_line(app: &App, look: &Look, area: Rect, buffer: &mut Buffer) {
    let current = app.state.tab;
    let numbered = &Tab::ALL[..Tab::NUMBERED];
    let shown = if area.width >= super::widgets::WIDE {
        &Tab::ALL[..]
    } else if numbered.contains(&current) {
        numbered
    } else {
        &[Tab::Overview, Tab::Plan, Tab::Wizard, Tab::Mesh]
    };
    let spans = shown.iter().copied().flat_map(|tab| {
        let (key, name) = (app.keymap.name(tab.action()), tab.action().about().label);
        if tab == current {
            vec![look.span(Role::CurrentTab, format!("[{key} {name}]"))]
        } else {
            vec![look.span(Role::Key, format!(" {key} ")), look.span(Role::Dim, format!("{name} "))]
        }
    });
    spans.collect::<Line>().render(area, buffer);
}

fn key_bar(app: &App, look: &Look, area: Rect, buffer: &mut Buffer) {
    let hint = |(key, label): (String, &str)| {
        [look.span(Role::Key, format!(" {key} ")), look.span(Role::Dim, format!("{label} "))]
    };
    if let Some(dialog) = &app.state.dialog {
        let hints = dialog.hints().into_iter().flat_map(|(key, label)| hint((key.into(), label)));
        return hints.collect::<Line>().render(area, buffer);
    }
    let entry =
        |action: Action| (app.keymap.name(action), app.pane().label(action).unwrap_or(action.about().label));
    let always: Line = [Action::Help, Action::Quit].map(entry).into_iter().flat_map(hint).collect();
    let offered: Vec<_> = Action::ALL
        .iter()
        .filter(|action| action.about().in_key_bar && app.offers(**action))
        .map(|action| entry(*action))
        .collect();
    let mut line = Line::default();
    for group in offered.chunk_by(|a, b| a.1 == b.1) {
        let spans = hint((group.iter().map(|(key, _)| key.as_str()).collect(), group[0].1));
        if line.width() + spans.iter().map(Span::width).sum::<usize>() + always.width() <= area.width.into() {
            line.extend(spans);
        }
    }
    line.render(area, buffer);
    always.right_aligned().render(area, buffer);
}

fn no_ports(scene: Scene, area: Rect, buffer: &mut Buffer) {
    let (title, text) = match scene.state.node.as_ref().and_then(|node| node.absence.as_ref()) {
        None => ("Starting", vec![(Role::Dim, "Looking for RDMA devices…".to_owned())]),
        Some(absence) => {
            let offer =
                format!("Press {} to explore a simulated node with 8 GPUs.", scene.keymap.name(Action::Demo));
            let gap = || (Role::Text, String::new());
            (
                "No RDMA device",
                vec![
                    (Role::Text, absence.cause.clone()),
                    gap(),
                    (Role::Text, absence.next_step.clone()),
                    gap(),
                    (Role::Key, offer),
                ],
            )
        }
    };
    let lines = prose::wrap(scene.look, &text, 66);
    let area = area.centered(70.into(), (lines.len() as u16 + 2).into());
    Paragraph::new(lines).render(Panel::new(scene.look, title).draw(area, buffer), buffer);
}
