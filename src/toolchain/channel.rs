//! conda-forge or a mirror of it: what it has, what goes together, and the files themselves.
//! It is the only module that uses the network, and it is opened only when something is missing.

use std::{
    collections::{BTreeSet, HashSet},
    error::Error,
    io,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use rattler::package_cache::{CacheReporter, PackageCache};
use rattler_conda_types::{
    GenericVirtualPackage, MatchSpec, PackageRecord, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_networking::{LazyClient, retry_policies::default_retry_policy};
use rattler_repodata_gateway::{Gateway, RepoData};
use rattler_solve::{SolverImpl, SolverTask, resolvo::Solver};
use regex::Regex;
use tokio::sync::OnceCell;

use super::{
    DOWNLOAD_FAILED, Settings, SettingsError, UNAVAILABLE,
    address::Address,
    in_background,
    lock::{CHANNEL, Pin},
    recipe::{CUDA_RELEASE, Recipe, package_of, platform},
    setback,
};
use crate::cuda::{status::Setback, version::Version};

pub struct Channel {
    address: Address,
    offline: bool,
    index_cache: PathBuf,
    connection: OnceCell<Result<Connection, Setback>>,
    /// Loading the index is slow, and so is failing to: either happens once.
    index_loaded: OnceCell<Result<(), Setback>>,
}

struct Connection {
    client: LazyClient,
    channel: rattler_conda_types::Channel,
    gateway: Gateway,
}

/// Why packages do not go together, in the solver's words.
pub struct Unsolvable(pub String);

impl Channel {
    pub fn new(settings: &Settings, index_cache: PathBuf) -> Result<Self, SettingsError> {
        let address = Address::of(settings.channel.as_deref())?;
        let (connection, index_loaded) = Default::default();
        Ok(Self { address, offline: settings.offline, index_cache, connection, index_loaded })
    }

    pub fn is_offline(&self) -> bool {
        self.offline
    }

    /// `what` names the thing for which the channel is needed.
    pub fn require_online(&self, what: &str) -> Result<(), Setback> {
        if self.offline { Err(not_in_cache(what)) } else { Ok(()) }
    }

    async fn connection(&self) -> Result<&Connection, Setback> {
        let connect = || async {
            let client = self.address.client().map_err(|error| self.failure("fetch", &*error))?;
            let gateway = Gateway::builder()
                .with_client(client.clone())
                .with_cache_dir(&self.index_cache)
                .with_package_cache(PackageCache::new(&self.index_cache))
                .finish();
            let channel = rattler_conda_types::Channel::from_url(self.address.alias());
            Ok(Connection { client, channel, gateway })
        };
        self.connection.get_or_init(connect).await.as_ref().map_err(Clone::clone)
    }

    async fn records(&self, specs: &[String], recursive: bool) -> Result<Vec<RepoData>, Setback> {
        if self.offline {
            let message = "this needs the channel's index, which --offline forbids reading";
            return Err(setback(UNAVAILABLE, message.to_owned(), "Run it without --offline"));
        }
        let Connection { channel, gateway, .. } = self.connection().await?;
        let query = |specs: Vec<MatchSpec>, recursive| async move {
            let query = gateway.query([channel.clone()], [platform(), Subdir::NoArch], specs);
            let output = query.recursive(recursive).execute().await;
            output.map(|it| it.repodata).map_err(|error| self.failure("read the index", &error))
        };
        let first = match_specs(&[CUDA_RELEASE.to_owned()])?;
        self.index_loaded
            .get_or_init(|| async { query(first, false).await.map(drop) })
            .await
            .clone()?;
        query(match_specs(specs)?, recursive).await
    }

    pub async fn versions(&self, package: &str) -> Result<BTreeSet<Version>, Setback> {
        let found = self.records(&[package.to_owned()], false).await?;
        let records = found.iter().flat_map(RepoData::iter);
        Ok(records.filter_map(|it| it.package_record.version.to_string().parse().ok()).collect())
    }

    /// The newest packages that meet `specs`, less those that `recipe` does without.
    pub async fn solve(
        &self,
        recipe: &Recipe,
        specs: &[String],
    ) -> Result<Result<Vec<Pin>, Unsolvable>, Setback> {
        let available = self.records(specs, true).await?;
        let wanted = match_specs(specs)?;
        // Without these the solver silently takes older builds.
        let virtual_packages = [("__glibc", &*recipe.glibc), ("__linux", "4.18"), ("__unix", "0")]
            .into_iter()
            .filter_map(|(name, version)| {
                Some(GenericVirtualPackage {
                    name: name.parse().ok()?,
                    version: version.parse().ok()?,
                    build_string: "0".parse().ok()?,
                })
            })
            .collect();
        let solved = in_background(move || {
            let task = SolverTask::from_iter(available.iter().map(RepoData::iter));
            Solver.solve(SolverTask { specs: wanted, virtual_packages, ..task })
        });
        Ok(match solved.await {
            Ok(solution) => needed(&solution.records, specs, recipe.without).map(pin).collect(),
            Err(error) => Err(Unsolvable(error.to_string())),
        })
    }

    /// Unpacks a package of `recipe` into `cache`, unless it is there and whole. Its SHA-256 is
    /// checked.
    pub async fn fetch(
        &self,
        recipe: &Recipe,
        pin: &Pin,
        record: &PackageRecord,
        cache: &PackageCache,
        progress: Arc<dyn CacheReporter>,
    ) -> Result<(), Setback> {
        if self.offline {
            let refuse = |_| async { Err(io::Error::from(io::ErrorKind::NotFound)) };
            let found = cache.get_or_fetch(record, refuse, None).await;
            return found.map(drop).map_err(|_| not_in_cache(&recipe.name));
        }
        let Connection { client, channel, .. } = self.connection().await?;
        let failed = |error: &dyn Error| self.failure(&format!("fetch {}", pin.file), error);
        let path = format!("{}/{}", pin.platform, pin.file);
        let url = channel.base_url.url().join(&path).map_err(|error| failed(&error))?;
        let fetched = if url.scheme() == "file" {
            let file = url.to_file_path().unwrap_or_default();
            cache.get_or_fetch_from_path(&file, Some(record), Some(progress)).await
        } else {
            let (client, retry) = (client.clone(), default_retry_policy());
            cache
                .get_or_fetch_from_url_with_retry(record, url, client, retry, Some(progress), None)
                .await
        };
        fetched.map(drop).map_err(|error| failed(&error))
    }

    fn failure(&self, task: &str, error: &dyn Error) -> Setback {
        setback(
            DOWNLOAD_FAILED,
            format!("cannot {task} from {}: {}", self.address.name(), root_cause(error)),
            "Check the network, the mirror (--channel) and the room on the disk. If the channel \
             no longer has a pinned file, --update pins another",
        )
    }
}

fn not_in_cache(what: &str) -> Setback {
    let message = format!("{what} is not in the cache, and --offline forbids fetching it");
    setback(UNAVAILABLE, message, "Run once without --offline")
}

/// The innermost error, without URLs: a token can hide in any part of one.
pub fn root_cause(error: &dyn Error) -> String {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"https?://[^\s)]+").expect("a valid pattern"));
    // A server may echo the request in the words after its status.
    static STATUS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"HTTP status \w+ error \((\d{3})").expect("a valid pattern"));
    let mut innermost = error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    let text = innermost.to_string();
    match STATUS.captures(&text).and_then(|it| it[1].parse::<reqwest::StatusCode>().ok()) {
        Some(status) => format!("the server answered {status}"),
        None => URL.replace_all(&text, "<channel>").into_owned(),
    }
}

fn match_specs(specs: &[String]) -> Result<Vec<MatchSpec>, Setback> {
    let parse = |spec: &String| {
        MatchSpec::from_str(spec, ParseStrictness::Lenient).map_err(|error| {
            setback(
                UNAVAILABLE,
                format!("`{spec}` names no package: {error}"),
                "Check its spelling",
            )
        })
    };
    specs.iter().map(parse).collect()
}

/// What `specs` reach without passing through a package in `without`, sorted by name.
fn needed<'a>(
    records: &'a [RepoDataRecord],
    specs: &'a [String],
    without: &[&str],
) -> impl Iterator<Item = &'a RepoDataRecord> {
    let mut pending: Vec<&str> = specs.iter().map(|spec| package_of(spec)).collect();
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    while let Some(name) = pending.pop() {
        let record = records.iter().find(|it| it.package_record.name.as_normalized() == name);
        let is_wanted = seen.insert(name) && !without.iter().any(|start| name.starts_with(start));
        if let Some(record) = record.filter(|_| is_wanted) {
            pending.extend(record.package_record.depends.iter().map(|spec| package_of(spec)));
            kept.push(record);
        }
    }
    kept.sort_by_key(|record| record.package_record.name.as_normalized());
    kept.into_iter()
}

fn pin(record: &RepoDataRecord) -> Result<Pin, Unsolvable> {
    let pin = Pin {
        channel: CHANNEL.to_owned(),
        platform: record.package_record.subdir.clone(),
        file: record.identifier.to_file_name(),
        sha256: record.package_record.sha256.map(hex::encode).unwrap_or_default(),
        bytes: record.package_record.size.unwrap_or(0),
    };
    match pin.archive() {
        Some(_) => Ok(pin),
        None => Err(Unsolvable(format!("{} has no SHA-256, or an odd name", pin.file))),
    }
}
