//! Joins the audits of several nodes.

use std::collections::HashSet;

use indexmap::{IndexMap, map::Entry};

use super::{Audit, Check, GpuAudit, Support};
use crate::{
    cuda::status::Status,
    results::{CellResult, merge::add_new},
};

impl Audit {
    /// Where a GPU was audited twice, the worse result of each check counts.
    pub(in crate::results) fn join(parts: Vec<Self>) -> Option<Self> {
        let measured = || parts.iter().filter(|part| !part.gpus.is_empty());
        let first = parts.first()?;
        let level = measured().map(|part| part.level).min().unwrap_or(first.level);
        let load_seconds = measured().map(|it| it.load_seconds).min().unwrap_or(first.load_seconds);
        let (mut gpus, mut errors) = (IndexMap::new(), Vec::new());
        for part in parts {
            add_new(&mut errors, &part.errors);
            for gpu in part.gpus {
                // By node too, so that no node is lost to another that reports the same UUID.
                match gpus.entry((gpu.node.clone(), gpu.uuid.clone())) {
                    Entry::Vacant(place) => _ = place.insert(gpu),
                    Entry::Occupied(place) => place.into_mut().join(gpu),
                }
            }
        }
        Some(Self { level, load_seconds, gpus: gpus.into_values().collect(), errors })
    }
}

impl GpuAudit {
    fn join(&mut self, other: Self) {
        self.checks.extend(other.checks);
        let value = |check: &Check| check.figure.as_ref().map_or(f64::MAX, |it| it.value);
        // A sick GPU stays sick although it was busy another time.
        let rank = |check: &Check| (check.name, check.status != Status::Failed, check.status);
        self.checks.sort_by(|a, b| rank(a).cmp(&rank(b)).then(value(a).total_cmp(&value(b))));
        self.checks.dedup_by_key(|check| check.name);
        other.toolkits.into_iter().for_each(|support| self.add_support(support));
    }

    /// Of several results for one toolkit and route, the worst counts.
    pub fn add_support(&mut self, support: Support) {
        let mut known = self.toolkits.iter_mut();
        match known.find(|it| (&it.toolkit, it.route) == (&support.toolkit, support.route)) {
            Some(known) if support.status < known.status => *known = support,
            Some(_) => {}
            None => self.toolkits.push(support),
        }
    }
}

impl CellResult {
    /// Keeps one run for each ending. An audit's checks hold what each GPU measured.
    pub fn keep_one_run_of_each_ending(&mut self) {
        let mut seen = HashSet::new();
        self.runs.retain(|it| seen.insert((it.status, it.problem.clone().map(|it| it.cause))));
    }
}
