use std::sync::atomic::AtomicBool;

use super::workspace::Workspace;

#[derive(Clone, Debug, PartialEq)]
pub enum Job {}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {}

impl Job {
    pub fn run(self, _workspace: &Workspace, _stop: &AtomicBool, _emit: &mut dyn FnMut(Event)) {
        match self {}
    }
}
