//! From the runs of the `hardware` probes to checks.

use super::{
    finding::Finding,
    limits,
    readings::{Link, Reading, Unread},
};
use crate::{
    cuda::status::{Problem, Stage, Status},
    results::{CellResult, Gpu, Run, audit::Topic, statistics::Sorted},
};

pub const MEMORY: &str = "memory_patterns";
pub const HOST: &str = "host_bandwidth";
pub const PEER: &str = "peer_bandwidth";
pub const LOAD: &str = "sustained_load";

pub struct Measurement {
    topic: Topic,
    pub probe: &'static str,
    /// What the names of its timings begin with. Of several, the median counts.
    timing: &'static str,
    /// The share of its limit that a healthy GPU of any kind reaches. The fleet judges more finely.
    floor: f64,
    when_slow: &'static str,
}

const CLOCKS: &str = "Compare its clocks and power limit with the model's, and check its cooling.";
const PCIE: &str =
    "Check each link from the GPU to the CPU with `lspci -vv`, and the IOMMU's mode.";
const WRONG: &str = "Audit it again after a reset. If it fails again, have the GPU replaced.";

const FAULTS_OF_A_GPU: &[&str] =
    &["wrong-result", "timeout", "illegal-address", "kernel-fault", "gpu-unavailable"];

const fn row(
    topic: Topic,
    probe: &'static str,
    timing: &'static str,
    floor: f64,
    when_slow: &'static str,
) -> Measurement {
    Measurement { topic, probe, timing, floor, when_slow }
}

/// In the order in which they run: the load comes last, so that its heat slows no other down.
pub const MEASUREMENTS: [Measurement; 9] = [
    row(Topic::Memory, MEMORY, "", 0.0, ""),
    row(Topic::DeviceBandwidth, "device_bandwidth", "copy", 0.6, CLOCKS),
    row(Topic::HostToDevice, HOST, "to device", 0.3, PCIE),
    row(Topic::DeviceToHost, HOST, "to host", 0.3, PCIE),
    row(Topic::PeerBandwidth, PEER, "to peer", 0.0, ""),
    row(Topic::Fp32, "fp32_rate", "fp32", 0.5, CLOCKS),
    row(Topic::Fp64, "fp64_rate", "fp64", 0.5, CLOCKS),
    row(Topic::Tensor, "tensor_rate", "tensor", 0.3, CLOCKS),
    row(Topic::Load, LOAD, "", 0.15, CLOCKS),
];

pub struct Subject<'a> {
    pub gpu: &'a Gpu,
    pub link: Option<Link>,
}

pub fn measure(topic: Topic, subject: &Subject, cells: &[CellResult]) -> Reading<Finding> {
    let not_run = |why: &str| {
        let fix = "`cuprobe show` on the probe's cell has the log. Then audit again.";
        Ok(Finding::unknown(format!("not measured: {why}"), fix))
    };
    let found = MEASUREMENTS
        .iter()
        .filter(|row| row.topic == topic)
        .find_map(|row| Some((row, cells.iter().find(|cell| cell.labels.probe == row.probe)?)));
    let Some((row, cell)) = found else { return not_run("its probe did not run") };
    let run = cell.runs.iter().find(|run| run.gpu == subject.gpu.uuid);
    let Some(problem) = run.map_or(&cell.problem, |run| &run.problem) else {
        return run
            .map_or_else(|| not_run("its probe did not run"), |run| Ok(row.judge(subject, run)));
    };
    match run.map(|run| (run.status, run.contended)) {
        Some((Status::Skipped, _)) => Err(Unread::Unavailable(problem.message.clone())),
        // Another process may have taken the memory or the time, and cannot change a result.
        Some((Status::Failed, true)) if problem.cause.name() != "wrong-result" => Ok(disturbed()),
        Some((Status::Failed, _)) if blames_the_gpu(problem) => {
            Ok(Finding::sick(&problem.message, WRONG))
        }
        _ => match &problem.fix {
            Some(fix) => Ok(Finding::unknown(format!("not measured: {}", problem.message), fix)),
            None => not_run(&problem.message),
        },
    }
}

/// A program that cannot start, gets no memory or is killed says nothing against the GPU.
fn blames_the_gpu(problem: &Problem) -> bool {
    problem.stage == Stage::Run && FAULTS_OF_A_GPU.contains(&problem.cause.name())
}

fn disturbed() -> Finding {
    Finding::unknown("another process came onto the GPU meanwhile", "Audit it when it is free.")
}

impl Measurement {
    fn judge(&self, subject: &Subject, run: &Run) -> Finding {
        let finding = match self.topic {
            _ if run.contended => Some(disturbed()),
            Topic::Memory => coverage(run),
            _ => self.speed(subject, run),
        };
        finding.unwrap_or_else(|| {
            Finding::unknown("the probe gave no figure", "Build the bundle with this cuprobe.")
        })
    }

    fn speed(&self, subject: &Subject, run: &Run) -> Option<Finding> {
        let timings = run.timings.iter().filter(|timing| timing.name.starts_with(self.timing));
        let (unit, rates): (_, Vec<f64>) = match self.topic {
            Topic::Load => ("TFLOP/s", vec![run.metric("rate")?]),
            Topic::Fp32 | Topic::Fp64 | Topic::Tensor => {
                ("TFLOP/s", timings.filter_map(|it| Some(it.flops? / it.median_us / 1e6)).collect())
            }
            _ => ("GB/s", timings.filter_map(|it| Some(it.bytes? / it.median_us / 1e3)).collect()),
        };
        let rate = Sorted::new(rates).quantile(0.5).filter(|rate| rate.is_finite())?;
        let limit = limits::of(self.topic, subject.gpu, subject.link, run);
        let finding = match limit.map(|limit| rate / limit).filter(|&share| share < self.floor) {
            Some(share) => Finding::sick(
                format!(
                    "{rate:.1} {unit} is {:.0}% of the limit, and a healthy GPU reaches {:.0}%",
                    share * 100.0,
                    self.floor * 100.0
                ),
                self.when_slow,
            ),
            None => Finding::well(""),
        };
        Some(finding.showing(rate, unit, limit))
    }
}

fn coverage(run: &Run) -> Option<Finding> {
    let (tested, free) = (run.metric("tested")?, run.metric("free")?);
    let message = format!(
        "{} patterns over {:.0}% of free memory",
        run.metric("patterns")?,
        100.0 * tested / free
    );
    // The probe asks for 95% where 90% are promised.
    let finding = match tested / free < run.metric("share")? - 0.05 {
        true => {
            Finding::unknown(message + ": no more could be allocated", "Audit it when it is free.")
        }
        false => Finding::well(message),
    };
    Some(finding.showing(tested, "GiB", Some(free)))
}

#[cfg(test)]
mod tests;
