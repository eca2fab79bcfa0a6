//! `cuprobe audit`. The tests that need a GPU build with the machine's own toolkit.

mod fleet;
mod sick;
mod simulated;

use std::fs;

use cuprobe::{
    cuda::status::Status,
    results::{
        Results,
        audit::{Check, GpuAudit, Topic},
    },
};

use crate::support::{Ran, Workspace, commands_in, repository};

fn audit_without_gpus(workspace: &Workspace, args: &[&str]) -> Ran {
    let mut command = workspace.command(&[&["audit", "--out", "out"], args].concat());
    Ran::from(command.env("CUDA_VISIBLE_DEVICES", "").output().unwrap())
}

#[test]
fn without_a_gpu_it_is_an_error_whatever_matrix_lies_there() {
    let workspace = Workspace::new();
    workspace.write("matrix.yaml", "not: [a matrix");
    let ran =
        audit_without_gpus(&workspace, &["--cache", "cache", "--format", "prometheus"]).exits(3);
    assert!(ran.stdout.contains("cuprobe_holds 0\n"), "{}", ran.stdout);
    assert!(workspace.read("out/report.md").contains("CUDA sees no GPU"));
    assert!(workspace.read("out/junit.xml").contains("<error"));
    assert!(!workspace.path("cache/toolchains").exists(), "nothing is installed");
    workspace.cuprobe(&["report", "out"]).exits(3);
}

#[test]
fn bad_arguments_are_named() {
    let workspace = Workspace::new();
    workspace.write("run.json", r#"{"format": 1, "cells": []}"#);
    for (args, words) in [
        (["--gpu", "none"], "an audit needs a GPU"),
        (["--load-seconds", "0"], "1..=86400"),
        (["--level", "deep"], "quick, full"),
        (["--toolkit", "twelve"], "twelve"),
        (["--bundle", "run.json"], "run.json"),
        (["--baseline", "run.json"], "run.json holds no audit"),
    ] {
        let ran = audit_without_gpus(&workspace, &args).exits(2);
        assert!(ran.stderr.contains(words), "{}", ran.stderr);
    }
}

#[test]
fn its_bundle_builds_with_cuda_12_and_13_beside_a_matrix_of_the_user() {
    let workspace = Workspace::new();
    workspace.write("matrix.yaml", "probes: [saxpy]\nvariants: {debug: {debug: true}}\n");
    let build = ["build", "--profile", "audit", "--bundle", "audit.bundle", "--format", "json"];
    let built =
        workspace.cuprobe(&[&build[..], &["--toolkit", "12.4,13.0"]].concat()).exits(0).json();
    let cells = built["cells"].as_array().unwrap();
    assert_eq!(cells.len(), 2 * (8 + 2));
    assert!(cells.iter().all(|cell| cell["status"] == "built" && cell["variant"] == "default"));

    let bundle = ["--bundle", "audit.bundle", "--toolkit"];
    audit_without_gpus(&workspace, &[&bundle[..], &["13.0"]].concat()).exits(3);
    let ran = audit_without_gpus(&workspace, &[&bundle[..], &["12.8"]].concat()).exits(2);
    assert!(ran.stderr.contains("holds no program of the toolkits"), "{}", ran.stderr);
}

#[test]
fn the_guides_commands_carry_a_nodes_fault_to_the_fleet_and_to_monitoring() {
    let workspace = Workspace::new();
    workspace.write("collector/cuprobe.prom", "cuprobe_holds 1\n");
    let commands = commands_in("docs/lab-audit.md");
    let type_in = |line: &String| {
        workspace.type_in(&line.replace("/var/lib/node_exporter", "collector")).code
    };
    let exits = Vec::from_iter(commands.iter().filter(|line| !line.is_empty()).map(type_in));
    assert_eq!(exits, [3, 0, 3, 3, 3, 0, 0], "{commands:#?}");
    let fault = format!("{}: CUDA sees no GPU", cuprobe::system::node_name());
    assert!(workspace.read("fleet/report.md").contains(&fault));
    assert!(workspace.read("collector/cuprobe.prom").contains("cuprobe_holds 0\n"));
}

const THIS_MACHINE: [&str; 4] = ["--toolkit", "installed", "--host", "installed"];

fn audit_of_gpu_0(workspace: &Workspace, args: &[&str], exit: i32) -> GpuAudit {
    let always = ["audit", "--gpu", "0", "--load-seconds", "2", "--format", "json"];
    let results = workspace.cuprobe(&[&always, args].concat()).exits(exit).json();
    serde_json::from_value::<Results>(results).unwrap().audit.unwrap().gpus.remove(0)
}

fn with_status(gpu: &GpuAudit, status: Status) -> Vec<&Check> {
    gpu.checks.iter().filter(|check| check.status == status).collect()
}

#[test]
#[ignore = "needs a GPU"]
fn a_healthy_gpu_passes() {
    let gpu = audit_of_gpu_0(&Workspace::new(), &THIS_MACHINE, 0);
    let measured =
        with_status(&gpu, Status::Passed).into_iter().filter(|it| it.name.is_measurement());
    assert!(measured.count() >= 8, "{gpu:#?}");
    assert!(gpu.toolkits.iter().any(|support| support.status == Status::Passed));
}

#[test]
#[ignore = "needs a GPU"]
fn one_wrong_bit_or_result_fails_each_measurement() {
    let workspace = Workspace::new();
    let flip_a_bit = "words[index] = pattern.at(first + index) ^ (first + index == 12345678);";
    let one_thread = "(blockIdx.x == 77 && threadIdx.x == 5)";
    let faults = [
        ("words[index] = pattern.at(first + index);", flip_a_bit.to_owned()),
        (
            "chains(lane, rounds, factor, term) ==",
            format!("chains(lane, rounds - {one_thread}, factor, term) =="),
        ),
        (
            "  bool is_right = true;",
            format!("  sums[2].x[1] += {one_thread};\n  bool is_right = true;"),
        ),
    ];
    for entry in fs::read_dir(repository().join("probes/hardware")).unwrap().flatten() {
        let mut source = fs::read_to_string(entry.path()).unwrap();
        faults.iter().for_each(|(right, wrong)| source = source.replace(right, wrong));
        workspace.write(&format!("sick/{}", entry.file_name().display()), source);
    }
    let build = ["build", "--probe", "sick/*.cu", "--archs", "native", "--bundle", "sick.bundle"];
    workspace.cuprobe(&[&build[..], &THIS_MACHINE].concat()).exits(0);
    let gpu = audit_of_gpu_0(&workspace, &["--bundle", "sick.bundle"], 1);
    let failed = Vec::from_iter(with_status(&gpu, Status::Failed).into_iter().map(|it| it.name));
    let expected =
        Topic::ALL.iter().filter(|it| it.is_measurement() && **it != Topic::PeerBandwidth);
    assert!(failed.iter().eq(expected), "{gpu:#?}");
    let message = &gpu.check(Topic::Memory).unwrap().message;
    assert!(
        message.starts_with("memory: 1 of") && message.contains("at byte 98765424"),
        "{message}"
    );
}
