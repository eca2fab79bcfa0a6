//! One hash of all that a project's build and tests can read.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::Path,
};

use sha2::{Digest, Sha256};

use super::{Project, survey};
use crate::results::{RESULTS_FILE, own};

const OWN_INPUTS: &[&str] = &["matrix.yaml", "matrix.yml", "cuprobe.lock"];
const LOG_ENDINGS: &[&str] = &["log", "out", "err"];

impl Project {
    /// The SHA-256 of the path and content of each file, whatever its ending. What changes between
    /// two runs on the same sources counts only if a source or a build file names it.
    pub fn fingerprint(&self) -> io::Result<String> {
        let mut files = Vec::new();
        for top in &self.copied {
            let entries = survey::entries(top)?.into_iter();
            for entry in entries.filter(|it| it.file_type().is_file() && !own::is_bundle(it.path()))
            {
                let name = entry.path().strip_prefix(top).unwrap_or(entry.path()).to_owned();
                let clutter = clutter_name(&name, entry.path()).map(OsStr::to_owned);
                files.push((name, entry.into_path(), clutter));
            }
        }
        let mut unnamed: BTreeSet<_> = files.iter().filter_map(|it| it.2.as_ref()).collect();
        for (_, path, _) in files.iter().filter(|it| it.2.is_none() && survey::is_code(&it.1)) {
            let text = fs::read(path)?;
            unnamed.retain(|name| !has_word(&text, name.as_encoded_bytes()));
        }
        let mut hasher = Sha256::new();
        for (name, path, clutter) in &files {
            if clutter.as_ref().is_none_or(|it| !unnamed.contains(it)) || self.is_test_file(path) {
                hasher.update([name.as_os_str().as_encoded_bytes(), b"\0"].concat());
                hasher.update(hash_of(path).map_err(|error| {
                    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
                })?);
            }
        }
        Ok(hex::encode(hasher.finalize()))
    }
}

/// The name of the hidden folder or file, the log, or cuprobe's own input or output that this is.
fn clutter_name<'a>(name: &'a Path, file: &Path) -> Option<&'a OsStr> {
    let hidden = name.iter().find(|part| part.as_encoded_bytes().starts_with(b"."));
    let is_clutter = || {
        survey::is_of(OWN_INPUTS, file)
            || survey::is_of(LOG_ENDINGS, file)
            || survey::is_of(&["json"], file) && own::begins_like(RESULTS_FILE, file)
            // The shell makes the file for `> results.json` before cuprobe starts.
            || !survey::is_code(file) && fs::metadata(file).is_ok_and(|it| it.len() == 0)
    };
    hidden.or_else(|| name.file_name().filter(|_| is_clutter()))
}

fn has_word(text: &[u8], word: &[u8]) -> bool {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|it| !it.is_ascii_alphanumeric());
    memchr::memmem::find_iter(text, word)
        .any(|at| is_edge(text[..at].last()) && is_edge(text.get(at + word.len())))
}

fn hash_of(file: &Path) -> io::Result<impl AsRef<[u8]>> {
    let (mut hasher, mut reader) = (Sha256::new(), BufReader::new(File::open(file)?));
    while let length @ 1.. = reader.fill_buf()?.len() {
        hasher.update(reader.buffer());
        reader.consume(length);
    }
    Ok(hasher.finalize())
}
