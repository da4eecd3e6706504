//! Draws the Plan tab.

use std::time::Duration;

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::Line,
};

use super::{PlanPane, history, plan_rows};
use crate::{
    change::{
        impact::Level,
        ledger::{self, Entry},
        setting::Activation,
    },
    model::{text::count, units::span},
    report::entries,
    ui::{
        action::Action,
        dialog::Paragraphs,
        look::Role,
        panes::Scene,
        widgets::{WIDE, panel::Panel, prose, table::Table},
    },
    worker::change::Preview,
};

pub fn role_of(state: ledger::State) -> Role {
    use ledger::State::{Applied, Applying, Failed, Interrupted, RolledBack, Stuck, Unconfirmed, Undone};
    match state {
        Applied => Role::Good,
        Applying | Unconfirmed => Role::Warning,
        Undone | RolledBack => Role::Text,
        Failed | Interrupted | Stuck => Role::Fault,
    }
}

pub fn impact(preview: &Preview, timer: Option<Duration>) -> Paragraphs {
    let notes = preview.impact.iter().map(|note| match note.level {
        Level::Danger => (Role::Fault, format!("!! {}", note.text)),
        Level::Warning => (Role::Warning, format!("! {}", note.text)),
        Level::Info => (Role::Text, format!("· {}", note.text)),
    });
    let timer = match timer {
        Some(timer) => {
            Some((Role::Good, format!("· Undone by itself in {} unless you confirm.", span(timer))))
        }
        None if preview.plan.undoes.is_none() => {
            Some((Role::Warning, "! There is no rollback timer.".to_owned()))
        }
        None => None,
    };
    notes.chain(timer).collect()
}

pub fn draw(pane: &PlanPane, scene: Scene, area: Rect, buffer: &mut Buffer) {
    let Scene { state, look, .. } = scene;
    let (plan, past) = (plan_table(pane, scene), history_table(pane, scene));
    let (detail_title, detail) = detail(pane, scene);
    let (plan_area, detail_area, history_area);
    let plan_height = if plan.rows.is_empty() { 3 } else { plan.height().min(area.height / 3) };
    if area.width >= WIDE {
        let [left, right] = Layout::horizontal([Constraint::Fill(11), Constraint::Fill(9)]).areas(area);
        [plan_area, history_area] =
            Layout::vertical([plan_height.max(area.height / 3).into(), Constraint::Fill(1)]).areas(left);
        detail_area = right;
    } else {
        let needed = prose::wrap(look, &detail, area.width - 4).len() as u16 + 2;
        let detail_height = needed.min(area.height - plan_height - 4);
        [plan_area, detail_area, history_area] =
            Layout::vertical([plan_height.into(), detail_height.into(), Constraint::Fill(1)]).areas(area);
    }

    let title = match &pane.applying {
        Some((plan, done)) => format!("Applying: {done} of {} written and read back", plan.steps.len()),
        None => format!("Plan · {}", count(state.staged.len(), "change")),
    };
    let or_say = |table: Table, title: &str, text: String, area, buffer: &mut Buffer| {
        if table.rows.is_empty() {
            prose::draw(look, &[(Role::Dim, text)], Panel::new(look, title).draw(area, buffer), buffer);
        } else {
            table.draw(look, Panel::new(look, title), area, buffer);
        }
    };
    let invitation =
        format!("Nothing is staged. Press {} to stage an MTU.", scene.keymap.name(Action::EditMtu));
    or_say(plan, &title, invitation, plan_area, buffer);
    prose::draw(look, &detail, Panel::new(look, &detail_title).draw(detail_area, buffer), buffer);
    or_say(
        past,
        "History",
        state.ledger.clone().err().unwrap_or("No change has been recorded.".into()),
        history_area,
        buffer,
    );
}

fn plan_table<'a>(pane: &PlanPane, scene: Scene<'a>) -> Table<'a> {
    let Scene { state, look, .. } = scene;
    let rows = if let Ok(preview) = &state.preview {
        let row = |row: crate::change::plan::Row| {
            let step = row.first;
            let weight = if step.activation == Activation::Live { Role::Good } else { Role::Warning };
            vec![
                look.span(weight, step.activation.to_string().to_uppercase()).into(),
                look.span(Role::Nic, row.names()).into(),
                step.key.clone().into(),
                look.span(Role::Staged, row.change()).into(),
                step.undo.word().into(),
                step.risk.to_string().into(),
            ]
        };
        preview.plan.rows().into_iter().map(row).collect()
    } else {
        let row = |wish: &crate::change::plan::Wish| {
            ["?".into(), wish.target.to_string(), wish.key.clone(), format!("→ {}", wish.to)]
        };
        state.staged.iter().map(|wish| row(wish).map(Line::from).into()).collect()
    };
    let cursor = Some(pane.cursor(state)).filter(|&cursor| cursor < plan_rows(state));
    Table { headings: &["effect", "target", "key", "change", "undo", "risk"], rows, cursor }
}

fn history_table<'a>(pane: &PlanPane, scene: Scene<'a>) -> Table<'a> {
    let state = scene.state;
    let row = |entry: &Entry| {
        let mut cells = entries::row(entry, &state.zone).map(Line::from);
        cells[entries::STATE_COLUMN].style = scene.look.style(role_of(entry.state));
        cells.into()
    };
    Table {
        headings: &entries::HEADINGS,
        rows: history(state).map(row).collect(),
        cursor: pane.cursor(state).checked_sub(plan_rows(state)),
    }
}

/// An entry that needs a decision, else the selected entry, else the plan's impact.
fn detail(pane: &PlanPane, scene: Scene) -> (String, Paragraphs) {
    let state = scene.state;
    let (title, mut text) = match (state.open_entry().or(pane.selected_entry(state)), &state.preview) {
        (Some(entry), _) => {
            let mut text = vec![(role_of(entry.state), entry.account())];
            if entry.is_open() && entry.state != ledger::State::Applying {
                let [keep, undo] =
                    [Action::Confirm, Action::RollBack].map(|action| scene.keymap.name(action));
                text.push((
                    Role::Key,
                    format!("Press {keep} to keep it as it is, or {undo} to undo it now."),
                ));
            }
            text.extend(entry.header.plan.rows().iter().map(|row| (Role::Text, format!("· {row}"))));
            (format!("Entry {}", entry.id), text)
        }
        (None, Err(problem)) => ("Refused".into(), vec![(Role::Fault, problem.clone())]),
        (None, Ok(preview)) if preview.plan.steps.is_empty() => {
            let text = "Staged changes wait here. You see whom they disturb before anything is written; then each \
                        is journalled, written and read back, and can be undone.";
            ("Impact".into(), vec![(Role::Dim, text.into())])
        }
        (None, Ok(preview)) => ("Impact".into(), impact(preview, pane.timer)),
    };
    text.extend(
        state
            .ledger
            .iter()
            .flat_map(|ledger| ledger.damaged.values())
            .map(|problem| (Role::Fault, problem.clone())),
    );
    (title, text)
}
