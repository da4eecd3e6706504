//! Firmware settings, activation and images, on the simulated cards.

mod captures;
mod tools;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Node, column};

/// Running, next boot and default.
fn values(node: &Node, arguments: &str) -> Value {
    let setting = &node.json(0, &format!("get {arguments}"))["settings"][0];
    json!([setting["value"], setting["next"], setting["default"]])
}

#[test]
fn the_demo_card_goes_through_set_reboot_and_verify() {
    let node = Node::demo("roce");
    node.says(2, "firmware reboot --node gpu-07", "no firmware change is pending");
    assert_eq!(node.json(0, "set all fw.NUM_OF_VFS=16 --yes")["activation"], "fw-reset");
    assert_eq!(values(&node, "mlx5_7 fw.NUM_OF_VFS"), json!([8, 16, 8]));
    node.says(1, "firmware verify", "waits for a firmware reset: NUM_OF_VFS 8 → 16");
    node.says(0, "firmware reboot --dry-run", "ends every job and login on gpu-07");
    node.says(2, "firmware reboot --yes", "needs the node's name");
    node.says(2, "firmware reboot --node gpu-08", "this node is gpu-07");
    node.says(2, "--read-only firmware reboot --node gpu-07", "--read-only");
    assert_eq!(values(&node, "mlx5_7 fw.NUM_OF_VFS"), json!([8, 16, 8]));
    assert_eq!(node.json(0, "firmware reboot --node gpu-07")["verified"], true);
    assert_eq!(values(&node, "mlx5_7 fw.NUM_OF_VFS"), json!([16, 16, 8]));
    node.says(0, "firmware verify", "Verified on mlx5_0..7");
}

#[test]
fn a_reset_touches_only_its_card_and_waits_for_an_open_entry() {
    let node = Node::demo("roce");
    node.text(0, "set mlx5_0,mlx5_1 fw.CQE_COMPRESSION=aggressive --yes");
    node.text(0, "set mlx5_0,mlx5_1 net.mtu=9000 --yes --confirm-within 10m");
    node.says(2, "firmware reset mlx5_0 --node gpu-07", "rdmatune confirm");
    node.text(0, "confirm");
    let text = node.text(0, "firmware reset mlx5_0 --node gpu-07");
    assert!(
        ["python", "net.mtu", "-l 3 -y reset", "Verified on mlx5_0:"].iter().all(|part| text.contains(part)),
        "{text}"
    );
    let both = |key| column(&node.json(0, &format!("get mlx5_0,mlx5_1 {key}"))["settings"], "value");
    assert_eq!([both("fw.CQE_COMPRESSION"), both("net.mtu")], [json!([1, 0]), json!([4200, 9000])]);
}

#[test]
fn a_reboot_that_did_not_help_is_not_repeated() {
    let node = Node::demo("misconfigured");
    node.text(0, "set mlx5_6 fw.NUM_OF_VFS=16 --yes");
    node.says(1, "firmware reboot --node gpu-13", "mlx5_6 needs a power cycle");
    node.says(2, "firmware reboot --node gpu-13", "power cycle");
    node.says(2, "firmware reset --node gpu-13", "power cycle");
    assert_eq!(node.json(1, "firmware verify mlx5_6")["cards"][0]["activation"], "power-cycle");
    node.text(0, "rollback --yes");
    node.text(0, "firmware verify");
}

#[test]
fn show_lists_cards_and_filters_parameters() {
    let node = Node::demo("misconfigured");
    let keys = |filter| column(&node.json(0, &format!("firmware show {filter}"))["settings"], "key");
    assert_eq!(keys("--only pending"), json!(["fw.NUM_OF_VFS"]));
    assert_eq!(keys("mlx5_5 --only changed"), json!(["fw.ATS_ENABLED", "fw.CQE_COMPRESSION"]));
    assert_eq!(keys("mlx5_0,mlx5_5 --only differs --find ats"), json!(["fw.ATS_ENABLED", "fw.ATS_ENABLED"]));
    node.says(0, "firmware show", "1 pending: firmware reset");
}

#[test]
fn records_from_a_later_release_stop_an_activation_and_stay() {
    let (node, later) = (Node::demo("misconfigured"), r#"{"version": 2, "awaited": {}}"#);
    fs::create_dir_all(node.path("state/demo-misconfigured")).unwrap();
    fs::write(node.path("state/demo-misconfigured/firmware.json"), later).unwrap();
    node.says(2, "firmware reboot --node gpu-13", "Upgrade rdmatune");
    node.text(0, "firmware show");
    assert_eq!(fs::read_to_string(node.path("state/demo-misconfigured/firmware.json")).unwrap(), later);
}

#[test]
fn a_backup_replaces_nothing_and_can_be_inspected_and_compared() {
    let node = Node::demo("misconfigured");
    let backup = node.json(0, "firmware backup saved");
    node.says(2, "firmware backup saved", "is not empty");
    let query = |card: usize| format!("saved/{}", backup["cards"][card]["files"][0].as_str().unwrap());
    assert_eq!(
        column(&node.json(1, &format!("inspect {}", query(2)))["findings"], "id"),
        json!(["fw.pending"])
    );
    node.says(0, &format!("diff {} {}", query(0), query(1)), "agree");
    let differences = node.json(1, &format!("diff {} {}", query(0), query(5)));
    assert_eq!(column(&differences["differences"], "key"), json!(["fw.CQE_COMPRESSION", "fw.ATS_ENABLED"]));
    node.says(1, &format!("diff {}", (0..8).map(query).collect::<Vec<_>>().join(" ")), "the other 7");
}
