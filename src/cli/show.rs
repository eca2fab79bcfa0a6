//! `cuprobe show`: one cell.

use std::path::{Path, PathBuf};

use super::{
    Global,
    exit::{Exit, Outcome, Stop},
    output::{self, TextOrJson},
    report::load,
};
use crate::report;

/// Show one cell: its cause, fix, log and timings, and the commands that reproduce it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cuprobe show 13.0/gcc-13/saxpy")]
pub struct Args {
    /// The cell's id, or any part of it that no other cell has
    cell: String,
    /// A results file or a report folder
    #[arg(long, default_value = "reports/latest")]
    results: PathBuf,
    /// The matrix file, from whose folder the commands find the sources
    #[arg(long, value_name = "FILE", default_value = "matrix.yaml")]
    matrix: PathBuf,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: TextOrJson,
}

pub fn run(args: Args, global: &Global) -> Outcome {
    let results = load(&args.results)?;
    let cell = results.find_cell(&args.cell).map_err(Stop::bad_input)?;
    match args.format {
        TextOrJson::Json => output::print_json(cell)?,
        TextOrJson::Text => {
            let matrix = std::path::absolute(&args.matrix).map_err(Stop::bad_input)?;
            let folder = matrix.parent().filter(|_| !matrix.is_dir()).unwrap_or(&matrix);
            let setup =
                [assignment("CUPROBE_CACHE", &global.cache()?)?, assignment("MATRIX_DIR", folder)?];
            output::print(&report::cell(&results, cell, &setup).to_terminal())?;
        }
    }
    Ok(Exit::Holds)
}

fn assignment(variable: &str, folder: &Path) -> Result<String, Stop> {
    let folder = folder.to_string_lossy();
    Ok(format!("{variable}={}", shlex::try_quote(&folder).map_err(Stop::bad_input)?))
}
