//! Where a run's reports go, and what it prints and exits with.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use clap::Args;

use super::{
    exit::{Exit, Outcome, Stop},
    output::print,
};
use crate::{
    event::{Event, Events},
    report::{self, Format},
    results::{RESULTS_FILE, Results, verdict::judge},
    system,
};

const REPORTS: &str = "reports";

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Reports")]
pub struct DestinationFlags {
    /// Where to write results and reports [default: a new folder that reports/latest points to]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub struct Destination {
    pub folder: PathBuf,
    format: Format,
}

impl DestinationFlags {
    /// Refuses to overwrite the results that `flag` names, as a file or as its folder.
    pub fn spare(&self, flag: &str, results: &Path) -> Result<(), Stop> {
        let real = |path: &Path| path.canonicalize().ok();
        let written = self.out.as_ref().and_then(|out| real(&out.join(RESULTS_FILE)));
        if written.is_some() && written == real(&Results::file_at(results)) {
            return Err(Stop::bad_input(format!("--out would replace the results of {flag}")));
        }
        Ok(())
    }

    pub fn check(&self) -> Result<(), Stop> {
        self.out.as_deref().map_or(Ok(()), report::check_folder).map_err(Stop::bad_input)
    }

    /// Makes the folder, and marks it as unfinished, so that it never shows an earlier run's verdict.
    pub fn open(&self, results: &Results) -> Result<Destination, Stop> {
        self.check()?;
        let made = match &self.out {
            Some(folder) => fs::create_dir_all(folder).map(|()| folder.clone()),
            None => new_folder(&results.started),
        };
        let wanted = self.out.as_deref().unwrap_or(Path::new(REPORTS)).display();
        let folder =
            made.map_err(|error| Stop::bad_input(format!("cannot make {wanted}: {error}")))?;
        let unfinished = Results { partial: true, ..results.clone() };
        report::write_folder(&unfinished, &folder).map_err(Stop::machine)?;
        Ok(Destination { folder, format: self.format })
    }
}

fn new_folder(started: &str) -> io::Result<PathBuf> {
    let reports = Path::new(REPORTS);
    let latest = reports.join("latest");
    // Artifacts and caches of CI systems bring a link back as a copy.
    if latest.exists() && !latest.is_symlink() {
        let kind = if latest.is_dir() { "folder" } else { "file" };
        let advice = "where cuprobe keeps a link: rename it, or give --out";
        return Err(io::Error::other(format!("{} is a {kind}, {advice}", latest.display())));
    }
    fs::create_dir_all(reports)?;
    let stamp = started.replace(':', "-");
    let mut name = stamp.clone();
    for count in 2.. {
        match fs::create_dir(reports.join(&name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                name = format!("{stamp}.{count}")
            }
            made => {
                made?;
                break;
            }
        }
    }
    let link = reports.join(format!(".{name}"));
    system::symlink(Path::new(&name), &link)?;
    fs::rename(link, latest)?;
    Ok(reports.join(name))
}

impl Destination {
    pub fn save_unfinished(&self, results: &Results) {
        // A disk that is full is reported when the run ends.
        let _ = results.save(self.folder.join(RESULTS_FILE));
    }

    /// The verdict is printed even when the reports cannot be written.
    pub fn finish(&self, results: &Results, events: &Events) -> Outcome {
        let written = report::write_folder(results, &self.folder);
        print(&report::render(results, self.format))?;
        written.map_err(Stop::machine)?;
        events.send(Event::Note(format!("Reports are in {}", self.folder.display())));
        Ok(Exit::from(&judge(results)))
    }
}
