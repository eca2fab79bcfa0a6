//! Writes a bundle.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::{Bundle, FORMAT, Folder, MANIFEST, Manifest, SANITIZER, WINDOW_LOG};
use crate::{
    build::graph::Digest,
    cuda::{
        diagnosis::Known,
        status::{Problem, Stage},
    },
    files::stream_atomically,
    gpu::Program,
    toolchain::shared_libraries::needed_by,
};

/// Libraries that load others of their name only when they are used, so no header lists those.
const LOAD_THEIR_KIN: &[&str] = &["libcudnn", "libnvrtc"];

/// Gives the cells whose programs cannot be carried, which are errors in the bundle too.
pub fn pack(mut bundle: Bundle, path: &Path) -> io::Result<Vec<(String, Problem)>> {
    let mut contents = Contents::default();
    let (mut folders, mut left_behind) = (BTreeMap::new(), Vec::new());
    for built in &mut bundle.configurations {
        for mut program in std::mem::take(&mut built.programs) {
            let asked = program.env.remove("LD_LIBRARY_PATH").unwrap_or_default();
            let asked = std::env::split_paths(&asked).filter(|folder| folder.is_absolute());
            program.library_dirs.splice(0..0, asked);
            match contents.folder_of(&program)? {
                Ok(folder) => {
                    let name = folders.len().to_string();
                    (program.folder, program.library_dirs) = (name.clone().into(), Vec::new());
                    program
                        .tests
                        .iter_mut()
                        .for_each(|it| it.lack_ignored = !it.ignored.is_empty());
                    folders.insert(name, folder);
                    built.programs.push(program);
                }
                Err(mut problem) => {
                    problem.message = built.portable.text(&problem.message);
                    built.give_up_on(&program, &problem);
                    left_behind
                        .extend(program.jobs.into_iter().map(|it| (it.cell, problem.clone())));
                }
            }
        }
    }
    // A distribution's is spread over the system's folders, and stays behind.
    let own_folder = bundle.sanitizer.as_deref().and_then(Path::parent);
    if let Some(folder) = own_folder.filter(|folder| folder.ends_with(SANITIZER)) {
        folders.insert(SANITIZER.to_owned(), contents.files_in(folder)?);
    }
    let manifest =
        Manifest { format: FORMAT, cpu: std::env::consts::ARCH.to_owned(), bundle, folders };
    let manifest = serde_json::to_vec(&manifest)?;

    stream_atomically(path, |file| {
        let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
        encoder.long_distance_matching(true)?;
        encoder.window_log(WINDOW_LOG)?;
        encoder.include_checksum(true)?;
        encoder.multithread(std::thread::available_parallelism()?.get() as u32)?;
        let mut archive = tar::Builder::new(encoder);
        archive.append_data(&mut header(manifest.len() as u64), MANIFEST, &*manifest)?;
        for (digest, path) in &contents.files {
            let file = File::open(path)?;
            archive.append_data(
                &mut header(file.metadata()?.len()),
                format!("files/{digest}"),
                file,
            )?;
        }
        archive.into_inner()?.finish().map(drop)
    })?;
    Ok(left_behind)
}

fn cannot_carry(library: &str) -> Problem {
    let message = format!("the program loads {library}, which a bundle cannot carry");
    Known::LibraryNotCarried
        .problem(Stage::Load, message)
        .with_fix("Link it by name, with `libraries` and its folder as `-L` in `link_flags`.")
}

fn header(size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o755);
    header
}

/// The distinct files to pack, in the order of the programs, which keeps like ones close.
#[derive(Default)]
struct Contents {
    files: indexmap::IndexMap<Digest, PathBuf>,
    digests: HashMap<PathBuf, Digest>,
}

impl Contents {
    fn folder_of(&mut self, program: &Program) -> io::Result<Result<Folder, Problem>> {
        let mut folder = Folder::default();
        let mut libraries = Vec::new();
        for entry in walkdir::WalkDir::new(&program.folder).min_depth(1).sort_by_file_name() {
            let path = entry?.into_path();
            let name = path.strip_prefix(&program.folder).unwrap_or(&path);
            if path.is_dir() {
                folder.subfolders.push(name.display().to_string());
                continue;
            }
            let is_ignored = program.tests.as_ref().is_some_and(|it| it.ignored.contains_key(name));
            if is_ignored && name != Path::new(&program.file) {
                continue;
            }
            folder.files.insert(name.display().to_string(), self.add(&path)?);
            // What is not an ELF file loads nothing.
            if let Ok(needs) = needed_by(&path, &program.library_dirs) {
                let by_path =
                    needs.libraries.iter().map(|it| &it.name).filter(|it| it.contains('/'));
                if let Some(library) = by_path
                    .chain(&needs.missing)
                    .next()
                    .filter(|_| name == Path::new(&program.file))
                {
                    return Ok(Err(cannot_carry(library)));
                }
                folder.glibc = folder.glibc.max(needs.glibc);
                libraries.extend(needs.libraries.into_iter().map(|it| (it.name, it.path)));
            }
        }
        for (name, path) in libraries.into_iter().filter(|(name, _)| !name.contains('/')) {
            for (name, path) in kin_of(&name, &path)?.into_iter().chain([(name, path)]) {
                folder.files.entry(name).or_insert(self.add(&path)?);
            }
        }
        Ok(Ok(folder))
    }

    /// Without the folders in it.
    fn files_in(&mut self, place: &Path) -> io::Result<Folder> {
        let mut folder = Folder::default();
        for entry in walkdir::WalkDir::new(place).max_depth(1).sort_by_file_name() {
            let entry = entry?;
            if entry.path().is_file() {
                folder
                    .files
                    .insert(entry.file_name().display().to_string(), self.add(entry.path())?);
            }
        }
        Ok(folder)
    }

    fn add(&mut self, path: &Path) -> io::Result<Digest> {
        let digest =
            self.digests.get(path).map_or_else(|| Digest::of_file(path), |&known| Ok(known))?;
        self.digests.insert(path.to_owned(), digest);
        self.files.entry(digest).or_insert_with(|| path.to_owned());
        Ok(digest)
    }
}

fn kin_of(name: &str, path: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let stem = name.split('.').next().filter(|stem| LOAD_THEIR_KIN.contains(stem));
    let Some((stem, folder)) = stem.zip(path.parent()) else { return Ok(Vec::new()) };
    let is_kin = |name: &str| {
        name.strip_prefix(stem)
            .is_some_and(|rest| rest.starts_with(['-', '_']) && rest.contains(".so."))
    };
    let entries = fs::read_dir(folder)?.flatten();
    let named =
        entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    Ok(named.filter(|(name, _)| is_kin(name) && !name.contains(".alt.")).collect())
}
