//! The Live tab.

use super::{
    rig::{NARROW, Rig},
    svg,
};

#[test]
fn screen() {
    Rig::on("roce").wait(70).keys("down 5").snapshot("live");
}

#[test]
#[ignore = "writes screenshots/; run by `make screenshots`"]
fn screenshots() {
    svg::save("live", &Rig::on("roce").wait(125).keys("down 5").buffer(NARROW, false));
}
