//! The reader of GPU code, against cuobjdump and against damage.

use std::{collections::BTreeSet, fs};

use cuprobe::cuda::{
    arch::Code,
    fatbin::{self, Compression, Kernel},
};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};
use regex::Regex;

use crate::support::{Compilers, Workspace, fixture};

const NAMES: [&str; 3] =
    ["(anonymous namespace)::weigh(float*)", "gather<float>(float*, int)", "reverse(double*)"];

fn with_source(name: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write(name, fs::read(fixture("inspect/kernels.cu")).unwrap());
    workspace
}

fn kernels(workspace: &Workspace, file: &str) -> Vec<Kernel> {
    fatbin::kernels(&fs::read(workspace.path(file)).unwrap()).unwrap()
}

fn names(kernels: &[Kernel]) -> Vec<&str> {
    Vec::from_iter(kernels.iter().map(|kernel| &*kernel.name).collect::<BTreeSet<_>>())
}

/// Compares every entry, and the registers, stack and shared memory of every kernel.
#[track_caller]
fn assert_agrees_with_cuobjdump(workspace: &Workspace, file: &str) {
    let dump = Compilers::of("13.0", "gcc-11").cuobjdump(workspace, &format!("-res-usage {file}"));
    let entry = Regex::new(r"Fatbin (elf|ptx) code:\s+=+\s+arch = sm_(\w+)").unwrap();
    let usage =
        Regex::new(r"REG:([1-9]\d*) STACK:(\d+) SHARED:(\d+) LOCAL:0 .*CONSTANT\[0").unwrap();
    let kind = |word: &str| if word == "elf" { "sm" } else { "compute" };
    let theirs: Vec<String> =
        entry.captures_iter(&dump).map(|it| format!("{}_{}", kind(&it[1]), &it[2])).collect();
    let units = fatbin::units(&fs::read(workspace.path(file)).unwrap()).unwrap();
    let entries = units.iter().flat_map(|unit| &unit.entries);
    assert_eq!(entries.map(|entry| entry.code.to_string()).collect::<Vec<_>>(), theirs, "{file}");

    let mut theirs: Vec<[Option<u32>; 3]> = usage
        .captures_iter(&dump)
        .map(|it| it.extract().1.map(|number| number.parse().ok()))
        .collect();
    let kernels = kernels(workspace, file);
    let machine = kernels.iter().filter(|kernel| matches!(kernel.code, Code::Machine(_)));
    let mut ours: Vec<_> =
        machine.map(|it| [it.registers, it.spill_bytes, it.shared_bytes]).collect();
    theirs.sort();
    ours.sort();
    assert_eq!(ours, theirs, "{file}");
    assert_eq!(names(&kernels), NAMES, "{file}");
}

#[test]
fn programs_agree_with_cuobjdump() {
    for (toolkit, archs) in [
        (
            "12.4",
            "-gencode arch=compute_50,code=sm_50 -gencode arch=compute_90a,code=[sm_90a,compute_90a]",
        ),
        (
            "13.0",
            "-gencode arch=compute_100f,code=[sm_100f,compute_100f] -gencode arch=compute_120a,code=sm_120a",
        ),
    ] {
        let workspace = with_source("k.cu");
        Compilers::of(toolkit, "gcc-11").nvcc(&workspace, &format!("k.cu {archs} -o program"));
        assert_agrees_with_cuobjdump(&workspace, "program");

        let program = fs::read(workspace.path("program")).unwrap();
        let [stub, unit] = &fatbin::units(&program).unwrap()[..] else { panic!("not two units") };
        assert!(stub.is_stub && !unit.is_stub);
        assert_eq!(unit.name().as_deref(), Some("k.cu"));
        assert_eq!(unit.toolkit, toolkit.parse().ok());
        assert_eq!(fatbin::kernels(unit.bytes(&program)).unwrap(), kernels(&workspace, "program"));
    }
}

#[test]
fn every_way_to_pack_code_gives_the_same_kernels() {
    let (workspace, compilers) = (with_source("k.cu"), Compilers::of("13.0", "gcc-11"));
    compilers.nvcc(&workspace, "k.cu -arch=sm_90a -ptx");
    compilers.nvcc(&workspace, "k.ptx -arch=sm_90a -cubin");
    let bare = kernels(&workspace, "k.cubin");
    assert_eq!(bare[0].code.to_string(), "sm_90a");
    for (mode, compression) in [
        ("none", Compression::None),
        ("speed", Compression::Lz4),
        ("balance", Compression::Zstd),
        ("size", Compression::Zstd),
    ] {
        let flags = format!("-Xfatbin -compress-all --compress-mode={mode}");
        compilers.nvcc(
            &workspace,
            &format!("k.ptx -gencode arch=compute_90a,code=sm_90a -fatbin {flags}"),
        );
        let units = fatbin::units(&fs::read(workspace.path("k.fatbin")).unwrap()).unwrap();
        assert_eq!(units[0].entries[0].compression, compression);
        assert_eq!(kernels(&workspace, "k.fatbin"), bare, "{mode}");
        assert_agrees_with_cuobjdump(&workspace, "k.fatbin");
    }
}

#[test]
fn a_hash_follows_the_code_and_not_the_path() {
    let compilers = Compilers::of("12.4", "gcc-11");
    let build = |source: &str, flags: &str| {
        let workspace = with_source(source);
        compilers
            .nvcc(&workspace, &format!("{source} -arch=sm_80 -rdc=true -ptx -o k.ptx {flags}"));
        compilers.nvcc(&workspace, "k.ptx -arch=sm_80 -rdc=true -cubin");
        ["k.ptx", "k.cubin"].map(|file| kernels(&workspace, file))
    };
    let first = build("k.cu", "");
    assert_eq!(build("elsewhere/another_name.cu", ""), first);
    let changed = |flags| {
        let builds = build("k.cu", flags).into_iter().zip(&first);
        builds
            .map(|(new, old)| [0, 1, 2].map(|index| new[index].hash != old[index].hash))
            .collect::<Vec<_>>()
    };
    assert_eq!(changed("-DBIAS=2"), [[false, true, false]; 2], "only `gather` calls `pick`");
    assert!(changed("-DLAST_WEIGHT=5").iter().all(|kernels| kernels[0]), "`weigh` reads the table");
}

#[test]
fn what_clang_builds_is_read() {
    let (workspace, compilers) = (with_source("k.cu"), Compilers::of("12.4", "clang-18"));
    for (flags, file) in [("", "whole.o"), ("-fgpu-rdc --offload-new-driver", "offloaded.o")] {
        compilers
            .clang(&workspace, &format!("-O2 --cuda-gpu-arch=sm_80 -c k.cu -o {file} {flags}"));
        assert_eq!(names(&kernels(&workspace, file)), NAMES, "{file}");
    }
    assert_agrees_with_cuobjdump(&workspace, "whole.o");
}

#[test]
fn a_block_of_zeros_never_makes_a_unit_vanish() {
    let (workspace, compilers) = (with_source("k.cu"), Compilers::of("12.4", "gcc-11"));
    compilers.nvcc(&workspace, "k.cu -gencode arch=compute_80,code=sm_80 -c");
    let whole = fs::read(workspace.path("k.o")).unwrap();
    for size in [512, 4096] {
        for start in (0..whole.len()).step_by(512) {
            let mut damaged = whole.clone();
            damaged[start..whole.len().min(start + size)].fill(0);
            let has_unit = fatbin::units(&damaged).map(|it| it.iter().any(|unit| !unit.is_stub));
            assert!(has_unit.unwrap_or(true), "{size} zeros at byte {start}");
        }
    }
}

#[test]
fn damage_gives_an_error_or_an_answer_and_never_a_panic() {
    let (workspace, compilers) = (with_source("k.cu"), Compilers::of("12.4", "gcc-11"));
    compilers.nvcc(&workspace, "k.cu -arch=sm_80 -c --keep");
    compilers.nvcc(&workspace, "k.o -lib -o k.a");
    for file in ["k.o", "k.a", "k.fatbin", "k.sm_80.cubin", "k.ptx"] {
        let whole = fs::read(workspace.path(file)).unwrap();
        let config = Config {
            cases: 300,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let byte = prop_oneof![Just(0), Just(0xff), any::<u8>()];
        let damage = (prop::collection::vec((any::<Index>(), byte), 1..24), any::<Index>());
        let outcome = TestRunner::new(config).run(&damage, |(changes, cut)| {
            let mut damaged = whole.clone();
            for (place, byte) in changes {
                *place.get_mut(&mut damaged) = byte;
            }
            if fatbin::kernels(&damaged).is_ok() {
                let units = fatbin::units(&damaged).unwrap();
                prop_assert!(units.iter().all(|unit| !unit.bytes(&damaged).is_empty()));
            }
            // Text can end after any function, and nothing reads a cubin's program headers.
            let cut = cut.index(whole.len());
            let may_look_whole = file.ends_with("ptx") || file.ends_with("cubin") || cut == 8;
            prop_assert!(may_look_whole || fatbin::units(&&whole[..cut]).is_err(), "cut at {cut}");
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{file}: {error}"));
    }
}
