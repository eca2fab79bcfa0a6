//! Follows a qmake project's variables to the extra compilers that call nvcc.

use std::path::{Path, PathBuf};

use super::{
    Findings, files,
    logic::{Branches, Truth, all, any, known, not},
    project::{Project, TEST_TARGETS, note_on_fixed_nvcc},
    script::{self, Budget, Includes, TOOLKIT, Variables, closing, split_outside, unknown},
    shell::{self, Calls},
};
use crate::{
    cuda::systems::{System, command_line::UNKNOWN},
    input::InputError,
};

/// Stands between the values of a variable, which may hold spaces. It is white space too.
const BETWEEN: &str = "\u{2029}";

const GIVEN: &[(&str, &str)] = &[("QMAKE_CXX", "g++"), ("LITERAL_HASH", "#")];
const THIS_PLATFORM: &[&str] =
    &["unix", "linux", "linux*", "linux-*", "linux-g++", "linux-g++*", "gcc", "true"];
const OTHER_PLATFORMS: &[&str] =
    &["win", "msvc", "mac", "osx", "darwin", "android", "ios", "mingw", "false"];

struct Reader {
    variables: Variables,
    branches: Branches,
    /// Whether the last scope was entered, for an `else` that may follow.
    last_scope: Truth,
    budget: Budget,
    includes: Includes,
}

/// Reads the first of `files` that compiles CUDA.
pub fn read(files: &[PathBuf], findings: &mut Findings) -> Result<(), InputError> {
    for file in files {
        if !findings.rows.is_empty() {
            findings.note(file, "all of it: name it to `init` to read it");
            continue;
        }
        let (branches, last_scope, budget, includes) = Default::default();
        let mut reader =
            Reader { variables: Variables::with(GIVEN), branches, last_scope, budget, includes };
        let folder = files::folder_of(file).to_string_lossy();
        for name in ["_PRO_FILE_PWD_", "OUT_PWD"] {
            reader.variables.set(name, &folder, Some(true));
        }
        reader.run(file, &files::read(file)?);
        reader.budget.check(file)?;

        let is_library = |word: &&str| word.starts_with("-l");
        let libraries =
            Vec::from_iter(reader.values("LIBS").into_iter().filter(is_library)).join(" ");
        let commands = reader.values("QMAKE_EXTRA_COMPILERS").into_iter().map(|compiler| {
            let name = compiler.trim_start_matches(UNKNOWN);
            reader.values(&format!("{name}.commands")).join(" ").replace("$$", "$")
        });
        let (linking, compiling): (Vec<_>, Vec<_>) = commands.partition(|it| it.contains("-dlink"));
        let lto = if linking.iter().any(|it| it.contains("-dlto")) { "-dlto" } else { "" };
        // The pipe of a command would hide what follows it, so these come first.
        let with_linking =
            |command: &String| command.replacen(" -", &format!(" {lto} {libraries} -"), 1);
        let calls = Calls::in_lines(compiling.iter().map(with_linking));
        if let Some(nvcc) = calls.fixed_nvcc.filter(|_| files::is_whole_project(file)) {
            findings.note(file, &note_on_fixed_nvcc(&nvcc));
        }
        // The makefile and the program are not to be made again where the tests run.
        let test = reader.test_target().map(|it| format!("make -o Makefile -o first {it}"));
        let project = Project { test, ..Project::new(System::Qmake, file) };
        findings.add_project(project, &reader.includes, calls.readings);
    }
    Ok(())
}

impl Reader {
    fn values(&self, name: &str) -> Vec<&str> {
        let value = self.variables.get(name).unwrap_or_default();
        value.split(BETWEEN).filter(|it| !it.is_empty()).collect()
    }

    /// A target of the makefile that runs tests and builds nothing.
    fn test_target(&self) -> Option<&str> {
        let is_program = self.values("TEMPLATE").iter().all(|it| *it == "app");
        if is_program && self.values("CONFIG").contains(&"testcase") {
            return Some("check");
        }
        self.values("QMAKE_EXTRA_TARGETS").into_iter().find_map(|extra| {
            let name = self.values(&format!("{extra}.target")).pop().unwrap_or(extra);
            let commands = shell::commands(&self.values(&format!("{extra}.commands")).join(" "))?;
            let only_runs = !commands.is_empty() && !commands.iter().any(|it| shell::builds(it));
            (TEST_TARGETS.contains(&name) && only_runs).then_some(name)
        })
    }

    fn run(&mut self, file: &Path, text: &str) {
        if !self.budget.enter() {
            return;
        }
        for line in script::logical_lines(text) {
            self.variables.set("PWD", &files::folder_of(file).to_string_lossy(), Some(true));
            let mut rest = line.trim();
            while !rest.is_empty() && self.budget.step() {
                rest = self.statement(rest, files::folder_of(file)).trim();
            }
        }
        self.budget.leave();
    }

    /// Carries out the first statement of a line, and gives what follows it.
    fn statement<'a>(&mut self, line: &'a str, folder: &Path) -> &'a str {
        if let Some(rest) = line.strip_prefix('}') {
            self.last_scope = self.branches.close();
            return rest;
        }
        let mut depth = 0;
        let end = line.find(|letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth == 0 && "={}".contains(letter)
        });
        let (head, tail) = line.split_at(end.unwrap_or(line.len()));
        let mut tests = split_outside(head, ':');
        let subject =
            if tail.starts_with('{') { "" } else { tests.pop().unwrap_or_default().trim() };
        tests.retain(|test| !test.trim().is_empty());

        let is_else = tests.first().is_some_and(|test| test.trim() == "else");
        let condition = all(tests.iter().skip(is_else.into()).map(|test| self.test(test, folder)));
        self.branches.open(if is_else { self.last_scope } else { Some(false) });
        self.branches.otherwise(condition);
        let rest = match tail.split_at_checked(1) {
            Some(("{", rest)) => return rest,
            Some(("=", value)) => {
                let (value, rest) = value.split_at(end_of_value(value));
                self.assign(subject, value);
                rest
            }
            _ => {
                self.include(subject, folder);
                tail
            }
        };
        self.last_scope = self.branches.close();
        rest
    }

    fn include(&mut self, call: &str, folder: &Path) {
        let Some(("include", arguments)) = function_call(call) else { return };
        let path = self.expand(arguments[0]).join(" ");
        if self.branches.is_live() != Some(false)
            && let Some((file, text)) = self.includes.open(&path, folder)
        {
            self.run(&file, &text);
        }
    }

    fn assign(&mut self, subject: &str, value: &str) {
        let name = subject.trim_end_matches(['+', '-', '*', '~']);
        let (operator, name, new) = (&subject[name.len()..], name.trim(), self.expand(value));
        let old: Vec<String> = self.values(name).into_iter().map(str::to_owned).collect();
        let values = match operator {
            "" => new,
            "+" | "*" => [old, new].concat(),
            "-" => old.into_iter().filter(|it| !new.contains(it)).collect(),
            _ => vec![unknown(name)],
        };
        let value: String = values.iter().map(|it| format!("{it}{BETWEEN}")).collect();
        self.variables.set(name, &value, self.branches.is_live());
    }

    fn test(&self, test: &str, folder: &Path) -> Truth {
        let either = split_outside(test.trim(), '|');
        let [test] = either[..] else { return any(either.iter().map(|it| self.test(it, folder))) };
        let bare = test.trim_start_matches('!');
        let is_configured = |word: &str| self.values("CONFIG").contains(&word);
        let holds = match function_call(bare).as_ref().map(|(name, rest)| (*name, &rest[..])) {
            None if THIS_PLATFORM.contains(&bare) => Some(true),
            None if OTHER_PLATFORMS
                .iter()
                .any(|it| bare.trim_start_matches('*').starts_with(it)) =>
            {
                Some(false)
            }
            None => is_configured(bare).then_some(true),
            Some(("if", [inner])) if self.budget.enter() => {
                let holds = all(split_outside(inner, ':').iter().map(|it| self.test(it, folder)));
                self.budget.leave();
                holds
            }
            Some(("isEmpty", [name])) => known(&self.values(name).concat()).map(str::is_empty),
            Some(("CONFIG", [wanted @ ("debug" | "release"), _])) => {
                Some(is_configured("debug") == (*wanted == "debug"))
            }
            Some(("equals" | "contains", [name, value])) if self.variables.get(name).is_some() => {
                let value = self.expand(value).concat();
                any(self.values(name).into_iter().map(|it| Some(known(it)? == value)))
            }
            Some(("exists", [path])) => match self.expand(path).concat() {
                path if path.contains("cudnn") => None,
                path if path.starts_with(TOOLKIT) || path.starts_with("/usr/local/cuda") => {
                    Some(true)
                }
                path => Some(folder.join(known(&path)?).exists()),
            },
            _ => None,
        };
        if (test.len() - bare.len()) % 2 == 1 { not(holds) } else { holds }
    }

    fn expand(&self, text: &str) -> Vec<String> {
        if !self.budget.spend(text.len()) || !self.budget.enter() {
            return Vec::new();
        }
        let (mut word, mut quote, mut rest) = (String::new(), None, text);
        while let Some(letter) = rest.chars().next() {
            rest = &rest[letter.len_utf8()..];
            match letter {
                '\\' if rest.starts_with(|it| "\\\"'$[]{}()".contains(it)) => {
                    word += &rest[..1];
                    rest = &rest[1..];
                }
                '"' | '\'' if quote.is_none_or(|it| it == letter) => {
                    quote = quote.xor(Some(letter))
                }
                '$' if rest.starts_with('$') => {
                    let (found, after) = self.reference(&rest[1..]);
                    word += &found.join(if quote.is_some() { " " } else { BETWEEN });
                    rest = if self.budget.spend(word.len()) { after } else { "" };
                }
                // qmake fills these in for each file.
                '$' if rest.starts_with("{QMAKE_") => {
                    rest = rest.split_once('}').map_or("", |(_, after)| after);
                    word += "file.o";
                }
                _ if letter.is_whitespace() && quote.is_none() => word += BETWEEN,
                _ => word.push(letter),
            }
        }
        self.budget.leave();
        word.split(BETWEEN).filter(|it| !it.is_empty()).map(str::to_owned).collect()
    }

    /// The values of what follows a `$$`, and the text after it.
    fn reference<'a>(&self, text: &'a str) -> (Vec<String>, &'a str) {
        let name_end =
            text.find(|it: char| !it.is_alphanumeric() && !"_.".contains(it)).unwrap_or(text.len());
        let has_brackets = text[name_end..].starts_with('(') || text.starts_with('{');
        let end = closing(&text[name_end..])
            .filter(|_| has_brackets)
            .map_or(name_end, |it| name_end + it + 1);
        let reference = text[..end].trim_start_matches('{').trim_end_matches('}');
        let owned = |name: &str| self.values(name).into_iter().map(str::to_owned).collect();
        let part = |text: Option<&&str>| self.expand(text.unwrap_or(&"")).join(" ");
        let values = match function_call(reference).as_ref().map(|(name, rest)| (*name, &rest[..]))
        {
            None => owned(reference),
            Some(("", ["CUDA_PATH" | "CUDA_HOME" | "CUDA_DIR" | "CUDA_ROOT"])) => {
                vec![TOOLKIT.to_owned()]
            }
            Some((
                "clean_path" | "shell_path" | "shell_quote" | "system_path" | "quote",
                [path],
            )) => self.expand(path),
            Some(("join", [name, rest @ ..])) if !self.values(name).is_empty() => {
                let joined = self.values(name).join(&part(rest.first()));
                vec![format!("{}{joined}{}", part(rest.get(1)), part(rest.get(2)))]
            }
            Some(("join", _)) => Vec::new(),
            Some(_) => vec![unknown(reference)],
        };
        (values, &text[end..])
    }
}

/// A brace that is neither the value's own nor in quotes closes a scope.
fn end_of_value(text: &str) -> usize {
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    let closes_scope = |letter| {
        if !is_escaped {
            is_quoted ^= letter == '"';
            depth +=
                i32::from(!is_quoted && letter == '{') - i32::from(!is_quoted && letter == '}');
        }
        is_escaped = !is_escaped && letter == '\\';
        depth < 0
    };
    text.find(closes_scope).unwrap_or(text.len())
}

fn function_call(text: &str) -> Option<(&str, Vec<&str>)> {
    let (name, arguments) = text.strip_suffix(')')?.split_once('(')?;
    Some((name.trim(), split_outside(arguments, ',').into_iter().map(str::trim).collect()))
}
