//! `lossless`: every setting that lossless RoCE takes, as one plan.

use std::time::Duration;

use serde_json::json;

use crate::{
    change::{
        catalogue::qos::lossless::Lossless,
        plan::{Plan, Settings},
    },
    cli::{
        change::{Consent, apply_wishes},
        output::{Output, Report},
    },
    node::qos::{self, below_eight},
    worker::workspace::Workspace,
};

/// Long enough for lldpad to react to the link's flap.
const SECOND_LOOK: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// [default: every compute and storage port]
    target: Option<String>,
    /// The priority that gets PFC
    #[arg(long, default_value = "3", value_parser = |text: &str| below_eight(text, "priority"))]
    priority: u8,
    /// The DSCP that RoCE carries [default: priority × 8 + 2]
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..64))]
    dscp: Option<u8>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(workspace: &Workspace, args: &Args, output: &Output) -> anyhow::Result<Report> {
    let (host, node) = (&workspace.host, workspace.node());
    let aim =
        Lossless { priority: args.priority, dscp: args.dscp.unwrap_or(Lossless::on(args.priority).dscp) };
    let recipe = aim.for_ports(host, &super::named_or_rails(&node, args.target.as_deref())?)?;
    recipe.left_out.iter().for_each(|remark| output.warn(remark));
    let mut report = apply_wishes(workspace, &node, &recipe.wishes, &args.consent, output)?;
    report.json["left_out"] = json!(recipe.left_out);
    if !report.bad && !report.json["entry"].is_null() && qos::lldpad(host).is_some() {
        host.pause(args.consent.confirm_within.map_or(SECOND_LOOK, |timer| SECOND_LOOK.min(timer / 2)));
        let again = Plan::build(Settings { host, node: &node }, &recipe.wishes)?;
        if !again.steps.is_empty() {
            let lost =
                format!("lldpad is running, and this no longer holds: {}. Stop lldpad.", again.summary());
            (report.text, report.json["overwritten"]) = (format!("{}\n{lost}", report.text), json!(lost));
            report.bad = true;
        }
    }
    Ok(report)
}
