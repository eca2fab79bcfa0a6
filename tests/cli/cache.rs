//! `cuprobe cache`, and the lock that keeps pruning away from runs.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use cuprobe::{
    cache::{Cache, MARKER, Size},
    system::symlink,
};

use crate::support::{Ran, Workspace};

fn cache(workspace: &Workspace, args: &[&str]) -> Ran {
    workspace.cuprobe(&[&["--cache", "cache", "cache"], args].concat())
}

/// A file of 1 kB that was last used so many hours ago.
fn used(workspace: &Workspace, name: &str, hours: u64) {
    let file = fs::File::open(workspace.write(&format!("cache/{name}"), [0; 1000])).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
}

fn filled() -> Workspace {
    let workspace = Workspace::new();
    Cache::open(&workspace.path("cache")).unwrap();
    used(&workspace, "steps-v1/aa/old", 9);
    used(&workspace, &format!("toolchains/prefixes/old/{MARKER}"), 8);
    used(&workspace, "steps-v1/bb/new", 2);
    used(&workspace, &format!("toolchains/prefixes/new/{MARKER}"), 1);
    used(&workspace, "toolchains/packages/shared/file", 99);
    used(&workspace, "toolchains/packages/shared.lock", 99);
    used(&workspace, "toolchains/packages/unused/file", 0);
    let shared = workspace.path("cache/toolchains/packages/shared/file");
    fs::hard_link(shared, workspace.path("cache/toolchains/prefixes/new/file")).unwrap();
    workspace.write("cache/toolchains/prefixes/new/conda-meta/shared.json", "");
    for left_over in ["work/run-1/a.o", "steps-v0/step", "toolchains/prefixes/half/file"] {
        used(&workspace, left_over, 0);
    }
    used(&workspace, "notes.txt", 99);
    workspace
}

fn files(workspace: &Workspace) -> Vec<String> {
    let root = workspace.path("cache");
    let walk = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().flatten();
    let ours = walk.filter(|entry| entry.path().metadata().unwrap().len() == 1000);
    ours.map(|entry| entry.path().strip_prefix(&root).unwrap().display().to_string()).collect()
}

#[test]
fn sizes_are_by_kind_and_count_a_shared_file_once() {
    let usage = cache(&filled(), &["--format", "json"]).exits(0).json();
    let bytes = Vec::from_iter(
        usage["kinds"].as_array().unwrap().iter().map(|it| it["bytes"].as_u64().unwrap()),
    );
    assert_eq!(usage["limit_bytes"], 30_000_000_000_u64);
    assert_eq!((bytes, usage["bytes"].as_u64()), (vec![4000, 1000, 2000, 0, 3000], Some(10_000)));
}

#[test]
fn pruning_takes_what_was_left_over_and_then_what_was_used_least() {
    let workspace = filled();
    let pruned = cache(&workspace, &["prune", "--max-size", "5kB"]).exits(0);
    assert!(pruned.stdout.starts_with("Freed 5.0 kB"), "{}", pruned.stdout);
    let marker = format!("toolchains/prefixes/new/{MARKER}");
    let kept = [
        "notes.txt",
        "steps-v1/bb/new",
        "toolchains/packages/shared/file",
        "toolchains/packages/shared.lock",
        "toolchains/packages/unused/file",
        &marker,
        "toolchains/prefixes/new/file",
    ];
    assert_eq!(files(&workspace), kept);
    cache(&workspace, &["prune", "--steps"]).exits(0);
    assert_eq!(files(&workspace), [&kept[..1], &kept[2..]].concat());
    cache(&workspace, &["prune", "--all"]).exits(0);
    assert_eq!(files(&workspace), ["notes.txt"]);
}

#[test]
fn nothing_is_pruned_under_a_run() {
    let workspace = filled();
    let (before, run) = (files(&workspace), Cache::open(&workspace.path("cache")).unwrap());
    assert!(cache(&workspace, &["prune", "--all"]).exits(3).stderr.contains("a run is using"));
    Cache::open(run.folder()).unwrap().trim();
    assert_eq!(files(&workspace), before);
}

#[test]
fn a_run_trims_to_the_limit_at_most_hourly() {
    let workspace = filled();
    let run = "CUPROBE_CACHE_LIMIT=0 cuprobe run --cache cache --offline --probe saxpy --gpu none";
    used(&workspace, "last-trim", 0);
    let before = files(&workspace);
    workspace.type_in(run).exits(3);
    assert!(before.iter().all(|file| files(&workspace).contains(file)));
    used(&workspace, "last-trim", 2);
    workspace.type_in(run).exits(3);
    assert_eq!(files(&workspace), ["notes.txt"]);
}

#[test]
fn a_toolchain_is_measured_again_only_once_it_is_copied() {
    let workspace = filled();
    let toolchains = || cache(&workspace, &["--format", "json"]).json()["kinds"][0]["bytes"].take();
    assert_eq!(toolchains(), 4000);
    used(&workspace, "toolchains/prefixes/new/added", 0);
    assert_eq!(toolchains(), 4000);
    // Some CI services restore a cache without its hard links.
    workspace.type_in("mv cache saved; cp -R saved cache").exits(0);
    assert!(toolchains().as_u64().unwrap() >= 6000);
}

#[test]
fn what_is_not_ours_is_never_deleted() {
    let workspace = Workspace::new();
    let thesis = workspace.write("cache/work/thesis.tex", "");
    assert!(cache(&workspace, &["prune", "--all"]).exits(2).stderr.contains("not cuprobe's"));
    workspace.write("cache/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    cache(&workspace, &["prune", "--all"]).exits(2);
    assert!(thesis.exists());

    let (workspace, other) = (Workspace::new(), filled());
    let (probe, before) = (workspace.write("cache/probes/mine.cu", ""), files(&other));
    symlink(&other.path("cache/toolchains"), &workspace.path("cache/toolchains")).unwrap();
    cache(&workspace, &["prune", "--all"]).exits(0);
    assert!(probe.exists() && files(&other) == before);
}

#[test]
fn a_cache_that_cannot_be_written_says_so() {
    let workspace = Workspace::new();
    let error = Cache::open(&workspace.write("file", "").join("cache")).unwrap_err().to_string();
    assert!(error.contains("cannot write to the cache") && error.contains("--cache"), "{error}");
}

#[test]
fn sizes_read_as_people_type_them() {
    for (text, bytes) in
        [("500MB", 500_000_000), (" 1.5 g", 1_500_000_000), ("2KiB", 2048), ("0", 0)]
    {
        assert_eq!(text.parse(), Ok(Size(bytes)));
    }
    for text in ["30", "-1GB", "GB", "1 parsec", "nan"] {
        assert!(text.parse::<Size>().is_err(), "{text}");
    }
}
