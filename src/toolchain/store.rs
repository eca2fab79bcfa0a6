//! Prefixes in the cache: one folder for each set of pinned packages.
//!
//! A prefix has its path baked in, so it cannot be made elsewhere and renamed into place. It is
//! made under a file lock, and counts only once its marker is written.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::SystemTime,
};

use futures::future::try_join_all;
use rattler::{
    install::Installer,
    package_cache::{CacheReporter, PackageCache},
    validation::ValidationMode,
};
use rattler_conda_types::{PackageRecord, RepoDataRecord};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::Semaphore;
use url::Url;

use super::{
    INSTALL_FAILED, cannot_write,
    channel::{Channel, plain_client, root_cause},
    listed,
    lock::Pin,
    once::{OncePer, exclusively, guarded},
    recipe::Recipe,
    setback,
};
use crate::{
    cache::{Digest, MARKER, Size},
    cuda::status::Setback,
    event::{Event, Events},
    files::write_atomically,
};

/// Part of every prefix's name. Raise it when markers change, so that no prefix is redone under a
/// running cuprobe of another version.
const LAYOUT: &str = "2";
/// Few enough that the toolchains asked for first are done first, and building can begin.
const PARALLEL_DOWNLOADS: usize = 4;

/// What was found in a prefix when it was installed.
pub trait Contents: Serialize + DeserializeOwned {
    /// The prefix is installed again when one of these is gone or cut short.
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
    contents: T,
}

pub struct Store {
    folder: PathBuf,
    channel: Arc<Channel>,
    events: Events,
    packages: PackageCache,
    downloads: Semaphore,
    fetched: OncePer<Pin, ()>,
    announced: Mutex<HashSet<Pin>>,
    licence_named: AtomicBool,
}

impl Store {
    pub fn new(folder: PathBuf, channel: Arc<Channel>, events: Events) -> Self {
        // Prefixes share their files with packages, so damage to one is damage to both.
        let packages =
            PackageCache::new_layered([folder.join("packages")], false, ValidationMode::Full);
        let downloads = Semaphore::new(PARALLEL_DOWNLOADS);
        let (fetched, announced, licence_named) = Default::default();
        Self { folder, channel, events, packages, downloads, fetched, announced, licence_named }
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
        self.folder.join("prefixes").join(Self::prefix_name(recipe, pins))
    }

    pub fn has(&self, recipe: &Recipe, pins: &[Pin]) -> bool {
        self.prefix(recipe, pins).join(MARKER).exists()
    }

    /// The contents of a whole prefix, which then counts as used.
    pub fn installed<T: Contents>(&self, recipe: &Recipe, pins: &[Pin]) -> Option<T> {
        let prefix = self.prefix(recipe, pins);
        let file = prefix.join(MARKER);
        let marker: Marker<T> = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
        let _ = fs::File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
        let is_whole =
            marker.prefix == prefix && marker.contents.vital_bytes() == marker.vital_bytes;
        is_whole.then_some(marker.contents)
    }

    /// Installs the prefix unless it is there. `identify` says what it holds, or why it is no use.
    pub async fn install<T: Contents, Identify: Future<Output = Result<T, Setback>>>(
        &self,
        recipe: &Recipe,
        pins: &[Pin],
        identify: impl FnOnce(PathBuf) -> Identify,
    ) -> Result<T, Setback> {
        if let Some(contents) = self.installed(recipe, pins) {
            return Ok(contents);
        }
        self.announce(&[(recipe, pins)]);
        let fetching: Vec<_> = pins.iter().map(|pin| self.fetch(recipe, pin)).collect();
        let records = try_join_all(fetching).await?;
        let _turn = self.turn_at(&Self::prefix_name(recipe, pins)).await?;
        if let Some(contents) = self.installed(recipe, pins) {
            return Ok(contents);
        }
        let prefix = self.prefix(recipe, pins);
        if prefix.exists() {
            let _ = fs::remove_file(prefix.join(MARKER));
            fs::remove_dir_all(&prefix).map_err(cannot_write)?;
        }
        let installer = Installer::new()
            .with_package_cache(self.packages.clone())
            .with_download_client(plain_client()?);
        Box::pin(installer.install(&prefix, records))
            .await
            .map_err(|error| cannot_write(root_cause(&error)))?;
        let contents = identify(prefix.clone()).await?;
        let marker = Marker { prefix, vital_bytes: contents.vital_bytes(), contents };
        let json = serde_json::to_vec(&marker).map_err(cannot_write)?;
        write_atomically(&marker.prefix.join(MARKER), &json).map_err(cannot_write)?;
        self.events.send(Event::Installed { name: recipe.name.clone() });
        Ok(marker.contents)
    }

    async fn turn_at(&self, name: &str) -> Result<fs::File, Setback> {
        exclusively(&self.folder.join("locks").join(name)).await.map_err(cannot_write)
    }

    /// rattler unpacks elsewhere and renames, so a folder that exists is whole.
    pub fn lacks(&self, pin: &Pin) -> bool {
        let unpacked = pin.archive().map(|it| it.identifier.to_string()).unwrap_or_default();
        !self.folder.join("packages").join(unpacked).is_dir()
    }

    /// Says how much will be fetched for these, leaving out what was said before.
    pub fn announce(&self, wanted: &[(&Recipe, &[Pin])]) {
        let (mut names, mut bytes, mut is_nvidias) = (Vec::new(), 0, false);
        let mut announced = guarded(&self.announced);
        for (recipe, pins) in wanted.iter().filter(|(recipe, pins)| !self.has(recipe, pins)) {
            let new: Vec<&Pin> = pins
                .iter()
                .filter(|pin| self.lacks(pin) && announced.insert((*pin).clone()))
                .collect();
            bytes += new.iter().map(|pin| pin.bytes).sum::<u64>();
            is_nvidias |= new.iter().any(|pin| pin.is_nvidias());
            names.extend(new.first().map(|_| &recipe.name));
        }
        if names.is_empty() || self.channel.require_online("").is_err() {
            return;
        }
        let mut note = format!("Fetching {} for {}.", Size(bytes), listed(names));
        if is_nvidias && !self.licence_named.swap(true, Ordering::Relaxed) {
            note += " CUDA comes under NVIDIA's licence: https://docs.nvidia.com/cuda/eula/";
        }
        self.events.send(Event::Note(note));
        self.events.send(Event::WillFetch { bytes });
    }

    /// Gets a package into the package cache, and describes it for the installer.
    async fn fetch(&self, recipe: &Recipe, pin: &Pin) -> Result<RepoDataRecord, Setback> {
        let record = self.record(pin).ok_or_else(|| {
            let message = format!("{} is not the name of a package", pin.file);
            setback(INSTALL_FAILED, message, "Pin it anew with --update")
        })?;
        let download = || async {
            if let Err(offline) = self.channel.require_online(&recipe.name) {
                return if self.lacks(pin) { Err(offline) } else { Ok(()) };
            }
            let _place = self.downloads.acquire().await;
            // rattler leaves it to its caller to keep two processes from one package.
            let _turn = self.turn_at(&pin.file).await?;
            let expected = if guarded(&self.announced).contains(pin) { pin.bytes } else { 0 };
            let progress =
                Arc::new(Progress { events: self.events.clone(), expected, told: 0.into() });
            self.channel
                .fetch(pin, &record.package_record, &self.packages, progress.clone())
                .await?;
            progress.on_download_progress(0, expected, None);
            Ok(())
        };
        self.fetched.get(pin, download).await?;
        Ok(record)
    }

    /// The installer writes the URL into the prefix, so it is given none that is real.
    fn record(&self, pin: &Pin) -> Option<RepoDataRecord> {
        let identifier = pin.archive()?;
        let name = &identifier.identifier;
        let mut package_record = PackageRecord::new(
            name.name.parse().ok()?,
            name.version.parse::<rattler_conda_types::VersionWithSource>().ok()?,
            name.build_string.parse().ok()?,
        );
        package_record.subdir = pin.platform.clone();
        package_record.size = Some(pin.bytes);
        package_record.sha256 = Some(hex::decode(&pin.sha256).ok()?.as_slice().try_into().ok()?);
        let url = Url::from_file_path(self.folder.join("packages").join(&pin.file)).ok()?;
        Some(RepoDataRecord { package_record, identifier, url, channel: Some(pin.channel.clone()) })
    }
}

/// Turns one download's progress into events that add up to what was announced for it.
struct Progress {
    events: Events,
    expected: u64,
    told: AtomicU64,
}

impl CacheReporter for Progress {
    fn on_download_progress(&self, _: usize, so_far: u64, _: Option<u64>) {
        let so_far = so_far.min(self.expected);
        let bytes = so_far.saturating_sub(self.told.fetch_max(so_far, Ordering::Relaxed));
        if bytes > 0 {
            self.events.send(Event::Fetched { bytes });
        }
    }

    fn on_validate_start(&self) -> usize {
        0
    }

    fn on_download_start(&self) -> usize {
        0
    }

    fn on_validate_complete(&self, _: usize) {}

    fn on_download_completed(&self, _: usize) {}
}
