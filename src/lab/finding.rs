//! What a rule concludes, and the check that stores it.

use super::readings::{Reading, Unread};
use crate::{
    cuda::status::Status,
    results::audit::{Check, Figure, Topic},
};

/// Whatever is wrong comes with what to do about it.
pub struct Finding {
    status: Status,
    message: String,
    fix: Option<String>,
    figure: Option<Figure>,
}

impl Finding {
    pub fn well(message: impl Into<String>) -> Self {
        Self { status: Status::Passed, message: message.into(), fix: None, figure: None }
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self { status: Status::Skipped, ..Self::well(reason) }
    }

    pub fn sick(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: Status::Failed, fix: Some(fix.into()), ..Self::well(message) }
    }

    pub fn unknown(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: Status::Error, ..Self::sick(message, fix) }
    }

    pub fn showing(self, value: impl Into<f64>, unit: &str, limit: Option<f64>) -> Self {
        let rounded = |value: f64| (value * 1e3).round() / 1e3;
        let (value, limit) = (rounded(value.into()), limit.map(rounded));
        Self { figure: Some(Figure { value, unit: unit.to_owned(), limit }), ..self }
    }
}

pub fn check(name: Topic, finding: Reading<Finding>) -> Check {
    let Finding { status, message, fix, figure } = finding.unwrap_or_else(|unread| match unread {
        Unread::Unavailable(reason) => Finding::skipped(reason),
        Unread::Fault(message) => Finding::unknown(
            message,
            "See what `nvidia-smi -q` and the kernel's log say, then reset the GPU or reboot.",
        ),
    });
    Check { name, status, message, fix, figure }
}
