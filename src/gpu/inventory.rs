//! The GPUs that this process may use, and those of them that a choice means.

use super::{
    GpuChoice,
    driver::{Absence, Driver, DriverError},
    monitor,
};
use crate::{
    cuda::{
        diagnosis::{Context, Known, diagnose},
        status::{Cause, Problem, Stage},
    },
    results::Gpu,
    system,
};

/// The GPUs that this process may use. An index is CUDA's, counted among the visible GPUs.
pub struct Inventory {
    pub gpus: Vec<Gpu>,
}

impl Inventory {
    /// Empty on a machine without an NVIDIA driver. A driver that does not work is a problem.
    pub fn take() -> Result<Self, Problem> {
        let visible = std::env::var("CUDA_VISIBLE_DEVICES").ok();
        let gpus = match Driver::start() {
            Ok(driver) => list(driver).map_err(|error| broken(error.to_string()))?,
            Err(Absence::Broken(error)) => return Err(broken(error.to_string())),
            Err(Absence::NoDevice) if visible.as_deref().is_some_and(hides_all) => Vec::new(),
            Err(Absence::NoDevice) => {
                let among = visible.map(|it| format!(" among CUDA_VISIBLE_DEVICES={it}"));
                let reason = monitor::nvml().err().map(|error| format!(": {error}"));
                let reason: String = among.into_iter().chain(reason).collect();
                return Err(broken(format!("the driver is installed and finds no GPU{reason}")));
            }
            Err(Absence::NotInstalled) => match system::nvidia_module_version() {
                None => Vec::new(),
                Some(version) => {
                    let library = system::CUDA_DRIVER;
                    return Err(broken(format!(
                        "NVIDIA's kernel module {version} is loaded, and {library} is missing or a stub"
                    )));
                }
            },
        };
        Ok(Self { gpus })
    }

    /// A GPU that was asked for and is missing is a problem.
    pub fn choose(&self, choice: &GpuChoice) -> Result<Vec<&Gpu>, Problem> {
        let mut chosen: Vec<&Gpu> = Vec::new();
        match choice {
            GpuChoice::None => {}
            GpuChoice::All if self.gpus.is_empty() => {
                return Err(self.missing("all GPUs were asked for"));
            }
            GpuChoice::All => chosen.extend(&self.gpus),
            GpuChoice::Auto => {
                for gpu in &self.gpus {
                    if chosen.iter().all(|other| other.model != gpu.model) {
                        chosen.push(gpu);
                    }
                }
            }
            GpuChoice::Named(names) => {
                for name in names {
                    let gpu = self.named(name)?;
                    if !chosen.contains(&gpu) {
                        chosen.push(gpu);
                    }
                }
            }
        }
        Ok(chosen)
    }

    fn named(&self, name: &str) -> Result<&Gpu, Problem> {
        let fits = |gpu: &&Gpu| gpu.index.to_string() == name || gpu.uuid.starts_with(name);
        match self.gpus.iter().filter(fits).collect::<Vec<_>>()[..] {
            [gpu] => Ok(gpu),
            [] => Err(self.missing(&format!("GPU `{name}` was asked for"))),
            _ => Err(self.missing(&format!("`{name}` begins the UUIDs of several GPUs"))),
        }
    }

    fn missing(&self, request: &str) -> Problem {
        let describe = |gpu: &Gpu| format!("{} ({}, {})", gpu.index, gpu.model, gpu.uuid);
        let visible: Vec<String> = self.gpus.iter().map(describe).collect();
        let visible = if visible.is_empty() { "no GPU".to_owned() } else { visible.join(", ") };
        Known::GpuMissing
            .problem(Stage::Load, format!("{request}, and CUDA sees {visible}"))
            .with_fix("Check `--gpu` and CUDA_VISIBLE_DEVICES, or build only with `--gpu none`.")
    }
}

/// As an empty `CUDA_VISIBLE_DEVICES` does, or `-1`. A scheduler's `0` promises a GPU.
fn hides_all(visible: &str) -> bool {
    !matches!(visible.split(',').next().map(str::parse), Some(Ok(GpuChoice::Named(_))))
}

fn list(driver: &'static Driver) -> Result<Vec<Gpu>, DriverError> {
    let version = monitor::nvml().ok().and_then(|nvml| nvml.sys_driver_version().ok());
    let version = version.or_else(system::nvidia_module_version).unwrap_or("unknown".to_owned());
    let mut gpus = Vec::new();
    for (index, device) in (0..).zip(driver.devices()?) {
        gpus.push(Gpu {
            uuid: device.uuid()?,
            index,
            model: device.name()?,
            arch: device.arch()?,
            memory_bytes: device.memory_bytes()?,
            node: system::node_name(),
            driver: version.clone(),
            cuda: driver.cuda()?,
        });
    }
    Ok(gpus)
}

fn broken(message: String) -> Problem {
    let known = diagnose(&message, &Context::default()).problem;
    if known.cause != Cause::UNKNOWN {
        return known;
    }
    Known::DriverBroken
        .problem(Stage::Load, message)
        .with_fix("See what `nvidia-smi` says, or build only with `--gpu none`.")
}
