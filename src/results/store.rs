//! Reads and writes `results.json`.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{CellResult, FORMAT, Results, Run, Timing, cell::deciding};
use crate::files::stream_atomically;

pub const RESULTS_FILE: &str = "results.json";

#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct LoadError {
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("not the results of a cuprobe run: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("has format {0}, and this cuprobe reads up to format {FORMAT}: update cuprobe")]
    Newer(u32),
    #[error("holds the cell {0:?} twice")]
    Repeated(String),
    #[error("the cell {0:?} has a better status than one of its runs")]
    Inconsistent(String),
}

impl Results {
    /// Reads a results file, or the one in a report folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = Self::file_at(path.as_ref());
        let text = fs::read_to_string(&path).map_err(Fault::from);
        text.and_then(|text| parse(&text)).map_err(|fault| LoadError { path, fault })
    }

    pub fn file_at(path: &Path) -> PathBuf {
        if path.is_dir() { path.join(RESULTS_FILE) } else { path.to_owned() }
    }

    /// The report folders in a folder such as `reports/`, or else `path` itself.
    pub fn stored_under(path: &Path) -> Vec<PathBuf> {
        let is_report = |folder: &Path| folder.join(RESULTS_FILE).is_file();
        let children = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        let reports: Vec<PathBuf> = children.filter(|child| is_report(child)).collect();
        if reports.is_empty() || is_report(path) { vec![path.to_owned()] } else { reports }
    }

    /// Only statuses and median times, so that a year of nights fits in memory.
    pub fn for_trends(&self) -> Self {
        let timing = |timing: &Timing| Timing {
            name: timing.name.clone(),
            median_us: timing.typical_us(),
            throttled: timing.throttled,
            ..Timing::default()
        };
        let run = |run: &Run| Run {
            gpu: run.gpu.clone(),
            problem: None,
            timings: run.timings.iter().map(timing).collect(),
            metrics: Vec::new(),
            digests: BTreeMap::new(),
            log: String::new(),
            ..*run
        };
        let cell = |cell: &CellResult| CellResult {
            id: cell.id.clone(),
            runs: cell.runs.iter().filter(|it| !it.timings.is_empty()).map(run).collect(),
            ..CellResult::new(cell.labels.clone(), cell.status, None)
        };
        Self {
            started: self.started.clone(),
            gpus: self.gpus.clone(),
            audit: self.audit.clone(),
            cells: self.cells.iter().map(cell).collect(),
            ..Self::default()
        }
    }

    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        stream_atomically(path.as_ref(), |file| {
            serde_json::to_writer(&mut *file, self)?;
            file.write_all(b"\n")
        })
    }
}

fn parse(text: &str) -> Result<Results, Fault> {
    #[derive(serde::Deserialize)]
    struct Header {
        format: u32,
    }

    let text = text.trim_start_matches('\u{feff}');
    let parsed = serde_json::from_str::<Results>(text);
    let format = match &parsed {
        Ok(results) => results.format,
        Err(_) => serde_json::from_str::<Header>(text).map_or(FORMAT, |header| header.format),
    };
    if format > FORMAT {
        return Err(Fault::Newer(format));
    }
    let results = parsed?;
    let mut ids = HashSet::new();
    for cell in &results.cells {
        if !ids.insert(&cell.id) {
            return Err(Fault::Repeated(cell.id.clone()));
        }
        if deciding(&cell.runs).is_some_and(|run| run.status < cell.status) {
            return Err(Fault::Inconsistent(cell.id.clone()));
        }
    }
    Ok(results)
}
