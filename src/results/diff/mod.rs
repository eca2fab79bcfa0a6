//! What changed between two runs. Cells are matched by label and GPUs by model.

mod absent;
mod audit;
mod change;
mod timing;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use absent::Absent;
pub use change::{Blame, Change, Comparison, Kind, Suspect, TimingChange};
pub use timing::Threshold;

use super::{CellResult, Gpu, Mode, Results, Run, Tool, cell::deciding};
use crate::cuda::{
    fatbin::Kernel,
    status::{Problem, Status},
};

pub fn compare(old: &Results, new: &Results, threshold: Threshold) -> Comparison {
    if new.audit.is_some() {
        return audit::compare(old, new, threshold);
    }
    let found =
        Comparison { started: old.started.clone(), threshold: threshold.0, ..Default::default() };
    let mut differ = Differ { old: Side::of(old), new: Side::of(new), threshold, found };
    differ.tools("toolkit", &old.toolkits, &new.toolkits);
    differ.tools("host", &old.hosts, &new.hosts);
    differ.drivers();
    let earlier: HashMap<&str, &CellResult> =
        old.cells.iter().map(|cell| (cell.id.as_str(), cell)).collect();
    for cell in &new.cells {
        differ.cell(earlier.get(cell.id.as_str()).copied(), cell);
    }
    let mut found = Comparison { was_partial: old.partial, ..differ.found };
    // What a retry lacks, the run that it repeats has.
    found.absent = (!new.request.retry).then(|| Absent::between(old, new));
    found.conclude(new);
    found
}

/// How a cell, or one of its runs, ended.
#[derive(Clone, Copy)]
struct Standing<'a> {
    status: Status,
    problem: Option<&'a Problem>,
    built: bool,
}

impl<'a> Standing<'a> {
    fn of_cell(cell: &'a CellResult) -> Self {
        Self { status: cell.status, problem: cell.problem.as_ref(), built: cell.was_built() }
    }

    fn of_run(run: &'a Run) -> Self {
        Self { status: run.status, problem: run.problem.as_ref(), built: true }
    }

    fn is_like(self, other: Self) -> bool {
        let key = |it: Self| (it.status, it.problem.map(|problem| (problem.stage, &problem.cause)));
        key(self) == key(other)
    }

    fn describe(standing: Option<Self>) -> String {
        match standing {
            Some(Self { status, problem: Some(problem), .. }) => {
                format!("{status} ({} at {})", problem.cause, problem.stage)
            }
            Some(Self { status, .. }) => status.to_string(),
            None => "not tried".to_owned(),
        }
    }
}

fn classify(old: Option<Standing>, new: Standing) -> Option<Kind> {
    use Status::{Built, Failed, Incompatible, Passed};
    let Some(old) = old else { return (new.status == Failed).then_some(Kind::NewFailure) };
    match (old.status, new.status) {
        _ if old.built && !new.built => Some(Kind::NoLongerBuilds),
        (Passed, Passed) | (Built, Built | Passed) => None,
        _ if old.is_like(new) => None,
        (Passed, _) => Some(Kind::NoLongerPasses),
        (Failed, Failed) => Some(Kind::NewCause),
        (_, Failed) => Some(Kind::NewFailure),
        (Failed | Incompatible, Passed) => Some(Kind::NowWorks),
        (Failed | Incompatible, Built) if !old.built => Some(Kind::NowWorks),
        _ => Some(Kind::ChangedStatus),
    }
}

struct Side<'a> {
    results: &'a Results,
    gpus: HashMap<&'a str, &'a Gpu>,
    drivers_by_model: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Side<'a> {
    fn of(results: &'a Results) -> Self {
        let mut drivers_by_model: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for gpu in &results.gpus {
            drivers_by_model.entry(&gpu.model).or_default().insert(&gpu.driver);
        }
        let gpus = results.gpus.iter().map(|gpu| (gpu.uuid.as_str(), gpu)).collect();
        Self { results, gpus, drivers_by_model }
    }

    /// A GPU that is not described is like no other.
    fn model(&self, run: &'a Run) -> &'a str {
        self.gpus.get(run.gpu.as_str()).map_or(&run.gpu, |gpu| &gpu.model)
    }

    /// The run on the same GPU, or else the best one on a GPU of that model.
    fn counterpart(&self, cell: &'a CellResult, run: &Run, model: &str) -> Option<&'a Run> {
        let alike = cell.runs.iter().filter(|it| it.mode == run.mode && self.model(it) == model);
        alike.min_by_key(|it| (it.gpu != run.gpu, it.status != Status::Passed, it.contended))
    }
}

struct Differ<'a> {
    old: Side<'a>,
    new: Side<'a>,
    threshold: Threshold,
    found: Comparison,
}

impl<'a> Differ<'a> {
    fn note(&mut self, kind: Kind, cell: Option<&CellResult>, detail: String) -> &mut Change {
        let cell = cell.map(|cell| cell.id.clone());
        self.found.changes.push_mut(Change { kind, cell, gpu: None, detail, timing: None })
    }

    fn note_run(&mut self, kind: Kind, cell: &CellResult, run: &'a Run, what: &str) -> &mut Change {
        let mode = if run.mode == Mode::Normal { String::new() } else { format!(", {}", run.mode) };
        let change = self.note(kind, Some(cell), format!("{what} [{}{mode}]", self.new.model(run)));
        change.gpu = Some(run.gpu.clone());
        change
    }

    fn tools(&mut self, axis: &str, old: &[Tool], new: &[Tool]) {
        for tool in new {
            let Some(before) = old.iter().find(|it| it.label == tool.label) else { continue };
            let what = if before.version != tool.version {
                format!("{} → {}", before.version, tool.version)
            } else if before.hash != tool.hash {
                format!("another build of {}", tool.version)
            } else {
                continue;
            };
            self.note(Kind::ChangedTool, None, format!("{axis} {}: {what}", tool.label));
        }
    }

    fn drivers(&mut self) {
        let list = |drivers: &BTreeSet<&str>| Vec::from_iter(drivers.iter().copied()).join(", ");
        for (model, before) in self.old.drivers_by_model.clone() {
            if let Some(now) = self.new.drivers_by_model.get(model).filter(|now| **now != before) {
                let detail = format!("{model}: {} → {}", list(&before), list(now));
                self.note(Kind::ChangedDriver, None, detail);
            }
        }
    }

    fn cell(&mut self, old: Option<&'a CellResult>, new: &'a CellResult) {
        let first_change = self.found.changes.len();
        let decided_by_runs =
            |cell: &CellResult| deciding(&cell.runs).is_some_and(|run| run.status == cell.status);
        match old {
            Some(old) if decided_by_runs(old) && decided_by_runs(new) => self.runs(old, new),
            _ => self.whole_cell(old, new),
        }
        if let Some(old) = old {
            self.found.cells += 1;
            self.spills(old, new);
        }
        let is_new_failure = |change: &Change| change.kind <= Kind::NewCause;
        let regressed = self.found.changes[first_change..].iter().any(is_new_failure);
        if new.status == Status::Failed && !regressed {
            self.found.forgiven.insert(new.id.clone());
        }
    }

    fn whole_cell(&mut self, old: Option<&'a CellResult>, new: &'a CellResult) {
        let (before, now) = (old.map(Standing::of_cell), Standing::of_cell(new));
        let not_run_by_choice = new.status == Status::Built && self.new.results.only_builds(new);
        if not_run_by_choice && before.is_some_and(|it| it.built) {
            return;
        }
        if let Some(kind) = classify(before, now).or(old.is_none().then_some(Kind::NewCell)) {
            self.note(kind, Some(new), transition(before, now));
        }
    }

    fn runs(&mut self, old: &'a CellResult, new: &'a CellResult) {
        for run in new.runs.iter().filter(|run| run.counts()) {
            let earlier = self.old.counterpart(old, run, self.new.model(run));
            let (before, now) = (earlier.map(Standing::of_run), Standing::of_run(run));
            if let Some(kind) = classify(before, now) {
                self.note_run(kind, new, run, &transition(before, now));
            }
            let usable = |run: &Run| run.status == Status::Passed && run.mode == Mode::Normal;
            if let Some(earlier) = earlier.filter(|earlier| usable(earlier) && usable(run)) {
                self.answers(earlier, new, run);
                self.timings((old, earlier), (new, run));
            }
        }
        let passes = old.runs.iter().filter(|it| it.status == Status::Passed);
        for earlier in passes.filter(|it| it.mode == Mode::Normal) {
            let model = self.old.model(earlier);
            let at_hand = self.new.drivers_by_model.contains_key(model);
            if at_hand && self.new.counterpart(new, earlier, model).is_none() {
                self.note(Kind::NoLongerPasses, Some(new), format!("passed → not run [{model}]"));
            }
        }
    }

    fn answers(&mut self, earlier: &Run, cell: &CellResult, run: &'a Run) {
        for (name, digest) in &earlier.digests {
            match run.digests.get(name) {
                Some(now) if now == digest => continue,
                Some(now) => {
                    let what = format!("{name}: {digest} → {now}");
                    self.note_run(Kind::ChangedAnswers, cell, run, &what)
                }
                None => self.note_run(Kind::NotCompared, cell, run, &format!("{name}: no digest")),
            };
        }
    }

    fn timings(&mut self, old: (&CellResult, &Run), new: (&CellResult, &'a Run)) {
        let ((_, earlier), (cell, run)) = (old, new);
        for before in &earlier.timings {
            let name = &before.name;
            let now = match run.timings.iter().find(|timing| timing.name == *name) {
                None => Err("no longer timed"),
                Some(_) if earlier.contended || run.contended => Err("the GPU was shared"),
                Some(now) if before.throttled || now.throttled => Err("the GPU was throttled"),
                Some(now) => Ok(now),
            };
            let now = match now {
                Ok(now) => now,
                Err(why) => {
                    self.note_run(Kind::NotCompared, cell, run, &format!("{name}: {why}"));
                    continue;
                }
            };
            self.found.timings += 1;
            let Some(kind) = timing::classify(before, now, self.threshold) else { continue };
            let (old_us, new_us) = (before.typical_us(), now.typical_us());
            let (percent, blame) = ((new_us / old_us - 1.0) * 100.0, self.blame(old, new));
            let mut what = format!("{name}: {old_us:.1} → {new_us:.1} µs ({percent:+.1}%)");
            if kind != Kind::TooNoisy {
                what = format!("{what}; {}", blame.explanation());
            }
            self.note_run(kind, cell, run, &what).timing =
                Some(TimingChange { name: name.clone(), old_us, new_us, blame });
        }
    }

    fn blame(&self, old: (&CellResult, &Run), new: (&CellResult, &Run)) -> Blame {
        let gpus = self.old.gpus.get(old.1.gpu.as_str()).zip(self.new.gpus.get(new.1.gpu.as_str()));
        let Some((old_gpu, new_gpu)) = gpus else { return Blame::Unknown };
        let old_sources = &self.old.results.request.sources;
        let edited = |(path, hash)| old_sources.get(path).is_some_and(|before| before != hash);
        match timing::code_changed(old.0, new.0, new_gpu) {
            Some(true) if self.new.results.request.sources.iter().any(edited) => Blame::Source,
            Some(true) if self.has_same_compilers(new.0) => Blame::Source,
            Some(true) => Blame::Toolchain,
            Some(false) if old_gpu.driver != new_gpu.driver => Blame::Driver,
            Some(false) => Blame::Machine,
            None => Blame::Unknown,
        }
    }

    fn has_same_compilers(&self, cell: &CellResult) -> bool {
        let (old, new) = (self.old.results, self.new.results);
        let is_same = |old: &[Tool], new: &[Tool], label: &str| {
            let [before, now] = [old, new].map(|tools| tools.iter().find(|it| it.label == label));
            before.zip(now).is_some_and(|(before, now)| before.is_same_as(now))
        };
        is_same(&old.toolkits, &new.toolkits, &cell.labels.toolkit)
            && is_same(&old.hosts, &new.hosts, &cell.labels.host)
    }

    fn spills(&mut self, old: &CellResult, new: &CellResult) {
        let (Some(old_build), Some(build)) = (&old.build, &new.build) else { return };
        let spills = |kernel: &Kernel| kernel.spill_bytes.unwrap_or(0);
        let before: HashMap<_, u32> =
            old_build.kernels.iter().map(|it| ((&it.name, it.code), spills(it))).collect();
        for kernel in &build.kernels {
            let (Kernel { name, code, .. }, now) = (kernel, spills(kernel));
            if let Some(before) = before.get(&(name, *code)).filter(|&&before| before < now) {
                let detail = format!("{name} for {code}: {before} → {now} bytes of local memory");
                self.note(Kind::NewSpills, Some(new), detail);
            }
        }
    }
}

fn transition(before: Option<Standing>, now: Standing) -> String {
    format!("{} → {}", Standing::describe(before), Standing::describe(Some(now)))
}
