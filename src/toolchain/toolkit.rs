//! What a CUDA toolkit is made of, in any of the layouts that it ships in.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{
    BROKEN, UNAVAILABLE, listed, setback,
    store::Contents,
    tool::{Footprint, Origin, file_name, folder_with, tidy},
};
use crate::{
    cache::FileHashes,
    cuda::{arch::Arch, status::Setback, version::Version},
};

pub const INCLUDE_DIRS: &[&str] =
    &["targets/{target}-linux/include", "include", "include/{arch}-linux-gnu"];
pub const LIBRARY_DIRS: &[&str] =
    &["targets/{target}-linux/lib", "lib64", "lib/{arch}-linux-gnu", "lib"];
pub const PROGRAM_DIRS: &[&str] = &["bin", "nvvm/bin", "compute-sanitizer"];

/// A file that a build runs or that steers one, and where to look for it.
struct Part {
    file: &'static str,
    folders: &'static [&'static str],
    is_vital: bool,
}

const PARTS: &[Part] = &[
    Part { file: "nvcc", folders: &["bin"], is_vital: true },
    Part { file: "nvcc.profile", folders: &["bin"], is_vital: true },
    Part { file: "cudafe++", folders: PROGRAM_DIRS, is_vital: true },
    Part { file: "cicc", folders: PROGRAM_DIRS, is_vital: true },
    Part { file: "ptxas", folders: PROGRAM_DIRS, is_vital: true },
    Part { file: "fatbinary", folders: PROGRAM_DIRS, is_vital: true },
    Part { file: "nvlink", folders: PROGRAM_DIRS, is_vital: true },
    Part { file: "libdevice.10.bc", folders: &["nvvm/libdevice", "libdevice"], is_vital: true },
    Part { file: "libnvvm.so", folders: &["nvvm/lib64", "lib/{arch}-linux-gnu"], is_vital: false },
    Part { file: "link.stub", folders: &["bin/crt"], is_vital: false },
];

#[derive(Debug, Serialize, Deserialize)]
pub struct Toolkit {
    pub version: Version,
    pub nvcc: PathBuf,
    /// Equal for the same toolkit on any machine.
    pub hash: String,
    /// The folder above the real nvcc's and, where `nvcc` is a wrapper, the one above that's.
    pub roots: Vec<PathBuf>,
    /// What `nvcc --list-gpu-code` prints.
    pub archs: Vec<Arch>,
    pub host_limits: HostLimits,
    pub include_dir: PathBuf,
    /// The folder with `libcudart`.
    pub library_dir: PathBuf,
    pub footprint: Footprint,
}

/// The newest major versions that `host_config.h` accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostLimits {
    pub newest_gcc: Option<u32>,
    pub newest_clang: Option<u32>,
}

impl HostLimits {
    fn read(host_config: &str) -> Self {
        let number = |pattern: &str| -> Option<u32> {
            Regex::new(pattern).ok()?.captures(host_config)?[1].parse().ok()
        };
        // The limit for Horizon OS's clang comes first, and can be lower.
        let first_refused_clang =
            number(r"(?m)^#if\W*__clang_major__ *>= *(\d+).*\s+#error -- unsupported clang");
        Self {
            newest_gcc: number(r"(?m)^#if\W*__GNUC__ *> *(\d+)"),
            newest_clang: first_refused_clang.and_then(|major| major.checked_sub(1)),
        }
    }
}

impl Contents for Toolkit {
    fn vital(&self) -> &[PathBuf] {
        &self.footprint.files
    }
}

/// What is at a toolkit's path, whether or not it is whole.
pub struct Layout {
    pub nvcc: PathBuf,
    pub roots: Vec<PathBuf>,
    /// Or why nvcc does not tell.
    pub version: Result<Version, String>,
    pub host_limits: HostLimits,
    pub lacks: Vec<&'static str>,
    files: Vec<PathBuf>,
    pub include_dir: Option<PathBuf>,
    pub library_dir: Option<PathBuf>,
}

/// `path` is a toolkit's root, its `bin` or its nvcc.
pub fn nvcc_at(path: &Path) -> PathBuf {
    let real_folder = path.canonicalize().ok().filter(|it| it.is_dir());
    let path = real_folder.as_deref().unwrap_or(path);
    let nvcc = match (path.is_dir(), path.join("nvcc").is_file()) {
        (true, true) => path.join("nvcc"),
        (true, false) => path.join("bin/nvcc"),
        (false, _) => path.to_owned(),
    };
    // nvcc looks for its profile beside the name that it is called by, so a lone link fails.
    let real = nvcc.canonicalize().ok().filter(|real| file_name(real) == "nvcc");
    real.filter(|_| !has_profile(&nvcc)).unwrap_or_else(|| tidy(&nvcc))
}

fn has_profile(nvcc: &Path) -> bool {
    nvcc.with_file_name("nvcc.profile").exists()
}

impl Layout {
    pub async fn of(path: &Path, origin: Origin<'_>) -> Self {
        let nvcc = nvcc_at(path);
        let mut roots: Vec<PathBuf> =
            nvcc.ancestors().nth(2).map(Path::to_owned).into_iter().collect();
        if !has_profile(&nvcc) {
            // Debian and the HPC SDK put a wrapper on the path, and only it knows the real nvcc.
            let steps = origin.ask(&nvcc, &["--dryrun", "-E", "-x", "cu", "/dev/null"]).await;
            let log = steps.map(|steps| steps.stderr).unwrap_or_default();
            let here = log.lines().find_map(|line| line.strip_prefix("#$ _HERE_="));
            roots.splice(..0, here.and_then(|here| Path::new(here).join("..").canonicalize().ok()));
            roots.dedup();
        }
        let version = origin.ask(&nvcc, &["--version"]).await.and_then(|answer| {
            let version = answer.stdout.lines().find_map(|line| line.split_once(", V"));
            let version = version.and_then(|(_, version)| version.trim().parse().ok());
            version.ok_or_else(|| "its --version is not that of an nvcc".to_owned())
        });

        let mut lacks = Vec::new();
        let mut find = |folders, file, is_vital| {
            let found = folder_with(&roots, folders, file);
            if found.is_none() && is_vital {
                lacks.push(file);
            }
            found
        };
        let mut files = vec![nvcc.clone()];
        for part in PARTS {
            files.extend(find(part.folders, part.file, part.is_vital).map(|it| it.join(part.file)));
        }
        let include_dir = find(INCLUDE_DIRS, "cuda_runtime.h", true);
        let library_dir = find(LIBRARY_DIRS, "libcudart_static.a", true);
        let host_config = find(INCLUDE_DIRS, "crt/host_config.h", true)
            .and_then(|folder| fs::read_to_string(folder.join("crt/host_config.h")).ok());
        let host_limits = host_config.as_deref().map(HostLimits::read).unwrap_or_default();
        Self { nvcc, roots, version, host_limits, lacks, files, include_dir, library_dir }
    }
}

impl Toolkit {
    pub(super) async fn identify(
        path: &Path,
        origin: Origin<'_>,
        hashes: &Arc<FileHashes>,
    ) -> Result<Self, Setback> {
        let name = path.display();
        if !nvcc_at(path).is_file() {
            let fix = "Give a toolkit's root or its nvcc; `cuprobe detect` lists this machine's";
            return Err(setback(UNAVAILABLE, format!("there is no nvcc at {name}"), fix));
        }
        let broken = |why: String| {
            let fix = "Install it again, or give a version, which cuprobe installs itself";
            setback(BROKEN, format!("the toolkit at {name} is broken: {why}"), fix)
        };
        let Layout { nvcc, roots, version, host_limits, lacks, files, include_dir, library_dir } =
            Layout::of(path, origin).await;
        let version = version.map_err(broken)?;
        let (Some(include_dir), Some(library_dir), []) = (include_dir, library_dir, &lacks[..])
        else {
            return Err(broken(format!("it lacks {}", listed(lacks))));
        };
        // nvcc before 11.1 cannot list them.
        let archs = match origin.ask(&nvcc, &["--list-gpu-code"]).await {
            Ok(list) => list
                .stdout
                .lines()
                .filter_map(|line| line.trim().strip_prefix("sm_")?.parse().ok())
                .collect(),
            Err(_) if version.release() < (11, 1) => Vec::new(),
            Err(why) => return Err(broken(why)),
        };
        let footprint = origin.footprint(files);
        let hash = origin.hash(&footprint, hashes).await.map_err(broken)?;
        Ok(Self {
            version,
            nvcc,
            hash,
            roots,
            archs,
            host_limits,
            include_dir,
            library_dir,
            footprint,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_for_clang_is_that_of_plain_clang() {
        let check = |limit, kind| {
            format!("#if (__clang_major__ >= {limit}) || X\n#error -- unsupported {kind} version\n")
        };
        let limits = HostLimits::read(&(check(22, "HOS clang") + &check(23, "clang")));
        assert_eq!(limits.newest_clang, Some(22));
    }
}
