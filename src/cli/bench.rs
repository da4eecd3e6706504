//! `bench`: one verbs benchmark.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use anyhow::bail;
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{
    output::{Output, Report},
    table,
};
use crate::{
    bench::{
        self, Failed,
        outcome::Outcome,
        spec::{Spec, Test},
    },
    change::target,
    model::units::{ByteSize, parse_duration},
    worker::{self, workspace::Workspace},
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(ignore_case = true)]
    test: Test,
    /// The port to loop back on
    #[arg(long, short, value_name = "NAME")]
    device: String,
    /// Bytes per message [default: 64K for bandwidth, 2 for latency]
    #[arg(long, short, value_name = "N")]
    size: Option<ByteSize>,
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse_duration)]
    duration: Duration,
    /// Queue pairs
    #[arg(long, value_name = "N", default_value_t = 1)]
    qps: u32,
    /// Requests per post
    #[arg(long, value_name = "N", default_value_t = 1)]
    post_list: u32,
    /// Requests per completion [default: 100, or one per post for lists and above 8K]
    #[arg(long, value_name = "N")]
    signal_every: Option<u32>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Measure bandwidth or latency with verbs
    Bench(Args),
}

/// `None` if the command printed all that it had to say.
pub fn run(options: &super::options::Options, command: Command) -> anyhow::Result<Option<Report>> {
    let Command::Bench(args) = command;
    bench(&options.open()?, &args, &options.output()).map(Some)
}

fn bench(workspace: &Workspace, args: &Args, output: &Output) -> anyhow::Result<Report> {
    workspace.host.ensure_loadable()?;
    let node = workspace.node();
    let [port] = target::ports(&node, &args.device)?[..] else {
        bail!("`{}` names several ports. Give --device one of them.", args.device)
    };
    let spec = Spec {
        size: args.size.unwrap_or(args.test.default_size()),
        queue_pairs: args.qps,
        post_list: args.post_list,
        signal_every: args.signal_every,
        ..Spec::new(args.test, port.id.clone(), args.duration)
    };
    spec.validate()?;
    if let Some(warning) = bench::bystanders(&workspace.host, &spec) {
        output.warn(&warning);
    }
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    match worker::bench::run(workspace, spec, &stop, &mut |_| {}) {
        Ok(outcome) => Ok(report(&outcome)),
        Err(error) => {
            let Failed(cause) = error.downcast()?;
            Ok(Report::new(
                format!("The benchmark failed. {cause}"),
                json!({ "results": [], "error": cause }),
            )
            .bad_if(true))
        }
    }
}

fn report(outcome: &Outcome) -> Report {
    let (spec, measured) = (&outcome.spec, &outcome.results[0]);
    let figures = match measured.latency {
        Some(l) => {
            vec![("min_us", l.min_us), ("p50_us", l.p50_us), ("p99_us", l.p99_us), ("max_us", l.max_us)]
        }
        None => vec![("gbps", measured.payload().gbps()), ("mpps", measured.messages_per_second() / 1e6)],
    };
    let mut result =
        json!({ "size": measured.size, "messages": measured.messages, "seconds": measured.seconds });
    let mut headings = vec!["size", "messages", "seconds"];
    let mut row =
        vec![measured.size.to_string(), measured.messages.to_string(), format!("{:.3}", measured.seconds)];
    for (name, figure) in figures {
        result[name] = json!(figure);
        headings.push(name);
        row.push(format!("{figure:.*}", if figure < 1.0 { 6 } else { 2 }));
    }
    let gid = outcome.local.gid.as_ref().map(|gid| format!(", GID {gid}")).unwrap_or_default();
    let ending = if outcome.cancelled { "\nCancelled: the figures cover what had completed." } else { "" };
    let text = format!(
        "{} on {}{gid}, path MTU {}. Looped back: this does not test the cable.\n{}{ending}",
        spec.test,
        spec.port,
        outcome.path_mtu,
        table::render(&headings, [row])
    );
    let json = json!({
        "test": spec.test,
        "device": spec.port.device,
        "port": spec.port.port,
        "loopback": true,
        "gid_index": outcome.local.gid.as_ref().map(|gid| gid.index),
        "path_mtu": outcome.path_mtu,
        "cancelled": outcome.cancelled,
        "results": [result],
    });
    Report::new(text, json).bad_if(outcome.cancelled)
}

/// The kinds that this area adds to `export`.
#[derive(clap::Subcommand)]
pub enum Export {}

pub fn export(_workspace: &crate::worker::workspace::Workspace, kind: Export) -> anyhow::Result<Report> {
    match kind {}
}
