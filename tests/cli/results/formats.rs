use cuprobe::{
    cuda::status::Status,
    report::{Format, render},
    results::{
        CellResult, Predicted, Results, Run,
        diff::{Threshold, compare},
    },
};
use proptest::{prelude::*, test_runner::RngSeed};

use super::sample::*;
use crate::support::assert_generated;

fn text(results: &Results) -> String {
    anstream::adapter::strip_str(&render(results, Format::Text)).to_string()
}

#[track_caller]
fn assert_says(results: &Results, phrases: &[&str]) {
    let text = text(results);
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

#[test]
fn the_schema_is_current() {
    let schema = serde_json::to_string_pretty(&schemars::schema_for!(Results)).unwrap();
    assert_generated("docs/schema/results.schema.json", &(schema + "\n"));
}

#[test]
fn the_first_screen_is_as_designed() {
    assert_generated("tests/fixtures/page/report.txt", &text(&matrix(2)));
}

#[test]
fn four_hundred_cells_with_one_cause_are_one_entry() {
    let results = matrix(400);
    assert_eq!(text(&results).matches("error: api-removed").count(), 1);
    let evidence = ["every cell with toolkit 13.0 and host gcc-13", "passes with toolkit 12.10"];
    assert_says(&results, &evidence);
}

#[test]
fn toolkits_are_ordered_by_number_and_ranges_are_named() {
    let cells = [passed("12.9 h a"), failed("12.10 h a"), failed("13.0 h a"), passed("12.4 h a")];
    assert_says(
        &results(cells),
        &["every cell with toolkit 12.10 or later", "passes with toolkit 12.9"],
    );
    let cells = [failed("1 g a"), failed("2 h a"), passed("1 h a"), passed("2 g a")];
    assert_says(&results(cells), &["2 of the 4 cells"]);
}

#[test]
fn without_a_gpu_every_format_says_that_nothing_was_run() {
    let results = results([built("12.4 gcc-13 a")]);
    assert!(text(&results).starts_with("Nothing was run"));
    for format in [Format::Markdown, Format::Html, Format::Table] {
        assert!(render(&results, format).contains("Nothing was run"), "{format:?}");
    }
    assert!(render(&results, Format::Junit).contains(r#"<skipped message="built, and not run""#));
}

#[test]
fn answers_code_warnings_and_wrong_predictions_are_shown() {
    let cell = |toolkit: &str, digest: &str| {
        let run = Run { digests: [("sum".into(), digest.into())].into(), ..pass(H100) };
        let mut cell = ran(&format!("{toolkit} h a"), [run]);
        cell.build.as_mut().unwrap().kernels[0].hash = digest.into();
        cell
    };
    let predicted = Some(Predicted::Incompatible("gcc is too new".into()));
    let surprise =
        CellResult { predicted, warnings: vec![problem("forced")], ..cell("12.0", "aa") };
    let phrases = [
        "2 answers: a: sum",
        "bb from every cell with toolkit 12.4 or later",
        "CUDA 12.0 and 12.4 │ 0 of 1",
        "CUDA 12.4 and 13.0 │ 1 of 1",
        "1 cell: forced",
        "predicted incompatible (gcc is too new), but measured passed",
    ];
    assert_says(&results([surprise, cell("12.4", "bb"), cell("13.0", "bb")]), &phrases);
}

#[test]
fn junit_is_red_where_the_run_does_not_hold_and_green_only_for_a_pass() {
    let mut results = results([
        passed("1 h a"),
        built("1 h b"),
        failed("1 h c"),
        unbuilt("1 h d", Status::Error, "download"),
        unbuilt("1 h e", Status::Incompatible, "arch"),
        expecting(failed("1 h f"), [rule(&[Status::Failed], &[])]),
        expecting(passed("1 h g"), [rule(&[Status::Failed], &[])]),
    ]);
    results.partial = true;
    let xml = render(&results, Format::Junit);
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let marks = cases.map(|case| case.first_element_child().map_or("", |it| it.tag_name().name()));
    let expected = ["error", "", "skipped", "failure", "error", "skipped", "skipped", "failure"];
    assert_eq!(Vec::from_iter(marks), expected);
    let on_root = Vec::from_iter(document.root_element().attributes().map(|it| it.name()));
    assert_eq!(on_root, ["name", "tests", "failures", "errors", "time"]);
}

#[test]
fn junit_has_the_text_that_gitlab_shows_and_a_time_everywhere() {
    let mut new = results([built("1 h a"), unbuilt("1 h b", Status::Incompatible, "arch")]);
    new.baseline = Some(compare(&results([built("1 h gone")]), &new, Threshold::default()));
    let xml = render(&new, Format::Junit);
    let document = roxmltree::Document::parse(&xml).unwrap();
    let tagged = |tags: [&'static str; 2]| {
        document.descendants().filter(move |node| tags.contains(&node.tag_name().name()))
    };
    assert!(tagged(["testsuite", "testcase"]).all(|node| node.has_attribute("time")));
    assert_eq!(
        Vec::from_iter(tagged(["failure", "skipped"]).flat_map(|node| node.text())),
        ["1/h/90/default/gone was built", "built, and not run", "incompatible: error: arch"]
    );
}

#[test]
fn markdown_fits_a_job_summary() {
    let mut results = matrix(2);
    results.request.matrix = Some("# a long matrix\n".repeat(100_000));
    let markdown = render(&results, Format::Markdown);
    assert!(markdown.len() < 1 << 20 && markdown.ends_with("report.html has the rest.**\n"));
    assert!(markdown.lines().nth(2).unwrap().contains("does not hold"));
}

fn assert_stays_text(words: &str) {
    let mut results = saying(words);
    results.request.matrix = None;
    let harmless = Results { request: results.request.clone(), ..saying("x") };
    let shape = |results: &Results, format, signs: &[&str]| {
        let text = render(results, format).replace(r"\\", "");
        let active =
            |sign: &&str| text.matches(sign).count() - text.matches(&format!("\\{sign}")).count();
        Vec::from_iter(signs.iter().map(active))
    };
    let signs: [(Format, &[&str]); 4] = [
        (Format::Text, &["\x1b", "\n", "\r", "\0"]),
        (Format::Markdown, &["|", "<", "`", "*", "[", "#", "\n"]),
        (Format::Table, &["|", "<", "`", "*", "[", "#", "\n"]),
        (Format::Html, &["<", "\0"]),
    ];
    for (format, signs) in signs {
        assert_eq!(shape(&results, format, signs), shape(&harmless, format, signs), "{format:?}");
    }
    roxmltree::Document::parse(&render(&results, Format::Junit)).unwrap();
    let table = render(&results, Format::Csv);
    let rows = Vec::from_iter(
        csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap),
    );
    assert_eq!(rows.len(), 2);
    assert!(
        !rows.iter().flatten().any(|field| field.trim_start().starts_with(['=', '+', '-', '@']))
    );
}

#[test]
fn markup_and_control_characters_stay_text() {
    assert_stays_text(HOSTILE);
    assert!(render(&saying("a|b"), Format::Markdown).contains(r"a\|b"));
    assert!(render(&saying("=1+1"), Format::Csv).contains(",'=1+1,"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_text_stays_text(words in r"[ \t]?[-=+@][\x00-\x1f!-/<>\[-`|é\u{85}\u{fffe}a ]{0,40}z") {
        assert_stays_text(&words);
    }
}
