use cuprobe::{
    cuda::status::Status,
    results::{Metric, Results, Shard},
};

use super::sample::*;
use crate::{
    building::SMALL,
    support::{Workspace, commands_in},
};

fn holding(files: &[(&str, &Results)]) -> Workspace {
    let workspace = Workspace::new();
    for (name, results) in files {
        results.save(workspace.write(name, "")).unwrap();
    }
    workspace
}

#[test]
fn report_exits_as_the_run_did_and_writes_a_folder_that_loads_again() {
    let mut original = saying(HOSTILE);
    original.cells.extend(["1 ../h a", "1 ../H a", "1 .._h a"].map(failed));
    let workspace = holding(&[("in.json", &original), ("good.json", &results([passed("1 h a")]))]);
    let logs = || std::fs::read_dir(workspace.path("out/logs")).unwrap().count();
    let first = workspace.cuprobe(&["report", "in.json", "--out", "out"]).exits(1);
    assert_eq!(workspace.cuprobe(&["report", "out"]).exits(1).stdout, first.stdout);
    assert_eq!(Results::load(workspace.path("out")).unwrap(), original);
    for (format, file) in
        [("markdown", "report.md"), ("html", "report.html"), ("junit", "junit.xml")]
    {
        let printed = workspace.cuprobe(&["report", "out", "--format", format]).stdout;
        assert!(printed == workspace.read(&format!("out/{file}")), "{format}");
    }
    assert_eq!(logs(), 4);
    workspace.write("out/logs/mine.log", "not cuprobe's");
    workspace.cuprobe(&["report", "good.json", "--out", "out"]).exits(0);
    assert_eq!((logs(), workspace.read("out/logs/mine.log").as_str()), (1, "not cuprobe's"));
    workspace.cuprobe(&["report", "in.json", "--baseline", "in.json"]).exits(0);
}

#[test]
fn bad_results_are_refused_with_the_file_and_the_cause() {
    let mut shard = results([passed("1 h a")]);
    shard.request.shard = Some(Shard { index: 1, count: 3 });
    let mut whitewashed = results([ran("1 h a", [crash(H100)])]);
    whitewashed.cells[0].status = Status::Passed;
    let twice = results([passed("1 h a"), failed("1 h a")]);
    let workspace = holding(&[("shard", &shard), ("twice", &twice), ("washed", &whitewashed)]);
    whitewashed.cells[0].status = Status::Incompatible;
    whitewashed.save(workspace.path("softened")).unwrap();
    workspace.write("newer", r#"{"format": 2, "cells": {}}"#);
    workspace.write("cut", r#"{"format": 1, "cells": ["#);
    for (file, says) in [
        ("absent", "absent: cannot be read"),
        ("newer", "update cuprobe"),
        ("cut", "line 1 column"),
        ("shard", "shard 2/3 is missing"),
        ("twice", "twice: holds the cell"),
        ("washed", "better status"),
        ("softened", "better status"),
    ] {
        let stderr = workspace.cuprobe(&["report", file]).exits(2).stderr;
        assert!(stderr.contains(says), "{stderr}");
    }
}

#[test]
fn a_byte_order_mark_and_an_infinite_metric_load() {
    let mut results = results([passed("1 h a")]);
    results.cells[0].runs[0].metrics.push(Metric {
        name: "error".into(),
        value: f64::INFINITY,
        unit: "ULP".into(),
    });
    let workspace = holding(&[("plain", &results)]);
    workspace.write("marked", format!("\u{feff}{}\r\n", workspace.read("plain")));
    workspace.cuprobe(&["report", "marked"]).exits(0);
}

#[test]
fn diff_exits_with_1_on_a_regression_and_never_with_0_on_an_error() {
    let [old, new] = [100.0, 104.0].map(|us| results([timed("1 h a", timing(us, 0.001))]));
    let broken = Results { errors: vec![problem("driver")], ..old.clone() };
    let workspace = holding(&[("old", &old), ("new", &new), ("broken", &broken)]);
    let stdout = workspace.cuprobe(&["diff", "old", "new"]).exits(1).stdout;
    assert!(stdout.contains("100.0 → 104.0 µs (+4.0%); same machine code"), "{stdout}");
    let json = workspace.cuprobe(&["diff", "new", "old", "--format", "json"]).exits(0).json();
    assert_eq!(json["changes"][0]["kind"], "faster");
    workspace.cuprobe(&["diff", "old", "new", "--threshold", "5"]).exits(0);
    workspace.cuprobe(&["diff", "old", "broken"]).exits(3);
    results([timed("1 h a", timing(104.0, 0.4))]).save(workspace.path("noisy")).unwrap();
    let stdout = workspace.cuprobe(&["diff", "old", "noisy"]).exits(0).stdout;
    assert!(stdout.contains("1 timing too noisy to tell."), "{stdout}");
}

#[test]
fn history_is_a_folder_of_reports_without_the_current_one() {
    let [mut old, new] = [110.0, 100.0].map(|us| results([timed("1 h a", timing(us, 0.0))]));
    old.started = "2026-12-24T03:00:00Z".into();
    let later = Results { started: "2027-03-01T03:00:00Z".into(), ..old.clone() };
    let workspace = holding(&[
        ("reports/old/results.json", &old),
        ("reports/new/results.json", &new),
        ("reports/later/results.json", &later),
    ]);
    let stdout =
        workspace.cuprobe(&["report", "reports/new", "--history", "reports"]).exits(0).stdout;
    let trends = stdout.split("Trends").nth(1).unwrap();
    assert!(
        trends.contains("2026-12-24") && trends.contains("+10.0%") && !trends.contains("2027"),
        "{trends}"
    );
}

#[test]
fn show_takes_any_unambiguous_part_of_an_id() {
    let workspace = holding(&[("reports/latest/results.json", &matrix(11))]);
    let stdout =
        workspace.cuprobe(&["show", "13.0/GCC-13/probe1", "--cache", "/my cache"]).exits(0).stdout;
    for says in [
        "13.0/gcc-13/90/default/probe1 ✗ failed",
        "mend it",
        "passes with toolkit 12.10",
        "CUPROBE_CACHE='/my cache'\nMATRIX_DIR=",
    ] {
        assert!(stdout.contains(says), "no {says:?} in:\n{stdout}");
    }
    assert!(stdout.ends_with("\"$MATRIX_DIR\"/probe1.cu\n"), "{stdout}");
    let json = workspace
        .cuprobe(&["show", ".9/gcc-9/90/default/probe2", "--format", "json"])
        .exits(0)
        .json();
    assert_eq!(json["id"], "12.9/gcc-9/90/default/probe2");
    assert!(workspace.cuprobe(&["show", "probe2"]).exits(2).stderr.contains("6 cells match"));
    let stderr = workspace.cuprobe(&["show", "12.9/gcc-9/prob7"]).exits(2).stderr;
    assert!(stderr.contains("12.9/gcc-9/90/default/probe7"), "{stderr}");
}

#[test]
fn diff_claims_no_more_than_it_compared() {
    let old = results([timed("1 h a", timing(100.0, 0.0))]);
    let mut shared = old.clone();
    shared.cells[0].runs[0].contended = true;
    let audit = Results { audit: Some(Default::default()), ..results([]) };
    let workspace =
        holding(&[("old", &old), ("shared", &shared), ("none", &results([])), ("audit", &audit)]);
    for (old, new, says) in
        [("old", "shared", "1 result not compared."), ("none", "old", "Nothing was compared")]
    {
        let stdout = workspace.cuprobe(&["diff", old, new]).stdout;
        assert!(stdout.contains(says), "{stdout}");
    }
    workspace.cuprobe(&["diff", "old", "audit"]).exits(2);
    let gated = workspace.cuprobe(&["report", "old", "--baseline", "none"]).stdout;
    assert!(gated.starts_with("Nothing was compared"), "{gated}");
}

#[test]
fn a_rule_about_a_gpu_that_was_not_there_is_listed_as_not_checked() {
    let cell = expecting(passed("1 h a"), [rule(&[Status::Passed], &["H100", "sm_90", "A100"])]);
    let stdout = holding(&[("run", &results([cell]))]).cuprobe(&["report", "run"]).exits(0).stdout;
    assert!(stdout.contains("rules for A100 were not judged"), "{stdout}");
}

#[test]
fn the_support_table_owns_up_to_a_missing_gpu() {
    let run = Results { errors: vec![problem("no-gpu")], ..results([passed("1 h a")]) };
    let table = holding(&[("run", &run)]).cuprobe(&["report", "run", "--format=table"]).exits(3);
    assert!(table.stdout.contains("Incomplete: error: no-gpu"), "{}", table.stdout);
}

#[test]
fn diff_does_not_miss_what_an_interrupted_run_never_reached() {
    let whole = results([passed("1 h a"), passed("1 h b")]);
    let cut = Results { partial: true, ..results([passed("1 h a")]) };
    let diff = holding(&[("whole", &whole), ("cut", &cut)]).cuprobe(&["diff", "whole", "cut"]);
    assert!(!diff.exits(3).stdout.contains("vanished"));
}

#[test]
fn a_retry_finishes_a_real_run_and_a_copy_of_latest_is_left_alone() {
    let matrix = "gpu: none\nprobes: [fill.cu, other.cu]\nexpect: {toolkit: '>=99', status: built}";
    let workspace = Workspace::with_matrix(&format!("{SMALL}{matrix}"));
    workspace.write("other.cu", "int main() {}");
    let whole = workspace.cuprobe(&["run", "--out", "reports/latest"]).exits(0).stdout;
    assert!(whole.contains("line 6 can judge no cell"), "{whole}");
    let mut cut =
        Results { partial: true, ..Results::load(workspace.path("reports/latest")).unwrap() };
    cut.cells.pop();
    cut.save(workspace.path("cut")).unwrap();
    workspace.cuprobe(&["run", "--retry=cut", "--baseline=reports/latest", "--out=rest"]).exits(0);
    assert!(workspace.cuprobe(&["report", "cut", "rest"]).exits(2).stderr.contains("--baseline"));
    workspace.cuprobe(&["report", "cut", "rest", "--baseline=reports/latest"]).exits(0);

    workspace.cuprobe(&["build", "--bundle=both", "--out=built"]).exits(0);
    let run_one = ["run", "--bundle=both", "--probe=other"];
    workspace.cuprobe(&[&run_one[..], &["--out=one"]].concat()).exits(0);
    let one = Results::load(workspace.path("one")).unwrap();
    Results { partial: true, cells: Vec::new(), ..one }.save(workspace.path("cut")).unwrap();
    workspace.cuprobe(&[&run_one[..], &["--retry=cut", "--out=rest"]].concat()).exits(0);
    workspace.cuprobe(&["report", "cut", "rest"]).exits(0);

    assert!(workspace.cuprobe(&["run"]).exits(2).stderr.contains("latest is a folder"));
    assert_eq!(std::fs::read_dir(workspace.path("reports")).unwrap().count(), 1);
}

#[test]
fn the_manuals_commands_work() {
    let tonight = results([timed("13.0 gcc-13 saxpy", timing(100.0, 0.0))]);
    let earlier = Results { started: "2027-01-01T03:00:00Z".into(), ..tonight.clone() };
    let shard = |index, place| {
        let mut results = results([passed(place)]);
        results.request.shard = Some(Shard { index, count: 2 });
        results
    };
    let workspace = holding(&[
        ("reports/latest/results.json", &tonight),
        ("reports/earlier/results.json", &earlier),
        ("last-night.json", &earlier),
        ("shard-1/results.json", &shard(1, "1 h a")),
        ("shard-2/results.json", &shard(2, "1 h b")),
    ]);
    for line in ["docs/results.md", "docs/reports.md"].into_iter().flat_map(commands_in) {
        workspace.type_in(&format!("GITHUB_STEP_SUMMARY=summary; {line}")).exits(0);
    }
    for (file, says) in [
        ("gated/report.md", "Nothing changed"),
        ("merged/report.md", "2 passed"),
        ("summary", "The run holds"),
        ("site/report.md", "Trends"),
    ] {
        assert!(workspace.read(file).contains(says), "{file}");
    }
}
