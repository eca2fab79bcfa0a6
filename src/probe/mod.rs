//! The catalog of built-in and users' probes.

mod built_in;
mod catalog;
mod comment;
mod draft;
mod fingerprint;
mod needs;
mod project;
pub mod survey;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

pub use built_in::BuiltIn;
pub use catalog::{Catalog, Listed};
pub use draft::PROBE_KEYS;
pub use needs::NEEDS_KEYS;
pub use project::{PROJECT_KEYS, Project, Testing};
use serde::{Deserialize, Serialize};

use crate::cuda::{arch::Arch, options::BuildOptions, version::Version};

/// A program that tests something. Its paths are absolute.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub name: String,
    pub sources: Vec<PathBuf>,
    /// Set for a probe that is written on `cuprobe.h`.
    pub harness: Option<Harness>,
    /// Set for a project, whose one source is its build file.
    pub project: Option<Project>,
    /// The parts of a toolkit whose headers its sources include, and which need no linking.
    pub included: BTreeSet<&'static str>,
    /// Built first. Objects and static libraries are linked in; the rest lie beside the program.
    pub parts: Vec<Part>,
    pub options: BuildOptions,
    pub args: Vec<String>,
    pub timeout: Duration,
    pub needs: Needs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Harness {
    /// The name in the probe's `CUPROBE(name)`.
    pub entry: String,
    /// The folder that holds `cuprobe.h`.
    pub include_dir: PathBuf,
    /// The host-only C++ file with the harness's `main`.
    pub source: PathBuf,
}

/// A library, object or GPU code file that a probe needs. Its options add to the probe's.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Gives `libNAME.a`, `libNAME.so`, `NAME.o`, `NAME.fatbin`, and for each arch
    /// `NAME.compute_NN.ptx` or `NAME.sm_NN.cubin`.
    pub name: String,
    pub sources: Vec<PathBuf>,
    pub options: BuildOptions,
}

/// What a probe cannot do without. A cell or a run that lacks one of these is skipped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Needs {
    pub sm: Option<Arch>,
    /// The oldest toolkit.
    pub toolkit: Option<Version>,
    /// The oldest C++ standard, as the `std` option spells it.
    pub std: Option<String>,
    pub gpus: Option<u32>,
    /// Bytes of free GPU memory.
    pub memory: Option<u64>,
    /// It loads code that has no PTX, such as a library's, so the JIT is not forced on it.
    #[serde(default)]
    pub machine_code: bool,
}
