//! A user's files: none is replaced, hidden from a build, missed by the record or sent off unasked.

use std::fs;

use cuprobe::results::Results;

use crate::{
    building::SMALL,
    projects::{files, programs, run_tests, verdict},
    support::Workspace,
};

/// A project at the top of the workspace, whose build copies `tests/own.txt` and compiles.
fn project(keys: &str) -> Workspace {
    let workspace =
        Workspace::with_matrix(&format!("{SMALL}probes: [{{name: app, make: ., {keys}}}]"));
    workspace.write("Makefile", "all:\n\tcp tests/own.txt made.txt\n\tnvcc -c fill.cu -o a.o\n");
    workspace.write("tests/own.txt", "mine");
    workspace
}

#[test]
fn a_file_that_cuprobe_did_not_write_is_never_replaced() {
    let workspace = project("test: none");
    let refused = |line: &str, file: &str| {
        let before = workspace.read(file);
        let ran = workspace.type_in(line).exits(2);
        assert!(ran.stderr.contains(file), "{}", ran.stderr);
        assert_eq!(workspace.read(file), before);
    };
    refused("cuprobe build --bundle matrix.yaml", "matrix.yaml");
    // The second build finds the first one's files in a folder that the project needs.
    for _ in 0..2 {
        workspace.type_in("cuprobe build --out tests --bundle b").exits(0);
    }
    for name in ["results.json", "report.md", "report.html", "junit.xml"] {
        let file = format!("docs/{name}");
        let path = workspace.write(&file, "# cuprobe report\n\nOur own notes.\n");
        for command in ["build", "run --bundle b", "report tests"] {
            refused(&format!("cuprobe {command} --out docs"), &file);
        }
        fs::remove_file(path).unwrap();
    }
    workspace.write("reports/latest", "mine");
    refused("cuprobe build", "reports/latest");
}

#[test]
fn a_projects_hash_follows_every_file_but_those_that_runs_and_editors_leave() {
    let workspace = project("test: none");
    // No compiler need start for the record to be made.
    workspace.write("Makefile", "-include .config\n$(error stop)");
    let hash = || {
        workspace
            .type_in("cuprobe build --out tests --bundle b > last.json --format json")
            .exits(1);
        let results = Results::load(workspace.path("tests")).unwrap();
        results.request.sources["the files of project app"].clone()
    };
    let mut last = hash();
    for name in ["slurm-1.out", "build.log", ".idea/workspace.xml"] {
        workspace.write(name, "new");
    }
    workspace.type_in("cp last.json first.json").exits(0);
    assert_eq!(hash(), last);
    for name in ["body.inc", "config.h.in", "tests/own.txt", ".config"] {
        workspace.write(name, "edited");
        assert_ne!(std::mem::replace(&mut last, hash()), last, "{name}");
    }
    fs::rename(workspace.path("body.inc"), workspace.path("body2.inc")).unwrap();
    assert_ne!(hash(), last);
    let said = workspace.type_in("cuprobe report first.json tests").exits(2).stderr;
    assert!(said.contains("the files of project app"), "{said}");
}

#[test]
fn a_bundle_leaves_out_what_git_ignores_unless_tests_name_it() {
    let test = "test: cat made.txt tracked.bin data/set.bin .settings/wanted";
    let workspace = project(test);
    let makefile = workspace.read("Makefile") + "\tln -s key.pem link\n";
    workspace.write("Makefile", makefile);
    workspace.write(".gitignore", "*.pem\n*.bin\nmade.txt\n");
    workspace.write("nested/.gitignore", "/dist\n");
    for name in ["key.pem", "nested/dist/old", ".settings/other"] {
        workspace.write(name, "private");
    }
    for name in ["made.txt", "tracked.bin", "data/set.bin", ".settings/wanted"] {
        workspace.write(name, "stale");
    }
    let bundled = || {
        let said = workspace.build(&[]).all_built().stderr;
        assert!(said.contains("key.pem"), "{said}");
        let program = programs(&workspace).remove(0);
        assert!(!files(&program.folder).values().any(|bytes| bytes == b"private"));
        let run = run_tests(&program, "", 80);
        fs::remove_dir_all(program.folder.ancestors().nth(2).unwrap()).unwrap();
        run
    };
    let lacking = bundled();
    assert!(lacking.log.contains("data/set.bin: No such file"), "{}", lacking.log);
    assert!(lacking.problem.unwrap().fix.unwrap().contains("`test_files`"));

    workspace.type_in("git init && git add --force tracked.bin").exits(0);
    let keys = format!("{test}, test_files: [data, .settings/wanted]");
    workspace.write("matrix.yaml", workspace.read("matrix.yaml").replace(test, &keys));
    let run = bundled();
    assert_eq!(verdict(&run), "passed", "{}", run.log);
}
