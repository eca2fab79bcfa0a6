//! Builds with CMake and Ninja.

use std::path::Path;

use super::{
    copy::{self, BUILD},
    seed::Seed,
    session::{Session, turns_back_on, untellable, word},
};
use crate::{
    build::{
        graph::Digest,
        recipe::{check_clang_host, words},
    },
    cuda::{
        arch::{ArchList, Suffix},
        diagnosis::Known,
        options::{BuildOptions, Compiler, Key, Runtime, Value},
        status::{Problem, Setback, Stage, Status},
        systems::{cmake, command_line::has_flags},
        version::Family,
    },
};

pub async fn build(session: &mut Session<'_>, cmake: &Path, ninja: &Path) -> Result<(), Setback> {
    session.use_toolkit_at(&session.tools.toolchain.classic_root);
    // CMake 4 refuses projects that ask for a version before 3.5.
    session.env.entry("CMAKE_POLICY_VERSION_MINIMUM".to_owned()).or_insert("3.5".to_owned());
    let source = word(&copy::place(session.project, session.project.folder()));
    let mut command = words(&[&word(cmake), "-S", &source, "-B", BUILD, "-G", "Ninja"]);
    command.push(format!("-DCMAKE_MAKE_PROGRAM={}", word(ninja)));
    command.extend(assignments(session)?.iter().map(|it| format!("-D{it}")));
    command.extend(session.cell.probe.args.clone());

    let program = word(&std::env::current_exe()?);
    let launchers = ["C", "CXX", "CUDA"].into_iter().flat_map(|language| {
        ["COMPILER", "LINKER"]
            .map(|tool| format!("-DCMAKE_{language}_{tool}_LAUNCHER={program};launch"))
    });
    let unrecorded: Vec<_> = launchers.chain(["-Wno-unused-cli".to_owned()]).collect();
    let seed =
        seed_key(session, &command).map(|key| Seed::new(key, session.tools, &session.copy.folder));
    let was_sown = seed.as_ref().map(Seed::sow).transpose()?;
    session.configure(&command, &unrecorded).await?;
    if let Some(seed) = seed.filter(|_| was_sown == Some(false)) {
        seed.gather(&command)?;
    }

    let ninja = [&words(&[&word(ninja), "-C", BUILD]), &session.project.targets[..]].concat();
    let listing = [&ninja[..3], &words(&["-t", "commands"]), &ninja[3..]].concat();
    let commands = session.ask(&listing).await?.stdout;
    session.warnings.extend(check_options(&session.configuration.options, &commands)?);
    session.compile(&ninja[..1], &ninja[1..]).await
}

fn assignments(session: &Session) -> Result<Vec<String>, Setback> {
    let (toolchain, options) = (&session.tools.toolchain, &session.configuration.options);
    let host = &toolchain.host;
    if host.family == Family::Clang && cmake::in_force(options).is_on(Key::Lto) {
        return Err(untellable(
            "cmake turns host LTO on with `lto`, for which clang needs a linker plugin",
        ));
    }
    let mut tools = vec![("CMAKE_CXX_COMPILER", host.compiler.clone())];
    tools.extend(host.c_compiler.clone().map(|path| ("CMAKE_C_COMPILER", path)));
    match options.compiler() {
        Compiler::Nvcc => tools.extend([
            ("CMAKE_CUDA_COMPILER", toolchain.classic_root.join("bin/nvcc")),
            ("CMAKE_CUDA_HOST_COMPILER", host.compiler.clone()),
            // For projects on the old FindCUDA.
            ("CUDA_HOST_COMPILER", host.compiler.clone()),
        ]),
        Compiler::Clang => {
            check_clang_host(toolchain)?;
            session
                .configuration
                .archs
                .clang_flags(&toolchain.toolkit.archs)
                .map_err(untellable)?;
            tools.push(("CMAKE_CUDA_COMPILER", host.compiler.clone()));
        }
    }
    tools.push(("CUDAToolkit_ROOT", toolchain.classic_root.clone()));

    let own_variable = session.arch_assignment(";");
    let archs =
        if own_variable.is_some() { &ArchList::default() } else { &session.configuration.archs };
    let mut options = options.clone();
    if options.compiler() == Compiler::Clang && !options.is_on(Key::Extensions) {
        // CMake identifies clang without the standard, in a GNU dialect that may not serve.
        let dialect = [options.flags_of(Key::Std), options.flags_of(Key::Extensions)].concat();
        options.add(Key::Flags, Value::List(dialect));
    }
    let variables = cmake::variables(archs, &options).map_err(untellable)?;
    let variables = tools.iter().map(|(name, path)| (*name, word(path))).chain(variables);
    // So that a program finds the project's libraries wherever the folder goes.
    let variables = variables.chain([("CMAKE_BUILD_RPATH_USE_ORIGIN", "ON".to_owned())]);
    Ok(variables.map(|(name, value)| format!("{name}={value}")).chain(own_variable).collect())
}

/// All that CMake's checks of the compilers depend on. Archs that the toolkit lists pass them alike.
fn seed_key(session: &Session, command: &[String]) -> Option<Digest> {
    let (tools, toolchain) = (session.tools, &session.tools.toolchain);
    let is_listed = session.configuration.options.compiler() == Compiler::Nvcc
        && session
            .asked
            .iter()
            .map(|code| code.arch())
            .all(|arch| arch.suffix == Suffix::None && toolchain.toolkit.archs.contains(&arch));
    let archs = format!("-D{}=", cmake::ARCHITECTURES);
    let own_archs =
        cmake::architectures(&session.configuration.archs).map(|it| format!("{archs}{it}"));
    let shared = |arg| if is_listed && Some(arg) == own_archs.as_ref() { &archs } else { arg };
    let command: Vec<_> = command.iter().map(shared).collect();
    // Files that arguments name, such as a toolchain file, may lie outside the copy.
    let args = &session.cell.probe.args;
    let reads_more = args
        .iter()
        .any(|arg| arg.contains('/') || arg.contains("native") || !arg.starts_with("-D"));
    // Where it is not given, the checks define it, and a project may ask beforehand whether it is.
    let gives_archs = command.iter().any(|arg| arg.starts_with(&archs));
    let identity =
        (tools.identity(), &session.copy.folder, &session.env, session.copy.build_files?);
    (!tools.is_direct && !reads_more && gives_archs)
        .then(|| Digest::of_value(&("cmake", identity, command)))
}

/// A project may set CMake's variables itself, and so undo an option of the cell. That is a
/// warning where it does so for only some of its sources.
fn check_options(options: &BuildOptions, commands: &str) -> Result<Vec<Problem>, Setback> {
    let commands: Vec<Vec<String>> = commands.lines().filter_map(shlex::split).collect();
    let compiles_cuda = |command: &&Vec<String>| {
        command.windows(2).any(|pair| pair[0] == "-x" && matches!(&*pair[1], "cu" | "cuda"))
    };
    let options = &cmake::in_force(options);
    let compiles: Vec<_> = commands.iter().filter(compiles_cuda).collect();
    let mut warnings = Vec::new();
    for (key, _) in options.iter() {
        let is_obeyed = |command: &&&Vec<String>| {
            let has = |part: &str| command.iter().any(|word| word.contains(part));
            let last = |start: &str| command.iter().rfind(|word| word.starts_with(start));
            let value = options.word(key).unwrap_or_default();
            match key {
                Key::Std => last("-std=").is_none_or(|flag| flag.ends_with(value)),
                Key::Optimize => last("-O").is_some_and(|flag| flag.ends_with(value)),
                Key::Rdc => (has("-rdc=true") || has("-fgpu-rdc")) == options.is_on(key),
                Key::Lto => (has("lto_") || has("-dlto")) == options.is_on(key),
                Key::Pic => !options.is_on(key) || has("-fPIC") || has("-fPIE"),
                _ if cmake::flag_keys(options).any(|it| it == key) => {
                    has_flags(options.compiler(), command, &options.flags_of(key))
                        && !turns_back_on(options, key, command)
                }
                _ => true,
            }
        };
        let has_word = |word: &str| commands.iter().flatten().any(|it| it == word);
        let is_linked_so = match key {
            Key::Runtime if options.runtime() != Runtime::Static => !has_word("-lcudart_static"),
            Key::Runtime => !has_word("-lcudart"),
            Key::LinkFlags | Key::Libraries => options.flags_of(key).iter().all(|it| has_word(it)),
            _ => true,
        };
        let problem = |extent: &str| {
            let message = format!("the project's own settings undo `{}`{extent}", key.row().name);
            let fix = "Have the project add to CMake's variables, and set them only where they are not defined; or leave the option out.";
            Known::OptionIgnored.problem(Stage::Configure, message).with_fix(fix)
        };
        let (obeying, all) = (compiles.iter().filter(is_obeyed).count(), compiles.len());
        if !is_linked_so || obeying == 0 && all > 0 {
            return Err(problem("").ending_in(Status::Failed));
        } else if obeying < all {
            warnings.push(problem(&format!(" for {} of {all} CUDA sources", all - obeying)));
        } else if all == 0 && !options.flags_of(key).is_empty() {
            // The old FindCUDA hides its commands in scripts, and reads none of the variables.
            warnings.push(problem(", or it compiles CUDA by rules of its own"));
        }
    }
    Ok(warnings)
}
