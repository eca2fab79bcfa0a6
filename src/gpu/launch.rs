//! How a program is started: its command, environment and working folder.

use std::{
    env, io,
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;

use super::{Job, Program};
use crate::{
    process::Process,
    results::{Gpu, Mode},
};

/// All that a program gets of our environment, with the loader's path.
const INHERITED: [&str; 2] = ["PATH", "CUDA_MPS_PIPE_DIRECTORY"];
const LOADER_PATH: &str = "LD_LIBRARY_PATH";

/// compute-sanitizer's exit status when it found something.
pub const SANITIZER_FOUND: i32 = 86;
const SANITIZER_SLOWDOWN: u32 = 10;

/// A program, and where and how it is to run.
pub struct Launch<'a> {
    pub program: &'a Program,
    pub mode: Mode,
    pub gpu: &'a Gpu,
    /// The UUIDs of the GPUs that the program sees, with `gpu` first.
    pub visible: &'a [&'a str],
    pub sanitizer: Option<&'a Path>,
    /// Holds the JIT's cache, and a working folder for each process.
    pub scratch: &'a Path,
}

impl Launch<'_> {
    pub fn limit(&self, job: &Job) -> Duration {
        job.timeout.saturating_mul(if self.mode == Mode::Sanitize { SANITIZER_SLOWDOWN } else { 1 })
    }

    /// The process, and the folder that it works in.
    pub fn process(&self) -> io::Result<(Process, TempDir)> {
        let folder = tempfile::tempdir_in(self.scratch)?;
        let executable = std::path::absolute(self.program.folder.join(&self.program.file))?;
        let process = match (self.mode, self.sanitizer) {
            (Mode::Sanitize, Some(sanitizer)) => Process::new(sanitizer)
                .args(["--error-exitcode", &SANITIZER_FOUND.to_string()])
                // A program may well try a call that fails, or make none.
                .args(["--report-api-errors", "no", "--require-cuda-init", "no"])
                // A test may be a shell's command, whose children older versions do not follow.
                .args(["--target-processes", "all"])
                .args([executable])
                .env([("CUPROBE_UNTIMED", "1")]),
            _ => Process::new(executable),
        };
        let process = process
            .folder(folder.path())
            .env(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
            .env([("HOME", folder.path()), ("TMPDIR", folder.path())])
            .env([("CUDA_CACHE_PATH", self.scratch.join("jit"))])
            .env(&self.program.env)
            .env([(LOADER_PATH, env::join_paths(self.library_path()?).map_err(io::Error::other)?)])
            .env([("CUDA_VISIBLE_DEVICES", self.visible.join(","))])
            .env((self.mode == Mode::Jit).then_some(("CUDA_FORCE_PTX_JIT", "1")));
        Ok((process, folder))
    }

    /// Our own comes last: in containers, the driver's library is often found only through it.
    fn library_path(&self) -> io::Result<Vec<PathBuf>> {
        let asked = self.program.env.get(LOADER_PATH).into_iter().flat_map(env::split_paths);
        let inherited = env::var_os(LOADER_PATH).unwrap_or_default();
        asked
            .chain([self.program.folder.clone()])
            .chain(self.program.library_dirs.iter().cloned())
            .chain(env::split_paths(&inherited))
            .filter(|folder| !folder.as_os_str().is_empty())
            .map(std::path::absolute)
            .collect()
    }
}
