//! Makes users' paths absolute, since compilers and programs run in a scratch folder.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::{InputError, Node, read_text};

/// Flags of nvcc, gcc, clang and ld that read a path: joined to them, after `=`, or as the next word.
const PATH_FLAGS: &[&str] = &[
    "--include-path",
    "--system-include",
    "--pre-include",
    "--library-path",
    "--options-file",
    "--version-script",
    "--dynamic-list",
    "--script",
    "--sysroot",
    "--gcc-toolchain",
    "-isystem",
    "-isysroot",
    "-iquote",
    "-idirafter",
    "-include",
    "-imacros",
    "-optf",
    "-specs",
    "-rpath-link",
    "-rpath",
    "-fprofile-use",
    "-fsanitize-ignorelist",
    "-I",
    "-L",
    "-B",
    "-T",
    "@",
];

/// Flags that hand the next word to another tool.
const FORWARDERS: &[&str] =
    &["-Xcompiler", "--compiler-options", "-Xlinker", "--linker-options", "-Xnvlink", "-Wl", "-Wp"];

/// Flags whose next word is a name or an output, even where a file is called so.
const NAME_FLAGS: &[&str] = &["-o", "-D", "-U", "-l", "-MF", "-MT", "-Map", "-soname"];

pub fn absolute(path: &str, folder: &Path) -> PathBuf {
    let (start, rest) = match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => (home, rest),
        _ => (folder.to_owned(), path),
    };
    start.join(rest).components().collect()
}

fn existing(path: &str, folder: &Path) -> Option<String> {
    let is_relative = !path.is_empty() && Path::new(path).is_relative();
    let found = absolute(path, folder);
    (is_relative && found.exists()).then(|| found.display().to_string())
}

/// Rewrites the paths in verbatim flags that lead to something from `folder`.
pub fn in_flags(flags: &[String], folder: &Path) -> Vec<String> {
    let mut scan = Scan { folder, last_flag: "" };
    let rewritten = flags.iter().map(|flag| match flag.starts_with("-D") && flag != "-D" {
        true => scan.word(flag),
        false => flag.split(',').map(|word| scan.word(word)).collect::<Vec<_>>().join(","),
    });
    rewritten.collect()
}

struct Scan<'a> {
    folder: &'a Path,
    /// The flag that a bare word would belong to.
    last_flag: &'a str,
}

impl<'a> Scan<'a> {
    fn word(&mut self, word: &'a str) -> String {
        match word.split_once('=') {
            Some((flag, rest)) if FORWARDERS.contains(&flag) => {
                return format!("{flag}={}", self.word(rest));
            }
            _ if FORWARDERS.contains(&word) => return word.to_owned(),
            _ => {}
        }
        let path = if word.starts_with(['-', '@']) {
            let flag = PATH_FLAGS.iter().find(|flag| word.starts_with(**flag));
            self.last_flag = flag.copied().unwrap_or(word);
            flag.map(|flag| word[flag.len()..].trim_start_matches(['=', ' ']))
        } else if NAME_FLAGS.contains(&self.last_flag) {
            self.last_flag = "";
            None
        } else {
            (PATH_FLAGS.contains(&self.last_flag) || word.contains(['.', '/'])).then_some(word)
        };
        match path.and_then(|path| Some((word.strip_suffix(path)?, existing(path, self.folder)?))) {
            Some((flag, path)) => format!("{flag}{path}"),
            None => word.to_owned(),
        }
    }
}

/// Puts the words of an options file in the place of its name, if they hold a relative path: a
/// compiler would look for that in its scratch folder. `signs` are what may stand before the name.
pub fn with_options_files(flags: Vec<String>, signs: &[&str], folder: &Path) -> Vec<String> {
    let words_of = |name: &str| {
        let words = shlex::split(&read_text(&absolute(name, folder)).ok()?.replace('\r', " "))?;
        (in_flags(&words, folder) != words).then_some(words)
    };
    let mut done: Vec<String> = Vec::new();
    for flag in flags {
        let before = done.last().map_or("", String::as_str);
        let is_apart = signs.contains(&before);
        let joined = signs.iter().find_map(|sign| flag.strip_prefix(sign));
        let joined = joined.filter(|_| !before.starts_with("-X") && !FORWARDERS.contains(&before));
        let name =
            if is_apart { Some(&*flag) } else { joined.map(|it| it.trim_start_matches('=')) };
        match name.and_then(words_of) {
            Some(words) => drop(done.splice(done.len() - usize::from(is_apart).., words)),
            None => done.push(flag),
        }
    }
    done
}

/// Rewrites a program's argument that is a path to something from `folder`, alone or after `=`.
/// A word without `.` or `/` is no path, even where a file is called so.
pub fn in_argument(argument: &str, folder: &Path) -> String {
    let (key, path) = argument.split_at(argument.find('=').map_or(0, |at| at + 1));
    // A lone `.` is where the program works, and must not lead it to write among the sources.
    let is_path = path.contains(['.', '/']) && path.trim_end_matches('/') != ".";
    let found = existing(path, folder).filter(|_| is_path);
    found.map_or_else(|| argument.to_owned(), |path| format!("{key}{path}"))
}

/// Rewrites the entries of a search path such as `CPATH` or `LD_LIBRARY_PATH`.
pub fn in_variable(name: &str, value: &str, folder: &Path) -> String {
    if !name.ends_with("PATH") {
        return value.to_owned();
    }
    let entry = |entry: &str| existing(entry, folder).unwrap_or_else(|| entry.to_owned());
    value.split(':').map(entry).collect::<Vec<_>>().join(":")
}

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The file that a node names, or all that its glob matches, in order of name. Never empty.
pub fn files(node: &Node) -> Result<Vec<PathBuf>, InputError> {
    let (text, path) = (node.text()?, node.path()?);
    if path.is_file() {
        return Ok(vec![path]);
    } else if path.is_dir() {
        let glob = format!("{}/*.cu", text.trim_end_matches('/'));
        return Err(node.error(format_args!("`{text}` is a folder: for its files, write `{glob}`")));
    } else if !is_glob(text) {
        return Err(node.error(format_args!("there is no file {}", path.display())));
    }
    let parts: Vec<&str> = text.split_inclusive('/').collect();
    let (fixed, open) = parts.split_at(parts.iter().take_while(|part| !is_glob(part)).count());
    let (root, pattern) = (absolute(&fixed.concat(), node.place.folder()), open.concat());
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
    let glob = glob.map_err(|error| node.error(error))?.compile_matcher();
    let depth = if pattern.contains("**") { usize::MAX } else { open.len() };
    // As in a shell, a wildcard passes over hidden files, such as editors' locks.
    let shows_hidden = open.iter().any(|part| part.starts_with('.'));
    let walk = walkdir::WalkDir::new(&root).min_depth(1).max_depth(depth).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| {
        shows_hidden || !entry.file_name().as_encoded_bytes().starts_with(b".")
    }) {
        let path = entry
            .map_err(|error| node.error(format_args!("cannot search for `{text}`: {error}")))?
            .into_path();
        if path.strip_prefix(&root).is_ok_and(|rest| glob.is_match(rest)) && !path.is_dir() {
            files.push(path);
        }
    }
    if files.is_empty() {
        return Err(node.error(format_args!("`{text}` matches no file in {}", root.display())));
    }
    Ok(files)
}
