//! Random plans, with a fault at every operation in turn.

use std::cell::{Cell, RefCell};

use proptest::{collection::vec, prelude::*};

use super::*;
use crate::change::{
    journal::{EntryId, Header, VERSION},
    ledger::State,
    plan::Plan,
    setting::{Activation, Risk, Undo},
    target::Target,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// One operation fails.
    Refuse,
    /// One write claims success and does nothing.
    Ignore,
    /// One write stores something else, and then fails.
    Garble,
    /// From here on the device refuses everything.
    DeviceGone,
    /// From here on the journal takes nothing.
    DiskFull,
    /// From here on nothing happens at all.
    Crash,
}

struct Rig {
    values: RefCell<Vec<u64>>,
    journal: RefCell<Vec<Record>>,
    operations: Cell<usize>,
    fault: (Fault, usize),
}

impl Rig {
    fn next_fault(&self) -> Option<Fault> {
        let (now, (fault, at)) = (self.operations.replace(self.operations.get() + 1), self.fault);
        let lasting = matches!(fault, Fault::DeviceGone | Fault::DiskFull | Fault::Crash);
        (now == at || (lasting && now > at)).then_some(fault)
    }
}

fn slot(step: &Step) -> usize {
    step.key.parse().unwrap()
}

impl Registers for Rig {
    fn read(&self, step: &Step) -> Reading<Value> {
        match self.next_fault() {
            Some(Fault::Refuse | Fault::DeviceGone | Fault::Crash) => Err(Reason::failed("injected")),
            _ => Ok(Value::Number(self.values.borrow()[slot(step)])),
        }
    }

    fn write(&self, step: &Step, value: &Value) -> Reading<()> {
        let fault = self.next_fault();
        let stored = &mut self.values.borrow_mut()[slot(step)];
        assert!(fault.is_some() || Some(*stored) != value.number(), "an equal value was written");
        match fault {
            None | Some(Fault::DiskFull) => *stored = value.number().unwrap(),
            Some(Fault::Garble) => *stored = 99,
            _ => {}
        }
        if matches!(fault, None | Some(Fault::DiskFull | Fault::Ignore)) {
            Ok(())
        } else {
            Err(Reason::failed("injected"))
        }
    }
}

impl Log for &Rig {
    fn append(&mut self, record: &Record) -> io::Result<()> {
        if let Some(Fault::Refuse | Fault::DiskFull | Fault::Crash) = self.next_fault() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.journal.borrow_mut().push(record.clone());
        Ok(())
    }
}

fn blank_entry(changes: &[(u64, u64)]) -> Entry {
    let step = |(slot, &(from, to)): (usize, &(u64, u64))| Step {
        target: Target::Host,
        key: slot.to_string(),
        from: Some(Value::Number(from)),
        wait: None,
        to: Value::Number(to),
        activation: Activation::Live,
        risk: Risk::Low,
        undo: Undo::Exact,
        notes: vec![],
    };
    let plan = Plan { steps: changes.iter().enumerate().map(step).collect(), ..Plan::default() };
    let (user, node) = ("tester".into(), "node".into());
    Entry::new(
        EntryId(1),
        Header { version: VERSION, time: Timestamp::UNIX_EPOCH, user, node, simulated: true, plan },
    )
}

fn run(changes: &[(u64, u64)], fault: (Fault, usize)) -> (Rig, Entry) {
    let values = RefCell::new(changes.iter().map(|change| change.0).collect());
    let rig = Rig { values, journal: RefCell::default(), operations: Cell::new(0), fault };
    let mut engine =
        Engine { registers: &rig, log: &mut &rig, entry: blank_entry(changes), observer: &mut |_| {} };
    engine.apply(|| None);
    let entry = engine.entry;
    (rig, entry)
}

proptest! {
    #![proptest_config(crate::testing::seeded(48))]

    #[test]
    fn every_fault_ends_in_the_old_state_or_an_exact_report(changes in vec((0..4_u64, 0..4_u64), 1..6)) {
        let (old, new): (Vec<u64>, Vec<u64>) = changes.iter().copied().unzip();
        let operations = run(&changes, (Fault::Refuse, usize::MAX)).0.operations.get();
        for fault in [Fault::Refuse, Fault::Ignore, Fault::Garble, Fault::DeviceGone, Fault::DiskFull] {
            for at in 0..=operations {
                let (rig, entry) = run(&changes, (fault, at));
                let values = rig.values.into_inner();
                match entry.state {
                    State::Applied => prop_assert_eq!(&values, &new),
                    State::Failed => prop_assert_eq!(&values, &old),
                    State::Stuck => {
                        prop_assert_eq!(fault, Fault::DeviceGone);
                        for slot in (0..old.len()).filter(|&slot| values[slot] != old[slot]) {
                            let named = entry.account().contains(&format!("host {slot} refused {}", old[slot]));
                            prop_assert!(named);
                        }
                    }
                    other => prop_assert!(false, "ended as {other}"),
                }
            }
        }
    }

    #[test]
    fn after_a_crash_anywhere_the_journal_alone_restores_the_old_state(changes in vec((0..4_u64, 0..4_u64), 1..6)) {
        let old: Vec<u64> = changes.iter().map(|change| change.0).collect();
        for at in 0..=run(&changes, (Fault::Refuse, usize::MAX)).0.operations.get() {
            let (mut rig, _) = run(&changes, (Fault::Crash, at));
            rig.fault.1 = usize::MAX;
            let mut entry = blank_entry(&changes);
            rig.journal.borrow().iter().for_each(|record| entry.advance(record));
            Engine { registers: &rig, log: &mut &rig, entry, observer: &mut |_| {} }.undo(Cause::Timer);
            prop_assert_eq!(&rig.values.into_inner(), &old);
        }
    }
}

#[test]
fn a_plan_whose_values_have_moved_is_refused() {
    let (rig, entry) = run(&[(1, 2)], (Fault::Refuse, usize::MAX));
    let refusal = ensure_fresh(&rig, entry.steps()).unwrap_err().to_string();
    assert!(refusal.contains("host 0 is 2 now, not 1"), "{refusal}");
}
