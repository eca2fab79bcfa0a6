//! The private copy that a cell builds in. Its path is the same for every arch list and in every
//! run, because nvcc's output depends on it.
//!
//! The cell's own folder holds `home`, and below [`Project::HEADROOM`] `source` and `build`.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use walkdir::WalkDir;

use super::audit;
use crate::{
    build::{bundle::is_bundle, graph::Digest, portable::Portable},
    probe::{Project, survey},
    system,
};

pub const SOURCE: &str = "source";
pub const BUILD: &str = "build";
const HOME: &str = "home";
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

pub struct Copy {
    /// The cell's own folder.
    pub outer: PathBuf,
    /// Holds `source` and `build`. Commands run here.
    pub folder: PathBuf,
    /// The copy of the folder with the build file.
    project: PathBuf,
    stamps: HashMap<PathBuf, (u64, i64)>,
    /// The digest of the build files, unless they may ask for the GPUs at hand.
    pub build_files: Option<Digest>,
}

impl Copy {
    pub fn make(project: &Project, outer: &Path) -> io::Result<Self> {
        let folder = outer.join(Project::HEADROOM);
        let (mut stamps, mut build_files, mut says_native) = (HashMap::new(), Vec::new(), false);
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
                system::copy_as_writable(entry.path(), &copy)?;
                if is_compiled {
                    backdate(&copy)?;
                }
                if survey::is_build_file(&copy) {
                    let text = fs::read(&copy)?.to_ascii_lowercase();
                    let text = String::from_utf8_lossy(&text).replace("-march=native", "");
                    says_native |= text.contains("native");
                    build_files.push((copy.display().to_string(), Digest::of_file(&copy)?));
                }
                stamps.insert(copy.clone(), system::change_stamp(&fs::metadata(&copy)?));
            }
        }
        fs::create_dir(folder.join(BUILD))?;
        fs::create_dir(outer.join(HOME))?;
        let build_files = (!says_native).then(|| Digest::of_value(&build_files));
        let project = folder.join(place(project, project.folder()));
        Ok(Self { outer: outer.to_owned(), folder, project, stamps, build_files })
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
            if entry.file_type().is_file() && self.stamps.get(entry.path()) != Some(&stamp) {
                written.push(entry.into_path());
            }
        }
        Ok(written)
    }

    /// Keeps what tests may need in `place`. Hidden files stay out, as they may hold credentials.
    pub fn keep_in(&self, place: &Path) -> io::Result<()> {
        let is_needed = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            (!name.starts_with('.') || self.project.starts_with(entry.path()))
                && !["CMakeFiles", "CMakeCache.txt", "build.ninja"].contains(&&*name)
        };
        // Only a link that leads nowhere cannot be followed here.
        for entry in self.walk().follow_links(true).into_iter().filter_entry(is_needed).flatten() {
            let kept = place.join(entry.path().strip_prefix(&self.outer).unwrap_or(entry.path()));
            if entry.file_type().is_dir() {
                fs::create_dir(kept)?;
            } else if entry.file_type().is_file() {
                system::link_or_copy(&entry.path().canonicalize()?, &kept)?;
            }
        }
        Ok(())
    }
}

fn backdate(file: &Path) -> io::Result<()> {
    fs::File::open(file)?.set_modified(SystemTime::UNIX_EPOCH + LONG_AGO)
}
