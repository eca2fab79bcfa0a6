//! `run --slurm` and `audit --slurm`, on a real Slurm.

mod cluster;

use std::{fs, process::Child};

use cluster::Cluster;
use cuprobe::{
    cuda::status::{Problem, Status},
    results::Results,
    system,
};
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    building::SMALL,
    support::{Ran, Workspace, commands_in, fixture},
};

const RIGHT: &str = "{name: right, sources: act.cu, args: ['0']}";
const WRONG: &str = "{name: wrong, sources: act.cu, args: ['1']}";
const RUN: &str = "run --slurm --out out";

fn work_with(probes: &[&str]) -> Workspace {
    let work = Workspace::new();
    work.write("matrix.yaml", format!("{SMALL}probes: [{}]\n", probes.join(", ")));
    work.write("act.cu", fs::read(fixture("slurm/act.cu")).unwrap());
    work.write("broken.cu", "#error broken\n");
    work
}

fn results(work: &Workspace) -> Results {
    Results::load(work.path("out")).unwrap()
}

fn finish(child: Child) -> Ran {
    Ran::from(child.wait_with_output().unwrap())
}

/// Each cell as `probe status cause runs`.
fn endings(results: &Results) -> Vec<String> {
    let cause =
        |problem: &Option<Problem>| problem.clone().map_or("-".into(), |it| it.cause.to_string());
    let cells = results.cells.iter();
    cells
        .map(|it| {
            format!("{} {} {} {}", it.labels.probe, it.status, cause(&it.problem), it.runs.len())
        })
        .collect()
}

fn errors(results: &Results) -> Vec<&str> {
    results.errors.iter().map(|problem| problem.message.as_str()).collect()
}

/// Without what differs between any two runs, or between machines.
fn timeless(mut results: Results) -> Results {
    (results.started, results.seconds) = Default::default();
    results.gpus.iter_mut().for_each(|gpu| (gpu.node, gpu.index) = Default::default());
    results.cells.iter_mut().flat_map(|cell| &mut cell.build).for_each(|build| build.seconds = 0.0);
    results
}

#[test]
#[ignore = "needs Slurm"]
fn a_run_on_the_cluster_equals_a_local_one() {
    let (cluster, work) = (Cluster::start(), work_with(&[RIGHT, WRONG, "broken.cu"]));
    let flags = "--archs 80-real --archs=60-real --jit --compile-timeout 600";
    let mut command =
        cluster.command(&work, &format!("{RUN} {flags} --shards 3 --time 9 -- --comment=ours"));
    Ran::from(command.env("STRAY_TOKEN", "hush").output().unwrap()).exits(1);
    assert!(work.read("cuprobe.lock").contains("gcc"));
    let environments = cluster.home.read("environments");
    assert!(environments.contains("SLURM_ARRAY_TASK_COUNT=3") && !environments.contains("hush"));
    let jobs = cluster.ask("squeue -h -r -t all -o %T,%l,%k").stdout;
    assert_eq!(jobs, "COMPLETED,9:00,ours\n".repeat(5));

    cluster.cuprobe(&work, &format!("run --out local {flags}")).exits(1);
    let spread = results(&work);
    assert_eq!(Vec::from_iter(spread.gpus.iter().map(|gpu| &gpu.node)), ["n1", "n2"]);
    assert_eq!(endings(&spread)[0], "right passed - 2");
    assert_eq!(spread.cells.len(), 6);
    assert_eq!(timeless(spread), timeless(Results::load(work.path("local")).unwrap()));

    // The baseline forgives its own failure, and misses a model of GPU.
    let flags = "--probe right,wrong --archs 80-real";
    cluster.cuprobe(&work, &format!("{RUN} {flags} --baseline local")).exits(0);
    let ran =
        cluster.cuprobe(&work, &format!("{RUN} {flags} --baseline local --nodes n1,n3")).exits(1);
    assert!(ran.stdout.contains("Model 2"), "{}", ran.stdout);
}

#[test]
#[ignore = "needs Slurm"]
fn a_node_that_is_lost_owes_only_what_it_had_not_finished() {
    let cluster = Cluster::start();
    let sign = cluster.home.path("reached");
    let slow = format!("{{name: slow, sources: act.cu, args: ['0', '{}']}}", sign.display());
    let work = work_with(&[RIGHT, WRONG, &slow]);
    let child = cluster.start_until(&work, &format!("{RUN} --shards 3"), &sign);
    cluster.take_down("n2");
    let ran = finish(child).exits(3);
    let lost = "v100 GPUs on n2: the node failed under the job";
    assert!(ran.stdout.contains(lost), "{}", ran.stdout);
    let spread = results(&work);
    assert_eq!(errors(&spread), [lost]);
    assert_eq!(endings(&spread)[2], "slow error node-lost 1");
    cluster.cuprobe(&work, "run --out local --probe right,wrong").exits(1);
    let local = timeless(Results::load(work.path("local")).unwrap());
    assert_eq!(timeless(spread).cells[..2], local.cells);

    // Now n2 is down from the start, and n3 is lost while it builds.
    let child =
        cluster.start_and_hang(&work, &format!("{RUN} --shards 2 --probe right,slow"), "n3");
    cluster.take_down("n3");
    finish(child).exits(3);
    let spread = results(&work);
    let [shard, model] = errors(&spread)[..] else { panic!("{:?}", spread.errors) };
    assert!(
        shard.starts_with("shard ") && shard.ends_with("/2 on n3: the node failed under the job")
    );
    assert!(model.starts_with("v100 GPUs: n2: the node takes no jobs (DOWN"), "{model}");
    let mut endings =
        Vec::from_iter(endings(&spread).iter().map(|it| it.split_once(' ').unwrap().1.to_owned()));
    endings.sort();
    assert_eq!(endings, ["error node-down 1", "error node-lost 0"]);
}

#[test]
#[ignore = "needs Slurm"]
fn an_interruption_cancels_the_jobs() {
    let (cluster, work) = (Cluster::start(), work_with(&[RIGHT, WRONG]));
    for signal in [Signal::INT, Signal::TERM] {
        // One shard hangs, and the other waits behind it.
        let child = cluster.start_and_hang(&work, &format!("{RUN} --nodes n1 --shards 2"), "n1");
        assert_eq!(cluster.jobs().lines().count(), 2);
        kill_process(Pid::from_child(&child), signal).unwrap();
        finish(child).exits(130);
        assert_eq!(cluster.jobs(), "");
        let results = results(&work);
        assert!(results.partial && results.errors.is_empty(), "{results:?}");
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_shard_that_does_not_deliver_is_an_error() {
    let (cluster, work) = (Cluster::start(), work_with(&[RIGHT]));
    let lost = |ran: Ran, cause: &str, why: &str| {
        ran.exits(3);
        let results = results(&work);
        assert_eq!(endings(&results), [format!("right error {cause} 0")]);
        assert!(errors(&results)[0].contains(why), "{:?}", results.errors);
        assert_eq!(cluster.jobs(), "");
    };
    let held = cluster.cuprobe(&work, &format!("{RUN} --queue-timeout 1 -- --hold"));
    lost(
        held,
        "job-not-started",
        "shard 1/1: the job waited too long, and was cancelled (PENDING for 1 s: JobHeld",
    );
    lost(cluster.cuprobe(&work, &format!("{RUN} -- -C absent")), "job-refused", "Invalid feature");

    let on_n3 = format!("{RUN} --nodes n3");
    let child = cluster.start_and_hang(&work, &on_n3, "n3");
    cluster.ask("sbatch -W -p urgent -w n3 -o /dev/null --wrap true").exits(0);
    lost(finish(child), "job-preempted", "shard 1/1 on n3");

    let (matrix, text) = (work.path("matrix.yaml"), work.read("matrix.yaml"));
    cluster.hook("n3", &format!("echo 'strict: true' >>{}", matrix.display()));
    lost(cluster.cuprobe(&work, &on_n3), "job-differs", "it read another matrix");
    cluster.hook("n3", &format!("echo 'typo: 1' >>{}", matrix.display()));
    lost(cluster.cuprobe(&work, &on_n3), "job-failed", "typo");
    work.write("matrix.yaml", text);

    let (usual, copy) = (cluster.command(&work, &on_n3), work.path("cuprobe"));
    system::link_or_copy(usual.get_program().as_ref(), &copy).unwrap();
    cluster.hook("n3", &format!("rm {}", copy.display()));
    let mut command = std::process::Command::new(copy);
    command.args(usual.get_args()).current_dir(work.path(""));
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    lost(Ran::from(command.output().unwrap()), "cuprobe-not-shared", "on n3: the node cannot see");
}

#[test]
#[ignore = "needs Slurm"]
fn without_gpus_cells_are_only_built_unless_gpus_were_promised() {
    let (cluster, work) = (Cluster::start(), work_with(&[RIGHT]));
    for flags in ["--partition cpu", "--gpu none"] {
        let ran = cluster.cuprobe(&work, &format!("{RUN} {flags}")).exits(0);
        assert!(ran.stderr.contains("so the cells are only built"), "{}", ran.stderr);
        assert!(ran.stdout.contains("as far as building goes"), "{}", ran.stdout);
        assert_eq!(endings(&results(&work)), ["right built - 0"]);
    }
    cluster.cuprobe(&work, &format!("{RUN} --partition cpu --gpu all")).exits(3);
    assert_eq!(endings(&results(&work)), ["right error gpu-missing 0"]);

    cluster.cuprobe(&work, &format!("{RUN} --nodes n2 --gpu all")).exits(3);
    assert_eq!(endings(&results(&work)), ["right passed - 1"]);
    assert!(errors(&results(&work))[0].ends_with("(2 asked for, 1 used)"));

    let mut no_driver = cluster.command(&work, &format!("{RUN} --nodes n1 --build-partition cpu"));
    fs::remove_file(cluster.home.path("libcuda.so.1")).unwrap();
    Ran::from(no_driver.output().unwrap()).exits(3);
    assert_eq!(endings(&results(&work)), ["right error gpu-missing 0"]);
    assert!(errors(&results(&work))[0].starts_with("alpha GPUs on n1: "));

    for (flags, complaint) in [
        ("--partition gpu", "Slurm has no partition `gpu`: it has all, cpu, urgent"),
        ("--nodes n[3-4]", "`n4` is no node"),
        ("-- --exclude=n01", "`n01` is no node"),
        ("--time soon", "Invalid --time"),
        ("-- --memory=1", "unrecognized option"),
        ("-- act.cu", "script"),
    ] {
        let ran = cluster.cuprobe(&work, &format!("{RUN} {flags}")).exits(2);
        assert!(ran.stderr.contains(complaint), "{}", ran.stderr);
    }
}

#[test]
#[ignore = "needs Slurm"]
fn an_audit_names_nodes_that_are_down_or_lack_gpus() {
    let (cluster, work) = (Cluster::start(), work_with(&["device_bandwidth"]));
    work.cuprobe(&["build", "--bundle", "audit.bundle"]).exits(0);
    let audit = |flags: &str| {
        cluster
            .cuprobe(&work, &format!("audit --slurm --bundle audit.bundle --out out{flags}"))
            .exits(3);
        let audit = results(&work).audit.unwrap();
        let errors = audit.errors.iter().map(|it| format!("{} {}", it.node, it.problem.message));
        (Vec::from_iter(errors), audit)
    };
    let differs = "the node's GPUs are not those that its GRES promises";

    let (errors, found) = audit(" --level full --load-seconds 1");
    assert_eq!(errors, [format!("n2 {differs} (2 promised, 1 found)")]);
    assert_eq!(Vec::from_iter(found.gpus.iter().map(|gpu| gpu.place())), ["n1 GPU 0", "n2 GPU 0"]);
    assert_eq!((found.level.word(), found.load_seconds), ("full", 1));
    assert!(found.gpus[0].checks.iter().any(|check| check.status == Status::Error));
    let asked = cluster.ask("squeue -h -t all -S N -o %N,%b").stdout.replace("gres/", "gres:");
    assert_eq!(asked, "n1,gres:gpu:alpha:1\nn2,gres:gpu:2\n");

    let site = Workspace::new();
    system::link_or_copy(&fixture("slurm/site-rules.sh"), &site.path("sbatch")).unwrap();
    let mut command = cluster.command(&work, "audit --slurm --bundle audit.bundle --nodes n[1-3]");
    command.env("PATH", format!("{}:/usr/bin:/bin", site.path("").display()));
    let report = Ran::from(command.output().unwrap()).exits(3).stdout;
    assert!(report.contains("n3: Slurm ran the node's audit on another node (n2)"), "{report}");
    assert!(report.contains("n2 GPU 0") && work.path("refused-once").exists(), "{report}");

    cluster.take_down("n1");
    fs::remove_file(cluster.home.path("libcuda.so.1")).unwrap();
    let expected = [
        "n1 the node takes no jobs (DOWN, smoke)",
        &format!("n2 {differs} (2 promised, 0 found)"),
        "n2 CUDA sees no GPU",
        "n3 CUDA sees no GPU",
    ];
    assert_eq!(audit(" --nodes n[1-3]").0, expected);
}

#[test]
#[ignore = "needs Slurm"]
fn the_guides_commands_work() {
    let (cluster, work) = (Cluster::start(), work_with(&[RIGHT]));
    work.write("matrix.yaml", work.read("matrix.yaml") + "profiles: {nightly: {gpu: auto}}\n");
    cluster.cuprobe(&work, "run --out last").exits(0);
    fs::copy(work.path("last/results.json"), work.path("last.json")).unwrap();
    let on_this_cluster = |line: &str| {
        let words = shlex::split(line.strip_prefix("cuprobe ")?)?.join(" ");
        let words = words.replace("gpu[01-16]", "n1").replace("partition gpu", "partition all");
        Some(cluster.cuprobe(&work, &words))
    };
    let ran = commands_in("docs/slurm.md").into_iter().filter_map(|line| on_this_cluster(&line));
    let Ok([nightly, placed, audit]) = <[Ran; 3]>::try_from(Vec::from_iter(ran)) else { panic!() };
    nightly.exits(0);
    placed.exits(0);
    // The stand-in for the driver runs no kernel.
    assert!(audit.exits(3).stdout.contains("1 GPU on 1 node · full"));
}

#[test]
fn what_cannot_work_is_refused_without_slurm() {
    let work = work_with(&[RIGHT]);
    for (line, code, complaint) in [
        ("run --partition gpu", 2, "--slurm"),
        ("run --slurm --shard 1/2", 2, "cannot be used with"),
        ("audit --slurm --gpu 0", 2, "cannot be used with"),
        ("run --slurm --gpu 0", 2, "Slurm chooses the GPUs"),
        ("run --slurm -- --array=1-9", 2, "sbatch's --array cannot be used"),
        ("run --slurm", 3, "--slurm needs a working Slurm: cannot start sbatch"),
    ] {
        let mut command = work.command(&Vec::from_iter(line.split(' ')));
        let ran = Ran::from(command.env("PATH", work.path("")).output().unwrap()).exits(code);
        assert!(ran.stderr.contains(complaint), "{line}: {}", ran.stderr);
    }
    assert!(!work.path("reports").exists());
}
