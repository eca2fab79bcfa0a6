//! JUnit XML. It is red exactly when the run does not hold, and only what ran is a pass.

mod audit;

use std::time::Duration;

use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::text::{excerpt, one_line, some_of, visible};
use crate::{
    cuda::status::Status,
    results::{
        CellResult, Results,
        diff::{Change, Comparison},
        verdict::{Conclusion, Reason, Verdict},
    },
};

/// GitLab refuses a file of more than 30 MB.
const BYTES_FOR_LOGS: usize = 8 << 20;
const MOST_CULPRITS: usize = 100;

pub fn render(results: &Results, verdict: &Verdict) -> String {
    let mut report = Report::new("cuprobe");
    report.time = Duration::try_from_secs_f64(results.seconds).ok();
    let of_run = Some(whole_run(results, verdict)).filter(|suite| suite.tests > 0);
    let others = match &results.audit {
        Some(audit) => audit::suites(audit),
        None => cell_suites(results, verdict),
    };
    report.add_test_suites(of_run.into_iter().chain(others).map(fit_for_readers));
    // Jenkins's schema allows `skipped` on each suite, and not on the root.
    let on_root = format!(" skipped=\"{}\"", report.skipped);
    report.to_string().expect("XML is written to memory").replacen(&on_root, "", 1)
}

/// GitLab shows an element's text and never its `message`, and GitHub's `test-reporter` takes a
/// missing time for NaN.
fn fit_for_readers(mut suite: TestSuite) -> TestSuite {
    let mut total = Duration::ZERO;
    for case in &mut suite.test_cases {
        total = total.saturating_add(*case.time.get_or_insert_default());
        if let TestCaseStatus::NonSuccess { message, description: text @ None, .. }
        | TestCaseStatus::Skipped { message, description: text @ None, .. } = &mut case.status
        {
            text.clone_from(message);
        }
    }
    suite.time = Some(total);
    suite
}

fn cell_suites(results: &Results, verdict: &Verdict) -> Vec<TestSuite> {
    let reasons_by_cell = verdict.by_cell(results.cells.len());
    let changes = results.baseline.as_ref().map(Comparison::by_cell).unwrap_or_default();
    let blamed = reasons_by_cell.iter().filter(|reasons| !reasons.is_empty()).count();
    let log_limit = (BYTES_FOR_LOGS / blamed.max(1)).min(16 << 10);
    let mut suites: IndexMap<String, TestSuite> = IndexMap::new();
    for (cell, reasons) in results.cells.iter().zip(reasons_by_cell) {
        let status = match reasons.first() {
            Some(gravest) => {
                let changes = changes.get(cell.id.as_str()).map_or(&[][..], Vec::as_slice);
                let mut status = objection(gravest);
                status.set_message(one_line(&format!("{}{}", gravest.text, why(cell))));
                status.set_type(one_line(
                    cell.problem.as_ref().map_or("verdict", |it| it.cause.name()),
                ));
                status.set_description(
                    visible(&details(cell, &reasons, changes, log_limit)).as_ref(),
                );
                status
            }
            None if cell.status == Status::Passed => TestCaseStatus::success(),
            None => {
                let not_run = if cell.status == Status::Built { ", and not run" } else { "" };
                let mut status = TestCaseStatus::skipped();
                status.set_message(one_line(&format!("{}{not_run}{}", cell.status, why(cell))));
                status
            }
        };
        let group = one_line(&format!("{}/{}", cell.labels.toolkit, cell.labels.host));
        let mut case = TestCase::new(one_line(&cell.id), status);
        // Jenkins would take what stands before a dot for a package.
        case.set_classname(group.replace('.', "_"));
        case.time = cell.build.as_ref().and_then(|it| Duration::try_from_secs_f64(it.seconds).ok());
        suites.entry(group).or_insert_with_key(|name| TestSuite::new(name)).add_test_case(case);
    }
    suites.into_values().collect()
}

/// A case for each reason that names no cell.
fn whole_run(results: &Results, verdict: &Verdict) -> TestSuite {
    let mut suite = TestSuite::new("verdict");
    for reason in verdict.reasons.iter().filter(|reason| reason.cells.is_empty()) {
        let mut case = TestCase::new(one_line(&reason.text), objection(reason));
        case.status.set_message(one_line(&reason.text));
        let regressions = results.baseline.iter().flat_map(Comparison::regressions);
        let culprits: Vec<String> = regressions
            .filter(|change| change.kind.objection() == reason.text)
            .map(|it| {
                it.cell.as_ref().map_or(it.detail.clone(), |id| format!("{id} {}", it.detail))
            })
            .collect();
        if !culprits.is_empty() {
            case.status.set_description(visible(&some_of(culprits.iter(), MOST_CULPRITS)).as_ref());
        }
        case.set_classname("verdict");
        suite.add_test_case(case);
    }
    suite
}

fn objection(reason: &Reason) -> TestCaseStatus {
    TestCaseStatus::non_success(match reason.conclusion {
        Conclusion::DoesNotHold => NonSuccessKind::Failure,
        _ => NonSuccessKind::Error,
    })
}

fn why(cell: &CellResult) -> String {
    cell.problem.as_ref().map(|problem| format!(": {}", problem.message)).unwrap_or_default()
}

fn details(cell: &CellResult, reasons: &[&Reason], changes: &[&Change], limit: usize) -> String {
    let mut lines: Vec<String> = reasons.iter().map(|reason| reason.text.clone()).collect();
    lines.extend(changes.iter().map(|change| change.detail.clone()));
    if let Some(problem) = &cell.problem {
        lines.push(format!("{} at {}: {}", problem.cause, problem.stage, problem.message));
        lines.extend(problem.fix.iter().map(|fix| format!("fix: {fix}")));
    }
    let decisive = cell.problem.as_ref().map(|problem| problem.message.as_str());
    lines.push(excerpt(&cell.full_log(), decisive, limit).into_owned());
    lines.join("\n")
}
