//! Carries built programs, their libraries and their build results to a machine that has only a
//! driver. A bundle is a zstd-compressed tar of `bundle.json` and then `files/DIGEST`.

mod pack;
mod unpack;

use std::{collections::BTreeMap, path::PathBuf};

pub use pack::pack;
use serde::{Deserialize, Serialize};
pub use unpack::{UnpackError, unpack};

use super::{Built, graph::Digest};
use crate::{
    cuda::version::Version,
    results::{Labels, Results, own::MANIFEST},
};

/// The name of the program, and of the folder that holds it with its libraries.
pub const SANITIZER: &str = "compute-sanitizer";
const FORMAT: u32 = 1;
/// Programs of one toolchain are much alike, and this lets the compressor see across 128 MiB.
const WINDOW_LOG: u32 = 27;

/// What a build left to be run.
#[derive(Serialize, Deserialize)]
pub struct Bundle {
    /// The record of the build, without its cells.
    pub results: Results,
    pub configurations: Vec<Built>,
    /// The other machine may have none. It travels as one of the manifest's folders.
    #[serde(skip)]
    pub sanitizer: Option<PathBuf>,
}

impl Bundle {
    /// Keeps the cells that `keeps` accepts, and says how many those are.
    pub fn retain(&mut self, keeps: impl Fn(&Labels) -> bool) -> usize {
        for Built { cells, programs, .. } in &mut self.configurations {
            cells.retain(|cell| keeps(&cell.labels));
            for program in programs.iter_mut() {
                program.jobs.retain(|job| cells.iter().any(|cell| cell.id == job.cell));
            }
            programs.retain(|program| !program.jobs.is_empty());
        }
        self.configurations.retain(|built| !built.cells.is_empty());
        self.configurations.iter().map(|built| built.cells.len()).sum()
    }
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// The CPU architecture, as Rust names it.
    cpu: String,
    /// Each program's folder is a key of `folders` here.
    bundle: Bundle,
    folders: BTreeMap<String, Folder>,
}

#[derive(Default, Serialize, Deserialize)]
struct Folder {
    files: BTreeMap<String, Digest>,
    /// A project's tests may write into these.
    #[serde(default)]
    subfolders: Vec<String>,
    /// The oldest glibc that its files load with.
    glibc: Option<Version>,
}
