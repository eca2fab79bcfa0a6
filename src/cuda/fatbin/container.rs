//! Finds the translation units in each kind of file.

use object::read::archive::ArchiveFile;

use super::{
    Error, Result, Source, Unit,
    cubin::Cubin,
    damaged,
    entry::{self, Entry, Fatbin},
    host,
    ptx::Ptx,
    region::{Binary, Region, number},
};
use crate::cuda::arch::Code;

const CUDA_MACHINE: u64 = 190;
/// The text that `ar --record-libdeps` adds to an archive.
const LIBRARY_DEPENDENCIES: &str = "__.LIBDEP";
const BIG_WINDOWS_OBJECT: &[u8] = b"\0\0\xff\xff";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An ELF program, shared library or object.
    Host,
    Archive,
    Fatbin,
    Cubin,
    Ptx,
    /// May hold GPU code, which cannot be found.
    Unsupported(&'static str),
}

impl Format {
    /// How many of a file's first bytes tell its format. PTX may begin with a licence.
    pub const PREFIX: u64 = 8192;

    pub fn of(prefix: &[u8]) -> Option<Self> {
        let starts = |magic: &[u8]| prefix.starts_with(magic);
        let has_windows_section = || memchr::memmem::find(prefix, b".nv_fatb").is_some();
        Some(match () {
            () if starts(b"\x7fELF") && number(prefix, 18..20) == CUDA_MACHINE => Self::Cubin,
            () if starts(b"\x7fELF") => Self::Host,
            () if starts(b"!<arch>\n") => Self::Archive,
            () if starts(entry::MAGIC) => Self::Fatbin,
            () if starts(b"!<thin>\n") => Self::Unsupported("a thin archive"),
            () if starts(b"BC\xc0\xde") => Self::Unsupported("LLVM bitcode"),
            () if starts(b"\x64\x86") && prefix.get(16..18) == Some(&[0, 0]) => {
                Self::Unsupported("a Windows object")
            }
            () if (starts(b"MZ") || starts(BIG_WINDOWS_OBJECT)) && has_windows_section() => {
                Self::Unsupported("a Windows binary")
            }
            () if Ptx::begins(prefix) => Self::Ptx,
            () => return None,
        })
    }
}

/// The translation units of a program, library, object, archive, fatbin, cubin or PTX file.
pub fn units(binary: &dyn Source) -> Result<Vec<Unit>> {
    let binary = Binary::new(binary);
    let region = binary.all();
    match format(region)?.ok_or(Error::Foreign)? {
        Format::Archive => archive(region),
        format => single_file(format, region),
    }
}

/// Makes sure that these entries of a binary unpack to what their headers promise.
pub fn verify<'a>(binary: &dyn Source, entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
    let binary = Binary::new(binary);
    for entry in entries {
        let unknown = Error::Unsupported("code that is packed in an unknown way");
        let bytes = entry.open(binary.all())?.ok_or(unknown)?;
        let is_whole = match entry.code {
            Code::Machine(_) => Cubin::parse(&bytes).is_ok(),
            _ => Ptx::begins(&bytes[..bytes.len().min(Format::PREFIX as usize)]),
        };
        if !is_whole {
            let (code, place) = (entry.code, entry.stored.start);
            return Err(damaged(format!("there is no {code} code at byte {place}")));
        }
    }
    Ok(())
}

pub(super) fn format(region: Region) -> Result<Option<Format>> {
    Ok(Format::of(&region.first(Format::PREFIX).read()?))
}

fn single_file(format: Format, region: Region) -> Result<Vec<Unit>> {
    match format {
        Format::Host => host::units(region),
        format => {
            device_code(format, region)?.into_iter().map(|it| Unit::new(it, region)).collect()
        }
    }
}

/// The code of a file that is only for the GPU. A cubin or PTX is like a fatbin with one entry.
pub(super) fn device_code(format: Format, region: Region) -> Result<Vec<Fatbin>> {
    let entry = match format {
        Format::Fatbin => return entry::fatbins(region),
        Format::Cubin => {
            let bytes = region.read()?;
            let cubin = Cubin::parse(&bytes)?;
            Entry::bare(Code::Machine(cubin.arch()?), cubin.is_debug(), region)
        }
        Format::Ptx => {
            let ptx = Ptx::parse(&region.read()?)?;
            let (isa, arch, debug) = ptx.header()?;
            Entry { ptx_isa: Some(isa), ..Entry::bare(Code::Ptx(arch), debug, region) }
        }
        Format::Unsupported(what) => return Err(Error::Unsupported(what)),
        Format::Host | Format::Archive => return Err(Error::Unsupported("a nested container")),
    };
    Ok(vec![Fatbin::new(region, vec![entry])])
}

fn archive(region: Region) -> Result<Vec<Unit>> {
    let cache = region.cache();
    let archive = ArchiveFile::parse(&cache)?;
    // An archive that is cut between two members looks whole, but for its index.
    if let Some(last) = archive.symbols()?.and_then(|symbols| symbols.last()) {
        region.part(last?.offset().0, 1, "the last member")?;
    }
    let mut units = Vec::new();
    for member in archive.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        if name == LIBRARY_DEPENDENCIES {
            continue;
        }
        let (offset, size) = member.file_range();
        let found = (region.part(offset, size, "it"))
            .and_then(|member| single_file(format(member)?.ok_or(Error::Foreign)?, member));
        let found = found.map_err(|error| Error::InMember(name.clone(), Box::new(error)))?;
        units.extend(found.into_iter().map(|unit| unit.in_member(&name)));
    }
    Ok(units)
}
