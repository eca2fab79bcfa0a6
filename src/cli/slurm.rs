//! `--slurm`, for `run` and `audit`.

use std::{env, ffi::OsString, num::NonZeroUsize, time::Duration};

use clap::{Args, Command, CommandFactory, parser::ValueSource, value_parser};

use super::{
    Cli, Global,
    building::{BuildFlags, Site},
    destination::DestinationFlags,
    exit::{Outcome, Stop},
    progress::Progress,
};
use crate::{
    gpu::GpuChoice,
    lab::slurm::{Order, Settings, Slurm, SlurmError},
    run::{self, Baseline},
};

/// The flags of a build that its shards do not get. The channel may hold a password.
const SETTLED_HERE: &[&str] = &["channel", "update", "locked", "offline", "jobs"];

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Slurm")]
pub struct SlurmFlags {
    /// Do the work in Slurm jobs, and wait for them
    #[arg(long = "slurm", id = "slurm")]
    pub is_wanted: bool,
    /// Use only these nodes, as in gpu[01-04],big2
    #[arg(long, value_name = "LIST", requires = "slurm")]
    nodes: Option<String>,
    /// Use only these partitions [default: all that you can see]
    #[arg(long, value_name = "NAMES", requires = "slurm")]
    partition: Option<String>,
    /// The account to charge
    #[arg(long, value_name = "NAME", requires = "slurm")]
    account: Option<String>,
    /// Each job's time limit, as sbatch takes it: 30 is minutes, 2:00:00 is hours
    #[arg(long, value_name = "TIME", requires = "slurm")]
    time: Option<String>,
    /// How long a job may wait to start before it counts as an error
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, requires = "slurm")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    queue_timeout: u32,
    /// Further arguments for every sbatch
    #[arg(last = true, value_name = "SBATCH_ARGS", requires = "slurm")]
    sbatch: Vec<String>,
}

#[derive(Args, Clone, Debug)]
#[command(mut_arg("slurm", |it| it.conflicts_with_all(["bundle", "retry", "shard"])))]
pub struct SlurmRunFlags {
    #[command(flatten)]
    pub common: SlurmFlags,
    /// Build in these partitions [default: those of --partition, or the default one]
    #[arg(long, value_name = "NAMES", requires = "slurm", help_heading = "Slurm")]
    build_partition: Option<String>,
    /// How many jobs build [default: one for each toolkit and host, up to 16]
    #[arg(long, value_name = "N", requires = "slurm", help_heading = "Slurm")]
    #[arg(value_parser = value_parser!(u16).range(1..=1000))]
    shards: Option<u16>,
}

impl SlurmFlags {
    pub async fn connect(
        &self,
        site: &Site,
        build_partition: Option<String>,
    ) -> Result<Slurm, Stop> {
        let usual = env::var("SBATCH_PARTITION").ok().filter(|name| !name.is_empty());
        let named = [
            ("partition", &self.partition.clone().or(usual)),
            ("nodelist", &self.nodes),
            ("account", &self.account),
            ("time", &self.time),
        ];
        let named =
            named.iter().filter_map(|(name, it)| Some(format!("--{name}={}", it.as_ref()?)));
        let settings = Settings {
            sbatch: named.chain(self.sbatch.clone()).collect(),
            build_partition,
            patience: Duration::from_secs(self.queue_timeout.into()),
        };
        let (cache, scratch) = (site.cache.folder(), site.work.path());
        Slurm::connect(settings, cache, scratch, site.events.clone()).await.map_err(|error| {
            match error {
                SlurmError::BadInput(message) => Stop::bad_input(message),
                SlurmError::Unavailable(message) => Stop::machine(message),
            }
        })
    }
}

impl SlurmRunFlags {
    pub async fn run(
        &self,
        build: &BuildFlags,
        destination: &DestinationFlags,
        baseline: Option<&Baseline>,
        global: &Global,
    ) -> Outcome {
        let progress = Progress::new(global.verbose);
        let site = Site::open(global, progress.events())?;
        let planned = build.plan(&site).await?;
        let (cells, toolchains) = (&planned.plan.cells, &planned.toolchains);
        if cells.iter().any(|cell| matches!(cell.gpu, GpuChoice::Named(_))) {
            return Err(Stop::bad_input(
                "Slurm chooses the GPUs, so `gpu` is auto, all or none: name machines with --nodes",
            ));
        }
        toolchains.prepare(&run::toolchains_for(cells)).await.map_err(Stop::bad_input)?;
        let slurm = self.common.connect(&site, self.build_partition.clone()).await?;
        let begun = run::begin(planned.plan.request);
        let destination = destination.open(&begun)?;
        let order = Order {
            cells,
            toolchains,
            build_flags: typed_build_flags(),
            shards: self.shards.map(usize::from),
            cpus: build.jobs.map(NonZeroUsize::get),
            baseline,
        };
        let results = slurm.run(&order, begun).await;
        drop(progress);
        let exit = destination.finish(&results, &site.events);
        site.close();
        exit
    }
}

/// The [`BuildFlags`] on this command line as they were typed, so that no new one is forgotten.
fn typed_build_flags() -> Vec<OsString> {
    let matches = Cli::command().get_matches();
    let Some((_, typed)) = matches.subcommand() else { return Vec::new() };
    let mut words = Vec::new();
    for flag in BuildFlags::augment_args(Command::new("build")).get_arguments() {
        let (id, name) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
        if SETTLED_HERE.contains(&id) || typed.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        for value in typed.get_raw(id).into_iter().flatten() {
            let mut word = OsString::from(format!("--{name}"));
            if flag.get_action().takes_values() {
                word.extend(["=".as_ref(), value]);
            }
            words.push(word);
        }
    }
    words
}
