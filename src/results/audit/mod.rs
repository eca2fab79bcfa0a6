//! What an audit stores, and all that is worked out from it.

mod fleet;
mod merge;
mod verdict;

use std::collections::{BTreeMap, HashSet};

pub use fleet::{Drift, Fleet, OUTLIER_MARGIN};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Results;
use crate::cuda::{
    status::{Problem, Status},
    words,
};

/// The health of one machine's GPUs or, merged, of a fleet's. It alone decides the verdict: the
/// cells beside it keep one run for each way in which a probe ended, as evidence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Audit {
    /// Of merged audits, the lowest.
    pub level: Level,
    /// How long the load was held. Of merged audits, the shortest.
    pub load_seconds: u32,
    pub gpus: Vec<GpuAudit>,
    pub errors: Vec<NodeError>,
}

words! {
    /// How thorough an audit is.
    #[derive(Default, clap::ValueEnum)]
    Level {
        /// A quarter of free memory, and a short load
        #[default]
        Quick = "quick",
        /// At least 90% of free memory with more patterns, and a long load
        Full = "full",
    }
}

/// What kept a node, or some of its GPUs, from being audited.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeError {
    pub node: String,
    pub problem: Problem,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GpuAudit {
    pub node: String,
    pub index: u32,
    pub uuid: String,
    /// With its profile for a MIG slice. Only GPUs of one model are compared.
    pub model: String,
    /// What the GPU does not tell is left out.
    pub inventory: BTreeMap<Item, String>,
    pub checks: Vec<Check>,
    pub toolkits: Vec<Support>,
}

words! {
    /// A line of a GPU's inventory.
    Item {
        Driver = "driver",
        Cuda = "cuda",
        Vbios = "vbios",
        Memory = "memory",
        Ecc = "ecc",
        Mig = "mig",
        PcieLink = "pcie-link",
        Nvlinks = "nvlinks",
        PowerLimit = "power-limit",
        MaxClocks = "max-clocks",
        ApplicationClocks = "application-clocks",
        ComputeMode = "compute-mode",
        Persistence = "persistence",
        BusId = "bus-id",
    }
}

impl Item {
    /// Whether like GPUs should agree on it.
    pub fn can_drift(self) -> bool {
        self != Self::BusId
    }
}

words! {
    /// What a check is about. Health comes first, and measurements begin at `memory`.
    Topic {
        Idle = "idle",
        Ecc = "ecc",
        RetiredPages = "retired-pages",
        RowRemapping = "row-remapping",
        PcieLink = "pcie-link",
        PcieReplays = "pcie-replays",
        Nvlink = "nvlink",
        Xid = "xid",
        Throttling = "throttling",
        Temperature = "temperature",
        Memory = "memory",
        DeviceBandwidth = "device-bandwidth",
        HostToDevice = "host-to-device",
        DeviceToHost = "device-to-host",
        PeerBandwidth = "peer-bandwidth",
        Fp32 = "fp32",
        Fp64 = "fp64",
        Tensor = "tensor",
        Load = "load",
    }
}

impl Topic {
    pub fn is_measurement(self) -> bool {
        self >= Self::Memory
    }

    /// Whether like GPUs should reach the same figure, of which more is better.
    pub fn is_compared(self) -> bool {
        self > Self::Memory || self == Self::Nvlink
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: Topic,
    /// `passed`, `failed`, `error` or `skipped`.
    pub status: Status,
    /// What was found, or why nothing was.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub figure: Option<Figure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Figure {
    pub value: f64,
    pub unit: String,
    /// The most that this device can reach, or should, by its own attributes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<f64>,
}

impl std::fmt::Display for Figure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&self.in_unit(self.value))
    }
}

impl Figure {
    /// Another amount of the same thing.
    pub fn in_unit(&self, value: f64) -> String {
        format!("{} {}", Self::digits(value), self.unit)
    }

    /// Three digits, or a whole number.
    pub fn digits(value: f64) -> String {
        let decimals = match value {
            _ if value.fract() == 0.0 => 0,
            ..10.0 => 2,
            ..100.0 => 1,
            _ => 0,
        };
        format!("{value:.decimals$}")
    }
}

words! {
    /// How a program's code reaches the GPU.
    Route {
        Native = "native",
        Jit = "jit",
    }
}

/// Whether a toolkit's programs run on a GPU and its driver.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Support {
    pub toolkit: String,
    pub route: Route,
    /// `incompatible` is a finding, and makes no GPU sick.
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

impl GpuAudit {
    pub fn place(&self) -> String {
        format!("{} GPU {}", self.node, self.index)
    }

    pub fn check(&self, topic: Topic) -> Option<&Check> {
        self.checks.iter().find(|check| check.name == topic)
    }
}

impl Results {
    /// Records that a node was not audited, or not all of it. The verdict is then `error`.
    pub fn add_node_error(&mut self, node: &str, problem: Problem) {
        let (node, errors) = (node.to_owned(), &mut self.audit.get_or_insert_default().errors);
        super::merge::add_new(errors, &[NodeError { node, problem }]);
    }

    /// Empty for a run.
    pub fn audited_gpus(&self) -> &[GpuAudit] {
        self.audit.as_ref().map_or(&[], |audit| &audit.gpus)
    }

    /// Drops the GPUs of the nodes that `other` is not about. A node may have changed its name, so
    /// its GPUs identify it too.
    pub fn keep_nodes_of(&mut self, other: &Self) {
        let uuids: HashSet<&String> = other.audited_gpus().iter().map(|gpu| &gpu.uuid).collect();
        let shared = self.audited_gpus().iter().filter(|gpu| uuids.contains(&gpu.uuid));
        let nodes: HashSet<String> =
            shared.chain(other.audited_gpus()).map(|gpu| gpu.node.clone()).collect();
        self.audit.iter_mut().for_each(|audit| audit.gpus.retain(|gpu| nodes.contains(&gpu.node)));
    }

    /// Files one machine's results under another name than its host name, such as a scheduler's.
    pub fn rename_node(&mut self, name: &str) {
        let audit = self.audit.iter_mut().flat_map(|Audit { gpus, errors, .. }| {
            gpus.iter_mut().map(|it| &mut it.node).chain(errors.iter_mut().map(|it| &mut it.node))
        });
        for node in self.gpus.iter_mut().map(|gpu| &mut gpu.node).chain(audit) {
            name.clone_into(node);
        }
    }
}
