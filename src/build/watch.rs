//! Runs compiler steps so that what they read is known, which is what makes them safe to cache.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::{
    arguments::{self, library_files},
    graph::{Digest, Fault, Files, Graph, Keep, Made, Memo, Reads, Step},
    headers::{self, Mentions},
};
use crate::{process::Finished, toolchain::shared_libraries::needed_by};

/// Flags whose value is the next argument, and is not needed to ask for the search path.
const DROPPED_WITH_VALUE: &[&str] = &["-o", "-include", "-imacros", "-MF", "-MT"];

/// What each header mentions, by its content.
pub type Scans = Memo<Digest, OnceLock<Option<Arc<Mentions>>>>;

pub struct Watcher<'a> {
    pub graph: &'a Graph,
    pub scans: &'a Scans,
    /// The toolkit's headers wrap `__has_include` in macros, and always hand those a plain name.
    pub toolkit_headers: &'a Path,
}

impl Watcher<'_> {
    /// For a tool that reads only its inputs.
    pub async fn sealed(&self, step: &Step, keep: Keep) -> Result<Arc<Made>, Fault> {
        step.run(self.graph, keep, async |_| Some(Reads::default())).await
    }

    /// For a tool that reads the files and the `-l` libraries that its arguments name.
    pub async fn by_arguments(&self, step: &Step, keep: Keep) -> Result<Arc<Made>, Fault> {
        let watch = async |_: &mut Finished| {
            let mut reads = arguments::reads(step)?;
            let candidates = reads
                .folders
                .iter()
                .flat_map(|folder| reads.names.iter().map(move |name| format!("{folder}/{name}")));
            reads.files.extend(candidates.filter(|path| is_outside_file(path)));
            Some(reads)
        };
        step.run(self.graph, keep, watch).await
    }

    /// For gcc or clang when it preprocesses or compiles.
    pub async fn compile(&self, step: &Step, keep: Keep) -> Result<Arc<Made>, Fault> {
        let mut listing = step.clone();
        // One would leave system headers out of the list, and the other hand it to the assembler.
        listing.args.retain(|arg| arg != "-MMD" && arg != "-pipe");
        // On standard output, the rules of clang's device and host passes all survive.
        listing.args.extend(["-MD", "-MF", "-"].map(str::to_owned));
        let watch = async |finished: &mut Finished| {
            let read = headers::prerequisites(&std::mem::take(&mut finished.stdout));
            // A pass that misses a header lists nothing, though an earlier pass may have.
            let is_whole = !read.is_empty()
                && !finished.stderr.contains("file not found")
                && !step.args.iter().any(|arg| arg.starts_with("-Wp,-M"));
            let folders = self.include_folders(step).await.filter(|_| is_whole)?;
            let mut reads = self.header_reads(step, read, folders)?;
            for place in self.precompiled_places(step).await {
                reads.add_place(place);
            }
            Some(reads)
        };
        listing.run(self.graph, keep, watch).await
    }

    /// For gcc or clang when it links.
    pub async fn link(&self, step: &Step) -> Result<Arc<Made>, Fault> {
        let mut tracing = step.clone();
        tracing.args.push("-Wl,--trace".to_owned());
        let watch = async |finished: &mut Finished| {
            let trace = std::mem::take(&mut finished.stdout);
            let mut reads = arguments::reads(step)?;
            // Linkers write `FILE`, `ARCHIVE(MEMBER)`, `(ARCHIVE)MEMBER` or `-lNAME (FILE)`.
            let lines: BTreeSet<&str> = trace.lines().collect();
            let traced = lines.into_iter().flat_map(|line| line.split(['(', ')']).chain([line]));
            for path in traced.filter(|path| is_outside_file(path)) {
                let name = path.rsplit('/').next()?;
                let library = name.strip_prefix("lib").and_then(|name| name.split_once('.'));
                reads.names.extend(library.into_iter().flat_map(|(name, _)| library_files(name)));
                reads.names.insert(name.to_owned());
                reads.files.insert(path.to_owned());
            }
            add_indirect_libraries(step, &mut reads);
            let answer = self.ask(step, vec!["-print-search-dirs".to_owned()]).await?;
            let folders = answer.log.lines().find_map(|line| line.strip_prefix("libraries: ="))?;
            reads.folders.extend(folders.split(':').map(str::to_owned));
            // A link that failed stopped early, or misses a library that could turn up anywhere.
            (finished.succeeded() && !trace.is_empty()).then_some(reads)
        };
        tracing.run(self.graph, Keep::Cached, watch).await
    }

    /// Where a compile would take a precompiled header from, which no depfile lists. Only a header
    /// that a flag or the source itself includes can be one.
    pub async fn precompiled_places(&self, step: &Step) -> Vec<String> {
        let paths = step.args.iter().map(|arg| step.full_path(arg));
        let sources: Vec<String> = paths.filter(|path| is_outside_file(path)).collect();
        if sources.is_empty() || step.args.iter().any(|arg| arg == "-E") {
            return Vec::new();
        }
        let forced = step.args.windows(2).filter(|pair| pair[0] == "-include");
        let mut names: BTreeSet<String> = forced.map(|pair| pair[1].clone()).collect();
        let mut folders = BTreeSet::from_iter(step.origin.iter().map(PathBuf::from));
        for source in &sources {
            names.extend(self.mentions(source).iter().flat_map(|it| it.names.clone()));
            folders.extend(Path::new(source).parent().map(Path::to_owned));
        }
        let searched = self.include_folders(step).await.unwrap_or_default();
        folders.extend(searched.iter().map(|folder| step.full_path(folder).into()));
        let headers = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        headers.flat_map(|it| ["gch", "pch"].map(|end| format!("{}.{end}", it.display()))).collect()
    }

    fn mentions(&self, path: &str) -> Option<Arc<Mentions>> {
        let scan = || Some(Arc::new(headers::mentions(&fs::read(path).ok()?)));
        self.scans.get(&self.graph.workshop.outside.digest(path)?, scan)
    }

    async fn ask(&self, like: &Step, args: Vec<String>) -> Option<Arc<Made>> {
        let (inputs, outputs) = (Files::new(), Vec::new());
        let question = Step { args, inputs, outputs, folder: None, ..like.clone() };
        Box::pin(self.sealed(&question, Keep::WithGraph)).await.ok()
    }

    async fn include_folders(&self, step: &Step) -> Option<Vec<String>> {
        let mut args = Vec::new();
        let mut given = step.args.iter();
        while let Some(arg) = given.next() {
            let is_source = step.inputs.contains_key(arg.trim_start_matches("./"))
                || is_outside_file(&step.full_path(arg))
                    && args.last().is_none_or(|it| it != "--config");
            let names_no_folder = ["-D", "-Wfatal"].iter().any(|it| arg.starts_with(it));
            if DROPPED_WITH_VALUE.contains(&arg.as_str()) || arg == "-D" {
                given.next();
            } else if !is_source && !names_no_folder && !matches!(arg.as_str(), "-c" | "-E" | "-S")
            {
                args.push(arg.clone());
            }
        }
        if !args.iter().any(|arg| arg == "-x") {
            args.extend(["-x", "c++"].map(str::to_owned));
        }
        args.extend(["-E", "-v", "/dev/null"].map(str::to_owned));
        headers::search_folders(&self.ask(step, args).await?.log)
    }

    fn header_reads(&self, step: &Step, read: Vec<String>, folders: Vec<String>) -> Option<Reads> {
        let folders: Vec<String> = folders.iter().map(|folder| step.full_path(folder)).collect();
        // gcc lists a system header by its real path.
        let real = folders.iter().filter_map(|folder| fs::canonicalize(folder).ok());
        let prefixes: Vec<PathBuf> = real.chain(folders.iter().map(PathBuf::from)).collect();
        let mut reads = arguments::reads(step)?;
        reads.names.extend(step.args.iter().flat_map(|arg| headers::names_in(arg.as_bytes())));
        for path in read.iter().map(|path| step.full_path(path)) {
            if !path.starts_with('/') {
                let input = step.inputs.get(path.trim_start_matches("./"))?;
                if headers::reads_unlisted(&self.graph.read(*input).ok()?) {
                    return None;
                }
                continue;
            }
            let mentions = self.mentions(&path)?;
            if mentions.reads_unlisted || mentions.computes_a_name && !self.is_toolkit_header(&path)
            {
                return None;
            }
            let found_as = prefixes.iter().filter_map(|it| Path::new(&path).strip_prefix(it).ok());
            reads.names.extend(found_as.map(|name| name.display().to_string()));
            reads.names.extend(mentions.names.iter().cloned());
            // A quoted name is first looked for beside the file that names it.
            reads.folders.insert(path.rsplit_once('/')?.0.to_owned());
            reads.files.insert(path);
        }
        reads.folders.extend(folders.into_iter().filter(|folder| folder.starts_with('/')));
        Some(reads)
    }

    fn is_toolkit_header(&self, path: &str) -> bool {
        let real = fs::canonicalize(path).ok().zip(fs::canonicalize(self.toolkit_headers).ok());
        real.is_some_and(|(path, headers)| path.starts_with(headers))
    }
}

/// The linker also opens the libraries that shared libraries need, and does not trace those.
fn add_indirect_libraries(step: &Step, reads: &mut Reads) {
    let named = step.args.iter().flat_map(|arg| arg.split([',', '=', ':']));
    let named =
        named.chain(step.env.get("LD_LIBRARY_PATH").into_iter().flat_map(|it| it.split(':')));
    reads
        .folders
        .extend(named.filter(|it| it.starts_with('/') && Path::new(it).is_dir()).map(String::from));
    let search: Vec<PathBuf> = reads.folders.iter().map(PathBuf::from).collect();
    let shared = reads.files.iter().filter(|file| file.contains(".so"));
    let needs: Vec<_> =
        shared.filter_map(|file| needed_by(Path::new(file), &search).ok()).collect();
    for needs in needs {
        reads.names.extend(needs.missing);
        for library in needs.libraries {
            // Which of several folders the linker takes it from is its own affair.
            let places = search.iter().map(|it| it.join(&library.name)).chain([library.path]);
            reads.files.extend(places.filter(|it| it.is_file()).map(|it| it.display().to_string()));
            reads.names.insert(library.name);
        }
    }
}

fn is_outside_file(path: &str) -> bool {
    path.starts_with('/') && Path::new(path).is_file()
}
