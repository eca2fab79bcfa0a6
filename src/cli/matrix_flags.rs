//! The flags of every command that reads a matrix.

use std::path::{Path, PathBuf};

use clap::Args;

use super::exit::Stop;
use crate::{
    gpu::GpuChoice,
    matrix::{Matrix, Overrides},
    results::{Axis, Labels, Mode, Shard},
};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Matrix")]
pub struct MatrixFlags {
    /// The matrix file [default: matrix.yaml, or else the built-in matrix]
    #[arg(long, value_name = "FILE")]
    pub matrix: Option<PathBuf>,
    /// One of the matrix's profiles; `nightly`, `release` and `audit` always exist
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Use these toolkits: 12.4, 12.x, latest, installed, or a path
    #[arg(long, alias = "toolkits", value_name = "TOOLKITS")]
    toolkit: Vec<String>,
    /// Use these host compilers: gcc-13, clang-18, installed, or a path
    #[arg(long, alias = "hosts", value_name = "HOSTS")]
    host: Vec<String>,
    /// Use this arch list, or the matrix's list with this label; repeat the flag for several
    #[arg(long, alias = "arch", allow_hyphen_values = true, value_name = "LIST")]
    archs: Vec<String>,
    /// Use these of the matrix's variants
    #[arg(long, alias = "variants", value_name = "NAMES")]
    variant: Vec<String>,
    /// Use these probes: built-in suites and probes, the matrix's probes, files or globs
    #[arg(long, alias = "probes", value_name = "PROBES")]
    probe: Vec<String>,
    /// The GPUs to run on: auto (one of each model), none, all, or indexes or UUIDs
    #[arg(long, value_name = "GPUS")]
    pub gpu: Vec<GpuChoice>,
    /// Do only the Kth of N parts of the matrix
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,
    /// Also fail on an incompatible cell that no rule expects, and on a program that was not run
    #[arg(long)]
    pub strict: bool,
    /// Also run each program under compute-sanitizer
    #[arg(long)]
    sanitize: bool,
    /// Also run each program that holds PTX with the driver's JIT forced
    #[arg(long)]
    jit: bool,
    #[arg(skip)]
    built_in: bool,
}

impl MatrixFlags {
    /// A profile of the built-in matrix, whatever file lies in the folder.
    pub fn built_in(
        profile: &str,
        toolkit: Vec<String>,
        host: Vec<String>,
        gpu: Vec<GpuChoice>,
    ) -> Self {
        let profile = Some(profile.to_owned());
        Self { built_in: true, profile, toolkit, host, gpu, ..Self::default() }
    }

    /// Reads the matrix, and makes its probes ready to build.
    pub fn load(&self, cache: &Path) -> Result<Matrix, Stop> {
        let matrix = self.read(cache)?;
        matrix.unpack_probes().map_err(Stop::machine)?;
        Ok(matrix)
    }

    /// Reads the matrix, and writes nothing.
    pub fn read(&self, cache: &Path) -> Result<Matrix, Stop> {
        let overrides = Overrides { gpu: self.gpu()?, ..self.overrides() };
        let matrix =
            Matrix::read(self.matrix.as_deref(), &overrides, cache).map_err(Stop::bad_input)?;
        if matrix.is_lax_release() {
            super::output::remark(
                "this matrix's `release` profile replaces the built-in one, and is not `strict`",
            );
        }
        Ok(matrix)
    }

    /// Whether the axis flags choose this cell of a bundle.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.overrides().selects(labels)
    }

    /// Several `--gpu` flags are one list.
    pub fn gpu(&self) -> Result<Option<GpuChoice>, Stop> {
        let words: Vec<String> = self.gpu.iter().map(GpuChoice::to_string).collect();
        (!words.is_empty()).then(|| words.join(",").parse()).transpose().map_err(Stop::bad_input)
    }

    /// The axes that flags replace.
    pub fn axes(&self) -> Vec<Axis> {
        self.overrides().axes()
    }

    pub fn checks(&self) -> Vec<Mode> {
        [self.jit.then_some(Mode::Jit), self.sanitize.then_some(Mode::Sanitize)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn overrides(&self) -> Overrides {
        let flags = [&self.toolkit, &self.host, &self.archs, &self.variant, &self.probe];
        let values = Axis::ALL.iter().zip(flags).flat_map(|(&axis, flags)| {
            flags
                .iter()
                .flat_map(move |flag| split(axis, flag))
                .map(move |it| (axis, it.to_owned()))
        });
        Overrides {
            built_in: self.built_in,
            profile: self.profile.clone(),
            values: values.collect(),
            gpu: None,
            shard: self.shard,
            strict: self.strict,
            checks: self.checks(),
        }
    }
}

/// A comma separates values, except in an arch list, a glob's braces, a range and a file's name.
fn split(axis: Axis, flag: &str) -> Vec<&str> {
    let is_one = axis == Axis::Archs || flag.contains(['{', '<', '>']) || Path::new(flag).exists();
    if is_one { vec![flag] } else { flag.trim_end_matches(',').split(',').collect() }
}
