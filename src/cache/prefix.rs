//! The room that an installed toolchain takes. It has thousands of files, and shares most of them
//! with its packages by hard links, so it is measured once and the result is kept in it.

use std::{collections::BTreeMap, fs, path::Path};

use serde::{Deserialize, Serialize};

use super::size::bytes_under;
use crate::{files::write_atomically, system};

/// The file that says that a toolchain's prefix is whole. Its time is the prefix's last use.
pub const MARKER: &str = "cuprobe-installed.json";
const ROOM: &str = "cuprobe-room.json";
/// It has a file for each package of the prefix, named after the package's folder.
const RECORDS: &str = "conda-meta";

#[derive(Default, Serialize, Deserialize)]
pub struct Room {
    /// Changes when the prefix is installed again or copied, which may undo its links.
    stamp: Option<(u64, i64)>,
    /// The bytes in files that the prefix does not share.
    pub own: u64,
    /// The bytes of each of its packages.
    pub packages: BTreeMap<String, u64>,
}

impl Room {
    /// `packages` is the folder in which packages are unpacked.
    pub fn of(prefix: &Path, packages: &Path) -> Self {
        let stamp = prefix.join(RECORDS).metadata().ok().map(|it| system::change_stamp(&it));
        let kept = fs::read(prefix.join(ROOM)).unwrap_or_default();
        if let Some(room) = serde_json::from_slice(&kept).ok().filter(|it: &Self| it.stamp == stamp)
        {
            return room;
        }
        let records = fs::read_dir(prefix.join(RECORDS)).into_iter().flatten().flatten();
        let package = |record: fs::DirEntry| {
            let name = record.file_name().to_str()?.strip_suffix(".json")?.to_owned();
            let bytes = bytes_under(&packages.join(&name), |_| true);
            Some((name, bytes))
        };
        let own = bytes_under(prefix, |file| !system::has_other_names(file));
        let room = Self { stamp, own, packages: records.filter_map(package).collect() };
        // What cannot be written down is only measured again.
        let _ = serde_json::to_vec(&room).map(|json| write_atomically(&prefix.join(ROOM), &json));
        room
    }
}

/// The bytes that a prefix's packages put in it. It falls when a file is deleted or cut short.
pub fn installed_bytes(prefix: &Path) -> u64 {
    let entries = fs::read_dir(prefix).into_iter().flatten().flatten();
    let folders = entries.map(|entry| entry.path()).filter(|path| path.is_dir());
    folders.map(|folder| bytes_under(&folder, |_| true)).sum()
}
