//! Profiles, keep-at-boot, phases, scripts and the SR-IOV operator.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{Node, column, two_ports};

fn findings(node: &Node, status: i32, args: &str, id: &str) -> Vec<Value> {
    let check = node.json(status, &format!("check {args}"));
    check["findings"].as_array().unwrap().iter().filter(|finding| finding["id"] == id).cloned().collect()
}

#[test]
fn a_captured_profile_finds_drift_and_removes_it_once() {
    let node = Node::demo("roce");
    fs::write(node.path("good.toml"), node.text(0, "export profile")).unwrap();
    node.says(0, "apply good.toml --yes", "Nothing to write");
    node.text(0, "set mlx5_3 net.mtu=9000 --yes");
    assert_eq!(
        column(&findings(&node, 1, "--profile good.toml", "profile.drift").into(), "target"),
        json!(["mlx5_3"])
    );
    assert_eq!(column(&node.json(0, "apply good.toml --yes")["changes"], "to"), json!([4200]));
    node.says(0, "apply good.toml --yes", "Nothing to write");
}

#[test]
fn a_profile_from_windows_reads_like_a_clean_one() {
    let node = Node::demo("roce");
    let text = "\u{feff}Version = 1\r\n[Roles]\r\nrail7 = 'Storage'\r\n[[Ports]]\r\nrole = 'storage'\r\nNET.MTU = 9000\r\n";
    fs::write(node.path("p.toml"), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    assert_eq!(column(&node.json(0, "apply p.toml --dry-run")["changes"], "target"), json!(["mlx5_7"]));
}

#[test]
fn a_profile_that_fits_no_port_is_refused() {
    let node = Node::demo("roce");
    fs::write(node.path("p.toml"), "[[ports]]\nmodel = 'ConnectX-8'\nnet.mtu = 9000").unwrap();
    node.says(2, "apply p.toml --yes", "selects no port");
    node.says(2, "apply roce-losless --yes", "Did you mean `roce-lossless`?");
}

#[test]
fn every_built_in_profile_applies_once() {
    for name in column(&Node::demo("roce").json(0, "profiles")["profiles"], "name").as_array().unwrap() {
        let name = name.as_str().unwrap();
        let node = Node::demo(if name == "infiniband" { name } else { "roce" });
        node.text(0, &format!("apply {name} --yes"));
        node.says(0, &format!("apply {name} --yes"), "Nothing to write");
    }
}

#[test]
fn virtual_functions_wait_for_the_reboot_that_makes_room_for_them() {
    let node = Node::demo("roce");
    let plan = node.json(0, "set mlx5_0 sriov.vfs=32 fw.SRIOV_EN=1 fw.NUM_OF_VFS=32 --yes");
    assert_eq!(
        (plan["changes"].as_array().unwrap().last().unwrap()["wait"].as_str(), &plan["entry"]["unfinished"]),
        (Some("activation"), &json!(1))
    );
    node.says(2, "resume --yes", "cannot be finished yet");
    node.text(0, "firmware reboot --node gpu-07");
    node.text(0, "resume --yes");
    assert_eq!(node.get("mlx5_0", "sriov.vfs"), 32);
    node.says(2, "resume --yes", "nothing to finish");
}

#[test]
fn a_reboots_preview_names_what_it_loses_and_what_else_it_activates() {
    let node = Node::demo("roce");
    node.text(0, "set mlx5_0 net.mtu=9000 fw.CQE_COMPRESSION=1 --yes");
    let preview = node.text(0, "set mlx5_0 fw.NUM_OF_VFS=32 --dry-run");
    assert!(
        preview.contains("loses earlier changes to net.mtu") && preview.contains("CQE_COMPRESSION on mlx5_0"),
        "{preview}"
    );
}

#[test]
fn keep_at_boot_is_a_change_like_any_other() {
    let node = two_ports();
    let files = [
        "rdmatune/boot.toml",
        "systemd/system/rdmatune-boot.service",
        "systemd/system/multi-user.target.wants/rdmatune-boot.service",
    ];
    let installed = || files.map(|file| node.path(&format!("tree/etc/{file}")).symlink_metadata().is_ok());
    node.says(0, "set mlx5_0 net.mtu=9000 --keep-at-boot --yes", "Kept at boot: net.mtu");
    assert_eq!(installed(), [true; 3]);
    node.says(0, "set mlx5_0 net.mtu=4200 --yes", "Another value of net.mtu is kept at boot");
    assert_eq!(column(&node.json(0, "apply --kept --dry-run")["changes"], "to"), json!([9000]));
    node.text(0, "rollback --yes");
    node.text(0, "rollback --yes");
    assert_eq!((installed(), node.get("mlx5_0", "net.mtu")), ([false; 3], json!(1500)));
}

#[test]
fn a_script_is_valid_shell_with_an_undo() {
    let node = Node::demo("roce");
    node.text(0, "set mlx5_0 net.mtu=9000 qos.pfc=4 fw.MAX_ACC_OUT_READ=44 --keep-at-boot --yes");
    let script = node.text(0, "export script --entry 1");
    let (apply, undo) = script.split_once("undo() {").unwrap();
    assert!(
        apply.contains("rail0 mtu 9000") && undo.contains("rail0 mtu 4200") && apply.contains("SIMULATED"),
        "{script}"
    );
    assert!(Command::new("sh").args(["-n", "-c", &script]).status().unwrap().success());
}

#[test]
fn the_sriov_operators_settings_become_a_patch() {
    let node = two_ports();
    let function = "/sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0";
    node.add(&format!(
        "/etc/sriov-operator/pci/x = {{}}\n{function}/sriov_numvfs = 0\n{function}/sriov_totalvfs = 8"
    ));
    node.says(1, "set mlx5_0 sriov.vfs=4 net.mtu=9000 --yes", r#"-p '{"spec":{"numVfs":4}}'"#);
    assert_eq!((node.get("mlx5_0", "sriov.vfs"), node.get("mlx5_0", "net.mtu")), (json!(0), json!(9000)));
}
