//! Whole audits of two GPUs, through stand-ins for the driver, NVML and two of the probes.

use std::{
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use cuprobe::{
    cuda::status::Status,
    results::{
        Results,
        audit::{Check, Topic},
    },
};
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    building::SMALL,
    support::{Ran, Workspace, stand_in_driver},
};

/// `number` makes the UUIDs of its GPUs, and so their locks, its own.
fn node(number: u8) -> Workspace {
    let node = Workspace::with_copy_of("audit");
    stand_in_driver(&node.path(""), number);
    let compile = format!("cc -shared -fPIC -DNUMBER={number} -o libnvidia-ml.so.1 nvml.c");
    node.type_in(&compile).exits(0);
    let sign = format!("SIGN=\"{}\"", node.path("loaded").display());
    let load =
        format!("{{name: sustained_load, sources: sustained_load.cpp, defines: ['{sign}']}}");
    node.write("matrix.yaml", format!("{SMALL}probes: [memory_patterns.cpp, {load}]\n"));
    node.cuprobe(&["build", "--bundle", "audit.bundle"]).exits(0);
    node
}

fn audit(node: &Workspace, ailments: &str, load_seconds: &str) -> Command {
    let mut command = node.command(&["audit", "--bundle", "audit.bundle", "--out", "out"]);
    command.args(["--load-seconds", load_seconds]).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env("LD_LIBRARY_PATH", node.path("")).env("AILMENTS", ailments);
    command.env_remove("CUDA_VISIBLE_DEVICES");
    command
}

/// The health checks in which the second GPU differs from the healthy first.
fn symptoms(node: &Workspace, ailments: &str) -> Vec<String> {
    Ran::from(audit(node, ailments, "1").output().unwrap()).exits(3);
    let results = Results::load(node.path("out")).unwrap();
    let [healthy, sick] = results.audited_gpus() else { panic!("{results:?}") };
    let health = healthy.checks.iter().filter(|check| !check.name.is_measurement());
    let not_passed = health.clone().filter(|check| check.status != Status::Passed);
    assert_eq!(Vec::from_iter(not_passed.map(|check| check.name)), [Topic::RetiredPages]);
    let describe = |check: &Check| {
        let figure = check.figure.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{} {}: {}{figure}", check.name, check.status, check.message)
    };
    let differing = health.zip(&sick.checks).filter(|(one, other)| one.status != other.status);
    let errors =
        results.audit.iter().flat_map(|it| &it.errors).map(|it| it.problem.message.clone());
    differing.map(|(_, check)| describe(check)).chain(errors).collect()
}

#[test]
fn each_reading_reaches_its_rule() {
    let node = node(210);
    let expect = |ailments, expected: &[&str]| {
        let found = symptoms(&node, ailments);
        assert_eq!(found.len(), expected.len(), "{found:#?}");
        found.iter().zip(expected).for_each(|(it, start)| assert!(it.starts_with(start), "{it}"));
    };
    expect(
        "uncorrected remapping one-lane replays xid hot lost-neighbour",
        &[
            "ecc failed: uncorrected errors since the driver was loaded: 1",
            "row-remapping failed: 0 remapped, and a remapping has failed",
            "pcie-link failed: Gen4 x1 under load, of Gen4 x16",
            "pcie-replays failed: 100 during",
            "xid failed: Xid 48 during the audit: a memory error",
            "throttling failed: a hardware thermal slowdown",
            "temperature failed: 91 °C, and the hardware slows down at 89 °C",
            "NVML counts GPU 2 and cannot open it",
        ],
    );
    expect(
        "ecc-off c2c one-lane links-down awaits-reset",
        &[
            "ecc skipped: ECC is off",
            "pcie-link skipped: the GPU reaches its CPU over NVLink-C2C",
            "nvlink skipped: no link is active (0 links)",
            "xid failed: the driver asks for a reset",
        ],
    );
}

#[test]
fn a_gpu_whose_user_cannot_be_listed_is_not_loaded() {
    let found = symptoms(&node(211), "unlisted-user");
    assert!(found[0].starts_with("idle error") && found[0].contains("40960 MiB"), "{found:#?}");
    assert!(found.last().unwrap().ends_with("the GPU was not loaded"), "{found:#?}");
}

#[test]
fn an_audit_that_is_cut_short_names_its_node_and_keeps_what_it_can() {
    let node = node(212);
    for signal in [Signal::KILL, Signal::TERM] {
        let mut child = audit(&node, "", "600").spawn().unwrap();
        while std::fs::remove_file(node.path("loaded")).is_err() {
            assert_eq!(child.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(50));
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        child.wait().unwrap();
        let report = node.cuprobe(&["report", "out"]).exits(130).stdout;
        let named = format!("{}: the audit did not end", cuprobe::system::node_name());
        assert!(report.contains(&named), "{report}");
        assert_eq!(report.contains("memory: failed on 2 GPUs"), signal == Signal::TERM, "{report}");
    }
}
