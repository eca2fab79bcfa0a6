//! Joins shards, runs on other GPUs and retries into the results of one run.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::{IndexMap, map::Entry};

use super::{
    CellResult, Request, Results, Tool,
    audit::Audit,
    diff::{Change, Comparison},
    retry::{Models, Retry},
};
use crate::cuda::status::Status;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MergeError {
    #[error("there are no results to merge")]
    Nothing,
    #[error("shard {index}/{count} is missing: pass the results of every shard, each once")]
    MissingShard { index: u32, count: u32 },
    #[error("the shards come from different matrices, profiles or axis flags")]
    DifferentMatrices,
    #[error("the label {label:?} stands for two different compilers: {first} and {second}")]
    DifferentCompilers { label: String, first: String, second: String },
    #[error("the results were built from different versions of {0:?}")]
    DifferentSources(String),
    #[error("the results hold the cell {0:?} under different `expect` rules")]
    DifferentRules(String),
    #[error(
        "the results come from different versions of {0:?}, so together they prove neither: `strict` needs a whole new run"
    )]
    MixedUnderStrict(String),
    #[error(
        "only some of these results were compared with the baseline: give `report` that --baseline"
    )]
    PartlyCompared,
    #[error("the retry of {0} is older than the results that it should repeat")]
    StaleRetry(String),
    #[error("an audit merges only with other audits")]
    AuditAndRun,
}

/// By id.
type Cells = IndexMap<String, CellResult>;

/// Retries replace what they ran again, in the order in which they were made. Where other results
/// overlap, the worse one counts.
pub fn merge(mut parts: Vec<Results>) -> Result<Results, MergeError> {
    check_shards(&parts)?;
    let audit = take_audits(&mut parts)?;
    put_in_order(&mut parts)?;
    let partial = is_still_partial(&parts)?;
    let is_one_run = parts.iter().filter(|part| !part.request.retry).count() == 1;
    let mut parts = parts.into_iter();
    let mut merged = parts.next().ok_or(MergeError::Nothing)?;
    let mut cells = take_cells(&mut merged);
    let mut gpus: IndexMap<_, _> = merged.gpus.drain(..).map(|it| (it.uuid.clone(), it)).collect();
    (merged.request.shard, merged.partial) = (None, partial);
    for mut part in parts {
        let is_retry = part.request.retry;
        join_tools(&mut merged.toolkits, &part.toolkits)?;
        join_tools(&mut merged.hosts, &part.hosts)?;
        add_new(&mut merged.tools, &part.tools);
        join_requests(&mut merged.request, &part.request)?;
        let added = take_cells(&mut part);
        // A retry that took every program to its GPUs has outlived the fault of the one machine
        // that it repeats.
        if is_retry
            && is_one_run
            && !part.partial
            && !part.gpus.is_empty()
            && cells.iter().all(|(id, cell)| added.contains_key(id) || !merged.lacks_run(cell))
        {
            merged.errors.clear();
        }
        add_new(&mut merged.errors, &part.errors);
        gpus.extend(part.gpus.drain(..).map(|gpu| (gpu.uuid.clone(), gpu)));
        merged.seconds += part.seconds;
        merged.started = merged.started.min(part.started);
        let known = gpus.values().filter(|_| is_retry);
        let models: &Models = &known.map(|gpu| (&gpu.uuid, &gpu.model)).collect();
        if is_retry && let Some(baseline) = &mut merged.baseline {
            let is_settled = |change: &Change| is_settled(change, &cells, &added, models);
            let seems_cured = |change: &Change| {
                let again = change.cell.as_ref().and_then(|id| added.get(id));
                is_settled(change) && again.is_some_and(|cell| !cell.went_wrong())
            };
            if part.baseline.is_some() {
                baseline.changes.retain(|change| !is_settled(change));
            } else if baseline.regressions().any(seems_cured) {
                return Err(MergeError::PartlyCompared);
            }
        }
        join_baselines(&mut merged.baseline, part.baseline, &cells, &added, is_retry);
        for (id, cell) in added {
            match cells.entry(id) {
                Entry::Vacant(place) => _ = place.insert(cell),
                Entry::Occupied(mut place) if is_retry => {
                    let outcome = Retry { earlier: place.get(), again: &cell, models }.outcome();
                    place.insert(outcome);
                }
                Entry::Occupied(place) => join_cells(place.into_mut(), cell)?,
            }
        }
        if audit.is_some() {
            cells.values_mut().for_each(CellResult::keep_one_run_of_each_ending);
        }
    }
    merged.cells = cells.into_values().collect();
    merged.gpus = gpus.into_values().collect();
    // An audit is of machines, whatever folder it was started in.
    merged.request.mixed.retain(|_| audit.is_none());
    if let Some(what) = merged.request.mixed.first().filter(|_| merged.request.strict) {
        return Err(MergeError::MixedUnderStrict(what.clone()));
    }
    let mut baseline = merged.baseline.take();
    baseline.iter_mut().for_each(|baseline| baseline.conclude(&merged));
    Ok(Results { audit, baseline, ..merged })
}

/// A retry comes after what began before it, and replaces nothing later.
fn put_in_order(parts: &mut [Results]) -> Result<(), MergeError> {
    let retries = parts.iter().filter(|part| part.request.retry);
    let retries: Vec<String> = retries.map(|retry| retry.started.clone()).collect();
    parts.sort_by_cached_key(|part| {
        let retries_before = retries.iter().filter(|&started| *started < part.started).count();
        (retries_before, part.request.retry)
    });
    match parts.first() {
        Some(first) if first.request.retry && retries.len() < parts.len() => {
            Err(MergeError::StaleRetry(first.started.clone()))
        }
        _ => Ok(()),
    }
}

fn is_still_partial(parts: &[Results]) -> Result<bool, MergeError> {
    let is_gated = parts.iter().any(|part| part.baseline.is_some());
    let mut partial = false;
    for part in parts.iter().filter(|part| part.partial) {
        if !part.is_finished_by(parts) {
            partial = true;
        } else if is_gated && part.baseline.is_none() {
            // A run is compared at its end, so the cells that it finished would escape the gate.
            return Err(MergeError::PartlyCompared);
        }
    }
    Ok(partial)
}

fn is_settled(change: &Change, cells: &Cells, retried: &Cells, models: &Models) -> bool {
    let Some(again) = change.cell.as_ref().and_then(|id| retried.get(id)) else { return false };
    cells.get(&again.id).is_none_or(|earlier| Retry { earlier, again, models }.settles(change))
}

/// An audit's verdict leaves cells out, so it would hide a run's failures.
fn take_audits(parts: &mut [Results]) -> Result<Option<Audit>, MergeError> {
    let has_run = parts.iter().any(|part| part.audit.is_none() && !part.cells.is_empty());
    let audit = Audit::join(parts.iter_mut().filter_map(|part| part.audit.take()).collect());
    if has_run && audit.is_some() { Err(MergeError::AuditAndRun) } else { Ok(audit) }
}

/// The cells, each now knowing for itself whether only building was asked of it.
fn take_cells(part: &mut Results) -> Cells {
    let mut cells = std::mem::take(&mut part.cells);
    cells.iter_mut().for_each(|cell| cell.build_only |= part.request.build_only);
    cells.into_iter().map(|cell| (cell.id.clone(), cell)).collect()
}

/// Several machines may each have run all shards, so every shard must come equally often.
fn check_shards(parts: &[Results]) -> Result<(), MergeError> {
    let requests = parts.iter().map(|part| &part.request).filter(|request| !request.retry);
    let mut splits: BTreeMap<u32, HashMap<u32, usize>> = BTreeMap::new();
    let mut matrices = HashSet::new();
    for request in requests {
        let Some(shard) = request.shard else { continue };
        *splits.entry(shard.count).or_default().entry(shard.index).or_default() += 1;
        // Other values on an axis move the cuts, so that cells would fall between the shards.
        let labels: Vec<_> = request.named.iter().map(|named| &named.labels).collect();
        matrices.insert((&request.matrix, &request.profile, labels));
    }
    for (count, copies) in splits {
        if let Some(index) = (1..=count).find(|index| copies.get(index) < copies.values().max()) {
            return Err(MergeError::MissingShard { index, count });
        }
    }
    if matrices.len() > 1 { Err(MergeError::DifferentMatrices) } else { Ok(()) }
}

fn join_tools(known: &mut Vec<Tool>, tools: &[Tool]) -> Result<(), MergeError> {
    let describe = |tool: &Tool| format!("{} {} ({:.12})", tool.name, tool.version, tool.hash);
    for tool in tools {
        match known.iter().find(|other| other.label == tool.label) {
            None => known.push(tool.clone()),
            Some(other) if other.is_same_as(tool) => {}
            Some(other) => {
                let (label, first, second) = (tool.label.clone(), describe(other), describe(tool));
                return Err(MergeError::DifferentCompilers { label, first, second });
            }
        }
    }
    Ok(())
}

fn join_requests(merged: &mut Request, other: &Request) -> Result<(), MergeError> {
    for (path, hash) in &other.sources {
        let before = merged.sources.insert(path.clone(), hash.clone());
        if before.is_some_and(|before| before != *hash) {
            // Mending a source is a common reason for a retry.
            if !other.retry {
                return Err(MergeError::DifferentSources(path.clone()));
            }
            merged.mixed.insert(path.clone());
        }
    }
    for (what, one, another) in [
        ("the matrix", &merged.matrix, &other.matrix),
        ("the checkout", &merged.commit, &other.commit),
    ] {
        if one.is_some() && another.is_some() && one != another {
            merged.mixed.insert(what.to_owned());
        }
    }
    merged.mixed.extend(other.mixed.iter().cloned());
    merged.strict |= other.strict;
    merged.locked &= other.locked;
    merged.uncommitted |= other.uncommitted;
    merged.build_only &= other.build_only;
    add_new(&mut merged.checks, &other.checks);
    add_new(&mut merged.named, &other.named);
    if !other.retry {
        merged.planned = None;
        merged.idle_rules.retain(|line| other.idle_rules.contains(line));
        merged.gpus_named &= other.gpus_named;
        merged.overridden.retain(|axis| other.overridden.contains(axis));
    }
    merged.excluded.extend_from_slice(&other.excluded);
    merged.excluded.sort();
    merged.excluded.dedup();
    Ok(())
}

/// Neither side's baseline forgives what failed on the other, unless a retry replaces that.
fn join_baselines(
    merged: &mut Option<Comparison>,
    mut other: Option<Comparison>,
    cells: &Cells,
    added: &Cells,
    is_retry: bool,
) {
    let is_to_blame = |id: &String, cells: &Cells, baseline: &Option<Comparison>| {
        cells.get(id).is_some_and(|cell| cell.status == Status::Failed)
            && baseline.as_ref().is_none_or(|it| !it.forgiven.contains(id))
    };
    if let Some(other) = other.as_mut().filter(|_| !is_retry) {
        other.forgiven.retain(|id| !is_to_blame(id, cells, merged));
    }
    if let Some(merged) = merged {
        for id in added.keys().filter(|id| is_to_blame(id, added, &other)) {
            merged.forgiven.remove(id);
        }
    }
    let Some(other) = other else { return };
    let Some(merged) = merged else { return *merged = Some(other) };
    if !is_retry {
        merged.cells += other.cells;
        merged.gpus += other.gpus;
        merged.timings += other.timings;
    }
    let (of_cells, of_run): (Vec<_>, Vec<_>) =
        other.changes.into_iter().partition(|it| it.cell.is_some());
    add_new(&mut merged.changes, &of_run);
    merged.changes.extend(of_cells);
    merged.forgiven.extend(other.forgiven);
    if let Some(absent) = other.absent {
        merged.absent.get_or_insert_default().add(absent);
    }
}

pub(super) fn add_new<T: Clone + PartialEq>(known: &mut Vec<T>, items: &[T]) {
    for item in items {
        if !known.contains(item) {
            known.push(item.clone());
        }
    }
}

fn join_cells(cell: &mut CellResult, mut other: CellResult) -> Result<(), MergeError> {
    if cell.expect != other.expect {
        return Err(MergeError::DifferentRules(other.id));
    }
    cell.build_only &= other.build_only;
    cell.add_prediction(other.predicted.take());
    if cell.was_built() && other.was_built() {
        for run in other.runs {
            if !cell.runs.contains(&run) {
                cell.add_run(run);
            }
        }
        // A job that was lost has left an error, and no run that shows it.
        if other.status < cell.status.min(Status::Passed) {
            (cell.status, cell.problem) = (other.status, other.problem);
        }
    } else if other.status < cell.status {
        let (build_only, predicted) = (cell.build_only, cell.predicted.take());
        *cell = CellResult { build_only, predicted, ..other };
    }
    Ok(())
}
