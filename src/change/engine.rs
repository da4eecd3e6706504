//! Journal, write, read back; and on any failure, undo in reverse order.

use std::io;

use jiff::Timestamp;

use super::{
    catalogue,
    journal::{Cause, Log, Record},
    ledger::Entry,
    plan::{Settings, Step},
    setting::{Value, Wait},
};
use crate::model::reading::{Reading, Reason};

/// The values that steps change. Tests make them misbehave.
pub trait Registers {
    fn read(&self, step: &Step) -> Reading<Value>;
    fn write(&self, step: &Step, value: &Value) -> Reading<()>;
}

impl Registers for Settings<'_> {
    fn read(&self, step: &Step) -> Reading<Value> {
        self.get(&step.target, &step.key)
    }

    fn write(&self, step: &Step, value: &Value) -> Reading<()> {
        let setting = catalogue::find(&step.key).map_err(|error| Reason::unsupported(error.to_string()))?;
        setting.driver.write(&self.at(&step.target), value)
    }
}

/// Refuses steps whose "from" values no longer hold.
pub fn ensure_fresh(registers: &dyn Registers, steps: &[Step]) -> anyhow::Result<()> {
    for (step, from) in steps.iter().filter_map(|step| Some((step, step.from.as_ref()?))) {
        let problem = match registers.read(step) {
            Ok(value) if value == *from => continue,
            Ok(value) => format!("is {value} now, not {from}"),
            Err(reason) => format!("cannot be read ({reason})"),
        };
        anyhow::bail!(
            "the plan is stale: {} {problem}. Nothing was changed. Preview it again.",
            step.subject()
        );
    }
    Ok(())
}

pub struct Engine<'a> {
    pub registers: &'a dyn Registers,
    pub log: &'a mut dyn Log,
    /// Kept up to date even when the log cannot be written.
    pub entry: Entry,
    pub observer: &'a mut dyn FnMut(&Record),
}

impl Engine<'_> {
    /// `deadline` is asked after the last read-back, so that the countdown starts then.
    pub fn apply(&mut self, deadline: impl FnOnce() -> Option<Timestamp>) {
        let written = (0..self.entry.steps().len()).try_for_each(|index| self.apply_step(index));
        if let Err(problem) = written.and_then(|()| self.commit(&Record::Applied { deadline: deadline() })) {
            self.undo(Cause::Failure(problem));
        }
    }

    fn apply_step(&mut self, index: usize) -> Result<(), String> {
        let step = self.entry.steps()[index].clone();
        if step.wait == Some(Wait::Activation) {
            return Ok(());
        }
        let old = self
            .registers
            .read(&step)
            .map_err(|reason| format!("{} cannot be read: {reason}", step.subject()))?;
        // An earlier step may have brought this value about.
        let needed = old != step.to;
        self.commit(&Record::Writing { step: index, old })?;
        if needed {
            self.write_and_verify(&step, &step.to)?;
        }
        self.commit(&Record::Written { step: index })
    }

    pub fn undo(&mut self, cause: Cause) {
        self.note(&Record::Undoing { cause });
        for index in (0..self.entry.steps().len()).rev() {
            let Some(old) = self.entry.old_value(index).cloned() else { continue };
            let step = self.entry.steps()[index].clone();
            let holds = |engine: &Self| engine.registers.read(&step).as_ref() == Ok(&old);
            let restored = if holds(self) { Ok(()) } else { self.write_and_verify(&step, &old) };
            self.note(&match restored {
                Err(problem) if !holds(self) => {
                    let now = self.registers.read(&step).map_or("unknown".into(), |value| value.to_string());
                    Record::NotRestored {
                        step: index,
                        problem: format!("{problem}; it is {now} and was {old}"),
                    }
                }
                _ => Record::Restored { step: index },
            });
        }
        self.note(&Record::Undone);
    }

    fn write_and_verify(&self, step: &Step, value: &Value) -> Result<(), String> {
        let subject = step.subject();
        self.registers
            .write(step, value)
            .map_err(|reason| format!("{subject} refused {value} ({reason})"))?;
        match self.registers.read(step) {
            Ok(found) if found == *value => Ok(()),
            Ok(found) => Err(format!("{subject} accepted {value}, but reads back as {found}")),
            Err(reason) => Err(format!("{subject} cannot be read back ({reason})")),
        }
    }

    /// A record that must be on disk before we go on.
    pub fn commit(&mut self, record: &Record) -> Result<(), String> {
        self.log
            .append(record)
            .map_err(|error: io::Error| format!("the journal cannot be written: {error}"))?;
        self.observe(record);
        Ok(())
    }

    /// A record of an undo, which goes on even without a journal.
    pub fn note(&mut self, record: &Record) {
        self.log.append(record).ok();
        self.observe(record);
    }

    fn observe(&mut self, record: &Record) {
        self.entry.advance(record);
        (self.observer)(record);
    }
}

#[cfg(test)]
#[path = "engine_tests.rs"]
mod tests;
