//! Host and PCIe settings: each is applied, seen in the machine's own files, and rolled back.

mod captured;

use std::fs;

use serde_json::json;

use crate::support::{Node, column, two_ports};

const NIC: &str = "/sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0";

fn read(node: &Node, path: &str) -> String {
    fs::read_to_string(node.path(&format!("tree{path}"))).unwrap().trim().to_owned()
}

/// `settings` must turn the files' contents into `after`, and a rollback must restore them.
#[track_caller]
fn round_trip(node: &Node, settings: &str, files: &[String], after: &str) {
    let contents = || files.iter().map(|file| read(node, file)).collect::<Vec<_>>().join(" ");
    let before = contents();
    node.text(0, &format!("set {settings} --yes"));
    assert_eq!(contents(), after);
    assert_eq!(node.json(0, &format!("set {settings} --dry-run"))["changes"], json!([]));
    node.text(0, "rollback --yes");
    assert_eq!(contents(), before);
}

fn files(node: &Node, pattern: &str, values: &[&str]) -> Vec<String> {
    let add = |(index, value): (usize, &&str)| {
        let path = pattern.replace('#', &index.to_string());
        node.add(&format!("{path} = {value}"));
        path
    };
    values.iter().enumerate().map(add).collect()
}

#[test]
fn each_interrupt_gets_its_own_cpus_back() {
    let node = two_ports();
    files(&node, &format!("{NIC}/msi_irqs/#"), &["msix"; 5]);
    let lists = files(&node, "/proc/irq/#/smp_affinity_list", &["0-7", "4", "5", "4,6"]);
    node.add(&format!("{NIC}/local_cpulist = 0-2\n/sys/devices/system/cpu/online = 0-7"));
    assert_eq!(node.get("mlx5_0", "irq.affinity"), "0-7/4..5/4,6");
    round_trip(&node, "mlx5_0 irq.affinity=local", &lists, "0 1 2 0");
    round_trip(&node, "mlx5_0 irq.affinity=3,2", &lists, "2-3 2-3 2-3 2-3");
    node.says(2, "set mlx5_0 irq.affinity=0..2 --yes", "has 4 interrupts, and the value is for 3");
    node.says(2, "set mlx5_0 irq.affinity=7-8 --yes", "CPU 8 is not online");
}

#[test]
fn mixed_governors_come_back_mixed() {
    let node = two_ports();
    let dir = "/sys/devices/system/cpu/cpu#/cpufreq";
    let governors =
        files(&node, &format!("{dir}/scaling_governor"), &["powersave", "performance", "powersave"]);
    files(&node, &format!("{dir}/scaling_available_governors"), &["performance powersave"; 3]);
    assert_eq!(node.get("host", "host.governor"), "performance:1/powersave:0,2");
    round_trip(&node, "host host.governor=Performance", &governors, "performance performance performance");
    round_trip(&node, "host host.governor=performance:2", &governors, "powersave performance performance");
    node.says(2, "set host host.governor=turbo --yes", "Give performance or powersave");
}

#[test]
fn huge_pages_skip_a_gpus_memory_and_come_back_uneven() {
    let node = two_ports();
    files(&node, "/sys/devices/system/node/node#/cpulist", &["0-3", "4-7", ""]);
    let pools = files(
        &node,
        "/sys/devices/system/node/node#/hugepages/hugepages-2048kB/nr_hugepages",
        &["9", "0", "0"],
    );
    node.add("/proc/meminfo = MemAvailable:  2048000 kB");
    round_trip(&node, "host host.hugepages=101", &pools, "51 50 0");
    round_trip(&node, "host host.hugepages=node1:9", &pools, "9 9 0");
    node.says(0, "set host host.hugepages=0 --dry-run", "fragmented");
    node.says(2, "set host host.hugepages=1000 --yes", "at most 909 pages");
    node.says(2, "set host host.hugepages=node5:1 --yes", "NUMA node 5 has no pool");
}

#[test]
fn our_files_vanish_on_rollback_and_others_are_never_touched() {
    let node = two_ports();
    node.add("/etc/security/limits.conf = * - memlock 64");
    let ours =
        ["/etc/security/limits.d/zz-rdmatune-memlock.conf", "/etc/modules-load.d/rdmatune-peermem.conf"];
    node.text(0, "set host host.memlock=64G host.peermem-at-boot=on --yes");
    assert!(read(&node, ours[0]).ends_with("\n* soft memlock 67108864\n* hard memlock 67108864"));
    assert!(read(&node, ours[1]).ends_with("\nnvidia_peermem"));
    node.text(0, "rollback --yes");
    assert!(ours.iter().all(|file| !node.path(&format!("tree{file}")).exists()));

    node.add(&format!("{} = @mine - nofile 9\n/etc/modules = nvidia-peermem", ours[0]));
    node.says(2, "set host host.memlock=unlimited --yes", "has been edited");
    node.says(2, "set host host.peermem-at-boot=off --yes", "/etc/modules loads nvidia-peermem");
    assert_eq!(read(&node, ours[0]), "@mine - nofile 9");
}

#[test]
fn peermem_is_loaded_and_unloaded() {
    let node = Node::demo("misconfigured");
    node.text(0, "set host host.peermem=on --yes");
    assert_eq!(node.get("host", "host.peermem"), "on");
    node.text(0, "rollback --yes");
    assert_eq!(node.get("host", "host.peermem"), "off");
}

#[test]
fn acs_on_a_nic_means_the_ports_on_its_path_and_no_other() {
    let node = Node::demo("misconfigured");
    node.says(0, "set mlx5_2 pci.acs-redirect=off --dry-run", "past the IOMMU");
    node.text(0, "set 4a:00.0 pci.acs-redirect=requests --yes");
    assert_eq!(node.get("mlx5_2", "pci.acs-redirect"), "mixed");
    let changes = &node.json(0, "set all pci.acs-redirect=off --yes")["changes"];
    assert_eq!(column(changes, "target"), json!(["0000:4a:00.0", "0000:4a:01.0"]));
    assert_eq!(node.get("4a:02.0", "pci.acs-redirect"), "on");
    node.text(0, "rollback --yes");
    assert_eq!(["4a:00.0", "4a:01.0"].map(|port| node.get(port, "pci.acs-redirect")), ["requests", "on"]);
}

#[test]
fn the_vf_count_goes_through_zero_and_says_what_is_lost() {
    let node = Node::demo("roce");
    node.text(0, "set mlx5_0 sriov.vfs=4 --yes");
    node.says(0, "set mlx5_0 sriov.vfs=8 --yes", "removed VFs come back new");
    assert_eq!(node.get("mlx5_0", "sriov.vfs"), 8);
    node.text(0, "rollback --yes");
    assert_eq!(node.get("mlx5_0", "sriov.vfs"), 4);
    node.says(2, "set mlx5_0 sriov.vfs=16 --yes", "fw.NUM_OF_VFS=16 before");
}

#[test]
fn the_vf_count_waits_only_for_a_ceiling_that_it_needs() {
    let node = Node::demo("roce");
    let from = |settings| {
        let changes = node.json(0, &format!("set mlx5_0 {settings} --dry-run"))["changes"].clone();
        changes.as_array().unwrap().iter().find(|change| change["key"] == "sriov.vfs").unwrap()["from"]
            .clone()
    };
    assert_eq!(from("fw.NUM_OF_VFS=16 sriov.vfs=16"), json!(null));
    assert_eq!(from("fw.NUM_OF_VFS=16 sriov.vfs=8"), 0);
    node.says(2, "set mlx5_0 fw.NUM_OF_VFS=12 sriov.vfs=16 --dry-run", "can have 8 VFs");
}

#[test]
fn a_reboot_brings_the_waiting_vfs_and_the_listed_module() {
    let node = Node::demo("roce");
    node.text(0, "set mlx5_0 host.peermem-at-boot=on fw.NUM_OF_VFS=16 sriov.vfs=16 --yes");
    let state = || json!([node.get("host", "host.peermem"), node.get("mlx5_0", "sriov.vfs")]);
    assert_eq!(state(), json!(["off", 0]));
    node.text(0, "firmware reboot --node gpu-07");
    node.text(0, "resume --yes");
    assert_eq!(state(), json!(["on", 16]));
}

#[test]
fn bad_values_are_refused_with_the_good_ones() {
    let node = Node::demo("roce");
    node.says(2, "set mlx5_0 pci.mrrs=8192 --yes", "2048 or 4096");
    node.says(2, "set 15:01.0 pci.mrrs=512 --yes", "is a bridge");
    node.says(2, "set host host.arp_ignore=3 --yes", "0 to 2");
    node.says(2, "set host host.memlock=lots --yes", "Give unlimited");
    node.says(2, "set mlx5_0 pci.mps=512 --yes", "no setting");
}
