//! Finds, installs, locks and identifies toolkits and host compilers.
//!
//! A version takes this way: `spec` → `recipe` (which packages) → `pins` (which files, from the
//! `lock`, the cache or the `channel`) → `packages` (fetched) → `store` (linked into a prefix) →
//! `toolkit`, `host` or `library` (what is in it). A path goes straight to the last step.

mod address;
mod channel;
mod discover;
mod host;
mod library;
mod links;
mod lock;
mod once;
mod packages;
mod pins;
mod provider;
mod recipe;
pub mod shared_libraries;
mod spec;
mod store;
pub mod survey;
mod tool;
mod toolkit;

use std::{path::PathBuf, sync::Arc};

pub use host::Host;
pub use library::Library;
pub use provider::{Download, Toolchains};
pub use spec::{HostSpec, ToolkitSpec};
pub use tool::Footprint;
pub use toolkit::{HostLimits, Toolkit};

use crate::cuda::{
    diagnosis::Known,
    status::{Cause, Problem, Setback, Stage, Status},
};

/// Whether this name for `-l` is that of a library which is found or installed.
pub fn is_cuda_library(name: &str) -> bool {
    library::Known::named(name).is_some()
}

/// What one cell is built with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub toolkit: ToolkitSpec,
    pub host: HostSpec,
    /// The `libraries` option. Names that are not CUDA libraries are left to the linker.
    pub libraries: Vec<String>,
    pub clang_compiles_device_code: bool,
    /// Build tools that are locked with it, and installed by [`Toolchains::program`].
    pub programs: &'static [&'static str],
}

#[derive(Debug)]
pub struct Toolchain {
    pub toolkit: Arc<Toolkit>,
    pub host: Arc<Host>,
    pub libraries: Vec<Arc<Library>>,
    /// A root with `bin`, `include`, `lib64` and `nvvm` that also holds the wanted libraries, for
    /// clang's `--cuda-path` and for projects.
    pub classic_root: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub cache: PathBuf,
    /// `None` without a matrix file.
    pub lock_file: Option<PathBuf>,
    /// A mirror of conda-forge.
    pub channel: Option<String>,
    pub update: bool,
    pub locked: bool,
    pub offline: bool,
}

/// The flags, the variables or the lock file are wrong.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(pub String);

/// The channel, the cache or this machine does not have it.
const UNAVAILABLE: Cause = Known::ToolchainUnavailable.cause();
const DOWNLOAD_FAILED: Cause = Known::DownloadFailed.cause();
const INSTALL_FAILED: Cause = Known::InstallFailed.cause();
/// It is there, and does not work.
const BROKEN: Cause = Known::ToolchainBroken.cause();
const LIBRARY_MISSING: Cause = Known::LibraryNotInstalled.cause();

fn setback(cause: Cause, message: impl Into<String>, fix: impl Into<String>) -> Setback {
    Problem::new(Stage::Install, cause, message).with_fix(fix).ending_in(Status::Error)
}

fn cannot_write(error: impl std::fmt::Display) -> Setback {
    setback(
        INSTALL_FAILED,
        format!("cannot write to the cache: {error}"),
        "Make room with `cuprobe cache prune`, or name another folder with --cache",
    )
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Runs slow work that does not yield, without holding up other tasks.
async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and will drop this task too.
        Err(_) => std::future::pending().await,
    }
}
