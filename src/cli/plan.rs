//! `cuprobe plan`

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{
    Global,
    exit::{Exit, Outcome, Stop},
    matrix_flags::MatrixFlags,
    output::{self, TextOrJson},
    progress::Progress,
    toolchain_flags::ToolchainFlags,
};
use crate::{
    cuda::{
        diagnosis::Known,
        status::{Problem, Stage, Status},
    },
    gpu::{GpuChoice, Inventory},
    matrix::{Cell, CellForecast, Plan, Predicted, forecast},
    report::{
        document::{Block, Document, Line, Section, Span, Tone, plain},
        idle_rules,
        text::some_of,
    },
    results::{FORMAT, Gpu, Request},
    toolchain::{Download, Toolchains},
};

/// List the cells, each with its predicted status, and what a run would download
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cuprobe plan --toolkit 12.4,13.0 --host gcc-14 --archs '70;90'"
)]
pub struct Args {
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: TextOrJson,
    /// Taken so that one set of flags serves `plan` and `run`
    #[arg(short, long = "jobs", value_name = "N", hide = true)]
    _jobs: Option<usize>,
    #[command(flatten)]
    matrix: MatrixFlags,
    #[command(flatten)]
    toolchains: ToolchainFlags,
}

const NO_LOCK: &str =
    "A run would be refused: `locked` needs cuprobe.lock, which `cuprobe build --update` writes.";

#[derive(Serialize)]
struct Outlook<'a> {
    format: u32,
    /// What would be an error in a run on this machine: a broken driver, or a missing GPU or toolkit.
    errors: Vec<Problem>,
    gpus: &'a [Gpu],
    downloads: Vec<Download>,
    excluded: &'a [String],
    cells: Vec<CellForecast<'a>>,
}

pub async fn run(args: Args, global: &Global) -> Outcome {
    let cache = global.cache()?;
    let matrix = args.matrix.read(&cache)?;
    let settings = args.toolchains.settings(cache, matrix.lock_file());
    let lacks_lock = matrix.locked() && matrix.lock_file().is_some_and(|file| !file.exists());
    let progress = Progress::new(global.verbose);
    let toolchains = Toolchains::open(settings, progress.events()).map_err(Stop::bad_input)?;
    let taken = std::cell::LazyCell::new(Inventory::take);
    let native = || taken.iter().flat_map(|it| &it.gpus).map(|gpu| gpu.arch).collect();
    let plan = matrix.preview(&toolchains, native).await.map_err(Stop::bad_input)?;

    let choices: IndexSet<_> =
        plan.cells.iter().map(|cell| &cell.gpu).filter(|it| **it != GpuChoice::None).collect();
    let no_gpus = Inventory { gpus: Vec::new() };
    let (inventory, mut errors) = match (!choices.is_empty()).then(|| &*taken) {
        Some(Ok(inventory)) => {
            (inventory, choices.iter().filter_map(|it| inventory.choose(it).err()).collect())
        }
        Some(Err(broken)) => (&no_gpus, vec![broken.clone()]),
        None => (&no_gpus, Vec::new()),
    };
    let mut wanted: IndexSet<_> = plan.cells.iter().map(Cell::wanted).collect();
    let unpackaged: IndexSet<_> =
        wanted.iter().filter_map(|it| it.toolkit.why_unpackaged()).collect();
    errors.extend(
        unpackaged.into_iter().map(|it| Known::ToolchainUnavailable.problem(Stage::Install, it)),
    );
    wanted.retain(|it| it.toolkit.why_unpackaged().is_none());
    let outlook = Outlook {
        format: FORMAT,
        errors,
        gpus: &inventory.gpus,
        downloads: toolchains.downloads(&Vec::from_iter(wanted)),
        excluded: &plan.request.excluded,
        cells: forecast(&plan.cells, &toolchains, inventory).await,
    };
    match args.format {
        TextOrJson::Text => {
            let mut document = outlook.document(&plan.request);
            let obstacles = lacks_lock.then(|| NO_LOCK.to_owned()).into_iter();
            let obstacles = obstacles.chain(unexcused(&plan, &outlook.cells));
            document.notices.extend(obstacles.map(|text| Tone::Caution.say(text)));
            output::print(&document.to_terminal())?;
        }
        TextOrJson::Json => output::print_json(&outlook)?,
    }
    let is_whole = outlook.cells.iter().all(|cell| cell.predicted.is_some());
    Ok(if is_whole { Exit::Holds } else { Exit::CouldNotFindOut })
}

/// The cells that would keep a `strict` run from holding.
fn unexcused(plan: &Plan, forecasts: &[CellForecast]) -> Option<String> {
    let ids: Vec<&String> = (plan.cells.iter().zip(forecasts))
        .filter(|(cell, it)| {
            cell.expect.is_empty() && it.predicted == Some(Predicted::Incompatible)
        })
        .map(|(_, forecast)| &forecast.id)
        .collect();
    (plan.request.strict && !ids.is_empty()).then(|| {
        let cells = some_of(ids.iter(), 3);
        format!("Under `strict`, each incompatible cell needs an `expect` rule. These have none: {cells}")
    })
}

/// A word for a cell, and the status whose mark and colour it borrows.
fn verdict(predicted: Option<Predicted>, skipped: bool) -> (Status, &'static str) {
    match predicted {
        _ if skipped => (Status::Skipped, "skipped"),
        Some(word @ Predicted::Compatible) => (Status::Built, word.word()),
        Some(word @ Predicted::Incompatible) => (Status::Incompatible, word.word()),
        None => (Status::Error, "unknown"),
    }
}

impl Outlook<'_> {
    fn document(&self, request: &Request) -> Document {
        let probes: IndexSet<&str> = self.cells.iter().map(|cell| &*cell.labels.probe).collect();
        let mut reasons = IndexSet::new();
        let cells = vec![
            Block::Text(plain(format!("Probes: {}", Vec::from_iter(probes.clone()).join(", ")))),
            self.table(probes.len(), &mut reasons),
        ];
        let reason = |(index, problem): (usize, &Problem)| Block::Entry {
            title: plain(format!("[{}] {}", index + 1, problem.message)),
            facts: problem.fix.iter().map(|fix| ("fix", plain(fix))).collect(),
        };
        let section = |title, blocks| Section { id: "", title, blocks };
        let notice = |problem: &Problem| {
            Tone::Caution.say(format!("A run here would have an error: {}", problem.message))
        };
        Document {
            notices: self.errors.iter().map(notice).chain(idle_rules(request)).collect(),
            sections: vec![
                section("", if self.cells.is_empty() { Vec::new() } else { cells }),
                section("Reasons", reasons.into_iter().enumerate().map(reason).collect()),
                section("", vec![Block::Text(self.downloads()), Block::Text(self.tally())]),
            ],
            ..Document::default()
        }
    }

    /// One row for the probes of a configuration that fare alike.
    fn table<'a>(&'a self, all_probes: usize, reasons: &mut IndexSet<&'a Problem>) -> Block {
        let is_used =
            |gpu: &&Gpu| self.cells.iter().flat_map(|it| &it.runs).any(|run| run.gpu == gpu.uuid);
        let gpus: Vec<&Gpu> = self.gpus.iter().filter(is_used).collect();
        let mut groups: IndexMap<_, (&CellForecast, Vec<&str>)> = IndexMap::new();
        for cell in &self.cells {
            let configuration = cell.id.strip_suffix(&cell.labels.probe);
            let alike = (configuration, &cell.code, &cell.problem, cell.runs.len());
            groups.entry(alike).or_insert((cell, Vec::new())).1.push(&cell.labels.probe);
        }
        let mut explained = |(status, word), problem: &'a Option<Problem>| -> Line {
            let number = problem
                .iter()
                .map(|it| Tone::Quiet.say(format!("[{}]", reasons.insert_full(it).0 + 1)));
            [Span::marked(status, word)].into_iter().chain(number).collect()
        };
        let rows = groups.into_values().map(|(cell, probes)| {
            let labels = cell.labels;
            let probes = match probes.len() {
                count @ 2.. if count == all_probes => format!("all {count}"),
                count @ 4.. => format!("{} and {} more", probes[..2].join(", "), count - 2),
                _ => probes.join(", "),
            };
            let code = cell.code.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
            let mut row =
                [&labels.toolkit, &labels.host, &labels.archs, &labels.variant, &probes, &code]
                    .map(plain)
                    .to_vec();
            row.push(explained(verdict(cell.predicted, cell.skipped), &cell.problem));
            for gpu in &gpus {
                let run = cell.runs.iter().find(|run| run.gpu == gpu.uuid);
                row.push(run.map_or_else(Line::new, |run| {
                    explained(verdict(Some(run.predicted), false), &run.problem)
                }));
            }
            row
        });
        let titles = ["toolkit", "host", "archs", "variant", "probes", "code", "predicted"]
            .map(str::to_owned);
        let titles = titles
            .into_iter()
            .chain(gpus.iter().map(|gpu| format!("GPU {}: {}", gpu.index, gpu.model)));
        Block::Table {
            header: titles.map(|title| Tone::Strong.say(title)).collect(),
            rows: rows.collect(),
        }
    }

    fn downloads(&self) -> Line {
        if self.downloads.is_empty() {
            return plain("Nothing to download.");
        }
        let names = some_of(self.downloads.iter().map(|download| &download.name), 12);
        let megabytes = self.downloads.iter().map(|it| it.bytes).sum::<u64>().div_ceil(1_000_000);
        let about = if self.downloads.iter().any(|it| it.is_estimate) { "about " } else { "" };
        plain(format!("To download: {names} ({about}{megabytes} MB)."))
    }

    fn tally(&self) -> Line {
        let mut counts: IndexMap<&str, usize> = IndexMap::new();
        for cell in &self.cells {
            *counts.entry(verdict(cell.predicted, cell.skipped).1).or_default() += 1;
        }
        let counts: String =
            counts.iter().map(|(word, count)| format!(", {count} {word}")).collect();
        let excluded = match self.excluded.len() {
            0 => String::new(),
            count => format!("; {count} more excluded"),
        };
        let cells = if self.cells.len() == 1 { "cell" } else { "cells" };
        vec![
            Tone::Strong.say(format!("{} {cells}{counts}{excluded}.", self.cells.len())),
            Tone::Quiet.say("These are predictions: `cuprobe run` measures."),
        ]
    }
}
