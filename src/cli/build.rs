//! `cuprobe build`

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    Global,
    building::{BuildFlags, Site},
    destination::DestinationFlags,
    exit::{Outcome, Stop},
    progress::Progress,
};
use crate::{
    build::bundle::{self, Bundle},
    event::Event,
    files::is_taken,
    gpu::GpuChoice,
    report::text,
    results::{Mode, Results, own::is_bundle},
    run::{self, Gpus, Source, sanitizer},
    system,
};

/// Build without running, and pack the programs for a machine that has only a driver
#[derive(clap::Args, Clone, Debug)]
#[command(after_help = "Example:
  cuprobe build --bundle probes.bundle     # here
  cuprobe run --bundle probes.bundle       # on the machine with the GPU")]
pub struct Args {
    /// Pack the programs, their libraries and the build results into this file
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    destination: DestinationFlags,
}

impl Args {
    pub async fn run(mut self, global: &Global) -> Outcome {
        let bundle_path =
            self.bundle.as_deref().map(std::path::absolute).transpose().map_err(Stop::bad_input)?;
        bundle_path.as_deref().map_or(Ok(()), check_bundle_path)?;
        self.destination.check()?;
        // The flag speaks of this machine, and the bundle keeps the GPUs that the matrix requires.
        self.build.matrix.gpu.retain(|choice| *choice != GpuChoice::None);
        let progress = Progress::new(global.verbose);
        let site = Site::open(global, progress.events())?;
        let planned = self.build.plan(&site).await?;
        let builder = self.build.builder(&site, &planned, bundle_path.is_some()).await?;
        let sanitizer = match bundle_path.is_some()
            && planned.plan.request.checks.contains(&Mode::Sanitize)
        {
            true => sanitizer::of_newest_toolkit(&planned.plan.cells, &planned.toolchains).await,
            false => None,
        };
        let mut results = run::begin(planned.plan.request);
        let was_build_only = std::mem::replace(&mut results.request.build_only, true);

        let interruption = system::interruption().map_err(Stop::machine)?;
        let destination = self.destination.open(&results)?;
        // A build that is cut short must not leave an older bundle for the next step to run.
        if let Some(path) = bundle_path.as_ref().filter(|path| is_bundle(path)) {
            std::fs::remove_file(path).map_err(Stop::machine)?;
        }
        let gpus = Gpus::elsewhere(site.events.clone());
        let save = |results: &Results| destination.save_unfinished(results);
        let source = Source::Build(builder, planned.plan.cells);
        run::carry_out(source, &gpus, None, &mut results, save, interruption).await;
        drop(progress);

        let mut packed = Ok(());
        if let Some(path) = bundle_path.filter(|_| !results.partial) {
            let mut head = Results { cells: Vec::new(), ..results.clone() };
            head.request.build_only = was_build_only;
            let bundle =
                Bundle { results: head, configurations: gpus.put_aside(&results.cells), sanitizer };
            note_on_ignored(&bundle).into_iter().for_each(|note| site.events.send(note));
            packed = bundle::pack(bundle, &path).map(|left_behind| {
                for (id, problem) in left_behind {
                    for cell in results.cells.iter_mut().filter(|cell| cell.id == id) {
                        cell.give_up(&problem);
                    }
                }
            });
        }
        let exit = destination.finish(&results, &site.events);
        site.close();
        packed.map_err(Stop::machine).and(exit)
    }
}

fn check_bundle_path(path: &Path) -> Result<(), Stop> {
    let fault = if path.is_dir() || !path.with_file_name("").is_dir() {
        "is not a file in a folder that exists"
    } else if is_taken(path) && !is_bundle(path) {
        "is not a bundle, and --bundle would replace it: move it, or name another file"
    } else {
        return Ok(());
    };
    Err(Stop::bad_input(format!("{} {fault}", path.display())))
}

fn note_on_ignored(bundle: &Bundle) -> Option<Event> {
    let programs = bundle.configurations.iter().flat_map(|built| &built.programs);
    let ignored = programs.flat_map(|program| &program.tests).flat_map(|it| it.ignored.values());
    let names: BTreeSet<_> = ignored.collect();
    (!names.is_empty()).then(|| {
        Event::Note(format!(
            "The bundle leaves out what git ignores: {}. If a test needs one of these, name it under `test_files`.",
            text::some_of(names.into_iter(), 5)
        ))
    })
}
