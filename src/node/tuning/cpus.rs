//! Sets of processors, in the kernel's list form: `0-47,96-143`.

use std::{fmt, str::FromStr};

use crate::{
    host::Host,
    model::{
        reading::{Reading, Reason},
        text::join,
    },
    node::{
        Node,
        pci::{self, Function},
    },
};

pub const DIR: &str = "/sys/devices/system/cpu";
/// The most that Linux can be built for.
const MOST: u16 = 8192;

/// Sorted, without repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuSet(Vec<u16>);

impl CpuSet {
    pub fn members(&self) -> &[u16] {
        &self.0
    }

    pub fn contains(&self, cpu: u16) -> bool {
        self.0.binary_search(&cpu).is_ok()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|&cpu| other.contains(cpu))
    }

    pub fn only(&self) -> Option<u16> {
        if let [cpu] = self.0[..] { Some(cpu) } else { None }
    }
}

impl FromIterator<u16> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u16>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }
}

/// Never yields the empty set.
impl FromStr for CpuSet {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (first <= last && last < MOST).then_some(first..=last)
        };
        let ranges: Vec<_> = text.split(',').map(range).collect::<Option<_>>().ok_or(())?;
        if ranges.len() > MOST.into() { Err(()) } else { Ok(ranges.into_iter().flatten().collect()) }
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.0.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => join(run, ""),
        });
        f.pad(&join(runs, ","))
    }
}

pub fn online(host: &Host) -> Reading<CpuSet> {
    host.parse(&format!("{DIR}/online"))
}

/// The online processors of a function's NUMA node.
pub fn local(host: &Host, node: &Node, function: &Function) -> Reading<CpuSet> {
    // The kernel then lists every processor, which is no answer.
    if function.numa.is_err() && node.numa.len() > 1 {
        return Err(Reason::unsupported(format!("the firmware names no NUMA node for {}", function.address)));
    }
    let of_node = || {
        let own = node.numa.iter().find(|numa| node.numa.len() == 1 || function.numa == Ok(numa.id))?;
        own.cpus.as_ref().ok()?.parse().ok()
    };
    let listed = host.parse::<CpuSet>(&format!("{}/local_cpulist", pci::dir(function.address)));
    let mut cpus = listed.or_else(|reason| of_node().ok_or(reason))?;
    if let Ok(online) = online(host) {
        cpus.0.retain(|&cpu| online.contains(cpu));
    }
    if cpus.0.is_empty() {
        return Err(Reason::failed(format!("no processor near {} is online", function.address)));
    }
    Ok(cpus)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn lists_have_one_spelling() {
        assert_eq!("4, 0-2,3,9,1".parse::<CpuSet>().unwrap().to_string(), "0-4,9");
        for text in ["", ",", "3-1", "-1", "0-", "8192", "0-99999999999", "ff"] {
            assert!(text.parse::<CpuSet>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(128))]
        #[test]
        fn sets_read_back_as_written(cpus in prop::collection::vec(0..64_u16, 1..40)) {
            let set: CpuSet = cpus.into_iter().collect();
            prop_assert_eq!(set.to_string().parse(), Ok(set));
        }
    }
}
