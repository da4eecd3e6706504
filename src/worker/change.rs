//! Previewing, applying and undoing plans.

use std::{sync::atomic::AtomicBool, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    isolated::{self, Task},
    message,
    workspace::Workspace,
};
use crate::{
    change::{
        impact::{self, Note},
        journal::{EntryId, Record},
        ledger::{Entry, State},
        plan::{Plan, Settings, Wish},
        staged,
        transaction::{Decision, Progress},
    },
    node::Node,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preview {
    pub plan: Plan,
    pub impact: Vec<Note>,
}

impl Preview {
    fn of(settings: Settings, plan: Plan) -> Self {
        Self { impact: impact::assess(settings, &plan), plan }
    }
}

pub fn preview(workspace: &Workspace, node: &Node, wishes: &[Wish]) -> anyhow::Result<Preview> {
    let settings = Settings { host: &workspace.host, node };
    Ok(Preview::of(settings, Plan::build(settings, wishes)?))
}

pub fn preview_rollback(workspace: &Workspace, id: Option<EntryId>) -> anyhow::Result<Preview> {
    let settings = Settings { host: &workspace.host, node: &workspace.node() };
    Ok(Preview::of(settings, Plan::rollback(settings, workspace.desk().ledger()?.to_roll_back(id)?)?))
}

/// Returns when the writes are over; a timer runs on. An error means that nothing was written,
/// or that the writing process was killed.
pub fn apply(
    workspace: &Workspace,
    plan: Plan,
    timer: Option<Duration>,
    report: &mut dyn FnMut(Record),
) -> anyhow::Result<Entry> {
    workspace.host.ensure_writable()?;
    let desk = workspace.desk();
    // An entry whose timer still runs is undone by the process that holds the lock.
    if let Some(id) = plan.undoes
        && desk.ledger()?.get(id)?.state == State::Unconfirmed
    {
        return desk.decide(id, Decision::Undo);
    }
    isolated::run(workspace, Apply { plan, timer }, &AtomicBool::new(false), |progress| match progress {
        Progress::Record(record) => {
            report(record);
            None
        }
        Progress::Finished(entry) => Some(*entry),
    })
}

#[derive(Serialize, Deserialize)]
pub struct Apply {
    plan: Plan,
    timer: Option<Duration>,
}

impl Task for Apply {
    const NAME: &str = "apply";
    const DETACHED: bool = true;
    type Event = Progress;

    fn run(
        self,
        workspace: &Workspace,
        stop: &AtomicBool,
        emit: &mut dyn FnMut(Progress),
    ) -> anyhow::Result<()> {
        workspace.desk().apply(self.plan, self.timer, stop, emit)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// Brings back what an earlier console staged.
    Restore,
    /// Adds wishes to those staged, unless the result would be refused.
    Stage {
        staged: Vec<Wish>,
        added: Vec<Wish>,
    },
    /// Replaces the staged wishes and previews them afresh.
    Restage(Vec<Wish>),
    PreviewRollback(EntryId),
    Apply {
        plan: Plan,
        timer: Option<Duration>,
    },
    Confirm,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// `unsaved` says why the wishes will not outlive this console.
    Staged {
        wishes: Vec<Wish>,
        preview: Result<Preview, String>,
        unsaved: Option<String>,
    },
    Refused(String),
    RollbackPreview(Preview),
    Progress(Record),
    Finished(Box<Entry>),
}

impl Job {
    pub fn run(self, workspace: &Workspace, emit: &mut dyn FnMut(Event)) {
        let finished = |entry| Event::Finished(Box::new(entry));
        let result = match self {
            Self::Restore if !workspace.host.is_privileged() => return,
            Self::Restore => match staged::load(&workspace.store) {
                Ok(wishes) if wishes.is_empty() => return,
                loaded => loaded.map(|wishes| stage(workspace, wishes, None)),
            },
            Self::Stage { staged, added } => {
                let wishes = staged::merge(&staged, &added);
                preview(workspace, &workspace.node(), &wishes)
                    .map(|seen| stage(workspace, wishes, Some(seen)))
            }
            Self::Restage(wishes) => Ok(stage(workspace, wishes, None)),
            Self::PreviewRollback(id) => preview_rollback(workspace, Some(id)).map(Event::RollbackPreview),
            Self::Apply { plan, timer } => {
                apply(workspace, plan, timer, &mut |record| emit(Event::Progress(record))).map(finished)
            }
            Self::Confirm => workspace.desk().confirm().map(finished),
        };
        emit(result.unwrap_or_else(|error| Event::Refused(message(error))));
    }
}

/// Drops the wishes that hold already, and saves the rest.
fn stage(workspace: &Workspace, mut wishes: Vec<Wish>, seen: Option<Preview>) -> Event {
    let preview = seen.map_or_else(|| preview(workspace, &workspace.node(), &wishes), Ok);
    if let Ok(Preview { plan, .. }) = &preview {
        let settings = Settings { host: &workspace.host, node: &workspace.node() };
        let is_planned = |part: &Wish| {
            plan.steps.iter().any(|step| (&step.target, &step.key) == (&part.target, &part.key))
        };
        wishes.retain(|wish| settings.expand(wish).is_ok_and(|parts| parts.iter().any(is_planned)));
    }
    let saved = workspace.host.ensure_writable().map_or(Ok(()), |()| staged::save(&workspace.store, &wishes));
    Event::Staged { wishes, preview: preview.map_err(message), unsaved: saved.err().map(message) }
}
