//! A probe while it is put together, from its sources' comments and then from a matrix.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{PROJECT_KEYS, Part, Probe, Project, comment::Annotations, needs};
use crate::{
    cuda::options::{BuildOptions, Key, Output, Value},
    input::{Field, InputError, Node, options, paths},
};

/// What a probe takes beside build options.
pub const PROBE_KEYS: &[&str] = &["name", "sources", "parts", "args", "timeout", "needs"];
const PART_KEYS: &[&str] = &["name", "sources"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// For each test of a project that sets no limit of its own. It is that of CTest.
const TEST_TIMEOUT: Duration = Duration::from_secs(1500);

/// Finds the files that a node names.
pub type Locate = fn(&Node) -> Result<Vec<PathBuf>, InputError>;

impl Probe {
    /// A plain program, named after its first source.
    pub(super) fn of_sources(sources: Vec<PathBuf>) -> Self {
        Self {
            name: sources.first().map(|first| stem(first)).unwrap_or_default(),
            sources,
            harness: None,
            project: None,
            included: Default::default(),
            parts: Vec::new(),
            options: BuildOptions::default(),
            args: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            needs: Default::default(),
        }
    }

    /// A project, named after its folder.
    pub(super) fn of_project(project: Project) -> Self {
        let name = project.folder().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let sources = vec![project.file.clone()];
        Self { name, project: Some(project), timeout: TEST_TIMEOUT, ..Self::of_sources(sources) }
    }

    pub(super) fn annotate(
        &mut self,
        annotations: &Annotations,
        locate: Locate,
    ) -> Result<(), InputError> {
        self.included.extend(&annotations.included);
        for map in &annotations.maps {
            map.fields()?.iter().try_for_each(|field| self.set(field, locate))?;
        }
        Ok(())
    }

    /// Lists add up; any other value replaces the one before.
    pub(super) fn set(&mut self, field: &Field, locate: Locate) -> Result<(), InputError> {
        let value = field.value;
        if self.project.as_mut().map_or(Ok(false), |project| project.set(field))? {
            return Ok(());
        }
        match field.name.as_str() {
            "name" => self.name = value.label()?,
            "sources" => {
                let mut more = sources(value, locate)?;
                more.retain(|source| !self.sources.contains(source));
                self.sources.extend(more);
            }
            "parts" => self.parts.extend(value.each(|item| part(item, locate))?),
            "args" if self.project.is_none() => self.args.extend(value.program_arguments()?),
            "args" => self.args.extend(value.arguments()?),
            "timeout" => self.timeout = needs::duration(value)?,
            "needs" => self.needs.add(value)?,
            key if PROJECT_KEYS.contains(&key) => {
                let message = format!(
                    "`{key}` is for a project: a matrix names one with `cmake`, `qmake` or `make`"
                );
                return Err(field.key.error(message));
            }
            _ => options::add(&mut self.options, field, &[PROBE_KEYS, PROJECT_KEYS].concat())?,
        }
        Ok(())
    }
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Never empty, and without repeats.
pub fn sources(node: &Node, locate: Locate) -> Result<Vec<PathBuf>, InputError> {
    let files: indexmap::IndexSet<PathBuf> = node.each(locate)?.into_iter().flatten().collect();
    if files.is_empty() {
        return Err(node.error("name at least one source file"));
    }
    Ok(files.into_iter().collect())
}

fn part(node: &Node, locate: Locate) -> Result<Part, InputError> {
    let mut part =
        Part { name: String::new(), sources: Vec::new(), options: BuildOptions::default() };
    part.options.add(Key::Output, Value::Word(Output::Static.word().to_owned()));
    for field in node.fields()? {
        match field.name.as_str() {
            "name" => part.name = field.value.label()?,
            "sources" => part.sources = sources(field.value, locate)?,
            _ => options::add(&mut part.options, &field, PART_KEYS)?,
        }
    }
    let Some(first) = part.sources.first() else {
        return Err(node.error("a part needs `sources`"));
    };
    if part.name.is_empty() {
        part.name = stem(first);
    }
    if part.name.contains(['/', '\\']) || paths::is_glob(&part.name) {
        return Err(node.error(format_args!("`{}` cannot be part of a file's name", part.name)));
    }
    if part.options.output() == Output::Executable {
        return Err(node.error("a part is a library, an object or GPU code, and not an executable"));
    }
    Ok(part)
}
