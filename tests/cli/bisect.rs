//! `cuprobe bisect`, over real toolkits and host compilers.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, Workspace, fixture, stand_in_driver};

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    let axes = "toolkits: [12.4, 13.0]\nhosts: gcc-11\narchs: 80-real\n";
    workspace.write("matrix.yaml", format!("{axes}probes: ['*.cu']\n"));
    for (name, case) in [("clock.cu", "device-prop-clock-rate"), ("ints.cu", "missing-cstdint")] {
        workspace.write(name, fs::read(fixture(&format!("cases/{case}/main.cu"))).unwrap());
    }
    workspace
}

fn bisect(workspace: &Workspace, args: &str) -> Ran {
    workspace.cuprobe(&Vec::from_iter(["bisect", "--gpu=none"].into_iter().chain(args.split(' '))))
}

#[track_caller]
fn assert_between(finding: &Value, good: &str, bad: &str) {
    let starts = |key: &str, start| finding[key].as_str().unwrap().starts_with(start);
    assert!(starts("last_good", good) && starts("first_bad", bad), "{finding:#}");
}

#[test]
fn it_finds_the_toolkit_that_removed_a_field_and_leaves_the_lock_alone() {
    let workspace = workspace();
    let finding = bisect(&workspace, "13.0/clock --good 12.4 --format json").exits(0).json();
    assert_between(&finding, "12.9.", "13.0.");
    assert_eq!(finding["trials"][1]["problem"]["cause"], "api-removed");
    assert!(!workspace.path("cuprobe.lock").exists());
}

#[test]
fn it_finds_the_gcc_that_needs_a_header() {
    let args = "12.4/ints --axis host --good 12 --bad gcc-13.2 --format json";
    let finding = bisect(&workspace(), args).exits(0).json();
    assert_between(&finding, "gcc-12.", "gcc-13.1.");
    assert_eq!((&finding["axis"], &finding["skipped"]), (&json!("host"), &json!([])));
}

/// A real GPU's times cannot be made to change at a known release, so the probe makes its own up.
#[test]
fn it_finds_the_toolkit_that_made_a_kernel_slower() {
    let workspace = Workspace::new();
    workspace.write("matrix.yaml", "toolkits: 13.0\nhosts: gcc-11\narchs: 80-real\nprobes: a.cu");
    workspace.write("a.cu", fs::read(fixture("programs/claims_a_time.cu")).unwrap());
    stand_in_driver(&workspace.path(""), 100);
    let bisect = |threshold| {
        let mut command = workspace.command(&["bisect", "a", "--good=12.8", "--gpu=0", threshold]);
        command.arg("--format=json").env("LD_LIBRARY_PATH", workspace.path(""));
        Ran::from(command.env_remove("CUDA_VISIBLE_DEVICES").output().unwrap())
    };
    let finding = bisect("--threshold=2").exits(0).json();
    assert_between(&finding, "12.8.", "12.9.");
    let change = &finding["trials"][1]["change"];
    assert_eq!((&change["kind"], &change["timing"]["new_us"]), (&json!("slower"), &json!(110.0)));
    assert_eq!(bisect("--threshold=20").exits(1).json()["first_bad"], Value::Null);
}

#[test]
fn going_backwards_past_a_release_that_cannot_be_installed_gives_a_range() {
    let workspace = workspace();
    // The lock says that gcc 13.1 is one small package, in which there is no compiler.
    let mut lock: Value =
        serde_json::from_slice(&fs::read(fixture("format-1/cuprobe.lock")).unwrap()).unwrap();
    let pinned = &mut lock["platforms"]["linux-64"]["toolchains"];
    *pinned = json!({"gcc-13.1.0": [pinned["cuda-12.4"][0]]});
    workspace.write("cuprobe.lock", lock.to_string());
    let answer = bisect(&workspace, "12.4/ints --good gcc-13.2 --bad gcc-12").exits(0).stdout;
    for part in ["a range: gcc-13.2.0 is good and gcc-12.", "gcc-13.1.0 is skipped", "→ built"] {
        assert!(answer.contains(part), "{answer}");
    }
    assert_eq!(workspace.read("cuprobe.lock"), lock.to_string());
}

#[test]
fn ends_that_do_not_differ_or_cannot_be_had_are_no_answer() {
    let workspace = workspace();
    let same = bisect(&workspace, "ints --good 12.4 --bad 13.0").exits(1);
    assert!(same.stdout.contains("Nothing changes between 12.4."), "{}", same.stdout);
    assert!(same.stdout.contains("only building was compared"));
    let missing = bisect(&workspace, "13.0/ints --good 12.99 --offline").exits(3);
    assert!(missing.stderr.contains("cannot try 12.99"), "{}", missing.stderr);
}

#[test]
fn an_unclear_question_is_refused() {
    let workspace = workspace();
    for (args, message) in [
        ("ints --good 12.0", "2 cells match"),
        ("13.0/ints --good 13.0", "both ends are 13.0"),
        ("13.0/ints --good 12.x", "--good: `12.x` is not one version"),
        ("13.0/ints --good clang-18", "which is a gcc"),
        ("13.0/ints --good gcc-12 --host /usr/bin/g++", "has no installable releases"),
        ("ints --good 12.4 --toolkit /nowhere", "give --bad"),
    ] {
        let stderr = bisect(&workspace, args).exits(2).stderr;
        assert!(stderr.contains(message), "{args}: {stderr}");
    }
}
