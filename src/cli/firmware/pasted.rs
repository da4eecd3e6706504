//! `inspect` and `diff` on the saved output of mlxconfig, mlxfwreset and flint.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use serde_json::{Value, json};

use super::show::{parameters_table, setting_json};
use crate::{
    change::catalogue::firmware::{key, lightest_step},
    check::{
        finding::{Finding, Fix},
        firmware::{self as rules, PENDING},
    },
    cli::{output::Report, table},
    host::user_file::UserFile,
    model::text::{count, fold_names, join},
    node::firmware::{
        Parameter, Table,
        compare::{self, Difference},
        flint::Image,
        mst,
        reset::{self, Support},
        tables_in,
    },
};

const ONLY_NEXT_BOOT: &str =
    "the query shows only the next boot's values. Add -e to see what is running: `mlxconfig -d DEVICE -e q`.";
/// More would not fit side by side.
const MOST_COLUMNS: usize = 4;

fn label(table: &Table) -> String {
    let parts: Vec<_> = table.node.iter().chain(&table.device).collect();
    if parts.is_empty() { "device".into() } else { join(parts, " ") }
}

/// `inspect`, if the text is from one of the firmware tools.
pub fn inspect(text: &str) -> Option<anyhow::Result<Report>> {
    let tables = tables_in(text);
    if !tables.is_empty() {
        return Some(Ok(queries(&tables)));
    }
    image(text).or_else(|| resets(text)).or_else(|| device_list(text)).map(Ok)
}

fn queries(tables: &[Table]) -> Report {
    let (mut found, mut unchecked, mut boards) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for table in tables {
        let pending = table.parameters.iter().filter(|parameter| parameter.is_pending());
        let pending: Vec<_> =
            pending.map(|parameter| format!("{} {}", parameter.name, value(Some(parameter)))).collect();
        found.extend(rules::waiting(&label(table), &pending));
        let reason = if table.shows_running() { table.complaint.as_deref() } else { Some(ONLY_NEXT_BOOT) };
        unchecked.extend(reason.map(|reason| (label(table), reason)));
        boards.entry(&table.board).or_default().push(table);
    }
    for group in boards.values() {
        let oddities = group.iter().zip(rules::oddities(group));
        found.extend(oddities.filter_map(|(table, oddities)| rules::differing(&label(table), &oddities)));
    }
    let rows =
        || tables.iter().flat_map(|table| table.parameters.iter().map(|parameter| (label(table), parameter)));
    let heads = tables.iter().map(|table| {
        let facts = table.chip.iter().chain(&table.board).cloned();
        format!("{}: {}", label(table), join(facts.chain([count(table.parameters.len(), "parameter")]), ", "))
    });
    let mut reasons: Vec<_> =
        unchecked.iter().map(|(_, reason)| format!("Not checked, {}: {reason}", PENDING.id)).collect();
    reasons.dedup();
    let verdicts = join(found.iter().map(finding_text).chain(reasons), "\n");
    let verdicts = if verdicts.is_empty() { "Nothing is pending.".into() } else { verdicts };
    let devices = tables.iter().map(|table| {
        json!({ "target": label(table), "type": table.chip, "board": table.board, "description": table.description })
    });
    let unchecked = unchecked
        .iter()
        .map(|(target, reason)| json!({ "id": PENDING.id, "target": target, "reason": reason }));
    let json = json!({
        "kind": "mlxconfig",
        "devices": devices.collect::<Vec<_>>(),
        "settings": rows().map(|(target, parameter)| setting_json(&target, parameter)).collect::<Vec<_>>(),
        "findings": found.iter().map(finding_json).collect::<Vec<_>>(),
        "unchecked": unchecked.collect::<Vec<_>>(),
    });
    let text =
        format!("mlxconfig output\n{}\n\n{}\n\n{verdicts}", join(heads, "\n"), parameters_table(rows()));
    Report::new(text, json).bad_if(!found.is_empty())
}

fn fix(finding: &Finding) -> &str {
    if let Fix::Manual(step) = &finding.fix { step } else { "" }
}

fn finding_text(finding: &Finding) -> String {
    format!(
        "! {} on {}: {}; expected {}.\n  {}",
        finding.rule.id,
        finding.target,
        finding.seen,
        finding.expected,
        fix(finding)
    )
}

fn finding_json(finding: &Finding) -> Value {
    json!({
        "id": finding.rule.id,
        "severity": finding.severity,
        "target": finding.target,
        "evidence": finding.seen,
        "expected": finding.expected,
        "why": finding.rule.why,
        "fix": fix(finding),
    })
}

fn image(text: &str) -> Option<Report> {
    let image = Image::parse(text).filter(|_| text.to_lowercase().contains("image type"))?;
    let running = image.running.as_ref().unwrap_or(&image.stored);
    let change = (*running != image.stored).then(|| format!("firmware version {running} → {}", image.stored));
    let found = rules::waiting("device", change.as_slice());
    let facts = [
        ("Stored version", Some(&image.stored)),
        ("Running version", Some(running)),
        ("PSID", image.psid.as_ref()),
        ("Released", image.released.as_ref()),
        ("Security", image.security.as_ref()),
    ];
    let rows = facts.into_iter().filter_map(|(name, value)| Some(vec![name.to_owned(), value?.clone()]));
    let text = format!(
        "flint query\n{}\n{}",
        table::columns(rows.collect()),
        join(found.iter().map(finding_text), "")
    );
    let json = json!({
        "kind": "flint",
        "stored_version": image.stored,
        "running_version": running,
        "psid": image.psid,
        "findings": found.iter().map(finding_json).collect::<Vec<_>>(),
    });
    Some(Report::new(text, json).bad_if(found.is_some()))
}

fn resets(text: &str) -> Option<Report> {
    if let Some(support) = Support::parse(text) {
        let step = lightest_step(&support);
        let text =
            format!("mlxfwreset query\nThe lightest step that loads new settings on this card is a {step}.");
        return Some(Report::new(text, json!({ "kind": "mlxfwreset", "activation": step })));
    }
    let outcome = reset::outcome(text)?;
    let said = outcome
        .clone()
        .map_or_else(|why| format!("did not finish: {why}"), |()| "loaded the firmware".into());
    let json = json!({ "kind": "mlxfwreset", "loaded": outcome.is_ok(), "failure": outcome.as_ref().err() });
    let text = format!(
        "mlxfwreset run\nThe reset {}. `rdmatune firmware verify` shows what is running.",
        said.trim_end_matches('.')
    );
    Some(Report::new(text, json).bad_if(outcome.is_err()))
}

fn device_list(text: &str) -> Option<Report> {
    let mut devices = Some(mst::devices(text)).filter(|devices| !devices.is_empty())?;
    devices.sort_by_key(|device| device.pci);
    let rows = devices.iter().map(|device| {
        let chip = device.chip.clone().or_else(|| Some("VF".into()));
        let cells = [
            chip,
            device.name.clone(),
            device.netdev.clone(),
            device.numa.map(|numa| numa.to_string()),
            device.mst.clone(),
        ];
        [device.pci.to_string()].into_iter().chain(cells.map(|cell| cell.unwrap_or_else(|| "-".into())))
    });
    let table = table::render(&["pci", "type", "rdma", "netdev", "numa", "mst"], rows);
    Some(Report::new(format!("mst status\n{table}"), json!({ "kind": "mst-status", "devices": devices })))
}

/// The next boot's value, after the running one where that is another.
fn value(parameter: Option<&Parameter>) -> String {
    match parameter.map(|parameter| (parameter.is_pending(), &parameter.running, &parameter.next)) {
        Some((true, Some(running), Some(next))) => format!("{running} → {next}"),
        Some((_, _, Some(next))) => next.to_string(),
        Some(_) => "unknown".into(),
        None => "absent".into(),
    }
}

/// `diff`, if any of the files is an mlxconfig query.
pub fn diff(files: &[UserFile]) -> Option<anyhow::Result<Report>> {
    let read: Vec<_> = files.iter().map(|file| (file, tables_in(&file.text))).collect();
    read.iter().any(|(_, tables)| !tables.is_empty()).then(|| compare_files(&read))
}

fn compare_files(read: &[(&UserFile, Vec<Table>)]) -> anyhow::Result<Report> {
    if let Some((file, _)) = read.iter().find(|(_, tables)| tables.is_empty()) {
        bail!(
            "{} is not an mlxconfig query, as the others are. Save one with `mlxconfig -d DEVICE -e q`.",
            file.name
        );
    }
    let (mut names, mut tables) = (Vec::new(), Vec::new());
    for (file, found) in read {
        for table in found {
            names.push(if found.len() == 1 {
                file.name.clone()
            } else {
                format!("{}:{}", file.name, label(table))
            });
            tables.push(table);
        }
    }
    ensure!(
        tables.len() > 1,
        "there is only one device in {}. Give another query to compare it with.",
        names[0]
    );
    let (all, differences) = (compare::line_up(&tables), compare::differences(&tables));
    let partial: Vec<_> =
        all.iter().filter(|row| row.parameters.contains(&None)).map(|row| row.name).collect();
    let shared = all.iter().filter(|row| row.parameters.iter().flatten().count() > 1).count();
    ensure!(
        shared > 0,
        "the queries have no parameter in common. Compare full ones: `mlxconfig -d DEVICE -e q`."
    );

    let mut lines = vec![match differences.len() {
        0 => format!(
            "The {} agree in the {} that they share.",
            count(tables.len(), "device"),
            count(shared, "parameter")
        ),
        n => format!(
            "{n} of {} differ:\n{}",
            count(shared, "shared parameter"),
            side_by_side(&names, &differences)
        ),
    }];
    if !partial.is_empty() {
        let some = join(partial.iter().take(8), ", ") + if partial.len() > 8 { ", …" } else { "" };
        lines.push(format!("{} not reported by every device: {some}", count(partial.len(), "parameter")));
    }
    let object = |row: &Difference| {
        let values = names.iter().zip(&row.parameters);
        let values: Vec<_> =
            values.filter_map(|(name, parameter)| Some(setting_json(name, (*parameter)?))).collect();
        json!({ "key": key(row.name), "values": values })
    };
    let json = json!({
        "kind": "mlxconfig",
        "sources": names,
        "differences": differences.iter().map(object).collect::<Vec<_>>(),
        "not_everywhere": partial.iter().map(|name| key(name)).collect::<Vec<_>>(),
    });
    Ok(Report::new(lines.join("\n"), json).bad_if(!differences.is_empty()))
}

/// A column for each of a few devices; for many, a line for each value with those that have it.
fn side_by_side(names: &[String], differences: &[Difference]) -> String {
    let mut rows = Vec::new();
    if names.len() <= MOST_COLUMNS {
        rows.push(["PARAMETER".to_owned()].into_iter().chain(names.iter().cloned()).collect());
        let row = |row: &Difference| {
            [row.name.to_owned()].into_iter().chain(row.parameters.iter().copied().map(value)).collect()
        };
        rows.extend(differences.iter().map(row));
        return table::columns(rows);
    }
    for difference in differences {
        let mut holders = BTreeMap::<_, Vec<_>>::new();
        for (name, parameter) in names.iter().zip(&difference.parameters) {
            holders.entry(value(*parameter)).or_default().push(name);
        }
        for (value, holders) in holders {
            let who = if holders.len() * 2 > names.len() {
                format!("the other {}", holders.len())
            } else {
                fold_names(&holders)
            };
            rows.push(vec![difference.name.to_owned(), value, who]);
        }
    }
    table::columns(rows)
}
