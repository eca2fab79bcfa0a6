//! What a comparison with a baseline stores.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Absent;
use crate::{cuda::words, results::Results};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Comparison {
    /// When the baseline's run began.
    pub started: String,
    /// The baseline's run was interrupted, so it may lack cells.
    pub was_partial: bool,
    /// The share by which a kernel must be slower to count: 0.02 is 2%.
    pub threshold: f64,
    /// How many cells both runs have.
    pub cells: usize,
    /// How many GPUs both audits have.
    pub gpus: usize,
    /// How many timings could be judged.
    pub timings: usize,
    pub changes: Vec<Change>,
    /// The cells all of whose failures the baseline has too, with the same stage and cause.
    pub forgiven: BTreeSet<String>,
    /// What a shard lacks of the baseline. It has vanished if the other shards lack it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent: Option<Absent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub kind: Kind,
    /// The cell's id, unless the change is to a tool, a driver or a GPU.
    pub cell: Option<String>,
    /// The UUID of the GPU on which it showed.
    pub gpu: Option<String>,
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<TimingChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimingChange {
    pub name: String,
    pub old_us: f64,
    pub new_us: f64,
    pub blame: Blame,
}

words! {
    /// Regressions come first, up to `slower`.
    Kind {
        NoLongerBuilds = "no-longer-builds",
        NoLongerPasses = "no-longer-passes",
        NewFailure = "new-failure",
        NewCause = "new-cause",
        CellVanished = "cell-vanished",
        GpuVanished = "gpu-vanished",
        ChangedAnswers = "changed-answers",
        Slower = "slower",
        TooNoisy = "too-noisy-to-tell",
        NotCompared = "not-compared",
        NewSpills = "new-spills",
        NowWorks = "now-works",
        Faster = "faster",
        ChangedStatus = "changed-status",
        ChangedTool = "changed-tool",
        ChangedDriver = "changed-driver",
        ChangedSetting = "changed-setting",
        NewCell = "new-cell",
    }
}

impl Kind {
    pub fn is_regression(self) -> bool {
        self <= Self::Slower
    }

    pub fn phrase(self) -> String {
        self.word().replace('-', " ")
    }

    /// The reason that a verdict gives for a regression of this kind.
    pub fn objection(self) -> String {
        format!("{}, against the baseline", self.phrase())
    }
}

words! {
    /// What the kernels' code hashes say of a change in time.
    Blame {
        /// The machine code changed.
        Toolchain = "toolchain",
        /// The machine code changed, and the probes' sources did too or the compilers did not.
        Source = "source",
        /// The code is the same, and the driver is not.
        Driver = "driver",
        /// The code and the driver are the same.
        Machine = "machine",
        /// There are no code hashes.
        Unknown = "unknown",
    }
}

/// A cell whose timings should be measured again before it is accused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Suspect {
    pub cell: String,
    /// The GPU's UUID.
    pub gpu: String,
}

impl Comparison {
    /// Adds what has vanished from `new`, unless that is only part of a run, and sorts the changes.
    pub(crate) fn conclude(&mut self, new: &Results) {
        if let Some(absent) = self.absent.take_if(|_| new.request.shard.is_none() && !new.partial) {
            self.changes.extend(absent.vanished_from(new));
        }
        self.changes.sort_by_key(|change| change.kind);
    }

    pub fn regressions(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.kind.is_regression())
    }

    pub fn by_cell(&self) -> HashMap<&str, Vec<&Change>> {
        let mut by_cell: HashMap<&str, Vec<&Change>> = HashMap::new();
        for change in &self.changes {
            if let Some(id) = &change.cell {
                by_cell.entry(id).or_default().push(change);
            }
        }
        by_cell
    }

    /// Run each again, add the medians to `Timing::repeats_us`, and compare anew.
    pub fn suspects(&self) -> BTreeSet<Suspect> {
        let suspect = |change: &Change| {
            let timing = change.timing.as_ref()?;
            // A time that is low by luck would get tomorrow's run accused.
            let has_moved = (timing.new_us - timing.old_us).abs() > timing.old_us * self.threshold;
            let suspect = Suspect { cell: change.cell.clone()?, gpu: change.gpu.clone()? };
            has_moved.then_some(suspect)
        };
        self.changes.iter().filter_map(suspect).collect()
    }
}
