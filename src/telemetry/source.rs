//! Which files count a port's traffic. Every driver has its own idea.

use super::track::Width;
use crate::{
    host::{Host, gauge::Gauge},
    model::reading::{Reading, Reason},
    node::{netdev, port::Port},
};

/// The sum of some files, times a factor.
pub struct Counter {
    files: Vec<Gauge>,
    pub factor: f64,
    pub width: Width,
}

impl Counter {
    fn new(dir: &str, names: &[&str], factor: u8) -> Self {
        // Without extended counters, those of `counters/` have 32 bits and stick.
        let width = if dir.ends_with("/counters") { Width::Sticks(32) } else { Width::Wraps };
        let files = names.iter().map(|name| Gauge::new(format!("{dir}/{name}"))).collect();
        Self { files, factor: factor.into(), width }
    }

    /// Before the factor.
    pub fn read(&mut self, host: &Host) -> Reading<u64> {
        self.files.iter_mut().try_fold(0_u64, |sum, file| Ok(sum.wrapping_add(file.read(host)?)))
    }
}

/// Bytes sent and received, then packets sent and received.
pub type Counters = [Counter; 4];

/// Names in `hw_counters/`: bnxt_re and EFA, then irdma.
const DRIVER_NAMES: [[&[&str]; 4]; 2] = [
    [&["tx_bytes"], &["rx_bytes"], &["tx_pkts"], &["rx_pkts"]],
    [
        &["ip4OutOctets", "ip6OutOctets"],
        &["ip4InOctets", "ip6InOctets"],
        &["ip4OutPkts", "ip6OutPkts"],
        &["ip4InPkts", "ip6InPkts"],
    ],
];

/// Looks at folders only, and reads no counter.
pub fn find(host: &Host, port: &Port) -> Reading<Counters> {
    if let Some(reason) = &port.off_limits {
        return Err(reason.clone());
    }
    let (standard, own) = (format!("{}/counters", port.id.dir()), format!("{}/hw_counters", port.id.dir()));
    if port.software {
        // A hardware port's netdev statistics leave RDMA out; a software port's are all there is.
        let statistics = format!("{}/statistics", netdev::dir(&port.netdev.clone()?));
        let files =
            [(&statistics, "tx_bytes"), (&statistics, "rx_bytes"), (&own, "sent_pkts"), (&own, "rcvd_pkts")];
        return Ok(files.map(|(dir, name)| Counter::new(dir, &[name], 1)));
    }
    let offered = host.list(&own).unwrap_or_default();
    if let Some(names) = DRIVER_NAMES.iter().find(|names| offered.iter().any(|name| name == names[0][0])) {
        return Ok(names.map(|names| Counter::new(&own, names, 1)));
    }
    host.resolve(&standard).map_err(|_| Reason::unsupported("its driver shows no traffic counters here"))?;
    // The data counters are in units of four bytes, whatever the link's width.
    let files =
        [("port_xmit_data", 4), ("port_rcv_data", 4), ("port_xmit_packets", 1), ("port_rcv_packets", 1)];
    Ok(files.map(|(name, factor)| Counter::new(&standard, &[name], factor)))
}

#[cfg(test)]
mod tests {
    use crate::{host::memory_tree::MemoryTree, node::Node};

    fn bytes_sent(lines: &str) -> Option<u64> {
        let lines = lines.replace("PORT", "DEVICE/ports/1").replace("DEVICE", "/sys/class/infiniband/x");
        let host = MemoryTree::parse(&lines).into_host();
        let [mut sent, ..] = super::find(&host, &Node::discover(&host).ports[0]).ok()?;
        Some(sent.read(&host).ok()? * sent.factor as u64)
    }

    #[test]
    fn each_driver_is_read_where_it_counts() {
        assert_eq!(bytes_sent("PORT/counters/port_xmit_data = 100"), Some(400));
        assert_eq!(bytes_sent("PORT/hw_counters/tx_bytes = 100"), Some(100));
        assert_eq!(
            bytes_sent("PORT/hw_counters/ip4OutOctets = 100\nPORT/hw_counters/ip6OutOctets = 5"),
            Some(105)
        );
        assert_eq!(
            bytes_sent("PORT\nDEVICE/parent = eth0\n/sys/class/net/eth0/statistics/tx_bytes = 7"),
            Some(7)
        );
    }

    #[test]
    fn a_counter_that_is_not_there_is_not_zero() {
        assert_eq!(bytes_sent("PORT/counters/port_xmit_data = N/A (no PMA)"), None);
        assert_eq!(bytes_sent("PORT/state = 4: ACTIVE"), None);
    }
}
