//! A cubin: an ELF file of machine code for one arch.

use std::collections::HashMap;

use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex,
    read::elf::{ElfFile64, ElfSection64, ElfSymbol64},
};

use super::{
    Kernel, Result, check_sections, entry,
    kernels::{Definition, hash_with_dependencies},
    names,
    region::number,
};
use crate::cuda::{
    arch::{Arch, Code, Suffix},
    version::Version,
};

type Section<'data, 'file> = ElfSection64<'data, 'file, LittleEndian>;
type Symbol<'data, 'file> = ElfSymbol64<'data, 'file, LittleEndian>;

/// The bit of `st_other` that marks a kernel.
const KERNEL: u8 = 0x10;
/// From this version of the ABI on, the header's fields moved and notes took over some.
const ABI_WITH_NOTES: u64 = 8;
/// Attributes in `.nv.info`, each a symbol's index and a number.
const FRAME_SIZE: u8 = 0x11;
const STACK_SIZE: u8 = 0x12;
const REGISTERS: u8 = 0x2f;
/// The attribute in `.nv.compat` of code for an `a` arch.
const ARCH_SPECIFIC: u8 = 0x09;

pub(super) struct Cubin<'a> {
    bytes: &'a [u8],
    file: ElfFile64<'a, LittleEndian>,
}

impl<'a> Cubin<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = ElfFile64::parse(bytes)?;
        check_sections(&file)?;
        Ok(Self { bytes, file })
    }

    fn has_notes(&self) -> bool {
        number(self.bytes, 8..9) >= ABI_WITH_NOTES
    }

    fn section_data(&self, name: &str) -> &'a [u8] {
        self.file.section_by_name(name).and_then(|it| it.data().ok()).unwrap_or_default()
    }

    pub fn arch(&self) -> Result<Arch> {
        let flags = number(self.bytes, 48..52);
        let (number, specific) =
            if self.has_notes() { (flags >> 8, flags & 0x8) } else { (flags, flags & 0x800) };
        let is_specific = specific != 0
            || attributes(self.section_data(".nv.compat"))
                .any(|(name, value)| name == ARCH_SPECIFIC && value.starts_with(&[1]));
        entry::arch(number & 0xff, if is_specific { Suffix::Specific } else { Suffix::None })
    }

    pub fn toolkit(&self) -> Option<Version> {
        if self.has_notes() {
            let note = String::from_utf8_lossy(self.section_data(".note.nv.tkinfo"));
            return note.split_once("release ")?.1.split(',').next()?.parse().ok();
        }
        let release = number(self.bytes, 20..24) as u32;
        (release >= 10).then(|| Version::new(&[release / 10, release % 10]))
    }

    pub fn is_debug(&self) -> bool {
        !self.section_data(".nv_debug_info_reg_sass").is_empty()
    }

    pub fn defines_something(&self) -> bool {
        let kinds = [".text.", ".nv.global", ".nv.constant"];
        self.file.sections().any(|section| {
            section.size() > 0
                && section.name().map_or(true, |name| kinds.iter().any(|it| name.starts_with(it)))
        })
    }

    fn kernel_symbols(&self) -> impl Iterator<Item = Symbol<'a, '_>> {
        let is_kernel = |symbol: &Symbol| {
            symbol.kind() == object::SymbolKind::Text
                && symbol.elf_symbol().st_other.0 & KERNEL != 0
        };
        self.file.symbols().filter(move |it| is_kernel(it) && it.section_index().is_some())
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &'a str> {
        self.kernel_symbols().filter_map(|symbol| symbol.name().ok())
    }

    pub fn kernels(&self, code: Code) -> Result<Vec<Kernel>> {
        let sections: HashMap<&str, Section> =
            self.file.sections().filter_map(|it| Some((it.name().ok()?, it))).collect();
        let facts: HashMap<(u8, u64), u32> = attributes(self.section_data(".nv.info"))
            .map(|(name, value)| ((name, number(value, 0..4)), number(value, 4..8) as u32))
            .collect();
        let functions = self.functions(&sections)?;
        let kernel = |symbol: Symbol| {
            let name = symbol.name()?;
            let fact = |name| facts.get(&(name, symbol.index().0 as u64)).copied();
            let size_of = |kind: &str| {
                sections.get(&*format!(".nv.{kind}.{name}")).map_or(0, |it| it.size() as u32)
            };
            // Recursion leaves the depth of the stack unknown.
            let stack = fact(STACK_SIZE).filter(|&size| size != u32::MAX).or(fact(FRAME_SIZE));
            Ok(Kernel {
                name: names::full(name),
                code,
                hash: hash_with_dependencies(symbol.section_index(), &functions),
                registers: fact(REGISTERS),
                spill_bytes: Some(stack.unwrap_or(0).saturating_add(size_of("local"))),
                shared_bytes: Some(size_of("shared")),
            })
        };
        self.kernel_symbols().map(kernel).collect()
    }

    /// Each function's instructions with the constants that they may read. Bank 0 holds only
    /// parameters, and bank 4 only addresses.
    fn functions(
        &self,
        sections: &HashMap<&str, Section>,
    ) -> Result<HashMap<SectionIndex, Definition<SectionIndex>>> {
        let bank = |name: &str| sections.get(name).map_or(Ok(&[][..]), |section| section.data());
        let mut shared_banks = blake3::Hasher::new();
        shared_banks.update(bank(".nv.constant2")?).update(bank(".nv.constant3")?);
        let mut functions = HashMap::new();
        for (name, section) in sections {
            let Some(name) = name.strip_prefix(".text.") else { continue };
            let mut hasher = shared_banks.clone();
            hasher.update(section.data()?).update(bank(&format!(".nv.constant2.{name}"))?);
            let mut relocations: Vec<_> = section.relocations().collect();
            relocations.sort_by_key(|(offset, _)| *offset);
            let mut uses = Vec::new();
            for (_, relocation) in relocations {
                let RelocationTarget::Symbol(index) = relocation.target() else { continue };
                let target = self.file.symbol_by_index(index)?;
                match target.section_index() {
                    Some(section) => uses.push(section),
                    None => {
                        hasher.update(names::without_module_id(target.name()?).as_bytes());
                    }
                }
            }
            functions.insert(section.index(), Definition { hash: hasher.finalize(), uses });
        }
        Ok(functions)
    }
}

/// The records of `.nv.info` and `.nv.compat`: a format, a name, and two bytes that are the value
/// or, in format 4, the size of the value that follows.
fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (head, after) = rest.split_first_chunk::<4>()?;
        let value;
        (value, rest) = match head[0] {
            4 => after.split_at_checked(number(head, 2..4) as usize)?,
            _ => (&head[2..], after),
        };
        Some((head[1], value))
    })
}
