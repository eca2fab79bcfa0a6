//! Runs a build system's commands in a cell's folder, and records them.

use std::{path::Path, sync::Arc};

use super::{
    copy::{self, Copy},
    failure,
    launcher::Server,
};
use crate::{
    build::{graph::Fault, portable::Portable, recipe::no_spelling, tools::Tools},
    cuda::{
        arch::Code,
        configuration::Configuration,
        diagnosis::{Context, Known},
        options::{BuildOptions, Key},
        status::{Problem, Setback, Stage},
        systems::command_line::Reading,
    },
    matrix::Cell,
    probe::Project,
    process::{Capture, Ending, Environment, Finished, Process},
    results::Build,
    system,
};

/// A build may be silent for so many compiler time limits: its calls also wait for their turn.
const PATIENCE: u32 = 4;

pub struct Session<'a> {
    pub cell: &'a Cell,
    pub project: &'a Project,
    pub configuration: Configuration,
    /// What the arch list stands for with this toolkit.
    pub asked: Vec<Code>,
    pub tools: &'a Arc<Tools>,
    pub portable: &'a Portable,
    pub copy: &'a Copy,
    /// How many commands the build system may start at once.
    pub jobs: usize,
    /// What every command gets, and its record shows.
    pub env: Environment,
    pub build: Build,
    pub warnings: Vec<Problem>,
}

pub fn word(path: &Path) -> String {
    path.display().to_string()
}

pub fn untellable(what: impl ToString) -> Setback {
    no_spelling(what.to_string())
}

/// Whether a compiler's command has the flag of a switch that the cell turns off.
pub fn turns_back_on(options: &BuildOptions, key: Key, command: &[impl AsRef<str>]) -> bool {
    options.switch(key) == Some(false)
        && Reading::of(options.compiler(), command).configuration.options.is_on(key)
}

impl Session<'_> {
    /// Points build files at a toolkit, and puts its programs first on `PATH`.
    pub fn use_toolkit_at(&mut self, root: &Path) {
        let set = self.configuration.options.env();
        let path = self.tools.env(&set).get("PATH").cloned().unwrap_or_default();
        let names = [
            "CUDA_PATH",
            "CUDA_HOME",
            "CUDA_ROOT",
            "CUDAPATH",
            "CUDA_DIR",
            "CUDA_INSTALL_PATH",
            "CUDAToolkit_ROOT",
            "CUDA_TOOLKIT_ROOT_DIR",
        ];
        self.env.extend(names.map(|name| (name.to_owned(), word(root))));
        self.env.extend(set);
        self.env.insert("PATH".to_owned(), format!("{}:{path}", word(&root.join("bin"))));
    }

    /// The project's own variable with the arch list in it, whose words `separator` joins.
    pub fn arch_assignment(&self, separator: &str) -> Option<String> {
        let variable = self.project.arch_variable.as_ref().filter(|_| !self.asked.is_empty())?;
        let (name, words): (_, indexmap::IndexSet<String>) = match variable.split_once('=') {
            Some((name, pattern)) => {
                let spell = |code: &Code| pattern.replace("{}", &code.arch().to_string());
                (name, self.asked.iter().map(spell).collect())
            }
            None => {
                let is_typed =
                    self.cell.typed_archs.parse().as_ref() == Ok(&self.configuration.archs);
                let list = self.configuration.archs.to_string();
                let list = if is_typed { &self.cell.typed_archs } else { &list };
                return Some(format!("{variable}={}", list.replace(';', separator)));
            }
        };
        Some(format!("{name}={}", Vec::from_iter(words).join(separator)))
    }

    fn process(&self, command: &[String]) -> Process {
        let home = self.copy.home();
        let process = Process::new(&command[0]).args(&command[1..]).folder(&self.copy.folder);
        let process = process.env([("HOME", &home), ("TMPDIR", &home)]);
        // The copy has no `.git`, and the cache may lie in the user's repository.
        let process = process.env([("GIT_CEILING_DIRECTORIES", &self.copy.outer)]);
        let inherited = self.tools.env(&Environment::new());
        process
            .env((!self.tools.is_direct).then_some(crate::build::tuning::MALLOC))
            .env(&*inherited)
            .env(&self.env)
    }

    /// Runs a command that only looks at the build, and gives all that it prints.
    pub async fn ask(&self, command: &[String]) -> Result<Finished, Setback> {
        let workshop = &self.tools.graph.workshop;
        let (mut stdout, _slot) = (Vec::new(), workshop.slot().await);
        let keep = |bytes: &[u8]| {
            stdout.extend_from_slice(bytes);
            None
        };
        let finished =
            self.process(command).start()?.follow(workshop.settings.time_limit, keep).await?;
        Ok(Finished { stdout: String::from_utf8_lossy(&stdout).into_owned(), ..finished })
    }

    /// `unrecorded` arguments only make the build faster.
    pub async fn configure(
        &mut self,
        command: &[String],
        unrecorded: &[String],
    ) -> Result<(), Setback> {
        self.record(command);
        let finished = self.ask(&[command, unrecorded].concat()).await?;
        self.judge(&finished, Some(Stage::Configure))
    }

    pub async fn compile(&mut self, program: &[String], args: &[String]) -> Result<(), Setback> {
        self.record(&[program, args].concat());
        let settings = &self.tools.graph.workshop.settings;
        let (server, limit) = (Server::start(self.tools.clone())?, settings.time_limit * PATIENCE);
        // It comes first, so that a `-j1` in `args` wins.
        let jobs = [format!("-j{}", self.jobs)];
        let process = self.process(&[program, &jobs, args].concat()).env(&server.env);
        let mut stdout = Capture::default();
        let keep = |bytes: &[u8]| {
            stdout.push(bytes);
            Some(limit)
        };
        let finished = process.start()?.follow(limit, keep).await?;
        let verdict = self.judge(&Finished { stdout: stdout.into_text(), ..finished }, None);
        server.fault.get().map_or(verdict, |fault| Err(fault.into()))
    }

    pub fn record(&mut self, command: &[String]) {
        let (portable, folder) = (self.portable, word(&self.copy.folder));
        let quoted = |text: &String| {
            let pieces: Vec<_> = text.split(&folder).map(|piece| portable.word(piece)).collect();
            pieces.join("\"$PWD\"")
        };
        let assignment = |(name, value): (&String, &String)| format!("{name}={}", quoted(value));
        if !self.build.commands.iter().any(|it| it.starts_with("export ")) {
            let assignments: Vec<_> = self.env.iter().map(assignment).collect();
            self.build.commands.push(format!("export {}", assignments.join(" ")));
        }
        let words: Vec<_> = command.iter().map(quoted).collect();
        self.build.commands.push(words.join(" "));
    }

    /// With the user's own paths in place of those of the copy.
    fn judge(&mut self, finished: &Finished, stage: Option<Stage>) -> Result<(), Setback> {
        let source = format!("{}/", word(&self.copy.folder.join(copy::SOURCE)));
        let log = finished.log().replace(&source, &word(&copy::top(self.project).join("")));
        let log = self.portable.text(&log.replace(&word(&self.copy.folder.join("")), ""));
        self.build.log += &log;
        self.build.seconds += finished.elapsed.as_secs_f64();
        let ending = format!("{} {}", self.project.system, finished.ending);
        match finished.ending {
            // CMake does not always say why one of its own checks failed.
            _ if system::is_disk_full(&self.copy.folder) => {
                Err((&Fault::Starved(format!("{ending}: No space left on device"))).into())
            }
            Ending::Code(0) => Ok(()),
            Ending::TimedOut(_) => Err((&Fault::TimedOut(ending)).into()),
            Ending::Signal(_) => Err((&Fault::Killed(ending)).into()),
            Ending::Code(_) => Err(failure::diagnose(self, &log, stage)),
        }
    }

    pub fn context(&self) -> Context<'_> {
        let toolchain = &self.tools.toolchain;
        Context {
            toolkit: Some(&toolchain.toolkit.version),
            host: Some((toolchain.host.family, &toolchain.host.version)),
            code: &self.asked,
            options: Some(&self.configuration.options),
            ..Context::default()
        }
    }

    /// One of the machine's own programs.
    pub fn machine_program(&self, names: &[&str], package: &str) -> Result<String, Setback> {
        let found = names.iter().find_map(|name| which::which(name).ok());
        found.map(|path| word(&path)).ok_or_else(|| {
            let message = format!("there is no {} on PATH", names[0]);
            Known::ToolchainUnavailable
                .setback(Stage::Install, message)
                .with_fix(format!("Install it: on Debian and Ubuntu the package is {package}."))
        })
    }
}

impl From<std::io::Error> for Setback {
    fn from(error: std::io::Error) -> Self {
        Self::from(&Fault::from(error))
    }
}
