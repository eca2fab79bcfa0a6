//! One line of a log: who said it, how gravely, and about which place.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::cuda::status::Stage;

/// Compiles one of our own patterns. Without Unicode classes that takes a tenth of the time.
pub fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text).unicode(false).build().expect("a test compiles every pattern")
}

/// What CI systems, Docker, editors, build tools and quoting in Markdown put before a tool's own words.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:[^\t]+\t[^\t]+\t\d{4}-\S+|\s|\xEF\xBB\xBF",
        r"|\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: \d\d[OE]\+?)?",
        r"|#\d+ \d+\.\d+ |\d+\.\d+ |\d+>|##\[\w+\]|\[(?:build|cmake)\]|cargo:warning=",
        r"|\xE2\x94\x82|>(?: |$))+",
    ))
});

/// The `: error:` of gcc, the ` fatal   :` of nvcc, the `: fatal error C1189:` of MSVC.
static SEVERITY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:^|[:;]? )(?i:(?:fatal |catastrophic |internal (?:compiler )?)?error|fatal|warning|note|remark)",
        r"(?: #\d+(?:-D)?| [A-Z]+\d+)? *:",
    ))
});

const LONGEST_MESSAGE: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    /// A note, or source code that a compiler quotes.
    Aside,
    Unmarked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    Nvcc,
    Ptxas,
    Nvlink,
    /// cudafe++ or cicc, which write `file(line)`.
    FrontEnd,
    /// gcc or clang, which write `file:line:column`, or MSVC.
    Compiler,
    /// gcc or clang, of their command line.
    Driver,
    Linker,
    Cmake,
    Other,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub text: String,
    pub speaker: Speaker,
    pub severity: Severity,
    /// Where the speaker's name, or the place that it speaks of, ends.
    head: usize,
    /// Where what it says starts.
    body: usize,
}

pub fn without_prefix(raw: &str) -> &str {
    let start = PREFIX.find(raw.as_bytes()).map_or(0, |prefix| prefix.end());
    raw.get(start..).unwrap_or(raw).trim_end()
}

/// The last line that is neither a warning nor a quotation, for a log with no error in it.
pub fn last_words(log: &str) -> Option<String> {
    let lines = log.lines().rev().map(|raw| anstream::adapter::strip_str(raw).to_string());
    let mut lines = lines.map(|raw| Line::parse(&raw)).filter(|line| !line.text.is_empty());
    let is_plain = |line: &Line| matches!(line.severity, Severity::Error | Severity::Unmarked);
    lines.find(is_plain).map(|line| line.message())
}

impl Line {
    pub fn parse(raw: &str) -> Self {
        let text = without_prefix(raw);
        let marker = SEVERITY.find(text.as_bytes()).map_or(0..0, |marker| marker.range());
        let (head, word) = (&text[..marker.start], &text[marker.clone()]);
        let speaker = if text.starts_with("CMake Error") {
            Speaker::Cmake
        } else if word.is_empty() {
            Speaker::of_unmarked(text)
        } else {
            Speaker::of(head.trim_end(), word)
        };
        let severity = match speaker {
            Speaker::Cmake => Severity::Error,
            _ if is_quotation(text, head, speaker) => Severity::Aside,
            _ => Severity::of(word),
        };
        Self { text: text.to_owned(), speaker, severity, head: marker.start, body: marker.end }
    }

    /// What is said, without the speaker, the place and the severity.
    pub fn body(&self) -> &str {
        self.text[self.body..].trim_start()
    }

    /// The file and the line that a compiler speaks of.
    pub fn place(&self) -> Option<(&str, &str)> {
        place(&self.text[..self.head])
    }

    /// Equal for lines that say the same of one file.
    pub fn gist(&self) -> String {
        self.place().map_or_else(|| self.text.clone(), |(file, _)| [file, self.body()].concat())
    }

    /// The line as a report shows it: of bounded length, and without a temporary file's folder
    /// and process id, which would make equal failures differ.
    pub fn message(&self) -> String {
        static TEMPORARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"[^\s'`]*tmpxft_[0-9a-f]+_[0-9a-f]+-\d+_"));
        let mut text = self.text.replace(char::is_control, " ");
        if text.contains("tmpxft_") {
            text = String::from_utf8_lossy(&TEMPORARY.replace_all(text.as_bytes(), b"")).into();
        }
        if text.len() > LONGEST_MESSAGE {
            text.truncate(text.floor_char_boundary(LONGEST_MESSAGE));
            text.push('…');
        }
        text
    }

    /// The stage, as far as the line alone tells it.
    pub fn stage(&self) -> Option<Stage> {
        let says = |words: &[&str]| words.iter().any(|word| self.body().contains(word));
        Some(match self.speaker {
            Speaker::Nvcc => {
                let tool = TOOLS.iter().find(|(tool, _)| self.body().starts_with(tool));
                tool.map_or(Stage::Options, |&(_, stage)| stage)
            }
            Speaker::Driver if says(&["linker command"]) => Stage::Link,
            Speaker::Driver if says(&["terminated program", "frontend command"]) => {
                Stage::HostCompile
            }
            Speaker::Driver => Stage::Options,
            Speaker::Ptxas => Stage::Ptxas,
            Speaker::Nvlink => Stage::DeviceLink,
            Speaker::FrontEnd if says(DEVICE_PASS) => Stage::DeviceCompile,
            Speaker::FrontEnd => Stage::Frontend,
            Speaker::Compiler if says(PREPROCESSOR) => Stage::Preprocess,
            Speaker::Compiler => Stage::HostCompile,
            Speaker::Linker => Stage::Link,
            Speaker::Cmake => Stage::Configure,
            Speaker::Other => return None,
        })
    }
}

/// The tools that nvcc names when one dies.
const TOOLS: &[(&str, Stage)] = &[
    ("'cudafe++'", Stage::Frontend),
    ("'cicc'", Stage::DeviceCompile),
    ("'\"$CICC_PATH/cicc\"'", Stage::DeviceCompile),
    ("'ptxas'", Stage::Ptxas),
    ("'nvlink'", Stage::DeviceLink),
];

/// What only cicc finds, as cudafe++ does not look into device functions.
const DEVICE_PASS: &[&str] =
    &["in device code", "calling a __host__", "calling a constexpr __host__", "parameter space"];

const PREPROCESSOR: &[&str] = &[
    "#error",
    "#include",
    "#if",
    "#endif",
    "No such file",
    "file not found",
    "unterminated",
    "preprocess",
    "missing binary operator",
    "macro \"",
];

impl Severity {
    fn of(word: &str) -> Self {
        match word.trim_start_matches([':', ';', ' ']).as_bytes().first() {
            None => Self::Unmarked,
            Some(b'w' | b'W') => Self::Warning,
            Some(b'n' | b'N' | b'r' | b'R') => Self::Aside,
            Some(_) => Self::Error,
        }
    }
}

impl Speaker {
    fn of(head: &str, word: &str) -> Self {
        let program = head.rsplit(['/', '\\', ' ']).next().unwrap_or(head);
        match program.trim_end_matches(".exe") {
            "nvcc" => Self::Nvcc,
            "nvlink" => Self::Nvlink,
            "ptxas" => Self::Ptxas,
            _ if head.starts_with("ptxas") => Self::Ptxas,
            _ if word.contains(" LNK") || is_linker(head) => Self::Linker,
            _ if place(head).is_some() && head.ends_with(')') && !word.contains(" C") => {
                if word.contains(" MSB") { Self::Other } else { Self::FrontEnd }
            }
            _ if place(head).is_some() || head == "<command-line>" => Self::Compiler,
            _ if head == "At end of source" => Self::FrontEnd,
            name if ["++", "gcc", "clang", "cc1"].iter().any(|it| name.contains(it)) => {
                Self::Driver
            }
            _ => Self::Other,
        }
    }

    fn of_unmarked(text: &str) -> Self {
        if is_linker(text) || text.contains("undefined reference to") {
            Self::Linker
        } else {
            Self::Other
        }
    }
}

fn is_linker(text: &str) -> bool {
    let path = text.split_once(": ").map_or(text, |(path, _)| path);
    let name = path.rsplit(['/', '\\', '-']).next().unwrap_or(path);
    matches!(name, "ld" | "collect2" | "lld" | "mold") || name.starts_with("ld.")
}

/// Reads `file(12)`, `file(12,5)`, `file:12` and `file:12:5`.
fn place(head: &str) -> Option<(&str, &str)> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let (file, line) = match head.strip_suffix(')') {
        Some(open) => {
            let (file, numbers) = open.rsplit_once('(')?;
            (file, numbers.split(',').next()?)
        }
        None => {
            let (rest, last) = head.rsplit_once(':').filter(|(_, last)| is_number(last))?;
            rest.rsplit_once(':').filter(|(_, line)| is_number(line)).unwrap_or((rest, last))
        }
    };
    is_number(line).then_some((file, line))
}

/// Whether this is source code, which may hold any words at all.
fn is_quotation(text: &str, head: &str, speaker: Speaker) -> bool {
    let after_number = text.trim_start_matches(|it: char| it.is_ascii_digit() || it == ' ');
    let ends_as_code = text.ends_with([';', '{']) || text.ends_with("; }");
    after_number.starts_with('|')
        || ["#error", "//", "^"].iter().any(|start| text.starts_with(start))
        || head.contains("//") && matches!(speaker, Speaker::Nvcc | Speaker::Ptxas)
        || ends_as_code && !matches!(speaker, Speaker::FrontEnd | Speaker::Compiler)
}
