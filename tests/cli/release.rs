//! The `release` profile, as its guide uses it.

use std::process::Command;

use cuprobe::{
    build::bundle::unpack,
    cuda::status::Status,
    results::{Mode, Results},
};

use crate::{
    building::SMALL,
    gpu::bundle,
    support::{Ran, Workspace, commands_in, repository},
};

#[test]
fn the_guides_commands_need_a_lock_and_a_gpu_and_leave_a_record() {
    let matrix = format!("{SMALL}probes: [fill.cu]\n");
    let workspace = Workspace::with_matrix(&matrix);
    let git = "git init && git config user.name Test && git config user.email test@example.com";
    workspace.type_in(&format!("{git} && git add fill.cu")).exits(0);
    let unpinned = workspace.type_in("cuprobe run --profile release").exits(2);
    assert!(unpinned.stderr.contains("--update"), "{}", unpinned.stderr);

    for line in commands_in("docs/release-qualification.md") {
        let is_judged = line.starts_with("cuprobe run") || line.starts_with("cuprobe report");
        workspace.type_in(&line).exits(if is_judged { 3 } else { 0 });
    }
    let Results { request, toolkits, hosts, .. } =
        Results::load(workspace.path("qualification")).unwrap();
    assert!(request.strict && request.locked && !request.uncommitted);
    assert_eq!(request.checks, [Mode::Jit, Mode::Sanitize]);
    let printed = |line| workspace.type_in(line).exits(0).stdout[..40].to_owned();
    let tools =
        toolkits.iter().chain(&hosts).flat_map(|it| [it.hash.clone(), it.version.to_string()]);
    let facts =
        [printed("git rev-parse HEAD"), printed("sha256sum fill.cu"), "archs: 80-real".into()];
    for fact in tools.chain(facts) {
        for report in ["qualification/report.md", "qualification/report.html"] {
            assert!(workspace.read(report).contains(&fact), "{report} lacks {fact}");
        }
    }
    let unpacked = unpack(&workspace.path("release.bundle"), &workspace.path("unpacked")).unwrap();
    Ran::from(Command::new(unpacked.sanitizer.unwrap()).arg("--version").output().unwrap())
        .exits(0);

    workspace.write("matrix.yaml", matrix + "# edited");
    workspace.type_in("cuprobe build --profile nightly --gpu none --bundle edited").exits(0);
    workspace.type_in("cuprobe run --bundle edited").exits(3);
    assert!(workspace.read("reports/latest/report.md").contains("with uncommitted changes"));
}

#[test]
fn the_guides_matrix_holds_until_its_project_loses_its_test() {
    let page = std::fs::read_to_string(repository().join("docs/release-qualification.md")).unwrap();
    let matrix = page.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    let workspace = Workspace::with_matrix(matrix);
    let untested =
        "cmake_minimum_required(VERSION 3.20)\nproject(app CUDA)\nadd_executable(app fill.cu)\n";
    workspace.write("CMakeLists.txt", format!("{untested}enable_testing()\nadd_test(app app)"));
    let build = |flags: &str, exit| {
        let line = format!("cuprobe build --profile release --bundle b --format json {flags}");
        let results = workspace.type_in(&line).exits(exit).json();
        serde_json::from_value::<Results>(results).unwrap().cells
    };
    let statuses = Vec::from_iter(build("--update --host gcc-13", 0).iter().map(|it| it.status));
    assert_eq!(statuses, [Status::Built, Status::Built, Status::Incompatible, Status::Built]);

    let one = "--toolkit 13.0 --host gcc-13 --archs current";
    workspace.write("CMakeLists.txt", untested);
    assert_eq!(build(one, 0)[0].warnings[0].cause.name(), "no-test");
    let is_refused =
        || workspace.type_in("cuprobe run --bundle b").stdout.contains("a project with no test");
    assert!(is_refused());
    workspace.write("matrix.yaml", matrix.replace("cmake: .", "cmake: ., test: none"));
    assert_eq!(build(one, 0)[0].warnings, []);
    assert!(!is_refused());
}

#[test]
#[ignore = "needs a GPU"]
fn a_bundle_makes_its_checks_on_a_machine_with_only_a_driver() {
    let workspace = Workspace::new();
    let mut run = workspace.command(&["run", "--bundle", &bundle(&workspace, "release")]);
    Ran::from(run.env("PATH", workspace.path("")).output().unwrap()).exits(0);
    let results = Results::load(workspace.path("reports/latest")).unwrap();
    let all_passed = [Mode::Normal, Mode::Jit, Mode::Sanitize].map(|mode| (mode, Status::Passed));
    for cell in &results.cells {
        assert_eq!(Vec::from_iter(cell.runs.iter().map(|it| (it.mode, it.status))), all_passed);
    }
    assert!(workspace.read("reports/latest/report.md").contains(&results.tools[0].hash));
}
