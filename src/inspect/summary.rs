//! What a file holds, and what each GPU makes of it.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::{Request, files::FoundFile};
use crate::cuda::{
    arch::{Arch, Code},
    coverage::{self, Driver, Needs},
    fatbin::{Compression, Unit},
    releases::{GENERATIONS, RELEASES},
    version::Version,
    words,
};

const LONGEST_KERNEL_NAME: usize = 56;

#[derive(Serialize)]
pub struct FileSummary {
    pub path: String,
    pub sha256: Option<String>,
    /// What any unit holds. Only `gpus` says whether all do.
    pub code: BTreeSet<Code>,
    pub debug: bool,
    pub gpus: Vec<OnGpu>,
    /// Without the stubs.
    pub units: Vec<UnitSummary>,
    #[serde(skip)]
    pub is_named_wheel: bool,
}

#[derive(Serialize)]
pub struct UnitSummary {
    pub name: String,
    /// The binary in a wheel that holds it.
    pub binary: Option<String>,
    pub member: Option<String>,
    pub source: Option<String>,
    pub kernel: Option<String>,
    pub code: Vec<Code>,
    pub toolkit: Option<Version>,
    pub ptx_isa: Option<Version>,
    pub debug: bool,
    pub compressed: bool,
    pub ignored: bool,
    #[serde(skip)]
    file: String,
    #[serde(skip)]
    unit: Unit,
}

words! {
    /// How a file runs on a GPU.
    Runs {
        Native = "native",
        Jit = "jit",
        No = "no",
    }
}

#[derive(PartialEq, Serialize)]
pub struct OnGpu {
    pub gpu: Code,
    pub generation: &'static str,
    pub runs: Runs,
    /// The oldest driver that will do.
    pub driver: Option<Driver>,
    /// Whether it runs with the driver that was named, or natively if none was.
    pub covered: bool,
    /// The units with no code for this GPU.
    pub missing: Vec<String>,
    /// The units that have only PTX for it, when no driver was named.
    pub need_jit: Vec<String>,
    /// The units that need a newer driver than the one named.
    pub need_newer_driver: Vec<String>,
}

impl FileSummary {
    pub fn new(file: FoundFile, request: &Request) -> Self {
        let path = file.path.display().to_string();
        let units = file.units.into_iter().filter(|(_, unit)| !unit.is_stub).enumerate();
        let mut units: Vec<UnitSummary> = units
            .map(|(index, (binary, unit))| UnitSummary::new(&path, binary, index, unit))
            .collect();
        let names = units.iter().map(|unit| unit.name.clone());
        let mut seen = HashSet::new();
        let repeated: HashSet<String> = names.filter(|name| !seen.insert(name.clone())).collect();
        for (index, unit) in units.iter_mut().enumerate() {
            if repeated.contains(&unit.name) {
                unit.name += &format!("#{}", index + 1);
            }
            unit.ignored = request.ignore.iter().any(|rule| rule.matches(unit));
        }
        let counted: Vec<&UnitSummary> = units.iter().filter(|unit| !unit.ignored).collect();
        let gpus = GENERATIONS.iter().filter(|_| !counted.is_empty()).flat_map(|generation| {
            let gpus = generation.capabilities.iter().copied().map(Arch::plain);
            gpus.filter(|&gpu| is_listed(gpu, request))
                .map(|gpu| OnGpu::new(gpu, generation.name, &counted, request.driver))
        });
        Self {
            code: units.iter().flat_map(|unit| &unit.code).copied().collect(),
            debug: units.iter().any(|unit| unit.debug),
            gpus: gpus.collect(),
            sha256: file.sha256,
            is_named_wheel: file.is_named_wheel,
            path,
            units,
        }
    }

    /// How many units count for coverage.
    pub fn counted(&self) -> usize {
        self.units.iter().filter(|unit| !unit.ignored).count()
    }
}

/// GPUs older than every known toolkit are listed only when asked for.
fn is_listed(gpu: Arch, request: &Request) -> bool {
    RELEASES.iter().any(|release| release.has_arch(gpu))
        || request.covers.iter().flatten().any(|&wanted| wanted == gpu)
}

/// The template arguments of a kernel can fill a screen.
fn abridged(kernel: &str) -> String {
    match kernel.char_indices().nth(LONGEST_KERNEL_NAME) {
        Some((end, _)) => format!("{}...", &kernel[..end]),
        None => kernel.to_owned(),
    }
}

impl UnitSummary {
    fn new(file: &str, binary: Option<String>, index: usize, unit: Unit) -> Self {
        let kernel = unit.first_kernel();
        let name = (unit.member.clone().or_else(|| unit.source.clone()))
            .or_else(|| kernel.as_deref().map(abridged))
            .unwrap_or_else(|| format!("unit-{}", index + 1));
        let entries =
            || unit.entries.iter().chain(unit.linked_from.iter().flat_map(|it| &it.entries));
        Self {
            name: binary.as_ref().map_or(name.clone(), |binary| format!("{binary}:{name}")),
            binary,
            member: unit.member.clone(),
            source: unit.source.clone(),
            kernel,
            code: unit.code(),
            toolkit: unit.toolkit.clone(),
            ptx_isa: entries().filter_map(|entry| entry.ptx_isa.clone()).max(),
            debug: unit.is_debug(),
            compressed: unit.entries.iter().any(|entry| entry.compression != Compression::None),
            ignored: false,
            file: file.to_owned(),
            unit,
        }
    }

    /// The file, binary and archive member that hold it.
    pub fn holders(&self) -> impl Iterator<Item = &str> {
        [&self.binary, &self.member].into_iter().flatten().chain([&self.file]).map(String::as_str)
    }

    pub fn own_names(&self) -> impl Iterator<Item = &str> {
        let known = [&self.source, &self.kernel].into_iter().flatten();
        let template = self.kernel.as_deref().and_then(|kernel| kernel.split('<').next());
        known.chain([&self.name]).map(String::as_str).chain(template)
    }

    pub fn linked_sources(&self) -> Vec<&str> {
        self.unit.linked_sources()
    }
}

impl OnGpu {
    fn new(
        gpu: Arch,
        generation: &'static str,
        units: &[&UnitSummary],
        driver: Option<Driver>,
    ) -> Self {
        let names = |is_wanted: &dyn Fn(Option<Needs>) -> bool| {
            let wanted = units.iter().filter(|it| is_wanted(coverage::of_unit(&it.unit, gpu)));
            wanted.map(|unit| unit.name.clone()).collect()
        };
        let is_unmet = |needs: Option<Needs>| needs.is_some_and(|it| !it.are_met_by(driver));
        let needs = coverage::of_units(units.iter().map(|it| &it.unit), gpu);
        Self {
            gpu: Code::Machine(gpu),
            generation,
            runs: needs.map_or(Runs::No, |needs| if needs.jit { Runs::Jit } else { Runs::Native }),
            driver: needs.map(|needs| needs.driver),
            covered: needs.is_some_and(|needs| needs.are_met_by(driver)),
            missing: names(&|needs| needs.is_none()),
            need_jit: names(&|needs| driver.is_none() && is_unmet(needs)),
            need_newer_driver: names(&|needs| driver.is_some() && is_unmet(needs)),
        }
    }
}
