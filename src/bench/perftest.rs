//! The perftest command that measures the same thing.

use super::{
    outcome::Outcome,
    spec::{Memory, Peer, Spec},
};
use crate::model::text::{join, shell_word};

/// The client's command; the server's is the same without the last word. `None` for `reg-mr`.
pub fn command(outcome: &Outcome) -> Option<String> {
    let spec = &outcome.spec;
    spec.test.verb()?;
    let usual = Spec::new(spec.test, spec.port.clone(), spec.duration);
    let unusual = |flag, value: u32, usual: u32| (value != usual).then(|| format!("{flag} {value}"));
    let switch = |flag: &str, is_on: bool| is_on.then(|| flag.to_owned());
    let gid = outcome.local.gid.as_ref().filter(|_| !outcome.local.infiniband);
    // perftest cannot sweep by time, and prints no percentiles then.
    let length = match spec.iterations {
        None if spec.sweep || !spec.test.is_bandwidth() => None,
        None => Some(format!("-D {}", spec.duration.as_secs_f64().ceil())),
        Some(iterations) => Some(format!("-n {}", iterations.max(5))),
    };
    let words = [
        Some(format!("ib_{} -d {}", spec.test.to_string().replace('-', "_"), shell_word(&spec.port.device))),
        unusual("-i", spec.port.port.into(), 1),
        gid.map(|entry| format!("-x {}", entry.index)),
        if spec.sweep { Some("-a".into()) } else { unusual("-s", spec.size.0 as u32, usual.size.0 as u32) },
        length,
        switch("-b", spec.bidirectional),
        unusual("-q", spec.queue_pairs, 1),
        unusual("-t", spec.depth_at(if spec.sweep { 1 } else { spec.size.0 }), usual.depth),
        unusual("-l", spec.post_list, 1),
        spec.signal_every.map(|every| format!("-Q {every}")),
        spec.inline.map(|inline| format!("-I {inline}")),
        spec.mtu.map(|mtu| format!("-m {mtu}")),
        unusual("-S", spec.service_level.into(), 0),
        unusual("-u", spec.qp_timeout.into(), usual.qp_timeout.into()),
        unusual("--tclass", spec.traffic_class.into(), 0),
        switch("--disable_pcie_relaxed", !spec.relaxed_ordering),
        switch("--use_hugepages", spec.memory == Memory::Huge),
        switch("--odp", spec.memory == Memory::OnDemand),
        switch(
            &format!("--use_cuda={}", spec.gpu.map_or("N".into(), |n| n.to_string())),
            spec.memory == Memory::Gpu,
        ),
        switch("--report_gbits", spec.test.is_bandwidth()),
        Some(format!("-F {}", shell_word(server(&spec.peer)))),
    ];
    let pinning = outcome.local.numa.map(|node| format!("numactl -N {node} -m {node}"));
    Some(join(pinning.into_iter().chain(words.into_iter().flatten()), " "))
}

fn server(peer: &Peer) -> &str {
    match peer {
        Peer::Loopback | Peer::Port(_) => "localhost",
        Peer::Ssh(login) => login.rsplit('@').next().unwrap_or(login),
        Peer::Listener { address, .. } => {
            address.rsplit_once(':').map_or(address, |(host, _)| host.trim_matches(['[', ']']))
        }
    }
}
