//! Builds a user's own project for one cell: in a copy, by its own build system, with its compiler
//! calls sent through the graph. `docs/projects.md` says what is checked afterwards.

mod audit;
mod call;
mod cmake;
mod copy;
mod ctest;
mod failure;
mod ignored;
mod launcher;
mod make;
mod seed;
mod session;
mod shims;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use audit::Binaries;
use copy::{BUILD, Copy};
pub use launcher::launch;
use session::{Session, word};
use tokio::sync::{Mutex, Semaphore};

use super::{
    Builder, draft, examine,
    graph::{Digest, Keep, Memo},
    recipe::words,
    replay::FixedFolder,
    tools::Tools,
    unbuilt,
};
use crate::{
    cuda::{
        configuration::Configuration,
        diagnosis::{self, Known},
        options::{BuildOptions, Key, Value},
        status::{Problem, Setback, Stage},
        systems::System,
    },
    gpu::{GpuChoice, Job, Program, Test, Tests},
    matrix::Cell,
    probe::{Project, Testing},
    results::{Build, CellResult},
    toolchain::{Toolchains, is_cuda_library},
};

/// Cells with one folder take turns, and only so many copies exist at once.
pub struct Turns {
    folders: Memo<Digest, Mutex<()>>,
    copies: Semaphore,
}

impl Turns {
    pub fn new(jobs: usize) -> Self {
        Self { folders: Memo::default(), copies: Semaphore::new(jobs + 1) }
    }
}

/// CMake and Ninja, for a project that needs them. Make and qmake are the machine's own.
pub async fn install_build_system(
    project: &Project,
    toolchains: &Toolchains,
) -> Result<Option<(PathBuf, PathBuf)>, Setback> {
    if !matches!(project.system, System::Cmake) {
        return Ok(None);
    }
    let (cmake, ninja) = tokio::join!(toolchains.program("cmake"), toolchains.program("ninja"));
    Ok(Some((cmake?, ninja?)))
}

impl Builder {
    pub(super) async fn build_project(
        &self,
        cell: &Cell,
        project: &Project,
        tools: &Arc<Tools>,
    ) -> Result<(CellResult, Option<Program>), Setback> {
        let toolchain = &tools.toolchain;
        let (archs, options) = cell.fitted(&toolchain.toolkit.version, &toolchain.toolkit.archs)?;
        let programs = install_build_system(project, &self.toolchains).await?;

        let identity =
            (&cell.probe.name, &cell.labels.variant, &toolchain.toolkit.hash, &toolchain.host.hash);
        let name = Digest::of_value(&identity);
        let turn = self.turns.folders.cell(&name);
        let (_turn, _room) = (turn.lock().await, self.turns.copies.acquire().await);
        let parent = &self.workshop.settings.changing;
        fs::create_dir_all(parent)?;
        // The name is long so that the path of any folder that tests run in fits into this one's.
        let folder = parent.join(format!("{name:.40}"));
        let attempt = async |jobs| {
            let fixed = FixedFolder::take(folder.clone()).await?;
            let copy = Copy::make(project, &fixed.path)?;
            let options = for_copy(options.clone(), project, &copy.folder);
            let session = Session {
                cell,
                project,
                asked: archs.code(&toolchain.toolkit.archs),
                configuration: Configuration { archs: archs.clone(), options },
                tools,
                portable: &self.portable,
                copy: &copy,
                jobs,
                env: Default::default(),
                warnings: Vec::new(),
                build: Build {
                    commands: copy::commands(project, &self.portable),
                    ..Build::default()
                },
            };
            Ok::<_, Setback>(self.conclude(session, programs.clone()).await)
        };
        let (result, program) = attempt(self.settings.jobs).await?;
        // Many a makefile works only in the order in which it is written, as plain `make` runs it.
        let is_parallel_make = project.system != System::Cmake && self.settings.jobs > 1;
        match is_parallel_make && result.problem.as_ref().is_some_and(failure::may_be_a_race) {
            true => attempt(1).await,
            false => Ok((result, program)),
        }
    }

    async fn conclude(
        &self,
        mut session: Session<'_>,
        programs: Option<(PathBuf, PathBuf)>,
    ) -> (CellResult, Option<Program>) {
        let (cell, toolchain) = (session.cell, &session.tools.toolchain);
        let mut result = unbuilt(cell, None);
        result.predicted =
            cell.predicted_build(toolchain).filter(|_| !session.asked.is_empty()).map(Into::into);
        let outcome = self.carry_out(&mut session, programs, &mut result).await;
        if let Err(Setback { status, problem }) = outcome.clone() {
            (result.status, result.problem) = (status, Some(problem));
        }
        let (log, succeeded) = (draft::shortened(&session.build.log), outcome.is_ok());
        result.build = Some(Build { log, succeeded, ..session.build });
        (result, outcome.ok().flatten())
    }

    async fn carry_out(
        &self,
        session: &mut Session<'_>,
        cmake_and_ninja: Option<(PathBuf, PathBuf)>,
        result: &mut CellResult,
    ) -> Result<Option<Program>, Setback> {
        let copy = session.copy;
        let build_folder = match &cmake_and_ninja {
            Some((cmake, ninja)) => {
                cmake::build(session, cmake, ninja).await.map(|()| BUILD.into())
            }
            None => make::build(session).await,
        }?;
        result.warnings = diagnosis::review(&session.build.log, &session.context())?;
        result.warnings.append(&mut session.warnings);
        let binaries = Binaries::among(&copy.written()?, &copy.outer)?;
        result.code = binaries.code(&session.asked).into_iter().collect();
        let is_debug_build = session.configuration.options.is_on(Key::Debug)
            || session.cell.probe.args.iter().any(|arg| asks_for_debug(arg));
        result.warnings.extend(binaries.check(
            &session.asked,
            &session.tools.toolchain,
            session.configuration.options.compiler(),
            is_debug_build,
        )?);
        result.warnings.extend(note_kernels(session, &binaries).await?);

        let list = match (&session.project.testing, cmake_and_ninja) {
            (Testing::Ctest(args), Some((cmake, _))) => list_tests(session, &cmake, args).await?,
            (Testing::Commands(lines), _) => lines
                .iter()
                .map(|line| Test::of_shell(line, &copy.folder.join(&build_folder)))
                .collect(),
            _ => Vec::new(),
        };
        session.build.is_program = !list.is_empty();
        let is_to_run =
            session.cell.gpu != GpuChoice::None && session.project.testing != Testing::None;
        if list.is_empty() && is_to_run {
            let message = "the project has no test, so nothing of it runs on a GPU, which fails a `strict` run";
            let fix = "Add a test to CTest, or name a command under `test`. If building is all that you ask of it, write `test: none`.";
            result.warnings.push(Known::NoTest.problem(Stage::Configure, message).with_fix(fix));
        }
        if list.is_empty() || !self.settings.wants_programs {
            return Ok(None);
        }
        let folder = tempfile::tempdir_in(&self.settings.work)?.keep();
        let ignored = copy.keep_in(&folder, &ignored::unignored(session.project).await)?;
        let shown = |path: &Path| word(path.strip_prefix(&session.project.root).unwrap_or(path));
        let ignored = ignored.into_iter().map(|(kept, original)| (kept, shown(original))).collect();
        let (library_folders, mut binaries) = (binaries.library_folders(), binaries.loadable());
        binaries.retain(|name| folder.join(name).exists());
        let tests = Tests {
            built_in: word(&copy.outer),
            binaries,
            library_folders,
            list,
            ignored,
            lack_ignored: false,
        };
        Ok(Some(program(session, folder, tests)))
    }
}

/// Include folders are those of the copy. CUDA's libraries are put into the toolkit, where the
/// project finds and links them itself.
fn for_copy(mut options: BuildOptions, project: &Project, folder: &Path) -> BuildOptions {
    let in_copy = |given: &String| {
        let is_copied = |path: &PathBuf| project.copied.iter().any(|it| path.starts_with(it));
        let path = fs::canonicalize(given).ok().filter(is_copied);
        path.map_or_else(|| given.clone(), |path| word(&folder.join(copy::place(project, &path))))
    };
    let folders: Vec<_> = options.list(Key::IncludeDirs).iter().map(in_copy).collect();
    let libraries = options
        .list(Key::Libraries)
        .iter()
        .filter(|name| !is_cuda_library(name))
        .cloned()
        .collect();
    for (key, list) in [(Key::IncludeDirs, folders), (Key::Libraries, libraries)] {
        options.remove(key);
        if !list.is_empty() {
            options.add(key, Value::List(list));
        }
    }
    options
}

fn asks_for_debug(arg: &str) -> bool {
    let arg = arg.to_lowercase();
    let is_off =
        ["=0", "=off", "=false", "=no"].iter().any(|it| arg.ends_with(it)) || arg.contains("-=");
    (arg.contains("debug") || arg.contains("dbg")) && !arg.contains("ndebug") && !is_off
}

/// Gives the warnings for PTX that cannot be assembled.
async fn note_kernels(
    session: &mut Session<'_>,
    binaries: &Binaries,
) -> Result<Vec<Problem>, Setback> {
    let mut contents = examine::Contents::default();
    for product in binaries.products() {
        let bytes = fs::read(session.copy.outer.join(&product.path))?;
        let blob = session.tools.graph.store(Keep::WithGraph).add(&bytes)?;
        session.build.bytes += blob.size;
        contents.extend(
            examine::contents(session.tools, blob, true).await.map_err(|it| Setback::from(&it))?,
        );
    }
    contents.kernels.sort();
    contents.kernels.dedup();
    session.build.kernels = contents.kernels;
    Ok(contents
        .bad_ptx
        .iter()
        .map(|log| diagnosis::unassemblable_ptx(log, &session.context()))
        .collect())
}

async fn list_tests(
    session: &Session<'_>,
    cmake: &Path,
    args: &[String],
) -> Result<Vec<Test>, Setback> {
    let ctest = word(&cmake.with_file_name("ctest"));
    let listed = session
        .ask(&[&words(&[&ctest, "--test-dir", BUILD, "--show-only=json-v1"]), args].concat())
        .await?;
    let tests = ctest::tests(&listed.stdout)
        .ok()
        .filter(|it| listed.succeeded() && (args.is_empty() || !it.is_empty()));
    let tests = tests.ok_or_else(|| {
        let said = session.portable.text(listed.stderr.trim());
        let message = format!("`ctest {}` lists no test. {said}", args.join(" "));
        Known::TestsNotListed
            .setback(Stage::Configure, message.trim())
            .with_fix("Check the arguments under `test`.")
    })?;
    let Some(Test { name, .. }) = tests.iter().find(|test| test.command.is_empty()) else {
        return Ok(tests);
    };
    let message = format!("the program of test {name} was not built, or is not on this machine");
    let fix = "Add it to `targets`, or choose the tests, as in `test: ctest -R NAME`.";
    Err(Known::TestNotBuilt.setback(Stage::Configure, message).with_fix(fix))
}

fn program(session: &Session, folder: PathBuf, tests: Tests) -> Program {
    let (toolchain, probe) = (&session.tools.toolchain, &session.cell.probe);
    let mut library_dirs = tests.built_library_dirs(&folder);
    library_dirs.extend(toolchain.libraries.iter().flat_map(|it| it.run_dirs.clone()));
    library_dirs.extend(toolchain.host.library_dirs.clone());
    library_dirs.push(toolchain.toolkit.library_dir.clone());
    // Those that came with the sources are last: an earlier build or another toolkit may have left them.
    library_dirs.extend(Tests::library_dirs(&folder));
    let job = Job {
        cell: session.cell.labels.id(),
        entry: None,
        args: Vec::new(),
        timeout: probe.timeout,
        needs: probe.needs.clone(),
    };
    let build_file = copy::place(session.project, &session.project.file);
    let build_file = word(&Path::new(Project::HEADROOM).join(build_file));
    Program {
        folder,
        file: tests.binaries.first().cloned().unwrap_or(build_file),
        library_dirs,
        env: session.configuration.options.env(),
        toolkit: toolchain.toolkit.version.clone(),
        jobs: vec![job],
        tests: Some(tests),
    }
}
