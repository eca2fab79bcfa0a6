//! A mirror's credentials reach that mirror, and nothing else.

use std::fs;

use serde_json::json;

use crate::{
    mirror::{Mirror, Mood},
    support::{Ran, Workspace},
};

const SECRETS: [&str; 5] = ["hunter2", LOGIN, "sesame", "swordfish", "marmalade"];
/// `user:hunter2@`, as it is sent.
const LOGIN: &str = "dXNlcjpodW50ZXIyQA==";

fn with_secrets(mirror: &Mirror) -> String {
    let url = mirror.url.replace("//", "//user:hunter2%40@");
    url.replace("/mirror", "/get/sesame/mirror?key=swordfish")
}

/// Keeps all that the run prints in the workspace.
fn run(workspace: &Workspace, channel: &str, args: &[&str]) -> Ran {
    let mut command = workspace.command(&[args, &["-v", "--cache", "cache"]].concat());
    command.env("CUPROBE_CHANNEL", channel).env("API_TOKEN", "marmalade");
    let ran = Ran::from(command.output().unwrap());
    let before = fs::read_to_string(workspace.path("printed")).unwrap_or_default();
    workspace.write("printed", before + &ran.stdout + &ran.stderr);
    ran
}

#[track_caller]
fn assert_no_secret_in(workspace: &Workspace) {
    for entry in walkdir::WalkDir::new(workspace.path("")).into_iter().flatten() {
        let name = entry.path().to_str().unwrap();
        let bytes = if entry.file_type().is_file() { fs::read(name).unwrap() } else { Vec::new() };
        let bytes = [name.into(), zstd::decode_all(&*bytes).unwrap_or(bytes)].concat();
        for secret in SECRETS {
            assert!(memchr::memmem::find(&bytes, secret.as_bytes()).is_none(), "{secret}: {name}");
        }
    }
}

#[test]
fn no_secret_reaches_a_message_report_log_lock_bundle_or_the_cache() {
    let (mirror, workspace) = (Mirror::of_working_tools(), Workspace::with_small_matrix());
    let channel = with_secrets(&mirror);
    run(&workspace, "http://user:hunter2@[", &["run"]).exits(2);
    for mood in [Mood::Down, Mood::Corrupt] {
        mirror.set(mood);
        run(&workspace, &channel, &["run"]).exits(3);
    }
    mirror.set(Mood::Well);
    run(&workspace, &channel, &["build", "--bundle", "bundle"]).exits(0);
    workspace.write("broken.cu", "#error not yet\n");
    run(&workspace, &channel, &["run", "--probe", "broken.cu"]).exits(1);

    let lock = workspace.read("cuprobe.lock");
    workspace.write("cuprobe.lock", lock.replace("cuda-cccl-13.0.88-0", "cuda-cccl-13.0.88-gone"));
    run(&workspace, &channel, &["cache", "prune", "--steps"]).exits(0);
    fs::remove_dir_all(workspace.path("cache/toolchains/prefixes")).unwrap();
    assert!(run(&workspace, &channel, &["run"]).exits(3).stdout.contains("404"));

    for sent in [LOGIN, " /get/sesame/mirror/", "?key=swordfish "] {
        assert_eq!(mirror.requests(sent), mirror.requests("HTTP"), "{sent}");
    }
    assert_no_secret_in(&workspace);
}

#[test]
fn a_server_that_the_mirrors_index_leads_to_gets_no_secret() {
    let (mirror, other) = (Mirror::start(), Mirror::start_at("127.0.0.2"));
    let index = json!({
        "info": {"subdir": "noarch", "base_url": "", "shards_base_url": other.url},
        "shards": {"cuda-version": "00".repeat(32)},
    });
    let index = zstd::encode_all(&*rmp_serde::to_vec_named(&index).unwrap(), 1).unwrap();
    mirror.serve("repodata_shards.msgpack.zst", index);

    let workspace = Workspace::with_small_matrix();
    run(&workspace, &with_secrets(&mirror), &["run"]).exits(3);
    assert!(other.requests("") > 0, "{}", workspace.read("printed"));
    assert_eq!(SECRETS.map(|secret| other.requests(secret)), [0; SECRETS.len()]);
    assert_no_secret_in(&workspace);
}
