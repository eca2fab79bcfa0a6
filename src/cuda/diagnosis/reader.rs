//! Reads a log of any size in pieces, and keeps the few lines that may matter.

use std::{
    collections::HashSet,
    io,
    sync::{LazyLock, OnceLock},
};

use aho_corasick::AhoCorasick;
use regex::bytes::Regex;

use super::{
    Context,
    hints::{Gathered, HINTS, Topic},
    line::{self, Line},
    signs::{self, Sign},
};
use crate::cuda::status::Stage;

/// The rest of a longer line is passed over.
const LONGEST_LINE: usize = 16 * 1024;
/// How many different lines are kept for each sign.
const CLUES_PER_SIGN: usize = 64;
/// How many lines are searched for each hint.
const TRIES_PER_HINT: usize = 1000;
/// How many lines after a clue are kept with it: its source, a call's argument types, a note.
const SEQUEL_LINES: usize = 3;

/// The signs and then the hints. One automaton finds all their needles, and a row's pattern is
/// compiled only once a line has held its needle.
struct Index {
    signs: Vec<&'static Sign>,
    needles: AhoCorasick,
    row_of_needle: Vec<usize>,
    patterns: Vec<OnceLock<Regex>>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let signs: Vec<&Sign> = signs::all().collect();
    let rows = signs.iter().map(|sign| sign.needles).chain(HINTS.iter().map(|hint| hint.needles));
    let (row_of_needle, needles): (Vec<usize>, Vec<&str>) = rows
        .enumerate()
        .flat_map(|(row, needles)| needles.iter().map(move |needle| (row, needle)))
        .unzip();
    Index {
        needles: AhoCorasick::new(needles).expect("the needles are few and short"),
        row_of_needle,
        patterns: vec![OnceLock::new(); signs.len() + HINTS.len()],
        signs,
    }
});

/// The groups of a row's pattern in this text, the whole match first.
fn groups(row: usize, pattern: &str, text: &str) -> Option<Vec<String>> {
    if pattern.is_empty() {
        return Some(Vec::new());
    }
    let pattern = INDEX.patterns[row].get_or_init(|| line::pattern(pattern));
    let found = pattern.captures(text.as_bytes())?;
    let groups = found.iter().flatten();
    Some(groups.map(|group| String::from_utf8_lossy(group.as_bytes()).into()).collect())
}

/// A line that matches a sign.
pub(super) struct Clue {
    pub sign: &'static Sign,
    pub number: u64,
    pub line: Line,
    /// The groups of the sign's pattern that took part in the match.
    pub groups: Vec<String>,
    pub sequel: String,
}

/// CMake wraps what it quotes from a compiler, so its paragraphs are joined again.
struct CmakeError {
    /// The column at which CMake's own output starts.
    margin: usize,
    number: u64,
    paragraph: String,
    /// The line of the error's clues, while their sentence may go on.
    unfinished: Option<u64>,
}

/// Takes a log in pieces of any size, in bounded memory.
pub struct Reader {
    /// For each row of the index, how many more lines it may take.
    allowance: Vec<usize>,
    unfinished: Vec<u8>,
    line_number: u64,
    cmake: Option<CmakeError>,
    rows_hit: Vec<usize>,
    seen: HashSet<String>,
    sequel_wanted: usize,
    pub(super) clues: Vec<Clue>,
    pub(super) hints: Gathered,
}

impl Reader {
    pub fn new(context: &Context) -> Self {
        // What a program prints is no verdict of a compiler, nor the reverse.
        let is_run = |stage| matches!(stage, Stage::Load | Stage::Run);
        let applies = |sign: &Sign| match context.stage {
            Some(stage) if !sign.is_fallback() => is_run(stage) == sign.stage.is_some_and(is_run),
            _ => true,
        };
        let is_wanted = |topic| match topic {
            Topic::Toolkit => context.toolkit.is_none(),
            Topic::Host(_) => context.host.is_none(),
            _ => true,
        };
        let signs = INDEX.signs.iter().map(|sign| usize::from(applies(sign)) * CLUES_PER_SIGN);
        let hints = HINTS.iter().map(|hint| usize::from(is_wanted(hint.topic)) * TRIES_PER_HINT);
        Self {
            allowance: signs.chain(hints).collect(),
            unfinished: Vec::new(),
            line_number: 1,
            cmake: None,
            rows_hit: Vec::new(),
            seen: HashSet::new(),
            sequel_wanted: 0,
            clues: Vec::new(),
            hints: Gathered(vec![None; HINTS.len()]),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            self.hold(&bytes[start..end]);
            self.end_line();
            self.line_number += u64::from(bytes[end] == b'\n');
            start = end + 1;
        }
        self.hold(&bytes[start..]);
    }

    pub(super) fn end(&mut self) {
        self.end_line();
        self.end_paragraph();
    }

    fn hold(&mut self, bytes: &[u8]) {
        let room = LONGEST_LINE - self.unfinished.len();
        self.unfinished.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn end_line(&mut self) {
        if self.unfinished.is_empty() && self.cmake.is_none() {
            return;
        }
        let mut bytes = std::mem::take(&mut self.unfinished);
        let mut text = String::from_utf8_lossy(&bytes);
        if text.contains('\x1b') {
            text = anstream::adapter::strip_str(&text).collect::<String>().into();
        }
        self.unwrap_cmake(&text);
        bytes.clear();
        self.unfinished = bytes;
    }

    fn unwrap_cmake(&mut self, text: &str) {
        if let Some(cmake) = &mut self.cmake {
            let own = text.get(cmake.margin..).unwrap_or_default();
            let is_wrapped = own.strip_prefix("  ").is_some_and(|rest| !rest.starts_with(' '));
            if is_wrapped && !own.trim().is_empty() && cmake.paragraph.len() < LONGEST_LINE {
                if cmake.paragraph.is_empty() {
                    cmake.number = self.line_number;
                }
                cmake.paragraph.extend([" ", own.trim()]);
                return;
            }
            let has_ended = own.starts_with(|first: char| first != ' ');
            self.end_paragraph();
            self.cmake.take_if(|_| has_ended);
            self.continue_sentence(own, true);
        }
        if text.contains("CMake Error") && line::without_prefix(text).starts_with("CMake Error") {
            let margin = text.find("CMake Error").unwrap_or(0);
            let paragraph = text[margin..].trim_end().to_owned();
            let number = self.line_number;
            self.cmake = Some(CmakeError { margin, number, paragraph, unfinished: Some(number) });
        } else {
            self.scan(text, self.line_number);
        }
    }

    fn end_paragraph(&mut self) {
        if let Some(cmake) = &mut self.cmake {
            let (paragraph, number) = (std::mem::take(&mut cmake.paragraph), cmake.number);
            if cmake.unfinished != Some(number) {
                self.continue_sentence(&paragraph, false);
            }
            self.scan(&paragraph, number);
        }
    }

    /// CMake sets names apart in mid-sentence: "Cannot find source file:", and below it the file.
    fn continue_sentence(&mut self, text: &str, is_set_apart: bool) {
        let text = text.trim();
        let is_open = |cmake: &&mut CmakeError| cmake.unfinished.is_some() && !text.is_empty();
        let Some(cmake) = self.cmake.as_mut().filter(is_open) else { return };
        let number = cmake.unfinished.take();
        let clues = self.clues.iter_mut().rev().skip_while(|clue| Some(clue.number) > number);
        for Clue { line, .. } in clues.take_while(|clue| Some(clue.number) == number) {
            let goes_on =
                is_set_apart || line.text.ends_with(':') || text.starts_with(char::is_lowercase);
            if goes_on && line.text.len() < LONGEST_LINE {
                line.text.extend([" ", text]);
                cmake.unfinished = number;
            }
        }
    }

    fn scan(&mut self, text: &str, number: u64) {
        // Only the caret under it shows that the line before was quoted source.
        if text.ends_with('^') && line::without_prefix(text) == "^" {
            let is_quoted =
                |clue: &mut Clue| clue.number + 1 == number && clue.line.place().is_none();
            while self.clues.pop_if(is_quoted).is_some() {}
        }
        let mut rows = std::mem::take(&mut self.rows_hit);
        rows.clear();
        let hits = INDEX.needles.find_overlapping_iter(text);
        let hit_rows = hits.map(|hit| INDEX.row_of_needle[hit.pattern()]);
        rows.extend(hit_rows.filter(|&row| self.allowance[row] > 0));
        rows.sort_unstable();
        rows.dedup();
        let (signs, hints) = rows.split_at(rows.partition_point(|&row| row < INDEX.signs.len()));
        for &row in hints {
            self.try_hint(row, text);
        }
        if !self.try_signs(signs, text, number) && self.sequel_wanted > 0 {
            self.sequel_wanted -= 1;
            let last = self.clues.last().map(|clue| clue.number);
            for clue in self.clues.iter_mut().rev().take_while(|clue| Some(clue.number) == last) {
                clue.sequel.extend([line::without_prefix(text), "\n"]);
            }
        }
        self.rows_hit = rows;
    }

    fn try_hint(&mut self, row: usize, text: &str) {
        let hint = row - INDEX.signs.len();
        self.allowance[row] -= 1;
        if let Some(groups) = groups(row, HINTS[hint].pattern, text) {
            self.hints.0[hint] = Some(groups.get(1..).unwrap_or_default().join("."));
            self.allowance[row] = 0;
        }
    }

    /// Whether the line became a clue.
    fn try_signs(&mut self, rows: &[usize], text: &str, number: u64) -> bool {
        if rows.is_empty() {
            return false;
        }
        let line = Line::parse(text);
        let mut rows = rows.iter().filter(|&&row| INDEX.signs[row].by.admits(&line)).peekable();
        if rows.peek().is_none() || self.seen.contains(&line.gist()) {
            return false;
        }
        // Each tool quotes in its own way, and gcc's depends on the locale.
        let plain = line.text.replace(['‘', '’', '`', '"'], "'");
        let before = self.clues.len();
        for &row in rows {
            let sign = INDEX.signs[row];
            if let Some(groups) = groups(row, sign.pattern, &plain) {
                self.allowance[row] -= 1;
                let (line, sequel) = (line.clone(), String::new());
                self.clues.push(Clue { sign, number, line, groups, sequel });
            }
        }
        let is_clue = self.clues.len() > before;
        if is_clue {
            self.seen.insert(line.gist());
            self.sequel_wanted = SEQUEL_LINES;
        }
        is_clue
    }
}

impl io::Write for Reader {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.feed(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
