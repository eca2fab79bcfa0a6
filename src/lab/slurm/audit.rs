//! An audit: one job for each node, with all of its GPUs.

use std::time::Duration;

use super::{
    Slurm,
    job::Job,
    node::{Gres, Node},
    trouble::{CACHE_UNSEEN, GRES_DIFFERS, MISPLACED, OTHER_RESULTS},
};
use crate::{
    build::{
        Built,
        bundle::{self, Bundle},
    },
    cuda::status::Problem,
    lab::Settings,
    report::text::count,
    results::{Results, merge},
};

/// Beside its load, an audit ends well within this, even if every probe reaches its time limit.
const LONGEST_AUDIT: Duration = Duration::from_secs(3600);

impl Slurm {
    /// Runs `cuprobe audit` on these programs, and joins the nodes' audits to `begun`.
    /// Every node has GPUs or an error in the results, unless they are partial.
    pub async fn audit(
        &self,
        programs: Vec<Built>,
        settings: Settings,
        mut begun: Results,
    ) -> Results {
        let bundle = Bundle { results: begun.clone(), configurations: programs, sanitizer: None };
        let unwritten = bundle::pack(bundle, &self.bundle(1)).err();
        let unwritten = unwritten.map(|error| CACHE_UNSEEN.because(error));
        let (mut nodes, mut jobs) = (Vec::new(), Vec::new());
        for node in self.nodes_to_audit() {
            if let Some(problem) = node.obstacle().or(unwritten.clone()) {
                begun.add_node_error(&node.name, problem);
                continue;
            }
            jobs.push(self.audit_job(node, nodes.len(), settings));
            nodes.push(node);
        }
        self.note(format!("auditing {}", count(nodes.len(), "node")));
        let endings = self.see_through(&jobs).await;

        let mut audits = Vec::new();
        for ((node, job), ending) in nodes.iter().zip(&jobs).zip(endings) {
            if let Some(other) = ending.node.as_ref().filter(|&other| *other != node.name) {
                begun.add_node_error(&node.name, MISPLACED.because(other));
                continue;
            }
            let (results, problem) = self.delivery(job, 1, &ending);
            let audit = results.filter(|results| !results.partial);
            if let Some(problem) = problem.or_else(|| miscount(node, audit.as_ref()?)) {
                begun.add_node_error(&node.name, problem);
            }
            if let Some(mut audit) = audit {
                audit.rename_node(&node.name);
                audits.push(audit);
            }
        }
        begun.partial = self.is_interrupted();
        merge([begun.clone()].into_iter().chain(audits).collect()).unwrap_or_else(|error| {
            begun.errors.push(OTHER_RESULTS.because(error));
            begun
        })
    }

    /// Those with GPUs in their GRES. A cluster that has no such GRES, or a user who names nodes,
    /// may know better.
    fn nodes_to_audit(&self) -> Vec<&Node> {
        let mut nodes = self.cluster.chosen(&self.cluster.scope);
        if self.cluster.scope.nodes.is_empty() && nodes.iter().any(|node| !node.gpus.is_empty()) {
            nodes.retain(|node| !node.gpus.is_empty());
        }
        nodes
    }

    fn audit_job(&self, node: &Node, number: usize, settings: Settings) -> Job {
        let Settings { level, load_seconds } = settings;
        let flags = [format!("--level={level}"), format!("--load-seconds={load_seconds}")];
        // Slurm takes no request that has GPUs both with and without a type.
        let gpus = match node.gpus.iter().all(|gpus| gpus.kind.is_some()) {
            true => node.gpus.clone(),
            false => vec![Gres { kind: None, count: promised(node) }],
        };
        let mut resources = self.cluster.placement(&[node], &self.cluster.scope);
        // GPUs are measured side by side, each by a process that needs a CPU.
        let cpus = (promised(node) as usize).min(node.cpus).max(1);
        resources.push(format!("--cpus-per-task={cpus}"));
        Job {
            name: format!("audit-{number}"),
            parts: vec![1],
            command: ["audit".into()].into_iter().chain(flags.map(Into::into)).collect(),
            resources,
            gpus,
            longest_run: Some(LONGEST_AUDIT + Duration::from_secs(load_seconds.into())),
            ..Job::default()
        }
    }
}

fn promised(node: &Node) -> u32 {
    node.gpus.iter().map(|gpus| gpus.count).fold(0, u32::saturating_add)
}

fn miscount(node: &Node, results: &Results) -> Option<Problem> {
    let (promised, found) = (promised(node), results.audited_gpus().len());
    let differs = promised > 0 && promised as usize != found;
    differs.then(|| GRES_DIFFERS.because(format!("{promised} promised, {found} found")))
}
