//! All that is known of one cell, for `show` and for the page.

use std::collections::HashMap;

use super::{changes, evidence::Space, problems, sections, timings::rate};
use crate::{
    cuda::{
        fatbin::Kernel,
        status::{Problem, Status},
    },
    report::{
        document::{Block, Document, Fact, Line, Span, Tone, plain},
        text::duration,
    },
    results::{
        Axis, Build, CellResult, Mode, Results, Run, Timing,
        diff::{Change, Comparison},
        verdict::{AsExpected, Reason, Verdict, judge},
    },
};

pub fn of_cell(results: &Results, cell: &CellResult, setup: &[String]) -> Document {
    let (space, verdict) = (Space::of(results), judge(results));
    let details = Details::of(&space, &verdict);
    let mut facts = Vec::new();
    if let Some(index) = results.cells.iter().position(|it| it.id == cell.id) {
        facts = details.outcome(index);
        let nearest = space.nearest_working(index).filter(|_| cell.went_wrong());
        facts.extend(nearest.map(|line| ("nearest", line)));
    }
    facts.extend(details.build(cell));
    let not_run = if cell.status == Status::Built { ", and not run" } else { "" };
    let status = Span::marked(cell.status, format!("{}{not_run}", cell.status));
    let overview = Block::Entry { title: vec![Tone::Strong.say(&cell.id), status], facts };
    let run_entry = |run| {
        let (title, mut facts) = details.run(cell, run);
        facts.extend(run.timings.iter().map(|timing| ("timing", timing_line(run, timing))));
        Block::Entry { title, facts }
    };
    let build = cell.build.as_ref();
    let commands = build.map(|build| &build.commands).filter(|commands| !commands.is_empty());
    let script = commands.map(|commands| Block::verbatim(&[setup, commands].concat().join("\n")));
    let log = cell.full_log();
    Document {
        sections: sections([
            ("cell", "", vec![overview]),
            ("runs", "Runs", cell.runs.iter().map(run_entry).collect()),
            ("kernels", "Kernels", build.map(kernels).unwrap_or_default()),
            ("log", "Log", Vec::from_iter((!log.is_empty()).then(|| Block::verbatim(&log)))),
            ("command", "To reproduce it, in an empty folder", Vec::from_iter(script)),
        ]),
        ..Default::default()
    }
}

/// Gives the facts of any cell without another pass over all of them.
pub struct Details<'a> {
    space: &'a Space<'a>,
    reasons: Vec<Vec<&'a Reason>>,
    as_expected: &'a AsExpected,
    changes: HashMap<&'a str, Vec<&'a Change>>,
}

impl<'a> Details<'a> {
    pub fn of(space: &'a Space<'a>, verdict: &'a Verdict) -> Self {
        let Results { cells, baseline, .. } = space.results;
        let changes = baseline.as_ref().map(Comparison::by_cell).unwrap_or_default();
        Self {
            space,
            reasons: verdict.by_cell(cells.len()),
            as_expected: &verdict.as_expected,
            changes,
        }
    }

    pub fn outcome(&self, index: usize) -> Vec<Fact> {
        let cell = &self.space.results.cells[index];
        let mut facts: Vec<Fact> =
            cell.problem.iter().flat_map(|it| explain("cause", it)).collect();
        facts.extend(
            self.reasons[index].iter().map(|it| ("verdict", vec![Tone::Bad.say(&it.text)])),
        );
        facts.extend(self.as_expected.get(&index).map(|reason| {
            let reason = reason.iter().map(|it| format!(": {it}"));
            ("verdict", plain(format!("as expected{}", String::from_iter(reason))))
        }));
        facts.extend(problems::contradiction(cell).map(|text| ("surprise", plain(text))));
        for change in self.changes.get(cell.id.as_str()).into_iter().flatten() {
            facts.push((
                "baseline",
                vec![changes::label(change.kind), Tone::Plain.say(&change.detail)],
            ));
        }
        facts.extend(cell.warnings.iter().flat_map(|warning| explain("warning", warning)));
        facts
    }

    pub fn build(&self, cell: &CellResult) -> Vec<Fact> {
        let Results { toolkits, hosts, .. } = self.space.results;
        let mut facts = Vec::new();
        for (axis, tools) in [(Axis::Toolkit, toolkits), (Axis::Host, hosts)] {
            let tool = tools.iter().find(|tool| tool.label == cell.labels.on(axis));
            facts
                .extend(tool.map(|it| (axis.word(), plain(format!("{} {}", it.name, it.version)))));
        }
        if !cell.code.is_empty() {
            facts.push((
                "code",
                plain(Vec::from_iter(cell.code.iter().map(|it| it.to_string())).join(" ")),
            ));
        }
        if let Some(Build { succeeded: true, seconds, bytes, .. }) = cell.build {
            facts.push(("build", plain(format!("{seconds:.1} s, {} KiB", bytes.div_ceil(1024)))));
        }
        facts
    }

    /// A run's heading, and its facts apart from its timings.
    pub fn run(&self, cell: &CellResult, run: &'a Run) -> (Line, Vec<Fact>) {
        let own_problem = run.problem.iter().filter(|_| run.problem != cell.problem);
        let mut facts: Vec<Fact> = own_problem.flat_map(|it| explain("cause", it)).collect();
        for metric in &run.metrics {
            facts.push((
                "metric",
                plain(format!("{}: {} {}", metric.name, metric.value, metric.unit)),
            ));
        }
        facts.extend(
            run.digests.iter().map(|(name, it)| ("answer", plain(format!("{name}: {it}")))),
        );
        let mut title = vec![Span::marked(run.status, run.status)];
        title.extend(
            (run.mode != Mode::Normal).then(|| Tone::Strong.say(format!("({})", run.mode))),
        );
        title.extend([
            Tone::Plain.say(format!("on {}", self.space.model(run))),
            Tone::Quiet.say(&run.gpu),
        ]);
        (title, facts)
    }
}

fn explain(label: &'static str, problem: &Problem) -> Vec<Fact> {
    let cause = vec![
        Tone::Strong.say(problem.cause.name()),
        Tone::Quiet.say(format!("at {}", problem.stage)),
    ];
    [vec![(label, cause)], problems::says_and_fix(problem)].concat()
}

fn timing_line(run: &Run, timing: &Timing) -> Line {
    let [lower, upper] = timing.quartiles().map(duration);
    let time = format!("{}: {} {}", timing.name, duration(timing.typical_us()), rate(timing));
    let spread = format!("(half of {} samples from {lower} to {upper})", timing.samples_us.len());
    let mut line = vec![Tone::Plain.say(time.trim_end()), Tone::Quiet.say(spread)];
    line.extend(run.contended.then(|| Tone::Caution.say("shared GPU")));
    line.extend(timing.throttled.then(|| Tone::Caution.say("throttled")));
    line
}

fn kernels(build: &Build) -> Vec<Block> {
    let row = |kernel: &Kernel| {
        let figures = [kernel.registers, kernel.spill_bytes, kernel.shared_bytes];
        let figures = figures.map(|it| it.map(|number| number.to_string()).unwrap_or_default());
        let names = [kernel.name.clone(), kernel.code.to_string()];
        names.into_iter().chain(figures).chain([kernel.hash.clone()]).map(plain).collect()
    };
    let header = ["kernel", "code", "registers", "local bytes", "shared bytes", "hash"];
    Block::table(header, build.kernels.iter().map(row))
}
