//! Reads Visual Studio's projects. MSBuild cannot build them here, so each configuration becomes a
//! variant, and each project a probe of its sources.

mod evaluate;

use std::path::{Path, PathBuf};

use evaluate::{Element, Evaluation};
use indexmap::IndexSet;

use super::{
    Findings, files,
    row::{self, Group, Probe, Row},
};
use crate::{
    cuda::{
        configuration::Configuration,
        options::{BuildOptions, Key, Output, Value},
        systems::msbuild::{Items, Metadata},
    },
    input::InputError,
};

const OUTPUTS: &[(&str, Output)] =
    &[("DynamicLibrary", Output::Shared), ("StaticLibrary", Output::Static)];

pub fn read(files: &[PathBuf], findings: &mut Findings) -> Result<(), InputError> {
    let mut names = IndexSet::new();
    for file in files {
        let project = Element::parse(file, &files::read(file)?)?;
        let solution = solution_folder(file);
        let name = row::fresh_name(&files::stem(file), &mut names);
        for (configuration, platform) in configurations(&project) {
            let given = [
                ("Configuration", configuration),
                ("Platform", platform),
                ("SolutionDir", &solution),
            ];
            let evaluation = Evaluation::of(&project, file, &given)?;
            if let Some(row) = (Source { file, evaluation: &evaluation }).row(&name, findings) {
                evaluation.includes.unread.iter().for_each(|what| findings.note(file, what));
                findings.toolkit = findings.toolkit.take().or(evaluation.toolkit);
                let variant = Some(configuration.to_lowercase()).filter(|it| !it.is_empty());
                findings.rows.push(Row { variant, ..row });
            }
        }
    }
    Ok(())
}

/// Each configuration once, for x64 where it has that platform.
fn configurations(project: &Element) -> Vec<(&str, &str)> {
    let items = project.children.iter().flat_map(|group| &group.children);
    let listed = items.filter(|it| it.name == "ProjectConfiguration");
    let mut chosen = indexmap::IndexMap::new();
    for (name, platform) in listed.filter_map(|it| it.attribute("Include").split_once('|')) {
        if platform.eq_ignore_ascii_case("x64") || !chosen.contains_key(name) {
            chosen.insert(name, platform);
        }
    }
    if chosen.is_empty() { vec![("", "x64")] } else { Vec::from_iter(chosen) }
}

fn solution_folder(project: &Path) -> String {
    let has_solution = |folder: &&Path| {
        let mut entries = folder.read_dir().into_iter().flatten().flatten();
        entries.any(|entry| files::has_ending(&entry.path(), &[".sln", ".slnx"]))
    };
    let folder = project.ancestors().skip(1).take(4).find(has_solution);
    format!("{}/", folder.unwrap_or(files::folder_of(project)).display())
}

struct Source<'a> {
    file: &'a Path,
    evaluation: &'a Evaluation,
}

impl Source<'_> {
    /// `None` for a project without CUDA.
    fn row(&self, name: &str, findings: &mut Findings) -> Option<Row> {
        let cuda_files = self.files("cudacompile", findings);
        let Some((_, first)) = cuda_files.first() else {
            // A sheet has only settings. A project with only those compiles no CUDA.
            let definition = Some(self.evaluation.definition("cudacompile"))
                .filter(|it| !it.is_empty() && !files::is_whole_project(self.file))?;
            return Some(Row {
                configuration: self.configuration(&definition, findings),
                ..Row::default()
            });
        };
        let archs = self.configuration(first, findings).archs;
        let mut with_options = Vec::new();
        for (path, metadata) in cuda_files {
            let configuration = self.configuration(metadata, findings);
            if configuration.archs != archs {
                findings.note(
                    self.file,
                    "each file's own CodeGeneration: a probe has one arch list, that of its first file",
                );
            }
            with_options.push((path, configuration.options));
        }
        let (options, groups) = row::group(&with_options);
        let probes = vec![self.probe(name, groups, findings)];
        Some(Row { configuration: Configuration { archs, options }, probes, ..Row::default() })
    }

    /// Files with settings of their own become parts.
    fn probe(&self, name: &str, mut parts: Vec<Group>, findings: &mut Findings) -> Probe {
        let plain = parts.extract_if(.., |it| it.options == BuildOptions::default()).next();
        let mut main = plain.unwrap_or_default();
        main.files.extend(self.files("clcompile", findings).into_iter().map(|(path, _)| path));
        if main.files.is_empty() {
            main = parts.remove(0);
            if !parts.is_empty() {
                findings.note(
                    self.file,
                    "that the first file's settings are its own: the other files get them too",
                );
            }
        }
        for reference in self.evaluation.items.iter().filter(|it| it.kind == "projectreference") {
            findings.note(
                self.file,
                &format!(
                    "the reference to {}: the sources are compiled and not linked",
                    reference.path
                ),
            );
            set_output(&mut main, Output::Object);
        }
        let kind = self.evaluation.property("ConfigurationType");
        if let Some(&(_, output)) = OUTPUTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(kind))
        {
            set_output(&mut main, output);
        }
        if main.options.output() == Output::Shared {
            main.options.add(Key::Pic, Value::Switch(true));
        }
        parts.iter_mut().for_each(|part| set_output(part, Output::Object));
        Probe::Sources { name: name.to_owned(), main, parts }
    }

    /// The files of a kind that are built in this configuration.
    fn files(&self, kind: &str, findings: &mut Findings) -> Vec<(PathBuf, &Metadata)> {
        let is_built = |item: &&evaluate::Item| {
            item.kind == kind && !item.metadata.is("ExcludedFromBuild", "true")
        };
        let mut found = Vec::new();
        for item in self.evaluation.items.iter().filter(is_built) {
            let located = files::locate_all(&item.path, files::folder_of(self.file));
            if located.is_empty() {
                findings.note(
                    self.file,
                    &format!("the source {}: it is not on this machine", item.path),
                );
            }
            found.extend(located.into_iter().map(|path| (path, &item.metadata)));
        }
        found
    }

    fn configuration(&self, cuda_compile: &Metadata, findings: &mut Findings) -> Configuration {
        let definition = |kind| self.evaluation.definition(kind);
        let mut items = Items {
            cuda_compile: cuda_compile.clone(),
            cuda_link: definition("cudalink"),
            host_compile: definition("clcompile"),
            host_link: definition("link"),
        };
        if let Some(toolkit) = &self.evaluation.toolkit {
            items.add_defaults(toolkit, self.evaluation.property("Configuration"));
        }
        findings.take_in(items.read(), self.file, files::folder_of(self.file)).configuration
    }
}

/// An output that the files ask for themselves stays.
fn set_output(group: &mut Group, output: Output) {
    if group.options.word(Key::Output).is_none() {
        group.options.add(Key::Output, Value::Word(output.word().to_owned()));
    }
}
