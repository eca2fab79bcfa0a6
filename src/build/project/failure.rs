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
];

const WANT_OF_A_GPU: &[Known] = &[
    Known::NoKernelImage,
    Known::PtxTooNew,
    Known::DriverTooOld,
    Known::DriverBroken,
    Known::NoDevice,
];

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
