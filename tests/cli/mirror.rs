//! A mirror on loopback that serves tiny packages, and can misbehave.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Cursor, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use rattler_conda_types::Subdir;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Compilers, Workspace};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mood {
    #[default]
    Well,
    /// Hangs up on every request.
    Down,
    /// Pauses in the middle of each package.
    Slow(Duration),
    /// Serves other bytes than its index promises.
    Corrupt,
}

#[derive(Default)]
struct State {
    mood: Mood,
    index: Map<String, Value>,
    files: HashMap<String, (Vec<u8>, Vec<u8>)>,
    /// The head of each request.
    requests: Vec<String>,
}

pub struct Mirror {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Mirror {
    pub fn start() -> Self {
        Self::start_at("127.0.0.1")
    }

    pub fn start_at(loopback: &str) -> Self {
        let listener = TcpListener::bind((loopback, 0)).unwrap();
        let url = format!("http://{}/mirror", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || answer(stream, &state));
            }
        });
        Self { url, state }
    }

    /// Has CUDA 13.0 and gcc 13, as scripts that start the real ones: they install in no time.
    pub fn of_working_tools() -> Self {
        let (mirror, real) = (Self::start(), Compilers::of("13.0", "gcc-13").toolchain);
        mirror.publish_toolkit("13.0.88", "");
        mirror.publish_gcc("13.4.0");
        for (package, version, tool) in [
            ("cuda-nvcc-tools".to_owned(), "13.0.88", &real.toolkit.nvcc),
            (format!("gxx_impl_{}", platform()), "13.4.0", &real.host.compiler),
        ] {
            let path = format!("bin/{}", tool.file_name().unwrap().display());
            let script = format!("#!/bin/sh\nexec '{}' \"$@\"\n", tool.display());
            mirror.publish_file(&package, version, &[], &path, &script);
        }
        mirror
    }

    pub fn set(&self, mood: Mood) {
        self.state.lock().unwrap().mood = mood;
    }

    pub fn requests(&self, containing: &str) -> usize {
        self.state.lock().unwrap().requests.iter().filter(|head| head.contains(containing)).count()
    }

    /// Its one file, `bin/NAME`, holds its version.
    pub fn publish(&self, name: &str, version: &str, depends: &[&str]) {
        self.publish_file(name, version, depends, &format!("bin/{name}"), version);
    }

    pub fn publish_file(
        &self,
        name: &str,
        version: &str,
        depends: &[&str],
        path: &str,
        content: &str,
    ) {
        let mut record = json!({
            "name": name, "version": version, "build": "0", "build_number": 0,
            "depends": depends, "subdir": platform(),
        });
        let (good, bad) = (package(&record, path, content), package(&record, path, "tampered"));
        record["sha256"] = hex::encode(Sha256::digest(&good)).into();
        record["size"] = good.len().into();
        let file = format!("{name}-{version}-0.conda");
        let mut state = self.state.lock().unwrap();
        state.index.insert(file.clone(), record);
        state.files.insert(file, (good, bad));
    }

    pub fn serve(&self, file: &str, bytes: Vec<u8>) {
        self.state.lock().unwrap().files.insert(file.to_owned(), (bytes.clone(), bytes));
    }

    /// Writes the channel as a folder.
    pub fn copy_to(&self, workspace: &Workspace, folder: &str) {
        let state = self.state.lock().unwrap();
        for (file, (good, _)) in &state.files {
            workspace.write(&format!("{folder}/{}/{file}", platform()), good);
        }
        workspace.write(&format!("{folder}/{}/repodata.json", platform()), listing(&state.index));
        workspace.write(&format!("{folder}/noarch/repodata.json"), listing(&Map::new()));
    }

    /// Packages that can be pinned as a toolkit, and hold none.
    pub fn publish_toolkit(&self, version: &str, except: &str) {
        let release = version.rsplit_once('.').unwrap().0;
        self.publish("cuda-version", release, &[]);
        for part in ["nvcc-tools", "nvcc-impl", "cudart-dev", "cudart-static", "cccl"] {
            if part != except {
                self.publish(
                    &format!("cuda-{part}"),
                    version,
                    &[&format!("cuda-version {release}.*")],
                );
            }
        }
    }

    pub fn publish_gcc(&self, version: &str) {
        self.publish(&format!("gxx_impl_{}", platform()), version, &[]);
        self.publish(&format!("sysroot_{}", platform()), "2.28", &[]);
    }
}

fn platform() -> &'static str {
    Subdir::current().unwrap().as_str()
}

fn listing(index: &Map<String, Value>) -> String {
    json!({"packages": {}, "packages.conda": index}).to_string()
}

fn package(record: &Value, path: &str, content: &str) -> Vec<u8> {
    let paths = json!({"paths_version": 1, "paths": [
        {"_path": path, "path_type": "hardlink", "size_in_bytes": content.len()},
    ]});
    let info = [("info/index.json", record.to_string()), ("info/paths.json", paths.to_string())];
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, files) in
        [("info-x.tar.zst", &info[..]), ("pkg-x.tar.zst", &[(path, content.to_owned())])]
    {
        let mut tar = tar::Builder::new(Vec::new());
        for (path, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o755);
            tar.append_data(&mut header, path, content.as_bytes()).unwrap();
        }
        let stored = zip::write::SimpleFileOptions::default()
            .last_modified_time(zip::DateTime::default())
            .compression_method(zip::CompressionMethod::Stored);
        zip.start_file(name, stored).unwrap();
        zip.write_all(&zstd::encode_all(&tar.into_inner().unwrap()[..], 1).unwrap()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn answer(mut stream: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let path = head.split([' ', '?']).nth(1).unwrap_or_default();
    let file = path.rsplit('/').next().unwrap_or_default();
    let (mood, body) = {
        let mut state = state.lock().unwrap();
        state.requests.push(head.clone());
        let index = if path.contains("/noarch/") { Map::new() } else { state.index.clone() };
        let body = match (file, state.files.get(file)) {
            ("repodata.json", _) => Some(listing(&index).into()),
            (_, Some((_, bad))) if state.mood == Mood::Corrupt => Some(bad.clone()),
            (_, found) => found.map(|(good, _)| good.clone()),
        };
        (state.mood, body)
    };
    if mood == Mood::Down {
        return Ok(());
    }
    let echo = || format!("404 No {}", head.split(' ').nth(1).unwrap_or_default());
    let status = if body.is_some() { "200 OK".to_owned() } else { echo() };
    let body = body.unwrap_or_default();
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )?;
    if head.starts_with("GET") {
        let (first, second) = body.split_at(body.len() / 2);
        stream.write_all(first)?;
        if let (Mood::Slow(pause), true) = (mood, file.ends_with(".conda")) {
            thread::sleep(pause);
        }
        stream.write_all(second)?;
    }
    Ok(())
}
