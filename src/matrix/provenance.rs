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

const FOLDER_FLAGS: &[&str] =
    &["-I", "--include-path", "-isystem", "--system-include", "-iquote", "-idirafter"];
const HEADER_FLAGS: &[&str] = &["-include", "--pre-include", "-imacros"];
const HEADERS: &[&str] = &["h", "hh", "hpp", "hxx", "cuh", "inc", "inl", "ipp", "def"];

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
    let finished = Process::git(folder).args(args).run(Duration::from_secs(5)).await.ok()?;
    finished.succeeded().then(|| finished.stdout.trim().to_owned())
}

/// The SHA-256 of each source and its headers, by its path from the matrix's folder or under
/// `built-in/`, and of each project.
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
    let mut search = Search::default();
    options
        .into_values()
        .chain(parts.map(|part| &part.options))
        .for_each(|it| search.add_options(it));
    let name_of = |file: &Path| match file.strip_prefix(built_in) {
        Ok(rest) => Some(Path::new("built-in").join(rest)),
        // The way to the matrix's folder may lead through a link.
        Err(_) => file.strip_prefix(folder).ok().map(Path::to_owned).or_else(|| {
            let real = file.canonicalize().ok()?;
            real.strip_prefix(folder.canonicalize().ok()?).ok().map(Path::to_owned)
        }),
    };
    let mut hashes = BTreeMap::new();
    let mut seen: HashSet<PathBuf> = files.iter().flat_map(|file| file.canonicalize()).collect();
    let mut due: Vec<PathBuf> = files.into_iter().cloned().collect();
    while !due.is_empty() {
        for file in std::mem::take(&mut due) {
            let bytes = std::fs::read(&file)
                .map_err(|error| InputError(format!("{}: {error}", file.display())))?;
            search.add_text(&file, &String::from_utf8_lossy(&bytes));
            let name = name_of(&file).unwrap_or(file);
            hashes.insert(name.display().to_string(), hex::encode(Sha256::digest(bytes)));
        }
        let is_new = |header: &PathBuf| header.canonicalize().is_ok_and(|it| seen.insert(it));
        due.extend(search.take_candidates().into_iter().filter(|it| it.is_file()).filter(is_new));
    }
    for probe in probes.values() {
        if let Some(project) = &probe.project {
            let name = format!("the files of project {}", probe.name);
            let hash = project.fingerprint().map_err(|error| InputError(error.to_string()))?;
            hashes.insert(name, hash);
        }
    }
    Ok(hashes)
}

/// Finds the headers that sources may include, without a compiler. In doubt, a file counts.
#[derive(Default)]
struct Search {
    include_dirs: BTreeSet<PathBuf>,
    /// Names, each with the folder of the file that includes it.
    included: BTreeSet<(PathBuf, String)>,
    /// The file names in the values of macros.
    in_macros: BTreeSet<String>,
    /// The folders of the files that have `#include MACRO`.
    computing: BTreeSet<PathBuf>,
}

impl Search {
    fn add_options(&mut self, options: &BuildOptions) {
        self.include_dirs.extend(options.list(Key::IncludeDirs).iter().map(PathBuf::from));
        let flags = [Key::Flags, Key::HostFlags].into_iter().flat_map(|key| options.list(key));
        let mut flag = "";
        for word in flags.flat_map(|it| it.split([',', '='])) {
            let joined = FOLDER_FLAGS.iter().chain(HEADER_FLAGS).find(|it| word.starts_with(**it));
            if word.starts_with('-') {
                flag = joined.unwrap_or(&word);
            }
            let value = word.strip_prefix(flag).unwrap_or(word);
            if FOLDER_FLAGS.contains(&flag) {
                self.include_dirs
                    .extend(Some(value.into()).filter(|it: &PathBuf| it.is_absolute()));
            } else if HEADER_FLAGS.contains(&flag) {
                self.included.insert(("/".into(), value.to_owned()));
            } else {
                self.in_macros.extend(file_names(value));
            }
        }
        self.in_macros.extend(options.list(Key::Defines).iter().flat_map(|it| file_names(it)));
    }

    /// Each directive counts, whatever condition it stands under.
    fn add_text(&mut self, file: &Path, text: &str) {
        let folder = file.parent().unwrap_or(file);
        for line in text.lines() {
            let line = line.trim_start_matches(['\u{feff}', ' ', '\t']);
            let Some(directive) = line.strip_prefix('#').map(str::trim_start) else { continue };
            let operand =
                directive.strip_prefix("include").map(|it| it.trim_start_matches("_next"));
            match operand.map(|it| it.trim_start().strip_prefix(['"', '<'])) {
                Some(Some(rest)) => {
                    let name = rest.split(['"', '>']).next().unwrap_or(rest);
                    self.included.insert((folder.to_owned(), name.to_owned()));
                    continue;
                }
                Some(None) => drop(self.computing.insert(folder.to_owned())),
                None => {}
            }
            self.in_macros.extend(file_names(directive));
        }
    }

    fn take_candidates(&mut self) -> BTreeSet<PathBuf> {
        let mut candidates = BTreeSet::new();
        for folder in &self.computing {
            self.included.extend(self.in_macros.iter().map(|name| (folder.clone(), name.clone())));
            // A macro may also paste a name together.
            let beside = folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
            let is_header =
                |file: &PathBuf| HEADERS.iter().any(|it| file.extension() == Some(it.as_ref()));
            candidates.extend(beside.filter(is_header));
        }
        for (folder, name) in std::mem::take(&mut self.included) {
            candidates.extend(self.include_dirs.iter().chain([&folder]).map(|it| it.join(&name)));
        }
        candidates
    }
}

fn file_names(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|it: char| !it.is_alphanumeric() && !"_./+-".contains(it));
    words.filter(|word| word.contains('.')).map(str::to_owned)
}
