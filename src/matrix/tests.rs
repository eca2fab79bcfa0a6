//! What `plan` does not print. `tests/cli/plan.rs` has the rest.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    cuda::{options::Key, status::Status},
    results::{Axis, Mode, Shard},
};

fn read(text: &str, overrides: &Overrides) -> Matrix {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("matrix.yaml"), text).unwrap();
    Matrix::read(Some(folder.path()), overrides, folder.path()).unwrap()
}

fn product(text: &str) -> product::Product {
    let matrix = read(text, &Overrides::default());
    product::of(&matrix.rows, &matrix.exclude, &matrix.expect).unwrap()
}

#[test]
fn a_probe_adds_to_its_variant() {
    let cells = product(
        "{variants: {v: {defines: A, std: 14}}, probes: {name: saxpy, defines: B, std: 20}}",
    )
    .cells;
    assert_eq!(cells[0].options.list(Key::Defines), ["A", "B"]);
    assert_eq!(cells[0].options.word(Key::Std), Some("20"));
}

#[test]
fn an_include_asks_nothing_of_a_machines_own_toolkit() {
    let folder = tempfile::tempdir().unwrap();
    let source = "#ifdef TRACE\n#include <nvtx3/nvToolsExt.h>\n#endif";
    std::fs::write(folder.path().join("traced.cu"), source).unwrap();
    let folder = folder.path().display();
    let cells = product(&format!("toolkits: [12.4, {folder}]\nprobes: {folder}/traced.cu")).cells;
    assert_eq!(Vec::from_iter(cells.iter().map(|cell| cell.wanted().libraries.len())), [1, 0]);
}

#[test]
fn rules_reach_their_cells_in_order() {
    let cells = product(
        "toolkits: [12.4, 13.0]\nprobes: saxpy\nexpect:\n- {status: [passed, Built]}\n\
         - {toolkit: '>=13', probe: core, gpu: [9.0, '*H100*'], status: failed, reason: why}",
    )
    .cells;
    let (status, gpu) = (vec![Status::Failed], vec!["sm_90".to_owned(), "*H100*".to_owned()]);
    assert_eq!(cells[0].expect.len(), 1);
    assert!(
        cells[1].expect[0].status == [Status::Passed, Status::Built]
            && !cells[1].expect[0].names_probe
    );
    assert_eq!(
        cells[1].expect[1],
        Expectation {
            status,
            cause: Vec::new(),
            gpu,
            reason: Some("why".into()),
            names_probe: true
        }
    );
}

#[test]
fn what_is_wholly_excluded_is_not_missed() {
    let product = product("{hosts: [gcc-11, gcc-13], exclude: [{host: gcc-11}, {probe: saxpy}]}");
    let on = |axis| product.named.iter().filter(move |named| named.axis == axis);
    assert_eq!(on(Axis::Host).map(|it| &*it.name).collect::<Vec<_>>(), ["gcc-13"]);
    let core = on(Axis::Probe).next().unwrap();
    assert_eq!((&*core.name, core.labels.len()), ("core", product.cells.len()));
    assert!(product.excluded.contains(&"12.9/gcc-13/common/default/saxpy".to_owned()));
}

#[test]
fn the_release_profile_serves_a_file_that_lacks_it() {
    let release = Overrides { profile: Some("release".into()), ..Overrides::default() };
    let matrix = read("{toolkits: 12.4, probes: saxpy, gpu: none}", &release);
    assert!(matrix.locked() && matrix.request.strict && !matrix.request.build_only);
    assert_eq!(matrix.request.checks, [Mode::Jit, Mode::Sanitize]);
    assert_eq!((matrix.rows[0].size(), &matrix.rows[0].gpu), (1, &Some(GpuChoice::All)));
    assert_eq!(read("gpu: [0, 1]", &release).rows[0].gpu, "0,1".parse().ok());
}

#[test]
fn a_files_own_release_profile_replaces_only_the_keys_that_it_names() {
    let release = Overrides { profile: Some("release".into()), ..Overrides::default() };
    let matrix = read("{gpu: none, profiles: {Release: {probes: saxpy}}}", &release);
    assert!(matrix.is_lax_release() && !matrix.locked() && matrix.request.build_only);
    assert!(!read("profiles: {release: {strict: yes}}", &release).is_lax_release());
}

#[test]
fn a_cell_of_two_rows_runs_on_the_gpus_of_each() {
    for (first, second, both) in [("0", "1", "0,1"), ("auto", "all", "all"), ("none", "1", "1")] {
        let matrix = format!("{{probes: saxpy, rows: [{{gpu: {first}}}, {{gpu: {second}}}]}}");
        assert_eq!(product(&matrix).cells[0].gpu.to_string(), both);
    }
}

#[test]
fn a_rule_that_can_judge_no_cell_is_recorded() {
    let matrix = "probes: [saxpy, atomics]
expect:
- {toolkit: '>=129', status: passed}
- {host: gcc-13, status: passed}
- {probe: saxpy, status: skipped}
- {status: [passed, failed]}
- {gpu: sm_90, status: passed}";
    assert_eq!(Vec::from_iter(product(matrix).idle_rules), [3, 4]);
}

#[test]
fn the_gpu_flag_leaves_a_row_that_is_only_built() {
    let all = Overrides { gpu: Some(GpuChoice::All), ..Overrides::default() };
    let rows = read("{gpu: none, rows: [{archs: 80}, {archs: 120, gpu: none}]}", &all).rows;
    assert_eq!([&rows[0].gpu, &rows[1].gpu], [&Some(GpuChoice::All), &Some(GpuChoice::None)]);
}

#[test]
fn a_cell_is_fitted_to_its_needs() {
    let fitted = |probe: &str| {
        let cells =
            product(&format!("{{archs: 75-real;90, probes: {{name: saxpy, {probe}}}}}")).cells;
        match cells[0].fitted(&"12.4.131".parse().unwrap(), &[]) {
            Ok((archs, options)) => format!("{archs} {}", options.word(Key::Std).unwrap_or("-")),
            Err(setback) => format!("{} {}", setback.status, setback.problem.cause),
        }
    };
    assert_eq!(fitted("needs: {sm: sm_80, std: 20}"), "90 20");
    assert_eq!(fitted("needs: {toolkit: 12.4, std: 17}"), "75-real;90 -");
    for unmet in ["needs: {sm: 90a}", "needs: {toolkit: 12.10}", "needs: {std: 11}, std: 3"] {
        assert_eq!(fitted(unmet), "skipped needs-not-met", "{unmet}");
    }
}

#[test]
fn flags_select_the_cells_of_a_bundle() {
    let labels = product("{toolkits: 12.4, probes: saxpy}").cells.remove(0).labels;
    let selects = |values: &[(Axis, &str)]| {
        let values = values.iter().map(|&(axis, text)| (axis, text.to_owned())).collect();
        Overrides { values, ..Overrides::default() }.selects(&labels)
    };
    assert!(selects(&[]));
    assert!(selects(&[(Axis::Toolkit, "12.x"), (Axis::Host, "G++-13"), (Axis::Probe, "core")]));
    assert!(selects(&[
        (Axis::Toolkit, "13.0"),
        (Axis::Toolkit, "v12.4"),
        (Axis::Probe, "k/saxpy.cu")
    ]));
    assert!(!selects(&[(Axis::Toolkit, "12.4"), (Axis::Host, "gcc>=14")]));
}

#[test]
fn a_series_that_could_not_be_expanded_is_excluded_only_as_a_whole() {
    let left = |range: &str| {
        let matrix =
            format!("{{toolkits: [12.x, 11.8], probes: saxpy, exclude: {{toolkit: '{range}'}}}}");
        product(&matrix).cells.len()
    };
    assert_eq!([">=12.9", ">=12", "12.x", ">11.8"].map(left), [2, 1, 1, 1]);
}

#[test]
fn the_record_has_the_headers_that_sources_include() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::create_dir(folder.join("inc")).unwrap();
    for (name, text) in [
        ("matrix.yaml", "probes: {name: a, sources: a.cu, include_dirs: inc}"),
        ("a.cu", "#include <cstdio>\n # include \"near.h\"\nint main() {}"),
        ("near.h", "#include<far.h> // tuning\r\n"),
        ("inc/far.h", "#include \"../near.h\""),
        ("unused.h", ""),
    ] {
        std::fs::write(folder.join(name), text).unwrap();
    }
    let matrix = Matrix::read(Some(folder), &Overrides::default(), folder).unwrap();
    let cells = product::of(&matrix.rows, &[], &[]).unwrap().cells;
    let sources = provenance::sources(&cells, folder, matrix.catalog.root()).unwrap();
    assert_eq!(Vec::from_iter(sources.keys()), ["a.cu", "inc/far.h", "near.h"]);
}

#[test]
fn the_record_has_the_headers_that_flags_and_macros_bring_in() {
    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (folder, elsewhere) = (folder.path(), elsewhere.path());
    let options = format!(
        "defines: 'GIVEN=\"given.h\"', flags: [-isystem, {}, -include, forced.h]",
        elsewhere.display()
    );
    let source = "#define NAME <defined.h>\n#include NAME\n#include <plain.h>";
    std::fs::write(folder.join("matrix.yaml"), format!("probes: {{sources: a.cu, {options}}}"))
        .unwrap();
    std::fs::write(folder.join("a.cu"), source).unwrap();
    std::fs::write(folder.join("pasted.inc"), "").unwrap();
    for name in ["defined.h", "forced.h", "given.h", "plain.h", "unused.h"] {
        std::fs::write(elsewhere.join(name), "").unwrap();
    }
    let matrix = Matrix::read(Some(folder), &Overrides::default(), folder).unwrap();
    let cells = product::of(&matrix.rows, &[], &[]).unwrap().cells;
    let sources = provenance::sources(&cells, folder, matrix.catalog.root()).unwrap();
    let names = Vec::from_iter(sources.keys().filter_map(|it| it.rsplit('/').next()));
    assert_eq!(names, ["defined.h", "forced.h", "given.h", "plain.h", "a.cu", "pasted.inc"]);
}

fn grid(hosts: usize, probes: usize) -> Vec<Labels> {
    let labels = |cell: usize| Labels {
        host: (cell / probes).to_string(),
        probe: (cell % probes).to_string(),
        ..Labels::default()
    };
    (0..hosts * probes).map(labels).collect()
}

#[test]
fn a_cut_moves_a_little_to_keep_a_toolchain_whole() {
    assert_eq!(Shard { index: 1, count: 2 }.range(&grid(21, 10), |it| it), 0..100);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn shards_are_even_and_hold_each_cell_once(hosts in 1..12usize, probes in 1..40usize, count in 1..20u32) {
        let cells = grid(hosts, probes);
        let share = cells.len() / count as usize;
        let mut next = 0;
        for index in 1..=count {
            let range = Shard { index, count }.range(&cells, |it| it);
            prop_assert_eq!(range.start, next);
            prop_assert!(range.len().abs_diff(share) <= share / 5 + 1);
            next = range.end;
        }
        prop_assert_eq!(next, cells.len());
    }
}
