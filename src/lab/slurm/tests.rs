use std::time::Duration;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::{
    SlurmError,
    arguments::Arguments,
    cluster::{Cluster, Scope},
    job::drop_crashes,
    node::{Gres, Node},
    queue::{Sighting, Task, job_id},
    trouble,
};
use crate::{
    cuda::status::{Cause, Problem, Stage},
    process::{Ending, Process},
    results::Results,
};

const HERE: &str = std::env::consts::ARCH;

fn line(name: &str, features: &str, gres: &str, state: &str, partitions: &str) -> String {
    format!(
        "NodeName={name} Arch={HERE} CoresPerSocket=32  CPUAlloc=0 CPUEfctv=62 CPUTot=64 \
         AvailableFeatures={features} ActiveFeatures={features} Gres={gres} NodeAddr={name} \
         OS=Linux 6.1.0 #1 SMP Tue Jan  1 00:00:00 UTC 1980  RealMemory=1 State={state} \
         Partitions={partitions}  CfgTRES=cpu=64,mem=1M AllocTRES= CapWatts=n/a\n"
    )
}

fn node(features: &str, gres: &str, state: &str) -> Node {
    Node::parse(&line("n1", features, gres, state, "all")).unwrap()
}

fn sorted(words: &str) -> Result<Arguments, SlurmError> {
    Arguments::sort(words.split(' ').map(str::to_owned).collect())
}

fn cluster(scope: Scope) -> Result<Cluster, SlurmError> {
    let nodes = [
        line("c1", "(null)", "(null)", "IDLE", "batch"),
        line("g1", "ib", "gpu:h100:8(S:0-1)", "MIXED", "gpu,long"),
        line("g2", "ib", "gpu:h100:4,gpu:t4:1", "IDLE", "gpu"),
        line("g3", "rack1,v100", "gpu:2", "IDLE", "batch,gpu"),
        line("g4", "rack2,v100", "gpu:2", "IDLE", "gpu"),
    ];
    let partitions =
        "PartitionName=batch Default=YES\nPartitionName=gpu Default=NO\nPartitionName=long";
    Cluster::new(&nodes.concat(), partitions, scope, None)
}

#[test]
fn gres_gives_the_gpus_and_nothing_else() {
    for (gres, gpus) in [
        ("(null)", ""),
        ("gpu", "gpu:1"),
        ("gpu:tesla", "gpu:tesla:1"),
        ("gpu:2080:4", "gpu:2080:4"),
        ("gpu:a100:4(S:0,2),shard:a100:32(S:0,2),mps:400", "gpu:a100:4"),
        ("gpu:1g.5gb:7(S:0),gpu:a100:1(S:1),gpumem:no_consume:40G", "gpu:1g.5gb:7 gpu:a100:1"),
        ("gpu:k80:no_consume:2,gpu:0", "gpu:k80:2"),
    ] {
        let found: Vec<_> = node("a", gres, "IDLE").gpus.iter().map(Gres::to_string).collect();
        assert_eq!(found.join(" "), gpus, "{gres}");
    }
}

#[test]
fn a_model_is_a_type_or_else_features() {
    for (features, gres, model) in [
        ("v100", "gpu:volta:2", "volta"),
        ("rack7,GPU_SKU:A100_SXM4,ib,rome", "gpu:4", "GPU_SKU:A100_SXM4"),
        ("l40s,hdr200,avx512", "gpu:4", "l40s"),
        ("new,big", "gpu:4", "big+new"),
        ("(null)", "gpu:4", "untyped"),
    ] {
        let node = node(features, gres, "IDLE");
        assert_eq!(node.model(&node.gpus[0]), model);
    }
}

#[test]
fn only_a_node_that_cannot_start_a_job_has_an_obstacle() {
    let cause = |node: Node| node.obstacle().map(|problem| problem.cause.to_string());
    for state in [
        "IDLE",
        "ALLOCATED",
        "IDLE+CLOUD+POWERED_DOWN",
        "IDLE+MAINTENANCE+RESERVED",
        "MIXED+CLOUD+NOT_RESPONDING+POWERING_UP",
    ] {
        assert_eq!(cause(node("a", "gpu:1", state)), None, "{state}");
    }
    for state in ["DOWN", "MIXED+DRAIN", "IDLE+NOT_RESPONDING", "IDLE+INVALID_REG"] {
        assert_eq!(cause(node("a", "gpu:1", state)).as_deref(), Some("node-down"), "{state}");
    }
    let foreign = Node { cpu: Some("riscv64".into()), ..node("a", "gpu:1", "IDLE") };
    assert_eq!(cause(foreign).as_deref(), Some("other-cpu"));
}

#[test]
fn a_job_is_sent_to_the_nodes_of_its_model() {
    let places = |scope| {
        let cluster = cluster(scope).unwrap();
        let place = |(name, model): (String, super::cluster::Model)| {
            let nodes: Vec<&Node> = model.iter().map(|(node, _)| *node).collect();
            format!("{name} {}", cluster.placement(&nodes, &cluster.scope).join(" "))
        };
        cluster.models().into_iter().map(place).collect::<Vec<_>>()
    };
    let anywhere = [
        "h100 --partition=gpu,long --exclude=g3,g4",
        "t4 --partition=gpu --nodelist=g2",
        "v100 --partition=batch --exclude=c1",
    ];
    assert_eq!(places(Scope::default()), anywhere);
    let (partitions, excluded) = (vec!["gpu".to_owned()], ["g2".to_owned()].into());
    assert_eq!(
        places(Scope { partitions, excluded, ..Scope::default() }),
        ["h100 --partition=gpu --nodelist=g1", "v100 --partition=gpu --exclude=g1,g2"]
    );
}

#[test]
fn a_name_that_the_cluster_lacks_is_refused() {
    let refusal = |partition: &str, node: &str| {
        let (partitions, nodes) = (vec![partition.to_owned()], [node.to_owned()].into());
        cluster(Scope { partitions, nodes, ..Scope::default() }).err().unwrap().to_string()
    };
    assert_eq!(refusal("gpus", "g1"), "Slurm has no partition `gpus`: it has batch, gpu, long");
    assert_eq!(refusal("gpu", "c1"), "`c1` is no node of the chosen partition");
    let mistyped = Scope { excluded: ["g01".to_owned()].into(), ..Scope::default() };
    assert!(cluster(mistyped).err().unwrap().to_string().starts_with("`g01` is no node"));
}

#[test]
fn arguments_that_place_a_job_are_taken_out() {
    let found =
        sorted("-pold --qos low --partition gpu -x n[1-2] --gres=disk:5 --wait-all-nodes=1");
    let expected = Arguments {
        partition: Some("gpu".into()),
        nodes: None,
        excluded: Some("n[1-2]".into()),
        gres: Some("disk:5".into()),
        others: ["--qos", "low", "--wait-all-nodes=1"].map(str::to_owned).into(),
    };
    assert_eq!(found, Ok(expected));
    for words in [
        "--array=1-4",
        "-W",
        "--gres disk:1,gpu:2",
        "--gpus=2",
        "-p",
        "--nodelist=",
        "--nodel=n2",
        "--cluster other",
        "-Fhosts",
    ] {
        assert!(matches!(sorted(words), Err(SlurmError::BadInput(_))), "{words}");
    }
}

#[test]
fn every_way_to_end_has_its_cause() {
    let ending = |line: &str, patience| {
        let mut task = Task::new("7".into(), None);
        let is_given_up =
            task.update(Sighting::parse(line).as_ref(), Duration::from_secs(patience));
        (task.ending.problem.map(|problem| problem.cause.to_string()), is_given_up)
    };
    for (line, cause) in [
        ("7|N/A|NODE_FAIL|15|n2|NodeDown|", "node-lost"),
        ("7|N/A|PREEMPTED|0:15|n2|None|", "job-preempted"),
        ("7|N/A|TIMEOUT|0:0|n2|TimeLimit|", "job-timeout"),
        ("7|N/A|OUT_OF_MEMORY|0:125|n2|OutOfMemory|", "job-out-of-memory"),
        ("7|N/A|CANCELLED||n/a|None|", "job-cancelled"),
        ("7|N/A|FAILED|20736|n2|NonZeroExitCode|", "other-cpu"),
        ("7|N/A|FAILED|82:0|n2|NonZeroExitCode|", "cache-not-shared"),
    ] {
        assert_eq!(ending(line, 60), (Some(cause.to_owned()), false), "{line}");
    }
    for state in ["PENDING", "SUSPENDED", "OF_A_LATER_RELEASE"] {
        let line = format!("7|N/A|{state}|0|n/a|ReqNodeNotAvail, UnavailableNodes:n[1-2]|");
        assert_eq!(ending(&line, 60), (None, false));
        assert_eq!(ending(&line, 0), (Some("job-not-started".to_owned()), true));
    }
    assert_eq!(ending("7|N/A|RUNNING|0|n2|None|", 0), (None, false));

    let mut audit = Task::new("7".into(), Some(Duration::ZERO));
    assert!(audit.update(Sighting::parse("7|N/A|RUNNING|0|n2|None|").as_ref(), Duration::MAX));
    assert_eq!(audit.ending.problem, Some(trouble::STUCK.problem()));
}

#[test]
fn a_probe_that_died_with_its_job_is_still_owed() {
    let mut results =
        Results::load(concat!(env!("CARGO_MANIFEST_DIR"), "/reports/example-audit")).unwrap();
    let cells = results.cells.len();
    drop_crashes(&mut results);
    assert_eq!((results.cells.len(), results.partial), (cells, false));
    results.cells[0].runs[0].problem = Some(Problem::new(Stage::Run, Cause::named("crash"), "15"));
    drop_crashes(&mut results);
    assert_eq!((results.cells.len(), results.partial), (cells - 1, true));
}

#[tokio::test]
async fn the_script_says_what_a_node_lacks() {
    let folder = tempfile::tempdir().unwrap();
    let (here, script) = (folder.path().to_str().unwrap(), folder.path().join("job.sh"));
    std::fs::write(&script, include_str!("job.sh")).unwrap();
    for (cpu, scratch, work, program, cause) in [
        (HERE, here, here, "/bin/true", None),
        ("riscv64", here, here, "/bin/true", Some("other-cpu")),
        (HERE, "/", here, "/bin/true", Some("cache-not-shared")),
        (HERE, here, "/absent", "/bin/true", Some("folder-not-shared")),
        (HERE, here, here, "/absent", Some("cuprobe-not-shared")),
    ] {
        let job =
            Process::new("/bin/sh").args([&script]).args([cpu, scratch, work, "a", "1", program]);
        let ending = job.run(Duration::from_secs(60)).await.unwrap().ending;
        let Ending::Code(status) = ending else { panic!("{ending}") };
        let problem = trouble::of_ending("FAILED", status.try_into().ok());
        assert_eq!(problem.as_ref().map(|it| it.cause.name()), cause);
    }
}

#[test]
fn the_manual_lists_every_cause() {
    let row = |it: &trouble::Trouble| format!("| `{}` | {} |\n", it.cause, it.what);
    let table: String = trouble::ALL.iter().map(row).collect();
    assert!(include_str!("../../../docs/slurm.md").contains(&table), "it should have\n{table}");
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        cases: 128,
        ..Config::default()
    })]

    #[test]
    fn a_node_is_read_whatever_its_reason_says(
        gpus in prop::collection::vec((prop::option::of("[a-z0-9][a-z0-9._]{0,6}"), 1..64u32), 0..4),
        sockets in "(\\(S:[0-3](,[0-3]|-7)?\\))?",
        reason in "(Gres=gpu:9|State=IDLE|Arch=x|[a-zé]{1,8})( Reason=[a-z]| Partitions=x){0,2}",
    ) {
        let gpus = Vec::from_iter(gpus.into_iter().map(|(kind, count)| Gres { kind, count }));
        let gres = Vec::from_iter(gpus.iter().map(|it| format!("{it}{sockets}"))).join(",");
        let facts = line("n1", "a,b", &gres, "IDLE+DRAIN", "all");
        let found = Node::parse(&format!("{} Reason={reason} [ann@2025-01-02T03:04:05]", facts.trim_end()));
        let expected = Node { gpus, reason: Some(reason), ..node("a,b", "(null)", "IDLE+DRAIN") };
        prop_assert_eq!(found, Some(expected));
    }

    #[test]
    fn both_forms_of_an_exit_code_are_read(status in 0..256u32, task in 1..1000u32, reason in "[ -~]{0,20}") {
        for exit in [format!("{status}:0"), (status << 8).to_string()] {
            let line = format!("12|{task}|FAILED|{exit}|n1|{reason}|");
            let expected = Sighting {
                id: format!("12_{task}"),
                state: "FAILED",
                exit_status: Some(status),
                node: Some("n1"),
                reason: reason.trim(),
            };
            prop_assert_eq!(Sighting::parse(&line), Some(expected));
        }
    }

    #[test]
    fn a_job_id_is_found_after_any_banner(banner in "([a-z ]{1,9}[0-9]?\n){0,3}", id: u32, cluster in "(;[a-z]+)?") {
        let (output, id) = (format!("{banner}{id}{cluster}\n"), id.to_string());
        prop_assert_eq!(job_id(&output), Ok(&*id));
    }

    #[test]
    fn other_arguments_pass_as_they_are(words in prop::collection::vec("(--(mem|exclusive|no-kill|gres-flags)|-[Act]|[a-zé])(=.{0,5})?", 0..6)) {
        let expected = Arguments { others: words.clone(), ..Arguments::default() };
        prop_assert_eq!(Arguments::sort(words), Ok(expected));
    }
}
