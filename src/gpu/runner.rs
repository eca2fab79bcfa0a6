//! Runs programs on one GPU: what a job needs, the locks, and the held context.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, Once},
};

use tempfile::TempDir;
use tokio::{
    sync::{Mutex, MutexGuard},
    task::spawn_blocking,
};

use super::{
    Inventory, Job, Program,
    driver::{Device, HeldContext},
    harness,
    launch::Launch,
    loading,
    lock::GpuLocks,
    monitor::Monitor,
    project,
    verdict::{bare_run, conclude, not_reported},
};
use crate::{
    cuda::{
        diagnosis::Known,
        status::{Setback, Stage},
    },
    event::{Event, Events},
    probe::Needs,
    process,
    results::{Gpu, Mode, Run},
};

/// Runs programs on one GPU, one at a time however many callers and processes ask.
pub struct Runner {
    gpu: Gpu,
    sanitizer: Option<PathBuf>,
    events: Events,
    /// Set up for the first program. Callers queue for it in order.
    bench: Mutex<Option<Arc<Bench>>>,
    said_waiting: Once,
    said_contended: Once,
}

/// What lasts from one program to the next.
struct Bench {
    /// Programs run without it too, and then say themselves what is wrong with the GPU.
    context: Option<HeldContext>,
    monitor: Monitor,
    /// The other visible GPUs' UUIDs, those of the same model first.
    companions: Vec<String>,
    scratch: TempDir,
}

impl Bench {
    fn set_up(gpu: &Gpu) -> io::Result<Self> {
        let mut others = Inventory::take().map(|inventory| inventory.gpus).unwrap_or_default();
        others.retain(|other| other.uuid != gpu.uuid);
        others.sort_by_key(|other| other.model != gpu.model);
        Ok(Self {
            context: Device::with_uuid(&gpu.uuid).and_then(|device| device.hold_context().ok()?),
            monitor: Monitor::of(&gpu.uuid),
            companions: others.into_iter().map(|other| other.uuid).collect(),
            scratch: process::scratch_folder(&std::env::temp_dir())?,
        })
    }

    fn is_contended(&self) -> bool {
        self.monitor.is_contended(self.context.is_some())
    }
}

impl Runner {
    /// `sanitizer` is compute-sanitizer, for [`Mode::Sanitize`].
    pub fn new(gpu: &Gpu, sanitizer: Option<PathBuf>, events: Events) -> Self {
        let (said_waiting, said_contended) = (Once::new(), Once::new());
        let bench = Mutex::default();
        Self { gpu: gpu.clone(), sanitizer, events, bench, said_waiting, said_contended }
    }

    /// One run for each of the program's jobs, in their order.
    pub async fn run(&self, program: &Program, mode: Mode) -> Vec<Run> {
        let gpus_for = |job: &Job| job.needs.gpus.unwrap_or(1).max(1) as usize;
        let mut order: Vec<(usize, &Job)> = program.jobs.iter().enumerate().collect();
        order.sort_by_key(|(_, job)| gpus_for(job));
        let mut turn = self.bench.lock().await;
        let mut runs = Vec::new();
        for group in order.chunk_by(|(_, one), (_, other)| gpus_for(one) == gpus_for(other)) {
            let (positions, jobs): (Vec<usize>, Vec<&Job>) = group.iter().copied().unzip();
            let ran = self.run_group(&mut turn, program, mode, &jobs, gpus_for(jobs[0])).await;
            let ran = ran.unwrap_or_else(|error| {
                let error = Known::CannotRun.setback(Stage::Run, error.to_string());
                vec![bare_run(&self.gpu.uuid, mode, error); jobs.len()]
            });
            runs.extend(positions.into_iter().zip(ran));
        }
        runs.sort_by_key(|(position, _)| *position);
        runs.into_iter().map(|(_, run)| run).collect()
    }

    /// Runs jobs that need the same number of GPUs.
    async fn run_group(
        &self,
        turn: &mut MutexGuard<'_, Option<Arc<Bench>>>,
        program: &Program,
        mode: Mode,
        jobs: &[&Job],
        gpus: usize,
    ) -> io::Result<Vec<Run>> {
        let bench = match &**turn {
            Some(bench) => bench.clone(),
            None => {
                let (_lock, gpu) = (self.lock(&[&self.gpu.uuid]).await?, self.gpu.clone());
                turn.insert(Arc::new(spawn_blocking(move || Bench::set_up(&gpu)).await??)).clone()
            }
        };
        let visible = [&self.gpu.uuid].into_iter().chain(&bench.companions).map(String::as_str);
        let visible: Vec<&str> = visible.take(gpus).collect();
        let launch = Launch {
            program,
            mode,
            gpu: &self.gpu,
            visible: &visible,
            sanitizer: self.sanitizer.as_deref(),
            scratch: bench.scratch.path(),
        };
        let _locks = self.lock(&visible).await?;
        let skips: Vec<_> = jobs.iter().map(|job| skip(&launch, &bench, &job.needs)).collect();
        let runnable = jobs.iter().zip(&skips).filter(|(_, skip)| skip.is_none());
        let runnable: Vec<&Job> = runnable.map(|(job, _)| *job).collect();
        let mut ran = self.measure(&launch, &bench, &runnable).await?.into_iter();
        let run_of = |skip: Option<Setback>| match skip {
            Some(skip) => Some(bare_run(&self.gpu.uuid, mode, skip)),
            None => ran.next(),
        };
        Ok(skips.into_iter().filter_map(run_of).collect())
    }

    async fn lock(&self, uuids: &[&str]) -> io::Result<GpuLocks> {
        let waiting = |uuid: &str| {
            let note = format!("waiting for another run to finish on {uuid}");
            self.said_waiting.call_once(|| self.events.send(Event::Note(note)));
        };
        GpuLocks::take(uuids, waiting).await
    }

    async fn measure(
        &self,
        launch: &Launch<'_>,
        bench: &Bench,
        jobs: &[&Job],
    ) -> io::Result<Vec<Run>> {
        let contended_before = bench.is_contended();
        let mut runs = match jobs {
            [] => return Ok(Vec::new()),
            [job] if let Some(tests) = &launch.program.tests => {
                vec![project::run(launch, bench.context.as_ref(), job, tests).await?]
            }
            [job] if job.entry.is_none() => vec![run_plain(launch, job).await?],
            _ => harness::run(launch, jobs, &mut bench.monitor.throttling()).await?,
        };
        if contended_before || bench.is_contended() {
            runs.iter_mut().for_each(|run| run.contended = true);
            let note = format!(
                "another process is using GPU {}, so its timings are shown and not judged",
                self.gpu.index
            );
            self.said_contended.call_once(|| self.events.send(Event::Note(note)));
        }
        loading::review(launch, bench.context.as_ref(), &mut runs)?;
        Ok(runs)
    }
}

async fn run_plain(launch: &Launch<'_>, job: &Job) -> io::Result<Run> {
    let (process, _folder) = launch.process()?;
    let finished = process.args(&job.args).run(launch.limit(job)).await?;
    let mut run = bare_run(&launch.gpu.uuid, launch.mode, not_reported());
    run.log = finished.log();
    let verdict = launch.judge_process(finished.ending, &run.log);
    conclude(&mut run, verdict);
    Ok(run)
}

/// Why a job cannot run here.
fn skip(launch: &Launch, bench: &Bench, needs: &Needs) -> Option<Setback> {
    if launch.mode == Mode::Sanitize && launch.sanitizer.is_none() {
        return Some(Known::SanitizerMissing.setback(Stage::Run, "no compute-sanitizer was found"));
    }
    let (gpu, visible) = (launch.gpu, launch.visible.len());
    let lacks_arch = needs.sm.filter(|need| !need.serves(gpu.arch.number));
    let lacks_gpus = needs.gpus.filter(|&need| need as usize > visible);
    let forbids_jit = needs.machine_code && launch.mode == Mode::Jit;
    let lacks_memory = || {
        let need = needs.memory?;
        let free = bench.context.as_ref().and_then(|context| context.free_bytes().ok());
        let free = free.unwrap_or(gpu.memory_bytes);
        let (need_mib, free_mib) = (need.div_ceil(1 << 20), free >> 20);
        (need > free)
            .then(|| format!("needs {need_mib} MiB of GPU memory; {free_mib} MiB are free"))
    };
    let message = lacks_arch
        .map(|need| format!("needs sm_{need}; this GPU is sm_{}", gpu.arch))
        .or_else(|| lacks_gpus.map(|need| format!("needs {need} GPUs; CUDA sees {visible}")))
        .or_else(lacks_memory)
        .or_else(|| forbids_jit.then(|| "needs machine code, which a forced JIT ignores".into()))?;
    Some(Known::NeedsNotMet.setback(Stage::Load, message))
}
