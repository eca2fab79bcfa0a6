//! Failures, gaps and warnings, each cause once however many cells have it.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};

use super::{evidence::Space, some_cells};
use crate::{
    cuda::status::{Cause, Problem, Stage, Status},
    report::{
        document::{Block, Fact, Line, Span, Tone, plain},
        text::{count, some_of},
    },
    results::{
        CellResult, Mode, Predicted, Request, Results, Run,
        verdict::{AsExpected, Verdict},
    },
};

/// Each entry costs a pass over all cells, so this also keeps the work linear.
const MOST_ENTRIES: usize = 40;
const MOST_WORDINGS: usize = 3;

/// The cells that share a cause.
struct Group<'a> {
    /// `None` for a warning.
    status: Option<Status>,
    first: &'a Problem,
    cells: Vec<usize>,
    messages: IndexSet<&'a str>,
    fixes: IndexSet<&'a str>,
    runs: IndexSet<(&'a str, Mode)>,
}

#[derive(Default)]
struct Groups<'a>(IndexMap<(Option<Status>, Stage, &'a Cause, String), Group<'a>>);

impl<'a> Groups<'a> {
    fn add(&mut self, status: Option<Status>, problem: &'a Problem, cell: usize) -> &mut Group<'a> {
        // Failures that nobody recognised are alike only when they read alike.
        let wording = match problem.cause == Cause::UNKNOWN {
            true => problem.message.replace(|it: char| it.is_ascii_digit(), ""),
            false => String::new(),
        };
        let group =
            self.0.entry((status, problem.stage, &problem.cause, wording)).or_insert_with(|| {
                let (cells, messages, fixes, runs) = Default::default();
                Group { status, first: problem, cells, messages, fixes, runs }
            });
        if group.cells.last() != Some(&cell) {
            group.cells.push(cell);
        }
        group.messages.insert(&problem.message);
        group.fixes.extend(problem.fix.as_deref());
        group
    }

    /// The problems of the builds and runs that `wanted` picks by status and by whether they count.
    fn of_endings(space: &Space<'a>, wanted: impl Fn(Status, bool) -> bool) -> Self {
        let mut groups = Self::default();
        for (index, cell) in space.cells() {
            if let Some(problem) = cell.problem.as_ref().filter(|_| wanted(cell.status, true)) {
                groups.add(Some(cell.status), problem, index);
            }
            for run in cell.runs.iter().filter(|run| wanted(run.status, run.counts())) {
                if let Run { problem: Some(problem), status, mode, .. } = run {
                    groups
                        .add(Some(*status), problem, index)
                        .runs
                        .insert((space.model(run), *mode));
                }
            }
        }
        groups
    }

    fn blocks(self, space: &Space, as_expected: &AsExpected) -> Vec<Block> {
        let mut groups: Vec<Group> = self.0.into_values().collect();
        groups.sort_by_key(|group| (group.status, Reverse(group.cells.len())));
        Block::first_of(groups, MOST_ENTRIES, |group| group.entry(space, as_expected))
    }
}

impl Group<'_> {
    fn entry(&self, space: &Space, as_expected: &AsExpected) -> Block {
        let Results { cells, baseline, .. } = space.results;
        let size = count(self.cells.len(), "cell");
        let mut title = heading(self.status, self.first, &size);
        let forgiven = |&cell: &usize| {
            baseline.as_ref().is_some_and(|it| it.forgiven.contains(&cells[cell].id))
        };
        if self.status == Some(Status::Failed) && self.cells.iter().all(forgiven) {
            title.push(Tone::Quiet.say("(as in the baseline)"));
        }
        let rules: Vec<_> = self.cells.iter().filter_map(|cell| as_expected.get(cell)).collect();
        title.extend(match rules.len() {
            0 => None,
            all if all == self.cells.len() => Some(Tone::Quiet.say("(as expected)")),
            some => Some(Tone::Quiet.say(format!("({some} as expected)"))),
        });
        let mut facts = wordings("says", Tone::Quote, &self.messages);
        let reasons = rules.into_iter().filter_map(Option::as_deref).collect();
        facts.extend(wordings("reason", Tone::Plain, &reasons));
        facts.extend(wordings("fix", Tone::Plain, &self.fixes));
        if self.cells.len() > 1 {
            let common = space.in_common(&self.cells, &space.tried_with(&self.cells));
            facts.push(("where", plain(common)));
        }
        if !self.runs.is_empty() {
            let place = |&(model, mode): &(&str, Mode)| match mode {
                Mode::Normal => model.to_owned(),
                _ => format!("{model} ({mode})"),
            };
            facts.push(("on", plain(some_of(self.runs.iter().map(place), 4))));
        }
        facts.push(("cells", some_cells(self.cells.iter().map(|&it| cells[it].id.as_str()), 2)));
        if self.status.is_some_and(|status| {
            status == cells[self.cells[0]].status && status != Status::Skipped
        }) {
            facts.extend(space.nearest_working(self.cells[0]).map(|line| ("nearest", line)));
        }
        Block::Entry { title, facts }
    }
}

fn heading(status: Option<Status>, problem: &Problem, subject: &str) -> Line {
    let mark = match status {
        Some(status) => Span::marked(status, format!("{subject} {status}:")),
        None => Tone::Caution.say(format!("△ {subject}:")),
    };
    vec![
        mark,
        Tone::Strong.say(problem.cause.name()),
        Tone::Quiet.say(format!("at {}", problem.stage)),
    ]
}

pub fn says_and_fix(problem: &Problem) -> Vec<Fact> {
    let fix = problem.fix.iter().map(|fix| ("fix", plain(fix)));
    [("says", vec![Tone::Quote.say(&problem.message)])].into_iter().chain(fix).collect()
}

fn wordings(label: &'static str, tone: Tone, texts: &IndexSet<&str>) -> Vec<Fact> {
    let mut lines: Vec<Line> =
        texts.iter().take(MOST_WORDINGS).map(|it| vec![tone.say(it)]).collect();
    if texts.len() > MOST_WORDINGS {
        lines.push(vec![Tone::Quiet.say(format!("and {} more", texts.len() - MOST_WORDINGS))]);
    }
    [label].into_iter().chain(std::iter::repeat("")).zip(lines).collect()
}

pub fn failures(space: &Space, verdict: &Verdict) -> Vec<Block> {
    let errors = space.results.errors.iter().map(|problem| Block::Entry {
        title: heading(Some(Status::Error), problem, "machine"),
        facts: says_and_fix(problem),
    });
    let groups =
        Groups::of_endings(space, |status, counts| counts && status <= Status::Incompatible);
    errors.chain(groups.blocks(space, &verdict.as_expected)).collect()
}

/// Skipped cells, checks that a GPU or its driver did not allow, and rules that judged nothing.
pub fn unchecked(space: &Space) -> Vec<Block> {
    let groups = Groups::of_endings(space, |status, counts| !counts || status == Status::Skipped);
    let absent = space.results.gpus_expected_in_vain();
    let of_gpus = (!absent.is_empty()).then(|| {
        let gpus = some_of(absent.iter(), 8);
        let text =
            format!("△ The `expect` rules for {gpus} were not judged: no such GPU was used.");
        Tone::Caution.say(text)
    });
    let rules = idle_rules(&space.results.request).into_iter().chain(of_gpus);
    rules
        .map(|text| Block::Text(vec![text]))
        .chain(groups.blocks(space, &AsExpected::new()))
        .collect()
}

pub fn idle_rules(request: &Request) -> Option<Span> {
    let lines = request.idle_rules.iter().map(|line| format!("line {line}"));
    (lines.len() > 0).then(|| {
        Tone::Caution.say(format!(
            "△ Under `expect`, {} can judge no cell: none is selected, or a later rule takes them all.",
            some_of(lines, 12)
        ))
    })
}

pub fn warnings(space: &Space) -> Vec<Block> {
    let mut groups = Groups::default();
    for (index, cell) in space.cells() {
        for warning in &cell.warnings {
            groups.add(None, warning, index);
        }
    }
    groups.blocks(space, &AsExpected::new())
}

/// How a measurement contradicts its prediction, if it does.
pub fn contradiction(cell: &CellResult) -> Option<String> {
    let predicted = match cell.predicted.as_ref().filter(|_| cell.contradicts_prediction())? {
        Predicted::Compatible => "compatible".to_owned(),
        Predicted::Incompatible(reason) => format!("incompatible ({reason})"),
    };
    Some(format!("predicted {predicted}, but measured {}", cell.status))
}

pub fn contradictions(results: &Results) -> Vec<Block> {
    let mut groups: IndexMap<String, Vec<&str>> = IndexMap::new();
    for cell in &results.cells {
        if let Some(text) = contradiction(cell) {
            groups.entry(text).or_default().push(&cell.id);
        }
    }
    Block::first_of(groups.into_iter().collect(), MOST_ENTRIES, |(text, ids)| Block::Entry {
        title: vec![
            Tone::Caution.say(format!("△ {}:", count(ids.len(), "cell"))),
            Tone::Plain.say(text),
        ],
        facts: vec![("cells", some_cells(ids.into_iter(), 2))],
    })
}
