//! A real Slurm on loopback: n1 has a GRES of one `alpha` GPU, n2 one of two GPUs and the feature
//! `v100`, and n3 none. The partition `cpu` holds n3 alone, and `urgent` pre-empts the others.

use std::{
    fs,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU8, Ordering},
    thread,
    time::{Duration, Instant},
};

use crate::support::{Ran, Workspace, fixture, stand_in_driver};

pub struct Cluster {
    /// `cluster.sh`, which stops everything when its input closes, also if the tests are killed.
    supervisor: Child,
    pub home: Workspace,
}

impl Cluster {
    pub fn start() -> Self {
        static STARTED: AtomicU8 = AtomicU8::new(0);
        let home = Workspace::new();
        stand_in_driver(&home.path(""), STARTED.fetch_add(1, Ordering::Relaxed));

        let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        let mut script = Command::new(fixture("slurm/cluster.sh"));
        script.args(ports.map(|port| port.to_string())).current_dir(home.path(""));
        script.env_clear().env("PATH", "/usr/bin:/bin").process_group(0);
        let cluster = Self { supervisor: script.stdin(Stdio::piped()).spawn().unwrap(), home };
        cluster.wait_until("three nodes are idle", || {
            cluster.home.path("ready").exists()
                && cluster.ask("sinfo -h -p all -o %D:%T").stdout == "3:idle\n"
        });
        let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
        for port in ports {
            let on_loopback = format!(" 0100007F:{port:04X} 00000000:0000 0A ");
            assert!(sockets.contains(&on_loopback), "{port} is not on 127.0.0.1:\n{sockets}");
        }
        cluster
    }

    /// Runs one of Slurm's commands.
    pub fn ask(&self, line: &str) -> Ran {
        let words: Vec<&str> = line.split(' ').collect();
        let mut command = Command::new(words[0]);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(self.home.path(""));
        Ran::from(
            command.args(&words[1..]).env("SLURM_CONF", self.configuration()).output().unwrap(),
        )
    }

    fn configuration(&self) -> PathBuf {
        self.home.path("slurm.conf")
    }

    /// cuprobe, with this cluster and its stand-in for a driver.
    pub fn command(&self, work: &Workspace, line: &str) -> Command {
        let mut command = work.command(&Vec::from_iter(line.split(' ')));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("SBATCH_")) {
            command.env_remove(name);
        }
        command.env("SLURM_CONF", self.configuration()).env("LD_LIBRARY_PATH", self.home.path(""));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn cuprobe(&self, work: &Workspace, line: &str) -> Ran {
        Ran::from(self.command(work, line).output().unwrap())
    }

    /// Each job on the node runs this first.
    pub fn hook(&self, node: &str, script: &str) {
        self.home.write(&format!("{node}.hook"), script);
    }

    /// Starts cuprobe, and returns once a job on the node hangs.
    pub fn start_and_hang(&self, work: &Workspace, line: &str, node: &str) -> Child {
        self.hook(node, "mv \"$0\" hanging; sleep 600");
        self.start_until(work, line, &self.home.path("hanging"))
    }

    /// Starts cuprobe, and returns once a job has made the file `sign`.
    pub fn start_until(&self, work: &Workspace, line: &str, sign: &Path) -> Child {
        let mut child = self.command(work, line).spawn().unwrap();
        self.wait_until("a job hangs", || sign.exists() || child.try_wait().unwrap().is_some());
        if fs::remove_file(sign).is_err() {
            let ran = Ran::from(child.wait_with_output().unwrap());
            panic!("cuprobe ended early:\n{}{}", ran.stdout, ran.stderr);
        }
        child
    }

    pub fn take_down(&self, node: &str) {
        self.ask(&format!("scontrol update nodename={node} state=down reason=smoke")).exits(0);
    }

    /// The jobs that wait or run.
    pub fn jobs(&self) -> String {
        self.ask("squeue -h -t pending,running").exits(0).stdout
    }

    #[track_caller]
    fn wait_until(&self, what: &str, mut is_so: impl FnMut() -> bool) {
        // The first job of a fresh cache comes after an install.
        let deadline = Instant::now() + Duration::from_secs(300);
        while !is_so() {
            let log = || fs::read_to_string(self.home.path("daemons.log")).unwrap_or_default();
            let is_dead = self.home.path("stopped").exists() || log().contains("fatal:");
            assert!(Instant::now() < deadline && !is_dead, "not so: {what}\n{}", log());
            thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.supervisor.wait().unwrap();
    }
}
