//! A benchmark's parameters, its live chart and the results so far.

use std::time::Duration;

use anyhow::{Context, anyhow};
use clap::ValueEnum;
use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::Line,
};

use super::{Pane, Scene};
use crate::{
    bench::{
        outcome::{Outcome, Progress},
        spec::{Spec, Test},
    },
    model::units::{parse_duration, span},
    ui::{
        action::{Action, moved},
        dialog::Dialog,
        look::Role,
        state::State,
        tab::Tab,
        widgets::{
            WIDE, bar,
            chart::{LineChart, Series},
            panel::Panel,
            table::Table,
            traffic,
        },
    },
    worker::{Area, Event, Job, bench},
};

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Test,
    Size,
    Duration,
    QueuePairs,
    PostList,
    SignalEvery,
}

const FIELDS: [(Field, &str, &str); 6] = [
    (Field::Test, "test", "Latency is half a round trip."),
    (Field::Size, "size", "Bytes per message, such as 4096 or 64K."),
    (Field::Duration, "duration", "Such as 10s or 2m."),
    (Field::QueuePairs, "queue pairs", "They are served in turn by one thread."),
    (Field::PostList, "post list", "Requests per post."),
    (Field::SignalEvery, "signal every", "Requests per completion."),
];

struct Run {
    spec: Spec,
    reports: Vec<Progress>,
    active: bool,
}

#[derive(Default)]
pub struct Bench {
    /// `None` until something is edited. Its port is replaced by the selected one.
    edited: Option<Spec>,
    cursor: usize,
    run: Option<Run>,
    /// A run that waits for the user's word, since others use its port.
    offered: Option<Spec>,
    results: Vec<Outcome>,
}

impl Bench {
    fn spec(&self, state: &State) -> Option<Spec> {
        let port = state.port()?.id.clone();
        Some(match self.edited.clone() {
            Some(spec) => Spec { port, ..spec },
            None => Spec::new(Test::WriteBw, port, Duration::from_secs(10)),
        })
    }

    fn is_running(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.active)
    }

    fn start(&mut self, state: &mut State, spec: Spec, job: fn(Spec) -> bench::Job) {
        state.run(Job::Bench(job(spec.clone())));
        self.run = Some(Run { spec, reports: Vec::new(), active: true });
    }

    fn chart(&self, scene: Scene, idle: &Spec) -> LineChart {
        let (spec, reports) = self.run.as_ref().map_or((idle, &[][..]), |run| (&run.spec, &run.reports));
        let series = |name: &str, role, pick: fn(&Progress) -> Option<f64>, show: fn(f64) -> String| Series {
            legend: format!("{name} {}", reports.last().and_then(pick).map(show).unwrap_or_default()),
            role,
            points: reports.iter().map(|report| (report.seconds, pick(report))).collect(),
        };
        let micros = |us| format!("{us:.2} µs");
        let (series, y_label): (_, fn(f64) -> String) = match spec.test {
            Test::WriteBw => (
                vec![series(
                    "payload",
                    Role::Benchmark,
                    |p| Some(p.payload.0),
                    |bits| traffic::short(bits) + "b/s",
                )],
                traffic::short,
            ),
            _ => {
                let p50 = series("p50", Role::Sent, |p| Some(p.latency?.p50_us), micros);
                (vec![series("p99", Role::Benchmark, |p| Some(p.latency?.p99_us), micros), p50], |us| {
                    format!("{us:.0}µs")
                })
            }
        };
        let invitation = format!(
            "Press {} to run. Looped back, it tests the NIC and PCIe, and not the cable.",
            scene.keymap.name(Action::Benchmark)
        );
        LineChart {
            title: format!("{} on {}", spec.test, spec.port),
            series,
            x_range: [0.0, spec.duration.as_secs_f64()],
            x_labels: ["0 s".into(), span(spec.duration)],
            ceiling: None,
            y_label,
            if_empty: if self.is_running() { "Connecting queue pairs…".into() } else { invitation },
        }
    }

    fn form<'a>(&self, scene: Scene<'a>, spec: &Spec) -> Table<'a> {
        let look = scene.look;
        let line = |name: &'static str, value: Line<'a>| vec![look.span(Role::Dim, name).into(), value];
        let mut rows: Vec<_> =
            FIELDS.iter().map(|&(field, name, _)| line(name, value(spec, field).into())).collect();
        if let Some(run) = self.run.as_ref().filter(|run| run.active) {
            let share =
                run.reports.last().map_or(0.0, |report| report.seconds / run.spec.duration.as_secs_f64());
            let (done, left) = bar(share, 9);
            rows.extend([
                vec![],
                line("running", vec![look.span(Role::Benchmark, done), look.span(Role::Border, left)].into()),
            ]);
        }
        Table { headings: &[], rows, cursor: Some(self.cursor) }
    }
}

fn value(spec: &Spec, field: Field) -> String {
    match field {
        Field::Test => spec.test.to_string(),
        Field::Size => spec.size.to_string(),
        Field::Duration => span(spec.duration),
        Field::QueuePairs => spec.queue_pairs.to_string(),
        Field::PostList => spec.post_list.to_string(),
        Field::SignalEvery => spec.signal_interval().to_string(),
    }
}

impl Pane for Bench {
    fn view(&self, scene: Scene, area: Rect, buffer: &mut Buffer) {
        let Scene { state, look, .. } = scene;
        let (Some(spec), Some(port)) = (self.spec(state), state.port()) else { return };
        let row = |outcome: &Outcome| {
            let marks = [(outcome.simulated, "simulated"), (outcome.cancelled, "cancelled")];
            let marks: Vec<_> = marks.into_iter().filter_map(|(is, word)| is.then_some(word)).collect();
            let spec = &outcome.spec;
            let cells = [
                spec.port.to_string(),
                spec.test.to_string(),
                spec.size.to_string(),
                outcome.results[0].to_string(),
            ];
            cells
                .map(Line::from)
                .into_iter()
                .chain([look.span(Role::Warning, marks.join(", ")).into()])
                .collect()
        };
        let results = Table {
            headings: &["port", "test", "size", "result", ""],
            rows: self.results.iter().rev().map(row).collect(),
            cursor: None,
        };
        let results_height = if self.results.is_empty() { 0 } else { results.height().min(area.height / 3) };
        let [top, middle, bottom] =
            Layout::vertical([Constraint::Fill(4), Constraint::Fill(3), results_height.into()]).areas(area);
        let [top, middle] = if top.height < 10 { [top.union(middle), Rect::ZERO] } else { [top, middle] };
        let [form, chart] = Layout::horizontal([28.into(), Constraint::Fill(1)]).areas(top);
        self.form(scene, &spec).draw(
            look,
            Panel::new(look, &format!("Loopback on {}", port.id)),
            form,
            buffer,
        );
        self.chart(scene, &spec).draw(look, chart, buffer);
        if !middle.is_empty() {
            let wide = area.width >= WIDE;
            let [left, right] =
                Layout::horizontal([Constraint::Fill(1), Constraint::Fill(wide.into())]).areas(middle);
            traffic::packets(state, port, left.width).draw(look, left, buffer);
            if wide {
                traffic::bandwidth(state, port, right.width).draw(look, right, buffer);
            }
        }
        if results_height > 0 {
            results.draw(look, Panel::new(look, "Results"), bottom, buffer);
        }
    }

    fn offers(&self, state: &State, action: Action) -> bool {
        match action {
            Action::Cancel => self.is_running(),
            Action::Benchmark | Action::Open => !self.is_running() && state.port().is_some(),
            _ => action.movement().is_some() && state.port().is_some(),
        }
    }

    fn act(&mut self, state: &mut State, action: Action) {
        let Some(spec) = self.spec(state) else { return };
        match action {
            Action::Cancel => state.cancel(Area::Bench),
            Action::Benchmark => {
                // The Live tab shows a benchmark as well as this one does.
                state.tab = if state.tab == Tab::Live { Tab::Live } else { Tab::Bench };
                self.start(state, spec, bench::Job::Offer);
            }
            Action::Open => {
                let (field, name, help) = FIELDS[self.cursor];
                let now = value(&spec, field);
                self.offered = None;
                state.dialog = Some(if field == Field::Test {
                    Dialog::pick(
                        name,
                        vec![(Role::Dim, help.into())],
                        Test::value_variants().iter().map(Test::to_string).collect(),
                        &now,
                    )
                } else {
                    Dialog::ask(name, vec![(Role::Dim, format!("{help} Now {now}."))])
                });
            }
            _ => self.cursor = moved(self.cursor, action.movement().unwrap_or(0), FIELDS.len()),
        }
    }

    fn answered(&mut self, state: &mut State, text: &str) -> anyhow::Result<()> {
        if let Some(spec) = self.offered.take() {
            self.start(state, spec, bench::Job::Run);
            return Ok(());
        }
        let mut spec = self.spec(state).context("the port is gone")?;
        let number = || text.parse().with_context(|| format!("`{text}` is not a whole number"));
        match FIELDS[self.cursor].0 {
            Field::Test => {
                spec =
                    Spec::new(Test::from_str(text, true).map_err(|e| anyhow!(e))?, spec.port, spec.duration)
            }
            Field::Size => spec.size = text.parse().map_err(|e: String| anyhow!(e))?,
            Field::Duration => spec.duration = parse_duration(text).map_err(|e| anyhow!(e))?,
            Field::QueuePairs => spec.queue_pairs = number()?,
            Field::PostList => spec.post_list = number()?,
            Field::SignalEvery => spec.signal_every = Some(number()?),
        }
        spec.validate()?;
        self.edited = Some(spec);
        Ok(())
    }

    fn receive(&mut self, state: &mut State, event: &Event) {
        const MOST_REPORTS: usize = 2000;
        let (Event::Bench(event), Some(run)) = (event, &mut self.run) else { return };
        let progress = if let bench::Event::Progress(progress) = event { Some(*progress) } else { None };
        let history = state.benchmark_traffic.entry(run.spec.port.clone()).or_default();
        history.push(state.now, progress);
        run.active = progress.is_some();
        match event {
            bench::Event::Progress(progress) => {
                if run.reports.len() == MOST_REPORTS {
                    run.reports = run.reports.iter().step_by(2).copied().collect();
                }
                run.reports.push(*progress);
            }
            bench::Event::Busy(warning) => {
                self.offered = Some(run.spec.clone());
                state.tab = Tab::Bench;
                state.dialog = Some(Dialog::consent(
                    "Load a port that is in use?",
                    vec![(Role::Warning, warning.clone())],
                    "yes",
                ));
            }
            bench::Event::Finished(Ok(outcome)) => {
                if state.tab != Tab::Bench {
                    let ending = if outcome.cancelled { "cancelled" } else { "done" };
                    state.notify(
                        Role::Good,
                        format!(
                            "{} on {} is {ending}: {}.",
                            run.spec.test, run.spec.port, outcome.results[0]
                        ),
                    );
                }
                self.results.push((**outcome).clone());
            }
            bench::Event::Finished(Err(problem)) => state.notify(Role::Fault, problem),
        }
    }
}
