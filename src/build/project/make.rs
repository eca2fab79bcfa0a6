//! Builds with Make, or with qmake and then Make. Neither has a variable for nvcc's flags, so
//! those go through nvcc's own `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS`.

use std::{
    io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    call::MODES,
    copy::{self, BUILD, SOURCE},
    session::{Session, turns_back_on, untellable, word},
    shims,
};
use crate::{
    build::recipe::words,
    cuda::{
        configuration::Configuration,
        options::{Compiler, Key, Phase, Runtime},
        status::Setback,
        systems::{System, Untellable, cmake},
        version::Family,
    },
};

/// An older nvcc ignores the two variables.
const READS_FLAGS_SINCE: (u32, u32) = (11, 5);

/// Stands in for the cell's flags, to see whether a makefile keeps them.
const MARK: &str = "-DCUPROBE_MARK";

static NAMES_ARCHS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\s-(?:gencode|-generate-code|arch|-gpu-architecture)[\s=]").expect("it is fixed")
});

/// Gives the folder that the programs are built in.
pub async fn build(session: &mut Session<'_>) -> Result<PathBuf, Setback> {
    let project = session.project;
    let make = session.machine_program(&["make", "gmake"], "make")?;
    let root = shims::root(session.tools)?;
    session.use_toolkit_at(&root);
    for (name, value) in [("CXX", "c++"), ("CC", "cc"), ("NVCC", "nvcc")] {
        session.env.entry(name.to_owned()).or_insert(value.to_owned());
    }
    let mut settings = Vec::from_iter(session.arch_assignment(" "));
    settings.extend(session.cell.probe.args.clone());
    let (mut args, folder) = match project.system {
        System::Qmake => (words(&["-C", BUILD]), BUILD.into()),
        _ => {
            let folder = copy::place(project, project.folder());
            let file = project.file.file_name().unwrap_or_default().to_string_lossy();
            let roots = ["CUDA_PATH", "CUDA_HOME"].map(|name| format!("{name}={}", word(&root)));
            let own = words(&["-C", &word(&folder), "-f", &file]);
            ([&own[..], &roots, &settings].concat(), folder)
        }
    };
    if project.system == System::Qmake {
        let qmake = qmake(session, &settings)?;
        session.configure(&qmake, &[]).await?;
    }
    args.extend(project.targets.clone());
    // Makefiles take `$(PWD)` for their folder, and only a shell's `cd` sets it.
    let place = session.copy.folder.join(&folder);
    let make = words(&["env", &format!("PWD={}", word(&place)), &make]);

    // What the project says itself is left to it, and then checked against the cell.
    let mut dry_run = [&make[..], &args, &words(&["--dry-run", "--keep-going"])].concat();
    if project.system == System::Make {
        dry_run.extend(words(&["--always-make", "--ignore-errors", "--trace"]));
    }
    let planned = rehearse(session, &dry_run).await?;
    let refuse = |what| untellable(Untellable { system: project.system, what });
    let mut flags = flags(&session.configuration, &planned).map_err(refuse)?;
    if project.arch_variable.is_none() && !NAMES_ARCHS.is_match(&planned) {
        flags.extend(session.configuration.archs.nvcc_flags());
    }
    if !flags.is_empty() && session.tools.toolchain.toolkit.version.release() < READS_FLAGS_SINCE {
        return Err(refuse(format!("`{}` before CUDA 11.5", flags.join(" "))));
    }
    if !flags.is_empty() {
        let marked = words(&["env", &format!("NVCC_APPEND_FLAGS={MARK}")]);
        let database = [marked, dry_run, words(&["--print-data-base"])].concat();
        if would_not_hear(&rehearse(session, &database).await?) {
            let why = "where the makefile sets NVCC_APPEND_FLAGS or compiles CUDA with clang";
            return Err(refuse(format!("`{}` {why}", flags.join(" "))));
        }
    }
    let mut host = words(&["-ccbin", &word(&session.tools.toolchain.host.compiler)]);
    if planned.contains("-ccbin") || planned.contains("--compiler-bindir") {
        host.clear();
    }
    for (name, flags) in [("NVCC_PREPEND_FLAGS", host), ("NVCC_APPEND_FLAGS", flags)] {
        let all: Vec<_> = session.env.remove(name).into_iter().chain(flags).collect();
        session.env.extend((!all.is_empty()).then(|| (name.to_owned(), all.join(" "))));
    }
    expire(session, targets(&planned, &place))?;
    session.compile(&make, &args).await?;
    Ok(folder)
}

/// What a dry run prints. It still runs lines with `$(MAKE)` and the rules for included files.
async fn rehearse(session: &Session<'_>, dry_run: &[String]) -> Result<String, Setback> {
    let before = session.copy.paths()?;
    let printed = session.ask(dry_run).await?.stdout;
    session.copy.remove_all_but(&before)?;
    Ok(printed)
}

/// What an earlier build left in the folder must not count as up to date, here or for whoever
/// repeats the recorded commands.
fn expire(session: &mut Session, mut targets: Vec<PathBuf>) -> io::Result<()> {
    targets.iter().try_for_each(|target| session.copy.expire(target))?;
    let (source, top) = (session.copy.folder.join(SOURCE), copy::top(session.project));
    targets.retain(|target| target.strip_prefix(&source).is_ok_and(|it| top.join(it).is_file()));
    let (made_old, gone): (Vec<_>, Vec<_>) = targets.iter().partition(|it| it.exists());
    for (command, files) in
        [(&["touch", "-t", "197001020000"][..], made_old), (&["rm", "-f"], gone)]
    {
        if !files.is_empty() {
            let files = files.into_iter().map(|it| word(it));
            session.record(&Vec::from_iter(words(command).into_iter().chain(files)));
        }
    }
    Ok(())
}

/// The targets whose recipes `make --trace` ran, having started in `folder`.
fn targets(trace: &str, folder: &Path) -> Vec<PathBuf> {
    static EVENT: LazyLock<Regex> = LazyLock::new(|| {
        let target = r"(?:update )?target '(.*)' (?:due to: |does not exist)";
        Regex::new(&format!(r"(?m): (?:Entering directory '(.*)'$|Leaving directory '|{target})"))
            .expect("it is fixed")
    });
    let (mut entered, mut targets) = (Vec::new(), Vec::new());
    for event in EVENT.captures_iter(trace) {
        match (event.get(1), event.get(2)) {
            (Some(folder), _) => entered.push(Path::new(folder.as_str())),
            (_, Some(target)) => {
                targets.push(entered.last().unwrap_or(&folder).join(target.as_str()))
            }
            _ => _ = entered.pop(),
        }
    }
    targets
}

/// Whether make's commands and variables show that flags in the variable would never reach nvcc.
fn would_not_hear(database: &str) -> bool {
    static SETS_OR_BYPASSES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"NVCC_APPEND_FLAGS *:*=|\s(?:-x cuda|--cuda-gpu-arch|--offload-arch)")
            .expect("it is fixed")
    });
    database.lines().any(|line| SETS_OR_BYPASSES.is_match(line) && !line.contains(MARK))
}

/// The options as nvcc's flags, or the one that cannot be told so. `planned` is make's dry run.
fn flags(configuration: &Configuration, planned: &str) -> Result<Vec<String>, String> {
    let options = &configuration.options;
    if options.compiler() == Compiler::Clang {
        return Err("`compiler: clang`".to_owned());
    } else if configuration.wants_lto() {
        return Err("device LTO".to_owned());
    }
    let links_with = |compilers: &[&str]| {
        planned.lines().any(|line| {
            let mut words = line.split_whitespace();
            words.next().is_some_and(|program| compilers.iter().any(|it| program.ends_with(it)))
                && words.all(|word| !MODES.contains(&word))
        })
    };
    let nvcc_links = links_with(&["nvcc"]) && !links_with(&["++"]);
    let is_planned = |flag: &str| planned.split_whitespace().any(|word| word == flag);
    let nvcc_calls: Vec<Vec<&str>> = (planned.lines().filter(|line| line.contains("nvcc")))
        .map(|line| line.split_whitespace().collect())
        .collect();
    let mut flags = Vec::new();
    for (key, _) in options.iter() {
        let (own, name) = (options.flags_of(key), key.row().name);
        if own.iter().any(|flag| flag.contains([' ', '"', '\'', '\\'])) {
            return Err(format!("`{name}` with spaces, commas or quotes"));
        }
        if nvcc_calls.iter().any(|call| turns_back_on(options, key, call)) {
            return Err(format!("`{name}: false`, since the project turns it on"));
        }
        let is_told = match key {
            Key::Output | Key::ResolveDeviceSymbols => false,
            _ if key.row().phase != Phase::Link || nvcc_links => true,
            Key::Runtime => is_planned("-lcudart") == (options.runtime() == Runtime::Shared),
            _ => own.iter().all(|flag| is_planned(flag)),
        };
        if !is_told {
            return Err(format!("`{name}`"));
        }
        flags.extend(own.into_iter().filter(|_| key.row().phase != Phase::Link || nvcc_links));
    }
    Ok(flags)
}

fn qmake(session: &Session, settings: &[String]) -> Result<Vec<String>, Setback> {
    let qmake = session.machine_program(&["qmake6", "qmake", "qmake-qt5"], "qmake6")?;
    let file = word(&copy::place(session.project, &session.project.file));
    let mut command = words(&[&qmake, "-o", &format!("{BUILD}/Makefile"), &file]);
    if session.tools.toolchain.host.family == Family::Clang {
        command.extend(words(&["-spec", "linux-clang"]));
    }
    // Some distributions' settings name the machine's compiler in full.
    let compilers = ["QMAKE_CXX=c++", "QMAKE_CC=cc", "QMAKE_LINK=c++", "QMAKE_LINK_SHLIB=c++"];
    command.extend(words(&compilers));
    let options = &session.configuration.options;
    command.extend(options.is_on(Key::Debug).then(|| "CONFIG+=debug".to_owned()));
    command.extend(cmake::host_flags(options).iter().map(|flag| format!("QMAKE_CXXFLAGS+={flag}")));
    command.extend(options.trailing_link_flags().iter().map(|flag| format!("QMAKE_LIBS+={flag}")));
    Ok([&command, settings].concat())
}
