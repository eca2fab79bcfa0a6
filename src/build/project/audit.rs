//! Holds what a project built against what its cell asked for.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use object::{Object, ObjectKind, ObjectSection};

use crate::{
    cuda::{
        arch::Code,
        diagnosis::Known,
        fatbin::{self, Unit},
        options::Compiler,
        releases::Release,
        status::{Problem, Setback, Stage},
        version::{Family, Version},
    },
    gpu::Tests,
    toolchain::Toolchain,
};

/// From the most finished to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Linked,
    Archive,
    /// A fatbin, cubin or PTX file.
    Bare,
    Object,
}

/// A file that the build wrote.
pub struct Binary {
    /// From the cell's own folder.
    pub path: String,
    /// As messages show it.
    name: String,
    kind: Kind,
    units: Vec<Unit>,
    /// What its compilers wrote of themselves into `.comment`.
    compilers: Vec<String>,
}

pub fn is_gpu_program(path: &Path) -> bool {
    let is_program = |bytes: &[u8]| {
        object::File::parse(bytes).is_ok_and(|file| file.section_by_name(".interp").is_some())
            && fatbin::units(&bytes).is_ok_and(|units| !units.is_empty())
    };
    fs::read(path).is_ok_and(|bytes| is_program(&bytes))
}

fn is_bare(path: &Path) -> bool {
    ["fatbin", "cubin", "ptx"].iter().any(|it| path.extension() == Some(it.as_ref()))
}

pub fn is_compiled(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    is_bare(path) || read.is_ok() && matches!(&magic, b"\x7fELF" | b"!<ar")
}

impl Binary {
    fn read(path: &Path, folder: &Path) -> Result<Option<Self>, Setback> {
        if !is_compiled(path) {
            return Ok(None);
        }
        let (bytes, is_bare) = (fs::read(path)?, is_bare(path));
        let path = path.strip_prefix(folder).unwrap_or(path).display().to_string();
        let name = path.trim_start_matches("_/").to_owned();
        let elf = object::File::parse(&*bytes).ok();
        let kind = match elf.as_ref().map(Object::kind) {
            _ if is_bare => Kind::Bare,
            Some(ObjectKind::Relocatable) => Kind::Object,
            Some(_) => Kind::Linked,
            None => Kind::Archive,
        };
        let mut units = match fatbin::units(&&*bytes) {
            Ok(units) => units,
            // Such as an object under host LTO. What is linked from it can be read.
            Err(_) if kind != Kind::Linked => Vec::new(),
            Err(error) => {
                let message =
                    format!("the GPU code that was built cannot be read: {name}: {error}");
                return Err(Known::CodeUnreadable.setback(Stage::Link, message));
            }
        };
        units.retain(|unit| !unit.is_stub);
        let comment = elf.and_then(|it| it.section_by_name(".comment")?.data().ok());
        let comment = String::from_utf8_lossy(comment.unwrap_or_default());
        let is_compiler = |it: &&str| it.starts_with("GCC: ") || it.contains("clang version");
        let compilers = comment.split('\0').filter(is_compiler).map(str::to_owned).collect();
        Ok(Some(Self { path, name, kind, units, compilers }))
    }

    fn lacks(&self, missing: &[&Code], held: &BTreeSet<Code>) -> Option<Setback> {
        let (name, held, codes) = (&self.name, listed(held), listed(missing.iter().copied()));
        let message = format!("{codes} was asked for and is not in {name}, which holds {held}");
        (!missing.is_empty())
            .then(|| Known::CodeMissing.setback(Stage::Configure, message).with_fix(OWN_ARCHS))
    }

    /// A device link leaves its parts' PTX lying in the file. Unless it was asked for, PTX older
    /// than all that the link made is a leftover.
    fn code(&self, asked: &[Code]) -> BTreeSet<Code> {
        let of_unit = |unit: &Unit| {
            let oldest = unit.entries.iter().map(|entry| entry.code.arch().number).min();
            let counts =
                move |code: &Code| asked.contains(code) || Some(code.arch().number) >= oldest;
            unit.code().into_iter().filter(counts)
        };
        self.units.iter().flat_map(of_unit).collect()
    }
}

pub struct Binaries(Vec<Binary>);

pub const OWN_NVCC: &str = "The project names an nvcc of its own: have it take `CUDA_PATH` or `CMAKE_CUDA_COMPILER`, or set its variable in `args`, as in NVCC=nvcc.";
pub const OWN_ARCHS: &str = "The project chooses its own archs: name its variable under `arch_variable`, or accept its choice with `archs: project`.";

fn listed<'a>(code: impl IntoIterator<Item = &'a Code>) -> String {
    code.into_iter().map(Code::to_string).collect::<Vec<_>>().join(", ")
}

impl Binaries {
    pub fn among(written: &[PathBuf], folder: &Path) -> Result<Self, Setback> {
        let read = written.iter().filter_map(|path| Binary::read(path, folder).transpose());
        read.collect::<Result<_, _>>().map(Self)
    }

    fn with_code(&self) -> impl Iterator<Item = &Binary> {
        self.0.iter().filter(|binary| !binary.units.is_empty())
    }

    /// The most finished files that hold GPU code.
    pub fn products(&self) -> impl Iterator<Item = &Binary> {
        let best = self.with_code().map(|binary| binary.kind).min();
        self.with_code().filter(move |binary| Some(binary.kind) == best)
    }

    /// Those that a test may load GPU code from.
    pub fn loadable(&self) -> Vec<String> {
        let loadable = self.with_code().filter(|it| matches!(it.kind, Kind::Linked | Kind::Bare));
        loadable.map(|binary| binary.path.clone()).collect()
    }

    /// The folders that shared libraries were built in.
    pub fn library_folders(&self) -> Vec<PathBuf> {
        let files = self.0.iter().map(|binary| Path::new(&binary.path));
        Tests::folders_of_libraries(files)
    }

    pub fn code(&self, asked: &[Code]) -> BTreeSet<Code> {
        self.products().flat_map(|binary| binary.code(asked)).collect()
    }

    /// The warnings of a build that is what was asked for. Nothing is `asked` under `project`.
    pub fn check(
        &self,
        asked: &[Code],
        toolchain: &Toolchain,
        compiler: Compiler,
        is_debug_build: bool,
    ) -> Result<Vec<Problem>, Setback> {
        let Some(first) = self.products().next() else {
            let message = "the project built, but none of its files holds GPU code";
            let fix = "Read the log for why the project turned CUDA off, and set its switch in `args`; or name a CUDA target under `targets`.";
            return Err(Known::NoGpuCode.setback(Stage::Configure, message).with_fix(fix));
        };
        self.check_toolkit(&toolchain.toolkit.version, compiler)?;
        self.check_host(toolchain.host.family, &toolchain.host.version)?;
        self.check_code(asked)?;

        let (held, mut warnings) = (self.code(asked), Vec::from_iter(self.check_objects(asked)));
        let extra: Vec<_> =
            held.iter().filter(|it| !asked.is_empty() && !asked.contains(it)).collect();
        if !extra.is_empty() {
            let message =
                format!("the project also built {}, which was not asked for", listed(extra));
            let fix = "Take the project's own arch flags out, or set them through `arch_variable`.";
            warnings.push(Known::CodeExtra.problem(Stage::Configure, message).with_fix(fix));
        }
        let compiled =
            self.with_code().filter(|it| it.kind == Kind::Object).flat_map(|it| it.code(asked));
        let is_lost = |code: &Code| !matches!(code, Code::Lto(_)) && !held.contains(code);
        let lost: BTreeSet<_> = compiled.filter(is_lost).collect();
        if !lost.is_empty() {
            let (lost, name) = (listed(&lost), &first.name);
            let message = format!(
                "{lost} was compiled, and the link left it out of {name}, which holds {}",
                listed(&held)
            );
            let fix = "Give the device link the same archs as the compiler: in CMake, through `CUDA_ARCHITECTURES` alone.";
            warnings.push(Known::CodeDropped.problem(Stage::DeviceLink, message).with_fix(fix));
        }
        let has_debug_code = |binary: &&Binary| binary.units.iter().any(Unit::is_debug);
        if let Some(binary) = self.products().find(has_debug_code).filter(|_| !is_debug_build) {
            let message =
                format!("{} holds device debug code (-G), and this is no debug build", binary.name);
            let fix = "Keep -G to debug builds, since it turns optimisation off; in qmake, test `CONFIG(debug, debug|release)`.";
            warnings.push(
                Known::DebugCodeInRelease.problem(Stage::DeviceCompile, message).with_fix(fix),
            );
        }
        Ok(warnings)
    }

    fn check_code(&self, asked: &[Code]) -> Result<(), Setback> {
        let all = self.code(asked);
        for binary in self.products() {
            // A cubin or a PTX file is for one arch.
            let held = if binary.kind == Kind::Bare { all.clone() } else { binary.code(asked) };
            let awaits_link =
                |code: &Code| binary.kind != Kind::Linked && held.contains(&Code::Lto(code.arch()));
            let missing: Vec<_> =
                asked.iter().filter(|it| !held.contains(it) && !awaits_link(it)).collect();
            binary.lacks(&missing, &held).map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// A program holds an arch as soon as one of its parts, or a library, does. This is a warning,
    /// since a project may well keep a source for some archs only.
    fn check_objects(&self, asked: &[Code]) -> Option<Problem> {
        let lacking = |object: &Binary| {
            let held = object.code(asked);
            // The device link may yet make machine code of what an object holds.
            let serves = |code: &Code| {
                held.iter().any(|it| it.arch() == code.arch() || matches!(it, Code::Lto(_)))
            };
            let missing = asked.iter().filter(|it| matches!(it, Code::Machine(_)) && !serves(it));
            object.lacks(&Vec::from_iter(missing), &held)
        };
        Some(self.with_code().filter(|it| it.kind == Kind::Object).find_map(lacking)?.problem)
    }

    /// One unit of the toolkit is enough: a program may also hold libraries that others built.
    fn check_toolkit(&self, toolkit: &Version, compiler: Compiler) -> Result<(), Setback> {
        // Without machine code, only the version of the PTX tells, and only that of nvcc's.
        let own_isa =
            Release::of(toolkit).filter(|_| compiler == Compiler::Nvcc).map(|it| it.ptx_isa);
        let other_maker = |unit: &Unit| match &unit.toolkit {
            Some(maker) => (maker.release() != toolkit.release()).then(|| maker.clone()),
            None => {
                let isa = unit.entries.iter().find_map(|it| it.ptx_isa.as_ref())?.release();
                Release::of_ptx_isa(isa)
                    .filter(|_| own_isa.is_some_and(|own| own != isa))
                    .map(Release::version)
            }
        };
        for binary in self.with_code() {
            let others: Option<Vec<_>> = binary.units.iter().map(other_maker).collect();
            if let Some(other) = others.iter().flatten().next() {
                let message = format!("{} was built with CUDA {other}, not {toolkit}", binary.name);
                return Err(Known::OtherToolkit
                    .setback(Stage::Configure, message)
                    .with_fix(OWN_NVCC));
            }
        }
        Ok(())
    }

    fn check_host(&self, family: Family, version: &Version) -> Result<(), Setback> {
        let is_host = |compiler: &String| {
            compiler.starts_with("GCC: ") == (family == Family::Gcc)
                && compiler.split([' ', '-', '+']).any(|word| word == version.to_string())
        };
        let is_foreign =
            |it: &&Binary| !it.compilers.is_empty() && !it.compilers.iter().any(is_host);
        let Some(binary) = self.0.iter().find(is_foreign) else { return Ok(()) };
        let (name, other) = (&binary.name, binary.compilers.join(" and "));
        let message = format!("{name} was built by {other}, not by {family} {version}");
        let fix = "The project names a compiler of its own: have it take `CXX` and leave `-ccbin` alone, or set its variable in `args`, as in CXX=c++.";
        Err(Known::OtherHostCompiler.setback(Stage::Configure, message).with_fix(fix))
    }
}
