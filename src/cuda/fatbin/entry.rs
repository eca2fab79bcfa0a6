//! The fatbin format: a header, then entries that each hold code for one arch.
//!
//! NVIDIA does not document it. The fields are those that cuobjdump's output confirms.

use std::ops::Range;

use super::{
    Result, damaged,
    region::{Region, number},
};
use crate::cuda::{
    arch::{Arch, Code, Suffix},
    version::Version,
};

pub(super) const MAGIC: &[u8] = &[0x50, 0xed, 0x55, 0xba];
pub(super) const HEADER_SIZE: u64 = 16;
const ENTRY_HEADER_SIZE: u64 = 64;
/// Fatbins before CUDA 4 had no compression, and so shorter headers.
const LEAST_ENTRY_HEADER_SIZE: u64 = 48;
const LONGEST_NAME: u64 = 4096;

/// Where the header of an entry keeps what.
mod field {
    use std::ops::Range;

    pub const KIND: Range<usize> = 0..2;
    pub const HEADER_SIZE: Range<usize> = 4..8;
    pub const PADDED_SIZE: Range<usize> = 8..16;
    pub const COMPRESSED_SIZE: Range<usize> = 16..20;
    pub const MINOR_VERSION: Range<usize> = 24..26;
    pub const MAJOR_VERSION: Range<usize> = 26..28;
    pub const ARCH: Range<usize> = 28..32;
    pub const NAME_OFFSET: Range<usize> = 32..36;
    pub const NAME_SIZE: Range<usize> = 36..40;
    pub const FLAGS: Range<usize> = 40..48;
    pub const KEY: Range<usize> = 48..56;
    pub const PLAIN_SIZE: Range<usize> = 56..64;
}

const DEBUG: u64 = 0x2;
const COMPRESSIONS: [(u64, Compression); 2] =
    [(0x2000, Compression::Lz4), (0x8000, Compression::Zstd)];
const SUFFIXES: [(u64, Suffix); 2] = [(0x10_0000, Suffix::Specific), (0x20_0000, Suffix::Family)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Lz4,
    Zstd,
    /// Scrambled, as LTO IR is, or packed in a way that is not known.
    Opaque,
}

/// One translation unit's code for one arch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub code: Code,
    /// The version of the PTX language, which decides the drivers that can compile it.
    pub ptx_isa: Option<Version>,
    /// Built with `-G`.
    pub debug: bool,
    pub compression: Compression,
    pub(super) stored: Range<u64>,
    pub(super) plain_size: u64,
}

impl Entry {
    /// Code that stands alone, in no fatbin.
    pub(super) fn bare(code: Code, debug: bool, region: Region) -> Self {
        let (stored, plain_size) = (region.range(), region.size);
        Self { code, ptx_isa: None, debug, compression: Compression::None, stored, plain_size }
    }

    /// The cubin or PTX, from the binary that it was found in.
    pub fn content(&self, binary: &[u8]) -> Result<Option<Vec<u8>>> {
        self.open(super::region::Binary::new(&binary).all())
    }

    /// The cubin or PTX, unless it is opaque.
    pub(super) fn open(&self, binary: Region) -> Result<Option<Vec<u8>>> {
        let size = self.plain_size;
        binary.allow_unpacking(size)?;
        let stored = || binary.at(&self.stored)?.read();
        let plain = match self.compression {
            Compression::Opaque => return Ok(None),
            Compression::None => return stored().map(Some),
            Compression::Lz4 => lz4_flex::block::decompress(&stored()?, size as usize).ok(),
            Compression::Zstd => zstd::bulk::decompress(&stored()?, size as usize).ok(),
        };
        match plain {
            Some(plain) if plain.len() as u64 == size => Ok(Some(plain)),
            _ => Err(damaged(format!(
                "the {} code at byte {} does not unpack to its {size} bytes",
                self.code, self.stored.start
            ))),
        }
    }
}

pub(super) struct Fatbin {
    pub range: Range<u64>,
    /// Recorded for relocatable code, and with debug or line information.
    pub source: Option<String>,
    pub entries: Vec<Entry>,
    /// It also has entries of other kinds, which may define anything.
    pub has_unknown: bool,
}

impl Fatbin {
    pub fn new(region: Region, entries: Vec<Entry>) -> Self {
        Self { range: region.range(), source: None, entries, has_unknown: false }
    }
}

/// The fatbins that fill a section or a file, with zeros between them.
pub(super) fn fatbins(mut rest: Region) -> Result<Vec<Fatbin>> {
    let mut found = Vec::new();
    while rest.size > 0 {
        let start = rest.first(256).read()?;
        let mut skipped = start.iter().take_while(|&&byte| byte == 0).count() as u64;
        if skipped == 0 {
            let fatbin = fatbin(rest, &start)?;
            skipped = fatbin.range.end - fatbin.range.start;
            found.push(fatbin);
        }
        rest = rest.after(skipped);
    }
    Ok(found)
}

fn fatbin(region: Region, header: &[u8]) -> Result<Fatbin> {
    region.part(0, HEADER_SIZE, "the header of a fatbin")?;
    if !header.starts_with(MAGIC) || number(header, 6..8) != HEADER_SIZE {
        return Err(damaged(format!("no fatbin starts at byte {}", region.start)));
    }
    let whole = region.part(0, number(header, 8..16).saturating_add(HEADER_SIZE), "a fatbin")?;
    let mut fatbin = Fatbin::new(whole, Vec::new());
    let mut rest = whole.after(HEADER_SIZE);
    while rest.size > 0 {
        let mut header = rest.first(ENTRY_HEADER_SIZE).read()?;
        let header_size = number(&header, field::HEADER_SIZE);
        if header_size < LEAST_ENTRY_HEADER_SIZE {
            return Err(damaged(format!("no fatbin entry starts at byte {}", rest.start)));
        }
        header.truncate(header_size as usize);
        let payload = rest.part(header_size, number(&header, field::PADDED_SIZE), "GPU code")?;
        match entry(&header, payload)? {
            Some(entry) => fatbin.entries.push(entry),
            None => fatbin.has_unknown = true,
        }
        if fatbin.source.is_none() {
            fatbin.source = source_name(&header, rest.first(header_size))?;
        }
        rest = rest.after(header_size + payload.size);
    }
    Ok(fatbin)
}

fn source_name(header: &[u8], whole_header: Region) -> Result<Option<String>> {
    let size = number(header, field::NAME_SIZE).min(LONGEST_NAME);
    if size == 0 {
        return Ok(None);
    }
    let name = whole_header.after(number(header, field::NAME_OFFSET)).first(size).read()?;
    let name = String::from_utf8_lossy(&name);
    Ok(Some(name.trim_matches(['\0', ' ']).to_owned()).filter(|name| !name.is_empty()))
}

fn entry(header: &[u8], payload: Region) -> Result<Option<Entry>> {
    let read = |field| number(header, field);
    let kind = match read(field::KIND) {
        1 => Code::Ptx,
        2 => Code::Machine,
        8 => Code::Lto,
        // Indexes and other intermediate forms, which make no GPU count as covered.
        _ => return Ok(None),
    };
    let flags = read(field::FLAGS);
    let suffix = SUFFIXES.iter().find(|(flag, _)| flags & flag != 0);
    let arch = arch(read(field::ARCH), suffix.map_or(Suffix::None, |&(_, suffix)| suffix))?;
    let mut entry = Entry::bare(kind(arch), flags & DEBUG != 0, payload);
    if let Code::Ptx(_) = entry.code {
        let isa = [field::MAJOR_VERSION, field::MINOR_VERSION].map(|field| read(field) as u32);
        entry.ptx_isa = Some(Version::new(&isa));
    }
    let known = COMPRESSIONS.iter().find(|(flag, _)| flags & flag != 0);
    if let Some(&(_, compression)) = known.filter(|_| read(field::KEY) == 0) {
        entry.compression = compression;
        entry.stored = payload.part(0, read(field::COMPRESSED_SIZE), "compressed code")?.range();
        entry.plain_size = read(field::PLAIN_SIZE);
    } else if read(field::KEY) != 0 || read(field::COMPRESSED_SIZE) != 0 {
        entry.compression = Compression::Opaque;
    }
    Ok(Some(entry))
}

pub(super) fn arch(number: u64, suffix: Suffix) -> Result<Arch> {
    let plain: Arch = number.to_string().parse().map_err(damaged)?;
    Ok(Arch { suffix, ..plain })
}
