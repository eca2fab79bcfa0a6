//! A translation unit: what the driver loads, or fails to load, as one.

use std::ops::Range;

use super::{
    Entry, Result,
    cubin::Cubin,
    entry::{Compression, Fatbin},
    names,
    ptx::Ptx,
    region::Region,
};
use crate::cuda::{
    arch::{Arch, Code},
    version::Version,
};

/// Code larger than this is not opened just to describe its unit.
const LARGEST_SAMPLE: u64 = 64 << 20;
/// Code larger than this is taken to define something.
const LARGEST_STUB: u64 = 64 << 10;
/// The source of NVIDIA's own part in a device link.
const DEVICE_RUNTIME: &str = "cuda_device_runtime.cu";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// The member of the archive that holds it.
    pub member: Option<String>,
    /// Its source file, where the binary tells.
    pub source: Option<String>,
    /// The toolkit that made its machine code.
    pub toolkit: Option<Version>,
    pub entries: Vec<Entry>,
    /// It defines no function and no variable, as the link stub of a program does not. It counts
    /// neither for nor against coverage.
    pub is_stub: bool,
    /// The relocatable units behind a device-linked image. On a GPU for which the image has no
    /// machine code, the driver compiles and links these again.
    pub linked_from: Vec<Unit>,
    range: Range<u64>,
    mangled_kernel: Option<String>,
}

impl Unit {
    pub(super) fn new(fatbin: Fatbin, binary: Region) -> Result<Self> {
        let Fatbin { range, source, entries, has_unknown } = fatbin;
        let mut unit = Self {
            member: None,
            source,
            toolkit: None,
            is_stub: !has_unknown,
            linked_from: Vec::new(),
            mangled_kernel: None,
            entries,
            range,
        };
        unit.sample(binary)?;
        Ok(unit)
    }

    /// Opens the smallest machine code, and more only while the unit may be a stub.
    fn sample(&mut self, binary: Region) -> Result<()> {
        let is_opaque = |entry: &Entry| {
            entry.compression == Compression::Opaque || matches!(entry.code, Code::Lto(_))
        };
        self.is_stub &=
            self.entries.iter().all(|it| !is_opaque(it) && it.plain_size <= LARGEST_STUB);
        let mut samples: Vec<&Entry> = self.entries.iter().collect();
        samples.retain(|entry| !is_opaque(entry) && entry.plain_size <= LARGEST_SAMPLE);
        samples.sort_by_key(|entry| (matches!(entry.code, Code::Ptx(_)), entry.plain_size));
        for entry in samples {
            let Some(bytes) = entry.open(binary)? else { continue };
            let (defines_something, kernel) = if let Code::Machine(_) = entry.code {
                let cubin = Cubin::parse(&bytes)?;
                self.toolkit = cubin.toolkit();
                (cubin.defines_something(), cubin.kernel_names().min().map(str::to_owned))
            } else {
                let ptx = Ptx::parse(&bytes)?;
                (ptx.defines_something(), ptx.kernel_names().min().map(str::to_owned))
            };
            self.mangled_kernel = kernel;
            self.is_stub &= !defines_something;
            if !self.is_stub {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn link_from(&mut self, parts: &[Unit]) {
        self.linked_from = parts.to_vec();
        let sources = self.linked_sources();
        if !sources.is_empty() {
            self.source = Some(sources.join(" "));
        }
    }

    /// The user's source files behind a device-linked image.
    pub fn linked_sources(&self) -> Vec<&str> {
        let sources = self.linked_from.iter().filter_map(|part| part.source.as_deref());
        sources.filter(|&source| source != DEVICE_RUNTIME).collect()
    }

    /// The parts that have nothing for one of the image's archs. The device linker only warns of
    /// those, and makes that arch's code without them.
    pub fn parts_left_out(&self) -> impl Iterator<Item = &Unit> {
        let links_into = |code: Code, arch: Arch| {
            let is_portable = !matches!(code, Code::Machine(_));
            code.arch().serves(arch.number) && (is_portable || code.arch().major() == arch.major())
        };
        self.linked_from.iter().filter(move |part| {
            let has = |arch| part.entries.iter().any(|entry| links_into(entry.code, arch));
            !part.is_stub && !self.entries.iter().all(|linked| has(linked.code.arch()))
        })
    }

    pub(super) fn in_member(self, member: &str) -> Self {
        Self { member: Some(member.to_owned()), ..self }
    }

    /// Its fatbin, cubin or PTX, in the binary that it was found in.
    pub fn bytes<'a>(&self, binary: &'a [u8]) -> &'a [u8] {
        binary.get(self.range.start as usize..self.range.end as usize).unwrap_or_default()
    }

    /// The code that was built for it, each once and in order. That of a device-linked image
    /// includes the PTX of its first part; the last part is often NVIDIA's device runtime.
    pub fn code(&self) -> Vec<Code> {
        let parts = self.linked_from.iter().take(1).flat_map(|part| &part.entries);
        let entries = self.entries.iter().chain(parts.filter(|entry| entry.ptx_isa.is_some()));
        let mut code: Vec<Code> = entries.map(|entry| entry.code).collect();
        code.sort();
        code.dedup();
        code
    }

    pub fn is_debug(&self) -> bool {
        self.entries.iter().any(|it| it.debug) || self.linked_from.iter().any(Self::is_debug)
    }

    /// One of its kernels, without parameters: a stripped binary has no other name for a unit.
    pub fn first_kernel(&self) -> Option<String> {
        self.mangled_kernel.as_deref().map(names::short)
    }

    /// The best name that the binary has for it.
    pub fn name(&self) -> Option<String> {
        self.member.clone().or_else(|| self.source.clone()).or_else(|| self.first_kernel())
    }
}
