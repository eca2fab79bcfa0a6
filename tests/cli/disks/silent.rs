//! A full disk is found out even when no tool reports it.

use super::{FILL, FULL, Machine};
use crate::{
    faults::{WRAPPED, set_trap, with_own_cache},
    support::shared_cache,
};

#[test]
#[ignore = "needs a mount namespace"]
fn a_compiler_that_fills_the_disk_and_fails_without_a_word_is_an_error() {
    let machine = Machine::around(with_own_cache("slow.cu"));
    let toolchains = shared_cache().join(cuprobe::cache::TOOLCHAINS);
    machine.shell("mount -t tmpfs -o size=40m small cache");
    machine.shell(&format!("ln -s {} cache", toolchains.display()));
    set_trap(&machine.workspace, &format!("{FILL} 2>/dev/null; exit 1"));
    machine.ends_in_error(WRAPPED, FULL);
}
