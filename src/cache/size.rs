//! Numbers of bytes: on the disk, and as people write them.

use std::{fmt, fs::Metadata, path::Path, str::FromStr};

use walkdir::WalkDir;

const PREFIXES: [&str; 5] = ["", "k", "M", "G", "T"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    /// `500MB`, `1.5 G` and `20 GiB`, in any letter case.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
        let unit = unit.strip_suffix('b').unwrap_or(unit);
        let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |it| (it, 1024.0));
        let power = PREFIXES.iter().position(|it| it.eq_ignore_ascii_case(prefix));
        match (number.trim().parse::<f64>(), power) {
            // Whoever writes `30` does not mean 30 bytes.
            (Ok(number), Some(power))
                if number == 0.0 || number > 0.0 && lower.ends_with(char::is_alphabetic) =>
            {
                Ok(Self((number * base.powi(power as i32)).round() as u64))
            }
            _ => Err(format!("`{text}` is not a size with a unit, such as 500MB or 20GB")),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.max(1).ilog(1000) as usize).min(PREFIXES.len() - 1);
        let number = self.0 as f64 / 1000_f64.powi(power as i32);
        let decimals = usize::from(power > 0 && number < 10.0);
        formatter.pad(&format!("{number:.decimals$} {}B", PREFIXES[power]))
    }
}

/// The length of the files that `count`, at or below `path`. Links are not followed.
pub fn bytes_under(path: &Path, counts: impl Fn(&Metadata) -> bool) -> u64 {
    let entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    let files = entries
        .filter(|it| it.file_type().is_file())
        .filter_map(|it| it.path().symlink_metadata().ok());
    files.filter(counts).map(|file| file.len()).sum()
}
