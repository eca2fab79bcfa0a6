//! Takes readings through NVML. No call here changes a GPU, and none needs root.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

use nvml_wrapper::{
    Device, EventSet,
    enum_wrappers::{
        device::{
            EccCounter, MemoryError, RetirementCause, TemperatureSensor, TemperatureThreshold,
        },
        nv_link::ErrorCounter,
    },
    enums::{device::SampleValue, event::XidError},
    error::NvmlError,
    structs::device::FieldId,
    sys_exports::field_id,
};

use super::readings::{
    Counters, Link, Occupancy, Reading, Readings, RemappedRows, RetiredPages, Sample, Unread,
};
use crate::{gpu, results::Gpu, system};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
/// Above `NVML_NVLINK_MAX_LINKS`. A link that does not exist is an invalid argument.
const MOST_NVLINKS: u32 = 64;
/// A GPU that keeps raising errors must not keep the audit from ending.
const MOST_XIDS: usize = 100;
/// NVML's number for an Xid that it does not know.
const UNKNOWN_XID: u64 = 999;

impl From<&NvmlError> for Unread {
    fn from(error: &NvmlError) -> Self {
        use NvmlError::*;
        let unavailable = |reason: &str| Self::Unavailable(reason.to_owned());
        match error {
            NotSupported | InvalidArg | VgpuEccNotSupported => {
                unavailable("this GPU does not report it")
            }
            NoPermission | OperatingSystem => unavailable("no permission to read it"),
            FunctionNotFound | FailedToLoadSymbol(_) => {
                unavailable("this driver does not report it")
            }
            LibraryNotFound | LibloadingError(_) => {
                unavailable("NVML (libnvidia-ml.so.1) is missing")
            }
            _ => Self::Fault(format!("NVML: {error}")),
        }
    }
}

pub struct Sensors {
    /// What CUDA runs on: a GPU or a MIG slice.
    own: Reading<Device<'static>>,
    /// The GPU that a slice is part of, which has the links, the clocks and the counters.
    parent: Option<Device<'static>>,
}

/// Samples a GPU until it is ended.
pub struct Watch {
    pub occupancy: Reading<Occupancy>,
    stop: mpsc::Sender<()>,
    sampler: JoinHandle<Readings>,
}

impl Watch {
    pub fn end(self) -> Readings {
        drop(self.stop);
        self.sampler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Sensors {
    pub fn of(gpu: &Gpu) -> Self {
        let open = |nvml: &'static nvml_wrapper::Nvml| {
            nvml.device_by_uuid(&*gpu.uuid).map_err(|error| Unread::from(&error))
        };
        let own = gpu::nvml().map_err(Unread::from).and_then(open);
        let slice = own.as_ref().ok().filter(|_| gpu.is_slice());
        Self { parent: slice.and_then(|slice| slice.mig_parent_device().ok()), own }
    }

    /// Asks the whole GPU.
    pub fn read<T>(
        &self,
        call: impl FnOnce(&Device<'static>) -> Result<T, NvmlError>,
    ) -> Reading<T> {
        let device = self.parent.as_ref().map_or(self.own.as_ref(), Ok).map_err(Unread::clone)?;
        call(device).map_err(|error| Unread::from(&error))
    }

    pub fn watch(self) -> Watch {
        let (occupancy, before, events) =
            (self.occupancy(), self.counters(), self.read(system::listen_for_xids));
        let (stop, stopped) = mpsc::channel();
        let known = occupancy.clone();
        let sampler = thread::spawn(move || {
            let mut during = Vec::new();
            while stopped.recv_timeout(SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                during.push(self.sample());
            }
            Readings {
                occupancy,
                before,
                during,
                after: self.counters(),
                xids: events.and_then(|events| xids(&events)),
                awaits_recovery: self.is_set(field_id::NVML_FI_DEV_GET_GPU_RECOVERY_ACTION),
                retired_pages: self.read(retired_pages),
                remapped_rows: self.read(remapped_rows),
                widest_link: self.widest_link(),
                active_nvlinks: self.active_nvlinks(),
                slowdown_temperature: self
                    .read(|gpu| gpu.temperature_threshold(TemperatureThreshold::Slowdown)),
                was_loaded: false,
            }
        });
        Watch { occupancy: known, stop, sampler }
    }

    pub fn widest_link(&self) -> Reading<Link> {
        if self.is_set(field_id::NVML_FI_DEV_C2C_LINK_GET_STATUS) {
            return Err(Unread::Unavailable("the GPU reaches its CPU over NVLink-C2C".to_owned()));
        }
        self.read(|gpu| {
            Ok(Link { generation: gpu.max_pcie_link_gen()?, width: gpu.max_pcie_link_width()? })
        })
    }

    pub fn active_nvlinks(&self) -> Reading<u32> {
        self.read(|gpu| Ok(active_nvlinks(gpu)?.len() as u32))
    }

    fn is_set(&self, id: u32) -> bool {
        self.read(|gpu| field(gpu, id)).is_ok_and(|value| value != 0)
    }

    /// A slice is asked itself: its neighbours' work is no hindrance.
    fn occupancy(&self) -> Reading<Occupancy> {
        let gpu = self.own.as_ref().map_err(Unread::clone)?;
        let processes = gpu.running_compute_processes().map_err(|error| Unread::from(&error));
        Ok(Occupancy {
            compute_processes: processes.map(|processes| processes.len()),
            graphics_processes: gpu.running_graphics_processes().map_or(0, |it| it.len()),
            used_mib: gpu.memory_info().map_or(0, |memory| memory.used >> 20),
            utilization: gpu.utilization_rates().ok().map(|rates| rates.gpu),
        })
    }

    fn counters(&self) -> Counters {
        let ecc = |kind| match self.read(Device::is_ecc_enabled) {
            Ok(mode) if !mode.currently_enabled => {
                Err(Unread::Unavailable("ECC is off".to_owned()))
            }
            _ => self.read(|gpu| gpu.total_ecc_errors(kind, EccCounter::Volatile)),
        };
        Counters {
            corrected_ecc: ecc(MemoryError::Corrected),
            uncorrected_ecc: ecc(MemoryError::Uncorrected),
            pcie_replays: self.read(Device::pcie_replay_counter).map(u64::from),
            nvlink_recoveries: self.read(|gpu| {
                let count =
                    |link| gpu.link_wrapper_for(link).error_counter(ErrorCounter::DlRecovery);
                active_nvlinks(gpu)?.into_iter().map(count).sum()
            }),
        }
    }

    fn sample(&self) -> Sample {
        let link = |gpu: &Device| {
            let generation = gpu.current_pcie_link_gen()?;
            Ok(Link { generation, width: gpu.current_pcie_link_width()? })
        };
        Sample {
            is_working: self.read(Device::utilization_rates).ok().is_none_or(|it| it.gpu >= 50),
            slowdowns: self.read(Device::current_throttle_reasons),
            temperature: self.read(|gpu| gpu.temperature(TemperatureSensor::Gpu)),
            link: self.read(link),
        }
    }
}

fn xids(events: &EventSet) -> Reading<Vec<u64>> {
    let mut xids = Vec::new();
    while xids.len() < MOST_XIDS {
        match events.wait(10).map(|event| event.event_data) {
            Ok(Some(XidError::Value(xid))) => xids.push(xid),
            Ok(_) => xids.push(UNKNOWN_XID),
            Err(NvmlError::Timeout) => break,
            Err(_) if !xids.is_empty() => break,
            Err(error) => return Err(Unread::from(&error)),
        }
    }
    Ok(xids)
}

fn active_nvlinks(gpu: &Device) -> Result<Vec<u32>, NvmlError> {
    let mut active = Vec::new();
    for link in 0..MOST_NVLINKS {
        match gpu.link_wrapper_for(link).is_active() {
            Ok(is_active) => active.extend(is_active.then_some(link)),
            Err(NvmlError::NotSupported | NvmlError::InvalidArg) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(active)
}

fn retired_pages(gpu: &Device) -> Result<RetiredPages, NvmlError> {
    let single = gpu.retired_pages(RetirementCause::MultipleSingleBitEccErrors)?;
    let double = gpu.retired_pages(RetirementCause::DoubleBitEccError)?;
    Ok(RetiredPages {
        count: single.len() + double.len(),
        pending: gpu.are_pages_pending_retired()?,
    })
}

fn remapped_rows(gpu: &Device) -> Result<RemappedRows, NvmlError> {
    Ok(RemappedRows {
        count: field(gpu, field_id::NVML_FI_DEV_REMAPPED_COR)?
            + field(gpu, field_id::NVML_FI_DEV_REMAPPED_UNC)?,
        pending: field(gpu, field_id::NVML_FI_DEV_REMAPPED_PENDING)? != 0,
        failed: field(gpu, field_id::NVML_FI_DEV_REMAPPED_FAILURE)? != 0,
    })
}

/// A field that each link has is that of link 0.
fn field(gpu: &Device, id: u32) -> Result<u64, NvmlError> {
    let sample = gpu.field_values_for(&[FieldId(id)])?.pop().ok_or(NvmlError::NoData)??;
    Ok(match sample.value? {
        SampleValue::U32(value) => value.into(),
        SampleValue::U64(value) => value,
        SampleValue::I64(value) => value as u64,
        SampleValue::F64(value) => value as u64,
    })
}
