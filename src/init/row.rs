//! A row of the matrix that is drafted, and how the settings of several files come down to one.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::{
    Findings, files,
    script::{Includes, TOOLKIT},
};
use crate::{
    cuda::{
        configuration::Configuration,
        options::{BuildOptions, Key, Value},
        systems::{System, command_line::Reading},
    },
    input::paths,
    toolchain::is_cuda_library,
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
    /// `root` holds all that it reaches by relative paths.
    Project {
        system: System,
        file: PathBuf,
        root: PathBuf,
    },
    Sources {
        name: String,
        main: Group,
        parts: Vec<Group>,
    },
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
        let mut located = |path: &String| match files::locate(path, folder) {
            _ if is_in_toolkit(path) => None,
            Some(found) => Some(found.display().to_string()).filter(|it| !is_in_toolkit(it)),
            None => {
                self.note(file, &format!("the include folder `{path}`: it is not on this machine"));
                None
            }
        };
        let include_dirs: IndexSet<_> =
            options.list(Key::IncludeDirs).iter().filter_map(&mut located).collect();
        replace(options, Key::IncludeDirs, Vec::from_iter(include_dirs));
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

    /// Adds a project whose own build system compiles with these commands. A file that is only a
    /// part of a project gives settings alone.
    pub fn add_project(
        &mut self,
        system: System,
        file: &Path,
        includes: &Includes,
        readings: Vec<Reading>,
    ) {
        let (folder, is_whole) = (files::folder_of(file), files::is_whole_project(file));
        let root = root_of(folder, includes, &readings);
        includes.unread.iter().for_each(|what| self.note(file, what));
        let readings: Vec<_> =
            readings.into_iter().map(|it| self.take_in(it, file, folder)).collect();
        let Some(first) = readings.first() else { return };
        let all_options = Vec::from_iter(readings.iter().map(|it| &it.configuration.options));
        let mut options = common(&all_options);
        let libraries: IndexSet<_> =
            all_options.iter().flat_map(|it| it.list(Key::Libraries)).collect();
        let is_kept = |name: &&String| !is_whole || is_cuda_library(name);
        replace(
            &mut options,
            Key::Libraries,
            libraries.into_iter().filter(is_kept).cloned().collect(),
        );
        options.remove(Key::Output);
        if is_whole {
            // A cell builds a copy of the project, which must not be led back to the original.
            let is_inside = |word: &str| word.contains(&*root.to_string_lossy());
            for key in [Key::IncludeDirs, Key::Flags, Key::HostFlags, Key::LinkFlags, Key::Defines]
            {
                let outside = without_paths(options.list(key), is_inside);
                replace(&mut options, key, outside);
            }
        }
        let archs = first.configuration.archs.clone();
        let differ = readings.iter().any(|it| it.configuration.archs != archs);
        if differ {
            self.note(file, "one arch list: its targets have several");
        }
        self.rows.push(Row {
            variant: None,
            configuration: Configuration { archs, options },
            doubts_archs: differ || readings.iter().any(|it| it.doubts_archs),
            probes: Vec::from_iter(is_whole.then(|| Probe::Project {
                system,
                file: file.to_owned(),
                root,
            })),
        });
    }
}

fn root_of(folder: &Path, includes: &Includes, readings: &[Reading]) -> PathBuf {
    let named = readings
        .iter()
        .flat_map(|it| it.configuration.options.list(Key::IncludeDirs).iter().chain(&it.sources));
    let climbed_to =
        named.filter(|path| path.contains("..")).filter_map(|path| files::locate(path, folder));
    let is_near = |path: &PathBuf| Path::new(&files::relative(path, folder)).is_relative();
    let reached = Vec::from_iter(climbed_to.chain(includes.files.iter().cloned()).filter(is_near));
    folder
        .ancestors()
        .find(|root| reached.iter().all(|it| it.starts_with(root)))
        .unwrap_or(folder)
        .to_owned()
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
fn without_paths(words: &[String], is_unwanted: impl Fn(&str) -> bool) -> Vec<String> {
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

fn replace(options: &mut BuildOptions, key: Key, list: Vec<String>) {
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
pub fn beyond(options: &BuildOptions, base: &BuildOptions) -> BuildOptions {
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
