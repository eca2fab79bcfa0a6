//! Spreads a run or an audit over a Slurm cluster. Every job is cuprobe's own `build`, `run` or
//! `audit` on a bundle, and leaves its results in a scratch folder that all nodes share.

mod arguments;
mod audit;
mod client;
mod cluster;
mod job;
mod ledger;
mod node;
mod queue;
mod run;
#[cfg(test)]
mod tests;
mod trouble;

use std::{
    env, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use arguments::Arguments;
use cluster::Cluster;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use job::SCRIPT;
pub use run::Order;

use crate::{
    event::{Event, Events},
    system,
};

/// What the user asks of Slurm.
pub struct Settings {
    /// Arguments for every `sbatch`.
    pub sbatch: Vec<String>,
    /// Where to build, if not in the partitions of the other jobs.
    pub build_partition: Option<String>,
    /// How long a job may wait, and Slurm stay silent.
    pub patience: Duration,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SlurmError {
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    Unavailable(String),
}

pub struct Slurm {
    arguments: Arguments,
    cluster: Cluster,
    patience: Duration,
    /// The name of all our jobs, and of no others.
    job_name: String,
    program: PathBuf,
    cache: PathBuf,
    scratch: PathBuf,
    events: Events,
    interruption: Shared<BoxFuture<'static, ()>>,
}

impl Slurm {
    /// Checks the settings against the cluster, and submits nothing. `scratch` is a folder under
    /// `cache` with a name of its own.
    pub async fn connect(
        settings: Settings,
        cache: &Path,
        scratch: &Path,
        events: Events,
    ) -> Result<Self, SlurmError> {
        let arguments = Arguments::sort(settings.sbatch)?;
        arguments.check().await?;
        let cluster = Cluster::survey(&arguments, settings.build_partition.as_deref()).await?;
        let unavailable = |error| SlurmError::Unavailable(format!("cannot prepare jobs: {error}"));
        fs::write(scratch.join(SCRIPT), include_str!("job.sh")).map_err(unavailable)?;
        let unique = scratch.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            arguments,
            cluster,
            patience: settings.patience,
            job_name: unique.into_owned(),
            program: env::current_exe().map_err(unavailable)?,
            cache: cache.to_owned(),
            scratch: scratch.to_owned(),
            events,
            interruption: system::interruption().map_err(unavailable)?.boxed().shared(),
        })
    }

    /// Ends at the first signal since [`Slurm::connect`].
    pub fn interruption(&self) -> impl Future<Output = ()> {
        self.interruption.clone()
    }

    fn is_interrupted(&self) -> bool {
        self.interruption().now_or_never().is_some()
    }

    /// `None` if an interruption comes first.
    async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.interruption() => None,
            done = work => Some(done),
        }
    }

    fn note(&self, text: impl Into<String>) {
        self.events.send(Event::Note(text.into()));
    }
}
