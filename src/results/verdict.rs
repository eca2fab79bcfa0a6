//! Whether a run holds, and why not.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use globset::{GlobBuilder, GlobMatcher};
use indexmap::IndexMap;

use super::{Axis, CellResult, Expectation, Gpu, Mode, Named, Results, Run, cell::deciding};
use crate::cuda::{
    diagnosis::Known,
    status::{Cause, Problem, Status},
};

/// Ordered so that the greatest of a run's reasons decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Conclusion {
    Holds,
    DoesNotHold,
    CouldNotFindOut,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub conclusion: Conclusion,
    /// The gravest first. Empty when the run holds.
    pub reasons: Vec<Reason>,
    pub as_expected: AsExpected,
}

/// The cells that do not work and were expected not to, each with its rule's `reason`.
pub type AsExpected = BTreeMap<usize, Option<String>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub conclusion: Conclusion,
    pub text: String,
    /// Indexes into `Results::cells`. Empty for a reason about the whole run.
    pub cells: Vec<usize>,
}

impl Verdict {
    /// For each of a run's `cells`, the reasons that name it, the gravest first.
    pub fn by_cell(&self, cells: usize) -> Vec<Vec<&Reason>> {
        let mut by_cell = vec![Vec::new(); cells];
        for reason in &self.reasons {
            reason.cells.iter().for_each(|&cell| by_cell[cell].push(reason));
        }
        by_cell
    }
}

/// The one place that decides whether a run holds.
pub fn judge(results: &Results) -> Verdict {
    let (reasons, as_expected) = Default::default();
    let mut judge = Judge { results, models: model_patterns(results), reasons, as_expected };
    if results.partial {
        judge.object(Conclusion::Interrupted, "the run was interrupted before its end", None);
    }
    for error in &results.errors {
        judge.object(Conclusion::CouldNotFindOut, &error.message, None);
    }
    match &results.audit {
        Some(audit) => audit.objections().into_iter().for_each(|(conclusion, text)| {
            judge.object(conclusion, text, None);
        }),
        None => results.cells.iter().enumerate().for_each(|(index, cell)| judge.cell(index, cell)),
    }
    judge.regressions();
    let is_whole = !results.partial && !results.request.retry && results.request.shard.is_none();
    if is_whole && results.audit.is_none() {
        judge.coverage();
    }
    let reason = |((conclusion, text), cells)| Reason { conclusion, text, cells };
    let mut reasons: Vec<Reason> = judge.reasons.into_iter().map(reason).collect();
    reasons.sort_by_key(|reason| std::cmp::Reverse(reason.conclusion));
    let mut as_expected = judge.as_expected;
    reasons.iter().flat_map(|it| &it.cells).for_each(|cell| drop(as_expected.remove(cell)));
    let conclusion = reasons.first().map_or(Conclusion::Holds, |it| it.conclusion);
    Verdict { conclusion, reasons, as_expected }
}

impl Results {
    /// The ids of the cells that `--retry` leaves out. All others are run again, those that an
    /// interrupted run never reached among them.
    pub fn worked(&self) -> HashSet<&str> {
        let blamed: HashSet<usize> =
            judge(self).reasons.into_iter().flat_map(|reason| reason.cells).collect();
        let cut_short = self.partial || !self.errors.is_empty();
        let worked = |(index, cell): &(usize, &CellResult)| {
            let still_to_run = cut_short && self.lacks_run(cell);
            !(cell.went_wrong() || still_to_run || blamed.contains(index))
        };
        self.cells.iter().enumerate().filter(worked).map(|(_, cell)| cell.id.as_str()).collect()
    }

    /// Whether there is something that cuprobe could not find out.
    pub fn has_errors(&self) -> bool {
        let mut objections = self.audit.iter().flat_map(|audit| audit.objections());
        objections.any(|(conclusion, _)| conclusion == Conclusion::CouldNotFindOut)
            || !self.errors.is_empty()
            || self.cells.iter().any(|cell| cell.status == Status::Error)
    }

    /// Whether building is all that was asked of this cell.
    pub fn only_builds(&self, cell: &CellResult) -> bool {
        self.request.build_only || cell.build_only
    }

    /// The GPUs that `expect` rules name and that were not there, so that those rules judged nothing.
    pub fn gpus_expected_in_vain(&self) -> BTreeSet<&str> {
        let models = model_patterns(self);
        let to_run = self.cells.iter().filter(|cell| !self.only_builds(cell));
        let patterns = to_run.flat_map(|cell| &cell.expect).flat_map(|rule| &rule.gpu);
        let mut patterns: BTreeSet<&str> = patterns.map(String::as_str).collect();
        patterns.retain(|pattern| !self.gpus.iter().any(|gpu| names(pattern, gpu, &models)));
        patterns
    }

    pub(super) fn lacks_run(&self, cell: &CellResult) -> bool {
        cell.status == Status::Built && cell.has_program() && !self.only_builds(cell)
    }
}

struct Judge<'a> {
    results: &'a Results,
    models: HashMap<&'a str, GlobMatcher>,
    reasons: IndexMap<(Conclusion, String), Vec<usize>>,
    as_expected: AsExpected,
}

/// How a cell ended on the GPUs that one rule, or none, speaks for.
struct Ending<'a> {
    status: Status,
    /// Each GPU and each check can end so for a cause of its own.
    causes: Vec<&'a Cause>,
    rule: Option<&'a Expectation>,
}

impl<'a> Judge<'a> {
    fn object(&mut self, conclusion: Conclusion, text: impl Into<String>, cell: Option<usize>) {
        let cells = self.reasons.entry((conclusion, text.into())).or_default();
        cells.extend(cell.filter(|cell| cells.last() != Some(cell)));
    }

    fn refuse(&mut self, text: impl Into<String>, cell: Option<usize>) {
        self.object(Conclusion::DoesNotHold, text, cell);
    }

    fn cell(&mut self, index: usize, cell: &'a CellResult) {
        let (results, blamed) = (self.results, Some(index));
        if cell.status == Status::Error {
            let cause = cell.problem.as_ref().map_or("unknown", |problem| problem.cause.name());
            return self.object(Conclusion::CouldNotFindOut, format!("error ({cause})"), blamed);
        }
        let strict = results.request.strict;
        let forgiven = results.baseline.as_ref().is_some_and(|it| it.forgiven.contains(&cell.id));
        for Ending { status, causes, rule } in self.endings(cell) {
            match rule {
                Some(rule) if !allows(rule, status, results.only_builds(cell)) => {
                    self.refuse(unexpected(rule, status), blamed);
                }
                Some(rule)
                    if let Some(cause) = causes.iter().find(|it| !allows_cause(rule, it)) =>
                {
                    let expected: Vec<&str> = rule.cause.iter().map(Cause::name).collect();
                    let expected = expected.join(" or ");
                    self.refuse(format!("{status} by {cause}, but expected by {expected}"), blamed);
                }
                Some(rule) if status <= Status::Incompatible => {
                    self.as_expected.insert(index, rule.reason.clone());
                }
                None if status == Status::Failed && !forgiven => self.refuse("failed", blamed),
                None if status == Status::Incompatible && strict => {
                    self.refuse(
                        "incompatible, which under `strict` needs an `expect` rule",
                        blamed,
                    );
                }
                _ => {}
            }
        }
        if strict && results.lacks_run(cell) {
            self.refuse("built and not run, which `strict` does not allow", blamed);
        }
        let lacks_test = cell.warnings.iter().any(|it| Known::of(it) == Some(Known::NoTest));
        if strict && lacks_test && !results.only_builds(cell) {
            self.refuse("a project with no test, which `strict` does not allow", blamed);
        }
        for &mode in results.request.checks.iter().filter(|_| strict) {
            if self.lacks_check(cell, mode) {
                self.refuse(
                    format!("the {mode} check that `strict` requires was not made"),
                    blamed,
                );
            }
        }
    }

    /// Each GPU answers to the last rule that selects it; GPUs with the same rule combine.
    fn endings(&self, cell: &'a CellResult) -> Vec<Ending<'a>> {
        let ending = |status, problem: &'a Option<Problem>, gpus: &[&Gpu]| {
            let cause = problem.as_ref().map(|problem| &problem.cause);
            let for_needs = status == Status::Skipped && cause == Some(&Cause::NEEDS_NOT_MET);
            let is_on_gpus =
                |run: &Run| gpus.is_empty() || gpus.iter().any(|it| it.uuid == run.gpu);
            let alike = cell
                .runs
                .iter()
                .filter(|run| run.counts() && run.status == status && is_on_gpus(run));
            let of_runs = alike.flat_map(|run| &run.problem).map(|problem| &problem.cause);
            let causes = cause.into_iter().chain(of_runs).collect();
            let gpu = gpus.first().copied();
            let mut rules = cell.expect.iter().filter(|rule| self.selects(rule, gpu));
            Ending { status, causes, rule: rules.rfind(|rule| rule.names_probe || !for_needs) }
        };
        let mut gpus_by_rule: BTreeMap<Option<usize>, Vec<&Gpu>> = BTreeMap::new();
        if !self.results.only_builds(cell) && cell.expect.iter().any(|rule| !rule.gpu.is_empty()) {
            for gpu in &self.results.gpus {
                let rule = cell.expect.iter().rposition(|rule| self.selects(rule, Some(gpu)));
                gpus_by_rule.entry(rule).or_default().push(gpu);
            }
        }
        if gpus_by_rule.len() <= 1 {
            let gpus = gpus_by_rule.into_values().next().unwrap_or_default();
            return vec![ending(cell.status, &cell.problem, &gpus)];
        }
        let on_gpus = |gpus: &Vec<&Gpu>| {
            let runs = cell.runs.iter().filter(|run| gpus.iter().any(|gpu| gpu.uuid == run.gpu));
            match deciding(runs) {
                Some(run) => ending(run.status, &run.problem, gpus),
                None if cell.runs.is_empty() => ending(cell.status, &cell.problem, gpus),
                None => ending(Status::Built, &None, gpus),
            }
        };
        gpus_by_rule.values().map(on_gpus).collect()
    }

    fn selects(&self, rule: &Expectation, gpu: Option<&Gpu>) -> bool {
        let is_named = |gpu: &Gpu| rule.gpu.iter().any(|it| names(it, gpu, &self.models));
        rule.gpu.is_empty() || gpu.is_some_and(is_named)
    }

    /// Whether the program passed on some GPU where the check could apply and gave no answer.
    fn lacks_check(&self, cell: &CellResult, mode: Mode) -> bool {
        let applies = |uuid: &str| {
            let gpu = self.results.gpus.iter().find(|gpu| gpu.uuid == uuid);
            mode != Mode::Jit || gpu.is_none_or(|gpu| cell.has_ptx_for(gpu))
        };
        let answered = |uuid: &str| {
            let checks = cell.runs.iter().filter(|run| run.mode == mode && run.gpu == uuid);
            let is_exempt =
                |run: &Run| run.problem.as_ref().is_some_and(|it| it.cause == Cause::NEEDS_NOT_MET);
            deciding(checks).is_some_and(|run| {
                run.status <= Status::Passed || mode == Mode::Jit && is_exempt(run)
            })
        };
        let mut passes =
            cell.runs.iter().filter(|run| run.mode == Mode::Normal && run.status == Status::Passed);
        passes.any(|run| applies(&run.gpu) && !answered(&run.gpu))
    }

    fn regressions(&mut self) {
        let Some(baseline) = &self.results.baseline else { return };
        let cells = self.results.cells.iter().enumerate();
        let indexes: HashMap<&String, usize> = cells.map(|(at, cell)| (&cell.id, at)).collect();
        for change in baseline.regressions() {
            let cell = change.cell.as_ref().and_then(|id| indexes.get(id)).copied();
            self.refuse(change.kind.objection(), cell);
        }
    }

    /// Guards against a run that holds because it tried nothing.
    fn coverage(&mut self) {
        let results = self.results;
        if results.cells.is_empty() {
            return self.refuse("there are no cells", None);
        }
        let mut proved: HashMap<(Axis, &str), bool> = HashMap::new();
        for cell in &results.cells {
            let covered = cell.was_built() || self.endings(cell).iter().any(|it| it.rule.is_some());
            for &axis in Axis::ALL {
                *proved.entry((axis, cell.labels.on(axis))).or_default() |= covered;
            }
        }
        if !results.request.named.is_empty() && proved.values().all(|covered| !covered) {
            return self.refuse("no cell was built", None);
        }
        for Named { axis, name, labels } in &results.request.named {
            let found: Vec<bool> =
                labels.iter().filter_map(|label| proved.get(&(*axis, label)).copied()).collect();
            let excluded = || found.is_empty() && labels.iter().any(|it| is_excluded(results, it));
            if !found.contains(&true) && !excluded() {
                self.refuse(format!("{axis} {name} was built in no cell"), None);
            }
        }
        let runs = || results.cells.iter().flat_map(|cell| &cell.runs);
        let passed_on: HashSet<&str> =
            runs().filter(|run| run.status == Status::Passed).map(|run| run.gpu.as_str()).collect();
        if results.cells.iter().any(|cell| cell.has_program() && !results.only_builds(cell)) {
            for gpu in results.gpus.iter().filter(|gpu| !passed_on.contains(gpu.uuid.as_str())) {
                let Gpu { index, model, node, .. } = gpu;
                self.refuse(format!("no program passed on GPU {index} of {node} ({model})"), None);
            }
        }
    }
}

fn allows(rule: &Expectation, status: Status, only_builds: bool) -> bool {
    rule.status.contains(&status)
        || (only_builds && status == Status::Built && rule.status.contains(&Status::Passed))
}

fn allows_cause(rule: &Expectation, cause: &Cause) -> bool {
    rule.cause.is_empty() || rule.cause.contains(cause)
}

fn unexpected(rule: &Expectation, status: Status) -> String {
    let expected: Vec<&str> = rule.status.iter().map(|status| status.word()).collect();
    let place =
        if rule.gpu.is_empty() { String::new() } else { format!(" on {}", rule.gpu.join(", ")) };
    let why = rule.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{status}{place}, but expected to be {}{why}", expected.join(" or "))
}

fn is_excluded(results: &Results, label: &str) -> bool {
    let part = format!("/{label}/");
    results.request.excluded.iter().any(|id| format!("/{id}/").contains(&part))
}

fn names(pattern: &str, gpu: &Gpu, models: &HashMap<&str, GlobMatcher>) -> bool {
    pattern.eq_ignore_ascii_case(&format!("sm_{}", gpu.arch.number))
        || models.get(pattern).is_some_and(|glob| glob.is_match(&gpu.model))
}

/// A pattern matches whole words of a model's name: `H100` names an "NVIDIA H100 80GB HBM3", and
/// `A10` no A100.
fn model_patterns(results: &Results) -> HashMap<&str, GlobMatcher> {
    let rules = results.cells.iter().flat_map(|cell| &cell.expect);
    let patterns: HashSet<&str> = rules.flat_map(|rule| &rule.gpu).map(String::as_str).collect();
    let compile = |pattern: &str| {
        let mut glob = format!("{{,*[ -]}}{pattern}");
        glob.push_str("{,[ -]*}");
        let glob = GlobBuilder::new(&glob).case_insensitive(true).empty_alternates(true).build();
        glob.ok().map(|glob| glob.compile_matcher())
    };
    patterns.into_iter().filter_map(|pattern| Some((pattern, compile(pattern)?))).collect()
}
