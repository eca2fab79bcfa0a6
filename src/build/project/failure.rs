//! What a failed build's log means when the commands were a project's own.

use super::{
    audit::{OWN_ARCHS, OWN_NVCC},
    session::Session,
};
use crate::cuda::{
    arch::Code,
    diagnosis::{self, Context, Known},
    status::{Problem, Setback, Stage, Status},
};

/// What comes of a command that starts before another has made its folder or its input.
const EFFECTS_OF_RACES: &[Known] = &[
    Known::Unknown,
    Known::HeaderMissing,
    Known::LibraryMissing,
    Known::UndefinedSymbol,
    Known::IoFault,
    Known::NoGpuCode,
    // It may only have stood before the real error.
    Known::NoRepository,
];

const WANT_OF_A_GPU: &[Known] = &[
    Known::NoKernelImage,
    Known::PtxTooNew,
    Known::DriverTooOld,
    Known::DriverBroken,
    Known::NoDevice,
];

const NO_GIT: &str = "The copy that a cell builds in has no `.git`: let the project take its version from a variable, and set that under `args`.";

/// Its complaint is often silenced, and only the empty answer shows.
fn asks_git(session: &Session, log: &str) -> bool {
    let text = std::fs::read_to_string(&session.project.file).unwrap_or_default();
    log.contains("not a git repository")
        || ["GIT_EXECUTABLE", "git describe", "git rev-parse"].iter().any(|it| text.contains(it))
}

pub fn may_be_a_race(problem: &Problem) -> bool {
    Known::of(problem).is_some_and(|cause| EFFECTS_OF_RACES.contains(&cause))
}

pub fn diagnose(session: &Session, log: &str, stage: Option<Stage>) -> Setback {
    let mut setback = diagnosis::diagnose(log, &Context { stage, ..session.context() });
    // A log that shows no stage is taken for that of a program.
    if setback.problem.stage >= Stage::Load {
        setback.problem.stage = Stage::Link;
    }
    let has = |code: &Code| session.tools.toolchain.toolkit.archs.contains(&code.arch());
    let has_the_cells_archs = !session.asked.is_empty() && session.asked.iter().all(has);
    let fix = setback.problem.fix.clone().unwrap_or_default();
    let names_an_nvcc =
        ["/nvcc", "COMPILER:"].iter().any(|it| setback.problem.message.contains(it));
    match Known::of(&setback.problem) {
        Some(Known::ArchRemoved | Known::ArchUnknown) if has_the_cells_archs => {
            setback.problem.with_fix(format!("{OWN_ARCHS} {fix}")).ending_in(Status::Failed)
        }
        Some(Known::ToolkitNotFound) if names_an_nvcc => setback.with_fix(OWN_NVCC),
        Some(Known::NoRepository) => setback.with_fix(NO_GIT),
        Some(Known::Unknown)
            if setback.problem.stage == Stage::Configure && asks_git(session, log) =>
        {
            setback.with_fix(format!("The project asks git, which may be the cause. {NO_GIT}"))
        }
        Some(Known::SourceMissing) => setback.with_fix(format!(
            "{fix} If it lies beside the project, name a `root` that holds both."
        )),
        Some(Known::PackageMissing) => setback.with_fix(format!(
            "{fix} Options for CMake go under `args`. For a package under `/usr`, name one of the \
             machine's own compilers under `hosts`."
        )),
        Some(Known::HeaderMissing | Known::LibraryMissing) => setback.with_fix(format!(
            "{fix} If it lies beside the project, name a `root` that holds both; if it is under \
             `/usr`, name one of the machine's own compilers under `hosts`."
        )),
        // The machine that builds need have no GPU, so what it lacks says nothing of the cell.
        Some(cause) if WANT_OF_A_GPU.contains(&cause) => {
            let fix = "The build runs a program that needs a GPU: name under `targets` only what builds, and run the program under `test`.";
            setback.problem.with_fix(fix).ending_in(Status::Error)
        }
        _ => setback,
    }
}
