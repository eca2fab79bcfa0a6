//! Prefixes in the cache: one folder for each set of pinned packages.
//!
//! A prefix has its path baked in, so it cannot be made elsewhere and renamed into place. It is
//! made under a file lock, and counts only once its marker is written.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::future::try_join_all;
use rattler::install::Installer;
use rattler_conda_types::RepoDataRecord;
use rattler_networking::LazyClient;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    INSTALL_FAILED, cannot_write,
    channel::{Channel, root_cause},
    lock::Pin,
    once::turn_at,
    packages::Packages,
    recipe::Recipe,
    setback,
};
use crate::{
    cache::{Digest, MARKER, PACKAGES, PREFIXES, Room, installed_bytes},
    cuda::status::Setback,
    event::{Event, Events},
    files::write_atomically,
};

/// Part of every prefix's name. Raise it when markers change, so that no prefix is redone under a
/// running cuprobe of another version.
const LAYOUT: &str = "2";
/// Going through all the files of a prefix takes longer than a whole cached run.
const TIME_BETWEEN_CHECKS: Duration = Duration::from_hours(1);

/// What was found in a prefix when it was installed.
pub trait Contents: Serialize + DeserializeOwned {
    /// The files that are checked at every use. The others are checked once in a while.
    fn vital(&self) -> &[PathBuf];

    fn vital_bytes(&self) -> Option<u64> {
        let bytes = |it: fs::Metadata| if it.is_file() { it.len() } else { 0 };
        self.vital().iter().map(|path| path.metadata().ok().map(bytes)).sum()
    }
}

#[derive(Serialize, Deserialize)]
struct Marker<T> {
    /// Differs from the real one when the cache was moved.
    prefix: PathBuf,
    vital_bytes: Option<u64>,
    #[serde(default)]
    installed_bytes: u64,
    contents: T,
}

impl<T: Contents> Marker<T> {
    /// `None` for a prefix that is half installed, was moved, or has lost a vital file.
    fn read(prefix: &Path) -> Option<Self> {
        let marker: Self = serde_json::from_slice(&fs::read(prefix.join(MARKER)).ok()?).ok()?;
        let is_sound =
            marker.prefix == prefix && marker.contents.vital_bytes() == marker.vital_bytes;
        is_sound.then_some(marker)
    }

    /// The contents of a whole prefix, which then counts as used. A header that a cleaner of scratch
    /// space has deleted would otherwise be blamed on every probe that includes it.
    fn take_into_use(self) -> Option<T> {
        let file = fs::File::open(self.prefix.join(MARKER)).ok()?;
        let age = file.metadata().and_then(|it| it.modified()).ok()?.elapsed();
        if age.is_ok_and(|age| age > TIME_BETWEEN_CHECKS) {
            if installed_bytes(&self.prefix) < self.installed_bytes {
                return None;
            }
            // Another user's prefix cannot be marked, and is only checked more often.
            let _ = file.set_modified(SystemTime::now());
        }
        Some(self.contents)
    }
}

pub struct Store {
    folder: PathBuf,
    events: Events,
    pub packages: Packages,
}

impl Store {
    pub fn new(folder: PathBuf, channel: Arc<Channel>, events: Events) -> Self {
        Self { packages: Packages::new(folder.clone(), channel, events.clone()), folder, events }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn prefix_name(recipe: &Recipe, pins: &[Pin]) -> String {
        let digest = Digest::of_parts(pins.iter().map(|pin| pin.sha256.as_str()).chain([LAYOUT]));
        // Build files put paths into regular expressions, where `+` means something.
        format!("{}-{digest:.10}", recipe.name.replace('+', "-"))
    }

    fn prefix(&self, recipe: &Recipe, pins: &[Pin]) -> PathBuf {
        self.folder.join(PREFIXES).join(Self::prefix_name(recipe, pins))
    }

    pub fn has(&self, recipe: &Recipe, pins: &[Pin]) -> bool {
        self.prefix(recipe, pins).join(MARKER).exists()
    }

    /// What the prefix holds, if it is here. This is no use of it.
    pub fn look_into<T: Contents>(&self, recipe: &Recipe, pins: &[Pin]) -> Option<T> {
        Marker::read(&self.prefix(recipe, pins)).map(|marker| marker.contents)
    }

    /// Installs the prefix unless it is there. `identify` says what it holds, or why it is no use.
    pub async fn install<T: Contents, Identify: Future<Output = Result<T, Setback>>>(
        &self,
        recipe: &Recipe,
        pins: &[Pin],
        identify: impl FnOnce(PathBuf) -> Identify,
    ) -> Result<T, Setback> {
        self.check_path(recipe)?;
        let prefix = self.prefix(recipe, pins);
        if let Some(contents) = Marker::read(&prefix).and_then(Marker::take_into_use) {
            return Ok(contents);
        }
        self.announce(&[(recipe, pins)]);
        let fetching: Vec<_> = pins.iter().map(|pin| self.packages.fetch(recipe, pin)).collect();
        let records = try_join_all(fetching).await?;
        let _turn = turn_at(&self.folder, &Self::prefix_name(recipe, pins)).await?;
        if let Some(contents) = Marker::read(&prefix).and_then(Marker::take_into_use) {
            return Ok(contents);
        }
        remove(&prefix).map_err(cannot_write)?;
        let make = async {
            self.link(&prefix, records).await?;
            self.mark(&prefix, identify(prefix.clone()).await?)
        };
        // What is of no use must not keep a full disk full.
        let contents = make.await.inspect_err(|_| drop(remove(&prefix)))?;
        self.events.send(Event::Installed { name: recipe.name.clone() });
        Ok(contents)
    }

    fn check_path(&self, recipe: &Recipe) -> Result<(), Setback> {
        let path = self.folder.to_string_lossy();
        let what = match path.chars().find(|&it| recipe.misreads.contains(it)) {
            None => return Ok(()),
            Some(space) if space.is_whitespace() => "a space".to_owned(),
            Some(other) => format!("`{other}`"),
        };
        let message = format!("{} does not work under a path with {what} in it", recipe.name);
        Err(setback(INSTALL_FAILED, message, "Name another folder for the cache with --cache"))
    }

    async fn link(&self, prefix: &Path, records: Vec<RepoDataRecord>) -> Result<(), Setback> {
        // All is fetched already, and a client that is never used is never made.
        let installer = Installer::new()
            .with_package_cache(self.packages.unpacked.clone())
            .with_download_client(LazyClient::new(Default::default));
        let installed = Box::pin(installer.install(prefix, records)).await;
        installed.map(drop).map_err(|error| cannot_write(root_cause(&error)))
    }

    fn mark<T: Contents>(&self, prefix: &Path, contents: T) -> Result<T, Setback> {
        // Measured now, while its files are in memory, it costs later runs nothing.
        Room::of(prefix, &self.folder.join(PACKAGES));
        let marker = Marker {
            prefix: prefix.to_owned(),
            vital_bytes: contents.vital_bytes(),
            installed_bytes: installed_bytes(prefix),
            contents,
        };
        let json = serde_json::to_vec(&marker).map_err(cannot_write)?;
        write_atomically(&prefix.join(MARKER), &json).map_err(cannot_write)?;
        Ok(marker.contents)
    }

    /// Says how much will be fetched for those of these that are not installed.
    pub fn announce(&self, wanted: &[(&Recipe, &[Pin])]) {
        self.packages.announce(wanted.iter().filter(|(recipe, pins)| !self.has(recipe, pins)));
    }
}

/// The marker goes first, so that what an interruption leaves does not pass for whole.
fn remove(prefix: &Path) -> io::Result<()> {
    let _ = fs::remove_file(prefix.join(MARKER));
    if prefix.exists() { fs::remove_dir_all(prefix) } else { Ok(()) }
}
