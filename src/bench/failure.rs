//! Verbs failures, as causes and next steps.

use std::io::ErrorKind;

use anyhow::anyhow;
use rustix::process::{Resource, getrlimit};

use super::spec::Spec;
use crate::{
    host::verbs::{self, CompletionError},
    model::units::ByteSize,
};

/// The test ran and traffic failed, as opposed to a test that could not start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failed(pub String);

/// Longer than a queue pair's own retries, so that its error is the one reported.
pub const STALL_LIMIT: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(Debug)]
pub enum Fault {
    Call(verbs::Error),
    Completion(CompletionError),
    Stalled,
}

impl From<verbs::Error> for Fault {
    fn from(error: verbs::Error) -> Self {
        Self::Call(error)
    }
}

impl From<CompletionError> for Fault {
    fn from(error: CompletionError) -> Self {
        Self::Completion(error)
    }
}

impl Fault {
    pub fn explain(self, spec: &Spec) -> anyhow::Error {
        const RETRIES_EXCEEDED: u32 = 12;
        let cause = match self {
            Self::Call(error) => return explain(&error, spec),
            Self::Stalled | Self::Completion(CompletionError::Status(RETRIES_EXCEEDED, _)) => {
                "writes went unanswered. Check that the link stayed up and kept its address and MTU."
                    .to_owned()
            }
            Self::Completion(CompletionError::Status(status, vendor)) => {
                format!("a write failed with status {status} (vendor code {vendor:#x}). Read `dmesg`.")
            }
            Self::Completion(CompletionError::Poll) => {
                "the device stopped answering. Read `dmesg`.".to_owned()
            }
        };
        Failed(format!("{}: {cause}", spec.port)).into()
    }
}

pub fn explain(error: &verbs::Error, spec: &Spec) -> anyhow::Error {
    let pins_memory =
        matches!(error.attempt, "register memory" | "make a completion queue" | "make a queue pair");
    let advice = match (error.cause.kind(), getrlimit(Resource::Memlock).current) {
        (ErrorKind::OutOfMemory | ErrorKind::PermissionDenied, Some(limit)) if pins_memory => format!(
            "The memlock limit is {}. Raise it with `ulimit -l unlimited`, or use a smaller size.",
            ByteSize(limit)
        ),
        (ErrorKind::OutOfMemory, _) => "Use a smaller size or fewer queue pairs.".into(),
        (ErrorKind::PermissionDenied, _) => "Run as root, or get access to /dev/infiniband/uverbs*.".into(),
        (ErrorKind::NotFound | ErrorKind::Unsupported, _) => {
            "Check that `ibv_devices` lists it: it needs /dev/infiniband and its provider (ibverbs-providers).".into()
        }
        _ => "Check the port with `rdmatune show`, and read `dmesg`.".into(),
    };
    anyhow!("{}: {error}. {advice}", spec.port)
}
