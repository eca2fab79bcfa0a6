//! Folders of links, which show files that lie scattered in the layout that a tool expects.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Library, Toolkit, cannot_write,
    tool::{entries, file_name},
};
use crate::{
    cache::{Digest, LINKS},
    cuda::status::Setback,
    system,
};

/// From each link's place in the folder to what it points at.
type Links = BTreeMap<PathBuf, PathBuf>;

/// Changes with what [`classic_links`] makes.
const LAYOUT: &[u8] = b"2";

/// The layout of NVIDIA's own installer, with `libraries` inside it.
pub fn classic_root(
    toolkit: &Toolkit,
    libraries: &[Arc<Library>],
    store: &Path,
) -> Result<PathBuf, Setback> {
    let root = &toolkit.roots[0];
    let name = format!("cuda-{}", toolkit.version);
    let folders = || libraries.iter().flat_map(|it| it.include_dirs.iter().chain(&it.link_dirs));
    if root.starts_with(store) {
        // Prefixes never change, so their names tell what the links would be.
        let sources = folders().chain([root]).map(|it| it.as_os_str().as_encoded_bytes());
        return make(store, &name, Digest::of_parts(sources.chain([LAYOUT])), || {
            classic_links(toolkit, libraries)
        });
    }
    let is_classic = ["include/cuda_runtime.h", "lib64/libcudart_static.a", "nvvm/libdevice"]
        .iter()
        .all(|part| root.join(part).exists());
    if is_classic && folders().all(|folder| folder.starts_with(root)) {
        return Ok(root.clone());
    }
    let links = classic_links(toolkit, libraries);
    make(store, &name, digest_of(&links), || links)
}

fn classic_links(toolkit: &Toolkit, libraries: &[Arc<Library>]) -> Links {
    let root = &toolkit.roots[0];
    // nvcc looks under `targets` when that exists, and a profile from conda-forge needs it.
    let target = toolkit.include_dir.parent().and_then(|it| it.strip_prefix(root).ok());
    let target = target.filter(|it| it.starts_with("targets"));
    let (include, lib) = match target {
        Some(target) => (target.join("include"), target.join("lib")),
        None => ("include".into(), "lib".into()),
    };
    let mut links = Links::from([("lib64".into(), lib.clone())]);
    if let Some(target) = target {
        links.insert("include".into(), include.clone());
        // CMake takes this folder for the toolkit's root.
        links
            .extend(["bin", "nvvm"].map(|name| (target.join(name), Path::new("../..").join(name))));
    }
    // Debian has no `nvvm` folder, and keeps `libdevice` in the root.
    let nvvm = Some(root.join("nvvm")).filter(|it| it.exists());
    links.insert("nvvm".into(), nvvm.unwrap_or_else(|| root.clone()));
    // Each program is linked, not `bin` itself, so that `bin/..` stays in this root.
    gather(&mut links, Path::new("bin"), &root.join("bin"));
    gather(&mut links, &include, &toolkit.include_dir);
    gather(&mut links, &lib, &toolkit.library_dir);
    for library in libraries {
        library.include_dirs.iter().for_each(|folder| gather(&mut links, &include, folder));
        let place = if library.run_dirs.is_empty() { lib.join("stubs") } else { lib.clone() };
        library.link_dirs.iter().for_each(|folder| gather(&mut links, &place, folder));
    }
    links
}

/// Links what `folder` holds into `place`. The first file of a name wins.
fn gather(links: &mut Links, place: &Path, folder: &Path) {
    for entry in entries(folder) {
        let link = place.join(entry.file_name().unwrap_or_default());
        if file_name(&entry) == "stubs" {
            gather(links, &link, &entry);
        } else {
            links.entry(link).or_insert(entry);
        }
    }
}

/// A library without its neighbours: the system's folders also hold a glibc and a libstdc++,
/// which must not come before the host compiler's.
pub fn alone(name: &str, library: &Library, store: &Path) -> Result<Library, Setback> {
    let mut links = Links::new();
    library.include_dirs.iter().for_each(|folder| gather(&mut links, Path::new("include"), folder));
    library.link_dirs.iter().for_each(|folder| gather(&mut links, Path::new("lib"), folder));
    links.retain(|link, _| file_name(link).trim_start_matches("lib").starts_with(name));
    let root = make(store, name, digest_of(&links), || links)?;
    let lib = vec![root.join("lib")];
    Ok(Library { include_dirs: vec![root.join("include")], link_dirs: lib.clone(), run_dirs: lib })
}

fn digest_of(links: &Links) -> Digest {
    Digest::of_parts(
        links.iter().flat_map(<[_; 2]>::from).map(|path| path.as_os_str().as_encoded_bytes()),
    )
}

fn make(
    store: &Path,
    name: &str,
    digest: Digest,
    links: impl FnOnce() -> Links,
) -> Result<PathBuf, Setback> {
    let parent = store.join(LINKS);
    let root = parent.join(format!("{name}-{digest:.10}"));
    let create = || -> io::Result<()> {
        fs::create_dir_all(&parent)?;
        let scratch = tempfile::tempdir_in(&parent)?;
        let draft = scratch.path().join("root");
        for (link, target) in links() {
            let link = draft.join(link);
            fs::create_dir_all(link.parent().unwrap_or(&draft))?;
            system::symlink(&target, &link)?;
        }
        // It fails when another process was first, with the same links.
        fs::rename(draft, &root).or_else(|error| if root.exists() { Ok(()) } else { Err(error) })
    };
    if !root.exists() {
        create().map_err(cannot_write)?;
    }
    Ok(root)
}
