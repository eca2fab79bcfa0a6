//! Times each command on a small and a large input, and prints a Markdown table.
//!
//! `cargo bench --bench commands [-- FILTER...]` takes the rows of `cases.yaml` whose command or
//! description holds a filter. It needs GNU time.

mod inputs;
#[path = "../../tests/cli/audit/simulated.rs"]
mod simulated;
#[path = "../support/mod.rs"]
mod support;

use std::{env, fs, path::Path, process::Command};

use indexmap::IndexMap;
use inputs::{Input, Stage};
use serde::Deserialize;
use support::{Outcome, median, seconds_to_end};

const CUPROBE: &str = env!("CARGO_BIN_EXE_cuprobe");
const ROUNDS: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    run: String,
    on: String,
    #[serde(default)]
    exits: i32,
    prints: String,
}

fn main() -> Outcome {
    let filters = Vec::from_iter(env::args().skip(1).filter(|it| it != "--bench"));
    let mut table: IndexMap<Input, Vec<Case>> = serde_saphyr::from_str(include_str!("cases.yaml"))?;
    table.retain(|_, cases| {
        cases.retain(|case| filters.is_empty() || filters.iter().any(|it| case.mentions(it)));
        !cases.is_empty()
    });
    if table.is_empty() {
        return Err(format!("no case mentions any of {filters:?}").into());
    }
    println!("| Command | Input | Time | Peak memory |\n| --- | --- | --- | --- |");
    for (input, cases) in table {
        let stage = Stage::with(input)?;
        for case in cases {
            let (seconds, megabytes) = case.measure(&stage)?;
            let time = match seconds {
                ..0.1 => format!("{:.0} ms", seconds * 1e3),
                _ => format!("{seconds:.2} s"),
            };
            println!("| `{}` | {} | {time} | {megabytes:.0} MB |", case.run, case.on);
        }
    }
    Ok(())
}

impl Case {
    fn mentions(&self, words: &str) -> bool {
        self.run.contains(words) || self.on.contains(words)
    }

    /// The first run fills the caches, and the last gives the peak memory. Neither is timed.
    fn measure(&self, stage: &Stage) -> Outcome<(f64, f64)> {
        let args = self.arguments(&stage.path(""))?;
        let run =
            |command: &mut Command| seconds_to_end(command.args(&args), self.exits, &self.prints);
        let rounds = (0..=ROUNDS).map(|_| run(&mut stage.command(CUPROBE)));
        let seconds = median(&rounds.collect::<Outcome<Vec<f64>>>()?[1..]);
        run(stage.command("time").args(["--quiet", "--format=%M", "--output=peak", CUPROBE]))?;
        let kibibytes: f64 = fs::read_to_string(stage.path("peak"))?.trim().parse()?;
        Ok((seconds, kibibytes * 1024e-6))
    }

    /// `FOLDER/*` stands for its files, as in a shell, whose own start would be timed too.
    fn arguments(&self, folder: &Path) -> Outcome<Vec<String>> {
        let mut args = Vec::new();
        for word in self.run.split(' ') {
            let Some(parent) = word.strip_suffix("/*") else {
                args.push(word.to_owned());
                continue;
            };
            for file in walkdir::WalkDir::new(folder.join(parent)).min_depth(1).sort_by_file_name()
            {
                args.push(format!("{parent}/{}", file?.file_name().display()));
            }
        }
        Ok(args)
    }
}
