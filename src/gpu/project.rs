//! Runs a project's tests, each time in a fresh copy of its folder, and judges them as CTest does.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{
    Job, Program,
    driver::HeldContext,
    launch::Launch,
    loading,
    verdict::{SKIP_STATUS, bare_run, conclude, not_reported},
};
use crate::{
    cuda::{
        diagnosis::Known,
        status::{Setback, Stage, Status},
    },
    probe::Project,
    process::{Capture, Ending, Environment},
    results::Run,
    system,
};

/// An unknown flag, so that a test cannot build with whatever nvcc the GPU's machine has.
const NO_COMPILING: (&str, &str) =
    ("NVCC_PREPEND_FLAGS", "--tests-may-not-compile-name-it-under-targets");
const LACKS_IGNORED: &str = "The bundle was made without the files that git ignores. If the test needs one, name it under the project's `test_files`, and build the bundle again.";
/// Bytes kept of the end of each test's output.
const LOG_KEPT: usize = 8 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tests {
    /// The folder that the project was built in, which its files and its tests name.
    pub built_in: String,
    /// The files with GPU code, from the program's folder.
    pub binaries: Vec<String>,
    /// Where the build wrote shared libraries, from the program's folder.
    pub library_folders: Vec<PathBuf>,
    pub list: Vec<Test>,
    /// The files that came with the sources and that git ignores, from the program's folder, each
    /// with the user's name for it. A bundle has neither them nor their names.
    #[serde(skip)]
    pub ignored: BTreeMap<PathBuf, String>,
    /// The tests come from a bundle that left such files out.
    #[serde(default)]
    pub lack_ignored: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    pub command: Vec<String>,
    pub folder: String,
    pub env: Environment,
    pub timeout: Option<Duration>,
    pub will_fail: bool,
    pub skip_status: Option<i64>,
    /// Regular expressions for the output. Where a test passes on one, its exit status is ignored.
    pub passes_on: Vec<String>,
    pub fails_on: Vec<String>,
    pub skips_on: Vec<String>,
    /// A property that cannot be carried out, so that the test has no verdict.
    pub lacking: Option<String>,
}

impl Tests {
    /// The folders below `folder` that hold shared libraries.
    pub fn library_dirs(folder: &Path) -> Vec<PathBuf> {
        let entries = WalkDir::new(folder).min_depth(2).sort_by_file_name().into_iter().flatten();
        Self::folders_of_libraries(entries.map(walkdir::DirEntry::into_path))
    }

    pub fn folders_of_libraries(files: impl Iterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
        let folder_of_library = |file: &Path| {
            let is_library = file.file_name()?.to_string_lossy().split('.').any(|it| it == "so");
            file.parent().filter(|_| is_library).map(Path::to_owned)
        };
        let folders: indexmap::IndexSet<_> =
            files.filter_map(|file| folder_of_library(file.as_ref())).collect();
        folders.into_iter().collect()
    }

    pub fn built_library_dirs(&self, folder: &Path) -> Vec<PathBuf> {
        self.library_folders.iter().map(|it| folder.join(it)).collect()
    }

    /// The sets of files of which each must have code that loads: every binary that the test
    /// names, or else all of them together.
    fn needed_by(&self, test: &Test, copy: &Path, folder: &Path) -> Vec<Vec<PathBuf>> {
        let words = test.command.iter().flat_map(|it| it.split([' ', ';', '&', '|', '"', '\'']));
        let in_copy = |word| {
            let path = Path::new(&test.folder).join(word);
            copy.join(path.strip_prefix(&self.built_in).ok()?).canonicalize().ok()
        };
        let files: Vec<_> = words.filter_map(in_copy).collect();
        let is_named = |binary: &&String| files.iter().any(|file| file.ends_with(binary));
        let named: Vec<_> =
            self.binaries.iter().filter(is_named).map(|it| vec![folder.join(it)]).collect();
        match named.is_empty() {
            true => vec![self.binaries.iter().map(|it| folder.join(it)).collect()],
            false => named,
        }
    }
}

/// One run for all tests: that of the first of the worst, with the output of all.
pub async fn run(
    launch: &Launch<'_>,
    context: Option<&HeldContext>,
    job: &Job,
    tests: &Tests,
) -> io::Result<Run> {
    let (original, built_in) = (launch.program.folder.clone(), tests.built_in.clone());
    let copy = tokio::task::spawn_blocking(move || relocated(&original, &built_in)).await??;
    let mut program =
        Program { tests: None, folder: copy.path().to_owned(), ..launch.program.clone() };
    let (built, copied) = (tests.built_library_dirs(copy.path()), Tests::library_dirs(copy.path()));
    program.library_dirs =
        [built, vec![launch.program.folder.clone()], program.library_dirs, copied].concat();
    let in_copy = Launch { program: &program, ..*launch };
    let mut runs = Vec::new();
    for test in &tests.list {
        let mut run = bare_run(&launch.gpu.uuid, launch.mode, not_reported());
        let verdict = test.run(&in_copy, job, &tests.built_in, &mut run.log).await;
        conclude(&mut run, verdict);
        for files in tests.needed_by(test, copy.path(), &launch.program.folder) {
            loading::review_files(launch, context, &files, std::slice::from_mut(&mut run))?;
        }
        if let Some(problem) = &mut run.problem {
            problem.message.insert_str(0, &format!("test {}: ", test.name));
            if tests.lack_ignored {
                problem.fix.get_or_insert_with(|| LACKS_IGNORED.to_owned());
            }
        }
        let tail = &run.log[run.log.ceil_char_boundary(run.log.len().saturating_sub(LOG_KEPT))..];
        run.log = format!("--- test {}: {}\n{}\n", test.name, run.status, tail.trim_end());
        runs.push(run);
    }
    let log = runs.iter().map(|run| &*run.log).collect();
    let worst = runs.into_iter().min_by_key(|run| run.status);
    Ok(Run {
        log,
        ..worst.unwrap_or_else(|| bare_run(&launch.gpu.uuid, launch.mode, not_reported()))
    })
}

/// A copy whose path is as long as `built_in`, so that it can take that one's place in every file.
fn relocated(folder: &Path, built_in: &str) -> io::Result<TempDir> {
    const RANDOM: usize = 8;
    let beside = std::path::absolute(folder.with_file_name(""))?;
    let places = [beside, std::env::temp_dir(), system::folder_for_all_users()];
    let room =
        |place: &PathBuf| built_in.len().checked_sub(place.join("").as_os_str().len() + RANDOM);
    let fitting =
        places.iter().find_map(|place| Some((place, room(place).filter(|&it| it < 200)?)));
    let (place, room) =
        fitting.ok_or_else(|| io::Error::other("the cache's path is too long to run tests"))?;
    let copy =
        tempfile::Builder::new().prefix(&"_".repeat(room)).rand_bytes(RANDOM).tempdir_in(place)?;
    let (finder, path) = (memchr::memmem::Finder::new(built_in), copy.path().as_os_str());
    // With equal times, make finds nothing to build again.
    let now = SystemTime::now();
    for entry in WalkDir::new(folder).min_depth(1) {
        let entry = entry?;
        let target = copy.path().join(entry.path().strip_prefix(folder).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            fs::create_dir(target)?;
        } else if entry.depth() > 1 {
            let mut bytes = fs::read(entry.path())?;
            for start in finder.find_iter(&bytes).collect::<Vec<_>>() {
                bytes[start..start + path.len()].copy_from_slice(path.as_encoded_bytes());
            }
            fs::write(&target, bytes)?;
            fs::File::open(&target)?.set_modified(now)?;
            fs::set_permissions(&target, fs::metadata(entry.path())?.permissions())?;
        }
    }
    Ok(copy)
}

fn cannot_run(why: String) -> Setback {
    Known::CannotRun.setback(Stage::Run, why)
}

impl Test {
    pub fn of_shell(line: &str, folder: &Path) -> Self {
        Self {
            name: format!("`{line}`"),
            // A list or a pipeline must not hide the failure of one of its commands.
            command: ["bash", "-e", "-o", "pipefail", "-c", line].map(str::to_owned).into(),
            folder: folder.display().to_string(),
            skip_status: Some(SKIP_STATUS.into()),
            ..Self::default()
        }
    }

    /// The folder of `launch`'s program stands for `built_in`.
    async fn run(
        &self,
        launch: &Launch<'_>,
        job: &Job,
        built_in: &str,
        log: &mut String,
    ) -> Result<(), Setback> {
        if let Some(property) = &self.lacking {
            return Err(cannot_run(format!("cuprobe cannot carry out its {property}")));
        }
        let copy = &launch.program.folder;
        let here = copy.display().to_string();
        let moved = |text: &String| text.replace(built_in, &here);
        let (file, args) =
            self.command.split_first().ok_or_else(|| cannot_run("it has no command".into()))?;
        let folder = PathBuf::from(moved(&self.folder));
        let file =
            which::which_in(moved(file), std::env::var_os("PATH"), &folder).map_err(|_| {
                cannot_run(format!(
                    "this machine has no {}",
                    file.rsplit('/').next().unwrap_or(file)
                ))
            })?;
        let mut program = Program { file: file.display().to_string(), ..launch.program.clone() };
        program.env.extend(self.env.iter().map(|(name, value)| (name.clone(), moved(value))));
        let launch = Launch { program: &program, ..*launch };
        let limit =
            launch.limit(&Job { timeout: self.timeout.unwrap_or(job.timeout), ..job.clone() });
        let running = async {
            // As CTest does.
            if folder.starts_with(copy) {
                fs::create_dir_all(&folder)?;
            }
            let (process, _home) = launch.process()?;
            process
                .args(args.iter().map(moved))
                .folder(&folder)
                .env([NO_COMPILING])
                .run(limit)
                .await
        };
        let finished = running.await.map_err(|error| cannot_run(error.to_string()))?;
        *log = finished.log().replace(&format!("{here}/{}/", Project::HEADROOM), "");
        *log = log.replace(&format!("{here}/"), "");
        self.judge(&launch, finished.ending, &finished.log().replace(&here, built_in), log)
    }

    /// `shown` is the output without the copy's path.
    fn judge(
        &self,
        launch: &Launch,
        ending: Ending,
        output: &str,
        shown: &str,
    ) -> Result<(), Setback> {
        launch.judge_sanitizer(ending, shown)?;
        let Ending::Code(status) = ending else { return launch.judge_process(ending, shown) };
        let found = |patterns: &[String]| -> Result<bool, Setback> {
            let set = regex::RegexSet::new(patterns).map_err(|error| error.to_string());
            let is_whole = patterns.is_empty() || !Capture::was_cut(output);
            let set = set.and_then(|set| {
                is_whole.then_some(set).ok_or("its output is too long to search".into())
            });
            Ok(set.map_err(cannot_run)?.is_match(output))
        };
        if self.skip_status == Some(status.into()) || found(&self.skips_on)? {
            return Err(Known::ProbeSkipped.setback(Stage::Run, "it skipped itself"));
        }
        let wrong = |message| Err(Known::WrongResult.setback(Stage::Run, message));
        let verdict = if found(&self.fails_on)? {
            wrong("its output matches FAIL_REGULAR_EXPRESSION")
        } else if found(&self.passes_on)? {
            Ok(())
        } else if status != 0 {
            Err(launch.failed_exit(ending, shown))
        } else if self.passes_on.is_empty() {
            Ok(())
        } else {
            wrong("its output does not match PASS_REGULAR_EXPRESSION")
        };
        match verdict {
            Ok(()) if self.will_fail => wrong("it has WILL_FAIL, and passed"),
            // One that fails because the GPU is out of reach has not shown what it should.
            Err(failure) if self.will_fail && failure.status == Status::Failed => Ok(()),
            verdict => verdict,
        }
    }
}
