//! What a retry replaces of earlier results, and what it leaves standing.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{CellResult, Results, Run, diff::Change};

/// The model of each GPU, by UUID.
pub(super) type Models<'a> = HashMap<&'a String, &'a String>;

/// One cell, before and after.
pub(super) struct Retry<'a> {
    pub earlier: &'a CellResult,
    pub again: &'a CellResult,
    pub models: &'a Models<'a>,
}

impl Retry<'_> {
    /// An earlier run stands until its GPU, or another of that model, has run the same again.
    fn repeats(&self, old: &Run) -> bool {
        let Self { earlier, again, models } = self;
        let is_new_gpu = |run: &Run| earlier.runs.iter().all(|other| other.gpu != run.gpu);
        let stands_in = |run: &Run| is_new_gpu(run) && models.get(&run.gpu) == models.get(&old.gpu);
        again.runs.iter().any(|run| run.mode == old.mode && (run.gpu == old.gpu || stands_in(run)))
    }

    /// Whether it tried again all that showed this change, so that its own comparison counts.
    pub fn settles(&self, change: &Change) -> bool {
        let showed = |run: &&Run| change.gpu.as_ref().is_none_or(|gpu| *gpu == run.gpu);
        let is_disturbed = |run: &Run| run.contended || run.timings.iter().any(|it| it.throttled);
        let tried_less = self.again.build_only && !self.earlier.build_only;
        let is_untimed = change.timing.is_some() && self.again.runs.iter().any(is_disturbed);
        !tried_less
            && !is_untimed
            && self.earlier.runs.iter().filter(showed).all(|run| self.repeats(run))
    }

    pub fn outcome(&self) -> CellResult {
        let mut cell = self.again.clone();
        cell.build_only &= self.earlier.build_only;
        if cell.was_built() {
            for run in self.earlier.runs.iter().filter(|run| !self.repeats(run)) {
                cell.add_run(run.clone());
                cell.add_prediction(self.earlier.predicted.clone());
            }
        }
        cell
    }
}

/// The same for the same cells, in any order.
pub fn digest_of_ids(ids: impl IntoIterator<Item = String>) -> String {
    let sorted = Vec::from_iter(BTreeSet::from_iter(ids));
    blake3::hash(sorted.join("\0").as_bytes()).to_hex().to_string()
}

impl Results {
    /// Whether, with the retries among `parts`, these interrupted results lack nothing any more.
    pub(super) fn is_finished_by(&self, parts: &[Self]) -> bool {
        let Some(planned) = &self.request.planned else { return false };
        let carries_on = |part: &&Self| {
            part.request.retry
                && part.request.planned.as_ref() == Some(planned)
                && part.started >= self.started
                && (self.request.build_only || !part.request.build_only)
        };
        let retries = || parts.iter().filter(carries_on);
        let has_ended = retries().any(|retry| !retry.partial && !retry.cells.is_empty());
        // What an interrupted retry did not reach, the run that it repeats answers for.
        if !has_ended || self.request.retry {
            return has_ended;
        }
        let all = || retries().chain([self]);
        let models: &Models =
            &all().flat_map(|part| &part.gpus).map(|gpu| (&gpu.uuid, &gpu.model)).collect();
        let wanted: HashSet<_> = models.values().collect();
        let is_finished = |cell: &&CellResult| {
            let ran_on =
                |&model: &_| cell.runs.iter().any(|run| models.get(&run.gpu) == Some(model));
            cell.went_wrong()
                || !cell.has_program()
                || self.only_builds(cell)
                || wanted.iter().all(ran_on)
        };
        let finished = all().flat_map(|part| &part.cells).filter(is_finished);
        digest_of_ids(finished.map(|cell| cell.id.clone())) == *planned
    }
}
