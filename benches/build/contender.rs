//! Sets each contender up to build one workload, and times it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use cuprobe::{
    cache,
    results::{CellResult, Results},
};

use crate::{ninja, support};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contender {
    Cuprobe,
    Ninja,
    Sccache,
    Ccache,
}

impl Contender {
    pub const ALL: [Self; 4] = [Self::Cuprobe, Self::Ninja, Self::Sccache, Self::Ccache];
}

pub struct Stage {
    folder: tempfile::TempDir,
    cells: Vec<CellResult>,
    jobs: String,
    ninja: PathBuf,
    sccache: PathBuf,
    ccache: PathBuf,
}

impl Stage {
    /// Installs all that is needed, and learns the cells from a build that is not timed.
    pub fn for_workload(name: &str) -> Self {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let folder = tempfile::tempdir_in(target).unwrap();
        let toolchains = support::share_toolchains(&folder.path().join("cache")).unwrap();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let [ninja, sccache, ccache] = ["ninja", "sccache", "ccache"]
            .map(|name| runtime.block_on(toolchains.program(name)).unwrap());
        let sccache = std::env::var_os("SCCACHE").map_or(sccache, PathBuf::from);
        let jobs = std::thread::available_parallelism().unwrap().to_string();
        let mut stage = Self { folder, cells: Vec::new(), jobs, ninja, sccache, ccache };

        let workload = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/build").join(name);
        fs::create_dir_all(stage.sources()).unwrap();
        for file in
            fs::read_dir(workload).expect("the workload is a folder of benches/build").flatten()
        {
            fs::copy(file.path(), stage.sources().join(file.file_name())).unwrap();
        }
        assert!(stage.cuprobe().status().unwrap().success());
        stage.cells = Results::load(stage.path("report")).unwrap().cells;
        stage
    }

    pub fn sources(&self) -> PathBuf {
        self.path("sources")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn forget(&self, contender: Contender) {
        match contender {
            Contender::Cuprobe => remove(&self.path("cache").join(cache::STEPS)),
            _ => remove(&self.path("peer-cache")),
        }
    }

    /// The seconds that a build from an empty output folder takes.
    pub fn time(&self, contender: Contender) -> f64 {
        remove(&self.path("report"));
        remove(&self.path("build"));
        let mut command = match contender {
            Contender::Cuprobe => self.cuprobe(),
            Contender::Ninja => self.peer(Path::new("")),
            Contender::Sccache => self.peer(&self.sccache),
            Contender::Ccache => self.peer(&self.ccache),
        };
        let tell_sccache = |order: &str| {
            let told = || self.quiet(&self.sccache).arg(order).status().unwrap().success();
            assert!(contender != Contender::Sccache || told());
        };
        tell_sccache("--start-server");
        let started = Instant::now();
        command.status().unwrap();
        let seconds = started.elapsed().as_secs_f64();
        tell_sccache("--stop-server");

        let built: Vec<bool> = match contender {
            Contender::Cuprobe => Results::load(self.path("report"))
                .unwrap()
                .cells
                .iter()
                .map(CellResult::was_built)
                .collect(),
            _ => (0..self.cells.len())
                .map(|it| self.path("build").join(ninja::program(it)).exists())
                .collect(),
        };
        assert!(
            built.into_iter().eq(self.cells.iter().map(CellResult::was_built)),
            "{contender:?} disagrees"
        );
        seconds
    }

    fn cuprobe(&self) -> Command {
        let mut command = self.quiet(Path::new(env!("CARGO_BIN_EXE_cuprobe")));
        command.envs(std::env::vars_os()).env("CUPROBE_CACHE", self.path("cache"));
        command.args(["run", "--gpu", "none", "-j", &self.jobs, "--out"]).arg(self.path("report"));
        command
    }

    fn peer(&self, launcher: &Path) -> Command {
        let [cache, sources] =
            [self.path("cache"), self.sources()].map(|it| it.display().to_string());
        let expand =
            |word: &str| word.replace("$CUPROBE_CACHE", &cache).replace("$MATRIX_DIR", &sources);
        let file = ninja::file(&self.cells, expand, &launcher.to_string_lossy());
        fs::create_dir(self.path("build")).unwrap();
        fs::write(self.path("build/build.ninja"), file).unwrap();
        let mut command = self.quiet(&self.ninja);
        command.args(["-k", "0", "-j", &self.jobs, "-C"]).arg(self.path("build"));
        command
    }

    fn quiet(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.sources()).stdout(Stdio::null()).stderr(Stdio::null());
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.folder.path());
        command
            .env("CCACHE_DIR", self.path("peer-cache"))
            .env("SCCACHE_DIR", self.path("peer-cache"));
        // Otherwise ccache gives up its fast path for a file that was touched a moment ago.
        command.env("CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime");
        command.env("SCCACHE_SERVER_UDS", self.path("sccache.socket"));
        command
    }
}

fn remove(folder: &Path) {
    if folder.exists() {
        fs::remove_dir_all(folder).unwrap();
    }
}
