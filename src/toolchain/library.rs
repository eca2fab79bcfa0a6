//! The CUDA libraries that a probe can ask for, and where they are.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    LIBRARY_MISSING, links,
    recipe::Recipe,
    setback,
    store::Contents,
    tool::folder_with,
    toolkit::{INCLUDE_DIRS, LIBRARY_DIRS, Toolkit},
};
use crate::cuda::{status::Setback, version::Version};

const STUB_DIRS: &[&str] =
    &["targets/{target}-linux/lib/stubs", "lib64/stubs", "lib/{arch}-linux-gnu/stubs", "lib/stubs"];
/// Where cuDNN's own packages and archives put it.
const SYSTEM_ROOTS: &[&str] = &["/usr/local", "/usr"];

/// Where the headers and binaries of a library such as cuBLAS are.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Library {
    pub include_dirs: Vec<PathBuf>,
    pub link_dirs: Vec<PathBuf>,
    /// Where a program finds it when it runs. A stub's folder is never among these.
    pub run_dirs: Vec<PathBuf>,
}

impl Contents for Library {
    fn vital(&self) -> &[PathBuf] {
        &self.link_dirs
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Known {
    /// As in `-l`.
    pub name: &'static str,
    shipped: Shipped,
    package: &'static str,
    rough_megabytes: u64,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Shipped {
    WithToolkit {
        header: &'static str,
    },
    /// It may be in the system's folders.
    Apart {
        header: &'static str,
    },
    /// The driver brings the real one.
    AsStub,
    AsStubWith {
        header: &'static str,
    },
    /// Nothing is linked, so it is asked for by being included.
    AsHeader(&'static str),
}

const fn library(
    name: &'static str,
    shipped: Shipped,
    package: &'static str,
    megabytes: u64,
) -> Known {
    Known { name, shipped, package, rough_megabytes: megabytes }
}

const fn with_toolkit(header: &'static str) -> Shipped {
    Shipped::WithToolkit { header }
}

pub const KNOWN: &[Known] = &[
    library("cublas", with_toolkit("cublas_v2.h"), "libcublas-dev", 400),
    library("cublasLt", with_toolkit("cublasLt.h"), "libcublas-dev", 400),
    library("cuda", Shipped::AsStub, "cuda-driver-dev", 1),
    library("cuda_profiler_api", Shipped::AsHeader("cuda_profiler_api.h"), "cuda-profiler-api", 1),
    library("cudnn", Shipped::Apart { header: "cudnn.h" }, "libcudnn-dev", 800),
    library("cufft", with_toolkit("cufft.h"), "libcufft-dev", 170),
    library("curand", with_toolkit("curand.h"), "libcurand-dev", 45),
    library("cusolver", with_toolkit("cusolverDn.h"), "libcusolver-dev", 700),
    library("cusparse", with_toolkit("cusparse.h"), "libcusparse-dev", 170),
    library("nvidia-ml", Shipped::AsStubWith { header: "nvml.h" }, "cuda-nvml-dev", 1),
    library("nvJitLink", with_toolkit("nvJitLink.h"), "libnvjitlink-dev", 30),
    library("nvrtc", with_toolkit("nvrtc.h"), "cuda-nvrtc-dev", 40),
    library("nvtx3", Shipped::AsHeader("nvtx3/nvToolsExt.h"), "cuda-nvtx-dev", 1),
];

/// clang's CUDA wrapper includes one of its headers.
pub const NEEDED_BY_CLANG: &str = "curand";

impl Known {
    pub fn named(name: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|known| known.name == name)
    }

    pub fn recipe(&self, toolkit: &Version) -> Recipe {
        // Stubs and bare headers bring no GPU code, and a newer release only adds to them.
        let any_minor =
            !matches!(self.shipped, Shipped::WithToolkit { .. } | Shipped::Apart { .. });
        Recipe::toolkit_part(self.package, toolkit, any_minor, self.rough_megabytes).for_linking()
    }

    pub fn under(&self, roots: &[PathBuf]) -> Option<Library> {
        let binary = format!("lib{}.so", self.name);
        let holding = |folders, file| Some(vec![folder_with(roots, folders, file)?]);
        let (headers, stubs) = (|it| holding(INCLUDE_DIRS, it), || holding(STUB_DIRS, &binary));
        let (include_dirs, link_dirs, run_dirs) = match self.shipped {
            Shipped::WithToolkit { header } | Shipped::Apart { header } => {
                let folder = holding(LIBRARY_DIRS, &binary)?;
                (headers(header)?, folder.clone(), folder)
            }
            Shipped::AsStub => (Vec::new(), stubs()?, Vec::new()),
            Shipped::AsStubWith { header } => (headers(header)?, stubs()?, Vec::new()),
            Shipped::AsHeader(header) => (headers(header)?, Vec::new(), Vec::new()),
        };
        Some(Library { include_dirs, link_dirs, run_dirs })
    }

    /// In one of the machine's own toolkits.
    pub fn in_toolkit(&self, roots: &[PathBuf]) -> Option<Library> {
        // The HPC SDK keeps `cuda/12.4` and `math_libs/12.4` side by side.
        let math = |root: &PathBuf| {
            Some(root.ancestors().nth(2)?.join("math_libs").join(root.file_name()?))
        };
        self.under(roots).or_else(|| self.under(&roots.iter().filter_map(math).collect::<Vec<_>>()))
    }

    pub fn in_system(&self) -> Option<Library> {
        let roots: Vec<PathBuf> = SYSTEM_ROOTS.iter().map(PathBuf::from).collect();
        matches!(self.shipped, Shipped::Apart { .. }).then(|| self.under(&roots))?
    }

    /// For one of the machine's own toolkits. Links are made under `store`.
    pub fn on_machine(&self, toolkit: &Toolkit, store: &Path) -> Result<Library, Setback> {
        match (self.in_toolkit(&toolkit.roots), self.in_system()) {
            (Some(library), _) => Ok(library),
            (None, Some(library)) => links::alone(self.name, &library, store),
            (None, None) => Err(self.missing_from(&toolkit.roots[0])),
        }
    }

    pub fn missing_from(&self, root: &Path) -> Setback {
        setback(
            LIBRARY_MISSING,
            format!("{} lacks the {} library or its headers", root.display(), self.name),
            "Install it there, or give the toolkit by version, and cuprobe installs it itself",
        )
    }
}
