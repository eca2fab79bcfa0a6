//! Users' own projects: what is built, what is found out about it, and how their tests are judged.

use std::{collections::BTreeMap, fs, path::Path};

use cuprobe::{
    build::{Built, bundle},
    cuda::{arch::Arch, version::Version},
    event::Events,
    gpu::{Program, Runner},
    results::{CellResult, Gpu, Mode, Results, Run},
};
use walkdir::WalkDir;

use crate::{
    building::{Outcome, SMALL, stripped},
    support::{Compilers, Workspace, commands_in, fixture, repository},
};

pub fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = WalkDir::new(folder).into_iter().flatten().filter(|it| it.path().is_file());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().display().to_string();
    entries.map(|it| (name(it.path()), fs::read(it.path()).unwrap())).collect()
}

fn with_fixtures(matrix: &str) -> Workspace {
    let workspace = Workspace::with_matrix(matrix);
    for (name, bytes) in files(&fixture("projects")) {
        workspace.write(&name, bytes);
    }
    workspace
}

/// A CMake project of `fill.cu`, which it reaches with `../`.
fn write_project(workspace: &Workspace, name: &str, lines: &str) {
    let head = "cmake_minimum_required(VERSION 3.20)\nproject(app CUDA)";
    workspace.write(&format!("{name}/CMakeLists.txt"), format!("{head}\n{lines}\n"));
}

/// The status, the causes of the problem and of the warnings but `no-test`, and the code.
fn summary(cell: &CellResult) -> String {
    let causes = cell.problem.iter().chain(&cell.warnings).map(|it| it.cause.to_string());
    let causes = causes.filter(|cause| cause != "no-test");
    let code = cell.code.iter().map(ToString::to_string);
    [cell.status.to_string()].into_iter().chain(causes).chain(code).collect::<Vec<_>>().join(" ")
}

pub fn programs(workspace: &Workspace) -> Vec<Program> {
    let folder = tempfile::tempdir_in(workspace.path("")).unwrap().keep();
    let bundle = bundle::unpack(&workspace.path("b.tar.zst"), &folder).unwrap();
    bundle.configurations.into_iter().flat_map(|Built { programs, .. }| programs).collect()
}

/// Runs the tests whose names start so, as if on a GPU of this arch. They launch no kernel.
pub fn run_tests(program: &Program, start: &str, arch: u32) -> Run {
    let gpu = Gpu {
        uuid: "GPU-projects".to_owned(),
        index: 0,
        model: "Stand-in".to_owned(),
        arch: Arch::plain(arch),
        memory_bytes: 1 << 30,
        node: "node".to_owned(),
        driver: "580.65.06".to_owned(),
        cuda: Version::new(&[13, 0]),
    };
    let mut program = program.clone();
    program.tests.as_mut().unwrap().list.retain(|test| test.name.starts_with(start));
    let runner = Runner::new(&gpu, None, Events::ignored());
    tokio::runtime::Runtime::new().unwrap().block_on(runner.run(&program, Mode::Normal)).remove(0)
}

pub fn verdict(run: &Run) -> String {
    let cause = run.problem.as_ref().map(|problem| format!(" {}", problem.cause));
    format!("{}{}", run.status, cause.unwrap_or_default())
}

#[track_caller]
fn assert_same_programs(one: &Outcome, other: &Outcome) {
    for (id, program) in &other.programs {
        assert!(stripped(program) == stripped(&one.programs[id]), "{id} differs from nvcc's");
    }
    assert!(!other.programs.is_empty());
}

#[test]
fn a_cmake_project_shares_steps_exactly_and_its_tests_are_judged_as_ctest_would() {
    let matrix = "toolkits: 13.0\nhosts: gcc-13\narchs: [80-real, 80-real;86-real]\n";
    let workspace = with_fixtures(&format!("{matrix}probes: [{{cmake: stencil}}]"));
    // A text of its own keeps the shared cache cold.
    let source = workspace.read("stencil/app.cu");
    let unique = format!("const char* place = {:?};\n", workspace.path(""));
    workspace.write("stencil/app.cu", source + &unique);
    let before = files(&workspace.path("stencil"));
    let cold = workspace.build(&[]).all_built();
    assert_eq!(files(&workspace.path("stencil")), before);
    assert_eq!(summary(cold.cell("86-real")), "built sm_80 sm_86");
    assert_eq!(cold.runs_of("cicc", "app"), 2, "{}", cold.stderr);
    assert_eq!(cold.runs_of("cudafe++", "app"), 1, "{}", cold.stderr);

    assert!(workspace.read("cuprobe.lock").contains("cmake-"));

    let [one, two] = &programs(&workspace)[..] else { panic!("each cell has tests") };
    let good = run_tests(one, "good", 80);
    assert_eq!(verdict(&good), "passed", "{}", good.log);
    assert!(good.log.contains("good-skips: skipped") && !good.log.contains("disabled"));
    // Each has its own generated header, though both were built at one path.
    assert!(good.log.contains("42 for 80-real\n"), "{}", good.log);
    assert!(run_tests(two, "good-data", 80).log.contains("42 for 80-real;86-real\n"));
    for (test, expected) in [
        ("good-reads", "failed exit-status"),
        ("good-skips", "skipped probe-skipped"),
        ("bad-status", "failed exit-status"),
        ("bad-will-fail", "failed wrong-result"),
        ("bad-crash", "failed crash"),
        ("bad-unmatched", "failed wrong-result"),
        ("bad-matched", "failed wrong-result"),
        ("bad-slow", "failed timeout"),
        ("odd-property", "error cannot-run"),
    ] {
        assert_eq!(verdict(&run_tests(one, test, 80)), expected, "{test}");
    }
    assert_eq!(verdict(&run_tests(one, "good", 90)), "incompatible no-kernel-image");

    let warm = workspace.build(&["--archs", "80-real;86-real"]);
    assert_eq!(warm.runs_of("nvcc", "app"), 0, "{}", warm.stderr);
    assert!(!warm.results.cells[0].build.as_ref().unwrap().log.contains("identification"));
    assert_same_programs(&warm, &workspace.build(&["--direct", "--archs", "80-real;86-real"]));
}

#[test]
fn a_make_project_is_exact_with_relative_paths_and_never_stale() {
    let probes = "probes: [{make: plain, test: ./app}]";
    let workspace =
        with_fixtures(&format!("toolkits: 12.4\nhosts: gcc-11\narchs: 80-real\n{probes}"));
    workspace.write("plain/where.o", "left by an earlier build");
    let shared = workspace.build_both_ways().all_built();
    assert!(!shared.stderr.contains("where.o as it is"), "{}", shared.stderr);
    assert_eq!(summary(&shared.results.cells[0]), "built sm_80");
    assert_eq!(shared.prints("plain"), "old from src/where.cu");

    workspace.write("plain/include/word.h", "#define WORD \"new\"\n");
    let edited = workspace.build(&[]);
    assert!(run_tests(&programs(&workspace)[0], "", 80).log.contains("new from"));
    let folder = tempfile::tempdir().unwrap();
    workspace.paste(&edited.results.cells[0], folder.path(), "").exits(0);
    assert!(folder.path().join("source/plain/app").is_file());
}

#[test]
#[ignore = "needs qmake"]
fn make_and_qmake_projects_that_go_their_own_way_are_found_out() {
    let workspace = with_fixtures(&format!(
        "{SMALL}probes:
          - {{name: told, make: plain, arch_variable: 'SMS={{}}', defines: 'WORD=\"told\"'}}
          - {{name: variable, make: plain, arch_variable: 'SMS={{}}'}}
          - {{name: deaf, make: plain, args: SMS=86}}
          - {{name: undone, qmake: plain, debug: false}}
          - {{name: lto, make: plain, lto: true}}
          - {{name: qmake, qmake: plain}}
          - {{name: other-host, make: other, targets: host}}
          - {{name: other-toolkit, make: other, targets: toolkit}}
          - {{name: other-ptx, make: other, targets: ptx}}
          - {{name: overwrites, make: other/overwrites.mk}}
          - {{name: appends, make: other/appends.mk}}
          - {{name: leftover, make: other, targets: nothing}}"
    ));
    let old = Compilers::of("12.4", "gcc-13");
    let host = "nvcc -c ../fill.cu -o a.o && /usr/bin/g++ -c ../plain/src/main.cpp";
    let rules = format!(
        "host:\n\t{host}\ntoolkit:\n\tcp old.o new.o\nptx:\n\tcp old.ptx new.ptx\nnothing:\n"
    );
    workspace.write("other/Makefile", rules);
    for (name, operator) in [("overwrites", "="), ("appends", "+=")] {
        let rules =
            format!("NVCC_APPEND_FLAGS {operator} -O2\nall:\n\tnvcc -c ../fill.cu -o a.o\n");
        workspace.write(&format!("other/{name}.mk"), rules);
    }
    old.nvcc(&workspace, "-arch=sm_80 -c fill.cu -o other/old.o");
    old.nvcc(&workspace, "-arch=sm_80 -ptx fill.cu -o other/old.ptx");
    let outcome = workspace.build(&[]);
    for (probe, expected) in [
        ("told", "skipped no-spelling"),
        ("variable", "built sm_80"),
        ("deaf", "failed code-missing sm_86"),
        ("undone", "skipped no-spelling"),
        ("lto", "skipped no-spelling"),
        ("qmake", "built debug-code-in-release sm_80"),
        ("other-host", "failed other-host-compiler sm_80"),
        ("other-toolkit", "failed other-toolkit sm_80 compute_80"),
        ("other-ptx", "failed other-toolkit compute_80"),
        ("overwrites", "skipped no-spelling"),
        ("appends", "built sm_80"),
        ("leftover", "failed no-gpu-code"),
    ] {
        let cell = outcome.cell(probe);
        assert_eq!(summary(cell), expected, "{probe}: {:?}\n{:#?}", cell.problem, cell.build);
        assert!(!cell.has_program());
    }
}

#[test]
fn cmake_projects_that_go_their_own_way_are_found_out() {
    let workspace = Workspace::with_matrix(&format!(
        "{SMALL}probes:
          - {{cmake: dropped}}
          - {{cmake: removed}}
          - {{cmake: overrides, fast_math: true}}
          - {{cmake: .respelt, fast_math: true, extended_lambda: true}}
          - {{cmake: insists, fast_math: false}}
          - {{cmake: unbuilt-test}}
          - {{cmake: variable, arch_variable: 'CUDA_ARCH=sm_{{}}'}}"
    ));
    let app = "add_executable(app ../fill.cu)";
    let adding = |arch| {
        format!(
            "{app}\ntarget_compile_options(app PRIVATE -gencode=arch=compute_{arch},code=sm_{arch})"
        )
    };
    let separable = "set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)\nset(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR})";
    write_project(&workspace, "dropped", &format!("{separable}\n{}", adding(75)));
    write_project(&workspace, "removed", &adding(50));
    write_project(&workspace, "overrides", &format!("set(CMAKE_CUDA_FLAGS -O2)\n{app}"));
    let respelt = "set(CMAKE_CUDA_FLAGS \"-use_fast_math --expt-extended-lambda\")";
    let tested = "enable_testing()\nadd_test(NAME app COMMAND app)";
    write_project(&workspace, ".respelt", &format!("{respelt}\n{app}\n{tested}"));
    write_project(&workspace, "insists", &format!("add_compile_options(-use_fast_math)\n{app}"));
    let absent = "enable_testing()\nadd_test(NAME absent COMMAND absent)";
    write_project(&workspace, "unbuilt-test", &format!("{app}\n{absent}"));
    let own_flag = "set(CMAKE_CUDA_ARCHITECTURES OFF)\nset(CMAKE_CUDA_FLAGS -arch=${CUDA_ARCH})";
    write_project(&workspace, "variable", &format!("{own_flag}\n{app}"));
    let outcome = workspace.build(&[]);
    for (probe, expected) in [
        ("dropped", "built code-dropped sm_80"),
        ("removed", "failed arch-removed"),
        ("overrides", "failed option-ignored"),
        ("respelt", "built sm_80"),
        ("insists", "failed option-ignored"),
        ("unbuilt-test", "failed test-not-built sm_80"),
        ("variable", "built code-extra sm_80 compute_80"),
    ] {
        let cell = outcome.cell(probe);
        assert_eq!(summary(cell), expected, "{probe}: {:?}\n{:#?}", cell.problem, cell.build);
    }
    assert_eq!(files(&workspace.path("dropped")).len(), 1);
}

#[test]
#[ignore = "needs qmake"]
fn make_and_qmake_neither_link_nor_load_what_an_earlier_build_left() {
    let workspace = with_fixtures(&format!(
        "{SMALL}probes: [{{make: leftovers, test: ./app}}, {{name: qmake, qmake: leftovers, test: ./app}}]"
    ));
    workspace.write("old.cpp", "int answer() { return 1; }");
    let old = Compilers::of("13.0", "gcc-13");
    for (flags, file) in [("-shared", "debug/libanswer.so"), ("-c", "objects/answer.o")] {
        let file = format!("leftovers/{file}");
        workspace.write(&file, "");
        old.nvcc(&workspace, &format!("{flags} -Xcompiler -fPIC -cudart none old.cpp -o {file}"));
    }
    let outcome = workspace.build(&[]).all_built();
    assert_eq!(summary(outcome.cell("leftovers")), "built code-missing code-extra sm_75 sm_80");
    let programs = programs(&workspace);
    assert_eq!(programs.len(), 2);
    for program in programs {
        let run = run_tests(&program, "", 80);
        assert_eq!(verdict(&run), "passed", "{}: {}", program.file, run.log);
    }
}

#[test]
fn what_is_written_far_above_a_project_stays_with_its_cell() {
    let test = "ls ../../../../empty && ../../../../bin/app && touch ../../../../../by-test";
    let workspace =
        Workspace::with_matrix(&format!("{SMALL}probes: [{{make: high, test: {test}}}]"));
    workspace.write("high/app.cu", "__global__ void kernel() {}\nint main() {}");
    let rule =
        "all:\n\tmkdir ../../../../bin ../../../../empty\n\tnvcc app.cu -o ../../../../bin/app\n";
    workspace.write("high/Makefile", rule);
    // The bare `mkdir` would fail on what the first build left.
    for _ in 0..2 {
        assert_eq!(summary(&workspace.build(&[]).results.cells[0]), "built sm_80");
    }
    let program = &programs(&workspace)[0];
    let run = run_tests(program, "", 80);
    assert_eq!(verdict(&run), "passed", "{}", run.log);
    assert_eq!(verdict(&run_tests(program, "", 90)), "incompatible no-kernel-image");
    assert!(!files(&program.folder).keys().any(|name| name.ends_with("bin/sh")));
    assert!(!files(&workspace.path("")).keys().any(|name| name.ends_with("by-test")));
}

#[test]
fn a_makefile_gets_the_verdict_of_plain_make_in_a_clean_folder() {
    let compile = "nvcc -c ../fill.cu -o";
    let makefiles = [
        ("bare-mkdir", format!("bin/a.o: | bin\n\t{compile} $@\nbin:\n\tmkdir bin"), "built sm_80"),
        ("fetched", format!("a.o: bin/data\n\t{compile} $@\nbin/data:\n\tfalse"), "built sm_80"),
        ("stamped", format!("all: stamp\nstamp:\n\t{compile} a.o && touch $@"), "built sm_80"),
        (
            "rehearsed",
            format!("all:\n\tmkdir new && $(MAKE) a.o\na.o:\n\t{compile} $@"),
            "built sm_80",
        ),
        ("recursive", "all:\n\t$(MAKE) -C bin".to_owned(), "built sm_80"),
        (
            "in-order",
            format!("all: new a.o\nnew:\n\tsleep 1; mkdir $@\na.o:\n\ttest -d new && {compile} $@"),
            "built sm_80",
        ),
        (
            "runs",
            "all:\n\techo CUDA driver version is insufficient; false".to_owned(),
            "error driver-too-old",
        ),
        (
            "toolkit",
            "a.o:\n\tnvcc -c parts.cu -o $@\n\tnvcc $@ -lnvidia-ml -o app".to_owned(),
            "built sm_80",
        ),
    ];
    let probes = makefiles.each_ref().map(|(name, ..)| format!("{{make: {name}}}")).join(", ");
    let workspace = Workspace::with_matrix(&format!("{SMALL}probes: [{probes}]"));
    for (name, rules, _) in &makefiles {
        workspace.write(&format!("{name}/Makefile"), rules);
        for (left, bytes) in [("bin/data", "data"), ("bin/old.a", "!<arch>\n"), ("stamp", "")] {
            workspace.write(&format!("{name}/{left}"), bytes);
        }
    }
    workspace
        .write("recursive/bin/Makefile", "old.a:\n\tnvcc -c ../../fill.cu -o a.o && ar rc $@ a.o");
    let headers = ["nvml.h", "cuda_profiler_api.h", "nvtx3/nvToolsExt.h"];
    let includes = headers.map(|it| format!("#include <{it}>\n")).concat();
    workspace.write(
        "toolkit/parts.cu",
        includes + "__global__ void kernel() {}\nint main() { return nvmlInit(); }",
    );
    let outcome = workspace.build(&["-j2"]);
    for (name, _, expected) in makefiles {
        let cell = outcome.cell(name);
        assert_eq!(summary(cell), expected, "{name}: {:?}\n{:#?}", cell.problem, cell.build);
    }
}

#[test]
fn the_guides_commands_take_a_project_to_a_report() {
    let workspace = with_fixtures("");
    for (name, bytes) in files(&workspace.path("plain")) {
        workspace.write(&format!("app/{name}"), bytes);
    }
    let mut printed = String::new();
    for line in commands_in("docs/projects.md") {
        printed = workspace.type_in(&line).exits(0).stdout;
    }
    assert!(printed.contains("built, and not run") && printed.contains("make -C"), "{printed}");

    let page = fs::read_to_string(repository().join("docs/projects.md")).unwrap();
    workspace.write(
        "ci/matrix.yaml",
        page.split("```yaml").nth(1).unwrap().split("```").next().unwrap(),
    );
    for file in ["app/CMakeLists.txt", "viewer/viewer.pro", "bench/Makefile"] {
        workspace.write(file, "");
    }
    let plan = workspace.cuprobe(&["plan", "--matrix", "ci/matrix.yaml", "--format", "json"]);
    assert_eq!(plan.exits(0).json()["cells"].as_array().unwrap().len(), 18);
}

#[test]
fn a_build_from_the_cache_is_like_the_first() {
    let workspace = Workspace::with_matrix(
        "toolkits: 13.0\nhosts: gcc-13\nrows:
          - {archs: project, probes: [{cmake: late}]}
          - {archs: [80-real, project], probes: [{make: whole}]}",
    );
    let rule =
        "app:\n\tnvcc -gencode arch=compute_80,code=sm_80 ../fill.cu -o app\n\ttest -x app\n";
    workspace.write("whole/Makefile", rule);
    workspace.write(
        "late/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)
        string(COMPARE EQUAL \"${CMAKE_CUDA_ARCHITECTURES}\" \"\" IS_OURS_TO_CHOOSE)
        project(app CUDA)
        if(IS_OURS_TO_CHOOSE)
          set(CMAKE_CUDA_ARCHITECTURES 80-real)
        endif()
        add_executable(app ../fill.cu)",
    );
    for _ in 0..2 {
        let cells = workspace.build(&[]).all_built().results.cells;
        assert_eq!(Vec::from_iter(cells.iter().map(summary)), ["built sm_80"; 3]);
    }
}

#[test]
fn a_failure_to_configure_is_told_whole_and_has_a_fix() {
    let git = "execute_process(COMMAND git describe OUTPUT_VARIABLE TAG";
    let cases = [
        ("add_executable(app gone.cu)", "source-missing", "file: gone.cu", "`root`"),
        ("add_subdirectory(gone)", "source-missing", "\"gone\"", "submodule"),
        ("find_package(GTest REQUIRED)", "package-missing", "GTest", "`hosts`"),
        (&format!("{git} COMMAND_ERROR_IS_FATAL ANY)"), "unknown", "execute_process", "`.git`"),
        (
            &format!("{git} ERROR_QUIET)\nproject(a VERSION v${{TAG}})"),
            "unknown",
            "\"v\"",
            "`.git`",
        ),
        ("message(FATAL_ERROR \"git describe failed\")", "no-repository", "failed", "`args`"),
    ];
    let probes = Vec::from_iter((0..cases.len()).map(|at| format!("{{cmake: case{at}}}")));
    let workspace = Workspace::with_matrix(&format!("{SMALL}probes: [{}]", probes.join(", ")));
    for (at, (lines, ..)) in cases.iter().enumerate() {
        let head = "cmake_minimum_required(VERSION 3.20)\nproject(app CXX)";
        workspace.write(&format!("case{at}/CMakeLists.txt"), format!("{head}\n{lines}\n"));
    }
    let outcome = workspace.build(&[]);
    for (at, (_, cause, message, fix)) in cases.into_iter().enumerate() {
        let problem = outcome.cell(&format!("case{at}")).problem.as_ref().unwrap();
        assert_eq!(problem.cause.name(), cause, "{problem:?}");
        assert!(problem.message.contains(message), "{problem:?}");
        assert!(problem.fix.as_ref().is_some_and(|it| it.contains(fix)), "{problem:?}");
    }
}

#[test]
fn a_missing_build_system_is_an_error_and_a_bad_entry_is_named() {
    let workspace = with_fixtures(&format!("{SMALL}probes: [{{qmake: plain}}]"));
    let outcome = workspace.build_with(&[], |command| _ = command.env("PATH", "/nonexistent"));
    assert_eq!(summary(&outcome.results.cells[0]), "error toolchain-unavailable");
    for (entry, message) in [
        ("{cmake: plain}", "has no CMakeLists.txt"),
        ("{make: absent}", "there is no project at"),
        ("{make: plain, sources: fill.cu}", "`sources` cannot stand beside `make`"),
        ("{make: plain, root: stencil}", "a folder that holds"),
        ("{make: plain, test: [./app, -q]}", "a whole command"),
        ("{cmake: stencil, test: ctest -R good && ./app}", "`&&` would have no effect"),
        ("{make: plain, test_files: absent.bin}", "absent.bin"),
        ("{make: plain, test_files: stencil}", "holds no file of the project"),
        ("{make: plain, target: app}", "`targets`"),
        ("{sources: fill.cu, test: ./app}", "`test` is for a project"),
    ] {
        workspace.write("matrix.yaml", format!("probes: [{entry}]"));
        let ran = workspace.cuprobe(&["plan"]).exits(2);
        assert!(ran.stderr.contains(message), "{entry}: {}", ran.stderr);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_projects_tests_pass_fail_and_are_refused_on_an_h100() {
    let workspace = Workspace::new();
    let (bundle, matrix) = (fixture("projects/h100.bundle"), fixture("projects/h100.yaml"));
    let (flag, file) = if bundle.exists() { ("--bundle", bundle) } else { ("--matrix", matrix) };
    workspace.cuprobe(&["run", "--out", "out", flag, file.to_str().unwrap()]).exits(1);
    let results = Results::load(workspace.path("out")).unwrap();
    assert_eq!(results.cells.len(), 8);
    for cell in &results.cells {
        let expected = match (&*cell.labels.archs, &*cell.labels.probe) {
            ("80-real", _) => "incompatible no-kernel-image",
            (_, "fails") => "failed exit-status",
            _ => "passed",
        };
        assert_eq!(verdict(&cell.runs[0]), expected, "{}", cell.id);
    }
}
