//! Writes a draft as commented YAML, in which no text of a user's is anything but text.

use std::{
    path::{Path, PathBuf},
    slice,
};

use indexmap::{IndexMap, IndexSet};

use super::{
    Findings, files,
    machine::{Axis, Choice},
    project::Project,
    row::{Group, Probe, Row, fresh_name},
};
use crate::{
    cuda::{
        options::{BuildOptions, Key, Output, Value},
        systems::System,
    },
    input::paths,
};

/// An arch list that is longer gets a label, since it is part of each cell's id.
const LONGEST_LABEL: usize = 32;
const MOST_NOTES: usize = 20;

/// The keys that a row may have, each with the lines of its value.
type Keys = Vec<(&'static str, Vec<String>)>;

pub fn write(findings: &Findings, sources: &[PathBuf], choice: &Choice) -> String {
    let writer = Writer { folder: &findings.folder };
    let names = sources.iter().map(|it| files::relative(it, writer.folder));
    let origin = Vec::from_iter(names.chain(["this machine".to_owned()])).join(" and ");
    let mut sections = vec![vec![
        comment(&format!("Drafted by `cuprobe init` from {origin}.")),
        comment("`cuprobe plan` lists its cells, and `cuprobe run` builds and runs them."),
    ]];
    if !findings.unread.is_empty() {
        let mut notes = findings.notes();
        if notes.len() > MOST_NOTES {
            let more = notes.drain(MOST_NOTES..).count();
            notes.push(format!("and {more} more, which `cuprobe init --print` lists"));
        }
        let notes = notes.iter().map(|it| comment(&format!("- {it}")));
        sections.push([comment("Not read:")].into_iter().chain(notes).collect());
    }
    sections.extend([tools("toolkits", &choice.toolkits), tools("hosts", &choice.hosts)]);

    let about = |key| match key {
        "archs" => choice.archs_comment,
        "variants" => {
            "Named sets of build options. Add one, such as `fast: {fast_math: true}`, to compare."
        }
        "probes" if findings.rows[0].probes.is_empty() => {
            "Built-in probes. Add your own as files or globs, such as kernels/*.cu."
        }
        "probes" => "What is built. Add `core` for the built-in probes.",
        _ => "Nothing here is a program, so there is nothing to run.",
    };
    match &writer.rows(&findings.rows)[..] {
        [only] => sections.extend(
            only.iter().map(|(key, value)| [vec![comment(about(key))], entry(key, value)].concat()),
        ),
        rows => {
            let row = |keys: &Keys| {
                list_item(keys.iter().flat_map(|(key, value)| entry(key, value)).collect())
            };
            let heading =
                comment("The matrix is the union of these rows, whose arch lists or files differ.");
            sections.push(
                [vec![heading], entry("rows", &Vec::from_iter(rows.iter().flat_map(row)))].concat(),
            );
        }
    }
    Vec::from_iter(sections.iter().map(|lines| lines.join("\n") + "\n")).join("\n")
}

struct Writer<'a> {
    folder: &'a Path,
}

impl Writer<'_> {
    /// Rows that differ only in their variant become one. A label names one thing in all rows.
    fn rows(&self, rows: &[Row]) -> Vec<Keys> {
        let (mut variants, mut probes) = (Labels::default(), Labels::default());
        let mut merged: IndexMap<_, Vec<String>> = IndexMap::new();
        for row in rows {
            let name = row.variant.as_deref().unwrap_or("default");
            let options = self.options(&row.configuration.options);
            let variant = entry(
                &variants.of(name, name, &options),
                &if options.is_empty() { vec!["{}".to_owned()] } else { options },
            );
            let listed: Vec<String> =
                row.probes.iter().flat_map(|it| self.probe(it, name, &mut probes)).collect();
            let archs = if row.doubts_archs {
                "project".to_owned()
            } else {
                row.configuration.archs.to_string()
            };
            let is_program = |probe: &Probe| !matches!(probe, Probe::Sources { main, .. } if main.options.output() != Output::Executable);
            let runs = row.probes.is_empty() || row.probes.iter().any(is_program);
            merged.entry((archs, listed, runs)).or_default().extend(variant);
        }
        let mut arch_labels = Labels::default();
        let keys =
            |((archs, probes, runs), variants): ((String, Vec<String>, bool), Vec<String>)| {
                let archs = match scalar(&archs) {
                    short if short.len() <= LONGEST_LABEL => vec![short],
                    long => entry(&arch_labels.of("own", "own", slice::from_ref(&long)), &[long]),
                };
                let probes = if probes.is_empty() { vec!["[core]".to_owned()] } else { probes };
                let keys = [("archs", archs), ("variants", variants), ("probes", probes)];
                keys.into_iter().chain((!runs).then(|| ("gpu", vec!["none".to_owned()]))).collect()
            };
        merged.into_iter().map(keys).collect()
    }

    fn probe(&self, probe: &Probe, variant: &str, labels: &mut Labels) -> Vec<String> {
        let (name, lines) = match probe {
            Probe::Project(project) => {
                let name = files::folder_of(&project.file).file_name().unwrap_or_default();
                (name.to_string_lossy().into_owned(), self.project(project))
            }
            Probe::Sources { name, main, parts } => {
                let mut names = IndexSet::from([name.clone()]);
                let mut part = |part: &Group| {
                    let name = fresh_name(&files::stem(&part.files[0]), &mut names);
                    list_item([vec![format!("name: {}", scalar(&name))], self.group(part)].concat())
                };
                let parts: Vec<String> = parts.iter().flat_map(&mut part).collect();
                (
                    name.clone(),
                    [
                        self.group(main),
                        if parts.is_empty() { parts } else { entry("parts", &parts) },
                    ]
                    .concat(),
                )
            }
        };
        let label = labels.of(&name, &format!("{name}-{variant}"), &lines);
        list_item([vec![format!("name: {label}")], lines].concat())
    }

    fn project(&self, project: &Project) -> Vec<String> {
        let Project { system, file, root, args, targets, test } = project;
        let named = if *system == System::Qmake { file } else { files::folder_of(file) };
        let path = |path| files::relative(path, self.folder);
        let root = Some(path(root)).filter(|root| root != ".");
        let texts = [(system.word(), Some(path(named))), ("root", root)];
        let text = |(key, text): (&str, Option<String>)| Some(format!("{key}: {}", scalar(&text?)));
        let lists =
            [("args", args), ("targets", targets)].into_iter().filter(|it| !it.1.is_empty());
        let lists = lists.flat_map(|(key, items)| entry(key, &list(items.iter().cloned())));
        texts
            .into_iter()
            .filter_map(text)
            .chain(lists)
            .chain(text(("test", test.clone())))
            .collect()
    }

    fn group(&self, group: &Group) -> Vec<String> {
        let sources = group.files.iter().map(|file| files::relative(file, self.folder));
        [entry("sources", &list(sources)), self.options(&group.options)].concat()
    }

    fn options(&self, options: &BuildOptions) -> Vec<String> {
        let option = |(key, value): (Key, &Value)| {
            let lines = match value {
                Value::Switch(is_on) => vec![is_on.to_string()],
                Value::Word(word) => vec![scalar(word)],
                Value::List(items) => list(items.iter().map(|item| self.item(key, item))),
                Value::Map(map) => map
                    .iter()
                    .map(|(name, value)| format!("{}: {}", scalar(name), scalar(value)))
                    .collect(),
            };
            entry(key.row().name, &lines)
        };
        options.iter().flat_map(option).collect()
    }

    /// A path is written relative to the matrix wherever it is read back as the same.
    fn item(&self, key: Key, item: &str) -> String {
        let shortened = item.replace(&format!("{}/", self.folder.display()), "./");
        match key {
            Key::IncludeDirs => files::relative(Path::new(item), self.folder),
            Key::Defines => item.to_owned(),
            _ if paths::in_flags(slice::from_ref(&shortened), self.folder) == [item] => shortened,
            _ => item.to_owned(),
        }
    }
}

/// The labels of one axis.
#[derive(Default)]
struct Labels {
    given: IndexMap<(String, Vec<String>), String>,
    taken: IndexSet<String>,
}

impl Labels {
    /// `name`, or one like `second` where `name` already stands for other lines.
    fn of(&mut self, name: &str, second: &str, lines: &[String]) -> String {
        let fresh =
            || fresh_name(if self.taken.contains(name) { second } else { name }, &mut self.taken);
        scalar(self.given.entry((name.to_owned(), lines.to_vec())).or_insert_with(fresh))
    }
}

fn tools(key: &str, axis: &Axis) -> Vec<String> {
    let labelled = |(label, path): &(String, Option<String>)| {
        Some(format!("{}: {}", scalar(label), scalar(path.as_ref()?)))
    };
    let paths: Option<Vec<String>> = axis.values.iter().map(labelled).collect();
    let lines = paths.unwrap_or_else(|| list(axis.values.iter().map(|(label, _)| label.clone())));
    axis.comments.iter().map(|it| comment(it)).chain(entry(key, &lines)).collect()
}

/// A key with its value: on its line if that is a scalar or in brackets, and else below.
fn entry(key: &str, lines: &[String]) -> Vec<String> {
    let is_inline = |line: &str| {
        line.starts_with(['[', '{'])
            || line.starts_with('"') && line.ends_with('"') && !line.contains("\": \"")
            || !line.contains(' ')
    };
    match lines {
        [only] if is_inline(only) => vec![format!("{key}: {only}")],
        _ => [format!("{key}:")]
            .into_iter()
            .chain(lines.iter().map(|line| format!("  {line}")))
            .collect(),
    }
}

fn list_item(lines: Vec<String>) -> Vec<String> {
    let indent = |(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' });
    lines.into_iter().enumerate().map(indent).collect()
}

fn list(items: impl Iterator<Item = String>) -> Vec<String> {
    const WIDTH: usize = 80;
    let items: Vec<String> = items.map(|item| scalar(&item)).collect();
    match items.join(", ") {
        line if line.len() <= WIDTH => vec![format!("[{line}]")],
        _ => items.iter().map(|item| format!("- {item}")).collect(),
    }
}

fn scalar(text: &str) -> String {
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "_-./=+;".contains(it));
    if is_plain
        && text.contains(|it: char| it.is_ascii_alphanumeric() || text == ".")
        && !text.eq_ignore_ascii_case("null")
    {
        return text.to_owned();
    }
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if is_printable(letter) => letter.to_string(),
        _ => format!("\\u{:04x}", u32::from(letter)),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

fn comment(text: &str) -> String {
    format!("# {}", text.replace(|it| !is_printable(it), " "))
}

fn is_printable(letter: char) -> bool {
    !letter.is_control()
        && !matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
