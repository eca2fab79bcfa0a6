//! A makefile's rules, and what it takes to run its tests on a machine that cannot build.

use std::path::Path;

use indexmap::IndexSet;

use crate::{
    cuda::systems::shell_word,
    init::{logic::known, shell},
};

/// Patterns can lead from each target to another for ever.
const MOST_STEPS: usize = 2000;
/// Commands that test nothing.
const CHORES: &[&str] = &[
    ":", "[", "cd", "cp", "echo", "exit", "for", "mkdir", "printf", "rm", "test", "touch", "true",
];

#[derive(Default)]
pub struct Rule {
    pub targets: Vec<String>,
    pub prerequisites: Vec<String>,
    pub recipe: Vec<String>,
}

/// What the `%` of a pattern stands for in `word`, if that matches.
pub fn stem<'a>(pattern: &str, word: &'a str) -> Option<&'a str> {
    match pattern.split_once('%') {
        Some((start, end)) => word.strip_prefix(start)?.strip_suffix(end),
        None => (pattern == word).then_some(""),
    }
}

pub struct Rules<'a> {
    pub all: &'a [Rule],
    pub folder: &'a Path,
}

/// How a target that runs tests is split between the build and the GPU's machine.
#[derive(Default)]
pub struct Testing {
    /// What the build must make for it.
    pub needs: IndexSet<String>,
    /// Those of `needs` that make would make again, since no file has their name.
    always_remade: Vec<String>,
}

impl Testing {
    pub fn command(&self, target: &str, settings: &[String]) -> String {
        let old = self.always_remade.iter().map(|name| format!("--assume-old={name}"));
        let words = old.chain(settings.iter().cloned()).chain([target.to_owned()]);
        words.fold("make".to_owned(), |line, word| format!("{line} {}", shell_word(&word)))
    }
}

impl Rules<'_> {
    fn naming(&self, target: &str) -> impl Iterator<Item = &Rule> {
        self.all.iter().filter(move |rule| rule.targets.iter().any(|it| it == target))
    }

    pub fn has(&self, target: &str) -> bool {
        self.naming(target).next().is_some()
    }

    fn is_phony(&self, target: &str) -> bool {
        self.naming(".PHONY").any(|rule| rule.prerequisites.iter().any(|it| it == target))
    }

    pub fn first_target(&self) -> Option<&String> {
        let mut targets = self.all.iter().flat_map(|rule| &rule.targets);
        targets.find(|it| !it.contains('%') && (!it.starts_with('.') || it.contains('/')))
    }

    /// All rules for a target as one, with a pattern's recipe where they have none.
    fn of(&self, target: &str) -> Option<Rule> {
        let mut merged = Rule::default();
        for rule in self.naming(target) {
            merged.prerequisites.extend(rule.prerequisites.clone());
            merged.recipe.extend(rule.recipe.clone());
        }
        let matching = self.all.iter().filter(|rule| !rule.recipe.is_empty()).filter_map(|rule| {
            Some((rule, rule.targets.iter().find_map(|pattern| stem(pattern, target))?))
        });
        // A name that only gathers others, such as `all`, is not for `%: %.cu` to make.
        let is_aggregate =
            self.has(target) && merged.prerequisites.iter().all(|it| !it.contains('.'));
        match matching.min_by_key(|(_, stem)| stem.len()) {
            _ if !merged.recipe.is_empty() || is_aggregate || self.is_phony(target) => {}
            Some((rule, stem)) => {
                merged
                    .prerequisites
                    .extend(rule.prerequisites.iter().map(|it| it.replace('%', stem)));
                merged.recipe = rule.recipe.clone();
            }
            None if self.has(target) => {}
            None => return None,
        }
        Some(merged)
    }

    fn is_built(&self, target: &str) -> bool {
        self.of(target).is_some_and(|rule| commands_in(&rule.recipe).any(|it| shell::builds(&it)))
    }

    /// Fails with the reason why `make TARGET` would be no test.
    pub fn testing(&self, target: &str) -> Result<Testing, &'static str> {
        if self.is_built(target) {
            return Err("it builds or calls make, and a test only runs what was built");
        } else if !self.is_phony(target) && self.folder.join(target).exists() {
            return Err("it is not .PHONY and a file has its name, so make may do nothing");
        }
        let (mut testing, mut lines) = (Testing::default(), Vec::new());
        let mut names = IndexSet::from([target.to_owned()]);
        for next in 0.. {
            let Some(name) = names.get_index(next).cloned() else { break };
            if known(&name).is_none() || next > MOST_STEPS {
                return Err("what it needs is only known in a build");
            }
            match self.of(&name) {
                None if self.folder.join(&name).exists() => {}
                None => _ = testing.needs.insert(name),
                Some(rule) if self.is_built(&name) => {
                    let is_output = |word: String| word == name || word == super::OUTPUT;
                    if self.is_phony(&name) || !commands_in(&rule.recipe).flatten().any(is_output) {
                        testing.always_remade.push(name.clone());
                    }
                    testing.needs.insert(name);
                }
                Some(rule) => {
                    names.extend(rule.prerequisites);
                    lines.extend(rule.recipe);
                }
            }
        }
        // make goes on after a line with a dash, whatever becomes of it.
        lines.retain(|line| !line.trim_start_matches(['\t', ' ', '@']).starts_with('-'));
        // `check` is also a name for lints, and for checks of the machine.
        let tests = |words: Vec<String>| {
            let names_a_program =
                || words.iter().any(|it| self.is_built(it.trim_start_matches("./")));
            !CHORES.contains(&&*words[0]) && (!testing.needs.is_empty() || names_a_program())
        };
        let is_test = commands_in(&lines).any(tests);
        is_test.then_some(testing).ok_or("it is not seen to run anything that is built")
    }
}

fn commands_in(recipe: &[String]) -> impl Iterator<Item = Vec<String>> {
    recipe.iter().filter_map(|line| shell::commands(line)).flatten()
}
