//! From a log to a stage, a cause, the decisive line and a fix.
//!
//! A [`Reader`] keeps the few lines that match a row of `signs`. `findings` then works out what
//! each means for the versions at hand, and which is the root of the trouble.

pub(super) mod advice;
mod catalog;
mod causes;
mod findings;
mod hints;
mod judges;
mod line;
mod names;
mod reader;
mod signs;
#[cfg(test)]
mod tests;

pub use catalog::catalog;
pub use causes::{CAUSES, Known};
pub use findings::Finding;
pub use reader::Reader;
use signs::Weight;

use super::{
    arch::{Arch, Code},
    options::{BuildOptions, Compiler, Key},
    releases::Release,
    status::{Problem, Setback, Stage, Status},
    version::{Family, Version},
};

/// What is known beside the log. For a stranger's log, that is nothing.
#[derive(Clone, Debug, Default)]
pub struct Context<'a> {
    /// The stage of the step that failed, where that is known for sure.
    pub stage: Option<Stage>,
    pub toolkit: Option<&'a Version>,
    pub host: Option<(Family, &'a Version)>,
    pub code: &'a [Code],
    pub options: Option<&'a BuildOptions>,
    pub gpu: Option<Arch>,
    /// The newest CUDA release that the driver supports.
    pub driver: Option<&'a Version>,
    /// The program ran under `CUDA_FORCE_PTX_JIT=1`, so its machine code was passed over.
    pub forced_jit: bool,
}

impl Context<'_> {
    fn release(&self) -> Option<&'static Release> {
        self.toolkit.and_then(Release::of)
    }

    /// Whether the toolkit is this release or a later one, if the toolkit is known.
    fn is_at_least(&self, release: (u32, u32)) -> Option<bool> {
        self.toolkit.map(|toolkit| toolkit.release() >= release)
    }

    /// Whether the user passed these characters on to a tool, past the option table.
    fn has_verbatim(&self, text: &str) -> bool {
        let keys = [Key::Flags, Key::HostFlags, Key::PtxasFlags, Key::LinkFlags];
        self.options.is_some_and(|options| {
            let flags = keys.iter().flat_map(|&key| options.list(key).to_vec());
            flags.chain(options.env().into_values()).any(|flag| flag.contains(text))
        })
    }
}

fn read(log: &str, context: &Context) -> Reader {
    let mut reader = Reader::new(context);
    reader.feed(log.as_bytes());
    reader
}

/// Why a build or a run that ended badly did so.
pub fn diagnose(log: &str, context: &Context) -> Setback {
    let root = read(log, context).failures(context).into_iter().next();
    root.map(Finding::into_setback).unwrap_or_else(|| {
        let stage = context.stage.unwrap_or(Stage::Run);
        let message = line::last_words(log).unwrap_or_else(|| "it failed without a message".into());
        Known::Unknown.setback(stage, message)
    })
}

/// Whether a build step failed for a reason that may be gone next time, such as a full disk.
pub fn is_machine_fault(log: &str) -> bool {
    let context = Context { stage: Some(Stage::HostCompile), ..Context::default() };
    diagnose(log, &context).status == Status::Error
}

/// What is wrong with a build that succeeded: its warnings, or a refusal where the compiler
/// dropped an option.
pub fn review(log: &str, context: &Context) -> Result<Vec<Problem>, Setback> {
    let mut warnings = Vec::from_iter(forced_host(context));
    let remarks = if log.is_empty() { Vec::new() } else { read(log, context).findings(context) };
    for remark in remarks {
        match remark.weight {
            Weight::Premise => return Err(remark.into_setback()),
            Weight::Remark => warnings.push(remark.problem),
            _ => {}
        }
    }
    Ok(warnings)
}

fn forced_host(context: &Context) -> Option<Problem> {
    let options = context.options.filter(|options| options.compiler() == Compiler::Nvcc)?;
    let (release, (family, version)) = (context.release()?, context.host?);
    let newest = release.newest_host(family);
    (options.forces_host() && version.major() > newest).then(|| {
        let message = format!(
            "{family} {} was forced on CUDA {release}, which supports {family} up to {newest}: \
             other sources may not build, or may misbehave",
            version.major()
        );
        let fix = advice::supported_host(family, Some(version.major()), newest);
        Known::HostCompilerForced.problem(Stage::Preprocess, message).with_fix(format!("{fix}."))
    })
}

/// The warning for PTX that was built without ptxas, from what ptxas says of it afterwards.
pub fn unassemblable_ptx(log: &str, context: &Context) -> Problem {
    let context = Context { stage: Some(Stage::Ptxas), ..context.clone() };
    let Problem { message, fix, .. } = diagnose(log, &context).problem;
    let reason = message.split_once("error   : ").map_or(message.as_str(), |(_, reason)| reason);
    let message = format!("the PTX was built, but ptxas cannot assemble it: {reason}");
    Problem { fix, ..Known::PtxUnassemblable.problem(Stage::Ptxas, message) }
}
