//! Runs compiler commands with one toolchain: through the graph where that is exact, and as they
//! are where it is not.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    graph::{Digest, Fault, Files, Graph, Keep, Made, Memo, Step, Workshop},
    recipe::Invocation,
    replay,
    watch::{Scans, Watcher},
};
use crate::{
    cuda::options::Compiler,
    process::Environment,
    toolchain::{Footprint, Toolchain},
};

pub struct Tools {
    pub toolchain: Arc<Toolchain>,
    pub graph: Graph,
    /// Every command runs as it is, with no sharing and no cache.
    pub is_direct: bool,
    pub toolkit_identity: Digest,
    host_identity: Digest,
    scans: Arc<Scans>,
    found: Memo<(String, String), OnceLock<Option<String>>>,
}

impl Tools {
    pub fn new(
        toolchain: Arc<Toolchain>,
        workshop: Arc<Workshop>,
        scans: Arc<Scans>,
        is_direct: bool,
    ) -> io::Result<Self> {
        let identify = |footprint: &Footprint| {
            let files = footprint.files.iter().filter(|_| !is_direct);
            let digests: Vec<_> =
                files.map(|it| workshop.outside.digest(&it.to_string_lossy())).collect();
            // Another version may know of a dependency that this one misses.
            Digest::of_value(&(env!("CARGO_PKG_VERSION"), digests))
        };
        Ok(Self {
            toolkit_identity: identify(&toolchain.toolkit.footprint),
            host_identity: identify(&toolchain.host.footprint),
            graph: Graph::new(workshop)?,
            found: Memo::default(),
            toolchain,
            scans,
            is_direct,
        })
    }

    /// Runs a command in a folder that holds the `files` that it names.
    pub async fn run(&self, invocation: &Invocation, files: &Files) -> Result<Arc<Made>, Fault> {
        let inputs = invocation.inputs.iter().filter_map(|it| Some((it.clone(), *files.get(it)?)));
        let command = Step {
            program: invocation.program.clone(),
            identity: self.identity(),
            args: invocation.args(),
            env: self.env(&invocation.env),
            inputs: inputs.collect(),
            outputs: vec![invocation.output.clone()],
            folder: None,
            origin: None,
        };
        match invocation.compiler {
            _ if self.is_direct => self.plainly(invocation.compiler, command).await.map(Arc::new),
            Compiler::Clang if invocation.sources.is_empty() => self.watcher().link(&command).await,
            Compiler::Clang => self.watcher().compile(&command, Keep::Cached).await,
            Compiler::Nvcc => {
                self.replay(&command, self.plainly(Compiler::Nvcc, command.clone())).await
            }
        }
    }

    pub fn identity(&self) -> Digest {
        Digest::of_value(&(self.toolkit_identity, self.host_identity))
    }

    /// A project's call of nvcc or of the host compiler. One that cannot be replayed has no output.
    pub async fn share(&self, command: &Step, is_nvcc: bool) -> Result<Arc<Made>, Fault> {
        if !is_nvcc {
            return self.watcher().compile(command, Keep::Cached).await;
        }
        self.replay(command, async { Ok(Made { volatile: true, ..Made::default() }) }).await
    }

    /// An nvcc command as one cached step, made from the steps that it lists or else `otherwise`.
    async fn replay(
        &self,
        command: &Step,
        otherwise: impl Future<Output = Result<Made, Fault>>,
    ) -> Result<Arc<Made>, Fault> {
        let work = async {
            match replay::replay(self, command).await? {
                Some(made) => Ok(made),
                None => otherwise.await,
            }
        };
        let key = Digest::of_value(&("whole", command));
        self.graph.once(key, Keep::Cached, || command.name(), Box::pin(work)).await
    }

    async fn plainly(&self, compiler: Compiler, mut command: Step) -> Result<Made, Fault> {
        let mut made = command.run_alone(&self.graph).await?;
        if made.failed && compiler == Compiler::Nvcc {
            // Only `-v` tells which step failed, and it would clutter the log of the first try.
            command.args.push("-v".to_owned());
            let verbose = command.run_alone(&self.graph).await?;
            made.failed_at =
                replay::last_stage(&verbose.log, self.host_name()).map(|it| it.to_string());
        }
        Ok(made)
    }

    /// A fact about files that are named by content, worked out once for all runs.
    pub async fn remembered<T: Serialize + DeserializeOwned>(
        &self,
        key: Digest,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let store = self.graph.store(if self.is_direct { Keep::WithGraph } else { Keep::Cached });
        if let Some(known) = store.recall(key) {
            return Ok(known);
        }
        let fact = work.await?;
        store.remember(key, &fact)?;
        Ok(fact)
    }

    /// The whole environment of a tool, given the variables that the matrix sets.
    pub fn env(&self, set: &Environment) -> Arc<Environment> {
        let Toolchain { toolkit, host, .. } = &*self.toolchain;
        let layers = [&toolkit.footprint.env, &host.footprint.env, set];
        Arc::new(
            layers
                .into_iter()
                .flatten()
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
        )
    }

    pub fn watcher(&self) -> Watcher<'_> {
        let toolkit_headers = &self.toolchain.toolkit.include_dir;
        Watcher { graph: &self.graph, scans: &self.scans, toolkit_headers }
    }

    pub fn host_name(&self) -> &str {
        self.toolchain.host.compiler.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// The path and the identity of a program that nvcc would start. Those of the toolkit do not
    /// depend on the host, so that hosts share them.
    pub fn locate(&self, program: &str, env: &Environment) -> Option<(String, Digest)> {
        let search = env.get("PATH")?;
        let path = self.found.get(&(program.to_owned(), search.clone()), || {
            which::which_in(program, Some(search), "/").ok()?.into_os_string().into_string().ok()
        })?;
        let is_host = Path::new(program).ends_with(self.host_name());
        let family = if is_host { self.host_identity } else { self.toolkit_identity };
        let identity = Digest::of_value(&(family, self.graph.workshop.outside.digest(&path)?));
        Some((path, identity))
    }

    /// A path beside this run's scratch folder that is the same in every run.
    pub fn fixed_folder(&self, name: &str) -> PathBuf {
        self.graph.workshop.settings.work.with_file_name(name)
    }
}
