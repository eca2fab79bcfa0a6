//! The one way to run a child: with a stated environment, a time limit, its own process group
//! and capped output. It knows nothing of CUDA.

mod capture;
mod group;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fmt, io,
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

pub use capture::Capture;
use group::Group;
pub use group::scratch_folder;
use tokio::process::{Child, ChildStderr, ChildStdout};

use crate::system;

pub type Environment = BTreeMap<String, String>;

/// A child that has yet to start. It inherits no environment variable, and gets `LC_ALL=C`.
pub struct Process(std::process::Command);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Process {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = std::process::Command::new(program);
        command.env_clear().env("LC_ALL", "C");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        system::start_own_group(&mut command);
        Self(command)
    }

    /// git, with the variables by which it finds the user's configuration, such as `safe.directory`.
    pub fn git(folder: &Path) -> Self {
        let passed = ["PATH", "HOME", "XDG_CONFIG_HOME"].into_iter();
        let env = passed.filter_map(|name| Some((name, std::env::var_os(name)?)));
        Self::new("git").env(env).folder(folder)
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    pub fn env(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.0.envs(variables);
        self
    }

    pub fn folder(mut self, folder: &Path) -> Self {
        self.0.current_dir(folder);
        self
    }

    /// Starts the child. Dropping the result kills it and all that it started.
    pub fn start(self) -> io::Result<Running> {
        let program = self.0.get_program().to_owned();
        let mut child = spawn(self.0.into()).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot start {}: {error}", program.display()))
        })?;
        Ok(Running {
            started: Instant::now(),
            group: child.id().map(Group::led_by),
            stdout: child.stdout.take().expect("piped in `new`"),
            stderr: child.stderr.take().expect("piped in `new`"),
            child,
        })
    }

    pub async fn run(self, limit: Duration) -> io::Result<Finished> {
        self.start()?.finish(limit).await
    }
}

/// Runs a command as a wrapper would: with our streams, process group and environment, less the
/// variable `hidden`.
pub fn in_our_place(command: &[OsString], hidden: &str) -> io::Result<Ending> {
    let (program, args) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    std::process::Command::new(program).args(args).env_remove(hidden).status().map(Ending::of)
}

/// A program that was just written is busy while a child that another thread is starting still
/// has its file open.
fn spawn(mut command: tokio::process::Command) -> io::Result<Child> {
    for _ in 0..100 {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(Duration::from_millis(10));
            }
            started => return started,
        }
    }
    command.spawn()
}

pub struct Running {
    started: Instant,
    group: Option<Group>,
    child: Child,
    stdout: ChildStdout,
    stderr: ChildStderr,
}

impl Running {
    /// Waits for the child for at most `limit`, then ends whatever is left of its group.
    pub async fn finish(self, limit: Duration) -> io::Result<Finished> {
        let mut stdout = Capture::default();
        let keep = |bytes: &[u8]| {
            stdout.push(bytes);
            None
        };
        let finished = self.follow(limit, keep).await?;
        Ok(Finished { stdout: stdout.into_text(), ..finished })
    }

    /// Like [`Running::finish`], but standard output goes to `listener` as it comes, and is not
    /// kept. A limit that `listener` returns replaces the one before, and counts from then.
    pub async fn follow(
        mut self,
        limit: Duration,
        mut listener: impl FnMut(&[u8]) -> Option<Duration>,
    ) -> io::Result<Finished> {
        let mut stderr = Capture::default();
        let (renew, mut limits) = tokio::sync::watch::channel(limit);
        let ending = {
            let reading_stdout = capture::read_all(&mut self.stdout, |bytes| {
                if let Some(limit) = listener(bytes) {
                    renew.send_replace(limit);
                }
            });
            let reading_stderr = capture::read_all(&mut self.stderr, |bytes| stderr.push(bytes));
            let reading =
                futures::future::maybe_done(futures::future::join(reading_stdout, reading_stderr));
            let waiting = async {
                loop {
                    let limit = *limits.borrow_and_update();
                    tokio::select! {
                        biased;
                        status = self.child.wait() => break status.map(Ending::of),
                        _ = limits.changed() => {}
                        () = tokio::time::sleep(limit) => break Ok(Ending::TimedOut(limit)),
                    }
                }
            };
            tokio::pin!(reading, waiting);
            let ending = tokio::select! {
                ending = &mut waiting => ending,
                () = &mut reading => waiting.await,
            };
            drop(self.group.take());
            // A descendant that left the group may hold the pipes open for ever.
            let _ = tokio::time::timeout(Duration::from_secs(2), reading).await;
            ending?
        };
        // A killed child holds its GPU until it is gone.
        let _ = tokio::time::timeout(Duration::from_secs(10), self.child.wait()).await;
        let elapsed = self.started.elapsed();
        Ok(Finished { ending, stdout: String::new(), stderr: stderr.into_text(), elapsed })
    }
}

impl Ending {
    fn of(status: std::process::ExitStatus) -> Self {
        match system::ending_signal(status) {
            Some(signal) => Self::Signal(signal),
            None => Self::Code(status.code().unwrap_or(-1)),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exited with status {code}"),
            Self::Signal(signal) => write!(formatter, "was ended by signal {signal}"),
            Self::TimedOut(limit) => write!(formatter, "did not end within {limit:?}"),
        }
    }
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Code(0)
    }

    pub fn log(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}
