//! The ways in which a job can fail to deliver.

use std::fmt::Display;

use crate::cuda::status::{Cause, Problem, Stage};

pub struct Trouble {
    pub cause: &'static str,
    pub what: &'static str,
    fix: &'static str,
}

macro_rules! troubles {
    ($($name:ident $cause:literal $what:literal $fix:literal;)+) => {
        $(pub const $name: Trouble = Trouble { cause: $cause, what: $what, fix: $fix };)+

        #[cfg(test)]
        pub const ALL: &[Trouble] = &[$($name),+];
    };
}

troubles! {
    NODE_DOWN "node-down" "the node takes no jobs"
        "See `sinfo --list-reasons`, or leave it out with `-- --exclude=NODES`.";
    OTHER_CPU "other-cpu" "the node has another CPU architecture than this cuprobe"
        "Leave it out with `-- --exclude=NODES`, and submit to it from a machine of its kind.";
    CACHE_UNSEEN "cache-not-shared" "the node cannot see the cache, or cannot write to it"
        "Name a folder on a shared file system with --cache.";
    FOLDER_UNSEEN "folder-not-shared" "the node cannot see the work folder"
        "Work in a folder on a shared file system.";
    PROGRAM_UNSEEN "cuprobe-not-shared" "the node cannot see the cuprobe binary"
        "Start cuprobe from a shared file system.";
    REFUSED "job-refused" "Slurm refused the job"
        "Check --partition, --account, --time and the arguments after `--`.";
    WAITED "job-not-started" "the job waited too long, and was cancelled"
        "Raise --queue-timeout, or choose other nodes.";
    NODE_LOST "node-lost" "the node failed under the job"
        "See `sinfo --list-reasons`, and run again.";
    PREEMPTED "job-preempted" "the job was pre-empted"
        "Run again, or use a partition or QOS that is not pre-empted.";
    TIMED_OUT "job-timeout" "the job reached its time limit" "Raise --time.";
    STUCK "job-stuck" "the audit ran far too long, and was cancelled"
        "A GPU may hang its driver: see `nvidia-smi` and the kernel's log on the node.";
    OUT_OF_MEMORY "job-out-of-memory" "the job ran out of memory"
        "Ask for more, as in `-- --mem=16G`.";
    CANCELLED "job-cancelled" "the job was cancelled from outside" "Run again.";
    SILENT "slurm-silent" "Slurm stopped answering"
        "See `scontrol ping`, and cancel the jobs that are left.";
    NO_RESULTS "job-failed" "the job left no whole results"
        "Run the same command on that node without --slurm.";
    OTHER_RESULTS "job-differs" "the job's results do not fit the rest"
        "Give every node the same sources and compilers, and edit nothing during a run.";
    MISPLACED "job-misplaced" "Slurm ran the node's audit on another node"
        "Check the arguments after `--`, and the cluster's rules for submitting.";
    GPU_MISSING "gpu-missing" "a GPU that was asked for is not there"
        "Compare `nvidia-smi` on the node with its GRES in `scontrol show node`.";
    GRES_DIFFERS "gres-mismatch" "the node's GPUs are not those that its GRES promises"
        "Compare `nvidia-smi` on the node with gres.conf. A GPU may have fallen off the bus.";
}

impl Trouble {
    pub fn problem(&self) -> Problem {
        Problem::new(Stage::Run, Cause::named(self.cause), self.what).with_fix(self.fix)
    }

    pub fn because(&self, detail: impl Display) -> Problem {
        Problem { message: format!("{} ({detail})", self.what), ..self.problem() }
    }
}

/// What a job's last state and the exit status of `job.sh` say, where they say anything.
pub fn of_ending(state: &str, exit_status: Option<u32>) -> Option<Problem> {
    let trouble = match (state, exit_status) {
        ("NODE_FAIL" | "BOOT_FAIL", _) => NODE_LOST,
        ("PREEMPTED", _) => PREEMPTED,
        ("TIMEOUT" | "DEADLINE", _) => TIMED_OUT,
        ("OUT_OF_MEMORY", _) => OUT_OF_MEMORY,
        ("CANCELLED", _) => CANCELLED,
        (_, Some(81)) => OTHER_CPU,
        (_, Some(82)) => CACHE_UNSEEN,
        (_, Some(83)) => FOLDER_UNSEEN,
        (_, Some(84)) => PROGRAM_UNSEEN,
        _ => return None,
    };
    Some(trouble.problem())
}
