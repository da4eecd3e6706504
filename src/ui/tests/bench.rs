//! The Bench tab.

use super::{
    rig::{NARROW, Rig, WIDE},
    svg,
};

/// A sweep against a peer. The demo's job uses the port, so that the console asks first.
const SWEEP: &str = "6 down down down enter gpu-08 enter down enter down enter b yes enter";
const WRITE_LAT: &str = "6 enter down enter b yes enter";

#[test]
fn screens() {
    let mut rig = Rig::on("roce");
    rig.wait(70).keys("6").snapshot("bench");
    rig.keys("b")
        .expect("in use by python")
        .keys("yes enter")
        .wait(1)
        .expect("Verdict: pass")
        .expect("does not test the cable")
        .snapshot("bench-bandwidth");
    Rig::on("roce").keys(WRITE_LAT).expect("p99.9").snapshot("bench-latency");
    Rig::on("roce").keys(SWEEP).expect("ceiling").expect("of the wire's 392 Gb/s").snapshot("bench-sweep");
}

#[test]
fn a_bad_value_is_refused_in_its_dialog() {
    Rig::on("roce").keys("6 down enter 0 enter").expect("Give 1 B to 1 GiB");
}

#[test]
fn a_listeners_token_stays_off_the_screen() {
    let mut rig = Rig::on("roce");
    rig.keys("6 down down down enter 10.0.0.8:18515 space sesame enter b yes enter");
    let screen = rig.screen(WIDE);
    assert!(screen.contains("10.0.0.8:18515") && !screen.contains("sesame"), "{screen}");
}

#[test]
fn results_are_overlaid_and_saved_to_a_file() {
    let mut rig = Rig::on("roce");
    rig.keys(SWEEP).keys("down down enter 8 enter b yes enter v space down space");
    rig.expect("queue pairs: #1 1, #2 8").snapshot("bench-overlay");
    let file = rig.node.store.path().join("out.csv");
    rig.keys(&format!("w {} enter", file.display())).expect("Saved 2 results");
    assert_eq!(std::fs::read_to_string(file).unwrap().lines().count(), 1 + 2 * 23);
}

#[test]
fn proving_names_the_weak_rail() {
    let mut rig = Rig::on("misconfigured");
    let is_asked = rig.keys("6 p").app.state.dialog.is_some();
    rig.keys(if is_asked { "yes enter" } else { "" }).expect("WEAK").expect("The weak rail");
    Rig::on("roce").keys("6 p yes enter").expect("Every rail reaches its ceiling");
}

fn tried() -> Rig {
    let mut rig = Rig::on("roce");
    rig.wait(60)
        .keys("6 down down down enter gpu-08 enter e 1500 enter 8 shift-t")
        .expect("Start a trial?")
        .keys("yes enter");
    rig
}

#[test]
fn a_trial_of_the_staged_plan_offers_to_keep_it() {
    let mut rig = tried();
    let mtu = |rig: &Rig| rig.node.node().ports[0].mtu.clone().unwrap().0;
    rig.expect("Keep the change?")
        .keys("esc")
        .expect("Worse: bandwidth changes by -5.6%")
        .snapshot("bench-trial");
    assert_eq!(mtu(&rig), 4200);
    rig.keys("enter keep enter");
    assert_eq!(mtu(&rig), 1500);
}

#[test]
#[ignore = "writes screenshots/; run by `make screenshots`"]
fn screenshots() {
    svg::save("bench", &Rig::on("roce").keys(SWEEP).buffer(NARROW, false));
    svg::save("bench-latency", &Rig::on("roce").keys(WRITE_LAT).buffer(NARROW, false));
    svg::save("trial", &tried().keys("esc").buffer(NARROW, false));
}
