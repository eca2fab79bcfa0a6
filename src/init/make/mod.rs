//! Follows a makefile's variables to the recipes that call a CUDA compiler.

mod functions;
mod rules;

use std::path::{Path, PathBuf};

use rules::{Rule, Rules};

use super::{
    Findings, files,
    logic::{Branches, Truth, known, not},
    project::{Project, TEST_TARGETS, is_cuda_switch, note_on_fixed_nvcc},
    script::{self, Budget, Includes, TOOLKIT, Variables, closing, split_outside, unknown},
    shell::Calls,
};
use crate::{
    cuda::{
        options::{Key, Output},
        systems::{System, command_line::Reading},
    },
    input::InputError,
};

/// What a cell gives on make's command line, which the makefile cannot change.
const OVERRIDDEN: &[(&str, &str)] = &[("CUDA_PATH", TOOLKIT), ("CUDA_HOME", TOOLKIT)];
const GIVEN: &[(&str, &str)] =
    &[("CXX", "g++"), ("CC", "gcc"), ("AR", "ar"), ("RM", "rm"), ("MAKE", "make")];
/// Stands for the file that a recipe writes.
const OUTPUT: &str = "output.o";
const ON: &[&str] = &["1", "on", "true", "y", "yes"];

#[derive(Default)]
struct Reader {
    folder: PathBuf,
    /// Not yet expanded, as `=` leaves them.
    variables: Variables,
    overridden: Variables,
    branches: Branches,
    budget: Budget,
    /// Their recipes are expanded when all else has been read.
    rules: Vec<Rule>,
    includes: Includes,
    /// A variable that turns CUDA on and is off, with the value that the makefile looks for.
    cuda_switch: Option<(String, String)>,
}

pub fn read(file: &Path, findings: &mut Findings) -> Result<(), InputError> {
    let mut project = Project::new(System::Make, file);
    let mut reader = Reader::of(file, None)?;
    if let Some((name, value)) = reader.cuda_switch.take() {
        reader = Reader::of(file, Some((&name, &value)))?;
        project.args.push(format!("{name}={value}"));
    }
    let mut calls = Calls::in_lines(reader.rules.iter().flat_map(|rule| &rule.recipe));
    if files::is_whole_project(file) {
        if let Err(what) = reader.add_test(&mut project) {
            findings.note(file, &what);
        }
        if let Some(nvcc) = &calls.fixed_nvcc {
            match reader.setting_that_moves(nvcc) {
                Some(setting) => project.args.push(setting),
                None => findings.note(file, &note_on_fixed_nvcc(nvcc)),
            }
        }
        if calls.readings.is_empty() && reader.variables.get("NVCC").is_some() {
            findings.note(file, "its arch list and options: no recipe of its own calls $(NVCC)");
            calls.readings.push(Reading { doubts_archs: true, ..Reading::default() });
        }
    }
    findings.add_project(project, &reader.includes, compiling(calls.readings));
    Ok(())
}

/// The commands that compile, with the libraries of those that only link.
fn compiling(readings: Vec<Reading>) -> Vec<Reading> {
    let compiles = |it: &Reading| {
        it.configuration.options.output() == Output::Object || !it.sources.is_empty()
    };
    let (mut compiling, linking): (Vec<_>, Vec<_>) = readings.into_iter().partition(compiles);
    let Some(first) = compiling.first_mut() else { return linking };
    let libraries = linking.iter().flat_map(|it| it.configuration.options.list(Key::Libraries));
    libraries.for_each(|library| first.set(Key::Libraries, library));
    compiling
}

impl Reader {
    fn of(file: &Path, setting: Option<(&str, &str)>) -> Result<Self, InputError> {
        let mut reader = Self {
            folder: files::folder_of(file).to_owned(),
            variables: Variables::with(GIVEN),
            overridden: Variables::with(&[OVERRIDDEN, setting.as_slice()].concat()),
            ..Self::default()
        };
        reader.run(&files::read(file)?);
        let mut rules = std::mem::take(&mut reader.rules);
        for rule in &mut rules {
            let has_source = rule.prerequisites.iter().any(|it| it.ends_with(".cu"));
            let inputs = if has_source { "source.cu" } else { "input.o" };
            for (name, value) in [
                ("<", "source.cu"),
                ("^", inputs),
                ("+", inputs),
                ("?", inputs),
                ("@", OUTPUT),
                ("*", "stem.o"),
            ] {
                reader.overridden.set(name, value, Some(true));
            }
            rule.recipe.iter_mut().for_each(|line| *line = reader.expand(line));
        }
        reader.budget.check(file)?;
        Ok(Self { rules, ..reader })
    }

    fn get(&self, name: &str) -> &str {
        self.overridden.get(name).or_else(|| self.variables.get(name)).unwrap_or_default()
    }

    /// Fails with a note on a target for tests that cannot serve as `test`.
    fn add_test(&mut self, project: &mut Project) -> Result<(), String> {
        let goal = Some(self.expand("$(.DEFAULT_GOAL)")).filter(|it| !it.is_empty());
        let rules = Rules { all: &self.rules, folder: &self.folder };
        let attempts = TEST_TARGETS.into_iter().filter(|it| rules.has(it)).map(|target| {
            let testing = rules.testing(target);
            testing
                .map(|it| (target, it))
                .map_err(|why| format!("the target `{target}`, as a test: {why}"))
        });
        let Some((target, testing)) = attempts.reduce(Result::or).transpose()? else {
            return Ok(());
        };
        project.test = Some(testing.command(target, &project.args));
        let goal = goal.or_else(|| rules.first_target().cloned());
        let mut targets = testing.needs;
        if let Some(goal) =
            goal.filter(|it| it != target && known(it).is_some() && !targets.is_empty())
        {
            targets.shift_insert(0, goal);
        }
        project.targets = Vec::from_iter(targets);
        Ok(())
    }

    /// An argument that leads a makefile from its own nvcc to the cell's.
    fn setting_that_moves(&mut self, nvcc: &str) -> Option<String> {
        let names = Vec::from_iter(self.variables.names().cloned());
        let root = nvcc.trim_end_matches("/bin/nvcc").trim_end_matches('/');
        [(root, "$(CUDA_HOME)"), (nvcc, "nvcc")].into_iter().find_map(|(own, of_cell)| {
            let mut holds_it =
                |name: &&String| self.reference(name).trim().trim_end_matches('/') == own;
            let is_about_cuda =
                |name: &&String| ["CUDA", "NV"].iter().any(|it| name.to_uppercase().contains(it));
            names
                .iter()
                .filter(is_about_cuda)
                .find(&mut holds_it)
                .map(|name| format!("{name}={of_cell}"))
        })
    }

    fn run(&mut self, text: &str) {
        if !self.budget.enter() {
            return;
        }
        let (mut in_rule, mut lines) = (false, script::logical_lines(text).into_iter());
        while let Some(line) = lines.next() {
            let (word, rest) = first_word(&line);
            match word {
                _ if in_rule && line.starts_with('\t') => {
                    let is_live = self.branches.is_live() != Some(false);
                    if let Some(rule) = self.rules.last_mut().filter(|_| is_live) {
                        rule.recipe.push(line);
                    }
                }
                "" => {}
                "ifeq" | "ifneq" | "ifdef" | "ifndef" => {
                    let condition = self.condition(word, rest);
                    self.branches.open(condition);
                }
                "else" => {
                    let (word, rest) = first_word(rest);
                    let condition = self.condition(word, rest);
                    self.branches.otherwise(condition);
                }
                "endif" => drop(self.branches.close()),
                "define" => {
                    lines.find(|line| line.trim() == "endef");
                    self.variables.set(first_word(rest).0, &unknown(rest), Some(true));
                }
                _ if self.branches.is_live() == Some(false) => {}
                "include" | "-include" | "sinclude" => self.include(rest, word == "include"),
                "override" | "export" => in_rule = self.statement(rest),
                _ => in_rule = self.statement(&line),
            }
        }
        self.budget.leave();
    }

    fn include(&mut self, names: &str, is_needed: bool) {
        for name in self.expand(names).split_whitespace() {
            let is_wanted = is_needed || files::locate(name, &self.folder).is_some();
            if is_wanted && let Some((_, text)) = self.includes.open(name, &self.folder) {
                self.run(&text);
            }
        }
    }

    fn condition(&mut self, word: &str, rest: &str) -> Truth {
        let holds = match word {
            "" => return Some(true),
            "ifdef" | "ifndef" => {
                let name = self.expand(rest);
                let is_set = !known(self.get(name.trim()))?.is_empty();
                // `ifndef` mostly gives a default, which may be a path.
                self.notice_switch(name.trim(), "1", is_set || word == "ifndef");
                is_set
            }
            _ => {
                let sides = match rest.strip_prefix('(').and_then(|it| it.strip_suffix(')')) {
                    Some(inner) => {
                        split_outside(inner, ',').into_iter().map(str::to_owned).collect()
                    }
                    None => shlex::split(rest)?,
                };
                let [left, right] = &sides[..] else { return None };
                let is_equal =
                    known(&self.expand(left))?.trim() == known(&self.expand(right))?.trim();
                let name = left.trim_matches(|it| "$(){}\" ".contains(it));
                self.notice_switch(name, right.trim_matches(['"', ' ']), is_equal);
                is_equal
            }
        };
        if word.starts_with("ifn") { not(Some(holds)) } else { Some(holds) }
    }

    fn notice_switch(&mut self, name: &str, value: &str, has_value: bool) {
        let is_on = |value: &str| ON.contains(&&*value.to_lowercase());
        if is_cuda_switch(name) && is_on(value) && !has_value && !is_on(self.get(name)) {
            self.cuda_switch.get_or_insert((name.to_owned(), value.to_owned()));
        }
    }

    fn add_rule(&mut self, line: &str) {
        let head = split_outside(line, ';')[0];
        let recipe = Vec::from_iter(line.get(head.len() + 1..).map(str::to_owned));
        let parts = Vec::from_iter(split_outside(head, ':').into_iter().map(|it| self.expand(it)));
        let words = |text: &str| {
            Vec::from_iter(text.split_whitespace().filter(|it| *it != "|").map(str::to_owned))
        };
        // A target's own variables are not followed.
        let prerequisites =
            parts.last().filter(|it| !it.contains('=')).map_or(Vec::new(), |it| words(it));
        self.rules.push(Rule { targets: words(&parts[0]), prerequisites, recipe });
    }

    /// Carries out an assignment, or says that the line starts a rule.
    fn statement(&mut self, line: &str) -> bool {
        let left = split_outside(line, '=')[0];
        let name = left.trim_end_matches([':', '+', '?', '!']);
        let is_rule = split_outside(name, ':').len() > 1;
        let Some(value) = line.get(left.len() + 1..).map(str::trim).filter(|_| !is_rule) else {
            let is_rule = is_rule || left.ends_with(':');
            match is_rule {
                true => self.add_rule(line),
                // It may hold an `eval`.
                false => drop(self.expand(line)),
            }
            return is_rule;
        };
        let (operator, name, is_live) =
            (&left[name.len()..], self.expand(name.trim()), self.branches.is_live());
        match operator {
            "" => self.variables.set(&name, value, is_live),
            "+" => self.variables.append(&name, " ", value, is_live),
            "?" if self.variables.get(&name).is_none() => self.variables.set(&name, value, is_live),
            "?" => {}
            "!" => self.variables.set(&name, &unknown(value), is_live),
            _ => {
                let value = self.expand(value).replace('$', "$$");
                self.variables.set(&name, &value, is_live);
            }
        }
        false
    }

    fn expand(&mut self, text: &str) -> String {
        if !self.budget.spend(text.len()) || !self.budget.enter() {
            return String::new();
        }
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            done += before;
            let first = after.chars().next().map_or(0, char::len_utf8);
            let end = closing(after).filter(|_| after.starts_with(['(', '{']));
            let (name, length) =
                end.map_or((&after[..first], first), |end| (&after[1..end], end + 1));
            done += &self.reference(name);
            rest = &after[length..];
        }
        self.budget.leave();
        done + rest
    }

    fn reference(&mut self, reference: &str) -> String {
        match first_word(reference) {
            ("$", _) => "$".to_owned(),
            (name, "") if !name.contains(':') => {
                let name = self.expand(name);
                let value = self.get(&name).to_owned();
                self.expand(&value)
            }
            (_, "") if let Some(value) = self.substitution(reference) => value,
            (function, arguments) => (self.call(function, &split_outside(arguments, ',')))
                .unwrap_or_else(|| unknown(&format!("({reference})"))),
        }
    }

    /// Such as `SOURCES:.cu=.o`.
    fn substitution(&mut self, reference: &str) -> Option<String> {
        let (name, patterns) = reference.split_once(':')?;
        let (from, to) = patterns.split_once('=')?;
        let lead = if from.contains('%') { "" } else { "%" };
        self.call(
            "patsubst",
            &[&format!("{lead}{from}"), &format!("{lead}{to}"), &format!("$({name})")],
        )
    }

    fn call(&mut self, function: &str, arguments: &[&str]) -> Option<String> {
        match (function, arguments) {
            ("foreach", [name, list, body @ ..]) => {
                let list = self.expand(list);
                let each = list.split_whitespace().map(|item| {
                    self.variables.set(name.trim(), item, Some(true));
                    self.expand(&body.join(","))
                });
                return Some(each.collect::<Vec<_>>().join(" "));
            }
            ("eval", _) => {
                let line = self.expand(&arguments.join(","));
                self.statement(&line);
                return Some(String::new());
            }
            _ => {}
        }
        let arguments: Vec<String> = arguments.iter().map(|it| self.expand(it)).collect();
        functions::call(function, &arguments, &self.folder)
    }
}

fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim();
    let word = split_outside(line, ' ')[0];
    let word = word.split('\t').next().unwrap_or(word);
    let word = ["ifeq", "ifneq"]
        .into_iter()
        .find(|it| word.starts_with(&format!("{it}(")))
        .unwrap_or(word);
    (word, line[word.len()..].trim_start())
}
