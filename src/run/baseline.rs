//! Compares a run with its baseline, and measures each suspect again before accusing it.

use super::Gpus;
use crate::{
    cuda::status::Status,
    results::{
        Mode, Results, Run,
        diff::{Comparison, Suspect, Threshold, compare},
    },
};

/// Further processes for each suspect, whose medians show the noise between processes.
const REPEATS: usize = 4;

pub struct Baseline {
    pub results: Results,
    pub threshold: Threshold,
}

impl Baseline {
    pub async fn measure_suspects_again(&self, results: &mut Results, gpus: &Gpus) {
        let suspects = self.compare(results).suspects();
        // Round by round, so that one bad moment cannot spoil all repeats of one suspect.
        for suspect in (0..REPEATS).flat_map(|_| &suspects) {
            if let Some(again) = gpus.run_again(&suspect.cell, &suspect.gpu).await {
                add_repeat(results, suspect, again);
            }
        }
    }

    pub fn compare(&self, results: &Results) -> Comparison {
        compare(&self.results, results, self.threshold)
    }
}

fn add_repeat(results: &mut Results, suspect: &Suspect, again: Run) {
    let Some(cell) = results.cells.iter_mut().find(|cell| cell.id == suspect.cell) else { return };
    if again.status < Status::Passed {
        // A probe that fails only now and then has still failed.
        return cell.add_run(again);
    }
    let first = cell.runs.iter_mut().find(|run| run.gpu == suspect.gpu && run.mode == Mode::Normal);
    for timing in first.into_iter().flat_map(|run| &mut run.timings) {
        let usable = again.timings.iter().filter(|it| !again.contended && !it.throttled);
        timing.repeats_us.extend(usable.filter(|it| it.name == timing.name).map(|it| it.median_us));
    }
}
