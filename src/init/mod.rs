//! Drafts a `matrix.yaml` from this machine, and from a project's build files.
//!
//! Build files are read and never run. Each reader gives [`Row`]s, `machine` chooses the
//! toolchains for them, and `yaml` writes both down.

mod cmake;
mod compile_commands;
mod files;
mod logic;
mod machine;
mod make;
mod msbuild;
mod project;
mod qmake;
mod row;
mod script;
mod shell;
mod yaml;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use files::Kind;
use indexmap::{IndexMap, IndexSet};
pub use machine::Machine;
use project::Project;
use row::Row;

use crate::{
    cuda::{systems::command_line::UNKNOWN, version::Version},
    input::InputError,
};

pub struct Draft {
    /// Where it belongs: its paths are relative to that place.
    pub file: PathBuf,
    pub text: String,
    /// The build files that it was read from.
    pub sources: Vec<PathBuf>,
    /// What could not be read. The text has these as comments.
    pub unread: Vec<String>,
}

/// What the readers have found.
#[derive(Default)]
struct Findings {
    /// The folder of the matrix.
    folder: PathBuf,
    rows: Vec<Row>,
    /// The toolkit that the project is set up for.
    toolkit: Option<Version>,
    /// The first project in which no command for CUDA was found.
    unfollowed: Option<Project>,
    /// What each include folder, named from a folder, has led to. Thousands of commands repeat them.
    include_dirs: HashMap<(String, PathBuf), Option<String>>,
    /// What was not read, each with the files that have it.
    unread: IndexMap<String, IndexSet<String>>,
}

impl Findings {
    fn note(&mut self, file: &Path, what: &str) {
        let what = what.replace(UNKNOWN, "").replace(&format!("{}/", self.folder.display()), "");
        self.unread.entry(what).or_default().insert(files::relative(file, &self.folder));
    }

    fn notes(&self) -> Vec<String> {
        let note = |(what, files): (&String, &IndexSet<String>)| match files.len() {
            0 => what.clone(),
            1 => format!("{}: {what}", files[0]),
            count => format!("{} and {} more: {what}", files[0], count - 1),
        };
        self.unread.iter().map(note).collect()
    }
}

/// A project as its build files describe it.
pub struct Description {
    findings: Findings,
    sources: Vec<PathBuf>,
}

impl Description {
    /// `path` is a project's folder, or one of its build files.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let path = path.canonicalize().map_err(|error| files::fault(path, error))?;
        let folder = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
        let mut findings = Findings { folder: folder.to_owned(), ..Findings::default() };
        let (mut sources, mut without_cuda) = (Vec::new(), Vec::new());
        let mut candidates = files::build_files(&path)?.into_iter();
        while let Some((kind, files)) = candidates.next().filter(|_| findings.rows.is_empty()) {
            match kind {
                Kind::Cmake => cmake::read(&files[0], &mut findings)?,
                Kind::Qmake => qmake::read(&files, &mut findings)?,
                Kind::Msbuild => msbuild::read(&files, &mut findings)?,
                Kind::Make => make::read(&files[0], &mut findings)?,
                Kind::CompileCommands => compile_commands::read(&files[0], &mut findings)?,
            }
            if findings.rows.is_empty() {
                without_cuda.push(files[0].clone());
            } else {
                sources = files;
            }
        }
        if findings.rows.is_empty() {
            sources.extend(findings.add_unfollowed());
        }
        for file in without_cuda.iter().filter(|file| !sources.contains(file)) {
            findings.note(file, "all of it: nothing in it compiles CUDA");
        }
        // What a configured build really does is better evidence than its scripts.
        if let ([row], Some(commands)) = (&mut findings.rows[..], files::compile_commands(&path))
            && (row.doubts_archs || row.configuration.archs.is_left_to_project())
            && !sources.contains(&commands)
            && let Some(archs) = compile_commands::only_arch_list(&commands)
        {
            (row.configuration.archs, row.doubts_archs) = (archs, false);
            sources.push(commands);
        }
        Ok(Self { findings, sources })
    }

    pub fn matrix_file(&self) -> PathBuf {
        self.findings.folder.join("matrix.yaml")
    }

    pub fn draft(mut self, machine: &Machine) -> Draft {
        if self.findings.rows.is_empty() {
            self.findings.rows.push(Row::default());
        }
        let choice = machine.choose(&mut self.findings);
        let text = yaml::write(&self.findings, &self.sources, &choice);
        let file = self.matrix_file();
        Draft { file, text, sources: self.sources, unread: self.findings.notes() }
    }
}
