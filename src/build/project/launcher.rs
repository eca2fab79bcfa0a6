//! Carries a build system's compiler calls to the running cuprobe, which does each through the
//! graph, or else lends the caller one of the `-j` places to do it in.

use std::{
    env,
    ffi::OsString,
    io::{self, BufRead, Read, Write},
    path::Path,
    sync::{Arc, LazyLock, OnceLock},
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    task::JoinSet,
};

use super::call::Call;
use crate::{
    build::{graph::Fault, tools::Tools},
    event::Event,
    process::{self, Ending, Environment},
    system,
};

const SOCKET: &str = "CUPROBE_SOCKET";
const PROGRAM: &str = "CUPROBE_PROGRAM";

#[derive(Serialize, Deserialize)]
enum Reply {
    Done { log: String },
    DoItYourself,
    Fault,
}

/// The caller's side. It gives how the command ended, and what is left to print of its log.
pub fn launch(command: &[OsString]) -> io::Result<(Ending, String)> {
    let as_it_is = || Ok((process::in_our_place(command, SOCKET)?, String::new()));
    let Some((socket, call)) = env::var_os(SOCKET).zip(this_call(command)) else {
        return as_it_is();
    };
    let mut stream = system::connect(Path::new(&socket))?;
    stream.write_all(&line(&call)?)?;
    let mut reply = String::new();
    io::BufReader::new(&mut stream).read_line(&mut reply)?;
    match serde_json::from_str(&reply)? {
        Reply::Done { log } => Ok((Ending::Code(0), log)),
        Reply::Fault => Ok((Ending::Code(1), String::new())),
        Reply::DoItYourself => {
            // Ninja gives each command a process group, which an interrupted run cannot reach.
            std::thread::spawn(move || {
                let _ = stream.read(&mut [0]);
                system::kill_own_group();
            });
            as_it_is()
        }
    }
}

fn this_call(command: &[OsString]) -> Option<Call> {
    let text = |it: OsString| it.into_string().ok();
    let (program, args) = command.split_first()?;
    Some(Call {
        program: text(program.clone())?,
        args: args.iter().cloned().map(text).collect::<Option<_>>()?,
        folder: text(env::current_dir().ok()?.into())?,
        env: env::vars_os()
            .map(|(name, value)| text(name).zip(text(value)))
            .collect::<Option<_>>()?,
    })
}

fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec(message)?, vec![b'\n']].concat())
}

/// Answers the calls of one cell's build, until it is dropped.
pub struct Server {
    /// What leads the launcher here.
    pub env: Environment,
    /// The first that kept a call from a verdict.
    pub fault: Arc<OnceLock<Fault>>,
    _listening: JoinSet<()>,
    _folder: TempDir,
}

impl Server {
    pub fn start(tools: Arc<Tools>) -> io::Result<Self> {
        // A socket's path is too short to lie in the cache.
        static SOCKETS: LazyLock<io::Result<TempDir>> =
            LazyLock::new(|| process::scratch_folder(&system::folder_for_all_users()));
        let sockets = SOCKETS.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
        let folder = tempfile::tempdir_in(sockets)?;
        let socket = folder.path().join("socket");
        let listener = system::Listener::bind(&socket)?;
        let fault = Arc::new(OnceLock::new());
        let (mut listening, noted) = (JoinSet::new(), fault.clone());
        listening.spawn(async move {
            let mut calls = JoinSet::new();
            loop {
                let (tools, noted) = (tools.clone(), noted.clone());
                match listener.accept().await {
                    Ok(stream) => calls.spawn(async move { answer(stream, &tools, &noted).await }),
                    Err(error) => break drop(noted.set(error.into())),
                };
            }
        });
        let env = [(SOCKET, socket), (PROGRAM, env::current_exe()?)];
        let env = env.map(|(name, path)| (name.to_owned(), path.display().to_string())).into();
        Ok(Self { env, fault, _listening: listening, _folder: folder })
    }
}

/// An error means that the caller is gone.
async fn answer(stream: system::Stream, tools: &Tools, fault: &OnceLock<Fault>) -> io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    stream.read_line(&mut request).await?;
    let call: Call = serde_json::from_str(&request)?;
    let workshop = &tools.graph.workshop;
    let (reply, slot) = match Box::pin(call.through_graph(tools)).await {
        Ok(Some(log)) => (Reply::Done { log }, None),
        Ok(None) => {
            workshop.events.send(Event::Detail(format!("running {} as it is", call.name())));
            (Reply::DoItYourself, Some(workshop.slot().await))
        }
        Err(error) => {
            let _ = fault.set(error);
            (Reply::Fault, None)
        }
    };
    stream.write_all(&line(&reply)?).await?;
    stream.read_line(&mut request).await?;
    drop(slot);
    Ok(())
}
