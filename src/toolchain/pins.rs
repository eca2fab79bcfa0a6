//! Decides which package files a recipe stands for: those in the lock, else those that the cache
//! remembers, else the newest on the channel.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use futures::future::try_join_all;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Settings, SettingsError, ToolkitSpec, UNAVAILABLE,
    channel::{Channel, Unsolvable},
    listed,
    lock::{Lock, Pin, Pinned, Series},
    once::{OncePer, guarded, turn_at},
    recipe::{CUDA_RELEASE, NVCC, OLDEST_MAJOR, Recipe, package_of, platform},
    setback,
    store::Store,
};
use crate::{
    cache::SOLVED,
    cuda::{
        releases::{RELEASES, Release},
        status::Setback,
        version::Version,
    },
    event::{Event, Events},
    files::write_atomically,
};

pub struct Pins {
    settings: Settings,
    events: Events,
    channel: Arc<Channel>,
    store: Arc<Store>,
    in_lock_file: Mutex<Pinned>,
    recipes: OncePer<String, Arc<Vec<Pin>>>,
    series: OncePer<String, Series>,
    /// Every series that was expanded. Cells name only the releases in it.
    expanded: Mutex<BTreeMap<String, Series>>,
}

impl Pins {
    pub fn open(
        settings: Settings,
        events: Events,
        channel: Arc<Channel>,
        store: Arc<Store>,
    ) -> Result<Self, SettingsError> {
        let pinned = match &settings.lock_file {
            Some(file) => std::mem::take(Lock::read(file)?.on(platform())),
            None if settings.locked => {
                return Err(SettingsError(
                    "--locked needs a matrix file with a cuprobe.lock".into(),
                ));
            }
            None => Pinned::default(),
        };
        let (recipes, series, expanded) = Default::default();
        Ok(Self {
            settings,
            events,
            channel,
            store,
            in_lock_file: pinned.into(),
            recipes,
            series,
            expanded,
        })
    }

    /// What is known without asking the channel.
    pub fn known(&self, recipe: &Recipe) -> Option<Vec<Pin>> {
        if self.settings.update {
            return None;
        }
        let locked = guarded(&self.in_lock_file).toolchains.get(&recipe.name).cloned();
        locked.or_else(|| {
            let pins: Vec<Pin> = self.recall(&recipe.name)?;
            // What was never fetched may have come from another mirror.
            (self.store.has(recipe, &pins) || self.settings.offline).then_some(pins)
        })
    }

    pub fn known_series(&self, spec: &ToolkitSpec) -> Option<Series> {
        let name = spec.to_string();
        let locked = guarded(&self.in_lock_file).series.get(&name).cloned();
        let known = locked.or_else(|| self.recall(&format!("series-{name}")));
        known.filter(|series| !self.settings.update && !series.releases.is_empty())
    }

    pub async fn of(&self, recipe: &Recipe) -> Result<Arc<Vec<Pin>>, Setback> {
        let base = match &recipe.extends {
            Some(base) => self.on_top_of(base, &[]).await?,
            None => Arc::default(),
        };
        self.on_top_of(recipe, &base).await
    }

    async fn on_top_of(&self, recipe: &Recipe, base: &[Pin]) -> Result<Arc<Vec<Pin>>, Setback> {
        let base: Vec<&Pin> = base.iter().filter(|pin| pin.is_defining()).collect();
        let pin = || async {
            let known = self.known(recipe).filter(|pins| base.iter().all(|it| pins.contains(it)));
            if let Some(pins) = known {
                return Ok(Arc::new(pins));
            }
            self.channel.require_online(&recipe.name)?;
            match self.solve(recipe, &base).await? {
                Some(pins) => {
                    self.remember(&recipe.name, &pins);
                    Ok(Arc::new(pins))
                }
                None => Err(self.why_not(recipe).await?),
            }
        };
        self.recipes.get(&recipe.name, pin).await
    }

    async fn solve(&self, recipe: &Recipe, base: &[&Pin]) -> Result<Option<Vec<Pin>>, Setback> {
        let exact: Vec<String> = (base.iter().filter_map(|pin| pin.archive()))
            .map(|it| it.identifier)
            .map(|it| format!("{} =={} {}", it.name, it.version, it.build_string))
            .collect();
        for attempt in &recipe.attempts {
            match self.channel.solve(recipe, &[&attempt[..], &exact].concat()).await? {
                Ok(pins) => return Ok(Some(pins)),
                Err(Unsolvable(why)) => {
                    self.events.send(Event::Detail(format!("{}: {why}", recipe.name)))
                }
            }
        }
        Ok(None)
    }

    /// Names the first package that is lacking, and the versions that exist.
    async fn why_not(&self, recipe: &Recipe) -> Result<Setback, Setback> {
        let specs = recipe.attempts.last().map_or(&[][..], Vec::as_slice);
        let mut lacking = specs.first().map_or("", String::as_str);
        for count in 1..=specs.len() {
            if self.channel.solve(recipe, &specs[..count]).await?.is_err() {
                lacking = &specs[count - 1];
                break;
            }
        }
        let message = format!(
            "{} cannot be installed: the channel has no {} for it",
            recipe.name,
            lacking.trim_end_matches(".*")
        );
        let package = package_of(lacking);
        let (name, versions) = match recipe.is_toolkit() {
            true => ("CUDA", self.toolkit_releases().await?),
            false => (package, Vec::from_iter(self.channel.versions(package).await?)),
        };
        let fix = match versions.is_empty() {
            true => "Name another mirror with --channel, or give a path".to_owned(),
            false => format!("The channel has {name} {}. Others need a path", listed(versions)),
        };
        Ok(setback(UNAVAILABLE, message, fix))
    }

    /// Every toolkit that can be installed, with its patch number, oldest first.
    async fn toolkit_releases(&self) -> Result<Vec<Version>, Setback> {
        Ok(self.installable(self.channel.versions(NVCC).await?).await?.releases)
    }

    /// Also those that the channel lacks in part, and the releases of which it has no trace.
    pub async fn published_toolkits(&self) -> Result<Vec<Version>, Setback> {
        let mut published = self.channel.versions(NVCC).await?;
        for release in RELEASES.iter().map(Release::version) {
            if !published.iter().any(|version| version.is_within(&release)) {
                published.insert(release);
            }
        }
        Ok(published.into_iter().collect())
    }

    async fn installable(&self, toolkits: BTreeSet<Version>) -> Result<Series, Setback> {
        let recipes: Vec<Recipe> = toolkits.iter().map(Recipe::toolkit).collect();
        let solving: Vec<_> = recipes.iter().map(|recipe| self.solve(recipe, &[])).collect();
        let solved = try_join_all(solving).await?;
        let mut series = Series::default();
        for (version, pins) in toolkits.into_iter().zip(solved) {
            if pins.is_some() { &mut series.releases } else { &mut series.left_out }.push(version);
        }
        Ok(series)
    }

    /// The releases that `12.x` or `latest` stands for: at least one.
    pub async fn releases_of(&self, spec: &ToolkitSpec) -> Result<Vec<Version>, Setback> {
        let name = spec.to_string();
        let expand = || async {
            let series = match self.known_series(spec) {
                Some(series) => series,
                None => self.list_series(spec).await?,
            };
            if !series.left_out.is_empty() {
                self.events.send(Event::Note(format!(
                    "`{name}` is CUDA {}, and leaves out {}, which the channel lacks in whole or in part",
                    listed(&series.releases),
                    listed(&series.left_out)
                )));
            }
            guarded(&self.expanded).insert(name.clone(), series.clone());
            Ok(series)
        };
        Ok(self.series.get(&name, expand).await?.releases)
    }

    async fn list_series(&self, spec: &ToolkitSpec) -> Result<Series, Setback> {
        self.channel.require_online(&format!("the list of releases in `{spec}`"))?;
        let mut published = self.channel.versions(NVCC).await?;
        published.extend(self.channel.versions(CUDA_RELEASE).await?);
        // A mirror may have no trace of a release, and that is a gap too.
        published.extend(RELEASES.iter().map(Release::version));
        let belongs = |version: &&Version| match spec {
            ToolkitSpec::Series(major) => version.major() == *major,
            _ => version.major() >= OLDEST_MAJOR,
        };
        let minors =
            published.iter().filter(belongs).map(|it| Version::new(&[it.major(), it.minor()]));
        let mut series = self.installable(minors.collect()).await?;
        let Some(newest) = series.releases.last().cloned() else {
            let fix = format!(
                "The channel has CUDA {}. Others need a path",
                listed(self.toolkit_releases().await?)
            );
            return Err(setback(UNAVAILABLE, format!("the channel has no CUDA {spec}"), fix));
        };
        if *spec == ToolkitSpec::Latest {
            series.left_out.retain(|version| *version > newest);
            series.releases = vec![newest];
        }
        self.remember(&format!("series-{spec}"), &series);
        Ok(series)
    }

    /// Under `--locked`, refuses what the lock file does not pin.
    pub fn check_locked(&self, recipes: &[Recipe], series: &[String]) -> Result<(), SettingsError> {
        let Some(file) = self.settings.lock_file.as_ref().filter(|_| self.settings.locked) else {
            return Ok(());
        };
        let (pinned, expanded) = (guarded(&self.in_lock_file), guarded(&self.expanded));
        let series =
            series.iter().chain(expanded.keys()).filter(|it| !pinned.series.contains_key(*it));
        let recipes =
            recipes.iter().map(|it| &it.name).filter(|it| !pinned.toolchains.contains_key(*it));
        let unpinned: BTreeSet<_> = series.chain(recipes).collect();
        if unpinned.is_empty() {
            return Ok(());
        }
        Err(SettingsError(format!(
            "{} does not pin {}, and --locked forbids changing it. Pin them with `cuprobe build \
             --update` and the same profile",
            file.display(),
            listed(unpinned)
        )))
    }

    /// Adds to the lock file, which keeps the pins of other profiles and platforms.
    pub async fn write_lock(
        &self,
        toolchains: BTreeMap<String, Vec<Pin>>,
    ) -> Result<(), SettingsError> {
        let Some(file) = &self.settings.lock_file else { return Ok(()) };
        let mut changes = Pinned { series: guarded(&self.expanded).clone(), toolchains };
        {
            let pinned = guarded(&self.in_lock_file);
            changes.series.retain(|name, series| pinned.series.get(name) != Some(series));
            changes.toolchains.retain(|name, pins| pinned.toolchains.get(name) != Some(pins));
        }
        if changes == Pinned::default() {
            return Ok(());
        }
        if self.settings.locked {
            return Err(SettingsError(format!(
                "{} must change, and --locked forbids it",
                file.display()
            )));
        }
        // Another run may have added its own pins since this one read the file.
        let _turn = turn_at(self.store.folder(), "lock-file").await;
        let mut lock = Lock::read(file)?;
        lock.on(platform()).series.extend(changes.series);
        lock.on(platform()).toolchains.extend(changes.toolchains);
        if let Err(error) = lock.write(file) {
            let note = format!("this run's pins are not kept: {error}");
            self.events.send(Event::Note(note));
        }
        *guarded(&self.in_lock_file) = std::mem::take(lock.on(platform()));
        Ok(())
    }

    fn memory(&self, name: &str) -> PathBuf {
        self.store.folder().join(SOLVED).join(format!("{name}.{}.json", platform()))
    }

    fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.memory(name)).ok()?).ok()
    }

    /// What cannot be written down is only solved again.
    fn remember(&self, name: &str, value: &impl Serialize) {
        if let Ok(json) = serde_json::to_vec(value) {
            let _ = write_atomically(&self.memory(name), &json);
        }
    }
}
