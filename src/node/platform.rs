//! The kinds of machine on which the usual rules about distance do not hold.

use super::pci::{Kind, NVIDIA, PciTree};
use crate::host::Host;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Platform {
    /// A hypervisor may hide switches and invent link speeds.
    pub virtual_machine: bool,
    /// GPUs reach the CPU over NVLink-C2C, so a healthy node shows no shared switch.
    pub grace: bool,
}

impl Platform {
    pub fn read(host: &Host, tree: &PciTree) -> Self {
        Self { virtual_machine: is_virtual(host, tree), grace: is_grace(host, tree) }
    }
}

/// Reading `/proc/cpuinfo` disturbs every processor, so it is done once.
#[derive(Default)]
struct HypervisorFlag(std::sync::OnceLock<bool>);

fn is_virtual(host: &Host, tree: &PciTree) -> bool {
    /// QEMU's own bridges, and VMware's.
    const EMULATED: [u16; 2] = [0x1b36, 0x15ad];
    const PRODUCTS: [&str; 6] = ["QEMU", "KVM", "VMware", "Virtual Machine", "HVM domU", "OpenStack"];
    let named = |file| {
        host.text(&format!("/sys/class/dmi/id/{file}"))
            .is_ok_and(|name| PRODUCTS.iter().any(|product| name.contains(product)))
    };
    let flagged = || {
        let processors = host.text("/proc/cpuinfo").unwrap_or_default();
        let flags = processors.lines().find(|line| line.starts_with("flags"));
        flags.is_some_and(|flags| flags.split_whitespace().any(|flag| flag == "hypervisor"))
    };
    tree.of_kind(Kind::Bridge).any(|bridge| EMULATED.contains(&bridge.vendor))
        || named("sys_vendor")
        || named("product_name")
        || host.text("/sys/hypervisor/type").is_ok_and(|kind| !kind.is_empty())
        || *host.memo::<HypervisorFlag>().0.get_or_init(flagged)
}

fn is_grace(host: &Host, tree: &PciTree) -> bool {
    /// GH200, GB200 and GB300: parts that exist only beside a Grace.
    const SUPERCHIPS: [u16; 4] = [0x2342, 0x2348, 0x2941, 0x31c2];
    const ROOT_PORTS: [u16; 4] = [0x22b1, 0x22b2, 0x22b8, 0x22b9];
    host.text("/sys/devices/soc0/soc_id").is_ok_and(|id| id == "jep106:036b:0241")
        || tree.functions.values().any(|function| {
            function.vendor == NVIDIA
                && (SUPERCHIPS.contains(&function.device) || ROOT_PORTS.contains(&function.device))
        })
}
