//! A folder to work in, and the binary to run there.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

mod compilers;

pub use compilers::{Compilers, program};
use serde_json::Value;

/// Toolchains are installed once, into `CUPROBE_TEST_CACHE` or else under `target`.
pub fn shared_cache() -> PathBuf {
    // Tests work in the cache outside of runs too, so it is held lest a run that ends prunes it.
    static HELD: std::sync::OnceLock<cuprobe::cache::Cache> = std::sync::OnceLock::new();
    let folder = std::env::var_os("CUPROBE_TEST_CACHE")
        .map_or_else(|| Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"), PathBuf::from);
    HELD.get_or_init(|| cuprobe::cache::Cache::open(&folder).unwrap());
    folder
}

/// A path that cargo gives. Tests that were packed for another machine get it at run time.
macro_rules! path_from_cargo {
    ($variable:literal) => {
        PathBuf::from(std::env::var_os($variable).unwrap_or(env!($variable).into()))
    };
}

pub fn repository() -> PathBuf {
    path_from_cargo!("CARGO_MANIFEST_DIR")
}

pub fn binary() -> PathBuf {
    path_from_cargo!("CARGO_BIN_EXE_cuprobe")
}

/// The lines of a page's shell blocks.
pub fn commands_in(page: &str) -> Vec<String> {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.flat_map(str::lines).map(str::to_owned).collect()
}

pub fn fixture(path: &str) -> PathBuf {
    repository().join("tests/fixtures").join(path)
}

/// Checks that cuprobe takes the arguments that a line of shell gives it, if the line calls it.
pub fn assert_parses(line: &str) {
    let words = shlex::split(line).unwrap().into_iter().skip_while(|word| word != "cuprobe");
    let ends_command = |word: &str| ["|", "||", ">", ">>", "<", "&&"].contains(&word);
    let words: Vec<String> = words.take_while(|word| !ends_command(word)).collect();
    if !words.is_empty() {
        let parsed = cuprobe::cli::command().try_get_matches_from(words);
        parsed.unwrap_or_else(|error| panic!("{line}\n{error}"));
    }
}

/// Builds a `libcuda.so.1` that lists GPUs and runs nothing. `number` goes into their UUIDs.
pub fn stand_in_driver(folder: &Path, number: u8) {
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", &format!("-DCLUSTER={number}"), "-o"]);
    compiler.arg(folder.join("libcuda.so.1")).arg(fixture("slurm/driver.c"));
    Ran::from(compiler.output().unwrap()).exits(0);
}

pub struct Workspace(tempfile::TempDir);

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Workspace {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(args).current_dir(self.0.path()).env("CUPROBE_CACHE", shared_cache());
        command
    }

    /// A shell with cuprobe on its path, on what looks like a machine without GPUs.
    pub fn terminal(&self, script: &str) -> Command {
        let path = format!("{}:/usr/bin:/bin", binary().parent().unwrap().display());
        let mut shell = Command::new("bash");
        shell.args(["-eo", "pipefail", "-c", script]).current_dir(self.0.path());
        shell
            .env("PATH", path)
            .env("CUPROBE_CACHE", shared_cache())
            .env("CUDA_VISIBLE_DEVICES", "");
        shell
    }

    pub fn type_in(&self, line: &str) -> Ran {
        Ran::from(self.terminal(line).output().unwrap())
    }

    pub fn cuprobe(&self, args: &[&str]) -> Ran {
        Ran::from(self.command(args).output().unwrap())
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| {
            panic!("{error}\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr)
        })
    }
}

/// Checks that a file of the repository is what the code generates. `UPDATE=1` rewrites it.
#[track_caller]
pub fn assert_generated(path: &str, generated: &str) {
    let file = repository().join(path);
    if std::env::var_os("UPDATE").is_some() {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, generated).unwrap();
    }
    let committed = fs::read_to_string(&file).unwrap_or_default();
    assert!(committed == generated, "{path} is stale: run the tests with UPDATE=1");
}

impl Workspace {
    /// A folder with a copy of all that a fixture's folder holds.
    pub fn with_copy_of(folder: &str) -> Self {
        let (workspace, folder) = (Self::new(), fixture(folder));
        for file in walkdir::WalkDir::new(&folder).into_iter().map(|it| it.unwrap().into_path()) {
            if let Ok(content) = fs::read(&file) {
                workspace.write(file.strip_prefix(&folder).unwrap().to_str().unwrap(), content);
            }
        }
        workspace
    }
}
