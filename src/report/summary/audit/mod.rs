//! What the report of an audit says, of one GPU or of thousands.

mod findings;
mod tables;

use std::collections::BTreeSet;

use super::{RECORD, Tally, banner, changes, notices, record, sections};
use crate::{
    cuda::status::Status,
    report::{
        document::{Banner, Document, Span, Tone},
        text::{count, minute, some_of},
    },
    results::{
        Results,
        audit::{Audit, Fleet, GpuAudit},
        verdict::{Conclusion, Verdict},
    },
};

pub fn of_audit(results: &Results, audit: &Audit, verdict: &Verdict) -> Document {
    let fleet = Fleet::of(audit);
    let mut toolkits = tables::toolkits(audit);
    toolkits.extend(findings::refusals(audit));
    Document {
        title: Some(Tone::Strong.say("cuprobe audit")),
        subtitle: Some(Tone::Quiet.say(subtitle(results, audit))),
        notices: notices(results),
        verdict: Some(Banner {
            headline: headline(verdict),
            tally: tally(audit).in_words(),
            ..banner(results, verdict)
        }),
        sections: sections([
            ("nodes", "Nodes", tables::nodes(audit, &fleet)),
            ("findings", "Findings", findings::faults(audit)),
            ("outliers", "Worse than like GPUs", findings::outliers(audit, &fleet)),
            ("drift", "Drift", findings::drift(&fleet)),
            ("changes", "Against the baseline", changes::blocks(results)),
            ("checks", "Checks", tables::checks(&fleet)),
            ("toolkits", "Toolkits", toolkits),
            ("inventory", "Inventory", tables::inventory(&fleet)),
            (RECORD, "Record", record::blocks(results)),
        ]),
    }
}

/// Only which toolkits' programs run where.
pub fn support_table(results: &Results, audit: &Audit) -> Document {
    let sections = sections([("toolkits", "", tables::toolkits(audit))]);
    Document { notices: notices(results), sections, ..Default::default() }
}

pub(super) fn tally(audit: &Audit) -> Tally {
    let mut tally = Tally::default();
    audit.gpus.iter().flat_map(|gpu| &gpu.checks).for_each(|check| tally.add(check.status));
    audit.errors.iter().for_each(|_| tally.add(Status::Error));
    tally
}

fn headline(verdict: &Verdict) -> Span {
    let has_faults = verdict.reasons.iter().any(|it| it.conclusion == Conclusion::DoesNotHold);
    match verdict.conclusion {
        Conclusion::Holds => Span::marked(Status::Passed, "The audit found no fault."),
        Conclusion::DoesNotHold => Span::marked(Status::Failed, "The audit found faults."),
        Conclusion::CouldNotFindOut if has_faults => {
            Span::marked(Status::Error, "The audit found faults, and could not check everything.")
        }
        Conclusion::CouldNotFindOut => Span::marked(Status::Error, "Could not find out."),
        Conclusion::Interrupted => Span::marked(Status::Error, "Interrupted."),
    }
}

fn subtitle(results: &Results, audit: &Audit) -> String {
    let of_errors = audit.errors.iter().map(|error| &error.node);
    let nodes: BTreeSet<_> = audit.gpus.iter().map(|gpu| &gpu.node).chain(of_errors).collect();
    format!(
        "{} on {} · {}, with {} s of load · {}",
        count(audit.gpus.len(), "GPU"),
        count(nodes.len(), "node"),
        audit.level,
        audit.load_seconds,
        minute(&results.started)
    )
}

/// By node, so that a node's many GPUs do not crowd other nodes out.
fn places(gpus: &[&GpuAudit]) -> String {
    let place = |gpus: &[&GpuAudit]| match gpus {
        [gpu] => gpu.place(),
        _ => format!("{} ({} GPUs)", gpus[0].node, gpus.len()),
    };
    some_of(Vec::from_iter(gpus.chunk_by(|a, b| a.node == b.node).map(place)).iter(), 8)
}
