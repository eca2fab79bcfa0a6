//! An audit's tables. What is alike shares a row, so that they stay short for any fleet.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use crate::{
    cuda::status::Status,
    report::{
        document::{Block, Line, Span, Tone, plain},
        summary::Tally,
        text::{count, natural_key, some_of},
    },
    results::audit::{Audit, Check, Figure, Fleet, GpuAudit, Item, Route, Topic},
};

/// Ordered so that the least of a node's GPUs speaks for it. A check that one could not do shows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Error,
    Failed,
    Outlier,
    Skipped,
    Passed,
}

impl Mark {
    fn of(gpu: &GpuAudit, check: &Check, fleet: &Fleet) -> Self {
        match check.status {
            _ if fleet.shortfall(gpu, check).is_some() => Self::Outlier,
            Status::Passed => Self::Passed,
            Status::Error => Self::Error,
            Status::Failed => Self::Failed,
            _ => Self::Skipped,
        }
    }

    fn draw(self, words: &str) -> Span {
        let (tone, mark) = match self {
            Self::Error => Tone::of(Status::Error),
            Self::Failed => Tone::of(Status::Failed),
            Self::Outlier => (Tone::Bad, '▼'),
            Self::Skipped => Tone::of(Status::Skipped),
            Self::Passed => Tone::of(Status::Passed),
        };
        tone.say(format!("{mark} {words}").trim_end())
    }
}

/// Nodes against checks, the worst first: health in one table and measurements in another.
pub fn nodes(audit: &Audit, fleet: &Fleet) -> Vec<Block> {
    let mut marks: BTreeMap<&str, BTreeMap<Topic, Mark>> = BTreeMap::new();
    for gpu in &audit.gpus {
        let of_node = marks.entry(&gpu.node).or_default();
        for check in &gpu.checks {
            let mark = Mark::of(gpu, check, fleet);
            of_node.entry(check.name).and_modify(|it| *it = mark.min(*it)).or_insert(mark);
        }
    }
    // Some of such a node's GPUs may be missing, so nothing is known of all of them.
    for error in &audit.errors {
        marks.insert(&error.node, BTreeMap::new());
    }
    if marks.len() < 2 {
        return Vec::new();
    }
    let table = |topics: &[Topic]| {
        let mut alike: BTreeMap<Vec<Mark>, Vec<&str>> = BTreeMap::new();
        for (node, marks) in &marks {
            let row = topics.iter().map(|topic| marks.get(topic).copied().unwrap_or(Mark::Error));
            alike.entry(row.collect()).or_default().push(node);
        }
        let mut rows = Vec::from_iter(alike);
        rows.sort_by_key(|(marks, _)| marks.iter().copied().min());
        let row = |(marks, mut nodes): (Vec<Mark>, Vec<&str>)| {
            nodes.sort_by_cached_key(|node| natural_key(node));
            let marks = marks.into_iter().map(|mark| vec![mark.draw("")]);
            [plain(some_of(nodes.iter(), 3))].into_iter().chain(marks).collect()
        };
        let header = ["node"].into_iter().chain(topics.iter().map(|topic| topic.word()));
        Block::table(header, rows.into_iter().map(row))
    };
    let legend = [
        Mark::Passed.draw("passed"),
        Mark::Outlier.draw("worse than like GPUs"),
        Mark::Failed.draw("failed"),
        Mark::Error.draw("error"),
        Mark::Skipped.draw("skipped"),
    ];
    let halves = Topic::ALL.chunk_by(|a, b| a.is_measurement() == b.is_measurement());
    halves.flat_map(table).chain([Block::Text(legend.into())]).collect()
}

/// For each model, how each check ended, with its figure beside the limit and the fleet's median.
pub fn checks(fleet: &Fleet) -> Vec<Block> {
    let table = |(&model, gpus): (&&str, &Vec<&GpuAudit>)| {
        let row = |&topic: &Topic| {
            let checks: Vec<&Check> = gpus.iter().filter_map(|gpu| gpu.check(topic)).collect();
            let median = fleet.median(model, topic);
            let is_behind = |gpu: &&&GpuAudit| {
                gpu.check(topic).and_then(|it| fleet.shortfall(gpu, it)).is_some()
            };
            let behind = gpus.iter().filter(is_behind).count();
            let mut outcome = tally_of(checks.iter().map(|check| check.status));
            outcome.extend((behind > 0).then(|| Mark::Outlier.draw(&format!("{behind} behind"))));
            let mut row = vec![plain(topic.word()), outcome];
            row.extend(figures(&checks, median, gpus.len() > 1).into_iter().map(plain));
            row.push(plain(remark(&checks)));
            row
        };
        let figures = if gpus.len() > 1 { &["range", "median"][..] } else { &["figure"] };
        let header = [&[model, "result"], figures, &["limit", "found"]].concat();
        Block::table(header, Topic::ALL.iter().map(row))
    };
    fleet.models.iter().flat_map(table).collect()
}

fn tally_of(statuses: impl Iterator<Item = Status>) -> Line {
    let mut tally = Tally::default();
    statuses.for_each(|status| tally.add(status));
    match Vec::from_iter(&tally.0)[..] {
        [(&status, 1)] => vec![Span::marked(status, status)],
        _ => tally.in_words(),
    }
}

fn figures(checks: &[&Check], median: Option<f64>, is_fleet: bool) -> Vec<String> {
    let mut figures: Vec<_> = checks.iter().filter_map(|check| check.figure.as_ref()).collect();
    figures.sort_by(|a, b| a.value.total_cmp(&b.value));
    let (Some(least), Some(most)) = (figures.first(), figures.last()) else {
        return vec![String::new(); 2 + usize::from(is_fleet)];
    };
    let typical = figures[figures.len() / 2];
    let limit = typical.limit.map(|limit| match typical.unit.as_str() {
        "°C" => typical.in_unit(limit),
        _ => format!(
            "{:.0}% of {}",
            100.0 * median.unwrap_or(typical.value) / limit,
            typical.in_unit(limit)
        ),
    });
    let mut columns = vec![match least.to_string() == most.to_string() {
        true => most.to_string(),
        false => format!("{} to {most}", Figure::digits(least.value)),
    }];
    columns.extend(is_fleet.then(|| median.map(|it| typical.in_unit(it)).unwrap_or_default()));
    columns.push(limit.unwrap_or_default());
    columns
}

/// Every reason for a skip, or else what all the GPUs say alike.
fn remark(checks: &[&Check]) -> String {
    let messages = |only_skips: bool| -> BTreeSet<&str> {
        let chosen = checks.iter().filter(|it| !only_skips || it.status == Status::Skipped);
        chosen.map(|check| check.message.as_str()).collect()
    };
    match (Vec::from_iter(messages(false)).as_slice(), messages(true)) {
        ([alike], _) => (*alike).to_owned(),
        (_, reasons) if reasons.is_empty() => String::new(),
        (_, reasons) => format!("skipped: {}", some_of(reasons.into_iter(), 2)),
    }
}

/// For each model and driver, which toolkits' programs run.
pub fn toolkits(audit: &Audit) -> Vec<Block> {
    let mut groups: BTreeMap<_, IndexMap<&str, [Vec<Status>; 2]>> = BTreeMap::new();
    for gpu in &audit.gpus {
        let driver = gpu.inventory.get(&Item::Driver).map_or("unknown", String::as_str);
        let toolkits = groups.entry((&gpu.model, driver)).or_default();
        for it in &gpu.toolkits {
            toolkits.entry(&it.toolkit).or_default()[usize::from(it.route == Route::Jit)]
                .push(it.status);
        }
    }
    let table = |((model, driver), toolkits): (_, IndexMap<&str, [Vec<Status>; 2]>)| {
        let row = |(toolkit, routes): (&str, [Vec<Status>; 2])| {
            let [native, jit] = routes.map(|statuses| tally_of(statuses.into_iter()));
            vec![plain(format!("CUDA {toolkit}")), native, jit]
        };
        let header = [&format!("{model}, driver {driver}"), "machine code", "PTX, by JIT"];
        Block::table(header, toolkits.into_iter().map(row))
    };
    groups.into_iter().flat_map(table).collect()
}

pub fn inventory(fleet: &Fleet) -> Vec<Block> {
    let entry = |(&model, gpus): (&&str, &Vec<&GpuAudit>)| {
        let fact = |&item: &Item| {
            let values = fleet.values(model, item);
            let is_shown = !values.is_empty() && (item.can_drift() || gpus.len() == 1);
            is_shown.then(|| (item.word(), plain(some_of(values.iter().map(|it| it.0), 3))))
        };
        let title = vec![Tone::Strong.say(model), Tone::Quiet.say(count(gpus.len(), "GPU"))];
        Block::Entry { title, facts: Item::ALL.iter().filter_map(fact).collect() }
    };
    fleet.models.iter().map(entry).collect()
}
