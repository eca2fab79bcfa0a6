//! Linux, and other systems like it.

use std::{
    fs::Metadata,
    io,
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::ExitStatusExt,
    },
    path::Path,
    process::ExitStatus,
};

use futures::future::OptionFuture;
use nvml_wrapper::{Device, EventSet, bitmasks::event::EventTypes, error::NvmlError};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::signal::unix::{SignalKind, signal};

pub fn start_own_group(command: &mut std::process::Command) {
    std::os::unix::process::CommandExt::process_group(command, 0);
}

pub fn kill_group(leader: u32) {
    if let Some(leader) = i32::try_from(leader).ok().and_then(Pid::from_raw) {
        // It fails only when the group is gone already.
        let _ = kill_process_group(leader, Signal::KILL);
    }
}

pub fn kill_own_group() {
    let _ = rustix::process::kill_current_process_group(Signal::KILL);
}

pub type Stream = tokio::net::UnixStream;

pub struct Listener(tokio::net::UnixListener);

impl Listener {
    pub fn bind(socket: &Path) -> io::Result<Self> {
        tokio::net::UnixListener::bind(socket).map(Self)
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        self.0.accept().await.map(|(stream, _)| stream)
    }
}

pub fn connect(socket: &Path) -> io::Result<impl io::Read + io::Write + Send + use<>> {
    std::os::unix::net::UnixStream::connect(socket)
}

/// A temporary folder that no other user can enter.
pub fn private_folder_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    let owner_only = std::fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("cuprobe-").permissions(owner_only).tempdir_in(parent)
}

/// Sources may be read-only, and a build may write over them.
pub fn copy_as_writable(file: &Path, copy: &Path) -> io::Result<()> {
    std::fs::copy(file, copy)?;
    let mode = std::fs::metadata(copy)?.mode() | 0o600;
    std::fs::set_permissions(copy, std::fs::Permissions::from_mode(mode))
}

pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// The inode, and when it last changed in nanoseconds: no writer can set these back.
pub fn change_stamp(metadata: &Metadata) -> (u64, i64) {
    (metadata.ino(), metadata.ctime() * 1_000_000_000 + metadata.ctime_nsec())
}

pub fn is_disk_full(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|disk| {
        let lacks_room = disk.f_bavail.saturating_mul(disk.f_frsize) < 1 << 20;
        disk.f_blocks > 0 && lacks_room || disk.f_files > 0 && disk.f_favail < 16
    })
}

pub fn has_other_names(metadata: &Metadata) -> bool {
    metadata.nlink() > 1
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755))
}

pub const CUDA_DRIVER: &str = "libcuda.so.1";

/// The same for every user, as `TMPDIR` is not.
pub fn folder_for_all_users() -> std::path::PathBuf {
    "/tmp".into()
}

pub fn make_readable_by_all(file: &std::fs::File) -> io::Result<()> {
    file.set_permissions(std::fs::Permissions::from_mode(0o644))
}

pub fn node_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// `None` for a process that is gone, or lives in another container.
pub fn process_name(id: u32) -> Option<String> {
    std::fs::read_to_string(format!("/proc/{id}/comm")).ok()
}

/// The version of NVIDIA's kernel module, where that is loaded and a GPU's device file is here.
pub fn nvidia_module_version() -> Option<String> {
    let version = std::fs::read_to_string("/sys/module/nvidia/version").ok()?;
    Path::new("/dev/nvidiactl").exists().then(|| version.trim().to_owned())
}

pub fn is_in_persistent_mode(gpu: &Device) -> Result<bool, NvmlError> {
    gpu.is_in_persistent_mode()
}

pub fn listen_for_xids<'nvml>(gpu: &Device<'nvml>) -> Result<EventSet<'nvml>, NvmlError> {
    let events = gpu.nvml().create_event_set()?;
    gpu.register_events(EventTypes::CRITICAL_XID_ERROR, events).map_err(|it| it.error)
}

/// Starts listening at once; the future ends at Ctrl-C, SIGTERM or SIGHUP.
pub fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = (!ignores_hangups()).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(_) = OptionFuture::from(hangup.as_mut().map(|it| it.recv())) => {}
        }
    })
}

/// As it does under `nohup`.
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|it| u64::from_str_radix(it.trim(), 16).ok()).is_some_and(|it| it & 1 == 1)
}
