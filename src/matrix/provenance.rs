//! What a run's record says of where its sources came from.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use sha2::{Digest, Sha256};

use super::Cell;
use crate::{
    cuda::options::{BuildOptions, Key},
    input::InputError,
    process::Process,
};

/// The commit, which is `None` outside a repository or without git, and whether tracked files may
/// differ from it.
pub async fn checkout(folder: &Path) -> (Option<String>, bool) {
    let (commit, changes) = tokio::join!(
        ask_git(folder, &["rev-parse", "--verify", "HEAD"]),
        ask_git(folder, &["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"])
    );
    // Where git gives no answer in time, the record must not call the checkout clean.
    let uncommitted = changes.map_or(commit.is_some(), |changes| !changes.is_empty());
    (commit, uncommitted)
}

async fn ask_git(folder: &Path, args: &[&str]) -> Option<String> {
    // git reads `safe.directory` from the user's configuration.
    let passed = ["PATH", "HOME", "XDG_CONFIG_HOME"].into_iter();
    let env = passed.filter_map(|name| Some((name, std::env::var_os(name)?)));
    let git = Process::new("git").args(args).env(env).folder(folder);
    let finished = git.run(Duration::from_secs(5)).await.ok()?;
    finished.succeeded().then(|| finished.stdout.trim().to_owned())
}

/// The SHA-256 of each source and its headers, by its path from the matrix's folder or under `built-in/`.
pub fn sources(
    cells: &[Cell],
    folder: &Path,
    built_in: &Path,
) -> Result<BTreeMap<String, String>, InputError> {
    let probes: BTreeMap<_, _> =
        cells.iter().map(|cell| (Arc::as_ptr(&cell.probe), &cell.probe)).collect();
    let of_parts = probes.values().flat_map(|probe| &probe.parts).flat_map(|part| &part.sources);
    let files: BTreeSet<_> =
        probes.values().flat_map(|probe| &probe.sources).chain(of_parts).collect();
    let options: BTreeMap<_, _> =
        cells.iter().map(|cell| (Arc::as_ptr(&cell.options), &*cell.options)).collect();
    let parts = probes.values().flat_map(|probe| &probe.parts);
    let include_dirs: BTreeSet<&Path> = options
        .into_values()
        .chain(parts.map(|part| &part.options))
        .flat_map(include_dirs)
        .collect();
    let name_of = |file: &Path| match file.strip_prefix(built_in) {
        Ok(rest) => Some(Path::new("built-in").join(rest)),
        // The way to the matrix's folder may lead through a link.
        Err(_) => file.strip_prefix(folder).ok().map(Path::to_owned).or_else(|| {
            let real = file.canonicalize().ok()?;
            real.strip_prefix(folder.canonicalize().ok()?).ok().map(Path::to_owned)
        }),
    };
    let mut seen: HashSet<PathBuf> = files.iter().flat_map(|file| file.canonicalize()).collect();
    let mut due: Vec<PathBuf> = files.into_iter().cloned().collect();
    let mut hashes = BTreeMap::new();
    while let Some(file) = due.pop() {
        let bytes = std::fs::read(&file)
            .map_err(|error| InputError(format!("{}: {error}", file.display())))?;
        for included in String::from_utf8_lossy(&bytes).lines().filter_map(included) {
            let folders = file.parent().into_iter().chain(include_dirs.iter().copied());
            let headers = folders.map(|folder| folder.join(included));
            let own = headers.filter(|header| name_of(header).is_some() && header.is_file());
            due.extend(own.filter(|header| header.canonicalize().is_ok_and(|it| seen.insert(it))));
        }
        let name = name_of(&file).unwrap_or(file);
        hashes.insert(name.display().to_string(), hex::encode(Sha256::digest(bytes)));
    }
    let projects = probes.values().filter_map(|probe| probe.project.as_ref());
    for project in projects {
        let name = project.root.strip_prefix(folder).unwrap_or(&project.root).join("**");
        hashes.insert(name.display().to_string(), project.hash.clone());
    }
    Ok(hashes)
}

fn include_dirs(options: &BuildOptions) -> impl Iterator<Item = &Path> {
    let flags = options.list(Key::Flags);
    let of_flags =
        flags.iter().enumerate().filter_map(|(at, flag)| match flag.strip_prefix("-I")? {
            "" => flags.get(at + 1).map(String::as_str),
            folder => Some(folder),
        });
    options.list(Key::IncludeDirs).iter().map(String::as_str).chain(of_flags).map(Path::new)
}

/// The name in an `#include` line, whatever condition it stands under.
fn included(line: &str) -> Option<&str> {
    let directive = line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix('#')?;
    let name = directive.trim_start().strip_prefix("include")?.trim_start();
    name.strip_prefix(['"', '<'])?.split(['"', '>']).next()
}
