//! What each screen looks like.

use std::sync::Arc;

use proptest::prelude::*;

use super::{
    rig::{NARROW, Rig, WIDE, text},
    svg,
};
use crate::{
    host::memory_tree::MemoryTree,
    node::Node,
    testing::Simulation,
    ui::{app::Msg, state::Effect, tab::Tab},
    worker::{Event, sampler},
};

#[test]
fn help() {
    Rig::on("roce").keys("8 ?").snapshot("help");
}

#[test]
fn the_first_frame_needs_no_discovery() {
    Rig::starting(Simulation::of("roce")).expect("Looking for RDMA devices").expect("q quit");
}

#[test]
fn without_a_device_the_console_says_why_and_offers_the_demo() {
    let mut rig = Rig::starting(Simulation::of("roce"));
    let bare = Node::discover(&MemoryTree::parse("/sys/bus/pci/devices\n/etc/hostname = bare").into_host());
    rig.send(Msg::Worker(Event::Sampler(sampler::Event::Node(Arc::new(bare)))));
    rig.snapshot("no-device").keys("D");
    assert_eq!(rig.effects, [Effect::OpenDemo]);
}

#[test]
fn ascii_mode_draws_nothing_else_and_loses_no_symbol() {
    let mut rig = Rig::on("roce");
    rig.wait(5).keys("e 9000 enter");
    for _ in Tab::ALL {
        let (plain, rich) = (text(&rig.keys("tab").buffer(WIDE, true)), rig.screen(WIDE));
        assert!(plain.is_ascii() && plain.matches('?').count() == rich.matches('?').count(), "{plain}");
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(12))]

    #[test]
    fn every_tab_draws_at_any_size(width in prop_oneof![0..80_u16, 80..260_u16], height in 20..70_u16) {
        let mut rig = Rig::on("roce");
        for _ in Tab::ALL {
            let fits = width >= NARROW.0 && height >= NARROW.1;
            prop_assert_eq!(rig.keys("tab").screen((width, height)).contains("SIMULATED"), fits);
            prop_assert_eq!(rig.keys("?").screen((width, height)).contains("Keys on the"), fits);
            rig.keys("esc");
        }
    }
}

#[test]
#[ignore = "writes screenshots/; run by `make screenshots`"]
fn screenshots() {
    let mut rig = Rig::on("roce");
    svg::save("plan", &rig.keys("e tab 9000 enter 8").buffer(NARROW, false));
}
