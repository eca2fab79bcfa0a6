//! `cuprobe.lock`: the exact package files behind each version in a matrix.

use std::{collections::BTreeMap, fs, io, path::Path};

use rattler_conda_types::{Subdir, package::DistArchiveIdentifier};
use serde::{Deserialize, Serialize};

use super::{SettingsError, recipe::DEFINING};
use crate::{cuda::version::Version, files::write_atomically};

const FORMAT: u32 = 1;
pub const CHANNEL: &str = "conda-forge";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    format: u32,
    /// By the platform that they run on, so that machines of two kinds can share a lock.
    platforms: BTreeMap<String, Pinned>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pinned {
    /// What `12.x` and `latest` stand for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub series: BTreeMap<String, Series>,
    /// By recipe.
    pub toolchains: BTreeMap<String, Vec<Pin>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub releases: Vec<Version>,
    /// Releases that belong here, and of which the channel lacks a part.
    pub left_out: Vec<Version>,
}

/// One package file. It has no URL, so that any mirror serves.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pin {
    pub channel: String,
    pub platform: String,
    pub file: String,
    pub sha256: String,
    pub bytes: u64,
}

impl Pin {
    /// `None` unless every field is what a channel could have given.
    pub fn archive(&self) -> Option<DistArchiveIdentifier> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-+!".contains(&byte);
        let is_sound = self.channel == CHANNEL
            && Subdir::all().any(|subdir| subdir.as_str() == self.platform)
            && self.file.bytes().all(plain)
            && hex::decode_to_slice(&self.sha256, &mut [0; 32]).is_ok();
        is_sound.then(|| DistArchiveIdentifier::try_from_filename(&self.file))?
    }

    pub fn is_defining(&self) -> bool {
        DEFINING.iter().any(|start| self.file.starts_with(start))
    }

    pub fn is_nvidias(&self) -> bool {
        let starts = ["cuda-", "libcu", "libnv"];
        starts.iter().any(|start| self.file.starts_with(start)) && !self.file.starts_with("libcurl")
    }
}

impl Lock {
    /// A file that does not exist is an empty lock.
    pub fn read(file: &Path) -> Result<Self, SettingsError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        let name = file.display();
        let damaged = |why: &dyn std::fmt::Display| {
            SettingsError(format!("{name} is damaged: {why}. Restore it, or delete it to pin anew"))
        };
        let text = match fs::read_to_string(file) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Self { format: FORMAT, platforms: BTreeMap::new() });
            }
            Err(error) => return Err(SettingsError(format!("cannot read {name}: {error}"))),
        };
        let text = text.trim_start_matches('\u{feff}');
        let Header { format } = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        if format > FORMAT {
            return Err(SettingsError(format!(
                "{name} has format {format}, from a newer cuprobe; this one reads format {FORMAT}. \
                 Upgrade cuprobe"
            )));
        }
        let lock: Self = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        for (recipe, pins) in lock.platforms.values().flat_map(|pinned| &pinned.toolchains) {
            if pins.is_empty() || pins.iter().any(|pin| pin.archive().is_none()) {
                return Err(damaged(&format!("`{recipe}` is not a list of {CHANNEL} packages")));
            }
        }
        Ok(lock)
    }

    pub fn write(&self, file: &Path) -> io::Result<()> {
        write_atomically(file, (serde_json::to_string_pretty(self)? + "\n").as_bytes())
    }

    pub fn on(&mut self, platform: Subdir) -> &mut Pinned {
        self.platforms.entry(platform.to_string()).or_default()
    }
}
