//! GPU architectures, the kinds of code built for them, and ordered lists of such code.

mod list;
mod spelling;
#[cfg(test)]
mod tests;

use std::{fmt, str::FromStr};

pub use list::{ArchList, Target};
pub use spelling::NotAnArchList;

use super::stored_as_text;

/// An architecture such as 86, 90a or 100f.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    /// Ten times the major compute capability, plus the minor.
    pub number: u32,
    pub suffix: Suffix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Suffix {
    None,
    /// `f`: runs within its family.
    Family,
    /// `a`: runs on exactly that GPU.
    Specific,
}

impl Arch {
    pub const fn plain(number: u32) -> Self {
        Self { number, suffix: Suffix::None }
    }

    pub fn major(self) -> u32 {
        self.number / 10
    }

    /// Whether code for this arch may use the features of `need`.
    pub fn has_features_of(self, need: Arch) -> bool {
        self.suffix >= need.suffix && need.serves(self.number)
    }

    /// Whether the GPU with this compute capability has every feature of this arch, and so can
    /// compile its PTX.
    pub fn serves(self, gpu: u32) -> bool {
        match self.suffix {
            Suffix::None => gpu >= self.number,
            Suffix::Family => gpu >= self.number && gpu / 10 == self.major(),
            Suffix::Specific => gpu == self.number,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a GPU architecture such as sm_80 or sm_90a")]
pub struct NotAnArch(String);

impl FromStr for Arch {
    type Err = NotAnArch;

    fn from_str(text: &str) -> Result<Self, NotAnArch> {
        let (digits, suffix) = match (text.strip_suffix('a'), text.strip_suffix('f')) {
            (Some(digits), _) => (digits, Suffix::Specific),
            (_, Some(digits)) => (digits, Suffix::Family),
            _ => (text, Suffix::None),
        };
        match digits.parse() {
            Ok(number @ 10..=999) if !digits.starts_with(['+', '0']) => Ok(Self { number, suffix }),
            _ => Err(NotAnArch(text.to_owned())),
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Family => "f",
            Suffix::Specific => "a",
        };
        write!(formatter, "{}{suffix}", self.number)
    }
}

stored_as_text!(Arch);

/// One piece of GPU code in a binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Code {
    /// Machine code: `sm_80`.
    Machine(Arch),
    /// PTX: `compute_80`.
    Ptx(Arch),
    /// IR for link-time optimisation: `lto_80`.
    Lto(Arch),
}

impl Code {
    pub fn arch(self) -> Arch {
        let (Self::Machine(arch) | Self::Ptx(arch) | Self::Lto(arch)) = self;
        arch
    }
}

impl FromStr for Code {
    type Err = NotAnArch;

    fn from_str(text: &str) -> Result<Self, NotAnArch> {
        let not_an_arch = || NotAnArch(text.to_owned());
        let (kind, arch) = text.split_once('_').ok_or_else(not_an_arch)?;
        let arch = arch.parse().map_err(|_| not_an_arch())?;
        match kind {
            "sm" => Ok(Self::Machine(arch)),
            "compute" => Ok(Self::Ptx(arch)),
            "lto" => Ok(Self::Lto(arch)),
            _ => Err(not_an_arch()),
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Machine(_) => "sm",
            Self::Ptx(_) => "compute",
            Self::Lto(_) => "lto",
        };
        write!(formatter, "{kind}_{}", self.arch())
    }
}

stored_as_text!(Code);
