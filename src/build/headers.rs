//! Reads what a C++ compiler says of its headers, and what a header may make it look for.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// The prerequisites in the rules that `-MD` writes.
pub fn prerequisites(rules: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for rule in rules.replace("\\\n", " ").lines() {
        let Some((_, list)) = rule.split_once(": ") else { continue };
        let list = list.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
        paths.extend(list.split(' ').filter(|it| !it.is_empty()).map(|it| it.replace('\0', " ")));
    }
    paths
}

/// The include folders in the output of `-E -v`, with those that do not exist yet.
pub fn search_folders(log: &str) -> Option<Vec<String>> {
    let (before, _) = log.split_once("End of search list.")?;
    let (before, list) = before.split_once("search starts here:")?;
    let missing = before.lines().filter_map(|line| {
        line.strip_prefix("ignoring nonexistent directory \"")?.strip_suffix('"')
    });
    let present = list.lines().filter_map(|line| line.strip_prefix(' '));
    Some(missing.chain(present).map(str::to_owned).collect())
}

#[derive(Debug, Default, PartialEq)]
pub struct Mentions {
    /// Whatever a directive could be naming as a header. Too many is harmless.
    pub names: Vec<String>,
    /// A macro makes the argument of a `__has_include`, so `names` may be short.
    pub computes_a_name: bool,
    /// It asks the time, or has the assembler read a file. No depfile lists either.
    pub reads_unlisted: bool,
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?m-u){text}")).expect("the patterns here are fixed")
}

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    let rest = r"(?:\\\r?\n|[^\n])*";
    let conditional = r"(?:include|import|embed|if\b|elif\b)";
    let macro_for_a_name = r#"define[ \t]+\w+[ \t]+[<"]|define[^\n]*has_include"#;
    pattern(&format!(r"#[ \t]*(?:{conditional}|{macro_for_a_name}){rest}"))
});
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<[^<>\n ][^<>\n]*>|"[^"\n]+""#));
static COMPUTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(define\s+)?__has_include(?:_next)?\s*\(\s*[^<"\s]"#));
static UNLISTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\.incbin|\.include\s*\\"|__(?:DATE|TIME|TIMESTAMP)__"#));

/// The quoted and bracketed names in a directive or a `-D` flag.
pub fn names_in(text: &[u8]) -> impl Iterator<Item = String> {
    NAME.find_iter(text).map(move |name| {
        String::from_utf8_lossy(&text[name.start() + 1..name.end() - 1]).into_owned()
    })
}

pub fn mentions(source: &[u8]) -> Mentions {
    let mut mentions = Mentions { reads_unlisted: reads_unlisted(source), ..Mentions::default() };
    for directive in DIRECTIVE.find_iter(source).map(|found| found.as_bytes()) {
        mentions.names.extend(names_in(directive));
        mentions.computes_a_name |= COMPUTED.captures_iter(directive).any(|it| it.get(1).is_none());
    }
    mentions
}

pub fn reads_unlisted(source: &[u8]) -> bool {
    UNLISTED.is_match(source)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn finds_every_way_to_name_a_header() {
        let source = b"#include <a.h>\n # include \"b c.h\"\n#if X && \\\n HAS(<d/e.h>)\n\
            #define CONFIG \"f.h\"\nint g = 1 <h> 2;\n#define __has_include(x) 0\n";
        let expected = ["a.h", "b c.h", "d/e.h", "f.h"].map(str::to_owned).to_vec();
        assert_eq!(mentions(source), Mentions { names: expected, ..Mentions::default() });
        assert!(mentions(b"#if __has_include(QUOTE(a.h))").computes_a_name);
        assert!(mentions(b"#define HAS(x) __has_include(#x)").computes_a_name);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn depfile_paths_survive_escaping(paths in prop::collection::vec("/[a-z #$é'/.]{1,12}", 1..6)) {
            let escape = |path: &String| path.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
            let list: Vec<String> = paths.iter().map(escape).collect();
            prop_assert_eq!(prerequisites(&format!("a.o: {}\n", list.join(" \\\n "))), paths);
        }
    }
}
