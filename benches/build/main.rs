//! Times cold and warm builds of the same cells by cuprobe and by Ninja with plain nvcc, sccache
//! and ccache, on the same cores, and checks that all agree on what builds.
//!
//! `cargo bench --bench build [-- WORKLOAD... --rounds N]`. `SCCACHE` names another sccache than
//! conda-forge's.

mod contender;
mod ninja;
#[path = "../support/mod.rs"]
mod support;

use std::{fs, path::Path, time::SystemTime};

use clap::Parser;
use contender::{Contender, Stage};

#[derive(Parser)]
struct Args {
    #[arg(default_values = ["small", "cub", "core", "cmake"])]
    workloads: Vec<String>,
    /// The contenders take turns this many times, and the median counts
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let args = Args::parse();
    let mut table = tabled::builder::Builder::new();
    table.push_record([
        "work",
        "cache",
        "cuprobe",
        "Ninja",
        "sccache",
        "ccache",
        "lead on the best",
    ]);
    for workload in &args.workloads {
        let stage = Stage::for_workload(workload);
        let mut seconds = [const { [const { Vec::new() }; Contender::ALL.len()] }; 2];
        for _ in 0..args.rounds {
            for (column, contender) in Contender::ALL.into_iter().enumerate() {
                stage.forget(contender);
                seconds[0][column].push(stage.time(contender));
                if contender != Contender::Ninja {
                    make_look_new(&stage.sources());
                    seconds[1][column].push(stage.time(contender));
                }
                eprintln!(
                    "{workload}, {contender:?}: {:.2?}",
                    seconds.each_ref().map(|it| it[column].last())
                );
            }
        }
        for (cache, seconds) in ["cold", "warm"].into_iter().zip(seconds) {
            let medians = seconds.map(|it| (!it.is_empty()).then(|| support::median(&it)));
            let best_peer = medians[1..].iter().flatten().copied().reduce(f64::min);
            let lead = best_peer.zip(medians[0]).map(|(peer, own)| format!("{:.2}×", peer / own));
            let times = medians.map(|it| it.map_or(String::new(), |it| format!("{it:.3} s")));
            table.push_record(
                [workload.clone(), cache.to_owned()].into_iter().chain(times).chain(lead),
            );
        }
    }
    println!("{}", table.build().with(tabled::settings::Style::markdown()));
}

/// As a fresh checkout does.
fn make_look_new(folder: &Path) {
    let files =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|it| it.path().is_file());
    for file in files {
        fs::File::open(file.path()).unwrap().set_modified(SystemTime::now()).unwrap();
    }
}
