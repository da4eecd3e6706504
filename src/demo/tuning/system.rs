//! A simulated node's processors, interrupts, memory and ARP settings.

use rustix::io::Errno;

use super::{Description, Nic, Tree, Tuning, number, setting};

const GOVERNORS: [&str; 2] = ["performance", "powersave"];
const COMPLETION_VECTORS: u16 = 16;

pub fn install(tree: &mut Tree, tuning: &Tuning, description: &Description, nics: &[Nic]) {
    let cpus = description.sockets * description.cpus_per_socket;
    tree.put("/sys/devices/system/cpu", "online", format_args!("0-{}", cpus - 1));
    for cpu in 0..cpus {
        let dir = format!("/sys/devices/system/cpu/cpu{cpu}/cpufreq");
        tree.put(&dir, "scaling_available_governors", GOVERNORS.join(" "));
        let initial = tuning.governor.as_deref().unwrap_or(GOVERNORS[0]);
        setting(tree, &format!("{dir}/scaling_governor"), initial, |_, name| {
            if GOVERNORS.contains(&name) { Ok(name.to_owned()) } else { Err(Errno::INVAL.into()) }
        });
    }
    add_memory(tree, tuning, description);
    for nic in nics {
        add_interrupts(tree, tuning, description, nic);
    }
    for netdev in nics.iter().map(|nic| nic.netdev.as_str()).chain(["all"]) {
        for name in ["arp_ignore", "arp_announce", "arp_filter", "rp_filter"] {
            let path = format!("/proc/sys/net/ipv4/conf/{netdev}/{name}");
            setting(tree, &path, 0, |_, text| Ok(number(text)?.to_string()));
        }
    }
}

fn add_memory(tree: &mut Tree, tuning: &Tuning, description: &Description) {
    let total = description.memory_gib << 20;
    let available = total / 16 * 11;
    tree.put("/proc", "meminfo", format_args!("MemTotal: {total} kB\nMemAvailable: {available} kB"));
    tree.put("/sys/kernel/mm/transparent_hugepage", "enabled", "always [madvise] never");
    for socket in 0..description.sockets {
        for (kib, initial) in [(2048, tuning.hugepages.get(usize::from(socket))), (1 << 20, None)] {
            let path =
                format!("/sys/devices/system/node/node{socket}/hugepages/hugepages-{kib}kB/nr_hugepages");
            // The kernel grants what it can find, and reports no error.
            let most = available / u64::from(description.sockets) / kib;
            setting(tree, &path, initial.unwrap_or(&0), move |_, text| {
                Ok(number(text)?.min(most).to_string())
            });
        }
    }
}

fn add_interrupts(tree: &mut Tree, tuning: &Tuning, description: &Description, nic: &Nic) {
    let (sockets, each) = (description.sockets, description.cpus_per_socket);
    let local = format!("{}-{}", nic.numa * each, (nic.numa + 1) * each - 1);
    tree.put(&nic.dir, "local_cpulist", &local);
    let socket = (nic.numa + u16::from(tuning.remote_interrupts.contains(&nic.device))) % sockets;
    let completions = (0..COMPLETION_VECTORS).map(|vector| (socket * each + vector % each).to_string());
    for (irq, cpus) in (200 + 32 * nic.index..).zip([local].into_iter().chain(completions)) {
        tree.put(&format!("{}/msi_irqs", nic.dir), &irq.to_string(), "msix");
        setting(tree, &format!("/proc/irq/{irq}/smp_affinity_list"), cpus, |_, cpus| Ok(cpus.to_owned()));
    }
}
