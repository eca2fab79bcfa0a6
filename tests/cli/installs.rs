//! Pinning and installing, against a mirror that the test controls.

use std::{
    fs,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use cuprobe::{
    cache::MARKER,
    cuda::status::{Setback, Stage, Status},
    event::{Event, Events},
    toolchain::{Settings, SettingsError, Toolchains, ToolkitSpec, Wanted},
};

use crate::{
    mirror::{Mirror, Mood},
    support::{Ran, Workspace, fixture},
    toolchains::{settings, wanted},
};

struct Bench {
    mirror: Mirror,
    workspace: Workspace,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Bench {
    fn new() -> Self {
        let mirror = Mirror::start();
        mirror.publish("tiny", "1.0", &["helper"]);
        mirror.publish("helper", "1.0", &[]);
        mirror.publish_toolkit("12.4.99", "");
        mirror.publish_toolkit("12.10.1", "");
        mirror.publish_toolkit("12.11.1", "cudart-static");
        mirror.publish_gcc("13.4.0");
        Self { mirror, workspace: Workspace::new(), events: Arc::default() }
    }

    fn open(&self, change: impl FnOnce(&mut Settings)) -> Result<Toolchains, SettingsError> {
        let mut settings = Settings {
            channel: Some(self.mirror.url.clone()),
            lock_file: Some(self.workspace.path("cuprobe.lock")),
            ..settings(self.workspace.path("cache"))
        };
        change(&mut settings);
        let events = self.events.clone();
        Toolchains::open(settings, Events::to(move |event| events.lock().unwrap().push(event)))
    }

    /// The content of the installed program, which is its version.
    async fn tiny(&self, change: impl FnOnce(&mut Settings)) -> Result<String, Setback> {
        Ok(fs::read_to_string(self.open(change).unwrap().program("tiny").await?).unwrap())
    }

    async fn pin(
        &self,
        toolkit: &str,
        change: impl FnOnce(&mut Settings),
    ) -> Result<String, SettingsError> {
        self.open(change)?.prepare(&[wanted(toolkit, "gcc-13")]).await?;
        Ok(self.workspace.read("cuprobe.lock"))
    }

    fn told(&self) -> String {
        format!("{:?}", self.events.lock().unwrap())
    }
}

fn as_is(_: &mut Settings) {}

#[tokio::test]
async fn what_is_installed_needs_no_mirror_until_it_is_updated() {
    let bench = Bench::new();
    assert_eq!(bench.tiny(as_is).await.unwrap(), "1.0");
    bench.mirror.publish("tiny", "2.0", &[]);
    let requests = bench.mirror.requests("");
    assert_eq!(bench.tiny(as_is).await.unwrap(), "1.0");
    assert_eq!(bench.tiny(|it| it.offline = true).await.unwrap(), "1.0");
    assert_eq!(bench.mirror.requests(""), requests);
    assert_eq!(bench.tiny(|it| it.update = true).await.unwrap(), "2.0");
    assert_eq!(bench.tiny(as_is).await.unwrap(), "2.0");
}

#[tokio::test]
async fn offline_asks_the_mirror_nothing() {
    let bench = Bench::new();
    let setback = bench.tiny(|it| it.offline = true).await.unwrap_err();
    assert!(setback.problem.message.contains("--offline"), "{setback:?}");
    assert_eq!(bench.mirror.requests(""), 0);
}

#[tokio::test]
async fn a_slow_mirror_is_waited_for_and_progress_adds_up() {
    let bench = Bench::new();
    bench.mirror.set(Mood::Slow(Duration::from_millis(500)));
    assert_eq!(bench.tiny(as_is).await.unwrap(), "1.0");
    let (mut promised, mut fetched) = (0, 0);
    for event in bench.events.lock().unwrap().iter() {
        match event {
            Event::WillFetch { bytes } => promised += bytes,
            Event::Fetched { bytes } => fetched += bytes,
            _ => {}
        }
    }
    assert!(promised > 0 && promised == fetched, "{}", bench.told());
}

#[tokio::test]
async fn a_fault_of_the_mirror_is_an_error_that_the_next_run_gets_past() {
    for (mood, says) in [(Mood::Down, "cannot read the index"), (Mood::Corrupt, "hash mismatch")] {
        let bench = Bench::new();
        bench.mirror.set(mood);
        let Setback { status, problem } = bench.tiny(as_is).await.unwrap_err();
        assert_eq!(
            (status, problem.stage, problem.cause.name()),
            (Status::Error, Stage::Install, "download-failed")
        );
        assert!(problem.message.contains(says), "{problem:?}");
        bench.mirror.set(Mood::Well);
        assert_eq!(bench.tiny(as_is).await.unwrap(), "1.0");
    }
}

#[tokio::test]
async fn a_half_installed_or_moved_prefix_is_made_again() {
    let bench = Bench::new();
    let program = bench.open(as_is).unwrap().program("tiny").await.unwrap();
    let prefix = program.ancestors().nth(2).unwrap();
    for marker in [None, Some("{\"prefix\": \"/cut sh")] {
        // The package shares this file, and is cut short with it.
        fs::write(&program, "").unwrap();
        fs::remove_file(prefix.join(MARKER)).unwrap();
        marker.inspect(|text| fs::write(prefix.join(MARKER), text).unwrap());
        assert_eq!(bench.tiny(as_is).await.unwrap(), "1.0");
    }
    let moved = bench.workspace.path("moved");
    fs::rename(bench.workspace.path("cache"), &moved).unwrap();
    assert_eq!(bench.tiny(|it| (it.cache, it.offline) = (moved, true)).await.unwrap(), "1.0");
    assert_eq!(bench.told().matches("Installed").count(), 4);
}

#[tokio::test]
async fn a_prefix_that_lost_any_file_is_made_again_within_the_hour() {
    let bench = Bench::new();
    let program = bench.open(as_is).unwrap().program("tiny").await.unwrap();
    let (helper, prefix) = (program.with_file_name("helper"), program.ancestors().nth(2).unwrap());
    let wait_two_hours = || {
        let marker = fs::File::open(prefix.join(MARKER)).unwrap();
        marker.set_modified(SystemTime::now() - Duration::from_hours(2)).unwrap();
    };
    wait_two_hours();
    bench.tiny(as_is).await.unwrap();
    assert_eq!(bench.told().matches("Installed").count(), 1);

    fs::remove_file(&helper).unwrap();
    wait_two_hours();
    bench.tiny(|it| it.offline = true).await.unwrap();
    assert_eq!(fs::read_to_string(&helper).unwrap(), "1.0");

    // This cuts the package's file short too, so it has to be fetched.
    fs::write(&helper, "").unwrap();
    wait_two_hours();
    let setback = bench.tiny(|it| it.offline = true).await.unwrap_err();
    assert!(setback.problem.message.contains("--offline"), "{setback:?}");
    bench.tiny(as_is).await.unwrap();
    assert_eq!(fs::read_to_string(&helper).unwrap(), "1.0");
}

#[tokio::test(flavor = "multi_thread")]
async fn four_installers_fetch_and_install_once() {
    let bench = Arc::new(Bench::new());
    bench.mirror.set(Mood::Slow(Duration::from_millis(200)));
    let installers = [(); 4].map(|()| {
        let bench = bench.clone();
        tokio::spawn(async move { bench.tiny(as_is).await })
    });
    for installer in installers {
        assert_eq!(installer.await.unwrap().unwrap(), "1.0");
    }
    assert_eq!(bench.mirror.requests("tiny-1.0-0.conda"), 1);
    assert_eq!(bench.told().matches("Installed").count(), 1);
}

#[tokio::test]
async fn the_lock_is_obeyed_added_to_and_moved_only_by_update() {
    let bench = Bench::new();
    let first = bench.pin("12.4", as_is).await.unwrap();
    assert!(
        first.contains("cuda-nvcc-tools-12.4.99-0.conda") && !first.contains("http"),
        "{first}"
    );
    assert_eq!(bench.told().matches("NVIDIA's licence").count(), 1);

    bench.mirror.publish_toolkit("12.4.131", "");
    let as_an_editor_saves_it = format!("\u{feff}{}", first.replace('\n', "\r\n"));
    bench.workspace.write("cuprobe.lock", &as_an_editor_saves_it);
    let requests = bench.mirror.requests("");
    assert_eq!(bench.pin("12.4", as_is).await.unwrap(), as_an_editor_saves_it);
    assert_eq!(bench.pin("12.4", |it| it.locked = true).await.unwrap(), as_an_editor_saves_it);
    for unpinned in ["12.10", "latest"] {
        let refusal = bench.pin(unpinned, |it| it.locked = true).await.unwrap_err();
        assert!(refusal.0.contains(unpinned) && refusal.0.contains("--locked"), "{refusal}");
    }
    assert_eq!(bench.mirror.requests(""), requests);

    let both = bench.pin("12.10", as_is).await.unwrap();
    assert!(both.contains("12.4.99") && both.contains("12.10.1") && !both.contains("12.4.131"));
    let moved = bench.pin("12.4", |it| it.update = true).await.unwrap();
    assert!(moved.contains("12.4.131") && moved.contains("12.10.1") && !moved.contains("12.4.99"));
}

#[tokio::test]
async fn a_lock_of_format_1_opens_and_a_newer_or_damaged_one_is_refused() {
    let bench = Bench::new();
    let lock = fs::read_to_string(fixture("format-1/cuprobe.lock")).unwrap();
    bench.workspace.write("cuprobe.lock", &lock);
    let downloads = bench.open(as_is).unwrap().downloads(&[wanted("12.4", "gcc-13")]);
    assert_eq!(downloads.iter().all(|it| !it.is_estimate), cfg!(target_arch = "x86_64"));
    for (text, says) in [
        (r#"{"format": 2, "else": []}"#.to_owned(), "from a newer cuprobe"),
        (format!("<<<<<<< HEAD\n{lock}"), "line 1"),
        (
            lock.replace("\"cuda-cccl-", "\"../cuda-cccl-"),
            "`cuda-12.4` is not a list of conda-forge packages",
        ),
    ] {
        bench.workspace.write("cuprobe.lock", text);
        let refusal = bench.open(as_is).err().unwrap();
        assert!(refusal.0.contains(says), "{refusal}");
    }
}

#[tokio::test]
async fn a_series_names_its_gaps_on_every_run() {
    let bench = Bench::new();
    for mood in [Mood::Well, Mood::Down] {
        bench.mirror.set(mood);
        bench.events.lock().unwrap().clear();
        let toolchains = bench.open(as_is).unwrap();
        let series = toolchains.expand_toolkits(&ToolkitSpec::Series(12)).await.unwrap();
        assert_eq!(Vec::from_iter(series.iter().map(|(label, _)| label)), ["12.4", "12.10"]);
        let latest = toolchains.release(&ToolkitSpec::Latest).await.unwrap().unwrap();
        assert_eq!(latest.to_string(), "12.10");
        for gaps in
            ["12.3, 12.5, 12.6, 12.8, 12.9, 12.11, which", "12.10, and leaves out 12.11, 13.0"]
        {
            assert!(bench.told().contains(gaps), "{}", bench.told());
        }
    }
}

#[tokio::test]
async fn what_cannot_be_had_names_what_can() {
    let bench = Bench::new();
    let toolchains = bench.open(as_is).unwrap();
    let cases = [
        (wanted("11.8", "gcc-13"), "no cuda-version 11.8", "CUDA 12.4.99, 12.10.1."),
        (wanted("12.11", "gcc-13"), "no cuda-cudart-static", "CUDA 12.4.99, 12.10.1."),
        (wanted("14.x", "gcc-13"), "no CUDA 14.x", "CUDA 12.4.99, 12.10.1."),
    ];
    toolchains
        .prepare(&cases.iter().map(|case| case.0.clone()).collect::<Vec<Wanted>>())
        .await
        .unwrap();
    let mut setbacks = Vec::new();
    for (wanted, message, fix) in &cases {
        setbacks.push((toolchains.get(wanted).await.unwrap_err(), *message, *fix));
    }
    for (host, message, fix) in
        [("gcc-99", "gcc-99", "13.4.0"), ("gcc-13+glibc-2.5", "no sysroot", "2.28")]
    {
        setbacks.push((
            toolchains.host(&wanted("12.4", host).host, false).await.unwrap_err(),
            message,
            fix,
        ));
    }
    for (Setback { status, problem }, message, fix) in setbacks {
        assert_eq!((status, problem.stage), (Status::Error, Stage::Install));
        assert!(
            problem.message.contains(message) && problem.fix.as_ref().unwrap().contains(fix),
            "{problem:?}"
        );
    }
}

#[test]
fn a_silent_mirror_is_given_up_on() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let workspace = Workspace::new();
    let mut command =
        workspace.command(&["plan", "--cache", "cache", "--toolkit", "12.x", "--probe", "saxpy"]);
    command.env("CUPROBE_CHANNEL", format!("http://{}", silent.local_addr().unwrap()));
    let Ran { stdout, stderr, .. } =
        command.env("CUPROBE_HTTP_TIMEOUT", "1").output().unwrap().into();
    let said = stdout + &stderr;
    assert!(
        said.contains("cannot read the index from 127.0.0.1") && said.contains("timed out"),
        "{said}"
    );
    let refused = Ran::from(command.env("CUPROBE_HTTP_TIMEOUT", "2m").output().unwrap()).exits(2);
    assert!(refused.stderr.contains("`2m` is not a number of seconds"), "{}", refused.stderr);
}

#[tokio::test]
async fn a_character_that_the_tools_misread_in_the_caches_path_is_named_as_the_cause() {
    let bench = Bench::new();
    for (folder, says) in [
        ("my cache", "gcc-13 does not work under a path with a space"),
        ("50%", "gcc-13 does not work under a path with `%`"),
        ("12:30", "cuda-12.4 does not work under a path with `:`"),
        ("c$", "cuda-12.4 does not work under a path with `$`"),
    ] {
        let toolchains = bench.open(|it| it.cache = bench.workspace.path(folder)).unwrap();
        let Wanted { toolkit, host, .. } = wanted("12.4", "gcc-13");
        let said = format!(
            "{:?}",
            (toolchains.toolkit(&toolkit).await, toolchains.host(&host, false).await)
        );
        assert!(said.contains(says), "{said}");
    }
}

#[test]
fn a_lock_cannot_give_one_compiler_the_name_of_another() {
    let (mirror, workspace) = (Mirror::of_working_tools(), Workspace::with_small_matrix());
    let build = ["build", "--cache", "l'été", "--channel", &mirror.url, "--format", "json"];
    let build = |flags: &[&str]| workspace.cuprobe(&[&build, flags].concat());
    build(&[]).exits(0);
    let lock = workspace.read("cuprobe.lock");
    for (real, name, flag) in
        [("cuda-13.0", "cuda-12.4", "--toolkit"), ("gcc-13", "gcc-11", "--host")]
    {
        workspace.write("cuprobe.lock", lock.replace(real, name));
        let problem = build(&[flag, name]).exits(3).json()["cells"][0]["problem"].to_string();
        assert!(problem.contains(&format!("pinned as {name} hold version 13.")), "{problem}");
    }
}
