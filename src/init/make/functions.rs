//! The functions of make that only turn text into text.

use std::path::Path;

use super::rules::stem;
use crate::init::{files, logic::known};

/// What some programs print on the machines that cuprobe builds on.
const SHELL_ANSWERS: &[(&str, &str)] = &[
    ("uname -s", "Linux"),
    ("uname", "Linux"),
    ("uname -m", std::env::consts::ARCH),
    ("which nvcc", "nvcc"),
    ("command -v nvcc", "nvcc"),
    ("getconf LONG_BIT", "64"),
];

/// `None` where only a build can tell. The arguments are expanded.
pub fn call(function: &str, arguments: &[String], folder: &Path) -> Option<String> {
    let mut words: Vec<&str> = known(arguments.last()?)?.split_whitespace().collect();
    let each = |change: &dyn Fn(&str) -> String| {
        Vec::from_iter(words.iter().map(|it| change(it))).join(" ")
    };
    Some(match (function, arguments) {
        ("info" | "warning" | "error", _) => String::new(),
        ("strip", _) => words.join(" "),
        ("firstword", _) => words.first().copied().unwrap_or_default().to_owned(),
        ("lastword", _) => words.last().copied().unwrap_or_default().to_owned(),
        ("sort", _) => {
            words.sort_unstable();
            words.dedup();
            words.join(" ")
        }
        ("filter" | "filter-out", [patterns, _]) => {
            let patterns = known(patterns)?.split_whitespace();
            let matches = |word: &str| patterns.clone().any(|it| stem(it, word).is_some());
            words.retain(|word| matches(word) == (function == "filter"));
            words.join(" ")
        }
        ("subst", [from, to, text]) if !from.is_empty() => text.replace(from, to),
        ("patsubst", [from, to, _]) => each(&|word| {
            stem(from.trim(), word).map_or(word.to_owned(), |stem| to.trim().replacen('%', stem, 1))
        }),
        ("addprefix", [prefix, _]) => each(&|word| format!("{prefix}{word}")),
        // What lies outside the project may be otherwise where it is built.
        ("wildcard", _) if words.iter().all(|it| Path::new(it).is_relative()) => {
            let found = words.iter().flat_map(|pattern| files::locate_all(pattern, folder));
            Vec::from_iter(found.map(|path| files::relative(&path, folder))).join(" ")
        }
        ("shell", [command]) => {
            let command = command.split_once(" 2>").map_or(&**command, |(command, _)| command);
            SHELL_ANSWERS.iter().find(|it| it.0 == command.trim())?.1.to_owned()
        }
        _ => return None,
    })
}
