//! The GPU phase of the core suite, against one NVBench process for each cell.
//!
//! `cargo bench --bench gpu_phase -- WHEEL`, from the repository's root, on a machine with a GPU
//! and a toolkit. WHEEL comes from `pip download --no-deps cuda-bench`, and holds NVBench.

#[path = "../support/mod.rs"]
mod support;

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use cuprobe::{cuda::status::Status, results::Results};
use serde_json::Value;
use support::{Outcome, median, seconds};

type Medians = BTreeMap<String, Vec<f64>>;

const ROUNDS: usize = 3;
const LEAST_SPEEDUP: f64 = 10.0;
const MOST_MS_A_CELL: f64 = 30.0;

fn main() -> Outcome<ExitCode> {
    let wheel = env::args().skip(1).find(|arg| arg.ends_with(".whl"));
    let wheel = wheel.ok_or("name the wheel that `pip download --no-deps cuda-bench` saves")?;
    let work = tempfile::tempdir()?;
    let (results, ours_ms, ours) = measure_cuprobe(work.path())?;
    let peer = build_peer(Path::new(&wheel), work.path(), &results)?;
    let (theirs_ms, theirs) = measure_peer(&peer, work.path(), &results)?;

    let (gpu, speedup) = (&results.gpus[0], theirs_ms / ours_ms);
    println!("{}, driver {}, nvcc {}", gpu.model, gpu.driver, results.toolkits[0].version);
    println!("cuprobe  {ours_ms:7.1} ms a cell, over {} cells", results.cells.len());
    println!("NVBench  {theirs_ms:7.1} ms a cell: {speedup:.1} times as long\n");
    println!("{:12} {:>10} {:>10} {:>14}", "median, us", "cuprobe", "NVBench", "farthest cell");
    let mut met = speedup >= LEAST_SPEEDUP && ours_ms <= MOST_MS_A_CELL;
    for (name, cells) in &ours {
        let reference = median(theirs.get(name).ok_or(format!("NVBench did not time {name}"))?);
        let farthest = cells.iter().map(|cell| (cell - reference).abs()).fold(0.0, f64::max);
        met &= farthest <= (0.02 * reference).max(1.5);
        println!("{name:12} {:10.2} {reference:10.2} {farthest:14.2}", median(cells));
    }
    let verdict = if met { "met" } else { "MISSED" };
    println!("\n{LEAST_SPEEDUP} times, {MOST_MS_A_CELL} ms a cell, within 2% or 1.5 us: {verdict}");
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Times all of `cuprobe run --bundle`: unpacking, starting the driver and the reports too.
fn measure_cuprobe(work: &Path) -> Outcome<(Results, f64, Medians)> {
    let program = env::var_os("CARGO_BIN_EXE_cuprobe");
    let program = program.unwrap_or(env!("CARGO_BIN_EXE_cuprobe").into());
    let cuprobe = |verb: &str| {
        let mut command = Command::new(&program);
        command.args([verb, "--bundle"]).arg(work.join("core.bundle"));
        command.arg("--out").arg(work.join(verb)).env("CUPROBE_CACHE", work.join("cache"));
        command
    };
    seconds(cuprobe("build").args(["--matrix", "benches/gpu_phase/matrix.yaml"]))?;
    let rounds = (0..ROUNDS).map(|_| seconds(cuprobe("run").args(["--gpu", "0"])));
    let total_ms = 1e3 * median(&rounds.collect::<Outcome<Vec<f64>>>()?);
    let results: Results = serde_json::from_slice(&fs::read(work.join("run/results.json"))?)?;
    let mut medians = Medians::new();
    for cell in &results.cells {
        if cell.status != Status::Passed {
            return Err(format!("{} is {}", cell.id, cell.status).into());
        }
        for timing in cell.runs.iter().flat_map(|run| &run.timings) {
            medians.entry(timing.name.clone()).or_default().push(timing.median_us);
        }
    }
    let ms_a_cell = total_ms / results.cells.len() as f64;
    Ok((results, ms_a_cell, medians))
}

fn build_peer(wheel: &Path, work: &Path, results: &Results) -> Outcome<PathBuf> {
    zip::ZipArchive::new(File::open(wheel)?)?.extract(work)?;
    let nvbench =
        work.join(format!("cuda/bench/cu{}/nvbench", results.toolkits[0].version.major()));
    let nvbench = nvbench.display();
    let (harness, peer) = (work.join("harness.o"), work.join("peer"));
    let compile = ["-Dmain=harness_main", "-c", "probes/harness/harness.cpp", "-o"];
    seconds(Command::new("nvcc").args(compile).arg(&harness))?;
    seconds(
        Command::new("nvcc")
            .args(["-std=c++17", "-arch=native", "-Iprobes", &format!("-I{nvbench}/include")])
            .args(["benches/gpu_phase/peer.cu", &format!("-L{nvbench}/lib"), "-lnvbench", "-lcuda"])
            .args([harness.as_os_str(), "-o".as_ref(), peer.as_os_str()])
            .arg(format!("-Xlinker=-rpath={nvbench}/lib")),
    )?;
    Ok(peer)
}

/// Runs one cell of each probe: NVBench's cost is the same in every configuration.
fn measure_peer(peer: &Path, work: &Path, results: &Results) -> Outcome<(f64, Medians)> {
    let mut probes = BTreeSet::new();
    let cells: Vec<_> = results.cells.iter().filter(|it| probes.insert(&it.labels.probe)).collect();
    let (json, mut medians, mut rounds) = (work.join("peer.json"), Medians::new(), [0.0; ROUNDS]);
    for round_ms in &mut rounds {
        for cell in &cells {
            let timing = cell.runs[0].timings.first().map(|timing| &timing.name);
            *round_ms += 1e3
                * seconds(
                    Command::new(peer)
                        .args(["--devices", "0", "--stopping-criterion", "entropy", "--quiet"])
                        .args(["--benchmark", timing.unwrap_or(&cell.labels.probe), "--json"])
                        .arg(&json),
                )?;
            if let Some(name) = timing {
                let median = cold_median_us(&serde_json::from_slice(&fs::read(&json)?)?);
                medians.entry(name.clone()).or_default().push(median.ok_or("no median")?);
            }
        }
    }
    Ok((median(&rounds) / cells.len() as f64, medians))
}

fn cold_median_us(report: &Value) -> Option<f64> {
    let summaries = report["benchmarks"][0]["states"][0]["summaries"].as_array()?;
    let median = summaries.iter().find(|summary| summary["tag"] == "nv/cold/time/gpu/median")?;
    Some(1e6 * median["data"][0]["value"].as_str()?.parse::<f64>().ok()?)
}
