//! What the commands that build share: their flags, and getting from those to a plan and a builder.

use std::{num::NonZeroUsize, path::Path, sync::Arc, time::Duration};

use clap::Args;

use super::{Global, exit::Stop, matrix_flags::MatrixFlags, toolchain_flags::ToolchainFlags};
use crate::{
    build::{
        self, Builder, Portable,
        bundle::{self, Bundle, UnpackError},
    },
    cache::{self, Cache, CacheError},
    event::Events,
    gpu::Inventory,
    matrix::Plan,
    process, run,
    toolchain::Toolchains,
};

const COMPILE_TIMEOUT: u64 = 1200;

#[derive(Args, Clone, Debug)]
pub struct BuildFlags {
    #[command(flatten)]
    pub matrix: MatrixFlags,
    #[command(flatten)]
    pub toolchain: ToolchainFlags,
    /// How many compiler steps run at once [default: nine for every eight cores]
    #[arg(short, long, value_name = "N", help_heading = "Building")]
    pub jobs: Option<NonZeroUsize>,
    /// Run each cell's plain compiler commands, with no sharing and no cache
    #[arg(long, help_heading = "Building")]
    pub direct: bool,
    /// How long one compiler step may take
    #[arg(long, value_name = "SECONDS", default_value_t = COMPILE_TIMEOUT, help_heading = "Building")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    pub compile_timeout: u64,
}

/// The cache, held for as long as a command works in it, with a scratch folder of its own.
pub struct Site {
    pub work: tempfile::TempDir,
    pub cache: Cache,
    pub events: Events,
}

impl Site {
    pub fn open(global: &Global, events: Events) -> Result<Self, Stop> {
        let cache = Cache::open(&global.cache()?)?;
        let scratch = cache.folder().join(cache::WORK);
        let work =
            std::fs::create_dir_all(&scratch).and_then(|()| process::scratch_folder(&scratch));
        let work = work.map_err(|error| CacheError::NotWritable(cache.folder().into(), error))?;
        Ok(Self { work, cache, events })
    }

    pub fn unpack(&self, path: &Path) -> Result<Bundle, Stop> {
        bundle::unpack(path, self.work.path()).map_err(|error| {
            let message = format!("{} {error}", path.display());
            if matches!(error, UnpackError::Unwritable(_)) {
                Stop::machine(message)
            } else {
                Stop::bad_input(message)
            }
        })
    }

    pub fn close(self) {
        drop(self.work);
        self.cache.trim();
    }
}

pub struct Planned {
    pub plan: Plan,
    pub toolchains: Arc<Toolchains>,
    portable: Portable,
}

impl BuildFlags {
    /// With the defaults of all other flags.
    pub fn new(matrix: MatrixFlags, toolchain: ToolchainFlags) -> Self {
        Self { matrix, toolchain, jobs: None, direct: false, compile_timeout: COMPILE_TIMEOUT }
    }

    pub async fn plan(&self, site: &Site) -> Result<Planned, Stop> {
        let matrix = self.matrix.load(site.cache.folder())?;
        let mut settings =
            self.toolchain.settings(site.cache.folder().to_owned(), matrix.lock_file());
        settings.locked |= matrix.locked() && !settings.update;
        let locked = settings.locked;
        let toolchains =
            Toolchains::open(settings, site.events.clone()).map_err(Stop::bad_input)?;
        let native =
            || Inventory::take().iter().flat_map(|it| &it.gpus).map(|gpu| gpu.arch).collect();
        let mut plan = matrix.plan(&toolchains, native).await.map_err(Stop::bad_input)?;
        (plan.request.direct, plan.request.locked) = (self.direct, locked);
        let portable = Portable::new(site.cache.folder(), &plan.folder);
        plan.request.named.iter_mut().for_each(|named| named.name = portable.text(&named.name));
        Ok(Planned { portable, plan, toolchains: Arc::new(toolchains) })
    }

    /// Pins the toolchains that the plan's cells need. They are installed as the build gets to them.
    pub async fn builder(
        &self,
        site: &Site,
        planned: &Planned,
        wants_programs: bool,
    ) -> Result<Arc<Builder>, Stop> {
        let Planned { plan, toolchains, .. } = planned;
        toolchains.prepare(&run::toolchains_for(&plan.cells)).await.map_err(Stop::bad_input)?;
        Ok(self.unpinned_builder(site, planned, wants_programs))
    }

    /// It obeys the lock, and adds nothing to it.
    pub fn unpinned_builder(
        &self,
        site: &Site,
        planned: &Planned,
        wants_programs: bool,
    ) -> Arc<Builder> {
        let Planned { portable, toolchains, .. } = planned;
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let settings = build::Settings {
            steps: site.cache.folder().join(cache::STEPS),
            work: site.work.path().to_owned(),
            jobs: self.jobs.map_or(cores + cores / 8, NonZeroUsize::get),
            time_limit: Duration::from_secs(self.compile_timeout),
            direct: self.direct,
            wants_programs,
        };
        Arc::new(Builder::new(settings, toolchains.clone(), portable.clone(), site.events.clone()))
    }
}
