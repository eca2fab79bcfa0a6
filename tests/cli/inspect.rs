//! `cuprobe inspect`, on what nvcc builds.

use std::{fs, io::Write, sync::LazyLock};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::support::{Compilers, Ran, Workspace, commands_in, fixture, repository};

/// `kernels.cu` has sm_80 and compute_80, and `hopper.cu` has sm_90a with debug code.
static BUILT: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
    let workspace = Workspace::new();
    for source in ["kernels.cu", "hopper.cu"] {
        fs::copy(fixture("inspect").join(source), workspace.path(source)).unwrap();
    }
    let (old, new) = (Compilers::of("12.4", "gcc-11"), Compilers::of("13.0", "gcc-11"));
    for flags in [
        "-c kernels.cu -arch=sm_80 -Xcompiler -fPIC",
        "-c hopper.cu -gencode arch=compute_90a,code=sm_90a -G -Xcompiler -fPIC",
        "kernels.o -arch=sm_52 -o program",
        "kernels.o hopper.o -shared -o mixed.so",
        "kernels.o hopper.o -shared -Xlinker -s -o stripped.so",
        "kernels.o hopper.o -lib -o mixed.a",
        "kernels.cu -rdc=true -arch=sm_80 -o relocatable",
        "kernels.cu -rdc=true -arch=compute_80 -o only_ptx",
        "-dc kernels.cu -gencode arch=compute_80,code=sm_80 -o narrow.o",
        "-dc hopper.cu -arch=sm_90 -o wide.o",
        "wide.o narrow.o -arch=sm_90 -o half_linked",
    ] {
        old.nvcc(&workspace, flags);
    }
    new.nvcc(&workspace, "hopper.cu -arch=sm_90 -cubin -o cuda13.cubin");
    let files = [
        "program",
        "mixed.so",
        "stripped.so",
        "mixed.a",
        "relocatable",
        "only_ptx",
        "half_linked",
        "kernels.o",
        "cuda13.cubin",
    ];
    files.map(|name| (name, fs::read(workspace.path(name)).unwrap())).to_vec()
});

fn built(name: &str) -> &'static [u8] {
    &BUILT.iter().find(|(known, _)| *known == name).unwrap().1
}

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    for (name, bytes) in BUILT.iter() {
        workspace.write(name, bytes);
    }
    workspace
}

fn inspect(workspace: &Workspace, args: &str) -> Ran {
    workspace.cuprobe(&["inspect"].into_iter().chain(args.split(' ')).collect::<Vec<_>>())
}

fn wheel(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut wheel = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        wheel.start_file(*name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        wheel.write_all(bytes).unwrap();
    }
    wheel.finish().unwrap().into_inner()
}

fn on_gpu<'a>(report: &'a Value, gpu: &str) -> &'a Value {
    report["files"][0]["gpus"].as_array().unwrap().iter().find(|it| it["gpu"] == gpu).unwrap()
}

#[test]
fn json_has_the_digest_the_code_and_each_gpu() {
    let report = inspect(&workspace(), "program --format json").exits(0).json();
    let file = &report["files"][0];
    assert_eq!(file["path"], "program");
    assert_eq!(file["sha256"], hex::encode(Sha256::digest(built("program"))));
    assert_eq!(file["code"], json!(["sm_80", "compute_80"]), "the stub's sm_52 is left out");
    assert_eq!(file["debug"], false);
    assert_eq!(on_gpu(&report, "sm_52")["missing"], json!(["kernels.cu"]));
    assert_eq!(on_gpu(&report, "sm_86")["runs"], "native");
    assert_eq!(on_gpu(&report, "sm_90")["runs"], "jit");
    assert_eq!(on_gpu(&report, "sm_90")["driver"], json!({"branch": 550, "cuda": "12.4"}));
}

#[test]
fn the_gate_holds_only_where_every_unit_runs() {
    let workspace = workspace();
    for (args, exit) in [
        ("program --covers sm_80,sm_86,sm_89", 0),
        ("program --covers sm_80 --covers sm_75", 1),
        ("program --covers sm_52", 1),
        ("program --covers sm_90", 1),
        ("program --covers sm_90 --driver 550.54.15", 0),
        ("program --covers sm_90 --driver 12.4", 0),
        ("program --covers sm_90 --driver 535.104", 1),
        ("program --covers sm_120 --driver 550", 1),
        ("cuda13.cubin --covers sm_90 --driver 580.65", 0),
        ("cuda13.cubin --covers sm_90 --driver 575", 1),
        ("relocatable --covers sm_86", 0),
        ("relocatable --covers sm_90", 1),
        ("relocatable --covers sm_90 --driver 550", 0),
        ("only_ptx --covers sm_80", 1),
        ("only_ptx --covers sm_80 --driver 550", 0),
        ("half_linked --covers sm_90", 1),
        ("half_linked --covers sm_90 --ignore kernels.cu", 0),
        ("half_linked program --covers sm_80 --ignore hopper", 1),
        ("program only_ptx --covers sm_80", 1),
        ("program cuda13.cubin --covers sm_80", 1),
        ("mixed.so --covers sm_80", 1),
        ("mixed.so --covers sm_80 --ignore hopper.cu", 0),
        ("mixed.so --covers sm_80 --ignore sm_90a", 0),
        ("mixed.so --covers sm_80 --ignore kernels", 1),
        ("mixed.so --covers sm_80 --ignore *", 1),
        ("mixed.a --covers sm_80 --ignore hopper.o", 0),
        ("stripped.so --covers sm_90 --ignore gather", 0),
        ("program --covers sm_99", 2),
        ("program --covers sm_90 --driver 58.65", 2),
    ] {
        let ran = inspect(&workspace, args);
        assert_eq!(ran.code, exit, "{args}\n{}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn what_binutils_add_or_strip_on_purpose_is_no_damage() {
    let workspace = workspace();
    for program in ["relocatable", "only_ptx"] {
        workspace.type_in(&format!("objcopy --remove-section __nv_relfatbin {program}")).exits(0);
    }
    workspace.type_in("ar rc --record-libdeps=-lm noted.a kernels.o").exits(0);
    inspect(&workspace, "relocatable noted.a --covers sm_80").exits(0);
    inspect(&workspace, "relocatable --covers sm_90 --driver 550").exits(1);
    inspect(&workspace, "only_ptx --covers sm_80 --driver 550").exits(2);
}

#[test]
fn no_gpu_code_is_no_pass() {
    let workspace = workspace();
    workspace.write("empty/README", "nothing");
    workspace.write("pure.whl", wheel(&[("pure/__init__.py", b"")]));
    fs::copy("/bin/sh", workspace.path("sh")).unwrap();
    assert!(inspect(&workspace, "sh").exits(0).stdout.contains("no GPU code"));
    for paths in ["sh", "empty", "pure.whl", "pure.whl program"] {
        let ran = inspect(&workspace, &format!("{paths} --covers sm_80")).exits(1);
        assert!(ran.stdout.contains("no GPU code"), "{}", ran.stdout);
    }
}

#[test]
fn wheels_and_folders_are_searched() {
    let workspace = Workspace::new();
    let members = [("pkg/__init__.py", &b"import os"[..]), ("pkg/_C.so", built("mixed.so"))];
    workspace.write("dist/pkg.whl", wheel(&members));
    workspace.write("dist/lib/libk.so.1", built("program"));
    workspace.write("dist/lib/libc.so", "GROUP ( libc.so.6 )");
    cuprobe::system::symlink("libk.so.1".as_ref(), &workspace.path("dist/lib/libk.so.1.0"))
        .unwrap();
    let report = inspect(&workspace, "dist --covers sm_80 --format json").exits(1).json();
    let paths: Vec<&Value> =
        report["files"].as_array().unwrap().iter().map(|it| &it["path"]).collect();
    assert_eq!(paths, ["dist/lib/libk.so.1", "dist/pkg.whl"]);
    assert_eq!(report["gate"]["failures"][0]["units"], json!(["pkg/_C.so:hopper.cu"]));
    inspect(&workspace, "dist --covers sm_80 --ignore _C.so").exits(0);
}

const GZIP: &[u8] = b"\x1f\x8b\x08\0";

/// With zeros from the first place that holds `sign`.
fn zeroed(binary: &[u8], sign: &[u8], length: usize) -> Vec<u8> {
    let (start, mut binary) = (memchr::memmem::find(binary, sign).unwrap(), binary.to_vec());
    binary[start..start + length].fill(0);
    binary
}

fn without_code(object: &[u8]) -> Vec<u8> {
    let fatbin = cuprobe::cuda::fatbin::units(&object).unwrap()[0].bytes(object);
    zeroed(object, fatbin, fatbin.len())
}

/// The PTX comes last, and is not opened for the table.
fn without_ptx(object: &[u8]) -> Vec<u8> {
    let fatbin = cuprobe::cuda::fatbin::units(&object).unwrap()[0].bytes(object);
    zeroed(object, &fatbin[fatbin.len() - 256..], 256)
}

#[test]
fn a_packed_file_is_passed_over_only_without_a_gate_or_by_a_pattern() {
    let workspace = Workspace::new();
    workspace.write("dist/app", built("program"));
    workspace.write("dist/source.tar.gz", GZIP);
    inspect(&workspace, "dist").exits(0);
    let said = inspect(&workspace, "dist --covers sm_80 --ignore *.tar.gz").exits(0).stdout;
    assert!(!said.contains("matches no unit"), "{said}");
}

#[test]
fn the_page_s_commands_do_what_it_says() {
    let workspace = workspace();
    workspace.write("dist/pkg.whl", wheel(&[("pkg/_C.so", built("mixed.so"))]));
    let commands = commands_in("docs/inspect.md");
    assert!(!commands.is_empty());
    for line in commands {
        assert!(workspace.type_in(&line).exits(0).stdout.contains("Covered: "), "{line}");
    }
    let page = fs::read_to_string(repository().join("docs/inspect.md")).unwrap();
    let session = page.split_once("```console\n$ ").unwrap().1.split_once("```").unwrap().0;
    let (line, shown) = session.split_once('\n').unwrap();
    assert_eq!(workspace.type_in(line).exits(1).stdout, shown);
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_fails_the_gate() {
    let workspace = workspace();
    let half = |bytes: &[u8]| bytes[..bytes.len() / 2].to_vec();
    let whole_wheel = wheel(&[("_C.so", built("program"))]);
    for (path, bytes, cause) in [
        ("notes.txt", b"hello".to_vec(), "not a program"),
        ("folder/empty.so", Vec::new(), "not a program"),
        ("cut/libk.so", half(built("program")), "truncated"),
        ("cut.a", half(built("mixed.a")), "truncated"),
        ("cut.whl", half(&whole_wheel), "truncated"),
        ("inner.whl", wheel(&[("_C.so", &half(built("program")))]), "_C.so: truncated"),
        ("zeroed/libk.so", [&[0; 64][..], b"INPUT"].concat(), "not a program"),
        ("ptx/k.ptx", b"version https://git-lfs".to_vec(), "not a program"),
        ("member.a", zeroed(built("mixed.a"), b"\x7fELF", 4), "kernels.o: not a program"),
        ("lost.so", zeroed(built("mixed.so"), b"\0.nv_fatbin\0", 12), "has no name"),
        ("hollow.o", without_code(built("kernels.o")), "registers 1 fatbins, and holds 0"),
        ("ptx.o", without_ptx(built("kernels.o")), "compute_80 code at byte"),
        ("packed/libs.tar.gz", GZIP.to_vec(), "gzip files are not opened"),
        ("a.conda", wheel(&[("pkg.tar.zst", &zstd::encode_all(&b"x"[..], 1).unwrap())]), "zstd"),
        ("deep.whl", wheel(&[("a.zip", &wheel(&[("b.zip", &whole_wheel)]))]), "too deep"),
    ] {
        workspace.write(path, bytes);
        let named = path.split('/').next().unwrap();
        let ran =
            inspect(&workspace, &format!("program {named} --covers sm_80 --format json")).exits(2);
        assert!(ran.stderr.contains(path) && ran.stderr.contains(cause), "{}", ran.stderr);
        assert_eq!(ran.json()["gate"]["holds"], false);
    }
    assert!(inspect(&workspace, "absent.so").exits(2).stderr.contains("absent.so: No such file"));
}

#[test]
fn a_wheel_that_claims_to_unpack_to_gigabytes_is_refused() {
    let mut bomb = wheel(&[("_C.so", built("cuda13.cubin"))]);
    for (magic, size_field) in [(b"PK\x03\x04", 22), (b"PK\x01\x02", 24)] {
        let header = bomb.windows(4).position(|bytes| bytes == magic).unwrap();
        bomb[header + size_field..][..4].copy_from_slice(&4_000_000_000_u32.to_le_bytes());
    }
    let workspace = Workspace::new();
    workspace.write("bomb.whl", bomb);
    assert!(inspect(&workspace, "bomb.whl").exits(2).stderr.contains("unpacks to far more"));
}
