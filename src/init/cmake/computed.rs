//! The commands that compute a variable's value.

use super::Reader;
use crate::init::script::{doubted, unknown};

/// A longer replacement could make a value grow out of all bounds.
const LONGEST_REPLACEMENT: usize = 64;

impl Reader {
    pub(super) fn compute(&mut self, command: &str, arguments: &[&str]) {
        match (command, arguments) {
            ("list", ["APPEND", name, items @ ..]) => self.append(name, ";", &items.join(";")),
            ("list", ["REMOVE_ITEM", name, unwanted @ ..]) => {
                let items = self.get(name).unwrap_or_default().split(';');
                self.set(
                    name,
                    &Vec::from_iter(items.filter(|it| !unwanted.contains(it))).join(";"),
                );
            }
            ("list", ["REMOVE_DUPLICATES" | "SORT" | "REVERSE", ..]) => {}
            ("string", ["APPEND", name, texts @ ..]) => self.append(name, "", &texts.concat()),
            ("string", ["TOUPPER", text, name]) => self.set(name, &text.to_uppercase()),
            ("string", ["TOLOWER", text, name]) => self.set(name, &text.to_lowercase()),
            ("string", ["REPLACE", from, to, name, texts @ ..])
                if !from.is_empty() && to.len() < LONGEST_REPLACEMENT =>
            {
                self.set(name, &texts.join(";").replace(from, to));
            }
            // The patterns tell whether there are CUDA sources among them.
            ("file", ["GLOB" | "GLOB_RECURSE", name, patterns @ ..]) => {
                self.set(name, &doubted(&patterns.join(";")))
            }
            _ => {
                for name in outputs(command, arguments) {
                    self.set(name, &unknown(&format!("${{{name}}}")));
                }
                self.maybe_set.extend(arguments.iter().map(|it| it.to_uppercase()));
            }
        }
    }
}

/// The variables that a command writes, which must not keep the values that they had.
fn outputs<'a>(command: &str, arguments: &[&'a str]) -> Vec<&'a str> {
    match (command, arguments) {
        ("execute_process", _) => {
            arguments.windows(2).filter(|it| it[0].ends_with("_VARIABLE")).map(|it| it[1]).collect()
        }
        ("list", ["GET" | "FIND" | "JOIN" | "LENGTH" | "SUBLIST", .., name])
        | ("list", ["TRANSFORM", .., "OUTPUT_VARIABLE", name])
        | ("list" | "math", [_, name, ..])
        | ("file", ["READ" | "STRINGS", _, name, ..])
        | ("string", ["REGEX", "REPLACE", _, _, name, ..] | ["REGEX", _, _, name, ..])
        | ("string", ["REPLACE", _, _, name, ..] | ["JOIN", _, name, ..])
        | ("string", ["CONCAT" | "PREPEND", name, ..] | ["STRIP" | "SUBSTRING", .., name]) => {
            vec![name]
        }
        _ => Vec::new(),
    }
}
