//! From cells to programs.

mod arguments;
pub mod bundle;
mod combine;
mod draft;
mod examine;
mod graph;
mod headers;
mod link;
mod portable;
mod project;
mod recipe;
mod replay;
mod tools;
mod tuning;
mod watch;

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use draft::Draft;
use futures::{FutureExt, future::join_all};
use graph::{Fault, Memo, Workshop};
pub use portable::Portable;
pub use project::{install_build_system, launch};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{OnceCell, Semaphore, mpsc},
    task::JoinSet,
};
use tools::Tools;
use watch::Scans;

use crate::{
    cuda::{
        diagnosis,
        status::{Problem, Setback, Status},
    },
    event::{Event, Events},
    gpu::{GpuChoice, Program},
    matrix::Cell,
    results::{CellResult, Tool},
    toolchain::{Toolchain, Toolchains, Wanted},
};

/// Enough cells in flight to keep every job busy, and few enough that results come steadily.
const CELLS_PER_JOB: usize = 32;

/// The folder, beside the scratch folders of runs, in which projects are built.
const PROJECTS: &str = "projects";

pub struct Settings {
    pub steps: PathBuf,
    /// This run's scratch folder, on the file system of `steps`.
    pub work: PathBuf,
    pub jobs: usize,
    pub time_limit: Duration,
    /// Every command runs as it is, with no sharing and no cache.
    pub direct: bool,
    /// Programs are laid out to be run or packed.
    pub wants_programs: bool,
}

/// The cells of one configuration, and the programs that hold them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Built {
    pub cells: Vec<CellResult>,
    pub programs: Vec<Program>,
    pub gpu: GpuChoice,
    /// The folders that its programs may name, as `__FILE__` does.
    pub portable: Portable,
}

impl Built {
    /// Makes errors of the cells of a program that cannot be run.
    fn give_up_on(&mut self, program: &Program, problem: &Problem) {
        for cell in
            self.cells.iter_mut().filter(|it| program.jobs.iter().any(|job| job.cell == it.id))
        {
            cell.give_up(problem);
        }
    }
}

pub struct Builder {
    settings: Settings,
    toolchains: Arc<Toolchains>,
    workshop: Arc<Workshop>,
    scans: Arc<Scans>,
    portable: Portable,
    turns: project::Turns,
    /// The toolkits and the hosts that were used.
    used: Mutex<[Vec<Tool>; 2]>,
}

/// The tools of one toolkit and host. Their preprocessed files go when its last cell is built.
/// Projects have tools of their own, since their files change.
type Pair = Memo<(Wanted, bool), OnceCell<Result<Arc<Tools>, Setback>>>;

impl Builder {
    pub fn new(
        settings: Settings,
        toolchains: Arc<Toolchains>,
        portable: Portable,
        events: Events,
    ) -> Self {
        let graph_settings = graph::Settings {
            store: settings.steps.clone(),
            work: settings.work.clone(),
            changing: settings.work.with_file_name(PROJECTS),
            jobs: settings.jobs,
            time_limit: settings.time_limit,
            hashes: toolchains.hashes.clone(),
            is_starved: diagnosis::is_machine_fault,
        };
        let workshop = Arc::new(Workshop::new(graph_settings, events));
        Self {
            turns: project::Turns::new(settings.jobs),
            settings,
            toolchains,
            workshop,
            scans: Arc::default(),
            portable,
            used: Mutex::default(),
        }
    }

    /// Sends each configuration as it is finished. Cells that share steps should be adjacent.
    pub async fn build(self: &Arc<Self>, cells: &[Cell], finished: mpsc::UnboundedSender<Built>) {
        let width = self.settings.jobs * CELLS_PER_JOB;
        let window = Arc::new(Semaphore::new(width));
        let mut tasks = JoinSet::new();
        for cells in cells.chunk_by(|a, b| (&a.toolkit, &a.host) == (&b.toolkit, &b.host)) {
            let pair = Arc::new(Pair::default());
            let is_one_configuration = |a: &Cell, b: &Cell| {
                (&a.labels.variant, &a.labels.archs, &a.gpu)
                    == (&b.labels.variant, &b.labels.archs, &b.gpu)
                    && a.probe.project.is_none()
                    && b.probe.project.is_none()
            };
            for cells in
                cells.chunk_by(is_one_configuration).flat_map(|it| it.chunks(4 * CELLS_PER_JOB))
            {
                let room = window.clone().acquire_many_owned(cells.len().min(width) as u32).await;
                let (builder, pair, cells, finished) =
                    (self.clone(), pair.clone(), cells.to_vec(), finished.clone());
                tasks.spawn(async move {
                    // Nobody listens once the run is interrupted.
                    let _ = finished.send(builder.build_configuration(&cells, &pair).await);
                    drop(room);
                });
            }
        }
        tasks.join_all().await;
        // It only spares the next run some reading.
        let _ = self.toolchains.hashes.save();
    }

    /// The toolkits and the hosts that were used so far.
    pub fn tools_used(&self) -> [Vec<Tool>; 2] {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn build_configuration(&self, cells: &[Cell], pair: &Pair) -> Built {
        let (results, programs) = match (cells, &cells[0].probe.project) {
            ([cell], Some(project)) => {
                let build = async {
                    self.build_project(cell, project, &self.tools(cell, pair).await?).await
                };
                let (result, program) = build
                    .boxed()
                    .await
                    .unwrap_or_else(|setback| (unbuilt(cell, Some(setback)), None));
                (vec![result], Vec::from_iter(program))
            }
            _ => self.build_probes(cells, pair).await,
        };
        for result in &results {
            self.workshop
                .events
                .send(Event::Built { cell: result.id.clone(), status: result.status });
        }
        Built {
            cells: results,
            programs,
            gpu: cells[0].gpu.clone(),
            portable: self.portable.clone(),
        }
    }

    async fn build_probes(&self, cells: &[Cell], pair: &Pair) -> (Vec<CellResult>, Vec<Program>) {
        let compile = async |cell: &Cell| {
            let tools = self.tools(cell, pair).await;
            let draft = tools.and_then(|tools| Draft::new(cell, tools));
            let mut draft = draft.map_err(|setback| unbuilt(cell, Some(setback)))?;
            // In a task of its own, or one thread would start the steps of all these cells.
            let mut task = JoinSet::new();
            task.spawn(async move {
                draft.compile().boxed().await;
                draft
            });
            Ok(task.join_all().await.remove(0))
        };
        let (mut drafts, mut results) = (Vec::new(), Vec::new());
        for outcome in join_all(cells.iter().map(&compile)).await {
            match outcome {
                Ok(draft) => drafts.push(draft),
                Err(result) => results.push(result),
            }
        }
        let linked = link::link_all(&mut drafts).boxed().await;
        let mut drafted = join_all(drafts.iter().map(|draft| draft.result(&self.portable))).await;

        let mut programs = Vec::new();
        for mut link in linked.into_iter().filter(|_| self.settings.wants_programs) {
            link.members.retain(|&member| drafted[member].has_program());
            let Some(&first) = link.members.first() else { continue };
            let jobs = link.members.iter().map(|&member| drafts[member].job()).collect();
            match drafts[first].program(&link.file, jobs, &self.settings.work) {
                Ok(program) => programs.push(program),
                Err(error) => {
                    let setback = Setback::from(&Fault::from(error));
                    for member in link.members {
                        drafted[member] = unbuilt(&drafts[member].cell, Some(setback.clone()));
                    }
                }
            }
        }
        results.append(&mut drafted);
        (results, programs)
    }

    async fn tools(&self, cell: &Cell, pair: &Pair) -> Result<Arc<Tools>, Setback> {
        let (wanted, is_project) = (cell.wanted(), cell.probe.project.is_some());
        let open = async || {
            let toolchain = self.toolchains.get(&wanted).boxed().await?;
            let (workshop, scans, direct) =
                (self.workshop.clone(), self.scans.clone(), self.settings.direct);
            let tools =
                tokio::task::spawn_blocking(move || Tools::new(toolchain, workshop, scans, direct));
            let mut tools = tools.await.unwrap_or_else(|error| Err(io::Error::other(error)))?;
            tools.graph.expects_changes = is_project;
            Ok(Arc::new(tools))
        };
        let tools = pair.cell(&(wanted.clone(), is_project)).get_or_init(open).await.clone()?;
        self.note_use(cell, &tools.toolchain);
        Ok(tools)
    }

    fn note_use(&self, cell: &Cell, Toolchain { toolkit, host, .. }: &Toolchain) {
        let tools: [(_, _, _, &Path, _); 2] = [
            (&cell.labels.toolkit, "nvcc", &toolkit.version, &toolkit.nvcc, &toolkit.hash),
            (&cell.labels.host, host.family.word(), &host.version, &host.compiler, &host.hash),
        ];
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        for (used, (label, name, version, path, hash)) in used.iter_mut().zip(tools) {
            if !used.iter().any(|tool| tool.label == *label) {
                used.push(Tool {
                    label: label.clone(),
                    name: name.to_owned(),
                    version: version.clone(),
                    path: self.portable.text(&path.to_string_lossy()),
                    hash: hash.clone(),
                });
            }
        }
    }
}

/// A cell's result before anything is known of its build, or when no compiler was started.
pub fn unbuilt(cell: &Cell, setback: Option<Setback>) -> CellResult {
    let (status, problem) =
        setback.map_or((Status::Built, None), |it| (it.status, Some(it.problem)));
    CellResult {
        build_only: cell.gpu == GpuChoice::None,
        expect: cell.expect.clone(),
        ..CellResult::new(cell.labels.clone(), status, problem)
    }
}
