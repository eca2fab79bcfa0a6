//! Merging, judging, comparing and rendering audits.

use clap::ValueEnum;
use cuprobe::{
    cuda::status::{Cause, Problem, Stage, Status},
    report::{Format, render},
    results::{
        MergeError, Results,
        audit::{Check, Figure, GpuAudit, Item, Topic},
        diff::{Kind, Threshold, compare},
        merge,
        verdict::{Conclusion, judge},
    },
};

use super::simulated::{EXAMPLE, node};
use crate::support::{Workspace, assert_generated, repository};

fn example() -> Results {
    Results::load(repository().join(EXAMPLE)).unwrap()
}

fn nodes(count: u32) -> Vec<Results> {
    let example = example();
    (1..=count).map(|number| node(&example, number, 4)).collect()
}

fn gpu(results: &mut Results, index: usize) -> &mut GpuAudit {
    &mut results.audit.as_mut().unwrap().gpus[index]
}

fn check(results: &mut Results, index: usize, topic: Topic) -> &mut Check {
    gpu(results, index).checks.iter_mut().find(|check| check.name == topic).unwrap()
}

fn scale(results: &mut Results, index: usize, topic: Topic, factor: f64) {
    check(results, index, topic).figure.as_mut().unwrap().value *= factor;
}

fn sicken(results: &mut Results, index: usize, message: &str) {
    let (message, fix) = (message.to_owned(), Some("Replace it.".to_owned()));
    *check(results, index, Topic::Ecc) =
        Check { name: Topic::Ecc, status: Status::Failed, message, fix, figure: None };
}

fn lost(node: &str) -> Results {
    let mut results = Results { format: 1, ..Results::default() };
    results.add_node_error(node, Problem::new(Stage::Run, Cause::named("node-down"), "it is down"));
    results
}

fn verdict(parts: Vec<Results>) -> (Conclusion, Vec<String>) {
    let verdict = judge(&merge(parts).unwrap());
    (verdict.conclusion, verdict.reasons.into_iter().map(|reason| reason.text).collect())
}

/// With a sick GPU, a slow one, an odd driver and a node that is down.
fn troubled() -> Results {
    let mut parts = nodes(12);
    sicken(&mut parts[1], 2, "uncorrected errors: 3");
    scale(&mut parts[9], 1, Topic::Tensor, 0.8);
    gpu(&mut parts[4], 0).inventory.insert(Item::Driver, "575.57".to_owned());
    parts.push(lost("node13"));
    merge(parts).unwrap()
}

#[test]
fn the_example_holds_although_its_driver_refuses_a_toolkit() {
    let example = example();
    assert_eq!(judge(&example).reasons, []);
    assert!(example.cells.iter().any(|cell| cell.status == Status::Incompatible));
    assert_generated(&format!("{EXAMPLE}/report.md"), &render(&example, Format::Markdown));
}

#[test]
fn a_sick_gpu_fails_the_fleet_and_a_lost_node_is_an_error() {
    let mut parts = nodes(3);
    gpu(&mut parts[0], 0).inventory.insert(Item::Vbios, "other".to_owned());
    assert_eq!(verdict(parts.clone()), (Conclusion::Holds, Vec::new()));
    sicken(&mut parts[1], 2, "errors");
    let sick = "node2 GPU 2: the ecc check failed".to_owned();
    assert_eq!(verdict(parts.clone()), (Conclusion::DoesNotHold, vec![sick.clone()]));
    parts.insert(0, lost("node4"));
    assert_eq!(
        verdict(parts),
        (Conclusion::CouldNotFindOut, vec!["node4: it is down".to_owned(), sick])
    );
}

#[test]
fn an_audit_that_measured_nothing_is_an_error() {
    let mut results = example();
    gpu(&mut results, 0).checks.iter_mut().for_each(|check| check.status = Status::Skipped);
    assert_eq!(judge(&results).conclusion, Conclusion::CouldNotFindOut);
    results.audit.as_mut().unwrap().gpus.clear();
    assert_eq!(judge(&results).conclusion, Conclusion::CouldNotFindOut);
}

#[test]
fn an_outlier_is_five_percent_behind_its_own_model() {
    let mut parts = nodes(3);
    scale(&mut parts[0], 0, Topic::Fp32, 0.96);
    scale(&mut parts[0], 1, Topic::Fp32, 1.2);
    scale(&mut parts[0], 1, Topic::Temperature, 0.5);
    for (index, profile) in [(0, "1g.10gb"), (1, "3g.40gb")] {
        gpu(&mut parts[2], index).model += &format!(" MIG {profile}");
        scale(&mut parts[2], index, Topic::Fp32, (1 + 2 * index) as f64 / 7.0);
    }
    assert_eq!(verdict(parts.clone()).1, [""; 0]);
    scale(&mut parts[1], 3, Topic::Fp32, 0.94);
    let slow = "node2 GPU 3: fp32 is worse than on like GPUs".to_owned();
    assert_eq!(verdict(parts), (Conclusion::DoesNotHold, vec![slow]));
}

#[test]
fn merging_keeps_the_worse_audit_of_a_gpu_and_few_runs() {
    let (healthy, mut sick) = (nodes(1).remove(0), nodes(1).remove(0));
    sicken(&mut sick, 0, "errors");
    for parts in [[&healthy, &sick], [&sick, &healthy]] {
        assert_eq!(merge(parts.map(Results::clone).into()).unwrap().audit, sick.audit);
    }
    assert!(merge(nodes(5)).unwrap().cells.iter().all(|cell| cell.runs.len() == 1));
    let mut twin = healthy.clone();
    twin.rename_node("twin");
    assert_eq!(merge(vec![healthy.clone(), twin]).unwrap().audited_gpus().len(), 8);
    let run = Results { audit: None, ..healthy.clone() };
    assert_eq!(merge(vec![healthy, run]), Err(MergeError::AuditAndRun));
}

#[test]
fn a_diff_follows_each_gpu() {
    let (old, mut new) = (nodes(1).remove(0), nodes(1).remove(0));
    sicken(&mut new, 0, "errors");
    scale(&mut new, 1, Topic::Load, 0.9);
    scale(&mut new, 1, Topic::Fp64, 0.97);
    gpu(&mut new, 2).inventory.insert(Item::PowerLimit, "500 W".to_owned());
    gpu(&mut new, 2).toolkits[0].status = Status::Incompatible;
    new.audit.as_mut().unwrap().gpus.pop();
    let changes = compare(&old, &new, Threshold::default()).changes;
    let expected = [
        (Kind::NoLongerPasses, "node1 GPU 0: ecc: passed → failed"),
        (Kind::NoLongerPasses, "node1 GPU 2: CUDA 12.4 (native): passed → incompatible"),
        (Kind::GpuVanished, "node1 GPU 3"),
        (Kind::Slower, "node1 GPU 1: load"),
        (Kind::ChangedSetting, "node1 GPU 2: power-limit: 700 W → 500 W"),
    ];
    assert_eq!(changes.len(), expected.len(), "{changes:#?}");
    for (change, (kind, start)) in changes.iter().zip(expected) {
        assert!(change.kind == kind && change.detail.starts_with(start), "{change:?}");
    }

    let workspace = Workspace::new();
    old.save(workspace.path("old.json")).unwrap();
    new.save(workspace.path("new.json")).unwrap();
    workspace.cuprobe(&["diff", "old.json", "old.json"]).exits(0);
    workspace.cuprobe(&["diff", "old.json", "new.json"]).exits(1);
    workspace.cuprobe(&["report", "new.json", "--baseline", "new.json"]).exits(1);
}

#[test]
fn a_gpu_that_lost_all_its_nvlinks_is_behind_its_peers_and_its_past() {
    let link = |results: &mut Results, index, status, value| {
        let check = check(results, index, Topic::Nvlink);
        let figure = Figure { value, unit: "links".to_owned(), limit: None };
        (check.status, check.figure) = (status, Some(figure));
    };
    let mut node = nodes(1).remove(0);
    (0..4).for_each(|index| link(&mut node, index, Status::Skipped, 0.0));
    assert_eq!(verdict(vec![node.clone()]).1, [""; 0]);
    (0..4).for_each(|index| link(&mut node, index, Status::Passed, 18.0));
    let before = node.clone();
    link(&mut node, 2, Status::Skipped, 0.0);
    assert_eq!(compare(&before, &node, Threshold::default()).regressions().count(), 1);
    assert_eq!(verdict(vec![node]).1, ["node1 GPU 2: nvlink is worse than on like GPUs"]);
}

#[test]
fn a_node_that_left_no_audit_is_a_regression_unless_it_was_not_asked() {
    let (mut old, mut new) = (merge(nodes(3)).unwrap(), merge(nodes(2)).unwrap());
    let lost = |old: &_, new: &_| compare(old, new, Threshold::default()).regressions().count();
    assert_eq!(lost(&old, &new), 4);
    new.rename_node("other-name");
    new.audit.as_mut().unwrap().gpus.pop();
    old.keep_nodes_of(&new);
    assert_eq!(lost(&old, &new), 1);
}

#[test]
fn a_longer_load_is_not_held_against_a_short_one() {
    let (old, mut new) = (example(), example());
    scale(&mut new, 0, Topic::Load, 0.9);
    new.audit.as_mut().unwrap().load_seconds = 120;
    let changes = compare(&old, &new, Threshold::default()).changes;
    assert_eq!(Vec::from_iter(changes.iter().map(|it| it.kind)), [Kind::NotCompared]);
}

#[test]
fn every_format_names_the_sick_the_slow_and_the_lost() {
    let results = troubled();
    let has = |format, pieces: &[&str]| {
        let report = anstream::adapter::strip_str(&render(&results, format)).to_string();
        pieces.iter().for_each(|piece| assert!(report.contains(piece), "{piece}:\n{report}"));
    };
    for format in [Format::Text, Format::Markdown, Format::Html] {
        let rows = ["node1, node3, node4 and 8 more", "▼", "575.57:", "node5 GPU 0"];
        has(format, &rows);
        has(format, &["uncorrected errors: 3", "Replace it.", "node10 GPU 1", "it is down"]);
        has(format, &["found faults, and could not", "▼ 1 behind", "node1 (4 GPUs), node2 (4"]);
    }
    has(Format::Table, &["driver 575.57", "| CUDA 13.2 | ✓ passed | ⊘ incompatible |"]);
    has(
        Format::Csv,
        &["node13,,,,node,error,it is down", ",ecc,failed,uncorrected errors: 3,Replace it."],
    );
    assert_eq!(render(&results, Format::Csv).matches(",true\n").count(), 1);

    let xml = render(&results, Format::Junit);
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let red = xml.descendants().filter(|it| ["failure", "error"].contains(&it.tag_name().name()));
    let place = |case: roxmltree::Node| {
        ["classname", "name"].map(|it| case.attribute(it).unwrap().to_owned())
    };
    let cases = Vec::from_iter(red.filter_map(|it| it.parent()).map(place));
    assert_eq!(cases[0], ["verdict", "node13: it is down"]);
    assert_eq!(cases[3..], [["node10", "tensor"], ["node2", "ecc"]]);

    let gauges = render(&results, Format::Prometheus);
    let count = |name: &str, value: &str| {
        let lines = gauges.lines().filter(|line| line.starts_with(&format!("cuprobe_{name}{{")));
        lines.filter(|line| line.ends_with(&format!("}} {value}"))).count()
    };
    assert_eq!([count("gpu_healthy", "0"), count("gpu_healthy", "1")], [2, 46]);
    assert_eq!(
        [count("check_status", "1"), count("check_outlier", "1"), count("node_errors", "1")],
        [1; 3]
    );
    assert_eq!(count("drift_values", "2"), 1);
}

#[test]
fn a_nodes_words_stay_text() {
    let mut results = nodes(1).remove(0);
    sicken(&mut results, 0, "=1+1 <script>\x1b[2J");
    results.rename_node("a\"b\\\nc<i>");
    let results = merge(vec![results, lost("other")]).unwrap();
    for &format in Format::value_variants() {
        assert!(!render(&results, format).contains("\x1b[2J"), "{format:?}");
    }
    assert!(!render(&results, Format::Html).contains("c<i>"));
    assert!(render(&results, Format::Csv).contains(",'=1+1"));
    assert!(render(&results, Format::Prometheus).contains(r#"{node="a\"b\\ c<i>"} 0"#));
    roxmltree::Document::parse(&render(&results, Format::Junit)).unwrap();
}
