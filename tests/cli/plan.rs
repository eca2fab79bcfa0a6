//! `cuprobe plan`, and through it the reading of matrices.

use serde_json::{Value, json};

use crate::{
    support::{Ran, Workspace, commands_in},
    toolchains,
};

/// With an empty cache of its own, and no GPU.
fn plan_in(workspace: &Workspace, args: &[&str]) -> Ran {
    let mut command = workspace.command(&[&["plan"], args].concat());
    command.env("CUPROBE_CACHE", workspace.path("cache")).env("CUDA_VISIBLE_DEVICES", "");
    command.output().unwrap().into()
}

fn plan(matrix: impl AsRef<[u8]>, args: &[&str]) -> Ran {
    let workspace = Workspace::new();
    workspace.write("matrix.yaml", matrix);
    for source in ["kernels/a.cu", "kernels/b.cu", "solver.cu", "blas.cu"] {
        workspace.write(source, "int main() {}");
    }
    plan_in(&workspace, args)
}

fn cells(matrix: impl AsRef<[u8]>, args: &[&str]) -> Vec<Value> {
    let ran = plan(matrix, &[&["--format", "json"], args].concat());
    ran.exits(0).json()["cells"].as_array().unwrap().clone()
}

fn each(cells: &[Value], key: &str) -> Vec<String> {
    cells.iter().map(|cell| cell[key].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_built_in_matrix_is_compatible_and_planning_leaves_no_trace() {
    let workspace = Workspace::new();
    let plan = plan_in(&workspace, &["--format=json"]).exits(0).json();
    let cells = plan["cells"].as_array().unwrap();
    assert!(cells.len() >= 3 * 2 * 2 * 7 && cells.iter().all(|it| it["predicted"] == "compatible"));
    assert_eq!(cells[0]["code"], json!(["sm_75", "sm_80", "sm_90", "compute_90"]));
    assert_eq!(plan["downloads"].as_array().unwrap().len(), 3 + 2);

    workspace.write("matrix.yaml", "toolkits: 12.4");
    plan_in(&workspace, &[]).exits(0);
    let entries = walkdir::WalkDir::new(workspace.path("")).into_iter().map(Result::unwrap);
    assert_eq!(entries.filter(|entry| entry.file_type().is_file()).count(), 1);
}

#[test]
fn the_manuals_example_plans() {
    let manual = include_str!("../../docs/matrix.md");
    let example = manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    let core = cells("probes: core", &[]).len();
    assert_eq!(cells(example, &[]).len(), (3 * 3 - 1) * 2 * 2 * (core + 3));
    let flags = ["--profile=wheels", "--host=gcc-13", "--variant=lto", "--probe=solver"];
    assert_eq!(
        each(&cells(example, &flags), "id"),
        [
            "12.6/gcc-13/5.0 7.0 8.0 9.0+PTX/lto/solver",
            "13.0/gcc-13/7.5 8.0 9.0 12.0+PTX/lto/solver"
        ]
    );
}

#[test]
fn the_manuals_command_plans() {
    let [command] = commands_in("docs/matrix.md").try_into().unwrap();
    let stdout = Workspace::new().type_in(&command).exits(0).stdout;
    assert!(stdout.contains("sm_90a") && stdout.contains("takes gcc up to 13"), "{stdout}");
}

#[test]
fn a_pattern_may_wait_for_a_series_or_a_later_release() {
    let matrix = "probes: saxpy\nprofiles: {wide: {toolkits: 12.x}}\nexclude: {toolkit: '12.[0-3]'}\n\
        expect: {host: gcc>=14, status: incompatible}";
    let stdout = plan(matrix, &[]).exits(0).stdout;
    assert!(stdout.contains("line 4 can judge no cell"), "{stdout}");
}

#[test]
fn a_matrix_as_people_type_it_plans_the_same_cells() {
    let clean = cells("{toolkits: ['12.4', '12.10'], hosts: [gcc-13], probes: [saxpy]}", &[]);
    assert_eq!(each(&clean, "toolkit"), ["12.4", "12.10"]);
    let typed = "\u{feff}---\r\nx-new: &new 12.10\r\nToolkits: [cuda-12.4, v12.4, *new]\r\n\
        hosts:\r\n- GCC-13\r\n- g++-13\r\n- ' gcc13 '\r\nprobes: SAXPY\r\nexclude:\r\n";
    assert_eq!(cells(typed, &[]), clean);
    assert_eq!(
        cells(typed.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[]),
        clean
    );
}

#[test]
fn rows_are_a_union_in_the_order_of_shared_steps() {
    let matrix = "{probes: saxpy, variants: {a: , b: }, archs: 80, rows: [
        {toolkits: [12.4, 13.0], variants: {a: }}, {toolkits: 12.4, archs: [80, 90]}]}";
    let ids =
        each(&cells(matrix, &[]), "id").join(" ").replace("/gcc-13", "").replace("/saxpy", "");
    assert_eq!(ids, "12.4/80/a 12.4/90/a 12.4/80/b 12.4/90/b 13.0/80/a");
}

#[test]
fn selectors_take_labels_globs_ranges_and_lists() {
    let left = |axis: &str, values: &str, pattern: &str| {
        let matrix = format!("probes: saxpy\n{axis}s: {values}\nexclude:\n- {axis}: {pattern}");
        each(&cells(matrix, &[]), axis).join(" ")
    };
    let toolkits = "[12.4.131, 12.9, 12.10, {new: 13.0}]";
    assert_eq!(left("toolkit", toolkits, "'>12.4 <13'"), "12.4.131 new");
    assert_eq!(left("toolkit", toolkits, "['<= 12.4', 12.10, cuda-13.0]"), "12.9");
    assert_eq!(left("toolkit", toolkits, "12.x"), "new");
    let hosts = "[gcc-9, gcc-14, clang-18]";
    assert_eq!(left("host", hosts, "gcc>=14"), "gcc-9 clang-18");
    assert_eq!(left("host", hosts, "'*-1?'"), "gcc-9");
    assert_eq!(left("host", hosts, "gcc"), "clang-18");
}

#[test]
fn flags_replace_an_axis_with_labels_or_new_values() {
    let matrix = "{archs: {old: 70, new: 90}, probes: saxpy}";
    let flags = ["--archs", "new", "--archs", "-arch=sm_80", "--archs", "compute_80,sm_86"];
    let codes: Vec<Value> = cells(matrix, &flags).iter().map(|cell| cell["code"].clone()).collect();
    assert_eq!(json!(codes), json!([["sm_90", "compute_90"], ["sm_80", "compute_80"], ["sm_86"]]));
    let flags = ["--archs=old", "--probe=solver.cu,kernels/*.cu"];
    assert_eq!(each(&cells(matrix, &flags), "probe"), ["solver", "a", "b"]);
}

#[test]
fn a_flag_takes_a_label_from_its_own_row_first() {
    let matrix = "{rows: [{toolkits: 12.4, archs: {main: sm_70}}, {archs: {main: sm_90}}], \
        profiles: {other: {probes: {name: saxpy, needs: {toolkit: 99}}}}}";
    let cells = cells(matrix, &["--archs=main", "--probe=saxpy"]);
    assert_eq!(json!([cells[1]["code"], cells[1]["skipped"]]), json!([["sm_90"], false]));
}

#[tokio::test]
async fn a_range_sees_the_version_behind_a_path() {
    let installed = toolchains::get(toolchains::wanted("12.4", "gcc-13")).await;
    let (nvcc, compiler) = (installed.toolkit.nvcc.display(), installed.host.compiler.display());
    let matrix =
        format!("{{toolkits: ['{nvcc}', 13.0], exclude: {{toolkit: <13}}, probes: saxpy}}");
    assert_eq!(each(&cells(matrix, &[]), "toolkit"), ["13.0"]);
    for gcc in ["gcc>=5", "gcc*"] {
        let hosts = format!("hosts: [{{mine: '{compiler}'}}, clang-18]");
        let matrix = format!("{{{hosts}, exclude: {{host: {gcc}}}, probes: saxpy}}");
        assert_eq!(each(&cells(matrix, &[]), "host"), ["clang-18"]);
    }
}

#[test]
fn shards_add_up_to_the_matrix() {
    let matrix = "{toolkits: [12.4, 13.0], hosts: [gcc-11, gcc-13], archs: [80, 90]}";
    let shards = ["1/2", "2/2"].map(|shard| cells(matrix, &["--shard", shard]));
    assert_eq!(shards.concat(), cells(matrix, &[]));
    assert!(each(&shards[1], "toolkit").iter().all(|toolkit| toolkit == "13.0"));
}

#[test]
fn predictions_come_with_their_reasons() {
    let matrix = "{toolkits: [12.4, 13.0], hosts: gcc-14, archs: [70, 90], \
        probes: [solver.cu, {sources: blas.cu, needs: {sm: 80}}]}";
    let cells = cells(matrix, &[]);
    let cell = |id: &str| cells.iter().find(|cell| cell["id"] == id).unwrap();
    assert_eq!(cell("12.4/gcc-14/90/default/solver")["problem"]["cause"], "host-compiler-too-new");
    assert_eq!(cell("13.0/gcc-14/70/default/solver")["predicted"], "incompatible");
    assert_eq!(cell("13.0/gcc-14/70/default/blas")["skipped"], true);
    assert_eq!(cell("13.0/gcc-14/90/default/blas")["predicted"], "compatible");
    let text = plan(matrix, &[]).exits(0).stdout;
    assert!(text.contains("[1] CUDA 12.4 takes gcc up to 13, not 14"), "{text}");
    assert!(text.contains("8 cells, 4 incompatible, 2 skipped, 2 compatible."), "{text}");
}

#[test]
fn a_toolkit_that_is_not_there_gets_no_prediction() {
    let plan = plan("{toolkits: ./gone, probes: saxpy}", &["--format=json"]).exits(3).json();
    assert_eq!(plan["cells"][0]["predicted"], Value::Null);
    assert_eq!(plan["cells"][0]["problem"]["stage"], "install");
}

#[test]
fn bad_input_is_refused_with_its_place_and_the_nearest_word() {
    let numbers =
        |prefix: &str| (1..=400).map(|it| format!("{prefix}{it}")).collect::<Vec<_>>().join(",");
    let too_many = format!("{{toolkits: [{}], hosts: [{}]}}", numbers("12."), numbers("gcc-"));
    for (matrix, args, message) in [
        (
            "hosts: gcc-13\ntoolkit: 12.4",
            &[][..],
            "matrix.yaml:2:1: unknown key `toolkit`; did you mean `toolkits`?",
        ),
        (
            "profiles: {p: {probes: sxapy}}",
            &[],
            "1:24: unknown probe `sxapy`; did you mean `saxpy`?",
        ),
        ("archs: Amper", &[], "did you mean `Ampere`?"),
        ("exclude: {archs: comon}", &[], "1:18: unknown archs `comon`; did you mean `common`?"),
        ("{toolkits: 12.x, exclude: {toolkit: 13.0}}", &[], "unknown toolkit `13.0`"),
        ("expect: {probe: 'saxy*', status: passed}", &[], "1:17: unknown probe `saxy*`; did you"),
        ("{toolkits: 12.x, exclude: {toolkit: '13.?'}}", &[], "unknown toolkit `13.?`"),
        ("exclude: {host: clang>=14}", &[], "unknown host `clang>=14`"),
        ("exclude: {host: gcx>=14}", &[], "is not a range"),
        ("exclude: {toolkit: '>twelve'}", &[], "is not a range"),
        ("expect: {status: pased}", &[], "did you mean `passed`?"),
        ("expect: {host: gcc-13}", &[], "needs a `status`"),
        ("exclude: {host: gcc-13}", &[], "no cell is left"),
        ("rows: [{archs: {a: 80}}, {archs: {a: 90}}]", &[], "`a` already names something else"),
        ("{archs: {a: 80, a/b: 90}, variants: {b/c: , c: }}", &[], "two cells would have the id"),
        ("archs: native", &[], "1:8: `native` means the GPUs at hand"),
        ("hosts: []", &[], "`hosts` is empty"),
        ("# nothing\n", &[], "the matrix is empty"),
        ("gpu: auto", &["--profile=nigthly"], "did you mean `nightly`?"),
        ("gpu: auto", &["--variant=lto"], "--variant: unknown variant `lto`"),
        ("gpu: auto", &["--shard=3/2"], "K from 1 to N"),
        ("gpu: auto", &["--matrix=gone.yaml"], "gone.yaml: No such file"),
        (&too_many, &[], "limit of 100000 cells"),
        (&"#".repeat(2 << 20), &[], "limit of 1 MiB"),
    ] {
        let stderr = plan(matrix, args).exits(2).stderr;
        assert!(stderr.contains(message), "{stderr}");
    }
}

#[test]
fn a_profile_whose_values_no_row_takes_is_refused() {
    let matrix = "probes: saxpy\nrows: [{toolkits: 12.4}]\n\
                  profiles: {lost: {toolkits: 13.0}, own: {toolkits: 13.0, rows: []}}";
    let stderr = plan(matrix, &["--profile=lost"]).exits(2).stderr;
    assert!(stderr.contains("`toolkits` of the profile `lost`"), "{stderr}");
    assert_eq!(each(&cells(matrix, &["--profile=own"]), "toolkit"), ["13.0"]);
}

#[test]
fn a_list_without_brackets_is_named_as_that() {
    for (key, values) in [("toolkits", "12.4, 13.0"), ("probes", "saxpy,atomics")] {
        let stderr = plan(format!("{key}: {values}"), &[]).exits(2).stderr;
        assert!(stderr.contains(&format!("write [{values}]")), "{stderr}");
    }
}

#[test]
fn plan_names_what_is_sure_to_spoil_a_run() {
    let matrix = "toolkits: [11.8, 12.7, 13.0]\nhosts: gcc-11\narchs: 70\nprobes: solver.cu\n";
    let text = plan(matrix, &["--profile", "release"]).exits(0).stdout;
    for words in [
        "CUDA 11.8 has no package",
        "there is no CUDA 12.7",
        "needs cuprobe.lock",
        "These have none: 13.0/gcc-11/70/default/solver",
        "To download: cuda-13.0, gcc-11 (",
    ] {
        assert!(text.contains(words), "{words}\n{text}");
    }
    let excused =
        format!("{matrix}expect: {{toolkit: 13.0, status: incompatible, cause: Arch_Removed}}");
    assert!(!plan(&excused, &["--strict"]).exits(0).stdout.contains("These have none"));
    let mistyped = plan(excused.replace("Arch_Removed", "arch-remove"), &[]).exits(2).stderr;
    assert!(mistyped.contains("did you mean `arch-removed`"), "{mistyped}");
}
