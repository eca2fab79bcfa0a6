//! Tells by a file's name and first bytes whether GPU code may be in it.

use memchr::memmem;

use crate::cuda::fatbin::Format;

pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// A file with such a name and foreign content is broken, and is not passed over.
const BINARY_EXTENSIONS: &[&str] = &["a", "cubin", "fatbin", "o", "ptx", "so", "whl", "zip"];

/// Formats that may hold binaries and are not opened, each with the place of its magic number.
const PACKED: &[(&str, usize, &[u8])] = &[
    ("7z", 0, b"7z\xbc\xaf"),
    ("bzip2", 4, b"1AY&SY"),
    ("gzip", 0, b"\x1f\x8b\x08"),
    ("LZ4", 0, b"\x04\x22\x4d\x18"),
    ("RAR", 0, b"Rar!\x1a"),
    ("RPM", 0, b"\xed\xab\xee\xdb"),
    ("SquashFS", 0, b"hsqs"),
    ("tar", 257, b"ustar"),
    ("xz", 0, b"\xfd7zXZ"),
    ("zstd", 0, b"\x28\xb5\x2f\xfd"),
];

pub enum Kind {
    /// A binary or a zip file, or one that is named like it.
    WorthReading,
    Packed(&'static str),
    Other,
}

impl Kind {
    pub fn of(name: &str, prefix: &[u8]) -> Self {
        // Bitcode under its own extension is input for a compiler, as libdevice is.
        if Format::of(prefix).is_some() && !name.ends_with(".bc")
            || prefix.starts_with(ZIP_MAGIC)
            || is_named_like_a_binary(name) && !is_linker_script(prefix)
        {
            return Self::WorthReading;
        }
        let has_magic = |at: usize, magic| prefix.get(at..).is_some_and(|it| it.starts_with(magic));
        let packed = PACKED.iter().find(|(_, at, magic)| has_magic(*at, magic));
        packed.map_or(Self::Other, |(format, ..)| Self::Packed(format))
    }
}

fn is_named_like_a_binary(name: &str) -> bool {
    let unversioned = name.trim_end_matches(|it: char| it == '.' || it.is_ascii_digit());
    let extension = unversioned.rsplit_once('.').map(|(_, it)| it.to_ascii_lowercase());
    extension.is_some_and(|it| BINARY_EXTENSIONS.contains(&&*it))
}

fn is_linker_script(prefix: &[u8]) -> bool {
    !prefix.contains(&0)
        && [b"INPUT", b"GROUP"].iter().any(|it| memmem::find(prefix, *it).is_some())
}
