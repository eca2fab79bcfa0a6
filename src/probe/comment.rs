//! What a source file says of itself: `// cuprobe:` comments, `CUPROBE(name)` and includes.

use std::path::Path;

use crate::input::{InputError, Node, Source};

/// With a full toolkit these need no flag, and the packages keep each in a library of its own.
const HEADERS_APART: &[(&str, &str)] = &[
    ("cuda_profiler_api.h", "cuda_profiler_api"),
    ("curand_kernel.h", "curand"),
    ("nvtx3/", "nvtx3"),
];

pub struct Annotations {
    /// Maps of probe keys.
    pub maps: Vec<Node>,
    /// The name in each `CUPROBE(name)` that comes first on its line.
    pub entries: Vec<String>,
    /// The libraries of [`HEADERS_APART`] that it includes.
    pub included: Vec<&'static str>,
}

impl Annotations {
    pub fn of(text: &str, file: &Path) -> Result<Self, InputError> {
        let source = Source::new(file.display(), file.parent().unwrap_or(file));
        let maps = documents(text).into_iter().map(|yaml| Node::from_yaml(&yaml, &source));
        Ok(Self {
            maps: maps.collect::<Result<_, _>>()?,
            entries: text.lines().filter_map(entry).collect(),
            included: text.lines().filter_map(included).collect(),
        })
    }
}

fn entry(line: &str) -> Option<String> {
    let (name, _) = line
        .trim_start()
        .strip_prefix("CUPROBE")?
        .trim_start()
        .strip_prefix('(')?
        .split_once(')')?;
    Some(name.trim().to_owned())
}

fn included(line: &str) -> Option<&'static str> {
    let directive = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
    let name = directive.trim_start().strip_prefix(['<', '"'])?;
    HEADERS_APART.iter().find(|(start, _)| name.starts_with(start)).map(|&(_, library)| library)
}

fn declaration(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix("//")?.trim_start().strip_prefix("cuprobe:")?;
    // `// cuprobe::Timer` is C++ that was commented out.
    (!rest.starts_with(':')).then_some(rest)
}

/// The comments' YAML, padded so that each value keeps its line and column. Lines are joined,
/// except that a map which opens right after one has closed is a document of its own.
fn documents(text: &str) -> Vec<String> {
    let mut documents: Vec<String> = Vec::new();
    let mut last_line = 0;
    for (number, line) in text.lines().enumerate() {
        let Some(yaml) = declaration(line) else { continue };
        let starts_anew = |open: &mut String| {
            open.trim_end().ends_with('}') && yaml.trim_start().starts_with('{')
        };
        let mut document = documents.pop_if(|open| !starts_anew(open)).unwrap_or_else(|| {
            last_line = 0;
            String::new()
        });
        document += &"\n".repeat(number - last_line);
        document += &" ".repeat(line.len() - yaml.len());
        document += yaml;
        documents.push(document);
        last_line = number;
    }
    documents
}
