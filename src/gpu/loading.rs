//! Whether the driver can load any of a program's code. A program that ignores errors exits 0
//! although none of its kernels ran, or fails without saying why.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use memmap2::Mmap;

use super::{driver::HeldContext, launch::Launch, verdict::conclude};
use crate::{
    cuda::{
        arch::Code,
        coverage::{self, Coverage, Driver},
        diagnosis::{Context, Known, diagnose},
        fatbin::{self, Entry, Unit},
        releases::Release,
        status::{Problem, Setback, Stage, Status},
    },
    results::{Metric, Mode, Run},
};

/// A run that reports this metric is also told whether its code went through the JIT.
const SOURCE_ARCH: &str = "source_arch";
/// Error 500, which relocatable device code gets in place of 209. Alone, it proves nothing.
const NO_KERNEL: &str = "named symbol not found";

/// How a translation unit fares, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Loading {
    NoImage,
    PtxTooNew,
    DriverTooOld,
    ByJit,
    Natively,
}

impl Loading {
    /// The cause, and the CUDA error that a launch gets.
    fn refusal(self) -> Option<(Known, &'static str)> {
        Some(match self {
            Self::NoImage => {
                (Known::NoKernelImage, "no kernel image is available for execution on the device")
            }
            Self::PtxTooNew => {
                (Known::PtxTooNew, "the provided PTX was compiled with an unsupported toolchain")
            }
            Self::DriverTooOld => (
                Known::DriverTooOld,
                "CUDA driver version is insufficient for CUDA runtime version",
            ),
            Self::ByJit | Self::Natively => return None,
        })
    }
}

/// Holds the runs of a program against the code that it has. Where several probes share it, whose
/// code that is cannot be told, and the harness has caught each one's failed launches.
pub fn review(launch: &Launch, context: Option<&HeldContext>, runs: &mut [Run]) -> io::Result<()> {
    let program = launch.program;
    // A project's tests have each been reviewed with their own files.
    if program.tests.is_some() {
        return Ok(());
    }
    let mut paths = vec![program.folder.join(&program.file)];
    for entry in fs::read_dir(&program.folder)? {
        paths.extend(Some(entry?.path()).filter(|path| is_companion(path)));
    }
    // The first file with code that loads settles it, and a library may be huge.
    paths[1..].sort_by_cached_key(|path| fs::metadata(path).map_or(0, |it| it.len()));
    review_files(launch, context, &paths, runs)
}

pub fn review_files(
    launch: &Launch,
    context: Option<&HeldContext>,
    paths: &[PathBuf],
    runs: &mut [Run],
) -> io::Result<()> {
    let (Some(best), code) = survey(launch, context, paths)? else { return Ok(()) };
    let refusal = refusal(launch, best, &code);
    for run in runs {
        let missed_kernel = run.problem.as_ref().is_some_and(|it| it.message.contains(NO_KERNEL));
        let is_its_own = launch.program.jobs.len() == 1 || missed_kernel;
        match (run.status, &run.problem, refusal.as_ref().filter(|_| is_its_own)) {
            (Status::Error, ..) => {}
            // A program may say that it has no code for this GPU when the fault is a library's.
            (Status::Incompatible, Some(claim), _) => {
                let checked =
                    diagnose(&claim.message, &Context { code: &code, ..launch.context() });
                if checked.problem.cause == claim.cause {
                    conclude(run, Err(checked));
                }
            }
            (_, _, Some(refusal)) => conclude(run, Err(refusal.clone())),
            _ if run.metrics.iter().any(|metric| metric.name == SOURCE_ARCH) => {
                let value = f64::from(best == Loading::ByJit);
                run.metrics.push(Metric { name: "jit".to_owned(), value, unit: String::new() });
            }
            _ => {}
        }
    }
    Ok(())
}

/// How the best unit of these files fares, and the code that they hold.
fn survey(
    launch: &Launch,
    context: Option<&HeldContext>,
    paths: &[PathBuf],
) -> io::Result<(Option<Loading>, Vec<Code>)> {
    let (mut best, mut code) = (None, Vec::new());
    for path in paths {
        // SAFETY: mapping is a foreign call, and nothing writes to a built program's files.
        let binary = unsafe { Mmap::map(&fs::File::open(path)?) }?;
        let units = match fatbin::units(&binary) {
            Err(fatbin::Error::Foreign) => continue,
            read => {
                read.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?
            }
        };
        for unit in units.iter().filter(|unit| !unit.is_stub) {
            let loading = match (predict(launch, unit), context) {
                // The driver has the last word on a refusal. Asking it about other code would
                // start the JIT, and it cannot be asked under a forced one.
                (Loading::NoImage | Loading::PtxTooNew, Some(context))
                    if launch.mode != Mode::Jit
                        && context.try_loading(&[unit.bytes(&binary), &[0]].concat()).is_ok() =>
                {
                    Loading::ByJit
                }
                (predicted, _) => predicted,
            };
            best = best.max(Some(loading));
            code.extend(unit.code());
        }
        if best >= Some(Loading::ByJit) {
            break;
        }
    }
    code.sort();
    code.dedup();
    Ok((best, code))
}

fn is_companion(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut suffixes = name.split('.').skip(1);
    suffixes.any(|suffix| ["so", "fatbin", "cubin", "ptx"].contains(&suffix)) && path.is_file()
}

fn predict(launch: &Launch, unit: &Unit) -> Loading {
    let gpu = launch.gpu;
    if launch.program.toolkit.major() > gpu.cuda.major() {
        return Loading::DriverTooOld;
    }
    if launch.mode == Mode::Jit {
        let parts = unit.linked_from.iter().filter(|part| !part.is_stub).take(1);
        let entries = [unit].into_iter().chain(parts).flat_map(|unit| &unit.entries);
        let fitting_isa = |entry: &Entry| {
            let fits = coverage::on_gpu(&[entry.code], gpu.arch) != Coverage::None;
            entry.ptx_isa.as_ref().filter(|_| fits).map(|isa| isa.release())
        };
        let newest_known = Release::of(&gpu.cuda).map(|release| release.ptx_isa);
        return match entries.filter_map(fitting_isa).min() {
            None => Loading::NoImage,
            Some(isa) if newest_known.is_some_and(|newest| isa > newest) => Loading::PtxTooNew,
            Some(_) => Loading::ByJit,
        };
    }
    match coverage::of_unit(unit, gpu.arch) {
        None => Loading::NoImage,
        Some(needs) if !needs.jit => Loading::Natively,
        Some(needs) if needs.driver <= Driver(gpu.cuda.release()) => Loading::ByJit,
        Some(_) => Loading::PtxTooNew,
    }
}

fn refusal(launch: &Launch, loading: Loading, code: &[Code]) -> Option<Setback> {
    let (cause, error) = loading.refusal()?;
    let held: Vec<String> = code.iter().map(Code::to_string).collect();
    let (held, arch) = (held.join(", "), launch.gpu.arch);
    let message = format!("none of the program's code ({held}) loads on sm_{arch}: {error}");
    let fix = diagnose(error, &Context { code, ..launch.context() }).problem.fix;
    let problem = Problem { fix, ..cause.problem(Stage::Load, message) };
    Some(problem.ending_in(Status::Incompatible))
}
