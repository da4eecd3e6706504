//! Where a function's interrupts may run.

use std::{fmt, iter, str::FromStr};

use super::{cpus::CpuSet, optional};
use crate::{
    host::Host,
    model::{
        pci::PciAddress,
        reading::{Reading, Reason},
        text::join,
    },
    node::pci,
};

/// The size of an MSI-X table.
const MOST_VECTORS: usize = 2048;

pub fn path(irq: u32) -> String {
    format!("/proc/irq/{irq}/smp_affinity_list")
}

/// The interrupts in use, by number, and the processors of each.
pub fn read(host: &Host, address: PciAddress) -> Reading<(Vec<u32>, Layout)> {
    let names = host.list(&format!("{}/msi_irqs", pci::dir(address)))?;
    let mut numbers: Vec<u32> = names.iter().flat_map(|name| name.parse()).collect();
    numbers.sort_unstable();
    let (mut used, mut sets) = (Vec::new(), Vec::new());
    for irq in numbers {
        // A vector that the driver has not asked for yet has no folder.
        if let Some(cpus) = optional(host.parse(&path(irq)))? {
            used.push(irq);
            sets.push(cpus);
        }
    }
    if used.is_empty() {
        return Err(Reason::unsupported(format!("/proc/irq shows no interrupt of {address}")));
    }
    Ok((used, Layout(sets)))
}

/// The processors of each interrupt, in order. Spelt as parts between slashes: `0-47` is one
/// interrupt's list, `0-47x3` three such, and `4..7` four with one processor each. A single
/// list stands for every interrupt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout(pub Vec<CpuSet>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// All of them run on this one processor.
    Piled(u16),
    /// So many can run on no local processor.
    Remote(usize),
}

impl Layout {
    /// One processor each, dealt in turn.
    pub fn dealt(cpus: &CpuSet, interrupts: usize) -> Self {
        Self(cpus.members().iter().cycle().take(interrupts).map(|&cpu| CpuSet::from_iter([cpu])).collect())
    }

    fn uniform(&self) -> Option<&CpuSet> {
        self.0.first().filter(|first| self.0.iter().all(|cpus| cpus == *first))
    }

    /// With a list for each of so many interrupts, if it fits them.
    pub fn fitted(self, interrupts: usize) -> Option<Self> {
        match self.uniform() {
            Some(cpus) => Some(Self(vec![cpus.clone(); interrupts])),
            None => (self.0.len() == interrupts).then_some(self),
        }
    }

    pub fn fault(&self, local: &CpuSet) -> Option<Fault> {
        let (interrupts, near) = (self.0.len(), local.members().len());
        let remote = self.0.iter().filter(|cpus| !cpus.overlaps(local)).count();
        // The driver gives each vector a processor of its own, and goes on to the next node when
        // the local ones run out.
        if remote > 0 && (remote == interrupts || remote > interrupts.saturating_sub(near)) {
            return Some(Fault::Remote(remote));
        }
        self.uniform()?.only().filter(|_| interrupts >= 4 && near >= 4).map(Fault::Piled)
    }
}

impl FromStr for Layout {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let mut sets = Vec::new();
        for part in text.split('/') {
            let (list, times) = part.split_once(['x', 'X']).unwrap_or((part, "1"));
            let times = times.trim().parse().ok().filter(|n| (1..=MOST_VECTORS).contains(n)).ok_or(())?;
            if let Some((first, last)) = part.split_once("..") {
                let cpus: CpuSet = format!("{first}-{last}").parse()?;
                sets.extend(Self::dealt(&cpus, cpus.members().len()).0);
            } else {
                sets.extend(iter::repeat_n(list.parse()?, times));
            }
            if sets.len() > MOST_VECTORS {
                return Err(());
            }
        }
        Ok(Self(sets))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cpus) = self.uniform() {
            return cpus.fmt(f);
        }
        let repeats: Vec<_> = self.0.chunk_by(|a, b| a == b).map(|run| (&run[0], run.len())).collect();
        let lone = |(cpus, times): &(&CpuSet, usize)| cpus.only().filter(|_| *times == 1);
        let ladders = repeats.chunk_by(|a, b| lone(a).is_some_and(|cpu| lone(b) == Some(cpu + 1)));
        let parts = ladders.map(|ladder| match ladder {
            [(first, _), .., (last, _)] => format!("{first}..{last}"),
            [(cpus, 1)] => cpus.to_string(),
            _ => join(ladder.iter().map(|(cpus, times)| format!("{cpus}x{times}")), ""),
        });
        f.pad(&join(parts, "/"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn layouts_have_one_short_spelling() {
        let spelt = |text: &str| text.parse::<Layout>().map(|layout| layout.to_string());
        assert_eq!(spelt("0-95/0/1/2/3/7/7/0,1"), Ok("0-95/0..3/7x2/0-1".into()));
        assert_eq!(spelt("3x64"), Ok("3".into()));
        for text in ["", "1/", "1x0", "1x2049", "0..4000", "5..2", "0..3x2", "1x2000/2x2000"] {
            assert_eq!(spelt(text), Err(()), "{text}");
        }
    }

    #[test]
    fn only_the_drivers_own_surplus_may_be_remote() {
        let fault = |text: &str| text.parse::<Layout>().unwrap().fault(&"0-47".parse().unwrap());
        assert_eq!([fault("0-95/0..62"), fault("0-95x8"), fault("5")], [None; 3]);
        assert_eq!(fault("20..83"), Some(Fault::Remote(36)));
        assert_eq!(fault("0x64"), Some(Fault::Piled(0)));
    }

    proptest! {
        #![proptest_config(seeded(256))]
        #[test]
        fn a_spelling_restores_every_interrupt(
            sets in prop::collection::vec(prop::collection::vec(0..4_u16, 1..3), 1..12),
        ) {
            let layout = Layout(sets.into_iter().map(CpuSet::from_iter).collect());
            let read: Layout = layout.to_string().parse().unwrap();
            prop_assert_eq!(read.fitted(layout.0.len()), Some(layout));
        }

        #[test]
        fn no_text_yields_too_many(text in "[0-9x./,-]{0,24}") {
            prop_assert!(text.parse::<Layout>().map_or(0, |layout| layout.0.len()) <= MOST_VECTORS);
        }
    }
}
