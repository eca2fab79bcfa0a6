//! Writes this machine's folders as variables, so that results can be published and compared.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::recipe::Invocation;
use crate::{cache::TOOLCHAINS, cuda::systems::shell_word, results::CellResult};

/// Folders with what stands for them, the longest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Portable(Vec<(String, String)>);

impl Portable {
    pub fn new(cache: &Path, matrix_folder: &Path) -> Self {
        let mut portable = Self::default();
        portable.add(cache, "$CUPROBE_CACHE");
        if cache.join(TOOLCHAINS).is_symlink() {
            portable.add(&cache.join(TOOLCHAINS), &format!("$CUPROBE_CACHE/{TOOLCHAINS}"));
        }
        portable.add(matrix_folder, "$MATRIX_DIR");
        // A shell's own name for the folder may lead through a link.
        let is_same = |it: &PathBuf| it.canonicalize().ok() == matrix_folder.canonicalize().ok();
        if let Some(typed) = std::env::var_os("PWD").map(PathBuf::from).filter(is_same) {
            portable.add(&typed, "$MATRIX_DIR");
        }
        portable
    }

    pub fn add(&mut self, folder: &Path, variable: &str) {
        let spellings = fs::canonicalize(folder).into_iter().chain([folder.to_owned()]);
        let spellings = spellings.filter(|it| it.parent().is_some());
        self.0.extend(spellings.map(|it| (it.display().to_string(), variable.to_owned())));
        self.0.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
        self.0.dedup();
    }

    /// Respells what was said of a cell outside its build: by an install, or by its runs.
    pub fn cell(&self, cell: &mut CellResult) {
        let mut problems = vec![&mut cell.problem];
        for run in &mut cell.runs {
            run.log = self.text(&run.log);
            problems.push(&mut run.problem);
        }
        for problem in problems.into_iter().flatten() {
            problem.message = self.text(&problem.message);
            problem.fix = problem.fix.as_ref().map(|fix| self.text(fix));
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.respell(text, str::to_owned, str::to_owned)
    }

    /// A line for a POSIX shell.
    pub fn command(&self, invocation: &Invocation) -> String {
        let variables =
            invocation.env.iter().map(|(name, value)| format!("{name}={}", self.word(value)));
        let words = [invocation.program.clone()].into_iter().chain(invocation.args());
        variables.chain(words.map(|word| self.word(&word))).collect::<Vec<_>>().join(" ")
    }

    pub fn word(&self, word: &str) -> String {
        let quoted = self.respell(word, shell_word, |variable| format!("\"{variable}\""));
        if quoted.is_empty() { "''".to_owned() } else { quoted }
    }

    fn respell(
        &self,
        text: &str,
        plain: impl Fn(&str) -> String,
        named: impl Fn(&str) -> String,
    ) -> String {
        let is_in_name = |it: char| it.is_alphanumeric() || "_-+.".contains(it);
        let (mut respelled, mut done) = (String::new(), 0);
        for (start, _) in text.match_indices('/') {
            // A folder starts a word or follows a flag such as `-I`, and is not the tail of a path.
            let lead = || {
                text[..start].rsplit(|it| !is_in_name(it) && it != '/').next().unwrap_or_default()
            };
            let is_here = |folder: &str| {
                text[start..].strip_prefix(folder).is_some_and(|rest| !rest.starts_with(is_in_name))
                    && (lead().is_empty() || lead().starts_with('-') && !lead().contains('/'))
            };
            if let Some((folder, variable)) =
                self.0.iter().find(|(it, _)| start >= done && is_here(it))
            {
                respelled.extend([plain(&text[done..start]), named(variable)]);
                done = start + folder.len();
            }
        }
        respelled + &plain(&text[done..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_folders_are_replaced() {
        let portable = Portable::new(Path::new("/my app/cache"), Path::new("/my app"));
        assert_eq!(
            portable.text("/my app/a.cu(3): /my app/cache/b.h /my apple/c /opt/my app/d"),
            "$MATRIX_DIR/a.cu(3): $CUPROBE_CACHE/b.h /my apple/c /opt/my app/d"
        );
        assert_eq!(portable.word("-I/my app/it's"), r#"-I"$MATRIX_DIR"'/it'\''s'"#);
    }
}
