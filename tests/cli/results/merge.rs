use cuprobe::{
    cuda::status::Status,
    report::{Format, render},
    results::{
        Axis, CellResult, MergeError, Named, Predicted, Results, Run, Shard,
        diff::{Kind, Threshold, compare},
        digest_of_ids, merge,
        verdict::{Conclusion, judge},
    },
};

use super::sample::*;

const CELL: &str = "12.4 gcc-13 a";

fn shard(index: u32, cell: CellResult) -> Results {
    let mut results = results([cell]);
    results.request.shard = Some(Shard { index, count: 2 });
    results
}

fn retry(cell: CellResult) -> Results {
    let mut results = results([cell]);
    results.request.retry = true;
    results
}

fn gated(old: &Results, new: Results) -> Results {
    Results { baseline: Some(compare(old, &new, Threshold::default())), ..new }
}

fn conclusion<const N: usize>(parts: [Results; N]) -> Conclusion {
    judge(&merge(parts.into()).unwrap()).conclusion
}

#[test]
fn every_shard_must_be_there() {
    let (first, second) = (|| shard(1, passed(CELL)), || shard(2, passed("1 h b")));
    let merged = merge(vec![second(), first()]).unwrap();
    assert_eq!((merged.cells.len(), merged.gpus.len(), merged.request.shard), (2, 1, None));
    let missing = Err(MergeError::MissingShard { index: 2, count: 2 });
    assert_eq!(merge(vec![first()]), missing);
    assert_eq!(merge(vec![first(), second(), shard(1, ran(CELL, [pass(A100)]))]), missing);
    assert!(merge(vec![first(), Results { partial: true, ..second() }]).unwrap().partial);
}

#[test]
fn what_does_not_belong_together_is_refused() {
    let refusal = |edit: fn(&mut Results, &str)| {
        let mut parts = vec![shard(1, passed(CELL)), shard(2, passed("1 h b"))];
        parts
            .iter_mut()
            .zip(["12.4.99", "12.4.131"])
            .for_each(|(part, version)| edit(part, version));
        merge(parts).unwrap_err().to_string()
    };
    assert!(
        refusal(|it, version| it.toolkits.push(nvcc("12.4", version)))
            .contains("two different compilers")
    );
    assert!(
        refusal(|it, text| it.request.matrix = Some(text.into())).contains("different matrices")
    );
    assert!(
        refusal(|it, hash| _ = it.request.sources.insert("a.cu".into(), hash.into()))
            .contains("a.cu")
    );
    let with_flag = |part: &mut Results, label: &str| {
        let labels = vec![label.into()];
        part.request.named.push(Named { axis: Axis::Toolkit, name: label.into(), labels });
    };
    assert!(refusal(with_flag).contains("axis flags"));
    let excused = results([expecting(failed(CELL), [rule(&[Status::Failed], &[])])]);
    let merged = merge(vec![excused, results([failed(CELL)])]);
    assert!(matches!(merged, Err(MergeError::DifferentRules(_))));
}

#[test]
fn the_worse_of_two_machines_counts_in_either_order() {
    let cases = [
        (ran(CELL, [crash(A100)]), Status::Failed),
        (ran(CELL, [crash(H100)]), Status::Failed),
        (unbuilt(CELL, Status::Error, "download"), Status::Error),
        (CellResult { status: Status::Error, ..ran(CELL, [pass(A100)]) }, Status::Error),
        (built(CELL), Status::Passed),
    ];
    for (other, status) in cases {
        let mut parts = vec![results([passed(CELL)]), results([other])];
        assert_eq!(merge(parts.clone()).unwrap().cells[0].status, status);
        parts.reverse();
        assert_eq!(merge(parts).unwrap().cells[0].status, status);
    }
}

#[test]
fn a_retry_replaces_only_what_it_ran_again() {
    let after =
        |earlier, again| merge(vec![retry(again), results([earlier])]).unwrap().cells[0].status;
    assert_eq!(after(failed(CELL), passed(CELL)), Status::Passed);
    assert_eq!(after(ran(CELL, [crash(OTHER_H100)]), passed(CELL)), Status::Passed);
    assert_eq!(after(ran(CELL, [crash(A100)]), passed(CELL)), Status::Failed);
    assert_eq!(after(ran(CELL, [pass(H100), crash(OTHER_H100)]), passed(CELL)), Status::Failed);
    assert_eq!(after(ran(CELL, [crash(H100)]), built(CELL)), Status::Failed);
}

#[test]
fn one_machine_s_baseline_forgives_no_failure_of_another() {
    let mut known = results([ran(CELL, [crash(H100)])]);
    known.baseline = Some(compare(&known, &known, Threshold::default()));
    let other = results([ran(CELL, [crash(A100)])]);
    assert_eq!(known.baseline.as_ref().unwrap().forgiven.len(), 1);
    assert!(merge(vec![other, known]).unwrap().baseline.unwrap().forgiven.is_empty());
}

#[test]
fn regressions_survive_a_merge_until_a_retry_clears_them() {
    let old = results([timed(CELL, timing(100.0, 0.0)), passed("1 h b")]);
    let gated = |new| gated(&old, new);
    let mut parts =
        vec![gated(shard(1, passed("1 h b"))), gated(shard(2, timed(CELL, timing(120.0, 0.0))))];
    assert_eq!(judge(&merge(parts.clone()).unwrap()).conclusion, Conclusion::DoesNotHold);
    parts.push(gated(retry(timed(CELL, timing(100.0, 0.0)))));
    assert_eq!(judge(&merge(parts).unwrap()).conclusion, Conclusion::Holds);
}

#[test]
fn a_retry_clears_no_regression_that_it_did_not_try_again() {
    let on = |gpu, us| Run { timings: vec![timing(us, 0.0)], ..pass(gpu) };
    let old = results([ran(CELL, [on(H100, 100.0), on(A100, 100.0)])]);
    let after =
        |first, again| conclusion([gated(&old, results([first])), gated(&old, retry(again))]);
    let slow = || ran(CELL, [on(H100, 100.0), on(A100, 120.0)]);
    let only_built = || CellResult { build_only: true, ..built(CELL) };
    let shared = ran(CELL, [Run { contended: true, ..on(A100, 120.0) }]);
    for again in [ran(CELL, [on(H100, 100.0)]), only_built(), shared] {
        assert_eq!(after(slow(), again), Conclusion::DoesNotHold);
    }
    assert_eq!(after(slow(), ran(CELL, [on(A100, 100.0)])), Conclusion::Holds);
    let old = results([built(CELL)]);
    let parts = [gated(&old, results([failed(CELL)])), gated(&old, retry(only_built()))];
    assert_eq!(conclusion(parts), Conclusion::DoesNotHold);
}

#[test]
fn what_every_shard_lacks_has_vanished() {
    let regressions = |old: Results| {
        let parts = [shard(1, passed(CELL)), shard(2, passed("1 h b"))].map(|it| gated(&old, it));
        assert!(parts.iter().all(|part| judge(part).conclusion == Conclusion::Holds));
        let stored = serde_json::to_string(&parts).unwrap();
        let baseline = merge(serde_json::from_str(&stored).unwrap()).unwrap().baseline.unwrap();
        Vec::from_iter(baseline.regressions().map(|change| change.kind))
    };
    assert_eq!(regressions(results([passed(CELL), passed("1 h b")])), []);
    let more = results([passed(CELL), passed("1 h b"), ran("1 h c", [pass(A100)])]);
    assert_eq!(regressions(more), [Kind::CellVanished, Kind::GpuVanished]);
}

#[test]
fn a_missing_gpu_is_made_good_only_by_a_retry_of_every_program() {
    let first =
        || Results { errors: vec![problem("no-gpu")], ..results([CELL, "1 h b"].map(built)) };
    assert_eq!(conclusion([first(), retry(passed(CELL))]), Conclusion::CouldNotFindOut);
    assert_eq!(
        conclusion([first(), retry(passed(CELL)), retry(passed("1 h b"))]),
        Conclusion::Holds
    );
}

/// Results of a plan with two cells.
fn of_two(mut results: Results, partial: bool) -> Results {
    results.request.planned = Some(digest_of_ids([CELL, "1 h b"].map(|place| built(place).id)));
    Results { partial, ..results }
}

#[test]
fn an_interrupted_run_is_whole_once_a_retry_has_finished_all_that_it_lacked() {
    let first = || of_two(results([passed(CELL)]), true);
    let rest = || of_two(retry(passed("1 h b")), false);
    assert_eq!(conclusion([rest(), first()]), Conclusion::Holds);
    assert_eq!(conclusion([first(), of_two(rest(), true), rest()]), Conclusion::Holds);
    assert_eq!(
        conclusion([first(), of_two(retry(failed("1 h b")), false)]),
        Conclusion::DoesNotHold
    );
    for too_little in [
        of_two(rest(), true),
        of_two(retry(passed(CELL)), false),
        of_two(retry(built("1 h b")), false),
        of_two(retry(ran("1 h b", [pass(A100)])), false),
        retry(passed("1 h b")),
    ] {
        assert_eq!(conclusion([first(), too_little]), Conclusion::Interrupted);
    }
    let compared = gated(&results([passed(CELL)]), rest());
    assert_eq!(merge(vec![first(), compared]), Err(MergeError::PartlyCompared));
    let other_shard = gated(&results([passed(CELL)]), results([passed("1 h c")]));
    assert_eq!(merge(vec![first(), rest(), other_shard]), Err(MergeError::PartlyCompared));
}

#[test]
fn results_of_different_versions_say_so_and_prove_no_release() {
    type Edit = fn(&mut Results, &str);
    let edits: [(&str, Edit); 3] = [
        ("a.cu", |it, hash| _ = it.request.sources.insert("a.cu".into(), hash.into())),
        ("the matrix", |it, text| it.request.matrix = Some(text.into())),
        ("the checkout", |it, commit| it.request.commit = Some(commit.into())),
    ];
    for (what, edit) in edits {
        let mut parts = vec![results([failed(CELL), passed("1 h a")]), retry(passed(CELL))];
        parts.iter_mut().zip(["before", "after"]).for_each(|(part, version)| edit(part, version));
        let text = render(&merge(parts.clone()).unwrap(), Format::Table);
        assert!(text.contains(&format!("different versions of {what}")), "{text}");
        parts[0].request.strict = true;
        assert_eq!(merge(parts), Err(MergeError::MixedUnderStrict(what.into())));
    }
}

#[test]
fn a_refusal_foretold_for_one_gpu_is_no_surprise_in_either_order() {
    let foretold =
        |predicted, run| results([CellResult { predicted: Some(predicted), ..ran(CELL, [run]) }]);
    let refusal = Run { status: Status::Incompatible, ..crash(A100) };
    let mut parts = vec![
        foretold(Predicted::Compatible, pass(H100)),
        foretold(Predicted::Incompatible("no code".into()), refusal),
    ];
    for _ in 0..2 {
        assert!(!merge(parts.clone()).unwrap().cells[0].contradicts_prediction());
        parts.reverse();
    }
}

#[test]
fn a_retry_replaces_nothing_that_began_after_it() {
    let on =
        |day: u32, results| Results { started: format!("2027-01-0{day}T00:00:00Z"), ..results };
    let (broken, again) = (|day| on(day, results([failed(CELL)])), || on(2, retry(passed(CELL))));
    assert_eq!(conclusion([again(), broken(1)]), Conclusion::Holds);
    assert!(matches!(merge(vec![broken(3), again()]), Err(MergeError::StaleRetry(_))));
    assert_eq!(conclusion([broken(3), broken(1), again()]), Conclusion::DoesNotHold);
    assert_eq!(merge(vec![broken(3), broken(1)]).unwrap().started, broken(1).started);
}

#[test]
fn a_cure_that_was_not_compared_with_the_baseline_asks_for_it() {
    let first = || gated(&results([passed(CELL)]), results([failed(CELL)]));
    assert_eq!(merge(vec![first(), retry(passed(CELL))]), Err(MergeError::PartlyCompared));
    assert_eq!(conclusion([first(), retry(failed(CELL))]), Conclusion::DoesNotHold);
}

#[test]
fn a_baseline_forgives_no_failure_of_other_results_whenever_they_began() {
    let at = |hour, results| Results { started: format!("2027-01-01T0{hour}:00:00Z"), ..results };
    let crashing = |gpu| results([ran(CELL, [crash(gpu)]), ran("1 h b", [pass(gpu)])]);
    let known = |hour| at(hour, gated(&crashing(H100), crashing(H100)));
    assert_eq!(conclusion([known(1), known(2)]), Conclusion::Holds);
    for hour in [1, 4] {
        let parts = [known(hour), at(2, crashing(A100)), at(3, retry(ran("1 h b", [pass(A100)])))];
        assert_eq!(conclusion(parts), Conclusion::DoesNotHold, "{hour}");
    }
}
