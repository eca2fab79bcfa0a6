//! Reads what a tool's arguments make it depend on.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::graph::{Reads, Step};

/// Flags and variables that make a tool depend on something that it does not list. Each pattern
/// matches from the start of an argument, or of a flag that is handed on inside one.
const UNLISTED: &[&str] = &[
    // Files of flags and linker scripts, which can name further files.
    "@|-optf|--options-file|--?specs",
    r"-T|-dT|--script|--default-script|.*\.lds?$",
    // Programs other than the toolchain's.
    "-B([/. ]|$)|-wrapper|-fplugin|-fuse-ld|--ld-path|COMPILER_PATH=|GCC_EXEC_PREFIX=",
    // Folders of profiles and modules.
    "-fprofile-([a-z]+-)?use|-fauto-profile|-fbranch-probabilities|-fmodule|-fprebuilt-module",
    // This machine's processor or GPUs, in a cache that others may share.
    "native",
    // The clock.
    ".*__(DATE|TIME|TIMESTAMP)__",
];

static IS_UNLISTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r#"(^|[,= "])({})"#, UNLISTED.join("|"))).expect("the patterns are fixed")
});

/// The files that arguments name, and the libraries that they ask for with the folders to search.
/// `None` if the tool depends on more than it can be made to tell.
pub fn reads(step: &Step) -> Option<Reads> {
    let mut variables = step.env.iter().map(|(name, value)| format!("{name}={value}"));
    if step.args.iter().any(|arg| IS_UNLISTED.is_match(arg))
        || variables.any(|variable| IS_UNLISTED.is_match(&variable))
    {
        return None;
    }
    let mut reads = Reads::default();
    let library_path = step.env.get("LIBRARY_PATH").into_iter().flat_map(|it| it.split(':'));
    reads.folders.extend(library_path.map(str::to_owned));
    let mut previous = "";
    for arg in &step.args {
        let paths = arg.split([',', '=']).chain([arg.as_str()]).filter_map(absolute_path);
        for path in paths.filter(|it| Path::new(it).is_file() || !Path::new(it).exists()) {
            reads.add_place(path.to_owned());
        }
        for piece in arg.strip_prefix("-Wl,").map_or(vec![&**arg], |it| it.split(',').collect()) {
            let value_of = |flag: &str| match piece.strip_prefix(flag) {
                Some("") => None,
                joined => joined.or((previous == flag).then_some(piece)),
            };
            reads.folders.extend(value_of("-L").map(str::to_owned));
            reads.names.extend(value_of("-l").into_iter().flat_map(library_files));
            previous = piece;
        }
    }
    Some(reads)
}

/// The path that a word is, or that is joined to a flag such as `-I`.
fn absolute_path(word: &str) -> Option<&str> {
    let (flag, path) = word.split_at(word.find('/')?);
    (flag.is_empty() || flag.starts_with('-')).then_some(path)
}

pub fn library_files(name: &str) -> Vec<String> {
    match name.strip_prefix(':') {
        Some(file) => vec![file.to_owned()],
        None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_flags_that_hide_a_dependency_from_those_that_look_alike() {
        for flag in [
            "-Xcompiler=-O2 -march=native",
            "-mcpu=native+sve",
            "-Wl,-T/a.ld",
            "-Xnvlink=--options-file=/a",
            "-fprofile-instr-use=/a",
            "-B/bin",
            "-DBUILT=(__DATE__)",
        ] {
            assert!(IS_UNLISTED.is_match(flag), "{flag}");
        }
        for flag in ["-Wl,-Bsymbolic", "-I/me@home/native", "-lnative", "-fprofile-generate"] {
            assert!(!IS_UNLISTED.is_match(flag), "{flag}");
        }
    }
}
