//! What users type, in YAML or in a flag: values that know their place, and errors that name it.

mod node;
pub mod options;
pub mod paths;
#[cfg(test)]
mod tests;
mod yaml;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use node::{Content, Field, Node};
pub use yaml::{MAX_BYTES, MAX_DEPTH, read_text};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InputError(pub String);

/// A file or a flag.
#[derive(Debug)]
pub struct Source {
    name: String,
    /// Absolute. Relative paths start here.
    folder: PathBuf,
}

impl Source {
    pub fn new(name: impl fmt::Display, folder: &Path) -> Arc<Self> {
        Arc::new(Self { name: name.to_string(), folder: folder.to_owned() })
    }
}

#[derive(Clone, Debug)]
pub struct Place {
    source: Arc<Source>,
    /// Line and column, from 1. A flag has none.
    position: Option<(u64, u64)>,
}

impl Place {
    pub fn folder(&self) -> &Path {
        &self.source.folder
    }

    /// 0 for a flag.
    pub fn line(&self) -> u64 {
        self.position.map_or(0, |(line, _)| line)
    }

    pub fn error(&self, message: impl fmt::Display) -> InputError {
        InputError(format!("{self}: {message}"))
    }

    /// Says that `word` is no known `kind`, and what would be.
    pub fn unknown<'a>(
        &self,
        kind: &str,
        word: &str,
        valid: impl IntoIterator<Item = &'a str>,
    ) -> InputError {
        const MOST_LISTED: usize = 40;
        let valid: indexmap::IndexSet<&str> = valid.into_iter().collect();
        let listed: Vec<&str> = valid.iter().copied().take(MOST_LISTED).collect();
        let advice = match nearest(word, valid.iter().copied()) {
            Some(nearest) => format!("; did you mean `{nearest}`?"),
            None if listed.is_empty() => String::new(),
            None if valid.len() > MOST_LISTED => format!("; use one of {}, ...", listed.join(", ")),
            None => format!("; use one of {}", listed.join(", ")),
        };
        self.error(format_args!("unknown {kind} `{word}`{advice}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some((line, column)) => write!(formatter, "{}:{line}:{column}", self.source.name),
            None => formatter.write_str(&self.source.name),
        }
    }
}

/// The valid word that `word` is most likely a slip for, if any is close.
pub fn nearest<'a>(word: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let likeness = |other: &'a str| (strsim::jaro_winkler(&word, &other.to_lowercase()), other);
    let close = valid.into_iter().map(likeness).filter(|(likeness, _)| *likeness > 0.78);
    close.min_by(|left, right| right.0.total_cmp(&left.0)).map(|(_, other)| other)
}
