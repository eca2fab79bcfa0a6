//! What a step read outside its own folder, and whether that is all still as it was.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::{OsStr, OsString},
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{Digest, Memo, Store};
use crate::{cache::FileHashes, system};

/// What a step read, and what it may have looked for.
#[derive(Debug, Default)]
pub struct Reads {
    pub files: BTreeSet<String>,
    /// The step is stale when any of `names` appears in, or leaves, any of `folders`. That covers
    /// a header or library that shadows another, and `__has_include`.
    pub folders: BTreeSet<String>,
    pub names: BTreeSet<String>,
    /// Paths at which it found nothing.
    pub missing: BTreeSet<String>,
}

impl Reads {
    /// A path that the step reads if anything is there.
    pub fn add_place(&mut self, path: String) {
        let set = if Path::new(&path).exists() { &mut self.files } else { &mut self.missing };
        set.insert(path);
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.names.is_empty() && self.missing.is_empty()
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    files: Vec<(String, Digest)>,
    folders: BTreeSet<String>,
    /// File names by subfolder, so that each subfolder is listed once.
    names: BTreeMap<String, Vec<String>>,
    found: Digest,
    missing: BTreeSet<String>,
}

/// Tools report real paths, so where a link leads is part of what a search finds.
struct Listing {
    real: PathBuf,
    is_link: HashMap<OsString, bool>,
    /// When an entry last came or went. A project's own build does that all the time, unnoted.
    changed: Option<SystemTime>,
}

impl Listing {
    fn find<'a>(&self, name: &'a str) -> Option<Cow<'a, str>> {
        match self.is_link.get(OsStr::new(name))? {
            true => Some(self.real.join(name).canonicalize().ok()?.display().to_string().into()),
            false => Some(name.into()),
        }
    }
}

/// Sees the files outside the cache as they are during one run.
pub struct Outside {
    hashes: Arc<FileHashes>,
    /// Nothing below this folder is taken to stay as it was.
    changing: PathBuf,
    digests: Memo<String, OnceLock<Option<Digest>>>,
    listings: Memo<OsString, OnceLock<Option<Arc<Listing>>>>,
    changes: Memo<Digest, OnceLock<Option<String>>>,
}

impl Outside {
    pub fn new(hashes: Arc<FileHashes>, changing: PathBuf) -> Self {
        Self {
            changing,
            hashes,
            digests: Memo::default(),
            listings: Memo::default(),
            changes: Memo::default(),
        }
    }

    /// `None` for a file that cannot be read.
    pub fn digest(&self, path: &str) -> Option<Digest> {
        let read = || self.hashes.digest(path).ok().map(|(digest, _)| digest);
        if Path::new(path).starts_with(&self.changing) {
            read()
        } else {
            self.digests.get(path, read)
        }
    }

    /// Stores what a step read. `None` if a file or a search folder has changed since the step
    /// started, as it is then unknown what the step saw.
    pub fn record(
        &self,
        reads: Reads,
        started: SystemTime,
        store: &Store,
    ) -> io::Result<Option<Digest>> {
        let mut files = Vec::new();
        for path in reads.files {
            match self.hashes.digest(&path) {
                Ok((digest, changed)) if changed < started => files.push((path, digest)),
                _ => return Ok(None),
            }
        }
        let mut names = BTreeMap::<String, Vec<String>>::new();
        for name in &reads.names {
            let (subfolder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
            names.entry(subfolder.to_owned()).or_default().push(file.to_owned());
        }
        let (found, changed) = self.search(&reads.folders, &names);
        if changed >= Some(started) {
            return Ok(None);
        }
        let Reads { folders, missing, .. } = reads;
        let record = serde_json::to_vec(&Record { files, folders, names, found, missing })?;
        Ok(Some(store.add(&record)?.digest))
    }

    /// What has changed since `record` was stored, if anything.
    pub fn change(&self, record: Digest, store: &Store) -> Option<String> {
        let known = self.changes.cell(&record);
        if let Some(change) = known.get() {
            return change.clone();
        }
        let Some(Record { files, folders, names, found, missing }) = store.recall(record) else {
            return Some("the record of what it read is gone".to_owned());
        };
        let changed = files.iter().find(|(path, digest)| self.digest(path) != Some(*digest));
        let appeared = || missing.iter().find(|path| Path::new(path).exists());
        let changed = changed.map(|(path, _)| path).or_else(appeared);
        let change = changed.map(|path| format!("{path} changed")).or_else(|| {
            (self.search(&folders, &names).0 != found)
                .then(|| "a file appeared on, or left, a search path".to_owned())
        });
        let mut paths = files.iter().map(|(path, _)| path).chain(&folders).chain(&missing);
        match paths.any(|path| Path::new(path).starts_with(&self.changing)) {
            true => change,
            false => known.get_or_init(|| change).clone(),
        }
    }

    /// Which of the names are in which folder, and when a folder with any of them last changed.
    fn search(
        &self,
        folders: &BTreeSet<String>,
        names: &BTreeMap<String, Vec<String>>,
    ) -> (Digest, Option<SystemTime>) {
        let (mut found, mut changed) = (Vec::new(), None);
        for (folder_index, folder) in folders.iter().enumerate() {
            let top = self.listing(Path::new(folder));
            for (subfolder, files) in names {
                let first = subfolder.split('/').next().unwrap_or_default();
                let is_entry =
                    || top.as_ref().is_some_and(|it| it.is_link.contains_key(OsStr::new(first)));
                if (matches!(first, "" | "." | "..") || is_entry())
                    && let Some(listing) = self.listing(&Path::new(folder).join(subfolder))
                {
                    let present: Vec<_> =
                        files.iter().filter_map(|file| listing.find(file)).collect();
                    if !present.is_empty() {
                        changed = changed.max(listing.changed);
                        found.push((folder_index, listing.real.display().to_string(), present));
                    }
                }
            }
        }
        (Digest::of_value(&found), changed)
    }

    fn listing(&self, folder: &Path) -> Option<Arc<Listing>> {
        let is_changing = folder.starts_with(&self.changing);
        let list = || {
            let entries = fs::read_dir(folder).ok()?.flatten();
            let is_link =
                entries.map(|it| (it.file_name(), it.file_type().is_ok_and(|it| it.is_symlink())));
            Some(Arc::new(Listing {
                is_link: is_link.collect(),
                real: folder.canonicalize().ok()?,
                changed: (!is_changing).then_some(system::changed_at(&folder.metadata().ok()?)),
            }))
        };
        match is_changing {
            true => list(),
            false => self.listings.get(folder.components().as_path().as_os_str(), list),
        }
    }
}

pub fn files_in(record: Digest, store: &Store) -> impl Iterator<Item = String> + use<> {
    store.recall::<Record>(record).into_iter().flat_map(|it| it.files).map(|(path, _)| path)
}
