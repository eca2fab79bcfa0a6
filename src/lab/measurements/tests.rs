//! From an H100's real runs, and changed copies of them, to checks.

use super::*;
use crate::{
    cuda::status::Cause,
    lab::{compatibility, finding},
    results::{
        Results,
        audit::{Check, Route},
    },
};

fn example() -> Results {
    Results::load(concat!(env!("CARGO_MANIFEST_DIR"), "/reports/example-audit")).unwrap()
}

fn check(results: &Results, topic: Topic) -> Check {
    let subject = Subject { gpu: &results.gpus[0], link: Some(Link { generation: 5, width: 16 }) };
    finding::check(topic, measure(topic, &subject, &results.cells))
}

fn cell<'a>(results: &'a mut Results, probe: &str) -> &'a mut CellResult {
    results.cells.iter_mut().find(|cell| cell.labels.probe == probe).unwrap()
}

fn set_metric(run: &mut Run, name: &str, value: f64) {
    run.metrics.iter_mut().find(|metric| metric.name == name).unwrap().value = value;
}

#[test]
fn limits_are_those_of_the_data_sheet() {
    let results = example();
    for (topic, limit) in [
        (Topic::DeviceBandwidth, 3352.0),
        (Topic::HostToDevice, 63.0),
        (Topic::Fp32, 67.0),
        (Topic::Fp64, 33.0),
    ] {
        let check = check(&results, topic);
        assert_eq!(
            (check.status, check.figure.unwrap().limit.unwrap().round()),
            (Status::Passed, limit)
        );
    }
    assert_eq!(check(&results, Topic::PeerBandwidth).status, Status::Skipped);
}

#[test]
fn a_figure_far_below_its_limit_fails_unless_the_gpu_has_no_such_limit() {
    let mut results = example();
    for run in results.cells.iter_mut().flat_map(|cell| &mut cell.runs) {
        run.timings.iter_mut().for_each(|timing| timing.median_us *= 4.0);
    }
    set_metric(&mut cell(&mut results, LOAD).runs[0], "rate", 100.0);
    let failing = |results: &Results| {
        let topics = MEASUREMENTS.iter().map(|row| row.topic);
        topics.filter(|&topic| check(results, topic).status == Status::Failed).count()
    };
    assert_eq!(failing(&results), 7);
    assert!(check(&results, Topic::Fp32).message.contains("24% of the limit"));
    results.gpus[0].model = "NVIDIA H20".to_owned();
    assert_eq!(failing(&results), 4);
    results.gpus[0].uuid = "MIG-1".to_owned();
    results
        .cells
        .iter_mut()
        .flat_map(|it| &mut it.runs)
        .for_each(|run| run.gpu = "MIG-1".to_owned());
    assert_eq!((failing(&results), check(&results, Topic::Fp32).status), (0, Status::Passed));
}

#[test]
fn a_wrong_result_is_the_gpus_fault_and_no_result_is_an_error() {
    fn end(cell: &mut CellResult, status: Status, cause: &'static str, contended: bool) {
        let problem = Some(Problem::new(Stage::Run, Cause::named(cause), cause));
        cell.runs[0] = Run { status, problem, contended, ..cell.runs[0].clone() };
    }
    type Change = fn(&mut CellResult);
    let cases: [(Change, Status); 13] = [
        (|it| end(it, Status::Failed, "wrong-result", true), Status::Failed),
        (|it| end(it, Status::Failed, "timeout", false), Status::Failed),
        (|it| end(it, Status::Failed, "timeout", true), Status::Error),
        (|it| end(it, Status::Failed, "cuda-error", false), Status::Error),
        (|it| end(it, Status::Failed, "crash", false), Status::Error),
        (
            |it| {
                end(it, Status::Failed, "gpu-unavailable", false);
                it.runs[0].problem.as_mut().unwrap().stage = Stage::Load;
            },
            Status::Error,
        ),
        (|it| end(it, Status::Incompatible, "driver-too-old", false), Status::Error),
        (|it| end(it, Status::Skipped, "probe-skipped", false), Status::Skipped),
        (|it| it.runs[0].contended = true, Status::Error),
        (|it| it.runs[0].gpu = "GPU-other".to_owned(), Status::Error),
        (|it| it.runs[0].metrics.clear(), Status::Error),
        (|it| set_metric(&mut it.runs[0], "share", 0.95), Status::Error),
        (|it| it.labels.probe.clear(), Status::Error),
    ];
    let example = example();
    for (number, (change, status)) in cases.into_iter().enumerate() {
        let mut results = example.clone();
        change(cell(&mut results, MEMORY));
        let check = check(&results, Topic::Memory);
        assert_eq!(
            (check.status, check.fix.is_some()),
            (status, status != Status::Skipped),
            "{number}"
        );
    }
}

#[test]
fn machine_code_that_ran_by_jit_is_not_native_and_an_unrun_program_is_an_error() {
    let mut results = example();
    let first = |results: &Results| {
        let support = compatibility::of(&results.gpus[0], &results.cells).remove(0);
        (support.route, support.status)
    };
    assert_eq!(first(&results), (Route::Native, Status::Passed));
    set_metric(&mut cell(&mut results, "identity").runs[0], "jit", 1.0);
    assert_eq!(first(&results), (Route::Native, Status::Incompatible));
    cell(&mut results, "identity").runs.clear();
    assert_eq!(first(&results), (Route::Native, Status::Error));
}
