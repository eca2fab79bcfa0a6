//! A row of the matrix that is drafted, and how the settings of several files come down to one.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::{Findings, files, project::Project, script::TOOLKIT};
use crate::{
    cuda::{
        configuration::Configuration,
        options::{BuildOptions, Key, Value},
        systems::command_line::Reading,
    },
    input::paths,
};

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// `None` for `default`.
    pub variant: Option<String>,
    pub configuration: Configuration,
    /// The project chooses its archs in a way that could not be followed to the end.
    pub doubts_archs: bool,
    /// Empty where only settings were read, which the built-in probes then test.
    pub probes: Vec<Probe>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Project(Project),
    Sources { name: String, main: Group, parts: Vec<Group> },
}

/// Files that are compiled alike, with the options that they have beyond their row's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    pub files: Vec<PathBuf>,
    pub options: BuildOptions,
}

impl Findings {
    /// Notes what a reading left out, and makes its paths those of this machine.
    pub fn take_in(&mut self, mut reading: Reading, file: &Path, folder: &Path) -> Reading {
        reading.unread.drain(..).for_each(|what| self.note(file, &what));
        let options = &mut reading.configuration.options;
        let named = options.list(Key::IncludeDirs).iter();
        let include_dirs: IndexSet<_> =
            named.filter_map(|path| self.include_dir(path, file, folder)).collect();
        replace(options, Key::IncludeDirs, Vec::from_iter(include_dirs));
        let defines = IndexSet::<_>::from_iter(options.list(Key::Defines).to_vec());
        replace(options, Key::Defines, Vec::from_iter(defines));
        for key in [Key::Flags, Key::HostFlags, Key::LinkFlags] {
            let flags = without_paths(&paths::in_flags(options.list(key), folder), is_in_toolkit);
            replace(options, key, flags);
        }
        // CMake always gives this flag, which means nothing without others.
        if options.list(Key::Flags) == ["-forward-unknown-to-host-compiler"] {
            options.remove(Key::Flags);
        }
        reading
    }

    /// `None` for a folder of a toolkit, or one that is not there.
    fn include_dir(&mut self, path: &str, file: &Path, folder: &Path) -> Option<String> {
        let key = (path.to_owned(), folder.to_owned());
        if let Some(known) = self.include_dirs.get(&key) {
            return known.clone();
        }
        let found = match files::locate(path, folder) {
            _ if is_in_toolkit(path) => None,
            Some(found) => Some(found.display().to_string()).filter(|it| !is_in_toolkit(it)),
            None => {
                self.note(file, &format!("the include folder `{path}`: it is not on this machine"));
                None
            }
        };
        self.include_dirs.entry(key).or_insert(found).clone()
    }
}

/// A cell brings its own toolkit, whose headers and libraries no other's may hide.
fn is_in_toolkit(word: &str) -> bool {
    let path = word.find('/').map_or("", |start| &word[start..]);
    let usual = [TOOLKIT, "/usr/local/cuda", "/opt/cuda", "NVIDIA GPU Computing Toolkit"];
    let signs = ["cuda_runtime.h", "libcudart.so"];
    let has_sign = || {
        let folder = Path::new(path.trim_end_matches("/cccl").trim_end_matches("/stubs"));
        signs.iter().any(|file| folder.join(file).exists())
    };
    usual.iter().any(|root| word.contains(root)) || !path.is_empty() && has_sign()
}

/// Leaves out the words that name certain paths, each with the flag that it is the value of.
pub fn without_paths(words: &[String], is_unwanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut kept: Vec<String> = Vec::new();
    for word in words {
        if !is_unwanted(word) {
            kept.push(word.clone());
        } else if !word.starts_with('-') {
            kept.pop_if(|flag| {
                ["-L", "-isystem", "-include", "-Xlinker", "--system-include", "--pre-include"]
                    .contains(&&**flag)
            });
        }
    }
    kept
}

pub fn replace(options: &mut BuildOptions, key: Key, list: Vec<String>) {
    options.remove(key);
    if !list.is_empty() {
        options.add(key, Value::List(list));
    }
}

/// The items of these lists stand each for itself. Any other list is shared whole or not at all.
fn is_a_set(key: Key) -> bool {
    matches!(key, Key::Defines | Key::Libraries)
}

/// The options that all have.
pub fn common(all: &[&BuildOptions]) -> BuildOptions {
    let mut shared = BuildOptions::default();
    for (key, value) in all.first().into_iter().flat_map(|first| first.iter()) {
        if all.iter().all(|options| options.iter().any(|it| it == (key, value))) {
            shared.add(key, value.clone());
        } else if is_a_set(key) {
            let in_all =
                |item: &&String| all.iter().all(|options| options.list(key).contains(item));
            replace(&mut shared, key, all[0].list(key).iter().filter(in_all).cloned().collect());
        }
    }
    shared
}

/// What must be added to `base` to give `options`, which has all of it.
fn beyond(options: &BuildOptions, base: &BuildOptions) -> BuildOptions {
    let mut more = BuildOptions::default();
    for (key, value) in options.iter().filter(|own| base.iter().all(|it| it != *own)) {
        let is_new = |item: &&String| !base.list(key).contains(item);
        match value {
            Value::List(list) if is_a_set(key) => {
                replace(&mut more, key, list.iter().filter(is_new).cloned().collect())
            }
            _ => more.add(key, value.clone()),
        }
    }
    more
}

/// The options that all files have, and the files by what they have beyond that.
pub fn group(files: &[(PathBuf, BuildOptions)]) -> (BuildOptions, Vec<Group>) {
    let mut shared = common(&Vec::from_iter(files.iter().map(|(_, options)| options)));
    // What is built belongs to the files, so that the variant also serves other probes.
    shared.remove(Key::Output);
    let mut groups: IndexMap<BuildOptions, IndexSet<PathBuf>> = IndexMap::new();
    for (file, options) in files {
        groups.entry(beyond(options, &shared)).or_default().insert(file.clone());
    }
    let groups =
        groups.into_iter().map(|(options, files)| Group { files: Vec::from_iter(files), options });
    (shared, groups.collect())
}

/// `wanted`, or that with a number if it is `taken`.
pub fn fresh_name(wanted: &str, taken: &mut IndexSet<String>) -> String {
    let is_safe = |it: char| it.is_alphanumeric() || "_-.".contains(it);
    let wanted = if wanted.is_empty() {
        "unnamed".to_owned()
    } else {
        wanted.replace(|it| !is_safe(it), "-")
    };
    let numbered = (2..).map(|number| format!("{wanted}-{number}"));
    let mut names = [wanted.clone()].into_iter().chain(numbered);
    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
}
