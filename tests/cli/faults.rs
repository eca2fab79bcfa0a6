//! Faults of the machine never give a wrong verdict, lose finished results or leave anything behind.

use std::{
    fs,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use cuprobe::{cache, cuda::status::Status, results::Results, system::symlink};

use crate::{
    building::SMALL,
    mirror::{Mirror, Mood},
    stale::wrap_host,
    support::{Ran, Workspace, shared_cache},
};

impl Workspace {
    /// One cell, which is only built.
    pub fn with_small_matrix() -> Self {
        Self::with_matrix(&format!("{SMALL}gpu: none\nprobes: fill.cu"))
    }
}

/// A workspace with a cache of its own, which shares only the toolchains.
pub fn with_own_cache(probes: &str) -> Workspace {
    let workspace = Workspace::with_matrix(&format!("{SMALL}gpu: none\nprobes: [{probes}]"));
    let toolchains = shared_cache().join(cache::TOOLCHAINS);
    fs::create_dir_all(&toolchains).unwrap();
    fs::create_dir(workspace.path("cache")).unwrap();
    symlink(&toolchains, &workspace.path("cache").join(cache::TOOLCHAINS)).unwrap();
    workspace
}

const OWN: &[&str] = &["--cache", "cache"];
pub const WRAPPED: &[&str] = &["--cache", "cache", "--host", "./bin/g++"];

/// Makes the host compiler run `script` before it compiles `slow.cu`, while `trap` exists.
pub fn set_trap(workspace: &Workspace, script: &str) {
    let trap = workspace.write("trap", "");
    workspace.write("slow.cu", "int main() {}");
    let before = format!(
        "case \"$*\" in *slow.cudafe1.cpp*) if [ -e {0} ]; then echo $$ >{0}; {script}; fi; esac",
        trap.display()
    );
    wrap_host(workspace, &before, "");
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !holds() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn send(signal: &str, child: &Child) {
    let kill = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

pub fn is_running(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", id.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

fn files_under(folder: &Path) -> Vec<walkdir::DirEntry> {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file())
        .collect()
}

#[test]
fn a_compiler_that_is_killed_or_hangs_is_an_error_and_is_not_cached() {
    for (script, flags) in [
        ("kill -9 $$", &[][..]),
        ("echo 'g++: fatal error: Killed signal terminated program cc1plus' >&2; exit 1", &[]),
        ("exec sleep 600", &["--compile-timeout", "15"]),
    ] {
        let workspace = with_own_cache("slow.cu");
        set_trap(&workspace, script);
        let flags = [WRAPPED, flags].concat();
        let verdict = workspace.build(&flags).verdicts().into_values().collect::<String>();
        assert!(verdict.starts_with("error host-compile"), "{script}: {verdict}");
        assert!(!is_running(&workspace.read("trap")));
        fs::remove_file(workspace.path("trap")).unwrap();
        workspace.build(WRAPPED).all_built();
    }
}

#[test]
fn a_signal_keeps_what_is_finished_and_the_next_run_carries_on() {
    for (signal, exit) in [("INT", Some(130)), ("TERM", Some(130)), ("KILL", None)] {
        let workspace = with_own_cache("fill.cu");
        workspace.write(
            "matrix.yaml",
            format!(
                "{SMALL}gpu: none\nrows: [{{probes: fill.cu}}, {{probes: slow.cu, archs: 90-real}}]"
            ),
        );
        set_trap(&workspace, "exec sleep 600");
        let mut command =
            workspace.command(&[&["run", "--out", "out", "-j", "2"], WRAPPED].concat());
        let log = fs::File::create(workspace.path("log")).unwrap();
        let mut child = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();
        let is_saved = || Results::load(workspace.path("out")).is_ok_and(|it| it.cells.len() == 1);
        eventually(|| !workspace.read("trap").is_empty() && is_saved());

        send(signal, &child);
        assert_eq!(child.wait().unwrap().code(), exit);
        eventually(|| !is_running(&workspace.read("trap")));
        eventually(|| files_under(&workspace.path("cache").join(cache::WORK)).is_empty());
        assert!(is_saved() && Results::load(workspace.path("out")).unwrap().partial);
        workspace.cuprobe(&["report", "out"]).exits(130);

        fs::remove_file(workspace.path("trap")).unwrap();
        assert_eq!(workspace.build(WRAPPED).all_built().runs_of("cicc", "fill"), 0);
    }
}

#[test]
fn a_signal_in_the_middle_of_a_download_leaves_nothing_in_the_next_runs_way() {
    let workspace = Workspace::with_small_matrix();
    let build = |mirror: &Mirror| {
        workspace.command(&["build", "--cache", "cache", "--channel", &mirror.url])
    };
    for (signal, exit) in [("INT", Some(130)), ("TERM", Some(130)), ("KILL", None)] {
        let mirror = Mirror::of_working_tools();
        mirror.set(Mood::Slow(Duration::from_secs(20)));
        let mut child =
            build(&mirror).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually(|| mirror.requests(".conda") > 0);
        send(signal, &child);
        assert_eq!(child.wait().unwrap().code(), exit);
    }
    Ran::from(build(&Mirror::of_working_tools()).output().unwrap()).exits(0);
    let packages = fs::read_dir(workspace.path("cache/toolchains/packages")).unwrap().flatten();
    let drafts = packages
        .filter(|it| it.path().is_dir() && it.file_name().to_str().unwrap().starts_with('.'));
    assert_eq!(drafts.count(), 0);
}

#[test]
fn four_runs_share_one_cache_and_nothing_is_pruned_under_them() {
    let workspace = with_own_cache("slow.cu");
    let trap = workspace.path("trap");
    set_trap(&workspace, &format!("while [ -e {} ]; do sleep 0.1; done", trap.display()));
    let run = |out: &str| {
        let mut command =
            workspace.command(&[&["run", "--format", "json", "--out", out], WRAPPED].concat());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let children = ["a", "b", "c", "d"].map(run);
    eventually(|| !workspace.read("trap").is_empty());
    workspace.cuprobe(&[&["cache", "prune", "--steps"], OWN].concat()).exits(3);
    // A compiler that has just seen the trap may write it again.
    eventually(|| {
        let _ = fs::remove_file(&trap);
        ["a", "b", "c", "d"]
            .iter()
            .all(|out| Results::load(workspace.path(out)).is_ok_and(|it| !it.partial))
    });
    for child in children {
        let ran = Ran::from(child.wait_with_output().unwrap()).exits(0);
        assert_eq!(ran.json()["cells"][0]["status"], "built");
    }
    assert!(files_under(&workspace.path("cache").join(cache::WORK)).is_empty());
}

#[test]
fn a_damaged_cache_is_never_believed() {
    let workspace = with_own_cache("fill.cu");
    let program = fs::read(workspace.build(OWN).program("fill")).unwrap();
    let steps = workspace.path("cache").join(cache::STEPS);
    for file in files_under(&steps) {
        let half = file.metadata().unwrap().len() / 2;
        fs::File::options().write(true).open(file.path()).unwrap().set_len(half).unwrap();
    }
    assert!(fs::read(workspace.build(OWN).all_built().program("fill")).unwrap() == program);

    let stored =
        files_under(&steps).into_iter().find(|it| fs::read(it.path()).unwrap() == program).unwrap();
    fs::write(stored.path(), vec![0; program.len()]).unwrap();
    assert_eq!(workspace.build(OWN).cell("fill").status, Status::Error);
    assert!(fs::read(workspace.build(OWN).all_built().program("fill")).unwrap() == program);
}

#[test]
fn a_cache_or_a_report_that_cannot_be_written_is_an_error() {
    let workspace = with_own_cache("fill.cu");
    workspace.cuprobe(&[&["run", "--out", "fill.cu/out"], OWN].concat()).exits(2);
    // Like a quota, a limit on the size of files stops writers on a disk that has room.
    let limited = "trap '' XFSZ; ulimit -f 100; cuprobe run --cache cache --format json";
    let ran = workspace.type_in(limited).exits(3);
    assert_eq!(ran.json()["cells"][0]["status"], "error");
    workspace.build(OWN).all_built();
}
