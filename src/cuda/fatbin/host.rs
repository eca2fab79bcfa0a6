//! The GPU code in the sections of an ELF program, shared library or object.

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, ReadRef, SymbolKind};

use super::{
    Error, Result, Unit, check_sections, container, damaged,
    entry::{Fatbin, fatbins},
    names,
    region::{Region, number},
};

const EXECUTABLE_CODE: &str = ".nv_fatbin";
const RELOCATABLE_CODE: &str = "__nv_relfatbin";
/// Where clang's new driver keeps relocatable code until the link.
const OFFLOADED_CODE: &str = ".llvm.offloading";
/// gcc keeps top-level assembly, and so a fatbin, in its own form until the link.
const HIDDEN_BY_HOST_LTO: &str = ".gnu.lto_.asm";
const WRAPPERS: &str = ".nvFatBinSegment";
const WRAPPER_MAGIC: &[u8] = b"\xb1\x43\x62\x46";
/// The version of a wrapper whose fatbin the device linker made.
const DEVICE_LINKED: u64 = 2;
const POINTER_SIZE: usize = 8;
const FATBIN_SYMBOLS: [&str; 2] = ["fatbinData", "__cuda_fatbin_wrapper"];
const OFFLOAD_MAGIC: &[u8] = b"\x10\xff\x10\xad";

pub(super) fn units(region: Region) -> Result<Vec<Unit>> {
    let cache = region.cache();
    let file = object::File::parse(&cache)?;
    let is_linked = file.kind() != ObjectKind::Relocatable;
    check_sections(&file)?;
    let (mut executable, mut relocatable) = (Vec::new(), Vec::new());
    for section in file.sections() {
        let Some((offset, size)) = section.file_range() else { continue };
        let name = section.name()?;
        let content = region.part(offset, size, &format!("section {name}"))?;
        let (list, found) = match name {
            EXECUTABLE_CODE => (&mut executable, fatbins(content)?),
            RELOCATABLE_CODE => (&mut relocatable, fatbins(content)?),
            OFFLOADED_CODE if !is_linked => (&mut relocatable, offloaded(content)?),
            _ if name.starts_with(HIDDEN_BY_HOST_LTO)
                && file.section_by_name(WRAPPERS).is_none() =>
            {
                return Err(Error::Unsupported("an object built with -flto"));
            }
            _ => continue,
        };
        for fatbin in found {
            let address = section.address().wrapping_add(fatbin.range.start - content.start);
            list.push((address, Unit::new(fatbin, region)?));
        }
    }
    let mut wrappers = wrappers(&file)?;
    let (registered, found) = (wrappers.len(), executable.len() + relocatable.len());
    if (registered, found) == (0, 0) {
        return Ok(Vec::new());
    }
    // An object's pointers are not filled in yet.
    wrappers.retain(|_| is_linked);
    name_by_symbols(&file, &wrappers, executable.iter_mut().chain(&mut relocatable).collect());

    let mut relocatable: Vec<Unit> = relocatable.into_iter().map(|(_, unit)| unit).collect();
    let device_linked: HashSet<u64> =
        wrappers.iter().filter(|it| it.is_device_linked).map(|it| it.fatbin).collect();
    let mut images: Vec<_> =
        executable.iter_mut().filter(|(at, _)| device_linked.contains(at)).collect();
    if found < registered {
        if images.iter().all(|(_, image)| image.is_stub) {
            return Err(damaged(format!("it registers {registered} fatbins, and holds {found}")));
        }
        // Parts may be stripped after their device link, as PyTorch does with NCCL's. The image
        // still runs, and the driver cannot link it again.
        images.clear();
    }
    // A link that had only PTX to work with leaves an empty image, and all the work to the driver.
    let is_left_to_driver = images.iter().all(|(_, image)| image.is_stub)
        && relocatable.iter().any(|part| !part.is_stub);
    for (_, image) in images {
        image.is_stub &= !is_left_to_driver;
        image.link_from(&relocatable);
    }
    // Without a device link, only the program's own calls can load this code.
    if executable.iter().any(|(_, unit)| !unit.linked_from.is_empty()) {
        relocatable.clear();
    }
    Ok(executable.into_iter().map(|(_, unit)| unit).chain(relocatable).collect())
}

/// The record by which a program registers a fatbin: a magic number, a version and two pointers.
struct Wrapper {
    address: u64,
    fatbin: u64,
    is_device_linked: bool,
}

fn wrappers<'a, R: ReadRef<'a>>(file: &object::File<'a, R>) -> Result<Vec<Wrapper>> {
    let Some(section) = file.section_by_name(WRAPPERS) else { return Ok(Vec::new()) };
    let data = section.data()?;
    if !data.is_empty() && !data.starts_with(WRAPPER_MAGIC) {
        return Err(damaged(format!("section {WRAPPERS} starts with no wrapper")));
    }
    let starts =
        (0..data.len()).step_by(POINTER_SIZE).filter(|&at| data[at..].starts_with(WRAPPER_MAGIC));
    let mut by_pointer: HashMap<u64, Wrapper> = starts
        .map(|start| {
            let address = section.address().wrapping_add(start as u64);
            let (version, fatbin) = (number(&data[start..], 4..8), number(&data[start..], 8..16));
            let wrapper = Wrapper { address, fatbin, is_device_linked: version == DEVICE_LINKED };
            (address.wrapping_add(POINTER_SIZE as u64), wrapper)
        })
        .collect();
    // Some linkers leave the pointers of position-independent code to the loader alone.
    if by_pointer.values().any(|wrapper| wrapper.fatbin == 0) {
        for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if let Some(wrapper) = by_pointer.get_mut(&place) {
                wrapper.fatbin = relocation.addend() as u64;
            }
        }
    }
    Ok(by_pointer.into_values().collect())
}

/// In a symbol table, the name of each source file precedes its local symbols. Among them nvcc
/// has one for the fatbin, and clang one for its wrapper.
fn name_by_symbols<'a, R: ReadRef<'a>>(
    file: &object::File<'a, R>,
    wrappers: &[Wrapper],
    units: Vec<&mut (u64, Unit)>,
) {
    let fatbin_of: HashMap<u64, u64> = wrappers.iter().map(|it| (it.address, it.fatbin)).collect();
    let unnamed = units.into_iter().filter(|(_, unit)| unit.source.is_none());
    let mut unnamed: HashMap<u64, &mut Unit> = unnamed.map(|(at, unit)| (*at, unit)).collect();
    let mut source = None;
    for symbol in file.symbols().filter(ObjectSymbol::is_local) {
        let address = symbol.address();
        if symbol.kind() == SymbolKind::File {
            source = Some(symbol);
        } else if let Some(unit) = unnamed.get_mut(fatbin_of.get(&address).unwrap_or(&address))
            && symbol.name().is_ok_and(|name| FATBIN_SYMBOLS.contains(&name))
        {
            unit.source = source.as_ref().and_then(|file| names::source_file(file.name().ok()?));
        }
    }
}

/// LLVM's offload binaries, each with one image. Those of an object are one translation unit.
fn offloaded(section: Region) -> Result<Vec<Fatbin>> {
    let mut entries = Vec::new();
    let mut rest = section;
    while rest.size > 0 {
        let header = rest.part(0, 32, "an offload header")?.read()?;
        let size = number(&header, 8..16);
        if !header.starts_with(OFFLOAD_MAGIC) || size < 32 {
            return Err(damaged(format!("no offload binary starts at byte {}", rest.start)));
        }
        let binary = rest.part(0, size, "an offload binary")?;
        let entry = binary.part(number(&header, 16..24), 40, "an offload entry")?.read()?;
        let image = binary.part(number(&entry, 24..32), number(&entry, 32..40), "an image")?;
        let format = container::format(image)?.ok_or(Error::Unsupported("an offloaded image"))?;
        let found = container::device_code(format, image)?;
        entries.extend(found.into_iter().flat_map(|fatbin| fatbin.entries));
        rest = rest.after(size.next_multiple_of(8));
    }
    Ok(vec![Fatbin::new(section, entries)])
}
