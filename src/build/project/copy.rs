//! The private copy that a cell builds in. Its path is the same for every arch list and in every
//! run, because nvcc's output depends on it.
//!
//! The cell's own folder holds `home`, and below [`Project::HEADROOM`] `source` and `build`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use walkdir::WalkDir;

use super::audit;
use crate::{
    build::{graph::Digest, portable::Portable},
    probe::{Project, survey},
    results::own::is_bundle,
    system,
};

pub const SOURCE: &str = "source";
pub const BUILD: &str = "build";
const HOME: &str = "home";
const NOT_KEPT: &[&str] = &["CMakeFiles", "CMakeCache.txt", "build.ninja"];
/// When an earlier build's files seem to have been made, so that none is newer than its sources.
const LONG_AGO: Duration = Duration::from_secs(24 * 60 * 60);

/// The folder of the user's that `source` stands for.
pub fn top(project: &Project) -> &Path {
    let holds_all = |folder: &&Path| project.copied.iter().all(|it| it.starts_with(folder));
    project.root.ancestors().skip(1).find(holds_all).unwrap_or(&project.root)
}

/// Where a path of the user's lies in the copy, from [`Copy::folder`].
pub fn place(project: &Project, path: &Path) -> PathBuf {
    Path::new(SOURCE).join(path.strip_prefix(top(project)).unwrap_or(path))
}

/// Shell commands that make the same copy.
pub fn commands(project: &Project, portable: &Portable) -> Vec<String> {
    let word = |path: &Path| portable.word(&path.to_string_lossy());
    let command = |path: &PathBuf| {
        let place = place(project, path);
        let parent = word(place.parent().unwrap_or(&place));
        format!("mkdir -p {parent} && cp -RL {} {parent}", word(path))
    };
    project.copied.iter().map(command).collect()
}

/// Where a file of the copy came from, and how it was before the build.
struct Original {
    path: PathBuf,
    stamp: (u64, i64),
    modified: SystemTime,
}

pub struct Copy {
    /// The cell's own folder.
    pub outer: PathBuf,
    /// Holds `source` and `build`. Commands run here.
    pub folder: PathBuf,
    /// The copy of the folder with the build file.
    project: PathBuf,
    originals: HashMap<PathBuf, Original>,
    /// The copies of `test_files`, and the folders above them.
    test_files: HashSet<PathBuf>,
    /// The digest of the build files, unless they may ask for the GPUs at hand.
    pub build_files: Option<Digest>,
}

impl Copy {
    pub fn make(project: &Project, outer: &Path) -> io::Result<Self> {
        let folder = outer.join(Project::HEADROOM);
        let (mut originals, mut test_files) = (HashMap::new(), HashSet::new());
        let (mut build_files, mut says_native) = (Vec::new(), false);
        for path in &project.copied {
            for entry in survey::entries(path)? {
                let copy = folder.join(place(project, entry.path()));
                if entry.file_type().is_dir() {
                    fs::create_dir_all(copy)?;
                    continue;
                } else if entry.depth() == 0 {
                    fs::create_dir_all(copy.parent().unwrap_or(&folder))?;
                }
                // A test must never run what an earlier build left behind.
                let is_compiled = audit::is_compiled(entry.path());
                if is_compiled && audit::is_gpu_program(entry.path()) || is_bundle(entry.path()) {
                    continue;
                }
                match system::copy_as_writable(entry.path(), &copy) {
                    // Such as the draft of this run's own results.
                    Err(_) if !entry.path().exists() => continue,
                    copied => copied?,
                };
                if project.is_test_file(entry.path()) {
                    test_files.extend(copy.ancestors().map(Path::to_owned));
                }
                if is_compiled {
                    backdate(&copy)?;
                }
                if survey::is_build_file(&copy) {
                    let text = fs::read(&copy)?.to_ascii_lowercase();
                    let text = String::from_utf8_lossy(&text).replace("-march=native", "");
                    says_native |= text.contains("native");
                    build_files.push((copy.display().to_string(), Digest::of_file(&copy)?));
                }
                let metadata = fs::metadata(&copy)?;
                let (stamp, modified) = (system::change_stamp(&metadata), metadata.modified()?);
                originals.insert(copy, Original { path: entry.into_path(), stamp, modified });
            }
        }
        fs::create_dir(folder.join(BUILD))?;
        fs::create_dir(outer.join(HOME))?;
        let build_files = (!says_native).then(|| Digest::of_value(&build_files));
        let project = folder.join(place(project, project.folder()));
        Ok(Self { outer: outer.to_owned(), folder, project, originals, test_files, build_files })
    }

    /// The build's `HOME` and `TMPDIR`.
    pub fn home(&self) -> PathBuf {
        self.outer.join(HOME)
    }

    /// Has make build a target again that came with the sources. Binaries and empty stamps go.
    /// Other files are only made old, so that what is downloaded once need not be again.
    pub fn expire(&self, target: &Path) -> io::Result<()> {
        let is_ours = |file: &PathBuf| file.starts_with(&self.outer) && file.is_file();
        let Some(file) = target.canonicalize().ok().filter(is_ours) else { return Ok(()) };
        if audit::is_compiled(&file) || fs::metadata(&file)?.len() == 0 {
            fs::remove_file(file)
        } else {
            backdate(&file)
        }
    }

    pub fn paths(&self) -> io::Result<HashSet<PathBuf>> {
        self.walk().into_iter().map(|entry| Ok(entry?.into_path())).collect()
    }

    pub fn remove_all_but(&self, kept: &HashSet<PathBuf>) -> io::Result<()> {
        for entry in self.walk().contents_first(true) {
            match entry? {
                entry if kept.contains(entry.path()) => {}
                entry if entry.file_type().is_dir() => fs::remove_dir(entry.path())?,
                entry => fs::remove_file(entry.path())?,
            }
        }
        Ok(())
    }

    /// All but `home`.
    fn walk(&self) -> WalkDir {
        let top = self.outer.join(Project::HEADROOM.split('/').next().unwrap_or_default());
        WalkDir::new(top).sort_by_file_name()
    }

    /// The files that the build wrote, but for the programs by which CMake tries the compilers.
    pub fn written(&self) -> io::Result<Vec<PathBuf>> {
        let is_trial = |path: &Path| {
            path.parent().is_some_and(|it| it.ends_with("CMakeFiles"))
                && path.extension().is_none_or(|it| it != "dir")
        };
        let mut written = Vec::new();
        for entry in self.walk().into_iter().filter_entry(|entry| !is_trial(entry.path())) {
            let entry = entry?;
            let stamp = system::change_stamp(&fs::symlink_metadata(entry.path())?);
            let is_original = self.originals.get(entry.path()).is_some_and(|it| it.stamp == stamp);
            if entry.file_type().is_file() && !is_original {
                written.push(entry.into_path());
            }
        }
        Ok(written)
    }

    /// Keeps what tests may need in `place`. Hidden files stay out, as they may hold credentials.
    /// Gives the kept files that came with the sources and are not `unignored`, with their originals.
    pub fn keep_in(
        &self,
        place: &Path,
        unignored: &HashSet<PathBuf>,
    ) -> io::Result<BTreeMap<PathBuf, &Path>> {
        let is_needed = |entry: &walkdir::DirEntry| {
            let own = entry.path().ancestors().take_while(|it| !self.project.starts_with(it));
            let mut names = own.filter_map(Path::file_name).map(|it| it.to_string_lossy());
            self.test_files.contains(entry.path())
                || !names.any(|name| name.starts_with('.') || NOT_KEPT.contains(&&*name))
        };
        let private = self.private_files(unignored)?;
        let mut ignored = BTreeMap::new();
        // Only a link that leads nowhere cannot be followed here.
        for entry in self.walk().follow_links(true).into_iter().filter_entry(is_needed).flatten() {
            let name = entry.path().strip_prefix(&self.outer).unwrap_or(entry.path());
            if entry.file_type().is_dir() {
                fs::create_dir(place.join(name))?;
            } else if entry.file_type().is_file() {
                let real = entry.path().canonicalize()?;
                system::link_or_copy(&real, &place.join(name))?;
                ignored.extend(private.get(&real).map(|&original| (name.to_owned(), original)));
            }
        }
        Ok(ignored)
    }

    /// By real path, the originals that git ignores, that no test asks for and that were not rebuilt.
    fn private_files(&self, unignored: &HashSet<PathBuf>) -> io::Result<HashMap<PathBuf, &Path>> {
        let mut private = HashMap::new();
        for (copy, original) in &self.originals {
            if !unignored.contains(&original.path)
                && !self.test_files.contains(copy)
                && let Ok(modified) = fs::metadata(copy).and_then(|it| it.modified())
                && [original.modified, SystemTime::UNIX_EPOCH + LONG_AGO].contains(&modified)
            {
                private.insert(copy.canonicalize()?, original.path.as_path());
            }
        }
        Ok(private)
    }
}

fn backdate(file: &Path) -> io::Result<()> {
    fs::File::open(file)?.set_modified(SystemTime::UNIX_EPOCH + LONG_AGO)
}
