//! Runs each distinct step once, across cells and across runs. It knows nothing of CUDA.
//!
//! The graph is implicit: a caller awaits the steps whose outputs it needs, and names those
//! outputs by content in the key of the next step.

mod memo;
mod reads;
mod slots;
mod step;

use std::{
    collections::BTreeSet,
    fs, io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::future::OptionFuture;
pub use memo::Memo;
use reads::Outside;
pub use reads::Reads;
use slots::{Slot, Slots};
pub use step::{Fault, Files, Made, Step};
use tempfile::TempDir;
use tokio::sync::{Mutex, OnceCell};

pub use crate::cache::{Blob, Digest, Store};
use crate::{
    cache::FileHashes,
    event::{Event, Events},
    process::Environment,
};

pub struct Settings {
    /// Where steps are kept between runs.
    pub store: PathBuf,
    pub hashes: Arc<FileHashes>,
    /// This run's scratch folder, on the same file system.
    pub work: PathBuf,
    /// The files below this folder change while a run lasts.
    pub changing: PathBuf,
    pub jobs: usize,
    pub time_limit: Duration,
    /// Whether a failed tool's log shows that the machine was at fault.
    pub is_starved: fn(&str) -> bool,
}

/// What all graphs of a run share.
pub struct Workshop {
    pub settings: Settings,
    pub store: Store,
    pub outside: Outside,
    pub events: Events,
    /// Once set, variables that make tools faster without changing what they write.
    pub tuning: OnceCell<Environment>,
    slots: Slots,
    /// Keeps two graphs from working on one cached step at once.
    claims: Memo<Digest, Mutex<()>>,
}

impl Workshop {
    pub fn new(settings: Settings, events: Events) -> Self {
        let store = Store::at(settings.store.clone());
        let slots = Slots::new(settings.jobs);
        Self {
            outside: Outside::new(settings.hashes.clone(), settings.changing.clone()),
            store,
            tuning: OnceCell::new(),
            slots,
            claims: Memo::default(),
            settings,
            events,
        }
    }

    /// One of the `-j` places for a tool that is no step.
    pub async fn slot(&self) -> Slot<'_> {
        self.slots.take(0).await
    }
}

/// How long a result lasts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// For what is large and quick to make again, such as preprocessed source.
    WithGraph,
    Cached,
}

type Outcome = Result<Arc<Made>, Fault>;

pub struct Graph {
    pub workshop: Arc<Workshop>,
    /// Its steps read below [`Settings::changing`], so a result is checked at each use.
    pub expects_changes: bool,
    outcomes: Memo<Digest, OnceCell<Outcome>>,
    own_store: Store,
    _own_folder: TempDir,
}

impl Graph {
    pub fn new(workshop: Arc<Workshop>) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(&workshop.settings.work)?;
        let own_store = Store::at(folder.path().to_owned());
        let outcomes = Memo::default();
        Ok(Self { workshop, expects_changes: false, outcomes, own_store, _own_folder: folder })
    }

    /// The result for `key`: known already, being worked out by another caller, or from `work`.
    pub async fn once(
        &self,
        key: Digest,
        keep: Keep,
        name: impl Fn() -> String,
        work: impl Future<Output = Result<Made, Fault>>,
    ) -> Outcome {
        let find_or_work = async || {
            let claim = (keep == Keep::Cached).then(|| self.workshop.claims.cell(&key));
            let _claimed = OptionFuture::from(claim.as_ref().map(|claim| claim.lock())).await;
            let reason = match keep {
                Keep::WithGraph => "it is not kept between runs".to_owned(),
                Keep::Cached => match self.cached(key) {
                    Ok(made) => return Ok(Arc::new(made)),
                    Err(reason) => reason,
                },
            };
            self.workshop.events.send(Event::Detail(format!("running {}: {reason}", name())));
            let made = work.await?;
            if keep == Keep::Cached && !made.volatile {
                self.workshop.store.remember(key, &made)?;
            }
            Ok(Arc::new(made))
        };
        let mut find_or_work = Some(find_or_work);
        loop {
            let cell = self.outcomes.cell(&key);
            let first = || find_or_work.take().expect("whoever fills the cell returns")();
            let outcome = cell.get_or_init(first).await.clone();
            if find_or_work.is_none() || !self.expects_changes || self.still_holds(&outcome) {
                return outcome;
            }
            self.outcomes.forget(&key, &cell);
        }
    }

    fn still_holds(&self, outcome: &Outcome) -> bool {
        outcome.as_ref().is_ok_and(|made| !made.volatile && self.change(made).is_none())
    }

    fn change(&self, made: &Made) -> Option<String> {
        let Workshop { store, outside, .. } = &*self.workshop;
        made.reads.iter().find_map(|&record| outside.change(record, store))
    }

    /// The files outside its own folder that went into a result.
    pub fn files_read(&self, made: &Made) -> BTreeSet<String> {
        made.reads
            .iter()
            .flat_map(|&record| reads::files_in(record, &self.workshop.store))
            .collect()
    }

    fn cached(&self, key: Digest) -> Result<Made, String> {
        let store = &self.workshop.store;
        let made: Made = store.recall(key).ok_or("it is not in the cache")?;
        if let Some(change) = self.change(&made) {
            return Err(change);
        }
        match made.outputs.iter().find(|(_, blob)| !store.holds(**blob)) {
            Some((name, _)) => Err(format!("its {name} is gone from the cache")),
            None => Ok(made),
        }
    }

    fn record(&self, reads: Reads, started: SystemTime) -> io::Result<Option<Digest>> {
        self.workshop.outside.record(reads, started, &self.workshop.store)
    }

    pub fn store(&self, keep: Keep) -> &Store {
        match keep {
            Keep::WithGraph => &self.own_store,
            Keep::Cached => &self.workshop.store,
        }
    }

    pub fn path(&self, blob: Blob) -> PathBuf {
        let own = self.own_store.path(blob.digest);
        if own.exists() { own } else { self.workshop.store.path(blob.digest) }
    }

    /// A blob's bytes. One that has rotted is thrown out, so that the next run makes it again.
    pub fn read(&self, blob: Blob) -> io::Result<Vec<u8>> {
        let path = self.path(blob);
        let bytes = fs::read(&path)?;
        if Digest::of_bytes(&bytes) != blob.digest {
            fs::remove_file(&path)?;
            return Err(io::Error::other("a damaged file was found in the cache and removed"));
        }
        Ok(bytes)
    }
}
