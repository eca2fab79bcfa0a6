//! The types that `results.json` stores.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{audit::Audit, diff::Comparison};
use crate::cuda::{
    arch::{Arch, Code},
    fatbin::Kernel,
    status::{Cause, Problem, Status},
    version::Version,
    words,
};

pub const FORMAT: u32 = 1;

/// The one record of a run. Paths under the cache and the matrix's folder are written from
/// `$CUPROBE_CACHE` and `$MATRIX_DIR`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    pub format: u32,
    /// The version of cuprobe that wrote this.
    #[serde(default)]
    pub cuprobe: String,
    /// RFC 3339, in UTC.
    #[serde(default)]
    pub started: String,
    #[serde(default)]
    pub seconds: f64,
    /// The run was interrupted, and `cells` holds only what was finished.
    #[serde(default)]
    pub partial: bool,
    #[serde(default)]
    pub request: Request,
    /// Faults that belong to no one cell, such as a broken driver or a missing GPU.
    #[serde(default)]
    pub errors: Vec<Problem>,
    #[serde(default)]
    pub toolkits: Vec<Tool>,
    #[serde(default)]
    pub hosts: Vec<Tool>,
    /// Other tools that took part in a verdict, such as compute-sanitizer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    /// The GPUs that were used.
    #[serde(default)]
    pub gpus: Vec<Gpu>,
    pub cells: Vec<CellResult>,
    /// Present for `cuprobe audit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audit: Option<Audit>,
    /// What changed against `--baseline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
}

/// What was asked for, as far as judging, merging, comparing and repeating a run need it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    pub profile: Option<String>,
    pub strict: bool,
    /// `build` or `--gpu none`: building is all that is judged.
    pub build_only: bool,
    pub direct: bool,
    /// Every toolchain given by version was the one that `cuprobe.lock` pins.
    pub locked: bool,
    /// The modes that each program runs in, beside `normal`.
    pub checks: Vec<Mode>,
    pub shard: Option<Shard>,
    /// Only what did not work in earlier results was run.
    pub retry: bool,
    /// The axis values that the user named. One that stands for several, such as a suite or
    /// `12.x`, holds when any of its labels was built.
    pub named: Vec<Named>,
    /// The axes that a flag replaced, so that the matrix's other values are not missed.
    pub overridden: Vec<Axis>,
    /// `--gpu` named GPUs by index or UUID, so that other models are not missed.
    pub gpus_named: bool,
    /// The ids of the cells that `exclude` left out.
    pub excluded: Vec<String>,
    /// The matrix's lines that hold an `expect` rule which selects no cell, or only cells that a
    /// later rule takes over.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub idle_rules: BTreeSet<u64>,
    /// A digest of the ids of all cells that were planned, which tells when retries have finished
    /// an interrupted run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned: Option<String>,
    /// The text of the matrix file, or of the built-in matrix.
    pub matrix: Option<String>,
    /// The git commit of the matrix's folder.
    pub commit: Option<String>,
    /// Files that git tracks differed from that commit.
    pub uncommitted: bool,
    /// The SHA-256 of each probe source and its headers, by path, and of each project's files.
    pub sources: BTreeMap<String, String>,
    /// What merged results had different versions of: a source's path, the matrix or the checkout.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub mixed: BTreeSet<String>,
}

words! {
    /// An axis of the matrix.
    Axis {
        Toolkit = "toolkit",
        Host = "host",
        Archs = "archs",
        Variant = "variant",
        Probe = "probe",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Named {
    pub axis: Axis,
    pub name: String,
    pub labels: Vec<String>,
}

/// Shard `index` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

/// A toolkit or a host compiler, as it was found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    pub label: String,
    /// Such as `nvcc`, `gcc` or `clang`.
    pub name: String,
    pub version: Version,
    pub path: String,
    /// Equal for the same compiler on any machine.
    pub hash: String,
}

impl Tool {
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.hash == other.hash && self.version == other.version
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gpu {
    pub uuid: String,
    pub index: u32,
    /// With its profile for a MIG slice, so that only like GPUs are compared.
    pub model: String,
    pub arch: Arch,
    pub memory_bytes: u64,
    /// The name of the machine.
    pub node: String,
    pub driver: String,
    /// The newest CUDA release that the driver supports.
    pub cuda: Version,
}

/// A cell's place in the matrix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Labels {
    pub toolkit: String,
    pub host: String,
    pub archs: String,
    pub variant: String,
    pub probe: String,
}

impl Labels {
    pub fn on(&self, axis: Axis) -> &str {
        match axis {
            Axis::Toolkit => &self.toolkit,
            Axis::Host => &self.host,
            Axis::Archs => &self.archs,
            Axis::Variant => &self.variant,
            Axis::Probe => &self.probe,
        }
    }

    pub fn id(&self) -> String {
        let labels: Vec<&str> = Axis::ALL.iter().map(|&axis| self.on(axis)).collect();
        labels.join("/")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CellResult {
    pub id: String,
    #[serde(flatten)]
    pub labels: Labels,
    /// The machine code, PTX and LTO IR that was asked for.
    #[serde(default)]
    pub code: Vec<Code>,
    /// The build's status when that did not succeed, else the worst of the runs.
    pub status: Status,
    pub problem: Option<Problem>,
    /// What is wrong although the build succeeded. It does not change the status.
    #[serde(default)]
    pub warnings: Vec<Problem>,
    /// `None` when no compiler was started: the cell was skipped, or its toolchain is missing.
    #[serde(default)]
    pub build: Option<Build>,
    #[serde(default)]
    pub runs: Vec<Run>,
    /// The cell's row has `gpu: none`: building is all that is judged.
    #[serde(default)]
    pub build_only: bool,
    /// The `expect` rules that select this cell, in the matrix's order.
    #[serde(default)]
    pub expect: Vec<Expectation>,
    /// What `plan` foretold, on the GPUs that were used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted: Option<Predicted>,
}

/// What the tables say of a cell before it is built.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", content = "reason", rename_all = "kebab-case")]
pub enum Predicted {
    Compatible,
    Incompatible(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Build {
    pub succeeded: bool,
    /// It makes something that can be run.
    pub is_program: bool,
    /// Shell commands that build the cell without cuprobe, in an empty folder.
    pub commands: Vec<String>,
    pub log: String,
    /// The time that its steps took when they ran, shared and cached ones included.
    pub seconds: f64,
    /// The size of what was built; for a harness probe, of its own objects.
    pub bytes: u64,
    pub kernels: Vec<Kernel>,
}

/// One `expect` rule, as it applies to a cell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Expectation {
    pub status: Vec<Status>,
    /// A cell that has a problem must have one of these causes. Empty for any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cause: Vec<Cause>,
    pub reason: Option<String>,
    /// Archs such as `sm_90`, or globs of models. Empty for a rule about the whole cell.
    #[serde(default)]
    pub gpu: Vec<String>,
    /// A rule that names no probe passes over cells that are skipped for their needs.
    #[serde(default)]
    pub names_probe: bool,
}

words! {
    /// How a program was run.
    #[derive(Default)]
    Mode {
        #[default]
        Normal = "normal",
        /// Under `CUDA_FORCE_PTX_JIT`.
        Jit = "jit",
        /// Under compute-sanitizer.
        Sanitize = "sanitize",
    }
}

/// One program's run on one GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// The GPU's UUID.
    pub gpu: String,
    #[serde(default)]
    pub mode: Mode,
    pub status: Status,
    pub problem: Option<Problem>,
    #[serde(default)]
    pub timings: Vec<Timing>,
    /// Figures other than times, such as an error in ULPs or the arch whose code ran.
    #[serde(default)]
    pub metrics: Vec<Metric>,
    /// Hashes of the probe's outputs, by name, which show where toolchains give different answers.
    #[serde(default)]
    pub digests: BTreeMap<String, String>,
    /// Another process was on the GPU, so the timings are shown and never judged.
    #[serde(default)]
    pub contended: bool,
    #[serde(default)]
    pub log: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    pub name: String,
    pub median_us: f64,
    pub samples_us: Vec<f64>,
    /// The medians of further processes, when a suspect was measured again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeats_us: Vec<f64>,
    /// The bytes that one sample moves, where bandwidth means something.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flops: Option<f64>,
    /// Too few samples were taken at full clocks, so this timing is shown and never judged.
    #[serde(default)]
    pub throttled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metric {
    pub name: String,
    /// `null` when it is not a finite number.
    #[serde(deserialize_with = "number_or_null")]
    #[schemars(with = "Option<f64>")]
    pub value: f64,
    pub unit: String,
}

fn number_or_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(f64::NAN))
}
