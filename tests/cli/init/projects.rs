//! The habits of real projects, each of which a drafted matrix must survive.

use std::process::Command;

use serde_json::{Value, json};

use super::{assert_unread, draft, matrix};
use crate::support::{Ran, Workspace, commands_in};

const PROGRAM: &str = "__global__ void kernel() {}\nint main() {}\n";

fn drafted(files: &[(&str, &str)]) -> (Value, Vec<String>) {
    let workspace = Workspace::new();
    files.iter().for_each(|(name, text)| drop(workspace.write(&format!("app/{name}"), text)));
    let draft = draft(&workspace.path("app"));
    (matrix(&draft), draft.unread)
}

fn probe_of(name: &str, text: &str) -> Value {
    drafted(&[(name, text)]).0["probes"][0].clone()
}

#[test]
fn cuda_that_is_off_by_default_is_turned_on() {
    let rule = "a: a.cu\n\tnvcc -arch=sm_80 $< -o $@\n";
    for (start, args) in [
        ("GPU=0\nifeq ($(GPU), 1)", json!(["GPU=1"])),
        ("ifdef USE_CUDA", json!(["USE_CUDA=1"])),
        ("GPU=1\nifeq ($(GPU),1)", Value::Null),
        ("ifneq ($(NO_CUDA),1)", Value::Null),
        ("ifndef CUDA", Value::Null),
    ] {
        let (matrix, _) = drafted(&[("Makefile", &format!("{start}\n{rule}endif"))]);
        assert_eq!(matrix["probes"][0]["args"], args, "{start}");
        assert_eq!(matrix["archs"], "-arch=sm_80", "{start}");
    }
    let script = "option(USE_GPU \"\")\noption(APP_CUDA \"\" OFF)\nif(APP_CUDA)\n\
        file(GLOB SOURCES *.cu)\nadd_library(a ${SOURCES})\nendif()";
    assert_eq!(probe_of("CMakeLists.txt", script)["args"], json!(["-DAPP_CUDA=ON"]));
    let script = "set(API cpu CACHE STRING \"\")\nset_property(CACHE API PROPERTY STRINGS cpu cuda)\n\
        if(API STREQUAL \"cuda\")\nadd_library(a a.cu)\nendif()";
    assert_eq!(probe_of("CMakeLists.txt", script)["args"], json!(["-DAPI=cuda"]));
}

#[test]
fn a_project_whose_commands_are_out_of_sight_is_still_the_probe() {
    for (name, text, key) in [
        ("Makefile", "all:\n\t$(MAKE) -C src", "make"),
        ("all.pro", "TEMPLATE = subdirs\nSUBDIRS = src", "qmake"),
    ] {
        let (matrix, unread) = drafted(&[(name, text), ("src/a.cu", "")]);
        assert!(matrix["probes"][0][key].is_string(), "{matrix}");
        assert_eq!(matrix["archs"], "project");
        assert!(unread[0].contains("no command that compiles CUDA"), "{unread:?}");
        assert_eq!(drafted(&[(name, text)]).0["probes"], json!(["core"]));
    }
}

#[test]
fn only_what_a_cell_can_give_back_becomes_an_option() {
    let makefile = "a.o: a.cu\n\tcd . && nvcc -O2 `ask` -DA='\"b\"' -Xlinker -s -c $< 2>&1 | tee log\n\
        a.d: a.cu\n\tnvcc -M $< > $@";
    assert_eq!(drafted(&[("Makefile", makefile)]).0["variants"]["default"], json!({"optimize": 2}));
}

#[test]
fn a_toolkit_in_a_fixed_place_is_replaced_or_named() {
    let rule = "\na: a.cu\n\t$(NVCC) $< -o $@";
    for (start, args) in [
        ("CUDA = /usr/local/cuda-8.0\nNVCC = $(CUDA)/bin/nvcc", json!(["CUDA=$(CUDA_HOME)"])),
        ("NVCC = /usr/bin/nvcc", json!(["NVCC=nvcc"])),
        ("CUDA_HOME = /opt/cuda\nNVCC = $(CUDA_HOME)/bin/nvcc", Value::Null),
        ("NVCC := $(shell which nvcc 2>/dev/null)", Value::Null),
    ] {
        let (matrix, unread) = drafted(&[("Makefile", &format!("{start}{rule}"))]);
        assert_eq!((&matrix["probes"][0]["args"], unread), (&args, Vec::new()), "{start}");
    }
    let project = "gpu.commands = /opt/cuda/bin/nvcc -c a.cu\nQMAKE_EXTRA_COMPILERS += gpu";
    assert!(drafted(&[("a.pro", project)]).1[0].contains("the compiler /opt/cuda/bin/nvcc"));
}

#[test]
fn cmake_s_archs_are_not_taken_from_what_it_overwrites_or_ignores() {
    for (script, archs) in [
        ("cuda_add_executable(a a.cu OPTIONS -arch=sm_80)", "-arch=sm_80"),
        ("set(CMAKE_CUDA_ARCHITECTURES 80)\ncuda_add_executable(a a.cu)", "project"),
        (
            "set(GPU 80)\nexecute_process(COMMAND ask OUTPUT_VARIABLE GPU)\n\
            set(CMAKE_CUDA_ARCHITECTURES ${GPU})\nadd_executable(a a.cu)",
            "project",
        ),
    ] {
        assert_eq!(drafted(&[("CMakeLists.txt", script)]).0["archs"], archs, "{script}");
    }
}

#[test]
fn a_visual_studio_project_loses_the_archs_that_no_toolkit_has() {
    let project = r#"<Project><Import Project="CUDA 12.2.props"/><ItemGroup>
        <CudaCompile Include="a.cu"><CodeGeneration>compute_30,sm_30;compute_75,sm_75</CodeGeneration></CudaCompile>
        </ItemGroup></Project>"#;
    let (matrix, unread) = drafted(&[("a.vcxproj", project), ("a.cu", "")]);
    assert_eq!(matrix["archs"], "75-real");
    assert_eq!((&matrix["toolkits"][0], &matrix["hosts"]), (&json!(12.2), &json!(["gcc-12"])));
    assert!(unread[0].contains("sm_30"), "{unread:?}");
}

#[test]
fn a_target_is_the_test_only_if_it_runs_something_and_builds_nothing() {
    let start = "all: app\napp: a.cu\n\tnvcc $< -o $@\n";
    for (rules, test, targets) in [
        ("check: app\n\t./app", json!("make check"), json!(["all", "app"])),
        ("test: ; ./app", json!("make test"), Value::Null),
        (
            "T = t1.cu\ntest: $(T:%.cu=run-%)\nrun-%: %\n\t./$<\nt%: t%.cu\n\tnvcc $< -o $@",
            json!("make test"),
            json!(["all", "t1"]),
        ),
        (
            "check: tests\n\t./t\ntests:\n\tnvcc t.cu -o t",
            json!("make --assume-old=tests check"),
            json!(["all", "tests"]),
        ),
        ("test: t.cu\n\tnvcc $< -o $@", Value::Null, Value::Null),
        ("test: app\n\t@echo now run it\n\t-./app", Value::Null, Value::Null),
        ("check:\n\t./lint.sh src", Value::Null, Value::Null),
        ("check:\n\t$(MAKE) -C tests", Value::Null, Value::Null),
        ("check: $(shell ls)\n\t./app", Value::Null, Value::Null),
    ] {
        let (matrix, unread) = drafted(&[("Makefile", &format!("{start}{rules}"))]);
        let probe = &matrix["probes"][0];
        assert_eq!((&probe["test"], &probe["targets"]), (&test, &targets), "{rules}");
        assert_eq!(unread.iter().any(|it| it.contains("as a test")), test.is_null(), "{rules}");
    }
    let makefile = format!("{start}test:\n\t./app");
    let (matrix, _) = drafted(&[("Makefile", &makefile), ("test/data", "")]);
    assert!(matrix["probes"][0]["test"].is_null(), "make would find the folder up to date");

    let start = "gpu.commands = nvcc -c a.cu\nQMAKE_EXTRA_COMPILERS += gpu\n";
    for (lines, test) in [
        ("CONFIG += testcase", json!("make -o Makefile -o first check")),
        (
            "t.target = test\nt.commands = ./a\nQMAKE_EXTRA_TARGETS += t",
            json!("make -o Makefile -o first test"),
        ),
        ("check.commands = nvcc t.cu\nQMAKE_EXTRA_TARGETS += check", Value::Null),
    ] {
        assert_eq!(probe_of("a.pro", &format!("{start}{lines}"))["test"], test, "{lines}");
    }
}

/// Builds the draft for a project whose program is in `a.cu`, and runs its test in what was built.
fn build_and_test(name: &str, text: &str, make_flags: &str) -> Ran {
    let workspace = Workspace::new();
    workspace.write("app/a.cu", PROGRAM);
    let draft = draft(&workspace.write(&format!("app/{name}"), text));
    assert_unread(&draft, &[]);
    workspace.write("app/matrix.yaml", &draft.text);
    let outcome =
        workspace.build(&["--matrix", "app/matrix.yaml", "--toolkit", "12.4"]).all_built();

    let built = outcome.programs.values().next().unwrap().parent().unwrap();
    let test = matrix(&draft)["probes"][0]["test"].as_str().unwrap().to_owned() + make_flags;
    Ran::from(Command::new("sh").args(["-c", &test]).current_dir(built).output().unwrap())
}

#[test]
#[ignore = "needs qmake"]
fn a_qmake_project_s_draft_builds_and_its_test_needs_no_compiler() {
    let project = "CONFIG -= qt\nCONFIG += testcase\nTARGET = unit\nCUDA = a.cu\n\
        LIBS += -L$$(CUDA_PATH)/lib64 -lcudart_static -ldl -lrt -lpthread\n\
        gpu.input = CUDA\ngpu.output = a.o\nQMAKE_EXTRA_COMPILERS += gpu\n\
        gpu.commands = nvcc -arch=sm_80 -c ${QMAKE_FILE_IN} -o a.o 2>&1";
    // The recipe names the folder of the build, which only a run on a GPU replaces.
    let planned = build_and_test("app.pro", project, " --dry-run").exits(0).stdout;
    assert!(planned.lines().count() == 1 && planned.contains("./unit"), "{planned}");
}

#[test]
fn a_makefile_s_draft_builds_and_its_test_needs_no_compiler() {
    let makefile = "CUDA = /nowhere\n.PHONY: check tests\napp: a.cu\n\
        \t$(CUDA)/bin/nvcc -arch=sm_80 -O2 $< -o $@ 2>&1\n\
        tests:\n\t$(CUDA)/bin/nvcc -arch=sm_80 -O2 a.cu -o unit\n\
        check: tests\n\t./unit && echo it ran";
    assert!(build_and_test("Makefile", makefile, "").exits(0).stdout.ends_with("it ran\n"));
}

#[test]
fn the_page_s_commands_take_a_project_to_an_export() {
    let workspace = Workspace::new();
    workspace.write("app/a.cu", PROGRAM);
    // A cell's flags are lost in this variable, and one of these has another spelling there.
    let script = "cmake_minimum_required(VERSION 3.24)\nset(CMAKE_CUDA_ARCHITECTURES 80)\n\
        project(app CUDA)\nset(CMAKE_CUDA_FLAGS \"-lineinfo --expt-extended-lambda\")\n\
        add_executable(app a.cu)";
    workspace.write("app/CMakeLists.txt", script);
    for line in commands_in("docs/init-and-export.md") {
        workspace.type_in(&line).exits(0);
    }
    let exported = workspace.read("cuda.cmake");
    assert!(
        exported.contains("ARCHITECTURES \"80\"") && exported.contains("-lineinfo"),
        "{exported}"
    );
}
