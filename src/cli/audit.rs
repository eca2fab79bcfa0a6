//! `cuprobe audit`

use std::{
    path::{Path, PathBuf},
    pin::pin,
    time::Instant,
};

use clap::value_parser;

use super::{
    Global,
    building::{BuildFlags, Site},
    destination::{Destination, DestinationFlags},
    exit::{Outcome, Stop},
    matrix_flags::MatrixFlags,
    progress::Progress,
    report::load,
    slurm::SlurmFlags,
    toolchain_flags::ToolchainFlags,
};
use crate::{
    build::Built,
    event::Events,
    gpu::GpuChoice,
    lab::{self, Auditor, Census, Settings},
    results::{
        Labels, Request, Results,
        audit::Level,
        diff::{Threshold, compare},
    },
    run::{self, Gpus, Source},
    system,
};

/// Check the health and speed of this machine's GPUs, and which toolkits' programs they run
#[derive(clap::Args, Clone, Debug)]
#[command(after_help = "Examples:
  cuprobe audit
  cuprobe audit --slurm --nodes 'gpu[01-16]'
  cuprobe build --profile audit --bundle audit.bundle    # where there is a network
  cuprobe audit --bundle audit.bundle --level full       # on a node with only a driver")]
pub struct Args {
    /// How thorough to be
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    level: Level,
    /// How long to hold the load [default: 3 for quick, 120 for full]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..=86_400))]
    load_seconds: Option<u32>,
    /// The GPUs to audit: all, auto (one of each model), or indexes or UUIDs [default: all]
    #[arg(long, value_name = "GPUS", conflicts_with = "slurm")]
    gpu: Vec<GpuChoice>,
    /// Try the programs of these toolkits. Without a bundle, the first also builds the measurements
    #[arg(long, alias = "toolkits", value_name = "TOOLKITS")]
    toolkit: Vec<String>,
    /// Build with this host compiler: gcc-13, installed, or a path
    #[arg(long, value_name = "HOST", conflicts_with = "bundle")]
    host: Option<String>,
    /// Run the programs that `cuprobe build --profile audit` packed, and build nothing
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// An earlier audit: also fail on what a GPU has lost since
    #[arg(long, value_name = "RESULTS")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    toolchain: ToolchainFlags,
    #[command(flatten)]
    destination: DestinationFlags,
    #[command(flatten)]
    slurm: SlurmFlags,
}

impl Args {
    pub async fn run(self, global: &Global) -> Outcome {
        let started = Instant::now();
        let (baseline, choice) = (self.baseline()?, self.choice()?);
        let progress = Progress::new(global.verbose);
        let site = Site::open(global, progress.events())?;
        let mut results = self.begin();
        results.request.gpus_named = choice != GpuChoice::All;
        let bundled = match &self.bundle {
            Some(path) => Some(self.open_bundle(path, &site, &mut results)?),
            None => self.matrix().read(site.cache.folder()).map(|_| None)?,
        };
        let destination = match self.slurm.is_wanted {
            true => self.audit_cluster(bundled, &site, &mut results).await?,
            false => self.audit_this_node(bundled, &choice, &site, &mut results).await?,
        };
        results.seconds = started.elapsed().as_secs_f64();
        results.baseline = baseline.map(|mut baseline| {
            baseline.keep_nodes_of(&results);
            compare(&baseline, &results, Threshold::default())
        });
        drop(progress);
        let exit = destination.finish(&results, &site.events);
        site.close();
        exit
    }

    async fn audit_this_node(
        &self,
        bundled: Option<Source>,
        choice: &GpuChoice,
        site: &Site,
        results: &mut Results,
    ) -> Result<Destination, Stop> {
        // A sick GPU can hang the first call of the driver, or take the node down. What is left in
        // the folder then must name the node, and must not be its last audit.
        let (node, mut unfinished) = (system::node_name(), results.clone());
        unfinished.add_node_error(&node, lab::unfinished());
        let destination = self.destination.open(&unfinished)?;

        let census = Census::take(choice);
        census.problems.iter().for_each(|problem| results.add_node_error(&node, problem.clone()));
        if census.chosen.is_empty() {
            return Ok(destination);
        }
        let source = self.source(bundled, site, results).await?;
        let mut interruption = pin!(system::interruption().map_err(Stop::machine)?);
        if let Some(programs) = built(source, &site.events, results, &mut interruption).await {
            let (settings, scratch) = (self.settings(), site.work.path());
            let auditor = Auditor { settings, census: &census, scratch, events: &site.events };
            auditor.examine(&programs, results, interruption).await;
        }
        if results.partial {
            results.add_node_error(&node, lab::unfinished());
        }
        Ok(destination)
    }

    async fn audit_cluster(
        &self,
        bundled: Option<Source>,
        site: &Site,
        results: &mut Results,
    ) -> Result<Destination, Stop> {
        let source = self.source(bundled, site, results).await?;
        let slurm = self.slurm.connect(site, None).await?;
        let destination = self.destination.open(results)?;
        if let Some(programs) = built(source, &site.events, results, slurm.interruption()).await {
            *results = slurm.audit(programs, self.settings(), results.clone()).await;
        }
        Ok(destination)
    }

    fn settings(&self) -> Settings {
        Settings::new(self.level, self.load_seconds)
    }

    /// The record of an audit that has found nothing yet.
    fn begin(&self) -> Results {
        let request = Request { profile: Some(lab::PROFILE.to_owned()), ..Request::default() };
        Results { audit: Some(self.settings().begin()), ..run::begin(request) }
    }

    fn baseline(&self) -> Result<Option<Results>, Stop> {
        let Some(path) = &self.baseline else { return Ok(None) };
        self.destination.spare("--baseline", path)?;
        let not_an_audit = || Stop::bad_input(format!("{} holds no audit", path.display()));
        Some(load(path)?).filter(|it| it.audit.is_some()).map(Some).ok_or_else(not_an_audit)
    }

    fn choice(&self) -> Result<GpuChoice, Stop> {
        match self.matrix().gpu()?.unwrap_or(GpuChoice::All) {
            GpuChoice::None => Err(Stop::bad_input(
                "an audit needs a GPU: `cuprobe build --profile audit` only builds its programs",
            )),
            choice => Ok(choice),
        }
    }

    fn matrix(&self) -> MatrixFlags {
        let hosts = Vec::from_iter(self.host.clone());
        MatrixFlags::built_in(lab::PROFILE, self.toolkit.clone(), hosts, self.gpu.clone())
    }

    /// The bundle's programs, or else the plan for building them.
    async fn source(
        &self,
        bundled: Option<Source>,
        site: &Site,
        results: &mut Results,
    ) -> Result<Source, Stop> {
        if let Some(source) = bundled {
            return Ok(source);
        }
        let flags = BuildFlags::new(self.matrix(), self.toolchain.clone());
        let mut planned = flags.plan(site).await?;
        let cells = &mut planned.plan.cells;
        if let Some(is_chosen) = lab::choose_cells(cells.iter().map(|cell| &cell.labels)) {
            cells.retain(|cell| is_chosen(&cell.labels));
        }
        let builder = flags.builder(site, &planned, true).await?;
        results.request.sources = planned.plan.request.sources;
        Ok(Source::Build(builder, planned.plan.cells))
    }

    fn open_bundle(&self, path: &Path, site: &Site, results: &mut Results) -> Result<Source, Stop> {
        let (mut bundle, flags) = (site.unpack(path)?, self.matrix());
        let refuse = |why: &str| Stop::bad_input(format!("{} {why}", path.display()));
        let cells = || bundle.configurations.iter().flat_map(|it| &it.cells).map(|it| &it.labels);
        let is_chosen = lab::choose_cells(cells()).ok_or_else(|| {
            refuse("holds no hardware probe: make it with `cuprobe build --profile audit`")
        })?;
        if !cells().any(|labels| flags.selects(labels)) {
            return Err(refuse("holds no program of the toolkits that `--toolkit` names"));
        }
        bundle
            .retain(|it: &Labels| is_chosen(it) && (lab::is_measurement(it) || flags.selects(it)));
        results.request.sources = bundle.results.request.sources;
        (results.toolkits, results.hosts) = (bundle.results.toolkits, bundle.results.hosts);
        Ok(Source::Bundle(bundle.configurations))
    }
}

/// Builds everything before anything runs: a GPU is found free just before it is loaded, and no
/// compiler competes with a measurement. `None` if it is interrupted.
async fn built(
    source: Source,
    events: &Events,
    results: &mut Results,
    interruption: impl Future<Output = ()>,
) -> Option<Vec<Built>> {
    if let Source::Bundle(configurations) = source {
        return Some(configurations);
    }
    let later = Gpus::elsewhere(events.clone());
    run::carry_out(source, &later, None, results, |_| (), interruption).await;
    let cells = std::mem::take(&mut results.cells);
    (!results.partial).then(|| later.put_aside(&cells))
}
