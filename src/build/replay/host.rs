//! Runs the host compiler's steps so that arch lists share them, wherever that changes nothing.

use std::{path::Path, sync::Arc};

use super::splice::Embedding;
use crate::build::{
    graph::{Fault, Files, Keep, Made, Step},
    watch::Watcher,
};

const ARCH_LIST: &str = "-D__CUDA_ARCH_LIST__=";
const POISON: &str = "cuprobe-poison.h";

/// Flags that add source which could look at any macro, or that may hide such a flag.
const ADDS_SOURCE: &[&str] =
    &["-include", "--include", "-imacros", "--imacros", "@", "-Wp,", "-Xp"];

/// Flags under which the object or the verdict depends on the size of the fatbin, or the object
/// has no section for it.
const NEEDS_REAL_FATBIN: &[&str] = &[
    "-fsanitize",
    "--coverage",
    "-coverage",
    "-fprofile",
    "-ftest-coverage",
    "-flto",
    "-Wlarger-than",
    "-Werror=larger-than",
    "@",
];

fn has_any(step: &Step, prefixes: &[&str]) -> bool {
    step.args.iter().any(|arg| prefixes.iter().any(|prefix| arg.starts_with(prefix)))
}

/// Runs a step without the arch list if nothing uses that, and else as it is.
pub async fn without_arch_list(
    watcher: &Watcher<'_>,
    step: &Step,
    keep: Keep,
) -> Result<Arc<Made>, Fault> {
    let mut shared = step.clone();
    shared.args.retain(|arg| !arg.starts_with(ARCH_LIST));
    // Poison does not reach a macro that was defined before it, as those of `-D` are.
    let may_use_it = |arg: &String| arg.contains("__CUDA_ARCH_LIST__") || arg.starts_with('@');
    // gcc passes over a precompiled header once it has read the poison.
    let is_precompiled =
        async || watcher.precompiled_places(step).await.iter().any(|it| Path::new(it).exists());
    if shared.args.len() < step.args.len()
        && !shared.args.iter().any(may_use_it)
        && !is_precompiled().await
    {
        let poison = watcher.graph.store(Keep::Cached).add(include_bytes!("poison.h"))?;
        shared.inputs.insert(POISON.to_owned(), poison);
        shared.args.splice(0..0, ["-imacros", POISON, "-Wfatal-errors"].map(str::to_owned));
        let made = watcher.compile(&shared, keep).await?;
        // Any message comes from the real step, so that it reads as nvcc's would.
        if !made.failed && !made.log.contains(POISON) {
            return Ok(made);
        }
    }
    watcher.compile(step, keep).await
}

pub async fn compile(watcher: &Watcher<'_>, step: &Step) -> Result<Arc<Made>, Fault> {
    let mut step = step.clone();
    if !step.inputs.is_empty() && !has_any(&step, ADDS_SOURCE) {
        // The source is preprocessed by now. The stub's headers ask only whether this is defined.
        let arch = step.args.iter_mut().find(|arg| arg.starts_with("-D__CUDA_ARCH__="));
        arch.into_iter().for_each(|arg| "-D__CUDA_ARCH__=750".clone_into(arg));
    }
    match around_placeholder(watcher, &step).await? {
        Some(made) => Ok(Arc::new(made)),
        None => without_arch_list(watcher, &step, Keep::Cached).await,
    }
}

async fn around_placeholder(watcher: &Watcher<'_>, step: &Step) -> Result<Option<Made>, Fault> {
    let graph = watcher.graph;
    let generated = step.inputs.iter().find(|(name, _)| name.ends_with(".fatbin.c"));
    let Some((name, &blob)) = generated.filter(|_| !has_any(step, NEEDS_REAL_FATBIN)) else {
        return Ok(None);
    };
    let Some(embedding) = Embedding::parse(&String::from_utf8_lossy(&graph.read(blob)?)) else {
        return Ok(None);
    };
    let mut hollow = step.clone();
    let source = graph.store(Keep::WithGraph).add(embedding.source.as_bytes())?;
    hollow.inputs.insert(name.clone(), source);
    let made = without_arch_list(watcher, &hollow, Keep::Cached).await?;
    let Some((name, &object)) = made.outputs.first_key_value() else { return Ok(None) };
    let Some(spliced) = embedding.splice_into(graph.read(object)?) else { return Ok(None) };
    let outputs = Files::from([(name.clone(), graph.store(Keep::Cached).add(&spliced)?)]);
    Ok(Some(Made { outputs, ..Made::clone(&made) }))
}
