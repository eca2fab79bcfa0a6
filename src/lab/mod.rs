//! Audits a machine's GPUs: NVML's readings and the `hardware` probes' runs become checks.

mod census;
mod compatibility;
mod finding;
mod health;
mod inventory;
mod limits;
mod measurements;
mod programs;
mod readings;
mod sensors;
pub mod slurm;

use std::path::Path;

pub use census::Census;
pub use programs::{choose_cells, is_measurement};
use readings::Unread;
use sensors::Sensors;

use crate::{
    build::Built,
    cuda::status::{Cause, Problem, Stage, Status},
    event::{Event, Events},
    gpu::GpuChoice,
    results::{
        CellResult, Gpu, Results,
        audit::{Audit, GpuAudit, Level, Topic},
    },
    run::Gpus,
    system,
};

/// The built-in matrix's profile that holds an audit's programs.
pub const PROFILE: &str = "audit";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub level: Level,
    pub load_seconds: u32,
}

impl Settings {
    pub fn new(level: Level, load_seconds: Option<u32>) -> Self {
        let usual = if level == Level::Quick { 3 } else { 120 };
        Self { level, load_seconds: load_seconds.unwrap_or(usual) }
    }

    /// An audit that has found nothing yet.
    pub fn begin(self) -> Audit {
        Audit { level: self.level, load_seconds: self.load_seconds, ..Audit::default() }
    }
}

/// What is held against a node until its audit has ended.
pub fn unfinished() -> Problem {
    Problem::new(Stage::Run, Cause::named("audit-unfinished"), "the audit did not end")
        .with_fix("Audit the node again. If it hung or went down, read the kernel's log.")
}

/// One machine's audit.
pub struct Auditor<'a> {
    pub settings: Settings,
    pub census: &'a Census,
    /// A folder that this audit's programs may share files in.
    pub scratch: &'a Path,
    pub events: &'a Events,
}

/// A GPU, and what was known of it before anything ran.
struct Patient<'a> {
    gpu: &'a Gpu,
    watch: sensors::Watch,
    is_idle: bool,
}

impl Auditor<'_> {
    /// Runs the programs on the GPUs that nobody uses, and records each GPU's checks in `results`.
    /// If `interruption` comes first, they are partial and hold the probes that had ended.
    pub async fn examine(
        &self,
        configurations: &[Built],
        results: &mut Results,
        interruption: impl Future<Output = ()>,
    ) {
        let admit = |gpu| {
            let watch = Sensors::of(gpu).watch();
            Patient { gpu, is_idle: health::may_be_loaded(&watch.occupancy), watch }
        };
        let patients: Vec<Patient> = self.census.chosen.iter().map(admit).collect();
        let idle: Vec<String> =
            patients.iter().filter(|it| it.is_idle).map(|it| it.gpu.uuid.clone()).collect();
        let (Settings { level, load_seconds }, count) = (self.settings, idle.len());
        self.events.send(Event::Note(format!(
            "{level} audit of {count} of {} GPUs, with {load_seconds} s of load",
            self.census.visible
        )));
        // The peer test uses every visible GPU, so all must be ours to load.
        let peers = (count == self.census.visible).then_some(count);
        let choice = if idle.is_empty() { GpuChoice::None } else { GpuChoice::Named(idle) };
        let turns = programs::in_turn(configurations, self.settings, peers, self.scratch);
        self.events.send(Event::Planned { cells: turns.len() });

        let gpus = Gpus::new(self.events.clone());
        // All GPUs start each probe together, so that the load is on the whole machine at once.
        let run = async {
            for turn in turns {
                results.cells.extend(gpus.finish(Built { gpu: choice.clone(), ..turn }).await);
            }
        };
        results.partial = tokio::select! {
            biased;
            () = interruption => true,
            () = run => false,
        };

        let audit = |patient| self.audit(patient, &results.cells, peers.is_some());
        let audits: Vec<GpuAudit> = patients.into_iter().map(audit).collect();
        results.audit.get_or_insert_default().gpus = audits;
        results.gpus.clone_from(&self.census.chosen);
        let (_, problems) = gpus.used();
        for problem in problems {
            results.add_node_error(&system::node_name(), problem);
        }
        results.cells.iter_mut().for_each(CellResult::keep_one_run_of_each_ending);
    }

    fn audit(&self, patient: Patient, cells: &[CellResult], has_peers: bool) -> GpuAudit {
        let Patient { gpu, watch, is_idle } = patient;
        let mut readings = watch.end();
        let subject = measurements::Subject { gpu, link: readings.widest_link.clone().ok() };
        let measure = |topic| match topic {
            _ if !is_idle => Err(Unread::Unavailable("the GPU was not loaded".to_owned())),
            Topic::PeerBandwidth if !has_peers => Err(Unread::Unavailable(
                "it would load GPUs that are in use or were not chosen".to_owned(),
            )),
            _ => measurements::measure(topic, &subject, cells),
        };
        let topics = Topic::ALL.iter().copied().filter(|topic| topic.is_measurement());
        let measured: Vec<_> = topics.map(|topic| finding::check(topic, measure(topic))).collect();
        readings.was_loaded = measured.iter().any(|check| {
            check.name == Topic::Load && matches!(check.status, Status::Passed | Status::Failed)
        });
        let mut audit = GpuAudit {
            node: gpu.node.clone(),
            index: gpu.index,
            uuid: gpu.uuid.clone(),
            model: gpu.model.clone(),
            inventory: inventory::of(gpu, &Sensors::of(gpu)),
            checks: [health::checks(&readings), measured].concat(),
            toolkits: Vec::new(),
        };
        if is_idle {
            compatibility::of(gpu, cells).into_iter().for_each(|it| audit.add_support(it));
        }
        audit
    }
}
