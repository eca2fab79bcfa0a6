//! Packages in the cache: each is fetched and unpacked once, and prefixes link to its files.

use std::{
    collections::HashSet,
    fs,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use rattler::{
    package_cache::{CacheReporter, PackageCache},
    validation::ValidationMode,
};
use rattler_conda_types::{PackageRecord, RepoDataRecord};
use tokio::sync::Semaphore;
use url::Url;

use super::{
    INSTALL_FAILED,
    channel::Channel,
    listed,
    lock::Pin,
    once::{OncePer, guarded, turn_at},
    recipe::Recipe,
    setback,
    tool::{entries, file_name},
};
use crate::{
    cache::{PACKAGES, Size},
    cuda::status::Setback,
    event::{Event, Events},
};

/// Few enough that the toolchains asked for first are done first, and building can begin.
const PARALLEL_DOWNLOADS: usize = 4;

pub struct Packages {
    /// The store's.
    folder: PathBuf,
    channel: Arc<Channel>,
    events: Events,
    pub unpacked: PackageCache,
    downloads: Semaphore,
    fetched: OncePer<Pin, ()>,
    announced: Mutex<HashSet<Pin>>,
    licence_named: AtomicBool,
}

impl Packages {
    pub fn new(folder: PathBuf, channel: Arc<Channel>, events: Events) -> Self {
        // Prefixes share their files with packages, so damage to one is damage to both.
        let unpacked =
            PackageCache::new_layered([folder.join(PACKAGES)], false, ValidationMode::Full);
        let downloads = Semaphore::new(PARALLEL_DOWNLOADS);
        let (fetched, announced, licence_named) = Default::default();
        Self { folder, channel, events, unpacked, downloads, fetched, announced, licence_named }
    }

    /// rattler unpacks elsewhere and renames, so a folder that exists is whole.
    pub fn lacks(&self, pin: &Pin) -> bool {
        let unpacked = pin.archive().map(|it| it.identifier.to_string()).unwrap_or_default();
        !self.folder.join(PACKAGES).join(unpacked).is_dir()
    }

    /// Says how much will be fetched for these, leaving out what was said before.
    pub fn announce<'a>(&self, wanted: impl Iterator<Item = &'a (&'a Recipe, &'a [Pin])>) {
        let (mut names, mut bytes, mut is_nvidias) = (Vec::new(), 0, false);
        let mut announced = guarded(&self.announced);
        for (recipe, pins) in wanted {
            let new: Vec<&Pin> = pins
                .iter()
                .filter(|pin| self.lacks(pin) && announced.insert((*pin).clone()))
                .collect();
            bytes += new.iter().map(|pin| pin.bytes).sum::<u64>();
            is_nvidias |= new.iter().any(|pin| pin.is_nvidias());
            names.extend(new.first().map(|_| &recipe.name));
        }
        if names.is_empty() || self.channel.is_offline() {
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
    pub async fn fetch(&self, recipe: &Recipe, pin: &Pin) -> Result<RepoDataRecord, Setback> {
        let record = self.record(pin).ok_or_else(|| {
            let message = format!("{} is not the name of a package", pin.file);
            setback(INSTALL_FAILED, message, "Pin it anew with --update")
        })?;
        let download = || async {
            let _place = self.downloads.acquire().await;
            // rattler leaves it to its caller to keep two processes from one package.
            let _turn = turn_at(&self.folder, &pin.file).await?;
            self.remove_drafts_of(&record);
            let expected = if guarded(&self.announced).contains(pin) { pin.bytes } else { 0 };
            let progress =
                Arc::new(Progress { events: self.events.clone(), expected, told: 0.into() });
            self.channel
                .fetch(recipe, pin, &record.package_record, &self.unpacked, progress.clone())
                .await?;
            progress.on_download_progress(0, expected, None);
            Ok(())
        };
        self.fetched.get(pin, download).await?;
        Ok(record)
    }

    /// A run that was stopped while it unpacked a package leaves a hidden folder named after it.
    fn remove_drafts_of(&self, record: &RepoDataRecord) {
        let start = format!(".{}", record.identifier.identifier);
        for entry in entries(&self.folder.join(PACKAGES)) {
            if file_name(&entry).starts_with(&start) {
                // If it stays, the next prune takes it.
                let _ = fs::remove_dir_all(entry);
            }
        }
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
        let url = Url::from_file_path(self.folder.join(PACKAGES).join(&pin.file)).ok()?;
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
