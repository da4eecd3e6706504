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
#[ignore = "writes screenshots/; run by `make screenshots`"]
fn screenshots() {
    svg::save("topology", &Rig::on("roce").wait(125).keys("down 2").buffer(NARROW, false));
}
