//! `cuprobe report`: renders stored results again.

use std::{
    cell::LazyCell,
    path::{Path, PathBuf},
};

use super::{
    exit::{Exit, Outcome, Stop},
    output,
};
use crate::{
    report::{self, Format},
    results::{
        Results,
        diff::{Threshold, compare},
        merge,
        verdict::judge,
    },
};

/// Render stored results again, merging shards, retries and runs on other GPUs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cuprobe report shard-*/results.json --out merged")]
pub struct Args {
    /// Results files or report folders
    #[arg(required = true)]
    results: Vec<PathBuf>,
    /// What to print on standard output
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Also write results.json, report.md, report.html, junit.xml and logs/ to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Earlier results, or a folder of report folders, to draw trends from
    #[arg(long, value_name = "RESULTS", num_args = 1..)]
    history: Vec<PathBuf>,
    /// Earlier results to compare with: a regression fails, and a known failure does not
    #[arg(long, value_name = "RESULTS")]
    baseline: Option<PathBuf>,
    /// How much slower than in the baseline a kernel must be to count
    #[arg(long, value_name = "PERCENT", default_value_t, requires = "baseline")]
    threshold: Threshold,
}

pub fn run(args: Args) -> Outcome {
    let mut parts: Vec<Results> =
        args.results.iter().map(|path| load(path)).collect::<Result<_, _>>()?;
    if args.baseline.is_some() {
        parts.iter_mut().for_each(|part| part.baseline = None);
    }
    let mut results = merge(parts).map_err(Stop::bad_input)?;
    if let Some(baseline) = &args.baseline {
        results.baseline =
            Some(compare(&load_baseline(baseline, &results)?, &results, args.threshold));
    }
    let history = load_history(&args.history, &results)?;
    if let Some(folder) = &args.out {
        report::check_folder(folder).map_err(Stop::bad_input)?;
        report::write_folder_with_history(&results, &history, folder).map_err(Stop::machine)?;
    }
    output::print(&report::render_with_history(&results, &history, args.format))?;
    Ok(Exit::from(&judge(&results)))
}

pub fn load(path: &Path) -> Result<Results, Stop> {
    Results::load(path).map_err(Stop::bad_input)
}

pub fn load_baseline(path: &Path, new: &Results) -> Result<Results, Stop> {
    let old = load(path)?;
    if old.audit.is_some() != new.audit.is_some() {
        let path = path.display();
        return Err(Stop::bad_input(format!("{path}: an audit and a run cannot be compared")));
    }
    Ok(old)
}

/// Oldest first, and each run once: a folder of reports also holds `latest`, the current run, later
/// ones and audits.
fn load_history(paths: &[PathBuf], current: &Results) -> Result<Vec<Results>, Stop> {
    let current = LazyCell::new(|| current.for_trends());
    let mut history: Vec<Results> = Vec::new();
    for path in paths.iter().flat_map(|path| Results::stored_under(path)) {
        let run = load(&path)?.for_trends();
        let is_same = |other: &Results| other.started == run.started && other.cells == run.cells;
        let leads_up =
            run.started <= current.started && run.audit.is_some() == current.audit.is_some();
        if leads_up && !is_same(&current) && !history.iter().any(is_same) {
            history.push(run);
        }
    }
    history.sort_by(|a, b| a.started.cmp(&b.started));
    Ok(history)
}
