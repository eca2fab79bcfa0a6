//! Which conda-forge packages make up a toolkit, a host compiler, a library or a program.

use rattler_conda_types::Subdir;

use crate::cuda::version::{Family, Version};

/// The glibc of a host given by version, and the oldest on which installed tools must run. It is
/// never this machine's, so that a label is the same packages everywhere.
const GLIBC: &str = "2.28";
const CLANG_LIBSTDCXX: &str = "11";

/// The package whose version is the toolkit's.
pub const NVCC: &str = "cuda-nvcc-tools";
/// The package that ties the others to one CUDA release.
pub const CUDA_RELEASE: &str = "cuda-version";
/// Older toolkits are not packaged with a compiler.
pub const OLDEST_MAJOR: u32 = 12;

/// The starts of the names of the packages that decide what a compiler makes.
pub const DEFINING: &[&str] =
    &["cuda-", "cccl", "gcc_impl", "gxx_impl", "clangxx", "sysroot", "binutils_impl"];

/// A library's own copies of these would shadow those of the toolkit and the host.
const NOT_WITH_LIBRARIES: &[&str] =
    &["cuda-cudart", "cuda-crt", "cuda-cccl", "libstdcxx", "libgcc"];

/// nvcc puts its prefix in `PATH`, and between double quotes in the commands that it gives a shell.
const MISREAD_BY_NVCC: &str = ":$\"`";
/// nvcc does the same to the host compiler's, and gcc has its prefix unquoted in its specs.
const MISREAD_BY_HOSTS: &str = ":$\"` \t\n;%#|\\";

pub fn platform() -> Subdir {
    Subdir::current().unwrap_or(Subdir::NoArch)
}

/// The package whose version is that of a host compiler.
pub fn compiler_package(family: Family) -> String {
    match family {
        Family::Gcc => format!("gxx_impl_{}", platform()),
        Family::Clang => "clangxx".to_owned(),
    }
}

/// Where that package puts the C++ driver.
pub fn compiler_file(family: Family) -> String {
    match family {
        Family::Gcc => format!("bin/{}-conda-linux-gnu-g++", std::env::consts::ARCH),
        Family::Clang => "bin/clang++".to_owned(),
    }
}

/// What one prefix holds.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// Its name in the lock, in the cache and in messages.
    pub name: String,
    /// Sets of conda match specs, of which the first that can be solved counts. The first spec of
    /// a set is the one that the others must go with.
    pub attempts: Vec<Vec<String>>,
    /// The starts of the names of dependencies to leave out, with what only they need.
    pub without: &'static [&'static str],
    /// The same compiler as this recipe's must be taken.
    pub extends: Option<Box<Recipe>>,
    /// The glibc that its programs may need.
    pub glibc: String,
    /// The characters that its tools cannot have in their own path.
    pub misreads: &'static str,
    /// The size of the download, for when nothing is pinned yet.
    pub rough_megabytes: u64,
}

impl Recipe {
    fn new(name: String, attempts: Vec<Vec<String>>, rough_megabytes: u64) -> Self {
        Self {
            name,
            attempts,
            without: &[],
            extends: None,
            glibc: GLIBC.into(),
            misreads: "",
            rough_megabytes,
        }
    }

    pub fn toolkit(version: &Version) -> Self {
        let mut specs = vec![same_release(version), format!("{NVCC} {version}.*")];
        specs.extend(
            ["cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cudart-static", "cuda-cccl"]
                .map(String::from),
        );
        Self { misreads: MISREAD_BY_NVCC, ..Self::new(format!("cuda-{version}"), vec![specs], 70) }
    }

    pub fn is_toolkit(&self) -> bool {
        self.attempts.iter().flatten().any(|spec| spec.starts_with(NVCC))
    }

    pub fn host(
        name: String,
        family: Family,
        version: &Version,
        glibc: Option<&Version>,
        libstdcxx: Option<&Version>,
    ) -> Self {
        let sysroot = glibc.map_or(GLIBC.to_owned(), Version::to_string);
        let mut specs = vec![
            format!("{} {version}.*", compiler_package(family)),
            format!("sysroot_{} {sysroot}.*", platform()),
        ];
        let mut rough_megabytes = 150;
        if family == Family::Clang {
            let gcc = libstdcxx.map_or(CLANG_LIBSTDCXX.to_owned(), Version::to_string);
            specs.push(format!("{} {gcc}.*", compiler_package(Family::Gcc)));
            rough_megabytes = 210;
        }
        let is_newer = glibc.is_some_and(|glibc| GLIBC.parse().is_ok_and(|usual| *glibc > usual));
        Self {
            glibc: if is_newer { sysroot } else { GLIBC.into() },
            misreads: MISREAD_BY_HOSTS,
            ..Self::new(name, vec![specs], rough_megabytes)
        }
    }

    /// This clang, with the programs that pack and link device code.
    pub fn for_device_code(self, clang: &Version) -> Self {
        let plain = self.attempts.concat();
        let tools = ["clang-tools", "llvm-tools"].map(|it| format!("{it} {}.*", clang.major()));
        Self {
            name: format!("{}+device", self.name),
            attempts: vec![[&plain[..], &tools].concat()],
            // These bring a second LLVM.
            without: &["libclang13", "clang-format"],
            glibc: self.glibc.clone(),
            misreads: self.misreads,
            rough_megabytes: self.rough_megabytes + 35,
            extends: Some(Box::new(self)),
        }
    }

    /// A part of the toolkit that is installed on demand. With `any_minor`, one from another
    /// release of the same major serves where the channel lacks this release's.
    pub fn toolkit_part(package: &str, toolkit: &Version, any_minor: bool, megabytes: u64) -> Self {
        let (major, minor) = toolkit.release();
        let mut attempts = vec![
            // Some packages allow older releases than their own, and the newest would win.
            vec![same_release(toolkit), format!("{package} {major}.{minor}.*")],
            vec![same_release(toolkit), package.to_owned()],
        ];
        if any_minor {
            attempts.push(vec![package.to_owned(), format!("{CUDA_RELEASE} {major}.*")]);
        }
        Self::new(format!("{package}-cuda-{major}.{minor}"), attempts, megabytes)
    }

    pub fn for_linking(mut self) -> Self {
        self.without = NOT_WITH_LIBRARIES;
        self
    }

    pub fn package(package: &str) -> Self {
        Self::new(package.to_owned(), vec![vec![package.to_owned()]], 30)
    }
}

fn same_release(toolkit: &Version) -> String {
    format!("{CUDA_RELEASE} {}.{}.*", toolkit.major(), toolkit.minor())
}

/// The package that a match spec names.
pub fn package_of(spec: &str) -> &str {
    spec.split([' ', '=', '<', '>', '[']).next().unwrap_or(spec)
}
