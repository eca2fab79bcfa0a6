//! The GPU code in files, folders and wheels, and the GPUs and drivers that can run it.

mod files;
mod gate;
mod ignore;
mod kinds;
mod summary;
mod text;

use std::path::PathBuf;

pub use gate::{Gate, parse_gpus};
pub use ignore::Ignore;
use serde::Serialize;
use summary::FileSummary;

use crate::cuda::{arch::Arch, coverage::Driver};

pub struct Request {
    pub paths: Vec<PathBuf>,
    /// The GPUs that must be covered, if this is a gate.
    pub covers: Option<Vec<Arch>>,
    pub driver: Option<Driver>,
    pub ignore: Vec<Ignore>,
    /// A digest takes every byte of a file, and all else only a small part of them.
    pub with_digests: bool,
}

#[derive(Serialize)]
pub struct Inspection {
    files: Vec<FileSummary>,
    pub unreadable: Vec<Unreadable>,
    /// How many files in folders hold no GPU code, or are of no kind that is looked into.
    passed_over: usize,
    /// The patterns that left out no unit.
    unused_ignores: Vec<String>,
    pub gate: Option<Gate>,
}

#[derive(Serialize)]
pub struct Unreadable {
    pub path: String,
    pub error: String,
}

pub fn inspect(request: &Request) -> Inspection {
    let found = files::read_all(request);
    let files: Vec<FileSummary> =
        found.files.into_iter().map(|file| FileSummary::new(file, request)).collect();
    let units = || files.iter().flat_map(|file| &file.units);
    let unused = request.ignore.iter().filter(|rule| {
        !units().any(|unit| rule.matches(unit))
            && !found.ignored.iter().any(|name| rule.matches_name(name))
    });
    Inspection {
        gate: (request.covers.as_deref()).map(|gpus| Gate::judge(gpus, &files, &found.unreadable)),
        unused_ignores: unused.map(Ignore::to_string).collect(),
        unreadable: found.unreadable,
        passed_over: found.passed_over,
        files,
    }
}
