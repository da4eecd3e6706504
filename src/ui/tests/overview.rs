//! The Overview tab.

use super::{rig::Rig, svg};

#[test]
fn screen() {
    Rig::on("roce").wait(70).keys("down 1").snapshot("overview");
}

#[test]
#[ignore = "writes screenshots/; run by `make screenshots`"]
fn screenshots() {
    svg::save("overview", &Rig::on("roce").wait(125).keys("down 1").buffer((140, 42), false));
}
