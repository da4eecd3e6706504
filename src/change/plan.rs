//! From what users wish for to the writes that it takes.

use anyhow::{Context, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::{
    catalogue,
    journal::EntryId,
    ledger::{Entry, State},
    setting::{Activation, Risk, Undo, Value, Wait},
    target::{Place, Target},
};
use crate::{
    host::Host,
    model::{
        reading::Reading,
        reading::Reason,
        text::{fold_names, natural_key},
    },
    node::Node,
};

/// A value that someone wants. It knows nothing of the value in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wish {
    pub target: Target,
    pub key: String,
    pub to: Value,
}

impl Wish {
    pub fn new(target: Target, key: &str, to: Value) -> Self {
        Self { target, key: key.to_owned(), to }
    }

    /// One wish for each holder of the setting among `targets`.
    pub fn for_each(node: &Node, targets: &[Target], key: &str, text: &str) -> anyhow::Result<Vec<Self>> {
        let setting = catalogue::find(key)?;
        let (key, to) = (&setting.key, setting.parse(text)?);
        let mut wishes = Vec::new();
        for target in targets {
            let holder = target.holder_of(node, &setting);
            let wish = Self::new(
                holder.with_context(|| format!("{target} has no {key}. Name a port, or `all`."))?,
                key,
                to.clone(),
            );
            if !wishes.contains(&wish) {
                wishes.push(wish);
            }
        }
        Ok(wishes)
    }

    pub fn same_setting(&self, other: &Self) -> bool {
        self.target == other.target && self.key == other.key
    }
}

/// One write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub target: Target,
    pub key: String,
    /// `None` while it waits.
    pub from: Option<Value>,
    pub to: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
    pub activation: Activation,
    pub risk: Risk,
    pub undo: Undo,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Step {
    /// `mlx5_0 net.mtu`.
    pub fn subject(&self) -> String {
        format!("{} {}", self.target, self.key)
    }
}

/// A node's settings, by way of the catalogue.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub host: &'a Host,
    pub node: &'a Node,
}

impl<'a> Settings<'a> {
    pub fn at(&self, target: &'a Target) -> Place<'a> {
        Place { host: self.host, node: self.node, target }
    }

    pub fn get(&self, target: &Target, key: &str) -> Reading<Value> {
        let setting = catalogue::find(key).map_err(|error| Reason::unsupported(error.to_string()))?;
        setting.driver.read(&self.at(target))
    }

    /// What a wish comes to.
    pub fn expand(&self, wish: &Wish) -> anyhow::Result<Vec<Wish>> {
        catalogue::find(&wish.key)?
            .driver
            .expand(&self.at(&wish.target), wish.clone())
            .map_err(anyhow::Error::msg)
    }

    /// The step that grants a wish, or `None` if it holds already.
    fn step(&self, wish: &Wish, earlier: &[Step]) -> anyhow::Result<Option<Step>> {
        let Wish { target, key, to } = wish.clone();
        let setting = catalogue::find(&key)?;
        let wait = setting.driver.wait(&self.at(&target), &to, earlier);
        let from = wait.is_none().then(|| setting.driver.read(&self.at(&target))).transpose();
        let from = from.map_err(|reason| anyhow!("{key} of {target} cannot be read: {reason}"))?;
        let (activation, risk, undo) = (setting.activation, setting.risk, Undo::Exact);
        Ok((from.as_ref() != Some(&to)).then_some(Step {
            target,
            key,
            from,
            to,
            wait,
            activation,
            risk,
            undo,
            notes: vec![],
        }))
    }

    fn review(&self, step: &mut Step) -> anyhow::Result<()> {
        let target = step.target.clone();
        catalogue::find(&step.key)?.driver.review(&self.at(&target), step).map_err(|refusal| anyhow!(refusal))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The journal entry that this plan rolls back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<EntryId>,
}

impl Plan {
    pub fn build(settings: Settings, wishes: &[Wish]) -> anyhow::Result<Self> {
        let expanded = wishes.iter().map(|wish| settings.expand(wish)).collect::<anyhow::Result<Vec<_>>>()?;
        let (wishes, mut steps) = (expanded.concat(), Vec::new());
        for (index, wish) in wishes.iter().enumerate() {
            match wishes[..index].iter().find(|earlier| earlier.same_setting(wish)) {
                Some(earlier) if earlier.to == wish.to => {}
                Some(earlier) => {
                    bail!(
                        "{} of {} is given as both {} and {}. Keep one.",
                        wish.key,
                        wish.target,
                        earlier.to,
                        wish.to
                    )
                }
                None => steps.extend(settings.step(wish, &steps)?),
            }
        }
        steps.iter_mut().try_for_each(|step| settings.review(step))?;
        Ok(Self { steps, undoes: None })
    }

    /// Writes an entry's old values back, last first.
    pub fn rollback(settings: Settings, entry: &Entry) -> anyhow::Result<Self> {
        let mut steps = Vec::new();
        for (done, old) in entry.touched().rev() {
            let wish = Wish { target: done.target.clone(), key: done.key.clone(), to: old.clone() };
            let Some(mut step) = settings.step(&wish, &steps)? else { continue };
            // A half-done entry may have left anything; a finished one must still hold.
            if let Some(now) =
                step.from.as_ref().filter(|now| entry.state == State::Applied && **now != done.to)
            {
                bail!(
                    "{} is {now} now, not the {} that entry {} wrote. Roll the later change back first, \
                     or run `rdmatune set {} {}={old}`.",
                    step.subject(),
                    done.to,
                    entry.id,
                    step.target,
                    step.key
                );
            }
            // The machine had this value, so a review's refusal is only worth a note.
            if let Err(refusal) = settings.review(&mut step) {
                step.notes.push(refusal.to_string());
            }
            steps.push(step);
        }
        Ok(Self { steps, undoes: Some(entry.id) })
    }

    /// The one step that activates them all.
    pub fn activation(&self) -> Activation {
        self.steps.iter().map(|step| step.activation).max().unwrap_or(Activation::Live)
    }

    /// Equal changes on several targets as one row each, lightest first.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let mut rows: Vec<Row> = Vec::new();
        for step in &self.steps {
            let alike = |row: &&mut Row| {
                let first = row.first;
                (&first.key, &first.from, &first.to, first.activation, &first.undo)
                    == (&step.key, &step.from, &step.to, step.activation, &step.undo)
            };
            match rows.iter_mut().find(alike) {
                Some(row) => row.targets.push(&step.target),
                None => rows.push(Row { first: step, targets: vec![&step.target] }),
            }
        }
        rows.sort_by_key(|row| row.first.activation);
        rows
    }

    /// `mlx5_0..7 net.mtu 4200 → 9000`.
    pub fn summary(&self) -> String {
        match self.rows().as_slice() {
            [] => "nothing to write".to_owned(),
            [row] => row.to_string(),
            [row, rest @ ..] => format!("{row} and {} more", rest.len()),
        }
    }
}

pub struct Row<'p> {
    pub first: &'p Step,
    pub targets: Vec<&'p Target>,
}

impl Row<'_> {
    pub fn names(&self) -> String {
        let mut names: Vec<_> = self.targets.iter().map(ToString::to_string).collect();
        names.sort_by_cached_key(|name| natural_key(name));
        fold_names(&names)
    }

    pub fn change(&self) -> String {
        format!("{} → {}", self.first.from.as_ref().map_or("?".into(), ToString::to_string), self.first.to)
    }
}

impl std::fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.names(), self.first.key, self.change())
    }
}
