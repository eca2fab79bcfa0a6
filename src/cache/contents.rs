//! What a cache holds, as items that can each be deleted alone. What is not recognised is no item,
//! and links are never followed: a linked `toolchains` belongs to another cache.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use walkdir::{DirEntry, WalkDir};

use super::{
    HASHES, INDEXES, LINKS, MARKER, PACKAGES, PREFIXES, PROBES, Room, SOLVED, STEPS, Size,
    TOOLCHAINS, WORK, size::bytes_under,
};
use crate::{cuda::words, system};

words! {
    /// A kind of content. A package counts as part of the toolchains that link to it, if any do.
    Kind {
        Toolchains = "toolchains",
        Downloads = "downloads",
        Steps = "steps",
        Probes = "probes",
        Scratch = "scratch",
    }
}

impl Kind {
    /// Its main folder, relative to the cache.
    pub fn folder(self) -> PathBuf {
        match self {
            Self::Toolchains => Path::new(TOOLCHAINS).join(PREFIXES),
            Self::Downloads => Path::new(TOOLCHAINS).join(PACKAGES),
            Self::Steps => STEPS.into(),
            Self::Probes => PROBES.into(),
            Self::Scratch => WORK.into(),
        }
    }
}

/// What to delete, besides what ended runs and other versions of cuprobe have left.
#[derive(Clone, Copy, Debug)]
pub enum Pruning {
    /// What was used least, until the rest fits.
    DownTo(Size),
    Steps,
    All,
}

struct Item {
    kind: Kind,
    path: PathBuf,
    last_use: SystemTime,
    /// The room that deleting it makes, once the items before it are gone.
    bytes: u64,
}

impl Item {
    fn measured(kind: Kind, entry: DirEntry) -> Self {
        let metadata = entry.path().symlink_metadata().ok();
        let bytes = match &metadata {
            Some(file) if file.is_file() => file.len(),
            // What a half-made toolchain or a run's folder links to counts where it lies.
            _ => bytes_under(entry.path(), |it| {
                kind != Kind::Scratch || !system::has_other_names(it)
            }),
        };
        let last_use = metadata.and_then(|it| it.modified().ok()).unwrap_or(SystemTime::UNIX_EPOCH);
        Self { kind, path: entry.into_path(), last_use, bytes }
    }

    fn delete(&self) -> io::Result<()> {
        if !self.path.symlink_metadata()?.is_dir() {
            return fs::remove_file(&self.path);
        }
        // If this is interrupted, what is left must not pass for whole.
        let parent = self.path.parent().unwrap_or(&self.path);
        let doomed = parent.join(format!(".tmp-pruned-{}", std::process::id()));
        let renamed = fs::rename(&self.path, &doomed).is_ok();
        fs::remove_dir_all(if renamed { &doomed } else { &self.path })
    }
}

fn inside(folder: PathBuf, depth: usize) -> impl Iterator<Item = DirEntry> {
    WalkDir::new(folder)
        .follow_root_links(false)
        .min_depth(1)
        .max_depth(depth)
        .into_iter()
        .flatten()
}

fn name(entry: &DirEntry) -> &str {
    entry.file_name().to_str().unwrap_or_default()
}

/// Prefixes come before their packages, whose deletion alone would make no room.
fn toolchain_items(cache: &Path) -> Vec<Item> {
    let store = cache.join(TOOLCHAINS);
    let mut folders: Vec<DirEntry> = inside(store.clone(), 1).collect();
    folders.sort_by_key(|folder| name(folder) != PREFIXES);
    let (mut items, mut linked) = (Vec::new(), HashMap::new());
    for folder in &folders {
        for entry in inside(folder.path().to_owned(), 1) {
            let is_draft = name(&entry).starts_with('.');
            items.push(match name(folder) {
                PREFIXES if !is_draft && entry.path().join(MARKER).exists() => {
                    prefix_item(entry.into_path(), &store, &mut linked)
                }
                PACKAGES if !is_draft => package_item(entry, &linked),
                INDEXES if !is_draft => Item::measured(Kind::Downloads, entry),
                // These go last: they are small, and `--offline` finds its toolchains by them.
                LINKS | SOLVED | HASHES if !is_draft => {
                    Item { last_use: SystemTime::now(), ..Item::measured(Kind::Toolchains, entry) }
                }
                PREFIXES | PACKAGES | INDEXES | LINKS | SOLVED | WORK => {
                    Item::measured(Kind::Scratch, entry)
                }
                _ => continue,
            });
        }
    }
    items
}

/// The packages that prefixes link to, each with its bytes and its last use.
type Linked = HashMap<String, (u64, SystemTime)>;

fn prefix_item(path: PathBuf, store: &Path, linked: &mut Linked) -> Item {
    let marked = fs::metadata(path.join(MARKER)).and_then(|it| it.modified());
    let last_use = marked.unwrap_or(SystemTime::UNIX_EPOCH);
    let room = Room::of(&path, &store.join(PACKAGES));
    for (package, bytes) in room.packages {
        let known = linked.entry(package).or_insert((bytes, last_use));
        *known = (known.0.max(bytes), known.1.max(last_use));
    }
    Item { kind: Kind::Toolchains, path, last_use, bytes: room.own }
}

/// Beside a package lies `NAME.lock` with its checksum, without which it would be fetched again.
fn package_item(entry: DirEntry, linked: &Linked) -> Item {
    match linked.get(name(&entry).trim_end_matches(".lock")) {
        Some(&(bytes, last_use)) if entry.file_type().is_dir() => {
            Item { kind: Kind::Toolchains, path: entry.into_path(), last_use, bytes }
        }
        Some(&(_, last_use)) => Item { last_use, ..Item::measured(Kind::Toolchains, entry) },
        None => Item::measured(Kind::Downloads, entry),
    }
}

fn items(cache: &Path) -> impl Iterator<Item = Item> {
    let is_unpacked = |it: &DirEntry| name(it).len() == 16 && hex::decode(name(it)).is_ok();
    let is_other_layout = |it: &DirEntry| {
        name(it) != STEPS
            && name(it).strip_prefix("steps-v").is_some_and(|it| it.parse::<u32>().is_ok())
    };
    let steps = inside(cache.join(STEPS), usize::MAX).filter(|it| !it.file_type().is_dir());
    let probes = inside(cache.join(PROBES), 1).filter(is_unpacked);
    let other_layouts = inside(cache.to_owned(), 1).filter(is_other_layout);
    let scratch = inside(cache.join(WORK), 1).chain(other_layouts);
    toolchain_items(cache)
        .into_iter()
        .chain(steps.map(|entry| Item::measured(Kind::Steps, entry)))
        .chain(probes.map(|entry| Item::measured(Kind::Probes, entry)))
        .chain(scratch.map(|entry| Item::measured(Kind::Scratch, entry)))
}

pub fn usage(cache: &Path) -> Vec<(Kind, Size)> {
    let sizes: Vec<_> = items(cache).map(|item| (item.kind, item.bytes)).collect();
    let size = |kind| Size(sizes.iter().filter(|it| it.0 == kind).map(|it| it.1).sum());
    Kind::ALL.iter().map(|&kind| (kind, size(kind))).collect()
}

/// The caller holds the exclusive lock. Gives the room made.
pub fn prune(cache: &Path, pruning: Pruning) -> io::Result<Size> {
    let mut items: Vec<Item> = items(cache).collect();
    items.sort_by_key(|item| (item.kind != Kind::Scratch, item.last_use));
    let total: u64 = items.iter().map(|item| item.bytes).sum();
    let (mut freed, mut failure) = (0, None);
    for item in items {
        let goes = match pruning {
            _ if item.kind == Kind::Scratch => true,
            Pruning::DownTo(limit) => total - freed > limit.0,
            Pruning::Steps => item.kind == Kind::Steps,
            Pruning::All => true,
        };
        // One item that cannot be deleted must not let the cache grow without bound.
        match goes.then(|| item.delete()) {
            Some(Ok(())) => freed += item.bytes,
            Some(Err(error)) => {
                let message = format!("cannot delete {}: {error}", item.path.display());
                failure.get_or_insert(io::Error::new(error.kind(), message));
            }
            None => {}
        }
    }
    failure.map_or(Ok(Size(freed)), Err)
}
