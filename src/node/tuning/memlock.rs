//! How much memory jobs may lock, which bounds what they can register with a NIC.

use std::{collections::BTreeSet, fmt};

use super::{configuration, drop_ins, optional};
use crate::{
    host::{
        Host,
        netlink::{Attributes, Encoder, Family, Intent, Request, rdma},
    },
    model::{
        reading::{Reading, Reason, ReasonKind},
        units::ByteSize,
    },
};

pub const LIMITS: &str = "/etc/security/limits.conf";
pub const DROP_INS: &str = "/etc/security/limits.d";
const SYSTEMD: &str = "/etc/systemd/system.conf";
/// The attribute that marks a queue pair as a kernel module's.
const RES_KERN_NAME: u16 = 29;
/// Stands for processes outside our PID namespace, for which the kernel gives no number.
const HIDDEN: u32 = 0;
const CAP_IPC_LOCK: u64 = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    Bytes(ByteSize),
    Unlimited,
}

impl Limit {
    /// Training jobs register buffers of this size and more.
    pub const ENOUGH: Self = Self::Bytes(ByteSize(1 << 30));

    /// A bare number counts in `unit` bytes.
    pub fn parse(text: &str, unit: u64) -> Option<Self> {
        match text.to_lowercase().as_str() {
            "unlimited" | "infinity" | "-1" => Some(Self::Unlimited),
            text => match text.parse::<u64>() {
                Ok(number) => Some(Self::Bytes(ByteSize(number.saturating_mul(unit)))),
                Err(_) => text.parse().ok().map(Self::Bytes),
            },
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(size) => size.fmt(f),
            Self::Unlimited => f.pad("unlimited"),
        }
    }
}

/// A limit, and the file that sets it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub limit: Limit,
    pub file: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Logins {
    /// What an ordinary login starts with. Without one, it is the kernel's 8 MiB or less.
    pub default: Option<Entry>,
    /// The users and groups, root aside, that are given enough by name.
    pub favoured: Vec<String>,
}

pub fn logins(host: &Host) -> Reading<Logins> {
    let (mut soft, mut hard, mut favoured, mut seen) = (None, None, Vec::new(), false);
    for file in [vec![LIMITS.to_owned()], drop_ins(host, DROP_INS)?].concat() {
        let Some(lines) = optional(configuration(host, &file))? else { continue };
        seen = true;
        for line in lines {
            let words: Vec<_> = line.split_whitespace().collect();
            let [domain, kind, item, value, ..] = words[..] else { continue };
            if !item.eq_ignore_ascii_case("memlock") {
                continue;
            }
            let unreadable = || Reason::failed(format!("{file} sets memlock to `{value:.20}`"));
            let limit = Limit::parse(value, 1024).ok_or_else(unreadable)?;
            let entry = Some(Entry { limit, file: file.clone() });
            match (domain, kind.to_lowercase().as_str()) {
                ("*", "soft") => soft = entry,
                ("*", "hard") => hard = entry,
                ("*", "-") => (soft, hard) = (entry.clone(), entry),
                ("root", _) => {}
                (_, "soft" | "-") if limit >= Limit::ENOUGH => favoured.push(domain.to_owned()),
                _ => {}
            }
        }
    }
    if !seen {
        return Err(Reason::unsupported(format!("there is no {LIMITS}")));
    }
    let inherited = systemd_default(host)?;
    // The soft limit is cut to the hard one, and what is not set is inherited.
    let default = match (soft.or(inherited.clone()), hard.or(inherited)) {
        (Some(soft), Some(hard)) => Some(if hard.limit < soft.limit { hard } else { soft }),
        _ => None,
    };
    Ok(Logins { default, favoured })
}

/// What systemd gives its services, sshd among them.
fn systemd_default(host: &Host) -> Reading<Option<Entry>> {
    let mut found = None;
    for file in [vec![SYSTEMD.to_owned()], drop_ins(host, &format!("{SYSTEMD}.d"))?].concat() {
        for line in optional(configuration(host, &file))?.unwrap_or_default() {
            if let Some((key, value)) = line.split_once('=')
                && key.trim() == "DefaultLimitMEMLOCK"
            {
                let soft = Limit::parse(value.split(':').next().unwrap_or_default().trim(), 1);
                found = soft.map(|limit| Entry { limit, file: file.clone() });
            }
        }
    }
    Ok(found)
}

/// What a process may lock: its soft limit, unless a capability lifts it.
pub fn of_process(host: &Host, pid: u32) -> Reading<Limit> {
    let field = |text: &str, name| {
        Some(text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.to_owned())
    };
    let limit = host
        .decode(&format!("/proc/{pid}/limits"), |text| Limit::parse(&field(text, "Max locked memory")?, 1))?;
    if limit == Limit::Unlimited {
        return Ok(limit);
    }
    let capabilities = host.decode(&format!("/proc/{pid}/status"), |text| {
        u64::from_str_radix(&field(text, "CapEff:")?, 16).ok()
    })?;
    // The root of a rootless container has the capability, but only over its own namespace.
    let map = host.text(&format!("/proc/{pid}/uid_map"));
    let confined = map.is_ok_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]));
    Ok(if capabilities & CAP_IPC_LOCK != 0 && !confined { Limit::Unlimited } else { limit })
}

/// The processes that hold queue pairs on any device. A tree has no kernel to ask, so there they
/// are those that have a verbs device mapped.
pub fn holders(host: &Host) -> Reading<BTreeSet<u32>> {
    match queue_pair_holders(host) {
        Err(reason) if reason.kind == ReasonKind::Unsupported => mappers(host).ok_or(reason),
        other => other,
    }
}

/// Lists the devices once. Asking port by port would list a thousand VFs a thousand times.
fn queue_pair_holders(host: &Host) -> Reading<BTreeSet<u32>> {
    let dump = |kind, payload| {
        host.netlink("RDMA netlink", &Request { family: Family::Rdma, kind, intent: Intent::Dump, payload })
    };
    let mut pids = BTreeSet::new();
    for device in dump(rdma::GET_DEVICES, Vec::new())? {
        let Some(index) = Attributes(&device).u32(rdma::DEV_INDEX) else { continue };
        let replies = dump(rdma::GET_QUEUE_PAIRS, Encoder::default().u32(rdma::DEV_INDEX, index).finish())?;
        let tables = replies.iter().filter_map(|reply| Attributes(reply).nested(rdma::RES_QP));
        let entries = tables.flat_map(Attributes::iter).filter(|(kind, _)| *kind == rdma::RES_QP_ENTRY);
        for entry in entries.map(|(_, entry)| Attributes(entry)) {
            if entry.text(RES_KERN_NAME).is_none() {
                pids.insert(entry.u32(rdma::RES_PID).unwrap_or(HIDDEN));
            }
        }
    }
    Ok(pids)
}

/// `None` if no process's map can be read.
fn mappers(host: &Host) -> Option<BTreeSet<u32>> {
    let pids = host.list("/proc").ok()?.into_iter().flat_map(|name| name.parse::<u32>());
    let maps_verbs = |pid| Some((pid, host.text(&format!("/proc/{pid}/maps")).ok()?.contains("/uverbs")));
    let known: Vec<_> = pids.filter_map(maps_verbs).collect();
    (!known.is_empty()).then(|| known.into_iter().filter(|found| found.1).map(|found| found.0).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{host::memory_tree::MemoryTree, testing::seeded};

    fn with(files: &[(&str, &str)]) -> Reading<Logins> {
        let mut tree = MemoryTree::default();
        for (path, content) in files {
            tree.add_file(path, content.as_bytes().to_vec());
        }
        logins(&tree.into_host())
    }

    fn default_of(files: &[(&str, &str)]) -> Option<String> {
        with(files).unwrap().default.map(|entry| entry.limit.to_string())
    }

    #[test]
    fn the_last_line_wins_and_the_hard_limit_cuts_the_soft_one() {
        let saved = (LIMITS, "\u{feff}* soft MEMLOCK Unlimited # all\r\n*\thard\tmemlock\t-1\r\n");
        assert_eq!(default_of(&[saved]).unwrap(), "unlimited");
        assert_eq!(
            default_of(&[saved, ("/etc/security/limits.d/a.conf", "* hard memlock 64")]).unwrap(),
            "64 KiB"
        );
        assert_eq!(
            default_of(&[saved, ("/etc/security/limits.d/a.old", "* - memlock 64")]).unwrap(),
            "unlimited"
        );
    }

    #[test]
    fn half_a_limit_and_roots_own_are_no_default() {
        for text in ["* soft memlock unlimited", "* hard memlock unlimited", "root - memlock unlimited"] {
            assert_eq!(with(&[(LIMITS, text)]), Ok(Logins::default()), "{text}");
        }
        assert_eq!(with(&[(LIMITS, "@rdma - memlock unlimited")]).unwrap().favoured, ["@rdma"]);
    }

    #[test]
    fn logins_inherit_from_systemd() {
        let systemd = (SYSTEMD, "[Manager]\nDefaultLimitMEMLOCK=16M:infinity");
        assert_eq!(default_of(&[(LIMITS, ""), systemd]).unwrap(), "16 MiB");
    }

    #[test]
    fn garbage_and_absence_are_unknown() {
        assert!(with(&[(LIMITS, "* - memlock lots")]).is_err() && with(&[]).is_err());
    }

    proptest! {
        #![proptest_config(seeded(128))]
        #[test]
        fn a_last_line_for_everyone_overrides_any_before_it(
            lines in "((\\*|root|@g) (soft|hard|-|x) (memlock|nofile) [0-9]{1,19}\n){0,6}",
        ) {
            prop_assert_eq!(default_of(&[(LIMITS, &format!("{lines}* - memlock 2048"))]).unwrap(), "2 MiB");
        }
    }
}
