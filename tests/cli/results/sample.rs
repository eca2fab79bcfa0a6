//! Made-up results.

use cuprobe::{
    cuda::{
        fatbin::Kernel,
        status::{Cause, Problem, Stage, Status},
    },
    results::{
        Build, CellResult, Expectation, FORMAT, Gpu, Labels, Mode, Results, Run, Timing, Tool,
    },
};

pub const H100: &str = "GPU-h100";
pub const OTHER_H100: &str = "GPU-h100-b";
pub const A100: &str = "GPU-a100";

fn gpu(uuid: &str) -> Gpu {
    let (model, arch) = if uuid == A100 {
        ("NVIDIA A100-SXM4-80GB", "80")
    } else {
        ("NVIDIA H100 80GB HBM3", "90")
    };
    Gpu {
        uuid: uuid.into(),
        index: 0,
        model: model.into(),
        arch: arch.parse().unwrap(),
        memory_bytes: 80 << 30,
        node: "lab".into(),
        driver: "580.65".into(),
        cuda: "13.0".parse().unwrap(),
    }
}

pub fn nvcc(label: &str, version: &str) -> Tool {
    let (label, hash) = (label.into(), format!("hash of {version}"));
    Tool {
        label,
        name: "nvcc".into(),
        version: version.parse().unwrap(),
        path: "nvcc".into(),
        hash,
    }
}

/// With the GPUs that the cells ran on.
pub fn results(cells: impl IntoIterator<Item = CellResult>) -> Results {
    let cells = Vec::from_iter(cells);
    let used = |uuid: &&str| cells.iter().flat_map(|cell| &cell.runs).any(|run| run.gpu == *uuid);
    let gpus = [H100, OTHER_H100, A100].into_iter().filter(used).map(gpu).collect();
    Results {
        format: FORMAT,
        started: "2027-01-02T03:00:00Z".into(),
        gpus,
        cells,
        ..Default::default()
    }
}

pub fn problem(cause: &'static str) -> Problem {
    Problem::new(Stage::Frontend, Cause::named(cause), format!("error: {cause}"))
        .with_fix("mend it")
}

/// `place` is `toolkit host probe`.
pub fn built(place: &str) -> CellResult {
    let [toolkit, host, probe] =
        Vec::from_iter(place.split(' ').map(String::from)).try_into().unwrap();
    let kernel = Kernel {
        name: probe.clone(),
        code: "sm_90".parse().unwrap(),
        hash: format!("code of {probe}"),
        registers: Some(22),
        spill_bytes: Some(0),
        shared_bytes: Some(0),
    };
    let build = Build {
        succeeded: true,
        is_program: true,
        commands: vec![format!(
            r#""$CUPROBE_CACHE"/cuda-{toolkit}/bin/nvcc -ccbin "$CUPROBE_CACHE"/{host}/bin/g++ "$MATRIX_DIR"/{probe}.cu"#
        )],
        kernels: vec![kernel],
        ..Default::default()
    };
    let labels = Labels { toolkit, host, archs: "90".into(), variant: "default".into(), probe };
    let code = vec!["sm_90".parse().unwrap()];
    CellResult { build: Some(build), code, ..CellResult::new(labels, Status::Built, None) }
}

pub fn unbuilt(place: &str, status: Status, cause: &'static str) -> CellResult {
    let mut cell = CellResult { status, problem: Some(problem(cause)), ..built(place) };
    let commands = cell.build.take().unwrap().commands;
    cell.build = Some(Build {
        commands,
        log: format!("in {place}\nerror: {cause}\n"),
        ..Default::default()
    });
    cell
}

pub fn failed(place: &str) -> CellResult {
    unbuilt(place, Status::Failed, "api-removed")
}

pub fn pass(gpu: &str) -> Run {
    let run = serde_json::json!({"gpu": gpu, "status": "passed"});
    serde_json::from_value(run).unwrap()
}

pub fn ending(gpu: &str, mode: Mode, status: Status, cause: &'static str) -> Run {
    Run { mode, status, problem: Some(problem(cause)), ..pass(gpu) }
}

pub fn crash(gpu: &str) -> Run {
    ending(gpu, Mode::Normal, Status::Failed, "crash")
}

pub fn ran(place: &str, runs: impl IntoIterator<Item = Run>) -> CellResult {
    let mut cell = built(place);
    runs.into_iter().for_each(|run| cell.add_run(run));
    cell
}

pub fn passed(place: &str) -> CellResult {
    ran(place, [pass(H100)])
}

/// Thirty samples, spread evenly over `spread` of the median to either side.
pub fn timing(median_us: f64, spread: f64) -> Timing {
    let sample = |index| median_us * (1.0 + spread * (f64::from(index) / 14.5 - 1.0));
    Timing {
        name: "kernel".into(),
        median_us,
        samples_us: (0..30).map(sample).collect(),
        ..Default::default()
    }
}

pub fn timed(place: &str, timing: Timing) -> CellResult {
    ran(place, [Run { timings: vec![timing], ..pass(H100) }])
}

pub fn rule(status: &[Status], gpu: &[&str]) -> Expectation {
    let gpu = gpu.iter().map(|&it| it.into()).collect();
    Expectation {
        status: status.to_vec(),
        cause: Vec::new(),
        reason: None,
        gpu,
        names_probe: false,
    }
}

pub fn expecting(cell: CellResult, rules: impl IntoIterator<Item = Expectation>) -> CellResult {
    CellResult { expect: rules.into_iter().collect(), ..cell }
}

/// 3 toolkits × 2 hosts × `probes`, where CUDA 13 fails with gcc 13 and 12.9 is a tenth slower.
pub fn matrix(probes: usize) -> Results {
    let mut cells = Vec::new();
    for toolkit in ["12.9", "12.10", "13.0"] {
        for host in ["gcc-9", "gcc-13"] {
            cells.extend((0..probes).map(|probe| {
                let place = format!("{toolkit} {host} probe{probe}");
                match (toolkit, host) {
                    ("13.0", "gcc-13") => failed(&place),
                    ("12.9", _) => timed(&place, timing(110.0, 0.01)),
                    _ => timed(&place, timing(100.0, 0.01)),
                }
            }));
        }
    }
    results(cells)
}

/// Results with `text` in every place that shows other people's words.
pub fn saying(text: &str) -> Results {
    let mut failing = failed("12.4 gcc-13 a");
    failing.problem = Some(Problem::new(Stage::Link, Cause::UNKNOWN, text).with_fix(text));
    failing.build =
        Some(Build { log: text.into(), commands: vec![text.into()], ..Default::default() });
    let passing = timed("12.4 gcc-13 b", Timing { name: text.into(), ..timing(9.0, 0.0) });
    let mut results = results([failing, passing]);
    for cell in &mut results.cells {
        (cell.labels.toolkit, cell.labels.host) = (text.into(), text.into());
        cell.id = cell.labels.id();
    }
    results.gpus[0].model = text.into();
    results.request.matrix = Some(text.into());
    results
}

pub const HOSTILE: &str = "=1+1 </script><img src=x onerror=alert(1)><!-- a|b `c` *d* [e](f) ]]> \x1b[31m\0\u{ffff}\r\n# g";
