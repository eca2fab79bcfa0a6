//! What the manual says of commands, files and modules is so.

use std::{collections::BTreeSet, fs, path::PathBuf};

use regex::Regex;

use crate::support::{assert_parses, repository};

fn files(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let all = walkdir::WalkDir::new(repository().join(folder)).into_iter();
    let paths = all.map(|it| it.unwrap().into_path());
    let chosen = paths.filter(|it| it.extension().is_some_and(|it| it == extension));
    chosen.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    ["README.md", "CHANGELOG.md", "docs"].into_iter().flat_map(|it| files(it, "md")).collect()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()).collect()
}

#[test]
fn every_command_in_a_block_parses() {
    let blocks = pages().into_iter().flat_map(|(_, text)| captures("(?s)```sh\n(.*?)```", &text));
    let lines = blocks.collect::<String>().replace("\\\n", " ");
    assert!(lines.matches("cuprobe ").count() > 20);
    lines.lines().for_each(assert_parses);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: String| {
        let is_kept = |it: &char| it.is_alphanumeric() || " -_".contains(*it);
        heading.to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
    };
    for (page, text) in pages() {
        for link in captures(r"\]\(([^):]+)\)", &text) {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let headings = || captures("(?m)^#+ (.+)", &fs::read_to_string(&target).unwrap());
            let is_there = target.exists()
                && (heading.is_empty() || headings().into_iter().any(|it| anchor(it) == heading));
            assert!(is_there, "{} links to {link}", page.display());
        }
    }
}

#[test]
fn a_module_imports_only_those_below_it_in_the_architectures_table() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let order = captures(r"(?m)^\| `(\w+)(?:/|\.rs)` \|", &page);
    let declared = captures(r"pub mod (\w+)", &files("src/lib.rs", "rs")[0].1);
    assert_eq!(BTreeSet::from_iter(&order), BTreeSet::from_iter(&declared));
    for (path, text) in files("src", "rs") {
        let top = path.strip_prefix(repository().join("src")).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        // rustfmt gives each module in a group of imports a line, unless all fit on one.
        let groups = captures(r"(?s)use crate::\{(.*?)\};", &text).concat();
        let imported =
            [captures(r"crate::(\w+)", &text), captures(r"(?m)^(?: {4})?(\w+)", &groups)];
        let on_one_line = captures(r"(?m)use crate::\{(.*)\};$", &text).join(", ");
        for above in order.iter().take_while(|it| *it != module) {
            let is_imported = imported.concat().contains(above)
                || on_one_line.split(", ").any(|it| it.split("::").next() == Some(above));
            assert!(!is_imported, "{} imports {above}", path.display());
        }
    }
}
