//! What is wrong or different in an audit, and what to do about it.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::places;
use crate::{
    cuda::status::{Problem, Status},
    report::{
        document::{Block, Fact, Span, Tone, plain},
        summary::problems::says_and_fix,
        text::{count, some_of},
    },
    results::audit::{Audit, Check, Drift, Fleet, GpuAudit, Support},
};

const MOST_ENTRIES: usize = 60;
const MOST_GPUS_OF_AN_ENTRY: usize = 10;

/// The nodes' errors, and then each way in which a check went wrong.
pub fn faults(audit: &Audit) -> Vec<Block> {
    let mut errors: IndexMap<&Problem, Vec<&str>> = IndexMap::new();
    for error in &audit.errors {
        errors.entry(&error.problem).or_default().push(&error.node);
    }
    let mut blocks = Block::first_of(Vec::from_iter(errors), MOST_ENTRIES, |(problem, nodes)| {
        let nodes = Span::marked(Status::Error, some_of(nodes.iter(), 10) + ":");
        let title = vec![nodes, Tone::Strong.say(problem.cause.name())];
        Block::Entry { title, facts: says_and_fix(problem) }
    });
    let mut groups: BTreeMap<_, Vec<(&GpuAudit, &Check)>> = BTreeMap::new();
    for gpu in &audit.gpus {
        for check in gpu.checks.iter().filter(|check| check.status <= Status::Failed) {
            groups.entry((check.status, check.name, &check.fix)).or_default().push((gpu, check));
        }
    }
    blocks.extend(Block::first_of(
        Vec::from_iter(groups),
        MOST_ENTRIES,
        |((status, name, fix), found)| {
            let fact = |(gpu, check): &(&GpuAudit, &Check)| {
                let (message, uuid) = (Tone::Plain.say(&check.message), format!("({})", gpu.uuid));
                ("", vec![Tone::Strong.say(gpu.place() + ":"), message, Tone::Quiet.say(uuid)])
            };
            let mut facts: Vec<Fact> = found.iter().take(MOST_GPUS_OF_AN_ENTRY).map(fact).collect();
            let others: Vec<_> = found.iter().skip(facts.len()).map(|(gpu, _)| *gpu).collect();
            facts.extend((!others.is_empty()).then(|| ("also", plain(places(&others)))));
            facts.extend(fix.iter().map(|fix| ("fix", plain(fix))));
            let title =
                Span::marked(status, format!("{name}: {status} on {}", count(found.len(), "GPU")));
            Block::Entry { title: vec![title], facts }
        },
    ));
    blocks
}

/// The furthest behind come first.
pub fn outliers(audit: &Audit, fleet: &Fleet) -> Vec<Block> {
    let mut found = Vec::new();
    for gpu in &audit.gpus {
        for check in &gpu.checks {
            if let Some((median, figure)) = fleet.shortfall(gpu, check).zip(check.figure.as_ref()) {
                found.push((figure.value / median, gpu, check.name, figure, median));
            }
        }
    }
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    let rows = found.iter().map(|(share, gpu, name, figure, median)| {
        let behind = vec![Tone::Bad.say(format!("{:.1}%", (1.0 - share) * 100.0))];
        let words = [gpu.place(), name.to_string(), figure.to_string(), figure.in_unit(*median)];
        words.map(plain).into_iter().chain([behind, vec![Tone::Quiet.say(&gpu.uuid)]]).collect()
    });
    let mut blocks = Block::table(["GPU", "check", "figure", "median", "behind", "UUID"], rows);
    blocks.extend((!found.is_empty()).then(|| {
        Block::note(
            "Audit these again. If they stay behind, look at their drift, then at their cooling, \
             links and slots.",
        )
    }));
    blocks
}

pub fn drift(fleet: &Fleet) -> Vec<Block> {
    Block::first_of(fleet.drift(), MOST_ENTRIES, |Drift { model, item, values }| {
        let fact = |(rank, (value, gpus)): (usize, &(&str, Vec<&GpuAudit>))| {
            let holders = if rank == 0 { count(gpus.len(), "GPU") } else { places(gpus) };
            ("", vec![Tone::Strong.say(format!("{value}:")), Tone::Plain.say(holders)])
        };
        let mut facts: Vec<Fact> =
            values.iter().enumerate().take(MOST_GPUS_OF_AN_ENTRY).map(fact).collect();
        facts.push(("fix", plain("Bring them to one value, unless they differ on purpose.")));
        let title = format!("△ {item}: {} values among {model}", values.len());
        Block::Entry { title: vec![Tone::Caution.say(title)], facts }
    })
}

/// Why a toolkit's programs do not run.
pub fn refusals(audit: &Audit) -> Vec<Block> {
    let mut groups: IndexMap<&Support, Vec<&GpuAudit>> = IndexMap::new();
    for gpu in &audit.gpus {
        for support in gpu.toolkits.iter().filter(|it| it.status != Status::Passed) {
            groups.entry(support).or_default().push(gpu);
        }
    }
    Block::first_of(Vec::from_iter(groups), MOST_ENTRIES, |(support, gpus)| {
        let Support { toolkit, route, status, problem } = support;
        let mut facts = problem.as_ref().map(says_and_fix).unwrap_or_default();
        facts.push(("on", plain(places(&gpus))));
        let title = Span::marked(*status, format!("CUDA {toolkit} ({route}): {status}"));
        Block::Entry { title: vec![title], facts }
    })
}
