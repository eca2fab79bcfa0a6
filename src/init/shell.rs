//! Cuts lines for the shell into commands, and finds the calls of compilers among them.

use super::script::{TOOLKIT, closing, unknown};
use crate::cuda::{
    options::Compiler,
    systems::command_line::{Reading, UNKNOWN},
};

const KEYWORDS: &[&str] = &["do", "done", "if", "then", "else", "fi", "{", "}"];
/// With these flags a compiler builds nothing.
const QUESTIONS: &[&str] = &["-E", "-M", "-MM", "-V", "--version"];

/// The words of each command, without redirections. `None` if a quote is not closed.
pub fn commands(line: &str) -> Option<Vec<Vec<String>>> {
    let mut rest = line.trim_start_matches([' ', '\t', '@', '-', '+']);
    let (mut commands, mut command) = (Vec::new(), String::new());
    let (mut quote, mut redirected_at) = (None, None);
    while let Some(letter) = rest.chars().next() {
        let mut length = letter.len_utf8();
        match (letter, quote) {
            ('\\', None | Some('"')) => {
                length = rest.ceil_char_boundary(2);
                command += &rest[..length];
            }
            ('$' | '`', None | Some('"')) if let Some(end) = end_of_substitution(rest) => {
                length = end;
                command += &unknown(&rest[..end]);
            }
            ('<' | '>', None) => {
                let stream = if command.ends_with(" 1") || command.ends_with(" 2") { 1 } else { 0 };
                redirected_at.get_or_insert(command.len() - stream);
                length += usize::from(rest[1..].starts_with('&'));
            }
            (';' | '&' | '|', None) => {
                commands.push((std::mem::take(&mut command), redirected_at.take()))
            }
            ('"' | '\'', _) if quote.is_none_or(|it| it == letter) => {
                quote = quote.xor(Some(letter));
                command.push(letter);
            }
            _ => command.push(letter),
        }
        rest = &rest[length..];
    }
    commands.push((command, redirected_at));
    let words = |(command, end): (String, Option<usize>)| {
        let words = shlex::split(&command[..end.unwrap_or(command.len())])?;
        Some(Vec::from_iter(words.into_iter().skip_while(|it| KEYWORDS.contains(&&**it))))
    };
    commands
        .into_iter()
        .map(words)
        .filter(|it| it.as_ref().is_none_or(|it| !it.is_empty()))
        .collect()
}

/// The length of the `$NAME`, `$(...)`, `${...}` or backquoted command with which `text` starts.
fn end_of_substitution(text: &str) -> Option<usize> {
    let after = &text[1..];
    if text.starts_with('`') {
        return Some(after.find('`')? + 2);
    } else if after.starts_with(['(', '{']) {
        return Some(closing(after)? + 2);
    }
    let name = after.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(after.len());
    (name > 0).then_some(name + 1)
}

/// A call of a CUDA compiler.
pub struct Call<'a> {
    pub compiler: Compiler,
    program: &'a str,
    pub arguments: &'a [String],
}

impl<'a> Call<'a> {
    /// A launcher such as ccache, or a variable's value, may stand before the compiler.
    pub fn in_command(words: &'a [String]) -> Option<Self> {
        let is_cuda = |word: &String| {
            word.ends_with(".cu")
                || word.starts_with("--cuda-")
                || word == "-xcuda"
                || word == "cuda"
        };
        let call = |(index, program): (usize, &'a String)| {
            let arguments = &words[index + 1..];
            let compiler = match &*program_name(program) {
                "nvcc" => Compiler::Nvcc,
                name if name.contains("clang") && arguments.iter().any(is_cuda) => Compiler::Clang,
                _ => return None,
            };
            Some(Self { compiler, program, arguments })
        };
        let leading = words.iter().take_while(|word| !word.starts_with('-') && *word != "echo");
        leading.enumerate().find_map(call)
    }
}

pub fn program_name(word: &str) -> String {
    let name = word.rsplit(['/', '\\', UNKNOWN]).next().unwrap_or(word).to_lowercase();
    name.trim_end_matches(".exe").to_owned()
}

/// What some lines for the shell ask of CUDA compilers.
#[derive(Default)]
pub struct Calls {
    pub readings: Vec<Reading>,
    /// An nvcc that is called by a path of its own, and so is not a cell's.
    pub fixed_nvcc: Option<String>,
}

impl Calls {
    pub fn in_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut calls = Self::default();
        for words in lines.into_iter().filter_map(|line| commands(line.as_ref())).flatten() {
            let builds = |call: &Call| !call.arguments.iter().any(|it| QUESTIONS.contains(&&**it));
            let Some(call) = Call::in_command(&words).filter(builds) else { continue };
            calls.readings.push(Reading::of(call.compiler, call.arguments));
            let path = call.program.trim_start_matches(UNKNOWN);
            if call.compiler == Compiler::Nvcc
                && path.starts_with('/')
                && !path.starts_with(TOOLKIT)
            {
                calls.fixed_nvcc = Some(call.program.to_owned());
            }
        }
        calls
    }
}

/// Whether a command calls a compiler, a linker or a build system.
pub fn builds(words: &[String]) -> bool {
    const TOOLS: &[&str] = &["ar", "cc", "clang", "cmake", "gcc", "ld", "make", "mpicc", "mpicxx"];
    let is_tool =
        |name: String| name.contains("++") || name.split('-').any(|it| TOOLS.contains(&it));
    Call::in_command(words).is_some() || words.first().is_some_and(|it| is_tool(program_name(it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_where_a_shell_cuts_it() {
        for (line, cut) in [
            (r#"@nvcc -c a.cu 2>&1 | sed "s/a;b/>/" 1>&2"#, "nvcc -c a.cu, sed s/a;b/>/"),
            ("for f in a; do nvcc -O2 $f;done", "for f in a, nvcc -O2 ?$f"),
            (
                "cd x&&nvcc -DA='$B|' `ask -I` $(INCPATH)>log",
                "cd x, nvcc -DA=$B| ?ask_-I ?$(INCPATH)",
            ),
        ] {
            let commands = commands(line).unwrap().into_iter().map(|words| words.join(" "));
            assert_eq!(Vec::from_iter(commands).join(", ").replace(UNKNOWN, "?"), cut);
        }
        assert_eq!(commands("nvcc 'a"), None);
    }
}
