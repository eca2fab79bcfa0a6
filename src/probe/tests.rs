use std::fs;

use super::*;
use crate::{
    cuda::options::{Key, Output},
    input::{Node, Source},
};

/// The probes of a `probes` list, in a folder with these files.
fn list(entries: &str, files: &[(&str, &str)]) -> Result<Vec<Probe>, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let node = Node::from_yaml(entries, &Source::new("m.yaml", folder.path())).unwrap();
    let listed = Catalog::new(folder.path()).list(node.items()).map_err(|error| error.0)?;
    Ok(listed.iter().map(|listed| Probe::clone(&listed.probe)).collect())
}

fn names(probes: &[Probe]) -> Vec<&str> {
    probes.iter().map(|probe| &*probe.name).collect()
}

#[test]
fn comments_declare_a_probe_and_the_matrix_adds_to_it() {
    let source = "\u{feff}// cuprobe: {defines: A, timeout: 2m, needs: {sm: 9.0a, memory: 4 GiB}}\r\n\
        // cuprobe::Timer is not a declaration\r\n\
        // cuprobe: {sources: more.cu, parts: [\r\n\
        //   cuprobe:   {sources: lib/twice.cu, output: shared}]}\r\n\
        \t CUPROBE( main_entry ) {}\r\n";
    let files = [("k/a.cu", source), ("k/more.cu", ""), ("k/lib/twice.cu", "")];
    let entry = "{sources: k/a.cu, defines: B, needs: {toolkit: 12.10}, args: -n '1 2'}";
    let [probe] = &list(entry, &files).unwrap()[..] else { panic!("not one probe") };
    assert_eq!((&*probe.name, probe.timeout.as_secs()), ("a", 120));
    assert_eq!(probe.options.list(Key::Defines), ["A", "B"]);
    assert_eq!(probe.args, ["-n", "1 2"]);
    let (sm, toolkit) = ("90a".parse().ok(), "12.10".parse().ok());
    assert_eq!(probe.needs, Needs { sm, toolkit, memory: Some(4 << 30), ..Needs::default() });
    assert!(probe.sources[1].ends_with("k/more.cu"));
    assert_eq!((&*probe.parts[0].name, probe.parts[0].options.output()), ("twice", Output::Shared));
    assert_eq!(probe.harness.as_ref().unwrap().entry, "main_entry");
}

#[test]
fn a_glob_gives_plain_programs_in_order_of_name() {
    let files =
        [("k/b.cu", "// CUPROBE(no)"), ("k/a.cu", ""), ("k/.#a.cu", ""), ("k/deep/c.cu", "")];
    let probes = list("[k/*.cu, k/a.cu]", &files).unwrap();
    assert_eq!(names(&probes), ["a", "b"]);
    assert!(probes.iter().all(|it| it.harness.is_none() && it.timeout.as_secs() == 60));
    assert_eq!(names(&list("k/**/*.cu", &files).unwrap()), ["a", "b", "c"]);
}

#[test]
fn a_map_refines_a_probe_of_a_suite_or_a_glob() {
    let fast = |entries| {
        let mut probes = list(entries, &[("a.cu", ""), ("b.cu", "")]).unwrap();
        let count = probes.len();
        probes.retain(|probe| probe.options.is_on(Key::FastMath));
        (count, names(&probes).join(" "))
    };
    let core = list("core", &[]).unwrap().len();
    assert_eq!(fast("[core, {name: saxpy, fast_math: true}]"), (core, "saxpy".to_owned()));
    assert_eq!(fast("[{name: saxpy, fast_math: true}, core]"), (core, "saxpy".to_owned()));
    assert_eq!(fast("['*.cu', {name: b, fast_math: true}]"), (2, "b".to_owned()));
}

#[test]
fn faulty_entries_are_refused() {
    let files = [
        ("a/x.cu", ""),
        ("b/x.cu", ""),
        ("bad.cu", "\n// cuprobe: {neds: {}}"),
        ("two.cu", "CUPROBE(a)\nCUPROBE(b)"),
    ];
    for (entries, message) in [
        ("saxpi", "m.yaml:1:1: unknown probe `saxpi`; did you mean `saxpy`?"),
        ("[a/x.cu, b/x.cu]", "two probes are called `x`"),
        ("[{name: saxpy, std: 17}, {name: saxpy, std: 20}]", "two probes are called `saxpy`"),
        ("a/*.cuh", "matches no file"),
        ("gone.cu", "there is no file"),
        ("a", "write `a/*.cu`"),
        ("bad.cu", "bad.cu:2:14: unknown key `neds`; did you mean `needs`?"),
        ("two.cu", "CUPROBE(a) and CUPROBE(b)"),
        ("{name: mine, source: a/x.cu}", "did you mean `sources`?"),
        ("{name: saxpy, timeout: 0}", "expected a time"),
        ("{name: saxpy, needs: {memory: lots}}", "expected a size"),
    ] {
        let error = list(entries, &files).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn unpacking_gives_every_source_and_mends_damage() {
    let cache = tempfile::tempdir().unwrap();
    let catalog = Catalog::new(cache.path());
    catalog.unpack().unwrap();
    for built_in in BuiltIn::all() {
        let probe = catalog.load(&built_in).unwrap();
        let of_parts = probe.parts.iter().flat_map(|part| &part.sources);
        assert!(probe.sources.iter().chain(of_parts).all(|it| it.is_file()), "{probe:?}");
        let namesakes =
            BuiltIn::all().into_iter().filter(|it| it.names().any(|name| name == probe.name));
        assert_eq!(namesakes.count(), 1, "{}", probe.name);
    }
    let header = catalog.root().join("cuprobe.h");
    fs::write(&header, "").unwrap();
    catalog.unpack().unwrap();
    assert_eq!(fs::read_to_string(header).unwrap(), include_str!("../../probes/cuprobe.h"));
}
