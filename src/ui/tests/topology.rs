//! The Topology tab.

use super::{
    rig::{NARROW, Rig},
    svg,
};

#[test]
fn screen() {
    Rig::on("roce").wait(70).keys("down 2").snapshot("topology");
}

#[test]
fn sixteen_ports_fit_the_smallest_screen() {
    let mut rig = Rig::on("socket-direct");
    rig.keys("2").snapshot("topology-socket-direct");
    for port in 0..16 {
        rig.expect(&format!("mlx5_{port} "));
    }
    rig.keys("m down right").snapshot("matrix").expect("GPU1 to mlx5_1: NODE");
}

#[test]
fn a_marked_gpu_and_a_nic_light_their_path() {
    let mut rig = Rig::on("misconfigured");
    rig.keys("2 / gpu5 enter space / rail1 enter").snapshot("topology-path");
    rig.expect("GPU5 to mlx5_1: SYS").expect("Narrowest hop: Gen5 x8 above mlx5_1").expect("┝━━┥");
    assert_eq!(rig.app.state.port().unwrap().id.device, "mlx5_1");
    rig.keys("esc ]").expect("GPU2 to mlx5_2: PIX").expect("ACS on 4a:00.0").keys("up enter").expect("Xid");
}

#[test]
fn a_fold_keeps_its_alarm_and_a_search_opens_it() {
    let mut rig = Rig::on("misconfigured");
    rig.keys("down 2 z").expect("37:01 ▸▶2 devices !").keys("/ gpu1 enter").expect("▶GPU1");
    rig.keys("/ gpu9 enter").expect("There is no device `gpu9`");
}

#[test]
fn the_graph_is_saved_and_an_nccl_file_takes_its_place() {
    let dir = tempfile::tempdir().unwrap();
    let (dot, xml) = (dir.path().join("pcie.dot"), dir.path().join("topo.xml"));
    let devices =
        r#"<pci busid="0001:00:00.0" class="0x030200"/><pci busid="0101:00:00.0" class="0x020700"/>"#;
    std::fs::write(&xml, format!(r#"<system><cpu numaid="0">{devices}</cpu></system>"#)).unwrap();
    let mut rig = Rig::on("roce");
    rig.keys(&format!("2 w {} enter", dot.display())).expect("Saved the graph");
    assert!(std::fs::read_to_string(dot).unwrap().contains("gpu-07 (simulated)"));
    rig.keys(&format!("v {} enter", xml.display())).expect("GPU0 to NIC0: NODE").keys("esc").expect("mlx5_7");
}

#[test]
#[ignore = "writes screenshots/; run by `make screenshots`"]
fn screenshots() {
    svg::save("topology", &Rig::on("misconfigured").wait(125).keys("down 2").buffer(NARROW, false));
}
