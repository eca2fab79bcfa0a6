//! Process groups and scratch folders, which end with their owner however that owner ends.

use std::{
    io::{self, Write},
    mem,
    path::Path,
    process::{Child, Command, Stdio},
    sync::{LazyLock, Mutex},
};

use tempfile::TempDir;

use crate::system;

fn start_reaper(scratch: Option<&Path>) -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", include_str!("reaper.sh"), "cuprobe-reaper"]).args(scratch);
    command.current_dir("/").env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    system::start_own_group(&mut command);
    command.spawn()
}

/// A new folder in `parent`. However this process ends, the folder goes, and so does every process
/// that was given a `TMPDIR` in it.
pub fn scratch_folder(parent: &Path) -> io::Result<TempDir> {
    let folder = system::private_folder_in(parent)?;
    // Its pipe stays open until this process ends.
    mem::forget(start_reaper(Some(folder.path())));
    Ok(folder)
}

fn tell_reaper(change: char, leader: u32) {
    static REAPER: LazyLock<Mutex<io::Result<Child>>> =
        LazyLock::new(|| Mutex::new(start_reaper(None)));
    if let Ok(Ok(Child { stdin: Some(pipe), .. })) = REAPER.lock().as_deref_mut() {
        // The reaper only backs up `Group::drop`, so work goes on without it.
        let _ = pipe.write_all(format!("{change} {leader}\n").as_bytes());
    }
}

pub struct Group(u32);

impl Group {
    pub fn led_by(leader: u32) -> Self {
        tell_reaper('+', leader);
        Self(leader)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        system::kill_group(self.0);
        tell_reaper('-', self.0);
    }
}
