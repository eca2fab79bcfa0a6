//! How a cell's build and runs combine into its status.

use super::{CellResult, Gpu, Labels, Mode, Predicted, Run};
use crate::cuda::{
    arch::Code,
    status::{Problem, Status},
};

impl Gpu {
    pub fn is_slice(&self) -> bool {
        self.uuid.starts_with("MIG-")
    }
}

impl Run {
    pub fn metric(&self, name: &str) -> Option<f64> {
        self.metrics.iter().find(|metric| metric.name == name).map(|metric| metric.value)
    }

    /// A forced JIT that the driver is too old for says nothing against the program.
    pub fn counts(&self) -> bool {
        let too_new = |problem: &Problem| problem.cause.name() == "ptx-too-new";
        !(self.mode == Mode::Jit && self.problem.as_ref().is_some_and(too_new))
    }
}

/// The first of the worst runs. `skipped` sorts last, so it counts only where nothing ran.
pub(super) fn deciding<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Option<&'a Run> {
    runs.into_iter().filter(|run| run.counts()).min_by_key(|run| run.status)
}

impl From<Result<(), Problem>> for Predicted {
    fn from(prediction: Result<(), Problem>) -> Self {
        prediction.map_or_else(|problem| Self::Incompatible(problem.message), |()| Self::Compatible)
    }
}

impl CellResult {
    /// A cell with nothing recorded but how it ended.
    pub fn new(labels: Labels, status: Status, problem: Option<Problem>) -> Self {
        Self {
            id: labels.id(),
            labels,
            code: Vec::new(),
            status,
            problem,
            warnings: Vec::new(),
            build: None,
            runs: Vec::new(),
            build_only: false,
            expect: Vec::new(),
            predicted: None,
        }
    }

    /// Records a run, and keeps `status` and `problem` those of the worst one.
    pub fn add_run(&mut self, run: Run) {
        let is_first = deciding(&self.runs).is_none() && self.status == Status::Built;
        if run.counts() && (is_first || run.status < self.status) {
            self.status = run.status;
            self.problem.clone_from(&run.problem);
        }
        self.runs.push(run);
    }

    /// Makes it an `error`, whatever was found out before.
    pub fn give_up(&mut self, problem: &Problem) {
        (self.status, self.problem) = (Status::Error, Some(problem.clone()));
    }

    /// What is foretold against one GPU holds for the cell.
    pub(super) fn add_prediction(&mut self, other: Option<Predicted>) {
        if other.is_some() && !matches!(self.predicted, Some(Predicted::Incompatible(_))) {
            self.predicted = other;
        }
    }

    pub fn was_built(&self) -> bool {
        match &self.build {
            Some(build) => build.succeeded,
            None => !self.runs.is_empty() || matches!(self.status, Status::Passed | Status::Built),
        }
    }

    /// Whether there is something to run.
    pub fn has_program(&self) -> bool {
        self.was_built() && self.build.as_ref().is_none_or(|build| build.is_program)
    }

    /// Whether it holds PTX that this GPU's driver could compile.
    pub fn has_ptx_for(&self, gpu: &Gpu) -> bool {
        self.code.iter().any(|code| matches!(code, Code::Ptx(arch) if arch.serves(gpu.arch.number)))
    }

    pub fn went_wrong(&self) -> bool {
        self.status <= Status::Incompatible
    }

    /// The logs that are not empty: the build's, then each run's with that run.
    pub fn logs(&self) -> impl Iterator<Item = (Option<&Run>, &str)> {
        let of_build = self.build.iter().map(|build| (None, build.log.as_str()));
        let of_runs = self.runs.iter().map(|run| (Some(run), run.log.as_str()));
        of_build.chain(of_runs).filter(|(_, log)| !log.is_empty())
    }

    pub fn full_log(&self) -> String {
        let part = |(run, log): (Option<&Run>, &str)| {
            let heading =
                run.map(|it| format!("--- {} run on {}: {}\n", it.mode, it.gpu, it.status));
            format!("{}{}\n", heading.unwrap_or_default(), log.trim_end())
        };
        self.logs().map(part).collect()
    }

    /// Whether the measurement shows the prediction to be wrong.
    pub fn contradicts_prediction(&self) -> bool {
        match self.predicted {
            Some(Predicted::Compatible) => self.status == Status::Incompatible,
            Some(Predicted::Incompatible(_)) => {
                matches!(self.status, Status::Passed | Status::Built)
            }
            None => false,
        }
    }
}
