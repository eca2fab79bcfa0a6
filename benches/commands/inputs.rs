//! Makes the inputs from the repository's examples and fixtures. They are the same every time.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use cuprobe::{
    cache::{self, Digest, Store},
    cuda::status::{self, Cause, Problem, Status},
    files::made_folder_of,
    results::{CellResult, Results, Shard, audit::Item},
    system,
    toolchain::{HostSpec, Toolchains, ToolkitSpec, Wanted},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::{
    CUPROBE, simulated,
    support::{Outcome, seconds, share_toolchains},
};

const REMOVED_FIELD: &str = "tests/fixtures/cases/device-prop-clock-rate";

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Input {
    Nothing,
    Matrices,
    SmallNights,
    LargeNights,
    Fleet,
    Logs,
    Projects,
    Steps,
    Programs,
    RemovedField,
    BuiltProgram,
    Library,
}

/// A temporary folder with one input, and a cache of its own.
pub struct Stage(TempDir);

impl Stage {
    pub fn with(input: Input) -> Outcome<Self> {
        let stage = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?);
        let toolchains = share_toolchains(&stage.path("cache"))?;
        match input {
            Input::Nothing => {}
            Input::Matrices => stage.matrices()?,
            Input::SmallNights => stage.nights(256)?,
            Input::LargeNights => stage.nights(50_000)?,
            Input::Fleet => stage.fleet()?,
            Input::Logs => stage.logs()?,
            Input::Projects => stage.projects()?,
            Input::Steps => stage.steps()?,
            Input::Programs => stage.programs()?,
            Input::RemovedField => stage.removed_field()?,
            Input::BuiltProgram => stage.built_program()?,
            Input::Library => stage.library(&toolchains)?,
        }
        Ok(stage)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("CUPROBE_CACHE", self.path("cache"));
        command
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Outcome {
        made_folder_of(&self.path(name))?;
        Ok(fs::write(self.path(name), content)?)
    }

    fn matrices(&self) -> Outcome {
        for (name, count) in [("largest.yaml", 250), ("too-large.yaml", 251)] {
            let matrix = json!({
                "toolkits": ["12.4", "12.8", "12.9", "13.0", "13.2"],
                "hosts": ["gcc-11", "gcc-13"],
                "archs": ["70", "80-real", "90", "120", "all-major"],
                "variants": variants(count, |number| json!({"defines": format!("N={number}")})),
                "probes": "core",
            });
            self.write(name, matrix.to_string())?;
        }
        Ok(())
    }

    /// The example's cells under many variants, a quarter of them with a log. In the new night
    /// one in 25 fails and one in 10 is slower. It is also saved as 100 shards.
    fn nights(&self, count: usize) -> Outcome {
        let mut night = Results::load(repository("reports/example"))?;
        let example = std::mem::take(&mut night.cells);
        night.request.named.clear();
        let without_cells = night.clone();
        for (number, mut cell) in example.iter().cycle().take(count).cloned().enumerate() {
            cell.labels.variant = format!("v{}", number / example.len());
            cell.id = cell.labels.id();
            if let Some(build) = cell.build.as_mut().filter(|_| number % 4 == 0) {
                build.log = (number..number + 10).map(warning).collect();
            }
            night.cells.push(cell);
        }
        night.save(self.path("old.json"))?;

        night.cells.iter_mut().enumerate().for_each(|(number, cell)| worsen(number, cell));
        night.save(self.path("new.json"))?;
        for (index, cells) in (1..).zip(night.cells.chunks(count.div_ceil(100))) {
            let mut shard = Results { cells: cells.to_vec(), ..without_cells.clone() };
            shard.request.shard = Some(Shard { index, count: 100 });
            shard.save(self.path(&format!("shards/{index}.json")))?;
        }
        Ok(())
    }

    /// Every tenth node has a sick GPU, and one with another VBIOS.
    fn fleet(&self) -> Outcome {
        let example = Results::load(repository(simulated::EXAMPLE))?;
        for number in 1..=1000 {
            let mut node = simulated::node(&example, number, 8);
            if let Some(audit) = node.audit.as_mut().filter(|_| number % 10 == 0) {
                let checks = &mut audit.gpus[0].checks;
                let sick = number as usize / 10 % checks.len();
                checks[sick].status = Status::Failed;
                checks
                    .iter_mut()
                    .filter_map(|it| it.figure.as_mut())
                    .for_each(|it| it.value *= 0.9);
                audit.gpus[1].inventory.insert(Item::Vbios, format!("96.00.{}", number % 7));
            }
            node.save(self.path(&format!("nodes/{number}.json")))?;
        }
        Ok(())
    }

    fn logs(&self) -> Outcome {
        let failure = fs::read_to_string(repository(REMOVED_FIELD).join("fail.log"))?;
        let (mut log, mut number) = (String::new(), 0);
        while log.len() < 100_000_000 {
            number += 1;
            log +=
                &format!("nvcc -Werror reorder -arch=sm_80 -c k{number}.cu\n{}", warning(number));
        }
        self.write("large.log", log + &failure)?;
        self.write("small.log", failure)
    }

    fn projects(&self) -> Outcome {
        system::symlink(&repository("tests/fixtures/init/cmake"), &self.path("small"))?;
        let (mut flags, mut commands) = (String::new(), Vec::new());
        for number in 0..30 {
            self.write(&format!("large/include/{number}/part.h"), "")?;
            flags += &format!(" -Iinclude/{number} -DFEATURE_{number}");
        }
        for number in 0..20_000 {
            let (compiler, ending) =
                if number % 4 == 0 { ("nvcc -arch=sm_80", "cu") } else { ("g++", "cpp") };
            let file = format!("src/{}/f{number}.{ending}", number / 100);
            self.write(&format!("large/{file}"), "")?;
            let command = format!("{compiler}{flags} -DPART={} -O3 -c {file}", number / 500);
            commands
                .push(json!({"directory": self.path("large"), "file": file, "command": command}));
        }
        self.write("large/compile_commands.json", serde_json::to_vec(&commands)?)
    }

    /// Sparse files, which take no room.
    fn steps(&self) -> Outcome {
        let store = Store::at(self.path("full").join(cache::STEPS));
        for number in 0..200_000 {
            let step = store.path(Digest::of_value(&number));
            made_folder_of(&step)?;
            File::create(step)?.set_len(50_000)?;
        }
        Ok(())
    }

    /// Each matrix is named after its number of cells.
    fn programs(&self) -> Outcome {
        let source = fs::read_to_string(repository("tests/fixtures/truth/minimal.cu"))?;
        for number in 0..10 {
            self.write(&format!("p{number}.cu"), source.replace("fill", &format!("fill{number}")))?;
        }
        let archs = [75, 80, 86, 89, 90];
        let pairs = archs.iter().flat_map(|old| {
            archs.iter().filter(move |new| old < *new).map(move |new| format!("{old}-real;{new}"))
        });
        let pairs = Vec::from_iter(pairs);
        for count in [1, 50, 500] {
            let matrix = json!({
                "toolkits": "13.0", "hosts": "gcc-13", "archs": pairs, "probes": "*.cu",
                "variants": variants(count, |_| json!({})),
            });
            self.write(&format!("{}.yaml", 100 * count), matrix.to_string())?;
        }
        Ok(())
    }

    fn removed_field(&self) -> Outcome {
        self.write("main.cu", fs::read(repository(REMOVED_FIELD).join("main.cu"))?)?;
        self.write("matrix.yaml", "{toolkits: 13.0, hosts: gcc-11, archs: 80, probes: main.cu}")
    }

    /// By the commands that cuprobe reports for the cell, which leave the program in the folder.
    fn built_program(&self) -> Outcome {
        self.write("matrix.yaml", "{toolkits: 13.0, hosts: gcc-13, archs: 80;90, probes: saxpy}")?;
        seconds(self.command(CUPROBE).args(["build", "--out", "report"]))?;
        let build = Results::load(self.path("report"))?.cells.remove(0).build.ok_or("no build")?;
        seconds(self.command("sh").args(["-ec", &build.commands.join("\n")])).map(drop)
    }

    fn library(&self, toolchains: &Toolchains) -> Outcome {
        let wanted = Wanted {
            toolkit: ToolkitSpec::parse("12.4", self.0.path())?,
            host: HostSpec::parse("gcc-11", self.0.path())?,
            libraries: vec!["cublas".to_owned()],
            clang_compiles_device_code: false,
            programs: &[],
        };
        let toolchain = tokio::runtime::Runtime::new()?.block_on(toolchains.get(&wanted));
        let root = &toolchain.map_err(|setback| format!("{setback:?}"))?.classic_root;
        Ok(system::symlink(&root.join("lib64/libcublasLt.so"), &self.path("libcublasLt.so"))?)
    }
}

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn variants(count: usize, options: impl Fn(usize) -> Value) -> Map<String, Value> {
    (0..count).map(|number| (format!("v{number}"), options(number))).collect()
}

fn warning(number: usize) -> String {
    format!(
        "k{number}.cu(7): warning #177-D: variable \"error\" was declared but never referenced\n"
    )
}

fn worsen(number: usize, cell: &mut CellResult) {
    if number % 10 == 1 {
        for timing in cell.runs.iter_mut().flat_map(|run| &mut run.timings) {
            timing.samples_us.iter_mut().chain([&mut timing.median_us]).for_each(|it| *it *= 1.1);
        }
    }
    if let Some(build) = cell.build.as_mut().filter(|_| number.is_multiple_of(25)) {
        let message = format!("error: identifier \"name{}\" is undefined", number % 182);
        (build.succeeded, build.log) = (false, format!("{message}\n").repeat(20));
        let problem = Problem::new(status::Stage::Frontend, Cause::UNKNOWN, message);
        (cell.status, cell.problem, cell.runs) = (Status::Failed, Some(problem), Vec::new());
    }
}
