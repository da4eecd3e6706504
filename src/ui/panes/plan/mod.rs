//! The staged changes with their impact, and the history with its undo.

mod view;

use std::time::Duration;

use ratatui::{buffer::Buffer, layout::Rect};

use super::{Pane, Scene};
use crate::{
    change::{
        journal::Record,
        ledger::{self, Entry},
        plan::Plan,
    },
    model::{
        text::count,
        units::{parse_duration, span},
    },
    ui::{
        action::{Action, moved},
        dialog::Dialog,
        look::Role,
        state::State,
        tab::Tab,
    },
    worker::{
        Event, Job,
        change::{self, Preview},
        sampler,
    },
};

enum Question {
    /// The plan as the dialog showed it.
    Apply(Plan),
    Timer,
}

pub struct PlanPane {
    /// Runs through the plan's rows, then through the history from its newest entry.
    cursor: usize,
    timer: Option<Duration>,
    question: Option<Question>,
    /// The plan being written, and how many of its steps are done.
    applying: Option<(Plan, usize)>,
    /// The entry whose timer was last seen running.
    watched: Option<crate::change::journal::EntryId>,
}

impl Default for PlanPane {
    fn default() -> Self {
        Self { cursor: 0, timer: Some(Duration::from_mins(1)), question: None, applying: None, watched: None }
    }
}

fn plan_rows(state: &State) -> usize {
    state.preview.as_ref().map_or(state.staged.len(), |preview| preview.plan.rows().len())
}

fn history(state: &State) -> impl Iterator<Item = &Entry> {
    state.ledger.iter().flat_map(|ledger| ledger.entries.iter().rev())
}

fn restage(state: &mut State) {
    state.run(Job::Change(change::Job::Restage(state.staged.clone())));
}

impl PlanPane {
    fn cursor(&self, state: &State) -> usize {
        moved(self.cursor, 0, plan_rows(state) + history(state).count())
    }

    fn selected_entry<'s>(&self, state: &'s State) -> Option<&'s Entry> {
        history(state).nth(self.cursor(state).checked_sub(plan_rows(state))?)
    }

    /// An open entry comes first, wherever the cursor is.
    fn entry_to_undo<'s>(&self, state: &'s State) -> Option<&'s Entry> {
        state
            .open_entry()
            .or(self.selected_entry(state).filter(|entry| entry.state == ledger::State::Applied))
    }

    fn timer_for(&self, plan: &Plan) -> Option<Duration> {
        self.timer.filter(|_| plan.undoes.is_none())
    }

    fn ask_to_apply(&mut self, state: &mut State, preview: &Preview) {
        let plan = &preview.plan;
        let title = match plan.undoes {
            Some(id) => format!("Roll back entry {id}?"),
            None => format!("Apply {}?", count(plan.steps.len(), "change")),
        };
        let mut body: Vec<_> = plan
            .rows()
            .iter()
            .map(|row| (Role::Staged, format!("{row}  ({})", row.first.activation)))
            .collect();
        if body.is_empty() {
            body.push((Role::Text, "Every old value holds already, so nothing is written.".into()));
        }
        body.push((Role::Text, String::new()));
        body.extend(view::impact(preview, self.timer_for(plan)));
        state.tab = Tab::Plan;
        state.dialog = Some(Dialog::consent(title, body, "yes"));
        self.question = Some(Question::Apply(plan.clone()));
    }

    fn unstage(&self, state: &mut State) {
        let cursor = self.cursor(state);
        match &state.preview {
            Ok(preview) => {
                let rows = preview.plan.rows();
                let row = &rows[cursor];
                state.staged.retain(|wish| wish.key != row.first.key || !row.targets.contains(&&wish.target));
            }
            Err(_) => drop(state.staged.remove(cursor)),
        }
        restage(state);
    }

    fn finished(&mut self, state: &mut State, entry: &Entry) {
        if let Ok(ledger) = &mut state.ledger {
            ledger.entries.retain(|known| known.id != entry.id);
            ledger.entries.push(entry.clone());
        }
        self.watched = None;
        self.cursor = 0;
        state.notify(view::role_of(entry.state), entry.account());
        if self.applying.take().is_some() {
            // What was written holds now, and so leaves the plan; what failed stays.
            restage(state);
        }
    }

    fn staged(state: &mut State, event: &change::Event) {
        let change::Event::Staged { wishes, preview, unsaved } = event else { return };
        (state.staged, state.preview) = (wishes.clone(), preview.clone());
        if state.dialog.take_if(|dialog| dialog.is_waiting()).is_some() && state.tab != Tab::Plan {
            state.notify(
                Role::Staged,
                match wishes.len() {
                    0 => "That value holds already, so nothing is staged.".to_owned(),
                    n => format!(
                        "{} staged. Nothing is written until you apply the plan in the Plan tab.",
                        count(n, "change")
                    ),
                },
            );
        }
        if let Some(problem) = unsaved {
            state.notify(Role::Warning, format!("The plan will not outlive this console: {problem}"));
        }
    }

    /// Tells of a timer that ended without us: by itself, or from another shell.
    fn watch_timer(&mut self, state: &mut State) {
        let open = state.open_entry().map(|entry| entry.id);
        let ended = self
            .watched
            .filter(|id| open != Some(*id))
            .and_then(|id| history(state).find(|entry| entry.id == id));
        if let Some((role, text)) = ended.map(|entry| (view::role_of(entry.state), entry.account())) {
            state.notify(role, text);
        }
        self.watched = open;
    }
}

impl Pane for PlanPane {
    fn view(&self, scene: Scene, area: Rect, buffer: &mut Buffer) {
        view::draw(self, scene, area, buffer);
    }

    fn offers(&self, state: &State, action: Action) -> bool {
        let idle = self.applying.is_none();
        match action {
            Action::Apply => {
                idle && state.open_entry().is_none()
                    && state.preview.as_ref().is_ok_and(|p| !p.plan.steps.is_empty())
            }
            Action::Unstage => idle && self.cursor(state) < plan_rows(state),
            Action::Timer => idle && !state.staged.is_empty(),
            Action::Confirm => {
                idle && state
                    .open_entry()
                    .is_some_and(|entry| state.tab == Tab::Plan || entry.state == ledger::State::Unconfirmed)
            }
            Action::RollBack => idle && self.entry_to_undo(state).is_some(),
            _ => action.movement().is_some() && plan_rows(state) + history(state).count() > 1,
        }
    }

    fn act(&mut self, state: &mut State, action: Action) {
        match action {
            Action::Apply => {
                if let Ok(preview) = state.preview.clone() {
                    self.ask_to_apply(state, &preview);
                }
            }
            Action::Unstage => self.unstage(state),
            Action::Timer => {
                let help = format!(
                    "A change undoes itself after this long unless you confirm it. Give a time such as 60s or 5m, or `off`. Now {}.",
                    self.timer.map_or("off".into(), span)
                );
                state.dialog = Some(Dialog::ask("Rollback timer", vec![(Role::Text, help)]));
                self.question = Some(Question::Timer);
            }
            Action::Confirm => state.run(Job::Change(change::Job::Confirm)),
            Action::RollBack => {
                if let Some(id) = self.entry_to_undo(state).map(|entry| entry.id) {
                    state.run(Job::Change(change::Job::PreviewRollback(id)));
                }
            }
            _ => {
                self.cursor = moved(
                    self.cursor,
                    action.movement().unwrap_or(0),
                    plan_rows(state) + history(state).count(),
                )
            }
        }
    }

    fn answered(&mut self, state: &mut State, text: &str) -> anyhow::Result<()> {
        match &self.question {
            Some(Question::Apply(plan)) => {
                state
                    .run(Job::Change(change::Job::Apply { plan: plan.clone(), timer: self.timer_for(plan) }));
                self.applying = Some((plan.clone(), 0));
            }
            Some(Question::Timer) if text.eq_ignore_ascii_case("off") => self.timer = None,
            Some(Question::Timer) => self.timer = Some(parse_duration(text).map_err(anyhow::Error::msg)?),
            None => {}
        }
        self.question = None;
        Ok(())
    }

    fn receive(&mut self, state: &mut State, event: &Event) {
        match event {
            Event::Change(event @ change::Event::Staged { .. }) => Self::staged(state, event),
            Event::Change(change::Event::Refused(problem)) => {
                if self.applying.take().is_some() {
                    restage(state);
                }
                match state.dialog.as_mut().filter(|dialog| dialog.is_waiting()) {
                    Some(dialog) => dialog.refuse(problem.clone()),
                    None => state.notify(Role::Fault, problem),
                }
            }
            Event::Change(change::Event::RollbackPreview(preview)) if state.dialog.is_none() => {
                self.ask_to_apply(state, preview)
            }
            Event::Change(change::Event::Progress(Record::Written { step })) => {
                self.applying.iter_mut().for_each(|(_, done)| *done = step + 1);
            }
            Event::Change(change::Event::Finished(entry)) => self.finished(state, entry),
            Event::Sampler(sampler::Event::Ledger(_)) => self.watch_timer(state),
            _ => {}
        }
    }

    fn opened(&mut self, state: &mut State) {
        if !state.staged.is_empty() && self.applying.is_none() {
            restage(state);
        }
    }

    fn needs_ports(&self) -> bool {
        false
    }
}
