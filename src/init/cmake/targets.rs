//! CMake's targets, and the configuration that each is compiled with.

use std::path::Path;

use indexmap::IndexMap;

use super::{Reader, condition::constant, syntax::generated};
use crate::{
    cuda::{
        options::{Compiler, Key, Kind, Value},
        systems::{
            cmake::{ARCHITECTURES, OWN_VARIABLES, flag_keys},
            command_line::{Reading, UNKNOWN},
        },
    },
    init::{
        logic::known,
        script::{Variables, unknown},
    },
};

/// Each target's properties.
pub type Targets = IndexMap<String, Variables>;

/// Commands that add to a property: of the folder's later targets, and of the one that they name.
const ADDERS: &[(&str, &str, &str)] = &[
    ("add_compile_options", "target_compile_options", "COMPILE_OPTIONS"),
    ("add_definitions", "", "COMPILE_OPTIONS"),
    ("add_compile_definitions", "target_compile_definitions", "COMPILE_DEFINITIONS"),
    ("include_directories", "target_include_directories", "INCLUDE_DIRECTORIES"),
    ("link_libraries", "target_link_libraries", "LINK_LIBRARIES"),
    ("", "target_compile_features", "COMPILE_FEATURES"),
    ("", "target_sources", "SOURCES"),
];

const KEYWORDS: &[&str] = &["PUBLIC", "PRIVATE", "INTERFACE", "SYSTEM", "BEFORE", "AFTER"];

/// Variables of flags, which count as they are at the end of a target's folder.
const FLAG_VARIABLES: &[&str] = &[
    "CMAKE_CUDA_FLAGS",
    "CUDA_NVCC_FLAGS",
    "CMAKE_CUDA_STANDARD_LIBRARIES",
    "CMAKE_EXE_LINKER_FLAGS",
];

/// Only the targets of the old FindCUDA have this, and they read none of CMake's CUDA variables.
const FIND_CUDA_OPTIONS: &str = "FindCUDA.OPTIONS";

/// The property that a variable gives its first value.
fn property_of(variable: &str) -> &str {
    variable.trim_start_matches("CMAKE_")
}

impl Reader {
    pub(super) fn describe_target(&mut self, command: &str, arguments: &[&str]) {
        let values = |words: &[&str]| {
            Vec::from_iter(words.iter().copied().filter(|it| !KEYWORDS.contains(it))).join(";")
        };
        match (command.trim_start_matches("cuda_"), arguments) {
            ("add_executable" | "add_library", [name, sources @ ..]) => {
                let mut properties = self.first_properties();
                let mut halves = sources.split(|it| *it == "OPTIONS");
                properties.set("SOURCES", &halves.next().unwrap_or_default().join(";"), Some(true));
                if command.starts_with("cuda_") {
                    let options = halves.next().unwrap_or_default();
                    let for_all = options.split(|it| ["DEBUG", "RELEASE"].contains(it)).next();
                    properties.set(
                        FIND_CUDA_OPTIONS,
                        &for_all.unwrap_or_default().join(" "),
                        Some(true),
                    );
                }
                self.targets.insert((*name).to_owned(), properties);
            }
            ("set_target_properties", _) => {
                let mut halves = arguments.split(|it| *it == "PROPERTIES");
                let (targets, pairs) =
                    (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
                pairs
                    .chunks_exact(2)
                    .for_each(|pair| self.set_property(targets, pair[0], pair[1], false));
            }
            ("set_property", ["TARGET", rest @ ..]) => {
                let mut halves = rest.split(|it| *it == "PROPERTY");
                if let (Some(targets), Some([name, list @ ..])) = (halves.next(), halves.next()) {
                    self.set_property(targets, name, &list.join(";"), targets.contains(&"APPEND"));
                }
            }
            (_, [first, rest @ ..]) => {
                match ADDERS.iter().find(|it| [it.0, it.1].contains(&command)) {
                    Some((of_folder, _, name)) if *of_folder == command => {
                        self.append(&format!("folder.{name}"), ";", &values(arguments));
                    }
                    Some((.., name)) => self.set_property(&[first], name, &values(rest), true),
                    None => {}
                }
            }
            _ => {}
        }
    }

    fn set_property(&mut self, targets: &[&str], name: &str, value: &str, appends: bool) {
        let is_live = self.branches.is_live();
        for target in targets {
            match self.targets.get_mut(*target) {
                Some(properties) if appends => properties.append(name, ";", value, is_live),
                Some(properties) => properties.set(name, value, is_live),
                None => {}
            }
        }
    }

    fn first_properties(&self) -> Variables {
        let own = OWN_VARIABLES.iter().map(|(_, names)| names[0]).chain([ARCHITECTURES]);
        let own = own.map(|name| (property_of(name), self.get(name)));
        let added = ADDERS.iter().map(|&(.., name)| (name, self.get(&format!("folder.{name}"))));
        let folder = [("SOURCE_DIR", self.source_folder().to_str())];
        let set = own.chain(added).chain(folder).filter_map(|(name, value)| Some((name, value?)));
        Variables::with(&Vec::from_iter(set))
    }

    fn with_flag_variables(&self, mut properties: Variables) -> Variables {
        for name in FLAG_VARIABLES {
            if properties.get(name).is_none() {
                properties.set(name, self.get(name).unwrap_or_default(), Some(true));
            }
        }
        properties
    }

    /// Ends the folder that has the targets from `first` on.
    pub(super) fn close_folder(&mut self, first: usize) {
        for index in first..self.targets.len() {
            self.targets[index] = self.with_flag_variables(self.targets[index].clone());
        }
    }

    fn targets_with(&self, is_wanted: fn(&str) -> bool) -> Vec<&Variables> {
        let has = |it: &&Variables| it.get("SOURCES").unwrap_or_default().split(';').any(is_wanted);
        self.targets.values().filter(has).collect()
    }

    fn cuda_targets(&self) -> Vec<&Variables> {
        self.targets_with(|source| source.trim_end_matches('>').ends_with(".cu"))
    }

    pub(super) fn has_cuda_target(&self) -> bool {
        !self.cuda_targets().is_empty()
    }

    /// One for each target that has CUDA sources. Failing that, for each that may have some.
    pub(super) fn readings(&self, is_whole: bool) -> Vec<Reading> {
        if is_whole && !self.mentions_cuda && !self.has_cuda_target() {
            return Vec::new();
        }
        let of_file = self.with_flag_variables(self.first_properties());
        let unknown = self.targets_with(|source| source.contains(UNKNOWN));
        let mut candidates = [self.cuda_targets(), unknown, vec![&of_file]].into_iter();
        let targets = candidates.find(|it| !it.is_empty()).unwrap_or_default();
        let is_clang = self.get("CMAKE_CUDA_COMPILER").is_some_and(|it| it.contains("clang"));
        let compiler = if is_clang { Compiler::Clang } else { Compiler::Nvcc };
        targets
            .into_iter()
            .map(|it| reading(it, compiler, is_whole && self.replaces_flags))
            .collect()
    }
}

fn reading(properties: &Variables, compiler: Compiler, replaces_flags: bool) -> Reading {
    let text = |name: &str| properties.get(name).unwrap_or_default();
    let list = |name: &str| {
        Vec::from_iter(
            generated(text(name)).split(';').filter(|it| !it.is_empty()).map(str::to_owned),
        )
    };
    let split = |line: &str| shlex::split(line).unwrap_or_else(|| vec![unknown(line)]);
    let of_find_cuda =
        [text("CUDA_NVCC_FLAGS"), text(FIND_CUDA_OPTIONS)].join(" ").replace(';', " ");
    let lines = [text("CMAKE_CUDA_FLAGS"), &of_find_cuda, text("CMAKE_CUDA_STANDARD_LIBRARIES")];
    let mut words = lines.map(|line| split(&line.replace("$$", "$"))).concat();
    words.extend(list("COMPILE_OPTIONS").iter().flat_map(|option| {
        match option.strip_prefix("SHELL:") {
            Some(line) => split(line),
            None => vec![option.clone()],
        }
    }));
    words.extend(list("COMPILE_DEFINITIONS").iter().map(|it| {
        format!(
            "-D{}",
            it.replacen("-D", "", usize::from(it.trim_start_matches(UNKNOWN).starts_with("-D")))
                .replace(',', "\\,")
        )
    }));
    let folder = Path::new(text("SOURCE_DIR"));
    let include_dirs = list("INCLUDE_DIRECTORIES").into_iter().filter(|it| known(it).is_some());
    words.extend(include_dirs.map(|it| format!("-I{}", folder.join(it).display())));
    let libraries = list("LINK_LIBRARIES");
    let libraries = libraries
        .iter()
        .filter_map(|it| it.strip_prefix("CUDA::"))
        .filter(|it| !it.starts_with("cudart"));
    words.extend(libraries.map(|name| format!("-l{}", name.trim_end_matches("_driver"))));

    let mut reading = Reading::of(compiler, &words);
    if replaces_flags {
        // A cell would miss its own spelling of these, and take the option for ignored.
        let options = &mut reading.configuration.options;
        let is_respelled = |key: &Key| !options.flags_of(*key).iter().all(|it| words.contains(it));
        for key in Vec::from_iter(flag_keys(options).filter(is_respelled)) {
            options.remove(key);
            let name = key.row().name;
            reading.unread.push(format!(
                "its `{name}`: it replaces CMAKE_CUDA_FLAGS, where a cell would give that"
            ));
        }
    }
    reading.sources =
        list("SOURCES").iter().map(|it| folder.join(it).display().to_string()).collect();
    split(text("CMAKE_EXE_LINKER_FLAGS"))
        .iter()
        .filter_map(|it| known(it))
        .for_each(|it| reading.set(Key::LinkFlags, it));
    if let Some(year) = list("COMPILE_FEATURES").iter().find_map(|it| it.strip_prefix("cuda_std_"))
    {
        read_property(&mut reading, Key::Std, "COMPILE_FEATURES", year);
    }
    for (key, names) in OWN_VARIABLES {
        read_property(&mut reading, *key, property_of(names[0]), text(property_of(names[0])));
    }
    match properties.get(FIND_CUDA_OPTIONS) {
        Some(_) => reading.doubts_archs |= reading.configuration.archs.is_left_to_project(),
        None => read_architectures(&mut reading, text(property_of(ARCHITECTURES))),
    }
    reading
}

fn read_property(reading: &mut Reading, key: Key, name: &str, value: &str) {
    let word = value.to_lowercase();
    match (key.row().kind, constant(value)) {
        _ if value.is_empty() => {}
        (Kind::Switch, Some(is_on)) => reading.configuration.options.add(key, Value::Switch(is_on)),
        (kind @ Kind::Choice(_), _) if kind.takes(&word) => reading.set(key, &word),
        _ if known(value).is_none() => {
            reading.unread.push(format!("{name}: it depends on what is only known in a build"))
        }
        _ => reading.unread.push(format!("`{value}` as {name}: no option stands for it")),
    }
}

fn read_architectures(reading: &mut Reading, list: &str) {
    let (certain, doubtful): (Vec<_>, Vec<_>) = list.split(';').partition(|it| known(it).is_some());
    if !doubtful.is_empty() {
        reading.unread.push(format!(
            "the archs `{}`: they depend on what is only known in a build",
            doubtful.join(";")
        ));
        reading.doubts_archs = true;
    }
    if constant(&certain.concat()) != Some(false) {
        reading.add_archs(&certain.join(";"));
    }
}
