//! Follows a CMake project's scripts as far as they can be followed without running anything.

mod computed;
mod condition;
mod syntax;
mod targets;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    rc::Rc,
};

use syntax::Command;
use targets::Targets;

use super::{
    Findings, files,
    logic::{Branches, Word, known},
    project::{Project, is_cuda_switch},
    script::{Budget, Includes, TOOLKIT, Variables, unknown},
};
use crate::{
    cuda::systems::{System, cmake::flag_keys},
    input::InputError,
};

/// What a fresh build on Linux has. Any other variable is unknown until it is set.
const GIVEN: &[(&str, &str)] = &[
    ("UNIX", "1"),
    ("LINUX", "1"),
    ("CMAKE_SYSTEM_NAME", "Linux"),
    ("WIN32", ""),
    ("MSVC", ""),
    ("MINGW", ""),
    ("APPLE", ""),
    ("ANDROID", ""),
    ("CMAKE_CROSSCOMPILING", ""),
    ("CMAKE_BUILD_TYPE", ""),
    ("CMAKE_CUDA_COMPILER", "nvcc"),
    ("CMAKE_CUDA_COMPILER_ID", "NVIDIA"),
    ("CUDA_FOUND", "1"),
    ("CUDAToolkit_FOUND", "1"),
    ("CUDAToolkit_INCLUDE_DIRS", TOOLKIT),
    ("CUDA_INCLUDE_DIRS", TOOLKIT),
    ("CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES", TOOLKIT),
];

/// Variables that are known to be unset at first.
const UNSET_AT_FIRST: &[&str] = &[
    "CMAKE_CUDA_ARCHITECTURES",
    "CMAKE_CUDA_FLAGS",
    "CMAKE_CUDA_STANDARD",
    "CMAKE_MODULE_PATH",
    "CUDA_NVCC_FLAGS",
];

const SOURCE_DIR: &str = "CMAKE_CURRENT_SOURCE_DIR";
const LIST_DIR: &str = "CMAKE_CURRENT_LIST_DIR";

struct Function {
    parameters: Vec<String>,
    body: Vec<Command>,
    is_macro: bool,
}

#[derive(Default)]
struct Reader {
    /// The innermost last. There is always one.
    scopes: Vec<Variables>,
    cache: Variables,
    functions: HashMap<String, Rc<Function>>,
    branches: Branches,
    is_returning: bool,
    mentions_cuda: bool,
    /// It hands `CMAKE_CUDA_FLAGS` on in its own way, which may not survive more flags in there.
    reuses_flags: bool,
    /// It sets `CMAKE_CUDA_FLAGS` anew, so that a cell's flags in there are lost.
    replaces_flags: bool,
    /// Settings that would turn CUDA on, each a name and a value.
    cuda_switches: Vec<(String, String)>,
    /// The arguments of commands that are not followed, in capitals: any may name an output.
    maybe_set: HashSet<String>,
    budget: Budget,
    targets: Targets,
    includes: Includes,
}

pub fn read(file: &Path, findings: &mut Findings) -> Result<(), InputError> {
    let mut project = Project::new(System::Cmake, file);
    let mut reader = Reader::of(file, None)?;
    // Where there are both, `GPU` often means another API.
    let switch = reader.cuda_switches.iter().min_by_key(|it| it.0.to_uppercase().ends_with("GPU"));
    if let Some((name, value)) = switch.filter(|_| !reader.has_cuda_target()).cloned() {
        reader = Reader::of(file, Some((&name, &value)))?;
        project.args.push(format!("-D{name}={value}"));
    }
    let is_whole = files::is_whole_project(file);
    let readings = reader.readings(is_whole);
    if is_whole && !readings.is_empty() && project.args.is_empty() && !reader.has_cuda_target() {
        findings.note(
            file,
            "its targets with .cu files: if a setting turns them on, give it under `args`",
        );
    }
    findings.add_project(project, &reader.includes, readings);
    if let Some(row) = findings.rows.last_mut().filter(|_| reader.reuses_flags) {
        let options = &mut row.configuration.options;
        let keys = Vec::from_iter(flag_keys(options));
        keys.iter().for_each(|&key| options.remove(key));
        let names = Vec::from_iter(keys.iter().map(|key| key.row().name)).join(", ");
        let why = "it pastes CMAKE_CUDA_FLAGS into its own options, where more may break it";
        findings.note(file, &format!("its flags ({names}): {why}"));
    }
    Ok(())
}

impl Reader {
    fn of(file: &Path, setting: Option<(&str, &str)>) -> Result<Self, InputError> {
        let commands = syntax::parse(&files::read(file)?).map_err(|line| {
            let shown = file.display();
            InputError(format!("{shown}:{line}: this is no CMake command, or it does not end"))
        })?;
        let cache = Variables::with(&[GIVEN, setting.as_slice()].concat());
        let mut reader = Self { scopes: vec![Variables::default()], cache, ..Self::default() };
        let folder = files::folder_of(file).to_string_lossy();
        for name in ["CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR", SOURCE_DIR, LIST_DIR] {
            reader.set(name, &folder);
        }
        reader.run(&commands);
        reader.budget.check(file)?;
        reader.close_folder(0);
        Ok(reader)
    }

    fn get(&self, name: &str) -> Option<&str> {
        let unset = || UNSET_AT_FIRST.contains(&name).then_some("");
        self.scopes.last()?.get(name).or_else(|| self.cache.get(name)).or_else(unset)
    }

    fn set(&mut self, name: &str, value: &str) {
        self.set_above(0, name, value);
    }

    fn set_above(&mut self, levels: usize, name: &str, value: &str) {
        let (is_live, cached) = (self.branches.is_live(), self.cache.get(name));
        if let Some(scope) = self.scopes.iter_mut().rev().nth(levels) {
            if let Some(cached) = cached.filter(|_| scope.get(name).is_none()) {
                scope.set(name, cached, Some(true));
            }
            scope.set(name, value, is_live);
        }
    }

    fn append(&mut self, name: &str, separator: &str, more: &str) {
        match self.get(name).unwrap_or_default() {
            "" => self.set(name, more),
            old => self.set(name, &format!("{old}{separator}{more}")),
        }
    }

    /// A word without quotes gives one word for each item of its list.
    fn expand(&self, words: &[Word]) -> Vec<Word> {
        let value_of =
            |name: &str| self.get(name).filter(|it| self.budget.spend(it.len())).map(str::to_owned);
        let expand = |word: &Word| match syntax::expand(&word.text, &value_of) {
            text if word.is_quoted => vec![Word { text, is_quoted: true }],
            list => list
                .split(';')
                .filter(|it| !it.is_empty())
                .map(|it| Word { text: it.to_owned(), is_quoted: false })
                .collect(),
        };
        words.iter().flat_map(expand).collect()
    }

    fn run(&mut self, mut commands: &[Command]) {
        if !self.budget.enter() {
            return;
        }
        while let Some((command, rest)) = commands.split_first().filter(|_| self.budget.step()) {
            commands = rest;
            let words = self.expand(&command.words);
            match &*command.name {
                "if" => self.branches.open(self.condition(&words)),
                "elseif" => self.branches.otherwise(self.condition(&words)),
                "else" => self.branches.otherwise(Some(true)),
                "endif" => drop(self.branches.close()),
                name => {
                    let names_flags =
                        command.words.iter().any(|it| it.text.contains("${CMAKE_CUDA_FLAGS}"));
                    self.reuses_flags |= names_flags && name.ends_with("_options");
                    self.replaces_flags |= name == "set"
                        && !names_flags
                        && words.first().is_some_and(|it| it.text == "CMAKE_CUDA_FLAGS");
                    let body = block(name, &mut commands);
                    if self.branches.is_live() != Some(false) && !self.is_returning {
                        self.carry_out(
                            name,
                            &Vec::from_iter(words.iter().map(|it| &*it.text)),
                            body,
                        );
                    }
                }
            }
        }
        self.budget.leave();
    }

    fn carry_out(&mut self, command: &str, arguments: &[&str], body: &[Command]) {
        self.mentions_cuda |= arguments.iter().any(|it| it.contains("CUDA"));
        match (command, arguments) {
            ("function" | "macro", [name, parameters @ ..]) => {
                let parameters = parameters.iter().map(|&it| it.to_owned()).collect();
                let function =
                    Function { parameters, body: body.to_vec(), is_macro: command == "macro" };
                self.functions.insert(name.to_lowercase(), Rc::new(function));
            }
            ("foreach", [name, items @ ..]) => self.for_each(name, items, body),
            ("return", _) => self.is_returning = self.branches.is_live() == Some(true),
            ("set", [name, values @ .., "CACHE", _, _, "FORCE"]) => {
                self.set_cached(name, &values.join(";"), true)
            }
            ("set", [name, values @ .., "CACHE", _, _]) => {
                self.set_cached(name, &values.join(";"), false)
            }
            ("option", [name, _, default @ ..]) => {
                self.set_cached(name, default.first().unwrap_or(&"OFF"), false)
            }
            ("set", [name, values @ .., "PARENT_SCOPE"]) => {
                self.set_above(1, name, &values.join(";"))
            }
            ("set" | "unset", [name, values @ ..]) => self.set(name, &values.join(";")),
            ("list" | "string" | "file" | "math" | "execute_process", _) => {
                self.compute(command, arguments)
            }
            ("set_property", ["CACHE", name, "PROPERTY", "STRINGS", choices @ ..]) => {
                let choices = choices.join(";");
                let cuda = choices.split(';').find(|it| it.eq_ignore_ascii_case("cuda"));
                let cuda = cuda.filter(|it| self.get(name) != Some(it));
                self.cuda_switches.extend(cuda.map(|it| ((*name).to_owned(), it.to_owned())));
            }
            ("project", [name, ..]) => {
                let folder = self.get(SOURCE_DIR).unwrap_or_default().to_owned();
                self.set("PROJECT_NAME", name);
                self.set("PROJECT_SOURCE_DIR", &folder);
                self.set(&format!("{name}_SOURCE_DIR"), &folder);
            }
            ("include", [name, ..]) => self.include(name),
            ("add_subdirectory", [folder, ..]) => self.add_subdirectory(folder),
            _ => match self.functions.get(command).cloned() {
                Some(function) => self.call(&function, arguments),
                None => {
                    self.maybe_set.extend(arguments.iter().map(|it| it.to_uppercase()));
                    self.describe_target(command, arguments);
                }
            },
        }
    }

    fn set_cached(&mut self, name: &str, value: &str, is_forced: bool) {
        if is_cuda_switch(name) && !value.is_empty() && condition::constant(value) == Some(false) {
            self.cuda_switches.push((name.to_owned(), "ON".to_owned()));
        }
        if is_forced || self.cache.get(name).is_none_or(str::is_empty) {
            self.cache.set(name, value, self.branches.is_live());
        }
    }

    fn for_each(&mut self, name: &str, items: &[&str], body: &[Command]) {
        let list = match items {
            ["IN", "LISTS", lists @ ..] => Vec::from_iter(
                lists.iter().map(|it| self.get(it).map_or_else(|| unknown(it), str::to_owned)),
            )
            .join(";"),
            ["IN", "ITEMS", items @ ..] => items.join(";"),
            ["IN" | "RANGE", ..] => unknown(name),
            items => items.join(";"),
        };
        for item in list.split(';').filter(|it| !it.is_empty()) {
            self.bind(name, item);
            self.run(body);
        }
    }

    /// Sets a parameter, which is as certain as the code that reads it.
    fn bind(&mut self, name: &str, value: &str) {
        self.scopes.last_mut().into_iter().for_each(|scope| scope.set(name, value, Some(true)));
    }

    fn call(&mut self, function: &Function, arguments: &[&str]) {
        if !function.is_macro {
            self.open_scope();
        }
        function.parameters.iter().zip(arguments).for_each(|(name, value)| self.bind(name, value));
        self.bind("ARGV", &arguments.join(";"));
        self.bind(
            "ARGN",
            &arguments.get(function.parameters.len()..).unwrap_or_default().join(";"),
        );
        self.run(&function.body);
        if !function.is_macro {
            self.scopes.pop();
            self.is_returning = false;
        }
    }

    fn open_scope(&mut self) {
        self.scopes.extend(self.scopes.last().cloned());
    }

    fn source_folder(&self) -> &Path {
        Path::new(self.get(SOURCE_DIR).unwrap_or_default())
    }

    fn include(&mut self, name: &str) {
        if name.contains('.') || known(name).is_none() {
            return self.run_file(name);
        }
        // A module that the project does not have is one of CMake's own.
        let folders = self.get("CMAKE_MODULE_PATH").unwrap_or_default().split(';');
        let mut modules = folders.map(|folder| format!("{folder}/{name}.cmake"));
        if let Some(module) = modules.find(|it| files::locate(it, self.source_folder()).is_some()) {
            self.run_file(&module);
        }
    }

    fn add_subdirectory(&mut self, folder: &str) {
        let (folder, first_target) = (self.source_folder().join(folder), self.targets.len());
        self.open_scope();
        self.bind(SOURCE_DIR, &folder.to_string_lossy());
        self.run_file("CMakeLists.txt");
        self.close_folder(first_target);
        self.scopes.pop();
    }

    fn run_file(&mut self, path: &str) {
        let folder = self.source_folder().to_owned();
        let Some((file, text)) = self.includes.open(&folder.join(path).to_string_lossy(), &folder)
        else {
            return;
        };
        match syntax::parse(&text) {
            Ok(commands) => {
                let outer = self.get(LIST_DIR).unwrap_or_default().to_owned();
                self.bind(LIST_DIR, &files::folder_of(&file).to_string_lossy());
                self.run(&commands);
                self.bind(LIST_DIR, &outer);
                self.is_returning = false;
            }
            Err(line) => {
                self.includes.unread.push(format!("`{path}`: line {line} is no CMake command"))
            }
        }
    }
}

/// Takes the commands up to the end of the block that `name` opens, if it opens one.
fn block<'a>(name: &str, commands: &mut &'a [Command]) -> &'a [Command] {
    if !["function", "macro", "foreach", "while"].contains(&name) {
        return &[];
    }
    let mut depth = 1;
    let end = commands.iter().position(|command| {
        depth += i32::from(command.name == name)
            - i32::from(command.name.strip_prefix("end") == Some(name));
        depth == 0
    });
    let (body, rest) = commands.split_at(end.unwrap_or(commands.len()));
    *commands = rest;
    body
}
