//! Rules that leave out the units which are meant for one arch.

use std::{fmt, path::Path, str::FromStr};

use globset::{Glob, GlobMatcher};

use super::summary::UnitSummary;
use crate::cuda::arch::Code;

#[derive(Clone, Debug)]
pub enum Ignore {
    /// The units that hold code for this arch and no other.
    OnlyFor(Code),
    Named(GlobMatcher),
}

impl FromStr for Ignore {
    type Err = globset::Error;

    fn from_str(text: &str) -> Result<Self, globset::Error> {
        match text.trim().to_ascii_lowercase().parse() {
            Ok(code) => Ok(Self::OnlyFor(code)),
            Err(_) => Ok(Self::Named(Glob::new(text.trim())?.compile_matcher())),
        }
    }
}

impl fmt::Display for Ignore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnlyFor(code) => code.fmt(formatter),
            Self::Named(pattern) => pattern.glob().fmt(formatter),
        }
    }
}

impl Ignore {
    pub(super) fn matches(&self, unit: &UnitSummary) -> bool {
        match self {
            // `-arch=sm_90a` also adds compute_90, so suffixes are not compared.
            Self::OnlyFor(only) => {
                unit.code.iter().all(|code| code.arch().number == only.arch().number)
                    && unit.code.iter().any(|code| code.arch().suffix >= only.arch().suffix)
            }
            Self::Named(_) if unit.holders().any(|name| self.matches_name(name)) => true,
            Self::Named(pattern) => match &unit.linked_sources()[..] {
                // One source of a device link must not take the others out with it.
                sources @ [_, _, ..] => {
                    unit.name == pattern.glob().glob()
                        || sources.iter().all(|name| self.matches_name(name))
                }
                _ => unit.own_names().any(|name| self.matches_name(name)),
            },
        }
    }

    /// Also without its folder and extension.
    pub(super) fn matches_name(&self, name: &str) -> bool {
        let Self::Named(pattern) = self else { return false };
        let path = Path::new(name);
        let forms = [Some(path.as_os_str()), path.file_name(), path.file_prefix()];
        name == pattern.glob().glob() || forms.iter().flatten().any(|it| pattern.is_match(it))
    }
}
