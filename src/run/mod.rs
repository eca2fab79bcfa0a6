//! A whole run: programs go from the build, or from a bundle, to the GPUs, and into results.

mod baseline;
mod gpus;
pub mod sanitizer;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

pub use baseline::Baseline;
use futures::{StreamExt, stream::FuturesUnordered};
pub use gpus::Gpus;
use tokio::sync::mpsc;

use crate::{
    build::{Builder, Built},
    event::Event,
    matrix::Cell,
    results::{FORMAT, Request, Results},
    toolchain::Wanted,
};

/// The least time between saves of an unfinished run, which are what a SIGKILL leaves.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);

/// The record of a run that begins now.
pub fn begin(request: Request) -> Results {
    Results {
        format: FORMAT,
        cuprobe: env!("CARGO_PKG_VERSION").to_owned(),
        started: format!("{:.0}", jiff::Timestamp::now()),
        request,
        ..Results::default()
    }
}

/// The distinct toolchains that cells need.
pub fn toolchains_for(cells: &[Cell]) -> Vec<Wanted> {
    let mut seen = HashSet::new();
    cells.iter().map(Cell::wanted).filter(|wanted| seen.insert(wanted.clone())).collect()
}

/// Where a run's programs come from.
pub enum Source {
    Build(Arc<Builder>, Vec<Cell>),
    Bundle(Vec<Built>),
}

impl Source {
    /// The ids of its cells, in the matrix's order.
    pub fn ids(&self) -> Vec<String> {
        match self {
            Self::Build(_, cells) => cells.iter().map(|cell| cell.labels.id()).collect(),
            Self::Bundle(built) => {
                built.iter().flat_map(|it| &it.cells).map(|it| it.id.clone()).collect()
            }
        }
    }

    async fn feed(self, arrivals: mpsc::UnboundedSender<Built>) {
        match self {
            Self::Build(builder, cells) => builder.build(&cells, arrivals).await,
            Self::Bundle(built) => built.into_iter().for_each(|built| drop(arrivals.send(built))),
        }
    }
}

/// Fills `results`, which stay partial if `interruption` comes first. `save` is called now and
/// then with what is finished.
pub async fn carry_out(
    source: Source,
    gpus: &Gpus,
    baseline: Option<&Baseline>,
    results: &mut Results,
    save: impl Fn(&Results),
    interruption: impl Future<Output = ()>,
) {
    let started = Instant::now();
    let order: HashMap<String, usize> = source.ids().into_iter().zip(0..).collect();
    gpus.events.send(Event::Planned { cells: order.len() });
    let builder =
        if let Source::Build(builder, _) = &source { Some(builder.clone()) } else { None };
    let bring_up_to_date = |results: &mut Results| {
        results.cells.sort_by_cached_key(|cell| order.get(&cell.id).copied());
        (results.gpus, results.errors) = gpus.used();
        results.seconds = started.elapsed().as_secs_f64();
        if let Some(builder) = &builder {
            [results.toolkits, results.hosts] = builder.tools_used();
        }
    };

    results.partial = true;
    let work = async {
        let (sender, arrivals) = mpsc::unbounded_channel();
        let save = |results: &mut Results| {
            bring_up_to_date(results);
            save(results);
        };
        tokio::join!(source.feed(sender), collect(arrivals, gpus, results, save));
        results.tools = gpus.tools_used().await;
        if let Some(baseline) = baseline {
            bring_up_to_date(results);
            baseline.measure_suspects_again(results, gpus).await;
        }
        // Only from a whole run can a cell have vanished.
        results.partial = false;
        results.baseline = baseline.map(|baseline| baseline.compare(results));
    };
    tokio::select! {
        biased;
        () = interruption => {}
        () = work => {}
    }
    bring_up_to_date(results);
}

/// Runs configurations as they arrive, and adds their cells to `results`.
async fn collect(
    mut arrivals: mpsc::UnboundedReceiver<Built>,
    gpus: &Gpus,
    results: &mut Results,
    mut save: impl FnMut(&mut Results),
) {
    let mut running = FuturesUnordered::new();
    let next_save = tokio::time::sleep(SAVE_INTERVAL);
    tokio::pin!(next_save);
    let (mut saved, mut is_open) = (0, true);
    while is_open || !running.is_empty() {
        tokio::select! {
            arrival = arrivals.recv(), if is_open => match arrival {
                Some(built) => running.push(gpus.finish(built)),
                None => is_open = false,
            },
            Some(cells) = running.next() => results.cells.extend(cells),
            () = &mut next_save, if results.cells.len() > saved => {
                let started = Instant::now();
                save(results);
                saved = results.cells.len();
                next_save.set(tokio::time::sleep(SAVE_INTERVAL.max(started.elapsed() * 50)));
            }
        }
    }
}
