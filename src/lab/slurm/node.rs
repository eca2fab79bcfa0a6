//! A node, as `scontrol show nodes --oneliner` describes it.

use std::sync::LazyLock;

use regex::Regex;

use super::trouble::{NODE_DOWN, OTHER_CPU};
use crate::cuda::status::Problem;

/// The parts of a state, such as `IDLE+DRAIN`, in which a node starts no job. One that is powered
/// down, or reserved for maintenance, can.
const UNUSABLE: &[&str] = &["DOWN", "DRAIN", "ERROR", "FAIL", "FUTURE", "INVALID_REG"];

/// A feature that names a GPU: `a100`, `GPU_SKU:V100_SXM2`, `rtx6000`, `hopper`.
static GPU_FEATURE: LazyLock<Regex> = LazyLock::new(|| {
    let model = r"(g[bh]|[abhklmptv])[0-9]{2,4}[a-z]*|[alpt][24]|([gr]tx|titan|quadro)[a-z0-9]*";
    let family = "kepler|maxwell|pascal|volta|turing|ampere|ada|hopper|blackwell";
    Regex::new(&format!("(?i-u)(^|[-_:.=])({model}|{family})($|[-_:.])")).expect("it is fixed")
});

#[derive(Debug, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    /// Unknown until the node has been up.
    pub cpu: Option<String>,
    pub cpus: usize,
    pub features: Vec<String>,
    pub gpus: Vec<Gres>,
    pub partitions: Vec<String>,
    pub state: String,
    pub reason: Option<String>,
}

/// So many GPUs of one type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gres {
    pub kind: Option<String>,
    pub count: u32,
}

/// The value of the first `key=value` on a line. Free text, such as a reason, comes last.
pub fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let mut values =
        line.split_whitespace().filter_map(|it| it.strip_prefix(key)?.strip_prefix('='));
    values.next().filter(|value| !["", "(null)"].contains(value))
}

impl Node {
    pub fn parse(line: &str) -> Option<Self> {
        let (facts, reason) = line.split_once(" Reason=").unzip();
        let facts = facts.unwrap_or(line);
        let list =
            |key| field(facts, key).into_iter().flat_map(|it| it.split(',')).map(str::to_owned);
        // A reason ends in `[user@time]`, which is no business of a report.
        let reason = reason.map(|it| it.split_once(" [").map_or(it, |(reason, _)| reason));
        let cpus = field(facts, "CPUEfctv").or_else(|| field(facts, "CPUTot"));
        Some(Self {
            name: field(facts, "NodeName")?.to_owned(),
            cpu: field(facts, "Arch").map(str::to_owned),
            cpus: cpus?.parse().ok()?,
            features: list("AvailableFeatures").collect(),
            gpus: list("Gres").filter_map(|it| Gres::parse(&it)).collect(),
            partitions: list("Partitions").collect(),
            state: field(facts, "State")?.to_owned(),
            reason: reason.map(|it| it.trim().to_owned()),
        })
    }

    /// Why no job of ours can run there. A node does not respond while it is powered up.
    pub fn obstacle(&self) -> Option<Problem> {
        let Self { state, reason, cpu, .. } = self;
        let is = |part: &&str| state.split('+').any(|it| it == *part);
        if UNUSABLE.iter().any(is) || is(&"NOT_RESPONDING") && !is(&"POWERING_UP") {
            let reason = reason.as_ref().map(|it| format!(", {it}")).unwrap_or_default();
            return Some(NODE_DOWN.because(format!("{state}{reason}")));
        }
        let other = cpu.as_ref().filter(|cpu| *cpu != std::env::consts::ARCH)?;
        Some(OTHER_CPU.because(other))
    }

    /// What tells these GPUs of the node from other models: their type, or else the features that
    /// name a GPU, or else all features.
    pub fn model(&self, gpus: &Gres) -> String {
        let mut features: Vec<&str> = self.features.iter().map(String::as_str).collect();
        if features.iter().any(|it| GPU_FEATURE.is_match(it)) {
            features.retain(|it| GPU_FEATURE.is_match(it));
        }
        features.sort_unstable();
        let by_features = Some(features.join("+")).filter(|name| !name.is_empty());
        gpus.kind.clone().or(by_features).unwrap_or("untyped".to_owned())
    }
}

impl Gres {
    /// Reads `gpu[:TYPE][:no_consume][:COUNT][(S:SOCKETS)]`.
    fn parse(text: &str) -> Option<Self> {
        let words = text.split('(').next()?.split(':').filter(|word| *word != "no_consume");
        let (kind, count) = match Vec::from_iter(words)[..] {
            ["gpu"] => (None, 1),
            ["gpu", word] => word.parse().map_or((Some(word), 1), |count| (None, count)),
            ["gpu", kind, count] => (Some(kind), count.parse().ok()?),
            _ => return None,
        };
        (count > 0).then(|| Self { kind: kind.map(str::to_owned), count })
    }
}

impl std::fmt::Display for Gres {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.kind {
            Some(kind) => write!(formatter, "gpu:{kind}:{}", self.count),
            None => write!(formatter, "gpu:{}", self.count),
        }
    }
}
