//! Reads a compilation database. It does not say what is linked, so its files become objects.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::{
    Findings, files,
    row::{self, Group, Probe, Row},
    script::Includes,
    shell::{self, Call},
};
use crate::{
    cuda::{
        arch::ArchList,
        configuration::Configuration,
        options::{BuildOptions, Key, Output},
        systems::command_line::Reading,
    },
    input::InputError,
};

const RESPONSE_FLAGS: [&str; 2] = ["--options-file", "-optf"];
/// For one command, which ends files that name themselves.
const MAX_RESPONSE_FILES: usize = 64;

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    directory: String,
    file: String,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl Entry {
    /// Most commands are the host compiler's, and not worth cutting into words.
    fn may_be_cuda(&self) -> bool {
        let names_compiler =
            |line: &String| ["nvcc", "NVCC", "clang"].iter().any(|it| line.contains(it));
        self.file.ends_with(".cu") || self.command.as_ref().is_none_or(names_compiler)
    }
}

pub fn read(file: &Path, findings: &mut Findings) -> Result<(), InputError> {
    let entries: Vec<Entry> = serde_json::from_str(&files::read(file)?)
        .map_err(|error| files::fault(file, format_args!("not a compilation database: {error}")))?;
    let mut by_archs: IndexMap<ArchList, Vec<(PathBuf, BuildOptions)>> = IndexMap::new();
    let mut without_source = None;
    for entry in entries.into_iter().filter(Entry::may_be_cuda) {
        let listed = entry.arguments.map(|words| vec![words]);
        let Some(commands) = listed.or_else(|| shell::commands(&entry.command?)) else {
            findings.note(
                file,
                &format!("the command for {}: it is missing, or a quote is not closed", entry.file),
            );
            continue;
        };
        let Some(call) = commands.iter().find_map(|words| Call::in_command(words)) else {
            if entry.file.ends_with(".cu") {
                findings.note(
                    file,
                    &format!("the command for {}: it calls neither nvcc nor clang", entry.file),
                );
            }
            continue;
        };
        let here = files::folder_of(file);
        let folder = files::locate(&entry.directory, here).unwrap_or_else(|| here.to_owned());
        let mut responses = Includes::default();
        let words = with_responses(call.arguments, &folder, &mut responses);
        responses.unread.iter().for_each(|what| findings.note(file, what));
        let reading = findings.take_in(Reading::of(call.compiler, &words), file, &folder);
        let Configuration { archs, options } = reading.configuration;
        match files::locate(&entry.file, &folder) {
            Some(source) if files::has_ending(&source, &[".cu"]) => {
                by_archs.entry(archs).or_default().push((source, options));
            }
            found => {
                let why = if found.is_some() {
                    "only .cu files are built as CUDA"
                } else {
                    "it is not on this machine"
                };
                findings.note(file, &format!("the source {}: {why}", entry.file));
                without_source.get_or_insert(Configuration { archs, options });
            }
        }
    }
    let mut names = IndexSet::new();
    findings
        .rows
        .extend(by_archs.into_iter().map(|(archs, files)| row_of(archs, &files, &mut names)));
    if let Some(mut configuration) = without_source.filter(|_| findings.rows.is_empty()) {
        configuration.options.remove(Key::Output);
        findings.rows.push(Row { configuration, ..Row::default() });
    }
    Ok(())
}

/// The arch list of a database whose files all have the same.
pub fn only_arch_list(file: &Path) -> Option<ArchList> {
    let mut findings = Findings::default();
    read(file, &mut findings).ok()?;
    let [row] = &findings.rows[..] else { return None };
    Some(row.configuration.archs.clone()).filter(|archs| !archs.is_left_to_project())
}

fn row_of(archs: ArchList, files: &[(PathBuf, BuildOptions)], names: &mut IndexSet<String>) -> Row {
    let (options, groups) = row::group(files);
    let mut probes = Vec::new();
    for group in groups {
        let size = if group.options.output() == Output::Executable { 1 } else { group.files.len() };
        probes.extend(group.files.chunks(size).map(|files| Probe::Sources {
            name: row::fresh_name(&files::stem(&files[0]), names),
            main: Group { files: files.to_vec(), options: group.options.clone() },
            parts: Vec::new(),
        }));
    }
    Row { configuration: Configuration { archs, options }, probes, ..Row::default() }
}

/// Puts what response files hold in the place of their names.
fn with_responses(words: &[String], folder: &Path, responses: &mut Includes) -> Vec<String> {
    let mut pending: Vec<String> = words.iter().rev().cloned().collect();
    let mut done = Vec::new();
    while let Some(word) = pending.pop() {
        let names = match word.split_once('=') {
            Some((flag, names)) if RESPONSE_FLAGS.contains(&flag) => names.to_owned(),
            _ if RESPONSE_FLAGS.contains(&&*word) => pending.pop().unwrap_or_default(),
            _ if word.starts_with('@') => word[1..].to_owned(),
            _ => {
                done.push(word);
                continue;
            }
        };
        for name in names.rsplit(',') {
            match responses.open(name, folder).map(|(_, text)| shlex::split(&text)) {
                Some(_) if responses.files.len() > MAX_RESPONSE_FILES => {
                    responses.unread.push(format!("more than {MAX_RESPONSE_FILES} response files"));
                }
                Some(Some(words)) => pending.extend(words.into_iter().rev()),
                Some(None) => responses.unread.push(format!("`{name}`: a quote is not closed")),
                None => {}
            }
        }
    }
    done
}
