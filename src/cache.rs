//! The cache folder: whose it is, who is using it, and how large it may grow.
//!
//! Every run holds a shared lock on it, and pruning needs the exclusive one, so that nothing is
//! deleted under a run.

mod contents;
mod digest;
mod hashes;
mod prefix;
mod size;
mod store;

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

pub use contents::{Kind, Pruning};
pub use digest::Digest;
pub use hashes::FileHashes;
pub use prefix::{MARKER, Room, installed_bytes};
pub use size::Size;
pub use store::{Blob, Store};

use crate::files::{made_folder_of, write_atomically};

pub const TOOLCHAINS: &str = "toolchains";
/// Plain files, each of which can be deleted on its own, and whose time is their last use.
pub const STEPS: &str = "steps-v1";
/// Scratch folders of runs.
pub const WORK: &str = "work";
pub const PROBES: &str = "probes";

// These are in `TOOLCHAINS`.
/// One folder for each installed toolchain.
pub const PREFIXES: &str = "prefixes";
/// One folder for each downloaded package.
pub const PACKAGES: &str = "packages";
/// What channels list.
pub const INDEXES: &str = "repodata";
/// The packages that each version stood for.
pub const SOLVED: &str = "solved";
/// Toolkits in the layout of NVIDIA's installer.
pub const LINKS: &str = "links";
/// The digests of tools and headers.
pub const HASHES: &str = "hashes";

const TAG: &str = "CACHEDIR.TAG";
const TAG_TEXT: &str =
    "Signature: 8a477f597d28d172789f06886806bc55\n# This folder is a cache of cuprobe.\n";
const IN_USE: &str = "in-use.lock";
const LAST_TRIM: &str = "last-trim";
const TIME_BETWEEN_TRIMS: Duration = Duration::from_hours(1);
const DEFAULT_LIMIT: Size = Size(30_000_000_000);

#[derive(Debug, thiserror::Error)]
pub enum CacheError {
    #[error("{0} holds files that are not cuprobe's: name an empty or a new folder with --cache")]
    Foreign(PathBuf),
    #[error("CUPROBE_CACHE_LIMIT: {0}")]
    BadLimit(String),
    #[error("cannot write to the cache at {0}: {1}. Name another folder with --cache")]
    NotWritable(PathBuf, io::Error),
    #[error("a run is using the cache at {0}, so nothing was pruned. Try again when it ends")]
    InUse(PathBuf),
}

impl CacheError {
    /// Whether the user's input is at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Foreign(_) | Self::BadLimit(_))
    }
}

/// A cache that is in use for as long as this lives.
#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: Size,
    in_use: File,
}

impl Cache {
    /// Makes the folder if need be, and waits for a prune that is under way.
    pub fn open(folder: &Path) -> Result<Self, CacheError> {
        let limit = limit()?;
        let is_tagged = check_ownership(folder)?;
        let claim = || -> io::Result<Self> {
            if !is_tagged {
                write_atomically(&folder.join(TAG), TAG_TEXT.as_bytes())?;
            }
            let in_use = open_lock_file(&folder.join(IN_USE))?;
            in_use.lock_shared()?;
            Ok(Self { folder: folder.canonicalize()?, limit, in_use })
        };
        claim().map_err(|error| CacheError::NotWritable(folder.to_owned(), error))
    }

    /// With no link in it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Ends this run's use. At most once an hour, and only if no other run is live, it also
    /// deletes what was used least until the cache is within its limit.
    pub fn trim(self) {
        let stamp = self.folder.join(LAST_TRIM);
        let age =
            fs::metadata(&stamp).and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age.is_some_and(|age| age < TIME_BETWEEN_TRIMS) {
            return;
        }
        let limit = self.limit;
        // A trim that failed counts too, or every run would go through the whole cache.
        if !matches!(self.prune(Pruning::DownTo(limit)), Err(CacheError::InUse(_))) {
            let _ = fs::write(stamp, "\n");
        }
    }

    /// Ends this run's use, and prunes unless another run is live. Gives the room made.
    pub fn prune(self, pruning: Pruning) -> Result<Size, CacheError> {
        let not_writable = |error| CacheError::NotWritable(self.folder.clone(), error);
        self.in_use.unlock().map_err(not_writable)?;
        match self.in_use.try_lock() {
            Ok(()) => contents::prune(&self.folder, pruning).map_err(not_writable),
            Err(TryLockError::WouldBlock) => Err(CacheError::InUse(self.folder.clone())),
            Err(TryLockError::Error(error)) => Err(not_writable(error)),
        }
    }
}

/// The size of each kind of content. It takes no lock, and makes no folder.
pub fn usage(folder: &Path) -> Result<Vec<(Kind, Size)>, CacheError> {
    check_ownership(folder)?;
    Ok(contents::usage(folder))
}

/// The size to which the cache is trimmed.
pub fn limit() -> Result<Size, CacheError> {
    match std::env::var("CUPROBE_CACHE_LIMIT") {
        Ok(text) if !text.trim().is_empty() => text.parse().map_err(CacheError::BadLimit),
        _ => Ok(DEFAULT_LIMIT),
    }
}

/// Whether the folder has our tag. Without one it may hold only what `plan` and its like write,
/// so that pruning never takes a user's own folder `work` for ours.
fn check_ownership(folder: &Path) -> Result<bool, CacheError> {
    let is_tagged = || fs::read_to_string(folder.join(TAG)).is_ok_and(|text| text == TAG_TEXT);
    if is_tagged() {
        return Ok(true);
    }
    let is_harmless = |entry: fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        [TOOLCHAINS, STEPS, PROBES, "lost+found"].contains(&&*name) || name.starts_with(".tmp")
    };
    match fs::read_dir(folder).into_iter().flatten().flatten().all(is_harmless) {
        true => Ok(false),
        // Another run may have claimed it meanwhile.
        false if is_tagged() => Ok(true),
        false => Err(CacheError::Foreign(folder.to_owned())),
    }
}

pub fn open_lock_file(file: &Path) -> io::Result<File> {
    made_folder_of(file)?;
    // Over NFS, a shared lock needs reading and an exclusive one writing.
    File::options().read(true).write(true).create(true).truncate(false).open(file)
}
