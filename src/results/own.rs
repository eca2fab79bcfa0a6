//! Tells cuprobe's reports and bundles from a user's files, which may lie beside them or bear their names.

use std::{fs::File, io::Read, path::Path, sync::LazyLock};

use regex::bytes::RegexSet;

use super::RESULTS_FILE;

pub const LOG_HASH_DIGITS: usize = 12;
/// The first file in a bundle.
pub const MANIFEST: &str = "bundle.json";
const HEAD_BYTES: u64 = 1024;

/// Each file of a report folder, and what its first bytes show when cuprobe wrote it.
pub const REPORT_FILES: [(&str, &str); 4] = [
    (RESULTS_FILE, r#"^\W*\{\s*"format":\s*\d+,\s*"cuprobe":"#),
    ("report.md", r"^# cuprobe (?:report|audit)\s+(?:> )?\*\*"),
    ("report.html", r"(?s)^<!doctype html>.* cuprobe report</title>"),
    ("junit.xml", r#"<testsuites name="cuprobe""#),
];

/// Whether it begins as cuprobe's file of this name does, whatever it is called itself.
pub fn begins_like(name: &str, file: &Path) -> bool {
    static HEADS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(REPORT_FILES.map(|(_, head)| format!("(?-u){head}")))
            .expect("the patterns are fixed")
    });
    let mut head = Vec::new();
    file.is_file()
        && File::open(file).and_then(|it| it.take(HEAD_BYTES).read_to_end(&mut head)).is_ok()
        && HEADS.matches(&head).iter().any(|row| REPORT_FILES[row].0 == name)
}

pub fn is_log_name(name: &str) -> bool {
    let parts = name.strip_suffix(".log").and_then(|stem| stem.rsplit_once(".cell-"));
    parts.is_some_and(|(_, hash)| {
        hash.len() == LOG_HASH_DIGITS && hash.bytes().all(|it| it.is_ascii_hexdigit())
    })
}

/// Whether cuprobe wrote this file into a report folder.
pub fn is_report_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    is_log_name(&name) || REPORT_FILES.iter().any(|row| row.0 == name) && begins_like(&name, file)
}

/// Whether the file is a bundle, by its first bytes.
pub fn is_bundle(path: &Path) -> bool {
    let mut name = [0; MANIFEST.len()];
    let read = |file| zstd::Decoder::new(file)?.read_exact(&mut name);
    path.is_file() && File::open(path).and_then(read).is_ok() && name == MANIFEST.as_bytes()
}
