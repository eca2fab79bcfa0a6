//! What the declared limits foretell for a cell and for a GPU. Only a compiler or a GPU decides.

use super::{
    arch::{Arch, ArchList, Code},
    coverage::{self, Coverage},
    diagnosis::{Known, advice},
    options::{BuildOptions, Compiler, Key},
    releases::{self, Release},
    status::{Problem, Stage},
    version::{Family, Version},
};

/// `Ok` is compatible, and an error the reason for incompatible.
pub type Prediction = Result<(), Problem>;

/// The first clang whose CUDA wrapper headers fit CUDA 13.
const CLANG_FOR_CUDA_13: u32 = 22;

/// What a toolkit takes: its row of the table, corrected by what an installed one says of itself.
#[derive(Clone, Debug)]
pub struct Limits {
    pub toolkit: Version,
    /// What `nvcc --list-gpu-code` prints.
    pub archs: Vec<Arch>,
    pub newest_gcc: u32,
    pub newest_clang: u32,
    release: &'static Release,
}

impl Limits {
    /// A toolkit that is newer than the table gets its last row; an older one has no limits.
    pub fn of(toolkit: &Version) -> Option<Self> {
        let release = Release::at_or_before(toolkit)?;
        let Release { newest_gcc, newest_clang, .. } = *release;
        let (toolkit, archs) = (toolkit.clone(), release.archs());
        Some(Self { toolkit, archs, newest_gcc, newest_clang, release })
    }

    /// With the archs and the newest hosts that an installed toolkit itself declares.
    pub fn as_installed(self, archs: &[Arch], gcc: Option<u32>, clang: Option<u32>) -> Self {
        let (newest_gcc, newest_clang) =
            (gcc.unwrap_or(self.newest_gcc), clang.unwrap_or(self.newest_clang));
        Self { archs: archs.to_vec(), newest_gcc, newest_clang, ..self }
    }

    fn has_arch(&self, arch: Arch) -> bool {
        self.archs.contains(&Arch::plain(arch.number))
            && releases::has_suffix(self.toolkit.release(), arch)
    }

    fn name(&self) -> String {
        advice::cuda(self.toolkit.release())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// Each with its major version.
    Gcc(u32),
    Clang {
        version: u32,
        /// The gcc whose libstdc++ it uses, where that is known.
        libstdcxx: Option<u32>,
    },
    /// With its `_MSC_VER`, such as 1940.
    Msvc(u32),
    MinGw,
}

impl Host {
    pub fn new(family: Family, version: &Version) -> Self {
        match family {
            Family::Gcc => Self::Gcc(version.major()),
            Family::Clang => Self::Clang { version: version.major(), libstdcxx: None },
        }
    }

    /// Reads the hosts of Windows: `msvc-19.40`, its toolset `msvc-14.40`, and `mingw`.
    pub fn of_windows(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        if name.contains("mingw") {
            return Some(Self::MinGw);
        }
        match name.strip_prefix("msvc-")?.parse::<Version>().ok()?.parts() {
            [14 | 19, minor @ 0..100, ..] => Some(Self::Msvc(1900 + minor)),
            [2017] => Some(Self::Msvc(1916)),
            [2019] => Some(Self::Msvc(1929)),
            [2022] => Some(Self::Msvc(1944)),
            [2026] => Some(Self::Msvc(1950)),
            _ => None,
        }
    }

    fn family_and_version(self) -> Option<(Family, u32)> {
        match self {
            Self::Gcc(version) => Some((Family::Gcc, version)),
            Self::Clang { version, .. } => Some((Family::Clang, version)),
            Self::Msvc(_) | Self::MinGw => None,
        }
    }
}

fn refuse(cause: Known, stage: Stage, message: String, fix: impl Into<String>) -> Prediction {
    Err(cause.problem(stage, message).with_fix(fix))
}

/// Whether the toolchain will take a configuration. The checks come in the compiler's own order.
pub fn build(limits: &Limits, host: Host, archs: &ArchList, options: &BuildOptions) -> Prediction {
    let pieces = archs.pieces(&limits.archs);
    let mut archs = pieces.iter().flat_map(|&(from, code)| [from, code.arch()]);
    match (options.compiler(), host) {
        (Compiler::Clang, Host::Clang { version, .. }) => {
            archs.try_for_each(|it| clang_arch(version, it).and(toolkit_arch(limits, it)))?;
            clang_headers(limits, version)
        }
        (Compiler::Clang, _) => {
            let message = "`compiler: clang` needs clang as the host compiler".to_owned();
            refuse(Known::HostCompilerUnsupported, Stage::Options, message, "Use a clang host.")
        }
        (Compiler::Nvcc, _) => {
            nvcc_options(limits, options)?;
            archs.try_for_each(|arch| toolkit_arch(limits, arch))?;
            host_version(limits, host, options)?;
            host_standard(host, options)
        }
    }
}

fn toolkit_arch(limits: &Limits, arch: Arch) -> Prediction {
    if limits.has_arch(arch) {
        return Ok(());
    }
    let (cause, fix) = advice::arch_refused(arch, Some(&limits.toolkit));
    refuse(cause, Stage::Options, format!("{} has no sm_{arch}", limits.name()), fix)
}

fn clang_arch(clang: u32, arch: Arch) -> Prediction {
    if advice::first_clang_with_arch(arch).is_none_or(|first| clang >= first) {
        return Ok(());
    }
    let message = format!("clang {clang} has no sm_{arch}");
    refuse(Known::ArchUnknown, Stage::Options, message, advice::arch_unknown_to_clang(arch))
}

fn clang_headers(limits: &Limits, clang: u32) -> Prediction {
    if limits.toolkit.major() < 13 || clang >= CLANG_FOR_CUDA_13 {
        return Ok(());
    }
    let message = format!("clang {clang} includes a header that {} lacks", limits.name());
    let fix = format!("Use clang {CLANG_FOR_CUDA_13} or newer, or stay on CUDA 12.9.");
    refuse(Known::ClangToolkitMismatch, Stage::Preprocess, message, fix)
}

fn standard(options: &BuildOptions) -> Option<u32> {
    options.word(Key::Std)?.parse().ok()
}

fn nvcc_options(limits: &Limits, options: &BuildOptions) -> Prediction {
    if let Some(std) = standard(options).filter(|&std| std > limits.release.newest_std) {
        let message = format!("{} has no C++{std}", limits.name());
        let fix = advice::std_unknown(std, Some(limits.release));
        return refuse(Known::StdUnknown, Stage::Options, message, fix);
    }
    for (key, value) in options.iter().filter_map(|(key, _)| Some((key, options.word(key)?))) {
        let (name, first) = (key.row().name, releases::first_with_option(key, value));
        if first.is_some_and(|first| limits.toolkit.release() < first) {
            let message = format!("{} has no `{name}: {value}`", limits.name());
            let fix = advice::option_too_new(name, first);
            return refuse(Known::OptionUnknown, Stage::Options, message, fix);
        }
        if options.is_on(Key::Debug) && is_dropped_under_debug(limits, key, value) {
            let message = format!("nvcc ignores `{name}` under `debug`");
            let fix = format!("Leave out `{name}` or `debug`.");
            return refuse(Known::OptionDropped, Stage::Options, message, fix);
        }
    }
    if options.is_on(Key::Ewp) && options.is_on(Key::Rdc) {
        let message = "nvcc refuses `ewp` with `rdc`".to_owned();
        return refuse(Known::OptionConflict, Stage::Options, message, "Leave out one of the two.");
    }
    Ok(())
}

fn is_dropped_under_debug(limits: &Limits, key: Key, value: &str) -> bool {
    match key {
        Key::FastCompile => value != "0",
        Key::SplitCompile => limits.toolkit.release() >= (12, 1),
        _ => false,
    }
}

fn host_version(limits: &Limits, host: Host, options: &BuildOptions) -> Prediction {
    let is_forced = options.forces_host();
    let too_new = |family, version, newest| {
        let message = format!("{} takes {family} up to {newest}, not {version}", limits.name());
        let fix = advice::host_too_new(family, Some(version), newest);
        refuse(Known::HostCompilerTooNew, Stage::Preprocess, message, fix)
    };
    let unparsed = |gcc, fix| {
        let message = format!("{} cannot parse the libstdc++ of gcc {gcc}", limits.name());
        refuse(Known::StdlibTooNew, Stage::Frontend, message, fix)
    };
    let Limits { newest_gcc, newest_clang, .. } = *limits;
    match host {
        Host::Gcc(gcc) if gcc > newest_gcc && is_forced => {
            unparsed(gcc, advice::host_too_new(Family::Gcc, Some(gcc), newest_gcc))
        }
        Host::Gcc(gcc) if gcc > newest_gcc => too_new(Family::Gcc, gcc, newest_gcc),
        Host::Clang { version, .. } if version > newest_clang && !is_forced => {
            too_new(Family::Clang, version, newest_clang)
        }
        Host::Clang { libstdcxx: Some(gcc), .. } if gcc > newest_gcc => {
            unparsed(gcc, format!("Give clang the libstdc++ of gcc {newest_gcc} or older."))
        }
        Host::Msvc(version) => msvc_version(limits, version),
        Host::MinGw => {
            let message = "nvcc cannot use MinGW as its host compiler".to_owned();
            let fix = "On Windows, use MSVC.";
            refuse(Known::HostCompilerUnsupported, Stage::Options, message, fix)
        }
        Host::Gcc(_) | Host::Clang { .. } => Ok(()),
    }
}

/// Forcing is no help: MSVC's own library refuses a toolkit that is older than itself.
fn msvc_version(limits: &Limits, version: u32) -> Prediction {
    let (&oldest, &newest) = (limits.release.msvc.start(), limits.release.msvc.end());
    let [from, to, this] = [oldest, newest, version].map(|it| format!("19.{:02}", it % 100));
    let message = format!("{} takes MSVC {from} to {to}, not {this}", limits.name());
    if version > newest {
        let fix = advice::msvc_too_new(Some(version), newest);
        refuse(Known::HostCompilerTooNew, Stage::Preprocess, message, fix)
    } else if version < oldest {
        let fix = format!("Use MSVC {from} or newer.");
        refuse(Known::HostCompilerTooOld, Stage::Preprocess, message, fix)
    } else {
        Ok(())
    }
}

fn host_standard(host: Host, options: &BuildOptions) -> Prediction {
    let (Some((family, version)), Some(std)) = (host.family_and_version(), standard(options))
    else {
        return Ok(());
    };
    if advice::first_host_with_std(family, std).is_none_or(|first| version >= first) {
        return Ok(());
    }
    let message = format!("nvcc ignores C++{std} with {family} {version}");
    refuse(Known::HostCompilerTooOld, Stage::Options, message, advice::host_for_std(family, std))
}

/// Whether a GPU's driver will load this code. `driver` is the newest CUDA release that it
/// supports; without one, only the arch list is judged.
pub fn run(toolkit: &Version, code: &[Code], gpu: Arch, driver: Option<&Version>) -> Prediction {
    let name = advice::cuda(toolkit.release());
    if let Some(old) = driver.filter(|driver| driver.major() < toolkit.major()) {
        let message = format!("a driver for CUDA {old} cannot run the runtime of {name} (35)");
        let fix = advice::driver_too_old(Some(toolkit), driver);
        return refuse(Known::DriverTooOld, Stage::Load, message, fix);
    }
    // A program that is linked from LTO IR holds machine code for the IR's arch.
    let linked = code.iter().map(|&code| match code {
        Code::Lto(arch) => Code::Machine(arch),
        other => other,
    });
    let old_driver = driver.filter(|driver| writes_later_ptx(toolkit, driver));
    match (coverage::on_gpu(&linked.collect::<Vec<_>>(), gpu), old_driver) {
        (Coverage::None, _) => {
            let message = format!("no machine code or PTX in the arch list fits sm_{gpu} (209)");
            let fix = advice::no_kernel_image(Some(gpu), Some(toolkit));
            refuse(Known::NoKernelImage, Stage::Load, message, fix)
        }
        (Coverage::Jit(ptx), Some(old)) => {
            let message = format!("a driver for CUDA {old} cannot compile {ptx} from {name} (222)");
            let fix = advice::ptx_too_new(Some(gpu), Some(toolkit), driver);
            refuse(Known::PtxTooNew, Stage::Load, message, fix)
        }
        (Coverage::Native | Coverage::Jit(_), _) => Ok(()),
    }
}

/// Two releases may share a version of PTX, as 12.5 and 12.6 do.
fn writes_later_ptx(toolkit: &Version, driver: &Version) -> bool {
    match (Release::of(toolkit), Release::of(driver)) {
        (Some(toolkit), Some(driver)) => toolkit.ptx_isa > driver.ptx_isa,
        _ => toolkit.release() > driver.release(),
    }
}

#[cfg(test)]
mod tests;
