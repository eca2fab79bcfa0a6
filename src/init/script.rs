//! What the readers of CMake, qmake and Make share: variables that may be partly unknown, a
//! limit on the work, and included files.

use std::{
    cell::Cell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{files, logic::Truth};
use crate::{cuda::systems::command_line::UNKNOWN, input::InputError};

/// Stands for the root of whichever toolkit a cell has.
pub const TOOLKIT: &str = "/cuda-toolkit";

const MAX_VALUE_BYTES: usize = 1 << 16;
const MAX_STEPS: u32 = 1_000_000;
const MAX_DEPTH: u32 = 40;

#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn with(known: &[(&str, &str)]) -> Self {
        Self(known.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Where the assignment may not be run, all that it would change is unknown.
    pub fn set(&mut self, name: &str, value: &str, is_live: Truth) {
        let old = self.get(name).unwrap_or_default();
        let value = match (is_live, value.strip_prefix(old)) {
            (Some(false), _) => return,
            _ if value.len() > MAX_VALUE_BYTES => unknown(name),
            (Some(true), _) => value.to_owned(),
            (None, Some(added)) => format!("{old}{}", doubted(added)),
            (None, None) if value.is_empty() => doubted(old),
            (None, None) => doubted(value),
        };
        self.0.insert(name.to_owned(), value);
    }

    pub fn append(&mut self, name: &str, separator: &str, more: &str, is_live: Truth) {
        match self.get(name).unwrap_or_default() {
            "" => self.set(name, more, is_live),
            old => self.set(name, &format!("{old}{separator}{more}"), is_live),
        }
    }
}

/// One word that stands for what `source` gives in a build.
pub fn unknown(source: &str) -> String {
    let shown = source.chars().take(60).filter(|it| !"\"'\\;|&<>`".contains(*it) && *it != UNKNOWN);
    format!("{UNKNOWN}{}", String::from_iter(shown).replace(char::is_whitespace, "_"))
}

/// Marks each word as unknown.
pub fn doubted(text: &str) -> String {
    let separates = |it: char| it.is_whitespace() || it == ';';
    let mark = |word: &str| match word.starts_with(separates) || word.starts_with(UNKNOWN) {
        true => word.to_owned(),
        false => format!("{UNKNOWN}{word}"),
    };
    text.split_inclusive(separates).map(mark).collect()
}

/// Ends scripts that include or expand themselves for ever.
#[derive(Default)]
pub struct Budget {
    steps: Cell<u32>,
    depth: Cell<u32>,
}

impl Budget {
    /// Whether one more level may be entered. Each `true` takes a [`Budget::leave`].
    pub fn enter(&self) -> bool {
        if self.depth.get() >= MAX_DEPTH {
            self.steps.set(MAX_STEPS);
        }
        let may = self.step();
        self.depth.set(self.depth.get() + u32::from(may));
        may
    }

    pub fn leave(&self) {
        self.depth.set(self.depth.get() - 1);
    }

    pub fn step(&self) -> bool {
        self.spend(0)
    }

    /// A step that handles this much text.
    pub fn spend(&self, bytes: usize) -> bool {
        let steps = u32::try_from(1 + bytes / 64).unwrap_or(MAX_STEPS);
        self.steps.set(self.steps.get().saturating_add(steps));
        self.steps.get() < MAX_STEPS
    }

    pub fn check(&self, file: &Path) -> Result<(), InputError> {
        let message =
            format_args!("past the limit of {MAX_DEPTH} levels of nesting or {MAX_STEPS} steps");
        if self.step() { Ok(()) } else { Err(files::fault(file, message)) }
    }
}

/// The files that a script includes.
#[derive(Default)]
pub struct Includes {
    pub files: Vec<PathBuf>,
    pub unread: Vec<String>,
}

impl Includes {
    /// The file with its text, unless it cannot be read, which is then noted.
    pub fn open(&mut self, path: &str, folder: &Path) -> Option<(PathBuf, String)> {
        let read = match files::locate(path, folder) {
            Some(file) => files::read(&file).map(|text| (file, text)).map_err(|error| error.0),
            None if path.contains(UNKNOWN) => {
                Err("what it includes from paths that are only known in a build".to_owned())
            }
            None => Err(format!("`{path}`, which it includes: there is no such file here")),
        };
        let (file, text) = read.map_err(|what| self.unread.push(what)).ok()?;
        self.files.push(file.clone());
        Some((file, text))
    }
}

/// The index of the bracket that closes the one with which `text` starts.
pub fn closing(text: &str) -> Option<usize> {
    let (open, close) = if text.starts_with('{') { ('{', '}') } else { ('(', ')') };
    let mut depth = 0;
    text.char_indices().find_map(|(index, letter)| {
        depth += i32::from(letter == open) - i32::from(letter == close);
        (depth == 0).then_some(index)
    })
}

/// Splits at each `separator` that stands outside parentheses.
pub fn split_outside(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let separates = |letter: char| {
        depth += i32::from("({".contains(letter)) - i32::from(")}".contains(letter));
        depth == 0 && letter == separator
    };
    text.split(separates).collect()
}

/// Lines without comments, joined where they end in a backslash.
pub fn logical_lines(text: &str) -> Vec<String> {
    let mut lines = vec![String::new()];
    for line in text.lines() {
        let comment = line.match_indices('#').find(|(at, _)| !line[..*at].ends_with('\\'));
        let code = comment.map_or(line, |(at, _)| &line[..at]).trim_end();
        let last = lines.len() - 1;
        match code.strip_suffix('\\') {
            Some(start) => lines[last] += &format!("{start} "),
            None if code.is_empty() && comment.is_some() => {}
            None => {
                lines[last] += code;
                lines.push(String::new());
            }
        }
    }
    lines
}
