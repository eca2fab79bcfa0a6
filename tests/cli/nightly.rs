//! The workflows in examples/ci and the guide to them, with their commands run night after night.

use std::{fs, os::unix::fs::symlink, process::Command};

use serde_json::Value;

use crate::support::{Compilers, Ran, Workspace, binary, commands_in, program, repository};

const WORKS: &str = "int main() {}";
const BROKEN: &str = "#if __CUDA_ARCH__ == 900\n#error not yet\n#endif\nint main() {}";

fn example(name: &str) -> Value {
    let text = fs::read_to_string(repository().join("examples/ci").join(name)).unwrap();
    serde_saphyr::from_str(&text).unwrap()
}

/// A job's scripts, each with whether it runs after one that failed.
type Job = Vec<(String, bool)>;

fn github_job(name: &str) -> Job {
    let steps = example("github.yml")["jobs"][name]["steps"].as_array().unwrap().clone();
    let script = |step: &Value| {
        match step["uses"].as_str() {
            // Of the actions, only those that bring files matter here.
            Some("actions/download-artifact@v4") => {
                Some("cp -R ../build/night . && chmod -x night/*")
            }
            Some("actions/cache/restore@v4") => Some("cp -R ../kept/. ."),
            _ => step["run"].as_str(),
        }
        .map(str::to_owned)
    };
    steps.iter().filter_map(|step| Some((script(step)?, step["if"].is_string()))).collect()
}

fn gitlab_job(name: &str) -> Job {
    let job = example("gitlab.yml")[name].clone();
    let brings = job["needs"].is_array().then_some("cp -R ../build/night ../kept/. .");
    let lines = job["script"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
    brings.into_iter().chain(lines).map(|line| (line.to_owned(), false)).collect()
}

/// The tools are named by path, so that `--update` has no index to load.
fn matrix(more: &str) -> String {
    let tools = Compilers::of("13.0", "gcc-13").toolchain;
    let (nvcc, host) = (tools.toolkit.nvcc.display(), tools.host.compiler.display());
    let axes =
        format!("toolkits: {{13.0: {nvcc}}}\nhosts: {{gcc-13: {host}}}\narchs: [80-real, 90-real]");
    format!("{axes}\nprobes: ['*.cu']\n{more}\n")
}

const WITHOUT_GPU: &str = "profiles: {nightly: {gpu: auto}}";

struct Service {
    workspace: Workspace,
    job: fn(&str) -> Job,
}

impl Service {
    /// Gives the exit status of the job that failed, and whether the night became the baseline.
    fn night(&self, matrix: &str, source: &str, accept: bool) -> (i32, bool) {
        let at = |name| self.workspace.path(name);
        for runner in ["build", "run"] {
            let _ = fs::remove_dir_all(at(runner));
        }
        for folder in ["build/.cuprobe-tool/bin", "run", "kept"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        symlink(binary(), at("build/.cuprobe-tool/bin/cuprobe")).unwrap();
        for (name, text) in [("matrix.yaml", matrix), ("mine.cu", source), ("other.cu", WORKS)] {
            self.workspace.write(&format!("build/{name}"), text);
        }
        let failure = ["build", "run"].into_iter().find_map(|job| self.failure_of(job, accept));
        let baseline = fs::read(at("run/baseline/results.json")).ok();
        baseline.iter().for_each(|it| drop(self.workspace.write("kept/baseline/results.json", it)));
        let is_new = baseline.is_some() && baseline == fs::read(at("run/report/results.json")).ok();
        (failure.unwrap_or(0), is_new)
    }

    fn failure_of(&self, job: &str, accept: bool) -> Option<i32> {
        let mut failure = None;
        for (script, runs_always) in (self.job)(job) {
            if (failure.is_none() || runs_always) && !script.starts_with("cargo install") {
                let mut shell = self.workspace.terminal(&script);
                shell.current_dir(self.workspace.path(job)).env("ACCEPT", accept.to_string());
                let ran = Ran::from(shell.env("GITHUB_STEP_SUMMARY", "summary").output().unwrap());
                println!("{}{}", ran.stdout, ran.stderr);
                failure = failure.or((ran.code != 0).then_some(ran.code));
            }
        }
        failure
    }

    fn keeps_only_good_baselines(job: fn(&str) -> Job) -> Workspace {
        let service = Self { workspace: Workspace::new(), job };
        let usual = matrix(WITHOUT_GPU);
        assert_eq!(service.night("typo: 1", WORKS, false), (1, false));
        assert_eq!(service.night(&matrix(""), WORKS, true), (3, false), "a GPU is required");
        assert_eq!(service.night(&usual, WORKS, false), (0, true));
        for accept in [false, false, true] {
            assert_eq!(service.night(&usual, BROKEN, accept), (1, accept));
            assert!(service.workspace.read("run/report/junit.xml").contains("no longer builds"));
        }
        assert_eq!(service.night(&usual, BROKEN, false), (0, true), "it is a known failure now");
        service.workspace
    }
}

#[test]
fn the_github_workflow_keeps_only_good_baselines() {
    let workspace = Service::keeps_only_good_baselines(github_job);
    assert!(workspace.read("run/summary").contains("Against the baseline"));
}

#[test]
fn the_gitlab_pipeline_keeps_only_good_baselines() {
    Service::keeps_only_good_baselines(gitlab_job);
}

#[test]
fn the_github_workflows_pass_actionlint() {
    let mut actionlint = Command::new(program("actionlint", "actionlint"));
    actionlint
        .arg("-shellcheck")
        .arg(program("shellcheck", "shellcheck"))
        .current_dir(repository());
    actionlint.args(["examples/ci/github.yml", ".github/workflows/release.yml"]);
    Ran::from(actionlint.output().unwrap()).exits(0);
}

#[test]
fn the_guides_commands_work() {
    let workspace = Workspace::new();
    workspace.write("matrix.yaml", matrix(WITHOUT_GPU));
    workspace.write("mine.cu", WORKS);
    let mut commands = commands_in("docs/nightly-ci.md");
    let bisect = commands.pop().unwrap();
    let printed: Vec<String> =
        commands.iter().map(|it| workspace.type_in(it).exits(0).stdout).collect();
    assert!(printed[2].contains("Nothing changed"), "{}", printed[2]);
    workspace.write("matrix.yaml", "toolkits: 13.0\narchs: 80-real\nprobes: mine.cu");
    assert!(workspace.type_in(&bisect).exits(1).stdout.contains("Nothing changes between 12.9"));
}

#[test]
fn a_run_itself_says_that_a_cell_vanished_and_never_overwrites_its_baseline() {
    let workspace = Workspace::new();
    workspace.write("matrix.yaml", matrix(""));
    workspace.write("mine.cu", WORKS);
    let other = workspace.write("other.cu", WORKS);
    workspace.type_in("cuprobe run --out first").exits(0);
    fs::remove_file(other).unwrap();
    workspace.type_in("cuprobe build --bundle b").exits(0);
    for line in ["run --baseline first", "run --baseline first --bundle b", "report reports/latest"]
    {
        let said = workspace.type_in(&format!("cuprobe {line}")).exits(1).stdout;
        assert!(said.contains("vanished"), "{said}");
    }
    let kept = workspace.read("first/results.json");
    workspace.type_in("cuprobe run --baseline first/results.json --out first").exits(2);
    assert_eq!(workspace.read("first/results.json"), kept);

    workspace.write("cut.json", kept.replace(r#""partial":false"#, r#""partial":true"#));
    let said = workspace.type_in("cuprobe report first --baseline cut.json").stdout;
    assert!(said.contains("baseline is of an interrupted run"), "{said}");
}

#[test]
fn a_path_that_is_typed_in_full_is_stored_from_the_matrix_folder() {
    let workspace = Workspace::new();
    workspace.write("real/matrix.yaml", matrix(""));
    workspace.write("real/mine.cu", BROKEN);
    workspace
        .type_in("ln -s real link; cd link; cuprobe run --probe $PWD/mine.cu --out o")
        .exits(1);
    let stored = workspace.read("real/o/results.json");
    assert!(stored.contains("$MATRIX_DIR/mine.cu") && !stored.contains("/link"), "{stored}");
}
