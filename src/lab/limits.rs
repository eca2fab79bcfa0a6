//! The most that a GPU can do, worked out from its own attributes.

use super::readings::Link;
use crate::results::{Gpu, Run, audit::Topic};

/// Floating-point operations of one multiprocessor in one clock, by compute capability: FP32, FP64,
/// and dense FP16 on the tensor cores. From Blackwell on the tensor figure is left to the fleet.
const OPERATIONS: [(u32, u32, Option<u32>, Option<u32>); 9] = [
    (70, 128, Some(64), Some(1024)),
    (75, 128, Some(4), Some(1024)),
    (80, 128, Some(64), Some(2048)),
    (86, 256, Some(4), Some(1024)),
    (89, 256, Some(4), Some(1024)),
    (90, 256, Some(128), Some(4096)),
    (100, 256, Some(128), None),
    (103, 256, None, None),
    (120, 256, Some(4), None),
];

/// Words in the names of models whose FP64 or tensor units are cut below their architecture's.
const CUT_DOWN: &[&str] = &[
    "H20", "H800", "GTX", "CMP", "MX450", "MX550", "T400", "T500", "T550", "T600", "T1000",
    "T1200", "T2000",
];

/// GB/s of one PCIe lane, one way and after line coding, from Gen1 on.
const LANE_SPEEDS: [f64; 6] = [0.25, 0.5, 0.985, 1.969, 3.938, 7.563];

/// In GB/s or TFLOP/s. `run` holds the attributes that the probe read.
pub fn of(topic: Topic, gpu: &Gpu, link: Option<Link>, run: &Run) -> Option<f64> {
    // A slice's attributes mix its own share with the whole GPU's, and it shares the link.
    if gpu.is_slice() {
        return None;
    }
    let operations = || {
        let &(_, fp32, fp64, tensor) = OPERATIONS.iter().find(|row| row.0 == gpu.arch.number)?;
        match topic {
            Topic::Fp32 => Some(fp32),
            _ if gpu.model.split([' ', '-']).any(|word| CUT_DOWN.contains(&word)) => None,
            Topic::Fp64 => fp64,
            _ => tensor,
        }
    };
    let limit = match topic {
        Topic::DeviceBandwidth => {
            2.0 * run.metric("memory_clock")? * run.metric("bus_width")? / 8e3
        }
        Topic::HostToDevice | Topic::DeviceToHost => {
            let Link { generation, width } = link?;
            LANE_SPEEDS.get(generation.checked_sub(1)? as usize)? * f64::from(width)
        }
        Topic::Fp32 | Topic::Fp64 | Topic::Tensor | Topic::Load => {
            f64::from(operations()?) * run.metric("multiprocessors")? * run.metric("clock")? / 1e6
        }
        _ => return None,
    };
    (limit > 0.0).then_some(limit)
}
