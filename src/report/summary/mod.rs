//! What the reports say. A new section is a function that returns blocks, and a row in `of_run`.

mod audit;
pub(super) mod cell;
mod changes;
mod code;
pub(super) mod evidence;
mod grid;
mod problems;
mod record;
pub(super) mod timings;

use std::collections::{BTreeMap, BTreeSet};

pub use changes::of_changes;
use evidence::Space;
pub use grid::support_table;
pub use problems::idle_rules;

use super::{
    document::{Banner, Block, Document, Line, Section, Span, Tone, plain},
    text::{count, duration, minute, some_of},
};
use crate::{
    cuda::status::Status,
    results::{
        CellResult, Results,
        verdict::{Conclusion, Reason, Verdict},
    },
};

const MOST_REASONS: usize = 20;

pub fn of_run(results: &Results, verdict: &Verdict, history: &[Results]) -> Document {
    if let Some(audit) = &results.audit {
        return audit::of_audit(results, audit, verdict);
    }
    let space = Space::of(results);
    let mut notices = notices(results);
    if results.baseline.as_ref().is_some_and(|baseline| baseline.cells == 0)
        && !results.cells.is_empty()
    {
        notices
            .push(Tone::Caution.say("Nothing was compared: the baseline has none of these cells."));
    }
    if results.baseline.as_ref().is_some_and(|baseline| baseline.was_partial) {
        let text = "The baseline is of an interrupted run: what it lacks was not compared.";
        notices.push(Tone::Caution.say(text));
    }
    Document {
        title: Some(Tone::Strong.say("cuprobe report")),
        subtitle: Some(Tone::Quiet.say(subtitle(results))),
        notices,
        verdict: Some(banner(results, verdict)),
        sections: sections([
            ("grid", "Compatibility", grid::blocks(&space)),
            ("changes", "Against the baseline", changes::blocks(results)),
            ("problems", "What does not work", problems::failures(&space, verdict)),
            ("unchecked", "What was not checked", problems::unchecked(&space)),
            ("warnings", "Warnings", problems::warnings(&space)),
            ("surprises", "Against the prediction", problems::contradictions(results)),
            ("timings", "Timings", timings::against_fastest(&space)),
            ("trends", "Trends", timings::trends(&space, history)),
            ("answers", "Different answers", code::different_answers(&space)),
            ("code", "Same code", code::same_code(&space)),
            (RECORD, "Record", record::blocks(results)),
        ]),
    }
}

/// The section that a terminal leaves out: it is for keeping, not for a glance.
pub const RECORD: &str = "record";

fn sections<const N: usize>(rows: [(&'static str, &'static str, Vec<Block>); N]) -> Vec<Section> {
    rows.into_iter().map(|(id, title, blocks)| Section { id, title, blocks }).collect()
}

fn subtitle(results: &Results) -> String {
    let models: BTreeSet<&str> = results.gpus.iter().map(|gpu| gpu.model.as_str()).collect();
    let mut parts = vec![count(results.cells.len(), "cell"), some_of(models.into_iter(), 4)];
    parts.extend(results.request.profile.iter().map(|profile| format!("profile {profile}")));
    parts.push(minute(&results.started));
    parts.extend((results.seconds > 0.0).then(|| duration(results.seconds * 1e6)));
    parts.retain(|part| !part.is_empty());
    parts.join(" · ")
}

fn notices(results: &Results) -> Vec<Span> {
    let Results { request, cells, .. } = results;
    let mut notices = Vec::new();
    let is_unrun = |cell: &CellResult| cell.runs.is_empty() && cell.status != Status::Passed;
    if results.audit.is_none() && cells.iter().all(is_unrun) {
        let why = match results.gpus.is_empty() {
            _ if request.build_only => "only building was asked for",
            true => "no GPU was used",
            false => "there was no program to run",
        };
        notices.push(format!("Nothing was run: {why}. These results show only what builds."));
    }
    if results.partial {
        notices.push("Partial results: the run was interrupted.".to_owned());
    }
    if let Some(shard) = request.shard {
        notices.push(format!("This is only shard {} of {}.", shard.index, shard.count));
    }
    if request.retry {
        notices.push("This is a retry of only what did not work before.".to_owned());
    }
    if !request.mixed.is_empty() {
        let what = some_of(request.mixed.iter(), 4);
        notices.push(format!(
            "These results are merged from different versions of {what}: each cell tried only one."
        ));
    }
    notices.into_iter().map(|notice| Tone::Caution.say(notice)).collect()
}

fn banner(results: &Results, verdict: &Verdict) -> Banner {
    let headline = match verdict.conclusion {
        Conclusion::Holds if results.cells.iter().all(|cell| cell.status != Status::Passed) => {
            Span::marked(Status::Built, "The run holds, as far as building goes.")
        }
        Conclusion::Holds => Span::marked(Status::Passed, "The run holds."),
        Conclusion::DoesNotHold => Span::marked(Status::Failed, "The run does not hold."),
        Conclusion::CouldNotFindOut => Span::marked(Status::Error, "Could not find out."),
        Conclusion::Interrupted => Span::marked(Status::Error, "Interrupted."),
    };
    let explain = |Reason { text, cells, .. }: &Reason| match cells.len() {
        0 => plain(text),
        number => {
            let ids = cells.iter().map(|&cell| results.cells[cell].id.as_str());
            [plain(format!("{}: {text}", count(number, "cell"))), plain("—"), some_cells(ids, 2)]
                .concat()
        }
    };
    let mut reasons: Vec<Line> = verdict.reasons.iter().take(MOST_REASONS).map(explain).collect();
    if verdict.reasons.len() > MOST_REASONS {
        reasons.push(plain(format!("and {} more", verdict.reasons.len() - MOST_REASONS)));
    }
    Banner { headline, tally: Tally::of(&results.cells).in_words(), reasons }
}

/// The first `limit` ids, and how many more there are.
fn some_cells<'a>(ids: impl ExactSizeIterator<Item = &'a str>, limit: usize) -> Line {
    let more = ids.len().saturating_sub(limit);
    let more = (more > 0).then(|| Tone::Quiet.say(format!("and {more} more")));
    ids.take(limit).map(|id| Tone::Cell.say(id)).chain(more).collect()
}

/// How many cells have each status.
#[derive(Default)]
struct Tally(BTreeMap<Status, usize>);

impl Tally {
    fn of(cells: &[CellResult]) -> Self {
        let mut tally = Self::default();
        cells.iter().for_each(|cell| tally.add(cell.status));
        tally
    }

    fn add(&mut self, status: Status) {
        *self.0.entry(status).or_default() += 1;
    }

    fn in_words(&self) -> Line {
        let words = |(&status, number)| Span::marked(status, format!("{number} {status}"));
        self.0.iter().map(words).collect()
    }

    fn in_marks(&self) -> Line {
        self.0.iter().map(|(&status, number)| Span::marked(status, number)).collect()
    }
}
