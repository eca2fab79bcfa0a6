//! The flags of every command that installs toolchains.

use std::path::PathBuf;

use clap::Args;

use crate::toolchain::Settings;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Toolchains")]
pub struct ToolchainFlags {
    /// A mirror of conda-forge to install from: a URL or a folder
    #[arg(long, env = "CUPROBE_CHANNEL", hide_env_values = true, value_name = "URL")]
    channel: Option<String>,
    /// Move the pins in cuprobe.lock to the newest packages
    #[arg(long, conflicts_with_all = ["locked", "offline"])]
    update: bool,
    /// Stop if cuprobe.lock would have to change
    #[arg(long)]
    locked: bool,
    /// Use only the toolchains that the cache holds
    #[arg(long)]
    offline: bool,
}

impl ToolchainFlags {
    /// `lock_file` is `None` without a matrix file.
    pub fn settings(&self, cache: PathBuf, lock_file: Option<PathBuf>) -> Settings {
        let Self { update, locked, offline, .. } = *self;
        Settings { cache, lock_file, channel: self.channel.clone(), update, locked, offline }
    }
}
