//! Finds and opens build files.

use std::{
    fmt::Display,
    fs,
    path::{Component, Path, PathBuf},
};

use crate::input::InputError;

/// Large projects have compilation databases of a hundred megabytes.
const MAX_BYTES: u64 = 256 << 20;
const COMPILE_COMMANDS: &str = "compile_commands.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cmake,
    Qmake,
    Msbuild,
    Make,
    CompileCommands,
}

/// In the order in which they are tried: the endings of the files that are looked for and how
/// deep, and the endings of those that are only read when they are named.
const KINDS: &[(Kind, &[&str], usize, &[&str])] = &[
    (Kind::Cmake, &["cmakelists.txt"], 1, &[".cmake"]),
    (Kind::Qmake, &[".pro"], 1, &[".pri"]),
    (Kind::Make, &["makefile"], 1, &[".mk"]),
    (Kind::Msbuild, &[".vcxproj"], 3, &[".props"]),
    (Kind::CompileCommands, &[COMPILE_COMMANDS], 2, &[".json"]),
];

pub fn fault(path: &Path, message: impl Display) -> InputError {
    InputError(format!("{}: {message}", path.display()))
}

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Whether a build file can be built, and is not one that others include.
pub fn is_whole_project(file: &Path) -> bool {
    KINDS.iter().any(|(_, usual, ..)| has_ending(file, usual))
}

/// The build files of each kind that a folder has, or the one that `path` is. No list is empty.
pub fn build_files(path: &Path) -> Result<Vec<(Kind, Vec<PathBuf>)>, InputError> {
    if path.is_dir() {
        let found =
            KINDS.iter().map(|&(kind, endings, depth, _)| (kind, search(path, endings, depth)));
        return Ok(found.filter(|(_, files)| !files.is_empty()).collect());
    }
    let named = KINDS
        .iter()
        .find(|(_, usual, _, other)| has_ending(path, usual) || has_ending(path, other));
    let message =
        "not a folder, or a file of CMake, qmake, Make or MSBuild, or compile_commands.json";
    named.map(|&(kind, ..)| vec![(kind, vec![path.to_owned()])]).ok_or_else(|| fault(path, message))
}

pub fn compile_commands(folder: &Path) -> Option<PathBuf> {
    search(folder, &[COMPILE_COMMANDS], 2).into_iter().next()
}

pub fn has_cuda_sources(folder: &Path) -> bool {
    walk(folder, &[".cu"], usize::MAX).next().is_some()
}

/// The shallowest first.
fn search(folder: &Path, endings: &[&str], depth: usize) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(walk(folder, endings, depth));
    files.sort_by_key(|file| file.components().count());
    files
}

fn walk(folder: &Path, endings: &[&str], depth: usize) -> impl Iterator<Item = PathBuf> {
    let walk = walkdir::WalkDir::new(folder).min_depth(1).max_depth(depth).sort_by_file_name();
    let shown =
        walk.into_iter().filter_entry(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let paths = shown.flatten().map(|entry| entry.into_path());
    paths.filter(|path| has_ending(path, endings) && path.is_file())
}

/// Bytes that are not UTF-8 mostly stand in comments, so they are no fault here.
pub fn read(path: &Path) -> Result<String, InputError> {
    match fs::metadata(path).map_err(|error| fault(path, error))? {
        it if !it.is_file() => return Err(fault(path, "not a file")),
        it if it.len() > MAX_BYTES => {
            return Err(fault(
                path,
                format_args!("larger than the limit of {} MiB", MAX_BYTES >> 20),
            ));
        }
        _ => {}
    }
    let bytes = fs::read(path).map_err(|error| fault(path, error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// What a path leads to from `folder`, also where it has Windows' backslashes and free letter case.
pub fn locate(path: &str, folder: &Path) -> Option<PathBuf> {
    let step = |at: PathBuf, part: Component| match at.join(part) {
        next if next.exists() => Some(next),
        _ => {
            let mut entries = at.read_dir().ok()?.flatten();
            entries.find(|it| it.file_name().eq_ignore_ascii_case(part)).map(|it| it.path())
        }
    };
    let found =
        Path::new(&path.replace('\\', "/")).components().try_fold(folder.to_owned(), step)?;
    // A link to a source keeps its own name, which tells the language.
    match (found.is_file(), found.file_name()) {
        (true, Some(name)) => Some(folder_of(&found).canonicalize().ok()?.join(name)),
        _ => found.canonicalize().ok(),
    }
}

/// The same for a path whose last part may have wildcards.
pub fn locate_all(pattern: &str, folder: &Path) -> Vec<PathBuf> {
    let (parent, name) = pattern.rsplit_once(['\\', '/']).unwrap_or((".", pattern));
    let glob = globset::GlobBuilder::new(name).case_insensitive(true).build();
    let (Ok(glob), Some(parent), true) = (glob, locate(parent, folder), name.contains(['*', '?']))
    else {
        return Vec::from_iter(locate(pattern, folder));
    };
    let (glob, mut files) = (glob.compile_matcher(), search(&parent, &[""], 1));
    files.retain(|file| file.file_name().is_some_and(|name| glob.is_match(name)));
    files
}

/// A path as the matrix in `folder` names it. One that is far from there stays absolute.
pub fn relative(path: &Path, folder: &Path) -> String {
    let near = folder
        .ancestors()
        .take(4)
        .enumerate()
        .filter(|(up, it)| *up == 0 || it.components().count() > 2);
    let from_there = near.into_iter().find_map(|(up, start)| {
        Some(
            Path::new(&"../".repeat(up))
                .join(path.strip_prefix(start).ok()?)
                .components()
                .collect(),
        )
    });
    let text = from_there.unwrap_or_else(|| path.to_owned()).display().to_string();
    match text.starts_with(['~', ' ']) || text.is_empty() {
        true => format!("./{text}").trim_end_matches('/').to_owned(),
        false => text,
    }
}
