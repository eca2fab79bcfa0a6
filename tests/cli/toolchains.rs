//! Real toolchains, installed from the channel.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use cuprobe::{
    event::Events,
    toolchain::{
        HostSpec, Settings, Toolchain, Toolchains, ToolkitSpec, Wanted, shared_libraries::needed_by,
    },
};

use crate::{
    building::SMALL,
    mirror::{Mirror, Mood},
    support::{Ran, Workspace, commands_in, shared_cache},
};

pub fn settings(cache: PathBuf) -> Settings {
    let channel = std::env::var("CUPROBE_CHANNEL").ok();
    Settings { cache, lock_file: None, channel, update: false, locked: false, offline: false }
}

pub fn wanted(toolkit: &str, host: &str) -> Wanted {
    Wanted {
        toolkit: ToolkitSpec::parse(toolkit, Path::new("/")).unwrap(),
        host: HostSpec::parse(host, Path::new("/")).unwrap(),
        libraries: Vec::new(),
        clang_compiles_device_code: false,
        programs: &[],
    }
}

pub fn toolchains() -> Toolchains {
    Toolchains::open(settings(shared_cache()), Events::ignored()).unwrap()
}

pub async fn get(wanted: Wanted) -> Arc<Toolchain> {
    tokio::spawn(async move {
        let toolchains = toolchains();
        toolchains.prepare(std::slice::from_ref(&wanted)).await.unwrap();
        toolchains.get(&wanted).await.unwrap()
    })
    .await
    .unwrap()
}

#[track_caller]
fn succeeds(command: &mut Command) {
    let output = command.env_clear().env("PATH", "/usr/bin:/bin").output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
}

#[track_caller]
fn assert_holds(files: &[PathBuf], endings: &[&str]) {
    for ending in endings {
        assert!(
            files.iter().any(|it| it.to_string_lossy().ends_with(ending)),
            "{ending} in {files:#?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_version_is_installed_and_identified() {
    let (gcc, clang) = tokio::join!(get(wanted("12.4", "gcc-13")), get(wanted("13.0", "clang-18")));
    let toolkit = &gcc.toolkit;
    assert_eq!(toolkit.version.to_string(), "12.4.131");
    assert_eq!(
        (toolkit.host_limits.newest_gcc, toolkit.host_limits.newest_clang),
        (Some(13), Some(17))
    );
    assert_eq!((toolkit.archs[0].to_string(), toolkit.archs.len()), ("50".into(), 14));
    assert_holds(
        &toolkit.footprint.files,
        &[
            "/nvcc",
            "/nvcc.profile",
            "/cicc",
            "/cudafe++",
            "/ptxas",
            "/fatbinary",
            "/nvlink",
            ".bc",
            "/libnvvm.so",
            "/libstdc++.so.6",
        ],
    );
    assert_holds(
        &gcc.host.footprint.files,
        &["g++", "/cc1plus", "/as", "/ld", "/collect2", "/lto1", "/specs"],
    );
    assert_holds(
        &clang.host.footprint.files,
        &["/clang++", "-ld", ".cfg", "/libclang-cpp.so.18.1"],
    );
    for host in [&gcc.host, &clang.host] {
        let prefix = host.compiler.ancestors().nth(2).unwrap();
        assert!(host.footprint.files.iter().all(|file| file.starts_with(prefix)), "{host:#?}");
        assert_eq!(host.library_dirs, [prefix.join("lib")]);
        assert_eq!(Vec::from_iter(host.footprint.env.keys()), ["PATH"]);
    }
    assert_eq!((gcc.host.version.major(), clang.host.version.major()), (13, 18));
    assert_ne!(gcc.host.hash, clang.host.hash);
}

#[tokio::test(flavor = "multi_thread")]
async fn nvcc_in_the_classic_root_finds_the_wanted_libraries() {
    let libraries = ["nvrtc", "cuda", "m"].map(String::from).to_vec();
    let toolchain = get(Wanted { libraries, ..wanted("12.4", "gcc-11") }).await;
    let [nvrtc, stub] = &toolchain.libraries[..] else { panic!("{:?}", toolchain.libraries) };
    assert!(nvrtc.run_dirs[0].join("libnvrtc.so.12").exists());
    assert!(!nvrtc.include_dirs[0].join("cuda_runtime.h").exists());
    assert!(stub.link_dirs[0].join("libcuda.so").exists() && stub.run_dirs.is_empty());

    let workspace = Workspace::new();
    let source = "#include <cuda.h>\n#include <nvrtc.h>\nint main() { return nvrtcVersion(0, 0) + cuInit(0); }";
    succeeds(
        Command::new(toolchain.classic_root.join("bin/nvcc"))
            .arg("-ccbin")
            .args([&toolchain.host.compiler, &workspace.write("main.cu", source)])
            .args(["-lnvrtc", "-lcuda", "-o"])
            .arg(workspace.path("main")),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn clang_gets_what_it_needs_for_device_code() {
    let toolchain =
        get(Wanted { clang_compiles_device_code: true, ..wanted("12.4", "clang-18") }).await;
    assert_holds(&toolchain.host.footprint.files, &["/clang-linker-wrapper"]);
    assert_eq!(toolchain.host.hash, get(wanted("12.4", "clang-18")).await.host.hash);

    let workspace = Workspace::new();
    succeeds(
        Command::new(&toolchain.host.compiler)
            .arg(format!("--cuda-path={}", toolchain.classic_root.display()))
            .args(["-std=c++17", "--offload-arch=sm_80", "-fgpu-rdc", "--offload-new-driver"])
            .arg(
                workspace.write("main.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }"),
            )
            .arg(format!("-L{}/lib64", toolchain.classic_root.display()))
            .args(["-lcudart", "-o"])
            .arg(workspace.path("main")),
    );
}

#[tokio::test]
async fn what_is_installed_is_known_without_the_channel() {
    let installed = get(wanted("12.4", "gcc-13")).await;
    let offline = Settings { offline: true, ..settings(shared_cache()) };
    let toolchains = Toolchains::open(offline, Events::ignored()).unwrap();
    let (here, absent) = (wanted("12.4", "gcc-13"), wanted("12.4", "gcc-5"));
    assert_eq!(
        toolchains.toolkit_at_hand(&here.toolkit).await.unwrap().unwrap().hash,
        installed.toolkit.hash
    );
    let [download] = &toolchains.downloads(&[here, absent])[..] else { panic!("one is missing") };
    assert_eq!((&*download.name, download.is_estimate), ("gcc-5", true));
}

#[tokio::test]
async fn a_flavour_chooses_the_glibc_that_programs_need() {
    let workspace = Workspace::new();
    let source = "#include <iostream>\nstatic_assert(__GLIBC_MINOR__ == 39);\nint main() { std::cout << 1; }";
    let host = &get(wanted("12.4", "gcc-13+glibc-2.39")).await.host;
    let program = workspace.path("main");
    succeeds(
        Command::new(&host.compiler)
            .arg(workspace.write("main.cpp", source))
            .arg("-o")
            .arg(&program),
    );

    let needs = needed_by(&program, &host.library_dirs).unwrap();
    assert_eq!(
        (&*needs.machine, needs.glibc.unwrap().release()),
        (std::env::consts::ARCH, (2, 34))
    );
    let mut paths = Vec::from_iter(needs.libraries.into_iter().map(|library| library.path));
    paths.sort();
    assert_eq!(
        paths,
        ["libgcc_s.so.1", "libstdc++.so.6"].map(|name| host.library_dirs[0].join(name))
    );
    assert!(needed_by(&workspace.path("main.cpp"), &[]).is_err());
}

#[tokio::test]
async fn programs_are_installed_on_demand() {
    let (toolchains, toolkit) = (toolchains(), wanted("13.0", "gcc-13").toolkit);
    let mut programs = vec![toolchains.program("ninja").await.unwrap()];
    for name in ["cuobjdump", "compute-sanitizer"] {
        programs.push(toolchains.toolkit_program(&toolkit, name).await.unwrap());
    }
    for program in programs {
        succeeds(Command::new(program).arg("--version"));
    }
}

#[test]
fn the_guides_commands_work() {
    let (mirror, workspace) = (Mirror::of_working_tools(), Workspace::with_small_matrix());
    mirror.copy_to(&workspace, "srv/conda-forge");
    let mut commands = commands_in("docs/toolchains.md").into_iter();
    let mut next = |expected: &str| {
        let line = commands.next().unwrap();
        assert!(line.contains(expected), "{line}");
        let line = line.replace("https://mirror.example.com/conda-forge", &mirror.url);
        let mut shell = workspace.terminal(&line.replace("/srv/", "srv/"));
        shell.env("CUPROBE_CACHE", "cache").env("CUPROBE_CHANNEL", &mirror.url);
        Ran::from(shell.output().unwrap()).exits(0).stdout
    };
    let lock = || workspace.read("cuprobe.lock");
    let is_installed =
        || workspace.path("cache/toolchains/prefixes").read_dir().unwrap().count() > 0;
    let forget = || std::fs::remove_dir_all(workspace.path("cache/toolchains")).unwrap();

    assert!(next("cuprobe plan").contains("cuda-13.0"));
    next("cuprobe run");
    let first = lock();
    mirror.publish("cuda-cccl", "13.0.99", &[]);
    next("--locked");
    assert_eq!(lock(), first);
    next("--update");
    assert!(lock().contains("cuda-cccl-13.0.99"));

    next("cuprobe build");
    mirror.set(Mood::Down);
    next("--offline");

    mirror.set(Mood::Well);
    forget();
    next("--channel https://");
    mirror.set(Mood::Down);
    forget();
    workspace.write("cuprobe.lock", first);
    next("--channel /srv/");

    assert!(next("cuprobe detect").contains("Host compilers"));
    assert!(next("--format json").contains("\"toolkits\""));

    assert!(next("cuprobe cache").contains("is trimmed to 30 GB"));
    assert!(next("cuprobe cache prune").starts_with("Freed 0 B"));
    assert!(next("--max-size").starts_with("Freed 0 B"));
    assert!(!next("--steps").starts_with("Freed 0 B") && is_installed());
    next("--all");
    assert!(!is_installed() && commands.next().is_none());
}

#[test]
fn a_plain_probe_gets_the_headers_that_a_full_toolkit_would_have() {
    let workspace = Workspace::with_matrix(&format!("{SMALL}probes: traced.cu"));
    let source = "#include <cuda_profiler_api.h>\n # include \"nvtx3/nvToolsExt.h\"\n\
        #include <curand_kernel.h>\nint main() { nvtxMarkA(\"here\"); cudaProfilerStop(); }";
    workspace.write("traced.cu", source);
    workspace.build(&[]).all_built();
}
