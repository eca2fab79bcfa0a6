//! The user's arguments for `sbatch`. Those that say where a job may run are ours to apply.

use super::{SlurmError, client};

#[derive(Clone, Copy)]
enum Use {
    Partition,
    Nodes,
    Excluded,
    Gres,
    Refused(&'static str),
}

const OWN_GPUS: Use = Use::Refused("cuprobe asks for each job's GPUs itself");
const OWN_JOBS: Use = Use::Refused("cuprobe names, starts and follows its jobs itself");

/// The options that do not pass through as they are, with their short forms.
const OPTIONS: &[(&str, Option<&str>, Use)] = &[
    ("--partition", Some("-p"), Use::Partition),
    ("--nodelist", Some("-w"), Use::Nodes),
    ("--exclude", Some("-x"), Use::Excluded),
    ("--gres", None, Use::Gres),
    ("--gpus", Some("-G"), OWN_GPUS),
    ("--gpus-per-node", None, OWN_GPUS),
    ("--gpus-per-socket", None, OWN_GPUS),
    ("--gpus-per-task", None, OWN_GPUS),
    ("--nodefile", Some("-F"), Use::Refused("name the nodes with `--nodes` before `--`")),
    (
        "--nodes",
        Some("-N"),
        Use::Refused("each job has one node; `--nodes` before `--` names them"),
    ),
    ("--clusters", Some("-M"), Use::Refused("submit from a machine of that cluster")),
    ("--array", Some("-a"), OWN_JOBS),
    ("--job-name", Some("-J"), OWN_JOBS),
    ("--quiet", Some("-Q"), OWN_JOBS),
    ("--test-only", None, OWN_JOBS),
    ("--wait", Some("-W"), OWN_JOBS),
    ("--wrap", None, OWN_JOBS),
];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    pub partition: Option<String>,
    /// Lists such as `gpu[01-04],login2`.
    pub nodes: Option<String>,
    pub excluded: Option<String>,
    /// Resources other than GPUs.
    pub gres: Option<String>,
    pub others: Vec<String>,
}

impl Arguments {
    /// As with `sbatch`, the last of a repeated option counts.
    pub fn sort(words: Vec<String>) -> Result<Self, SlurmError> {
        let (mut sorted, mut words) = (Self::default(), words.into_iter());
        while let Some(word) = words.next() {
            let Some((name, attached, usage)) = recognise(&word) else {
                if let Some(long) = abbreviated(&word) {
                    let message = format!("sbatch's {word} is short for {long}: write it in full");
                    return Err(SlurmError::BadInput(message));
                }
                sorted.others.push(word);
                continue;
            };
            let refuse =
                |why| SlurmError::BadInput(format!("sbatch's {name} cannot be used: {why}"));
            let value = attached.map(str::to_owned).or_else(|| words.next());
            let names_gpus = |list: &str| {
                list.split(',')
                    .any(|it| it.trim_start_matches("gres/").split(':').next() == Some("gpu"))
            };
            let place = match usage {
                Use::Refused(why) => return Err(refuse(why)),
                Use::Gres if value.as_deref().is_some_and(names_gpus) => {
                    return Err(refuse("it names GPUs, which cuprobe asks for itself"));
                }
                Use::Gres => &mut sorted.gres,
                Use::Partition => &mut sorted.partition,
                Use::Nodes => &mut sorted.nodes,
                Use::Excluded => &mut sorted.excluded,
            };
            let value = value.filter(|value| !value.trim().is_empty());
            *place = Some(value.ok_or_else(|| refuse("it has no value"))?);
        }
        Ok(sorted)
    }

    /// Finds a typo before anything is installed: sbatch reads options in order, and stops at
    /// `--version`.
    pub async fn check(&self) -> Result<(), SlurmError> {
        let others = self.others.iter().map(String::as_str);
        let args = ["--test-only"].into_iter().chain(others).chain(["--version"]);
        let complaint = match client::ask("sbatch", args).await {
            Ok(version) if version.starts_with("slurm") => return Ok(()),
            Ok(_) => "sbatch takes one of the arguments for a script".to_owned(),
            Err(complaint) => complaint,
        };
        Err(match client::ask("sbatch", ["--version"]).await {
            Ok(_) => SlurmError::BadInput(complaint),
            Err(why) => SlurmError::Unavailable(format!("--slurm needs a working Slurm: {why}")),
        })
    }
}

/// The option's long name, the value that is part of the word, and what becomes of it.
fn recognise(word: &str) -> Option<(&'static str, Option<&str>, Use)> {
    OPTIONS.iter().find_map(|&(long, short, usage)| {
        let attached = match word.strip_prefix(long) {
            Some("") => None,
            Some(rest) => Some(rest.strip_prefix('=')?),
            None => Some(word.strip_prefix(short?)?).filter(|rest| !rest.is_empty()),
        };
        Some((long, attached, usage))
    })
}

/// sbatch takes the start of a long option for the whole of it.
fn abbreviated(word: &str) -> Option<&'static str> {
    let name = word.split('=').next().filter(|name| name.len() > "--".len())?;
    OPTIONS.iter().map(|&(long, ..)| long).find(|long| long.starts_with(name))
}
