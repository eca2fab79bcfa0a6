use cuprobe::{
    cuda::status::{
        Cause,
        Status::{self, *},
    },
    results::{
        Axis, CellResult, Expectation, Mode, Named, Results, Run, Shard,
        diff::{Threshold, compare},
        verdict::{Conclusion, Conclusion::*, judge},
    },
};

use super::sample::*;
use crate::support::Workspace;

const CELL: &str = "12.4 gcc-13 a";
const OTHER: &str = "13.0 gcc-13 b";

fn conclusion(cell: CellResult, edit: impl FnOnce(&mut Results)) -> Conclusion {
    let mut results = results([cell, ran(OTHER, [pass(H100), pass(A100)])]);
    edit(&mut results);
    judge(&results).conclusion
}

fn of(cell: CellResult) -> Conclusion {
    conclusion(cell, |_| ())
}

fn strictly(cell: CellResult) -> Conclusion {
    conclusion(cell, |it| it.request.strict = true)
}

fn refused() -> CellResult {
    unbuilt(CELL, Incompatible, "arch-removed")
}

#[test]
fn a_cell_has_the_status_of_its_worst_run_that_counts() {
    let skip = || ending(A100, Mode::Normal, Skipped, "needs-not-met");
    let too_new = |mode| ending(H100, mode, Incompatible, "ptx-too-new");
    let cases: [(Vec<Run>, Status, Option<&str>); 7] = [
        (vec![], Built, None),
        (vec![skip()], Skipped, Some("needs-not-met")),
        (vec![skip(), pass(H100)], Passed, None),
        (vec![pass(H100), skip()], Passed, None),
        (vec![pass(H100), too_new(Mode::Jit)], Passed, None),
        (vec![pass(A100), too_new(Mode::Normal)], Incompatible, Some("ptx-too-new")),
        (vec![too_new(Mode::Normal), crash(A100), pass(OTHER_H100)], Failed, Some("crash")),
    ];
    for (runs, status, cause) in cases {
        let cell = ran(CELL, runs);
        assert_eq!((cell.status, cell.problem.as_ref().map(|it| it.cause.name())), (status, cause));
    }
}

#[test]
fn without_a_rule_only_a_failure_counts_against_the_run() {
    assert_eq!([passed(CELL), built(CELL), refused()].map(of), [Holds; 3]);
    assert_eq!([failed(CELL), ran(CELL, [crash(H100)])].map(of), [DoesNotHold; 2]);
}

#[test]
fn an_error_wins_over_rules_and_failures_and_an_interruption_over_that() {
    let error = || expecting(unbuilt(CELL, Error, "download"), [rule(&[Error], &[])]);
    assert_eq!(of(error()), CouldNotFindOut);
    assert_eq!(conclusion(failed(CELL), |it| it.errors.push(problem("driver"))), CouldNotFindOut);
    assert_eq!(conclusion(error(), |it| it.partial = true), Interrupted);
}

#[test]
fn the_last_rule_counts_also_when_a_cell_newly_works() {
    let rules = || [rule(&[Passed], &[]), rule(&[Failed, Incompatible], &[])];
    let ruled = |cell| of(expecting(cell, rules()));
    assert_eq!([failed(CELL), refused(), passed(CELL)].map(ruled), [Holds, Holds, DoesNotHold]);
}

#[test]
fn only_a_rule_that_names_the_probe_judges_a_cell_skipped_for_its_needs() {
    let skipped = |cause, names_probe| {
        of(expecting(
            unbuilt(CELL, Skipped, cause),
            [Expectation { names_probe, ..rule(&[Passed], &[]) }],
        ))
    };
    assert_eq!(skipped("needs-not-met", false), Holds);
    assert_eq!(skipped("needs-not-met", true), DoesNotHold);
    assert_eq!(skipped("exit-77", false), DoesNotHold);
}

#[test]
fn built_meets_an_expected_pass_only_where_building_is_all_that_was_asked() {
    let cell = |status| expecting(built(CELL), [rule(&[status], &[])]);
    assert_eq!(of(cell(Passed)), DoesNotHold);
    assert_eq!(of(CellResult { build_only: true, ..cell(Passed) }), Holds);
    assert_eq!(conclusion(cell(Passed), |it| it.request.build_only = true), Holds);
    assert_eq!(conclusion(cell(Incompatible), |it| it.request.build_only = true), DoesNotHold);
}

#[test]
fn a_rule_about_one_gpu_excuses_no_other() {
    let on = |gpu, runs: [Run; 2]| of(expecting(ran(CELL, runs), [rule(&[Failed], &[gpu])]));
    for gpu in ["sm_80", "a100", "NVIDIA A100-SXM4-80GB", "*A1*"] {
        assert_eq!(on(gpu, [pass(H100), crash(A100)]), Holds, "{gpu}");
        assert_eq!(on(gpu, [crash(H100), crash(A100)]), DoesNotHold, "{gpu}");
        assert_eq!(on(gpu, [pass(H100), pass(A100)]), DoesNotHold, "{gpu}");
    }
    assert_eq!(on("A10", [pass(H100), crash(A100)]), DoesNotHold);
}

#[test]
fn a_pass_expected_on_a_gpu_needs_a_run_there() {
    let cells = [refused(), passed(CELL), ran(CELL, [pass(A100)])];
    let on_a100 = |cell| of(expecting(cell, [rule(&[Passed], &["sm_80"])]));
    assert_eq!(cells.map(on_a100), [DoesNotHold, DoesNotHold, Holds]);
}

#[test]
fn strict_wants_a_rule_for_each_hole_and_a_run_of_each_program() {
    assert_eq!(strictly(refused()), DoesNotHold);
    assert_eq!(strictly(expecting(refused(), [rule(&[Incompatible], &[])])), Holds);
    assert_eq!(strictly(expecting(built(CELL), [rule(&[Passed, Built], &[])])), DoesNotHold);
    assert_eq!(strictly(CellResult { build_only: true, ..built(CELL) }), Holds);
    let mut library = built(CELL);
    library.build.as_mut().unwrap().is_program = false;
    assert_eq!(strictly(library), Holds);
}

#[test]
fn strict_wants_each_check_that_can_apply() {
    let checked = |mode, code: &str, check: Option<Run>| {
        let mut results = results([ran(CELL, [pass(H100)].into_iter().chain(check))]);
        results.cells[0].code.push(code.parse().unwrap());
        results.request.checks = vec![mode];
        assert_eq!(judge(&results).conclusion, Holds);
        results.request.strict = true;
        judge(&results).conclusion
    };
    for mode in [Mode::Jit, Mode::Sanitize] {
        assert_eq!(checked(mode, "compute_90", Some(Run { mode, ..pass(H100) })), Holds);
        assert_eq!(checked(mode, "compute_90", None), DoesNotHold);
        assert_eq!(
            checked(mode, "compute_90", Some(ending(H100, mode, Skipped, "no"))),
            DoesNotHold
        );
    }
    let too_new = ending(H100, Mode::Jit, Incompatible, "ptx-too-new");
    assert_eq!(checked(Mode::Jit, "compute_90", Some(too_new)), DoesNotHold);
    assert_eq!(checked(Mode::Jit, "compute_100", None), Holds);
}

#[test]
fn a_baseline_forgives_the_same_failure_and_no_regression() {
    let against = |old, new| {
        let old = results([old, ran(OTHER, [pass(H100), pass(A100)])]);
        conclusion(new, |it| it.baseline = Some(compare(&old, it, Threshold::default())))
    };
    assert_eq!(against(failed(CELL), failed(CELL)), Holds);
    assert_eq!(against(unbuilt(CELL, Failed, "other"), failed(CELL)), DoesNotHold);
    assert_eq!(against(unbuilt(CELL, Error, "api-removed"), failed(CELL)), DoesNotHold);
    assert_eq!(against(passed(CELL), refused()), DoesNotHold);
    assert_eq!(against(failed(CELL), expecting(failed(CELL), [rule(&[Passed], &[])])), DoesNotHold);
}

#[test]
fn what_was_named_must_be_built_somewhere_or_be_covered() {
    let naming = |labels: &[&str], cell, edit: fn(&mut Results)| {
        conclusion(cell, |results| {
            let labels = labels.iter().map(|&label| label.into()).collect();
            results.request.named.push(Named { axis: Axis::Toolkit, name: "it".into(), labels });
            edit(results);
        })
    };
    assert_eq!(naming(&["12.4"], built(CELL), |_| ()), Holds);
    assert_eq!(naming(&["12.4"], refused(), |_| ()), DoesNotHold);
    assert_eq!(naming(&["12.4", "13.0"], refused(), |_| ()), Holds);
    assert_eq!(
        naming(&["12.4"], expecting(refused(), [rule(&[Incompatible], &[])]), |_| ()),
        Holds
    );
    let passed_over = expecting(unbuilt(CELL, Skipped, "needs-not-met"), [rule(&[Passed], &[])]);
    assert_eq!(naming(&["12.4"], passed_over, |_| ()), DoesNotHold);
    assert_eq!(naming(&["12.6"], built(CELL), |_| ()), DoesNotHold);
    assert_eq!(
        naming(&["12.6"], built(CELL), |it| it.request.excluded.push("12.6/g/a/v/p".into())),
        Holds
    );
    assert_eq!(naming(&["12.4"], refused(), |it| it.request.retry = true), Holds);
    assert_eq!(
        naming(&["12.4"], refused(), |it| it.request.shard = Some(Shard { index: 1, count: 2 })),
        Holds
    );
}

#[test]
fn a_run_that_proved_nothing_does_not_hold() {
    assert_eq!(judge(&results([])).conclusion, DoesNotHold);
    let mut unbuilt = results([refused()]);
    let named = |axis, name: &str| Named { axis, name: name.into(), labels: vec![name.into()] };
    unbuilt.request.named = vec![named(Axis::Toolkit, "12.4"), named(Axis::Host, "gcc-13")];
    let reasons = judge(&unbuilt).reasons.into_iter().map(|reason| reason.text);
    assert_eq!(Vec::from_iter(reasons), ["no cell was built"]);
    let no_image = ending(A100, Mode::Normal, Incompatible, "no-kernel-image");
    let verdict = judge(&results([ran(CELL, [pass(H100), no_image])]));
    assert_eq!(verdict.conclusion, DoesNotHold);
    assert!(verdict.reasons[0].text.contains("A100"), "{verdict:?}");
}

#[test]
fn a_retry_leaves_out_only_what_worked() {
    let mut results = results([passed("1 h a"), built("1 h b"), failed("1 h c"), refused()]);
    assert_eq!(results.worked(), ["1/h/90/default/a", "1/h/90/default/b"].into());
    results.partial = true;
    assert_eq!(results.worked(), ["1/h/90/default/a"].into());
}

#[test]
fn a_rule_with_a_cause_excuses_no_other_and_reports_give_its_reason() {
    let (cause, reason) = (vec![Cause::named("api-removed")], Some("not ported yet".to_owned()));
    let known = Expectation { cause, reason, ..rule(&[Failed, Passed], &[]) };
    let failing = |cause| expecting(unbuilt(CELL, Failed, cause), [known.clone()]);
    assert_eq!(of(expecting(passed(CELL), [known.clone()])), Holds);
    for (cause, exit) in [("api-removed", 0), ("unknown", 1)] {
        let workspace = Workspace::new();
        let results = results([failing(cause), ran(OTHER, [pass(H100), pass(A100)])]);
        workspace.write("r.json", serde_json::to_vec(&results).unwrap());
        let report = workspace.cuprobe(&["report", "r.json"]).exits(exit).stdout;
        let shown = workspace.cuprobe(&["show", &results.cells[0].id, "--results", "r.json"]);
        for text in [report, shown.stdout] {
            let is_excused = text.contains("as expected") && text.contains("not ported yet");
            let is_blamed = text.contains("failed by unknown, but expected by api-removed");
            assert_eq!((is_excused, is_blamed), (exit == 0, exit == 1), "{text}");
        }
    }
}

#[test]
fn an_expected_cause_on_one_gpu_hides_no_other_cause_on_another() {
    let wrong = ending(A100, Mode::Normal, Failed, "wrong-result");
    let crashes =
        |gpus| Expectation { cause: vec![Cause::named("crash")], ..rule(&[Failed], gpus) };
    let judged = |on_a100: &Run, rules: &[Expectation]| {
        of(expecting(ran(CELL, [crash(H100), on_a100.clone()]), rules.to_vec()))
    };
    assert_eq!(judged(&crash(A100), &[crashes(&[])]), Holds);
    assert_eq!(judged(&wrong, &[crashes(&[])]), DoesNotHold);
    assert_eq!(judged(&wrong, &[rule(&[Failed], &[]), crashes(&["H100"])]), Holds);
}
