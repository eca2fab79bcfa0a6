//! Reads a command line of nvcc or clang back into a configuration, by the option table.

mod flag;

use flag::Flag;

use crate::cuda::{
    arch::{Arch, ArchList, Code, Target},
    configuration::Configuration,
    options::{Compiler, Key, Kind, OPTIONS, Output, Row, Runtime, Spelling, Value},
};

/// Whether a command has all these flags, in whichever of their spellings.
pub fn has_flags(compiler: Compiler, command: &[String], flags: &[String]) -> bool {
    let singly = |words| flag::cut(compiler, words).into_iter().flat_map(Flag::singly);
    let given: Vec<Flag> = singly(command).collect();
    singly(flags).all(|flag| given.iter().any(|it| it.is(&flag)))
}

/// Marks a word of a build file whose value is only known when the project is built.
pub const UNKNOWN: char = '\u{fffc}';

/// The flags with which nvcc is asked for each output but a program.
pub const OUTPUT_FLAGS: &[(Output, &str)] = &[
    (Output::Object, "-c"),
    (Output::Shared, "-shared"),
    (Output::Static, "-lib"),
    (Output::Ptx, "-ptx"),
    (Output::Cubin, "-cubin"),
    (Output::Fatbin, "-fatbin"),
];

/// Flags that stand for more than they say, or for one half of an option.
const IMPLIED: &[(Compiler, &str, &[&str])] = &[
    (Compiler::Nvcc, "G", &["-g", "-G"]),
    (Compiler::Nvcc, "dc", &["-rdc=true", "-c"]),
    (Compiler::Nvcc, "dw", &["-c"]),
    (Compiler::Clang, "cuda-noopt-device-debug", &["-g", "--cuda-noopt-device-debug"]),
    (Compiler::Clang, "fgpu-rdc", &["-fgpu-rdc", "--offload-new-driver"]),
];

/// Flags that choose the toolchain or name outputs, which is for a cell to do.
const NOT_OPTIONS: &[&str] = &[
    "M",
    "MD",
    "MF",
    "MM",
    "MMD",
    "MP",
    "MQ",
    "MT",
    "ccbin",
    "cuda-path",
    "dlink",
    "gcc-toolchain",
    "keep-dir",
    "link",
    "m",
    "m64",
    "o",
    "odir",
    "offload-link",
    "output-directory",
    "use-local-env",
];

const ARCH_FLAGS: &[&str] =
    &["arch", "code", "gencode", "cuda-gpu-arch", "cuda-include-ptx", "no-cuda-include-ptx"];
const SOURCES: &[&str] = &[".cu", ".cpp", ".cc", ".cxx", ".c"];
const LONGEST_QUOTE: usize = 120;

/// What a build file says. The arch list is empty where it names none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub configuration: Configuration,
    pub sources: Vec<String>,
    /// What was left out, and why.
    pub unread: Vec<String>,
    /// More archs may be built than were read.
    pub doubts_archs: bool,
}

impl Reading {
    /// `words` follow the compiler's name.
    pub fn of(compiler: Compiler, words: &[impl AsRef<str>]) -> Self {
        let mut reading = Self::default();
        let mut flags = reading.without_unknown(spelled_out(compiler, words));
        let archs: Vec<Flag> = flags.extract_if(.., |it| ARCH_FLAGS.contains(&&*it.name)).collect();
        reading.read_archs(
            compiler,
            &archs,
            flags.iter().any(|it| it.name == "offload-new-driver"),
        );
        if compiler == Compiler::Clang {
            reading.set(Key::Compiler, compiler.word());
        }
        reading.read_runtime(&mut flags);
        flags.retain_mut(|flag| !reading.read_shape(flag));
        for row in OPTIONS {
            reading.read_option(row, compiler, &mut flags);
        }
        flags.into_iter().for_each(|flag| reading.keep_verbatim(flag));
        reading
    }

    pub fn set(&mut self, key: Key, word: &str) {
        let value = match key.row().kind {
            Kind::Switch => Value::Switch(true),
            Kind::Choice(_) | Kind::Number(..) => Value::Word(word.to_owned()),
            _ => Value::List(vec![word.to_owned()]),
        };
        self.configuration.options.add(key, value);
    }

    /// Adds an arch list in any spelling.
    pub fn add_archs(&mut self, text: &str) {
        let spelled = format!("{};{text}", self.configuration.archs.nvcc_flags().join(" "));
        match spelled.parse::<ArchList>() {
            Ok(archs) if archs.0.iter().all(|it| matches!(it, Target::Gencode { .. })) => {
                // With its PTX last, an arch has its short spelling.
                let mut pieces = archs.pieces(&[]);
                for of_one_arch in pieces.chunk_by_mut(|left, right| left.0 == right.0) {
                    of_one_arch.sort_by_key(|(_, code)| matches!(code, Code::Ptx(_)));
                }
                self.configuration.archs = ArchList::of_pieces(pieces);
            }
            Ok(archs) => self.configuration.archs = archs,
            Err(error) => {
                self.unread.push(format!("the arch list `{text}`: {error}"));
                self.doubts_archs = true;
            }
        }
    }

    fn without_unknown(&mut self, mut flags: Vec<Flag>) -> Vec<Flag> {
        let is_unknown =
            |flag: &mut Flag| flag.value().contains(UNKNOWN) || flag.name.contains(UNKNOWN);
        let unknown =
            flags.extract_if(.., is_unknown).filter(|it| !NOT_OPTIONS.contains(&&*it.name));
        let text =
            unknown.flat_map(|it| it.words).collect::<Vec<_>>().join(" ").replace(UNKNOWN, "");
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        if !text.is_empty() {
            let signs = ["arch", "gencode", "sm_", "compute_"];
            self.doubts_archs |= signs.iter().any(|sign| text.to_lowercase().contains(sign));
            let (shown, cut) = text.split_at(text.floor_char_boundary(LONGEST_QUOTE));
            let more = if cut.is_empty() { "" } else { " ..." };
            self.unread
                .push(format!("`{shown}{more}`: it depends on what is only known in a build"));
        }
        flags
    }

    fn read_archs(&mut self, compiler: Compiler, flags: &[Flag], is_new_driver: bool) {
        let spelled = match compiler {
            Compiler::Nvcc => flags.iter().flat_map(|flag| flag.words.clone()).collect(),
            Compiler::Clang => clang_code(flags, !is_new_driver),
        };
        if !spelled.is_empty() {
            self.add_archs(&spelled.join(" "));
        }
    }

    /// The runtime's own libraries stand for the `runtime` option.
    fn read_runtime(&mut self, flags: &mut Vec<Flag>) {
        for (runtime, library) in [(Runtime::Shared, "cudart"), (Runtime::Static, "cudart_static")]
        {
            if flags.iter().any(|flag| flag.name == "l" && flag.value() == library) {
                let is_part = |flag: &Flag| {
                    runtime.libraries().contains(&&*format!("-{}{}", flag.name, flag.value()))
                };
                flags.retain(|flag| !is_part(flag));
                if runtime != Runtime::Static {
                    self.set(Key::Runtime, runtime.word());
                }
            }
        }
    }

    /// Reads what the table has no flag for, and says whether that is all of this flag.
    fn read_shape(&mut self, flag: &mut Flag) -> bool {
        let is_output = |(_, spelled): &&(Output, &str)| spelled[1..] == flag.name;
        if let Some(&(output, _)) = OUTPUT_FLAGS.iter().find(is_output) {
            self.set(Key::Output, output.word());
            return true;
        }
        let value = flag.value().to_owned();
        match (&*flag.name, &*value) {
            ("", file) if SOURCES.iter().any(|it| file.ends_with(it)) => self.sources.push(value),
            ("", file) if file.ends_with(".o") || file.ends_with(".obj") => {}
            ("rdc", "false") | ("x", "cu" | "cuda") => {}
            ("std", dialect) | ("Xcompiler", dialect)
                if dialect.trim_start_matches("-std=").starts_with("gnu++") =>
            {
                self.set(Key::Extensions, "");
                (flag.name, flag.value) = (
                    "std".to_owned(),
                    Some(dialect.trim_start_matches("-std=").replace("gnu", "c")),
                );
                return false;
            }
            (name, _)
                if name == "threads"
                    || name.strip_prefix('t').is_some_and(|it| it.parse::<u32>().is_ok()) =>
            {
                self.unread
                    .push(format!("`{}`: `-j` decides how many jobs run", flag.words.join(" ")));
            }
            (name, _) => return NOT_OPTIONS.contains(&name),
        }
        true
    }

    /// Takes the flags that spell this option.
    fn read_option(&mut self, row: &Row, compiler: Compiler, flags: &mut Vec<Flag>) {
        let Spelling::Flags(templates) = row.spelling(compiler) else { return };
        let templates = flag::cut(compiler, templates);
        match (row.kind, &templates[..]) {
            (Kind::Switch, _)
                if templates.iter().all(|it| flags.iter().any(|flag| flag.is(it))) =>
            {
                flags.retain(|flag| !templates.iter().any(|it| flag.is(it)));
                self.set(row.key, "");
            }
            (_, [template]) if !template.name.is_empty() => flags.retain(|flag| {
                let lead =
                    template.value().strip_suffix("{}").filter(|_| flag.name == template.name);
                let value = lead.and_then(|lead| flag.value().strip_prefix(lead));
                value
                    .filter(|value| row.kind.takes(value))
                    .map(|it| self.set(row.key, it))
                    .is_none()
            }),
            _ => {}
        }
    }

    fn keep_verbatim(&mut self, flag: Flag) {
        let is_library =
            flag.name.is_empty() && [".a", ".so"].iter().any(|it| flag.value().ends_with(it));
        let is_for_linking =
            ["L", "Xlinker", "Xnvlink"].contains(&&*flag.name) || flag.name.starts_with("Wl,");
        let key = if is_library || is_for_linking { Key::LinkFlags } else { Key::Flags };
        self.configuration.options.add(key, Value::List(flag.words));
    }
}

impl Kind {
    pub fn takes(self, value: &str) -> bool {
        match self {
            Self::Choice(words) => words.contains(&value),
            Self::Number(least, most) => value.parse().is_ok_and(|it| (least..=most).contains(&it)),
            _ => !value.is_empty(),
        }
    }
}

/// Each flag with one value, and with all that it implies.
fn spelled_out(compiler: Compiler, words: &[impl AsRef<str>]) -> Vec<Flag> {
    let spell_out =
        |flag: Flag| match IMPLIED.iter().find(|it| (it.0, it.1) == (compiler, &*flag.name)) {
            Some((.., implied)) => flag::cut(compiler, implied),
            None if compiler == Compiler::Nvcc => flag.singly(),
            None => vec![flag],
        };
    flag::cut(compiler, words).into_iter().flat_map(spell_out).collect()
}

/// The code that clang builds, as targets such as `sm_80` and `compute_80`.
fn clang_code(flags: &[Flag], keeps_ptx_by_default: bool) -> Vec<String> {
    let keeps_ptx = |name: &str| {
        let is_about_it =
            |flag: &&Flag| flag.name.ends_with("-ptx") && [name, "all"].contains(&flag.value());
        flags
            .iter()
            .rfind(is_about_it)
            .map_or(keeps_ptx_by_default, |it| !it.name.starts_with("no-"))
    };
    let spell = |name: &str| match Arch::spelled(name) {
        Ok(arch) if keeps_ptx(name) => {
            ArchList::of_pieces([(arch, Code::Machine(arch)), (arch, Code::Ptx(arch))]).to_string()
        }
        _ => name.to_owned(),
    };
    let named = flags.iter().filter(|flag| flag.name == "cuda-gpu-arch");
    named.flat_map(|flag| flag.value().split(',')).map(spell).collect()
}
