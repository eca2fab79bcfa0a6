//! What NVML said of one GPU before, during and after an audit's load.

use std::fmt;

use nvml_wrapper::bitmasks::device::ThrottleReasons;

pub type Reading<T> = Result<T, Unread>;

/// Why there is no reading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unread {
    /// This GPU, driver or user cannot have it.
    Unavailable(String),
    /// It should have been there.
    Fault(String),
}

#[derive(Clone, Debug)]
pub struct Readings {
    /// Taken before the audit put anything on the GPU.
    pub occupancy: Reading<Occupancy>,
    pub before: Counters,
    pub during: Vec<Sample>,
    pub after: Counters,
    /// The Xid errors that the driver raised meanwhile.
    pub xids: Reading<Vec<u64>>,
    /// After a fault at any time, the driver wants a reset or a reboot. Older drivers never say so.
    pub awaits_recovery: bool,
    pub retired_pages: Reading<RetiredPages>,
    pub remapped_rows: Reading<RemappedRows>,
    /// The best generation of the GPU and its slot. The width is often the GPU's alone.
    pub widest_link: Reading<Link>,
    pub active_nvlinks: Reading<u32>,
    /// Where the hardware begins to slow down, in °C.
    pub slowdown_temperature: Reading<u32>,
    pub was_loaded: bool,
}

#[derive(Clone, Debug)]
pub struct Occupancy {
    pub compute_processes: Reading<usize>,
    pub graphics_processes: usize,
    pub used_mib: u64,
    /// In percent. A MIG slice has none.
    pub utilization: Option<u32>,
}

/// Counts since the driver was loaded.
#[derive(Clone, Debug)]
pub struct Counters {
    pub corrected_ecc: Reading<u64>,
    pub uncorrected_ecc: Reading<u64>,
    pub pcie_replays: Reading<u64>,
    pub nvlink_recoveries: Reading<u64>,
}

#[derive(Clone, Debug)]
pub struct Sample {
    /// Kernels ran for most of the time, or the GPU does not tell.
    pub is_working: bool,
    pub slowdowns: Reading<ThrottleReasons>,
    pub temperature: Reading<u32>,
    pub link: Reading<Link>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RetiredPages {
    pub count: usize,
    pub pending: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RemappedRows {
    pub count: u64,
    pub pending: bool,
    pub failed: bool,
}

/// A PCIe link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub generation: u32,
    pub width: u32,
}

impl fmt::Display for Link {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Gen{} x{}", self.generation, self.width)
    }
}
