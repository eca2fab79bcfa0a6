//! Fits the programs of a build or a bundle to the audit at hand.

use std::{path::Path, time::Duration};

use super::{
    Settings,
    measurements::{HOST, LOAD, MEASUREMENTS, MEMORY, PEER},
};
use crate::{
    build::Built,
    gpu::{Job, Program},
    results::{CellResult, Labels, audit::Level},
};

/// The probe that shows whether a toolkit's programs run.
const IDENTITY: &str = "identity";

pub fn is_measurement(labels: &Labels) -> bool {
    MEASUREMENTS.iter().any(|row| row.probe == labels.probe)
}

/// Which of these cells an audit uses: the measurements of one configuration, and `identity` of
/// each. `None` when there are no measurements.
pub fn choose_cells<'a>(
    mut all: impl Iterator<Item = &'a Labels>,
) -> Option<impl Fn(&Labels) -> bool + 'static> {
    let configuration = |labels: &Labels| Labels { probe: String::new(), ..labels.clone() };
    let first = configuration(all.find(|labels| is_measurement(labels))?);
    Some(move |labels: &Labels| match is_measurement(labels) {
        true => configuration(labels) == first,
        false => labels.probe == IDENTITY,
    })
}

/// One cell at a time, in the order in which they run. In a process with others, a probe that fails
/// is tried again alone, and a rare fault would pass. `peers` is how many GPUs the peer test may
/// use, if it may run.
pub(super) fn in_turn(
    configurations: &[Built],
    settings: Settings,
    peers: Option<usize>,
    scratch: &Path,
) -> Vec<Built> {
    let alone = |built: &Built, cell: &CellResult| {
        let program = |program: &Program| {
            let mut job = program.jobs.iter().find(|job| job.cell == cell.id)?.clone();
            match cell.labels.probe.as_str() {
                PEER => job.needs.gpus = Some(peers?.max(2) as u32),
                probe => give_arguments(&mut job, probe, settings, scratch),
            }
            Some(Program { jobs: vec![job], ..program.clone() })
        };
        Built {
            cells: vec![cell.clone()],
            programs: built.programs.iter().filter_map(program).collect(),
            gpu: built.gpu.clone(),
            portable: built.portable.clone(),
        }
    };
    let cells =
        configurations.iter().flat_map(|built| built.cells.iter().map(move |it| (built, it)));
    let mut cells = Vec::from_iter(cells);
    cells.sort_by_key(|(_, cell)| MEASUREMENTS.iter().position(|it| it.probe == cell.labels.probe));
    cells.into_iter().map(|(built, cell)| alone(built, cell)).collect()
}

fn give_arguments(job: &mut Job, probe: &str, settings: Settings, scratch: &Path) {
    match probe {
        MEMORY if settings.level == Level::Full => job.args = vec!["full".to_owned()],
        HOST => job.args = vec![scratch.join("host-turn").to_string_lossy().into_owned()],
        LOAD => {
            job.args = vec![settings.load_seconds.to_string()];
            job.timeout += Duration::from_secs(settings.load_seconds.into());
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cuda::status::Status, gpu::GpuChoice};

    fn jobs(settings: Settings, peers: Option<usize>) -> Vec<Job> {
        let labels = |probe: &str| Labels { probe: probe.to_owned(), ..Labels::default() };
        let cells = [LOAD, PEER, MEMORY].map(|it| CellResult::new(labels(it), Status::Built, None));
        let job = |cell: &CellResult| {
            let (entry, args, timeout, needs) = Default::default();
            Job { cell: cell.id.clone(), entry, args, timeout, needs }
        };
        let (folder, file, library_dirs, env, tests) = Default::default();
        let (toolkit, jobs) = ("12.4".parse().unwrap(), cells.iter().map(job).collect());
        let programs = vec![Program { folder, file, library_dirs, env, toolkit, jobs, tests }];
        let built = Built {
            portable: Default::default(),
            cells: cells.into(),
            programs,
            gpu: GpuChoice::All,
        };
        let turns = in_turn(&[built], settings, peers, Path::new(""));
        let programs = Vec::from_iter(turns.into_iter().flat_map(|turn| turn.programs));
        assert!(programs.iter().all(|program| program.jobs.len() == 1));
        programs.into_iter().flat_map(|program| program.jobs).collect()
    }

    #[test]
    fn the_level_and_the_load_are_chosen_when_the_audit_runs() {
        let [memory, peer, load] = &jobs(Settings::new(Level::Full, Some(900)), Some(8))[..] else {
            panic!()
        };
        assert_eq!((&*memory.args[0], peer.needs.gpus), ("full", Some(8)));
        assert_eq!((&*load.args[0], load.timeout.as_secs()), ("900", 900));
    }

    #[test]
    fn the_peer_test_stays_off_gpus_that_are_not_ours() {
        let jobs = jobs(Settings::new(Level::Quick, None), None);
        assert!(jobs.len() == 2 && jobs.iter().all(|job| !job.cell.ends_with(PEER)));
    }
}
