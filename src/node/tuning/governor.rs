//! The frequency governor of each processor.

use std::collections::BTreeMap;

use super::{
    cpus::{self, CpuSet},
    optional,
};
use crate::{
    host::Host,
    model::reading::{Reading, Reason},
};

pub type Governors = BTreeMap<u16, String>;

pub fn path(cpu: u16) -> String {
    format!("{}/cpu{cpu}/cpufreq/scaling_governor", cpus::DIR)
}

pub fn is_name(text: &str) -> bool {
    (1..16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

/// Of the online processors that have one.
pub fn read(host: &Host) -> Reading<Governors> {
    let online = cpus::online(host).ok();
    let names = host.list(cpus::DIR)?;
    let present = names.iter().filter_map(|name| name.strip_prefix("cpu")?.parse().ok());
    let mut governors = Governors::new();
    for cpu in present.filter(|&cpu| online.as_ref().is_none_or(|online| online.contains(cpu))) {
        let name = host.decode(&path(cpu), |text| is_name(text).then(|| text.to_owned()));
        governors.extend(optional(name)?.map(|name| (cpu, name)));
    }
    if governors.is_empty() {
        return Err(Reason::unsupported(
            "there is no cpufreq governor: the BIOS or a hypervisor sets the clock",
        ));
    }
    Ok(governors)
}

pub fn available(host: &Host, cpu: u16) -> Reading<Vec<String>> {
    let names = host.text(&format!("{}/cpu{cpu}/cpufreq/scaling_available_governors", cpus::DIR))?;
    Ok(names.split_whitespace().map(str::to_owned).collect())
}

/// Each governor with its processors, by name.
pub fn grouped(governors: &Governors) -> BTreeMap<&str, CpuSet> {
    let mut groups = BTreeMap::<_, Vec<u16>>::new();
    for (&cpu, name) in governors {
        groups.entry(name.as_str()).or_default().push(cpu);
    }
    groups.into_iter().map(|(name, cpus)| (name, cpus.into_iter().collect())).collect()
}
