//! This machine's own toolkits, host compilers and libraries, and what is wrong with them.

mod conflicts;

use std::{
    fs,
    path::{Path, PathBuf},
};

use conflicts::Conflict;
use futures::future::join_all;
use serde::Serialize;

use super::{
    HostLimits, Library, discover,
    host::{Introduction, build_plain_cpp},
    library::{KNOWN, Known},
    tool::{Origin, defined_version},
    toolkit::Layout,
};
use crate::{
    cuda::version::{Family, Version},
    results::Gpu,
};

/// The libraries whose versions matter apart from the toolkit's: name, header and macros.
const VERSIONED: &[(&str, &str, [&str; 3])] = &[
    ("cublas", "cublas_api.h", ["CUBLAS_VER_MAJOR", "CUBLAS_VER_MINOR", "CUBLAS_VER_PATCH"]),
    ("cudnn", "cudnn_version.h", ["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"]),
];

#[derive(Debug, Serialize)]
pub struct Survey {
    /// Oldest first, after those whose version is not known.
    pub toolkits: Vec<FoundToolkit>,
    pub hosts: Vec<FoundHost>,
    pub libraries: Vec<FoundLibrary>,
    pub conflicts: Vec<Conflict>,
}

#[derive(Debug, Default, Serialize)]
pub struct FoundToolkit {
    pub version: Option<Version>,
    pub root: PathBuf,
    pub nvcc: PathBuf,
    /// The variables and places that lead to it.
    pub found_by: Vec<&'static str>,
    /// Why it cannot build.
    pub broken: Option<String>,
    /// The files that every build needs and that it does not have.
    pub lacks: Vec<&'static str>,
    pub libraries: Vec<&'static str>,
    pub lacks_libraries: Vec<&'static str>,
    #[serde(flatten)]
    pub host_limits: HostLimits,
    #[serde(skip)]
    roots: Vec<PathBuf>,
    /// The release that its headers belong to.
    #[serde(skip)]
    headers: Option<(u32, u32)>,
}

#[derive(Debug, Serialize)]
pub struct FoundHost {
    pub family: Option<Family>,
    pub version: Option<Version>,
    pub path: PathBuf,
    /// Why it cannot build plain C++.
    pub broken: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct FoundLibrary {
    pub name: &'static str,
    pub version: Option<Version>,
    pub folder: PathBuf,
}

impl Survey {
    pub async fn take(gpus: &[Gpu]) -> Self {
        let toolkits = discover::toolkits().into_iter().map(|(nvcc, ways)| toolkit(nvcc, ways));
        let hosts = discover::hosts().into_iter().map(host);
        let (mut toolkits, mut hosts) = tokio::join!(join_all(toolkits), join_all(hosts));
        toolkits.sort_by_key(|it| it.version.clone());
        hosts.sort_by_key(|it| (it.family, it.version.clone()));
        let libraries = libraries(&toolkits);
        let conflicts = conflicts::find(&toolkits, &hosts, gpus).await;
        Self { toolkits, hosts, libraries, conflicts }
    }
}

async fn toolkit(nvcc: PathBuf, found_by: Vec<&'static str>) -> FoundToolkit {
    let layout = Layout::of(&nvcc, Origin::Machine).await;
    // A path that does not exist was not taken for a root.
    let root = match layout.roots.first() {
        Some(root) if nvcc.ends_with("nvcc") || nvcc.exists() => root.clone(),
        _ => nvcc.clone(),
    };
    let broken = match &layout.version {
        _ if !root.exists() => Some("it does not exist".to_owned()),
        Err(why) if nvcc.exists() => Some(format!("nvcc does not work: {why}")),
        _ if !layout.lacks.is_empty() => Some(format!("it lacks {}", layout.lacks.join(", "))),
        _ => None,
    };
    let has =
        |known: &&Known| known.in_toolkit(&layout.roots).or_else(|| known.in_system()).is_some();
    let (present, absent): (Vec<_>, Vec<_>) = KNOWN.iter().partition(has);
    let runtime = layout
        .include_dir
        .and_then(|it| version_in(&it.join("cuda_runtime_api.h"), &["CUDART_VERSION"]));
    FoundToolkit {
        version: layout.version.ok(),
        root,
        nvcc,
        found_by,
        broken,
        lacks: layout.lacks,
        libraries: present.iter().map(|known| known.name).collect(),
        lacks_libraries: absent.iter().map(|known| known.name).collect(),
        host_limits: layout.host_limits,
        roots: layout.roots,
        headers: runtime.map(|number| (number.major() / 1000, number.major() % 1000 / 10)),
    }
}

async fn host(path: PathBuf) -> FoundHost {
    match Introduction::of(&path, Origin::Machine).await {
        Ok(Introduction { family, version, .. }) => {
            let built = build_plain_cpp(&path, Origin::Machine, &std::env::temp_dir()).await;
            let broken = built.unwrap_or_else(|error| Err(format!("cannot try it: {error}"))).err();
            FoundHost { family: Some(family), version: Some(version), path, broken }
        }
        Err(why) => FoundHost { family: None, version: None, path, broken: Some(why) },
    }
}

fn libraries(toolkits: &[FoundToolkit]) -> Vec<FoundLibrary> {
    let mut found = Vec::new();
    for &(name, header, macros) in VERSIONED {
        let Some(known) = Known::named(name) else { continue };
        let copies = toolkits.iter().filter_map(|toolkit| known.in_toolkit(&toolkit.roots));
        for Library { include_dirs, mut link_dirs, .. } in copies.chain(known.in_system()) {
            let version = include_dirs.iter().find_map(|it| version_in(&it.join(header), &macros));
            let library = link_dirs.pop().map(|folder| FoundLibrary { name, version, folder });
            found.extend(library.filter(|library| !found.contains(library)));
        }
    }
    found
}

fn version_in(header: &Path, macros: &[&str]) -> Option<Version> {
    defined_version(&fs::read_to_string(header).ok()?, macros)
}
