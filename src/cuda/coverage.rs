//! Whether GPU code runs on a GPU: natively, by JIT, or not at all; and from which driver on.

use std::fmt;

use super::{
    arch::{Arch, Code, Suffix},
    fatbin::{Compression, Entry, Unit},
    releases::{Number, Release},
    version::Version,
};

/// Embedded GPUs, for which NVIDIA promises no binary compatibility with any other arch.
const EMBEDDED: &[u32] = &[32, 53, 62, 72, 87, 88, 101, 110];
/// The first release whose driver unpacks zstd.
const FIRST_WITH_ZSTD: Number = (12, 4);
/// Numbers below this are CUDA versions, and the others are drivers' own.
const LEAST_DRIVER_BRANCH: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Native,
    /// The driver compiles this PTX, if it is as new as the PTX: error 222 otherwise.
    Jit(Code),
    /// Error 209.
    None,
}

/// How a translation unit with this code runs on a GPU. The driver prefers machine code, and
/// else takes the PTX of the newest arch that fits.
pub fn on_gpu(code: &[Code], gpu: Arch) -> Coverage {
    match code.iter().copied().filter(|&code| fits(code, gpu)).max_by_key(|&code| preference(code))
    {
        Some(Code::Machine(_)) => Coverage::Native,
        Some(ptx) => Coverage::Jit(ptx),
        None => Coverage::None,
    }
}

pub fn fits(code: Code, gpu: Arch) -> bool {
    let arch = code.arch();
    let is_of_family = arch.number == gpu.number
        || (arch.major() == gpu.major() && !is_embedded(arch) && !is_embedded(gpu));
    match code {
        Code::Ptx(Arch { suffix: Suffix::None, .. }) => arch.serves(gpu.number),
        Code::Ptx(_) | Code::Machine(_) => arch.serves(gpu.number) && is_of_family,
        Code::Lto(_) => false,
    }
}

pub fn is_embedded(gpu: Arch) -> bool {
    EMBEDDED.contains(&gpu.number)
}

fn preference(code: Code) -> (bool, Arch) {
    (matches!(code, Code::Machine(_)), code.arch())
}

/// A driver, known by the newest CUDA release that it supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Driver(pub Number);

impl Driver {
    /// Newer than any release that is known, and so than any driver that can be named.
    pub const UNKNOWN: Self = Self((u32::MAX, 0));

    /// From a driver's own version (580.65) or its CUDA version (13.0). One that is newer than all
    /// known counts as the newest known.
    pub fn of(version: &Version) -> Option<Self> {
        let release = match version.major() {
            LEAST_DRIVER_BRANCH.. => Release::of_driver(version),
            // A driver's version with a digit left out must not pass for a CUDA of the future.
            _ => Release::at_or_before(version).filter(|it| version.major() <= it.number.0 + 1),
        };
        release.map(|release| Self(release.number))
    }

    /// The first number of its own version, such as 580.
    pub fn branch(self) -> Option<u32> {
        self.release().map(|release| release.driver_branch)
    }

    fn release(self) -> Option<&'static Release> {
        Release::first(|release| release.number >= self.0)
    }

    fn first(release: Option<&Release>) -> Self {
        release.map_or(Self::UNKNOWN, |release| Self(release.number))
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.release() {
            Some(release) => write!(formatter, "{} (CUDA {release})", release.driver_branch),
            None => formatter.write_str("newer than any known"),
        }
    }
}

/// As `{"branch": 580, "cuda": "13.0"}`, with nulls for a driver newer than any known.
impl serde::Serialize for Driver {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cuda = self.release().map(Release::version);
        serde_json::json!({"branch": self.branch(), "cuda": cuda}).serialize(serializer)
    }
}

/// What it takes to run some code on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs {
    pub jit: bool,
    /// The oldest that will do.
    pub driver: Driver,
}

impl Needs {
    /// What it takes to run both.
    pub fn and(self, other: Self) -> Self {
        Self { jit: self.jit || other.jit, driver: self.driver.max(other.driver) }
    }

    /// With no driver named, only machine code is sure to run.
    pub fn are_met_by(self, driver: Option<Driver>) -> bool {
        driver.map_or(!self.jit, |driver| driver >= self.driver)
    }
}

/// What a unit needs on a GPU, if it can run there at all.
pub fn of_unit(unit: &Unit, gpu: Arch) -> Option<Needs> {
    let fitting = unit.entries.iter().filter(|entry| fits(entry.code, gpu));
    match fitting.max_by_key(|entry| preference(entry.code)) {
        Some(entry) => Some(Needs {
            jit: entry.ptx_isa.is_some(),
            driver: least_driver(entry, unit.toolkit.as_ref(), gpu),
        }),
        None => of_units(&unit.linked_from, gpu).map(|needs| Needs { jit: true, ..needs }),
    }
}

/// What a binary needs on a GPU. It runs only if every unit but the stubs does, and there is one.
pub fn of_units<'a>(units: impl IntoIterator<Item = &'a Unit>, gpu: Arch) -> Option<Needs> {
    let each = units.into_iter().filter(|unit| !unit.is_stub).map(|unit| of_unit(unit, gpu));
    each.reduce(|all, next| Some(all?.and(next?))).flatten()
}

fn least_driver(entry: &Entry, toolkit: Option<&Version>, gpu: Arch) -> Driver {
    let for_code = match (&entry.ptx_isa, toolkit) {
        (Some(isa), _) => Driver::first(Release::of_ptx_isa(isa.release())),
        // Machine code runs on every driver of its toolkit's major version.
        (None, Some(toolkit)) => Driver((toolkit.major(), 0)),
        (None, None) => Driver((0, 0)),
    };
    let for_gpu = Release::first(|release| release.capabilities.contains(&gpu.number));
    let for_packing = (entry.compression == Compression::Zstd).then_some(FIRST_WITH_ZSTD);
    let others = for_gpu.map(|release| release.number).into_iter().chain(for_packing);
    others.map(Driver).fold(for_code, Driver::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_where_nvidia_says_it_does() {
        let jit = |ptx: &str| Coverage::Jit(ptx.parse().unwrap());
        for (code, gpu, coverage) in [
            ("sm_90 compute_90", 90, Coverage::Native),
            ("sm_80", 86, Coverage::Native),
            ("sm_86", 80, Coverage::None),
            ("sm_89", 90, Coverage::None),
            ("sm_80", 87, Coverage::None),
            ("sm_87", 89, Coverage::None),
            ("sm_87", 87, Coverage::Native),
            ("sm_90a compute_90a", 90, Coverage::Native),
            ("sm_90a compute_90a", 100, Coverage::None),
            ("sm_100a", 103, Coverage::None),
            ("compute_100f", 101, Coverage::None),
            ("sm_100f", 103, Coverage::Native),
            ("compute_100f", 103, jit("compute_100f")),
            ("sm_100f compute_100f", 120, Coverage::None),
            ("compute_50 compute_80 compute_100", 90, jit("compute_80")),
            ("compute_90 sm_80", 86, Coverage::Native),
            ("compute_100", 90, Coverage::None),
            ("lto_90", 90, Coverage::None),
        ] {
            let list: Vec<Code> = code.split(' ').map(|code| code.parse().unwrap()).collect();
            assert_eq!(on_gpu(&list, Arch::plain(gpu)), coverage, "{code} on {gpu}");
        }
    }

    #[test]
    fn a_driver_goes_by_either_of_its_versions() {
        let driver = |text: &str| Driver::of(&text.parse().unwrap());
        assert_eq!(driver("580.65.06"), Some(Driver((13, 0))));
        assert_eq!(driver("13.0"), Some(Driver((13, 0))));
        assert_eq!(driver("565"), Some(Driver((12, 6))));
        assert_eq!(driver("390"), None);
        assert_eq!(driver("58.65"), None);
        assert!(driver("9999") < Some(Driver::UNKNOWN));
    }
}
