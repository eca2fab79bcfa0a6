//! Probes that fork, hang or print gigabytes, and GPUs that are lost, on a stand-in for a driver.

use std::{
    fs,
    process::{Command, Stdio},
};

use cuprobe::results::Results;

use crate::{
    building::SMALL,
    faults::{eventually, is_running, send},
    support::{Ran, Workspace, fixture, stand_in_driver},
};

/// A run of one probe for each of `acts`. `driver` keeps tests from waiting for each other's GPUs.
fn prepare(acts: &[&str], timeout: u32, driver: u8) -> (Workspace, Command) {
    let workspace = Workspace::new();
    let (source, ids) = (fixture("programs/misbehaves.cu"), workspace.write("ids", ""));
    let probe = |act| {
        format!(
            "- {{name: {act}, sources: {source:?}, args: [{act}, {ids:?}], timeout: {timeout}}}\n"
        )
    };
    let probes: String = acts.iter().map(probe).collect();
    workspace.write("matrix.yaml", format!("{SMALL}gpu: 0\nprobes:\n{probes}"));
    stand_in_driver(&workspace.path(""), driver);
    fs::create_dir(workspace.path("tmp")).unwrap();
    let mut run = workspace.command(&["run", "--out", "out"]);
    run.env("LD_LIBRARY_PATH", workspace.path("")).env("TMPDIR", workspace.path("tmp"));
    (workspace, run)
}

fn nothing_is_left(workspace: &Workspace, processes: usize) {
    let ids = workspace.read("ids");
    assert_eq!(ids.lines().count(), processes);
    eventually(|| !ids.lines().any(is_running));
    eventually(|| fs::read_dir(workspace.path("tmp")).unwrap().count() == 0);
}

#[test]
fn a_probe_that_forks_or_floods_gets_its_own_verdict_and_leaves_nothing() {
    let (workspace, mut run) = prepare(&["fork", "flood"], 200, 200);
    Ran::from(run.output().unwrap()).exits(1);
    let results = Results::load(workspace.path("out")).unwrap();
    assert_eq!(results.cells[0].problem, None);
    let flooded = &results.cells[1].problem.as_ref().unwrap().message;
    assert_eq!(flooded, "the program exited with status 3: the last words");
    assert!(fs::metadata(workspace.path("out/results.json")).unwrap().len() < 10 << 20);
    nothing_is_left(&workspace, 2);
}

#[test]
fn a_probe_that_hangs_fails_and_is_ended() {
    let (workspace, mut run) = prepare(&["hang"], 3, 201);
    Ran::from(run.output().unwrap()).exits(1);
    let problem = Results::load(workspace.path("out")).unwrap().cells.remove(0).problem;
    assert_eq!(problem.unwrap().cause.name(), "timeout");
    nothing_is_left(&workspace, 1);
}

#[test]
fn a_signal_while_a_probe_runs_leaves_nothing_and_no_verdict() {
    for signal in ["INT", "TERM", "HUP", "KILL"] {
        let (workspace, mut run) = prepare(&["hang"], 600, 202);
        let output = || fs::File::create(workspace.path("output")).unwrap();
        let mut child = run.stdout(output()).stderr(output()).spawn().unwrap();
        eventually(|| workspace.read("ids").ends_with('\n'));
        send(signal, &child);
        assert!(!child.wait().unwrap().success());
        assert!(Results::load(workspace.path("out")).unwrap().partial, "{signal}");
        nothing_is_left(&workspace, 1);
    }
}

#[test]
fn a_run_under_nohup_outlasts_a_hangup() {
    let (workspace, run) = prepare(&["hang"], 3, 203);
    let mut nohup = Command::new("nohup");
    nohup.arg(run.get_program()).args(run.get_args()).current_dir(workspace.path(""));
    nohup.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let child = nohup.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually(|| workspace.read("ids").ends_with('\n'));
    send("HUP", &child);
    Ran::from(child.wait_with_output().unwrap()).exits(1);
}

#[test]
fn a_gpu_that_the_environment_names_and_the_driver_lacks_is_an_error() {
    for (visible, exit) in [("", 0), ("-1", 0), ("NoDevFiles", 0), ("0", 3), ("GPU-5e8f,1", 3)] {
        let (_workspace, mut run) = prepare(&["hang"], 3, 204);
        run.args(["--gpu", "auto"]).env("GPUS_ARE_LOST", "1").env("CUDA_VISIBLE_DEVICES", visible);
        let ran = Ran::from(run.output().unwrap()).exits(exit);
        assert_eq!(ran.stdout.contains("finds no GPU"), exit == 3, "{}", ran.stdout);
    }
}
