//! The plain compiler commands that build a cell. All that cuprobe does must come out as they do.

mod clang;
mod nvcc;

use std::path::{Path, PathBuf};

pub use clang::check_host as check_clang_host;

use crate::{
    cuda::{
        arch::{Arch, ArchList, Code},
        configuration::Configuration,
        diagnosis::Known,
        options::{BuildOptions, Compiler, Key, Output, Value},
        status::{Problem, Setback, Stage},
    },
    probe::Probe,
    process::Environment,
    toolchain::Toolchain,
};

/// One command, to be run in a folder that holds its `inputs`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    pub compiler: Compiler,
    pub program: String,
    pub env: Environment,
    pub flags: Vec<String>,
    pub sources: Vec<String>,
    /// Outputs of earlier commands.
    pub inputs: Vec<String>,
    pub trailing: Vec<String>,
    pub output: String,
}

impl Invocation {
    pub fn args(&self) -> Vec<String> {
        let output = ["-o".to_owned(), self.output.clone()];
        [&self.flags[..], &self.sources, &self.inputs, &self.trailing, &output].concat()
    }
}

#[derive(Debug, Default)]
pub struct Recipe {
    pub commands: Vec<Invocation>,
    /// What the probe itself is built into.
    pub products: Vec<String>,
    /// Files of parts, which lie beside the program.
    pub companions: Vec<String>,
    /// The probe's own objects, when the last command could link other probes' with them.
    pub own_objects: Option<Vec<String>>,
    pub code: Vec<Code>,
    /// Its device code may refer to symbols that only a device link resolves.
    pub is_relocatable: bool,
    pub notes: Vec<Problem>,
}

/// One thing to build, from a probe or from one of its parts.
struct Piece<'a> {
    toolchain: &'a Toolchain,
    name: String,
    sources: &'a [PathBuf],
    options: BuildOptions,
    archs: ArchList,
    /// What is linked in, or only device-linked, beside the piece's own objects.
    linked: Linked,
    /// Compile and link apart even where one command could do both.
    in_steps: bool,
}

#[derive(Clone, Default)]
struct Linked {
    files: Vec<String>,
    /// The objects of shared libraries whose device symbols are left to the program.
    device_objects: Vec<String>,
}

const HARNESS_OBJECT: &str = "cuprobe-harness.o";

impl Recipe {
    pub fn new(
        probe: &Probe,
        archs: &ArchList,
        options: &BuildOptions,
        toolchain: &Toolchain,
    ) -> Result<Self, Setback> {
        let mut recipe = Self::default();
        let mut options = options.clone();
        if let Some(harness) = &probe.harness {
            options.add(Key::IncludeDirs, Value::List(vec![text(&harness.include_dir)]));
        }
        let mut linked = Linked::default();
        for part in &probe.parts {
            let mut inherited = options.clone();
            inherited.remove(Key::Output);
            let piece = Piece::new(
                toolchain,
                &part.name,
                &part.sources,
                inherited.with(&part.options),
                archs,
            );
            let products = recipe.add(&piece)?;
            match piece.options.output() {
                Output::Object | Output::Static => linked.files.extend(products),
                Output::Shared if piece.leaves_device_symbols() => {
                    linked.device_objects.extend(piece.objects());
                    linked.files.extend(products.clone());
                    recipe.companions.extend(products);
                }
                _ => recipe.companions.extend(products),
            }
        }

        let mut main = Piece {
            linked,
            ..Piece::new(toolchain, &probe.name, &probe.sources, options.clone(), archs)
        };
        recipe.is_relocatable = [Key::Rdc, Key::Ewp].iter().any(|&key| main.options.is_on(key));
        if let Some(harness) =
            probe.harness.as_ref().filter(|_| options.output() == Output::Executable)
        {
            recipe.commands.push(main.harness_command(&harness.source));
            main.linked.files.push(HARNESS_OBJECT.to_owned());
            main.in_steps = true;
            recipe.own_objects =
                (probe.parts.is_empty() && !recipe.is_relocatable).then(|| main.objects());
        }
        recipe.products = recipe.add(&main)?;
        recipe.code = main.code();
        let has_lto_code = recipe.code.iter().any(|code| matches!(code, Code::Lto(_)));
        let is_debug = options.is_on(Key::Debug);
        if (Configuration { archs: archs.clone(), options }).wants_lto() && !has_lto_code {
            recipe.notes.push(lto_is_off(is_debug));
        }
        Ok(recipe)
    }

    /// Adds a piece's commands, and gives its products.
    fn add(&mut self, piece: &Piece) -> Result<Vec<String>, Setback> {
        let compiler = piece.options.compiler();
        if let Some(key) = piece.options.unspellable() {
            return Err(no_spelling(format!("{compiler} has no option for `{}`", key.row().name)));
        }
        if let Some(flag) = other_host(&piece.options) {
            let message = format!("`{flag}` would replace the cell's host compiler");
            return Err(conflict(message, "Name that compiler under `hosts`."));
        }
        let commands = match compiler {
            Compiler::Nvcc => nvcc::commands(piece),
            Compiler::Clang => clang::commands(piece)?,
        };
        let is_used = |name: &String| commands.iter().any(|command| command.inputs.contains(name));
        let products: Vec<_> =
            commands.iter().map(|it| it.output.clone()).filter(|it| !is_used(it)).collect();
        if products.is_empty() {
            let message =
                format!("the arch list has no code for a {} file", piece.options.output());
            return Err(Known::NeedsNotMet.setback(Stage::Options, message));
        }
        if let Some(twice) =
            commands.iter().find(|it| self.commands.iter().any(|old| old.output == it.output))
        {
            let message =
                format!("two pieces of the probe would both be built as {}", twice.output);
            return Err(conflict(message, "Give the part a `name` of its own."));
        }
        self.commands.extend(commands);
        Ok(products)
    }
}

fn lto_is_off(is_debug: bool) -> Problem {
    let note = |cause: Known, message| cause.problem(Stage::Options, message);
    match is_debug {
        true => note(
            Known::LtoOffUnderDebug,
            "device LTO is off under `debug`, as in nvcc: `lto_` targets were built as `sm_`",
        )
        .with_fix("Use `lineinfo` in place of `debug` to keep LTO."),
        false => note(Known::LtoUnused, "device LTO had no effect: no machine code is linked")
            .with_fix("Build a program or a library, for an arch list with machine code."),
    }
}

/// A verbatim flag with which a cell would be built by another compiler than its label says.
fn other_host(options: &BuildOptions) -> Option<String> {
    let from_env = options.env().into_iter().filter(|(name, _)| name.starts_with("NVCC_"));
    let verbatim =
        [Key::Flags, Key::LinkFlags].into_iter().flat_map(|key| options.list(key).to_vec());
    let names_a_host =
        |word: &str| word.starts_with("-ccbin") || word.starts_with("--compiler-bindir");
    verbatim
        .chain(from_env.map(|(_, flags)| flags))
        .find(|flags| flags.split(' ').any(names_a_host))
}

fn conflict(message: String, fix: &str) -> Setback {
    Known::FlagConflict.setback(Stage::Options, message).with_fix(fix)
}

pub fn no_spelling(message: String) -> Setback {
    Known::NoSpelling.setback(Stage::Options, message)
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

fn is_cuda(source: &Path) -> bool {
    source.extension().is_some_and(|extension| extension == "cu")
}

impl<'a> Piece<'a> {
    fn new(
        toolchain: &'a Toolchain,
        name: &str,
        sources: &'a [PathBuf],
        options: BuildOptions,
        archs: &ArchList,
    ) -> Self {
        let Configuration { archs, mut options } =
            Configuration { archs: archs.clone(), options }.settled(&toolchain.toolkit.archs);
        let include_dirs = toolchain.libraries.iter().flat_map(|it| &it.include_dirs);
        options.add(Key::IncludeDirs, Value::List(include_dirs.map(|it| text(it)).collect()));
        let link_dirs = toolchain.libraries.iter().flat_map(|it| &it.link_dirs);
        options.add(
            Key::LinkFlags,
            Value::List(link_dirs.map(|it| format!("-L{}", text(it))).collect()),
        );

        let is_safe = |it: char| it.is_alphanumeric() || it == '_';
        let name = name.chars().map(|it| if is_safe(it) { it } else { '_' }).collect();
        Self {
            toolchain,
            name,
            sources,
            options,
            archs,
            linked: Linked::default(),
            in_steps: false,
        }
    }

    fn pieces(&self) -> Vec<(Arch, Code)> {
        self.archs.pieces(&self.toolchain.toolkit.archs)
    }

    /// What the products are asked to hold.
    fn code(&self) -> Vec<Code> {
        match self.options.output() {
            Output::Ptx | Output::Cubin => {
                self.single_targets().into_iter().map(|(_, code)| code).collect()
            }
            _ => self.archs.code(&self.toolchain.toolkit.archs),
        }
    }

    /// A PTX or cubin file holds one target, so there is one for each that the list has.
    fn single_targets(&self) -> Vec<(Arch, Code)> {
        let as_output = |(from, code)| match (self.options.output(), code) {
            (Output::Ptx, _) => Some((from, Code::Ptx(from))),
            (_, Code::Ptx(_)) => None,
            _ => Some((from, Code::Machine(Code::arch(code)))),
        };
        ArchList::of_pieces(self.pieces().into_iter().filter_map(as_output)).pieces(&[])
    }

    fn leaves_device_symbols(&self) -> bool {
        let by_default = self.options.output() != Output::Static;
        self.options.is_on(Key::Rdc)
            && !self.options.switch(Key::ResolveDeviceSymbols).unwrap_or(by_default)
    }

    /// The name of what is made from one source.
    fn file_for(&self, source: usize, extension: &str) -> String {
        let is_library = matches!(self.options.output(), Output::Shared | Output::Static);
        let prefix = if is_library { "lib" } else { "" };
        match self.sources.len() {
            1 => format!("{prefix}{}.{extension}", self.name),
            _ => format!("{prefix}{}-{}.{extension}", self.name, source + 1),
        }
    }

    fn objects(&self) -> Vec<String> {
        (0..self.sources.len()).map(|source| self.file_for(source, "o")).collect()
    }

    /// The name of the program or library.
    fn linked_file(&self) -> String {
        match self.options.output() {
            Output::Shared => format!("lib{}.so", self.name),
            Output::Static => format!("lib{}.a", self.name),
            _ => self.name.clone(),
        }
    }

    fn command(&self, flags: Vec<String>, output: String) -> Invocation {
        let compiler = self.options.compiler();
        let (program, lead) = match compiler {
            Compiler::Nvcc => (
                &self.toolchain.toolkit.nvcc,
                vec!["-ccbin".to_owned(), text(&self.toolchain.host.compiler)],
            ),
            Compiler::Clang => (&self.toolchain.host.compiler, Vec::new()),
        };
        Invocation {
            compiler,
            program: text(program),
            env: self.options.env(),
            flags: [lead, flags].concat(),
            sources: Vec::new(),
            inputs: Vec::new(),
            trailing: Vec::new(),
            output,
        }
    }

    /// One command for each source that `flags` has flags for.
    fn for_each_source(
        &self,
        extension: &str,
        flags: impl Fn(&Path) -> Option<Vec<String>>,
    ) -> Vec<Invocation> {
        let command = |(index, source): (usize, &PathBuf)| {
            let command = self.command(flags(source)?, self.file_for(index, extension));
            Some(Invocation { sources: vec![text(source)], ..command })
        };
        self.sources.iter().enumerate().filter_map(command).collect()
    }

    /// The harness takes none of the cell's options, so that every cell shares it.
    fn harness_command(&self, source: &Path) -> Invocation {
        let flags = match self.options.compiler() {
            // Without an arch, 12.8 and 12.9 warn of their own default.
            Compiler::Nvcc => words(&["-Wno-deprecated-gpu-targets", "-Xcompiler=-fPIC", "-c"]),
            Compiler::Clang => {
                vec![clang::toolkit_headers(self), "-fPIC".to_owned(), "-c".to_owned()]
            }
        };
        Invocation { sources: vec![text(source)], ..self.command(flags, HARNESS_OBJECT.to_owned()) }
    }
}

pub fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
