//! The folder of reports that a run leaves.

use std::{fs, io, path::Path};

use super::{junit, page, summary, text::visible};
use crate::{
    files::{is_taken, write_atomically},
    results::{
        RESULTS_FILE, Results,
        own::{LOG_HASH_DIGITS, REPORT_FILES, is_log_name, is_report_file},
        verdict::judge,
    },
};

/// Refuses a folder in which the reports would take the place of a user's file.
pub fn check_folder(folder: &Path) -> Result<(), String> {
    let mut files = REPORT_FILES.iter().map(|(name, _)| folder.join(name));
    match files.find(|file| is_taken(file) && !is_report_file(file)) {
        Some(file) => Err(format!(
            "--out would replace {}, which cuprobe did not write: move it, or name another folder",
            file.display()
        )),
        None => Ok(()),
    }
}

/// Writes `results.json`, `report.md`, `report.html`, `junit.xml` and `logs/`.
pub fn write_folder(results: &Results, folder: &Path) -> io::Result<()> {
    write_folder_with_history(results, &[], folder)
}

pub fn write_folder_with_history(
    results: &Results,
    history: &[Results],
    folder: &Path,
) -> io::Result<()> {
    let logs = folder.join("logs");
    let in_logs = |error: io::Error| {
        io::Error::new(error.kind(), format!("cannot write in {}: {error}", logs.display()))
    };
    fs::create_dir_all(&logs).map_err(in_logs)?;
    results.save(folder.join(RESULTS_FILE))?;
    let write = |name: &str, text: String| write_atomically(&folder.join(name), text.as_bytes());
    let verdict = judge(results);
    let summary = summary::of_run(results, &verdict, history);
    write("report.md", summary.to_markdown())?;
    write("report.html", page::render(&summary, results, &verdict, history))?;
    write("junit.xml", junit::render(results, &verdict))?;
    write_logs(results, &logs).map_err(in_logs)
}

fn write_logs(results: &Results, folder: &Path) -> io::Result<()> {
    // An earlier run's log would pass for this one's. Files of other names are not ours.
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_str().is_some_and(is_log_name) {
            fs::remove_file(entry.path())?;
        }
    }
    for cell in &results.cells {
        let log = cell.full_log();
        if !log.is_empty() {
            fs::write(folder.join(log_name(&cell.id)), visible(&log).as_bytes())?;
        }
    }
    Ok(())
}

/// The hash keeps apart ids that differ only in case, in odd characters or past the cut.
fn log_name(id: &str) -> String {
    let safe = |it: char| if it.is_ascii_alphanumeric() || ".+-".contains(it) { it } else { '_' };
    let readable: String = id.chars().take(120).map(safe).collect();
    let hash = blake3::hash(id.as_bytes()).to_hex();
    format!("{}.cell-{}.log", readable.trim_start_matches(['.', '-']), &hash[..LOG_HASH_DIGITS])
}
