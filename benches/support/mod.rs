//! What the benchmarks share.
#![allow(dead_code, reason = "no benchmark needs all of it")]

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use cuprobe::{
    cache::TOOLCHAINS,
    event::Events,
    results::statistics::Sorted,
    system,
    toolchain::{Settings, Toolchains},
};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// How long a command takes that must succeed.
pub fn seconds(command: &mut Command) -> Outcome<f64> {
    seconds_to_end(command, 0, "")
}

/// How long a command takes that must exit with this status, and print these words.
pub fn seconds_to_end(command: &mut Command, status: i32, words: &str) -> Outcome<f64> {
    let started = Instant::now();
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    let seconds = started.elapsed().as_secs_f64();
    let printed = [output.stderr, output.stdout].concat();
    let printed = String::from_utf8_lossy(&printed);
    if output.status.code() != Some(status) || !printed.contains(words) {
        eprintln!("{command:?}\n{printed:.4000}");
        return Err(format!("{}; wanted {status}, and the words `{words}`", output.status).into());
    }
    Ok(seconds)
}

pub fn median(values: &[f64]) -> f64 {
    Sorted::new(values.iter().copied()).quantile(0.5).unwrap_or(f64::NAN)
}

/// Makes a cache with no steps, whose toolchains are those of the tests.
pub fn share_toolchains(cache: &Path) -> Outcome<Toolchains> {
    let usual = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    let shared = env::var_os("CUPROBE_TEST_CACHE").map_or(usual, PathBuf::from);
    fs::create_dir_all(shared.join(TOOLCHAINS))?;
    fs::create_dir(cache)?;
    system::symlink(&shared.join(TOOLCHAINS).canonicalize()?, &cache.join(TOOLCHAINS))?;
    Ok(Toolchains::open(Settings { cache: shared, ..Settings::default() }, Events::ignored())?)
}
