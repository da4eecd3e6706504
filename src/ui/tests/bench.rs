//! The Bench tab.

use super::{
    rig::{NARROW, Rig},
    svg,
};

#[test]
fn screen() {
    Rig::on("roce").wait(70).keys("down 6").snapshot("bench");
}

#[test]
#[ignore = "writes screenshots/; run by `make screenshots`"]
fn screenshots() {
    svg::save("bench", &Rig::on("roce").wait(125).keys("down 6").buffer(NARROW, false));
}
