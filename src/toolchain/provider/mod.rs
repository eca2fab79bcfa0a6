//! From what cells want to toolchains that are ready to use.

mod forecast;
mod installed;
mod programs;
mod recipes;

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::PathBuf,
    sync::Arc,
};

pub use forecast::Download;
use futures::future::join_all;
use recipes::{host_recipe, libraries, recipes};

use super::{
    BROKEN, Host, HostSpec, Library, Settings, SettingsError, Toolchain, Toolkit, ToolkitSpec,
    UNAVAILABLE, Wanted,
    channel::Channel,
    library::Known,
    links,
    once::OncePer,
    pins::Pins,
    recipe::{Recipe, compiler_file, compiler_package},
    setback,
    store::Store,
    tool::Origin,
};
use crate::{
    cache::{FileHashes, HASHES, INDEXES, TOOLCHAINS, WORK},
    cuda::{
        status::Setback,
        version::{Family, Version},
    },
    event::Events,
};

pub struct Toolchains {
    events: Events,
    channel: Arc<Channel>,
    store: Arc<Store>,
    pins: Pins,
    scratch: PathBuf,
    /// The digests of tools and headers, which outlast the steps that were built with them.
    pub hashes: Arc<FileHashes>,
    toolchains: OncePer<Wanted, Arc<Toolchain>>,
    toolkits: OncePer<ToolkitSpec, Arc<Toolkit>>,
    hosts: OncePer<(HostSpec, bool), Arc<Host>>,
    libraries: OncePer<(ToolkitSpec, &'static str), Arc<Library>>,
}

impl Toolchains {
    /// Reads the lock file. The channel is left alone until something is missing.
    pub fn open(settings: Settings, events: Events) -> Result<Self, SettingsError> {
        let folder = settings.cache.join(TOOLCHAINS);
        // Prefixes have their path baked in, and a link may lead here from another cache.
        let real = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
        // A plan can do without the folder, and an install will say why it cannot be written.
        let folder = real.unwrap_or(folder);
        let channel = Arc::new(Channel::new(&settings, folder.join(INDEXES))?);
        let store = Arc::new(Store::new(folder.clone(), channel.clone(), events.clone()));
        let scratch = folder.join(WORK);
        let hashes = Arc::new(FileHashes::kept_in(folder.join(HASHES)));
        let pins = Pins::open(settings, events.clone(), channel.clone(), store.clone())?;
        let (toolchains, toolkits, hosts, libraries) = Default::default();
        Ok(Self {
            events,
            channel,
            store,
            pins,
            scratch,
            hashes,
            toolchains,
            toolkits,
            hosts,
            libraries,
        })
    }

    /// The single toolkits that `12.x` or `installed` stands for, each with its label. Any other
    /// value stands for itself.
    pub async fn expand_toolkits(
        &self,
        spec: &ToolkitSpec,
    ) -> Result<Vec<(String, ToolkitSpec)>, Setback> {
        match spec {
            ToolkitSpec::Series(_) => {
                let releases = self.pins.releases_of(spec).await?.into_iter();
                Ok(releases.map(|it| (it.to_string(), ToolkitSpec::Release(it))).collect())
            }
            ToolkitSpec::Installed => installed::toolkits(&self.events).await,
            _ => Ok(vec![(spec.to_string(), spec.clone())]),
        }
    }

    /// The host compilers that `installed` stands for, each with its label.
    pub async fn installed_hosts(&self) -> Result<Vec<(String, HostSpec)>, Setback> {
        installed::hosts().await
    }

    /// Every toolkit that is known to exist, oldest first.
    pub async fn published_toolkits(&self) -> Result<Vec<Version>, Setback> {
        self.pins.published_toolkits().await
    }

    /// Every version of a host compiler on the channel, oldest first.
    pub async fn host_releases(&self, family: Family) -> Result<Vec<Version>, Setback> {
        Ok(self.channel.versions(&compiler_package(family)).await?.into_iter().collect())
    }

    /// Pins all that is wanted, writes the lock, and says once what will be fetched. What cannot
    /// be had is left for [`Toolchains::get`] to report.
    pub async fn prepare(&self, wanted: &[Wanted]) -> Result<(), SettingsError> {
        let is_open =
            |spec: &&ToolkitSpec| matches!(spec, ToolkitSpec::Latest | ToolkitSpec::Series(_));
        let open: HashSet<_> = wanted.iter().map(|it| &it.toolkit).filter(is_open).collect();
        self.pins.check_locked(&[], &open.iter().map(|it| it.to_string()).collect::<Vec<_>>())?;
        let latest = match open.contains(&ToolkitSpec::Latest) {
            true => self.release(&ToolkitSpec::Latest).await.ok().flatten(),
            false => None,
        };
        let recipes = recipes(wanted, latest.as_ref());
        let bases = recipes.iter().filter_map(|recipe| recipe.extends.as_deref());
        let to_pin: Vec<Recipe> = recipes.iter().chain(bases).cloned().collect();
        self.pins.check_locked(&to_pin, &[])?;

        let pinning: Vec<_> = to_pin.iter().map(|recipe| self.pins.of(recipe)).collect();
        let pinned: BTreeMap<_, _> = (to_pin.iter().zip(join_all(pinning).await))
            .filter_map(|(recipe, pins)| Some((recipe.name.clone(), pins.ok()?.to_vec())))
            .collect();
        self.pins.write_lock(pinned.clone()).await?;
        let to_install = recipes.iter().filter_map(|it| Some((it, &pinned.get(&it.name)?[..])));
        self.store.announce(&to_install.collect::<Vec<_>>());
        Ok(())
    }

    /// Installs what is missing, once however many callers ask.
    pub async fn get(&self, wanted: &Wanted) -> Result<Arc<Toolchain>, Setback> {
        let assemble = || async {
            if let HostSpec::Windows(_) = wanted.host {
                return Err(not_on_windows(&wanted.host));
            }
            let libraries: Vec<_> =
                libraries(wanted).map(|it| self.library(&wanted.toolkit, it)).collect();
            // Not `try_join`: a failure of one would cancel installs that other cells wait for.
            let (toolkit, host, libraries) = tokio::join!(
                self.toolkit(&wanted.toolkit),
                self.host(&wanted.host, wanted.clang_compiles_device_code),
                join_all(libraries)
            );
            let (toolkit, host) = (toolkit?, host?);
            let libraries = libraries.into_iter().collect::<Result<Vec<_>, _>>()?;
            let classic_root = links::classic_root(&toolkit, &libraries, self.store.folder())?;
            Ok(Arc::new(Toolchain { toolkit, host, libraries, classic_root }))
        };
        self.toolchains.get(wanted, assemble).await
    }

    /// The version to install, or `None` for one of the machine's own.
    pub async fn release(&self, spec: &ToolkitSpec) -> Result<Option<Version>, Setback> {
        match spec {
            ToolkitSpec::Path(_) => Ok(None),
            ToolkitSpec::Release(version) => Ok(Some(version.clone())),
            ToolkitSpec::Latest => Ok(self.pins.releases_of(spec).await?.pop()),
            ToolkitSpec::Series(_) | ToolkitSpec::Installed => {
                Err(self.expand_toolkits(spec).await.err().unwrap_or_else(|| not_single(spec)))
            }
        }
    }

    pub async fn toolkit(&self, spec: &ToolkitSpec) -> Result<Arc<Toolkit>, Setback> {
        let provide = || async {
            if let ToolkitSpec::Path(path) = spec {
                return Toolkit::identify(path, Origin::Machine, &self.hashes).await.map(Arc::new);
            }
            let release = self.release(spec).await?.ok_or_else(|| not_single(spec))?;
            let recipe = Recipe::toolkit(&release);
            let pins = self.pins.of(&recipe).await?;
            let origin = Origin::Installed(&pins);
            let identify = |prefix: PathBuf| async move {
                Toolkit::identify(&prefix, origin, &self.hashes).await
            };
            let toolkit = self.store.install(&recipe, &pins, identify).await?;
            match toolkit.version.release() == release.release() {
                true => Ok(Arc::new(toolkit)),
                false => Err(mispinned(&recipe, &toolkit.version)),
            }
        };
        self.toolkits.get(spec, provide).await
    }

    pub async fn host(
        &self,
        spec: &HostSpec,
        compiles_device_code: bool,
    ) -> Result<Arc<Host>, Setback> {
        let recipe = host_recipe(spec, compiles_device_code);
        let key = (spec.clone(), recipe.as_ref().is_some_and(|it| it.extends.is_some()));
        let provide = || async {
            let host = match (spec, &recipe) {
                (HostSpec::Path(path), _) => {
                    Host::identify(path, Origin::Machine, &self.scratch, &self.hashes).await
                }
                (HostSpec::Package { family, version, .. }, Some(recipe)) => {
                    self.install_host(recipe, *family, version).await
                }
                (HostSpec::Windows(_), _) => Err(not_on_windows(spec)),
                _ => Err(self.installed_hosts().await.err().unwrap_or_else(|| not_single(spec))),
            };
            host.map(Arc::new)
        };
        self.hosts.get(&key, provide).await
    }

    async fn install_host(
        &self,
        recipe: &Recipe,
        family: Family,
        version: &Version,
    ) -> Result<Host, Setback> {
        let pins = self.pins.of(recipe).await?;
        let origin = Origin::Installed(&pins);
        let identify = |prefix: PathBuf| async move {
            let compiler = prefix.join(compiler_file(family));
            Host::identify(&compiler, origin, &self.scratch, &self.hashes).await
        };
        let host = self.store.install(recipe, &pins, identify).await?;
        match host.family == family && host.version.is_within(version) {
            true => Ok(host),
            false => Err(mispinned(recipe, &host.version)),
        }
    }

    async fn library(
        &self,
        toolkit: &ToolkitSpec,
        known: &'static Known,
    ) -> Result<Arc<Library>, Setback> {
        let provide = || async {
            let Some(release) = self.release(toolkit).await? else {
                return known
                    .on_machine(&*self.toolkit(toolkit).await?, self.store.folder())
                    .map(Arc::new);
            };
            let recipe = known.recipe(&release);
            let pins = self.pins.of(&recipe).await?;
            let identify = |prefix: PathBuf| async move {
                known
                    .under(std::slice::from_ref(&prefix))
                    .ok_or_else(|| known.missing_from(&prefix))
            };
            self.store.install(&recipe, &pins, identify).await.map(Arc::new)
        };
        self.libraries.get(&(toolkit.clone(), known.name), provide).await
    }
}

/// A lock that was edited or badly merged must not give one compiler's verdicts under another's name.
fn mispinned(recipe: &Recipe, found: &Version) -> Setback {
    let message = format!("the packages that are pinned as {} hold version {found}", recipe.name);
    setback(BROKEN, message, "Pin it anew with --update")
}

fn not_on_windows(host: &HostSpec) -> Setback {
    let message = format!("building on Windows is not supported yet, so `{host}` cannot be used");
    setback(UNAVAILABLE, message, "`cuprobe plan` predicts this host; to build, use gcc or clang")
}

fn not_single(spec: &impl std::fmt::Display) -> Setback {
    setback(UNAVAILABLE, format!("`{spec}` stands for several, and one is needed here"), "Name one")
}
