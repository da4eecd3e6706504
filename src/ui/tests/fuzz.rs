//! Every tab on a node that gives damaged answers: no panic, and no control character on screen.

use super::rig::{NARROW, Rig, WIDE};
use crate::{
    testing::{Simulation, damage::seeds},
    worker::{Job, qos},
};

const TOUR: &str = "1 enter esc down 2 down v v 3 down enter esc v 4 v v v v down v 5 v v 6 7 8 W n n n";

#[test]
fn every_tab_bears_damaged_answers() {
    for seed in seeds(5) {
        let mut rig = Rig::starting(Simulation::unsound(seed));
        rig.runs = |job| !matches!(job, Job::Qos(qos::Job::Model(_)) | Job::Bench(_) | Job::Mesh(_));
        rig.wait(2);
        for key in TOUR.split_whitespace() {
            rig.keys(key).wait(u32::from(matches!(key, "4" | "5")) * 2);
            for size in [NARROW, WIDE] {
                let screen = rig.screen(size);
                assert!(!screen.contains(|c: char| c.is_control() && c != '\n'), "{screen:?}");
            }
        }
    }
}
