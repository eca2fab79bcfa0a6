//! How a build or a run ended, and why.

use std::{borrow::Cow, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;

words! {
    /// Ordered from worst to best, so the least of several statuses is their combined one.
    Status {
        /// cuprobe could not find out.
        Error = "error",
        /// Did not build or run, for any reason other than a declared limit.
        Failed = "failed",
        /// The toolchain or driver refused the configuration, by a limit that it declares.
        Incompatible = "incompatible",
        /// Built, ran on a GPU, and was right.
        Passed = "passed",
        /// Built, and was not run.
        Built = "built",
        /// The probe's own needs are not met.
        Skipped = "skipped",
    }
}

words! {
    /// Where on the way from a toolchain to a result something went wrong.
    Stage {
        Install = "install",
        Options = "options",
        Preprocess = "preprocess",
        Frontend = "frontend",
        DeviceCompile = "device-compile",
        Ptxas = "ptxas",
        HostCompile = "host-compile",
        DeviceLink = "device-link",
        Link = "link",
        Configure = "configure",
        Load = "load",
        Run = "run",
    }
}

/// A stable kebab-case name. It is open-ended so that results with later causes still load.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Cause(Cow<'static, str>);

impl Cause {
    pub const UNKNOWN: Self = Self::named("unknown");
    /// The cause of a cell or run that is skipped for its probe's `needs`.
    pub const NEEDS_NOT_MET: Self = Self::named("needs-not-met");

    pub const fn named(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// What went wrong, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub stage: Stage,
    pub cause: Cause,
    /// The decisive line of the log, or a sentence where there is no log.
    pub message: String,
    pub fix: Option<String>,
}

impl Problem {
    pub fn new(stage: Stage, cause: Cause, message: impl Into<String>) -> Self {
        Self { stage, cause, message: message.into(), fix: None }
    }

    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub fn ending_in(self, status: Status) -> Setback {
        Setback { status, problem: self }
    }
}

/// Why a cell or a run went no further: an error, a failure, a refusal or a skip.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setback {
    pub status: Status,
    pub problem: Problem,
}

impl Setback {
    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        self.problem.with_fix(fix).ending_in(self.status)
    }
}
