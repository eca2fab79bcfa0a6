//! `cuprobe run`

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    Global,
    building::{BuildFlags, Site},
    destination::DestinationFlags,
    exit::{Outcome, Stop},
    progress::Progress,
    slurm::SlurmRunFlags,
};
use crate::{
    build::Built,
    gpu::GpuChoice,
    results::{Labels, Mode, Named, Results, diff::Threshold, digest_of_ids},
    run::{self, Baseline, Gpus, Source, sanitizer},
    system,
};

/// Install, build, run, time and report
#[derive(clap::Args, Clone, Debug)]
#[command(after_help = "Examples:
  cuprobe run
  cuprobe run --toolkit 12.x --probe bug.cu
  cuprobe run --profile nightly --baseline last.json
  cuprobe run --slurm --partition gpu --time 30 -- --qos=low")]
pub struct Args {
    /// Run the programs that `cuprobe build` packed; the axis flags then select among its cells
    #[arg(long, value_name = "FILE", conflicts_with_all = ["matrix", "profile", "direct", "shard"])]
    bundle: Option<PathBuf>,
    /// Earlier results: fail on what regressed since, and forgive what failed there alike
    #[arg(long, value_name = "RESULTS")]
    baseline: Option<PathBuf>,
    /// How much slower than the baseline a kernel may be
    #[arg(long, value_name = "PERCENT", default_value_t, requires = "baseline")]
    threshold: Threshold,
    /// Run only the cells that did not work in these results; `cuprobe report` merges the two
    #[arg(long, value_name = "RESULTS")]
    retry: Option<PathBuf>,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    destination: DestinationFlags,
    #[command(flatten)]
    slurm: SlurmRunFlags,
}

impl Args {
    pub async fn run(self, global: &Global) -> Outcome {
        let load = |path: &Option<PathBuf>| {
            path.as_ref().map(Results::load).transpose().map_err(Stop::bad_input)
        };
        for (flag, path) in [("--baseline", &self.baseline), ("--retry", &self.retry)] {
            path.iter().try_for_each(|path| self.destination.spare(flag, path))?;
        }
        let baseline =
            load(&self.baseline)?.map(|results| Baseline { results, threshold: self.threshold });
        if self.slurm.common.is_wanted {
            return self.slurm.run(&self.build, &self.destination, baseline.as_ref(), global).await;
        }
        let earlier = load(&self.retry)?;
        let worked = earlier.as_ref().map(Results::worked).unwrap_or_default();
        let is_due = |labels: &Labels| worked.is_empty() || !worked.contains(labels.id().as_str());

        let progress = Progress::new(global.verbose);
        let site = Site::open(global, progress.events())?;
        let mut gpus = Gpus::new(site.events.clone());
        let (mut results, source) = match &self.bundle {
            Some(path) => self.open_bundle(path, &site, &mut gpus, is_due)?,
            None => {
                let mut planned = self.build.plan(&site).await?;
                planned.plan.cells.retain(|cell| is_due(&cell.labels));
                let may_run = gpus.would_run(&planned.plan.cells).await;
                let builder = self.build.builder(&site, &planned, may_run).await?;
                if may_run && planned.plan.request.checks.contains(&Mode::Sanitize) {
                    gpus.sanitizer =
                        sanitizer::of_newest_toolkit(&planned.plan.cells, &planned.toolchains)
                            .await;
                }
                (run::begin(planned.plan.request), Source::Build(builder, planned.plan.cells))
            }
        };
        if let Some(earlier) = &earlier {
            results.request.retry = true;
            check_retry(earlier, &worked, &source, &results)?;
        }

        let interruption = system::interruption().map_err(Stop::machine)?;
        let destination = self.destination.open(&results)?;
        gpus.checks.clone_from(&results.request.checks);
        let save = |results: &Results| destination.save_unfinished(results);
        run::carry_out(source, &gpus, baseline.as_ref(), &mut results, save, interruption).await;
        drop(progress);
        let exit = destination.finish(&results, &site.events);
        site.close();
        exit
    }

    fn open_bundle(
        &self,
        path: &Path,
        site: &Site,
        gpus: &mut Gpus,
        is_due: impl Fn(&Labels) -> bool,
    ) -> Result<(Results, Source), Stop> {
        let flags = &self.build.matrix;
        let mut bundle = site.unpack(path)?;
        if bundle.retain(|labels| flags.selects(labels)) == 0 && !flags.axes().is_empty() {
            return Err(Stop::bad_input(format!("the flags select no cell of {}", path.display())));
        }
        let labels: Vec<_> =
            bundle.configurations.iter().flat_map(|it| &it.cells).map(|it| &it.labels).collect();
        let is_selected = |named: &Named| {
            labels.iter().any(|cell| named.labels.iter().any(|it| it == cell.on(named.axis)))
        };
        bundle.results.request.named.retain(|named| flags.axes().is_empty() || is_selected(named));
        bundle.results.request.planned = Some(digest_of_ids(labels.iter().map(|it| it.id())));
        bundle.retain(is_due);
        gpus.sanitizer = bundle.sanitizer;
        let request = &mut bundle.results.request;
        request.strict |= flags.strict;
        request.checks.extend(flags.checks());
        request.checks.sort();
        request.checks.dedup();
        request.overridden.extend(flags.axes());
        if let Some(choice) = flags.gpu()? {
            let has_rows_to_run =
                !std::mem::replace(&mut request.build_only, choice == GpuChoice::None);
            request.gpus_named = matches!(choice, GpuChoice::Named(_));
            // A row's `gpu: none` stands, and that of a whole matrix gives way.
            let follows = |built: &&mut Built| !has_rows_to_run || built.gpu != GpuChoice::None;
            for built in bundle.configurations.iter_mut().filter(follows) {
                built.gpu = choice.clone();
                built.cells.iter_mut().for_each(|cell| cell.build_only = false);
            }
        }
        let fresh = run::begin(bundle.results.request.clone());
        let results =
            Results { toolkits: bundle.results.toolkits, hosts: bundle.results.hosts, ..fresh };
        Ok((results, Source::Bundle(bundle.configurations)))
    }
}

/// A retry that leaves out a failure without being told to would look like its cure.
fn check_retry(
    earlier: &Results,
    worked: &HashSet<&str>,
    source: &Source,
    new: &Results,
) -> Result<(), Stop> {
    let due: HashSet<String> = source.ids().into_iter().collect();
    let is_narrowed = !new.request.overridden.is_empty() || new.request.shard.is_some();
    let mut ids = earlier.cells.iter().map(|cell| cell.id.as_str());
    match ids.find(|id| !is_narrowed && !worked.contains(id) && !due.contains(*id)) {
        Some(id) => Err(Stop::bad_input(format!(
            "cannot retry {id}: the matrix has no such cell. Give the flags of the first run"
        ))),
        None => Ok(()),
    }
}
