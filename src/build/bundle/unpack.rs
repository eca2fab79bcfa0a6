//! Opens a bundle. Nothing in it decides where a file is written, other than below one folder.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Read, Write},
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;

use super::{Bundle, FORMAT, Folder, MANIFEST, Manifest, SANITIZER};
use crate::{
    build::graph::Digest,
    cuda::{
        diagnosis::Known,
        status::{Problem, Stage},
        version::Version,
    },
    system,
};

const MANIFEST_LIMIT: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    #[error("is not a cuprobe bundle, or is damaged: {0}")]
    Damaged(String),
    #[error("has format {0}, and this cuprobe reads up to format {FORMAT}: update cuprobe")]
    Newer(u32),
    #[error("names {0:?}, which is outside its own folder")]
    Escapes(String),
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("cannot be unpacked: {0}")]
    Unwritable(#[from] io::Error),
}

fn damaged(detail: impl ToString) -> UnpackError {
    UnpackError::Damaged(detail.to_string())
}

/// Lays the programs out under `into`. One that this machine cannot start makes its cells errors.
pub fn unpack(path: &Path, into: &Path) -> Result<Bundle, UnpackError> {
    let file = File::open(path).map_err(UnpackError::Unreadable)?;
    let mut archive = tar::Archive::new(zstd::Decoder::new(file).map_err(damaged)?);
    let mut entries = archive.entries().map_err(damaged)?;
    let first = entries.next().ok_or_else(|| damaged("it is empty"))?.map_err(damaged)?;
    let Manifest { cpu, mut bundle, folders, .. } = read_manifest(first)?;

    let files = into.join("files");
    fs::create_dir_all(&files)?;
    for entry in entries {
        extract(entry.map_err(damaged)?, &files)?;
    }
    // The checksum of the whole, which covers the manifest, is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;

    if let Some(folder) = folders.get(SANITIZER) {
        lay_out(folder, &files, &into.join(SANITIZER))?;
        bundle.sanitizer = Some(into.join(SANITIZER).join(SANITIZER));
    }
    for built in &mut bundle.configurations {
        built.portable.add(into, "$BUNDLE");
        for mut program in std::mem::take(&mut built.programs) {
            let name = program.folder.to_string_lossy().into_owned();
            let folder =
                folders.get(&name).filter(|folder| folder.files.contains_key(&program.file));
            let folder = folder.ok_or_else(|| damaged(format!("it lacks {}", program.file)))?;
            program.folder = into.join("programs").join(inside(&name)?);
            program.library_dirs = vec![program.folder.clone()];
            lay_out(folder, &files, &program.folder)?;
            match obstacle(&cpu, folder.glibc.as_ref()) {
                None => built.programs.push(program),
                Some(problem) => built.give_up_on(&program, &problem),
            }
        }
    }
    Ok(bundle)
}

fn read_manifest(entry: tar::Entry<impl Read>) -> Result<Manifest, UnpackError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }

    if *entry.path_bytes() != *MANIFEST.as_bytes() {
        return Err(damaged(format!("it does not start with {MANIFEST}")));
    }
    let text = io::read_to_string(entry.take(MANIFEST_LIMIT)).map_err(damaged)?;
    match serde_json::from_str::<Header>(&text).map_err(damaged)?.format {
        format if format > FORMAT => Err(UnpackError::Newer(format)),
        _ => serde_json::from_str(&text).map_err(damaged),
    }
}

fn extract(mut entry: tar::Entry<impl Read>, files: &Path) -> Result<(), UnpackError> {
    let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
    inside(&name)?;
    let digest: Option<Digest> = name.strip_prefix("files/").and_then(|it| it.parse().ok());
    let digest = digest.ok_or_else(|| damaged(format!("it holds a stray {name:?}")))?;
    let path = files.join(digest.to_string());
    let mut file = BufWriter::with_capacity(1 << 20, File::create(&path)?);
    io::copy(&mut entry, &mut file).and_then(|_| file.flush()).map_err(|error| {
        match error.raw_os_error() {
            Some(_) => UnpackError::Unwritable(error),
            None => damaged(error),
        }
    })?;
    drop(file);
    if Digest::of_file(&path)? != digest {
        return Err(damaged("a file does not match its digest"));
    }
    Ok(system::make_executable(&path)?)
}

fn lay_out(folder: &Folder, files: &Path, place: &Path) -> Result<(), UnpackError> {
    for name in &folder.subfolders {
        fs::create_dir_all(place.join(inside(name)?))?;
    }
    for (name, digest) in &folder.files {
        let (stored, path) = (files.join(digest.to_string()), place.join(inside(name)?));
        if !stored.exists() {
            return Err(damaged(format!("it lacks {name}")));
        }
        fs::create_dir_all(path.parent().unwrap_or(place))?;
        system::link_or_copy(&stored, &path)?;
    }
    Ok(())
}

fn inside(name: &str) -> Result<PathBuf, UnpackError> {
    let path = PathBuf::from(name);
    let stays = path.components().all(|component| matches!(component, Component::Normal(_)));
    if stays { Ok(path) } else { Err(UnpackError::Escapes(name.to_owned())) }
}

/// Why this machine cannot start a program.
fn obstacle(cpu: &str, glibc: Option<&Version>) -> Option<Problem> {
    let here = std::env::consts::ARCH;
    if cpu != here {
        let message = format!("the bundle was built for {cpu}, and this machine is {here}");
        let fix = format!("Build it on an {here} machine.");
        return Some(Known::OtherCpu.problem(Stage::Load, message).with_fix(fix));
    }
    let (needed, present) = glibc.zip(system::glibc_version()?.parse::<Version>().ok())?;
    let message = format!("the program needs glibc {needed}, and this machine has {present}");
    let fix = "Name the host by version, such as gcc-13 or gcc-13+glibc-2.17, to build for an older glibc.";
    (*needed > present).then(|| Known::GlibcTooOld.problem(Stage::Load, message).with_fix(fix))
}
