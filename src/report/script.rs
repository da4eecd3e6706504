//! A plan as the commands of other tools, with its undo.

use crate::{
    change::{
        catalogue,
        plan::{Plan, Settings, Step},
        setting::{Activation, Value, Wait},
    },
    model::text::{join, printable},
};

/// Text that stays a comment whatever it holds.
fn comment(text: &str) -> String {
    format!("# {}", printable(text).replace('\n', " "))
}

fn lines(settings: Settings, step: &Step, value: &Value) -> Vec<String> {
    let commands = catalogue::find(&step.key).map_err(|error| error.to_string()).and_then(|setting| {
        setting.driver.commands(&settings.at(&step.target), value).map_err(|reason| reason.detail)
    });
    commands
        .unwrap_or_else(|why| vec![comment(&format!("No command for {} = {value}: {why}", step.subject()))])
}

/// What does the same as applying the plan.
pub fn commands(settings: Settings, plan: &Plan) -> Vec<String> {
    plan.steps.iter().flat_map(|step| lines(settings, step, &step.to)).collect()
}

pub fn script(settings: Settings, plan: &Plan) -> String {
    let (later, now): (Vec<_>, Vec<_>) =
        plan.steps.iter().partition(|step| step.wait == Some(Wait::Activation));
    let forward =
        |steps: &[&Step]| steps.iter().flat_map(|step| lines(settings, step, &step.to)).collect::<Vec<_>>();
    let back = plan.steps.iter().rev().flat_map(|step| match &step.from {
        Some(old) => lines(settings, step, old),
        None => vec![comment(&format!(
            "{} cannot be read yet. Note its value before it is written.",
            step.subject()
        ))],
    });
    let mut parts = vec![("apply", forward(&now)), ("undo", back.collect())];
    parts.extend((!later.is_empty()).then(|| ("resume", forward(&later))));
    let usage = join(parts.iter().map(|(name, _)| name), " | ");
    let function = |(name, lines): &(&str, Vec<String>)| {
        // A function needs one command that is not a comment.
        let filler = lines.iter().all(|line| line.starts_with('#')).then(|| ":".to_owned());
        format!(
            "{name}() {{\n{}\n}}\n",
            join(lines.iter().chain(&filler).map(|line| format!("  {line}")), "\n")
        )
    };
    let simulated = if settings.host.is_simulated() { "the SIMULATED node " } else { "" };
    let mut head = vec![comment(&format!(
        "For {simulated}{}. It keeps no journal and reads nothing back.",
        settings.node.name
    ))];
    head.extend(plan.rows().iter().map(|row| comment(&format!("  {row}"))));
    if plan.activation() > Activation::LinkFlap {
        head.push(comment(&format!("Applying, and undoing after that, each need a {}.", plan.activation())));
    }
    format!(
        "#!/bin/sh\n{}\nset -eu\n\n{}\ncase \"${{1:-}}\" in\n{usage}) \"$1\" ;;\n*) echo \"usage: $0 {usage}\" >&2; exit 2 ;;\nesac\n",
        head.join("\n"),
        join(parts.iter().map(function), "\n")
    )
}
