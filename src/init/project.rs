//! A project that its own build system builds: the row for it, and what its probe is told.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{
    Findings, files,
    row::{Probe, Row, common, replace, without_paths},
    script::Includes,
};
use crate::{
    cuda::{
        configuration::Configuration,
        options::{BuildOptions, Key},
        systems::{System, command_line::Reading},
    },
    toolchain::is_cuda_library,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    pub system: System,
    pub file: PathBuf,
    /// Holds all that it reaches by relative paths.
    pub root: PathBuf,
    pub args: Vec<String>,
    pub targets: Vec<String>,
    pub test: Option<String>,
}

impl Project {
    pub fn new(system: System, file: &Path) -> Self {
        let (args, targets, test) = Default::default();
        let (file, root) = (file.to_owned(), files::folder_of(file).to_owned());
        Self { system, file, root, args, targets, test }
    }
}

/// The names that a target which runs the tests goes by.
pub const TEST_TARGETS: [&str; 2] = ["check", "test"];

/// Whether a setting of this name turns CUDA on, as `GPU` and `GGML_CUDA` do.
pub fn is_cuda_switch(name: &str) -> bool {
    const OTHER_MEANINGS: &[&str] = &["DISABLE", "MULTI", "NO", "SKIP", "STATIC", "WITHOUT"];
    let name = name.to_uppercase();
    let mut words = name.rsplit('_');
    matches!(words.next(), Some("CUDA" | "GPU")) && words.all(|it| !OTHER_MEANINGS.contains(&it))
}

pub fn note_on_fixed_nvcc(path: &str) -> String {
    format!(
        "the compiler {path}: a cell's toolkit is elsewhere, so have the project take it from CUDA_PATH"
    )
}

impl Findings {
    /// Adds a project that compiles with these commands. A file that is only a part of a project
    /// gives settings alone.
    pub fn add_project(
        &mut self,
        mut project: Project,
        includes: &Includes,
        readings: Vec<Reading>,
    ) {
        let file = project.file.clone();
        let (folder, is_whole) = (files::folder_of(&file), files::is_whole_project(&file));
        project.root = root_of(folder, includes, &readings);
        includes.unread.iter().for_each(|what| self.note(&file, what));
        let readings =
            Vec::from_iter(readings.into_iter().map(|it| self.take_in(it, &file, folder)));
        let Some(first) = readings.first() else {
            self.unfollowed.get_or_insert(project);
            return;
        };
        let all_options = Vec::from_iter(readings.iter().map(|it| &it.configuration.options));
        let mut options = common(&all_options);
        let libraries: IndexSet<_> =
            all_options.iter().flat_map(|it| it.list(Key::Libraries)).collect();
        replace(&mut options, Key::Libraries, libraries.into_iter().cloned().collect());
        options.remove(Key::Output);
        if is_whole {
            keep_what_can_be_given_back(&mut options, &project);
        }
        let archs = first.configuration.archs.clone();
        let differ = readings.iter().any(|it| it.configuration.archs != archs);
        if differ {
            self.note(&file, "one arch list: its targets have several");
        }
        self.rows.push(Row {
            variant: None,
            configuration: Configuration { archs, options },
            doubts_archs: differ || readings.iter().any(|it| it.doubts_archs),
            probes: Vec::from_iter(is_whole.then_some(Probe::Project(project))),
        });
    }

    /// A project with CUDA sources is worth building, even if its commands could not be found.
    pub fn add_unfollowed(&mut self) -> Option<PathBuf> {
        let project = self.unfollowed.take().filter(|it| files::is_whole_project(&it.file))?;
        files::has_cuda_sources(files::folder_of(&project.file)).then(|| {
            let file = project.file.clone();
            self.note(&file, "its arch list and options: no command that compiles CUDA was found");
            let probes = vec![Probe::Project(project)];
            self.rows.push(Row { doubts_archs: true, probes, ..Row::default() });
            file
        })
    }
}

/// A cell gives its options to every target of the project, which also still applies its own.
fn keep_what_can_be_given_back(options: &mut BuildOptions, project: &Project) {
    // How its CUDA targets are linked need not suit the others.
    options.remove(Key::LinkFlags);
    options.remove(Key::ResolveDeviceSymbols);
    let libraries = options.list(Key::Libraries).iter().filter(|it| is_cuda_library(it));
    let libraries = libraries.cloned().collect();
    replace(options, Key::Libraries, libraries);
    // A cell builds a copy of the project, which must not be led back to the original.
    let is_inside = |word: &str| word.contains(&*project.root.to_string_lossy());
    for key in [Key::IncludeDirs, Key::Flags, Key::HostFlags, Key::Defines] {
        let outside = without_paths(options.list(key), is_inside);
        replace(options, key, outside);
    }
    if project.system != System::Cmake {
        // These would be skipped as `no-spelling`.
        let needs_quotes =
            |key: &Key| options.flags_of(*key).iter().any(|it| it.contains([' ', '"', '\'', '\\']));
        let quoted = Vec::from_iter(options.iter().map(|(key, _)| key).filter(needs_quotes));
        quoted.into_iter().chain([Key::Lto]).for_each(|key| options.remove(key));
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
