//! A probe that is a whole project, built by its own build system.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::{
    cuda::systems::System,
    input::{Field, InputError, Node},
};

/// What a project takes beside a probe's keys, of which it has no `sources` and no `parts`.
pub const PROJECT_KEYS: &[&str] =
    &["cmake", "qmake", "make", "root", "targets", "test", "test_files", "arch_variable"];

const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];

/// The probe's `args` go to `cmake`, `qmake` or `make`.
#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    pub system: System,
    /// Its `CMakeLists.txt`, `.pro` file or makefile.
    pub file: PathBuf,
    /// What is copied: the folder of `file`, or one above it.
    pub root: PathBuf,
    /// `root`, and what the project reaches outside it with `../`.
    pub copied: Vec<PathBuf>,
    /// The toolkit's libraries that its files name.
    pub libraries: BTreeSet<String>,
    pub targets: Vec<String>,
    pub testing: Testing,
    /// The real paths of files and folders that tests get although they are hidden or ignored by git.
    pub test_files: Vec<PathBuf>,
    /// `NAME` takes the arch list as it was typed, and `NAME=sm_{}` a word for each arch.
    pub arch_variable: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Testing {
    /// The matrix says that there is no test.
    None,
    /// The tests that `ctest` lists under these arguments.
    Ctest(Vec<String>),
    /// Lines for a shell, each run in the build folder.
    Commands(Vec<String>),
}

impl Project {
    /// Empty folders above a copy, so that what is written to `../../bin` stays with its cell.
    pub const HEADROOM: &str = "_/_/_/_/_/_/_/_/_/_/_/_";

    pub(super) fn at(system: System, node: &Node) -> Result<Self, InputError> {
        let path = node.path()?;
        let path = path.canonicalize().map_err(|error| {
            node.error(format_args!("there is no project at {}: {error}", path.display()))
        })?;
        let file = if path.is_dir() { build_file(system, &path, node)? } else { path };
        let testing = if system == System::Cmake {
            Testing::Ctest(Vec::new())
        } else {
            Testing::Commands(Vec::new())
        };
        let root = file.parent().unwrap_or(&file).to_owned();
        let (copied, libraries, targets, test_files, arch_variable) = Default::default();
        Ok(Self {
            system,
            file,
            root,
            copied,
            libraries,
            targets,
            testing,
            test_files,
            arch_variable,
        })
    }

    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.root)
    }

    /// Whether the field is a project's own.
    pub(super) fn set(&mut self, field: &Field) -> Result<bool, InputError> {
        let value = field.value;
        match field.name.as_str() {
            "root" => {
                let root = value.path()?.canonicalize().ok();
                self.root =
                    root.filter(|root| self.folder().starts_with(root)).ok_or_else(|| {
                        value.expected(format_args!(
                            "a folder that holds {}",
                            self.folder().display()
                        ))
                    })?;
            }
            "targets" => self.targets.extend(value.arguments()?),
            "test" => self.testing = self.read_testing(value)?,
            "test_files" => self.test_files.extend(value.each(test_file)?),
            "arch_variable" => self.arch_variable = Some(arch_variable(value)?),
            "sources" | "parts" | "cmake" | "qmake" | "make" => {
                let (key, system) = (&field.name, self.system);
                return Err(field
                    .key
                    .error(format_args!("`{key}` cannot stand beside `{system}`")));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_testing(&self, node: &Node) -> Result<Testing, InputError> {
        let lines = node.each(|item| item.text().map(str::to_owned))?;
        if lines.iter().any(|line| line.starts_with('-')) {
            return Err(
                node.error("each item of `test` is a whole command, as in `test: ./app --quick`")
            );
        }
        let [line] = &lines[..] else {
            return Ok(if lines.is_empty() { Testing::None } else { Testing::Commands(lines) });
        };
        let words = shlex::split(line).ok_or_else(|| node.error("a quote is not closed"))?;
        Ok(match node.switch() {
            Ok(true) if self.system == System::Cmake => Testing::Ctest(Vec::new()),
            Ok(true) => return Err(node.expected("the command that tests the project")),
            Ok(false) => Testing::None,
            _ if line.eq_ignore_ascii_case("none") => Testing::None,
            _ if self.system == System::Cmake && words.first().is_some_and(|it| it == "ctest") => {
                check_ctest_args(&words[1..], node)?;
                Testing::Ctest(words[1..].to_vec())
            }
            _ => Testing::Commands(lines),
        })
    }
}

/// CTest only lists the tests, and would pass over anything else without a word.
fn check_ctest_args(args: &[String], node: &Node) -> Result<(), InputError> {
    let is_dropped = |arg: &&String| {
        ["&&", "||", "|", "&"].contains(&arg.as_str())
            || arg.ends_with(';')
            || ["--repeat", "--timeout"].iter().any(|flag| arg.starts_with(flag))
    };
    args.iter().find(is_dropped).map_or(Ok(()), |arg| {
        Err(node.error(format_args!(
            "`{arg}` would have no effect: cuprobe runs each of CTest's tests itself, once and within `timeout`, so arguments can only choose them"
        )))
    })
}

fn test_file(node: &Node) -> Result<PathBuf, InputError> {
    let path = node.path()?;
    path.canonicalize().map_err(|error| node.error(format_args!("{}: {error}", path.display())))
}

fn arch_variable(node: &Node) -> Result<String, InputError> {
    let text = node.text()?;
    let (name, pattern) = text.split_once('=').unwrap_or((text, "{}"));
    let is_name = !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    match is_name && pattern.contains("{}") {
        true => Ok(text.to_owned()),
        false => {
            Err(node.expected("a name such as CUDA_ARCH, or a pattern such as CUDA_ARCH=sm_{}"))
        }
    }
}

fn build_file(system: System, folder: &Path, node: &Node) -> Result<PathBuf, InputError> {
    let (wanted, mut files): (_, Vec<PathBuf>) = match system {
        System::Cmake => ("CMakeLists.txt", vec![folder.join("CMakeLists.txt")]),
        System::Make => ("Makefile", MAKEFILES.iter().map(|name| folder.join(name)).collect()),
        System::Qmake => {
            let entries = folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
            (
                ".pro file",
                entries.filter(|it| it.extension().is_some_and(|it| it == "pro")).collect(),
            )
        }
    };
    files.retain(|file| file.is_file());
    if system == System::Qmake && files.len() > 1 {
        return Err(
            node.error(format_args!("{} has several .pro files: name one", folder.display()))
        );
    }
    let missing = || node.error(format_args!("{} has no {wanted}", folder.display()));
    files.into_iter().next().ok_or_else(missing)
}
