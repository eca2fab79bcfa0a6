//! The system calls that differ between operating systems.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::{
    fs::Metadata,
    io,
    path::Path,
    time::{Duration, SystemTime},
};

pub use platform::*;

/// When a file really last changed, whatever date it was given.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(change_stamp(metadata).1.unsigned_abs())
}

/// Some file systems have no links, and most refuse one to another user's file.
pub fn link_or_copy(file: &Path, link: &Path) -> io::Result<()> {
    match std::fs::hard_link(file, link) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(_) => std::fs::copy(file, link).map(drop),
        linked => linked,
    }
}

/// Whether a program gets transparent huge pages by asking, and only then.
pub fn gives_huge_pages_on_request() -> bool {
    let policy = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    policy.is_ok_and(|policy| policy.contains("[madvise]"))
}

/// `None` where cuprobe itself does not run on glibc.
pub fn glibc_version() -> Option<&'static str> {
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    return None;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            fn gnu_get_libc_version() -> *const std::ffi::c_char;
        }
        // SAFETY: it takes nothing, and returns a string constant that ends in a zero byte.
        unsafe { std::ffi::CStr::from_ptr(gnu_get_libc_version()) }.to_str().ok()
    }
}
