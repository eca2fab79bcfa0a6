//! One run of one tool, in a folder that holds only its inputs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{Blob, Digest, Graph, Keep, Reads};
use crate::{
    event::Event,
    process::{Ending, Environment, Finished, Process},
    system,
};

/// Files in a step's folder, by name.
pub type Files = BTreeMap<String, Blob>;

/// All that a tool's work depends on, apart from what it reads outside its folder.
#[derive(Clone, Serialize)]
pub struct Step {
    pub program: String,
    /// Stands for the program's own bytes and those of all that it loads or starts.
    pub identity: Digest,
    pub args: Vec<String>,
    pub env: Arc<Environment>,
    pub inputs: Files,
    pub outputs: Vec<String>,
    /// For a step whose output depends on where it runs. Any other gets a fresh folder.
    pub folder: Option<String>,
    /// A project's folder, for a step that reads relative paths from it. The tool starts there,
    /// and is given its inputs and outputs by their full paths.
    pub origin: Option<String>,
}

/// What came of a step, or of several.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Made {
    pub failed: bool,
    pub log: String,
    /// For one of several steps that failed: which, in the caller's words.
    pub failed_at: Option<String>,
    pub outputs: Files,
    pub seconds: f64,
    /// The records of what was read outside.
    pub reads: BTreeSet<Digest>,
    /// What was read is not fully known, so this is never used in a later run.
    #[serde(skip)]
    pub volatile: bool,
}

impl Made {
    /// Takes on what a part of the work logged, cost and read.
    pub fn absorb(&mut self, part: &Made) {
        self.log.push_str(&part.log);
        self.seconds += part.seconds;
        self.reads.extend(&part.reads);
        self.volatile |= part.volatile;
        self.failed |= part.failed;
        self.failed_at = self.failed_at.take().or_else(|| part.failed_at.clone());
    }
}

/// The machine kept a step from giving a verdict. It is never cached.
#[derive(Clone, Debug)]
pub enum Fault {
    Io(String),
    TimedOut(String),
    Killed(String),
    /// The log of a tool that ran out of memory or disk, or whose child was killed.
    Starved(String),
    /// In one of several steps: which, in the caller's words.
    During(String, Box<Fault>),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error.to_string())
    }
}

/// A larger compile spends little of its time in page faults, and in a virtual machine its
/// gigabyte of fresh huge pages costs more than it saves.
const TUNED_BELOW: u64 = 6 << 20;

const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;

impl Step {
    pub fn name(&self) -> String {
        let tool = self.program.rsplit('/').next().unwrap_or_default();
        format!("{tool} for {}", self.outputs.first().map_or("a query", String::as_str))
    }

    /// A path in the tool's arguments or output, as others can find it.
    pub fn full_path(&self, path: &str) -> String {
        match &self.origin {
            Some(origin) if !self.inputs.contains_key(path.trim_start_matches("./")) => {
                Path::new(origin).join(path).display().to_string()
            }
            _ => path.to_owned(),
        }
    }

    /// Runs the tool unless its result is known. `watch` says what it read, or `None` if that is
    /// unknown, and may take out of the output what was only asked for to find that out.
    pub async fn run(
        &self,
        graph: &Graph,
        keep: Keep,
        watch: impl AsyncFnOnce(&mut Finished) -> Option<Reads>,
    ) -> Result<Arc<Made>, Fault> {
        graph
            .once(
                Digest::of_value(self),
                keep,
                || self.name(),
                Box::pin(self.make(graph, keep, watch)),
            )
            .await
    }

    /// Runs the tool, whatever is known, and remembers nothing of it.
    pub async fn run_alone(&self, graph: &Graph) -> Result<Made, Fault> {
        graph.workshop.events.send(Event::Detail(format!("running {} as it is", self.name())));
        Box::pin(self.make(graph, Keep::WithGraph, async |_| None)).await
    }

    async fn make(
        &self,
        graph: &Graph,
        keep: Keep,
        watch: impl AsyncFnOnce(&mut Finished) -> Option<Reads>,
    ) -> Result<Made, Fault> {
        let (mut finished, outputs, started) = self.execute(graph, keep).await?;
        let record = match watch(&mut finished).await {
            Some(reads) if reads.is_empty() => Some(None),
            Some(reads) => graph.record(reads, started)?.map(Some),
            None => None,
        };
        Ok(Made {
            failed: !finished.succeeded(),
            log: finished.log(),
            failed_at: None,
            outputs,
            seconds: finished.elapsed.as_secs_f64(),
            reads: record.flatten().into_iter().collect(),
            volatile: record.is_none(),
        })
    }

    async fn execute(
        &self,
        graph: &Graph,
        keep: Keep,
    ) -> Result<(Finished, Files, SystemTime), Fault> {
        let workshop = &graph.workshop;
        let input_bytes = self.inputs.values().map(|blob| blob.size).sum();
        let slot = workshop.slots.take(input_bytes).await;
        let fresh = tempfile::tempdir_in(&workshop.settings.work)?;
        let folder = self.folder.as_ref().map_or_else(|| fresh.path().to_owned(), PathBuf::from);
        self.place_inputs(graph, &folder)?;
        let process = match &self.origin {
            Some(origin) => {
                let args = self.args.iter().map(|arg| self.placed(arg, graph, &folder));
                Process::new(&self.program).args(args).folder(Path::new(origin))
            }
            None => Process::new(&self.program).args(&self.args).folder(&folder),
        };
        let process = process
            .env([("TMPDIR", fresh.path())])
            .env(workshop.tuning.get().filter(|_| input_bytes < TUNED_BELOW).into_iter().flatten());
        let started = SystemTime::now();
        let mut finished = process.env(&*self.env).run(workshop.settings.time_limit).await?;
        drop(slot);
        for (name, &blob) in self.inputs.iter().filter(|_| self.origin.is_some()) {
            let path = graph.path(blob).display().to_string();
            for text in [&mut finished.stdout, &mut finished.stderr] {
                *text = text.replace(&path, name);
            }
        }

        let ending = format!("{} {}\n", self.name(), finished.ending);
        match finished.ending {
            // Not every tool says so, or even notices that its output was cut short.
            _ if system::is_disk_full(&folder) => {
                return Err(Fault::Starved(format!("{}: No space left on device", self.name())));
            }
            Ending::Code(0) => {}
            Ending::TimedOut(_) => return Err(Fault::TimedOut(ending)),
            Ending::Signal(SIGKILL | SIGTERM) => return Err(Fault::Killed(ending)),
            _ if (workshop.settings.is_starved)(&finished.log()) => {
                return Err(Fault::Starved(finished.log()));
            }
            Ending::Signal(_) => finished.stderr.push_str(&format!("error: {ending}")),
            Ending::Code(_) => {}
        }
        let mut outputs = Files::new();
        for name in &self.outputs {
            let file = folder.join(name);
            if finished.succeeded() && file.is_file() {
                outputs.insert(name.clone(), graph.store(keep).adopt(&file)?);
            }
        }
        Ok((finished, outputs, started))
    }

    /// An input's path may end up in the output, so it is the lasting one in the store.
    fn placed(&self, arg: &str, graph: &Graph, folder: &Path) -> PathBuf {
        let name = arg.trim_start_matches("./");
        match self.inputs.get(name) {
            _ if self.outputs.iter().any(|output| output == name) => folder.join(name),
            Some(&blob) => graph.path(blob),
            None => arg.into(),
        }
    }

    fn place_inputs(&self, graph: &Graph, folder: &Path) -> io::Result<()> {
        for (name, &blob) in &self.inputs {
            // Reading it proves it whole, or what is made from it would pass for sound.
            graph.read(blob)?;
            let (stored, placed) = (graph.path(blob), folder.join(name));
            if self.outputs.contains(name) {
                fs::copy(stored, placed)?;
            } else {
                system::link_or_copy(&stored, &placed)?;
            }
        }
        Ok(())
    }
}
