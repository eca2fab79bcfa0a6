//! `cuprobe explain`, on logs as people have them.

use std::fs::{self, File};

use serde_json::Value;

use crate::{
    cases,
    support::{Ran, Workspace, assert_generated, commands_in, repository},
};

fn problems(log: impl AsRef<[u8]>) -> Vec<Value> {
    let workspace = Workspace::new();
    let log = File::open(workspace.write("build.log", log)).unwrap();
    let output = workspace.command(&["explain", "--format", "json"]).stdin(log).output().unwrap();
    Ran::from(output).exits(0).json()["problems"].as_array().unwrap().clone()
}

#[test]
fn what_wraps_a_log_changes_nothing() {
    let prefixes = ["2026-03-01T09:15:02.1234567Z       ", "#12 41.07 ", "[09:15:02] 3>"];
    for (case, prefix) in cases::all().iter().zip(prefixes.iter().cycle()) {
        let log = fs::read_to_string(case.folder.join("fail.log")).unwrap();
        let coloured = log.replace("error", "\x1b[01;31m\x1b[Kerror\x1b[m\x1b[K");
        let mut wrapped: Vec<u8> =
            coloured.lines().flat_map(|line| format!("{prefix}{line}\r\n").into_bytes()).collect();
        wrapped.extend(b"caf\xe9\r\nninja: build stopped: subcommand failed.\r\n");
        assert_eq!(problems(wrapped), problems(log), "{:?}", case.folder);
    }
}

#[test]
fn reads_what_powershell_saves() {
    let log = "\u{feff}nvcc fatal   : Cannot find compiler 'cl.exe' in PATH\r\n";
    let bytes: Vec<u8> = log.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(problems(bytes)[0]["cause"], "host-compiler-missing");
}

#[test]
fn lists_each_distinct_cause_once_however_long_the_log() {
    let noise: String = (0..3000).map(|n| format!("[{n}] nvcc -Werror -c k{n}.cu\n")).collect();
    let removed: String = (1..200)
        .map(|n| format!("a.cu({n}): error: namespace \"cub\" has no member \"Max\"\n"))
        .collect();
    let log = format!(
        "{noise}{}\nFAILED: a.o\n{removed}b.cu(4): error: expected a \";\"\n\
         ptxas error   : Entry function 'k' uses too much shared data\nmake: *** [all] Error 2\n",
        "x".repeat(100_000)
    );
    let found = problems(log);
    let causes: Vec<&Value> = found.iter().map(|problem| &problem["cause"]).collect();
    assert_eq!(causes, ["api-removed", "resource-limit", "unknown"]);
    assert_eq!(found[0]["line"], 3003);
}

#[test]
fn prints_the_line_and_the_fix_or_that_nothing_failed() {
    let workspace = Workspace::new();
    workspace.write("bad.log", "\nnvcc fatal   : Unsupported gpu architecture 'compute_61'\n");
    assert_eq!(
        workspace.cuprobe(&["explain", "bad.log"]).exits(0).stdout,
        "arch-removed at stage options\n  \
         line 2: nvcc fatal   : Unsupported gpu architecture 'compute_61'\n  \
         fix: Drop the archs below sm_75 from the list, or stay on CUDA 12.9.\n"
    );
    workspace.write(
        "good.log",
        "-- Performing Test HAS_ERROR_H - Failed\n[1/2] Building CUDA object error.cu.o\n\
         nvcc warning : Cannot find valid GPU for '-arch=native', default arch is used\n\
         100% tests passed, 0 tests failed out of 3\n    0 Error(s)\nmax error: 0.000001\n\
         ========= ERROR SUMMARY: 0 errors\nCUBLAS_STATUS_SUCCESS\n",
    );
    let ran = workspace.cuprobe(&["explain", "good.log"]).exits(0);
    assert_eq!(ran.stdout, "No failure found in the log.\n");
    assert!(workspace.cuprobe(&["explain", "absent.log"]).exits(2).stderr.contains("absent.log"));
}

#[test]
fn a_failure_of_make_or_ctest_alone_is_found_and_one_that_make_ignores_is_not() {
    for (log, line) in [
        ("Makefile:12: *** missing separator.  Stop.\n", Some(1)),
        (
            "The following tests FAILED:\n\t  3 - saxpy (SEGFAULT)\nErrors while running CTest\n",
            Some(2),
        ),
        (
            "rm: cannot remove 'a.o': No such file or directory\nmake: [clean] Error 1 (ignored)\n",
            None,
        ),
    ] {
        assert_eq!(problems(log).first().and_then(|it| it["line"].as_u64()), line, "{log}");
    }
}

#[test]
fn the_guides_commands_print_what_it_shows() {
    let workspace = Workspace::new();
    let error = "nvcc fatal   : Unsupported gpu architecture 'compute_61'";
    workspace.write("Makefile", format!("all:\n\t@echo Building; echo \"{error}\""));
    let printed =
        commands_in("docs/diagnosis.md").into_iter().map(|line| workspace.type_in(&line).exits(0));
    let [piped, json] = &Vec::from_iter(printed)[..] else { panic!("it shows two commands") };
    let page = fs::read_to_string(repository().join("docs/diagnosis.md")).unwrap();
    assert!(page.contains(&format!("```text\n{}```", piped.stdout)), "{}", piped.stdout);
    assert_eq!(json.json()["problems"][0]["message"], error);
}

#[test]
fn the_page_of_causes_is_current() {
    assert_generated("docs/causes.md", &cuprobe::cuda::diagnosis::catalog());
}
