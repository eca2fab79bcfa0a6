//! From `matrix.yaml` and the command line to cells.

mod axis;
mod expand;
mod fit;
mod forecast;
mod layer;
mod load;
mod overrides;
mod pattern;
mod product;
mod provenance;
mod selector;
mod shard;
#[cfg(test)]
mod tests;

use std::{io, path::PathBuf, sync::Arc};

pub use forecast::{CellForecast, Predicted, RunForecast, forecast, limits};
use layer::Row;
pub use layer::{CHECKS, FILE_KEYS, PROFILE_KEYS, ROW_KEYS};
pub use overrides::Overrides;
pub use selector::RULE_KEYS;
use selector::{Rule, Selector};

pub use crate::input::InputError;
use crate::{
    cuda::{
        arch::{Arch, ArchList},
        options::{BuildOptions, Compiler, Key},
        systems::System,
    },
    gpu::GpuChoice,
    probe::{Catalog, Probe},
    results::{Expectation, Labels, Request, digest_of_ids},
    toolchain::{HostSpec, Toolchains, ToolkitSpec, Wanted},
};

/// Counted before `exclude`.
pub const MAX_CELLS: usize = 100_000;

fn too_many_cells() -> InputError {
    InputError(format!(
        "the matrix has more than the limit of {MAX_CELLS} cells: split it into profiles"
    ))
}

/// One configuration and one probe.
#[derive(Clone, Debug)]
pub struct Cell {
    pub labels: Labels,
    /// One toolkit, unless `12.x` or `installed` could not be expanded: the toolchain then says why.
    pub toolkit: Arc<ToolkitSpec>,
    pub host: Arc<HostSpec>,
    /// Without `native`, which has been replaced by the GPUs at hand.
    pub archs: Arc<ArchList>,
    /// The list as it was typed, for a project that reads it itself.
    pub typed_archs: String,
    /// The variant's options, with the probe's added.
    pub options: Arc<BuildOptions>,
    pub probe: Arc<Probe>,
    pub gpu: GpuChoice,
    pub expect: Vec<Expectation>,
}

impl Cell {
    /// The toolchain that it is built with.
    pub fn wanted(&self) -> Wanted {
        let of_parts = self.probe.parts.iter().map(|part| &part.options);
        let libraries = of_parts.chain([&*self.options]).flat_map(|it| it.list(Key::Libraries));
        let of_project = self.probe.project.iter().flat_map(|it| &it.libraries).map(String::as_str);
        // What a file names may be under an `#if`, so of a machine's own toolkit the compiler decides.
        let is_packaged = !matches!(*self.toolkit, ToolkitSpec::Path(_));
        let named = of_project.chain(self.probe.included.iter().copied()).filter(|_| is_packaged);
        Wanted {
            toolkit: (*self.toolkit).clone(),
            host: (*self.host).clone(),
            libraries: libraries.cloned().chain(named.map(str::to_owned)).collect(),
            clang_compiles_device_code: self.options.compiler() == Compiler::Clang,
            programs: match &self.probe.project {
                Some(project) if project.system == System::Cmake => &["cmake", "ninja"],
                _ => &[],
            },
        }
    }
}

/// All that a run is asked to do.
#[derive(Debug)]
pub struct Plan {
    /// The matrix's folder, or the current one without a matrix file.
    pub folder: PathBuf,
    pub request: Request,
    pub cells: Vec<Cell>,
}

/// A matrix with its profile and the flags applied, and every word of it checked.
#[derive(Debug)]
pub struct Matrix {
    folder: PathBuf,
    has_file: bool,
    locked: bool,
    /// Each has every axis.
    rows: Vec<Row>,
    exclude: Vec<Selector>,
    expect: Vec<Rule>,
    request: Request,
    catalog: Catalog,
}

impl Matrix {
    /// `None` for the built-in matrix.
    pub fn lock_file(&self) -> Option<PathBuf> {
        self.has_file.then(|| self.folder.join("cuprobe.lock"))
    }

    /// Whether the matrix asks for `--locked`. Without a file there is no lock to hold to.
    pub fn locked(&self) -> bool {
        self.locked && self.has_file
    }

    /// Whether the file's own `release` profile has taken the place of the strict one.
    pub fn is_lax_release(&self) -> bool {
        let is_release = |name: &String| name.eq_ignore_ascii_case("release");
        self.request.profile.as_ref().is_some_and(is_release) && !self.request.strict
    }

    /// Writes the built-in probes and the harness into the cache, where the cells point.
    pub fn unpack_probes(&self) -> io::Result<()> {
        self.catalog.unpack()
    }

    /// The cells, and the record of what was asked for. `native` gives the archs of the GPUs at
    /// hand, and is called only if a list needs them.
    pub async fn plan(
        &self,
        toolchains: &Toolchains,
        native: impl FnOnce() -> Vec<Arch>,
    ) -> Result<Plan, InputError> {
        let mut plan = self.preview(toolchains, native).await?;
        plan.request.sources = provenance::sources(&plan.cells, &self.folder, self.catalog.root())?;
        (plan.request.commit, plan.request.uncommitted) = provenance::checkout(&self.folder).await;
        plan.request.planned = Some(digest_of_ids(plan.cells.iter().map(|cell| cell.labels.id())));
        Ok(plan)
    }

    /// A plan without source hashes and commit, for which no probe need be unpacked.
    pub async fn preview(
        &self,
        toolchains: &Toolchains,
        native: impl FnOnce() -> Vec<Arch>,
    ) -> Result<Plan, InputError> {
        let mut rows = self.rows.clone();
        expand::native(&mut rows, native)?;
        expand::toolchains(&mut rows, toolchains).await?;
        let selectors = self.exclude.iter().chain(self.expect.iter().map(|rule| &rule.selector));
        expand::versions(&mut rows, &Vec::from_iter(selectors), toolchains).await;
        let product::Product { mut cells, excluded, named, idle_rules } =
            product::of(&rows, &self.exclude, &self.expect)?;
        if let Some(shard) = self.request.shard {
            let range = shard.range(&cells, |cell| &cell.labels);
            cells = cells.drain(range).collect();
        }
        let request = Request { named, excluded, idle_rules, ..self.request.clone() };
        Ok(Plan { folder: self.folder.clone(), request, cells })
    }
}
