//! The digests of files outside the cache, read again only when a file may have changed.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::{Digest, Store};
use crate::system;

/// File systems keep coarse times, so a file this fresh could change again and look the same.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// Changes with every write, even one that keeps the size and the modification time.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, i64, u64);

#[derive(Default)]
struct Known {
    digests: HashMap<String, (Stamp, Digest)>,
    grew: bool,
}

pub struct FileHashes {
    store: Store,
    known: OnceLock<Mutex<Known>>,
}

impl FileHashes {
    pub fn kept_in(folder: PathBuf) -> Self {
        Self { store: Store::at(folder), known: OnceLock::new() }
    }

    pub fn save(&self) -> io::Result<()> {
        let mut known = self.known();
        if !std::mem::take(&mut known.grew) {
            return Ok(());
        }
        known.digests.retain(|path, _| Path::new(path).exists());
        self.store.remember(Self::key(), &known.digests)
    }

    /// A file's digest, and when the file last changed.
    pub fn digest(&self, path: &str) -> io::Result<(Digest, SystemTime)> {
        let metadata = fs::metadata(path)?;
        let (inode, nanoseconds) = system::change_stamp(&metadata);
        let stamp = Stamp(inode, nanoseconds, metadata.len());
        let stamped = system::changed_at(&metadata);
        // An install that links to the same package file moves the stamp, and not the content.
        let changed =
            if system::has_other_names(&metadata) { metadata.modified()? } else { stamped };
        if let Some(&(known, digest)) = self.known().digests.get(path)
            && known == stamp
        {
            return Ok((digest, changed));
        }
        let has_settled = stamped.elapsed().is_ok_and(|age| age > SETTLING_TIME);
        let digest = Digest::of_file(Path::new(path))?;
        if has_settled {
            let mut known = self.known();
            known.digests.insert(path.to_owned(), (stamp, digest));
            known.grew = true;
        }
        Ok((digest, changed))
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        let recall = || self.store.recall(Self::key()).unwrap_or_default();
        let known = self.known.get_or_init(|| Mutex::new(Known { digests: recall(), grew: false }));
        known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn key() -> Digest {
        Digest::of_value(&"file hashes")
    }
}
