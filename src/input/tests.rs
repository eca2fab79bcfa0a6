use std::fs;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::cuda::options::{BuildOptions, Key};

fn yaml(text: &str) -> Result<Node, InputError> {
    Node::from_yaml(text, &Source::new("m.yaml", Path::new("/project")))
}

fn read(text: &str) -> BuildOptions {
    options::read(&yaml(text).unwrap()).unwrap()
}

fn refusal(text: &str) -> String {
    yaml(text).and_then(|node| options::read(&node)).unwrap_err().0
}

#[test]
fn options_are_read_as_people_write_them() {
    for (typed, clean) in [
        ("std: 3", "std: '03'"),
        ("std: 03", "std: '03'"),
        ("std: C++17", "std: 17"),
        ("{RDC: yes, fast-math: 'On', lto: no}", "{rdc: true, fast_math: true, lto: false}"),
        ("default_stream: Per_Thread", "default_stream: per-thread"),
        ("defines: {A: 1.10, B: , C: yes, D: x y}", "defines: [A=1.10, -DB, C=yes, D=x y]"),
        ("defines: {P: NULL, Q: null}", "defines: [P=NULL, Q]"),
        ("libraries: -lcublas, cudnn", "libraries: [cublas, cudnn]"),
        ("flags: -Xcompiler '-a -b' -w", "flags: [-Xcompiler, -a -b, -w]"),
        ("include_dirs: ./inc/", "include_dirs: [/project/inc]"),
        ("{<<: {optimize: 1, pic: true}, optimize: 2}", "{optimize: 2, pic: true}"),
        ("{optimize: &n 2, max_registers: *n}", "{optimize: '2', max_registers: '2'}"),
    ] {
        assert_eq!(read(typed), read(clean), "{typed}");
    }
    assert_eq!(read("defines: {A: 1.10, B: }").list(Key::Defines), ["A=1.10", "B"]);
    assert_eq!(
        read("env: {É: 007, N: 1e999}").env().into_values().collect::<Vec<_>>(),
        ["1e999", "007"]
    );
}

#[test]
fn a_refusal_names_its_place_and_its_cause() {
    for (typed, message) in [
        (
            "rdc: true\nfast_mth: true",
            "m.yaml:2:1: unknown option `fast_mth`; did you mean `fast_math`?",
        ),
        ("optimize: 4", "m.yaml:1:11: expected a whole number from 0 to 3, found `4`"),
        ("rdc:", "expected true or false, found nothing"),
        ("runtime: dynamic", "use one of static, shared, none"),
        ("std: gnu++17", "`extensions: true`"),
        ("defines: A=1 B=2", "one macro or several"),
        ("flags: -a 'b", "a quote is not closed"),
        ("rdc:\u{a0}true\nlto: true", "a no-break space"),
        ("std: >=17", "put quotes around"),
        ("flags: [*.a]", "put quotes around"),
        ("rdc: true\nRDC: false", "m.yaml:2:1: `rdc` is given twice"),
        ("rdc: true\nrdc: false", "m.yaml:2:1: duplicate"),
    ] {
        assert!(refusal(typed).contains(message), "{}", refusal(typed));
    }
}

#[test]
fn deep_nesting_and_alias_bombs_are_refused() {
    let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    for text in ["[".repeat(100_000), format!("a0: &a0 x\n{}", levels.collect::<String>())] {
        assert!(refusal(&text).contains("limit"), "{}", refusal(&text));
    }
}

#[test]
fn paths_in_flags_become_absolute() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("inc")).unwrap();
    for file in ["pre.h", "libfoo.a", "map", "true"] {
        fs::write(folder.path().join(file), "").unwrap();
    }
    // `%` marks where the folder belongs.
    for expected in [
        "-I%inc -I %inc -L%inc -isystem %inc -isystem=%inc --include-path %inc,%inc",
        "-include %pre.h --pre-include=%pre.h --options-file %map @%map %libfoo.a",
        "-Wl,--version-script=%map -Wl,-T,%map -Xlinker --version-script -Xlinker %map",
        "-Xcompiler=-I%inc,-O2 -Xcompiler -include -Xcompiler %pre.h",
        "-include cstdint -I/usr/include -rdc true -DH=a,pre.h -o libfoo.a -Wl,-rpath,$ORIGIN",
    ] {
        let typed: Vec<String> = expected.replace('%', "").split(' ').map(str::to_owned).collect();
        let root = format!("{}/", folder.path().display());
        assert_eq!(paths::in_flags(&typed, folder.path()).join(" ").replace(&root, "%"), expected);
    }
    let search = paths::in_variable("CPATH", "inc:/usr/include", folder.path());
    assert_eq!(search, format!("{}/inc:/usr/include", folder.path().display()));
}

#[test]
fn paths_in_options_files_and_in_a_programs_arguments_become_absolute() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("inc")).unwrap();
    for (file, text) in [("paths", "-w\r\n-Iinc\r\n"), ("plain", "-w"), ("in.bin", "")] {
        fs::write(folder.path().join(file), text).unwrap();
    }
    let node = |text| Node::from_yaml(text, &Source::new("m.yaml", folder.path())).unwrap();
    let shown =
        |words: &[String]| words.join(" ").replace(&format!("{}/", folder.path().display()), "%");
    for (typed, key, expected) in [
        ("flags: -g -optf paths --options-file=paths", Key::Flags, "-g -w -I%inc -w -I%inc"),
        ("flags: -optf plain -Xptxas -optf=paths", Key::Flags, "-optf %plain -Xptxas -optf=%paths"),
        ("host_flags: '@paths'", Key::HostFlags, "-w -I%inc"),
    ] {
        assert_eq!(shown(options::read(&node(typed)).unwrap().list(key)), expected);
    }
    let arguments = node("in.bin --in=in.bin inc/ inc . out.bin 1.5").program_arguments().unwrap();
    assert_eq!(shown(&arguments), "%in.bin --in=%in.bin %inc inc . out.bin 1.5");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_scalar_keeps_its_spelling(
        typed in r"[+-]?(0x)?[0-9]{1,42}(\.[0-9]{0,3})?(e[0-9]{1,3})?|yes|No|TRUE|\.inf",
        comment in "[aé✓]{0,4}",
        newline in "\r?\n",
    ) {
        let node = yaml(&format!("# {comment}{newline}- &v {typed}{newline}- *v{newline}")).unwrap();
        prop_assert_eq!(node.each(Node::label).unwrap(), [&*typed, &*typed]);
    }
}
