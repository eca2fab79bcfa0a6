//! What changed between two audits. A GPU is compared with itself, by UUID.

use std::collections::HashMap;

use super::{Change, Comparison, Kind, Threshold};
use crate::{
    cuda::status::Status,
    results::{
        Results,
        audit::{Check, GpuAudit, Item, OUTLIER_MARGIN, Topic},
    },
};

/// Each figure comes from one process, so the threshold is at least the fleet's margin.
pub fn compare(old: &Results, new: &Results, threshold: Threshold) -> Comparison {
    let threshold = threshold.0.max(OUTLIER_MARGIN);
    let mut found = Comparison { started: old.started.clone(), threshold, ..Default::default() };
    let load_seconds = |results: &Results| results.audit.as_ref().map(|audit| audit.load_seconds);
    let is_load_alike = load_seconds(old) == load_seconds(new);
    let mut unmatched: HashMap<&str, &GpuAudit> =
        old.audited_gpus().iter().map(|gpu| (&*gpu.uuid, gpu)).collect();
    for gpu in new.audited_gpus() {
        match unmatched.remove(&*gpu.uuid) {
            Some(before) => found.of_gpu(before, gpu, is_load_alike),
            None => found.note(Kind::NotCompared, gpu, "the baseline has no audit of this GPU"),
        }
    }
    // A node that is dead leaves no audit, so that this is all that shows it.
    for gpu in old.audited_gpus().iter().filter(|gpu| unmatched.contains_key(&*gpu.uuid)) {
        match new.request.gpus_named {
            true => found.note(Kind::NotCompared, gpu, "only the baseline has this GPU"),
            false => found.note(Kind::GpuVanished, gpu, &gpu.uuid),
        }
    }
    found.changes.sort_by_key(|change| change.kind);
    found
}

fn classify(old: Status, new: Status) -> Option<Kind> {
    match (old, new) {
        _ if old == new => None,
        (Status::Passed, _) => Some(Kind::NoLongerPasses),
        (_, Status::Failed) => Some(Kind::NewFailure),
        (Status::Failed | Status::Incompatible, Status::Passed) => Some(Kind::NowWorks),
        _ => Some(Kind::ChangedStatus),
    }
}

impl Comparison {
    fn note(&mut self, kind: Kind, gpu: &GpuAudit, what: &str) {
        let (detail, gpu) = (format!("{}: {what}", gpu.place()), Some(gpu.uuid.clone()));
        self.changes.push(Change { kind, cell: None, gpu, detail, timing: None });
    }

    fn of_gpu(&mut self, old: &GpuAudit, new: &GpuAudit, is_load_alike: bool) {
        self.gpus += 1;
        for check in &new.checks {
            let Some(before) = old.check(check.name) else { continue };
            if let Some(kind) = classify(before.status, check.status) {
                // What may be tried depends on `--gpu` and on who else uses the machine.
                let was_not_tried = check.status == Status::Skipped && check.figure.is_none();
                let what = format!("{}: {} → {}", check.name, before.status, check.status);
                self.note(if was_not_tried { Kind::NotCompared } else { kind }, new, &what);
            } else if check.name == Topic::Load && !is_load_alike {
                self.note(Kind::NotCompared, new, "load: the baseline held it for another time");
            } else {
                self.of_figure(new, before, check);
            }
        }
        for now in &new.toolkits {
            let mut earlier = old.toolkits.iter();
            let before = earlier.find(|it| it.toolkit == now.toolkit && it.route == now.route);
            let Some(before) = before.map(|it| it.status) else { continue };
            if let Some(kind) = classify(before, now.status) {
                let what =
                    format!("CUDA {} ({}): {before} → {}", now.toolkit, now.route, now.status);
                self.note(kind, new, &what);
            }
        }
        for (item, now) in &new.inventory {
            if let Some(before) = old.inventory.get(item).filter(|&before| before != now) {
                let is_driver = matches!(item, Item::Driver | Item::Cuda);
                let kind = if is_driver { Kind::ChangedDriver } else { Kind::ChangedSetting };
                self.note(kind, new, &format!("{item}: {before} → {now}"));
            }
        }
    }

    fn of_figure(&mut self, gpu: &GpuAudit, old: &Check, new: &Check) {
        let is_judged = new.name.is_compared() && new.status != Status::Skipped;
        let figures = old.figure.as_ref().zip(new.figure.as_ref());
        let Some((before, now)) = figures.filter(|_| is_judged) else { return };
        self.timings += 1;
        let change = now.value / before.value - 1.0;
        if change.abs() > self.threshold {
            let what = format!("{}: {before} → {now} ({:+.1}%)", new.name, change * 100.0);
            self.note(if change < 0.0 { Kind::Slower } else { Kind::Faster }, gpu, &what);
        }
    }
}
