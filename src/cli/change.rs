//! `set`, `rollback` and `confirm`.

use std::time::Duration;

use anyhow::Context;
use serde_json::json;

use super::{
    history,
    output::{Output, Report},
    table,
};
use crate::{
    change::{impact::Level, journal::EntryId, ledger::State, plan::Wish, target::Target},
    model::{
        text::{count, join},
        units::{parse_duration, span},
    },
    worker::{
        change::{self, Preview},
        workspace::Workspace,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Change settings: preview, journal, write, read back
    Set {
        target: String,
        /// Such as net.mtu=9000; `rdmatune settings` lists the keys
        #[arg(value_name = "KEY=VALUE", required = true)]
        assignments: Vec<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Keep the change whose rollback timer is running
    Confirm,
    /// Write back the values that a change replaced
    Rollback {
        /// An entry of `rdmatune history` [default: the last change in force]
        id: Option<EntryId>,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct Consent {
    /// Show the plan and stop
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Undo the change after this long, unless `rdmatune confirm` is run
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    confirm_within: Option<Duration>,
}

pub fn run(workspace: &Workspace, command: Command, output: &Output) -> anyhow::Result<Report> {
    match command {
        Command::Set { target, assignments, consent } => {
            let node = workspace.node();
            let targets = Target::parse(&node, &target)?;
            let mut wishes = Vec::new();
            for assignment in &assignments {
                let (key, value) = assignment.split_once('=').with_context(|| {
                    format!("`{assignment}` has no value. Write KEY=VALUE, such as net.mtu=9000.")
                })?;
                wishes.extend(Wish::for_each(&node, &targets, key.trim(), value)?);
            }
            carry_out(workspace, change::preview(workspace, &node, &wishes)?, &consent, output)
        }
        Command::Rollback { id, consent } => {
            carry_out(workspace, change::preview_rollback(workspace, id)?, &consent, output)
        }
        Command::Confirm => {
            let entry = workspace.desk().confirm()?;
            let report = Report::new(entry.account(), json!({ "entry": history::entry_json(&entry) }));
            Ok(report.bad_if(entry.state != State::Applied))
        }
    }
}

fn carry_out(
    workspace: &Workspace,
    preview: Preview,
    consent: &Consent,
    output: &Output,
) -> anyhow::Result<Report> {
    let changes: Vec<_> = preview.plan.steps.iter().map(history::step_json).collect();
    let mut json = json!({
        "changes": changes,
        "activation": preview.plan.activation(),
        "impact": preview.impact,
        "dry_run": consent.dry_run,
        "entry": null,
    });
    if consent.dry_run || (changes.is_empty() && preview.plan.undoes.is_none()) {
        return Ok(Report::new(describe(&preview, consent), json));
    }
    workspace.host.ensure_writable()?;
    if !(output.json && consent.yes) {
        output.say(&describe(&preview, consent));
    }
    if !consent.yes {
        Output::require_consent(
            if output.simulated { "Apply this to the simulated node?" } else { "Apply this?" },
            "yes",
        )?;
    }
    let is_rollback = preview.plan.undoes.is_some();
    let entry = change::apply(workspace, preview.plan, consent.confirm_within, &mut |_| {})?;
    json["entry"] = history::entry_json(&entry);
    let next = match entry.state {
        State::Unconfirmed => " Keep it with `rdmatune confirm`.".to_owned(),
        State::Applied if !is_rollback => format!(" `rdmatune rollback {}` undoes it.", entry.id),
        _ => String::new(),
    };
    let succeeded = matches!(entry.state, State::Applied | State::Unconfirmed)
        || (is_rollback && entry.state == State::Undone);
    Ok(Report::new(entry.account() + &next, json).bad_if(!succeeded))
}

fn describe(Preview { plan, impact }: &Preview, consent: &Consent) -> String {
    if plan.steps.is_empty() {
        return "Nothing to write: every value holds already.".into();
    }
    let rows = plan.rows().into_iter().map(|row| {
        let step = row.first;
        [
            step.activation.to_string(),
            row.names(),
            step.key.clone(),
            row.change(),
            step.risk.to_string(),
            step.undo.word().into(),
        ]
    });
    let table = table::render(&["effect", "target", "key", "change", "risk", "undo"], rows);
    let notes = impact.iter().map(|note| {
        let mark = match note.level {
            Level::Danger => "!!",
            Level::Warning => " !",
            Level::Info => "  ",
        };
        format!("{mark} {}", note.text)
    });
    let timer = consent
        .confirm_within
        .map(|timer| format!("   Undone by itself in {} unless you confirm.", span(timer)));
    let purpose = plan.undoes.map(|id| format!(", to roll back entry {id}")).unwrap_or_default();
    let ending = if consent.dry_run { "\nDry run: nothing was changed." } else { "" };
    format!(
        "Plan: {}{purpose}\n{table}\n{}{ending}",
        count(plan.steps.len(), "change"),
        join(notes.chain(timer), "\n")
    )
}
