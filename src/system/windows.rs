//! Windows, where nothing is built yet. What only building needs is refused.

use std::{
    fs::{File, Metadata},
    io,
    os::windows::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
};

use nvml_wrapper::{Device, EventSet, error::NvmlError};

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "building on Windows is not supported yet"))
}

pub fn start_own_group(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub fn kill_group(leader: u32) {
    let mut taskkill = Command::new("taskkill");
    taskkill.args(["/F", "/T", "/PID", &leader.to_string()]);
    // It fails only when the process is gone already.
    let _ = taskkill.stdout(Stdio::null()).stderr(Stdio::null()).status();
}

pub fn kill_own_group() {
    kill_group(std::process::id());
}

pub type Stream = tokio::io::DuplexStream;

/// None can be made.
pub enum Listener {}

impl Listener {
    pub fn bind(_socket: &Path) -> io::Result<Self> {
        unsupported()
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        match *self {}
    }
}

pub fn connect(_socket: &Path) -> io::Result<File> {
    unsupported()
}

pub fn private_folder_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    tempfile::tempdir_in(parent)
}

pub fn copy_as_writable(file: &Path, copy: &Path) -> io::Result<()> {
    io::copy(&mut File::open(file)?, &mut File::create(copy)?).map(drop)
}

pub fn ending_signal(_status: ExitStatus) -> Option<i32> {
    None
}

/// When the file was made, and when it was last written in nanoseconds since 1970.
pub fn change_stamp(metadata: &Metadata) -> (u64, i64) {
    const TICKS_BEFORE_1970: i64 = 116_444_736_000_000_000;
    let ticks = metadata.last_write_time().cast_signed() - TICKS_BEFORE_1970;
    (metadata.creation_time(), ticks.saturating_mul(100))
}

/// The standard library cannot tell, which leaves it to a tool's own message.
pub fn is_disk_full(_folder: &Path) -> bool {
    false
}

/// The standard library cannot count links here, and a file that may be shared is left alone.
pub fn has_other_names(_metadata: &Metadata) -> bool {
    true
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    match link.parent().unwrap_or(link).join(target).is_dir() {
        true => std::os::windows::fs::symlink_dir(target, link),
        false => std::os::windows::fs::symlink_file(target, link),
    }
}

/// A file's name makes it a program.
pub fn make_executable(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub const CUDA_DRIVER: &str = "nvcuda.dll";

pub fn folder_for_all_users() -> PathBuf {
    std::env::var_os("ProgramData").map_or_else(std::env::temp_dir, PathBuf::from)
}

/// A file inherits that from the folder for all users.
pub fn make_readable_by_all(_file: &File) -> io::Result<()> {
    Ok(())
}

pub fn node_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}

pub fn process_name(_id: u32) -> Option<String> {
    None
}

/// There is no kernel module apart from the driver.
pub fn nvidia_module_version() -> Option<String> {
    None
}

pub fn is_in_persistent_mode(_gpu: &Device) -> Result<bool, NvmlError> {
    Err(NvmlError::NotSupported)
}

pub fn listen_for_xids<'nvml>(_gpu: &Device<'nvml>) -> Result<EventSet<'nvml>, NvmlError> {
    Err(NvmlError::NotSupported)
}

/// Starts listening at once; the future ends at Ctrl-C, or when the console is closed.
pub fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    let mut close = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = close.recv() => {}
        }
    })
}
