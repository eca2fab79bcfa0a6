//! The GPUs to audit, and those that should be there and cannot be reached.

use nvml_wrapper::{Device, error::NvmlError};

use crate::{
    cuda::{
        diagnosis::Known,
        status::{Problem, Stage},
    },
    gpu::{self, GpuChoice, Inventory},
    results::Gpu,
};

#[derive(Default)]
pub struct Census {
    pub chosen: Vec<Gpu>,
    /// How many GPUs CUDA sees.
    pub visible: usize,
    /// Never empty when `chosen` is.
    pub problems: Vec<Problem>,
}

/// A GPU as NVML counts it: the UUIDs that CUDA should know it by, one for each MIG slice.
type Counted = Result<Vec<String>, NvmlError>;

impl Census {
    pub fn take(choice: &GpuChoice) -> Self {
        let mut census = Self::default();
        let mut choose = |inventory: Inventory| {
            census.visible = inventory.gpus.len();
            if inventory.gpus.is_empty() {
                return Err(missing("CUDA sees no GPU".to_owned()));
            }
            census.chosen = inventory.choose(choice)?.into_iter().cloned().collect();
            Ok(())
        };
        // The advice that a run gets, to build only, is no use to an audit.
        let for_audit = |problem: Problem| match &problem.fix {
            Some(fix) if fix.contains("--gpu none") => problem.with_fix(CHECK_THE_DRIVER),
            _ => problem,
        };
        let fault = Inventory::take().and_then(&mut choose).map_err(for_audit).err();
        census.problems.extend(fault);
        if *choice == GpuChoice::All {
            let seen = census.chosen.iter().map(|gpu| gpu.uuid.as_str()).collect::<Vec<_>>();
            let is_narrowed = std::env::var_os("CUDA_VISIBLE_DEVICES").is_some();
            census.problems.extend(unseen(&count(), &seen, is_narrowed));
        }
        census
    }
}

const CHECK_THE_DRIVER: &str = "See what `nvidia-smi` and the kernel's log say, and check `--gpu` \
    and CUDA_VISIBLE_DEVICES. A GPU that fell off the bus needs a power cycle.";

fn missing(message: String) -> Problem {
    Known::GpuMissing.problem(Stage::Load, message).with_fix(CHECK_THE_DRIVER)
}

fn count() -> Vec<Counted> {
    let Ok(nvml) = gpu::nvml() else { return Vec::new() };
    let uuids = |gpu: Device| {
        let is_split = gpu.mig_mode().is_ok_and(|mode| mode.current != 0);
        let places = 0..if is_split { gpu.mig_device_count()? } else { 0 };
        let slices: Vec<Device> =
            places.filter_map(|at| gpu.mig_device_by_index(at).ok()).collect();
        if slices.is_empty() {
            Ok(vec![gpu.uuid()?])
        } else {
            slices.iter().map(Device::uuid).collect()
        }
    };
    match nvml.device_count() {
        Ok(count) => (0..count).map(|index| nvml.device_by_index(index).and_then(uuids)).collect(),
        Err(error) => vec![Err(error)],
    }
}

/// `is_narrowed`: `CUDA_VISIBLE_DEVICES` hides GPUs from CUDA on purpose.
fn unseen(counted: &[Counted], seen: &[&str], is_narrowed: bool) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, gpu) in counted.iter().enumerate() {
        let uuids = match gpu {
            Ok(uuids) => uuids,
            // NVML also counts the GPUs that a scheduler gave to other jobs.
            Err(NvmlError::NoPermission) if is_narrowed => continue,
            Err(error) => {
                problems
                    .push(missing(format!("NVML counts GPU {index} and cannot open it: {error}")));
                continue;
            }
        };
        for uuid in uuids.iter().filter(|uuid| !is_narrowed && !seen.contains(&uuid.as_str())) {
            let problem =
                missing(format!("NVML has {uuid} at index {index}, and CUDA does not see it"));
            problems.push(match uuid.starts_with("MIG-") {
                true => problem.with_fix(format!("Audit it with CUDA_VISIBLE_DEVICES={uuid}.")),
                false => problem,
            });
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_that_nvml_counts_and_cuda_lacks_is_missing() {
        let has = |uuids: &[&str]| Ok(uuids.iter().map(|&uuid| uuid.to_owned()).collect());
        let counted = [has(&["GPU-a"]), Err(NvmlError::GpuLost), has(&["MIG-b", "MIG-c"])];
        let found = unseen(&counted, &["GPU-a", "MIG-b"], false);
        let [lost, slice] = &found[..] else { panic!("{found:?}") };
        assert!(lost.message.starts_with("NVML counts GPU 1 and cannot open it: device fell off"));
        assert_eq!(slice.fix.as_deref(), Some("Audit it with CUDA_VISIBLE_DEVICES=MIG-c."));
        assert_eq!(unseen(&counted, &["GPU-a"], true), found[..1]);
        assert_eq!(unseen(&counted[..1], &["GPU-a"], false), []);
        let forbidden = [Err(NvmlError::NoPermission)];
        assert_eq!([true, false].map(|narrowed| unseen(&forbidden, &[], narrowed).len()), [0, 1]);
    }
}
