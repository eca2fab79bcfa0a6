//! A job: how it is submitted, and what it leaves. `job.sh` is the other side of this.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{Slurm, client, node::Gres, queue::Ending, trouble::NO_RESULTS};
use crate::{
    build::Portable,
    cuda::status::Problem,
    process::Process,
    results::{Results, Run},
};

pub const SCRIPT: &str = "job.sh";

#[derive(Default)]
pub struct Job {
    /// Names its files, so no two jobs share it.
    pub name: String,
    /// The numbers of the bundles that it writes or reads.
    pub parts: Vec<u32>,
    /// Each part is a task of its own.
    pub is_array: bool,
    /// The arguments of cuprobe.
    pub command: Vec<OsString>,
    /// The folder to work in, if it reads any of the user's files.
    pub folder: Option<PathBuf>,
    /// A folder to put first on its `PATH`.
    pub programs: Option<PathBuf>,
    /// Arguments of sbatch, which the user's override.
    pub resources: Vec<String>,
    pub gpus: Vec<Gres>,
    /// How long it may run, whatever time limit Slurm has for it.
    pub longest_run: Option<Duration>,
}

impl Slurm {
    pub(super) fn bundle(&self, part: u32) -> PathBuf {
        self.scratch.join(format!("{part}.bundle"))
    }

    pub(super) fn sbatch(&self, job: &Job) -> Process {
        let parts: Vec<String> = job.parts.iter().map(u32::to_string).collect();
        let gres = job.gpus.iter().map(Gres::to_string).chain(self.arguments.gres.clone());
        let gres = Vec::from_iter(gres).join(",");
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(job.programs.iter().cloned().chain(env::split_paths(&path)));
        // Slurm starts no job whose folder or output it cannot reach, and does not say so.
        let defaults = ["--chdir=/", "--output=/dev/null", "--no-requeue", "--nodes=1"];
        client::command("sbatch", defaults)
            .env(path.map(|path| ("PATH", path)))
            .args(&job.resources)
            .args(&self.arguments.others)
            .args(["--parsable", "--job-name", &self.job_name])
            .args(job.is_array.then(|| format!("--array={}", parts.join(","))))
            .args((!gres.is_empty()).then(|| format!("--gres={gres}")))
            .args([&self.scratch.join(SCRIPT)])
            .args([env::consts::ARCH])
            .args([&self.scratch, job.folder.as_ref().unwrap_or(&self.scratch)])
            .args([&job.name, &parts.join(" ")])
            .args([&self.program, Path::new("--cache"), &self.cache])
            .args(&job.command)
    }

    /// What a job left of one part, and why if that is not all of it. A job that was cancelled
    /// for an interruption owes nothing.
    pub(super) fn delivery(
        &self,
        job: &Job,
        part: u32,
        ending: &Ending,
    ) -> (Option<Results>, Option<Problem>) {
        let out = self.scratch.join(format!("{}.{part}", job.name));
        let mut results = Results::load(&out).ok();
        if let Some((results, node)) = results.as_mut().zip(ending.node.as_ref()) {
            results.rename_node(node);
        }
        if ending.problem.is_some() || ending.is_interrupted {
            results.iter_mut().for_each(drop_crashes);
        }
        let is_whole = results.as_ref().is_some_and(|results| !results.partial);
        let problem = (!is_whole && !ending.is_interrupted).then(|| self.fault(job, part, ending));
        (results, problem)
    }

    /// Why a part is missing: what Slurm knows, or else the job's last words.
    pub(super) fn fault(&self, job: &Job, part: u32, ending: &Ending) -> Problem {
        ending.problem.clone().unwrap_or_else(|| {
            let log = fs::read(self.scratch.join(format!("{}.{part}.log", job.name)));
            let log = String::from_utf8_lossy(&log.unwrap_or_default()).into_owned();
            let error = log.lines().find(|line| line.starts_with("error"));
            let line = error.or_else(|| log.trim_end().lines().next_back());
            let portable = Portable::new(&self.cache, job.folder.as_ref().unwrap_or(&self.cache));
            NO_RESULTS.because(portable.text(line.unwrap_or(&ending.state)))
        })
    }
}

/// Slurm ends a job by signalling all of its processes. cuprobe may see a probe die before its own
/// signal comes, and even finish, so a crash in such a job is no verdict.
pub fn drop_crashes(results: &mut Results) {
    let is_crash = |run: &Run| run.problem.as_ref().is_some_and(|it| it.cause.name() == "crash");
    let dropped = results.cells.extract_if(.., |cell| cell.runs.iter().any(is_crash)).count();
    results.partial |= dropped > 0;
}
