//! Finds the binaries in files, folders and wheels.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufReader, BufWriter, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;
use zip::ZipArchive;

use super::{
    Request, Unreadable,
    kinds::{Kind, ZIP_MAGIC},
    text::printable,
};
use crate::cuda::{
    coverage,
    fatbin::{self, Entry, Format, Source, Unit},
};

/// A wheel may hold a zip file, which may hold no other.
const DEEPEST_ZIP: usize = 2;
/// A wheel's binaries may unpack to this many times its size, or to the allowance if that is more.
/// Real ones reach about 5.
const LARGEST_RATIO: u64 = 50;
const ALLOWANCE: u64 = 256 << 20;

#[derive(Default)]
pub struct Found {
    pub files: Vec<FoundFile>,
    pub unreadable: Vec<Unreadable>,
    pub passed_over: usize,
    /// The packed files that a pattern left out.
    pub ignored: Vec<String>,
}

pub struct FoundFile {
    pub path: PathBuf,
    pub sha256: Option<String>,
    pub units: Units,
    pub is_named_wheel: bool,
}

/// Each with the path of its binary, if that is in a wheel.
type Units = Vec<(Option<String>, Unit)>;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Binary(#[from] fatbin::Error),
    #[error("truncated or damaged wheel: {0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("{0}: {1}")]
    InWheel(String, Box<Error>),
    #[error("{0} files are not opened: unpack it, or leave it out with --ignore")]
    Packed(&'static str),
    #[error("refused: {0}")]
    Refused(&'static str),
}

pub fn read_all(request: &Request) -> Found {
    let mut search =
        Search { request, found: Found::default(), seen: HashSet::new(), allowance: 0 };
    for named in &request.paths {
        for entry in WalkDir::new(named).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => search.visit(entry.path(), entry.depth() == 0),
                Err(error) if error.loop_ancestor().is_some() => {}
                // Opening it gives the same error, in plainer words.
                Err(error) => search.visit(error.path().unwrap_or(named), true),
            }
        }
    }
    search.found
}

struct Search<'a> {
    request: &'a Request,
    found: Found,
    /// The real paths of what was read. A library's versioned names are links to one file.
    seen: HashSet<PathBuf>,
    /// How many more bytes may be unpacked from the wheel at hand.
    allowance: u64,
}

impl Search<'_> {
    fn visit(&mut self, path: &Path, is_named: bool) {
        if let Err(error) = self.read_file(path, is_named) {
            let (path, error) = (path.display().to_string(), printable(&error.to_string()));
            self.found.unreadable.push(Unreadable { path, error });
        }
    }

    fn read_file(&mut self, path: &Path, is_named: bool) -> Result<(), Error> {
        let metadata = path.metadata()?;
        // Opening a pipe would wait for ever.
        let file =
            (metadata.is_file() || metadata.is_dir()).then(|| File::open(path)).transpose()?;
        let prefix = file.as_ref().map_or(Ok(Vec::new()), prefix)?;
        if !self.wants(&path.to_string_lossy(), &prefix, is_named)? {
            self.found.passed_over += 1;
            return Ok(());
        }
        let file = file.ok_or(Error::Refused("not a regular file"))?;
        if !self.seen.insert(path.canonicalize()?) && !is_named {
            return Ok(());
        }
        self.allowance = ALLOWANCE.max(metadata.len().saturating_mul(LARGEST_RATIO));
        let units = self.units(&file, &prefix, DEEPEST_ZIP)?;
        if !is_named && units.is_empty() {
            self.found.passed_over += 1;
            return Ok(());
        }
        self.found.files.push(FoundFile {
            path: path.to_owned(),
            sha256: self.request.with_digests.then(|| sha256(&file)).transpose()?,
            is_named_wheel: is_named && prefix.starts_with(ZIP_MAGIC),
            units,
        });
        Ok(())
    }

    /// Whether a file is to be read. A gate cannot hold beside one that may hide GPU code.
    fn wants(&mut self, name: &str, prefix: &[u8], is_named: bool) -> Result<bool, Error> {
        match Kind::of(name, prefix) {
            Kind::WorthReading => Ok(true),
            Kind::Packed(_) if self.request.ignore.iter().any(|it| it.matches_name(name)) => {
                self.found.ignored.push(name.to_owned());
                Ok(false)
            }
            Kind::Packed(format) if is_named || self.request.covers.is_some() => {
                Err(Error::Packed(format))
            }
            Kind::Packed(_) | Kind::Other => Ok(is_named),
        }
    }

    fn units(&mut self, file: &File, start: &[u8], depth_left: usize) -> Result<Units, Error> {
        if !start.starts_with(ZIP_MAGIC) {
            return Ok(self.units_of_binary(file)?.into_iter().map(|unit| (None, unit)).collect());
        }
        let depth_left =
            depth_left.checked_sub(1).ok_or(Error::Refused("zip files nested too deep"))?;
        let mut wheel = ZipArchive::new(BufReader::new(file))?;
        let mut all = Vec::new();
        for index in 0..wheel.len() {
            let mut member = wheel.by_index(index)?;
            let (name, size) = (member.name()?.into_owned(), member.size());
            let mut read_member = || {
                let prefix = prefix(&mut member)?;
                if member.is_symlink() || !self.wants(&name, &prefix, false)? {
                    return Ok(Vec::new());
                }
                let bomb =
                    Error::Refused("it unpacks to far more than any real wheel of this size");
                self.allowance = self.allowance.checked_sub(size).ok_or(bomb)?;
                let copy = unpack(prefix.as_slice().chain(&mut member), size)?;
                self.units(&copy, &prefix, depth_left)
            };
            let found =
                read_member().map_err(|error| Error::InWheel(name.clone(), Box::new(error)))?;
            all.extend(found.into_iter().map(|(inner, unit)| {
                (Some(inner.map_or(name.clone(), |inner| format!("{name}/{inner}"))), unit)
            }));
        }
        Ok(all)
    }

    fn units_of_binary(&self, file: &File) -> Result<Vec<Unit>, Error> {
        let binary = OnDisk { file, size: file.metadata()?.len() };
        let mut units = fatbin::units(&binary)?;
        // The table trusts the headers, and the gate does not.
        let promised = self.request.covers.as_deref().unwrap_or_default();
        let counts = |entry: &&Entry| promised.iter().any(|&gpu| coverage::fits(entry.code, gpu));
        let parts = units.iter().flat_map(|unit| &unit.linked_from);
        let entries = units.iter().chain(parts).flat_map(|unit| &unit.entries);
        fatbin::verify(&binary, entries.filter(counts))?;

        let left_out: Vec<Unit> = units.iter().flat_map(Unit::parts_left_out).cloned().collect();
        for part in left_out {
            if !units.contains(&part) {
                units.push(part);
            }
        }
        Ok(units)
    }
}

fn prefix(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut prefix = Vec::new();
    reader.take(Format::PREFIX).read_to_end(&mut prefix).map(|_| prefix)
}

/// Copies a member to a file with no name: it may be gigabytes, and ELF is read out of order.
fn unpack(member: impl Read, size: u64) -> Result<File, Error> {
    let mut copy = BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
    // Asking for one byte more reaches the end, where the checksum is checked.
    if io::copy(&mut member.take(size.saturating_add(1)), &mut copy)? != size {
        return Err(Error::Refused("it is not of the size that the wheel declares"));
    }
    Ok(copy.into_inner().map_err(io::Error::from)?)
}

fn sha256(mut file: &File) -> io::Result<String> {
    file.rewind()?;
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    Ok(hex::encode(hasher.finalize()))
}

struct OnDisk<'a> {
    file: &'a File,
    size: u64,
}

impl Source for OnDisk<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut file = self.file;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }
}
