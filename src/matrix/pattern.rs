//! One value of a selector: a label, a glob or a range of versions.

use std::{cmp::Ordering, path::Path};

use globset::{GlobBuilder, GlobMatcher};

use super::axis::{Name, Pending};
use crate::{
    cuda::version::{Family, Version},
    input::paths::is_glob,
    results::Axis,
    toolchain::{HostSpec, ToolkitSpec},
};

#[derive(Clone, Debug)]
pub enum Pattern {
    /// As typed, and as a toolkit or host that is spelled so would be labelled.
    Label {
        typed: String,
        usual: String,
    },
    Glob(GlobMatcher),
    Range {
        family: Option<Family>,
        bounds: Vec<Bound>,
    },
}

#[derive(Clone, Debug)]
pub struct Bound {
    allowed: &'static [Ordering],
    version: Version,
}

/// Longer signs come first.
const OPERATORS: &[(&str, &[Ordering])] = {
    use Ordering::*;
    &[
        (">=", &[Greater, Equal]),
        ("<=", &[Less, Equal]),
        ("==", &[Equal]),
        ("!=", &[Less, Greater]),
        (">", &[Greater]),
        ("<", &[Less]),
        ("=", &[Equal]),
    ]
};
const SIGNS: [char; 4] = ['<', '>', '=', '!'];

impl Bound {
    /// Compares as many parts as the bound has: 12.4.131 is `<=12.4`. A version with fewer is its
    /// newest patch.
    fn admits(&self, version: &Version) -> bool {
        let bound = self.version.parts();
        let padded = version.parts().iter().chain(std::iter::repeat(&u32::MAX));
        self.allowed.contains(&padded.take(bound.len()).cmp(bound))
    }
}

impl Pattern {
    pub fn parse(axis: Axis, text: &str) -> Result<Self, String> {
        let has_versions = matches!(axis, Axis::Toolkit | Axis::Host);
        if has_versions && text.contains(SIGNS) {
            let example = if axis == Axis::Host { "gcc>=11 <14" } else { ">=12.4 <13" };
            return range(axis, &text.to_lowercase())
                .ok_or_else(|| format!("`{text}` is not a range such as \"{example}\""));
        }
        let usual = match axis {
            Axis::Toolkit => match ToolkitSpec::parse(text, Path::new(".")) {
                Ok(ToolkitSpec::Series(major)) => {
                    let bound =
                        Bound { allowed: &[Ordering::Equal], version: Version::new(&[major]) };
                    return Ok(Self::Range { family: None, bounds: vec![bound] });
                }
                spec => spec.ok().map(|spec| spec.label(text)),
            },
            Axis::Host => HostSpec::parse(text, Path::new(".")).ok().map(|spec| spec.label(text)),
            _ => None,
        };
        // nvcc's `code=[sm_80,compute_80]` has brackets and is no glob.
        if is_glob(text) && !text.contains('=') {
            let glob = GlobBuilder::new(text).case_insensitive(true).build();
            return glob
                .map(|glob| Self::Glob(glob.compile_matcher()))
                .map_err(|error| error.to_string());
        }
        Ok(Self::Label { typed: text.to_owned(), usual: usual.unwrap_or_else(|| text.to_owned()) })
    }

    pub fn matches(&self, name: &Name) -> bool {
        match self {
            Self::Label { typed, usual } => {
                name.words().any(|word| word.eq_ignore_ascii_case(typed) || word == usual)
            }
            Self::Glob(glob) => name.words().any(|word| glob.is_match(word)),
            Self::Range { family, bounds } => {
                let is_within = |version| bounds.iter().all(|bound| bound.admits(version));
                // A `12.x` that could not be expanded must stay to end as an error, so a range
                // that may leave out some of its releases does not take it.
                let divides = |Bound { version, .. }: &Bound| {
                    matches!(name.pending, Pending::Series(major) if major == version.major())
                        && version.parts().len() > 1
                };
                family.is_none_or(|family| name.family == Some(family))
                    && !bounds.iter().any(divides)
                    && name.version.as_ref().is_some_and(is_within)
            }
        }
    }

    /// Whether it asks what a tool is, and not only what it is called.
    pub fn needs_version(&self) -> bool {
        match self {
            Self::Label { typed, .. } => Family::from_word(typed).is_some(),
            Self::Glob(glob) => Family::WORDS.iter().any(|family| glob.is_match(family)),
            Self::Range { .. } => true,
        }
    }

    /// Whether it is about this value, or may be once that is expanded. A range is about every
    /// version of its family, since it often speaks of releases that the matrix has yet to get.
    pub fn can_match(&self, name: &Name) -> bool {
        let is_release =
            |major: u32, minor: u32| self.matches(&Name::new(&format!("{major}.{minor}")));
        match (self, name.pending) {
            _ if self.matches(name) => true,
            (Self::Range { family, .. }, Pending::Nothing | Pending::Series(_)) => {
                family.is_none() || *family == name.family
            }
            (_, Pending::Nothing) => false,
            (_, Pending::Series(major)) => (0..100).any(|minor| is_release(major, minor)),
            (_, Pending::Family) => self.needs_version(),
            (Self::Label { typed, .. }, Pending::Machine) => {
                self.needs_version() || typed.starts_with("installed-") || typed.contains('/')
            }
            (_, Pending::Machine) => true,
        }
    }
}

fn range(axis: Axis, text: &str) -> Option<Pattern> {
    let (tool, mut rest) = text.split_at(text.find(SIGNS)?);
    let family = match (axis, tool.trim()) {
        (_, "") | (Axis::Toolkit, "cuda") => None,
        (Axis::Host, tool) => match HostSpec::parse(&format!("{tool}-1"), Path::new(".")).ok()? {
            HostSpec::Package { family, .. } => Some(family),
            _ => return None,
        },
        _ => return None,
    };
    let mut bounds = Vec::new();
    while !rest.is_empty() {
        let (tail, allowed) = OPERATORS
            .iter()
            .find_map(|&(sign, allowed)| Some((rest.strip_prefix(sign)?, allowed)))?;
        let (version, after) = tail.split_at(tail.find(SIGNS).unwrap_or(tail.len()));
        let version = version.trim_matches([' ', ',', 'v']).trim_end_matches(".x");
        bounds.push(Bound { allowed, version: version.parse().ok()? });
        rest = after;
    }
    Some(Pattern::Range { family, bounds })
}
