//! `cuprobe bisect`

use std::{collections::HashSet, path::Path};

use super::{
    Global,
    building::{BuildFlags, Site},
    exit::{Exit, Outcome, Stop},
    output::{self, TextOrJson},
    progress::Progress,
};
use crate::{
    bisect::{Bisection, Finding, Line, Side, Trial},
    cuda::status::Status,
    event::{Event, Events},
    matrix::Cell,
    report::document::{self, Block, Document, Section, Span, Tone, plain},
    results::{Axis, FindError, Mode, diff::Threshold, find_by_id},
    run::{Gpus, sanitizer},
    system,
    toolchain::HostSpec,
};

/// Find the first toolkit or host release at which a cell's verdict or timing changes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cuprobe bisect 13.0/gcc-13/common/saxpy --good 12.4
  cuprobe bisect bug --probe bug.cu --toolkit 12.4 --host gcc-14 --archs 80 --good gcc-11")]
pub struct Args {
    /// A cell of the matrix: its id, or any part of it that no other cell has
    cell: String,
    /// A version that behaves as it should. It may be newer than the bad one
    #[arg(long, value_name = "VERSION")]
    good: String,
    /// A version that behaves otherwise [default: the cell's own]
    #[arg(long, value_name = "VERSION")]
    bad: Option<String>,
    /// What to vary [default: host if --good names one, and else toolkit]
    #[arg(long, value_enum, ignore_case = true)]
    axis: Option<Varied>,
    /// How much a kernel's time must change to count
    #[arg(long, value_name = "PERCENT", default_value_t)]
    threshold: Threshold,
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: TextOrJson,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Varied {
    Toolkit,
    Host,
}

impl Args {
    pub async fn run(self, global: &Global) -> Outcome {
        let progress = Progress::new(global.verbose);
        let site = Site::open(global, without_cell_counts(progress.events()))?;
        let planned = self.build.plan(&site).await?;
        let toolchains = &*planned.toolchains;
        let cell = self.find(&planned.plan.cells)?;
        let line = match self.axis() {
            Axis::Host => Line::of_hosts(cell).map_err(Stop::bad_input)?,
            _ => Line::Toolkits,
        };
        let parse =
            |flag, text| line.parse(text).map_err(|why| Stop::bad_input(format!("{flag}: {why}")));
        let good = parse("--good", &self.good)?;
        let bad = match &self.bad {
            Some(text) => parse("--bad", text)?,
            None => line.version_of(cell, toolchains).await.ok_or_else(|| {
                Stop::bad_input(format!("{} is not a version: give --bad", cell.labels.toolkit))
            })?,
        };
        if good == bad {
            let message = format!("both ends are {}: give another with --bad", line.label(&good));
            return Err(Stop::bad_input(message));
        }

        let (cells, request) = (std::slice::from_ref(cell), planned.plan.request.clone());
        let mut gpus = Gpus::new(site.events.clone());
        let may_run = gpus.would_run(cells).await;
        if may_run && request.checks.contains(&Mode::Sanitize) {
            gpus.sanitizer = sanitizer::of_newest_toolkit(cells, toolchains).await;
        }
        gpus.checks.clone_from(&request.checks);
        let builder = self.build.unpinned_builder(&site, &planned, may_run);
        let (threshold, events) = (self.threshold, site.events.clone());
        let bisection =
            Bisection { cell, line, request, threshold, toolchains, builder, gpus, events };
        let interruption = system::interruption().map_err(Stop::machine)?;
        let finding = tokio::select! {
            finding = bisection.between(&good, &bad) => finding.map_err(Stop::machine)?,
            () = interruption => return Ok(Exit::Interrupted),
        };
        drop((bisection, progress));
        site.close();
        match self.format {
            TextOrJson::Text => output::print(&describe(&finding).to_terminal())?,
            TextOrJson::Json => output::print_json(&finding)?,
        }
        Ok(if finding.first_bad.is_some() { Exit::Holds } else { Exit::DoesNotHold })
    }

    fn axis(&self) -> Axis {
        let names_host =
            matches!(HostSpec::parse(&self.good, Path::new(".")), Ok(HostSpec::Package { .. }));
        match (self.axis, names_host) {
            (Some(Varied::Host), _) | (None, true) => Axis::Host,
            _ => Axis::Toolkit,
        }
    }

    /// Once both ends are given, cells that differ only in their toolkit are the same question.
    fn find<'a>(&self, cells: &'a [Cell]) -> Result<&'a Cell, Stop> {
        let find = |cells: Vec<&'a Cell>| {
            let named: Vec<_> = cells.into_iter().map(|cell| (cell.labels.id(), cell)).collect();
            find_by_id(&named, |(id, _)| id, &self.cell).map(|(_, cell)| *cell)
        };
        let found = match find(cells.iter().collect()) {
            Err(error @ FindError::Ambiguous { .. })
                if self.bad.is_some() && self.axis() == Axis::Toolkit =>
            {
                let mut seen = HashSet::new();
                let is_new = |cell: &&Cell| {
                    seen.insert(cell.labels.id().split_off(cell.labels.toolkit.len()))
                };
                find(cells.iter().filter(is_new).collect()).or(Err(error))
            }
            found => found,
        };
        found.map_err(|error| match error {
            FindError::Ambiguous { .. } => Stop::bad_input(error),
            _ => Stop::bad_input(format!("{error}. Give the matrix and the flags of its run too")),
        })
    }
}

/// Each trial is a run of one cell, and says itself how it ended.
fn without_cell_counts(events: Events) -> Events {
    Events::to(move |event| match event {
        Event::Planned { .. } | Event::Built { .. } | Event::Finished { .. } => {}
        event => events.send(event),
    })
}

fn describe(finding: &Finding) -> Document {
    let Finding { cell, axis, skipped, trials, .. } = finding;
    let rows = trials.iter().map(|trial| {
        let status = Span::marked(trial.status, trial.status);
        let side = if finding.first_bad.is_some() { trial.side.word() } else { "alike" };
        vec![plain(&trial.version), vec![status], plain(side)]
    });
    let mut blocks = Block::table([axis.word(), "status", "side"], rows);
    let explained = |trial: &&Trial| {
        trial.side == Side::Skipped || Some(&trial.version) == finding.first_bad.as_ref()
    };
    blocks.extend(trials.iter().filter(explained).map(explain));
    let answer = match finding.last_good.as_ref().zip(finding.first_bad.as_ref()) {
        Some((good, bad)) if skipped.is_empty() => {
            format!("The first bad {axis} is {bad}. The last good one is {good}.")
        }
        Some((good, bad)) => format!(
            "The answer is a range: {good} is good and {bad} is bad, and {} between them had to be skipped.",
            skipped.join(", ")
        ),
        None => format!("Nothing changes between {} and {}.", trials[0].version, trials[1].version),
    };
    blocks.push(Block::Text(vec![Tone::Strong.say(answer)]));
    if finding.first_bad.is_none() && trials[0].status == Status::Built {
        blocks.push(Block::note("Nothing was run, so only building was compared."));
    }
    Document {
        title: Some(Tone::Strong.say(cell)),
        sections: vec![Section { id: "", title: "", blocks }],
        ..Document::default()
    }
}

fn explain(Trial { version, side, problem, change, .. }: &Trial) -> Block {
    let mut facts: Vec<document::Fact> = Vec::new();
    facts.extend(change.iter().map(|it| ("change", plain(&it.detail))));
    facts.extend(problem.iter().map(|it| ("says", vec![Tone::Quote.say(&it.message)])));
    facts.extend(problem.iter().flat_map(|it| &it.fix).map(|fix| ("fix", plain(fix))));
    Block::Entry { title: vec![Tone::Strong.say(format!("{version} is {}", side.word()))], facts }
}
