use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::cuda::options::Value;

const SAMPLES: &str = include_str!("../../../tests/fixtures/log-samples.txt");

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

fn code(names: &str) -> Vec<Code> {
    names.split(' ').map(|name| name.parse().unwrap()).collect()
}

fn options(key: Key, value: Value) -> BuildOptions {
    let mut options = BuildOptions::default();
    options.add(key, value);
    options
}

fn flags(flag: &str) -> BuildOptions {
    options(Key::Flags, Value::List(vec![flag.into()]))
}

#[test]
fn every_pattern_compiles_and_every_needle_can_be_found() {
    for sign in signs::all() {
        line::pattern(sign.pattern);
        assert!(sign.needles.iter().all(|needle| !needle.contains(['\'', '"', '`'])));
    }
    hints::HINTS.iter().for_each(|hint| drop(line::pattern(hint.pattern)));
}

#[test]
fn each_sample_gets_its_status_stage_cause_and_fix() {
    let mut wrong = Vec::new();
    for sample in SAMPLES.split("\n== ").skip(1) {
        let (heading, log) = sample.split_once('\n').unwrap();
        let (verdict, words) = heading.split_once(':').unwrap();
        let Setback { status, problem } = diagnose(log, &Context::default());
        let found = format!("{status} {} {}", problem.stage, problem.cause);
        if found != verdict || !problem.fix.as_deref().unwrap_or("").contains(words.trim()) {
            wrong.push(format!("{heading}\n  {found}: {:?}", problem.fix));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_cmake_error_is_quoted_to_the_end_of_its_sentence() {
    for (body, end) in [
        ("Cannot find source file:\n\n    a.cu\n\n  Tried extensions .c\n\n    x", "file: a.cu"),
        (
            "Target links to:\n\n    a::b\n\n  but it was not found.",
            "to: a::b but it was not found.",
        ),
        ("It failed.\n\n  Another matter:\n\n    x", "It failed."),
        ("Give one of:\n-- Configuring\n    x", "Give one of:"),
    ] {
        let log = format!("CMake Error at CMakeLists.txt:1 (f):\n  {body}\n");
        let message = diagnose(&log, &Context::default()).problem.message;
        assert!(message.ends_with(end), "{message}");
    }
}

#[test]
fn a_refusal_is_incompatible_only_when_the_configuration_asked_for_it() {
    let word = |key, word: &str| options(key, Value::Word(word.into()));
    for (log, own, verbatim) in [
        (
            "Unknown option '--Ofast-compile=max'",
            word(Key::FastCompile, "max"),
            "--Ofast-compile=max",
        ),
        ("Value 'c++23' is not defined for option 'std'", word(Key::Std, "23"), "-std=c++23"),
        ("Unsupported gpu architecture 'compute_50'", BuildOptions::default(), "-arch=sm_50"),
    ] {
        let status = |options| {
            let context = Context { options: Some(&options), ..Context::default() };
            diagnose(&format!("nvcc fatal   : {log}"), &context).status
        };
        assert_eq!(status(own), Status::Incompatible, "{log}");
        assert_eq!(status(flags(verbatim)), Status::Failed, "{log}");
    }
}

#[test]
fn a_standard_that_a_project_sets_itself_is_no_refusal_of_the_cell() {
    let log = "nvcc fatal   : Value 'c++71' is not defined for option 'std'";
    for options in [BuildOptions::default(), options(Key::Std, Value::Word("17".into()))] {
        let context = Context { options: Some(&options), ..Context::default() };
        assert_eq!(diagnose(log, &context).status, Status::Failed);
    }
}

#[test]
fn a_program_cannot_talk_itself_into_incompatible() {
    let (old, new) = (version("12.4"), version("13.2"));
    let status = |log, held, toolkit, driver| {
        let context = Context {
            stage: Some(Stage::Run),
            code: &code(held),
            gpu: Some(Arch::plain(90)),
            toolkit: Some(toolkit),
            driver: Some(driver),
            ..Context::default()
        };
        diagnose(log, &context).status
    };
    for (log, held) in [
        ("no kernel image is available", "sm_80"),
        ("compiled with an unsupported toolchain", "compute_80"),
        ("CUDA driver version is insufficient", "sm_90"),
    ] {
        assert_eq!(status(log, held, &new, &old), Status::Incompatible, "{log}");
        assert_eq!(status(log, "sm_90", &old, &new), Status::Failed, "{log}");
    }
    let log = "nvcc fatal   : Unsupported gpu architecture 'compute_50'";
    assert_eq!(status(log, "sm_80", &new, &old), Status::Failed);
}

#[test]
fn an_unknown_failure_keeps_its_decisive_line() {
    let log = "a.cu(1): warning #177-D: variable \"error\" is unused\n\
               make[2]: *** [a.o] Error 1\n\
               a.cu(7): error: expected a \")\"\n\
               a.cu(9): error: expected a \";\"\n";
    assert_eq!(
        diagnose(log, &Context::default()).problem.message,
        "a.cu(7): error: expected a \")\""
    );
    assert_eq!(diagnose("start\nsum is 3\n\n", &Context::default()).problem.message, "sum is 3");
    for line in ["mkdir: cannot create directory 'bin': File exists", "sh: 1: bison: not found"] {
        let log = format!("{line}\nmake: *** [all] Error 1\n");
        assert_eq!(diagnose(&log, &Context::default()).problem.message, line);
    }
    assert!(!is_machine_fault(log));
    assert!(is_machine_fault("as: can't write a.o: 'No space left on device'"));
}

#[test]
fn a_build_that_succeeds_is_reviewed() {
    let (toolkit, forced) = (version("12.4"), flags("-allow-unsupported-compiler"));
    let causes = |log: &str, clang: &str| {
        let context = Context {
            toolkit: Some(&toolkit),
            host: Some((Family::Clang, &version(clang))),
            options: Some(&forced),
            ..Context::default()
        };
        let name = |problem: Problem| problem.cause.to_string();
        review(log, &context)
            .map(|warnings| warnings.into_iter().map(name).collect::<Vec<_>>().join(" "))
            .map_err(|refusal| (refusal.status, name(refusal.problem)))
    };
    assert_eq!(causes("", "17"), Ok(String::new()));
    assert_eq!(causes("", "18"), Ok("host-compiler-forced".into()));
    let deprecated = "nvcc warning : Support for offline compilation for architectures prior to";
    assert_eq!(causes(deprecated, "17"), Ok("arch-deprecated".into()));
    let dropped = "The -std=c++20 flag is not supported with the configured host compiler.";
    assert_eq!(
        causes(&format!("nvcc warning : {dropped}"), "10"),
        Err((Status::Incompatible, "host-compiler-too-old".into()))
    );
    assert_eq!(causes(&format!("a.cu:1:2: warning: {dropped}"), "10"), Ok(String::new()));
}

fn messages(pieces: std::slice::Chunks<u8>) -> Vec<(u64, Problem)> {
    let context = Context::default();
    let mut reader = Reader::new(&context);
    pieces.for_each(|piece| reader.feed(piece));
    reader.failures(&context).into_iter().map(|found| (found.line, found.problem)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_log_reads_the_same_in_pieces_of_any_size(
        start in 0..SAMPLES.len() - 800,
        damage in prop::collection::vec((0..800usize, any::<u8>()), 0..20),
        size in 1..200usize,
    ) {
        let mut log = SAMPLES.as_bytes()[start..start + 800].to_vec();
        for (place, byte) in damage {
            log[place] = byte;
        }
        prop_assert_eq!(messages(log.chunks(size)), messages(log.chunks(log.len())));
    }
}
