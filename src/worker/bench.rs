//! Benchmarks, run in a child process.

use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use super::{
    isolated::{self, Task},
    message,
    workspace::Workspace,
};
use crate::bench::{
    self, Failed,
    outcome::{Outcome, Progress},
    spec::Spec,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// Runs, unless others use the port.
    Offer(Spec),
    Run(Spec),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// Nothing was run; the text says whom the load would hit.
    Busy(String),
    Progress(Progress),
    /// The error is why traffic failed or, from a `Job`, why the test could not start.
    Finished(Result<Box<Outcome>, String>),
}

impl Job {
    pub fn run(self, workspace: &Workspace, stop: &AtomicBool, emit: &mut dyn FnMut(Event)) {
        let spec = match self {
            Self::Offer(spec) => match bench::bystanders(&workspace.host, &spec) {
                Some(warning) => return emit(Event::Busy(warning)),
                None => spec,
            },
            Self::Run(spec) => spec,
        };
        let outcome = run(workspace, spec, stop, &mut |progress| emit(Event::Progress(progress)));
        emit(Event::Finished(outcome.map(Box::new).map_err(message)));
    }
}

/// The error is a [`Failed`] if the test started.
pub fn run(
    workspace: &Workspace,
    spec: Spec,
    stop: &AtomicBool,
    report: &mut dyn FnMut(Progress),
) -> anyhow::Result<Outcome> {
    let finished = isolated::run(workspace, Run(spec), stop, |event| match event {
        Event::Progress(progress) => {
            report(progress);
            None
        }
        Event::Busy(_) => None,
        Event::Finished(result) => Some(result),
    })?;
    Ok(*finished.map_err(Failed)?)
}

#[derive(Serialize, Deserialize)]
pub struct Run(Spec);

impl Task for Run {
    const NAME: &str = "benchmark";
    const DETACHED: bool = false;
    type Event = Event;

    fn run(
        self,
        workspace: &Workspace,
        stop: &AtomicBool,
        emit: &mut dyn FnMut(Event),
    ) -> anyhow::Result<()> {
        let result =
            match bench::run(&workspace.host, &self.0, stop, &mut |progress| emit(Event::Progress(progress)))
            {
                Ok(outcome) => Ok(Box::new(outcome)),
                Err(error) => Err(error.downcast::<Failed>()?.0),
            };
        emit(Event::Finished(result));
        Ok(())
    }
}

/// Runs one of this area's isolated tasks, if it has one of that name.
pub fn serve(name: &str) -> Option<anyhow::Result<()>> {
    (name == Run::NAME).then(isolated::serve_task::<Run>)
}
