//! The `net.`, `gpudirect.` and `host.` rules.

use super::fixture::Tree;
use crate::check::finding::Severity::{Error, Info, Warning};

fn with(lines: &str) -> Tree {
    Tree::healthy().with(lines)
}

fn closed_driver() -> Tree {
    with("/proc/driver/nvidia/version = NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05")
}

const PEERMEM: &str = "/sys/module/nvidia_peermem/version = 535.104.05";

#[test]
fn arp_matters_only_in_a_shared_subnet() {
    let id = "net.arp-flux";
    Tree::healthy().passes(id);
    let shared =
        with(r"/proc/net/route = Iface\neth0 000012C6 0 1 0 0 0 00FFFFFF\neth1 000012C6 0 1 0 0 0 00FFFFFF");
    shared.raises(id, Warning, &["198.18.0.0/24", "[host host.arp_ignore=1, host host.arp_announce=2]"]);
    let half = shared
        .with("/proc/sys/net/ipv4/conf/all/arp_announce = 2\n/proc/sys/net/ipv4/conf/eth0/arp_ignore = 2");
    half.raises(id, Warning, &["[host host.arp_ignore=1]"]);
    let whole = half.with("/proc/sys/net/ipv4/conf/eth1/arp_ignore = 1");
    whole.passes(id);
    whole.clone().with("/proc/sys/net/ipv4/conf/all/rp_filter = 1").raises(id, Info, &["host.rp_filter=2"]);
    whole.without("/proc/sys/net").cannot_tell(id, "arp_ignore");
}

#[test]
fn either_route_to_gpu_memory_is_enough() {
    let id = "gpudirect.unavailable";
    Tree::healthy().passes(id);
    closed_driver().with(PEERMEM).passes(id);
    closed_driver().with("/sys/kernel/mm/memory_peers/nv_mem/version = 1.3").passes(id);
    closed_driver().without("13:00.0").passes(id);
    closed_driver().raises(id, Warning, &["proprietary", "open kernel driver"]);
    let ofed = closed_driver().with("/proc/modules = mlx_compat 69632 9 ib_core, Live 0x0 (OE)");
    ofed.raises(id, Warning, &["[host host.peermem=on, host host.peermem-at-boot=on]"]);
    Tree::healthy().without("/proc/driver").raises(id, Warning, &["driver is not loaded"]);
    with("/proc/sys/kernel/osrelease = 4.18.0-553.el8").cannot_tell(id, "Linux 4.18");
}

#[test]
fn peermem_must_come_back_where_nothing_else_would_do() {
    let (id, loaded) = ("gpudirect.not-at-boot", closed_driver().with(PEERMEM));
    loaded.raises(id, Warning, &["[host host.peermem-at-boot=on]"]);
    loaded.clone().with("/etc/modules = # nvidia-peermem").raises(id, Warning, &[]);
    for loader in [
        "/etc/modules-load.d/gpu.conf = \u{feff}nvidia-peermem\r\\n",
        "/etc/modprobe.d/gpu.conf = softdep nvidia post: nvidia_uvm nvidia_peermem",
        "/etc/systemd/system/multi-user.target.wants/nvidia-peermem.service = unit",
        "/proc/cmdline = ro modules_load=ib_umad,nvidia_peermem",
    ] {
        loaded.clone().with(loader).passes(id);
    }
    with(PEERMEM).passes(id);
}

#[test]
fn storage_needs_its_module_and_a_direct_path() {
    let id = "gpudirect.storage";
    Tree::healthy().without("nvidia_fs").raises(id, Info, &["1 NVMe drive", "modprobe nvidia_fs"]);
    Tree::healthy().redirecting("TO_DRIVE").raises(id, Info, &["[0000:12:02.0 pci.acs-redirect=off]"]);
    Tree::healthy().without("nvidia_fs").without("15:00.0").passes(id);
}

#[test]
fn every_missing_part_of_verbs_is_named() {
    let id = "host.verbs-missing";
    Tree::healthy().without("infiniband_verbs").without("ib_uverbs").raises(
        id,
        Error,
        &["modprobe ib_uverbs"],
    );
    Tree::healthy().without("/dev/infiniband/uverbs1").raises(id, Error, &["no device file for mlx5_1"]);
    Tree::healthy().without("libibverbs.so").raises(id, Warning, &["not installed"]);
    Tree::healthy().without("mlx5.driver").raises(id, Warning, &["no mlx5 provider"]);
    Tree::healthy().without("/usr/").cannot_tell(id, "libraries were not found");
    Tree::healthy().without("infiniband_verbs").cannot_tell(id, "was not saved");
}

#[test]
fn only_a_mix_of_drivers_is_a_warning() {
    let id = "host.driver";
    Tree::healthy().raises(id, Info, &["the kernel's own"]);
    let mixed = with(
        "/sys/module/mlx5_core/taint = OE\n/sys/module/mlx5_core/version = 24.10-1.1.4\n/sys/module/mlx_compat/taint = OE",
    );
    mixed.raises(id, Warning, &["Out of tree: mlx5_core.", "ib_core"]);
    mixed.with("/sys/module/ib_core/taint = OE\n/sys/module/ib_uverbs/taint = OE").raises(
        id,
        Info,
        &["OFED 24.10-1.1.4"],
    );
    with("/sys/bnxt_en/bind = 0\nNIC/driver -> /sys/bnxt_en\nFAR_NIC/driver -> /sys/bnxt_en").passes(id);
}

#[test]
fn memlock_is_that_of_jobs_and_logins_and_never_roots() {
    let id = "host.memlock";
    let low = with("/proc/41/limits = Max locked memory  65536  unlimited  bytes");
    low.raises(id, Warning, &["64 KiB by python (pid 41)", "prlimit --pid 41"]);
    low.clone().with("/proc/41/maps = 7f00-7f01 r-xp 0 08:01 7 /usr/bin/bash").passes(id);
    let root = low.with("/proc/41/status = CapEff: 000001ffffffffff");
    root.passes(id);
    root.with("/proc/41/uid_map = 0 1000 1").raises(id, Warning, &["pid 41"]);
    with("/etc/security/limits.conf = root - memlock unlimited").raises(
        id,
        Warning,
        &["host.memlock=unlimited"],
    );
    with("/etc/security/limits.conf = @rdma - memlock unlimited").raises(id, Info, &["Only @rdma"]);
    with("/etc/security/limits.d/z.conf = * soft memlock 8192").raises(id, Warning, &["8 MiB", "z.conf"]);
    Tree::healthy().without("/proc/41/limits").cannot_tell(id, "hidden");
}

#[test]
fn translation_is_reported_on_bare_metal_only() {
    let (id, translating) = ("host.iommu", with("/sys/kernel/iommu_groups/7/type = DMA-FQ"));
    translating.raises(id, Warning, &["GPU0", "iommu=pt"]);
    translating.clone().in_a_vm().passes(id);
    translating.clone().with("/sys/devices/soc0/soc_id = jep106:036b:0241").passes(id);
    translating.without("iommu_group").passes(id);
    Tree::healthy().without("/iommu_groups/").cannot_tell(id, "iommu_group/type");
}

#[test]
fn interrupts_belong_spread_over_the_local_node() {
    let id = "host.irq-affinity";
    let on = |cpus: &str| {
        (0..4).fold(Tree::healthy(), |tree, irq| {
            tree.with(&format!("/proc/irq/{irq}/smp_affinity_list = {cpus}"))
        })
    };
    on("4-7").raises(id, Warning, &["4 of its 4 interrupts", "CPUs 0-3", "[mlx5_0 irq.affinity=local]"]);
    on("0").raises(id, Warning, &["on CPU 0"]);
    on("0-7").passes(id);
    let unstated = with("NIC/numa_node = -1\nFAR_NIC/numa_node = -1");
    unstated.cannot_tell(id, "names no NUMA node");
    unstated.without("node1").with("/sys/devices/system/node/node0/cpulist = 0-7").passes(id);
}

#[test]
fn a_governor_that_saves_power_is_named_with_its_cpus() {
    let second =
        |name: &str| with(&format!("/sys/devices/system/cpu/cpu1/cpufreq/scaling_governor = {name}"));
    second("powersave").raises(
        "host.governor",
        Warning,
        &["powersave on CPUs 1.", "host.governor=performance"],
    );
    second("schedutil").raises("host.governor", Info, &[]);
    second("powersave").with("/sys/devices/system/cpu/online = 0").passes("host.governor");
    second("42 ?").cannot_tell("host.governor", "holds");
}

#[test]
fn huge_pages_matter_when_they_are_lopsided_or_wholly_off() {
    let id = "host.hugepages";
    let pool =
        |node| format!("/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB/nr_hugepages = 512");
    with(&pool(0)).raises(id, Warning, &["none on NUMA node 1", "host.hugepages=node1:512"]);
    with(&pool(0)).with(&pool(1)).passes(id);
    with("/sys/kernel/mm/transparent_hugepage/enabled = always madvise [never]").raises(id, Info, &["=2048"]);
}
