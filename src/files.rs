//! Writes a file so that a reader sees the old one or the whole new one, never a part.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
};

pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    stream_atomically(path, |file| file.write_all(content))
}

/// The folder is made if need be. An error names the path.
pub fn stream_atomically(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    let attempt = || {
        let folder = made_folder_of(path)?;
        // Unlike a plain temporary file, this has the usual permissions: others read reports.
        let draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        let mut file = BufWriter::with_capacity(1 << 16, draft.as_file());
        write(&mut file)?;
        file.flush()?;
        drop(file);
        draft.persist(path)?;
        Ok(())
    };
    attempt().map_err(|error: io::Error| {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
    })
}

/// Whether writing here would destroy something. An empty file, as `mktemp` makes, is no loss.
pub fn is_taken(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|it| !it.is_file() || it.len() > 0)
}

pub fn made_folder_of(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder).map(|()| folder)
}
