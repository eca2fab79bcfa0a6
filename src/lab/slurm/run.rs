//! A run: shards are built by a job array, and then run by one job for each model of GPU.

use std::{
    collections::{HashMap, HashSet},
    env,
    ffi::OsString,
    path::PathBuf,
    time::Instant,
};

use futures::future::join_all;

use super::{
    Slurm,
    cluster::Model,
    job::Job,
    ledger::Ledger,
    node::{Gres, Node},
    queue::Ending,
    trouble::{CACHE_UNSEEN, GPU_MISSING, OTHER_RESULTS},
};
use crate::{
    build::install_build_system,
    cuda::status::{Problem, Setback, Stage, Status},
    gpu::GpuChoice,
    matrix::Cell,
    report::text::{self, some_of},
    results::{CellResult, Mode, Results, Shard},
    run::{Baseline, sanitizer},
    toolchain::Toolchains,
};

/// Unless the user says otherwise: enough to be quick, and little enough to be scheduled soon.
const MOST_SHARDS: usize = 16;
const CPUS_PER_SHARD: usize = 8;

/// A run that is planned, with its toolchains pinned.
pub struct Order<'a> {
    pub cells: &'a [Cell],
    pub toolchains: &'a Toolchains,
    /// The flags that make `cuprobe build` plan the same cells.
    pub build_flags: Vec<OsString>,
    pub shards: Option<usize>,
    pub cpus: Option<usize>,
    pub baseline: Option<&'a Baseline>,
}

/// For each shard that was built, the ids of its cells that are to run.
type Runnable = Vec<(u32, Vec<String>)>;

impl Slurm {
    /// Every cell of the order is in the results, unless they are partial.
    pub async fn run(&self, order: &Order<'_>, begun: Results) -> Results {
        let started = Instant::now();
        let wants_gpus = order.cells.iter().any(|cell| cell.gpu != GpuChoice::None);
        let sanitizes = begun.request.checks.contains(&Mode::Sanitize)
            && wants_gpus
            && !self.cluster.models().is_empty();
        let mut ledger = Ledger::new(order.cells, begun);
        if let Some((missing, sanitizer)) = self.unless_interrupted(install(order, sanitizes)).await
        {
            let runnable = self.build(order, &missing, &mut ledger).await;
            if !wants_gpus {
                self.note("`gpu: none`, so the cells are only built");
            } else if !runnable.is_empty() && !self.is_interrupted() {
                self.run_on_gpus(order, &runnable, sanitizer, &mut ledger).await;
            }
        }
        let mut results = ledger.close();
        results.partial |= self.is_interrupted();
        results.seconds = started.elapsed().as_secs_f64();
        let baseline = order.baseline.filter(|_| !results.partial);
        results.baseline = baseline.map(|it| it.compare(&results));
        results
    }

    async fn build(
        &self,
        order: &Order<'_>,
        missing: &HashMap<String, Problem>,
        ledger: &mut Ledger<'_>,
    ) -> Runnable {
        let ids = |cells: &[Cell]| Vec::from_iter(cells.iter().map(|cell| cell.labels.id()));
        let job = match self.build_job(order) {
            Ok(job) => job,
            Err(problem) => {
                ledger.lose("no node can build", problem, ids(order.cells));
                return Vec::new();
            }
        };
        let count = job.parts.len() as u32;
        let (cells, shards) = (order.cells.len(), job.parts.len());
        self.note(format!(
            "building {} in {}",
            text::count(cells, "cell"),
            text::count(shards, "shard")
        ));
        let endings = self.see_through(std::slice::from_ref(&job)).await;
        let mut runnable = Vec::new();
        for (index, ending) in (1..).zip(endings) {
            let owed =
                ids(&order.cells[Shard { index, count }.range(order.cells, |it| &it.labels)]);
            let taken = match self.delivery(&job, index, &ending) {
                (_, Some(problem)) => Err(problem),
                (Some(built), None) if !built.partial => {
                    let is_packed = || match self.bundle(index).exists() || ending.is_interrupted {
                        true => Ok(()),
                        false => Err(self.fault(&job, index, &ending)),
                    };
                    is_packed().and_then(|()| take_shard(built, &owed, missing, ledger))
                }
                _ => continue,
            };
            match taken {
                Ok(cells) => runnable.extend((!cells.is_empty()).then_some((index, cells))),
                Err(problem) => {
                    ledger.lose(&placed(format!("shard {index}/{count}"), &ending), problem, owed);
                }
            }
        }
        runnable
    }

    fn build_job(&self, order: &Order) -> Result<Job, Problem> {
        let nodes = usable(self.cluster.builders(), |node| node)?;
        // Cells of two toolkits or two hosts share no step, so splitting there costs nothing.
        let pairs = order.cells.chunk_by(|a, b| (&a.toolkit, &a.host) == (&b.toolkit, &b.host));
        let shards = order.shards.unwrap_or(pairs.count().min(MOST_SHARDS));
        let cpus = nodes.iter().map(|node| node.cpus).fold(CPUS_PER_SHARD, usize::min);
        let mut resources = self.cluster.placement(&nodes, self.cluster.build_scope());
        resources.push(format!("--cpus-per-task={}", order.cpus.unwrap_or(cpus).max(1)));
        Ok(Job {
            name: "build".to_owned(),
            parts: (1..=shards.min(order.cells.len()).max(1) as u32).collect(),
            is_array: true,
            command: [&["build".into(), "--offline".into()], &order.build_flags[..]].concat(),
            folder: env::current_dir().ok(),
            resources,
            ..Job::default()
        })
    }

    async fn run_on_gpus(
        &self,
        order: &Order<'_>,
        runnable: &Runnable,
        sanitizer: Option<PathBuf>,
        ledger: &mut Ledger<'_>,
    ) {
        let everything = || runnable.iter().flat_map(|(_, cells)| cells.clone());
        let to_run: HashSet<String> = everything().collect();
        let wants_all = (order.cells.iter())
            .any(|cell| cell.gpu == GpuChoice::All && to_run.contains(&cell.labels.id()));
        let models = self.cluster.models();
        if models.is_empty() && wants_all {
            let problem = GPU_MISSING.because("no chosen node has a GPU in its GRES");
            return ledger.lose("`gpu: all`", problem, everything());
        } else if models.is_empty() {
            return self.note("no chosen node has a GPU in its GRES, so the cells are only built");
        }
        let mut command = vec!["run".into()];
        if let Some(Baseline { results, threshold }) = order.baseline {
            // The job measures a kernel that seems slower again, while it has the GPU.
            let path = self.scratch.join("baseline.json");
            if let Err(error) = results.save(&path) {
                let problem = CACHE_UNSEEN.because(error);
                return ledger.lose("the baseline", problem, everything());
            }
            let threshold = threshold.to_string().into();
            command.extend(["--baseline".into(), path.into(), "--threshold".into(), threshold]);
        }
        let needed = order.cells.iter().filter_map(|cell| cell.probe.needs.gpus).fold(1, u32::max);
        let wanted = if wants_all { u32::MAX } else { needed };

        let (mut names, mut jobs) = (Vec::new(), Vec::new());
        for (name, model) in models {
            let name = format!("{name} GPUs");
            match self.job_on(model, wanted) {
                Err(problem) => ledger.lose(&name, problem, everything()),
                Ok(job) => {
                    jobs.push(Job {
                        name: format!("run-{}", names.len()),
                        parts: runnable.iter().map(|(part, _)| *part).collect(),
                        command: command.clone(),
                        programs: sanitizer.as_ref().and_then(|it| Some(it.parent()?.to_owned())),
                        ..job
                    });
                    names.push(name);
                }
            }
        }
        if !names.is_empty() {
            self.note(format!("running on {}", names.join(", ")));
        }
        let endings = self.see_through(&jobs).await;
        for ((name, job), ending) in names.into_iter().zip(&jobs).zip(endings) {
            let who = placed(name, &ending);
            let mut used = HashSet::new();
            for (part, owed) in runnable {
                let (ran, problem) = self.delivery(job, *part, &ending);
                used.extend(ran.iter().flat_map(|it| &it.gpus).map(|gpu| gpu.uuid.clone()));
                take_runs(&who, (ran, problem), owed, ledger);
            }
            let (asked, found) = (job.gpus[0].count as usize, used.len());
            if wants_all && !ending.is_interrupted && (1..asked).contains(&found) {
                let problem = GPU_MISSING.because(format!("{asked} asked for, {found} used"));
                ledger.lose(&who, problem, []);
            }
        }
    }

    /// A job on any node of a model, with `wanted` GPUs or else as many as a node has.
    fn job_on(&self, model: Model, wanted: u32) -> Result<Job, Problem> {
        let model = usable(model, |(node, _)| node)?;
        let count = model.iter().map(|(_, gpus)| gpus.count).fold(1, u32::max).min(wanted);
        let (nodes, gpus): (Vec<&Node>, Vec<&Gres>) =
            model.into_iter().filter(|(_, gpus)| gpus.count >= count).unzip();
        let kind = gpus.iter().find_map(|gpus| gpus.kind.clone());
        let resources = self.cluster.placement(&nodes, &self.cluster.scope);
        Ok(Job { resources, gpus: vec![Gres { kind, count }], ..Job::default() })
    }
}

/// Installs here what the nodes will need, for they may have no network. Gives why a cell's
/// toolchain could not be had, by the cell's id, and the sanitizer.
async fn install(
    order: &Order<'_>,
    sanitizes: bool,
) -> (HashMap<String, Problem>, Option<PathBuf>) {
    let install_for = async |cell: &Cell| {
        order.toolchains.get(&cell.wanted()).await?;
        match &cell.probe.project {
            Some(project) => install_build_system(project, order.toolchains).await.map(drop),
            None => Ok(()),
        }
    };
    let need = |cell: &Cell| (cell.wanted(), cell.probe.project.as_ref().map(|it| it.file.clone()));
    let needs: HashMap<_, _> = order.cells.iter().map(|cell| (need(cell), cell)).collect();
    let installed = join_all(needs.values().map(|cell| Box::pin(install_for(cell)))).await;
    let installed: HashMap<_, Result<(), Setback>> = needs.into_keys().zip(installed).collect();
    let missing = order.cells.iter().filter_map(|cell| {
        Some((cell.labels.id(), installed.get(&need(cell))?.clone().err()?.problem))
    });
    let sanitizer = if sanitizes {
        sanitizer::of_newest_toolkit(order.cells, order.toolchains).await
    } else {
        None
    };
    (missing.collect(), sanitizer)
}

/// The candidates whose node can run a job of ours, or else what is wrong with the first.
fn usable<'a, T: Copy>(
    candidates: Vec<T>,
    node: impl Fn(T) -> &'a Node,
) -> Result<Vec<T>, Problem> {
    let (usable, others): (Vec<T>, Vec<T>) =
        candidates.into_iter().partition(|&it| node(it).obstacle().is_none());
    let obstacle = others.first().and_then(|&it| node(it).obstacle());
    let Some(problem) = obstacle.filter(|_| usable.is_empty()) else { return Ok(usable) };
    let names = some_of(others.iter().map(|&it| &node(it).name), 1);
    Err(Problem { message: format!("{names}: {}", problem.message), ..problem })
}

fn placed(who: String, ending: &Ending) -> String {
    ending.node.as_ref().map(|node| format!("{who} on {node}")).unwrap_or(who)
}

/// Gives the ids of the shard's cells that are to run.
fn take_shard(
    mut built: Results,
    owed: &[String],
    missing: &HashMap<String, Problem>,
    ledger: &mut Ledger,
) -> Result<Vec<String>, Problem> {
    if !built.cells.iter().map(|cell| &cell.id).eq(owed) {
        return Err(OTHER_RESULTS.because("it planned other cells"));
    }
    // The node knows only that a toolchain is not in the cache, and this machine knows why.
    for cell in &mut built.cells {
        let problem = cell.problem.as_mut().filter(|it| it.stage == Stage::Install);
        if let Some((problem, why)) = problem.zip(missing.get(&cell.id)) {
            problem.clone_from(why);
        }
    }
    let is_to_run =
        |cell: &&CellResult| cell.status == Status::Built && cell.has_program() && !cell.build_only;
    let runnable = built.cells.iter().filter(is_to_run).map(|cell| cell.id.clone()).collect();
    ledger.accept(built).map(|()| runnable)
}

/// Takes what one model of GPU finished of a shard. A node without a driver calls its cells
/// `built` and is content, so what counts is whether a GPU was used.
fn take_runs(
    who: &str,
    (ran, mut problem): (Option<Results>, Option<Problem>),
    owed: &[String],
    ledger: &mut Ledger,
) {
    let mut owed: HashSet<&String> = owed.iter().collect();
    if let Some(mut ran) = ran {
        let (is_whole, errors) = (!ran.partial, std::mem::take(&mut ran.errors));
        let is_settled = |cell: &CellResult| !ran.gpus.is_empty() || cell.status == Status::Error;
        ran.cells.retain(|cell| owed.contains(&cell.id) && is_settled(cell));
        let settled: Vec<String> = ran.cells.iter().map(|cell| cell.id.clone()).collect();
        match ledger.accept(ran) {
            Ok(()) => settled.iter().for_each(|id| _ = owed.remove(id)),
            Err(misfit) => problem = problem.or(Some(misfit)),
        }
        problem = problem.or(errors.first().cloned());
        errors.into_iter().for_each(|error| ledger.lose(who, error, []));
        if is_whole && !owed.is_empty() {
            problem.get_or_insert_with(|| GPU_MISSING.because("CUDA sees none on the node"));
        }
    }
    if let Some(problem) = problem {
        ledger.lose(who, problem, owed.into_iter().cloned());
    }
}
