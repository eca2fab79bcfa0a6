//! What toolkits and host compilers have in common: being asked, and being recognised again.

use std::{
    collections::HashSet,
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{in_background, lock::Pin, shared_libraries};
use crate::{
    cache::{Digest, FileHashes},
    cuda::version::Version,
    process::{Environment, Finished, Process},
};

/// Long enough for a first start from a network file system.
const TIME_TO_ANSWER: Duration = Duration::from_secs(120);

/// All that a tool's behaviour depends on, apart from headers and libraries to link.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Footprint {
    /// Its programs, their configuration files and the shared libraries that they load, other
    /// than glibc. A cached step is stale when one of these changes.
    pub files: Vec<PathBuf>,
    /// `PATH`, and for the machine's own tools `LD_LIBRARY_PATH`.
    pub env: Environment,
}

/// Where a tool comes from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Installed(&'a [Pin]),
    Machine,
}

impl Origin<'_> {
    pub fn env(self) -> Environment {
        let mut env = Environment::from([("PATH".to_owned(), "/usr/bin:/bin".to_owned())]);
        if matches!(self, Self::Machine) {
            let inherit = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
            env.extend(["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(inherit));
        }
        env
    }

    /// Adds the shared libraries that `files` load, and drops second names of one file.
    pub fn footprint(self, mut files: Vec<PathBuf>) -> Footprint {
        let env = self.env();
        let search: Vec<PathBuf> =
            env.get("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths).collect();
        let needs = files.iter().filter_map(|file| shared_libraries::needed_by(file, &search).ok());
        let libraries: Vec<_> = needs.flat_map(|needs| needs.libraries).collect();
        files.extend(libraries.iter().map(|library| tidy(&library.path)));
        let mut seen = HashSet::new();
        files.retain(|file| file.canonicalize().is_ok_and(|real| seen.insert(real)));
        Footprint { files, env }
    }

    /// Equal for the same tool on any machine. An installed tool's files have their prefix baked
    /// in, so its packages stand for it.
    pub async fn hash(
        self,
        footprint: &Footprint,
        hashes: &Arc<FileHashes>,
    ) -> Result<String, String> {
        let parts = match self {
            Self::Installed(pins) => {
                pins.iter().filter(|pin| pin.is_defining()).map(|pin| pin.sha256.clone()).collect()
            }
            Self::Machine => {
                let (files, hashes) = (footprint.files.clone(), hashes.clone());
                in_background(move || digests_of_own_files(&files, &hashes)).await?
            }
        };
        Ok(format!("{:.16}", Digest::of_parts(parts)))
    }

    /// Runs a tool that must succeed. The error is one line.
    pub async fn ask(self, tool: &Path, args: &[impl AsRef<OsStr>]) -> Result<Finished, String> {
        let running = Process::new(tool).args(args).env(self.env()).run(TIME_TO_ANSWER);
        let finished = running.await.map_err(|error| error.to_string())?;
        if finished.succeeded() {
            return Ok(finished);
        }
        let lines = || finished.stderr.lines().map(str::trim).filter(|line| !line.is_empty());
        let is_decisive = |line: &&str| line.contains("error") || line.contains("cannot");
        let line = lines().find(is_decisive).or_else(|| lines().next_back());
        Err(line.map_or_else(|| format!("it {}", finished.ending), str::to_owned))
    }
}

/// Shared libraries are left out: they differ between machines that have the same compiler.
fn digests_of_own_files(files: &[PathBuf], hashes: &FileHashes) -> Result<Vec<String>, String> {
    let digest = |file: &PathBuf| match hashes.digest(&file.to_string_lossy()) {
        Ok((digest, _)) => Ok(digest.to_string()),
        Err(error) => Err(format!("cannot read {}: {error}", file.display())),
    };
    files.iter().filter(|file| !file_name(file).contains(".so")).map(digest).collect()
}

/// The version whose parts `header` defines as `macros`.
pub fn defined_version(header: &str, macros: &[&str]) -> Option<Version> {
    let part = |name: &&str| {
        let mut definitions = header.lines().filter_map(|line| line.strip_prefix("#define"));
        definitions.find_map(|definition| {
            let mut words = definition.split_whitespace();
            (words.next() == Some(name)).then(|| words.next()?.parse().ok())?
        })
    };
    Some(Version::new(&macros.iter().map(part).collect::<Option<Vec<u32>>>()?))
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Resolves the folder, and keeps the name, by which a program may choose what to be.
pub fn tidy(path: &Path) -> PathBuf {
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name))
}

/// The first of `folders`, under any of `roots`, that holds `file`.
pub fn folder_with(roots: &[PathBuf], folders: &[&str], file: &str) -> Option<PathBuf> {
    let arch = std::env::consts::ARCH;
    let targets = if arch == "aarch64" { vec!["sbsa", arch] } else { vec![arch] };
    let folders = folders.iter().flat_map(|folder| {
        targets.iter().map(|target| folder.replace("{target}", target).replace("{arch}", arch))
    });
    let folders: Vec<String> = folders.collect();
    let mut candidates = roots.iter().flat_map(|root| folders.iter().map(|it| root.join(it)));
    candidates.find(|folder| folder.join(file).exists())?.canonicalize().ok()
}

/// What a folder holds, sorted by name. One that cannot be read holds nothing.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
