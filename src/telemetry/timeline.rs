//! Every signal of every port against one time axis, with its marks. The Live tab and a replay
//! draw the same thing.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    signal::{Sample, Signal},
    trace::{Range, Trace},
};

const MOST_MARKS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MarkKind {
    /// A benchmark, or a stage of a burn-in.
    Load,
    Change,
    Note,
    Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub at: Duration,
    pub kind: MarkKind,
    /// `None` if it concerns the whole node.
    pub port: Option<String>,
    pub text: String,
}

impl Mark {
    pub fn words(&self) -> String {
        self.port.as_ref().map_or_else(|| self.text.clone(), |port| format!("{port}: {}", self.text))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    step: f64,
    /// By the port's name.
    ports: BTreeMap<String, Vec<Option<Trace>>>,
    marks: Vec<Mark>,
}

impl Timeline {
    /// `step` is the time between samples.
    pub fn new(step: Duration) -> Self {
        Self { step: step.as_secs_f64(), ports: BTreeMap::new(), marks: Vec::new() }
    }

    pub fn add(&mut self, port: &str, sample: &Sample) {
        // An average over a stall says nothing of what happened in it.
        let over = sample.over.as_secs_f64().min(self.step.max(1.0) * 3.0);
        let at = sample.at.as_secs_f64();
        let ranges =
            sample.values.iter().map(|(signal, v)| (signal, Range { at, min: v, max: v, after_gap: false }));
        self.add_ranges(port, ranges, over);
    }

    pub fn add_ranges(&mut self, port: &str, ranges: impl Iterator<Item = (Signal, Range)>, over: f64) {
        if !self.ports.contains_key(port) {
            self.ports.insert(port.to_owned(), vec![None; Signal::ALL.len()]);
        }
        let Some(traces) = self.ports.get_mut(port) else { return };
        for (signal, range) in ranges {
            traces[signal as usize].get_or_insert_with(|| Trace::new(self.step)).push(range, over);
        }
    }

    /// `None` if the signal was never known.
    pub fn trace(&self, port: &str, signal: Signal) -> Option<&Trace> {
        self.ports.get(port)?[signal as usize].as_ref()
    }

    pub fn step(&self) -> f64 {
        self.step
    }

    /// When there are too many, the first and the latest stay, and notes outlast the rest.
    pub fn mark(&mut self, mark: Mark) {
        if self.marks.len() == MOST_MARKS {
            let later = self.marks[MOST_MARKS / 2..].iter().position(|old| old.kind != MarkKind::Note);
            self.marks.remove(MOST_MARKS / 2 + later.unwrap_or(0));
        }
        self.marks.insert(self.marks.partition_point(|other| other.at <= mark.at), mark);
    }

    /// Oldest first.
    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }
}
