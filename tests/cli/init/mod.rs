//! Drafts matrices from build files. All but the machine's own test assume a bare machine.

mod projects;
mod round_trip;

use std::path::Path;

use cuprobe::init::{Description, Draft, Machine};
use serde_json::{Value, json};

use crate::support::{Compilers, Ran, Workspace, fixture};

fn draft(path: &Path) -> Draft {
    Description::read(path).unwrap().draft(&Machine::default())
}

fn matrix(draft: &Draft) -> Value {
    serde_saphyr::from_str(&draft.text).unwrap_or_else(|error| panic!("{error}\n{}", draft.text))
}

#[track_caller]
fn assert_unread(draft: &Draft, parts: &[&str]) {
    assert_eq!(draft.unread.len(), parts.len(), "{:#?}", draft.unread);
    for part in parts {
        assert!(draft.unread.iter().any(|it| it.contains(part)), "{part}: {:#?}", draft.unread);
    }
}

#[test]
fn the_machine_s_own_toolkit_is_used_and_nothing_is_overwritten() {
    let (workspace, compilers) = (Workspace::new(), Compilers::of("13.0", "gcc-13"));
    let nvcc = &compilers.toolchain.toolkit.nvcc;
    let ran = Ran::from(workspace.command(&["init"]).env("CUDACXX", nvcc).output().unwrap());
    assert!(ran.exits(0).stdout.starts_with("Wrote "));
    let written = workspace.read("matrix.yaml");
    assert!(written.contains(&format!("installed-13.0: {}", nvcc.display())), "{written}");
    workspace.cuprobe(&["plan"]).exits(0);

    workspace.write("matrix.yaml", "mine");
    assert!(workspace.cuprobe(&["init"]).exits(2).stderr.contains("exists already"));
    assert_eq!(workspace.read("matrix.yaml"), "mine");
}

#[test]
fn a_bare_machine_gets_the_versions_that_have_the_project_s_archs() {
    let workspace = Workspace::new();
    assert_eq!(matrix(&draft(&workspace.path("")))["toolkits"], json!([12.4, 12.9, 13.0]));
    for (archs, toolkits) in [("61", json!([12.4, 12.9])), ("120", json!([12.9, 13.0]))] {
        let file = workspace.write(
            "CMakeLists.txt",
            format!("set(CMAKE_CUDA_ARCHITECTURES {archs})\nproject(a CUDA)"),
        );
        assert_eq!(matrix(&draft(&file))["toolkits"], toolkits);
    }
}

#[test]
fn cmake_gives_what_all_its_cuda_targets_share() {
    let draft = draft(&fixture("init/cmake"));
    let matrix = matrix(&draft);
    assert_eq!(matrix["archs"], "75-real;90");
    let options = json!({
        "std": 17, "extended_lambda": true, "defines": ["EVERYWHERE"], "lineinfo": true,
        "fast_math": true, "libraries": ["cublas"],
    });
    assert_eq!(matrix["variants"]["default"], options);
    assert_eq!(matrix["probes"], json!([{"name": "cmake", "cmake": ".", "root": "../.."}]));
    assert_unread(&draft, &["-Ofc min"]);
}

#[test]
fn archs_that_cannot_be_followed_are_left_to_the_project() {
    let workspace = Workspace::new();
    let script = "project(a CUDA)\nexecute_process(COMMAND ask OUTPUT_VARIABLE GPU)\n\
        set(CMAKE_CUDA_ARCHITECTURES 80 ${GPU})\nadd_executable(a a.cu)";
    workspace.write("CMakeLists.txt", script);
    assert_eq!(matrix(&draft(&workspace.path("")))["archs"], "project");

    let command =
        json!([{"file": "a.cu", "command": "nvcc -gencode arch=compute_86,code=sm_86 -c a.cu"}]);
    workspace.write("build/compile_commands.json", command.to_string());
    assert_eq!(matrix(&draft(&workspace.path("")))["archs"], "86-real");
}

#[test]
fn flags_are_not_given_twice_to_a_project_that_pastes_them() {
    let script = "add_executable(a a.cu)\nset_property(TARGET a PROPERTY CUDA_STANDARD 14)\n\
        target_compile_options(a PRIVATE ${CMAKE_CUDA_FLAGS} -lineinfo -t4)";
    let workspace = Workspace::new();
    let draft = draft(&workspace.write("CMakeLists.txt", script));
    assert_eq!(matrix(&draft)["variants"]["default"], json!({"std": 14}));
    assert_unread(&draft, &["its flags (lineinfo)", "`-t4`"]);
}

#[test]
fn qmake_is_read_as_on_linux() {
    let draft = draft(&fixture("init/qmake"));
    let matrix = matrix(&draft);
    assert_eq!(matrix["archs"], "75-real;90-real");
    let options = json!({
        "std": 14, "optimize": 2, "pic": true, "runtime": "shared", "host_flags": ["-Wall"], "libraries": ["cufft"],
    });
    assert_eq!(matrix["variants"]["default"], options);
    assert_eq!(matrix["probes"][0]["qmake"], "app.pro");
    assert_unread(&draft, &["more-flags"]);
}

#[test]
fn a_makefile_is_followed_to_its_recipes() {
    let draft = draft(&fixture("init/make"));
    let matrix = matrix(&draft);
    assert_eq!(matrix["archs"], "80-real;86");
    let options = json!({"optimize": 3, "max_registers": 64, "rdc": true, "libraries": ["curand"]});
    assert_eq!(matrix["variants"]["default"], options);
    assert_unread(&draft, &["pkg-config"]);
}

#[test]
fn a_compilation_database_gives_objects_by_their_options() {
    let workspace = Workspace::new();
    for file in ["a.cu", "b.cu", "c.cu", "inc/a.h", "old/include/cuda_runtime.h"] {
        workspace.write(file, "");
    }
    workspace.write(
        "build/flags.rsp",
        "-I../inc -I../old/include -isystem ../old/include \"-DNAME=a b\"",
    );
    let nvcc = "ccache /x/nvcc -forward-unknown-to-host-compiler --options-file flags.rsp \
        \"--generate-code=arch=compute_80,code=[compute_80,sm_80]\" -MD -MF a.d -x cu -o a.o -c";
    let clang = [
        "clang++-18",
        "--offload-arch=sm_90",
        "--no-cuda-include-ptx=all",
        "-std=gnu++20",
        "@gone",
        "-c",
        "c.cu",
    ];
    let entries = json!([
        {"directory": workspace.path("build"), "file": "../a.cu", "command": format!("{nvcc} ../a.cu")},
        {"directory": workspace.path("build"), "file": "../b.cu", "command": format!("{nvcc} ../b.cu -G")},
        {"directory": workspace.path(""), "file": "c.cu", "arguments": clang},
        {"directory": workspace.path(""), "file": "d.cpp", "command": "g++ -c d.cpp"},
    ]);
    workspace.write("build/compile_commands.json", entries.to_string());
    let draft = draft(&workspace.path(""));
    let rows = &matrix(&draft)["rows"];
    assert_eq!(
        rows[0]["variants"]["default"],
        json!({"defines": ["NAME=a b"], "include_dirs": ["inc"]})
    );
    assert_eq!(
        rows[0]["probes"][1],
        json!({"name": "b", "sources": ["b.cu"], "debug": true, "output": "object"})
    );
    assert_eq!([&rows[0]["archs"], &rows[1]["archs"]], [&json!(80), &json!("90-real")]);
    assert_eq!(
        rows[1]["variants"]["default-2"],
        json!({"compiler": "clang", "std": 20, "extensions": true})
    );
    assert_unread(&draft, &["`gone`"]);
}

#[test]
fn a_visual_studio_project_builds_on_linux_in_each_configuration() {
    let workspace = Workspace::with_copy_of("init/visual-studio");
    let draft = draft(&workspace.path(""));
    let rows = &matrix(&draft)["rows"];
    let debug = json!({
        "std": 17, "defines": ["TILE=16"], "include_dirs": ["inc"], "optimize": 0, "debug": true, "rdc": true,
    });
    assert_eq!(rows[0]["variants"]["debug"], debug);
    let release = json!({
        "std": 17, "defines": ["TILE=16"], "include_dirs": ["inc"], "optimize": 3, "fast_math": true,
        "rdc": true, "lto": true, "host_flags": ["-fno-rtti"],
    });
    assert_eq!(rows[1]["variants"]["release"], release);
    let tight = json!({"name": "tight", "sources": ["src/tight.cu"], "max_registers": 32, "output": "object"});
    assert_eq!(rows[1]["probes"][0]["parts"], json!([tight]));
    assert_unread(
        &draft,
        &[
            "WIN32",
            "BOOST_ROOT",
            "Warning",
            "off under GPUDebugInfo",
            "/wd",
            "4819",
            "-bigobj",
            "Emulation",
        ],
    );

    workspace.write("matrix.yaml", &draft.text);
    let outcome = workspace.build(&["--toolkit", "12.4"]).all_built();
    assert_eq!(outcome.cell("/debug/").code, ["sm_80".parse().unwrap()]);
    assert_eq!(outcome.cell("/release/").code, ["lto_80".parse().unwrap()]);
}

#[test]
fn files_as_windows_saves_them_read_the_same() {
    let files = [("visual-studio", "Solver.vcxproj"), ("qmake", "app.pro"), ("make", "Makefile")];
    for (folder, name) in files {
        let workspace = Workspace::with_copy_of(&format!("init/{folder}"));
        let clean = draft(&workspace.path(name)).text;
        let text = format!("\u{feff}{}", workspace.read(name).replace('\n', "\r\n"));
        let utf_16 =
            text.replace("utf-8", "utf-16").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into_bytes(), utf_16] {
            assert_eq!(draft(&workspace.write(name, bytes)).text, clean);
        }
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_its_place() {
    let cases = [
        ("CMakeLists.txt", "project(a)\nset(A \"b)", "CMakeLists.txt:2: "),
        ("CMakeLists.txt", "macro(a)\na()\na()\nendmacro()\na()", "past the limit"),
        ("Makefile", "A = $(A) $(A)\nall:\n\tnvcc $(A)", "past the limit"),
        ("a.pro", "include(a.pro)\ninclude(a.pro)", "past the limit"),
        ("a.vcxproj", "<Project>\n<ItemGroup></Project>", "at 2:"),
        ("compile_commands.json", "[{]", "line 1 column 3"),
        ("notes.txt", "", "not a folder, or a file of CMake"),
    ];
    for (name, text, cause) in cases {
        let workspace = Workspace::new();
        workspace.write(name, text);
        let said = workspace.cuprobe(&["init", name]).exits(2).stderr;
        assert!(said.contains(cause), "{said}");
        assert!(!workspace.path("matrix.yaml").exists());
    }
}

#[test]
fn a_run_says_that_it_cannot_build_with_msvc() {
    let ran = Workspace::new().cuprobe(&[
        "run",
        "--toolkit=12.4",
        "--host=msvc-19.40",
        "--probe=saxpy",
        "--gpu=none",
    ]);
    assert!(ran.exits(3).stdout.contains("building on Windows is not supported yet"));
}
