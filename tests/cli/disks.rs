//! Disks that are really full or read-only: mounts that only the test can see.

mod silent;

use std::{
    io::Read,
    process::{Child, Command, Stdio},
};

use cuprobe::cache::TOOLCHAINS;

use crate::{
    faults::{WRAPPED, set_trap, with_own_cache},
    mirror::Mirror,
    support::{Ran, Workspace, binary, shared_cache},
};

/// A workspace in a mount namespace of its own, which lasts until `holder`'s input is closed.
struct Machine {
    workspace: Workspace,
    holder: Child,
}

impl Machine {
    fn around(workspace: Workspace) -> Self {
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", "echo; read -r _"]);
        let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        holder.stdout.take().unwrap().read_exact(&mut [0]).expect("a mount namespace");
        Self { workspace, holder }
    }

    fn start(&self, command: &[&str]) -> Ran {
        let mut nsenter = Command::new("nsenter");
        nsenter.args(["--user", "--mount", "--preserve-credentials", "--target"]);
        nsenter.arg(self.holder.id().to_string()).args(["env", "-C"]).arg(self.workspace.path(""));
        Ran::from(nsenter.args(command).output().unwrap())
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        self.start(&["sh", "-ec", script]).exits(0).stdout
    }

    fn cuprobe(&self, args: &[&str], flags: &[&str]) -> Ran {
        self.start(&[&[binary().to_str().unwrap()], args, flags].concat())
    }

    fn run(&self, flags: &[&str]) -> Ran {
        self.cuprobe(&["run", "--out", "out", "--format", "json"], flags)
    }

    /// The one cell is an error that names the cause, also in the saved results.
    #[track_caller]
    fn ends_in_error(&self, flags: &[&str], cause: &str) {
        let cell = self.run(flags).exits(3).json()["cells"][0].take();
        let message = cell["problem"]["message"].as_str().unwrap();
        assert!(cell["status"] == "error" && message.contains(cause), "{cell:#}");
        assert!(self.workspace.read("out/results.json").contains(cause));
    }

    #[track_caller]
    fn builds(&self, flags: &[&str]) {
        assert_eq!(self.run(flags).exits(0).json()["cells"][0]["status"], "built");
    }

    /// Has the compiler do this to a folder of the workspace, once, before it goes to work.
    fn during_build(&self, script: &str, folder: &str) {
        let folder = self.workspace.path(folder);
        let script = format!("(cd {}; {script}; rm ../trap) 2>/dev/null", folder.display());
        set_trap(&self.workspace, &script);
    }
}

const FULL: &str = "No space left on device";
const READ_ONLY: &str = "Read-only file system";
const FILL: &str = "cat /dev/zero >filler";

#[test]
#[ignore = "needs a mount namespace"]
fn a_disk_that_fills_during_an_install_is_an_error_and_is_left_clean() {
    let mirror = Mirror::of_working_tools();
    mirror.publish_file("cuda-cccl", "13.0.88", &[], "include/large.h", &"x".repeat(4 << 20));
    let flags = ["--cache", "cache", "--channel", &mirror.url];
    // The first fills while a package is unpacked, and the second while its files are copied.
    for disk in ["cache/toolchains/packages", "cache/toolchains/prefixes"] {
        let machine = Machine::around(Workspace::with_small_matrix());
        machine.shell(&format!("mkdir -p {disk}; mount -t tmpfs -o size=1m small {disk}"));
        machine.ends_in_error(&flags, FULL);
        assert_eq!(machine.shell(&format!("find {disk} -name large.h")), "");
        machine.shell(&format!("mount -o remount,size=20m {disk}"));
        machine.builds(&flags);
    }
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_disk_that_fills_during_a_build_is_an_error_and_can_be_pruned() {
    let machine = Machine::around(with_own_cache("slow.cu"));
    let toolchains = shared_cache().join(TOOLCHAINS);
    machine.shell("mount -t tmpfs -o size=40m,nr_inodes=2000 small cache");
    machine.shell(&format!("ln -s {} cache", toolchains.display()));
    let use_up_inodes = "seq 2000 | sed s/^/filler/ | xargs touch";
    for filling in [FILL, use_up_inodes] {
        machine.during_build(filling, "cache");
        machine.ends_in_error(WRAPPED, FULL);
        assert_eq!(machine.shell("find cache/work -type f"), "");

        machine.shell(&format!("cd cache; {filling} || true"));
        machine.cuprobe(&["cache", "prune", "--steps"], &WRAPPED[..2]).exits(0);
        assert_eq!(machine.shell("find cache/steps-v1 -type f"), "");
        machine.shell("rm cache/filler*");
    }
    machine.builds(WRAPPED);
}

#[test]
#[ignore = "needs a mount namespace"]
fn results_that_do_not_fit_on_the_disk_are_printed_and_do_not_pass() {
    let machine = Machine::around(with_own_cache("slow.cu"));
    machine.shell("mkdir out; mount -t tmpfs -o size=2m small out");
    machine.during_build(FILL, "out");
    let ran = machine.run(WRAPPED).exits(3);
    assert!(ran.stderr.contains(FULL), "{}", ran.stderr);
    assert_eq!(ran.json()["cells"][0]["status"], "built");
    // What is on the disk is whole, and says that it is not the end.
    machine.cuprobe(&["report", "out"], &[]).exits(130);
    assert_eq!(machine.shell("find out -name '.tmp*'"), "");
}

#[test]
#[ignore = "needs a mount namespace"]
fn read_only_toolchains_serve_and_cannot_be_added_to() {
    let mirror = Mirror::of_working_tools();
    let flags = ["--cache", "cache", "--channel", &mirror.url];
    let machine = Machine::around(Workspace::with_small_matrix());
    let protect = "mkdir -p cache/toolchains; mount -o bind,ro cache/toolchains cache/toolchains";
    machine.shell(protect);
    machine.ends_in_error(&flags, READ_ONLY);

    machine.shell("umount cache/toolchains");
    machine.builds(&flags);
    machine.shell(protect);
    machine.builds(&[&flags[..], &["--archs", "90-real"]].concat());

    mirror.publish_gcc("14.1.0");
    let pin = ["build", "--host", "gcc-14", "--cache", "other", "--channel", &mirror.url];
    machine.workspace.cuprobe(&pin).exits(3);
    machine.ends_in_error(&[&flags[..], &["--host", "gcc-14"]].concat(), READ_ONLY);
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_cache_that_turns_read_only_is_an_error_and_can_still_be_looked_at() {
    let machine = Machine::around(with_own_cache("slow.cu"));
    machine.during_build("mount -o bind,ro . .", "cache");
    machine.ends_in_error(WRAPPED, READ_ONLY);

    let cache = &WRAPPED[..2];
    for refused in [&["run"][..], &["cache", "prune"]] {
        let said = machine.cuprobe(refused, cache).exits(3).stderr;
        assert!(said.contains(READ_ONLY) && said.contains("--cache"), "{said}");
    }
    machine.cuprobe(&["plan"], cache).exits(0);
    machine.cuprobe(&["cache"], cache).exits(0);

    machine.shell("umount cache");
    machine.builds(WRAPPED);
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_disk_that_fills_under_cmake_is_no_failure_of_the_project() {
    let machine = Machine::around(with_own_cache("{name: app, cmake: app}"));
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(app NONE)\n\
                 execute_process(COMMAND sh ${CMAKE_SOURCE_DIR}/fill.sh ERROR_QUIET)\n\
                 message(FATAL_ERROR \"a check failed\")\n";
    machine.workspace.write("app/CMakeLists.txt", lists);
    machine.shell("mount -t tmpfs -o size=40m,nr_inodes=2000 small cache");
    machine.shell(&format!("ln -s {} cache", shared_cache().join(TOOLCHAINS).display()));
    for filling in [FILL, "seq 2000 | xargs touch"] {
        machine.workspace.write("app/fill.sh", filling);
        machine.ends_in_error(&WRAPPED[..2], FULL);
    }
}
