//! Submits jobs and follows them to their ends, with one `squeue` a round however many they are.
//! It knows nothing of what they do.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use super::{
    Slurm, client,
    job::Job,
    trouble::{self, NODE_LOST, REFUSED, SILENT, STUCK, WAITED},
};
use crate::cuda::status::Problem;

/// With a suffix and no size, a field is neither padded nor cut.
const FORMAT: &str = "--Format=ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,BatchHost:|,Reason:|";

/// The states that a job does not leave. Any other, also one of a later Slurm, is waited out.
const FINAL: &[&str] = &[
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];

/// The pause between rounds is a tenth of the time so far, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// A job whose process is stuck in a sick GPU's driver is `COMPLETING` until the node reboots.
const LONGEST_COMPLETION: Duration = Duration::from_secs(300);
const ROUNDS_OF_CANCELLING: usize = 10;

/// How a job, or one task of an array, ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ending {
    pub node: Option<String>,
    /// The last that Slurm showed.
    pub state: String,
    /// What Slurm knows to have gone wrong. Whole results count all the same.
    pub problem: Option<Problem>,
    pub is_interrupted: bool,
}

/// A line of `squeue`.
#[derive(Debug, PartialEq, Eq)]
pub struct Sighting<'a> {
    /// As `scancel` takes it: `12`, or `12_3` for a task of an array.
    pub id: String,
    pub state: &'a str,
    pub exit_status: Option<u32>,
    pub node: Option<&'a str>,
    pub reason: &'a str,
}

impl<'a> Sighting<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let fields = line.trim_end().strip_suffix('|')?.splitn(6, '|').map(str::trim);
        let [job, task, state, exit, node, reason] = Vec::from_iter(fields)[..] else {
            return None;
        };
        // Older releases show the raw status of `wait`, and later ones `STATUS:SIGNAL`.
        let exit_status = match exit.split_once(':') {
            Some((status, _)) => status.parse().ok(),
            None => exit.parse().ok().map(|raw: u32| raw >> 8),
        };
        let id = if task == "N/A" { job.to_owned() } else { format!("{job}_{task}") };
        let node = Some(node).filter(|node| !["", "n/a", "(null)"].contains(node));
        Some(Self { id, state, exit_status, node, reason })
    }
}

/// A job, or one task of an array, that was submitted.
pub struct Task {
    id: String,
    /// When its state last changed.
    since: Instant,
    longest_run: Option<Duration>,
    is_live: bool,
    pub ending: Ending,
}

impl Task {
    pub fn new(id: String, longest_run: Option<Duration>) -> Self {
        let ending = Ending { state: "PENDING".to_owned(), ..Ending::default() };
        Self { id, since: Instant::now(), longest_run, is_live: true, ending }
    }

    fn end(&mut self, problem: Option<Problem>) {
        (self.is_live, self.ending.problem) = (false, problem);
    }

    /// Says whether it is given up, and so must be cancelled.
    pub fn update(&mut self, sighting: Option<&Sighting>, patience: Duration) -> bool {
        let Some(&Sighting { state, exit_status, node, reason, .. }) = sighting else {
            "Slurm no longer lists it".clone_into(&mut self.ending.state);
            self.end(None);
            return false;
        };
        if state != self.ending.state {
            (self.ending.state, self.since) = (state.to_owned(), Instant::now());
        }
        self.ending.node = node.map(str::to_owned).or(self.ending.node.take());
        let waited = self.since.elapsed();
        let problem = match state {
            _ if FINAL.contains(&state) => {
                self.end(trouble::of_ending(state, exit_status));
                return false;
            }
            "COMPLETING" if waited >= LONGEST_COMPLETION => {
                NODE_LOST.because("stuck in COMPLETING")
            }
            "RUNNING" if self.longest_run.is_some_and(|longest| waited >= longest) => {
                STUCK.problem()
            }
            "RUNNING" | "COMPLETING" => return false,
            _ if waited < patience => return false,
            _ => WAITED.because(format!("{state} for {} s: {reason}", patience.as_secs())),
        };
        self.end(Some(problem));
        true
    }
}

struct Queue<'a> {
    slurm: &'a Slurm,
    jobs: &'a [Job],
    /// Of the jobs that were submitted so far.
    tasks: Vec<Vec<Task>>,
    /// When `squeue` began to fail.
    silent_since: Option<Instant>,
    last_note: String,
}

impl Slurm {
    /// The ending of each task of each job. No job is left behind, also when interrupted.
    pub(super) async fn see_through(&self, jobs: &[Job]) -> Vec<Ending> {
        let started = Instant::now();
        let (tasks, silent_since, last_note) = Default::default();
        let mut queue = Queue { slurm: self, jobs, tasks, silent_since, last_note };
        while !self.is_interrupted() {
            queue.submit().await;
            if queue.live().next().is_none() {
                break;
            }
            let pause = (started.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            if self.unless_interrupted(tokio::time::sleep(pause)).await.is_some() {
                queue.poll().await;
            }
        }
        if !queue.tasks.is_empty() {
            self.cancel_what_is_left().await;
        }
        queue.tasks.extend(jobs[queue.tasks.len()..].iter().map(|job| tasks_of(job, "")));
        let ending = |task: Task| Ending { is_interrupted: task.is_live, ..task.ending };
        queue.tasks.into_iter().flatten().map(ending).collect()
    }

    async fn squeue(&self, states: &[&str]) -> Result<String, String> {
        let ours = ["--me", "--all", "--array", "--noheader", FORMAT, "--name", &self.job_name];
        client::ask("squeue", [&ours, states].concat()).await
    }

    /// By name, which also reaches a job whose `sbatch` failed after Slurm had taken it. It waits
    /// a little, for jobs to save what they have and leave the scratch folder.
    async fn cancel_what_is_left(&self) {
        for round in 0..ROUNDS_OF_CANCELLING {
            if self.squeue(&[]).await.is_ok_and(|listed| listed.trim().is_empty()) {
                return;
            }
            let name = &self.job_name;
            if round == 0 {
                self.note("cancelling the jobs that are left");
                if let Err(why) = client::ask("scancel", ["--quiet", "--name", name]).await {
                    return self.note(format!("{why}\nCancel them with `scancel --name {name}`"));
                }
            }
            tokio::time::sleep(SHORTEST_PAUSE).await;
        }
    }
}

fn tasks_of(job: &Job, id: &str) -> Vec<Task> {
    let task = |id| Task::new(id, job.longest_run);
    match job.is_array {
        true => job.parts.iter().map(|part| task(format!("{id}_{part}"))).collect(),
        false => vec![task(id.to_owned())],
    }
}

/// The job's number in what `sbatch --parsable` printed: `ID[;CLUSTER]`, after a site's own words.
pub fn job_id(output: &str) -> Result<&str, String> {
    let ids = output.lines().filter_map(|line| line.trim().split(';').next());
    let id = ids.rev().find(|id| id.parse::<u64>().is_ok());
    id.ok_or_else(|| format!("sbatch gave no job id: {}", output.trim()))
}

impl Queue<'_> {
    fn live(&mut self) -> impl Iterator<Item = &mut Task> {
        self.tasks.iter_mut().flatten().filter(|task| task.is_live)
    }

    /// Submits the jobs in turn. While others are live, a refusal that may pass is tried again in
    /// the next round.
    async fn submit(&mut self) {
        while let Some(job) =
            self.jobs.get(self.tasks.len()).filter(|_| !self.slurm.is_interrupted())
        {
            let output = client::answer(self.slurm.sbatch(job)).await;
            let why = match output.and_then(|output| job_id(&output).map(|id| tasks_of(job, id))) {
                Ok(tasks) => {
                    self.tasks.push(tasks);
                    continue;
                }
                Err(why) => why,
            };
            let is_unreachable = why.contains("(connect failure)");
            // As in `QOSMaxSubmitJobPerUserLimit` and `AssocGrpSubmitJobsLimit`.
            let is_at_limit = why.contains("SubmitJob");
            if (is_unreachable || is_at_limit) && self.live().next().is_some() {
                return;
            }
            // Each try at a controller that is down takes seconds.
            let refused = if is_unreachable { self.jobs.len() } else { 1 };
            for job in self.jobs[self.tasks.len()..].iter().take(refused) {
                let tasks = self.tasks.push_mut(tasks_of(job, ""));
                tasks.iter_mut().for_each(|task| task.end(Some(REFUSED.because(&why))));
            }
        }
    }

    async fn poll(&mut self) {
        let patience = self.slurm.patience;
        let listing = self.slurm.squeue(&["--states=all"]).await;
        let sightings = match listing.as_deref().map_err(String::clone).and_then(sightings) {
            Ok(sightings) => sightings,
            Err(why) if self.silent_since.get_or_insert_with(Instant::now).elapsed() < patience => {
                return self.note(why);
            }
            Err(why) => return self.live().for_each(|task| task.end(Some(SILENT.because(&why)))),
        };
        self.silent_since = None;
        let (mut given_up, mut reasons) = (Vec::new(), BTreeSet::new());
        for task in self.live() {
            let sighting = sightings.get(&task.id);
            if task.update(sighting, patience) {
                given_up.push(task.id.clone());
                continue;
            }
            let waiting = sighting.filter(|it| it.state == "PENDING" && it.reason != "None");
            reasons.extend(waiting.and_then(|it| it.reason.split(',').next()));
        }
        if !given_up.is_empty() {
            // What this misses is cancelled at the end.
            let _ = client::ask("scancel", given_up).await;
        }
        let (live, ours) = (self.live().count(), self.tasks.iter().flatten().count());
        let all = ours + self.jobs.len() - self.tasks.len();
        let mut note = format!("{}: {} of {all} jobs have ended", self.slurm.job_name, ours - live);
        if !reasons.is_empty() {
            note += &format!("; some wait ({})", Vec::from_iter(reasons).join(", "));
        }
        self.note(note);
    }

    fn note(&mut self, text: String) {
        if text != self.last_note {
            self.slurm.note(&text);
            self.last_note = text;
        }
    }
}

/// A line that is not understood spoils all, or its job would seem to have ended.
fn sightings(listing: &str) -> Result<HashMap<String, Sighting<'_>>, String> {
    let read = |line| match Sighting::parse(line) {
        Some(sighting) => Ok((sighting.id.clone(), sighting)),
        None => Err(format!("squeue is not understood: {line}")),
    };
    listing.lines().filter(|line| !line.trim().is_empty()).map(read).collect()
}
