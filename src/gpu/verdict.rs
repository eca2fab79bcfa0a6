//! From how a program or a probe ended to its status and cause.

use super::{
    launch::{Launch, SANITIZER_FOUND},
    protocol::Verdict,
};
use crate::{
    cuda::{
        diagnosis::{Context, Known, diagnose},
        status::{Cause, Setback, Stage, Status},
    },
    process::Ending,
    results::{Mode, Run},
};

pub const SKIP_STATUS: i32 = 77;

/// Gives a run its verdict. What a run measured counts only if it passed.
pub fn conclude(run: &mut Run, verdict: Result<(), Setback>) {
    (run.status, run.problem) = match verdict {
        Ok(()) => (Status::Passed, None),
        Err(Setback { status, problem }) => (status, Some(problem)),
    };
    if run.status != Status::Passed || run.mode == Mode::Sanitize {
        run.timings.clear();
    }
}

/// A run that has measured nothing.
pub fn bare_run(gpu: &str, mode: Mode, setback: Setback) -> Run {
    Run {
        gpu: gpu.to_owned(),
        mode,
        status: setback.status,
        problem: Some(setback.problem),
        timings: Vec::new(),
        metrics: Vec::new(),
        digests: Default::default(),
        contended: false,
        log: String::new(),
    }
}

/// The verdict of a job until its program says otherwise.
pub fn not_reported() -> Setback {
    Known::NotReported.setback(Stage::Run, "the program exited before the probe had ended")
}

fn how_it_ended(ending: Ending, log: &str) -> String {
    let last_line = log.lines().map(str::trim).rfind(|line| !line.is_empty());
    let last_words = last_line.map(|line| format!(": {line:.300}")).unwrap_or_default();
    format!("the program {ending}{last_words}")
}

impl Launch<'_> {
    pub fn context(&self) -> Context<'_> {
        Context {
            toolkit: Some(&self.program.toolkit),
            gpu: Some(self.gpu.arch),
            driver: Some(&self.gpu.cuda),
            forced_jit: self.mode == Mode::Jit,
            ..Context::default()
        }
    }

    /// What a program prints may look like a compiler's message, so only later stages count.
    fn recognise(&self, log: &str) -> Option<Setback> {
        let found = diagnose(log, &self.context());
        (found.problem.cause != Cause::UNKNOWN && found.problem.stage >= Stage::Load)
            .then_some(found)
    }

    pub fn judge_probe(&self, verdict: Verdict, message: String) -> Result<(), Setback> {
        let ended = |cause: Known| cause.setback(Stage::Run, &message);
        Err(match verdict {
            Verdict::Passed => return Ok(()),
            Verdict::Skipped => ended(Known::ProbeSkipped),
            Verdict::Wrong => ended(Known::WrongResult),
            Verdict::CudaError => {
                self.recognise(&message).unwrap_or_else(|| ended(Known::CudaError))
            }
            Verdict::Exception => {
                self.recognise(&message).unwrap_or_else(|| ended(Known::Exception))
            }
            Verdict::Unchecked => ended(Known::NothingChecked)
                .with_fix("Check a result with CUPROBE_CHECK, CUPROBE_EQUAL or CUPROBE_NEAR."),
        })
    }

    pub fn judge_process(&self, ending: Ending, log: &str) -> Result<(), Setback> {
        self.judge_sanitizer(ending, log)?;
        let ended = |cause: Known| cause.setback(Stage::Run, how_it_ended(ending, log));
        Err(match ending {
            Ending::Code(0) => return Ok(()),
            Ending::Code(SKIP_STATUS) => ended(Known::ProbeSkipped),
            Ending::Code(_) | Ending::Signal(_) => self.failed_exit(ending, log),
            Ending::TimedOut(_) => ended(Known::Timeout)
                .with_fix("If it is slow and not stuck, raise the probe's `timeout`."),
        })
    }

    pub fn failed_exit(&self, ending: Ending, log: &str) -> Setback {
        let cause = if let Ending::Signal(_) = ending { Known::Crash } else { Known::ExitStatus };
        self.recognise(log).unwrap_or_else(|| cause.setback(Stage::Run, how_it_ended(ending, log)))
    }

    /// The sanitizer's word goes before the program's.
    pub fn judge_sanitizer(&self, ending: Ending, log: &str) -> Result<(), Setback> {
        if self.mode != Mode::Sanitize {
            return Ok(());
        }
        let reports = || log.lines().filter_map(|line| line.strip_prefix("========= "));
        if reports().any(|line| line.contains("Device not supported")) {
            let message = format!("compute-sanitizer does not support this {}", self.gpu.model);
            return Err(Known::SanitizerUnsupported.setback(Stage::Run, message));
        }
        if ending != Ending::Code(SANITIZER_FOUND) {
            return Ok(());
        }
        let finding: Vec<&str> =
            reports().filter(|line| *line != "COMPUTE-SANITIZER").take(2).map(str::trim).collect();
        Err(Known::SanitizerFinding.setback(Stage::Run, finding.join(" ")))
    }
}
