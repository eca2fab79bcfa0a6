//! One cell on its way from a recipe to a result.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    examine::{self, Contents},
    graph::{Fault, Files, Made},
    portable::Portable,
    recipe::{Invocation, Recipe},
    tools::Tools,
};
use crate::{
    cuda::{
        arch::Code,
        diagnosis::{self, Context, Known},
        options::{BuildOptions, Key, Output, Runtime},
        status::{Problem, Setback, Stage, Status},
    },
    gpu::{Job, Program},
    matrix::Cell,
    results::{Build, CellResult},
    system,
};

/// Bytes kept at each end of a build's log.
const LOG_KEPT: usize = 16 << 10;

pub struct Draft {
    pub cell: Cell,
    pub tools: Arc<Tools>,
    pub recipe: Recipe,
    options: BuildOptions,
    /// All that its commands have made so far.
    pub made: Made,
    fault: Option<Fault>,
}

impl Draft {
    pub fn new(cell: &Cell, tools: Arc<Tools>) -> Result<Self, Setback> {
        let toolkit = &tools.toolchain.toolkit;
        let (archs, options) = cell.fitted(&toolkit.version, &toolkit.archs)?;
        let recipe = Recipe::new(&cell.probe, &archs, &options, &tools.toolchain)?;
        Ok(Self { cell: cell.clone(), tools, recipe, options, made: Made::default(), fault: None })
    }

    pub fn is_sound(&self) -> bool {
        !self.made.failed && self.fault.is_none()
    }

    /// The link that is put off, because other probes may share it.
    pub fn open_link(&self) -> Option<(&Invocation, &[String])> {
        let objects = self.recipe.own_objects.as_deref().filter(|_| !self.tools.is_direct)?;
        Some((self.recipe.commands.last()?, objects))
    }

    /// Runs every command but an open link, until one fails.
    pub async fn compile(&mut self) {
        for index in 0..self.recipe.commands.len() - usize::from(self.open_link().is_some()) {
            if self.is_sound() {
                let command = self.recipe.commands[index].clone();
                self.take(&command, self.tools.run(&command, &self.made.outputs).await);
            }
        }
    }

    pub fn take(&mut self, command: &Invocation, outcome: Result<Arc<Made>, Fault>) {
        match outcome {
            Ok(made) => {
                self.made.absorb(&made);
                self.made.outputs.extend(made.outputs.clone());
                if !made.failed && made.outputs.is_empty() {
                    self.made.failed = true;
                    self.made.log += &format!("error: the compiler wrote no {}\n", command.output);
                }
            }
            Err(fault) => self.fault = Some(fault),
        }
    }

    pub async fn result(&self, portable: &Portable) -> CellResult {
        let mut result = super::unbuilt(&self.cell, None);
        result.code.clone_from(&self.recipe.code);
        result.predicted = self.cell.predicted_build(&self.tools.toolchain).map(Into::into);
        let mut build = Build {
            is_program: self.options.output() == Output::Executable,
            commands: self.recipe.commands.iter().map(|it| portable.command(it)).collect(),
            log: shortened(&portable.text(&self.made.log)),
            seconds: (self.made.seconds * 1000.0).round() / 1000.0,
            ..Build::default()
        };
        match self.judge(&portable.text(&self.made.log), &mut build).await {
            Ok(warnings) => (build.succeeded, result.warnings) = (true, warnings),
            Err(Setback { status, problem }) => {
                (result.status, result.problem) = (status, Some(problem))
            }
        }
        result.build = Some(build);
        result
    }

    /// The warnings of a build that succeeded, whose size and kernels it notes in `build`.
    async fn judge(&self, log: &str, build: &mut Build) -> Result<Vec<Problem>, Setback> {
        let toolchain = &self.tools.toolchain;
        let context = Context {
            stage: self.made.failed_at.as_deref().and_then(Stage::from_word),
            toolkit: Some(&toolchain.toolkit.version),
            host: Some((toolchain.host.family, &toolchain.host.version)),
            code: &self.recipe.code,
            options: Some(&self.options),
            ..Context::default()
        };
        if let Some(fault) = &self.fault {
            return Err(fault.into());
        } else if self.made.failed {
            return Err(diagnose_build(log, &context));
        }
        let mut warnings = [self.recipe.notes.clone(), diagnosis::review(log, &context)?].concat();
        let mut contents = Contents::default();
        for name in self.recipe.own_objects.as_ref().unwrap_or(&self.recipe.products) {
            let blob = self.made.outputs[name];
            build.bytes += blob.size;
            let found = examine::contents(&self.tools, blob, self.recipe.is_relocatable).await;
            contents.extend(found.map_err(|fault| Setback::from(&fault))?);
        }
        warnings
            .extend(contents.bad_ptx.iter().map(|log| diagnosis::unassemblable_ptx(log, &context)));
        warnings.extend(self.missing_code(&contents));
        build.kernels = contents.kernels;
        Ok(warnings)
    }

    fn missing_code(&self, contents: &Contents) -> Option<Problem> {
        let is_missing =
            |code: &&Code| !matches!(code, Code::Lto(_)) && !contents.code.contains(code);
        let missing: Vec<_> =
            self.recipe.code.iter().filter(is_missing).map(Code::to_string).collect();
        let (cause, message) = match &contents.unreadable {
            Some(why) => (
                Known::CodeUnreadable,
                format!("the GPU code that was built cannot be read: {why}"),
            ),
            None if missing.is_empty() || contents.kernels.is_empty() => return None,
            None => (
                Known::CodeDropped,
                format!("{} was asked for and is not in the output", missing.join(", ")),
            ),
        };
        Some(cause.problem(Stage::DeviceLink, message))
    }

    pub fn job(&self) -> Job {
        let probe = &self.cell.probe;
        Job {
            cell: self.cell.labels.id(),
            entry: probe.harness.as_ref().map(|harness| harness.entry.clone()),
            args: probe.args.clone(),
            timeout: probe.timeout,
            needs: probe.needs.clone(),
        }
    }

    /// Lays out the program `file` with its companions, in a new folder under `parent`.
    pub fn program(&self, file: &str, jobs: Vec<Job>, parent: &Path) -> io::Result<Program> {
        let folder = tempfile::tempdir_in(parent)?.keep();
        let names = self.recipe.companions.iter().map(String::as_str).chain([file]);
        let files: Files = names.map(|name| (name.to_owned(), self.made.outputs[name])).collect();
        for (name, blob) in files {
            // Reading it proves it whole, so that a damaged cache never looks like a wrong result.
            self.tools.graph.read(blob)?;
            system::link_or_copy(&self.tools.graph.path(blob), &folder.join(name))?;
        }
        let toolchain = &self.tools.toolchain;
        let mut library_dirs = vec![folder.clone()];
        library_dirs.extend(toolchain.libraries.iter().flat_map(|it| it.run_dirs.clone()));
        let flags = [self.options.list(Key::Flags), self.options.list(Key::LinkFlags)].concat();
        let named = flags
            .iter()
            .flat_map(|flag| flag.split([',', '=']))
            .map(|it| it.trim_start_matches("-L"));
        let is_library_folder =
            |it: &PathBuf| it.is_absolute() && it.is_dir() && !it.ends_with("stubs");
        library_dirs.extend(named.map(PathBuf::from).filter(is_library_folder));
        library_dirs.extend(toolchain.host.library_dirs.clone());
        let is_static =
            self.options.runtime() == Runtime::Static && self.options.list(Key::Flags).is_empty();
        if !is_static
            || !self.options.trailing_link_flags().is_empty()
            || !self.recipe.companions.is_empty()
        {
            library_dirs.push(toolchain.toolkit.library_dir.clone());
        }
        let toolkit = toolchain.toolkit.version.clone();
        Ok(Program {
            folder,
            file: file.to_owned(),
            library_dirs,
            env: self.options.env(),
            toolkit,
            jobs,
            tests: None,
        })
    }
}

impl From<&Fault> for Setback {
    fn from(fault: &Fault) -> Self {
        let problem = |cause: Known, message: &str| cause.problem(Stage::Options, message.trim());
        let problem = match fault {
            Fault::Io(message) => problem(Known::IoError, message).with_fix(
                "Check that the cache's disk has room and can be written, then run again.",
            ),
            Fault::TimedOut(message) => problem(Known::CompilerTimeout, message)
                .with_fix("Raise --compile-timeout if the compiler is only slow."),
            Fault::Killed(message) => problem(Known::CompilerKilled, message)
                .with_fix("Lower -j if the machine ran out of memory."),
            Fault::Starved(log) => diagnose_build(log, &Context::default()).problem,
            Fault::During(stage, fault) => {
                let problem = Self::from(&**fault).problem;
                Problem { stage: Stage::from_word(stage).unwrap_or(problem.stage), ..problem }
            }
        };
        problem.ending_in(Status::Error)
    }
}

fn diagnose_build(log: &str, context: &Context) -> Setback {
    let mut setback = diagnosis::diagnose(log, context);
    if setback.problem.stage > Stage::Link {
        // Nothing in the log tells who spoke, so it was the driver or its shell.
        setback.problem.stage = Stage::Options;
    }
    setback
}

pub fn shortened(log: &str) -> String {
    if log.len() <= 2 * LOG_KEPT {
        return log.to_owned();
    }
    let (head, tail) =
        (log.floor_char_boundary(LOG_KEPT), log.ceil_char_boundary(log.len() - LOG_KEPT));
    format!("{}\n[{} bytes left out]\n{}", &log[..head], tail - head, &log[tail..])
}
