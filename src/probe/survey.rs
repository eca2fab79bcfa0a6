//! The files that make up a project, and what they show it to need.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::bytes::Regex;
use walkdir::{DirEntry, WalkDir};

use super::Project;
use crate::results::own::is_report_file;

const MOST_FILES: usize = 200_000;
const LARGEST_TEXT: u64 = 1 << 20;

const NOT_COPIED: &[&str] = &[".git", ".hg", ".svn", "CMakeCache.txt", "CMakeFiles"];
/// A folder with one of these is a build tree or a cache.
const SIGNS_OF_OUTPUT: &[&str] = &["CMakeCache.txt", "CACHEDIR.TAG"];

/// From a project near the top of the file system, `../../lib` leads to these by accident.
const SYSTEM_FOLDERS: &[&str] =
    &["/bin", "/etc", "/lib", "/lib64", "/usr/bin", "/usr/include", "/usr/lib", "/usr/lib64"];

const BUILD_FILES: &[&str] =
    &["CMakeLists.txt", "Makefile", "makefile", "GNUmakefile", "cmake", "mk", "pro", "pri"];
const SOURCES: &[&str] = &["cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hpp"];

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?m-u){text}")).expect("the patterns here are fixed")
}

/// What a build file and a source say of the libraries that NVIDIA's installer would bring.
static LIBRARY: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let names = "cublas|cufft|curand|cusolver|cusparse|nvrtc|nvJitLink|nvml|nvidia-ml|nvtx3|cuda_profiler_api";
    [
        pattern(&format!(r"^[^#\n]*?(?:-l|CUDA::)(cuda)(?:_driver)?\b|(?:-l|::|[\s(])({names})")),
        pattern(&format!(r#"^\s*#\s*include\s*[<"]({names})[\w/]*\.h"#)),
    ]
});
/// How a build file and a source name what lies outside their folder.
static UPWARD_PATH: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let path = r"((?:\.\./)+[\w+-][\w.+/-]*)";
    [pattern(path), pattern(&format!(r#"^\s*#\s*include\s*"{path}"#))]
});

pub(super) fn is_of(kinds: &[&str], file: &Path) -> bool {
    let names = [file.file_name(), file.extension()].into_iter().flatten();
    names.filter_map(|name| name.to_str()).any(|name| kinds.contains(&name))
}

pub fn is_build_file(file: &Path) -> bool {
    is_of(BUILD_FILES, file)
}

pub(super) fn is_code(file: &Path) -> bool {
    is_of(SOURCES, file) || is_build_file(file)
}

/// Of a report folder only cuprobe's own files count, since `--out` may name a folder of the user's.
fn is_output(entry: &DirEntry) -> bool {
    let holds = |name: &&str| entry.path().join(name).is_file();
    NOT_COPIED.iter().any(|name| entry.file_name() == *name)
        || entry.file_type().is_dir()
            && SIGNS_OF_OUTPUT.iter().any(holds)
            && !holds(&"CMakeLists.txt")
        || entry.file_type().is_file() && is_report_file(entry.path())
}

/// The files and folders at and below `path`, through links.
pub fn entries(path: &Path) -> io::Result<Vec<DirEntry>> {
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let mut entries = Vec::new();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_output(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() || entry.file_type().is_dir() => {
                entries.push(entry)
            }
            // A link that leads nowhere, or round in a circle, has nothing to copy.
            Err(error)
                if error.io_error().is_some_and(|it| it.kind() != io::ErrorKind::NotFound) =>
            {
                return Err(io::Error::other(error));
            }
            _ => {}
        }
        if entries.len() > MOST_FILES {
            let path = path.display();
            return Err(io::Error::other(format!(
                "{path} has more than the limit of {MOST_FILES} files"
            )));
        }
    }
    Ok(entries)
}

impl Project {
    /// Finds its libraries, and what it reaches outside its root with `../`.
    pub(super) fn survey(&mut self) -> io::Result<()> {
        let (mut pending, mut copied) = (vec![self.root.clone()], Vec::<PathBuf>::new());
        let mut unmet = self.test_files.clone();
        while let Some(path) = pending.pop() {
            if copied.iter().any(|it| path.starts_with(it)) {
                continue;
            }
            copied.retain(|it| !it.starts_with(&path));
            copied.push(path.clone());
            for file in entries(&path)?.iter().filter(|it| it.file_type().is_file()) {
                unmet.retain(|named| !is_at_or_below(file.path(), named));
                let is_source = is_of(SOURCES, file.path());
                if !is_code(file.path()) || file.metadata()?.len() > LARGEST_TEXT {
                    continue;
                }
                let text = fs::read(file.path())?;
                // Shared headers name libraries that only some of their users need.
                if file.path().starts_with(self.folder()) {
                    let named = captured(&LIBRARY[usize::from(is_source)], &text);
                    self.libraries.extend(named.iter().map(|it| it.replace("nvml", "nvidia-ml")));
                }
                for named in captured(&UPWARD_PATH[usize::from(is_source)], &text) {
                    let path = file.path().with_file_name(named).canonicalize().ok();
                    // A header's neighbours are found without a path.
                    let path = path.and_then(|it| match it.parent() {
                        Some(parent) if is_source && !self.root.starts_with(parent) => {
                            Some(parent.to_owned())
                        }
                        _ => Some(it).filter(|it| !self.root.starts_with(it)),
                    });
                    pending.extend(path.filter(|it| !self.strays_into_the_system(it)));
                }
            }
        }
        self.copied = copied;
        unmet.first().map_or(Ok(()), |named| {
            Err(io::Error::other(format!(
                "`test_files` names {}, which holds no file of the project: name a `root` that holds both",
                named.display()
            )))
        })
    }

    pub fn is_test_file(&self, file: &Path) -> bool {
        self.test_files.iter().any(|named| is_at_or_below(file, named))
    }

    fn strays_into_the_system(&self, path: &Path) -> bool {
        SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it) && !self.root.starts_with(it))
    }
}

fn is_at_or_below(file: &Path, real: &Path) -> bool {
    file.ancestors().any(|it| it.canonicalize().is_ok_and(|it| it == real))
}

fn captured(pattern: &Regex, text: &[u8]) -> BTreeSet<String> {
    let groups = pattern.captures_iter(text).filter_map(|it| it.iter().skip(1).flatten().next());
    groups.map(|group| String::from_utf8_lossy(group.as_bytes()).into_owned()).collect()
}
