//! A trial, as words and as JSON.

use serde_json::{Value, json};

use crate::{
    flows::trial::{Answer, Design, Stage, Trial},
    model::units::{BitRate, span},
};

/// What will happen, to be said with the plan before anything is written.
pub fn method(design: &Design) -> String {
    let Design { spec, rounds, plan } = design;
    let runs = format!("{} on {} ({}) for {}", spec.test, spec.port, spec.peer, span(spec.duration));
    if design.alternates() {
        format!(
            "The trial runs {runs}, {rounds} times each with the old and the new values. It writes and undoes \
             the plan {} times, and ends on the old values. If it is killed, a timer undoes the plan within {}.",
            rounds.div_ceil(2),
            span(design.timer())
        )
    } else {
        format!(
            "The trial runs {runs}, {rounds} times, saves that baseline, and writes the plan with no timer. \
             After the {}, resume it to measure the new values.",
            plan.activation()
        )
    }
}

pub fn figure(trial: &Trial, value: f64) -> String {
    if trial.design.spec.test.is_bandwidth() {
        BitRate::from_gbps(value).to_string()
    } else {
        format!("{value:.2} µs")
    }
}

/// Round, old and new.
pub fn rows(trial: &Trial) -> Vec<[String; 3]> {
    let cell =
        |values: &[f64], round: usize| values.get(round).map_or("-".into(), |&value| figure(trial, value));
    let row = |round| [format!("{}", round + 1), cell(&trial.old, round), cell(&trial.new, round)];
    (0..trial.design.rounds as usize).map(row).collect()
}

pub fn conclusion(trial: &Trial) -> String {
    let found = trial.difference().zip(trial.answer()).map(|(difference, answer)| {
        // Adding zero turns a negative zero into a plain one.
        let percent = |ratio: f64| format!("{:+.1}%", ((ratio - 1.0) * 1000.0).round() / 10.0 + 0.0);
        let what = if trial.design.spec.test.is_bandwidth() { "bandwidth" } else { "median latency" };
        let word = match answer {
            Answer::Better => "Better",
            Answer::Worse => "Worse",
            Answer::NoDifference => "No measurable difference",
        };
        format!(
            "{word}: {what} changes by {} ({:.2} times; 95% interval {} to {}).",
            percent(difference.ratio),
            difference.ratio,
            percent(difference.low),
            percent(difference.high)
        )
    });
    match trial.stage {
        Stage::Running => "Measuring…".into(),
        Stage::Cancelled => "Cancelled, with no answer. The old values are in force.".into(),
        Stage::AwaitsActivation(entry) => format!(
            "The baseline is saved, and entry {entry} is written. It takes a {}; resume the trial after that.",
            trial.design.plan.activation()
        ),
        Stage::Undone | Stage::InForce(_) => found.unwrap_or("The figures cannot be compared.".into()),
    }
}

pub fn json(trial: &Trial) -> Value {
    let spec = &trial.design.spec;
    json!({
        "test": spec.test,
        "device": spec.port.device,
        "unit": if spec.test.is_bandwidth() { "gbps" } else { "p50_us" },
        "old": trial.old,
        "new": trial.new,
        "difference": trial.difference(),
        "verdict": match trial.stage {
            Stage::AwaitsActivation(_) => json!("awaits-activation"),
            Stage::Cancelled => json!("cancelled"),
            _ => json!(trial.answer()),
        },
        "conclusion": conclusion(trial),
        "notes": trial.notes,
    })
}
