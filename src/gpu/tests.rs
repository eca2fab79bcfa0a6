//! The runner's logic, with shell scripts in place of programs that need a GPU.

use std::{fs, path::Path};

use super::{launch::Launch, *};
use crate::{
    cuda::arch::Arch,
    event::Events,
    results::{Gpu, Mode, Run},
};

fn gpu(index: u32, model: &str, uuid: &str) -> Gpu {
    Gpu {
        uuid: uuid.to_owned(),
        index,
        model: model.to_owned(),
        arch: Arch::plain(90),
        memory_bytes: 1 << 30,
        node: "node".to_owned(),
        driver: "580.65.06".to_owned(),
        cuda: Version::new(&[13, 0]),
    }
}

/// Each test has a GPU of its own, so that tests do not wait for each other's locks.
fn test_gpu() -> Gpu {
    let test = std::thread::current().name().unwrap().replace(':', "-");
    gpu(0, "Stand-in", &format!("GPU-{test}"))
}

fn job(entry: Option<&str>, args: &[&str]) -> Job {
    Job {
        cell: String::new(),
        entry: entry.map(str::to_owned),
        args: args.iter().map(|&arg| arg.to_owned()).collect(),
        timeout: Duration::from_secs(60),
        needs: Needs::default(),
    }
}

fn program(path: &Path, jobs: Vec<Job>) -> Program {
    Program {
        folder: path.parent().unwrap().to_owned(),
        file: path.file_name().unwrap().to_str().unwrap().to_owned(),
        library_dirs: Vec::new(),
        env: Environment::new(),
        toolkit: Version::new(&[12, 4]),
        jobs,
        tests: None,
    }
}

fn stand_in(entries: &[&str]) -> Program {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/gpu/stand-in.sh");
    program(&script, entries.iter().map(|entry| job(Some(entry), &[])).collect())
}

/// A plain program, alone in its folder.
fn shell(folder: &Path, script: &str) -> Program {
    let _ = crate::system::symlink(Path::new("/bin/sh"), &folder.join("sh"));
    program(&folder.join("sh"), vec![job(None, &["-c", script])])
}

async fn run(program: &Program) -> Vec<Run> {
    Runner::new(&test_gpu(), None, Events::ignored()).run(program, Mode::Normal).await
}

async fn run_shell(script: &str) -> Run {
    run(&shell(tempfile::tempdir().unwrap().path(), script)).await.remove(0)
}

fn outcome(run: &Run) -> String {
    let cause = run.problem.as_ref().map(|problem| format!(" {}", problem.cause));
    format!("{}{}", run.status, cause.unwrap_or_default())
}

async fn outcomes(program: &Program) -> Vec<String> {
    run(program).await.iter().map(outcome).collect()
}

#[tokio::test]
async fn probes_share_a_process_and_keep_their_own_arguments_and_output() {
    let mut program = stand_in(&["pass"]);
    program.jobs.push(job(Some("echo"), &["two words", "pass"]));
    let runs = run(&program).await;
    let process = runs[0].log.strip_suffix(" runs pass\n").unwrap();
    assert_eq!(runs[1].log, format!("{process} runs echo\ntwo words\n"));
}

#[tokio::test]
async fn a_fault_costs_only_its_own_job() {
    let entries = ["pass", "crash", "pass", "sticky", "wrong", "unchecked", "forger", "pass"];
    let outcomes = outcomes(&stand_in(&entries)).await;
    assert_eq!(outcomes[..3], ["passed", "failed crash", "passed"]);
    assert_eq!(outcomes[3], "failed cuda-error");
    assert_eq!(
        outcomes[4..],
        ["failed wrong-result", "failed nothing-checked", "failed not-reported", "passed"]
    );
}

#[tokio::test]
async fn each_job_has_its_own_time_limit() {
    let mut program = stand_in(&["hang", "slow", "hang", "slow"]);
    program.jobs[0].timeout = Duration::from_millis(300);
    program.jobs[2].timeout = Duration::from_millis(300);
    assert_eq!(outcomes(&program).await, ["failed timeout", "passed", "failed timeout", "passed"]);
}

#[tokio::test]
async fn a_probe_that_failed_in_company_is_tried_alone() {
    let runs = run(&stand_in(&["pass", "shy"])).await;
    assert_eq!(outcome(&runs[1]), "passed");
    assert!(runs[1].log.contains("failed after other probes: disturbed"));
}

#[tokio::test]
async fn a_crash_at_exit_is_traced_to_its_probe() {
    let outcomes = outcomes(&stand_in(&["pass", "spoiler", "pass"])).await;
    assert_eq!(outcomes, ["passed", "failed crash", "passed"]);
}

#[tokio::test]
async fn a_program_that_reports_nothing_does_not_pass() {
    let jobs = vec![job(Some("one"), &[]), job(Some("two"), &[])];
    let folder = tempfile::tempdir().unwrap();
    crate::system::symlink(Path::new("/bin/true"), &folder.path().join("true")).unwrap();
    let outcomes = outcomes(&program(&folder.path().join("true"), jobs)).await;
    assert_eq!(outcomes, ["failed not-reported"; 2]);
}

#[tokio::test]
async fn unmet_needs_skip_their_job_alone() {
    let mut program = stand_in(&["crash", "crash", "pass", "crash", "wrong"]);
    program.jobs[0].needs.gpus = Some(99);
    program.jobs[1].needs.sm = Some(Arch::plain(100));
    program.jobs[2].needs.sm = "90a".parse().ok();
    program.jobs[3].needs.memory = Some(2 << 30);
    let skipped = "skipped needs-not-met";
    assert_eq!(
        outcomes(&program).await,
        [skipped, skipped, "passed", skipped, "failed wrong-result"]
    );
}

#[tokio::test]
async fn throttled_samples_are_dropped_while_enough_remain() {
    let (program, gpu, scratch) = (stand_in(&["timed"]), test_gpu(), std::env::temp_dir());
    let launch = Launch {
        program: &program,
        mode: Mode::Normal,
        gpu: &gpu,
        visible: &[],
        sanitizer: None,
        scratch: &scratch,
    };
    for (throttled_samples, expected) in
        [(0, (9.0, 11, false)), (6, (3.0, 5, false)), (7, (9.0, 11, true))]
    {
        let mut samples = 0..;
        let mut throttling = || samples.next() < Some(throttled_samples);
        let runs = harness::run(&launch, &[&program.jobs[0]], &mut throttling).await.unwrap();
        let timing = &runs[0].timings[0];
        assert_eq!((timing.median_us, timing.samples_us.len(), timing.throttled), expected);
    }
}

#[tokio::test]
async fn a_plain_program_is_judged_by_how_it_ends() {
    for (script, expected) in [
        ("sleep 600 & exit 0", "passed"),
        ("exit 77", "skipped probe-skipped"),
        ("echo 'main.cu(3): error: identifier \"x\" is undefined'; exit 3", "failed exit-status"),
        ("kill -s ABRT $$", "failed crash"),
    ] {
        assert_eq!(outcome(&run_shell(script).await), expected, "{script}");
    }
}

#[tokio::test]
async fn a_flood_of_output_keeps_its_ends() {
    let run = run_shell("echo first; head -c 200000000 /dev/zero; echo last").await;
    assert!(run.log.starts_with("first") && run.log.ends_with("last\n") && run.log.len() < 8 << 20);
}

#[tokio::test]
async fn a_program_works_in_a_fresh_folder_and_sees_one_gpu() {
    let run = run_shell("ls -A; pwd; echo $CUDA_VISIBLE_DEVICES$CARGO_MANIFEST_DIR; touch x").await;
    let (folder, visible) = run.log.trim().split_once('\n').unwrap();
    assert!(folder.contains("/cuprobe-") && !Path::new(folder).exists());
    assert_eq!(visible, test_gpu().uuid);
}

#[tokio::test]
async fn a_missing_program_is_an_error() {
    let program = program(Path::new("/nonexistent/program"), vec![job(None, &[])]);
    assert_eq!(outcomes(&program).await, ["error cannot-run"]);
}

#[tokio::test]
async fn two_runners_take_turns_on_one_gpu() {
    let folder = tempfile::tempdir().unwrap();
    let diary = folder.path().join("diary");
    let script = format!("echo in >>{diary:?}; sleep 0.2; echo out >>{diary:?}");
    let program = shell(folder.path(), &script);
    let copy = program.clone();
    let other = tokio::spawn(async move { run(&copy).await });
    run(&program).await;
    other.await.unwrap();
    assert_eq!(fs::read_to_string(diary).unwrap(), "in\nout\nin\nout\n");
}

#[tokio::test]
async fn a_gpu_that_the_sanitizer_refuses_is_skipped() {
    let sanitizer = stand_in(&[]).folder.join("refusing-sanitizer.sh");
    let runner = Runner::new(&test_gpu(), Some(sanitizer), Events::ignored());
    let runs = runner.run(&stand_in(&["pass"]), Mode::Sanitize).await;
    assert_eq!(outcome(&runs[0]), "skipped sanitizer-unsupported");
}

#[test]
fn choices_pick_gpus() {
    let gpus = vec![gpu(0, "A", "GPU-aa11"), gpu(1, "A", "GPU-aa22"), gpu(2, "B", "MIG-bb33")];
    let inventory = Inventory { gpus };
    let choose = |text: &str| {
        let choice: GpuChoice = text.parse().unwrap();
        assert_eq!(choice.to_string().parse::<GpuChoice>().unwrap(), choice);
        let chosen = inventory.choose(&choice).ok()?;
        Some(chosen.iter().map(|gpu| gpu.index).collect::<Vec<_>>())
    };
    assert_eq!(choose("auto"), Some(vec![0, 2]));
    assert_eq!(choose(" ALL\r\n"), Some(vec![0, 1, 2]));
    assert_eq!(choose("none"), Some(vec![]));
    assert_eq!(choose("mig-BB, 1,gpu-aa22"), Some(vec![2, 1]));
    assert_eq!(choose("3"), None);
    assert_eq!(choose("GPU-aa"), None);
    assert!(Inventory { gpus: Vec::new() }.choose(&GpuChoice::All).is_err());
    for text in ["", "al", "-1", "all,0", "GPU-", "GPU-xyz"] {
        assert!(text.parse::<GpuChoice>().is_err(), "{text}");
    }
}

#[tokio::test]
async fn a_program_whose_code_cannot_load_is_incompatible_however_it_ends() {
    let claim = "echo no kernel image is available for execution on the device; exit 1";
    for (version, target, mode, script, expected) in [
        ("8.0", "sm_75", Mode::Normal, "exit 0", "passed"),
        ("8.0", "sm_75", Mode::Jit, "exit 0", "passed"),
        ("8.0", "sm_75", Mode::Normal, claim, "failed no-kernel-image"),
        ("8.7", "sm_100", Mode::Normal, claim, "incompatible no-kernel-image"),
        ("8.7", "sm_100", Mode::Normal, "exit 0", "incompatible no-kernel-image"),
        ("8.7", "sm_100", Mode::Jit, "exit 1", "incompatible no-kernel-image"),
        ("9.2", "sm_75", Mode::Normal, "kill -s SEGV $$", "incompatible ptx-too-new"),
        ("9.2", "sm_75", Mode::Jit, "exit 0", "incompatible ptx-too-new"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let ptx = format!(".version {version}\n.target {target}\n.entry kernel()\n{{\nret;\n}}\n");
        fs::write(folder.path().join("kernel.ptx"), ptx).unwrap();
        let runner = Runner::new(&test_gpu(), None, Events::ignored());
        let mut program = shell(folder.path(), script);
        assert_eq!(outcome(&runner.run(&program, mode).await[0]), expected, "{version} {target}");
        if script == "exit 0" {
            program.toolkit = Version::new(&[14, 0]);
            let outcome = outcome(&runner.run(&program, mode).await[0]);
            assert_eq!(outcome, "incompatible driver-too-old");
        }
    }
}

#[tokio::test]
async fn a_program_whose_file_is_still_open_for_writing_is_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("true");
    fs::copy("/bin/true", &path).unwrap();
    let writer = fs::File::options().append(true).open(&path).unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(200));
        drop(writer);
    });
    assert_eq!(outcomes(&program(&path, vec![job(None, &[])])).await, ["passed"]);
}
