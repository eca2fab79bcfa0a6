//! Does what one nvcc command would, by running the steps that nvcc lists through the graph.
//! `docs/architecture.md` says what keeps the result exact.

mod folder;
mod host;
mod listing;
mod splice;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    sync::{Arc, LazyLock},
};

pub use folder::FixedFolder;
use futures::{FutureExt, future::join_all};
pub use listing::last_stage;
use listing::{Listed, Listing, Tool};
use regex::Regex;
use tokio::sync::SetOnce;

use super::{
    graph::{Digest, Fault, Files, Keep, Made, Step},
    tools::Tools,
    tuning,
};
use crate::{cuda::status::Stage, event::Event, process::Environment};

/// The releases whose programs the tests compare with nvcc's own.
const UNDERSTOOD: RangeInclusive<(u32, u32)> = (12, 0)..=(13, 2);

/// Flags that nvcc carries out itself, or that make a step read sources behind the graph's back.
const NOT_LISTED: &[&str] = &[
    "-dryrun",
    "-clean",
    "-run",
    "-keep",
    "-save-temps",
    "-time",
    "-v",
    "-verbose",
    "-v2",
    "-verbose2",
    "-ldir",
    "-libdevice-directory",
    "-odir",
    "-output-directory",
    "-src-in-ptx",
    "-source-in-ptx",
    "-objtemp",
    "-objdir-as-tempdir",
    "-clean-targets",
    "-keep-dir",
    "-optf",
    "-options-file",
];

/// The part of an intermediate file's name that depends on the rest of the arch list.
static ARCH_IN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?:\.(?:compute|sm)_\d+[af]?)+\.").expect("the pattern is fixed")
});

/// `None` when the command must run as it is.
pub async fn replay(tools: &Tools, command: &Step) -> Result<Option<Made>, Fault> {
    if !UNDERSTOOD.contains(&tools.toolchain.toolkit.version.release()) || !is_listable(command) {
        return Ok(None);
    }
    tools.graph.workshop.tuning.get_or_init(|| tuning::variables(tools).boxed()).await;
    let mut dry_run = Step { inputs: Files::new(), outputs: Vec::new(), ..command.clone() };
    drop_thread_count(&mut dry_run.args);
    dry_run.args.extend(["--dryrun", "--keep", "--keep-dir", "."].map(str::to_owned));
    let listed = tools.watcher().by_arguments(&dry_run, Keep::WithGraph).await?;
    if listed.failed {
        let lines = listed.log.split_inclusive('\n').filter(|line| !line.starts_with("#$ "));
        let (log, failed_at) = (lines.collect(), Some(Stage::Options.to_string()));
        // Some flags upset only a dry run, so the refusal counts if the command itself repeats it.
        let own = command.run_alone(&tools.graph).await?;
        let refusal = Made { log, failed_at, ..Made::clone(&listed) };
        return Ok((own.failed && own.log == refusal.log).then_some(refusal));
    }
    let steps = with_archiver(tools, &dry_run, &listed.log).await?;
    let Some(listing) = Listing::parse(&steps, tools.host_name(), command.inputs.keys()) else {
        return Ok(None);
    };

    // Device debug information and LTO IR hold the folder, and the names of intermediate files.
    let records_its_place = |step: &Listed| {
        step.tool == Tool::DeviceCompiler
            && step.args.iter().any(|arg| arg == "-g" || arg == "-olto")
    };
    let mut folder = None;
    if listing.steps.iter().any(records_its_place) {
        if command.origin.is_some() {
            return Ok(None);
        }
        let path = tools.fixed_folder(&format!("fixed-{:.16}", Digest::of_value(command)));
        tools.graph.workshop.events.send(Event::Detail(format!("building in {}", path.display())));
        folder = Some(FixedFolder::take(path).await?);
    }
    let mut env = Environment::clone(&command.env);
    env.extend(listing.env.clone());
    let outcomes = listing.steps.iter().map(|_| SetOnce::new()).collect();
    let folder = folder.as_ref().map(|it| it.path.display().to_string());
    let replay = Replay { tools, command, listing: &listing, env: Arc::new(env), folder, outcomes };
    // The list itself may hold only for now, as under `-arch=native`.
    Ok(replay.run().await?.map(|made| Made { volatile: made.volatile || listed.volatile, ..made }))
}

/// nvcc leaves it to a shell to ask the host compiler for its `ar`.
async fn with_archiver(tools: &Tools, dry_run: &Step, steps: &str) -> Result<String, Fault> {
    const QUESTION: &str = "-print-prog-name=ar";
    let program = tools.toolchain.host.compiler.display().to_string();
    let substitution = format!("`{program} {QUESTION}`");
    if !steps.contains(&substitution) {
        return Ok(steps.to_owned());
    }
    let question = Step { program, args: vec![QUESTION.to_owned()], ..dry_run.clone() };
    let answer = tools.watcher().sealed(&question, Keep::WithGraph).await?;
    Ok(steps.replace(&substitution, answer.log.trim()))
}

/// `--threads` only has nvcc run its steps side by side, and it cannot list them under it.
fn drop_thread_count(args: &mut Vec<String>) {
    let is_count = |text: &str| text.parse::<u32>().is_ok();
    let is_apart = |pair: &[String]| ["-t", "--threads"].contains(&&*pair[0]) && is_count(&pair[1]);
    while let Some(at) = args.windows(2).position(is_apart) {
        args.drain(at..at + 2);
    }
    args.retain(|arg| {
        !["-t", "-t=", "--threads="].iter().any(|it| arg.strip_prefix(it).is_some_and(is_count))
    });
}

fn is_listable(command: &Step) -> bool {
    let from_env = command.env.iter().filter(|(name, _)| name.starts_with("NVCC_"));
    let mut words =
        from_env.flat_map(|(_, flags)| flags.split(' ')).chain(command.args.iter().map(|it| &**it));
    // Files are followed through the steps by name, so those must come apart cleanly.
    let is_plain = |name: &str| name.chars().all(|it| it.is_alphanumeric() || "._+- ".contains(it));
    let is_source = |word: &str| {
        word.starts_with('/') && word.rsplit('/').next().is_some_and(|it| it.contains('.'))
    };
    words.all(|word| {
        let flag = word.split('=').next().unwrap_or(word);
        !word.contains('\n')
            && !NOT_LISTED
                .contains(&flag.strip_prefix('-').filter(|it| it.starts_with('-')).unwrap_or(flag))
            && (!is_source(word) || word.rsplit('/').next().is_some_and(is_plain))
    })
}

/// `None` for a step that was not run, because one before it failed or wrote too little.
type Outcome = Option<Result<Made, Fault>>;

struct Replay<'a> {
    tools: &'a Tools,
    command: &'a Step,
    listing: &'a Listing,
    env: Arc<Environment>,
    folder: Option<String>,
    outcomes: Vec<SetOnce<Outcome>>,
}

impl Replay<'_> {
    /// Steps run as soon as their inputs are there, and count in nvcc's order up to the first failure.
    async fn run(self) -> Result<Option<Made>, Fault> {
        let steps = self.listing.steps.iter().zip(&self.outcomes);
        join_all(steps.map(async |(listed, outcome)| drop(outcome.set(self.step(listed).await))))
            .await;

        let mut whole = Made { log: self.listing.remarks.clone(), ..Made::default() };
        for (listed, outcome) in self.listing.steps.iter().zip(self.outcomes) {
            let Some(outcome) = outcome.into_inner().flatten() else { return Ok(None) };
            let made =
                outcome.map_err(|it| Fault::During(listed.stage().to_string(), it.into()))?;
            whole.absorb(&made);
            if made.failed {
                return Ok(Some(Made { failed_at: Some(listed.stage().to_string()), ..whole }));
            }
            let wanted =
                made.outputs.into_iter().filter(|(it, _)| self.command.outputs.contains(it));
            whole.outputs.extend(wanted);
        }
        Ok((whole.outputs.len() == self.command.outputs.len()).then_some(whole))
    }

    async fn step(&self, listed: &Listed) -> Outcome {
        let mut inputs = Files::new();
        for (name, writer) in &listed.inputs {
            let files = match *writer {
                Some(index) => &self.outcomes[index].wait().await.as_ref()?.as_ref().ok()?.outputs,
                None => &self.command.inputs,
            };
            inputs.insert(name.clone(), *files.get(name)?);
        }
        let (program, identity) = self.tools.locate(&listed.program, &self.env)?;
        let names = self.shared_names(listed);
        let shared = |name: &String| names.get(name).unwrap_or(name).clone();
        let respell = |arg: &String| match names.get(listing::local_name(arg)) {
            Some(name) => arg.replace(listing::local_name(arg), name),
            None => arg.clone(),
        };
        let reads_sources = listed.tool == Tool::Preprocessor
            || listed.tool == Tool::HostCompiler && inputs.is_empty();
        let step = Step {
            program,
            identity,
            args: listed.args.iter().map(respell).collect(),
            env: self.env.clone(),
            inputs: inputs.iter().map(|(name, &blob)| (shared(name), blob)).collect(),
            outputs: listed.outputs.iter().map(shared).collect(),
            folder: self.folder.clone(),
            origin: self.command.origin.clone().filter(|_| reads_sources),
        };
        Some(Box::pin(self.start(listed.tool, &step)).await.map(|made| {
            let written = |name: &String| Some((name.clone(), *made.outputs.get(&shared(name))?));
            let outputs = listed.outputs.iter().filter_map(written).collect();
            let log =
                names.iter().fold(made.log.clone(), |log, (own, shared)| log.replace(shared, own));
            Made { outputs, log, ..Made::clone(&made) }
        }))
    }

    async fn start(&self, tool: Tool, step: &Step) -> Result<Arc<Made>, Fault> {
        let watcher = self.tools.watcher();
        let keep = if tool == Tool::Preprocessor { Keep::WithGraph } else { Keep::Cached };
        match tool {
            Tool::Preprocessor | Tool::HostCompiler if self.folder.is_some() => {
                watcher.compile(step, keep).await
            }
            Tool::Preprocessor => host::without_arch_list(&watcher, step, keep).await,
            Tool::HostCompiler => host::compile(&watcher, step).await,
            Tool::Frontend | Tool::DeviceCompiler => watcher.sealed(step, keep).await,
            Tool::Assembler | Tool::Packer | Tool::DeviceLinker | Tool::Archiver => {
                watcher.by_arguments(step, keep).await
            }
            Tool::Linker => watcher.link(step).await,
        }
    }

    /// The names that a step's files have whatever the arch list, by nvcc's own names for them.
    fn shared_names(&self, listed: &Listed) -> BTreeMap<String, String> {
        if self.folder.is_some()
            || matches!(listed.tool, Tool::Packer | Tool::Linker | Tool::Archiver)
        {
            return BTreeMap::new();
        }
        let given = |name: &str| self.command.inputs.contains_key(name);
        let named = listed.args.iter().map(|arg| listing::local_name(arg));
        let files = named.chain(listed.inputs.keys().map(|name| &**name));
        let names: BTreeMap<String, String> = files
            .filter(|name| {
                !name.starts_with(['/', '-']) && !given(name) && ARCH_IN_NAME.is_match(name)
            })
            .map(|name| (name.to_owned(), ARCH_IN_NAME.replace_all(name, ".").into_owned()))
            .collect();
        // Sources may have an arch in their own names, and differ in nothing else.
        let mut taken: BTreeSet<&String> =
            listed.inputs.keys().filter(|it| !names.contains_key(*it)).collect();
        if names.values().all(|name| taken.insert(name)) { names } else { BTreeMap::new() }
    }
}
